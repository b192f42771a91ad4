//! What befalls the CloudNativePG Cluster itself: it is made again, or its CA runs out.

use jiff::{SignedDuration, Timestamp};
use rcgen::{CertificateParams, DnType, Issuer, KeyPair, SubjectPublicKeyInfo};
use rustls::RootCertStore;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};
use tenure_tests::ca::Ca;
use tenure_tests::kubectl::condition;
use tenure_tests::providers::Session;
use tenure_tests::text;

use super::database_server::OwnServer;
use super::database_teardown::awaits_warning;
use super::tenant::{Tenant, assert_refused};

const RECORD: &str = "tenure.dev/provisioned-database";

/// One sandbox serves them all, since each needs a server of its own.
#[test]
fn a_recreated_cluster_is_a_loss_and_an_expiring_ca_is_reported() {
    // Autovacuum uses up OIDs, and the second server must give the same ones.
    let server = OwnServer::start(&["--autovacuum=off"]);
    server.let_tenure_end_sessions();
    let [tenant] = server.tenants(["rebuilt"]);
    a_record_of_an_earlier_release_is_completed(&server, &tenant);
    a_database_that_is_remade_under_its_old_oid_is_closed(&server, &tenant);
    the_end_of_the_ca_is_reported_ahead(&server, &tenant);
    a_database_is_not_remade_if_tenure_sees_the_cluster_go(&server, &tenant);
}

fn record(tenant: &Value) -> Value {
    serde_json::from_str(text(&tenant["metadata"]["annotations"][RECORD])).unwrap()
}

fn a_record_of_an_earlier_release_is_completed(server: &OwnServer, tenant: &Tenant) {
    let whole = record(&tenant.get());
    let earlier = json!({"name": whole["name"], "oid": whole["oid"]}).to_string();
    let patch =
        json!({"metadata": {"annotations": {RECORD: earlier}}, "spec": {"displayName": "A"}});
    server.sandbox.kubectl.patch(&tenant.object, patch).allowed();
    assert_eq!(record(&tenant.wait_ready()), whole);
}

fn start_new_cluster(server: &OwnServer) {
    server.postgres.recreate().unwrap();
    server.create_catalog_login();
    server.let_tenure_end_sessions();
    server.stand_in.start();
}

fn accept_loss(server: &OwnServer, tenant: &Tenant) {
    let kubectl = &server.sandbox.kubectl;
    kubectl.run(format!("annotate {} tenure.dev/accept-loss=database", tenant.object));
    tenant.wait_ready();
    kubectl.wait_until(&tenant.object, "the consent to be spent", |seen| {
        seen["metadata"]["annotations"]["tenure.dev/accept-loss"].is_null()
    });
}

fn a_database_that_is_remade_under_its_old_oid_is_closed(server: &OwnServer, tenant: &Tenant) {
    let (kubectl, name) = (&server.sandbox.kubectl, &tenant.database);
    let ask = |what: &str| {
        server.sql(&format!("SELECT {what} FROM pg_database WHERE datname = '{name}'")).concat()
    };
    let (oid, public) = (ask("oid"), "has_database_privilege('public', oid, 'CONNECT')");
    server.sandbox.controller().kill();
    server.stand_in.delete_cluster().unwrap();
    start_new_cluster(server);
    kubectl.wait_until(&tenant.cnpg("database"), "to be applied", |it| {
        it["status"]["applied"] == true
    });
    assert_eq!((ask("oid"), ask(public)), (oid, "t".into()));
    let session = tenant.sql();

    server.sandbox.controller().start().unwrap();
    tenant.wait_false("DatabaseReady", "ResourceLost", "system identifier");
    tenant.wait_false("DatabaseReady", "ResourceLost", "so it takes no connections");
    assert_refused(
        Session::from_url(&tenant.database_url()),
        "not currently accepting connections",
    );
    assert_refused(session.query("SELECT"), "connection");

    // An admin who restores into it shuts PUBLIC out first, and is then left alone.
    server.sql(&format!("REVOKE ALL ON DATABASE {name} FROM PUBLIC"));
    server.sql(&format!("ALTER DATABASE {name} ALLOW_CONNECTIONS true"));
    let restoring = Session::open(&server.postgres.admin_config(name)).unwrap();
    let seen =
        tenant.edit(json!({"displayName": "B"})).wait_false("DatabaseReady", "ResourceLost", "");
    assert_eq!((ask("datallowconn"), &seen["status"]["phase"]), ("t".into(), &json!("Degraded")));
    restoring.query("CREATE TABLE restored (); GRANT SELECT ON restored TO PUBLIC").unwrap();
    accept_loss(server, tenant);
    tenant.sql().query("TABLE restored").unwrap();
    assert_eq!(ask(public), "f");
}

