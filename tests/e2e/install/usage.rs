//! Usage, from the data that tenants write to their status, the plugin and Prometheus.
//!
//! It runs in the sandbox of the monitoring test, which has a standby controller.

use anyhow::{Context, ensure};
use serde_json::{Value, json};
use tenure_tests::kubectl::secret_value;
use tenure_tests::plugin::Plugin;
use tenure_tests::replica::Replica;
use tenure_tests::{Sandbox, eventually, items, text};

use super::{parse, read};
use crate::objects::{buckets, expect_can, owned_by, pod, settled_writes};
use crate::providers::tenant::{Tenant, everything_and};

const MI: usize = 1 << 20;
const DISPLAY_NAME: &str = "=Zoë, \"R&D\"";

pub fn values() -> Value {
    json!({"enabled": true, "tenantLabels": ["example.com/cost-center"], "intervalSeconds": 2})
}

/// Only Ceph enforces a size limit, so here a recording rule stands in for one.
pub fn limit_rule() -> Value {
    let full = "tenure_tenant_storage_bytes > 0";
    let rule = json!({"record": "tenure_tenant_storage_limit_bytes", "expr": full});
    json!({"groups": [{"name": "limit", "rules": [rule]}]})
}

pub fn is_measured_reported_and_quiet(sandbox: &Sandbox) {
    let (team, crowded) = (Tenant::new(sandbox, "metered"), Tenant::new(sandbox, "crowded"));
    let mut spec = everything_and(buckets(&["data", "old"]));
    spec["storage"]["buckets"][0]["versioning"] = true.into();
    spec["displayName"] = DISPLAY_NAME.into();
    spec["owners"] = owned_by(&team.slug);
    spec["quota"] = json!({"hard": {"pods": 2, "requests.cpu": 4, "requests.memory": "4Gi"}});
    spec["additionalNamespaces"] = json!([{"name": "dev", "quotaPercent": 50}]);
    crowded.apply(buckets(&["data"]));
    team.apply(spec).wait_ready();
    sandbox.kubectl.run(format!("label {} example.com/cost-center=ml other=x", team.object));

    a_database_is_unknown_until_the_login_may_measure_it(sandbox, &team);
    a_large_bucket_is_unknown(sandbox, &crowded);
    data_out_of_reach_counts_and_a_strangers_does_not(sandbox, &team);
    fill_the_quota(sandbox, &team);
    prometheus_answers_and_alerts(sandbox, &team);
    the_plugin_prints_it(sandbox, &team, &crowded);
    neither_a_restart_nor_a_failed_read_causes_a_write(sandbox);

    crowded.delete().wait_gone();
    eventually("its series to go", || {
        ensure!(!leader(sandbox).metrics()?.0.contains(&crowded.slug));
        Ok(())
    });
    turning_it_off_removes_it(sandbox, &team);
    team.delete().wait_gone();
}

fn leader(sandbox: &Sandbox) -> &Replica {
    let leads = |it: &&Replica| it.metrics().is_ok_and(|it| it.count("tenure_leader") == 1.0);
    eventually("a leader", || sandbox.release().controllers.iter().find(leads).context("none"))
}

#[track_caller]
fn await_size(sandbox: &Sandbox, tenant: &Tenant, field: &str, bytes: Option<usize>) {
    sandbox.kubectl.wait_until(&tenant.object, &format!("{field} to be {bytes:?}"), |it| {
        it["status"]["usage"][field] == json!(bytes)
    });
}

/// Waits for three more measurements of each part.
fn await_measurements(sandbox: &Sandbox) {
    let runs = || {
        let metrics = leader(sandbox).metrics().unwrap();
        let count =
            |part| metrics.count(&format!("tenure_reconcile_total{{step=\"{part}_usage\"}}"));
        ["storage", "database"].map(count)
    };
    let before = runs();
    eventually("three measurements", || {
        ensure!(before.into_iter().zip(runs()).all(|(was, is)| is >= was + 3.0));
        Ok(())
    });
}

fn change_login(sandbox: &Sandbox, keys: Value) {
    let patch = json!({"stringData": keys});
    sandbox.kubectl.patch("-n tenure-system secret postgres", patch).allowed();
    sandbox.release().controllers.iter().for_each(|it| it.refresh_volumes().unwrap());
}

fn a_database_is_unknown_until_the_login_may_measure_it(sandbox: &Sandbox, team: &Tenant) {
    let plugin = Plugin::of(sandbox);
    await_size(sandbox, team, "storageBytes", Some(0));
    await_measurements(sandbox);
    assert_eq!(team.wait_ready()["status"]["usage"].get("databaseBytes"), None);
    plugin.run("doctor").says("GRANT pg_read_all_stats");
    plugin.run(["usage", &team.slug]).exits(0).says("0 <none> <unknown>").says("pg_read_all_stats");

    team.sql().query("CREATE TABLE kept AS SELECT generate_series(1, 200000)").unwrap();
    sandbox.measure_databases().unwrap();
    let admin = sandbox.providers().postgres().admin().unwrap();
    let size = format!("SELECT pg_database_size('{}')", team.database);
    let size: i64 = admin.query(&size).unwrap()[0].parse().unwrap();
    sandbox.kubectl.wait_until(&team.object, "the database's size", |it| {
        it["status"]["usage"]["databaseBytes"]
            .as_i64()
            .is_some_and(|it| (it - size).abs() < 1 << 20)
    });
}

