//! Reading a scene's kernels, from the keys `kernels` and `source`.

use std::collections::HashSet;

use super::document::{Node, locate};
use super::extends::Chain;
use crate::error::Result;
use crate::expr::Source;
use crate::io::Files;
use crate::sim::Kernels;

pub(super) fn read_kernels(chain: &Chain<'_>) -> Result<Kernels> {
    let mut sources = Vec::new();
    let mut seen = HashSet::new();
    for table in &chain.0 {
        if let Some(list) = table.get("kernels") {
            for name in list.texts()? {
                let path = list.beside(name.as_str());
                let source = Source::read(&path).map_err(|error| locate(error, &name))?;
                // A scene may list a file that its base has listed.
                if seen.insert(Files::current().identity(&path)) {
                    sources.push(source);
                }
            }
        }
        sources.extend(table.read("source", inline_source)?);
    }
    Kernels::from_sources(sources)
}

/// The source of inline kernels, with line numbers that match the scene file.
fn inline_source(node: &Node<'_>) -> Result<Source> {
    let text = node.text()?;
    let start = node.location().location();
    let path = &start.source.path;
    let line_breaks = |text: &str| text.matches('\n').count();
    // TOML drops a line break that follows the opening quotes.
    let dropped = usize::from(node.written().trim_start_matches(['\'', '"']).starts_with(['\r', '\n']));
    Ok(if line_breaks(text.as_str()) + dropped == line_breaks(node.written()) {
        Source::starting_at(path, text.as_str(), start.line() + dropped)
    } else {
        // Escapes have added or joined lines, so the scene's numbers would mislead.
        Source::new(format!("{path} (`source`, from line {})", start.line()), text.as_str())
    })
}
