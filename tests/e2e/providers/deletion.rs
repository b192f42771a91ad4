//! Deletion finishes, whatever the tenant does meanwhile, and leaves nothing.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::json;
use tenure_tests::providers::Session;
use tenure_tests::providers::s3::call;
use tenure_tests::{block_on, shared};

use super::tenant::{Tenant, assert_refused, everything_and};

/// Sets the flag when dropped, so that a failed test still ends its threads.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn a_database_is_dropped_while_its_pool_keeps_reconnecting() {
    // The pool gets in once a resync has put the password back.
    let sandbox = tenure_tests::resyncing();
    let tenant = Tenant::new(&sandbox, "pool");
    tenant.apply(json!({"database": {"enabled": true, "connectionLimit": 3}})).wait_ready();
    let (url, name) = (tenant.database_url(), &tenant.database);
    let mut elsewhere = Session::config(&url).unwrap();
    let obstacles = format!(
        "SELECT lo_create(0); ALTER DATABASE {name} IS_TEMPLATE true; \
         ALTER ROLE {name} SET default_transaction_read_only = on; \
         ALTER ROLE {name} SET statement_timeout = 1; ALTER ROLE {name} PASSWORD 'mine'"
    );
    Session::open(elsewhere.dbname("postgres")).unwrap().query(&obstacles).unwrap();

    let (stopped, connected) = (AtomicBool::new(false), AtomicBool::new(false));
    std::thread::scope(|scope| {
        let _stop = Stop(&stopped);
        // More clients than the role may have, so that every slot is always taken.
        for _ in 0..4 {
            scope.spawn(|| {
                while !stopped.load(Ordering::Relaxed) {
                    let Ok(session) = Session::from_url(&url) else {
                        std::thread::sleep(std::time::Duration::from_millis(100));
                        continue;
                    };
                    connected.store(true, Ordering::Relaxed);
                    let _ = session.query("SET statement_timeout = 0");
                    while session.query("SELECT pg_sleep(0.5)").is_ok() {
                        if stopped.load(Ordering::Relaxed) {
                            return;
                        }
                    }
                }
            });
        }
        tenure_tests::eventually("the pool to connect", || {
            anyhow::ensure!(connected.load(Ordering::Relaxed));
            Ok(())
        });
        tenant.delete().wait_gone();
    });
    assert_eq!(tenant.traces(), [""; 0]);
}

#[test]
fn another_roles_session_is_named_and_then_versions_and_uploads_are_purged_by_the_page() {
    let sandbox = shared();
    let tenant = Tenant::new(sandbox, "purged");
    let buckets = json!([{"name": "data", "versioning": true}, {"name": "plain"}]);
    tenant.apply(everything_and(json!({"storage": {"buckets": buckets}}))).wait_ready();
    let (client, bucket) = (tenant.s3(), &tenant.bucket);
    // Each key twice, and over one page in all.
    let puts = stream::iter(0..600)
        .map(|n| client.s3.put_object().bucket(bucket).key(format!("dir/{} a+b", n % 300)).send());
    block_on(puts.buffer_unordered(4).try_for_each(|_| async { Ok(()) })).unwrap();
    call(client.s3.delete_object().bucket(bucket).key("dir/1 a+b").send()).unwrap();
    call(client.s3.create_multipart_upload().bucket(bucket).key("unfinished").send()).unwrap();
    client.put(&format!("{}--plain", tenant.slug), "a/b é", "text").unwrap();

    let postgres = sandbox.providers().postgres();
    let visitor = Session::open(&postgres.admin_config(&tenant.database)).unwrap();
    tenant.delete();
    let blocker = "in use by postgres; end those sessions, or set deletionPolicy to Retain";
    tenant.wait_false("DatabaseReady", "DeletionBlocked", blocker);
    assert!(tenant.traces().contains(&"bucket"), "storage goes later");
    drop(visitor);
    tenant.wait_gone();
    assert_eq!(tenant.traces(), [""; 0]);
    assert_refused(client.put(bucket, "late", ""), "InvalidAccessKeyId");
}
