//! `additionalNamespaces` and `access`.

use serde_json::{Value, json};
use tenure_tests::kubectl::secret_value;
use tenure_tests::providers::Session;
use tenure_tests::{items, shared, text, unique};

use super::{Team, run_pods};
use crate::objects::{expect_can, pod, privileged_pod, tenant};
use crate::operators::cluster;
use crate::providers::tenant::{assert_refused, everything_and};

fn summary(namespace: &Value) -> Value {
    serde_json::from_str(text(&namespace["metadata"]["annotations"]["tenure.dev/summary"])).unwrap()
}

#[test]
fn one_manifest_gives_three_namespaces_one_organization_and_roles_where_they_are_asked_for() {
    let (sandbox, developer) = (shared(), unique("developer"));
    let admin = &sandbox.kubectl;
    let profile = json!({
        "networkIsolation": {"enabled": true, "withinTenant": true},
        "workloadOperators": ["openbao-operator"],
    });
    let entries = |credentials: Value| {
        json!([
            {"name": "prod", "quotaPercent": 50, "credentials": credentials},
            {"name": "dev", "quota": {"hard": {"requests.nvidia.com/gpu": 3}}},
        ])
    };
    let grant = |role, place| json!({"subject": {"kind": "User", "name": developer}, "role": role, "namespaces": [place]});
    let spec = everything_and(json!({
        "additionalNamespaces": entries(json!(["Database"])),
        "access": [grant("edit", "dev"), grant("view", "prod")],
    }));
    let team = Team::ready(admin, "trio", profile, spec);
    let status = admin.get(&team.object)["status"].clone();
    let shares =
        items(&status["namespaces"]).iter().map(|it| json!([it["name"], it["quota"]["hard"]]));
    let share = |name, pods, gpus| json!([name, {"pods": pods, "requests.nvidia.com/gpu": gpus}]);
    assert_eq!(
        Value::from_iter(shares),
        json!([share("home", "8", "2"), share("prod", "10", "5"), share("dev", "2", "3")])
    );
    assert_eq!(status["podSecurity"], "restricted");
    if let Some(keycloak) = sandbox.providers().keycloak_or_skip() {
        let all = keycloak.realm().get("/organizations?max=10000").unwrap();
        let its_own = items(&all).iter().filter(|it| text(&it["alias"]).starts_with(&team.slug));
        assert_eq!(Vec::from_iter(its_own.map(|it| &it["id"])), [&status["tenantId"]]);
    }

    let [in_dev, in_prod, at_home] = ["dev", "prod", "home"]
        .map(|it| admin.as_user(&developer).in_namespace(&team.namespace(it)));
    run_pods(&in_dev, 2);
    in_dev.feed("create", pod("third")).denied("exceeded quota");
    in_dev.feed("create", privileged_pod("root")).denied("violates PodSecurity");
    in_dev.attempt("delete resourcequota tenure-quota").denied("cannot delete");
    expect_can(&in_prod, "list pods", true);
    in_prod.feed("create", pod("app")).denied("cannot create resource");
    at_home.attempt("get pods").denied("cannot list resource");
    team.owner
        .in_namespace(&team.namespace("prod"))
        .attempt("delete rolebinding tenure-access-view")
        .denied("managed by Tenure");

    let (prod, dev) = (team.inside("prod"), team.inside("dev"));
    assert!(!dev.exists("secret tenure-database") && !prod.exists("secret tenure-storage"));
    let url = || secret_value(&prod.get("secret tenure-database"), "DATABASE_URL").unwrap();
    let first = url();
    Session::from_url(&first).unwrap();
    team.edit(json!({"credentialsRevision": 1}));
    Session::from_url(&url()).unwrap();
    assert_refused(Session::from_url(&first), "password authentication failed");

    // A member reads the tenant in the one namespace that she may.
    let seen = summary(&in_dev.get(["namespace", &team.namespace("dev")]));
    assert_eq!(json!([seen["phase"], seen["namespaces"]]), json!(["Ready", status["namespaces"]]));
    assert_eq!(seen["services"]["database"], status["services"]["database"]);
    in_dev.attempt(format!("get {}", team.object)).denied("cannot get resource");

    let peers = &dev.get("networkpolicy tenure-isolation")["spec"]["ingress"][0]["from"];
    assert_eq!(peers[1]["namespaceSelector"]["matchLabels"]["tenure.dev/tenant"], team.slug);
    prod.apply(cluster(
        "bao",
        json!({"unseal": {"type": "static", "credentialsSecretRef": {"name": "key"}}}),
    ));
    let operator =
        prod.as_service_account("openbao-operator-system", "openbao-operator-controller");
    expect_can(&operator, "get secret/key", true);
    expect_can(&operator.in_namespace(&team.namespace("dev")), "get secret/key", false);

    for drifted in
        ["secret tenure-database", "resourcequota tenure-quota", "rolebinding tenure-owners"]
    {
        let was = prod.get(drifted);
        prod.run(format!("delete {drifted} --wait=false"));
        prod.wait_until(drifted, "a new one", |it| it["metadata"]["uid"] != was["metadata"]["uid"]);
    }
    team.expect_pods("prod", 10);

    team.edit(
        json!({"additionalNamespaces": entries(json!([])), "access": [grant("view", "dev")]}),
    );
    assert!(
        !prod.exists("secret tenure-database")
            && team.inside("home").exists("secret tenure-database")
    );
    expect_can(&in_dev, "create pods", false);
    expect_can(&in_prod, "list pods", false);

    team.request("preview", json!({}));
    let deleted = admin.attempt(format!("delete {} --wait=false", team.object));
    deleted.warned(&format!("namespace {}", team.namespace("prod")));
    admin.wait_gone(&team.object);
    for name in ["home", "prod", "dev", "preview"] {
        assert!(!admin.exists(["namespace", &team.namespace(name)]), "{name} remains");
    }
}

