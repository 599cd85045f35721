//! Scenes reach the engine only as a user's program could, and their files import one way.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use quote::ToTokens;
use syn::{ImplItem, Item, UseTree, Visibility};

use crate::support::in_repository;

/// The folders that are above the boundary.
const ABOVE: [&str; 2] = ["scene", "output"];
/// What they may use beyond the public interface: each other, files, the arrays that are read and written, and errors.
const BESIDE_THE_ENGINE: [&str; 5] = ["scene", "output", "io", "array", "error"];
/// Private functions and methods that only build a message, or say where it points.
const FOR_MESSAGES: [&str; 7] = ["at", "diverged", "invalid", "place", "quoted", "unknown", "with_help"];
/// The other folders whose files import one way.
const WITHOUT_CIRCLES: [&str; 10] =
    ["sim", "batch", "gradient", "ecs", "plan", "expr", "passes", "exec", "ops", "program"];

type ModulePath = Vec<String>;

/// The items of each source file of the library.
fn modules() -> BTreeMap<ModulePath, Vec<Item>> {
    fn add(path: &Path, parent: &[String], all: &mut BTreeMap<ModulePath, Vec<Item>>) {
        let name = path.file_stem().unwrap().display().to_string();
        let module = if name == "mod" { parent.to_vec() } else { [parent, &[name]].concat() };
        if let Ok(entries) = path.read_dir() {
            entries.for_each(|entry| add(&entry.unwrap().path(), &module, all));
        } else if path.extension() == Some("rs".as_ref()) {
            all.insert(module, syn::parse_file(&std::fs::read_to_string(path).unwrap()).unwrap().items);
        }
    }
    let mut all = BTreeMap::new();
    in_repository("engine/src").read_dir().unwrap().for_each(|entry| add(&entry.unwrap().path(), &[], &mut all));
    all.retain(|module, _| module[0] != "bin");
    all
}

/// Each path that a `use` names, from the crate's root if it starts there or in `module`.
fn paths(tree: &UseTree, start: &[String], module: &[String]) -> Vec<ModulePath> {
    let end_with = |name: String| vec![[start, &[name]].concat()];
    match tree {
        UseTree::Path(step) => {
            let base = if start.is_empty() { module } else { start };
            let next = match step.ident.to_string().as_str() {
                "crate" => Vec::new(),
                "self" => base.to_vec(),
                "super" => base[..base.len() - 1].to_vec(),
                name => [start, &[name.to_string()]].concat(),
            };
            paths(&step.tree, &next, module)
        }
        UseTree::Group(group) => group.items.iter().flat_map(|item| paths(item, start, module)).collect(),
        UseTree::Name(name) => end_with(name.ident.to_string()),
        UseTree::Rename(name) => end_with(name.ident.to_string()),
        UseTree::Glob(_) => end_with("*".to_string()),
    }
}

/// What a file imports for itself, or else what it re-exports.
fn uses(module: &[String], items: &[Item], are_exports: bool) -> Vec<ModulePath> {
    let trees = items.iter().filter_map(|item| match item {
        Item::Use(it) if matches!(it.vis, Visibility::Inherited) != are_exports => Some(&it.tree),
        _ => None,
    });
    trees.flat_map(|tree| paths(tree, &[], module)).collect()
}

/// The tokens of all but the `use`s, with a space after each.
fn code(items: &[Item]) -> String {
    let others = items.iter().filter(|item| !matches!(item, Item::Use(_)));
    others.map(|item| item.to_token_stream().to_string() + " ").collect()
}

fn first_word(text: &str) -> String {
    text.trim_start().chars().take_while(|&letter| letter.is_alphanumeric() || letter == '_').collect()
}

/// The type, the name and the visibility of each method.
fn methods(items: &[Item]) -> Vec<(String, String, &Visibility)> {
    let blocks = items.iter().filter_map(|item| if let Item::Impl(block) = item { Some(block) } else { None });
    let mut methods = Vec::new();
    for block in blocks {
        let owner = first_word(&block.self_ty.to_token_stream().to_string());
        for item in &block.items {
            if let ImplItem::Fn(method) = item {
                methods.push((owner.clone(), method.sig.ident.to_string(), &method.vis));
            }
        }
    }
    methods
}

fn is_above(module: &[String]) -> bool {
    ABOVE.contains(&&*module[0])
}

