//! kubectl's plainest requests, made in this process.
//!
//! Tests read and wait thousands of times, and starting kubectl costs far more than the request.
//! What is not known here is left to kubectl, for which the methods that read give `None`.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::{AsyncBufReadExt, StreamExt};
use http::Request;
use serde_json::{Value, json};

use crate::{block_on, items, text};

/// How long one watch lasts, and one request may take.
const WATCH: Duration = Duration::from_secs(20);
const REQUEST: Duration = Duration::from_secs(90);
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// An API version, whether its kinds are namespaced, and each one's plural and other names.
const KINDS: &[(&str, bool, &[&str])] = &[
    ("v1", false, &["namespaces namespace"]),
    ("v1", true, &["configmaps configmap configMap", "secrets secret", "pods pod", "events event"]),
    ("v1", true, &["resourcequotas resourcequota quota", "limitranges limitrange"]),
    ("v1", true, &["serviceaccounts serviceaccount", "services service"]),
    ("apps/v1", true, &["deployments deployment", "statefulsets statefulset"]),
    ("apiextensions.k8s.io/v1", false, &["customresourcedefinitions crd"]),
    ("postgresql.cnpg.io/v1", true, &["databases database", "databaseroles databaserole"]),
    ("coordination.k8s.io/v1", true, &["leases lease"]),
    ("networking.k8s.io/v1", true, &["networkpolicies networkpolicy"]),
    ("rbac.authorization.k8s.io/v1", false, &["clusterroles clusterrole"]),
    ("rbac.authorization.k8s.io/v1", true, &["roles role", "rolebindings rolebinding"]),
    (
        "admissionregistration.k8s.io/v1",
        false,
        &[
            "mutatingwebhookconfigurations mutatingwebhookconfiguration",
            "validatingwebhookconfigurations validatingwebhookconfiguration",
            "validatingadmissionpolicies validatingadmissionpolicy",
            "validatingadmissionpolicybindings validatingadmissionpolicybinding",
        ],
    ),
    ("tenure.dev/v1alpha1", false, &["platformtenants platformtenant pt"]),
    ("tenure.dev/v1alpha1", false, &["tenantprofiles tenantprofile"]),
    ("tenure.dev/v1alpha1", true, &["namespacetenants namespacetenant nt"]),
    ("tenure.dev/v1alpha1", true, &["namespacerequests namespacerequest"]),
    ("openbao.org/v1alpha1", true, &["openbaoclusters openbaocluster"]),
    ("openbao.org/v1alpha1", true, &["openbaotenants openbaotenant"]),
];

#[derive(Clone)]
pub(crate) struct Direct {
    kubeconfig: PathBuf,
    client: Arc<OnceLock<Option<kube::Client>>>,
    /// kubectl's global flags.
    flags: Vec<(&'static str, String)>,
}

/// An object, or with no name all of a kind.
#[derive(Debug, PartialEq)]
struct Target {
    version: &'static str,
    plural: &'static str,
    /// Given even for a kind that has none, as kubectl gives it to an access review.
    namespace: String,
    namespaced: bool,
    name: Option<String>,
}

impl Target {
    /// Reads `[-n NAMESPACE] KIND[/NAME]` or `[-n NAMESPACE] KIND NAME`.
    fn parse(words: &[String], namespace: Option<&str>) -> Option<Self> {
        let (mut namespace, mut rest) = (namespace.unwrap_or("default"), Vec::new());
        let mut words = words.iter();
        while let Some(word) = words.next() {
            match word.as_str() {
                "-n" => namespace = words.next()?,
                word => rest.push(word),
            }
        }
        let (kind, name) = match rest[..] {
            [one] => one.split_once('/').map_or((one, None), |(kind, name)| (kind, Some(name))),
            [kind, name] => (kind, Some(name)),
            _ => return None,
        };
        let is_name = tenure_shared::names::is_dns_subdomain;
        if !is_name(namespace) || !name.is_none_or(is_name) {
            return None;
        }
        KINDS.iter().find_map(|&(version, namespaced, kinds)| {
            let names = kinds.iter().find(|names| names.split(' ').any(|known| known == kind))?;
            let (plural, name) = (names.split(' ').next()?, name.map(String::from));
            Some(Self { version, plural, namespace: namespace.into(), namespaced, name })
        })
    }

