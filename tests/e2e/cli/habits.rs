//! What a kubectl user takes for granted: flags, files, pipes, colour and completion.

use std::os::unix::fs::symlink;

use serde_json::json;
use tenure_tests::shared;

use super::*;
use crate::objects::*;

#[test]
fn files_directories_and_standard_input_are_read_alike() {
    let (plugin, dir) = (Plugin::offline(), tempfile::tempdir().unwrap());
    let write = |name: &str, text: String| std::fs::write(dir.path().join(name), text).unwrap();
    std::fs::create_dir(dir.path().join("deeper")).unwrap();
    let saved = "\u{feff}# Acme\r\n---\r\n---\r\napiVersion: tenure.dev/v1alpha1\r\nkind: PlatformTenant\r\n\
        metadata: {name: acme}\r\nspec: {quota: {hard: {pods: 40}}}\r\n---\r\napiVersion: v1\r\nkind: ConfigMap\r\n";
    write("a.yml", saved.into());
    write("README.md", "# Not a manifest: [".into());
    write("deeper/b.json", list([tenant("other", json!({"slug": "acme"}))]).to_string());
    let dir = dir.path().display();

    let clean = "No problems in 1 object; 1 of other kinds skipped.";
    plugin.feed("validate", saved).exits(0).says(clean).says("These checks need a cluster");
    plugin.run(format!("validate -f {dir}")).exits(0).says(clean);
    (plugin.run(format!("validate -R -f {dir}")).exits(1))
        .says(format!("{dir}/deeper/b.json:1: document 1, item 1, PlatformTenant other"))
        .says(r#"spec.slug: "acme" is taken by PlatformTenant acme"#);
    plugin.run(format!("validate -f {dir}/absent.yaml")).exits(2).says("absent.yaml: No such file");
    plugin.feed("validate", "# nothing\n").exits(2).says("the files hold no objects");
    plugin.run("validate").exits(2).says("--filename");
}

#[test]
fn output_suits_a_pipe() {
    let validate = |program: Program| {
        let example = tenure_tests::in_repository("manifests/examples/full");
        program.args(["validate", "-f"]).arg(example).command()
    };
    let is_coloured = |program| validate(program).output().unwrap().stdout.contains(&0x1b);
    assert!(!is_coloured(Plugin::offline().0));
    assert!(is_coloured(Plugin::offline().0.env("CLICOLOR_FORCE", "1")));

    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let unread = validate(Plugin::offline().0).stdout(writer).output().unwrap();
    assert!(unread.status.success() && unread.stderr.is_empty(), "{unread:?}");

    let misspelt = tenant("acme", json!({"qouta": {}}));
    let [json, yaml] =
        ["json", "yaml"].map(|it| Plugin::offline().feed(["validate", "-o", it], &misspelt));
    let report = json.exits(1).json();
    assert_eq!(report["problems"][0]["field"], "spec.qouta");
    assert_eq!(report["problems"][0]["remedy"], "write quota");
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml.stdout).unwrap(), report);
}

#[test]
fn the_cluster_is_chosen_by_kubeconfig_and_context() {
    let (sandbox, plugin) = (shared(), Plugin::offline());
    let kubeconfig = sandbox.dir().join("kubeconfig");
    let get = format!("get -l absent --kubeconfig {}", kubeconfig.display());
    let context = sandbox.kubectl.run("config current-context");
    plugin.run("get").exits(2).says("set KUBECONFIG or --kubeconfig");
    plugin.run(format!("{get} --context {context}")).exits(0).says("No tenants found.");
    let listed = format!("/nonexistent:{}", kubeconfig.display());
    Plugin::with(Path::new(&listed)).run("get -l absent").exits(0).says("No tenants found.");
    plugin.run(format!("{get} --context elsewhere")).exits(2).says("context: elsewhere");
    plugin.run(format!("{get} --as nobody")).exits(2).says("forbidden").omits("No tenants");
    (Plugin::of(sandbox).run("doctor --tenure-namespace default").exits(2))
        .says("Tenure is not installed in namespace default");
}

#[test]
fn a_bad_kubeconfig_does_not_show_its_credentials() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let plugin = Plugin::with(file.path());
    std::fs::write(&file, "users:\n- name: a\n  user: {token: hunter2\nclusters: 1").unwrap();
    plugin.run("get").exits(2).says("the kubeconfig cannot be read at line").omits("hunter2");

    let mut config = shared().kubectl.run("config view --raw -o json").parse::<Value>().unwrap();
    for script in ["echo hunter2", "echo hunter2; exit 1"] {
        config["users"][0]["user"] = json!({"exec": {
            "apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", script],
        }});
        std::fs::write(&file, config.to_string()).unwrap();
        plugin.run("get").exits(2).says("credential plugin failed").omits("hunter2");
    }
}

#[test]
fn kubectl_completes_commands_and_tenants() {
    let (sandbox, dir) = (shared(), tempfile::tempdir().unwrap());
    let name = tenure_tests::unique("typed");
    sandbox.kubectl.apply(tenant(&name, json!({})));
    let completer = dir.path().join("kubectl_complete-tenure");
    symlink(tools::built("kubectl-tenure").unwrap(), completer).unwrap();
    let mut folders = path();
    folders.extend([":".as_ref(), dir.path().as_os_str()]);
    let kubectl =
        kubectl().env("PATH", folders).env("KUBECONFIG", sandbox.dir().join("kubeconfig"));
    let completing = Plugin(kubectl.args(["__complete", "tenure"]));
    completing.run("conf").says("confirm-delete\n:4");
    completing.run(["describe", &name[..name.len() - 1]]).says(format!("{name}\n"));
    Plugin::offline().run("completion bash").exits(0).says("complete -F").says("confirm-delete");
}
