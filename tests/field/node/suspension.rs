//! A tenant with real pods, a volume, a bucket and a database is suspended and resumed.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, TcpStream};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tenure_tests::ca::http_get;
use tenure_tests::kubectl::{condition, secret_value};
use tenure_tests::providers::{Keycloak, Providers, S3, Session};
use tenure_tests::release::merge;
use tenure_tests::{Kubectl, Site, block_on, eventually, items, runtime, text, tools};

use super::guest::{self, HOST, Node};
use super::{NAMESPACE, ReportOnFailure, deploy_values, idle_pod};
use crate::network_namespace::isolated;
use crate::objects::{expect_can, list, owned_by, ready_tenant, workload_of};
use crate::tenant::{assert_refused, everything_and};

const PORT: u16 = 8080;

fn prepare() -> Result<()> {
    tools::POSTGRESQL.prefix()?;
    tools::SEAWEEDFS.prefix()?;
    Keycloak::install()?;
    guest::prepare()
}

#[test]
fn a_suspended_tenant_runs_nothing_and_comes_back_with_its_data() {
    isolated(prepare, || {
        let site = Site::temporary("node").unwrap();
        eprintln!("Logs are in {}", site.dir().display());
        let providers = Providers::start(&site).unwrap();
        // The node needs the cores, and a suspension leaves identity alone.
        providers.keycloak().inspect(|keycloak| keycloak.process().kill());
        let node = Node::start(&site).unwrap();
        let (admin, _report) = (node.cluster.kubectl(), ReportOnFailure(node.cluster.kubectl()));
        admin.run(["create", "namespace", NAMESPACE]);
        let _attachment = providers.attach(&node.cluster, NAMESPACE).unwrap();
        deploy_values(&node.cluster, "install", &values(&providers), &[]);
        suspend_and_resume(admin);
    });
}

/// The providers listen on loopback, so the guest reaches them through this side of its link.
fn values(providers: &Providers) -> Value {
    let mut values = providers.values();
    let s3: u16 = providers.store().endpoint().rsplit(':').next().unwrap().parse().unwrap();
    for port in [s3, providers.postgres().port()] {
        let listener = block_on(tokio::net::TcpListener::bind((HOST, port))).unwrap();
        runtime().spawn(async move {
            while let Ok((mut client, _)) = listener.accept().await {
                tokio::spawn(async move {
                    let mut server =
                        tokio::net::TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
                    tokio::io::copy_bidirectional(&mut client, &mut server).await
                });
            }
        });
    }
    let changes = json!({
        "image": {"repository": guest::TENURE},
        "suspension": {"enabled": true},
        "webhook": {"replicas": 1},
        "controller": {"replicas": 1},
        "identity": {"enabled": false},
        "storage": {"endpoint": format!("http://{HOST}:{s3}"), "timeoutSeconds": 60},
        "database": {"host": HOST, "sslMode": "disable", "timeoutSeconds": 60},
    });
    merge(&mut values, &changes);
    values
}

/// A Deployment that serves its storage key, a StatefulSet that serves a line for each of its
/// starts from its volume, and a CronJob. Neither server heeds SIGTERM.
fn manifests() -> Value {
    let serving = |script: &str| {
        let mut pod = idle_pod();
        let script = format!("{script} && exec /bin/busybox httpd -f -p {PORT} -h /data");
        let container = json!({
            "command": ["/bin/busybox", "sh", "-c", script],
            "envFrom": [{"secretRef": {"name": "tenure-storage"}}],
            "volumeMounts": [{"name": "data", "mountPath": "/data"}],
        });
        merge(&mut pod["containers"][0], &container);
        pod
    };
    let mut web = serving("echo $AWS_ACCESS_KEY_ID >/data/it");
    web["volumes"] = json!([{"name": "data", "emptyDir": {}}]);
    web["terminationGracePeriodSeconds"] = 1_000_000.into();
    let mut store = workload_of("StatefulSet", "store", &serving("echo started >>/data/it"));
    store["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": {
        "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}},
    }}]);
    let mut once = idle_pod();
    once["containers"][0]["command"] = json!(["/bin/busybox", "true"]);
    list([workload_of("Deployment", "web", &web), store, workload_of("CronJob", "tick", &once)])
}

/// The address of the app's running pod, and what it serves.
fn served(home: &Kubectl, app: &str) -> (String, String) {
    eventually(&format!("{app} to serve"), || {
        let pods = home.try_get(format!("pods -l app={app}"))?;
        let address = format!("{}:{PORT}", text(&pods["items"][0]["status"]["podIP"]));
        Ok((address.clone(), http_get(&format!("http://{address}/it"))?))
    })
}

fn secret(home: &Kubectl, name: &str) -> BTreeMap<String, String> {
    let secret = home.get(["secret", name]);
    let keys = secret["data"].as_object().unwrap().keys();
    keys.map(|key| (key.clone(), secret_value(&secret, key).unwrap())).collect()
}