#[test]
fn a_split_that_cannot_be_built_is_refused_and_one_that_starves_a_namespace_draws_a_warning() {
    let admin = &shared().kubectl;
    let attempt = |spec: Value| {
        let mut whole = json!({"quota": {"hard": {"pods": 10, "count/limitranges": 4}}});
        tenure_tests::release::merge(&mut whole, &spec);
        admin.feed("create --dry-run=server", tenant("split", whole))
    };
    let entries = |entries: Value| attempt(json!({"additionalNamespaces": entries}));
    let with = |percent| json!([{"name": "a", "quotaPercent": 50}, {"name": "b", "quotaPercent": percent}]);
    entries(with(25)).allowed();
    entries(with(60)).denied("OverBudget").denied("pods 5 of 10");
    attempt(json!({"quota": null, "additionalNamespaces": with(60)}))
        .denied("sum of their quotaPercent");
    entries(with(20)).denied("ShareTooSmall").denied("count/limitranges");
    let stating = |hard| json!([{"name": "a", "quotaPercent": 5, "quota": {"hard": hard}}]);
    entries(stating(json!({"count/limitranges": 1}))).warned("gets a quota of 0 for pods");
    entries(stating(json!({"count/limitranges": 1, "secrets": 1}))).denied("budget lacks");

    let named = |name: &str| entries(json!([{"name": name, "quotaPercent": 25}]));
    named(&"n".repeat(49)).allowed();
    named(&"n".repeat(50)).denied("over 63 characters");
    named("home").denied("InvalidNamespace");

    let grant = |role, place| {
        let subject = json!({"kind": "Group", "name": "devs"});
        attempt(
            json!({"database": {"enabled": true}, "access": [{"subject": subject, "role": role, "namespaces": [place]}]}),
        )
    };
    grant("edit", "*").warned("reaches tenure-database");
    grant("cluster-admin", "home").denied("ownerClusterRoles");
    grant("edit", "prod").denied("is not a namespace of this tenant");
}

