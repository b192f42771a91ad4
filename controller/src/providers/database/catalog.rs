//! What PostgreSQL itself says of a tenant's role and database, and whose they are.
//!
//! The mark is the role's comment, which the role cannot change. A database bears its owner's mark.

use tenure_shared::{mark::Mark, names, plan::Failure, reason::Reason, record::DatabaseRecord};
use tokio_postgres::Row;

use super::postgres::Session;
use crate::providers::ownership::PartOwner;

const ROLE: &str = "
    SELECT shobj_description(r.oid, 'pg_authid'), rolcanlogin, rolconnlimit,
           rolsuper OR rolcreaterole OR rolcreatedb OR rolreplication OR rolbypassrls
               OR NOT rolinherit OR coalesce(rolvaliduntil <> 'infinity', false)
               OR EXISTS (SELECT FROM pg_auth_members WHERE member = r.oid),
           EXISTS (SELECT FROM pg_stat_activity WHERE usesysid = r.oid)
    FROM pg_roles r WHERE rolname = $1";

const DATABASE: &str = "
    SELECT d.oid, pg_get_userbyid(datdba)::text, shobj_description(datdba, 'pg_authid'),
           datallowconn,
           EXISTS (SELECT FROM aclexplode(coalesce(datacl, acldefault('d', datdba)))
                   WHERE grantee = 0),
           ARRAY (SELECT DISTINCT usename::text FROM pg_stat_activity
                  WHERE datid = d.oid AND usename IS NOT NULL ORDER BY 1),
           EXISTS (SELECT FROM pg_prepared_xacts WHERE database = datname)
    FROM pg_database d WHERE datname = $1";

#[derive(Clone, Debug, Default)]
pub struct Catalog {
    pub role: Option<Role>,
    pub database: Option<Database>,
}

#[derive(Clone, Debug, Default)]
pub struct Role {
    pub mark: Option<String>,
    pub login: bool,
    pub connection_limit: i32,
    /// It has a privilege, a membership or an expiry that a tenant's role should not.
    pub altered: bool,
    pub has_sessions: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Database {
    pub oid: u32,
    pub owner: String,
    pub mark: Option<String>,
    pub allows_connections: bool,
    pub open_to_public: bool,
    pub connected_roles: Vec<String>,
    pub has_prepared_transactions: bool,
}

pub fn comment(mark: &Mark) -> String {
    format!("{}={mark}", names::OWNER)
}

/// Any other comment is a person's, and no mark.
fn mark_in(comment: Option<&str>) -> Option<String> {
    Some(comment?.strip_prefix(names::OWNER)?.strip_prefix('=')?.into())
}

impl Catalog {
    pub async fn read(session: &Session, name: &str) -> Result<Self, Failure> {
        let role = session.lookup(ROLE, name).await?.map(|row| Role::from_row(&row));
        let database = session.lookup(DATABASE, name).await?.map(|row| Database::from_row(&row));
        let unreadable = |error: tokio_postgres::Error| {
            Failure::transient(
                Reason::ProviderError,
                format!("cannot read PostgreSQL's catalog: {error}"),
            )
        };
        Ok(Self {
            role: role.transpose().map_err(unreadable)?,
            database: database.transpose().map_err(unreadable)?,
        })
    }

    /// Fails unless the tenant may go on to create or change both. CloudNativePG would not ask.
    pub fn check(
        &self,
        owner: &PartOwner,
        name: &str,
        record: &DatabaseRecord,
    ) -> Result<(), Failure> {
        match (record.oid, &self.database) {
            (Some(_), None) => owner.check_loss(&format!("database {name} has vanished"))?,
            (Some(oid), Some(found)) if found.oid != oid => owner.check_loss(&format!(
                "database {name} has been replaced: its OID was {oid} and is {}",
                found.oid
            ))?,
            _ => {}
        }
        if let Some(found) = &self.database {
            let what = format!("database {name} (owner {})", found.owner);
            owner.check(&what, found.mark.as_deref())?;
        }
        if let Some(found) = &self.role {
            owner.check(&format!("role {name}"), found.mark.as_deref())?;
        }
        Ok(())
    }

    pub fn our_role(&self, owner: &PartOwner) -> Option<&Role> {
        self.role.as_ref().filter(|role| owner.owns(role.mark.as_deref()))
    }

    pub fn our_database(&self, owner: &PartOwner) -> Option<&Database> {
        self.database.as_ref().filter(|database| owner.owns(database.mark.as_deref()))
    }
}

impl Role {
    fn from_row(row: &Row) -> Result<Self, tokio_postgres::Error> {
        Ok(Self {
            mark: mark_in(row.try_get(0)?),
            login: row.try_get(1)?,
            connection_limit: row.try_get(2)?,
            altered: row.try_get(3)?,
            has_sessions: row.try_get(4)?,
        })
    }
}

impl Database {
    fn from_row(row: &Row) -> Result<Self, tokio_postgres::Error> {
        Ok(Self {
            oid: row.try_get(0)?,
            owner: row.try_get(1)?,
            mark: mark_in(row.try_get(2)?),
            allows_connections: row.try_get(3)?,
            open_to_public: row.try_get(4)?,
            connected_roles: row.try_get(5)?,
            has_prepared_transactions: row.try_get(6)?,
        })
    }

    /// What keeps it from being dropped, with the remedy. CloudNativePG does not say.
    pub fn blocker(&self) -> Option<String> {
        if self.has_prepared_transactions {
            return Some("it has prepared transactions; roll them back".into());
        }
        let others = self.connected_roles.iter().filter(|role| **role != self.owner);
        let others = others.cloned().collect::<Vec<_>>().join(", ");
        (!others.is_empty()).then(|| format!("it is in use by {others}; end those sessions"))
    }
}

#[cfg(test)]
mod tests {
    use tenure_shared::api::Part;

    use super::*;
    use crate::providers::ownership::fixtures::*;

    #[test]
    fn only_our_own_form_of_comment_is_a_mark() {
        // Stored text: it must open in every release.
        let stored = "tenure.dev/owner=v1/prod/PlatformTenant//acme/acme";
        assert_eq!(comment(&Mark::parse(OURS).unwrap()), stored);
        assert_eq!(mark_in(Some(stored)).as_deref(), Some(OURS));
        assert_eq!(mark_in(Some("the billing service")), None);
    }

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
            let text = |mark: Option<&str>| mark.map(String::from);
            let catalog = Catalog {
                role: role.map(|mark| Role { mark: text(mark), ..Role::default() }),
                database: database.map(|m| Database {
                    oid: 7,
                    mark: text(m),
                    ..Default::default()
                }),
            };
            let record = DatabaseRecord { oid, ..DatabaseRecord::default() };
            let checked = catalog.check(&owner(Part::Database, adopts, accepts), "x", &record);
            assert_eq!(checked.err().map(|f| f.reason.as_str()), expected, "{catalog:?} {oid:?}");
        }
    }
}
