//! What administrators run. Rows go to standard output, and progress to standard error.

use std::io::{Write, stdout};
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use serde_json::Value;
use tenure_lifecycle::{Order, Outcome, Registry, Row, Workflows};
use tokio::time::{sleep, timeout};

const SIGNAL_TIMEOUT: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(250);

/// Stores the request, wakes the workflow, and waits for up to `wait`.
pub async fn request(
    registry: &Registry,
    registry_name: &str,
    name: &str,
    order: Order,
    wait: Option<Duration>,
) -> Result<()> {
    let (stored, _) = registry.store(name, order).await?;
    // From here on nothing is lost: a worker's sweep does the same for a command that has died.
    let deliver = async {
        let workflows = Workflows::connect(registry_name).await?;
        anyhow::Ok(workflows.deliver(registry, name, stored.revision).await?)
    };
    let delivered = timeout(SIGNAL_TIMEOUT, deliver).await;
    if let Err(error) = delivered.unwrap_or_else(|_| bail!("Temporal did not answer")) {
        eprintln!("{name}: stored, and left for a worker to pick up: {error:#}");
    }
    let Some(wait) = wait else { return get(registry, name).await };
    match timeout(wait, follow(registry, name, &stored)).await {
        Ok(row) => print(&row?),
        Err(_) => {
            bail!("{name} is not done after {wait:?}; the request stands, and `get` shows it")
        }
    }
}

async fn follow(registry: &Registry, name: &str, asked: &Row) -> Result<Value> {
    let mut shown = String::new();
    loop {
        let columns = registry.get(name).await?;
        let row: Row = serde_json::from_value(columns.clone())?;
        ensure!(
            row.desired == asked.desired && row.spec == asked.spec,
            "a later request for {name} has replaced this one"
        );
        let progress = row.retrying.as_ref().map(|why| format!("retrying: {why}"));
        let progress = progress
            .or_else(|| Some(format!("{}: {}", row.reason.as_ref()?, row.message.as_ref()?)));
        let progress =
            progress.map_or(row.phase.clone(), |progress| format!("{} ({progress})", row.phase));
        match row.outcome {
            Outcome::Succeeded => return Ok(columns),
            Outcome::Failed | Outcome::Replaced => {
                bail!("{name}: {}", row.failure.unwrap_or(progress))
            }
            Outcome::Stalled => bail!("{name} needs a person, and the request stands: {progress}"),
            // Until the workflow reports, the row still describes the request before.
            Outcome::Pending if !row.is_submitted() && row.retrying.is_none() => {}
            Outcome::Pending if progress != shown => {
                eprintln!("{name}: {progress}");
                shown = progress;
            }
            Outcome::Pending => {}
        }
        sleep(POLL).await;
    }
}

pub async fn get(registry: &Registry, name: &str) -> Result<()> {
    print(&registry.get(name).await?)
}

pub async fn history(registry: &Registry, name: &str, limit: u32) -> Result<()> {
    registry.get(name).await?;
    print(&serde_json::to_value(registry.history(name, None, limit).await?)?)
}

pub async fn list(registry: &Registry, as_json: bool) -> Result<()> {
    let rows = registry.list().await?;
    if as_json {
        return print(&rows.into());
    }
    let columns = ["name", "desired", "outcome", "phase", "reason", "tenant_id"];
    let cells = |row: &Value| columns.map(|column| row[column].as_str().unwrap_or("-").to_owned());
    let mut table = vec![columns.map(str::to_uppercase)];
    table.extend(rows.iter().map(cells));
    let widths: [_; 6] =
        std::array::from_fn(|n| table.iter().map(|line| line[n].len()).max().unwrap_or(0));
    for line in &table {
        let padded = line.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}   "));
        writeln!(stdout(), "{}", padded.collect::<String>().trim_end())?;
    }
    Ok(())
}

fn print(json: &Value) -> Result<()> {
    Ok(writeln!(stdout(), "{json:#}")?)
}
