//! STL, as text or binary. Corners at the same place become one vertex, and the stored normals are ignored.

use std::collections::HashMap;

use super::surface::Surface;
use super::{coordinates, numbered_lines, refuse, text};
use crate::error::Result;

const HEADER_BYTES: usize = 84;
const FACET_BYTES: usize = 50;

pub(super) fn read(bytes: &[u8]) -> Result<Surface> {
    let mut welder = Welder { surface: Surface::with_coordinates(), seen: HashMap::new() };
    let count = bytes.get(80..HEADER_BYTES).map(bytemuck::pod_read_unaligned::<u32>);
    // Binary files may start with `solid` too. Text has no zero bytes, while a binary file's facet count has one unless
    // it is huge, in which case the file's length decides.
    match count.map(|count| (count, HEADER_BYTES as u64 + u64::from(count) * FACET_BYTES as u64)) {
        Some((count, len)) if len == bytes.len() as u64 || count.to_le_bytes().contains(&0) => {
            // Some tools pad the file, but room for a whole facet more means that the count is wrong.
            if !(len..len + FACET_BYTES as u64).contains(&(bytes.len() as u64)) {
                let message = format!("{count} facets need {len} bytes, but there are {}", bytes.len());
                return Err(refuse(message, "export it again, as binary STL or as UTF-8 text"));
            }
            for facet in bytes[HEADER_BYTES..].as_chunks::<FACET_BYTES>().0 {
                let corners: [[f32; 3]; 3] = bytemuck::pod_read_unaligned(&facet[12..48]);
                corners.into_iter().for_each(|corner| welder.add(corner.map(f64::from)));
                welder.surface.end_face();
            }
        }
        _ => read_text(&text(bytes)?, &mut welder)?,
    }
    Ok(welder.surface)
}

fn read_text(text: &str, welder: &mut Welder) -> Result<()> {
    let mut is_closed = false;
    let mut corners = 0;
    for (line, written) in numbered_lines(text) {
        let written = written.to_ascii_lowercase();
        let mut words = written.split_whitespace();
        while let Some(word) = words.next() {
            match word {
                "vertex" => {
                    welder.add(coordinates(words.by_ref(), line)?);
                    corners += 1;
                }
                "endloop" if std::mem::take(&mut corners) >= 3 => welder.surface.end_face(),
                "endloop" | "endfacet" | "facet" | "endsolid" if word == "endloop" || corners > 0 => {
                    return Err(refuse(format!("line {line}: the facet is incomplete"), "export the mesh again"));
                }
                // The rest of the line is a name.
                "solid" | "endsolid" => {
                    is_closed = word == "endsolid";
                    break;
                }
                _ => {}
            }
        }
    }
    if !is_closed {
        return Err(refuse("there is no last `endsolid`, so it is cut short or is not STL", "export the mesh again"));
    }
    Ok(())
}

struct Welder {
    surface: Surface,
    seen: HashMap<[u64; 3], i64>,
}

impl Welder {
    fn add(&mut self, point: [f64; 3]) {
        let next = self.seen.len() as i64;
        // Adding zero turns -0 into 0.
        let index = *self.seen.entry(point.map(|coordinate| (coordinate + 0.0).to_bits())).or_insert(next);
        if index == next {
            self.surface.values.extend(point);
        }
        self.surface.corners.push(index);
    }
}