#[test]
fn scenes_and_outputs_name_only_what_the_library_exports() {
    let modules = modules();
    let exports = uses(&[], &modules[&vec!["lib".to_string()]], true);
    let is_engine =
        |name: &String| modules.contains_key(std::slice::from_ref(name)) && !BESIDE_THE_ENGINE.contains(&&**name);
    let mut count = 0;
    for (module, items) in modules.iter().filter(|(module, _)| is_above(module)) {
        let mut named = [uses(module, items, false), uses(module, items, true)].concat();
        let inline = |rest: &str| rest.split("::").take(2).map(first_word).collect();
        named.extend(code(items).split("crate :: ").skip(1).map(inline));
        for path in named.iter().filter(|path| is_engine(&path[0])) {
            let is_allowed = exports.contains(path) || FOR_MESSAGES.contains(&&*path[path.len() - 1]);
            assert!(is_allowed, "{} names {}, which is private", module.join("::"), path.join("::"));
            count += 1;
        }
    }
    assert!(count > 20, "the imports were not found");
}

/// Only scenes and outputs are above `sim`, so the compiler then keeps them out of all that is private there.
#[test]
fn simulations_show_the_crate_no_more_than_they_show_a_user() {
    let modules = modules();
    let files: Vec<_> = modules.iter().filter(|(module, _)| module[0] == "sim").collect();
    assert!(files.len() > 10, "the files were not found");
    for (module, items) in files {
        let text: String = items.iter().map(|item| item.to_token_stream().to_string()).collect();
        assert!(!text.contains("pub (crate)"), "{} has something that is `pub(crate)`", module.join("::"));
    }
}

/// This covers the public types below `sim`. It goes by names, so it misses a private method that is called like one that scenes may use.
#[test]
fn scenes_and_outputs_call_no_private_method_of_the_engine() {
    let modules = modules();
    let exports = uses(&[], &modules[&vec!["lib".to_string()]], true);
    let mut private = BTreeSet::new();
    let mut allowed = BTreeSet::from(FOR_MESSAGES.map(String::from));
    for (module, items) in &modules {
        for (owner, name, visibility) in methods(items) {
            let export = exports.iter().find(|path| path.last() == Some(&owner));
            match visibility {
                _ if BESIDE_THE_ENGINE.contains(&&*module[0]) => _ = allowed.insert(name),
                _ if export.is_none() => {}
                Visibility::Public(_) => _ = allowed.insert(name),
                Visibility::Restricted(scope) if scope.path.is_ident("crate") => _ = private.insert((owner, name)),
                _ => {}
            }
        }
    }
    private.retain(|(_, name)| !allowed.contains(name));
    assert!(private.iter().any(|(owner, _)| owner == "Device"), "the private methods were not found");
    for (module, items) in modules.iter().filter(|(module, _)| is_above(module)) {
        let code = code(items);
        for (owner, name) in &private {
            let is_called = code.contains(&format!(". {name} (")) || code.contains(&format!("{owner} :: {name} "));
            assert!(!is_called, "{} calls `{owner}::{name}`, which is private", module.join("::"));
        }
    }
}

/// The file that defines what a path names, through any re-exports.
fn file_of(path: &[String], modules: &BTreeMap<ModulePath, Vec<Item>>) -> Option<ModulePath> {
    let (file, items) = (1..=path.len()).rev().find_map(|len| modules.get_key_value(&path[..len]))?;
    let export = uses(file, items, true).into_iter().find(|export| export.last() == path.get(file.len()));
    match export {
        Some(export) if export.starts_with(file) => file_of(&export, modules),
        Some(export) if modules.contains_key(&[&file[..], &export[..1]].concat()) => {
            file_of(&[&file[..], &export].concat(), modules)
        }
        _ => Some(file.clone()),
    }
}

#[test]
fn the_files_above_the_devices_import_in_no_circle() {
    let modules = modules();
    let mut imports = BTreeMap::new();
    for (module, items) in
        modules.iter().filter(|(module, _)| is_above(module) || WITHOUT_CIRCLES.contains(&&*module[0]))
    {
        let imported = uses(module, items, false);
        // A file names its own submodules with no prefix, in a `use` or in its code.
        let code = code(items);
        let is_named =
            |name: &String| code.contains(&format!(" {name} :: ")) || imported.iter().any(|it| it[0] == *name);
        let children = modules.keys().filter(|it| it[..it.len() - 1] == module[..] && is_named(&it[it.len() - 1]));
        let mut files: Vec<ModulePath> =
            imported.iter().filter_map(|path| file_of(path, &modules)).chain(children.cloned()).collect();
        files.retain(|file| file != module);
        imports.insert(module.clone(), files);
    }
    assert!(imports.values().flatten().filter(|file| imports.contains_key(*file)).count() > 50);
    // A file that imports none of the rest, or that none of them imports, is in no circle.
    while let Some((leaf, _)) = imports.iter().find(|(module, files)| {
        !files.iter().any(|it| imports.contains_key(it)) || !imports.values().flatten().any(|it| it == *module)
    }) {
        imports.remove(&leaf.clone());
    }
    assert!(
        imports.is_empty(),
        "there is a circle among {:?}",
        imports.keys().map(|it| it.join("::")).collect::<Vec<_>>()
    );
}
