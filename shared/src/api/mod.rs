//! The `tenure.dev/v1alpha1` API. Doc comments on fields are what `kubectl explain` prints.

mod crds;
mod namespace_tenant;
mod platform_tenant;
mod profile;
mod resources;
mod status;

pub use crds::crds;
pub use namespace_tenant::*;
pub use platform_tenant::*;
pub use profile::*;
pub use resources::*;
pub use status::*;

pub const GROUP: &str = "tenure.dev";
pub const API_VERSION: &str = "tenure.dev/v1alpha1";

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Displays a fieldless enum as its variant's name.
macro_rules! display_as_variant {
    ($($name:ty),+) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(self, f)
            }
        }
    )+};
}
pub(crate) use display_as_variant;
