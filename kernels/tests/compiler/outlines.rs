//! The built-ins are found by their lines and parsed on first use, which must give what parsing them at once does.

use weft_kernels::Source;
use weft_kernels::syntax::ast::Item;
use weft_kernels::syntax::parse_file;

/// Each item with its owner, in a fixed order, and the number of functions that were parsed at once.
fn flatten(items: &[Item], owner: &str) -> (Vec<String>, usize) {
    let mut all = Vec::new();
    let mut eager = 0;
    for item in items {
        match item {
            Item::Impl(block) => {
                let (inner, count) = flatten(&block.items, &format!("{:?} {:?}", block.generics, block.self_type));
                all.extend(inner);
                eager += count;
            }
            Item::Outline(outline) => {
                let function = outline.parse();
                assert_eq!((&outline.name, outline.public), (&function.ident.name, function.public));
                all.push(format!("{owner} {:?}", Item::Function(function)));
            }
            other => {
                all.push(format!("{owner} {other:?}"));
                eager += usize::from(matches!(other, Item::Function(_)));
            }
        }
    }
    all.sort();
    (all, eager)
}

#[test]
fn built_ins_are_outlined_and_parse_as_in_their_files() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/std")).unwrap();
    let mut functions = 0;
    let mut not_outlined = 0;
    for path in files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "rs")) {
        let source = Source::new(path.display().to_string(), std::fs::read_to_string(&path).unwrap());
        let read = |outlines| flatten(&parse_file(&source, outlines).unwrap_or_else(|error| panic!("{error}")), "");
        let (expected, count) = read(false);
        let (found, eager) = read(true);
        assert!(found == expected, "the outlines of {} are not its functions", path.display());
        not_outlined += eager;
        functions += count;
    }
    assert!(not_outlined < functions / 20, "{not_outlined} of {functions} functions are parsed at every start");
}
