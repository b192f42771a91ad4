//! The portal's pods, while Keycloak's port is closed and there is no worker.

use anyhow::ensure;
use serde_json::json;
use tenure_tests::ca::http_get;
use tenure_tests::{Cluster, eventually, items, text};

use super::{NAMESPACE, deploy_values, guest, ready_pods, restarts};

pub fn two_replicas_serve_the_pages_and_ask_for_a_login(cluster: &Cluster) {
    let install = cluster.kubectl().in_namespace(NAMESPACE);
    install.run("create secret generic oidc --from-literal=clientSecret=unused");
    let values = json!({
        "image": {"repository": guest::TENURE},
        "webhook": {"replicas": 1},
        "controller": {"replicas": 1},
        "identity": {
            "enabled": true, "url": format!("https://{}:8443", guest::HOST), "realm": "tenure",
            "existingSecret": "oidc",
        },
        "portal": {"enabled": true, "url": "https://tenure.example", "oidc": {"existingSecret": "oidc"}},
    });
    deploy_values(cluster, "install", &values, &[]);
    assert_eq!(restarts(&ready_pods(cluster)), [0; 4]);

    let service =
        format!("http://{}", text(&install.get("service tenure-portal")["spec"]["clusterIP"]));
    let page = eventually("the Service to answer", || {
        let slices =
            install.try_get("endpointslices -l kubernetes.io/service-name=tenure-portal")?;
        ensure!(items(&slices["items"][0]["endpoints"]).len() == 2, "{slices}");
        http_get(&format!("{service}/tenants/acme"))
    });
    assert!(page.contains(r#"src="/assets/"#), "{page}");
    let refusal = http_get(&format!("{service}/api/v1/tenants")).unwrap_err().to_string();
    assert!(refusal.contains("401"), "{refusal}");
}
