//! Accidents, bad input, and what a stolen token can do.

mod accidents;
mod bad_input;
mod install;
mod namespaces;
mod stolen_tokens;
