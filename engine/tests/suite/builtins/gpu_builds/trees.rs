//! `Bvh`, and when a tree is sorted again.

use weft::glam::{DVec3, IVec2};
use weft::{Array, Op, Result, Spatial};

use super::Bench;
use crate::builtins::boxes::{Corners, odd_boxes, scattered, sets, touching};
use crate::builtins::neighbours::Random;

const KERNELS: &str = "
    #[kernel]
    fn overlap<V>(from: &Array<V>, to: &Array<V>, tally: &mut Array<IVec2>, tree: &Bvh) {
        let mut sum = IVec2::ZERO;
        for j in tree.query_box(from[tid()], to[tid()]) { sum = IVec2::new(sum.x + 1, sum.y * 31 + j); }
        tally[tid()] = sum;
    }

    // A number that any other tree would change, and how many of its boxes hold the point.
    fn survey<B, V>(tree: &B, point: V) -> IVec2 {
        let mut found = IVec2::ZERO;
        for index in 0..tree.nodes.len() {
            let node = tree.nodes[index];
            for k in 0..4 {
                let mut holds = true;
                for axis in 0..V::LEN { holds &= (node.low[axis][k] <= point[axis]) & (point[axis] <= node.high[axis][k]); }
                found = IVec2::new(found.x * 31 + node.child[k], found.y + holds as i32);
            }
        }
        found
    }

    #[kernel]
    fn look<V>(from: &Array<V>, tally: &mut Array<IVec2>, tree: &Bvh) { tally[tid()] = survey(tree, from[tid()]); }
";

fn start(bench: &mut Bench, queries: &[Corners]) -> Result<()> {
    ["lower", "upper"].into_iter().try_for_each(|name| bench.insert(name, &[]))?;
    bench.insert("from", &Vec::from_iter(queries.iter().map(|query| query[0])))?;
    bench.insert("to", &Vec::from_iter(queries.iter().map(|query| query[1])))?;
    bench.simulation.insert("all", "tally", Array::<IVec2>::zeros([queries.len()])?)?;
    bench.simulation.attach("all", "tree", Spatial::bvh("lower", "upper"))?;
    // The first build of a small tree is the host's.
    bench.simulation.run(Op::kernel("overlap"))
}

fn check(bench: &mut Bench, boxes: &[Corners], queries: &[Corners]) -> Result<()> {
    bench.write("lower", &Vec::from_iter(boxes.iter().map(|corners| corners[0])))?;
    bench.write("upper", &Vec::from_iter(boxes.iter().map(|corners| corners[1])))?;
    bench.run_resident("overlap")?;
    for (&found, &query) in bench.simulation.read::<IVec2>("tally")?.iter().zip(queries) {
        assert_eq!(found, touching(boxes, query, bench.axes), "{query:?} among {}", boxes.len());
    }
    Ok(())
}

#[test]
fn box_queries_equal_brute_force() -> Result<()> {
    let mut random = Random(32);
    let queries = [scattered(&mut random, 15, 0.0), scattered(&mut random, 15, 0.3), odd_boxes()].concat();
    let small = [4, 5, 16, 17, 65].map(|count| scattered(&mut random, count, 1.0));
    for mut bench in Bench::both(KERNELS, 2)? {
        start(&mut bench, &queries)?;
        sets().iter().chain(&small).try_for_each(|boxes| check(&mut bench, boxes, &queries))?;
    }
    Ok(())
}

#[test]
fn a_tree_is_refitted_until_its_boxes_have_mixed() -> Result<()> {
    let mut random = Random(33);
    let queries = scattered(&mut random, 16, 0.1);
    let Some(mut bench) = Bench::narrow(KERNELS)? else { return Ok(()) };
    // With a distant box, and a second cloud far from the first.
    let cloud = |k: usize, point: DVec3| (point + if k.is_multiple_of(2) { 0.0 } else { 500.0 }).as_vec3().as_dvec3();
    let mut boxes: Vec<Corners> = (0..3000).map(|k| [cloud(k, random.point()); 2]).collect();
    boxes[5] = [DVec3::splat(1e30); 2];
    start(&mut bench, &queries)?;
    let mut shape_for = |boxes: &[Corners]| -> Result<i32> {
        check(&mut bench, boxes, &queries)?;
        bench.run_resident("look")?;
        let found = bench.simulation.read::<IVec2>("tally")?;
        // In no order, a point would lie in hundreds.
        let holding = found.iter().map(|found| found.y).sum::<i32>() / found.len() as i32;
        assert!(holding < 20, "a point lies in {holding} of the tree's boxes");
        Ok(found[0].x)
    };
    let first = shape_for(&boxes)?;
    boxes
        .iter_mut()
        .step_by(10)
        .for_each(|corners| *corners = corners.map(|corner| (corner + 0.01).as_vec3().as_dvec3()));
    boxes[8] = [DVec3::NAN; 2];
    assert_eq!(shape_for(&boxes)?, first);
    boxes.rotate_left(1234);
    assert_ne!(shape_for(&boxes)?, first);
    Ok(())
}