#[test]
fn a_blocked_namespace_holds_up_no_other_and_each_new_adoption_needs_the_verb() {
    let admin = &shared().kubectl;
    let (legacy, editor) = (unique("legacy"), unique("editor"));
    let team = Team::ready(admin, "blocked", json!({}), json!({}));
    admin.run(format!("create namespace {legacy}"));
    admin.run(format!("-n {legacy} create quota tenure-quota --hard=pods=99"));
    admin.run(format!(
        "create clusterrolebinding {editor} --clusterrole=tenure-platform-admin --user={editor}"
    ));
    let editor = admin.as_user(&editor);
    expect_can(&editor, "patch platformtenants", true);

    let (old, dev) = (json!({"name": "old", "namespace": legacy}), json!({"name": "dev"}));
    let listing = |entries: Value| json!({"spec": {"additionalNamespaces": entries}});
    admin.patch(&team.object, listing(json!([old]))).denied("add Namespace to spec.adopt");
    team.edit(json!({"adopt": ["Namespace"]}));
    editor.patch(&team.object, listing(json!([old]))).denied("AdoptionForbidden");
    admin.patch(&team.object, listing(json!([old]))).allowed();
    editor.patch(&team.object, listing(json!([old, dev]))).allowed();
    let moved = json!({"name": "old", "namespace": unique("other")});
    admin.patch(&team.object, listing(json!([moved, dev]))).denied("cannot change");
    let rival = json!({"adopt": ["Namespace"], "additionalNamespaces": [old]});
    admin
        .feed("create --dry-run=server", tenant(&unique("rival"), rival))
        .denied("NamespaceClaimed");

    let blocked = admin.wait_condition(&team.object, "Ready", "False", "NameTaken");
    assert!(text(&blocked["message"]).contains(&legacy), "{blocked:#}");
    expect_can(&team.owner.in_namespace(&team.namespace("dev")), "create pods", true);
    team.request("preview", json!({}));
    expect_can(&team.owner.in_namespace(&legacy), "create pods", false);
    assert!(team.expect_event("NameTaken").contains(&legacy));
    assert_eq!(
        summary(&team.owner.get(["namespace", &team.home]))["problems"][0]["reason"],
        "NameTaken"
    );

    admin.run(format!("-n {legacy} delete quota tenure-quota"));
    team.edit(json!({"displayName": "Unblocked"}));
    expect_can(&team.owner.in_namespace(&legacy), "create pods", true);
}

#[test]
fn a_namespace_that_leaves_the_spec_keeps_its_contents_and_counts_until_it_is_deleted() {
    let sandbox = shared();
    let entries = json!([{"name": "prod", "quotaPercent": 50}, {"name": "dev"}]);
    let spec = json!({"additionalNamespaces": entries, "deletionProtection": true});
    let team = Team::ready(&sandbox.kubectl, "leaver", json!({}), spec);
    let (admin, prod) = (&team.admin, team.namespace("prod"));
    team.furnish("prod");
    run_pods(&team.inside("prod"), 3);
    admin.attempt(format!("delete namespace {prod}")).denied("deletionProtection");

    // A new default is for new namespaces.
    let default = json!({"spec": {"defaultQuotaPercent": 25}});
    admin.patch(["tenantprofile", &team.slug], default).allowed();
    team.try_edit(json!({"additionalNamespaces": [{"name": "dev"}]})).warned("keeps its contents");
    team.expect_left("prod");
    for (name, pods) in [("prod", 3), ("dev", 2), ("home", 15)] {
        team.expect_pods(name, pods);
    }
    assert!(team.expect_event("NamespaceLeft").contains(&prod));
    let left = r#"tenure_additional_namespaces{origin="Spec",state="left"}"#;
    assert!(sandbox.controller_metrics().count(left) >= 1.0);
    team.try_request("prod", json!({})).denied("the tenant's spec made");

    team.inside("prod").run("delete pod pod-0");
    team.expect_pods("home", 16);
    admin.run(format!("delete namespace {prod} --wait=false"));
    team.expect_pods("home", 18);
    assert!(!admin.exists(["namespace", &prod]));
    team.edit(json!({"additionalNamespaces": [{"name": "dev"}, {"name": "new"}]}));
    team.expect_pods("new", 5);
    team.expect_pods("dev", 2);

    // It keeps the default that it took, even if it has to be made again.
    team.edit(json!({"deletionProtection": false}));
    admin.run(["delete", "namespace", &team.namespace("dev"), "--wait=false"]);
    assert!(team.expect_event("NamespaceRecreated").contains(&team.namespace("dev")));
    team.expect_pods("dev", 2);

    // One that has left can be handed to another tenant.
    let new = team.namespace("new");
    team.furnish("new");
    team.edit(json!({"additionalNamespaces": [{"name": "dev"}]}));
    let adopting = |namespace: &str| json!({"adopt": ["Namespace"], "additionalNamespaces": [{"name": "old", "namespace": namespace}]});
    let attempt = |namespace| {
        admin.feed("create --dry-run=server", tenant(&unique("heir"), adopting(namespace)))
    };
    attempt(&new).denied("add /retained to its annotation");
    attempt(&unique("typo")).warned("does not exist, so an empty one is made");
    let mark =
        admin.get(["namespace", &new])["metadata"]["annotations"]["tenure.dev/owner"].clone();
    admin.run(format!(
        "annotate namespace {new} --overwrite tenure.dev/owner={}/retained",
        text(&mark)
    ));
    admin.run(format!("delete {}", team.object));
    let heir = Team::ready(admin, "heir", json!({}), adopting(&new));
    expect_can(&heir.owner.in_namespace(&new), "get configmaps", true);
    team.assert_intact("new");
}