fn a_database_is_not_remade_if_tenure_sees_the_cluster_go(server: &OwnServer, tenant: &Tenant) {
    server.postgres.process().stop().unwrap();
    server.stand_in.delete_cluster().unwrap();
    server.sandbox.kubectl.wait_gone(&tenant.cnpg("database"));
    start_new_cluster(server);
    tenant.wait_false("DatabaseReady", "ResourceLost", "has vanished");
    assert!(!server.has_database(tenant));
    accept_loss(server, tenant);
    tenant.sql().query("SELECT").unwrap();
}

/// The sandbox CA's name and key, in a certificate with another end. CloudNativePG renews so.
fn sandbox_ca_until(end: Timestamp) -> String {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(Ca::sandbox().pem().as_bytes()).unwrap()).unwrap();
    let key_info = &roots.roots[0].subject_public_key_info;
    // rustls leaves off the DER header of the sequence.
    let der = [&[0x30, key_info.len() as u8], &key_info[..]].concat();
    let key = SubjectPublicKeyInfo::from_der(&der).unwrap();
    let mut params = CertificateParams::default();
    params.distinguished_name.push(DnType::CommonName, "Tenure sandbox CA");
    let since_epoch = std::time::Duration::from_secs(end.as_second() as u64);
    params.not_after = rcgen::date_time_ymd(1970, 1, 1) + since_epoch;
    let issuer = Issuer::new(params.clone(), KeyPair::generate().unwrap());
    params.signed_by(&key, &issuer).unwrap().pem()
}

fn the_end_of_the_ca_is_reported_ahead(server: &OwnServer, tenant: &Tenant) {
    let mount = |days: i64| {
        let end = Timestamp::now() + SignedDuration::from_hours(24 * days);
        let (secret, pem) = ("-n tenure-system secret postgres", sandbox_ca_until(end));
        server.sandbox.kubectl.patch(secret, json!({"stringData": {"ca.crt": pem}})).allowed();
        server.sandbox.controller().refresh_volumes().unwrap();
        // In place of the next resync.
        tenant.edit(json!({"displayName": format!("{days} days")}));
        (end.strftime("%F").to_string(), pem)
    };

    let (date, _) = mount(5);
    let seen = condition(&tenant.wait_ready(), "DatabaseReady").clone();
    assert!(seen["reason"] == "CaExpiring" && text(&seen["message"]).contains(&date), "{seen}");
    assert!(awaits_warning(&server.sandbox, tenant, "CaExpiring").contains(&date));
    let gauge = r#"tenure_provider_ca_expiry_timestamp_seconds{provider="database"}"#;
    let end = jiff::Timestamp::from_second(server.sandbox.controller_metrics().count(gauge) as i64);
    assert!(end.unwrap().to_string().contains(&date));
    assert!(server.doctor("providers").unwrap().contains("Problem: copy the Cluster's current CA"));

    let (date, _) = mount(-1);
    tenant.wait_false("DatabaseReady", "CaExpired", &date);

    let (_, pem) = mount(90);
    assert_eq!(condition(&tenant.wait_ready(), "DatabaseReady")["reason"], "Provisioned");
    assert_eq!(tenant.secret("tenure-database")["ca.crt"], pem.trim_end());
    assert!(!server.doctor("providers").unwrap().contains("Problem"));
}
