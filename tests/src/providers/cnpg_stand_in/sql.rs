//! The statements that the stand-in runs, as PostgreSQL's superuser.

use std::time::Duration;

use anyhow::{Result, ensure};
use k8s_openapi::api::core::v1::Secret;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tokio_postgres::{Client, Config};

use super::scaled;
use crate::providers::postgres::{connect, explain};

pub const DROP_WAIT: Duration = scaled(5_000);

pub async fn apply_role(sql: &Client, spec: &Value, secret: Option<Secret>) -> Result<()> {
    let (name, role) = (literal(&spec["name"]), identifier(&spec["name"]));
    let flags =
        ["bypassrls", "createdb", "createrole", "inherit", "login", "replication", "superuser"];
    let mut options: Vec<_> = flags
        .iter()
        .map(|flag| format!("{}{flag}", if spec[flag] == true { "" } else { "no" }))
        .collect();
    options.push(format!("CONNECTION LIMIT {}", spec["connectionLimit"]));
    if spec["disablePassword"] == true {
        options.push("PASSWORD NULL".into());
    } else if let Some(secret) = secret {
        let data = secret.data.unwrap_or_default();
        let value = |key| json!(data.get(key).map(|v| String::from_utf8_lossy(&v.0)));
        ensure!(value("username") == spec["name"], "the Secret's username is not {name}");
        options.push(format!("PASSWORD {}", literal(&value("password"))));
    }
    let existing = format!("SELECT rolvaliduntil IS NOT NULL FROM pg_roles WHERE rolname = {name}");
    let existing = sql.query_opt(&existing, &[]).await.map_err(explain)?;
    if existing.as_ref().is_some_and(|row| row.get(0)) {
        options.push("VALID UNTIL 'infinity'".into());
    }
    let verb = if existing.is_some() { "ALTER" } else { "CREATE" };
    execute(sql, &format!("{verb} ROLE {role} {}", options.join(" "))).await?;
    let revocations = format!(
        "SELECT format('REVOKE %s FROM %s', roleid::regrole, member::regrole) \
         FROM pg_auth_members WHERE pg_get_userbyid(member) = {name}"
    );
    for row in sql.query(&revocations, &[]).await.map_err(explain)? {
        execute(sql, row.get(0)).await?;
    }
    // A statement of its own, so a new role is briefly without its comment.
    execute(sql, &format!("COMMENT ON ROLE {role} IS {}", literal(&spec["comment"]))).await
}

pub async fn apply_database(sql: &Client, spec: &Value) -> Result<()> {
    let (database, owner) = (identifier(&spec["name"]), identifier(&spec["owner"]));
    let options: String = [
        ("allowConnections", "ALLOW_CONNECTIONS"),
        ("connectionLimit", "CONNECTION LIMIT"),
        ("isTemplate", "IS_TEMPLATE"),
    ]
    .iter()
    .filter(|(field, _)| !spec[field].is_null())
    .map(|(field, option)| format!(" {option} {}", spec[field]))
    .collect();
    let existing = format!("SELECT FROM pg_database WHERE datname = {}", literal(&spec["name"]));
    if sql.query_opt(&existing, &[]).await.map_err(explain)?.is_none() {
        let template = match &spec["template"] {
            Value::Null => String::new(),
            template => format!(" TEMPLATE {}", identifier(template)),
        };
        let create = format!("CREATE DATABASE {database} OWNER {owner}{template}{options}");
        return execute(sql, &create).await;
    }
    execute(sql, &format!("ALTER DATABASE {database} WITH{options}")).await?;
    execute(sql, &format!("ALTER DATABASE {database} OWNER TO {owner}")).await
}

/// Creates or drops an entry of `extensions` or `schemas`, from inside the database. Gives its status.
pub async fn apply_entry(inside: &Config, noun: &str, entry: &Value) -> Value {
    let name = identifier(&entry["name"]);
    let statement = match entry["ensure"] == "absent" {
        true => format!("DROP {noun} IF EXISTS {name}"),
        false => format!("CREATE {noun} IF NOT EXISTS {name}"),
    };
    let applied = async { execute(&connect(inside).await?, &statement).await };
    match applied.await {
        Ok(()) => json!({"name": entry["name"], "applied": true}),
        Err(error) => {
            json!({"name": entry["name"], "applied": false, "message": format!("{error:#}")})
        }
    }
}

pub async fn drop_role(sql: &Client, spec: &Value) -> Result<()> {
    execute(sql, &format!("DROP ROLE IF EXISTS {}", identifier(&spec["name"]))).await
}

/// PostgreSQL's wait for other sessions to leave cannot be set, so a shorter one is made here.
pub async fn drop_database(sql: &Client, spec: &Value) -> Result<()> {
    let (name, began) = (literal(&spec["name"]), Instant::now());
    let users = format!(
        "SELECT FROM pg_stat_activity WHERE datname = {name} AND usename IS NOT NULL \
         UNION ALL SELECT FROM pg_prepared_xacts WHERE database = {name}"
    );
    while !sql.query(&users, &[]).await.map_err(explain)?.is_empty() {
        ensure!(began.elapsed() < DROP_WAIT, "database {name} is being accessed by other users");
        sleep(DROP_WAIT / 5).await;
    }
    execute(sql, &format!("DROP DATABASE IF EXISTS {}", identifier(&spec["name"]))).await
}

async fn execute(sql: &Client, statement: &str) -> Result<()> {
    sql.batch_execute(statement).await.map_err(explain)
}

fn identifier(name: &Value) -> String {
    format!("\"{}\"", name.as_str().unwrap_or_default().replace('"', "\"\""))
}

fn literal(text: &Value) -> String {
    format!("'{}'", text.as_str().unwrap_or_default().replace('\'', "''"))
}
