//! The list of kernels and procedures.

use weft::{Device, Kernels, Parameter, Simulation};

const TEXT: &str = "
    type Point = Vec3;
    fn helper() -> f32 { 1.0 }

    /// Moves each point.
    #[kernel] fn drift(x: &mut Array2<Point>, by: f32) {}
    #[kernel] fn drift(x: &mut Array<f64>) {}
    #[kernel] fn fill<T, A: Array>(x: &mut Array<T>, value: T, any: &A, mask: &Array<bool>) {}
    #[kernel] fn near(grid: &HashGrid, k: &Sparse<f32>) {}
    #[procedure] fn total<T>(x: &Array<f32>, count: &mut i32, other: T) -> (f32, i32) { (sum(x), 1) }
    mod sand {
        pub struct Grain { mass: f32 }
        #[kernel] pub fn soak(grain: &mut Array<Grain>) {}
    }
";

fn describe(parameter: &Parameter) -> String {
    let Parameter { name, kind, is_mutable, element, rank, .. } = parameter;
    format!("{name} {kind:?} {is_mutable} {element:?} {rank:?}")
}

#[test]
fn every_overload_is_listed_with_what_it_takes() -> weft::Result<()> {
    let kernels = Kernels::parse("a.rs", TEXT)?;
    // The kernels that are generated for expressions are not listed.
    Simulation::new(&Device::portable(), &kernels).eval("helper() + 1.0")?;
    let all = kernels.signatures()?;
    let names: Vec<_> = all.iter().map(|signature| (signature.name.as_str(), signature.is_procedure)).collect();
    let expected =
        [("drift", false), ("drift", false), ("fill", false), ("near", false), ("total", true), ("sand::soak", false)];
    assert_eq!(names, expected);

    let parameters: Vec<_> = all.iter().flat_map(|signature| &signature.parameters).map(describe).collect();
    let expected = [
        "x Array true Some(Vec3) Some(2)",
        "by Value false Some(f32) None",
        "x Array true Some(f64) Some(1)",
        "x Array true None Some(1)",
        "value Value false None None",
        "any Array false None None",
        "mask Array false Some(bool) Some(1)",
        "grid Spatial false None None",
        "k Sparse false None None",
        "x Array false Some(f32) Some(1)",
        "count Value true Some(i32) None",
        "other Any false None None",
        "grain Array true Some(sand::Grain) Some(1)",
    ];
    assert_eq!(parameters, expected);

    assert_eq!(all[0].text, "fn drift(x: &mut Array2<Point>, by: f32)");
    assert_eq!(all[0].docs, "Moves each point.");
    assert_eq!(all[3].parameters[0].type_text, "&HashGrid");
    assert_eq!((all[0].result.as_deref(), all[4].result.as_deref()), (None, Some("(f32, i32)")));
    Ok(())
}

#[test]
fn a_name_may_be_an_import_or_an_instance() -> weft::Result<()> {
    let kernels = Kernels::parse("a.rs", &format!("{TEXT} use sand::soak; struct Pair<T> {{ a: T, b: T }}"))?;
    assert_eq!(kernels.signatures_of("drift")?.len(), 2);
    assert_eq!(kernels.signatures_of("soak")?[0].name, "sand::soak");
    assert_eq!(describe(&kernels.signatures_of("fill::<Quat>")?[0].parameters[1]), "value Value false Some(Quat) None");
    assert_eq!(kernels.signatures_of("drif").unwrap_err().headline(), "there is no kernel `drif`");
    assert_eq!(kernels.signatures_of("helper").unwrap_err().headline(), "`helper` is not a kernel");
    assert_eq!(kernels.struct_names(), ["Pair", "sand::Grain"]);
    Ok(())
}
