//! Enums in files, on the command line and in Rust. The language itself is tested by scenes.

use weft::{AnyArray, Array, Device, Element, ElementType, Kernels, Op, Result, Scene, Simulation, kernels};

use crate::support::devices;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(u8)]
enum Cell {
    Air = 1,
    Water,
    Wall = 9,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Site {
    kind: Cell,
    mass: f32,
}

#[test]
fn kernels_work_on_rusts_enums() -> Result<()> {
    let kernels = kernels! {
        extern enum Cell;
        extern struct Site;

        #[kernel]
        fn flood(site: &mut Array<Site>, with: Cell) {
            if site[tid()].kind == Cell::Air { site[tid()].kind = with; }
        }
    };
    let sites = |kinds: [Cell; 2]| kinds.map(|kind| Site { kind, mass: 0.5 }).to_vec();
    for device in devices() {
        let mut lent = sites([Cell::Air, Cell::Wall]);
        kernels.kernel("flood", &device)?.launch((&mut lent, Cell::Water))?;
        assert_eq!(lent, sites([Cell::Water, Cell::Wall]));

        let mut simulation = Simulation::new(&device, &kernels);
        simulation.insert("room", "site", Array::from_slice(&sites([Cell::Air, Cell::Water]))?)?;
        simulation.set("with", "Cell::Water")?;
        simulation.set("with", "Wall")?;
        simulation.run(Op::kernel("flood"))?;
        assert_eq!(simulation.read::<Site>("site")?, sites([Cell::Wall, Cell::Water]));
    }
    Ok(())
}

#[test]
fn rust_sees_only_variants() -> Result<()> {
    assert_eq!(Array::<Cell>::zeros([2])?.as_slice(), [Cell::Air; 2]);
    let numbers = |values: &[i32]| Array::from_slice(values).map(AnyArray::from);
    assert_eq!(numbers(&[9, 2])?.convert::<Cell>()?.as_slice(), [Cell::Wall, Cell::Water]);
    assert!(numbers(&[9, 0])?.convert::<Cell>().unwrap_err().to_string().contains("0 is no variant of `Cell`"));

    let own = ElementType::of::<Cell>()?;
    let declared = Kernels::parse("same.rs", &ElementType::declarations(&[ElementType::of::<Site>()?]))?;
    assert_eq!(declared.element_type("Cell")?, own);
    let other = Kernels::parse("other.rs", "#[repr(u8)] enum Cell { Air, Water, Wall }")?.element_type("Cell")?;
    assert!(AnyArray::zeros(&other, [1])?.as_slice::<Cell>().unwrap_err().to_string().contains("differ"));
    Ok(())
}

#[test]
fn a_wrong_name_or_number_in_a_scene_is_refused() {
    for (declaration, words) in [
        ("entities.e.a = { type = 'Cell', values = ['Air', 'Wal'] }", "did you mean `Wall`?"),
        ("entities.e.a = { type = 'Cell', shape = [1], fill = 'Lava' }", "`Air` (0), `Wall` (1)"),
        ("entities.e.a = { type = 'Cell', shape = [1], fill = 2 }", "2 is no variant of `Cell`"),
        ("entities.e.a = { type = 'Cell', shape = [1], fill = 'Gas::Air' }", "expected `Cell`"),
        ("params.p = 'Air'", "`Cell::Air`, `Gas::Air`"),
    ] {
        let text = format!("source = 'enum Cell {{ Air, Wall }} enum Gas {{ Air }}'\n{declaration}");
        let error = Scene::parse("a.toml", &text).and_then(|scene| scene.build(&Device::cpu())).err().unwrap();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[cfg(feature = "cli")]
mod command {
    use super::*;
    use crate::folder::Folder;

    /// Whatever `poured` names spreads one cell a step, up to a wall.
    const CHANNEL: &str = r#"
        source = '''
        #[repr(u8)]
        enum Cell { Air = 1, Water, Wall = 9 }

        #[kernel]
        fn spread(next: &mut Array<Cell>, kind: &Array<Cell>, poured: Cell) {
            let is_reached = kind[tid()] == Cell::Air && kind[(tid() - 1).max(0)] == poured;
            next[tid()] = if is_reached { poured } else { kind[tid()] };
        }
        '''
        steps = 4
        params.poured = { type = "Cell", value = "Water" }
        entities.channel.kind = { type = "Cell", file = "kind.csv" }
        entities.channel.next = { type = "Cell", like = "kind" }
        step = [{ kernel = "spread" }, { swap = ["kind", "next"] }]
    "#;

    fn channel() -> Folder {
        Folder::with(&[("a.toml", CHANNEL), ("kind.csv", "kind\n2\n1\n1\n1\n1\n1\n9\n1\n")])
    }

    fn dumped(folder: &Folder, name: &str) -> Vec<u8> {
        let array =
            AnyArray::load_npy(&ElementType::of::<u8>().unwrap(), folder.path(&format!("{name}/channel.kind.npy")));
        array.unwrap().as_slice().unwrap().to_vec()
    }

    #[test]
    fn they_are_set_dumped_batched_sharded_and_resumed() {
        let folder = channel();
        let wet = [2, 2, 2, 2, 2, 1, 9, 1];
        let walled = [2, 1, 1, 1, 1, 1, 9, 9];
        folder.weft("run a.toml --steps 2 --checkpoint saved").says(0, &[]);
        for (flags, expected) in [
            ("", wet.to_vec()),
            ("--shards 2", wet.to_vec()),
            ("--resume saved", wet.to_vec()),
            ("--set poured=Wall", walled.to_vec()),
            ("--batch poured=Water,Wall", [wet, walled].concat()),
        ] {
            folder.weft(&format!("run a.toml --dump out {flags}")).says(0, &[]);
            assert_eq!(dumped(&folder, "out"), expected, "{flags}");
        }
        folder.write("a.toml", CHANNEL.replace("Air = 1, Water,", "Water = 1, Air,"));
        folder.weft("run a.toml --resume saved").says(2, &["Cell"]);
    }

    #[test]
    fn they_are_written_as_integers() {
        let folder = channel();
        let outputs = "output = [{ file = 'a.csv', entity = 'channel' }, { file = 'a.vti', entity = 'channel' }]";
        folder.write("a.toml", format!("{CHANNEL}\n{outputs}"));
        folder.weft("run a.toml --out .").says(0, &[]);
        assert!(folder.text("a.csv").contains("9,9\n"));
        assert!(String::from_utf8_lossy(&folder.read("a.vti")).contains("type=\"UInt8\" Name=\"kind\""));
    }

    #[test]
    fn a_number_in_a_file_that_is_no_variant_is_refused() -> Result<()> {
        let folder = channel();
        folder.write("kind.csv", "kind\n2\n3\n");
        folder.weft("run a.toml").says(2, &["kind.csv", "3 is no variant of `Cell`", "element [1]"]);
        folder.write("a.toml", CHANNEL.replace("kind.csv", "kind.npy"));
        for array in [AnyArray::from(Array::from_slice(&[1_u8, 0])?), Array::from_slice(&[1_i64, 0])?.into()] {
            array.save_npy(folder.path("kind.npy"))?;
            folder.weft("run a.toml").says(2, &["kind.npy", "0 is no variant of `Cell`"]);
        }
        Ok(())
    }
}
