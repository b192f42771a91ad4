use super::*;

fn user(name: &str) -> Value {
    json!({"kind": "User", "name": name})
}

fn owner(name: &str, roles: &[&str]) -> Value {
    json!({"kind": "User", "name": name, "clusterRoles": roles})
}

fn grant(subject: Value, role: &str, namespaces: &[&str]) -> Value {
    json!({"subject": subject, "role": role, "namespaces": namespaces})
}

#[test]
fn each_subject_keeps_its_roles_and_a_lost_role_names_who_loses_it() {
    let import = import(&[oil(json!({
        "owners": [
            user("al"),
            owner("bo", &["view", "auditor"]),
            {"kind": "ServiceAccount", "name": "system:serviceaccount:ci:deploy"},
            {"kind": "ServiceAccount", "name": "bare"},
        ],
        "additionalRoleBindings": [{"clusterRoleName": "admin", "subjects": [user("al"), user("cy")]}],
    }))]);
    let robot = json!({"kind": "ServiceAccount", "name": "deploy", "namespace": "ci"});
    assert_eq!(import.spec()["owners"], json!([user("al"), robot]));
    assert_eq!(
        import.spec()["access"],
        json!([grant(user("bo"), "view", &["*"]), grant(user("cy"), "admin", &["*"])])
    );
    assert_eq!(
        import.omitted(),
        ["spec.owners[0].clusterRoles", "spec.owners[1].clusterRoles", "spec.owners[3]"]
    );
    import
        .says("lost by User bo; add it to the chart value")
        .says("lost by ServiceAccount ci/deploy, User al");
}

#[test]
fn the_install_decides_which_roles_can_be_given() {
    let config = Config { owner_cluster_roles: vec!["auditor".into()], ..Config::default() };
    let tenant = oil(json!({"owners": [user("al"), owner("bo", &["auditor"])]}));
    let import = convert(&inventory(&[tenant], Some(config)), &[]).unwrap();
    assert_eq!(import.spec()["owners"], json!([user("bo")]));
    assert_eq!(import.says("lost by User al").profile()["ownerClusterRole"], "auditor");
}

#[test]
fn owners_that_capsule_derives_are_listed_by_name() {
    let mut tenant =
        oil(json!({"permissions": {"matchOwners": [{"matchLabels": {"team": "ops"}}]}}));
    tenant["status"]["owners"] = json!([owner("root", &["admin"])]);
    tenant["status"]["promotions"] = json!([
        {"kind": "ServiceAccount", "name": "system:serviceaccount:oil:ci", "clusterRoles": ["admin"], "targets": ["oil-dev"]},
    ]);
    let labelled = |name, labels| {
        let mut owner = capsule("TenantOwner", name, user(name));
        owner["metadata"]["labels"] = labels;
        owner
    };
    let import = import(&[
        tenant,
        labelled("ops", json!({"team": "ops"})),
        labelled("own", json!({"projectcapsule.dev/tenant": "oil"})),
        labelled("other", json!({"team": "dev"})),
    ]);
    assert_eq!(import.spec()["owners"], json!(["root", "ops", "own"].map(user)));
    let robot = json!({"kind": "ServiceAccount", "name": "ci", "namespace": "oil"});
    assert_eq!(import.spec()["access"], json!([grant(robot, "admin", &["dev"])]));
    import.says("no later ones will be");
}

#[test]
fn a_binding_reaches_no_more_namespaces_than_it_did() {
    let subjects = json!([user("al"), {"kind": "ServiceAccount", "name": "app"}]);
    let tenant = oil(json!({"rules": [{
        "namespaceSelector": {"matchLabels": {"env": "dev"}},
        "permissions": {"bindings": [{"clusterRoleName": "edit", "subjects": subjects}]},
    }]}));
    let namespaces = ["oil", "oil-dev", "oil-prod"]
        .map(|it| namespace(it, json!({"env": it.replace("oil-", "")})));
    let known = import(&[std::slice::from_ref(&tenant), &namespaces].concat());
    let own = json!({"kind": "ServiceAccount", "name": "app", "namespace": "oil-dev"});
    assert_eq!(
        known.spec()["access"],
        json!([grant(user("al"), "edit", &["dev"]), grant(own, "edit", &["dev"])])
    );
    assert!(import(&[tenant]).says("its subjects lose this access").spec()["access"].is_null());
}

#[test]
fn v1beta1_gives_roles_in_annotations() {
    let mut tenant = oil(json!({"owners": [user("Al@corp.example"), user("bo")]}));
    tenant["apiVersion"] = "capsule.clastix.io/v1beta1".into();
    tenant["metadata"]["annotations"] = json!({
        "clusterrolenames.capsule.clastix.io/user.al__AT__corp.example": "view",
        "clusterrolenames.capsule.clastix.io/1": "admin",
    });
    let import = import(&[tenant]);
    assert_eq!(import.spec()["owners"], json!([user("bo")]));
    assert_eq!(import.spec()["access"], json!([grant(user("Al@corp.example"), "view", &["*"])]));
    assert_eq!(import.omitted(), [""; 0]);
}

#[test]
fn owners_may_request_the_namespaces_that_they_could_still_create() {
    for (limit, max) in [(json!(5), json!(2)), (json!(3), Value::Null), (Value::Null, json!(200))] {
        let import =
            import(&[oil(json!({"owners": [user("al")], "namespaceOptions": {"quota": limit}}))]);
        assert_eq!(import.profile()["namespaceRequests"]["max"], max);
    }
}
