//! No two of the controller's modules import each other, directly or through others.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

type Module = Vec<String>;

/// Each module's source, without its tests and comments.
fn read(folder: &Path, module: &Module, sources: &mut BTreeMap<Module, String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_string_lossy().into_owned();
        let inner = [&module[..], std::slice::from_ref(&name)].concat();
        if path.is_dir() {
            read(&path, &inner, sources);
        } else if !["main", "layering"].contains(&&*name) {
            let text = std::fs::read_to_string(&path).unwrap();
            // Only tests and their fixtures are inline modules, and they come last.
            let is_inline_module = |line: &str| line.contains("mod ") && line.ends_with(" {");
            let code = text.lines().take_while(|line| !is_inline_module(line));
            let code = code.filter(|line| !line.trim_start().starts_with("//"));
            let is_root = ["mod", "lib"].contains(&&*name);
            sources.insert(
                if is_root { module.clone() } else { inner },
                code.collect::<Vec<_>>().join("\n"),
            );
        }
    }
}

/// Every path in `source`, with `a::{b, c}` spelled out.
fn paths(source: &str) -> Vec<Module> {
    let spaced = source.replace("::{", " :: ( ").replace("::", " :: ");
    let spaced = spaced.replace('}', " } ").replace(['<', '>', '&', ',', ';'], " , ");
    let (mut found, mut prefixes, mut path) = (Vec::new(), Vec::<Module>::new(), Module::new());
    let mut continues = false;
    for word in spaced.split_whitespace() {
        match word {
            "::" => continues = true,
            "(" if continues => {
                prefixes.push(std::mem::take(&mut path));
                continues = false;
            }
            _ if std::mem::take(&mut continues) => path.push(word.into()),
            _ => {
                found.push(std::mem::take(&mut path));
                match word {
                    "}" => drop(prefixes.pop()),
                    "," => {}
                    _ => {
                        let name =
                            word.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
                        path = [prefixes.last().map_or(&[][..], |it| it), &[name.into()]].concat();
                    }
                }
            }
        }
    }
    found.into_iter().chain([path]).filter(|path| path.len() > 1).collect()
}

/// The other modules that `module` names.
fn imports(module: &Module, sources: &BTreeMap<Module, String>) -> BTreeSet<Module> {
    let resolve = |path: Module| {
        let mut target = module.clone();
        for word in path {
            match &*word {
                "crate" => target.clear(),
                "super" => drop(target.pop()),
                "self" => {}
                _ if sources.contains_key(&[&target[..], std::slice::from_ref(&word)].concat()) => {
                    target.push(word)
                }
                _ => break,
            }
        }
        target
    };
    paths(&sources[module]).into_iter().map(resolve).filter(|target| target != module).collect()
}

/// What is left once the modules that import nothing are peeled off, again and again.
fn in_a_circle(sources: &BTreeMap<Module, String>) -> Vec<Module> {
    let mut left: BTreeMap<_, _> =
        sources.keys().map(|it| (it.clone(), imports(it, sources))).collect();
    while let Some(leaf) =
        left.keys().find(|it| left[*it].iter().all(|other| !left.contains_key(other)))
    {
        left.remove(&leaf.clone());
    }
    left.into_keys().collect()
}

#[test]
fn no_modules_import_each_other_in_a_circle() {
    let mut sources = BTreeMap::new();
    read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &Module::new(), &mut sources);
    assert_eq!(in_a_circle(&sources), Vec::<Module>::new());

    let queue = vec!["runtime".to_owned(), "queue".to_owned()];
    sources
        .get_mut(&queue)
        .unwrap()
        .push_str("\nuse crate::{runtime::metrics, tenant::{gauges, reconcile::Reconciler}};");
    assert!(in_a_circle(&sources).contains(&queue));
}
