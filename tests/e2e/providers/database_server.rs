//! What takes a PostgreSQL of the test's own: a full server, and a catalog login that cannot end
//! sessions.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tenure_tests::harness::Private;
use tenure_tests::kubectl::secret_value;
use tenure_tests::providers::{CATALOG_USER, CnpgStandIn, Postgres, Session};
use tenure_tests::{Program, Site, eventually, items, private, text, tools};

use super::database_resistance::{Login, awaits_lock_out};
use super::tenant::{Tenant, assert_refused, with_providers};

/// A private sandbox whose only provider is a PostgreSQL that no other test uses.
pub struct OwnServer {
    pub stand_in: CnpgStandIn,
    pub sandbox: Private,
    pub postgres: Postgres,
    _site: Arc<Site>,
}

impl OwnServer {
    pub fn start(settings: &[&str]) -> Self {
        let site = Site::temporary("postgres").unwrap();
        let postgres = Postgres::start_with(&site, settings).unwrap();
        let sandbox = private(with_providers(json!({
            "identity": {"enabled": false},
            "storage": {"enabled": false},
            "database": {"port": postgres.port(), "resyncSeconds": 600, "sslMode": "verify-full"},
            "maxConcurrentDeletions": 100,
        })));
        postgres.wait_ready().unwrap();
        sandbox.attachment().cnpg_stand_in.stop();
        let stand_in = CnpgStandIn::new(sandbox.client(), postgres.admin_config("postgres"));
        let server = Self { stand_in, sandbox, postgres, _site: site };
        server.create_catalog_login();
        server
    }

    pub fn create_catalog_login(&self) {
        let secret = self.sandbox.kubectl.get("-n tenure-system secret postgres");
        let password = secret_value(&secret, "password").unwrap();
        self.sql(&format!("CREATE ROLE {CATALOG_USER} LOGIN PASSWORD '{password}'"));
    }

    pub fn let_tenure_end_sessions(&self) {
        self.sql(&format!("GRANT pg_signal_backend TO {CATALOG_USER}"));
    }

    /// Runs statements as the superuser.
    pub fn sql(&self, statements: &str) -> Vec<String> {
        self.postgres.admin().unwrap().query(statements).unwrap()
    }

    /// Ready tenants, each with a database.
    pub fn tenants<const N: usize>(&self, prefixes: [&str; N]) -> [Tenant<'_>; N] {
        let tenants = prefixes.map(|prefix| Tenant::new(&self.sandbox, prefix));
        for tenant in &tenants {
            tenant.apply(json!({"database": {"enabled": true}}));
        }
        for tenant in &tenants {
            tenant.wait_ready();
        }
        tenants
    }

    pub fn has_database(&self, tenant: &Tenant) -> bool {
        let query = format!("SELECT FROM pg_database WHERE datname = '{}'", tenant.database);
        !self.sql(&query).is_empty()
    }

    /// What one of `doctor`'s checks finds.
    pub fn doctor(&self, check: &str) -> Result<String> {
        let plugin = Program::new(tools::built("kubectl-tenure")?)
            .env("KUBECONFIG", self.sandbox.dir().join("kubeconfig"));
        let output = plugin.args(["doctor", "-o", "json"]).command().output()?;
        let diagnosis: Value = serde_json::from_slice(&output.stdout)?;
        let findings = items(&diagnosis["findings"]).iter().filter(|it| it["check"] == check);
        Ok(findings.map(|it| format!("{}: {}", text(&it["level"]), text(&it["remedy"]))).collect())
    }
}

