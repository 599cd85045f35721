//! Imports run one way: between the files of each crate, and between its folders.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::{ItemUse, UseTree, Visibility};

use crate::support::in_repository;

/// The folder of each crate, and the stem of its root file.
const CRATES: [(&str, &str); 7] = [
    ("engine/src", "lib"),
    ("engine/src/bin/weft", "command"),
    ("engine/bevy/src", "lib"),
    ("engine/python/src", "lib"),
    ("engine/numerics/src", "lib"),
    ("kernels/src", "lib"),
    ("kernels/macros/src", "lib"),
];

type ModulePath = Vec<String>;
/// A path as it is written, perhaps with `crate` or `super` in it.
type Written = Vec<String>;
type Graph = BTreeMap<ModulePath, BTreeSet<ModulePath>>;

struct File {
    /// By the names that they bring in, re-exports included.
    imports: Vec<(String, Written)>,
    /// The imports that it depends on, and the paths that its code spells out.
    dependencies: Vec<Written>,
}

impl File {
    /// A file does not depend on what it only passes on, whether to other folders or to its own children.
    fn new(text: &str, has_children: bool) -> File {
        let (uses, code) = uses_and_code(text);
        let is_in_path = |letter: char| letter.is_alphanumeric() || letter == '_' || letter == ':';
        let spelt = code.split(|letter| !is_in_path(letter)).map(|path| path.trim_matches(':'));
        let spelt: BTreeSet<Written> = spelt.map(|path| path.split("::").map(String::from).collect()).collect();
        let words: BTreeSet<&String> = spelt.iter().map(|path| &path[0]).collect();
        let dependencies = spelt.iter().filter(|path| path.len() > 1).cloned().collect();
        let mut file = File { imports: Vec::new(), dependencies };
        for item in uses {
            let is_for_itself = matches!(item.vis, Visibility::Inherited) && !has_children;
            for (name, path) in flatten(&item.tree, &[]) {
                if is_for_itself || words.contains(&name) {
                    file.dependencies.push(path.clone());
                }
                file.imports.push((name, path));
            }
        }
        file
    }
}

/// A file's `use` items, and the rest of it without comments, strings and `mod` declarations. It goes by rustfmt's lines,
/// because parsing every file would take seconds.
fn uses_and_code(text: &str) -> (Vec<ItemUse>, String) {
    let mut uses = Vec::new();
    let mut code = String::new();
    let mut lines = text.lines().take_while(|line| *line != "mod tests {");
    while let Some(line) = lines.next() {
        let item = if line.starts_with("pub(") { line.split_once(") ").map_or(line, |it| it.1) } else { line };
        let item = item.trim_start_matches("pub ");
        if item.starts_with("use ") {
            let mut text = line.to_string();
            while !text.ends_with(';') {
                text += lines.next().unwrap();
            }
            uses.push(syn::parse_str(&text).unwrap());
        } else if !item.starts_with("mod ") {
            let outside_strings: String = line.split('"').step_by(2).collect();
            code.extend([outside_strings.split("//").next().unwrap(), "\n"]);
        }
    }
    (uses, code)
}

/// Adds the text of each file of a crate, apart from those of its binaries.
fn read_modules(folder: &Path, parent: &[String], root: &str, texts: &mut BTreeMap<ModulePath, String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).filter(|path| !path.ends_with("bin")) {
        let name = path.file_stem().unwrap().display().to_string();
        let is_parent = name == "mod" || parent.is_empty() && name == root;
        let module = if is_parent { parent.to_vec() } else { [parent, &[name]].concat() };
        if path.is_dir() {
            read_modules(&path, &module, root, texts);
        } else if path.extension() == Some("rs".as_ref()) {
            texts.insert(module, std::fs::read_to_string(path).unwrap());
        }
    }
}

fn flatten(tree: &UseTree, start: &[String]) -> Vec<(String, Written)> {
    let then = |name: &dyn ToString| [start, &[name.to_string()]].concat();
    match tree {
        UseTree::Path(step) => flatten(&step.tree, &then(&step.ident)),
        UseTree::Group(group) => group.items.iter().flat_map(|item| flatten(item, start)).collect(),
        UseTree::Name(it) if it.ident == "self" => vec![(start[start.len() - 1].clone(), start.to_vec())],
        UseTree::Name(it) => vec![(it.ident.to_string(), then(&it.ident))],
        UseTree::Rename(it) => vec![(it.rename.to_string(), then(&it.ident))],
        UseTree::Glob(_) => vec![("*".to_string(), then(&"*"))],
    }
}

struct Crate(BTreeMap<ModulePath, File>);

