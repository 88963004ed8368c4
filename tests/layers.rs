//! The direction of imports, as `docs/architecture.md` states it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::harness::repository;

/// A folder, and its parts in order. Each part imports only those before it, so there is no circle.
const LAYERS: [(&str, &str); 4] = [
    (
        "",
        "base syntax ir assemble emit engine timing device runner tools editor render playground api cuda cli embed",
    ),
    ("engine", "costs results memory compile warp exec schedule"),
    ("cuda", "toolchain transport runtime"),
    ("cli", "io flags running commands"),
];

/// A module's path from the crate's root, such as `["engine", "exec", "calls"]`.
type Module = Vec<String>;

/// Each file, with the paths that it names. Tests may use any layer, and are left out.
fn imports(folder: &str) -> BTreeMap<Module, BTreeSet<Module>> {
    let root = repository(folder);
    let mut all = BTreeMap::new();
    for entry in walkdir::WalkDir::new(&root) {
        let path = entry.unwrap().into_path();
        let is_left_out = ["lib.rs", "main.rs", "tests.rs"].iter().any(|it| path.ends_with(it));
        if path.extension().is_some_and(|ending| ending == "rs") && !is_left_out {
            let module = module_of(path.strip_prefix(&root).unwrap());
            let text = std::fs::read_to_string(&path).unwrap();
            let paths = paths_in(text.split("#[cfg(test)]\nmod tests {").next().unwrap(), &module);
            all.insert(module, paths);
        }
    }
    all
}

fn module_of(file: &Path) -> Module {
    let file = file.with_extension("");
    file.iter().map(|part| part.to_str().unwrap().to_owned()).filter(|it| it != "mod").collect()
}

/// Every `crate::` and `super::` path in the code of `module`, with its braces opened.
fn paths_in(text: &str, module: &[String]) -> BTreeSet<Module> {
    let code: Vec<_> = text.lines().filter_map(|line| line.split("//").next()).collect();
    let code = code.join(" ");
    let mut paths = BTreeSet::new();
    for (at, _) in code.match_indices("crate::").chain(code.match_indices("super::")) {
        if code[..at].ends_with("::") || code[..at].ends_with("(in ") {
            continue;
        }
        let rest = &code[at..];
        let end = rest.find(|it: char| !it.is_alphanumeric() && !"_:".contains(it)).unwrap();
        let (stem, after) = rest.split_at(end);
        let list = after.strip_prefix('{').map_or("", |list| list.split('}').next().unwrap());
        for last in list.split(',') {
            let mut path = module.to_vec();
            for part in stem.split("::").chain(last.trim().split("::")) {
                match part {
                    "crate" => path.clear(),
                    "super" => drop(path.pop()),
                    "" | "self" => {}
                    name => path.push(name.into()),
                }
            }
            paths.insert(path);
        }
    }
    paths
}

#[test]
fn each_layer_imports_only_those_before_it() {
    let mut wrong = Vec::new();
    let mut count = 0;
    for (module, paths) in imports("src") {
        for (folder, order) in LAYERS {
            let part_of = |path: &Module| match &path[..] {
                [part, ..] if folder.is_empty() => Some(part.clone()),
                [first, part, ..] if first == folder => Some(part.clone()),
                _ => None,
            };
            let rank = |part: &str| order.split(' ').position(|it| it == part);
            let Some(own) = part_of(&module) else { continue };
            if rank(&own).is_none() {
                wrong.push(format!("`{own}` has no place among the layers"));
            }
            for other in paths.iter().filter_map(part_of) {
                count += 1;
                // A name that the folder's own `mod.rs` exports could hide any part.
                if rank(&other).is_none_or(|other| Some(other) > rank(&own)) {
                    wrong.push(format!("{} imports `{other}`", module.join("::")));
                }
            }
        }
    }
    assert!(count > 500, "only {count} imports were found");
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for folder in ["src", "isa/src"] {
        assert_eq!(caught_in_circles(&imports(folder)), [""; 0], "in {folder}");
    }
}

/// The files that are in a circle, or need one that is.
fn caught_in_circles(files: &BTreeMap<Module, BTreeSet<Module>>) -> Vec<String> {
    let file_of = |path: &Module| {
        (1..=path.len()).rev().map(|end| path[..end].to_vec()).find(|it| files.contains_key(it))
    };
    let mut needs: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
    for (file, paths) in files {
        needs.insert(file, paths.iter().filter_map(file_of).filter(|it| it != file).collect());
    }
    // Elsewhere, a folder's files may use the types in its `mod.rs`. In the engine they may not.
    for (folder, needed) in needs.iter_mut().filter(|(folder, _)| folder[0] == "engine") {
        needed.extend(files.keys().filter(|it| it[..it.len() - 1] == folder[..]).cloned());
    }
    // Files that need none of those that are left can go.
    while let Some(&free) =
        needs.keys().find(|&&file| needs[file].iter().all(|other| !needs.contains_key(other)))
    {
        needs.remove(free);
    }
    needs.keys().map(|it| it.join("::")).collect()
}
