//! The threat model's claims, tried with the real tokens of Tenure's own accounts.

use serde_json::{Value, json};
use tenure_tests::{shared, unique};

use crate::objects::*;

const APPLY: &str = "apply --server-side --force-conflicts --dry-run=server";
const READER: &str = "openbao-operator-tenant-secrets-reader";

fn marked(api_version: &str, kind: &str, name: &str, mut content: Value) -> Value {
    content["apiVersion"] = api_version.into();
    content["kind"] = kind.into();
    content["metadata"] = json!({"name": name, "labels": {"tenure.dev/installation": "default"}});
    content
}

fn role(name: &str, verb: &str, resource: &str, names: &[&str]) -> Value {
    let rule = json!({"apiGroups": [""], "resources": [resource], "verbs": [verb], "resourceNames": names});
    marked("rbac.authorization.k8s.io/v1", "Role", name, json!({"rules": [rule]}))
}

fn binding(name: &str, role_kind: &str, role: &str, subject: Value) -> Value {
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": role_kind, "name": role});
    marked(
        "rbac.authorization.k8s.io/v1",
        "RoleBinding",
        name,
        json!({"roleRef": role, "subjects": [subject]}),
    )
}

fn account(namespace: &str, name: &str) -> Value {
    json!({"kind": "ServiceAccount", "namespace": namespace, "name": name})
}

#[test]
fn neither_account_can_read_or_reach_a_secret_in_kube_system() {
    let sandbox = shared();
    let secret = unique("crown-jewels");
    sandbox.kubectl.run(format!("-n kube-system create secret generic {secret}"));
    let thief = json!({"kind": "User", "name": "thief"});
    let owners = binding("tenure-owners", "ClusterRole", "admin", thief.clone());
    for (component, refusal) in
        [("webhook", "is forbidden"), ("controller", "writes nothing in a protected namespace")]
    {
        let stolen = sandbox.kubectl_as(component).in_namespace("kube-system");
        stolen.attempt(format!("get secret {secret}")).denied("cannot get resource");
        stolen.attempt("get secrets --all-namespaces").denied("cannot list resource");
        stolen.feed(APPLY, &owners).denied(refusal);
        stolen.feed(APPLY, role(READER, "get", "secrets", &[&secret])).denied(refusal);
        stolen
            .attempt("annotate namespace kube-system tenure.dev/owner=x --dry-run=server")
            .denied(refusal);
        stolen.attempt("delete namespace kube-node-lease --dry-run=server").denied(refusal);
        for request in [
            "create pods",
            "create serviceaccounts --subresource=token",
            "impersonate users",
            "create clusterrolebindings",
            "patch clusterroles",
            "patch validatingadmissionpolicies",
            "delete validatingadmissionpolicybindings",
            "create platformtenants",
            "delete platformtenants",
            "restore platformtenants",
        ] {
            assert!(!stolen.can(request), "{component} may {request}");
        }
    }
    assert!(!sandbox.kubectl_as("controller").can("patch validatingwebhookconfigurations/tenure"));
}

#[test]
fn the_controller_writes_only_its_own_shapes_and_only_where_it_has_a_claim() {
    let sandbox = shared();
    let name = ready_tenant(&sandbox.kubectl, "shapes", json!({}));
    let (home, (unclaimed, _)) = (format!("tenant-{name}"), team(&sandbox.kubectl, "unclaimed"));
    let anywhere = sandbox.kubectl_as("controller");
    let stolen = anywhere.in_namespace(&home);
    let operator = account("openbao-operator-system", "openbao-operator-controller");
    let thief = json!({"kind": "User", "name": "thief"});
    let allowlist_binding =
        |subject| binding(&format!("{READER}-rolebinding"), "Role", READER, subject);
    let owners = |role, subject| binding("tenure-owners", "ClusterRole", role, subject);
    let writer =
        |secret| role("openbao-operator-tenant-secrets-writer", "update", "secrets", &[secret]);

    for (refused, reason, allowed) in [
        (
            role(READER, "get", "secrets", &[]),
            "only by name",
            role(READER, "get", "secrets", &["a"]),
        ),
        (
            role(READER, "list", "secrets", &["a"]),
            "only by name",
            role(READER, "get", "secrets", &["a"]),
        ),
        (
            role("other", "get", "secrets", &["a"]),
            "is forbidden",
            role(READER, "get", "secrets", &["a"]),
        ),
        (writer("tenure-storage"), "writes none of Tenure's", writer("theirs")),
        (
            role("openbao-operator-tenant-role", "get", "secrets", &[]),
            "only the rules that the chart gives it",
            writer("theirs"),
        ),
        (allowlist_binding(thief.clone()), "only to that operator", allowlist_binding(operator)),
        (
            owners("admin", account("tenure-system", "tenure-controller")),
            "never to itself",
            owners("admin", thief.clone()),
        ),
        (
            binding("tenure-group-admins", "ClusterRole", "cluster-admin", thief.clone()),
            "is attempting to grant RBAC permissions not currently held",
            // This much the threat model concedes: it can make anybody a tenant's owner.
            owners("admin", thief.clone()),
        ),
    ] {
        stolen.feed(APPLY, refused).denied(reason);
        stolen.feed(APPLY, allowed).allowed();
    }

    let credentials = |kind| {
        let mut secret = marked("v1", "Secret", "tenure-storage", json!({"type": kind}));
        secret["metadata"]["annotations"] =
            json!({"kubernetes.io/service-account.name": "default"});
        secret
    };
    stolen
        .feed(APPLY, credentials("kubernetes.io/service-account-token"))
        .denied("only Opaque Secrets");
    stolen.feed(APPLY, credentials("Opaque")).allowed();

    let dry = "--dry-run=server";
    stolen
        .patch(format!("pt {name} {dry}"), json!({"spec": {"displayName": "x"}}))
        .denied("never changes a tenant's spec");
    let annotate = |key: &str| stolen.attempt(format!("annotate namespace {home} {key}=x {dry}"));
    annotate("other.alpha.kubernetes.io/node-selector").denied("no kubernetes.io key");
    // Conceded: a profile or a tenant may ask for this one.
    annotate("scheduler.alpha.kubernetes.io/node-selector").allowed();
    anywhere
        .in_namespace(&unclaimed)
        .feed(APPLY, owners("admin", thief))
        .denied("in namespaces that it has claimed");
    anywhere
        .attempt(format!("delete namespace {unclaimed} {dry}"))
        .denied("only where a PlatformTenant holds");
    anywhere.attempt(format!("delete namespace {home} {dry}")).allowed();
    // Conceded too: any namespace that is not protected can be claimed.
    anywhere.attempt(format!("annotate namespace {unclaimed} tenure.dev/owner=x {dry}")).allowed();
}
