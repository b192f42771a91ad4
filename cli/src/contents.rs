//! What a namespace holds that Tenure keeps, or grants access for.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Result;
use futures::{StreamExt, TryStreamExt, future::try_join_all, stream};
use kube::api::DynamicObject;
use serde_json::Value;
use tenure_shared::{
    allowlist::Workload,
    config::Config,
    namespace::NamespaceState,
    plan::{
        ObservedNamespace,
        children::{ChildKind, ObservedChild},
    },
    tenant::Tenant,
};

use crate::{
    cluster::{Cluster, is_forbidden},
    copies::{self, Copies},
    fleet::Fleet,
    profile_contents::ProfileContents,
};

/// Several tenants are read at once too, and each namespace takes several lists.
const NAMESPACES_AT_ONCE: usize = 4;

#[derive(Default)]
pub struct Contents {
    /// Every object of the kinds that Tenure keeps, other people's too, each with its fields.
    pub objects: Vec<(ObservedChild, Value)>,
    /// By operator.
    workloads: BTreeMap<String, Vec<Workload>>,
    /// By operator: why the user may not list its workloads.
    pub forbidden_workloads: BTreeMap<String, String>,
    /// Read only for a tenant that has, or asks for, more than its home.
    pub secrets: Copies,
    pub profile_contents: ProfileContents,
}

/// By namespace, for those of one tenant that exist.
#[derive(Default)]
pub struct TeamContents(BTreeMap<String, Contents>);

impl TeamContents {
    /// `fleet` says which namespaces count, and `stored` what the cluster was last asked for.
    pub async fn read(
        cluster: &Cluster,
        stored: &Fleet,
        fleet: &Fleet,
        tenant: &Tenant,
    ) -> Result<Self> {
        let existing = fleet.existing_namespaces(tenant);
        let has_copies = existing.len() > 1
            || !tenant.others.is_empty()
            || !fleet.requests_of(tenant).is_empty();
        let reads = stream::iter(existing).map(|namespace| async move {
            let mut contents = Contents::read(cluster, &fleet.config, &namespace.name).await?;
            contents.profile_contents =
                ProfileContents::read(cluster, stored, tenant, namespace).await?;
            if has_copies {
                contents.secrets =
                    match copies::read(cluster, &namespace.name, copies::credentials()).await {
                        Err(error) if is_forbidden(&error) => {
                            let old = stored.tenant(&tenant.key);
                            old.map(|old| copies::assumed(stored, old, namespace))
                                .unwrap_or_default()
                        }
                        read => read?,
                    };
            }
            anyhow::Ok((namespace.name.clone(), contents))
        });
        Ok(Self(reads.buffered(NAMESPACES_AT_ONCE).try_collect().await?))
    }

    /// What a plan cannot tell, because the user may not list workloads.
    pub fn unknown(&self) -> Option<String> {
        let why = self.0.values().find_map(|it| it.forbidden_workloads.values().next())?;
        Some(format!("what becomes of its workloads and their operators' access: {why}"))
    }

    pub fn of(&self, namespace: &str) -> &Contents {
        static EMPTY: Contents = Contents {
            objects: Vec::new(),
            workloads: BTreeMap::new(),
            forbidden_workloads: BTreeMap::new(),
            secrets: Copies::new(),
            profile_contents: ProfileContents::NONE,
        };
        self.0.get(namespace).unwrap_or(&EMPTY)
    }
}

impl FromIterator<(String, Contents)> for TeamContents {
    fn from_iter<I: IntoIterator<Item = (String, Contents)>>(all: I) -> Self {
        Self(all.into_iter().collect())
    }
}

impl Contents {
    /// Its quotas, which are all that a request is judged by.
    pub async fn read_quotas(cluster: &Cluster, namespace: &str) -> Result<Self> {
        let objects = objects(cluster, ChildKind::ResourceQuota, namespace).await?;
        Ok(Self { objects, ..Self::default() })
    }

