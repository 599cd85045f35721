//! In a CSV file, a row that could be data is read, refused or named in a warning; and what is written reads back.
#![cfg(feature = "cli")]

use std::sync::{Arc, Mutex};

use weft::{AnyArray, Array, Device, Element, ElementType, Kernels, Output, Recorder, Result, Scene, Simulation};

use crate::folder::Folder;
use crate::support::seeds;

/// The elements, and the warnings as one text.
fn load<T: Element>(text: &str, select: &[&str]) -> Result<(Vec<T>, String)> {
    let folder = Folder::with(&[("a.csv", text)]);
    let (array, warnings) = AnyArray::load_with_warnings(&ElementType::of::<T>()?, folder.path("a.csv"), select)?;
    Ok((array.as_slice::<T>()?.to_vec(), warnings.concat()))
}

/// An empty `warning` asks for none.
#[track_caller]
fn reads<T: Element + PartialEq<U> + std::fmt::Debug, U: std::fmt::Debug>(
    text: &str,
    select: &[&str],
    expected: &[U],
    warning: &str,
) {
    let (found, warnings) = load::<T>(text, select).unwrap_or_else(|error| panic!("{text:?}: {error}"));
    assert_eq!(found, expected, "{text:?}");
    assert!(warnings.contains(warning) && warnings.is_empty() == warning.is_empty(), "{text:?}: {warnings}");
}

#[track_caller]
fn refuses(text: &str, select: &[&str], words: &str) {
    let message = load::<i32>(text, select).expect_err(text).to_string();
    assert!(message.contains(words), "{text:?}: {message}");
}

#[test]
fn a_first_row_of_missing_values_is_no_header() {
    for word in ["NA", "N/A", "#N/A", "#DIV/0!", "null", "None", "-", "?"] {
        refuses(&format!("{word}\n1\n2\n"), &[], "line 1, column `1`");
        refuses(&format!("{word},{word}\n1,2\n"), &[], "line 1, column `1`");
    }
    reads::<i32, _>("NA\n1\n2\n", &["NA"], &[1, 2], "");
    reads::<i32, _>("Na,K\n1,2\n", &[], &[1, 2], "");
    reads::<i32, _>("5 kg\n1\n2\n", &[], &[1, 2], "line 1 is taken as the header");
    reads::<i32, _>("NA,oops\n1,2\n", &[], &[1, 2], "line 1 is taken as the header");
    reads::<i32, _>(",0,1\n0,5,6\n", &[], &[5, 6], "");
    reads::<i32, _>(",0\n7,5\n", &[], &[5], "line 1 is taken as the header");
    reads::<f32, _>("0,1,2\n0.5,1.5,2.5\n", &["3"], &[2.0, 2.5], "line 1 is read as data");
    reads::<i32, _>("0,1,2\n2,1,3\n", &["3"], &[2, 3], "");
}

#[test]
fn a_title_with_a_value_is_named() {
    reads::<i32, _>("Results of run 7\n\nname,x,y\na,1,2\n", &["x"], &[1], "");
    reads::<i32, _>("b,9\nname,x,y\na,1,2\n", &["x"], &[1], "line 1 is skipped as a title");
}

#[test]
fn empty_cells_are_data_and_blank_rows_are_not() {
    refuses("x\n1\n\"\"\n3\n", &[], "line 3, column `x`: the cell is empty");
    refuses("x\n1\n\"\"\n", &[], "line 3, column `x`: the cell is empty");
    refuses("\"\"\n1\n", &[], "line 1");
    refuses("x,y\n\"\",\"\"\n3,4\n", &["y"], "line 2, column `y`: the cell is empty");
    reads::<String, _>("name\n\"\"\na\n\"\"\n", &["name"], &["", "a", ""], "");
    reads::<i32, _>("x,y\n1,2\n\n3,4\n,\n\n", &["x"], &[1, 3], "");
    reads::<i32, _>("x,y\n1,2\n,\n3,4\n", &["x"], &[1, 3], "line 3 is skipped as blank");
    reads::<i32, _>("x\n1\n\n3\n", &["x"], &[1, 3], "line 3 is skipped as blank");
    reads::<i32, _>("\"x\",\"y\"\n\"1\",\"2\"\n\"\",\"\"\n", &["x"], &[1], "line 3 is skipped as blank");
}