fn a_large_bucket_is_unknown(sandbox: &Sandbox, crowded: &Tenant) {
    crowded.wait_ready();
    let keys = crowded.s3();
    let size = || {
        let series = format!("tenure_tenant_storage_bytes{{tenant=\"{}\"}}", crowded.slug);
        leader(sandbox).metrics().unwrap().get(&series)
    };
    let put = |n: usize| keys.put(&crowded.bucket, &n.to_string(), "x").unwrap();
    std::thread::scope(|scope| {
        for first in 0..8 {
            scope.spawn(move || (first..1000).step_by(8).for_each(put));
        }
    });
    eventually("the largest bucket that is listed", || {
        ensure!(size() == Some(1000.0), "{:?}", size());
        Ok(())
    });
    put(1000);
    await_size(sandbox, crowded, "storageBytes", None);
    assert_eq!((size(), crowded.wait_ready()["status"].get("usage")), (None, None));
}

fn data_out_of_reach_counts_and_a_strangers_does_not(sandbox: &Sandbox, team: &Tenant) {
    let (keys, admin) = (team.s3(), sandbox.providers().store().admin());
    let [old, theirs] = ["old", "theirs"].map(|name| format!("{}--{name}", team.slug));
    let mebibyte = "x".repeat(MI);
    // Two versions of one object.
    for bucket in [&team.bucket, &team.bucket, &old] {
        keys.put(bucket, "object", &mebibyte).unwrap();
    }
    await_size(sandbox, team, "storageBytes", Some(3 * MI));

    admin.create_bucket(&theirs).unwrap();
    admin.put(&theirs, "object", &mebibyte.repeat(2)).unwrap();
    team.edit(buckets(&["theirs"])).wait_false("StorageReady", "NotOwned", &theirs);
    admin.put(&old, "another", &mebibyte).unwrap();
    await_size(sandbox, team, "storageBytes", Some(4 * MI));
    team.edit(json!({"storage": null, "database": null})).wait_ready();
    admin.put(&old, "a third", &mebibyte.repeat(4)).unwrap();
    await_size(sandbox, team, "storageBytes", Some(8 * MI));
}

fn fill_the_quota(sandbox: &Sandbox, team: &Tenant) {
    let mut pod = pod("app");
    pod["spec"]["containers"][0]["resources"] =
        json!({"requests": {"cpu": "250m", "memory": "1Gi"}});
    for namespace in [team.namespace.clone(), format!("{}--dev", team.namespace)] {
        eventually("room", || sandbox.kubectl.in_namespace(&namespace).try_apply(&pod));
    }
}

