//! PLY, as text or binary in either byte order, with any other elements and properties.

use weft_kernels::Scalar;

use super::surface::Surface;
use super::{excerpt, numbered_lines, refuse, text};
use crate::error::{Error, Result};
use crate::io::ply_type;

struct Element {
    name: String,
    count: u64,
    properties: Vec<Property>,
}

struct Property {
    name: String,
    /// The type of a list's length.
    length: Option<Scalar>,
    scalar: Scalar,
}

pub(super) fn read(bytes: &[u8]) -> Result<Surface> {
    const END: &[u8] = b"end_header";
    let is_end = |&at: &usize| {
        bytes[at..].starts_with(END) && bytes[..at].iter().rfind(|byte| !b" \t".contains(byte)).is_some_and(is_break)
    };
    let end = (0..bytes.len()).find(is_end).ok_or_else(|| damaged("there is no `end_header`"))?;
    let header = text(&bytes[..end])?;
    let (format, elements) = read_header(&header)?;
    let rest = &bytes[end..];
    let mut start = rest.iter().position(is_break).map_or(rest.len(), |at| at + 1);
    // Where lines end in CR alone, an LF is the first byte of the data.
    start += usize::from(header.contains('\n') && rest[start - 1..].starts_with(b"\r\n"));
    match format.as_str() {
        "ascii" => {
            let body = text(&rest[start..])?;
            let header_lines = numbered_lines(&format!("{header}.")).count();
            let lines = numbered_lines(&body).map(|(line, text)| (line + header_lines, text));
            let mut words = lines.flat_map(|(line, text)| text.split_whitespace().map(move |word| (line, word)));
            let surface = read_body(&elements, |scalar| {
                let (line, word) = words.next().ok_or_else(cut_short)?;
                let value = word.parse::<f64>().ok().filter(|value| scalar.is_float() || value.fract() == 0.0);
                value.ok_or_else(|| damaged(format!("line {line}: `{}` is no `{}`", excerpt(word), ply_type(scalar))))
            })?;
            let extra = |(line, _)| Err(damaged(format!("line {line} has more numbers than the header announces")));
            words.next().map_or(Ok(surface), extra)
        }
        "binary_little_endian" | "binary_big_endian" => {
            let mut data = &rest[start..];
            let is_big = format == "binary_big_endian";
            let surface = read_body(&elements, |scalar| {
                let bits = scalar.read(data.split_off(..scalar.size()).ok_or_else(cut_short)?);
                Ok(scalar.to_f64(if is_big { bits.swap_bytes() >> (64 - 8 * scalar.size()) } else { bits }))
            })?;
            match data.trim_ascii().len() {
                0 => Ok(surface),
                extra => Err(damaged(format!("there are {extra} bytes more than the header announces"))),
            }
        }
        _ => Err(damaged("the header has no known `format`")),
    }
}

fn read_header(header: &str) -> Result<(String, Vec<Element>)> {
    let mut format = String::new();
    let mut elements = Vec::<Element>::new();
    if !header.trim_start().get(..3).is_some_and(|magic| magic.eq_ignore_ascii_case("ply")) {
        return Err(damaged("it does not start with `ply`"));
    }
    for (line, written) in numbered_lines(header) {
        let unreadable = || damaged(format!("line {line} of the header is unreadable: `{}`", excerpt(written)));
        let scalar = |name: &str| scalar_named(name).ok_or_else(unreadable);
        let (name, length, item) = match written.split_whitespace().collect::<Vec<_>>()[..] {
            ["property", "list", length, item, name] => (name, Some(scalar(length)?), item),
            ["property", item, name] => (name, None, item),
            ["element", name, count] => {
                let count = count.parse().map_err(|_| unreadable())?;
                elements.push(Element { name: name.to_lowercase(), count, properties: Vec::new() });
                continue;
            }
            ["format", name, _] => {
                format = name.to_lowercase();
                continue;
            }
            ["property" | "element", ..] => return Err(unreadable()),
            _ => continue,
        };
        let property = Property { name: name.to_string(), length, scalar: scalar(item)? };
        elements.last_mut().ok_or_else(unreadable)?.properties.push(property);
    }
    Ok((format, elements))
}

/// No memory is reserved up front, so corrupt counts in the header cannot cause a large allocation.
fn read_body(elements: &[Element], mut next: impl FnMut(Scalar) -> Result<f64>) -> Result<Surface> {
    let mut surface = Surface::default();
    let mut vertices = elements.iter().filter(|element| element.name == "vertex");
    let (Some(vertex), None) = (vertices.next(), vertices.next()) else {
        return Err(damaged("the header must have one `element vertex`"));
    };
    let scalars = vertex.properties.iter().filter(|property| property.length.is_none());
    surface.properties = scalars.map(|property| property.name.clone()).collect();
    let mut list = Vec::new();
    for element in elements.iter().filter(|element| !element.properties.is_empty()) {
        let is_vertex = element.name == "vertex";
        let is_face = ["face", "tristrips"].contains(&element.name.as_str());
        let is_corners = |property: &Property| property.length.is_some() && property.name.starts_with("vertex_ind");
        if is_face && element.count > 0 && !element.properties.iter().any(is_corners) {
            return Err(damaged("its faces have no list `vertex_indices`"));
        }
        for _ in 0..element.count {
            for property in &element.properties {
                let Some(length) = property.length else {
                    let value = next(property.scalar)?;
                    surface.values.extend(is_vertex.then_some(value));
                    continue;
                };
                list.clear();
                for _ in 0..next(length)? as u64 {
                    list.push(next(property.scalar)? as i64);
                }
                if is_face && is_corners(property) {
                    add_faces(&list, element.name == "tristrips", &mut surface);
                }
            }
        }
    }
    Ok(surface)
}

fn add_faces(list: &[i64], is_strips: bool, surface: &mut Surface) {
    if !is_strips {
        surface.corners.extend(list);
        return surface.end_face();
    }
    for (index, corners) in list.split(|&corner| corner == -1).flat_map(|strip| strip.windows(3).enumerate()) {
        surface.corners.extend([corners[index % 2], corners[1 - index % 2], corners[2]]);
        surface.end_face();
    }
}

fn scalar_named(name: &str) -> Option<Scalar> {
    let sized = name.replace("uint", "u").replace("int", "i").replace("float", "f");
    let mut numbers = Scalar::ALL.into_iter().filter(|&scalar| scalar != Scalar::Bool && scalar != Scalar::F16);
    numbers.find(|&scalar| scalar.name() == sized || ply_type(scalar) == name)
}

fn is_break(byte: &u8) -> bool {
    b"\r\n".contains(byte)
}

fn cut_short() -> Error {
    damaged("it ends before all that the header announces")
}

fn damaged(cause: impl Into<String>) -> Error {
    refuse(cause, "export it again as PLY")
}
