//! Whose the role and the database in the catalog are, as one tenant sees them.

use tenure_shared::{api::Kept, names, plan::Failure, record::DatabaseRecord};

use super::catalog::{self, Catalog, Database, Role};
use crate::providers::{job::Job, ownership::PartOwner};

/// A tenant, with what its record said when the run began.
pub struct Holder {
    pub owner: PartOwner,
    /// `None` if it has no record. One that cannot be read says nothing.
    pub record: Option<DatabaseRecord>,
    /// Whether the database has been the tenant's. A record alone shows only that it was asked for.
    had_database: bool,
}

impl Holder {
    pub fn of(job: &Job) -> Self {
        let read = job.record::<DatabaseRecord>();
        let is_unreadable = read.is_err();
        let holder = Self::new(PartOwner::of(job), read.unwrap_or(Some(DatabaseRecord::default())));
        Self { had_database: holder.had_database || is_unreadable, ..holder }
    }

    pub fn new(owner: PartOwner, record: Option<DatabaseRecord>) -> Self {
        let had_database = record.as_ref().is_some_and(|record| record.oid.is_some());
        Self { owner, record, had_database }
    }

    /// Whether the tenant may lock, retain and drop what bears `mark`.
    fn owns(&self, mark: &Option<String>) -> bool {
        match self.record {
            Some(_) => self.owner.owns_recorded(mark.as_deref()),
            None => self.has_marked(mark),
        }
    }

    /// Whether `mark` is the tenant's own, and not one that it has yet to replace.
    pub fn has_marked(&self, mark: &Option<String>) -> bool {
        self.owner.owns(mark.as_deref())
    }

    pub fn has_retained(&self, mark: &Option<String>) -> bool {
        *mark == Some(self.owner.mark.as_retained().to_string())
    }

    pub fn role<'c>(&self, catalog: &'c Catalog) -> Option<&'c Role> {
        catalog.role.as_ref().filter(|role| self.owns(&role.mark))
    }

    pub fn database<'c>(&self, catalog: &'c Catalog) -> Option<&'c Database> {
        catalog.database.as_ref().filter(|database| self.owns(&database.mark))
    }

    /// What has become of the recorded database, unless it is still there.
    pub fn loss(&self, catalog: &Catalog, record: &DatabaseRecord) -> Option<String> {
        let (oid, name) = (record.oid?, self.name());
        let Some(found) = &catalog.database else {
            return Some(format!("database {name} has vanished"));
        };
        let change = match &record.system_identifier {
            Some(was) if *was != found.system_identifier => {
                format!(
                    "its server's system identifier was {was} and is {}",
                    found.system_identifier
                )
            }
            _ if found.oid != oid => format!("its OID was {oid} and is {}", found.oid),
            _ => return None,
        };
        Some(format!("database {name} has been replaced: {change}"))
    }

    /// Fails unless the tenant may go on to create or change both. CloudNativePG would not ask.
    pub fn check(&self, catalog: &Catalog, record: &DatabaseRecord) -> Result<(), Failure> {
        let (owner, name) = (&self.owner, self.name());
        if let Some(happened) = self.loss(catalog, record) {
            owner.check_loss(&happened)?;
        }
        if let Some(found) = &catalog.database {
            let what = format!("database {name} (owner {})", found.owner);
            owner.check(&what, found.mark.as_deref())?;
        }
        if let Some(found) = &catalog.role {
            owner.check(&format!("role {name}"), found.mark.as_deref())?;
        }
        Ok(())
    }

    /// Fails if a teardown would silently pass over something that was the tenant's. With
    /// `retaining`, the tenant's own retained mark is the work of an earlier run.
    pub fn check_disowned(&self, catalog: &Catalog, retaining: bool) -> Result<(), Failure> {
        let is_disowned = |mark: &Option<String>| {
            let is_done = retaining && self.has_retained(mark);
            self.had_database && !is_done && !self.owns(mark)
        };
        let name = self.name();
        if let Some(role) = catalog.role.as_ref().filter(|role| is_disowned(&role.mark)) {
            let what = format!("role {name}, whose comment is the mark of its database too,");
            self.owner.check_disowned(&what, role.mark.as_deref())?;
        }
        if let Some(found) = catalog.database.as_ref().filter(|found| is_disowned(&found.mark)) {
            let owner = &found.owner;
            let what = format!("database {name}, whose owner is now {owner} and not {name},");
            self.owner.check_disowned(&what, found.mark.as_deref())?;
        }
        Ok(())
    }

    /// What is kept once the tenant has been retained.
    pub fn kept(&self, catalog: &Catalog) -> Vec<Kept> {
        let oid = match (&catalog.database, &catalog.role) {
            (Some(found), _) if self.has_retained(&found.mark) => Some(found.oid),
            (None, Some(role)) if self.has_retained(&role.mark) => None,
            _ => return Vec::new(),
        };
        vec![catalog::kept(&self.name(), oid)]
    }

    fn name(&self) -> String {
        names::database(&self.owner.mark.slug)
    }
}

#[cfg(test)]
pub mod fixtures {
    use tenure_shared::api::Part;

