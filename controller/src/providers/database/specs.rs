//! The specs of a tenant's `DatabaseRole` and `Database`, and how to read their status.
//!
//! Every spec here says `retain`, so deleting the objects, or their namespace, loses no data.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};
use tenure_shared::{
    mark::Mark,
    names,
    providers::database::{AdoptedSettings, NO_LIMIT},
};

use super::catalog::comment;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Role,
    Database,
}

impl Kind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Role => "DatabaseRole",
            Self::Database => "Database",
        }
    }

    pub fn resource(self) -> ApiResource {
        ApiResource::from_gvk(&GroupVersionKind::gvk("postgresql.cnpg.io", "v1", self.name()))
    }

    pub fn reclaim_policy(self) -> &'static str {
        match self {
            Self::Role => "databaseRoleReclaimPolicy",
            Self::Database => "databaseReclaimPolicy",
        }
    }

    /// The fields that only a new object is given, because they cannot change.
    pub fn at_creation(self) -> Value {
        match self {
            Self::Role => json!({}),
            // Any role can connect to template1, which blocks a copy, and leave things in it.
            Self::Database => json!({"template": "template0"}),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RoleState {
    Open { connection_limit: i32 },
    Locked,
    Retained,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DatabaseState {
    Open,
    Closed,
    /// Closed, and not a template: its owner can make it one, which cannot be dropped.
    Droppable,
}

/// As a merge patch: `null` is what must be absent.
pub fn role(cluster: &str, mark: &Mark, adopted: AdoptedSettings, state: RoleState) -> Value {
    let mut spec = json!({
        "cluster": {"name": cluster},
        "name": names::database(&mark.slug),
        "ensure": "present",
        "comment": comment(mark),
        "connectionLimit": adopted.connection_limit.unwrap_or(NO_LIMIT),
        "inherit": !adopted.no_inherit, "inRoles": null, "validUntil": null,
        "superuser": null, "createdb": null, "createrole": null, "replication": null,
        "bypassrls": null,
        "databaseRoleReclaimPolicy": "retain",
    });
    extend(&mut spec, no_login());
    match state {
        RoleState::Open { connection_limit } => {
            spec["login"] = true.into();
            spec["passwordSecret"] = json!({"name": names::cnpg_object(&mark.slug)});
            spec["disablePassword"] = Value::Null;
            spec["connectionLimit"] = connection_limit.into();
        }
        RoleState::Locked => {}
        RoleState::Retained => spec["comment"] = comment(&mark.as_retained()).into(),
    }
    spec
}

/// The fields of a role that cannot log in.
pub fn no_login() -> Value {
    json!({"login": null, "passwordSecret": null, "disablePassword": true})
}

/// CloudNativePG leaves alone each setting of a database that the spec does not have.
pub fn database(cluster: &str, mark: &Mark, state: DatabaseState) -> Value {
    let name = names::database(&mark.slug);
    let mut spec = json!({
        "cluster": {"name": cluster},
        "name": name,
        "owner": name,
        "ensure": "present",
        "allowConnections": state == DatabaseState::Open,
        "databaseReclaimPolicy": "retain",
    });
    if state == DatabaseState::Droppable {
        spec["isTemplate"] = false.into();
    }
    spec
}

pub fn extend(spec: &mut Value, fields: Value) {
    if let (Value::Object(spec), Value::Object(fields)) = (spec, fields) {
        spec.extend(fields);
    }
}

/// Whether the object's spec already says `wanted`.
pub fn matches(object: &DynamicObject, wanted: &Value) -> bool {
    wanted.as_object().into_iter().flatten().all(|(field, wanted)| {
        let found = &object.data["spec"][field];
        found == wanted || (wanted.is_null() && (found == false || *found == json!([])))
    })
}

/// With `secret_version`, only once that version of the password's Secret has been applied too.
pub fn is_applied(object: &DynamicObject, secret_version: Option<&str>) -> bool {
    let status = &object.data["status"];
    status["applied"] == true
        && status["observedGeneration"].as_i64() == object.metadata.generation
        && secret_version.is_none_or(|version| status["secretResourceVersion"] == version)
}

pub fn was_ever_applied(object: &DynamicObject) -> bool {
    object.data["status"]["observedGeneration"].as_i64() > Some(0)
}

/// CloudNativePG's own message. A replica cluster gives one with `applied` unset.
pub fn error(object: &DynamicObject) -> Option<&str> {
    let status = &object.data["status"];
    status["message"].as_str().filter(|message| !message.is_empty() && status["applied"] != true)
}

/// Whether CloudNativePG's statement failed because another session changed the same row.
pub fn has_lost_a_race(object: &DynamicObject) -> bool {
    // PostgreSQL never translates this message.
    error(object).is_some_and(|error| error.contains("tuple concurrently"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::providers::ownership::fixtures::OURS;

    fn object(generation: i64, data: Value) -> DynamicObject {
        let mut object = DynamicObject::new("x", &Kind::Role.resource()).data(data);
        object.metadata.generation = Some(generation);
        object
    }

    #[test]
    fn applied_means_this_generation_and_this_password() {
        let status = json!({"status": {
            "applied": true, "observedGeneration": 2, "secretResourceVersion": "10",
        }});
        assert!(is_applied(&object(2, status.clone()), Some("10")));
        assert!(!is_applied(&object(2, status.clone()), Some("11")));
        assert!(!is_applied(&object(3, status), None));
        let failed =
            json!({"status": {"applied": false, "observedGeneration": 2, "message": "no"}});
        assert!(!is_applied(&object(2, failed.clone()), None));
        assert_eq!(error(&object(2, failed)), Some("no"));
    }

    #[test]
    fn a_flag_that_is_off_may_be_spelled_either_way() {
        let wanted = role("pg", &Mark::parse(OURS).unwrap(), Default::default(), RoleState::Locked);
        for (superuser, same) in [(Value::Null, true), (false.into(), true), (true.into(), false)] {
            let mut spec = wanted.clone();
            spec["superuser"] = superuser;
            assert_eq!(matches(&object(1, json!({"spec": spec})), &wanted), same);
        }
    }
}
