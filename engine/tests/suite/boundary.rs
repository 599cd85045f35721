//! Scenes reach the engine only as a user's program could.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use quote::ToTokens;
use syn::{ImplItem, ImplItemFn, Item, UseTree, Visibility};

use crate::support::in_repository;
use crate::surface::is_hidden;

/// The folders that are above the boundary.
const ABOVE: [&str; 2] = ["scene", "output"];
/// What they may use beyond the public interface: each other, files, the arrays that are read and written, and errors.
const BESIDE_THE_ENGINE: [&str; 5] = ["scene", "output", "io", "array", "error"];
/// Private functions and methods that only build a message, or say where it points.
const FOR_MESSAGES: [&str; 7] = ["at", "diverged", "invalid", "location", "quoted", "unknown", "with_help"];

/// Each method that is `#[doc(hidden)]`, and the documented one with which a program does the same job.
const HIDDEN: [(&str, &str); 28] = [
    ("AnyArray::save_npy_in", "AnyArray::save_npy"),
    ("Batch::ideal_size", "Sweep::run"),
    ("Batch::value_in", "Batch::eval_in"),
    ("Checkpoint::skip_parameter", "Scene::restore"),
    ("Device::gather_among_shards", "Sweep::run"),
    ("Device::unsharded", "Sweep::run"),
    ("Expression::is_weakly_typed", "Simulation::prepare_as"),
    ("Scene::parameter_text", "Run::carry_over"),
    ("Simulation::array_names", "Simulation::arrays"),
    ("Simulation::defer_compilation", "Scene::objective"),
    ("Simulation::eval_shape", "Scene::insert_filled"),
    ("Simulation::into_differentiable_with", "Scene::differentiable"),
    ("Simulation::into_objective_with", "Scene::objective"),
    ("Simulation::is_weakly_typed", "Scene::set"),
    ("Simulation::load_like", "Check::equals_file"),
    ("Simulation::meshes", "Simulation::mesh"),
    ("Simulation::prepare_array", "Simulation::array"),
    ("Simulation::prepare_column", "Output::column"),
    ("Simulation::sharded_value", "Simulation::value"),
    ("Simulation::varies", "Preview::new"),
    ("Simulation::warner", "Simulation::warn"),
    ("Value::as_array", "Simulation::eval"),
    ("Value::as_literal", "Simulation::eval_as"),
    ("Value::in_entity", "Op::on"),
    ("Value::names_read", "Scene::define"),
    ("Value::names_read_by_element", "Op::keep"),
    ("Value::text", "Output::with"),
    ("Value::texts", "Output::with"),
];

type ModulePath = Vec<String>;

/// The items of each source file of a crate, apart from those of its binaries.
fn modules_in(folder: &str) -> BTreeMap<ModulePath, Vec<Item>> {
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
    let paths = in_repository(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| !path.ends_with("bin")).for_each(|path| add(&path, &[], &mut all));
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

/// Each method, after its type and its name.
fn methods(items: &[Item]) -> Vec<(String, String, &ImplItemFn)> {
    let blocks = items.iter().filter_map(|item| if let Item::Impl(block) = item { Some(block) } else { None });
    let mut methods = Vec::new();
    for block in blocks {
        let owner = first_word(&block.self_ty.to_token_stream().to_string());
        for item in &block.items {
            if let ImplItem::Fn(method) = item {
                methods.push((owner.clone(), method.sig.ident.to_string(), method));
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
    let modules = modules_in("engine/src");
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
    let files = modules_in("engine/src/sim");
    assert!(files.len() > 10, "the files were not found");
    for (module, items) in files {
        let text: String = items.iter().map(|item| item.to_token_stream().to_string()).collect();
        assert!(!text.contains("pub (crate)"), "sim::{} has something that is `pub(crate)`", module.join("::"));
    }
}

/// This covers the public types below `sim`. It goes by names, so it misses a private method that is called like one
/// that scenes may use.
#[test]
fn scenes_and_outputs_call_no_private_method_of_the_engine() {
    let modules = modules_in("engine/src");
    let exports = uses(&[], &modules[&vec!["lib".to_string()]], true);
    let mut private = BTreeSet::new();
    let mut allowed = BTreeSet::from(FOR_MESSAGES.map(String::from));
    for (module, items) in &modules {
        for (owner, name, method) in methods(items) {
            let export = exports.iter().find(|path| path.last() == Some(&owner));
            match &method.vis {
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

#[test]
fn each_hidden_method_has_a_documented_alternative() {
    let modules = modules_in("engine/src");
    let mut hidden = BTreeSet::new();
    let mut documented = BTreeSet::new();
    for (owner, name, method) in modules.values().flat_map(|items| methods(items)) {
        if matches!(method.vis, Visibility::Public(_)) {
            let list = if is_hidden(&method.attrs) { &mut hidden } else { &mut documented };
            list.insert(format!("{owner}::{name}"));
        }
    }
    assert_eq!(Vec::from_iter(hidden), HIDDEN.map(|(method, _)| method));
    for (method, alternative) in HIDDEN {
        assert!(documented.contains(alternative), "`{alternative}`, which stands in for `{method}`, is not documented");
    }
}
