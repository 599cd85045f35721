//! The nearest points in a `HashGrid`, against a sort of all of them.

use weft::glam::{DVec3, IVec2};
use weft::{Array, Kernels, Op, Result, Simulation, Spatial};

use super::boxes::tally;
use super::neighbours::{Case, cases};
use crate::support::devices;

const KERNELS: &str = "
    #[kernel]
    fn search<V>(at: &Array<V>, k: &Array<i32>, reach: &Array<V::Scalar>, tally: &mut Array<IVec2>, near: &HashGrid) {
        let i = tid();
        let mut sum = IVec2::ZERO;
        for j in near.nearest_within(at[i], k[i], reach[i]) { sum = IVec2::new(sum.x + 1, sum.y * 31 + j); }
        tally[i] = sum;
    }
";

struct Query {
    at: DVec3,
    k: i32,
    reach: f64,
}

/// The points lie on a lattice, so there are many ties. `k` asks for part of a batch, one, several, and too many points.
fn queries(case: &Case) -> Vec<Query> {
    let near = case.points.iter().filter(|point| point.length() < 1e5).take(16).flat_map(|&p| [p, p + 0.125]);
    let at = near.chain([DVec3::new(-9.0, 0.0, 0.5), DVec3::splat(7.0), DVec3::NAN, DVec3::INFINITY]);
    let counts = [1, 5, 32, 33, 0, 70, -3, 8, 2].into_iter().cycle();
    let reaches = [f64::INFINITY, 0.25, 0.0, 1.0, 0.5, f64::NAN, 2.0, -1.0].into_iter().cycle();
    let mut queries: Vec<Query> = at.zip(counts).zip(reaches).map(|((at, k), reach)| Query { at, k, reach }).collect();
    queries.extend([-20.0, 0.5].map(|x| Query { at: DVec3::new(x, 0.0, 0.0), k: 3, reach: f64::INFINITY }));
    if case.points.len() <= 300 {
        queries.push(Query { at: DVec3::ZERO, k: i32::MAX, reach: f64::INFINITY });
    }
    queries
}

fn brute_force(case: &Case, query: &Query, axes: usize) -> IVec2 {
    let measured = (0..case.points.len()).map(|j| (case.distance(j, query.at, axes), j));
    let mut within: Vec<_> =
        measured.filter(|&(distance, _)| distance <= query.reach && distance.is_finite()).collect();
    within.sort_by(|a, b| a.0.total_cmp(&b.0));
    tally(within.into_iter().map(|(_, j)| j).take(query.k.max(0) as usize))
}

macro_rules! equals_brute_force {
    ($name:ident, $axes:literal, $scalar:ty, $narrow:expr) => {
        #[test]
        fn $name() -> Result<()> {
            let narrow = |points: &[DVec3]| Array::from_slice(&points.iter().map($narrow).collect::<Vec<_>>());
            let kernels = Kernels::parse("kernels.rs", KERNELS)?;
            let mut simulations: Vec<_> = devices().iter().map(|device| Simulation::new(device, &kernels)).collect();
            for case in cases() {
                let queries = queries(&case);
                let expected: Vec<_> = queries.iter().map(|query| brute_force(&case, query, $axes)).collect();
                let at: Vec<_> = queries.iter().map(|query| query.at).collect();
                let counts: Vec<_> = queries.iter().map(|query| query.k).collect();
                let reaches: Vec<_> = queries.iter().map(|query| query.reach as $scalar).collect();
                for simulation in &mut simulations {
                    simulation.insert("all", "position", narrow(&case.points)?)?;
                    simulation.insert("all", "at", narrow(&at)?)?;
                    simulation.insert("all", "k", Array::from_slice(&counts)?)?;
                    simulation.insert("all", "reach", Array::from_slice(&reaches)?)?;
                    simulation.insert("all", "tally", Array::<IVec2>::zeros([at.len()])?)?;
                    let period = case.period.to_array()[..$axes].to_vec();
                    simulation.attach("all", "near", Spatial::periodic_hash_grid("position", case.cell, period))?;
                    simulation.run(Op::kernel("search"))?;
                    assert_eq!(simulation.read::<IVec2>("tally")?, expected, "{}", case.name);
                }
            }
            Ok(())
        }
    };
}

equals_brute_force!(of_vec3, 3, f32, |p| p.as_vec3());
equals_brute_force!(of_dvec2, 2, f64, |p| p.truncate());
