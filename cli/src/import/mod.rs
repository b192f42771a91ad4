//! `import`: another operator's tenants as Tenure's manifests. It only reads.

mod capsule;
mod check;
mod fields;
mod report;

use std::path::PathBuf;

use anyhow::Result;
use clap::Subcommand;
use tenure_shared::config::Config;

use crate::{
    args::{Connection, Files, Format},
    cluster::Cluster,
    output::Exit,
};

#[derive(Debug, Subcommand)]
pub enum Product {
    /// Print profiles and PlatformTenants that adopt the namespaces of Capsule's Tenants.
    ///
    /// It writes nothing, and lists every setting that it cannot carry over. Exits 1 if Tenure
    /// would refuse the result, or if a namespace would be left behind.
    Capsule {
        /// A Capsule Tenant's name. Default: all.
        #[arg(value_name = "NAME")]
        names: Vec<String>,
        #[command(flatten)]
        files: Files,
        /// With -f: the install's config.json. Default: the chart's defaults.
        #[arg(long, value_name = "FILE", requires = "paths")]
        config: Option<PathBuf>,
    },
}

pub async fn run(
    product: Product,
    connection: &Connection,
    format: Option<Format>,
) -> Result<Exit> {
    let Product::Capsule { names, files, config } = product;
    let inventory = match files.paths.is_empty() {
        true => capsule::Inventory::from_cluster(&Cluster::connect(connection).await?).await?,
        false => {
            let config = config.as_deref().map(Config::load).transpose()?;
            capsule::Inventory::from_files(&files, config)?
        }
    };
    capsule::convert(&inventory, &names)?.show(format)
}
