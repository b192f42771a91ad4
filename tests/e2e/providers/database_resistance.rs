//! A tenant cannot use SQL to keep its login, or to hold up another tenant.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::{eventually, shared};
use tokio_postgres::Config;

use super::database_server::OwnServer;
use super::database_teardown::awaits_warning;
use super::tenant::{OWNER, Tenant, assert_refused, everything};

/// What a tenant's Secret held when this was made, and what it can do with that.
#[derive(Clone)]
pub struct Login {
    config: Config,
    role: String,
    password: String,
}

impl Login {
    pub fn of(tenant: &Tenant) -> Self {
        let secret = tenant.secret("tenure-database");
        let config = Session::config(&secret["DATABASE_URL"]).unwrap();
        Self { config, role: tenant.database.clone(), password: secret["PGPASSWORD"].clone() }
    }

    /// A session that the role's own defaults do not get in the way of.
    pub fn open(&self, database: &str) -> Result<Session> {
        self.open_with(database, "")
    }

    fn open_with(&self, database: &str, options: &str) -> Result<Session> {
        let options = format!(
            "-c local_preload_libraries= -c statement_timeout=0 -c transaction_timeout=0 \
             -c default_transaction_read_only=off {options}"
        );
        Session::open(self.config.clone().dbname(database).options(options))
    }

    fn run(&self, database: &str, statements: &str) -> Session {
        let session = self.open(database).unwrap();
        session.query(statements).unwrap();
        session
    }

    /// Sets defaults under which nobody else gets a working session as the role in `postgres`.
    pub fn spoil_new_sessions(&self) -> Session {
        let settings = [
            "local_preload_libraries = 'nope'",
            "statement_timeout = 1",
            "transaction_timeout = 1",
            "default_transaction_read_only = on",
        ];
        let set = |setting| format!("ALTER ROLE CURRENT_USER IN DATABASE postgres SET {setting};");
        self.run(&self.role, &settings.map(set).concat())
    }

    /// Leaves a change to the role uncommitted, so that every other `ALTER ROLE` waits.
    pub fn hold_own_role(&self) -> Session {
        self.run("postgres", &format!("BEGIN; {}", self.reset_password()))
    }

    fn reset_password(&self) -> String {
        format!("ALTER ROLE CURRENT_USER PASSWORD '{}'", self.password)
    }
}

/// A tenant that uses every means that SQL gives it against being locked out.
pub struct Resistance {
    login: Login,
    sessions: Vec<Session>,
    /// A login that has passed authentication, and that `pg_stat_activity` does not show yet.
    delayed: JoinHandle<Result<Session>>,
    stop: Stop,
}

/// Sets the flag when dropped, so that a failed test still ends its threads.
struct Stop(Arc<AtomicBool>);

impl Drop for Stop {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

impl Resistance {
    /// It leaves `template1` alone, so it is fit for the shared PostgreSQL. `admin` is a
    /// superuser's session on the tenant's server.
    pub fn begin(tenant: &Tenant, admin: &Session) -> Self {
        let (login, name) = (Login::of(tenant), &tenant.database);
        let delayed = std::thread::spawn({
            let login = login.clone();
            move || login.open_with(&login.role, "-c post_auth_delay=900")
        });
        let locks = format!(
            "SELECT FROM pg_locks JOIN pg_database d ON objid = d.oid WHERE datname = '{name}'"
        );
        eventually("the delayed login to begin", || {
            ensure!(delayed.is_finished() || !admin.query(&locks)?.is_empty());
            Ok(())
        });
        let close = format!(
            "SELECT lo_create(0); ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC; \
             ALTER DATABASE {name} IS_TEMPLATE true ALLOW_CONNECTIONS false"
        );
        let sessions = vec![
            login.spoil_new_sessions(),
            login.run("postgres", &close),
            login.run("postgres", &format!("BEGIN; ALTER DATABASE {name} CONNECTION LIMIT 0")),
            login.hold_own_role(),
        ];
        let stop = Stop(Arc::default());
        let (stopped, again) = (stop.0.clone(), login.clone());
        std::thread::spawn(move || {
            // A commit makes the `ALTER ROLE` that waited for it fail.
            let reset = format!("BEGIN; {}; SELECT pg_sleep(0.2); COMMIT", again.reset_password());
            let goes_on = || !stopped.load(Ordering::Relaxed);
            while goes_on() {
                match again.open("postgres") {
                    Ok(session) => while goes_on() && session.query(&reset).is_ok() {},
                    Err(_) => std::thread::sleep(Duration::from_millis(200)),
                }
            }
        });
        Self { login, sessions, delayed, stop }
    }

