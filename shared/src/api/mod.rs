//! The `tenure.dev/v1alpha1` API. Doc comments on fields are what `kubectl explain` prints.

mod amount_rules;
mod crds;
mod namespace_request;
mod namespace_tenant;
mod platform_tenant;
mod profile;
mod resources;
mod retained;
mod rules;
mod status;
mod team;

pub use amount_rules::profile_policy_variables;
pub use crds::{crds, crds_with_every_rule};
pub use namespace_request::*;
pub use namespace_tenant::*;
pub use platform_tenant::*;
pub use profile::*;
pub use resources::*;
pub use retained::*;
pub use rules::*;
pub use status::*;
pub use team::*;

pub use crate::providers::{
    database::{Database, DatabaseService},
    identity::{Identity, IdentityService},
    storage::{Bucket, Storage, StorageService},
};

pub const GROUP: &str = "tenure.dev";
pub const API_VERSION: &str = "tenure.dev/v1alpha1";

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Spells out the text of each variant, since marks, records and manifests store it.
macro_rules! stored_names {
    ($name:ty { $($variant:ident = $text:literal),+ $(,)? }) => {
        impl $name {
            pub const VARIANTS: &[Self] = &[$(Self::$variant),+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text),+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}
pub(crate) use stored_names;
