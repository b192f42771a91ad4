//! A TenantProfile is judged before its schema is, since a schema's refusal quotes a regular
//! expression and cannot warn. It fails open: the schema and the controller check again.

use kube::api::DynamicObject;
use tenure_shared::{config::Config, rules, tenant::read_profile};

use crate::verdict::Verdict;

pub fn validate(config: &Config, object: &DynamicObject, old: Option<&DynamicObject>) -> Verdict {
    // The schema names a value of the wrong type well enough.
    let Ok(new) = read_profile(object) else { return Verdict::ALLOW };
    let old = old.and_then(|old| read_profile(old).ok());
    rules::check_profile_update(config, old.as_ref(), &new).into()
}
