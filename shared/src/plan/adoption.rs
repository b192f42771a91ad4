//! What an admin should hear of an adoption.

/// For a tenant that meant to adopt `what`, and got a new one.
pub fn nothing_found(what: &str) -> String {
    format!(
        "there was nothing to adopt, so {what} began empty; kubectl tenure retained lists what \
         earlier tenants kept"
    )
}