    fn collection(&self) -> String {
        let Self { version, plural, namespace, .. } = self;
        let root = if version.contains('/') { "apis" } else { "api" };
        match self.namespaced {
            true => format!("/{root}/{version}/namespaces/{namespace}/{plural}"),
            false => format!("/{root}/{version}/{plural}"),
        }
    }
}

impl Direct {
    pub fn new(kubeconfig: &Path) -> Self {
        Self { kubeconfig: kubeconfig.into(), client: Arc::default(), flags: Vec::new() }
    }

    pub fn with(&self, flag: &'static str, value: &str) -> Self {
        let mut direct = self.clone();
        // As for kubectl, groups add up, and of any other flag the last one counts.
        direct.flags.retain(|(earlier, _)| *earlier != flag || flag == "--as-group");
        direct.flags.push((flag, value.into()));
        direct
    }

    /// An object, which is `None` if the server says that it does not exist, or a list.
    pub fn read(&self, object: &[String]) -> Option<Result<Option<Value>>> {
        let (client, target) = self.aim(object)?;
        let Some(name) = &target.name else {
            let list = self.list(client, &target.collection());
            return Some(list.map(|list| {
                Some(json!({"apiVersion": "v1", "kind": "List", "items": list["items"]}))
            }));
        };
        match self.send(client, Request::get(format!("{}/{name}", target.collection())), "") {
            Ok(object) => Some(Ok(Some(tidy(object)))),
            Err(error) => match error.downcast_ref() {
                // A kind that is not served is a 404 too, but names no object.
                Some(kube::Error::Api(status))
                    if status.code == 404 && status.message.contains(&format!("{name:?}")) =>
                {
                    Some(Ok(None))
                }
                _ => None,
            },
        }
    }

    /// Follows an object for a while, until a version satisfies `test`. Null stands for absent.
    pub fn watch(&self, object: &[String], test: impl Fn(&Value) -> bool) -> Option<Result<Value>> {
        let (client, target) = self.aim(object)?;
        let name = target.name.as_ref()?;
        let path = format!("{}?fieldSelector=metadata.name%3D{name}", target.collection());
        Some(self.follow(client, &path, test))
    }

    /// `kubectl auth can-i`.
    pub fn can(&self, request: &[String]) -> Option<Result<bool>> {
        let (verb, object) = request.split_first().filter(|(verb, _)| !verb.starts_with('-'))?;
        let (client, target) = self.aim(object)?;
        let review = json!({"spec": {"resourceAttributes": {
            "verb": verb,
            "group": target.version.split_once('/').map_or("", |(group, _)| group),
            "resource": target.plural,
            "namespace": target.namespace,
            "name": target.name,
        }}});
        let post = Request::post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
        let answer = self.send(client, post, &review.to_string());
        Some(answer.map(|answer| answer["status"]["allowed"] == true))
    }

    /// `kubectl apply`, for as long as each object is new or unchanged. Gives what is left for
    /// kubectl, which merges an edit and words a refusal.
    pub fn apply(&self, manifest: &str) -> Option<String> {
        let Ok(mut parsed) = serde_json::from_str::<Value>(manifest) else {
            return Some(manifest.into());
        };
        if parsed["kind"] != "List" {
            return self.create(parsed).is_none().then(|| manifest.into());
        }
        let objects = items(&parsed["items"]);
        let done = objects.iter().position(|object| self.create(object.clone()).is_none())?;
        parsed["items"] = objects[done..].into();
        Some(parsed.to_string())
    }

    /// `None` unless the object is now as kubectl would have left it.
    fn create(&self, mut object: Value) -> Option<()> {
        let mut words =
            vec![text(&object["kind"]).to_lowercase(), text(&object["metadata"]["name"]).into()];
        if let Some(own) = object["metadata"]["namespace"].as_str() {
            self.flag("--namespace").is_none_or(|flag| flag == own).then_some(())?;
            words.extend(["-n".into(), own.into()]);
        }
        let (client, target) = self.aim(&words)?;
        // kubectl gives a null a meaning of its own.
        (object["apiVersion"] == target.version && !object.to_string().contains(":null"))
            .then_some(())?;
        if target.namespaced {
            object["metadata"]["namespace"] = target.namespace.as_str().into();
        }
        let applied = object.to_string();
        object["metadata"]["annotations"][LAST_APPLIED] = applied.into();
        if let Some(live) = self.read(&words)?.ok()? {
            return includes(&live, &object).then_some(());
        }
        let query = "fieldManager=kubectl-client-side-apply&fieldValidation=Strict";
        let post = Request::post(format!("{}?{query}", target.collection()));
        self.send(client, post, &object.to_string()).ok().map(drop)
    }