    pub async fn read(cluster: &Cluster, config: &Config, namespace: &str) -> Result<Self> {
        let objects = ChildKind::ALL.map(|kind| objects(cluster, kind, namespace));
        let objects = try_join_all(objects).await?.into_iter().flatten().collect();
        let mut workloads = BTreeMap::<_, Vec<_>>::new();
        let mut forbidden_workloads = BTreeMap::new();
        for (name, operator) in &config.workload_operators {
            for kind in &operator.workloads {
                let listed = match cluster.list_if_served(&kind.api_resource(), namespace, "").await
                {
                    Err(error) if is_forbidden(&error) => {
                        forbidden_workloads
                            .insert(name.clone(), format!("{error} in namespace {namespace}"));
                        break;
                    }
                    listed => listed?,
                };
                let read = listed.iter().flatten().map(|object| Workload::read(kind, object));
                workloads.entry(name.clone()).or_default().extend(read);
            }
        }
        Ok(Self { objects, workloads, forbidden_workloads, ..Self::default() })
    }

    /// The objects that are Tenure's.
    pub fn marked(&self) -> impl Iterator<Item = &ObservedChild> {
        self.objects.iter().map(|(child, _)| child).filter(|child| child.marked)
    }

    pub fn access_of(&self, operator: &str) -> Vec<&ObservedChild> {
        self.marked().filter(|child| child.operator() == Some(operator)).collect()
    }

    pub fn workloads_of(&self, operator: &str) -> &[Workload] {
        self.workloads.get(operator).map_or(&[], Vec::as_slice)
    }

    /// The workloads whose operator has access, each with that operator's name.
    pub fn served_workloads(&self) -> impl Iterator<Item = (&String, &Workload)> {
        let served = self.workloads.iter().filter(|(name, _)| !self.access_of(name).is_empty());
        served.flat_map(|(name, workloads)| workloads.iter().map(move |it| (name, it)))
    }

    /// As the plan takes it.
    pub fn observed(&self, config: &Config, state: Option<&NamespaceState>) -> ObservedNamespace {
        let workloads = config.workload_operators.keys().map(|name| {
            let read = self.workloads_of(name).iter().cloned().map(Arc::new).collect();
            // An empty list would have the plan take the operator's access away.
            (name.clone(), self.forbidden_workloads.get(name).cloned().map_or(Ok(read), Err))
        });
        let mut observed = ObservedNamespace {
            state: state.cloned().map(Arc::new),
            objects: self.objects.iter().map(|(object, _)| Arc::new(object.clone())).collect(),
            workloads: workloads.collect(),
            secrets: self.secrets.clone(),
            ..ObservedNamespace::default()
        };
        self.profile_contents.add_to(&mut observed);
        observed
    }

    pub fn fields(&self, of: &ObservedChild) -> &Value {
        let found = self.objects.iter().find(|(child, _)| child == of);
        found.map_or(&Value::Null, |(_, fields)| fields)
    }
}

pub async fn objects(
    cluster: &Cluster,
    kind: ChildKind,
    namespace: &str,
) -> Result<Vec<(ObservedChild, Value)>> {
    let listed = cluster.list(&kind.api_resource(), namespace, "").await?;
    let read = |object: DynamicObject| (ObservedChild::read(kind, &object), object.data);
    Ok(listed.into_iter().map(read).collect())
}

/// A binding's subjects, such as `Group acme-admins`.
pub fn subjects(binding: &Value) -> Vec<String> {
    let name = |subject: &Value| match subject["namespace"].as_str() {
        Some(namespace) => format!("ServiceAccount {namespace}/{}", text(&subject["name"])),
        None => format!("{} {}", text(&subject["kind"]), text(&subject["name"])),
    };
    items(&binding["subjects"]).iter().map(name).collect()
}

/// The Secrets that an allowlist Role names.
pub fn secret_names(role: &Value) -> Vec<String> {
    let rules = items(&role["rules"]).iter().filter(|rule| rule["resources"][0] == "secrets");
    rules.flat_map(|rule| items(&rule["resourceNames"])).map(text).collect()
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// A string as it is, and anything else as JSON.
pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), String::from)
}
