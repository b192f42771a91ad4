//! How many items an answer holds.

use crate::problem::{Code, Result};

const DEFAULT_LIMIT: u32 = 50;
pub const MAX_LIMIT: u32 = 200;

pub fn limit(asked: Option<u32>) -> Result<u32> {
    match asked.unwrap_or(DEFAULT_LIMIT) {
        limit @ 1..=MAX_LIMIT => Ok(limit),
        limit => Err(Code::BadRequest.because(format!("limit is {limit}; give 1 to {MAX_LIMIT}"))),
    }
}
