//! A real Prometheus that scrapes every replica and evaluates the shipped alert rules.

use std::path::Path;
use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use anyhow::Result;
use serde_json::{Value, json};

use crate::ca::http_get;
use crate::release::Release;
use crate::replica::Replica;
use crate::{Process, Program, Site, items, tools};

pub struct Prometheus {
    pub process: Process,
    pub url: String,
}

impl Prometheus {
    /// Jobs are named after the Deployments, and targets carry `namespace` and `pod`.
    pub fn start(site: &Arc<Site>, release: &Release, rules: &Path) -> Result<Self> {
        let job = |component: &str, replicas: &[Replica]| {
            let target = |replica: &Replica| {
                let labels = json!({"namespace": release.namespace, "pod": replica.pod_name()});
                json!({"targets": [replica.metrics_address()], "labels": labels})
            };
            json!({
                "job_name": format!("{}-{component}", release.full_name),
                "static_configs": replicas.iter().map(target).collect::<Vec<_>>(),
            })
        };
        let config = json!({
            "global": {"scrape_interval": "2s", "evaluation_interval": "2s"},
            "rule_files": [rules],
            "scrape_configs": [
                job("webhook", &release.webhooks),
                job("controller", &release.controllers),
            ],
        });
        let config = site.write("prometheus.json", format!("{config:#}\n"))?;
        let address = format!("127.0.0.1:{}", site.port()?);
        let program = Program::new(tools::PROMETHEUS.bin("prometheus")?)
            .flag("--config.file", config)
            .flag("--storage.tsdb.path", site.data_dir("prometheus")?)
            .flag("--web.listen-address", &address);
        let process = site.spawn("prometheus", program)?;
        let url = format!("http://{address}");
        process.wait_until(|| http_get(&format!("{url}/-/ready")))?;
        Ok(Self { process, url })
    }

    /// The `data` of an answer from `/api/v1/PATH`, such as `rules` or `targets`.
    pub fn api(&self, path: &str) -> Result<Value> {
        let body = http_get(&format!("{}/api/v1/{path}", self.url))?;
        Ok(serde_json::from_str::<Value>(&body)?["data"].take())
    }

    /// The series that an instant query gives.
    pub fn query(&self, query: &str) -> Result<Vec<Value>> {
        self.query_with("", query)
    }

    /// [`Self::query`], as it would be answered in `seconds` if no further sample came.
    pub fn query_in(&self, query: &str, seconds: u64) -> Result<Vec<Value>> {
        let time = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs() + seconds;
        self.query_with(&format!("time={time}&"), query)
    }

    fn query_with(&self, parameters: &str, query: &str) -> Result<Vec<Value>> {
        let query: String = url::form_urlencoded::byte_serialize(query.as_bytes()).collect();
        Ok(items(&self.api(&format!("query?{parameters}query={query}"))?["result"]).to_vec())
    }
}