    fn flag(&self, name: &str) -> Option<&str> {
        self.flags.iter().find(|(flag, _)| *flag == name).map(|(_, value)| &**value)
    }

    fn aim(&self, object: &[String]) -> Option<(&kube::Client, Target)> {
        let target = Target::parse(object, self.flag("--namespace"));
        // The client would send the kubeconfig's token in its place.
        let target = target.filter(|_| self.flag("--token").is_none())?;
        let client = self.client.get_or_init(|| crate::cluster::client(&self.kubeconfig).ok());
        Some((client.as_ref()?, target))
    }

    fn follow(
        &self,
        client: &kube::Client,
        path: &str,
        test: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let list = self.list(client, path)?;
        let mut last = list["items"][0].clone();
        if test(&last) {
            return Ok(last);
        }
        let since = text(&list["metadata"]["resourceVersion"]);
        let watch = Request::get(format!("{path}&watch=true&resourceVersion={since}"));
        let stream = within(REQUEST, client.request_stream(self.finish(watch, "")?))??;
        let (mut lines, start) = (Box::pin(stream.lines()), std::time::Instant::now());
        while let Ok(Some(Ok(line))) = within(WATCH.saturating_sub(start.elapsed()), lines.next()) {
            let mut event: Value = serde_json::from_str(&line)?;
            ensure!(event["type"] != "ERROR", "{event}; last seen: {last:#}");
            let exists = event["type"] != "DELETED";
            last = if exists { tidy(event["object"].take()) } else { Value::Null };
            if test(&last) {
                return Ok(last);
            }
        }
        bail!("last seen: {last:#}")
    }

    /// With each item's kind, which the server leaves out for its own kinds.
    fn list(&self, client: &kube::Client, path: &str) -> Result<Value> {
        let mut list = self.send(client, Request::get(path), "")?;
        let complete = |item: &Value| {
            let mut item = tidy(item.clone());
            item["apiVersion"] = list["apiVersion"].clone();
            item["kind"] = text(&list["kind"]).trim_end_matches("List").into();
            item
        };
        list["items"] = items(&list["items"]).iter().map(complete).collect();
        Ok(list)
    }

    fn send(
        &self,
        client: &kube::Client,
        head: http::request::Builder,
        body: &str,
    ) -> Result<Value> {
        Ok(within(REQUEST, client.request(self.finish(head, body)?))??)
    }

    fn finish(&self, mut head: http::request::Builder, body: &str) -> Result<Request<Vec<u8>>> {
        for (flag, value) in &self.flags {
            match *flag {
                "--as" => head = head.header("impersonate-user", value),
                "--as-group" => head = head.header("impersonate-group", value),
                _ => {}
            }
        }
        Ok(head.header("content-type", "application/json").body(body.into())?)
    }
}

fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Result<T> {
    block_on(async { tokio::time::timeout(limit, work).await }).context("no answer")
}

fn includes(whole: &Value, part: &Value) -> bool {
    match part.as_object() {
        Some(fields) => fields.iter().all(|(key, field)| includes(&whole[key], field)),
        None => whole == part,
    }
}

/// As kubectl prints it.
fn tidy(mut object: Value) -> Value {
    object["metadata"].as_object_mut().and_then(|metadata| metadata.remove("managedFields"));
    object
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kubectl::Args;

    #[test]
    fn only_one_object_or_one_kind_is_read_here() {
        let parse = |line: &str| Target::parse(&line.words(), Some("home"));
        let path = |line| parse(line).map(|target| (target.collection(), target.name));
        let secret = ("/api/v1/namespaces/ops/secrets".into(), Some("ca".into()));
        assert_eq!(path("-n ops secret ca"), Some(secret));
        assert_eq!(parse("secret/ca -n home"), parse("secret ca"));
        assert_eq!(path("pt"), Some(("/apis/tenure.dev/v1alpha1/platformtenants".into(), None)));
        for line in ["secrets -A", "secret a b", "secret/a role/b", "secret,role a", "widget a"] {
            assert_eq!(parse(line), None, "{line}");
        }
    }
}
