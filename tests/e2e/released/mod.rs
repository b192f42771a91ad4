//! What each release stored and offered still holds. See docs/compatibility.md.

#[macro_use]
#[path = "../../fixtures/pin.rs"]
mod pin;

#[path = "../../fixtures/51367e6/api/shared.rs"]
mod api_51367e6;
mod interface;
mod metrics;
mod stored;
mod words;
