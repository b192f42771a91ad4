//! A database's extensions, which CloudNativePG installs as a superuser.
//!
//! They are asked for last, so that one that fails holds up nothing else. An entry is only ever
//! added as `present` or taken off the list, and neither drops anything. An admin may keep entries
//! in the same list, so the record says which are Tenure's.

use serde_json::{Value, json};
use tenure_shared::record::DatabaseRecord;

use super::{
    halt::Halt,
    run::Run,
    specs::{self, DatabaseState},
};
use crate::providers::record::Record;

impl Run<'_> {
    /// [`set_database`](Self::set_database), without waiting for the lists of one that is open.
    pub async fn keep_database_open(&mut self) -> Result<(), Halt> {
        let (object, cluster) = (&self.cnpg.database, &self.config.cluster);
        let is_open = self.our_database().is_some_and(|found| found.allows_connections)
            && object.matches(&specs::database(cluster, &self.job.mark, DatabaseState::Open))
            && !object.is_terminating();
        match is_open && object.ours().is_some_and(specs::has_inner_entries) {
            true => Ok(()),
            false => self.set_database(DatabaseState::Open).await,
        }
    }

    /// Opens the database, and only then lists `wanted` in its object.
    pub async fn install_extensions(
        &mut self,
        wanted: &[String],
        record: &mut Record<'_, DatabaseRecord>,
    ) -> Result<(), Halt> {
        self.keep_database_open().await?;
        let ours = &mut record.now.extensions;
        if !wanted.is_empty() || !ours.is_empty() {
            let listed = self.cnpg.database.ours().map(|it| &it.data["spec"]["extensions"]);
            let list = merged(listed.unwrap_or(&Value::Null), ours, wanted);
            // On record for as long as it may be listed, so that no crash makes an entry an admin's.
            let new: Vec<_> = wanted.iter().filter(|it| !ours.contains(it)).cloned().collect();
            ours.extend(new);
            record.save().await?;
            self.cnpg.database.amend(json!({"extensions": list})).await?;
            record.now.extensions = wanted.into();
            record.save().await?;
        }
        self.set_database(DatabaseState::Open).await
    }
}

/// `listed` with `wanted` in place of `ours`. An admin's entry for a wanted name may give it a
/// version or a schema, so it stays unless it would drop the extension.
fn merged(listed: &Value, ours: &[String], wanted: &[String]) -> Value {
    let is_among = |names: &[String], entry: &Value| names.iter().any(|it| entry["name"] == **it);
    let mut list = listed.as_array().cloned().unwrap_or_default();
    list.retain(|entry| match is_among(wanted, entry) {
        true => entry["ensure"] != "absent",
        false => !is_among(ours, entry),
    });
    for name in wanted {
        if !list.iter().any(|entry| entry["name"] == **name) {
            list.push(json!({"name": name, "ensure": "present"}));
        }
    }
    if list.is_empty() { Value::Null } else { list.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_tenures_entries_come_and_go_and_none_asks_for_a_drop() {
        let names = |names: &[&str]| Vec::from_iter(names.iter().map(|it| it.to_string()));
        let entry = |name| json!({"name": name, "ensure": "present"});
        let pinned = json!({"name": "vector", "version": "0.8.0"});
        let absent = json!({"name": "cube", "ensure": "absent"});
        let listed = json!([entry("admins"), entry("old"), pinned, absent]);
        let wanted = names(&["vector", "cube"]);
        let list = merged(&listed, &names(&["old"]), &wanted);
        assert_eq!(list, json!([entry("admins"), pinned, entry("cube")]));
        assert_eq!(merged(&list, &wanted, &wanted), list);
        assert_eq!(merged(&list, &wanted, &[]), json!([entry("admins")]));
        assert_eq!(merged(&json!([entry("cube")]), &wanted, &[]), Value::Null);
    }
}
