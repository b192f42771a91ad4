//! What `plan` says is what then happens, in all four systems, and planning writes nothing.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tenure_tests::providers::{Session, s3::call};
use tenure_tests::{items, shared, text, unique};

use super::*;
use crate::objects::*;

/// An action, and the kind and name of what it befalls.
type Effects = BTreeSet<(String, String)>;
/// By kind and name: a thing's settings, and whether the tenant has the use of it.
type World = BTreeMap<String, (Value, bool)>;

/// Everything of one tenant, read from the systems themselves.
fn observe(slug: &str, namespace: &str) -> World {
    let (admin, providers) = (&shared().kubectl, shared().providers());
    let mut world = World::new();
    if let Some(found) = admin.find(["namespace", namespace]).unwrap() {
        let mark = text(&found["metadata"]["annotations"]["tenure.dev/owner"]);
        let is_held = !mark.is_empty() && !mark.ends_with("/retained");
        world.insert(
            format!("Namespace {namespace}"),
            (found["metadata"]["labels"].clone(), is_held),
        );
    }
    let kinds = "quota,limitrange,networkpolicy,role,rolebinding,secret";
    for it in
        items(&admin.get(format!("-n {namespace} {kinds} -l tenure.dev/installation"))["items"])
    {
        let settings = ["spec", "rules", "roleRef", "subjects", "data"].map(|field| &it[field]);
        let name = format!("{} {}", text(&it["kind"]), text(&it["metadata"]["name"]));
        world.insert(name, (json!(settings), true));
    }
    let s3 = providers.store().admin();
    let tenant = admin.find(["platformtenant", slug]).unwrap().unwrap_or_default();
    for bucket in s3.buckets().unwrap().iter().filter(|bucket| bucket.starts_with(slug)) {
        let versioning = call(s3.s3.get_bucket_versioning().bucket(bucket).send()).unwrap();
        let is_served =
            items(&tenant["status"]["services"]["storage"]["buckets"]).contains(&json!(bucket));
        world.insert(
            format!("Bucket {bucket}"),
            (json!(format!("{:?}", versioning.status)), is_served),
        );
    }
    let database = format!("tenant_{}", slug.replace('-', "_"));
    let role = format!(
        "SELECT rolconnlimit, rolcanlogin FROM pg_roles JOIN pg_database ON datname = rolname WHERE rolname = '{database}'"
    );
    for row in providers.postgres().admin().unwrap().query(&role).unwrap() {
        world.insert(format!("Database {database}"), (json!(row), row.ends_with("|t")));
    }
    let organization = providers.keycloak().map(|it| it.realm().organization(slug).unwrap());
    if let Some(it) = organization.filter(|it| !it.is_null()) {
        let settings = json!([it["description"], it["domains"]]);
        world.insert(format!("Organization {slug}"), (settings, it["enabled"] == true));
    }
    world
}

fn happened(before: &World, after: &World) -> Effects {
    let holds_data = |name: &str| {
        ["Namespace", "Bucket", "Database", "Organization"].iter().any(|it| name.starts_with(it))
    };
    let namespace_stays = after.keys().any(|name| name.starts_with("Namespace"));
    let effect = |name: &String| {
        let action = match (before.get(name), after.get(name)) {
            (None, _) => "Create",
            (_, None) if holds_data(name) => "Destroy",
            (_, None) if namespace_stays => "Remove",
            (Some((_, true)), Some((_, false))) => "Retain",
            (Some((_, false)), Some((_, true))) => "Adopt",
            (Some(was), Some(is)) if was != is => "Change",
            _ => return None,
        };
        Some((action.into(), name.clone()))
    };
    before.keys().chain(after.keys()).filter_map(effect).collect()
}

fn foreseen(plan: &Value) -> Effects {
    let effects = items(&plan["objects"]).iter().flat_map(|object| items(&object["effects"]));
    let name = |it: &Value| format!("{} {}", text(&it["kind"]), text(&it["name"]));
    effects.map(|it| (text(&it["action"]).into(), name(it))).collect()
}

