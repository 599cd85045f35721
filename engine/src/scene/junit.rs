//! Test results as JUnit XML, which CI servers read.

use std::io::{self, Write};
use std::path::Path;

use quick_xml::Writer;
use quick_xml::events::{BytesDecl, BytesText, Event};

use super::testing::{Test, TestReport, Verdict};
use crate::error::Result;
use crate::io::{legal_in_xml, replace_file};

impl TestReport {
    /// Writes the results as JUnit XML: a test case for each scene, with its device as the class.
    pub fn save_junit(&self, path: impl AsRef<Path>) -> Result<()> {
        let totals = [
            ("name", "weft".to_string()),
            ("tests", self.tests.len().to_string()),
            ("failures", self.failed().to_string()),
            ("errors", "0".to_string()),
            ("skipped", self.skipped().to_string()),
            ("time", format!("{:.3}", self.time.as_secs_f64())),
        ];
        let totals = totals.each_ref().map(|(key, value)| (*key, value.as_str()));
        replace_file(path.as_ref(), |out| {
            let mut xml = Writer::new_with_indent(out, ' ', 2);
            xml.write_event(Event::Decl(BytesDecl::new("1.0", Some("UTF-8"), None)))?;
            xml.create_element("testsuites").with_attributes(totals).write_inner_content(|xml| {
                let suite = xml.create_element("testsuite").with_attributes(totals);
                suite.write_inner_content(|xml| self.tests.iter().try_for_each(|test| write_case(xml, test))).map(drop)
            })?;
            xml.get_mut().write_all(b"\n")
        })
    }
}

fn write_case(xml: &mut Writer<impl Write>, test: &Test) -> io::Result<()> {
    let name = legal_in_xml(&test.scene);
    let device = legal_in_xml(&test.device);
    let time = format!("{:.3}", test.time.as_secs_f64());
    let attributes = [("name", name.as_str()), ("classname", device.as_str()), ("time", time.as_str())];
    xml.create_element("testcase").with_attributes(attributes).write_inner_content(|xml| {
        if let Verdict::Failed(message) | Verdict::Skipped(message) = &test.verdict {
            let tag = if matches!(test.verdict, Verdict::Failed(_)) { "failure" } else { "skipped" };
            let message = legal_in_xml(message);
            let element = xml.create_element(tag).with_attribute(("message", message.lines().next().unwrap_or("")));
            element.write_text_content(BytesText::new(&message))?;
        }
        if !test.printed.is_empty() {
            xml.create_element("system-out").write_text_content(BytesText::new(&legal_in_xml(&test.printed)))?;
        }
        Ok(())
    })?;
    Ok(())
}
