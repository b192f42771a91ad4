//! What PostgreSQL itself says of a tenant's role and database.
//!
//! The mark is the role's comment, which the role cannot change. A database bears its owner's mark.

use tenure_shared::{
    api::{Kept, Part},
    mark::Mark,
    names,
    plan::Failure,
};
use tokio_postgres::{Error, Row};

use super::postgres::Session;

const ROLE: &str = "
    SELECT shobj_description(r.oid, 'pg_authid'), rolcanlogin, rolconnlimit, rolinherit,
           array_remove(ARRAY [
               CASE WHEN rolsuper THEN 'SUPERUSER' END,
               CASE WHEN rolcreaterole THEN 'CREATEROLE' END,
               CASE WHEN rolcreatedb THEN 'CREATEDB' END,
               CASE WHEN rolreplication THEN 'REPLICATION' END,
               CASE WHEN rolbypassrls THEN 'BYPASSRLS' END,
               CASE WHEN rolvaliduntil <> 'infinity' THEN 'a VALID UNTIL date' END], NULL)
           || ARRAY (SELECT DISTINCT 'membership in ' || pg_get_userbyid(roleid)
                     FROM pg_auth_members WHERE member = r.oid ORDER BY 1),
           ARRAY (SELECT pg_get_userbyid(member)::text FROM pg_auth_members WHERE roleid = r.oid),
           EXISTS (SELECT FROM pg_stat_activity WHERE usesysid = r.oid)
    FROM pg_roles r WHERE rolname = $1";

const DATABASE: &str = "
    SELECT d.oid, pg_get_userbyid(datdba)::text, shobj_description(datdba, 'pg_authid'),
           datallowconn, datistemplate,
           EXISTS (SELECT FROM aclexplode(coalesce(datacl, acldefault('d', datdba)))
                   WHERE grantee = 0),
           ARRAY (SELECT pg_get_userbyid(grantee)::text FROM aclexplode(datacl)
                  WHERE grantee NOT IN (0, datdba)),
           ARRAY (SELECT DISTINCT usename::text FROM pg_stat_activity
                  WHERE datid = d.oid AND usename IS NOT NULL ORDER BY 1),
           EXISTS (SELECT FROM pg_prepared_xacts WHERE database = datname),
           (SELECT system_identifier::text FROM pg_control_system())
    FROM pg_database d WHERE datname = $1";

/// A dependency lies in a database, or is on a database, or is on something of the whole server.
const DEPENDENTS: &str = "
    SELECT d.datname::text, bool_or(s.deptype = 'o' AND s.dbid <> 0)
    FROM pg_shdepend s JOIN pg_roles r ON s.refclassid = 'pg_authid'::regclass AND s.refobjid = r.oid
    LEFT JOIN pg_database d
        ON d.oid = CASE WHEN s.classid = 'pg_database'::regclass THEN s.objid ELSE s.dbid END
    WHERE r.rolname = $1 GROUP BY 1 ORDER BY 1";

const MARKED: &str = "
    SELECT datname::text, d.oid, description
    FROM pg_database d JOIN pg_shdescription ON classoid = 'pg_authid'::regclass AND objoid = datdba
    WHERE starts_with(description, $1)
    UNION ALL SELECT rolname::text, NULL, description
    FROM pg_roles r JOIN pg_shdescription ON classoid = 'pg_authid'::regclass AND objoid = r.oid
    WHERE starts_with(description, $1) AND description LIKE '%/retained'
      AND rolname NOT IN (SELECT datname FROM pg_database)
    ORDER BY 1";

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
    pub inherit: bool,
    /// Each privilege, membership or expiry that a tenant's role should not have, in words.
    pub extras: Vec<String>,
    /// The roles that can act as this one.
    pub members: Vec<String>,
    pub has_sessions: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Database {
    pub oid: u32,
    /// Its server's. A replica and a physical restore have the same.
    pub system_identifier: String,
    pub owner: String,
    pub mark: Option<String>,
    pub allows_connections: bool,
    pub is_template: bool,
    pub open_to_public: bool,
    /// The roles, other than its owner, that have a privilege on it.
    pub grantees: Vec<String>,
    pub connected_roles: Vec<String>,
    pub has_prepared_transactions: bool,
}

/// A place with something that depends on a role, which cannot be dropped meanwhile.
#[derive(Clone, Debug)]
pub struct Dependent {
    /// `None` for something of the whole server, such as a tablespace.
    pub database: Option<String>,
    /// The role owns something there, and has not only been granted something.
    pub is_owned: bool,
}

