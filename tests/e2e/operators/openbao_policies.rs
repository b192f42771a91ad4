//! Recent OpenBao operators keep two names for their own provisioner. The policy here is ours, and
//! has the effect that theirs is documented to have.

use tenure_tests::{shared, unique};

use super::openbao::openbao;
use super::*;
use crate::objects::list;

const RESERVED: &str = "only the provisioner may write this";

/// Denies every write under the two names, in `namespaces` only, since the sandbox is shared.
fn reserve_names(admin: &Kubectl, policy: &str, namespaces: &[String]) {
    let object = |kind, spec| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind,
               "metadata": {"name": policy}, "spec": spec})
    };
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"],
        "operations": ["CREATE", "UPDATE", "DELETE"], "resources": ["resourcequotas", "limitranges"]});
    let reserved =
        "request.name in ['openbao-operator-tenant-quota', 'openbao-operator-tenant-limits']";
    let rules = json!({
        "matchConstraints": {"resourceRules": [rule]},
        "variables": [{"name": "reserved", "expression": reserved}],
        "validations": [{"expression": "!variables.reserved", "message": RESERVED}],
    });
    let named =
        json!({"key": "kubernetes.io/metadata.name", "operator": "In", "values": namespaces});
    let binding = json!({"policyName": policy, "validationActions": ["Deny"],
        "matchResources": {"namespaceSelector": {"matchExpressions": [named]}}});
    admin.apply(list([
        object("ValidatingAdmissionPolicy", rules),
        object("ValidatingAdmissionPolicyBinding", binding),
    ]));
    let create = format!("-n {} create --dry-run=server quota", namespaces[0]);
    eventually("the policy to be enforced", || {
        ensure!(
            admin
                .attempt(format!("{create} openbao-operator-tenant-quota"))
                .stderr
                .contains(RESERVED)
        );
        Ok(())
    });
    admin.run(format!("{create} another"));
}

#[test]
fn where_a_policy_reserves_openbaos_names_new_objects_get_tenures_and_old_ones_keep_theirs() {
    let (admin, policy) = (&shared().kubectl, unique("reserved"));
    let trusted = admin.in_namespace("tenure-system");
    let namespaces = ["bao-new", "bao-old"].map(unique);
    let [new, old] = &namespaces;
    let set_pods = |name: &str, pods: &str| {
        let spec = json!({"targetNamespace": name, "quota": {"hard": {"pods": pods}}});
        trusted.apply(openbao("OpenBaoTenant", name, spec));
    };
    let awaits = |name: &str, status: &str| {
        trusted.wait_condition(&format!("openbaotenant {name}"), "Provisioned", status, "*")
    };
    let boundary = |name: &str| {
        let objects = admin.get(format!("-n {name} resourcequota,limitrange"));
        let names = items(&objects["items"]).iter().map(|it| text(&it["metadata"]["name"]));
        format!(
            "{} {}",
            Vec::from_iter(names).join(" "),
            objects["items"][0]["spec"]["hard"]["pods"]
        )
    };
    for name in &namespaces {
        admin.run(format!("create namespace {name}"));
    }
    set_pods(old, "1");
    awaits(old, "True");

    reserve_names(admin, &policy, &namespaces);
    set_pods(new, "1");
    awaits(new, "True");
    assert_eq!(boundary(new), r#"tenure-quota tenure-limits "1""#);

    // The policy holds an old object as it is, until its binding leaves Tenure's objects out.
    set_pods(old, "2");
    trusted.wait_until(&format!("openbaotenant {old}"), "the policy's refusal", |seen| {
        text(&seen["status"]["lastError"]).contains(RESERVED)
    });
    let others = json!({"matchExpressions": [{"key": "tenure.dev/installation", "operator": "DoesNotExist"}]});
    let binding = format!("validatingadmissionpolicybinding {policy}");
    admin
        .patch(&binding, json!({"spec": {"matchResources": {"objectSelector": others}}}))
        .allowed();
    awaits(old, "True");
    assert_eq!(
        boundary(old),
        r#"openbao-operator-tenant-quota openbao-operator-tenant-limits "2""#
    );

    admin
        .run(format!("delete validatingadmissionpolicy,validatingadmissionpolicybinding {policy}"));
    set_pods(new, "2");
    awaits(new, "True");
    assert_eq!(boundary(new), r#"tenure-quota tenure-limits "2""#);
}
