//! `HashGrid`.

use weft::glam::{DVec3, IVec3};
use weft::{Array, Device, Op, Result, Spatial};

use super::Bench;
use crate::builtins::neighbours::{Case, Random, cases};

const KERNELS: &str = "
    fn layout_of<G>(grid: &G) -> IVec3 { IVec3::new(grid.layout.buckets.x, grid.layout.buckets.element_product(), grid.layout.points) }

    // For each point in the order of the cells: its index, its neighbours, and a number that any other order would change.
    #[kernel]
    fn list<V>(position: &Array<V>, found: &mut Array<IVec3>, layout: &mut Array<IVec3>, near: &HashGrid) {
        let mut row = IVec3::new(near.sorted_index(tid()), 0, 0);
        if row.x % 16 == 0 {
            for j in near.query(position[row.x], 0.125) { row = IVec3::new(row.x, row.y + 1, row.z * 31 + j); }
        }
        found[tid()] = row;
        layout[0] = layout_of(near);
    }
";

/// The rows and the layout, once the points have been written anew.
fn listed(bench: &mut Bench, case: &Case) -> Result<[Vec<IVec3>; 2]> {
    bench.insert("position", &case.points)?;
    let simulation = &mut bench.simulation;
    simulation.insert("all", "found", Array::<IVec3>::zeros([case.points.len()])?)?;
    simulation.insert("all", "layout", Array::<IVec3>::zeros([1])?)?;
    let period = case.period.to_array()[..bench.axes].to_vec();
    simulation.attach("all", "near", Spatial::periodic_hash_grid("position", case.cell, period))?;
    // The first build of a small grid is the host's.
    simulation.run(Op::kernel("list").over(0))?;
    bench.write("position", &case.points)?;
    bench.run_resident("list")?;
    Ok([bench.simulation.read("found")?.to_vec(), bench.simulation.read("layout")?.to_vec()])
}

/// Their coordinates have all their bits, so that any other rounding would move some point to another cell.
fn uneven_cases() -> Vec<Case> {
    let mut random = Random(31);
    let mut case = |name, cell, period: [f64; 3], place: &dyn Fn(DVec3, usize) -> DVec3| {
        let points = (0..1500).map(|index| place(random.point(), index).as_vec3().as_dvec3()).collect();
        Case { name, points, cell, period: period.into() }
    };
    let open = [f64::INFINITY; 3];
    let odd = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 3e38, -3e38];
    vec![
        case("on the cells' faces", 0.1, open, &|p, _| (p * 9.0).round() * 0.1),
        case("thinly spread", 0.013, open, &|p, _| p * DVec3::new(70.0, 3.0, 0.5) + 1000.0),
        case("some parked far away", 0.07, open, &|p, index| if index % 20 == 1 { DVec3::splat(1e30) } else { p }),
        case("three clusters", 0.03, open, &|p, index| p * 0.2 - 777.7 * (index % 3) as f64),
        case("wrapped onto faces", 0.11, [0.7, 1.1, 3.3], &|p, _| (p * 40.0).round() * 0.11),
        case("a wide period", 0.003, [91.7, 13.0, f64::INFINITY], &|p, _| p * 200.0),
        case("not finite", 0.3, [2.5, f64::INFINITY, 1.7], &|mut p, index| {
            if index % 16 == 1 {
                p[index % 3] = odd[index / 3 % if index % 3 == 1 { 5 } else { 3 }];
            }
            p
        }),
    ]
}

#[test]
fn neighbours_equal_brute_force_and_come_in_the_hosts_order() -> Result<()> {
    for mut bench in Bench::both(KERNELS, 2)? {
        let mut host = Bench::new(&Device::portable(), KERNELS, bench.axes, bench.is_wide)?;
        for case in cases().into_iter().filter(|case| case.points.len() < 2000).chain(uneven_cases()) {
            let [rows, layout] = listed(&mut bench, &case)?;
            let [host_rows, host_layout] = listed(&mut host, &case)?;
            assert_eq!(layout, host_layout, "{}", case.name);
            assert!(rows == host_rows, "{}", case.name);
            for row in rows.iter().filter(|row| row.x % 64 == 0 && case.points[row.x as usize].length() < 1e5) {
                let distances =
                    (0..case.points.len()).map(|j| case.distance(j, case.points[row.x as usize], bench.axes));
                let within = |radius: f64| distances.clone().filter(|&distance| distance <= radius).count() as i32;
                assert!((within(0.1249)..=within(0.1251)).contains(&row.y), "{}: {row}", case.name);
            }
        }
    }
    Ok(())
}