#[test]
fn numbers_behind_a_hash_are_a_comment_with_a_warning() {
    for hash in ["#", "# ", "  # ", "## "] {
        for separator in [",", ";", "\t", " "] {
            let table = |text: &str| text.replace(',', separator).replace('#', hash);
            reads::<i32, _>(&table("x,y\n1,2\n#3,4\n5,6\n"), &["y"], &[2, 6], "line 3 is skipped as a comment");
            reads::<i32, _>(&table("#3,4\n1,2\n5,6\n"), &["2"], &[2, 6], "line 1 is skipped as a comment");
            reads::<i32, _>(&table("#x,y\n#3,4\n1,2\n"), &["y"], &[2], "line 2 is skipped as a comment");
            reads::<i32, _>(&table("#by,hand\nx,y\n1,2\n#see,above\n5,6\n"), &["y"], &[2, 6], "");
        }
    }
    reads::<i32, _>("x,y\n1,2\n# a 5,\"inch pipe\n3,4\n", &["y"], &[2, 4], "");
    reads::<i32, _>("x\n1\n#2\n#3\n", &[], &[1], "the same goes for line 4");
}

#[test]
fn a_hash_in_text_is_data() {
    reads::<i32, _>("x,y\n1,2\n\"# 3\",4\n5,6\n", &["y"], &[2, 4, 6], "");
    reads::<i32, _>("x,y\n1,2\n#N/A,4\n", &["y"], &[2, 4], "");
    reads::<i32, _>("name,y\nnut,2\n#4 bolt,4\n#5,6\n# a note\n", &["y"], &[2, 4, 6], "");
    reads::<i32, _>("name,y\nnut,2\n# 4 bolt,4\n", &["y"], &[2, 4], "line 3 is read as data");
    reads::<i32, _>("name,y\nnut,2\n# and so, on\n", &["y"], &[2], "line 3 is skipped as a comment");
    reads::<i32, _>("color;y\n#ff0000;2\n#123456;4\n", &["y"], &[2, 4], "");
    reads::<i32, _>("#,y\n1,2\n", &["y"], &[2], "");
    reads::<String, _>("#name,kind\na,b\n#c,d\n", &["name"], &["a", "#c"], "");
    reads::<String, _>("name\n# note\na\n", &["name"], &["# note", "a"], "line 2 is read as data");
}

#[test]
fn totals_are_refused_or_named() {
    for label in ["Total", "Grand Total", "TOTAL:", "Sub-total", "Sum"] {
        refuses(&format!("name,x\na,1\nb,5\n{label},6\n"), &["x"], "line 4 looks like a row of totals");
    }
    for (text, line) in [
        ("name,x\na,1\nNorth total,1\nb,5\n", 3),
        ("name,x\nTotal,6\na,1\nb,5\n", 2),
        ("x,name\n1,a\n5,b\n6,Total\n", 4),
        ("name,x\na,1\nb,5\nAverage,3\n", 4),
        ("\"name\",\"x\"\n\"a\",1\n\"b\",5\n\"Total\",6\n", 4),
        ("name,x,y\na,1,2\nb,5,3\nYhteensä,6,5\n", 4),
        ("id,x\n1,0.1\n2,0.2\n3,0.4\n,0.7\n", 5),
        ("name,x,y\na,1,2\nb,5,3\nRazem,6,5\nc,1,1\n", 4),
        ("name,x,y\nAll,6,5\na,1,2\nb,5,3\n", 2),
    ] {
        let (found, warnings) = load::<f32>(text, &["x"]).unwrap();
        assert_eq!(found.len() + 1, text.lines().count());
        assert!(warnings.contains(&format!("line {line} is read as data, but could be a total")), "{text}{warnings}");
    }
    reads::<i32, _>("name,x\na,1\n\"Total\",6\n", &["x"], &[1, 6], "");
    reads::<i32, _>("name,x,y\na,1,10\nb,2,20\nc,3,30\n", &["x"], &[1, 2, 3], "");
    reads::<i32, _>("x,y\n1,2\n5,3\n6,5\n", &["x"], &[1, 5, 6], "");
    reads::<i32, _>("name,x\nSummer,1\nMeander,6\n", &["x"], &[1, 6], "");
}

#[test]
fn units_and_footers_are_refused_or_named() {
    refuses("x,y\nm,kg\n1,2\n", &["x"], "line 2, column `x`");
    refuses("x,y\n1,2\nSource: us\n", &["y"], "line 3, column `y`");
    reads::<i32, _>("x,y\nm,1\n5,2\n6,4\n", &["y"], &[1, 2, 4], "line 2 is read as data, but unlike");
    reads::<i32, _>("x,y\n5,2\n6,4\nCount,2\n", &["y"], &[2, 4, 2], "line 4 is read as data, but unlike");
    reads::<String, _>("name,x\na,1\nb,2\nThe end\n", &["name"], &["a", "b", "The end"], "line 4 is read as data");
}

