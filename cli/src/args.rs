//! The command line. Doc comments here are what `--help` prints.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};
use jiff::{SignedDuration, Timestamp};

/// See a tenant whole, and see what a change will do before it is applied.
#[derive(Debug, Parser)]
#[command(name = "kubectl-tenure", bin_name = "kubectl tenure", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Print data in place of text.
    #[arg(short, long, global = true, value_name = "FORMAT")]
    pub output: Option<Format>,
    #[command(flatten)]
    pub connection: Connection,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub enum Format {
    Json,
    Yaml,
    /// Only for `usage`.
    Csv,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Cluster")]
pub struct Connection {
    /// The kubeconfig to use, in place of $KUBECONFIG or ~/.kube/config.
    #[arg(long, global = true, value_name = "FILE")]
    pub kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use.
    #[arg(long, global = true, value_name = "NAME")]
    pub context: Option<String>,
    /// One of a tenant's namespaces, or where a NamespaceTenant or a NamespaceRequest lives.
    #[arg(short, long, global = true, value_parser = namespace)]
    pub namespace: Option<String>,
    /// The user to impersonate.
    #[arg(long = "as", global = true, value_name = "USER")]
    pub user: Option<String>,
    /// A group to impersonate. It may be repeated.
    #[arg(long = "as-group", global = true, value_name = "GROUP", requires = "user")]
    pub groups: Vec<String>,
    /// How long the API server may stay silent. 0 waits for ever.
    #[arg(long, global = true, default_value = "30s", value_name = "DURATION", value_parser = duration)]
    pub request_timeout: SignedDuration,
    /// Where Tenure is installed.
    #[arg(long, global = true, env = "TENURE_NAMESPACE", default_value = "tenure-system")]
    #[arg(value_name = "NAMESPACE", value_parser = namespace)]
    pub tenure_namespace: String,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// List tenants of every kind, with their use of quota.
    Get {
        /// NAME or KIND/NAME. Default: all, or with -n those of that namespace.
        #[arg(value_name = "TENANT")]
        tenants: Vec<String>,
        /// A label selector, such as env=prod.
        #[arg(short = 'l', long, conflicts_with = "tenants")]
        selector: Option<String>,
        /// Ignore -n.
        #[arg(short = 'A', long)]
        all_namespaces: bool,
    },
    /// Show one tenant as a tree, with what blocks it and the remedy.
    Describe {
        /// NAME or KIND/NAME. Default: the tenant that holds -n, or the context's namespace.
        tenant: Option<String>,
    },
    /// Show what PlatformTenants use: quota, and the sizes of their buckets and databases.
    Usage {
        #[command(flatten)]
        options: crate::usage::UsageOptions,
    },
    /// List everybody who can get into a tenant's namespaces, and why.
    Access {
        /// NAME or KIND/NAME. Default: the tenant that holds -n, or the context's namespace.
        tenant: Option<String>,
    },
    /// Print a kubeconfig that logs in through OIDC, with a context for each of a tenant's namespaces.
    ///
    /// It holds no secret. Its users need kubelogin, installed as `kubectl oidc-login`.
    Kubeconfig {
        /// NAME or KIND/NAME. Default: the tenant that holds -n, or the context's namespace.
        tenant: Option<String>,
        #[command(flatten)]
        options: crate::kubeconfig::LoginOptions,
    },
    /// Check manifests with no cluster. Exits 1 if any is invalid.
    #[command(mut_arg("paths", |paths| paths.required(true)))]
    Validate {
        #[command(flatten)]
        files: Files,
        /// The install's config.json. Default: the chart's defaults, with any provider.
        #[arg(long, value_name = "FILE")]
        config: Option<PathBuf>,
    },
    /// Show what applying or deleting would do, and write nothing.
    ///
    /// Exits 0 if nothing would change, 1 if something would, and 2 on a refusal or an error.
    #[command(mut_arg("paths", |paths| paths.required_unless_present("tenants")))]
    Plan {
        #[command(flatten)]
        files: Files,
        /// Plan a deletion, of what is named or of what the files hold.
        #[arg(long)]
        delete: bool,
        /// With --delete: NAME or KIND/NAME, of a tenant, a profile or a NamespaceRequest.
        #[arg(value_name = "TENANT", requires = "delete", conflicts_with = "paths")]
        tenants: Vec<String>,
        /// Plan `kubectl apply --server-side`.
        #[arg(long, conflicts_with = "delete")]
        server_side: bool,
        /// With --server-side: who applies.
        #[arg(long, default_value = "kubectl", value_name = "NAME", requires = "server_side")]
        field_manager: String,
        /// With --server-side: take over fields that another manager set.
        #[arg(long, requires = "server_side")]
        force_conflicts: bool,
    },
    /// List the Secrets that operators may reach in a namespace, and why.
    Secrets {
        /// Default: -n, or the context's namespace.
        #[arg(value_name = "NAMESPACE", value_parser = namespace)]
        target: Option<String>,
    },
    /// Check the install and the fleet. Exits 1 on a problem, and 2 if a check could not be made.
    Doctor {
        /// How long overdue a deletion must be to count as stuck.
        #[arg(long, default_value = "10m", value_name = "DURATION", value_parser = duration)]
        stuck_after: SignedDuration,
    },
    /// Stop a PlatformTenant: its pods are deleted, its credentials end, and its data is kept.
    Suspend {
        #[command(flatten)]
        args: crate::suspend::SuspensionArgs,
        /// Not now, but at this time, such as 2027-03-01T09:00:00Z, 2027-03-01 or 14d.
        #[arg(long, value_name = "TIME", value_parser = crate::suspend::future_time)]
        at: Option<Timestamp>,
    },
    /// Let a suspended PlatformTenant run again, with new credentials.
    Resume {
        #[command(flatten)]
        args: crate::suspend::SuspensionArgs,
        /// Suspend it again at this time, as to extend a trial.
        #[arg(long, value_name = "TIME", value_parser = crate::suspend::future_time)]
        until: Option<Timestamp>,
    },
    /// Make deleting a PlatformTenant keep its data, even if it has been deleted already.
    Retain {
        /// NAME, or nsreq/NAME for a NamespaceRequest.
        #[arg(value_name = "TENANT", required = true)]
        tenants: Vec<String>,
    },
    /// Let a held deletion go on, and destroy the tenant's data.
    ConfirmDelete {
        /// NAME, or nsreq/NAME for a NamespaceRequest.
        #[arg(value_name = "TENANT", required = true)]
        tenants: Vec<String>,
        /// Also end the grace period.
        #[arg(long)]
        now: bool,
    },
    /// List what retained tenants have kept, and since when.
    Retained {
        /// A tenant's name or slug. Default: all.
        #[arg(value_name = "NAME")]
        names: Vec<String>,
    },
    /// Undo a deletion: bring back a tenant that is waiting, held or retained.
    Restore {
        /// A tenant's name or slug.
        #[arg(value_name = "NAME", required = true)]
        names: Vec<String>,
        #[command(flatten)]
        options: crate::retained::RestoreOptions,
    },
    /// Destroy what a retained tenant has kept.
    Purge {
        /// The tenant's name or slug.
        name: String,
        /// Go ahead. Without this, it only shows what would be destroyed and exits 1.
        #[arg(long)]
        yes: bool,
        /// How long to wait until it is gone.
        #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
        timeout: SignedDuration,
    },
    /// Delete every tenant and keep all that it owns, before an uninstall.
    ///
    /// Owners and operators lose their access. It works with the controller down.
    Release {
        /// Go ahead. Without this, it only lists the tenants and exits 1.
        #[arg(long)]
        yes: bool,
        /// How long to wait for a running controller.
        #[arg(long, default_value = "5m", value_name = "DURATION", value_parser = duration)]
        timeout: SignedDuration,
    },
    /// Turn another operator's tenants into manifests, and write nothing.
    Import {
        #[command(subcommand)]
        product: crate::import::Product,
    },
    /// Print a shell's completion script for `kubectl-tenure`.
    ///
    /// To complete `kubectl tenure`, link this program into PATH as kubectl_complete-tenure.
    Completion { shell: clap_complete::Shell },
}

#[derive(Debug, Args)]
pub struct Files {
    /// A file, a directory, or - for standard input. It may be repeated.
    #[arg(short = 'f', long = "filename", value_name = "FILE", value_delimiter = ',')]
    pub paths: Vec<PathBuf>,
    /// Read directories to any depth.
    #[arg(short = 'R', long)]
    pub recursive: bool,
    /// Skip what matches in a directory, by name or by path, such as 'drafts' or 'apps/**/*.json'.
    /// It may be repeated.
    #[arg(long, value_name = "GLOB", value_parser = glob)]
    pub exclude: Vec<glob::Pattern>,
}

pub fn glob(text: &str) -> Result<glob::Pattern, glob::PatternError> {
    // A shell completes a directory as ./drafts/.
    glob::Pattern::new(text.trim_start_matches("./").trim_end_matches('/'))
}

fn namespace(text: &str) -> Result<String, &'static str> {
    let valid = tenure_shared::names::is_dns_label(text);
    valid.then(|| text.into()).ok_or("a namespace's name has up to 63 of a-z, 0-9 and hyphens")
}

pub fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    // As in kubectl, a bare number is seconds.
    let seconds = text.parse().map(SignedDuration::from_secs).ok();
    let parsed = seconds.or_else(|| text.parse().ok()).filter(|parsed| !parsed.is_negative());
    parsed.ok_or("write it like 30s, 5m or 1h")
}
