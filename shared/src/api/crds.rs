//! The CustomResourceDefinitions: the derived schemas, with CEL rules and printer columns.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use super::{
    NamespaceRequest, NamespaceTenant, PlatformTenant, RetainedTenant, TenantProfile, amount_rules,
};
use crate::amount;

pub(super) const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";
pub(super) const RULES: &str = "x-kubernetes-validations";
/// That the key `k` is a qualified name. Kubernetes 1.30 has no `format` library.
const QUALIFIED: &str = concat!(
    "k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?",
    "[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$')",
    " && k.indexOf('/') <= 253 && size(k) - k.indexOf('/') <= 64",
);

/// The CRDs that the chart installs, as JSON.
pub fn crds() -> Vec<Value> {
    vec![
        platform_tenants(),
        namespace_tenants(),
        tenant_profiles(),
        retained_tenants(),
        namespace_requests(),
    ]
}

/// [`crds`], with the rules that a cluster gets as an admission policy written into the schemas.
/// For judging manifests with no cluster: Kubernetes before 1.34 would not install these.
pub fn crds_with_every_rule() -> Vec<Value> {
    let profiles = amount_rules::add_to_schema(tenant_profiles());
    vec![
        platform_tenants(),
        namespace_tenants(),
        profiles,
        retained_tenants(),
        namespace_requests(),
    ]
}