#[test]
fn only_a_first_line_states_the_separator() {
    reads::<i32, _>("sep=:\r\nx:y\r\n1:2\r\n", &["y"], &[2], "");
    reads::<i32, _>("name,y\nsep=x,2\nsep=;,3\n", &["y"], &[2, 3], "");
    reads::<i32, _>("x,name\n1,a\n2,\"b;c\"\n", &["x"], &[1, 2], "");
}

#[test]
fn an_open_quote_takes_no_rows() {
    refuses("x,note\n1,\"5 inch\n2,none\n3,none\n", &["x"], "line 2: a quote is not closed");
    refuses("x,note\n1,\"5 inch\n2,\"6 inch\n3,none\n", &["x"], "line 2: a quote is not closed");
    refuses("x,note\r\n1,\"a\r\nb\"\r\nc,d\r\n", &["x"], "line 4, column `x`");
    reads::<String, _>("x,note\r\n1, \"a,\r\nb\" \r\n", &["note"], &["a,\nb"], "");
}

#[test]
fn warnings_reach_the_command_and_a_scene_s_caller_once() -> Result<()> {
    let scene = r#"
        params.k = 1.0
        entities.t.x = { type = "f32", file = "a.csv" }
        entities.t.y = { type = "f32", file = "a.csv" }
        check = [{ value = "y", file = "b.csv" }]"#;
    let folder = Folder::with(&[("a.toml", scene), ("a.csv", "x,y\n1,2\n#3,4\n"), ("b.csv", "2\n#4\n")]);
    for command in ["run", "check", "test", "run --batch k=1,2", "grad --wrt k --of k*k"] {
        let stderr = folder.weft(&format!("{command} a.toml")).says(0, &["a.csv`: line 3", "b.csv`: line 2"]).stderr;
        assert_eq!(stderr.matches("warning").count(), 2, "{command}: {stderr}");
    }
    let warnings = Arc::new(Mutex::new(Vec::new()));
    let sink = warnings.clone();
    let mut scene = Scene::load(folder.path("a.toml"))?;
    scene.on_warning(move |warning| sink.lock().unwrap().push(warning.to_string()));
    scene.run(&Device::portable())?;
    assert_eq!(warnings.lock().unwrap().len(), 2);
    Ok(())
}

const AWKWARD: [&str; 40] = [
    "",
    " ",
    "a",
    "b c",
    "#",
    "# note",
    "#4",
    "#N/A",
    "sep=",
    "sep=x",
    ";",
    ",",
    "|",
    "\t",
    "\"",
    "'",
    "\n",
    "\r",
    "\r\n",
    "Total",
    "Grand Total",
    "sum",
    "NA",
    "nan",
    "true",
    "0",
    "1",
    "1.5",
    "1,5",
    "1 2",
    "=1+1",
    "-",
    "+x",
    "@",
    "\u{feff}",
    "\u{fffd}",
    "\u{a0}",
    "é",
    "(m)",
    "x",
];

/// A linear congruential generator, with Knuth's constants.
struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn text(&mut self) -> String {
        (0..=self.below(3)).map(|_| AWKWARD[self.below(AWKWARD.len())]).collect()
    }
}

#[test]
fn what_is_written_reads_back() -> Result<()> {
    let folder = Folder::with(&[]);
    let kernels = Kernels::parse("none.rs", "")?;
    let mut failures = Vec::new();
    for seed in seeds(1000) {
        let mut dice = Dice(seed);
        let rows = 1 + dice.below(4);
        let mut output = Output::new("a.csv");
        let mut columns: Vec<(String, AnyArray)> = Vec::new();
        for _ in 0..=dice.below(3) {
            // A name loses its byte order mark, as any source text does.
            let name = dice.text().trim_start_matches('\u{feff}').to_string();
            let values = match dice.below(3) {
                0 => Array::from_fn([rows], |_| dice.below(2000) as f64 / 8.0 - 100.0)?.into(),
                _ => AnyArray::from(Array::from_fn([rows], |_| dice.text())?),
            };
            if !name.is_empty() && columns.iter().all(|(other, _)| *other != name) {
                output = output.column(&name, values.clone());
                columns.push((name, values));
            }
        }
        if columns.is_empty() {
            continue;
        }
        let mut simulation = Simulation::new(&Device::portable(), &kernels);
        Recorder::new(&mut simulation, folder.path(""), &[output])?.finish(&mut simulation)?;
        for (name, values) in columns {
            let found = AnyArray::load_with_warnings(&values.element_type(), folder.path("a.csv"), &[&name]);
            let found = found.map(|(array, _)| array.to_string()).unwrap_or_else(|error| error.to_string());
            if found != values.to_string() {
                failures.push(format!("seed {seed}, {name:?} of {:?}: {found:?}", folder.text("a.csv")));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    Ok(())
}
