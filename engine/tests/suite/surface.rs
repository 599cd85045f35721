//! What a release promises to keep, as snapshots; and the order of the modules.

use std::collections::BTreeSet;
use std::path::Path;

use quote::ToTokens;
use serde_json::Value;
use syn::{Attribute, Fields, ImplItem, Item, TraitItem, Visibility};

use crate::support::in_repository;

/// Each source file of a library, after the top module that it belongs to.
fn sources(folder: &str) -> Vec<(String, String)> {
    fn texts(path: &Path) -> Vec<String> {
        match path.read_dir() {
            Ok(entries) => entries.flat_map(|entry| texts(&entry.unwrap().path())).collect(),
            Err(_) if path.extension() == Some("rs".as_ref()) => vec![std::fs::read_to_string(path).unwrap()],
            Err(_) => Vec::new(),
        }
    }
    let paths = in_repository(folder).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let modules = paths.map(|path| (path.file_stem().unwrap().display().to_string(), texts(&path)));
    let modules = modules.filter(|(name, _)| name != "bin");
    modules.flat_map(|(name, texts)| texts.into_iter().map(move |text| (name.clone(), text))).collect()
}

fn text(tokens: &impl ToTokens) -> String {
    let gaps = [" ::", ":: ", " <", "< ", " >", " ,", " :", "& ", " (", "# "];
    let text = gaps.iter().fold(tokens.to_token_stream().to_string(), |text, gap| text.replace(gap, gap.trim()));
    text.replace("(mut ", "(").replace(", mut ", ", ").replace(",)", ")")
}

fn is_public(visibility: &Visibility) -> bool {
    matches!(visibility, Visibility::Public(_))
}

pub fn is_hidden(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| text(attribute).replace(' ', "") == "#[doc(hidden)]")
}

fn attributes(all: &[Attribute]) -> String {
    all.iter().filter(|attribute| !attribute.path().is_ident("doc")).map(|it| text(it) + " ").collect()
}

fn fields(all: &Fields, is_variant: bool) -> String {
    let shown = all.iter().filter(|field| is_variant || is_public(&field.vis));
    shown.map(|field| format!(" {}: {};", text(&field.ident), text(&field.ty))).collect()
}

/// A type's name, whether it is public, and its lines.
fn declaration(item: &Item) -> Option<(String, bool, Vec<String>)> {
    let (name, visibility, lines) = match item {
        Item::Struct(it) => {
            let line = format!("{}struct{}{}", attributes(&it.attrs), text(&it.generics), fields(&it.fields, false));
            (&it.ident, &it.vis, vec![line])
        }
        Item::Enum(it) => {
            let variants = it.variants.iter().map(|it| format!("variant {}{}", it.ident, fields(&it.fields, true)));
            (&it.ident, &it.vis, variants.chain([attributes(&it.attrs) + "enum"]).collect())
        }
        Item::Trait(it) => {
            let methods = it.items.iter().filter_map(|it| if let TraitItem::Fn(it) = it { Some(it) } else { None });
            let methods = methods.map(|method| attributes(&method.attrs) + &text(&method.sig));
            (&it.ident, &it.vis, methods.chain([format!("trait: {}", text(&it.supertraits))]).collect())
        }
        Item::Type(it) => (&it.ident, &it.vis, vec![format!("type{} = {}", text(&it.generics), text(&it.ty))]),
        Item::Fn(it) => (&it.sig.ident, &it.vis, vec![text(&it.sig)]),
        _ => return None,
    };
    Some((name.to_string(), is_public(visibility), lines))
}

fn first_word(text: &str) -> String {
    text.chars().take_while(|letter| letter.is_alphanumeric()).collect()
}

