//! The chart under Helm 3, which patches on the client where Helm 4 applies on the server.

use serde_json::json;
use tenure_tests::{Options, eventually, private, tools};

use crate::objects::{ready_tenant, tenant};

#[test]
fn helm_3_installs_upgrades_and_uninstalls_on_the_oldest_kubernetes() {
    let sandbox = private(Options {
        kubernetes: tools::OLDEST_KUBERNETES,
        helm: tools::HELM_3,
        values: json!({
            "webhook": {"drainSeconds": 0},
            "defaultProfile": {"spec": {"deletionGracePeriod": "0s"}},
        }),
        ..Options::default()
    });
    let (admin, release) = (&sandbox.kubectl, sandbox.release());
    let version = release.helm("version --short").result().unwrap();
    assert!(version.starts_with("v3."), "{version}");
    let name = ready_tenant(admin, "acme", json!({"quota": {"hard": {"pods": 1}}}));

    // With the webhook stopped, nothing could put back a CA that the upgrade had dropped.
    let ca = sandbox.webhook_ca().unwrap();
    sandbox.webhook().stop().unwrap();
    let changes = json!({"namespacePrefix": "team-", "webhook": {"timeoutSeconds": 20}});
    release.upgrade(changes).allowed();
    assert_eq!(sandbox.webhook_ca().unwrap(), ca);
    release.roll().unwrap();
    let created = admin
        .feed("create --dry-run=server -o jsonpath={.spec.namespace}", tenant("new", json!({})));
    assert_eq!(created.allowed().stdout, "team-new");

    release.helm("uninstall tenure").denied("still has tenants").denied(&name);
    admin.run(format!("delete platformtenant {name} --wait=false"));
    admin.wait_gone(&format!("platformtenant {name}"));
    eventually("the uninstall to pass", || release.helm("uninstall tenure").result());
    assert!(!admin.exists("validatingwebhookconfiguration tenure"));
    assert!(admin.exists("crd platformtenants.tenure.dev"));
}
