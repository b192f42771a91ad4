//! Shell completion: scripts for `kubectl-tenure`, and kubectl's protocol for `kubectl tenure`.

use std::path::Path;

use anyhow::Result;
use clap::{Arg, CommandFactory, FromArgMatches};
use tenure_shared::{names::is_dns_subdomain, tenant::TenantKind};

use crate::{
    args::{Cli, Connection},
    cluster::{Cluster, OrCannot, is_forbidden},
    find::Search,
    output::{Exit, print},
    reference::Kind,
    shares::Share,
};

/// The name under which kubectl looks for a plugin's completer.
const COMPLETER: &str = "kubectl_complete-tenure";
/// Cobra's directives: let the shell offer files, or not.
const FILES: &str = ":0\n";
const NO_FILES: &str = ":4\n";

pub fn script(shell: clap_complete::Shell) -> Result<Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "kubectl-tenure", &mut script);
    print(&String::from_utf8(script)?).map(|()| Exit::Clean)
}

/// The words typed so far, if kubectl is asking for completions.
pub fn words() -> Option<Vec<String>> {
    let mut args = std::env::args_os();
    let is_asked = Path::new(&args.next()?).file_stem()? == COMPLETER;
    is_asked.then(|| args.map(|arg| arg.to_string_lossy().into_owned()).collect())
}

#[derive(Debug, PartialEq)]
enum Offer {
    Words(Vec<String>),
    Names(Kind),
    Files,
}

pub async fn answer(words: &[String]) -> Result<Exit> {
    let (partial, typed) = words.split_last().map_or(("", words), |(last, rest)| (last, rest));
    let mut offered = match offer(typed, partial) {
        Offer::Files => return print(FILES).map(|()| Exit::Clean),
        Offer::Words(words) => words,
        Offer::Names(kind) => names(typed, kind).await?,
    };
    offered.retain(|word| word.starts_with(partial));
    offered.push(NO_FILES.into());
    print(&offered.join("\n")).map(|()| Exit::Clean)
}

fn offer(typed: &[String], partial: &str) -> Offer {
    let mut root = Cli::command();
    root.build();
    let command = typed.iter().fold(&root, |it, word| it.find_subcommand(word).unwrap_or(it));
    let is_called = |arg: &Arg, word: &str| {
        let (long, short) = (arg.get_long(), arg.get_short());
        long.is_some_and(|long| word == format!("--{long}"))
            || short.is_some_and(|short| word == format!("-{short}"))
    };
    let awaits_value = |arg: &&Arg| {
        arg.get_action().takes_values() && typed.last().is_some_and(|word| is_called(arg, word))
    };
    let arg = match command.get_arguments().find(awaits_value) {
        None if partial.starts_with('-') => {
            let flags = command.get_arguments().filter_map(Arg::get_long);
            return Offer::Words(flags.map(|flag| format!("--{flag}")).collect());
        }
        flag => flag.or(command.get_positionals().next()),
    };
    let Some(arg) = arg else {
        return Offer::Words(command.get_subcommands().map(|it| it.get_name().into()).collect());
    };
    match arg.get_value_names().and_then(<[_]>::first).map(|name| name.as_str()) {
        Some("FILE") => Offer::Files,
        Some("TENANT") => Offer::Names(Kind::Tenant(TenantKind::PlatformTenant)),
        Some("NAMESPACE") => Offer::Names(Kind::Namespace),
        _ => {
            Offer::Words(arg.get_possible_values().iter().map(|it| it.get_name().into()).collect())
        }
    }
}

async fn names(typed: &[String], mut kind: Kind) -> Result<Vec<String>> {
    // The line is unfinished, but its --context and the like count.
    let line = std::iter::once(COMPLETER).chain(typed.iter().map(String::as_str));
    let matches = Cli::command().ignore_errors(true).try_get_matches_from(line)?;
    let cluster = Cluster::connect(&Connection::from_arg_matches(&matches)?).await?;
    let takes_namespaced = matches!(
        matches.subcommand_name(),
        Some("get" | "describe" | "access" | "kubeconfig" | "plan")
    );
    if kind != Kind::Namespace && takes_namespaced && cluster.chosen_namespace.is_some() {
        kind = Kind::Tenant(TenantKind::NamespaceTenant);
    }
    let api = cluster
        .api(&kind.api_resource(), if kind.is_namespaced() { cluster.namespace() } else { "" });
    match api.list_metadata(&Default::default()).await.or_cannot("list the names") {
        Err(error) if is_forbidden(&error) => Ok(of_member(&cluster, kind).await),
        listed => Ok(listed?.into_iter().filter_map(|object| object.metadata.name).collect()),
    }
}

async fn of_member(cluster: &Cluster, kind: Kind) -> Vec<String> {
    let tenants = Search::run(cluster, None).await.tenants.into_values().map(|it| it.tenant);
    let mut names: Vec<_> = match kind {
        Kind::Namespace => {
            let shares = tenants.flat_map(|tenant| Share::all(&tenant));
            shares.filter(|it| !it.left).map(|it| it.namespace).collect()
        }
        _ => tenants.filter(|it| Kind::Tenant(it.key.kind) == kind).map(|it| it.key.name).collect(),
    };
    // These come from annotations, and go to a shell.
    names.retain(|name| is_dns_subdomain(name));
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_position_offers_what_fits_there() {
        let offer = |line: &str, partial| {
            offer(&line.split_whitespace().map(String::from).collect::<Vec<_>>(), partial)
        };
        let has = |offer, word: &str| matches!(offer, Offer::Words(words) if words.iter().any(|it| it == word));
        assert!(has(offer("", ""), "confirm-delete"));
        assert!(has(offer("plan", "--"), "--delete") && has(offer("plan", "--"), "--context"));
        assert!(has(offer("get -o", ""), "yaml"));
        assert_eq!(offer("validate -f", ""), Offer::Files);
        assert!(has(offer("kubeconfig", "--"), "--oidc-client-id"));
        assert!(has(offer("import", ""), "capsule"));
        assert_eq!(offer("import capsule -f", ""), Offer::Files);
        assert_eq!(offer("access", ""), offer("describe", ""));
        assert_eq!(offer("get -n", ""), Offer::Names(Kind::Namespace));
        assert_eq!(
            offer("plan --delete", "a"),
            Offer::Names(Kind::Tenant(TenantKind::PlatformTenant))
        );
    }
}
