//! One limit on what YAML aliases may repeat in all the files. The parser's own limits start anew
//! with each document, so a few kilobytes of documents could fill the memory.

use std::collections::HashMap;

use serde_saphyr::granit_parser::{Event, Parser};

use super::Source;

/// Enough for 10,000 tenants that each repeat 100 keys and values.
pub const MAX_REPEATED: usize = 1_000_000;
/// A long text counts as a value for each so many bytes.
const BYTES_PER_VALUE: usize = 64;

#[derive(Debug, Default)]
pub struct AliasBudget {
    repeated: usize,
}

impl AliasBudget {
    /// Counts without expanding anything. A file that is refused costs nothing, as it is not read.
    pub fn charge(&mut self, file: &str, text: &str) -> Result<(), (Source, String)> {
        if !text.contains('&') || !text.contains('*') {
            return Ok(());
        }
        let (mut repeated, mut values, mut document) = (self.repeated, 0, 0);
        let (mut sizes, mut open) = (HashMap::new(), Vec::new());
        // Reading stops at a syntax error too, and reports it.
        for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
            match event {
                Event::SequenceStart(_, anchor, _) | Event::MappingStart(_, anchor, _) => {
                    document += usize::from(open.is_empty());
                    open.push((anchor, values));
                    values += 1;
                }
                Event::SequenceEnd | Event::MappingEnd => {
                    sizes.extend(open.pop().map(|(anchor, start)| (anchor, values - start)));
                }
                Event::Scalar(text, _, anchor, _) => {
                    let size = 1 + text.len() / BYTES_PER_VALUE;
                    sizes.insert(anchor, size);
                    values += size;
                }
                Event::Alias(anchor) => {
                    let size = sizes.get(&anchor).unwrap_or(&1);
                    (values, repeated) = (values + size, repeated + size);
                }
                _ => {}
            }
            if repeated > MAX_REPEATED {
                let line = span.start.line() as u64;
                let why = format!(
                    "by here, the files' YAML aliases repeat more than {MAX_REPEATED} values, so \
                     this file is not read; nest fewer aliases, or give fewer files at once"
                );
                return Err((Source { file: file.into(), line, document, item: None }, why));
            }
        }
        self.repeated = repeated;
        Ok(())
    }
}
