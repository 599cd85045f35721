//! A resumed run loses nothing that its outputs held, whatever has happened to them or to the scene.
#![cfg(feature = "cli")]

use crate::folder::{Folder, Outcome};

fn scene(output: &str) -> String {
    let entities = "entities.a.position = { type = 'Vec2', values = [[0, 0], [1, 1]] }";
    format!("steps = 3\n{entities}\noutput = [{{ {output} }}]")
}

/// A run with this output, which has saved a checkpoint after step 1 and gone on to step 2.
fn interrupted(output: &str) -> Folder {
    let folder = Folder::with(&[("a.toml", &scene(output))]);
    folder.weft("run a.toml --out . --steps 1 --checkpoint c").says(0, &[]);
    assert!(!folder.weft("run a.toml --out . --steps 2 --resume c").says(0, &[]).stderr.contains("warning"));
    folder
}

fn resume(folder: &Folder, output: &str) -> Outcome {
    folder.write("a.toml", scene(output));
    folder.weft("run a.toml --out . --resume c")
}

fn table(columns: &str) -> String {
    format!("file = 'a.csv', every = 1, columns = {{ {columns} }}")
}

const COLUMNS: &str = "t = 'step', u = 'step * 10'";
const ROWS: &str = "t,u\n0,0\n1,10\n2,20\n";

#[test]
fn added_and_reordered_columns_keep_their_rows() {
    let folder = interrupted(&table(COLUMNS));
    let added = table("t = 'step', v = '-step', w = 'as_string(step)', u = 'step * 10'");
    let expected = "t,v,w,u\n0,NaN,,0\n1,NaN,,10\n2,-2,2,20\n3,-3,3,30\n";
    resume(&folder, &added).says(0, &["warning", "has gained `v`, `w`"]);
    assert_eq!(folder.text("a.csv"), expected);
    assert!(!folder.path("a.earlier.csv").exists());
    // The checkpoint knows the file only as it was.
    resume(&folder, &added).says(0, &[]);
    assert_eq!(folder.text("a.csv"), expected);

    let folder = interrupted(&table(COLUMNS));
    assert!(!resume(&folder, &table("u = 'step * 10', t = 'step'")).says(0, &[]).stderr.contains("warning"));
    assert_eq!(folder.text("a.csv"), "u,t\n0,0\n10,1\n20,2\n30,3\n");
}

#[test]
fn a_lost_column_is_kept_in_the_earlier_file() {
    for (output, expected) in [
        (table("t = 'step'"), "t\n0\n1\n2\n3\n"),
        (table("t = 'step', v = 'step * 10'"), "t,v\n0,NaN\n1,NaN\n2,20\n3,30\n"),
        (table("v = 'step'"), "v\n2\n3\n"),
        (table(COLUMNS).replace("every = 1,", ""), "t,u\n3,30\n"),
    ] {
        let folder = interrupted(&table(COLUMNS));
        folder.write("a.earlier.csv", "mine");
        resume(&folder, &output).says(0, &["warning", "a.earlier2.csv"]);
        assert_eq!(
            ["a.csv", "a.earlier.csv", "a.earlier2.csv"].map(|name| folder.text(name)),
            [expected, "mine", ROWS]
        );
    }
}

#[test]
fn an_edited_table_is_kept() {
    let edits: [(&[u8], &str); 4] = [
        (b"\xef\xbb\xbf\"t\",\"u\"\r\n0,0\r\n1,10\r\n2,20\r\n", "t,u\n0,0\n1,10\n2,20\n3,30\n"),
        (b"t;u\n0;0\n1;10\n2;20\n", "t,u\n2,20\n3,30\n"),
        (b"t,u\n1,10\n", "t,u\n2,20\n3,30\n"),
        (b"\xff\xfet\0,\0u\0", "t,u\n2,20\n3,30\n"),
    ];
    for (edited, expected) in edits {
        let folder = interrupted(&table(COLUMNS));
        folder.write("a.csv", edited);
        resume(&folder, &table(COLUMNS)).says(0, &["has changed since the checkpoint", "a.earlier.csv"]);
        assert_eq!(folder.text("a.csv"), expected);
        assert_eq!(folder.read("a.earlier.csv"), edited);
    }
}

#[test]
fn a_plot_keeps_its_curves() {
    let plot = |columns: &str| table(columns).replace(".csv", ".svg");
    let lengths = |svg: String| -> Vec<usize> {
        svg.split("points=\"").skip(1).map(|rest| rest.split('"').next().unwrap().split(' ').count()).collect()
    };
    let folder = interrupted(&plot(COLUMNS));
    resume(&folder, &plot("t = 'step', v = '-step', u = 'step * 10'")).says(0, &[]);
    assert_eq!(lengths(folder.text("a.svg")), [2, 4]);
    resume(&folder, &plot("t = 'step', v = '-step'")).says(0, &["warning", "a.earlier.svg"]);
    assert!(folder.text("a.earlier.svg").contains(">u<") && !folder.text("a.svg").contains(">u<"));
}

#[test]
fn a_plot_is_drawn_in_its_new_looks_though_no_frame_follows() {
    let plot = |title: &str| format!("file = 'a.svg', every = 1, columns = {{ {COLUMNS} }}, title = '{title}'");
    let folder = interrupted(&plot("Draft"));
    folder.write("a.toml", scene(&plot("Final")));
    assert!(!folder.weft("run a.toml --out . --steps 1 --resume c").says(0, &[]).stderr.contains("warning"));
    assert!(folder.text("a.svg").contains(">Final<") && folder.text("a.svg").contains("<polyline"));
}

#[test]
fn a_series_that_cannot_go_on_is_kept() {
    let gif = "file = 'a.gif', every = 1, points = 'a', size = [64, 48]";
    let folder = interrupted(gif);
    let before = folder.read("a.gif");
    resume(&folder, &gif.replace("64", "80")).says(0, &["warning", "a.earlier.gif"]);
    assert!(folder.read("a.earlier.gif") == before);

    let pvd = "file = 'a.pvd', every = 1, entity = 'a'";
    let folder = interrupted(pvd);
    let edited = folder.text("a.pvd").replace('\n', "\r\n");
    folder.write("a.pvd", &edited);
    resume(&folder, pvd).says(0, &["warning", "a.earlier.pvd"]);
    assert_eq!(folder.text("a.earlier.pvd"), edited);

    // The checkpoint knows nothing of these files.
    for name in ["b.csv", "b.svg"] {
        folder.write(name, "mine");
        resume(&folder, &table(COLUMNS).replace("a.csv", name)).says(0, &["warning"]);
        assert_eq!(folder.text(&name.replace('.', ".earlier.")), "mine");
    }
}