impl Crate {
    fn new(modules: &BTreeMap<ModulePath, String>) -> Crate {
        let has_children = |module: &ModulePath| modules.keys().any(|it| it != module && it.starts_with(module));
        Crate(modules.iter().map(|(module, text)| (module.clone(), File::new(text, has_children(module)))).collect())
    }

    /// The file that defines the item which a path names in `module`, through any re-exports.
    fn definition(&self, module: &[String], path: &[String]) -> Option<ModulePath> {
        let mut current = module.to_vec();
        for (position, name) in path.iter().enumerate() {
            let child = [&current[..], std::slice::from_ref(name)].concat();
            let imports = &self.0[&current].imports;
            match name.as_str() {
                "crate" => current.clear(),
                "super" => _ = current.pop(),
                "self" => {}
                _ if self.0.contains_key(&child) => current = child,
                _ => {
                    return match imports.iter().find(|(imported, from)| imported == name && from[0] != *name) {
                        Some((_, from)) => self.definition(&current, &[from, &path[position + 1..]].concat()),
                        None => (position > 0).then_some(current),
                    };
                }
            }
        }
        None
    }

    /// For each file, the others that it depends on. Unit tests may use anything.
    fn files(&self) -> Graph {
        let files = self.0.iter().filter(|(module, _)| !is_among_tests(module));
        let edges = files.map(|(module, file)| {
            let paths = file.dependencies.iter().filter(|path| !is_among_tests(path));
            let definitions = paths.filter_map(|path| self.definition(module, path));
            (module.clone(), definitions.filter(|other| other != module).collect())
        });
        edges.collect()
    }
}

fn is_among_tests(path: &[String]) -> bool {
    path.iter().any(|name| name == "tests")
}

/// The same dependencies between the members of each folder, with a subfolder as one member.
fn between_members(files: &Graph) -> Graph {
    let mut members = Graph::new();
    for (from, to) in files.iter().flat_map(|(from, all)| all.iter().map(move |to| (from, to))) {
        if let Some(depth) = from.iter().zip(to).position(|(one, other)| one != other) {
            members.entry(from[..=depth].to_vec()).or_default().insert(to[..=depth].to_vec());
        }
    }
    members
}

/// One circle, from a module back to itself, if there is any.
fn find_circle(mut graph: Graph) -> Option<String> {
    // What depends on none of the rest is in no circle.
    while let Some((leaf, _)) = graph.iter().find(|(_, others)| !others.iter().any(|it| graph.contains_key(it))) {
        graph.remove(&leaf.clone());
    }
    let mut walk = vec![graph.keys().next()?];
    loop {
        let next = graph[walk[walk.len() - 1]].iter().find(|it| graph.contains_key(*it))?;
        if let Some(start) = walk.iter().position(|it| *it == next) {
            let names = walk[start..].iter().chain([&next]).map(|module| format!("crate::{}", module.join("::")));
            return Some(names.collect::<Vec<_>>().join(" -> "));
        }
        walk.push(next);
    }
}

#[test]
fn no_files_and_no_folders_import_in_a_circle() {
    let mut circles = Vec::new();
    for (folder, root) in CRATES {
        let mut modules = BTreeMap::new();
        read_modules(&in_repository(folder), &[], root, &mut modules);
        // The Python module includes the command's files, which are checked as a crate of their own.
        modules.entry(vec!["command".to_string()]).or_default();
        let files = Crate::new(&modules).files();
        assert!(files.values().flatten().count() >= files.len() / 2, "the imports of {folder} were not found");
        let found = find_circle(between_members(&files)).or_else(|| find_circle(files));
        circles.extend(found.map(|circle| format!("in {folder}: {circle}")));
    }
    assert!(circles.is_empty(), "{circles:#?}");
}

#[test]
fn a_circle_is_found_through_re_exports_inline_paths_and_folders() {
    let graph = |texts: &[(&str, &str)]| {
        let module = |name: &str| name.split_whitespace().map(String::from).collect();
        let modules = texts.iter().map(|(name, text)| (module(name), text.to_string()));
        Crate::new(&modules.collect()).files()
    };
    let through_export = graph(&[("", "pub use a::A;"), ("a", "fn f() { crate::b::g() }"), ("b", "use super::A;")]);
    assert_eq!(find_circle(through_export).unwrap(), "crate::a -> crate::b -> crate::a");
    let folders = graph(&[("", ""), ("a", "use crate::b::x::X;"), ("b", ""), ("b x", ""), ("b y", "use crate::a::A;")]);
    assert_eq!(find_circle(between_members(&folders)).unwrap(), "crate::a -> crate::b -> crate::a");
    assert_eq!(find_circle(folders), None);
}