pub fn comment(mark: &Mark) -> String {
    format!("{}={mark}", names::OWNER)
}

/// How the comment of every role of this mark's installation begins.
pub fn installation_prefix(mark: &Mark) -> String {
    format!("{}=v1/{}/", names::OWNER, mark.installation)
}

/// Any other comment is a person's, and no mark.
fn mark_in(comment: Option<&str>) -> Option<String> {
    Some(comment?.strip_prefix(names::OWNER)?.strip_prefix('=')?.into())
}

pub async fn dependents(session: &Session, role: &str) -> Result<Vec<Dependent>, Failure> {
    let read = |row: &Row| Ok(Dependent { database: row.try_get(0)?, is_owned: row.try_get(1)? });
    session.select(DEPENDENTS, &[role], read).await
}

/// Every database that bears a mark, of any installation.
pub async fn marked_databases(session: &Session) -> Result<Vec<(Mark, Kept)>, Failure> {
    let read = |row: &Row| Ok(marked(row.try_get(0)?, row.try_get(1)?, row.try_get(2)?));
    Ok(session.select(MARKED, &[names::OWNER], read).await?.into_iter().flatten().collect())
}

/// A database of another name that was handed to a tenant's role is not one that Tenure manages.
fn marked(name: &str, oid: Option<u32>, comment: &str) -> Option<(Mark, Kept)> {
    let mark = Mark::parse(&mark_in(Some(comment))?)?;
    let is_its_own = names::database(&mark.slug) == name;
    is_its_own.then(|| (mark, kept(name, oid)))
}

/// A database, or with no OID the role that has outlived one.
pub fn kept(name: &str, oid: Option<u32>) -> Kept {
    let remnant = oid.is_none().then(|| "role".into());
    Kept { remnant, ..Kept::new(Part::Database, name).with_id(oid) }
}

impl Catalog {
    pub async fn read(session: &Session, name: &str) -> Result<Self, Failure> {
        Ok(Self {
            role: session.select(ROLE, &[name], Role::from_row).await?.pop(),
            database: session.select(DATABASE, &[name], Database::from_row).await?.pop(),
        })
    }
}

impl Role {
    fn from_row(row: &Row) -> Result<Self, Error> {
        Ok(Self {
            mark: mark_in(row.try_get(0)?),
            login: row.try_get(1)?,
            connection_limit: row.try_get(2)?,
            inherit: row.try_get(3)?,
            extras: row.try_get(4)?,
            members: row.try_get(5)?,
            has_sessions: row.try_get(6)?,
        })
    }

    pub fn has_access(&self) -> bool {
        self.login || self.has_sessions
    }
}

impl Database {
    fn from_row(row: &Row) -> Result<Self, Error> {
        Ok(Self {
            oid: row.try_get(0)?,
            owner: row.try_get(1)?,
            mark: mark_in(row.try_get(2)?),
            allows_connections: row.try_get(3)?,
            is_template: row.try_get(4)?,
            open_to_public: row.try_get(5)?,
            grantees: row.try_get(6)?,
            connected_roles: row.try_get(7)?,
            has_prepared_transactions: row.try_get(8)?,
            system_identifier: row.try_get(9)?,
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
    use super::*;
    use crate::providers::ownership::fixtures::*;

    #[test]
    fn only_our_own_form_of_comment_is_a_mark() {
        // Stored text: it must open in every release.
        let stored = "tenure.dev/owner=v1/prod/PlatformTenant//acme/acme";
        assert_eq!(comment(&Mark::parse(OURS).unwrap()), stored);
        assert_eq!(mark_in(Some(stored)).as_deref(), Some(OURS));
        assert_eq!(mark_in(Some("the billing service")), None);
        let prefix = |mark| installation_prefix(&Mark::parse(mark).unwrap());
        assert!(stored.starts_with(&prefix(OURS)) && !stored.starts_with(&prefix(FOREIGN)));
    }

    #[test]
    fn a_survey_gives_each_readable_mark_on_the_database_of_its_slug() {
        let found = |name, mark: &str| marked(name, Some(7), &format!("{}={mark}", names::OWNER));
        for mark in [OURS, RETAINED, FOREIGN] {
            let kept = Kept::new(Part::Database, "tenant_acme").with_id(Some(7));
            assert_eq!(found("tenant_acme", mark), Some((Mark::parse(mark).unwrap(), kept)));
        }
        assert_eq!(found("tenant_acme", "v2/later"), None);
        assert_eq!(found("reports", OURS), None);
    }
}