struct Story {
    plugin: Plugin,
    slug: String,
    namespace: String,
    /// How `kubectl get` names the tenant.
    object: String,
    ends_ready: bool,
}

impl Story {
    fn new(prefix: &str) -> Self {
        let slug = unique(prefix);
        let (namespace, object) = (format!("tenant-{slug}"), format!("platformtenant {slug}"));
        Self { plugin: Plugin::of(shared()), slug, namespace, object, ends_ready: true }
    }

    /// Plans, does it, and holds what happened against the plan. Gives the plan as text.
    #[track_caller]
    fn then(&self, verb: &str, objects: impl IntoIterator<Item = Value>) -> Run {
        let (sandbox, files) = (shared(), list(objects));
        let plan = format!("plan {}", verb.replace("apply", "").replace("delete", "--delete"));
        let writes = || {
            let mut writes = sandbox.audit();
            writes.retain(|it| it.name == self.slug || it.namespace == self.namespace);
            writes.iter().filter(|it| !it.dry_run && !it.user.starts_with("system:")).count()
        };
        let (before, written) = (observe(&self.slug, &self.namespace), writes());
        let foreseen =
            foreseen(&self.plugin.feed(format!("{plan} -o json"), &files).exits(1).json());
        let told = self.plugin.feed(&plan, &files);
        assert_eq!((observe(&self.slug, &self.namespace), writes()), (before.clone(), written));

        sandbox.kubectl.feed(verb, &files).allowed();
        eventually("the plan to come true", || {
            if verb != "delete" && self.ends_ready {
                sandbox.kubectl.wait_ready(&self.object);
            }
            let happened = happened(&before, &observe(&self.slug, &self.namespace));
            let differences: Vec<_> = happened.symmetric_difference(&foreseen).collect();
            ensure!(differences.is_empty(), "{differences:?} differ from:\n{}", told.text());
            Ok(())
        });
        self.plugin.feed(&plan, &files).exits(0).says("No changes.");
        told
    }
}

#[test]
fn a_tenants_life_goes_as_planned() {
    let story = Story::new("planned");
    let slug = &story.slug;
    let own_profile = |spec: Value| {
        let mut own = profile(slug, spec);
        own["spec"]["deletionGracePeriod"] = "0s".into();
        own
    };
    let with = |mut spec: Value| {
        spec["profile"] = slug.as_str().into();
        tenant(slug, spec)
    };
    let first = with(json!({
        "owners": [{"kind": "User", "name": "alice"}],
        "quota": {"hard": {"pods": 10, "requests.storage": "2048Mi"}},
        "storage": {"buckets": [{"name": "old"}, {"name": "kept"}]},
    }));
    story.then("apply", [own_profile(json!({"workloadOperators": ["openbao-operator"]})), first]);

    let second = with(json!({
        "displayName": "Planned",
        "quota": {"hard": {"pods": 20, "requests.storage": "2Gi"}},
        "namespaceMetadata": {"labels": {"team": "a"}},
        "storage": {"buckets": [{"name": "kept", "versioning": true}, {"name": "new"}]},
        "database": {"enabled": true},
        "credentialsRevision": 1,
    }));
    (story.then("apply", [second.clone()]))
        .says("~ change ResourceQuota tenure-quota\npods: 10 -> 20\n~")
        .says("subjects: - User alice")
        .says(format!("= retain Bucket {slug}--old"));

    let isolating = json!({"networkIsolation": {"enabled": true}, "ownerClusterRole": "edit"});
    (story.then("apply", [own_profile(isolating)]))
        .says(format!("reaches PlatformTenant {slug}"))
        .says("~ change RoleBinding tenure-owners\nrole: admin -> edit")
        .says("- remove Role openbao-operator-tenant-role");
    story.then("delete", [second]).says(format!("! DESTROY Bucket {slug}--old")).says("at once");
}

