//! Escaping users' text for XML, for file names and for archive entries. `write::csv` does the same for CSV.

use std::fmt::Write;

/// XML has no way to hold most control characters, even escaped.
pub(crate) fn legal_in_xml(text: &str) -> String {
    let is_illegal =
        |letter| matches!(letter, '\0'..='\x08' | '\x0b' | '\x0c' | '\x0e'..='\x1f' | '\u{fffe}' | '\u{ffff}');
    text.replace(is_illegal, "\u{fffd}")
}

/// Escapes text for an element or an attribute. Line breaks are escaped too, since in an attribute a parser would turn
/// them into spaces.
pub(super) fn xml_text(text: &str) -> String {
    quick_xml::escape::escape(legal_in_xml(text)).replace('\n', "&#10;").replace('\t', "&#9;")
}

/// Encodes a name as a single file name, which cannot escape its folder.
pub(super) fn file_name(name: &str) -> String {
    percent_encoded(name, if cfg!(windows) { "/\\:*?\"<>|" } else { "/" })
}

/// Encodes a name so that a zip archive keeps it unchanged, and it cannot escape the folder that it is unpacked in.
pub(super) fn entry_name(name: &str) -> String {
    let is_plain_path = name.split('/').all(|part| !matches!(part, "" | "." | ".."));
    percent_encoded(name, if is_plain_path { "\\:" } else { "/\\:" })
}

fn percent_encoded(name: &str, reserved: &str) -> String {
    let mut encoded = String::new();
    for letter in name.chars() {
        if letter.is_ascii_control() || reserved.contains(letter) {
            let _ = write!(encoded, "%{:02X}", letter as u32);
        } else {
            encoded.push(letter);
        }
    }
    encoded
}
