//! From a file's bytes to its text: UTF-8, or UTF-16 with a byte order mark.

use std::{borrow::Cow, fmt, path::Path};

use anyhow::{Context, Result, bail};

/// The first bytes of a file that are not of its encoding.
pub struct Undecodable {
    encoding: &'static str,
    pub line: u64,
    column: usize,
}

impl fmt::Display for Undecodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { encoding, line, column } = self;
        write!(
            f,
            "is not valid {encoding} at line {line}, column {column}, so it may be in another \
             encoding, such as Windows-1252; save it as UTF-8"
        )
    }
}

/// The text has U+FFFD for what cannot be decoded.
pub fn decode(bytes: &[u8]) -> (Cow<'_, str>, Option<Undecodable>) {
    let (text, encoding, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    let before = text.split(char::REPLACEMENT_CHARACTER).next().filter(|_| is_damaged);
    let fault = before.map(|before| Undecodable {
        encoding: encoding.name(),
        line: before.split('\n').count() as u64,
        column: before.chars().rev().take_while(|c| *c != '\n').count() + 1,
    });
    (text, fault)
}

pub fn read(file: &Path) -> Result<String> {
    let bytes = std::fs::read(file).with_context(|| format!("cannot read {}", file.display()))?;
    match decode(&bytes) {
        (text, None) => Ok(text.into()),
        (_, Some(fault)) => bail!("{} {fault}", file.display()),
    }
}