fn prometheus_answers_and_alerts(sandbox: &Sandbox, team: &Tenant) {
    let (prometheus, slug) = (sandbox.prometheus(), &team.slug);
    // A subquery's next step is up to five minutes away, and a sample lasts that long.
    let charged = |query: &str| {
        let found = prometheus.query_in(query, 300)?;
        let is_teams = |it: &&Value| it["metric"]["label_example_com_cost_center"] == "ml";
        let series = found.iter().find(is_teams).with_context(|| format!("found {found:?}"))?;
        anyhow::Ok(text(&series["value"][1]).parse::<f64>()?)
    };
    let page = read("docs/usage.md");
    let queries = page.split("```promql\n").skip(1).filter_map(|it| it.split("```").next());
    let [current, size_hours, cpu_hours] = queries.collect::<Vec<_>>()[..] else {
        panic!("docs/usage.md should have three queries")
    };
    eventually("the chargeback queries", || {
        let now = prometheus.query(current)?;
        let now: Vec<_> = now.iter().map(|it| json!([it["metric"], it["value"][1]])).collect();
        let expected = json!([{"label_example_com_cost_center": "ml"}, (8 * MI).to_string()]);
        ensure!(now == [expected], "found {now:?}");
        for (query, amount) in [(size_hours, 8.0 / 1024.0), (cpu_hours, 0.5)] {
            let minutes = charged(query)? / amount * 60.0;
            ensure!((4.9..15.1).contains(&minutes), "{query} charges for {minutes} minutes");
        }
        Ok(())
    });

    let dashboard = parse("manifests/monitoring/tenant-dashboard.json");
    let targets = items(&dashboard["panels"]).iter().flat_map(|panel| items(&panel["targets"]));
    let mut queries: Vec<_> =
        targets.map(|it| text(&it["expr"]).replace("$tenant", slug)).collect();
    assert!(queries.len() > 10);
    let of_team = format!(r#"tenant="{slug}",label_example_com_cost_center="ml""#);
    queries.extend([
        format!(r#"tenure_tenant_phase{{{of_team},phase="Ready"}} == 1"#),
        format!(r#"count(tenure_tenant_phase{{{of_team},label_other=""}}) == 1"#),
        format!(r#"tenure_tenant_quota_used{{{of_team},resource="pods"}} == 2"#),
    ]);
    for alert in ["TenureTenantNearQuota", "TenureTenantNearSizeLimit"] {
        for copy in [r#"copy="impatient",alertstate="firing""#, r#"copy="""#] {
            queries.push(format!(r#"count(ALERTS{{alertname="{alert}",{of_team},{copy}}}) == 1"#));
        }
    }
    for query in queries {
        eventually(&query, || {
            ensure!(!prometheus.query(&query)?.is_empty(), "no data");
            Ok(())
        });
    }
    let mut replicas = sandbox.release().controllers.iter().map(|it| it.metrics().unwrap());
    assert!(replicas.any(|standby| standby.get("tenure_tenant_phase").is_none()));
}

fn the_plugin_prints_it(sandbox: &Sandbox, team: &Tenant, crowded: &Tenant) {
    let (plugin, slug) = (Plugin::of(sandbox), &team.slug);
    sandbox
        .kubectl
        .run("create clusterrolebinding bill --clusterrole=tenure-platform-admin --user=bill");
    expect_can(&sandbox.kubectl.as_user("bill"), "list platformtenants", true);
    let run = |args: &str| plugin.run(format!("usage --as bill {args}"));
    let row = format!("{slug} {DISPLAY_NAME} Ready pods 2/2 (100%) 8Mi <none> ");

    (run("").exits(0).says("DATABASE OBSERVED COST-CENTER").says(&row))
        .says("Ready <none> <unknown> <none> <none> <none> <none>")
        .says("unknown: the storage size of 1 tenant");
    run(slug).exits(0).says(" ml\n").says("\npods 2 2\n").omits("unknown");
    run("-l other=x -L other").exits(0).says(" x\n").omits(&crowded.slug);
    run("absent").exits(2).says("is not found");

    let report = run("-o json").exits(0).json();
    let item = |name: &str| items(&report["items"]).iter().find(|it| it["name"] == name).unwrap();
    let database = &team.get()["status"]["usage"]["databaseBytes"];
    assert!(database.is_i64() && item(slug)["databaseBytes"] == *database, "{report}");
    assert_eq!(item(slug)["labels"], json!({"example.com/cost-center": "ml"}));
    let unlisted = item(&crowded.slug);
    assert_eq!(json!([unlisted["storageBytes"], unlisted["unknown"]]), json!([null, ["storage"]]));

    (run("-o csv").exits(0))
        .says("name,displayName,profile,phase,label:example.com/cost-center,storageBytes,")
        .says(format!(r#"{slug},"'=Zoë, ""R&D""",no-grace,Ready,ml,{},,{database},"#, 8 * MI))
        .says(format!("{},no-grace,Ready,,,,,,", crowded.slug));
    plugin.run(["retain", slug, "-o", "csv"]).exits(2).says("only usage prints CSV");
    assert_ne!(team.get()["spec"]["deletionPolicy"], "Retain");

    let member = format!("usage --as {slug} -n {}--dev", team.namespace);
    plugin.run(member).exits(0).says(&row);
}

fn neither_a_restart_nor_a_failed_read_causes_a_write(sandbox: &Sandbox) {
    let written = settled_writes(sandbox).len();
    await_measurements(sandbox);
    leader(sandbox).restart().unwrap();
    await_measurements(sandbox);
    let login = sandbox.kubectl.get("-n tenure-system secret postgres");
    let right = secret_value(&login, "password").unwrap();
    // The provider's own resync is minutes away, so only the measurements meet this.
    for (password, is_known) in [("wrong", false), (&*right, true)] {
        change_login(sandbox, json!({"password": password}));
        eventually("the database's series to follow", || {
            let size = leader(sandbox).metrics()?.get("tenure_tenant_database_bytes");
            ensure!(size.is_some() == is_known, "it is {size:?}");
            Ok(())
        });
    }
    assert_eq!(settled_writes(sandbox)[written..], []);
}

fn turning_it_off_removes_it(sandbox: &Sandbox, team: &Tenant) {
    sandbox.release().upgrade(json!({"usage": {"enabled": false}})).allowed();
    let controllers = &sandbox.release().controllers;
    controllers.iter().for_each(|it| assert!(it.stop().is_ok()));
    controllers.iter().for_each(|it| it.start().unwrap());
    sandbox.kubectl.wait_until(&team.object, "no usage", |it| it["status"]["usage"].is_null());
    assert!(!leader(sandbox).metrics().unwrap().0.contains("tenure_tenant_"));
    (Plugin::of(sandbox).run(["usage", &team.slug]).exits(0))
        .says("2/2 (100%) <unknown> <none> <unknown>")
        .says("set the chart value usage.enabled");
}