#[test]
fn while_one_tenant_holds_every_connection_limits_lock_outs_and_retain_still_take_effect() {
    let server = OwnServer::start(&["--max_connections=40", "--superuser_reserved_connections=25"]);
    server.let_tenure_end_sessions();
    let [greedy, kept, off] = server.tenants(["greedy", "kept", "off"]);
    let (kubectl, admin) = (&server.sandbox.kubectl, server.postgres.admin().unwrap());
    let visitor = Session::open(&server.postgres.admin_config(&kept.database)).unwrap();
    kept.delete().wait_false("DatabaseReady", "DeletionBlocked", "in use by postgres");
    let role = |tenant: &Tenant, column: &str| {
        let query = format!("SELECT {column} FROM pg_authid WHERE rolname = '{}'", tenant.database);
        admin.query(&query).unwrap().concat()
    };
    let (url, old_password) = (greedy.database_url(), role(&greedy, "rolpassword"));

    let mut pool: Vec<_> = std::iter::from_fn(|| Session::from_url(&url).ok()).collect();
    // A slot that Tenure or CloudNativePG gives back must not let Tenure in.
    let reserved = [(); 8].map(|()| server.postgres.admin().unwrap());
    greedy.edit(json!({"database": {"connectionLimit": 3}, "credentialsRevision": 1}));
    off.edit(json!({"database": {"enabled": false}}));
    kept.edit(json!({"deletionPolicy": "Retain"}));
    eventually("each to take effect", || {
        let seen = [
            ("limited", role(&greedy, "rolconnlimit") == "3"),
            ("rotated", role(&greedy, "rolpassword") != old_password),
            ("handed over", greedy.database_url() != url),
            ("turned off", role(&off, "rolcanlogin") == "f"),
            ("drop called off", !kubectl.exists(kept.cnpg("database"))),
        ];
        ensure!(seen.iter().all(|(_, done)| *done), "{seen:?}");
        Ok(())
    });
    greedy.wait_false("DatabaseReady", "ProviderError", "pg_use_reserved_connections");

    // Once Tenure gets in again, it ends the sessions of the old password.
    drop((visitor, reserved));
    pool.truncate(5);
    greedy.wait_ready();
    assert_refused(pool[0].query("SELECT"), "connection");
    kept.wait_gone();
    assert!(server.has_database(&kept));

    retain_that_arrives_during_a_run_stops_the_drop(&server, &greedy);
}

fn retain_that_arrives_during_a_run_stops_the_drop(server: &OwnServer, tenant: &Tenant) {
    // The purge is held just short of the drop, and its next run just after it has begun.
    let pause = server.postgres.admin().unwrap();
    pause.query(&format!("BEGIN; ALTER DATABASE {} CONNECTION LIMIT 9", tenant.database)).unwrap();
    tenant.delete().wait_false("DatabaseReady", "WaitingForCloudNativePG", "to apply Database ");
    pause.query("LOCK pg_shdescription").unwrap();
    let waiting =
        "SELECT FROM pg_locks WHERE relation = 'pg_shdescription'::regclass AND NOT granted";
    eventually("the purge to read the catalog", || {
        ensure!(!pause.query(waiting)?.is_empty());
        Ok(())
    });
    tenant.edit(json!({"deletionPolicy": "Retain"}));
    drop(pause);
    tenant.wait_gone();
    assert!(server.has_database(tenant), "the database was dropped after Retain");
}

#[test]
fn without_pg_signal_backend_tenants_are_locked_out_or_their_resistance_is_named() {
    let server = OwnServer::start(&["--max_prepared_transactions=2"]);
    let [plain, locking, prepared] = server.tenants(["plain", "locking", "prepared"]);
    let admin = server.postgres.admin().unwrap();

    let login = Login::of(&plain);
    let session = login.spoil_new_sessions();
    plain.edit(json!({"credentialsRevision": 1})).wait_ready();
    assert_refused(session.query("SELECT"), "connection");
    let session = Login::of(&plain).open(&plain.database).unwrap();
    plain.delete().wait_gone();
    assert_refused(session.query("SELECT"), "connection");
    assert!(!server.has_database(&plain));
    assert!(
        server
            .doctor("database")
            .unwrap()
            .starts_with("Note: as a superuser, run GRANT pg_signal_b")
    );

    let login = Login::of(&prepared);
    let session = login.hold_own_role();
    session.query("PREPARE TRANSACTION 'held'").unwrap();
    drop(session);
    prepared.edit(json!({"database": {"enabled": false}}));
    let says = format!("a prepared transaction of role {}", prepared.database);
    prepared.wait_false("DatabaseReady", "BlockedBySession", &says);
    admin.query("ROLLBACK PREPARED 'held'").unwrap();
    awaits_lock_out(&admin, &prepared.database);

    let session = Login::of(&locking).hold_own_role();
    let pid = session.query("SELECT pg_backend_pid()").unwrap().concat();
    locking.edit(json!({"database": {"enabled": false}}));
    let says = format!("session {pid} of role {} holds a lock", locking.database);
    locking.wait_false("DatabaseReady", "BlockedBySession", &says);
    locking.wait_false("DatabaseReady", "BlockedBySession", "GRANT pg_signal_backend");
    server.let_tenure_end_sessions();
    locking.wait_ready();
    awaits_lock_out(&admin, &locking.database);
    prepared.delete().wait_gone();
    assert_eq!(server.doctor("database").unwrap(), "");
}