fn platform_tenants() -> Value {
    let columns = json!([
        column("Phase", ".status.phase"),
        column("Namespace", ".spec.namespace"),
        column("Profile", ".spec.profile"),
        column("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#),
        {"name": "Tenant ID", "type": "string", "jsonPath": ".status.tenantId", "priority": 1},
        age(),
    ]);
    define::<PlatformTenant>(columns, |root| {
        let slug = |of| format!("(has({of}.spec.slug) ? {of}.spec.slug : {of}.metadata.name)");
        root[RULES] = json!([{
            "rule": format!("{} == {}", slug("self"), slug("oldSelf")),
            "fieldPath": ".spec.slug",
            "message": "the slug cannot change, because the tenant's other names derive from it; \
                        put it back, or create a new tenant",
        }]);
        root["properties"]["spec"][RULES] = json!([immutable("namespace")]);
        let entries = &mut root["properties"]["spec"]["properties"]["additionalNamespaces"];
        entries["x-kubernetes-list-type"] = "map".into();
        entries["x-kubernetes-list-map-keys"] = json!(["name"]);
        let mut rule = immutable("namespace");
        rule["message"] =
            "namespace cannot change; put it back, or add an entry of another name".into();
        entries["items"][RULES] = json!([rule]);
    })
}

fn namespace_tenants() -> Value {
    let columns = json!([
        column("Phase", ".status.phase"),
        column("Target", ".spec.targetNamespace"),
        column("Profile", ".spec.profile"),
        column("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#),
        age(),
    ]);
    define::<NamespaceTenant>(columns, |root| {
        root["properties"]["spec"][RULES] = json!([immutable("targetNamespace")]);
    })
}

fn namespace_requests() -> Value {
    let columns = json!([
        column("Phase", ".status.phase"),
        column("Namespace", ".status.namespace"),
        column("Reason", r#".status.conditions[?(@.type=="Ready")].reason"#),
        age(),
    ]);
    define::<NamespaceRequest>(columns, |_| {})
}

fn retained_tenants() -> Value {
    let columns = json!([
        column("Mark", ".spec.mark"),
        {"name": "Since", "type": "date", "jsonPath": ".spec.since"},
    ]);
    define::<RetainedTenant>(columns, |_| {})
}

/// The webhook for profiles fails open, so what must hold regardless is here and in [`amount_rules`].
fn tenant_profiles() -> Value {
    let columns = json!([
        column("Pod Security", ".spec.podSecurity"),
        column("Owner Role", ".spec.ownerClusterRole"),
        column("Grace", ".spec.deletionGracePeriod"),
        age(),
    ]);
    define::<TenantProfile>(columns, |root| {
        type_amounts(root);
        let fields = &mut root["properties"]["spec"]["properties"];
        let quota_keys = json!([{
            "rule": format!(
                "self.all(k, k.matches(r'{}') && {QUALIFIED})", crate::rules::QUOTA_KEY_PATTERN
            ),
            "message": "a key would enforce nothing; use one such as requests.cpu, pods or \
                        count/jobs.batch, and requests.nvidia.com/gpu for an extended resource",
        }]);
        fields["quota"]["properties"]["hard"][RULES] = quota_keys.clone();
        fields["quotaCeiling"][RULES] = quota_keys;
        fields["database"][RULES] = json!([{
            "rule": "!has(self.connectionLimit) || !has(self.connectionLimitCeiling) || \
                     (self.connectionLimit >= 0 && self.connectionLimit <= self.connectionLimitCeiling)",
            "message": "connectionLimit is above connectionLimitCeiling, as -1 always is; lower \
                        it, or raise the ceiling",
        }]);
        limit_rules(&mut fields["limitRange"]["properties"]["limits"]);
        bound_selector(&mut fields["selfService"]["properties"]["namespaceSelector"]);
        bound_selector(&mut fields["networkIsolation"]["properties"]["allowFrom"]["items"]);
    })
}

fn limit_rules(limits: &mut Value) {
    limits[RULES] = json!([{
        "rule": "self.all(a, self.exists_one(b, a.type == b.type))",
        "message": "a type is listed twice; merge its entries",
    }]);
    let mut rules = vec![
        json!({
            "rule": "self.type != 'Container' || !has(self.max) || \
                     self.max.all(k, !k.contains('/') || (has(self.default) && k in self.default))",
            "message": "max on an extended resource with no default gives that much to every \
                        container; add a default of 0",
        }),
        json!({
            "rule": "self.type != 'Pod' || !(has(self.default) || has(self.defaultRequest))",
            "message": "type Pod takes no defaults; move them to type Container",
        }),
        json!({
            "rule": "self.type != 'PersistentVolumeClaim' || (has(self.min) && 'storage' in self.min) \
                     || (has(self.max) && 'storage' in self.max)",
            "message": "type PersistentVolumeClaim needs min.storage or max.storage",
        }),
    ];
    let bounds = amount_rules::ASCENDING.into_iter().chain(["maxLimitRequestRatio"]);
    rules.extend(bounds.map(|bound| {
        json!({
            "rule": format!(
                "!has(self.{bound}) || self.{bound}.all(k, self.type == 'PersistentVolumeClaim' ? k == 'storage' \
                 : k.matches('^(cpu|memory|ephemeral-storage|hugepages-.+|.+/.+)$') && {QUALIFIED} \
                 && (!k.startsWith('requests.') || k.contains('kubernetes.io/')))"
            ),
            "message": format!(
                "{bound} names an unknown resource; use cpu, memory, ephemeral-storage or one like \
                 nvidia.com/gpu, and storage for a claim"
            ),
        })
    }));
    limits["items"][RULES] = rules.into();
}

fn bound_selector(selector: &mut Value) {
    let labels = &mut selector["properties"]["matchLabels"];
    labels["maxProperties"] = 32.into();
    labels["additionalProperties"]["maxLength"] = 63.into();
    let expressions = &mut selector["properties"]["matchExpressions"];
    expressions["maxItems"] = 32.into();
    expressions["items"][RULES] = json!([{
        "rule": "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
        "message": "In and NotIn need values; Exists and DoesNotExist take none",
    }]);
    let fields = &mut expressions["items"]["properties"];
    fields["key"]["maxLength"] = 317.into();
    fields["operator"]["enum"] = json!(["In", "NotIn", "Exists", "DoesNotExist"]);
    fields["values"]["maxItems"] = 256.into();
    fields["values"]["items"]["maxLength"] = 63.into();
}

/// CEL cannot see an untyped value, so a profile's amounts are integers or strings.
fn type_amounts(schema: &mut Value) {
    let Value::Object(fields) = schema else { return };
    if !fields.contains_key("type")
        && fields.remove("x-kubernetes-preserve-unknown-fields").is_some()
    {
        fields.insert("x-kubernetes-int-or-string".into(), true.into());
        fields.insert("pattern".into(), amount::PATTERN.into());
        fields.insert("minimum".into(), 0.into());
    }
    fields.values_mut().for_each(type_amounts);
}

fn define<K: CustomResourceExt>(columns: Value, add_rules: impl FnOnce(&mut Value)) -> Value {
    let mut crd = json!(K::crd());
    crd["spec"]["versions"][0]["additionalPrinterColumns"] = columns;
    let root = crd.pointer_mut(SCHEMA).expect("a derived CRD has a schema");
    tidy(root);
    // Without a default, `spec: null` followed by a new value escapes every transition rule.
    root["properties"]["spec"]["default"] = json!({});
    if let Value::Object(fields) = root {
        fields.remove("required");
    }
    if let Some(status) = root.pointer_mut("/properties/status") {
        // kstatus reads an object with no observedGeneration as already current.
        status["default"] = json!({"observedGeneration": -1});
        status["properties"]["conditions"]["x-kubernetes-list-type"] = "map".into();
        status["properties"]["conditions"]["x-kubernetes-list-map-keys"] = json!(["type"]);
    }
    add_rules(root);
    crd
}

/// Unwraps doc comments, and makes the API server drop a `null` instead of storing it.
fn tidy(schema: &mut Value) {
    let Value::Object(fields) = schema else { return };
    fields.remove("nullable");
    if let Some(Value::Array(allowed)) = fields.get_mut("enum") {
        allowed.retain(|value| !value.is_null());
    }
    if let Some(Value::String(text)) = fields.get_mut("description") {
        *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    }
    fields.values_mut().for_each(tidy);
}

fn immutable(field: &str) -> Value {
    json!({
        "rule": format!("!has(oldSelf.{field}) || (has(self.{field}) && self.{field} == oldSelf.{field})")
            .replace(".namespace", ".__namespace__"),
        "fieldPath": format!(".{field}"),
        "message": format!("{field} cannot change; put it back, or create a new tenant"),
    })
}

fn column(name: &str, path: &str) -> Value {
    json!({"name": name, "type": "string", "jsonPath": path})
}

fn age() -> Value {
    json!({"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"})
}
