//! A provider whose Secret does not exist yet, beside providers that work.

use serde_json::json;
use tenure_tests::private;

use crate::tenant::{Tenant, everything, with_providers};

#[test]
fn a_missing_secret_degrades_only_its_provider_until_it_appears() {
    let sandbox = private(with_providers(json!({"storage": {"existingSecret": "late"}})));
    let (admin, controller) = (sandbox.kubectl.in_namespace("tenure-system"), sandbox.controller());
    let tenant = Tenant::new(&sandbox, "early");
    tenant.apply(everything());
    tenant.wait_false(
        "StorageReady",
        "ProviderSecretUnusable",
        "existingSecret: it does not exist",
    );
    for part in ["NamespaceReady", "DatabaseReady"] {
        admin.wait_condition(&tenant.object, part, "True", "*");
    }

    let (data, pid) = (admin.get("secret s3")["data"].take(), controller.pid());
    admin.apply(
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "late"}, "data": data}),
    );
    controller.refresh_volumes().unwrap();
    tenant.wait_ready();
    assert_eq!(controller.pid(), pid);
}
