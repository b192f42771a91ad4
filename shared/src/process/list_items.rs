//! Cuts the text of a list into the text of its items as it arrives, so that no page is held whole.

/// It only finds where each item ends. Whoever parses the pieces finds out if they are JSON.
#[derive(Default)]
pub struct ListItems {
    depth: usize,
    /// Whether the list's field that is being read is an array. Only `items` is one.
    in_items: bool,
    in_string: bool,
    escaped: bool,
    item: Vec<u8>,
    rest: Vec<u8>,
}

impl ListItems {
    /// Takes the next piece of the text, and gives the items that it completes.
    pub fn feed(&mut self, text: &[u8]) -> Vec<Vec<u8>> {
        let mut complete = Vec::new();
        for &byte in text {
            let was_in_item = self.is_in_item();
            self.scan(byte);
            match (was_in_item, self.is_in_item()) {
                (false, false) => self.rest.push(byte),
                (_, true) => self.item.push(byte),
                (true, false) => {
                    self.item.push(byte);
                    complete.push(std::mem::take(&mut self.item));
                    self.rest.push(b'0');
                }
            }
        }
        complete
    }

    /// The list, with a 0 in the place of each item.
    pub fn rest(&self) -> &[u8] {
        &self.rest
    }

    fn is_in_item(&self) -> bool {
        self.in_items && self.depth > 2
    }

    fn scan(&mut self, byte: u8) {
        match byte {
            _ if self.escaped => self.escaped = false,
            b'\\' => self.escaped = true,
            b'"' => self.in_string = !self.in_string,
            _ if self.in_string => {}
            b'{' | b'[' => {
                self.depth += 1;
                if self.depth == 2 {
                    self.in_items = byte == b'[';
                }
            }
            b'}' | b']' => self.depth = self.depth.saturating_sub(1),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn items_are_found_wherever_the_text_is_cut() {
        let items = [r#"{"a":"}]\"{\\","b":[{}]}"#, "{}"];
        let list = format!(r#"{{"items":[{}, {}],"metadata":{{"x":{{}}}}}}"#, items[0], items[1]);
        for size in 1..=list.len() {
            let mut splitter = ListItems::default();
            let found: Vec<_> =
                list.as_bytes().chunks(size).flat_map(|piece| splitter.feed(piece)).collect();
            assert_eq!(found, items.map(str::as_bytes));
            assert_eq!(splitter.rest(), br#"{"items":[0, 0],"metadata":{"x":{}}}"#);
        }
    }
}
