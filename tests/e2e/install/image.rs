//! The Dockerfile and `make image` describe one image. `make field` runs it.

use serde_json::{Value, json};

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
