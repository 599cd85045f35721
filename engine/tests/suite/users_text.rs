//! Users' names and strings stay text in every file that is written.
#![cfg(feature = "cli")]

use weft::Array;

use crate::folder::Folder;

#[test]
fn a_batch_s_table_holds_no_formula() {
    let scene = "params.k = 1\ncheck = [{ name = '=1+1', that = 'true' }, { name = '@a, b', that = 'true' }]";
    let folder = Folder::with(&[("a.toml", scene)]);
    folder.weft("run a.toml --batch k=-1,-(1+1) --column=-k --table a.csv").says(0, &[]);
    let expected = "copy,k,steps,'=1+1,\"'@a, b\",'-k\n0,-1,1,true,true,1\n1,'-(1+1),1,true,true,2\n";
    assert_eq!(folder.text("a.csv"), expected);
    assert_eq!(Array::<bool>::load(folder.path("a.csv"), &["=1+1"]).unwrap().as_slice(), [true, true]);
}

#[test]
fn no_name_leads_out_of_a_folder_or_an_archive() {
    let scene = r#"
        params.k = 1.0
        entities."a/b"."c/d" = { type = "f32", values = [1] }
        output = [{ file = "a.npz", columns = { "../x" = 1, "x" = 2, "/x" = 3, 't:x' = 4, 'a\x' = 5, "m/é" = 6 } }]"#;
    let folder = Folder::with(&[("a.toml", scene)]);
    for command in ["run", "run --batch k=1,2", "grad --wrt a/b.c/d --of k"] {
        folder.weft(&format!("{command} a.toml --out . --dump dump")).says(0, &[]);
        std::fs::remove_file(folder.path("dump/a%2Fb.c%2Fd.npy")).unwrap();
    }
    assert!(folder.path("dump/a%2Fb.c%2Fd.grad.npy").exists());
    for (name, value) in ["../x", "x", "/x", "t:x", "a\\x", "m/é"].into_iter().zip(1..) {
        assert_eq!(Array::<i64>::load(folder.path("a.npz"), &[name]).unwrap().as_slice(), [value]);
    }
    folder.python("assert np.load('a.npz').files == ['..%2Fx', 'x', '%2Fx', 't%3Ax', 'a%5Cx', 'm/\\xe9']");
}

#[test]
#[cfg(unix)]
fn markup_and_control_characters_stay_text() {
    let scene = r#"
        entities.e.position = { type = "Vec3", values = [[0, 0, 0]] }
        entities.e."<a b='&\">\n\u0001" = { type = "f32", values = [7] }
        check = [{ name = "]]><x>\u0001", that = "false" }]
        output = [
            { file = "<&\"\t>.pvd", entity = "e" },
            { file = "a.ply", entity = "e" },
            { file = "a.svg", columns = { "</text><x>\u0001" = 1 } },
        ]"#;
    let folder = Folder::with(&[("<&>.toml", scene)]);
    let report = folder.weft("run <&>.toml --out . --json").says(1, &[]).report();
    assert_eq!(report["checks"][0]["name"], "]]><x>\u{1}");
    folder.weft("test <&>.toml --junit a.xml").says(1, &[]);
    folder.python(
        r#"
import xml.etree.ElementTree as xml
piece = xml.parse('<&"\t>.pvd').find('.//DataSet').get('file')
assert list(meshio.read(piece).point_data) == ['<a b=\'&">\n\ufffd']
assert [values.tolist() for values in meshio.read('a.ply').point_data.values()] == [[7]]
assert '</text><x>\ufffd' in [text.text for text in xml.parse('a.svg').findall('{*}text')]
case = xml.parse('a.xml').find('.//testcase')
assert case.get('name') == '<&>.toml' and ']]><x>' in case.find('failure').text"#,
    );
}
