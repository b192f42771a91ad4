//! The specs of a tenant's `DatabaseRole` and `Database`, and how to read their status.
//!
//! Every spec here says `retain`, so deleting the objects, or their namespace, loses no data.

use kube::{
    ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind},
};
use serde_json::{Value, json};
use tenure_shared::{
    api::DatabaseLimits,
    mark::Mark,
    names,
    providers::database::{AdoptedSettings, NO_LIMIT},
};

use super::catalog::comment;

/// What an admin may add to a Database, and CloudNativePG applies from inside the database.
const INNER_LISTS: [&str; 4] = ["extensions", "schemas", "fdws", "servers"];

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

/// The settings of a database that is to be open.
#[derive(Clone, Copy)]
pub struct Wanted<'a> {
    /// The tenant's own.
    pub connection_limit: Option<i32>,
    pub profile: DatabaseLimits,
    pub extensions: &'a [String],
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
    // CloudNativePG checks them from inside, so a closed database that lists any never applies.
    if state != DatabaseState::Open {
        spec["extensions"] = Value::Null;
    }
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

/// Whether the error says only that the instance has yet to be shown the password's Secret. The
/// operator gives it that right after the role's object appears.
pub fn awaits_secret(object: &DynamicObject) -> bool {
    let secret = format!("secrets {:?}", object.name_any());
    let says = |what| error(object).is_some_and(|it| it.contains(&format!("{secret} {what}")));
    says("is forbidden") || says("not found")
}

pub fn has_lost_its_cluster(object: &DynamicObject) -> bool {
    error(object).is_some_and(|error| error.starts_with("cluster resource has been deleted"))
}

fn inner_entries(part: &Value) -> impl Iterator<Item = &Value> {
    INNER_LISTS.iter().filter_map(|list| part[list].as_array()).flatten()
}

/// Whether it lists an extension or the like, or its status still has one that failed.
pub fn has_inner_entries(object: &DynamicObject) -> bool {
    inner_entries(&object.data["spec"]).next().is_some() || inner_error(object).is_some()
}

/// Why an extension or the like has failed. The object's own message does not say.
pub fn inner_error(object: &DynamicObject) -> Option<&str> {
    let failed = inner_entries(&object.data["status"]).find(|entry| entry["applied"] != true)?;
    Some(failed["message"].as_str().unwrap_or_default())
}

/// Whether only a new Database object can reach `state`. The inner lists fail while the database is
/// closed, and once they are removed, nothing clears a failed entry from the status. The patch that
/// closes it removes only `extensions`.
pub fn is_dead_end(object: &DynamicObject, state: DatabaseState) -> bool {
    let spec = &object.data["spec"];
    let (entries, has_failed) = (inner_entries(spec).count(), inner_error(object).is_some());
    match state {
        DatabaseState::Open => entries == 0 && has_failed,
        _ => entries > spec["extensions"].as_array().map_or(0, Vec::len) || has_failed,
    }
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
    fn only_the_roles_own_unreadable_secret_is_waited_for() {
        let awaits = |message: &str| {
            awaits_secret(&object(1, json!({"status": {"applied": false, "message": message}})))
        };
        assert!(awaits(r#"secrets "x" is forbidden: User "pg" cannot get resource "secrets""#));
        assert!(awaits(r#"secrets "x" not found"#));
        assert!(!awaits(r#"secrets "y" is forbidden"#) && !awaits("permission denied"));
    }

    #[test]
    fn a_database_object_is_replaced_only_if_it_could_never_apply() {
        let dead_ends = |data: Value| {
            let states = [DatabaseState::Open, DatabaseState::Closed, DatabaseState::Droppable];
            states.map(|state| is_dead_end(&object(1, data.clone()), state))
        };
        assert_eq!(dead_ends(json!({"spec": {"extensions": []}})), [false; 3]);
        for list in INNER_LISTS {
            let [failed, applied] = [false, true].map(|it| json!({list: [{"applied": it}]}));
            let listed = json!({"spec": {list: [{"name": "a"}]}, "status": failed});
            assert_eq!(dead_ends(listed), [false, true, true]);
            let working = json!({"spec": {list: [{"name": "a"}]}, "status": applied});
            let stays = list != "extensions";
            assert_eq!(dead_ends(working), [false, stays, stays]);
            assert_eq!(dead_ends(json!({"status": failed})), [true; 3]);
            assert_eq!(dead_ends(json!({"status": applied})), [false; 3]);
        }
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
