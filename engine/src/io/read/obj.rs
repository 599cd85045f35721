//! Wavefront OBJ. Vertices keep the file's order, across objects and groups, whether or not a face uses them.

use super::surface::Surface;
use super::{coordinates, excerpt, numbered_lines, refuse, text};
use crate::error::Result;

pub(super) fn read(bytes: &[u8]) -> Result<Surface> {
    if bytes.is_empty() {
        return Err(refuse("it is empty", "export the mesh again"));
    }
    let text = text(bytes)?;
    let mut surface = Surface::with_coordinates();
    let mut statement = String::new();
    let mut stranger = None;
    for (line, written) in numbered_lines(&text).chain([(0, "")]) {
        let written = written.split('#').next().unwrap_or("").trim_end();
        statement.push_str(written.trim_end_matches('\\'));
        statement.push(' ');
        if written.ends_with('\\') {
            continue;
        }
        let mut words = statement.split_whitespace();
        match words.next() {
            Some("v" | "V") => surface.values.extend(coordinates(words, line)?),
            Some("f" | "F") => read_face(words, line, &mut surface)?,
            Some("surf") => {
                return Err(refuse(format!("line {line} is a curved surface"), "export the model as polygons"));
            }
            None | Some("o" | "g" | "mtllib") => {}
            Some(other) => stranger = stranger.or_else(|| Some((line, excerpt(other)))),
        }
        statement.clear();
    }
    match stranger {
        Some((line, word)) if surface.values.is_empty() => {
            Err(refuse(format!("there are no vertices, and line {line} starts with `{word}`"), "export it as OBJ"))
        }
        _ => Ok(surface),
    }
}

fn read_face<'a>(words: impl Iterator<Item = &'a str>, line: usize, surface: &mut Surface) -> Result<()> {
    let count = surface.vertex_count() as i64;
    for word in words {
        let corner = match word.split('/').next().and_then(|index| index.parse::<i64>().ok()) {
            Some(index @ 1..) => index - 1,
            Some(index) if (-count..0).contains(&index) => count + index,
            _ => {
                let help = "vertices count from 1, or back from the latest, which is -1";
                return Err(refuse(format!("line {line}: `{}` names no vertex", excerpt(word)), help));
            }
        };
        surface.corners.push(corner);
    }
    surface.end_face();
    Ok(())
}
