//! The rights that `objectKinds` and `sharedSecrets` give the controller, tried with its real token.

use serde_json::{Value, json};
use tenure_tests::{chart, shared, unique};

use super::{Fleet, config_map, ensure_registry_login, object};
use crate::objects::team;

const APPLY: &str = "apply --server-side --force-conflicts --dry-run=server";
const PULL: &str = "tenure-shared-registry-login";

fn marked(mut object: Value) -> Value {
    object["metadata"]["labels"] = json!({"tenure.dev/installation": "default"});
    object
}

#[test]
fn the_controller_writes_only_marked_objects_and_one_field_of_an_account() {
    let sandbox = shared();
    ensure_registry_login(&sandbox.kubectl);
    let fleet = Fleet::ready(&sandbox.kubectl, "stolen", json!({}), json!({}));
    let (unclaimed, _) = team(&sandbox.kubectl, "unclaimed");
    let anywhere = sandbox.kubectl_as("controller");
    let stolen = anywhere.in_namespace(&fleet.home);
    fleet.owner.feed("create", config_map("hers", json!({}))).allowed();

    let ours = marked(config_map("ours", json!({})));
    stolen.feed(APPLY, &ours).allowed();
    stolen.feed(APPLY, config_map("ours", json!({}))).denied("only objects that bear its mark");
    stolen
        .feed(APPLY, marked(config_map("hers", json!({}))))
        .denied("only objects that bear its mark");
    stolen
        .attempt("delete configmap hers --dry-run=server")
        .denied("only objects that bear its mark");
    anywhere
        .in_namespace(&unclaimed)
        .feed(APPLY, &ours)
        .denied("in namespaces that it has claimed");
    anywhere.in_namespace("kube-system").feed(APPLY, &ours).denied("protected namespace");
    anywhere
        .patch(
            "-n tenure-system configmap tenure-config --dry-run=server",
            json!({"data": {"a": "b"}}),
        )
        .denied("protected namespace");

    let pulls = |name| json!({"imagePullSecrets": [{"name": name}]});
    let account = "serviceaccount default --dry-run=server";
    stolen.patch(account, pulls(PULL)).allowed();
    let confined = "only adds and removes the chart's pull Secrets";
    for change in [
        pulls("tenure-shared-api-token"),
        json!({"automountServiceAccountToken": true}),
        json!({"secrets": [{"name": "a"}]}),
        json!({"metadata": {"annotations": {"eks.amazonaws.com/role-arn": "admin"}}}),
    ] {
        stolen.patch(account, change).denied(confined);
    }
    stolen.attempt(format!("delete {account}")).denied(confined);
    for namespace in [&*unclaimed, "kube-system"] {
        let there = sandbox.kubectl.in_namespace(namespace);
        there.wait_until("serviceaccount default", "to exist", |_| true);
        anywhere.in_namespace(namespace).patch(account, pulls(PULL)).denied(confined);
    }
    assert!(!stolen.can("create serviceaccounts --subresource=token"));

    let secret = |name, kind| {
        let annotations = json!({"kubernetes.io/service-account.name": "default"});
        let content = json!({"type": kind, "stringData": {".dockerconfigjson": "{}"}, "metadata": {"annotations": annotations}});
        marked(object("v1", "Secret", name, content))
    };
    let (pull, token) = ("kubernetes.io/dockerconfigjson", "kubernetes.io/service-account-token");
    stolen.feed(APPLY, secret(PULL, pull)).allowed();
    stolen.feed(APPLY, secret(PULL, token)).denied("only Opaque Secrets");
    stolen.feed(APPLY, secret("tenure-shared-other", pull)).denied("is forbidden");
    let install = anywhere.in_namespace("tenure-system");
    assert!(install.can("get secret/registry-login"));
    for request in ["list secrets", "get secret/tenure-ca", "patch secret/registry-login"] {
        assert!(!install.can(request), "the controller may {request}");
    }
    assert!(!anywhere.can(format!("-n {} get secret/registry-login", unique("other"))));
    let webhook = sandbox.kubectl_as("webhook");
    assert!(
        !webhook.can("-n tenure-system get secret/registry-login")
            && !webhook.can("list configmaps")
    );
}

#[test]
fn the_chart_gives_no_new_reach_by_default_and_refuses_dangerous_lists() {
    let render = |values: Value| chart::render("tenure", "ops", &values).unwrap();
    let objects = crate::install::chart::objects("tenure", &json!({}));
    let role = objects
        .iter()
        .find(|it| it["kind"] == "ClusterRole" && it["metadata"]["name"] == "tenure-controller");
    let rules = role.unwrap()["rules"].to_string();
    assert!(
        ["configmaps", "serviceaccounts", "secrets"].iter().all(|it| !rules.contains(it)),
        "{rules}"
    );

    let kind =
        |version: &str, kind: &str| json!({"objectKinds": [{"apiVersion": version, "kind": kind}]});
    render(kind("cilium.io/v2", "CiliumNetworkPolicy")).allowed();
    let mut disguised = kind("v1", "ConfigMap");
    disguised["objectKinds"][0]["resource"] = "secrets".into();
    for values in [
        kind("v1", "Namespace"),
        kind("rbac.authorization.k8s.io/v1", "RoleBinding"),
        kind("v1", "Secret"),
        kind("v1", "ResourceQuota"),
        kind("v1", "PersistentVolumeClaim"),
        kind("batch/v1", "CronJob"),
        disguised,
    ] {
        render(values)
            .denied("is cluster-scoped, grants access, holds data, limits use or runs pods");
    }
    render(kind("tenure.dev/v1alpha1", "NamespaceRequest")).denied("is a tenant");
    let sharing =
        |name| json!({"sharedSecrets": [{"name": name}], "storage": {"existingSecret": "s3"}});
    render(sharing("login")).allowed();
    for name in ["s3", "tenure-ca"] {
        render(sharing(name)).denied("must never reach a tenant");
    }
}
