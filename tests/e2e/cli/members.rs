//! What a tenant's people see of it, with no cluster-wide right.

use serde_json::json;
use tenure_tests::{items, shared, text};

use super::{team::Team, *};
use crate::objects::*;

#[test]
fn members_see_their_team_and_what_they_may_not_read_is_unknown() {
    let team = Team::new(shared(), "members", "72h");
    let Team { admin, plugin, slug, home } = &team;
    let [dev, prod, preview] = ["dev", "prod", "pr"].map(|name| team.namespace(name));
    let developer = format!("{slug}-dev");
    let grant = json!({"subject": {"kind": "User", "name": developer}, "role": "edit", "namespaces": ["dev"]});
    team.apply(json!({"access": [grant], "additionalNamespaces": [
        {"name": "dev", "quotaPercent": 20},
        {"name": "prod", "quotaPercent": 40, "credentials": ["Storage"]},
    ]}));
    team.ask("pr", json!({"quotaPercent": 10}));
    for namespace in [&dev, &prod] {
        create_pod(shared(), namespace, pod("app"));
    }
    let owner = admin.as_user(slug);
    expect_can(&owner.in_namespace(&preview), "get pods", true);
    assert!(!owner.can("list platformtenants") && !owner.can(format!("get platformtenant/{slug}")));

    let row = format!("{slug} PlatformTenant {home} {slug} Ready Provisioned");
    plugin.awaits(&format!("get {slug}"), &format!("{row} pods 2/20 (10%)")).exits(0);
    (plugin.run(["describe", slug]).exits(0))
        .says(format!("{prod}: entry prod"))
        .says("Credentials: Storage")
        .says(format!("edit in dev for User {developer}"));

    // From a requested namespace, which has no summary of its own.
    let described = format!("describe -n {preview} --as {slug}");
    (plugin.awaits(&described, &format!("{preview}: request pr")).exits(0))
        .says(format!("PlatformTenant {slug}: Ready"))
        .says("Budget\n│ └─ pods 2/20 (10%)")
        .says("pods 1/8 (12%)")
        .says("pr: Ready")
        .says(format!("Bucket {slug}--data at"))
        .omits("unknown");
    plugin.run(format!("describe {slug} --as {slug}")).exits(0).says("pods 2/20");
    plugin.run(format!("describe {slug} -n {dev} --as {slug}")).exits(0).says("pods 2/20");
    plugin.run(format!("get -n {prod} --as {slug}")).exits(0).says(format!("{row} pods 2/20"));

    (plugin.awaits(&format!("describe -n {dev} --as {developer}"), "request pr").exits(0))
        .says("pods ?/20 (at least 1)")
        .says("pods 1/4 (25%)")
        .says("pods ?/8")
        .says(format!("unknown: what is in use in {home}, {prod}, {preview}"))
        .says(format!("unknown: the requests in {home}"));
    plugin.run(format!("describe -n {prod} --as {developer}")).exits(2).says("forbidden");
    (plugin.run(format!("describe {slug} --as {developer}")).exits(2))
        .says("give one of the tenant's namespaces with -n");

    if shared().providers().keycloak().is_some() {
        let viewer = format!("--as viewer --as-group oidc:/tenants/{slug}/members");
        (plugin.run(format!("get {viewer}")).exits(0))
            .says(format!("{row} pods 2/20"))
            .says("note: you may not list tenants");
        plugin.run(format!("describe {viewer}")).exits(0).says("pr: Ready");
        (plugin.run(format!("get {viewer} --as-group oidc:/tenants/{slug}-gone/admins")).exits(2))
            .says(&row)
            .says(format!("unknown: your groups name {slug}-gone"));
        plugin.run(format!("access {slug} {viewer}")).exits(2).says("unknown: who is bound in");
    }
    (plugin.run(format!("get --as {developer}")).exits(2))
        .says("neither your groups nor your kubeconfig's namespaces");

    access_is_explained(&team, &developer);
    a_kubeconfig_leads_to_each_namespace(&team, &developer);

    owner.run(format!("-n {home} delete namespacerequest pr --wait=false"));
    plugin.awaits(&format!("describe -n {home} --as {slug}"), "pr: Terminating (GracePeriod)");
    plugin.run("doctor").says(format!("NamespaceRequest {home}/pr is being deleted"));
    let confirm = format!("confirm-delete -n {home} nsreq/pr --now --as");
    plugin.run(format!("{confirm} {developer}")).exits(2).says("forbidden");
    plugin.run(format!("{confirm} {slug}")).exits(0).says(format!("destroys namespace {preview}"));
    admin.wait_gone(&format!("namespace {preview}"));

    admin.run(format!("delete platformtenant {slug} --wait=false"));
    (plugin.awaits(&format!("describe -n {dev} --as {developer}"), "Blocked by GracePeriod"))
        .says("and then its namespaces and its data are destroyed")
        .says(format!("this takes an admin; to undo it: kubectl tenure restore {slug}"));
    let events = format!("GracePeriod PlatformTenant {slug} nothing is destroyed before");
    plugin.awaits(&format!("describe -n {home} --as {slug}"), &events).exits(0);
    plugin.run(["restore", slug]).exits(0).says("its access and credentials are unchanged");
    (plugin.awaits(&format!("describe -n {dev} --as {developer}"), &format!("{slug}: Ready")))
        .says(format!("{prod}: entry prod"))
        .omits("Blocked");
    plugin.run(format!("describe -n {home} --as {slug}")).exits(0).omits(&events);
    plugin.run(format!("doctor --as {slug}")).says("this command is for platform admins");
    plugin.run(format!("restore -n {home} nsreq/pr")).says(format!("retain -n {home} nsreq/pr"));
    admin.run(format!("delete platformtenant {slug} --wait=false"));
    plugin.run(["confirm-delete", slug, "--now"]).exits(0).says(format!("namespace {prod}"));
}