    /// Asserts that its sessions have ended, and that its password opens no new one.
    #[track_caller]
    pub fn assert_defeated(self) {
        for session in &self.sessions {
            assert_refused(session.query("SELECT"), "connection");
        }
        assert_refused(self.login.open("postgres"), "password authentication failed");
        drop(self.stop);
        eventually("the delayed login to end", || {
            ensure!(self.delayed.is_finished());
            Ok(())
        });
        assert_refused(
            self.delayed.join().unwrap().and_then(|it| it.query("SELECT")),
            "connection",
        );
    }
}

/// Waits until the role has neither a login nor a session.
#[track_caller]
pub fn awaits_lock_out(admin: &Session, role: &str) {
    let access = format!(
        "SELECT 'login' FROM pg_roles WHERE rolname = '{role}' AND rolcanlogin \
         UNION SELECT 'session' FROM pg_stat_activity WHERE usename = '{role}'"
    );
    eventually("the lock-out", || {
        let left = admin.query(&access)?;
        ensure!(left.is_empty(), "{role} still has a {left:?}");
        Ok(())
    });
}

#[test]
fn a_tenant_that_uses_every_means_is_locked_out_while_a_neighbour_comes_and_goes() {
    let server = OwnServer::start(&[]);
    server.let_tenure_end_sessions();
    let ([hostile], admin) = (server.tenants(["hostile"]), server.postgres.admin().unwrap());
    let in_template = Login::of(&hostile).run("template1", "SELECT lo_create(0)");
    let resistance = Resistance::begin(&hostile, &admin);

    let [neighbour] = server.tenants(["neighbour"]);
    let planted = neighbour.sql().query("SELECT count(*) FROM pg_largeobject_metadata");
    assert_eq!(planted.unwrap(), ["0"]);
    // Until it ends, this keeps the neighbour's role from being dropped.
    let grant = format!("BEGIN; GRANT SELECT ON LARGE OBJECT 7 TO {}", neighbour.database);
    let granting = Login::of(&hostile).run("postgres", "SELECT lo_create(7)");
    granting.query(&grant).unwrap();
    neighbour.delete().wait_gone();
    let left = |tenant: &Tenant| {
        server.sql(&format!("SELECT FROM pg_roles WHERE rolname = '{}'", tenant.database)).len()
    };
    assert_eq!(left(&neighbour), 0);

    hostile.edit(json!({"credentialsRevision": 1})).wait_ready();
    resistance.assert_defeated();
    assert_refused(in_template.query("SELECT"), "connection");

    let resistance = Resistance::begin(&hostile, &admin);
    hostile.delete().wait_gone();
    resistance.assert_defeated();
    assert_eq!(left(&hostile), 0);
}

#[test]
fn a_role_that_nobody_else_can_log_in_as_is_still_rotated_turned_off_retained_and_dropped() {
    let tenants = ["rotated", "off", "retained", "dropped"].map(|it| Tenant::new(shared(), it));
    for tenant in &tenants {
        tenant.apply(json!({"database": {"enabled": true}}));
    }
    let held = tenants.each_ref().map(|tenant| {
        tenant.wait_ready();
        let login = Login::of(tenant);
        (login.spoil_new_sessions(), login)
    });
    let [rotated, off, retained, dropped] = &tenants;
    rotated.edit(json!({"credentialsRevision": 1}));
    off.edit(json!({"database": {"enabled": false}}));
    retained.edit(json!({"deletionPolicy": "Retain"})).delete();
    dropped.delete();

    rotated.wait_ready();
    off.wait_ready();
    retained.wait_gone();
    dropped.wait_gone();
    for (session, login) in held {
        assert_refused(session.query("SELECT"), "connection");
        assert_refused(login.open("postgres"), "password authentication failed");
    }
    rotated.sql().query("SELECT").unwrap();
    assert_eq!(dropped.traces(), [""; 0]);
}

#[test]
fn a_tenant_that_drops_its_own_database_does_not_keep_its_old_password() {
    let tenant = Tenant::new(shared(), "vandal");
    tenant.apply(json!({"database": {"enabled": true}})).wait_ready();
    let login = Login::of(&tenant);
    let session = login.run("postgres", &format!("DROP DATABASE {}", tenant.database));
    tenant.edit(json!({"displayName": "Edited"}));
    tenant.wait_false("DatabaseReady", "ResourceLost", "has vanished");
    login.open("postgres").unwrap();

    tenant.edit(json!({"credentialsRevision": 1}));
    awaits_lock_out(&shared().providers().postgres().admin().unwrap(), &tenant.database);
    assert_refused(session.query("SELECT"), "connection");
    shared().kubectl.run(format!("annotate {} tenure.dev/accept-loss=database", tenant.object));
    tenant.wait_ready();
    tenant.sql().query("SELECT").unwrap();
    assert_refused(login.open("postgres"), "password authentication failed");
}

#[test]
fn a_neighbours_grant_and_session_leave_only_a_locked_role_which_is_reported() {
    let sandbox = shared();
    let [granter, tenant] = ["granter", "grantee"].map(|prefix| Tenant::new(sandbox, prefix));
    granter.apply(json!({"database": {"enabled": true}}));
    tenant.apply(everything()).wait_ready();
    granter.wait_ready();
    let (name, other) = (&tenant.database, &granter.database);
    granter.sql().query(&format!("CREATE TABLE t (); GRANT SELECT ON t TO {name}")).unwrap();
    tenant.sql().query(&format!("GRANT CONNECT ON DATABASE {name} TO {other}")).unwrap();
    let (guest, at_home) = (Login::of(&granter).open(name).unwrap(), granter.sql());

    tenant.delete().wait_gone();
    assert_eq!(tenant.traces(), ["role"]);
    assert_refused(guest.query("SELECT"), "connection");
    at_home.query("SELECT FROM t").unwrap();
    let admin = sandbox.providers().postgres().admin().unwrap();
    let role = format!(
        "SELECT rolcanlogin, shobj_description(oid, 'pg_authid') FROM pg_roles \
         WHERE rolname = '{name}'"
    );
    assert_eq!(admin.query(&role).unwrap(), [format!("f|{OWNER}={}/retained", tenant.mark())]);
    let message = awaits_warning(sandbox, &tenant, "RoleRemains");
    assert!(message.contains(&format!("database {other}")), "{message}");
    assert!(message.contains(&format!("DROP OWNED BY {name}")), "{message}");
    assert!(sandbox.controller().log().contains(&message));
}
