//! The Dockerfile and `make image` describe one image. `make field` runs it.

use serde_json::{Value, json};
use tenure_tests::tools;

use super::{parse, read};

/// The value of a Dockerfile's `NAME="VALUE" NAME=VALUE`, in which no value has a space.
fn pairs(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(name, value)| (name, value.trim_matches('"')))
}

#[test]
fn the_dockerfile_gives_the_files_and_settings_of_make_image() {
    let dockerfile = read("Dockerfile");
    let (build, image) = dockerfile.split_once("\nFROM scratch\n").unwrap();
    let (mut settings, mut copies) = (json!({}), Vec::new());
    for line in image.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.split_once(' ').unwrap() {
            ("COPY", what) => copies.push(what),
            ("USER", user) => settings["User"] = user.into(),
            ("CMD", words) => settings["Cmd"] = serde_json::from_str(words).unwrap(),
            ("LABEL", labels) => settings["Labels"] = Value::from_iter(pairs(labels)),
            ("ENV", env) => settings["Env"] = pairs(env).map(|(k, v)| format!("{k}={v}")).collect(),
            _ => panic!("`make image` has no counterpart of: {line}"),
        }
    }
    assert_eq!(settings, parse("image/config.json"));
    assert_eq!(copies, ["--from=build /rootfs /"]);
    let writers: Vec<_> = build.lines().filter(|line| line.contains(" /rootfs")).collect();
    assert_eq!(writers, ["    && image/rootfs.sh target/release /rootfs"]);
}

#[test]
fn the_dockerfile_and_make_image_build_the_same_binaries_with_the_same_node() {
    let binaries = |path| {
        let text = read(path);
        let line = text.lines().find(|line| {
            line.contains("--bin tenure-webhook --bin tenure-controller --bin tenure-")
        });
        let words = line.unwrap_or_else(|| panic!("{path} builds none")).split(' ');
        Vec::from_iter(words.filter_map(|word| word.strip_prefix("tenure-")).map(String::from))
    };
    let built = binaries("Makefile");
    assert_eq!(built, binaries("Dockerfile"));
    assert!(read("image/rootfs.sh").contains(&format!("tenure-{{{}}}", built.join(","))));
    let node = tools::NODE.version();
    assert!(read("Dockerfile").starts_with(&format!("FROM node:{node}-")));
    assert!(read(".github/workflows/release.yaml").contains(&format!("node-version: {node}\n")));
}