#[test]
fn retaining_and_adopting_go_as_planned() {
    let story = Story::new("kept");
    let mut spec = json!({
        "deletionPolicy": "Retain",
        "storage": {"buckets": [{"name": "data"}]},
        "database": {"enabled": true},
    });
    story.then("apply --server-side", [tenant(&story.slug, spec.clone())]);
    story.then("delete", [tenant(&story.slug, json!({}))]).omits("DESTROY");
    (story.plugin.feed("plan", tenant(&story.slug, spec.clone())).exits(2))
        .says("add Namespace to spec.adopt");
    spec["adopt"] = json!(["Namespace", "Identity", "Storage", "Database"]);

    let adopting = story.plugin.feed("plan -o json", tenant(&story.slug, spec.clone())).json();
    let before = observe(&story.slug, &story.namespace);
    shared().kubectl.apply(tenant(&story.slug, spec));
    eventually("the plan to come true", || {
        let happened = happened(&before, &observe(&story.slug, &story.namespace));
        ensure!(happened == foreseen(&adopting), "{happened:?} is not {adopting:#}");
        Ok(())
    });
}

#[test]
fn a_role_whose_name_is_taken_hides_nothing_else_from_the_plan() {
    let story = Story { ends_ready: false, ..Story::new("shadowed") };
    let (admin, slug, namespace) = (&shared().kubectl, &story.slug, &story.namespace);
    let role = "openbao-operator-tenant-role";
    admin.run(format!("create namespace {namespace}"));
    admin.run(format!("-n {namespace} create role {role} --verb=get --resource=pods"));
    let spec = json!({"adopt": ["Namespace"], "storage": {"buckets": [{"name": "data"}]}});

    (story.then("apply", [tenant(slug, spec)]))
        .says(format!("+ create Bucket {slug}--data"))
        .says(format!("it would be Degraded: Role {role} exists in namespace {namespace}"));
    admin.wait_condition(&story.object, "StorageReady", "True", "Provisioned");
    admin.wait_condition(&story.object, "SecretAccessReady", "False", "NameTaken");
}

#[test]
fn without_its_profile_a_tenant_loses_what_the_plan_says_and_gains_nothing() {
    let mut story = Story::new("bereft");
    let (admin, slug) = (&shared().kubectl, &story.slug.clone());
    let with = |owner: &str, bucket: &str| {
        let buckets = json!({"buckets": [{"name": "kept"}, {"name": bucket}]});
        let owners = json!([{"kind": "User", "name": owner}]);
        tenant(slug, json!({"profile": slug, "owners": owners, "storage": buckets}))
    };
    story.then("apply", [profile(slug, json!({})), with("alice", "old")]);
    admin.run(format!("delete tenantprofile {slug}"));
    admin.wait_condition(&story.object, "Ready", "False", "ProfileNotFound");

    story.ends_ready = false;
    (story.then("apply", [with("bob", "new")]))
        .says("subjects: - User alice")
        .says(format!("= retain Bucket {slug}--old"))
        .says("it would be Degraded: spec.profile")
        .omits("+ User bob")
        .omits("+ create");
}

#[test]
fn during_a_purge_a_tenant_has_lost_its_access_and_an_apply_gains_it_nothing() {
    let mut story = Story::new("purged");
    let (admin, slug) = (&shared().kubectl, &story.slug.clone());
    let with = |owner: &str, bucket: &str| {
        let owners = json!([{"kind": "User", "name": owner}]);
        let spec = json!({"profile": slug, "owners": owners,
            "storage": {"buckets": [{"name": bucket}]}, "database": {"enabled": true}});
        tenant(slug, spec)
    };
    story
        .then("apply", [profile(slug, json!({"deletionGracePeriod": "0s"})), with("alice", "old")]);
    let database = format!("tenant_{}", slug.replace('-', "_"));
    let _visitor = Session::open(&shared().providers().postgres().admin_config(&database)).unwrap();
    admin.run(format!("delete {} --wait=false", story.object));
    admin.wait_condition(&story.object, "DatabaseReady", "False", "DeletionBlocked");
    admin.wait_until(&story.object, "its keys to be withdrawn", |it| {
        it["metadata"]["annotations"]["tenure.dev/provisioned-storage"]
            .to_string()
            .contains("withdrawn")
    });
    assert!(!admin.exists(["-n", &story.namespace, "rolebinding", "tenure-owners"]));

    story.ends_ready = false;
    (story.then("apply", [with("bob", "new")]))
        .says("an apply does not undo that")
        .omits("+ User bob")
        .omits("+ create");
}

