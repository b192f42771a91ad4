//! A profile's `sharedSecrets`.

use serde_json::{Value, json};
use tenure_tests::kubectl::secret_value;
use tenure_tests::{items, shared, text};

use super::{Fleet, ensure_registry_login, object};

const PULL: &str = "tenure-shared-registry-login";
const TOKEN: &str = "secret tenure-shared-api-token";

fn pull_secrets(account: &Value) -> Vec<&str> {
    items(&account["imagePullSecrets"]).iter().map(|it| text(&it["name"])).collect()
}

#[test]
fn copies_follow_their_source_and_go_with_the_profile_or_the_tenant() {
    let sandbox = shared();
    let install = sandbox.kubectl.in_namespace("tenure-system");
    let source = |kind: &str, token: &str| {
        install.run("delete secret api-token --ignore-not-found");
        let data = json!({"token": token, ".dockerconfigjson": "{}", "username": "a"});
        install.apply(object(
            "v1",
            "Secret",
            "api-token",
            json!({"type": kind, "stringData": data}),
        ));
    };
    ensure_registry_login(&sandbox.kubectl);
    install.run("delete secret api-token --ignore-not-found");
    let policy = json!({"sharedSecrets": ["registry-login", "api-token"]});
    let spec = json!({"additionalNamespaces": [{"name": "dev"}], "deletionPolicy": "Retain"});
    let fleet = Fleet::apply(&sandbox.kubectl, "shared", policy, spec);
    let Fleet { admin, owner, .. } = &fleet;
    let dev = admin.in_namespace(&format!("{}--dev", fleet.home));
    let expect_pulls = |names: &[&str]| {
        admin.wait_until("serviceaccount default", &format!("{names:?}"), |it| {
            pull_secrets(it) == names
        });
    };
    let expect_token = |token: &str, kind: &str| {
        [admin, &dev].map(|inside| {
            inside.wait_until(TOKEN, token, |it| {
                it["type"] == kind && secret_value(it, "token").is_ok_and(|it| it == token)
            })
        })
    };

    fleet.expect_objects("SharedSecretUnusable", "Secret tenure-system/api-token does not exist");
    expect_pulls(&[PULL]);
    source("kubernetes.io/basic-auth", "first");
    fleet.expect_objects("SharedSecretUnusable", "is of type kubernetes.io/basic-auth");
    assert!(!admin.exists(TOKEN));
    source("Opaque", "first");
    expect_token("first", "Opaque");
    admin.wait_ready(&fleet.object);
    assert_eq!(dev.get(["secret", PULL])["type"], "kubernetes.io/dockerconfigjson");

    crate::objects::expect_can(owner, "patch secrets", true);
    owner.patch(TOKEN, json!({"stringData": {"token": "hers"}})).denied("managed by Tenure");
    owner.run(format!("annotate {TOKEN} reloader.stakater.com/match=true"));
    install.patch("secret api-token", json!({"stringData": {"token": "second"}})).allowed();
    let [copy, _] = expect_token("second", "Opaque");
    assert_eq!(copy["metadata"]["annotations"]["reloader.stakater.com/match"], "true");
    admin.run(format!("delete {TOKEN}"));
    expect_token("second", "Opaque");
    source("kubernetes.io/dockerconfigjson", "third");
    expect_token("third", "kubernetes.io/dockerconfigjson");

    owner
        .patch("serviceaccount default", json!({"imagePullSecrets": [{"name": "hers"}]}))
        .allowed();
    expect_pulls(&["hers", PULL]);
    fleet.edit_profile(json!({"sharedSecrets": ["registry-login"]}));
    [admin, &dev].iter().for_each(|inside| inside.wait_gone(TOKEN));

    admin.patch(&fleet.object, json!({"spec": {"additionalNamespaces": null}})).allowed();
    dev.wait_gone(&format!("secret {PULL}"));
    admin.run(format!("delete {}", fleet.object));
    assert!(!admin.exists(["secret", PULL]));
    expect_pulls(&["hers"]);
    let logs = std::fs::read_to_string(sandbox.dir().join("controller.log")).unwrap();
    assert!(!logs.contains("dGhpcmQ"), "the log holds a token");
}
