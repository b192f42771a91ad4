//! `kubectl tenure`. Each command reads, decides with pure functions, and gives a report.
//!
//! The portal and the lifecycle worker call the same code, through what is exported here.

mod access;
mod args;
mod cluster;
mod complete;
mod consent;
mod contents;
mod copies;
mod describe;
mod doctor;
mod files;
mod find;
mod fleet;
mod get;
mod import;
mod kubeconfig;
mod output;
mod plan;
mod profile_contents;
mod quota;
mod reclaim;
mod reference;
mod release;
mod remedy;
mod requests;
mod retained;
mod secrets;
mod shares;
mod suspend;
mod usage;
mod validate;

#[cfg(test)]
mod fixtures;

use std::{io::Write, process::ExitCode};

use anyhow::Result;
use clap::Parser;

use crate::{
    args::{Cli, Command, Format},
    output::{Exit, show},
    plan::Method,
    suspend::Change,
};
pub use crate::{
    cluster::{ApiFailure, Cluster, OrCannot, is_forbidden},
    consent::{check_confirmable, confirm_deletion, retain_now},
    describe::{Blocker, Overview},
    files::check_tenant_schema,
    find::{Found, holder},
    get::Row,
    kubeconfig::{LoginOptions, kubeconfig_for},
    plan::{FieldChange, Preview, changes_between, merge_patch},
    quota::Use,
    retained::{Estate, RetentionSummary, StillWaiting, begin_purge, begin_restore},
    shares::Share,
    suspend::Change as SuspensionChange,
};

/// The plugin, as its command line asks.
pub async fn main() -> ExitCode {
    let done = match complete::words() {
        Some(words) => complete::answer(&words).await,
        None => run(Cli::parse()).await,
    };
    let exit = done.unwrap_or_else(|error| {
        let _ = writeln!(anstream::stderr(), "error: {}", output::printable(format!("{error:#}")));
        Exit::Failed
    });
    ExitCode::from(exit as u8)
}

async fn run(Cli { command, output, connection }: Cli) -> Result<Exit> {
    let namespace = connection.namespace.as_deref();
    let connect = || Cluster::connect(&connection);
    // Refused here, since some commands write to the cluster before they print.
    if matches!(output, Some(Format::Csv)) && !matches!(command, Command::Usage { .. }) {
        anyhow::bail!(output::NO_CSV);
    }
    match command {
        Command::Get { tenants, selector, all_namespaces } => {
            let namespace = namespace.filter(|_| !all_namespaces);
            show(output, get::run(&connect().await?, &tenants, namespace, selector).await?)
        }
        Command::Describe { tenant } => {
            show(output, describe::run(&connect().await?, tenant.as_deref()).await?)
        }
        Command::Usage { options } => usage::run(&connect().await?, output, options).await,
        Command::Access { tenant } => {
            show(output, access::run(&connect().await?, tenant.as_deref()).await?)
        }
        Command::Kubeconfig { tenant, options } => {
            let file = kubeconfig::run(&connect().await?, tenant.as_deref(), &options).await?;
            output::print(&output::encode(output.unwrap_or(Format::Yaml), &file)?)?;
            Ok(Exit::Clean)
        }
        Command::Validate { files, config } => {
            show(output, validate::run(&files, namespace, config.as_deref())?)
        }
        Command::Plan { files, delete: true, tenants, .. } => {
            show(output, plan::delete(&connect().await?, &files, &tenants).await?)
        }
        Command::Plan { files, server_side, field_manager, force_conflicts, .. } => {
            let method = match server_side {
                true => Method::ServerSide { manager: field_manager, force: force_conflicts },
                false => Method::ClientSide,
            };
            show(output, plan::apply(&connect().await?, &files, &method).await?)
        }
        Command::Secrets { target } => {
            let cluster = connect().await?;
            let target = target.as_deref().unwrap_or(cluster.namespace());
            show(output, secrets::run(&cluster, target).await?)
        }
        Command::Doctor { stuck_after } => {
            show(output, doctor::run(&connect().await?, stuck_after).await?)
        }
        Command::Suspend { args, at } => {
            suspend::run(&connect().await?, output, Change::Suspend(at), &args).await
        }
        Command::Resume { args, until } => {
            suspend::run(&connect().await?, output, Change::Resume(until), &args).await
        }
        Command::Retain { tenants } => {
            show(output, consent::retain(&connect().await?, &tenants).await)
        }
        Command::ConfirmDelete { tenants, now } => {
            show(output, consent::confirm_delete(&connect().await?, &tenants, now).await?)
        }
        Command::Retained { names } => {
            show(output, retained::list(&connect().await?, &names).await?)
        }
        Command::Restore { names, options } => {
            show(output, retained::restore(&connect().await?, &names, &options).await?)
        }
        Command::Purge { name, yes, timeout } => {
            retained::purge(&connect().await?, output, &name, yes, timeout).await
        }
        Command::Release { yes, timeout } => {
            show(output, release::run(&connect().await?, yes, timeout).await?)
        }
        Command::Import { product } => import::run(product, &connection, output).await,
        Command::Completion { shell } => complete::script(shell),
    }
}