#[test]
fn a_plan_names_the_pods_and_the_use_that_a_new_boundary_would_not_admit() {
    let (sandbox, mut story) = (shared(), Story::new("crowded"));
    let (admin, name) = (&sandbox.kubectl, story.slug.clone());
    (story.namespace, story.object) = (name.clone(), format!("-n tenure-system nt {name}"));
    admin.run(format!("create namespace {name}"));
    let mut hungry = pod("hungry");
    hungry["spec"]["containers"][0]["resources"] = json!({"requests": {"memory": "3Gi"}});
    create_pod(sandbox, &name, hungry);
    create_pod(sandbox, &name, privileged_pod("root"));
    let onboarding = |hard: Value| {
        let mut tenant =
            namespace_tenant(&name, json!({"targetNamespace": name, "quota": {"hard": hard}}));
        tenant["metadata"]["namespace"] = "tenure-system".into();
        tenant
    };

    let tight = json!({"requests.memory": "2Gi", "pods": 2, "count/jobs.batch": 1});
    (story.then("apply", [onboarding(tight)]))
        .says("warning: root: privileged")
        .says("use already exceeds the new quota: requests.memory 3Gi/2Gi")
        .says("unknown: how much of count/jobs.batch is in use")
        .omits("hungry")
        .omits("quota: pods");
    story.plugin.awaits(&format!("describe -n tenure-system {name}"), "requests.memory 3Gi/2Gi");
    admin
        .in_namespace(&name)
        .feed("create", privileged_pod("again"))
        .denied("violates PodSecurity");
    (story.then("apply", [onboarding(json!({"pods": 1}))]))
        .says("use already exceeds the new quota: pods 2/1")
        .omits("privileged");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
    (story.plugin.feed("plan --delete", list([namespace, onboarding(json!({}))])).exits(1))
        .says(format!("! DESTROY Namespace {name}"))
        .omits("retain");
    story.then("delete", [onboarding(json!({}))]).says(format!("= retain Namespace {name}"));
}

#[test]
fn a_plan_is_refused_where_the_apply_would_be() {
    let (admin, plugin) = (&shared().kubectl, Plugin::of(shared()));
    let name = ready_tenant(admin, "firm", json!({"deletionProtection": true}));
    let (later, other) = (unique("later"), unique("other"));
    let uses_later = tenant(&other, json!({"profile": later}));
    for (manifest, reason) in [
        (tenant(&name, json!({"slug": "changed"})), "spec.slug"),
        (tenant(&other, json!({"slug": name})), "SlugTaken"),
        (tenant(&other, json!({"qouta": {}})), "spec.qouta"),
        (profile(&other, json!({"ownerClusterRole": "cluster-admin"})), "not in the chart value"),
        (list([uses_later.clone(), profile(&later, json!({}))]), "ProfileNotFound"),
    ] {
        plugin.feed("plan", &manifest).exits(2).says(reason);
        admin.feed("apply --dry-run=server", &manifest).denied(reason);
    }
    plugin
        .feed("plan", list([profile(&later, json!({})), uses_later]))
        .exits(1)
        .says("+ create Namespace");
    let namespace = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": other}});
    let (plan, home) = (format!("plan -n {other}"), namespace_tenant("home", json!({})));
    plugin.feed(&plan, &home).exits(2).says("not found");
    plugin.feed(&plan, list([namespace, home])).exits(1).says(format!("+ adopt Namespace {other}"));

    plugin.run(format!("plan --delete {name}")).exits(2).says("DeletionProtected");
    admin.patch(["pt", &name], json!({"spec": {"deletionProtection": false}})).allowed();
    plugin
        .run(format!("plan --delete {name}"))
        .exits(1)
        .says(format!("DESTROY Namespace tenant-{name}"));
    assert!(admin.get(["pt", &name])["metadata"]["deletionTimestamp"].is_null());
    plugin.run(format!("plan --delete {other}")).exits(2).says("is not found");
}
