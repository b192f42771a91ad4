//! Accidents, bad input, and what a stolen token can do.

mod accidents;
mod bad_input;
mod stolen_tokens;
