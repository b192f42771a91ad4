//! `doctor`: the install and the fleet, checked. A check that cannot be made is never a pass.

mod admission;
mod certificate;
mod database;
mod leftovers;
mod profiles;
mod storage;
mod teams;
mod tenants;
mod usage;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use tenure_shared::config::Config;

use crate::{
    cluster::Cluster,
    fleet::Fleet,
    output::{BAD, BOLD, Exit, GOOD, PLAIN, Page, Report, WARY, count},
    retained,
    shares::{self, Quotas},
};

#[derive(Serialize)]
pub struct Diagnosis {
    findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
struct Finding {
    check: &'static str,
    level: Level,
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    remedy: Option<String>,
    /// It is unknown only because it takes more than a platform admin's role, which is no error.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    expected: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
enum Level {
    Ok,
    /// Worth knowing, and no fault.
    Note,
    Problem,
    Unknown,
}

impl Finding {
    fn new(level: Level, message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { remedy: Some(remedy.into()), level, ..Self::ok(message) }
    }

    fn ok(message: impl Into<String>) -> Self {
        Self { check: "", level: Level::Ok, message: message.into(), remedy: None, expected: false }
    }

    fn problem(message: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self::new(Level::Problem, message, remedy)
    }

    fn beyond_role(message: impl Into<String>) -> Self {
        Self { expected: true, ..Self::new(Level::Unknown, message, "run it as a cluster admin") }
    }

    fn note(message: impl Into<String>) -> Self {
        Self { level: Level::Note, ..Self::ok(message) }
    }
}

pub async fn run(cluster: &Cluster, stuck_after: SignedDuration) -> Result<Diagnosis> {
    let config = &cluster.config().await?;
    let now = Timestamp::now();
    let overdue = now.saturating_sub(stuck_after)?;
    let (webhook, certificate, controller, fleet) = futures::join!(
        admission::webhook(cluster, config),
        certificate::check(cluster, config, now),
        controller(cluster, config),
        Fleet::read(cluster, config.clone()),
    );
    let mut checks =
        vec![("webhook", webhook), ("certificate", certificate), ("controller", controller)];
    checks.push(("guards", admission::guards(cluster, config, fleet.as_ref().ok()).await));
    checks.push(("isolation", storage::isolation(cluster, config).await));
    match fleet {
        Ok(fleet) => checks.extend([
            ("providers", Ok(tenants::providers(&fleet))),
            ("database", Ok(database::catalog_login(&fleet))),
            ("usage", Ok(usage::database_sizes(&fleet))),
            ("profiles", profiles::check(cluster, &fleet).await),
            ("tenants", Ok(tenants::health(&fleet))),
            ("teams", budgets(cluster, &fleet).await.map(|it| teams::check(&fleet, &it, overdue))),
            ("deletions", Ok(tenants::deletions(&fleet, overdue))),
            (
                "leftovers",
                retained::read_records(cluster).await.map(|it| leftovers::check(&fleet, &it)),
            ),
        ]),
        Err(error) => checks.push(("tenants", Err(error))),
    }
    let findings = checks.into_iter().flat_map(|(check, found)| {
        let remedy = "run it as a cluster admin, once the API server answers";
        let unknown = |error| vec![Finding::new(Level::Unknown, format!("{error:#}"), remedy)];
        found.unwrap_or_else(unknown).into_iter().map(move |finding| Finding { check, ..finding })
    });
    Ok(Diagnosis { findings: findings.collect() })
}

async fn budgets(cluster: &Cluster, fleet: &Fleet) -> Result<Quotas> {
    match fleet.tenants().any(shares::is_team) {
        true => Quotas::list(cluster, "").await,
        false => Ok(Quotas::default()),
    }
}

async fn controller(cluster: &Cluster, config: &Config) -> Result<Vec<Finding>> {
    Ok(vec![match cluster.leader(config).await? {
        Some(leader) => Finding::ok(format!("{leader} leads")),
        None => Finding::problem(
            "no replica holds the Lease, so nothing is reconciled and every status below may be stale",
            logs(config, "controller"),
        ),
    }])
}

fn logs(config: &Config, component: &str) -> String {
    let Config { namespace, name, .. } = config;
    format!("see kubectl -n {namespace} logs deployment/{name}-{component}")
}

impl Diagnosis {
    fn count(&self, level: Level) -> usize {
        self.findings.iter().filter(|finding| finding.level == level).count()
    }
}

impl Report for Diagnosis {
    fn write(&self, page: &mut Page) {
        for Finding { check, level, message, remedy, .. } in &self.findings {
            let (style, label) = match level {
                Level::Ok => (GOOD, "ok"),
                Level::Note => (PLAIN, "note"),
                Level::Problem => (BAD, "PROBLEM"),
                Level::Unknown => (WARY, "UNKNOWN"),
            };
            let message = message.replace('\n', " ");
            page.row([(style, label.into()), (PLAIN, (*check).into()), (PLAIN, message)]);
            if let Some(remedy) = remedy {
                let blank = || (PLAIN, String::new());
                page.row([blank(), blank(), (BOLD, format!("remedy: {remedy}"))]);
            }
        }
        page.line("");
        page.line(match (self.count(Level::Problem), self.count(Level::Unknown)) {
            (0, 0) => "No problems.".into(),
            (problems, 0) => format!("{}.", count(problems, "problem")),
            (problems, unknown) => {
                format!(
                    "{}; {} could not be made.",
                    count(problems, "problem"),
                    count(unknown, "check")
                )
            }
        });
    }

    fn exit(&self) -> Exit {
        let of = |finding: &Finding| match finding.level {
            Level::Unknown if !finding.expected => Exit::Failed,
            Level::Problem => Exit::Found,
            _ => Exit::Clean,
        };
        self.findings.iter().map(of).max().unwrap_or(Exit::Clean)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_check_beyond_the_role_leaves_the_exit_code_to_the_others() {
        let exit = |other| Diagnosis { findings: vec![Finding::beyond_role(""), other] }.exit();
        assert_eq!(exit(Finding::ok("")), Exit::Clean);
        assert_eq!(exit(Finding::problem("", "")), Exit::Found);
        assert_eq!(exit(Finding::new(Level::Unknown, "", "")), Exit::Failed);
    }
}
