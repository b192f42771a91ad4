//! A user as Ceph RGW describes it, and what an admin has changed in it.

use serde::Deserialize;
use serde_json::Value;
use tenure_shared::{plan::Failure, reason::Reason};

use super::store::Keys;

#[derive(Deserialize)]
pub struct RgwKey {
    pub access_key: String,
    secret_key: String,
    /// Ceph 18 has no keys that are turned off.
    pub active: Option<bool>,
}

impl From<RgwKey> for Keys {
    fn from(key: RgwKey) -> Self {
        Self { id: key.access_key, secret: key.secret_key, token: None }
    }
}

/// What all the buckets of one user may hold. A negative number limits nothing.
#[derive(Clone, Copy, Deserialize)]
#[serde(default)]
pub struct RgwQuota {
    enabled: bool,
    max_size: i64,
    max_objects: i64,
}

impl Default for RgwQuota {
    fn default() -> Self {
        Self { enabled: false, max_size: -1, max_objects: -1 }
    }
}

impl RgwQuota {
    pub fn max_bytes(self) -> Option<u64> {
        u64::try_from(self.max_size).ok().filter(|_| self.enabled)
    }

    pub fn limits_objects(self) -> bool {
        self.enabled && self.max_objects >= 0
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct RgwUser {
    user_id: String,
    pub keys: Vec<RgwKey>,
    pub user_quota: RgwQuota,
    suspended: u8,
    max_buckets: i64,
    op_mask: String,
    caps: Vec<Value>,
    subusers: Vec<Value>,
    /// Ceph 18 gives these two as text.
    admin: Value,
    system: Value,
}

impl RgwUser {
    pub fn check_enabled(&self) -> Result<(), Failure> {
        let uid = &self.user_id;
        let message =
            format!("RGW user {uid} is suspended; run: radosgw-admin user enable --uid={uid}");
        (self.suspended == 0)
            .then_some(())
            .ok_or(Failure::needs_admin(Reason::ProviderError, message))
    }

    /// Fails if the user that holds a tenant's key can do more, or less, than it was made to.
    pub fn check_unchanged(&self) -> Result<(), Failure> {
        let is_set = |flag: &Value| flag == true || flag == "true";
        let changes = [
            (is_set(&self.admin) || is_set(&self.system), "the admin or system flag"),
            (!self.caps.is_empty(), "capabilities"),
            (!self.subusers.is_empty(), "subusers"),
            (self.max_buckets >= 0, "the right to create buckets"),
            (self.op_mask != "read, write, delete", "another op-mask"),
        ];
        let changes: Vec<_> = changes.iter().filter(|(has, _)| *has).map(|(_, it)| *it).collect();
        if changes.is_empty() {
            return self.check_enabled();
        }
        let (uid, changes) = (&self.user_id, changes.join(" and "));
        let message = format!(
            "RGW user {uid}, whose key the tenant holds, has been given {changes}; undo that, or \
             have it made again with: radosgw-admin user rm --uid={uid}"
        );
        Err(Failure::needs_admin(Reason::ProviderError, message))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_change_to_a_tenants_user_is_named() {
        let check = |field: &str, value| {
            let mut user =
                json!({"user_id": "u", "max_buckets": -1, "op_mask": "read, write, delete"});
            user[field] = value;
            RgwUser::deserialize(user).unwrap().check_unchanged().map_err(|it| it.message)
        };
        assert_eq!([json!(false), json!("false")].map(|it| check("admin", it)), [Ok(()), Ok(())]);
        for (field, value, says) in [
            ("admin", json!(true), "admin or system flag"),
            ("system", json!("true"), "admin or system flag"),
            ("caps", json!([{"type": "users"}]), "capabilities"),
            ("subusers", json!([{"id": "u:swift"}]), "subusers"),
            ("max_buckets", json!(0), "create buckets"),
            ("op_mask", json!("read"), "op-mask"),
            ("suspended", json!(1), "user enable --uid=u"),
        ] {
            assert!(check(field, value).unwrap_err().contains(says), "{field}");
        }
    }
}
