//! The elements of an XML VTK file, and its appended data, which is not XML.

use std::ops::Range;

use quick_xml::events::{BytesStart, Event};

use crate::error::Result;
use crate::io::read::excerpt;
use crate::io::read::scanner::Scanner;

/// VTK's own files are at most 8 deep.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct Element {
    pub name: String,
    /// Where its tag is in the file.
    pub start: usize,
    attributes: Vec<(String, String)>,
    pub children: Vec<Element>,
    /// The range of its first non-blank text. For `AppendedData`, that starts after the `_`.
    pub text: Range<usize>,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.children.iter().filter(move |child| child.name == name)
    }

    fn new(tag: &BytesStart<'_>, start: usize) -> quick_xml::Result<Element> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes().with_checks(false) {
            let attribute = attribute?;
            let value = quick_xml::escape::unescape(&attribute.value)?.into_owned();
            attributes.push((attribute.key.as_ref().to_string(), value));
        }
        let name = tag.name().as_ref().to_string();
        Ok(Element { name, start, attributes, children: Vec::new(), text: start..start })
    }
}

/// The root element.
pub(super) fn parse(file: &Scanner<'_>) -> Result<Element> {
    let mut reader = quick_xml::Reader::from_reader(file.rest());
    reader.config_mut().expand_empty_elements = true;
    let mut open: Vec<Element> = Vec::new();
    loop {
        let start = file.position() + reader.buffer_position() as usize;
        let damaged = |cause: quick_xml::Error| file.error_at(start, format!("the XML is damaged: {cause}"));
        let event = reader.read_event().map_err(damaged)?;
        let end = file.position() + reader.buffer_position() as usize;
        match event {
            Event::Start(_) if open.len() == MAX_DEPTH => {
                return Err(file.error_at(start, format!("the XML nests too deeply, past the limit of {MAX_DEPTH}")));
            }
            Event::Start(tag) => {
                let mut element = Element::new(&tag, start).map_err(damaged)?;
                if let ("AppendedData", [root]) = (element.name.as_str(), &mut open[..]) {
                    element.text = appended_range(&file.at(end))?;
                    root.children.push(element);
                    return Ok(std::mem::take(root));
                }
                open.push(element);
            }
            Event::End(_) => match (open.pop(), open.last_mut()) {
                (Some(element), Some(parent)) => parent.children.push(element),
                (root, _) => return Ok(root.unwrap_or_default()),
            },
            Event::Text(_) if file.at(start).rest()[..end - start].trim_ascii().is_empty() => {}
            Event::Text(_) => {
                open.last_mut().into_iter().filter(|it| it.text.is_empty()).for_each(|it| it.text = start..end);
            }
            Event::Eof => {
                let missing = open.last().map_or("VTKFile".to_string(), |it| format!("/{}", excerpt(&it.name)));
                return Err(file.error_at(end, format!("the data ends before `<{missing}>`")));
            }
            _ => {}
        }
    }
}

fn appended_range(file: &Scanner<'_>) -> Result<Range<usize>> {
    const END: &[u8] = b"</AppendedData>";
    let rest = file.rest();
    let mut whole = file.clone();
    whole.is_binary = true;
    let Some(end) = rest.windows(END.len()).rposition(|window| window == END) else {
        return Err(whole.error_at(file.position() + rest.len(), "the data ends before `</AppendedData>`"));
    };
    let start = rest[..end].iter().position(|&byte| byte == b'_').map_or(end, |mark| mark + 1);
    Ok(file.position() + start..file.position() + end)
}