    use super::*;
    use crate::providers::ownership::fixtures::owner;

    /// Each of the two is absent, or has a mark or none. The database's OID is 7.
    pub fn catalog(role: Option<Option<&str>>, database: Option<Option<&str>>) -> Catalog {
        let text = |mark: Option<&str>| mark.map(String::from);
        Catalog {
            role: role.map(|mark| Role { mark: text(mark), inherit: true, ..Role::default() }),
            database: database.map(|m| Database { oid: 7, mark: text(m), ..Database::default() }),
        }
    }

    pub fn holder(adopts: bool, accepts_loss: bool, recorded_oid: Option<Option<u32>>) -> Holder {
        let record = recorded_oid.map(|oid| DatabaseRecord { oid, ..DatabaseRecord::default() });
        Holder::new(owner(Part::Database, adopts, accepts_loss), record)
    }
}

#[cfg(test)]
mod tests {
    use tenure_shared::api::Part;

    use super::{fixtures::*, *};
    use crate::providers::ownership::fixtures::{FOREIGN, OURS, RETAINED};

    #[test]
    fn a_database_of_the_same_name_is_neither_taken_nor_replaced_unasked() {
        let (ours, none) = (Some(Some(OURS)), None);
        for (role, database, oid, adopts, accepts, expected) in [
            (none, none, None, false, false, None),
            (ours, ours, None, false, false, None),
            (ours, ours, Some(7), false, false, None),
            (ours, ours, Some(8), true, false, Some("ResourceLost")),
            (ours, ours, Some(8), false, true, None),
            (ours, none, Some(7), true, false, Some("ResourceLost")),
            (Some(None), none, None, false, false, Some("NotOwned")),
            (ours, Some(None), None, false, false, Some("NotOwned")),
            (none, Some(None), None, true, false, None),
            (Some(Some(RETAINED)), Some(Some(RETAINED)), None, true, false, None),
            (none, Some(Some(FOREIGN)), None, true, true, Some("NotOwned")),
        ] {
            let catalog = catalog(role, database);
            let record = DatabaseRecord { oid, ..DatabaseRecord::default() };
            let checked = holder(adopts, accepts, None).check(&catalog, &record);
            assert_eq!(checked.err().map(|f| f.reason.as_str()), expected, "{catalog:?} {oid:?}");
        }
    }

    #[test]
    fn the_same_oid_on_another_server_is_a_loss_unless_the_record_is_too_old_to_tell() {
        let mut catalog = catalog(Some(Some(OURS)), Some(Some(OURS)));
        catalog.database.as_mut().unwrap().system_identifier = "71".into();
        let loss = |stored: &str| {
            holder(false, false, None).loss(&catalog, &serde_json::from_str(stored).unwrap())
        };
        assert_eq!(loss(r#"{"name":"tenant_acme","oid":7}"#), None);
        assert_eq!(loss(r#"{"name":"tenant_acme","oid":7,"systemIdentifier":"71"}"#), None);
        let moved = loss(r#"{"name":"tenant_acme","oid":7,"systemIdentifier":"70"}"#);
        assert!(moved.unwrap().ends_with("system identifier was 70 and is 71"));
    }

    #[test]
    fn what_was_retained_is_owned_only_with_both_a_record_and_adopt() {
        let retained = catalog(Some(Some(RETAINED)), Some(Some(RETAINED)));
        let owns = |adopts, record| holder(adopts, false, record).database(&retained).is_some();
        assert!(owns(true, Some(Some(7))) && !owns(true, None) && !owns(false, Some(Some(7))));
    }

    #[test]
    fn a_teardown_waits_only_for_what_was_the_tenants_and_is_still_there() {
        let (ours, retained, had) = (Some(Some(OURS)), Some(Some(RETAINED)), Some(Some(7)));
        for (role, database, record, retaining, waits) in [
            (ours, ours, had, false, false),
            (None, None, had, false, false),
            (Some(None), Some(None), had, true, true),
            (Some(None), Some(None), Some(None), true, false),
            (Some(None), Some(None), None, false, false),
            (ours, Some(Some(FOREIGN)), had, false, true),
            (retained, retained, had, true, false),
            (retained, retained, had, false, true),
        ] {
            let catalog = catalog(role, database);
            let check =
                |accepts| holder(false, accepts, record).check_disowned(&catalog, retaining);
            assert_eq!(check(false).is_err(), waits, "{catalog:?} {record:?} {retaining}");
            assert_eq!(check(true), Ok(()));
        }
    }

    #[test]
    fn only_what_exists_under_the_tenants_retained_mark_is_kept() {
        let kept =
            |database| holder(false, false, None).kept(&catalog(Some(Some(RETAINED)), database));
        let database = Kept::new(Part::Database, "tenant_acme").with_id(Some(7));
        assert_eq!(kept(Some(Some(RETAINED))), [database]);
        assert_eq!(kept(None)[0].to_string(), "role tenant_acme");
        assert!([Some(None), Some(Some(FOREIGN))].into_iter().all(|it| kept(it).is_empty()));
    }
}
