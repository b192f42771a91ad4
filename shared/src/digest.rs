//! Short names that follow from a text, and are the same in every release.

use sha2::{Digest, Sha256};

/// SHA-256 in hex, cut to `length` digits.
pub fn digest(text: &str, length: usize) -> String {
    Sha256::digest(text).iter().take(length / 2).map(|byte| format!("{byte:02x}")).collect()
}