fn access_is_explained(team: &Team, developer: &str) {
    let Team { admin, plugin, slug, home } = team;
    let [dev, prod, preview] = ["dev", "prod", "pr"].map(|name| team.namespace(name));
    let owner = admin.as_user(slug).in_namespace(&prod);
    owner.run("create rolebinding tenure-access-view --clusterrole=view --user=guest");
    let [own, whole] = [format!("access {slug} --as {slug}"), format!("access {slug}")]
        .map(|command| plugin.run(command));
    for run in [&own, &whole] {
        (run.exits(0).says(format!("User {slug} admin {home}, {dev}, {prod}, {preview} owner")))
            .says(format!("User {developer} edit {dev} spec.access"))
            .says(format!("User guest view {prod} RoleBinding tenure-access-view, not Tenure's"));
    }
    own.says("unknown: who is bound across the cluster");
    whole.says("cluster-admin: cluster-admin for Group system:masters").omits("system:basic-user");
    let data = plugin.run(format!("access -n {dev} --as {slug} -o json")).json();
    assert_eq!((&data["grants"][0]["why"], &data["clusterWide"]), (&json!("Owner"), &Value::Null));
}

fn a_kubeconfig_leads_to_each_namespace(team: &Team, developer: &str) {
    let (dev, issuer) = (team.namespace("dev"), "https://sso.example/realms/a");
    let printed =
        team.plugin.run(format!("kubeconfig -n {dev} --as {developer} --oidc-issuer-url {issuer}"));
    printed.exits(0).omits("client-key").omits("token:").omits(developer);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, &printed.stdout).unwrap();
    let view = kubectl().env("KUBECONFIG", file.path()).args("config view --raw -o json".words());
    let mut read: Value = serde_json::from_slice(&view.command().output().unwrap().stdout).unwrap();
    let contexts = items(&read["contexts"]).iter().map(|it| text(&it["context"]["namespace"]));
    let expected = [team.home.clone(), dev.clone(), team.namespace("pr"), team.namespace("prod")];
    assert_eq!(Vec::from_iter(contexts), expected);
    assert_eq!(read["current-context"], dev);
    let login =
        format!("oidc-login get-token --oidc-issuer-url={issuer} --oidc-client-id=kubernetes");
    assert_eq!(read["users"][0]["user"]["exec"]["args"], json!(login.words()));

    // With other credentials in place of the login, its server, its CA and its contexts work.
    let own: Value = team.admin.run("config view --raw --flatten -o json").parse().unwrap();
    read["users"][0]["user"] = own["users"][0]["user"].clone();
    std::fs::write(&file, read.to_string()).unwrap();
    let member = Plugin::with(file.path());
    member.run(format!("describe --as {developer}")).exits(0).says("pods 1/4");
    member.run(format!("get --context {} --as {developer}", team.home)).exits(0).says(&team.slug);

    if let Some(keycloak) = shared().providers().keycloak() {
        let issuer = format!("--oidc-issuer-url={}", keycloak.realm().issuer());
        member.run(format!("kubeconfig {} --as {developer}", team.slug)).exits(0).says(issuer);
    }
}