fn credentials(home: &Kubectl) -> (S3, String) {
    let keys = S3::from_secret(&secret(home, "tenure-storage")).unwrap();
    (keys, secret(home, "tenure-database")["DATABASE_URL"].clone())
}

fn last_success(home: &Kubectl) -> Value {
    home.get("cronjob tick")["status"]["lastSuccessfulTime"].take()
}

fn suspend_and_resume(admin: &Kubectl) {
    admin.apply(json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "disk"},
        "spec": {"accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Mi"}, "hostPath": {"path": "/var/tmp"}},
    }));
    eventually("a tenant to be admitted", || {
        admin.feed("create --dry-run=server", crate::objects::tenant("probe", json!({}))).result()
    });
    let slug = ready_tenant(admin, "acme", everything_and(json!({"owners": owned_by("alice")})));
    let (object, bucket) = (format!("platformtenant {slug}"), format!("{slug}--data"));
    // As GitOps does, with an account of its own.
    let home = admin.in_namespace(&format!("tenant-{slug}"));
    home.apply(manifests());
    let (keys, url) = credentials(&home);
    keys.put(&bucket, "kept", "object").unwrap();
    Session::from_url(&url).unwrap().query("CREATE TABLE kept AS SELECT 'row'").unwrap();
    let [web, store] = ["web", "store"].map(|app| served(&home, app));
    assert_eq!(store.1, "started\n");
    home.wait_until("cronjob tick", "to have run", |it| {
        it["status"]["lastSuccessfulTime"].is_string()
    });

    let start = Instant::now();
    admin.patch(&object, json!({"spec": {"suspended": true}})).allowed();
    admin.wait_until(&object, "to name the pod that runs on", |it| {
        text(&condition(it, "Suspended")["message"]).contains("pod web-")
    });
    http_get(&format!("http://{}/it", web.0)).unwrap();
    eventually("the tenant to be Suspended", || {
        home.try_apply(manifests())?;
        let status = admin.try_get(&*object)?["status"].take();
        ensure!(status["phase"] == "Suspended", "{status:#}");
        Ok(())
    });
    eprintln!(
        "Suspended after {:.0?}, with a pod that asks for a million seconds",
        start.elapsed()
    );
    for (address, _) in [&web, &store] {
        let reached = TcpStream::connect_timeout(&address.parse().unwrap(), Duration::from_secs(2));
        assert!(reached.is_err(), "{address} still answers");
    }
    assert_refused(keys.get(&bucket, "kept"), "InvalidAccessKeyId");
    assert_refused(Session::from_url(&url), "FATAL");
    expect_can(&home.as_user("alice"), "create deployments", false);

    // Each change makes a controller try again, fail, and double its wait, up to 1,000 seconds.
    let ran = last_success(&home);
    for round in 0..25 {
        home.apply(manifests());
        home.run(format!(
            "annotate replicasets,statefulsets,cronjobs --all --overwrite round={round}"
        ));
        let running =
            home.get("pods --field-selector=status.phase!=Succeeded,status.phase!=Failed");
        assert_eq!(items(&running["items"]), [Value::Null; 0]);
    }
    for kind in ["ReplicaSet", "StatefulSet", "CronJob"] {
        let refused = home.run(format!(
            "get events --field-selector=reason=FailedCreate,involvedObject.kind={kind}"
        ));
        assert!(refused.contains("tenant is suspended"), "no {kind} was refused: {refused}");
    }
    assert_eq!(admin.get(&*object)["status"]["phase"], "Suspended");

    // A wait here gives up long before that backoff would end.
    let start = Instant::now();
    admin.patch(&object, json!({"spec": {"suspended": false}})).allowed();
    assert_eq!(served(&home, "web").1.trim(), secret(&home, "tenure-storage")["AWS_ACCESS_KEY_ID"]);
    assert_eq!(served(&home, "store").1, "started\nstarted\n");
    eprintln!("Both serve again {:.0?} after the resume", start.elapsed());
    home.wait_until("cronjob tick", "to run again", |it| it["status"]["lastSuccessfulTime"] != ran);
    assert_eq!(admin.wait_ready(&object)["status"]["phase"], "Ready");
    let (keys, url) = credentials(&home);
    assert_eq!(keys.get(&bucket, "kept").unwrap(), "object");
    assert_eq!(Session::from_url(&url).unwrap().query("TABLE kept").unwrap(), ["row"]);

    for policy in ["suspension", "suspension-notice", "guard-suspension"] {
        let policy = format!("validatingadmissionpolicy tenure-{policy}");
        assert_eq!(admin.get(&*policy)["status"]["typeChecking"], json!({}), "{policy}");
    }
}