/// A library's exports, and a line for each documented item of theirs.
fn documented_interface(folder: &str) -> String {
    let files = sources(folder).into_iter().map(|(module, text)| (module, syn::parse_file(&text).unwrap().items));
    let items: Vec<_> =
        files.flat_map(|(module, items)| items.into_iter().map(move |it| (module.clone(), it))).collect();
    let exports = items.iter().filter_map(|(module, item)| match item {
        Item::Use(export) if module == "lib" && is_public(&export.vis) && !is_hidden(&export.attrs) => {
            Some(format!("use {}", text(&export.tree)))
        }
        _ if module == "lib" => declaration(item).filter(|it| it.1).map(|it| it.0),
        _ => None,
    });
    let exports: Vec<String> = exports.collect();
    let names: BTreeSet<&str> = exports.iter().flat_map(|line| line.split([' ', ':', ',', '{', '}'])).collect();
    // Some modules have a private type of the same name as a public one.
    let private =
        items.iter().filter_map(|(module, item)| declaration(item).filter(|it| !it.1).map(|it| (module, it.0)));
    let private: BTreeSet<_> = private.collect();
    let private_traits: BTreeSet<String> = items
        .iter()
        .filter_map(|(_, item)| match item {
            Item::Trait(it) if !is_public(&it.vis) => Some(it.ident.to_string()),
            _ => None,
        })
        .collect();
    let mut lines = BTreeSet::new();
    for (module, item) in &items {
        let is_exported = |name: &String| names.contains(&name[..]) && !private.contains(&(module, name.clone()));
        let (name, found) = match (declaration(item), item) {
            (Some((name, true, found)), _) => (name, found),
            (_, Item::Impl(block)) if block.trait_.as_ref().is_some_and(|it| private_traits.contains(&text(&it.0))) => {
                continue;
            }
            (_, Item::Impl(block)) if block.trait_.is_some() => {
                let mut head = block.clone();
                (head.attrs, head.items) = Default::default();
                (first_word(&text(&block.self_ty)), vec![text(&head).replace(" { }", "")])
            }
            (_, Item::Impl(block)) => {
                let members = block.items.iter().filter_map(|member| match member {
                    ImplItem::Fn(it) if is_public(&it.vis) && !is_hidden(&it.attrs) => Some(text(&it.sig)),
                    ImplItem::Const(it) if is_public(&it.vis) => Some(format!("const {}: {}", it.ident, text(&it.ty))),
                    _ => None,
                });
                (first_word(&text(&block.self_ty)), members.collect())
            }
            _ => continue,
        };
        lines.extend(
            found.iter().filter(|_| !name.is_empty() && is_exported(&name)).map(|line| format!("{name}: {line}")),
        );
    }
    Vec::from_iter(exports.iter().cloned().chain(lines)).join("\n")
}

#[test]
fn the_library_is_as_recorded() {
    insta::assert_snapshot!("library", documented_interface("engine/src"));
}

#[test]
fn the_plugin_is_as_recorded() {
    insta::assert_snapshot!("plugin", documented_interface("engine/bevy/src"));
}

#[test]
fn the_schema_is_as_recorded() {
    fn keys(path: &str, schema: &Value, lines: &mut Vec<String>) {
        let facts = ["type", "enum", "const", "minimum", "default", "required", "$ref"];
        let facts = facts.iter().filter_map(|fact| Some(format!(" {fact} {}", schema.get(fact)?)));
        lines.push(format!("{path}:{}", facts.collect::<String>()));
        for (key, inner) in ["properties", "definitions"].iter().filter_map(|it| schema[it].as_object()).flatten() {
            keys(&format!("{path}.{key}"), inner, lines);
        }
        for inner in [&schema["additionalProperties"], &schema["items"]].into_iter().filter(|it| it.is_object()) {
            keys(&format!("{path}.*"), inner, lines);
        }
    }
    let mut lines = Vec::new();
    keys("scene", &serde_json::from_str(weft::Scene::schema()).unwrap(), &mut lines);
    lines.sort();
    insta::assert_snapshot!("schema", lines.join("\n"));
}

#[test]
#[cfg(feature = "cli")]
fn the_help_is_as_recorded() {
    let folder = crate::folder::Folder::with(&[]);
    let help = |command: &str| folder.weft(&format!("{command} -h")).says(0, &[]).stdout;
    let all = help("");
    let commands = all.lines().skip_while(|line| *line != "Commands:").skip(1).map(|line| first_word(line.trim()));
    let each: String = commands.take_while(|command| command != "help").map(|command| help(&command)).collect();
    insta::assert_snapshot!("help", all + &each);
}

#[test]
fn imports_run_one_way() {
    let page = std::fs::read_to_string(in_repository("docs/architecture.md")).unwrap();
    let line = page.lines().find(|line| line.starts_with("`scene -> ")).unwrap();
    let order: Vec<&str> = line.trim_matches('`').split(" -> ").collect();
    for (module, text) in sources("engine/src").into_iter().filter(|(module, _)| module != "lib") {
        let allowed = &order[order.iter().position(|name| *name == module).expect(&module)..];
        let code = text.lines().filter(|line| !line.trim_start().starts_with("//"));
        for used in code.flat_map(|line| line.split("crate::").skip(1)).map(first_word) {
            assert!(allowed.contains(&&used[..]) || !order.contains(&&used[..]), "`{module}` uses `{used}`");
        }
    }
}
