//! No tenant is lost to a crash while it is retained or restored, to an outage, or to chaos.

mod chaos;
mod outage;
mod strangers;
mod sweep;
