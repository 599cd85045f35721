//! The layers of a picture, measured against where geometry says that they must lie.

use std::f64::consts::{PI, TAU};

use glam::{DVec2, dvec2};
use weft::{Array, Device, Kernels, Output, Recorder, Result, Scene, Simulation};

use crate::pictures::{BLACK, HIGHEST, LOWEST, covered, draw};

type Rows = Vec<Vec<[u8; 3]>>;

const RED: [u8; 3] = [255, 0, 0];
const BLUE: [u8; 3] = [0, 0, 255];

/// The middle of viridis, from matplotlib's table.
const MIDDLE: [u8; 3] = [0x21, 0x91, 0x8c];

/// The points of a 21 by 21 grid from -1 to 1, with x as the last axis, and of a 13 by 13 by 13 one.
const GRIDS: &str = "
    entities.plane.k = { type = 'i32', shape = [21, 21], fill = 'reshape(arange(441), [21, 21])' }
    entities.plane.p = { type = 'DVec2', like = 'k', fill = 'DVec2::new((k % 21) as f64, (k / 21) as f64) / 10.0 - 1.0' }
    entities.cube.m = { type = 'i32', shape = [13, 13, 13], fill = 'reshape(arange(2197), [13, 13, 13])' }
    entities.cube.q = { type = 'DVec3', like = 'm', fill = 'IVec3::new(m % 13, m / 13 % 13, m / 169).as_dvec3() / 6.0 - 1.0' }";

/// A 2-D picture from -1 to 1, in 200 by 200 pixels.
const PLANE: &str = "size = [200, 200]\nx_range = [-1, 1]\ny_range = [-1, 1]";

/// From the front, so that the plane z = 0 is seen from -2 to 2, in 200 by 200 pixels.
const FRONT: &str = "size = [200, 200]\ncamera = { eye = [0, 0, 2], target = [0, 0, 0], fov = 90 }";

/// The centres of the pixels that have red in them, in a picture from -1 to 1, with how much they have.
fn ink(rows: &Rows) -> Vec<(DVec2, f64)> {
    let place = |x: usize, y: usize| dvec2(x as f64 + 0.5 - 100.0, 100.0 - y as f64 - 0.5) / 100.0;
    let pixels = (0..200).flat_map(|y| (0..200).map(move |x| (place(x, y), f64::from(rows[y][x][0]) / 255.0)));
    pixels.filter(|(_, share)| *share > 0.0).collect()
}

/// In pixels.
fn area(rows: &Rows) -> f64 {
    ink(rows).iter().map(|(_, share)| share).sum()
}

fn is_near(found: [u8; 3], expected: [u8; 3]) -> bool {
    found.iter().zip(expected).all(|(found, expected)| found.abs_diff(expected) <= 6)
}

#[test]
fn an_image_lies_where_it_is_placed_with_points_over_it() -> Result<()> {
    let scene = "entities.a.u = { type = 'f32', values = [[0, 1], [0, 0]] }";
    let layers =
        |point: &str| format!("layers = [{{ image = 'u' }}, {{ points = '{point}', radius = 0.1, color = '#f00' }}]");
    // The cell [0, 1] has its centre at (0.5, -0.5), or with `axes = 'xy'` at (-0.5, 0.5).
    for (axes, [x, y], point) in [("yx", [150, 150], "[0.5, -0.5]"), ("xy", [50, 50], "[-0.5, 0.5]")] {
        let rows = draw(scene, &format!("size = [200, 200]\naxes = '{axes}'\norigin = -0.5\n{}", layers(point)))?;
        assert_eq!([rows[y][x], rows[y][x + 8], rows[y][x + 12], rows[y][199 - x]], [RED, RED, HIGHEST, LOWEST]);
        assert_eq!(rows.iter().flatten().filter(|pixel| **pixel == LOWEST).count(), 3 * 100 * 100);
    }
    // With no placement it looks as it prints, and a point is a column and a row.
    let rows = draw(scene, &format!("size = [200, 200]\n{}", layers("[1, 0]")))?;
    assert_eq!([rows[50][150], rows[50][170]], [RED, HIGHEST]);
    // The aspect stretches it, and a range crops it.
    let rows = draw(scene, "image = 'u'\nsize = [40, 10]\naspect = 4\nx_range = [0, 2]\nsmooth = false")?;
    assert_eq!(
        [rows[2][9], rows[2][10], rows[2][29], rows[2][30], rows[7][20]],
        [LOWEST, HIGHEST, HIGHEST, BLACK, LOWEST]
    );
    Ok(())
}

#[test]
fn a_logarithmic_scale_has_the_geometric_mean_in_its_middle() -> Result<()> {
    let scene = "entities.a.u = { type = 'f32', values = [[1, 10, 100, 0, -5]] }";
    let rows = draw(scene, "image = 'u'\nlog = true\nsize = [5, 1]")?;
    assert_eq!([rows[0][0], rows[0][2], rows[0][3], rows[0][4]], [LOWEST, HIGHEST, LOWEST, LOWEST]);
    assert!(is_near(rows[0][1], MIDDLE), "{:?}", rows[0][1]);
    Ok(())
}

#[test]
fn contours_of_a_distance_are_circles_about_its_centre() -> Result<()> {
    let style = format!("{PLANE}\norigin = -1\nspacing = 0.1\nlevels = [0.3, 0.6]\ncolor = '#f00'\nwidth = 2");
    for (axes, centre) in [("yx", dvec2(0.2, -0.1)), ("xy", dvec2(-0.1, 0.2))] {
        let rows = draw(GRIDS, &format!("contours = 'p.distance(DVec2::new(0.2, -0.1))'\naxes = '{axes}'\n{style}"))?;
        let miss = |place: DVec2| [0.3, 0.6].map(|radius| (place.distance(centre) - radius).abs());
        assert!(ink(&rows).iter().all(|(place, _)| miss(*place).iter().any(|&miss| miss < 0.025)));
        assert!((area(&rows) / (2.0 * TAU * 90.0) - 1.0).abs() < 0.04, "{}", area(&rows));
        assert!(ink(&rows).iter().any(|(_, share)| (0.2..0.8).contains(share)), "they are anti-aliased");
    }
    // Three levels quarter the range, and take its colours.
    let rows = draw(GRIDS, &format!("{PLANE}\ncontours = 'p.x'\norigin = -1\nspacing = 0.1\nlevels = 3\nwidth = 4"))?;
    let drawn: Vec<usize> = (0..200).filter(|&x| rows[70][x][1] > 40).collect();
    assert_eq!(drawn, [48, 49, 50, 51, 98, 99, 100, 101, 148, 149, 150, 151]);
    assert!(is_near(rows[70][100], MIDDLE));
    Ok(())
}

#[test]
fn an_arrow_runs_from_its_point_along_its_vector() -> Result<()> {
    for (ty, z, view, unit) in [("Vec2", "", PLANE, 1.0), ("Vec3", ", 0", FRONT, 2.0)] {
        let scene = format!(
            "entities.a.position = {{ type = '{ty}', values = [[{}, 0{z}]] }}
            entities.a.v = {{ type = '{ty}', values = [[2, 0{z}]] }}",
            -0.5 * unit
        );
        let rows = draw(&scene, &format!("{view}\narrows = 'v'\nlength = {}\nwidth = 4\ncolor = '#f00'", 0.5 * unit))?;
        let thickness = |x: usize| rows.iter().map(|row| f64::from(row[x][0]) / 255.0).sum::<f64>();
        assert!((thickness(80) - 4.0).abs() < 0.1 && thickness(136) > 9.0 && thickness(148) < 2.0, "{ty}");
        assert!(thickness(46) == 0.0 && thickness(50) > 3.0 && thickness(151) == 0.0, "{ty}");
    }
    // On a grid they are centred on every seventh node, and the longest is as long as the gap.
    let grid = "origin = -1\nspacing = 0.1\nstride = 7\ncolor = '#f00'";
    let rows = draw(GRIDS, &format!("{PLANE}\narrows = 'DVec2::new(0.0, (p.y.abs() < 0.01) as i32 as f64)'\n{grid}"))?;
    for x in [-0.7, 0.0, 0.7] {
        let own = ink(&rows).into_iter().filter(|(place, _)| (place.x - x).abs() < 0.1 && place.y.abs() < 0.5);
        let [low, high] = own.fold([0.0_f64; 2], |[low, high], (place, _)| [low.min(place.y), high.max(place.y)]);
        assert!((low + 0.35).abs() < 0.015 && (high - 0.35).abs() < 0.015, "{x}: {low} {high}");
    }
    Ok(())
}

#[test]
fn streamlines_follow_the_field() -> Result<()> {
    let style = format!("{PLANE}\norigin = -1\nspacing = 0.1\ncolor = '#f00'\nwidth = 1");
    // A rotation's is a circle, which closes. A saddle's is the hyperbola x y = 0.16, from edge to edge.
    let rows = draw(GRIDS, &format!("streamlines = 'p.perp()'\nseeds = [[0.5, 0], [7, 7]]\n{style}"))?;
    assert!(ink(&rows).iter().all(|(place, _)| (place.length() - 0.5).abs() < 0.045));
    let on_circle = ink(&rows).into_iter().filter(|(place, _)| (place.length() - 0.5).abs() < 0.012);
    let mean_width = on_circle.map(|(_, share)| share).sum::<f64>() / (TAU * 50.0);
    assert!((mean_width - 1.0).abs() < 0.15, "{mean_width}");
    let rows = draw(GRIDS, &format!("streamlines = 'DVec2::new(p.x, -p.y)'\nseeds = [0.4, 0.4]\n{style}"))?;
    assert!(ink(&rows).iter().all(|(place, _)| (place.x * place.y - 0.16).abs() / place.length() < 0.045));
    assert!(rows[0][115..117] != [BLACK; 2] && [rows[83][199], rows[84][199]] != [BLACK; 2]);
    // Those of a uniform wind are evenly spaced, 12 at this density, and their heads narrow downwind.
    let rows = draw(GRIDS, &format!("streamlines = 'p * 0.0 + DVec2::X'\ndensity = 0.5\n{style}"))?;
    let thickness = |x: usize| rows.iter().map(|row| f64::from(row[x][0]) / 255.0).sum::<f64>();
    assert!((thickness(2) - 12.0).abs() < 0.6 && (thickness(197) - 12.0).abs() < 0.6, "{}", thickness(2));
    let widest = (0..190).max_by(|&a, &b| thickness(a).total_cmp(&thickness(b))).unwrap();
    assert!(thickness(widest + 3) > thickness(widest - 3) + 6.0);
    Ok(())
}

#[test]
fn lines_join_neighbours_or_segments_and_break_at_nan() -> Result<()> {
    let scene = "entities.a.p = { type = 'Vec2', values = [[[-0.5, -0.5], [0.5, -0.5]], [[-0.5, 0.5], [0.5, 0.5]]] }
        entities.b.gap = { type = 'Vec2', values = [[-0.5, -0.5], [0.5, -0.5], [nan, 0], [0.5, 0.5], [1e30, 0.5]] }";
    for (layer, expected) in [
        ("lines = 'p'", [true, true, false, false]),
        ("lines = 'p'\nalong = 0", [false, false, true, false]),
        ("lines = 'p'\nsegments = [[0, 3]]", [false, false, false, true]),
        ("lines = 'gap'", [true, false, false, false]),
        ("mesh = 'p'\nwireframe = true", [true, true, true, false]),
    ] {
        let rows = draw(scene, &format!("{PLANE}\n{layer}\ncolor = '#f00'\nwidth = 3"))?;
        assert_eq!(
            [rows[150][100], rows[50][100], rows[100][150], rows[100][99]].map(|it| it == RED),
            expected,
            "{layer}"
        );
    }
    // Values are interpolated along a line and across a triangle, and not their colours.
    for layer in ["lines = 'p'\nwidth = 3", "mesh = 'p'"] {
        let rows = draw(scene, &format!("{PLANE}\n{layer}\ncolor = 'p.x'"))?;
        assert!(is_near(rows[50][100], MIDDLE), "{layer}: {:?}", rows[50][100]);
    }
    Ok(())
}

#[test]
fn a_surface_hides_the_lines_behind_it_and_not_those_on_it() -> Result<()> {
    let scene = "entities.a.p = { type = 'Vec3', values = [[[-1, -1, 0], [1, -1, 0]], [[-1, 1, 0], [1, 1, 0]]] }";
    let line = |ends: &str| format!("{{ lines = '{ends}', color = '#f00', width = 3 }}");
    let lines = ["[[-3, 0, -1], [3, 0, -1]]", "[[-1, 0.5, 0], [1, 0.5, 0]]", "[[0, -0.5, 0], [0, -0.5, 9]]"].map(line);
    let rows = draw(scene, &format!("{FRONT}\nlayers = [{}, {{ mesh = 'p', color = '#00f' }}]", lines.join(", ")))?;
    assert!(rows[100][40] == RED && rows[100][60][0] < 40 && rows[100][160] == RED);
    assert!(rows[75][55..145].iter().all(|pixel| *pixel == RED));
    // The last one passes under the eye.
    assert!(rows[126..].iter().all(|row| row[100] == RED) && rows[120][100] != RED);
    Ok(())
}

#[test]
fn an_isosurface_and_a_slice_lie_where_the_field_says() -> Result<()> {
    let placed = format!("{FRONT}\norigin = -1\nspacing = '1.0 / 6.0'");
    // A sphere of radius r, seen from a distance d, has a silhouette with the tangent r / sqrt(d² - r²).
    let rows = draw(GRIDS, &format!("{placed}\nisosurface = 'q.length()'\nlevels = 0.8"))?;
    let radius = 100.0 * 0.8 / (4.0_f64 - 0.64).sqrt();
    assert!((covered(&rows) as f64 / (PI * radius * radius) - 1.0).abs() < 0.03, "{}", covered(&rows));
    for (axes, [x, y]) in [("yx", [125, 100]), ("xy", [100, 100])] {
        let ball = "isosurface = 'q.distance(DVec3::X * 0.5)'\nlevels = [0.3]";
        let rows = draw(GRIDS, &format!("{placed}\naxes = '{axes}'\n{ball}"))?;
        assert!(rows[y][x] != BLACK && rows[100][75] == BLACK && (axes == "xy" || rows[100][100] == BLACK));
    }
    // The face z = -1 is 3 away, and the middle 2.
    let slice = "slice = 'q.x + q.z'\nrange = [-1, 1]";
    let rows = draw(GRIDS, &format!("{placed}\n{slice}"))?;
    assert!(covered(&rows) == 100 * 100 && is_near(rows[80][100], MIDDLE) && is_near(rows[80][149], HIGHEST));
    let rows = draw(GRIDS, &format!("{placed}\n{slice}\nthrough = [0, 0, -1]"))?;
    assert!(covered(&rows).abs_diff(67 * 67) < 140 && rows[100][90] == LOWEST, "{}", covered(&rows));
    let rows = draw(GRIDS, &format!("{placed}\n{slice}\nnormal = [1, 0, 1]"))?;
    assert!([80, 100, 120].iter().all(|&x| is_near(rows[100][x], MIDDLE)));
    Ok(())
}

#[test]
fn a_volume_mesh_shows_its_boundary_in_the_colours_of_its_cells() -> Result<()> {
    // Two cubes side by side, from x = -1 to 1, with their fronts at z = 0. Node 3 j + i is in front, and 6 more behind.
    let corner = |at: i32| format!("[{}, {}, {}]", at % 3 - 1, f64::from(at / 3 % 2) - 0.5, -(at / 6));
    let scene = format!(
        "entities.a.position = {{ type = 'Vec3', values = [{}] }}
        entities.a.brick = {{ type = '[i32; 8]', values = [[0, 1, 4, 3, 6, 7, 10, 9], [7, 8, 11, 10, 1, 2, 5, 4]] }}
        entities.a.tet = {{ type = 'IVec4', values = [[0, 1, 4, 7], [1, 2, 4, 7]] }}
        entities.a.prism = {{ type = '[i32; 6]', values = [[0, 1, 4, 6, 7, 10], [1, 2, 4, 7, 8, 10]] }}
        entities.a.face = {{ type = 'IVec4', values = [[0, 1, 4, 3], [1, 2, 5, 4]] }}
        entities.a.paint = {{ type = 'Vec3', values = [[1, 0, 0], [0, 0, 1]] }}",
        (0..12).map(corner).collect::<Vec<_>>().join(", ")
    );
    let style = format!("{FRONT}\ncolor = 'paint'\ncolormap = 'rgb'");
    for (cells, pixels) in
        [("hexahedron = 'brick'", 5000), ("quad = 'face'", 5000), ("tetra = 'tet'", 2500), ("wedge = 'prism'", 2500)]
    {
        let rows = draw(&scene, &format!("mesh = 'a'\ncells = {{ {cells} }}\n{style}"))?;
        assert!(covered(&rows).abs_diff(pixels) <= 100, "{cells}: {}", covered(&rows));
        assert!(rows[115][85][0] > 150 && rows[115][85][2] < 40 && rows[115][115][2] > 150, "{cells}");
    }
    // From inside the left cube, the face that the two share does not hide the right one.
    let inside = "size = [20, 20]\ncamera = { eye = [-0.5, 0, -0.5], target = [1, 0, -0.5] }";
    let mesh = "mesh = 'a'\ncells = { hexahedron = 'brick' }\ncolor = 'paint'\ncolormap = 'rgb'";
    let [red, _, blue] = draw(&scene, &format!("{mesh}\n{inside}"))?[10][10];
    assert!(blue > red + 100);
    // Edges are those of the cells, with no diagonals.
    let rows = draw(&scene, &format!("{mesh}\n{FRONT}\nedges = '#0f0'\nwidth = 3"))?;
    assert_eq!([rows[100][100], rows[75][75], rows[100][50]], [[0, 255, 0]; 3]);
    assert!(rows[80..120].iter().all(|row| row[55..95].iter().all(|pixel| pixel[1] < 40)));
    let flat = "mesh = 'a.position.xy()'\ncells = { quad = 'face' }\ncolor = 'paint'\ncolormap = 'rgb'";
    let rows = draw(&scene, &format!("{PLANE}\n{flat}"))?;
    assert_eq!((rows[100][99], rows[100][100], covered(&rows)), (RED, BLUE, 200 * 100));
    Ok(())
}

#[test]
fn odd_data_is_drawn_without_a_fault() -> Result<()> {
    let values = ["nan", "inf", "-inf", "0", "1e308", "-1e308", "1e-308", "1"];
    let vectors = |width: usize| {
        let vector = |at: usize| {
            format!("[{}]", [values[at % 8], values[(3 * at + at / 8) % 8], values[at / 3 % 8]][..width].join(", "))
        };
        (0..64).map(vector).collect::<Vec<_>>().join(", ")
    };
    let scene = format!(
        "entities.a.two = {{ type = 'DVec2', values = [{}] }}\nentities.b.three = {{ type = 'DVec3', values = [{}] }}
        entities.c.none = {{ type = 'DVec2', shape = [0, 3] }}\nentities.d.lone = {{ type = 'DVec2', shape = [1, 1] }}",
        vectors(2),
        vectors(3)
    );
    for (grid, placement) in [
        ("reshape(two, [8, 8])", "spacing = [1e300, -1e-300]"),
        ("reshape(two, [8, 8])", ""),
        ("none", ""),
        ("lone", ""),
    ] {
        let layers = format!(
            "layers = [{{ image = '{grid}', log = true }}, {{ mesh = '{grid}', edges = true }}, {{ contours = '{grid}.x' }},
            {{ streamlines = '{grid}' }}, {{ arrows = '{grid}' }}, {{ arrows = '{grid}', at = '{grid}' }},
            {{ lines = '{grid}', color = '{grid}.y' }}, {{ points = '{grid}' }}]"
        );
        assert_eq!(draw(&scene, &format!("size = [30, 20]\n{placement}\n{layers}"))?.len(), 20);
    }
    let grid = "reshape(three, [4, 4, 4])";
    let layers = format!(
        "layers = [{{ slice = '{grid}', outline = true }}, {{ isosurface = '{grid}.x', color = '{grid}.y', levels = 3 }},
        {{ streamlines = '{grid}' }}, {{ arrows = '{grid}' }}, {{ lines = 'three' }}, {{ arrows = 'three', at = 'three' }}]"
    );
    for camera in ["", "camera = { eye = [1, 1, 1], target = [0, 0, 0] }"] {
        assert_eq!(draw(&scene, &format!("size = [30, 20]\n{camera}\n{layers}"))?.len(), 20);
    }
    Ok(())
}

#[test]
fn mistakes_are_refused_at_their_line_before_the_run() {
    let arrays = "entities.a = { u = { type = 'f32', shape = [3, 4] }, w = { type = 'f32', shape = [3, 4, 5] }, \
        v = { type = 'Vec2', shape = [3, 4] }, p = { type = 'Vec2', shape = [5] }, c = { type = 'IVec4', shape = [2] } }";
    for (keys, words) in [
        ("contours = 'w'", "contours need two axes"),
        ("contours = 'v'", "take a component"),
        ("contours = 'u', levels = 0", "`levels = [0]`"),
        ("contours = 'u', levels = 100000", "from 1 to 256"),
        ("contours = 'u', color = 'w'", "the shape [3, 4]"),
        ("isosurface = 'u'", "three axes"),
        ("slice = 'w', normal = [0, 0, 0]", "not zero"),
        ("slice = 'w', aspect = 2", "2-D picture"),
        ("image = 'u', spacing = [1, 0]", "other than 0"),
        ("image = 'u', log = true, range = [0, 1]", "positive"),
        ("image = 'u', contours = 'u'", "`layers`"),
        ("image = 'u', x_range = [1, 1]", "different"),
        ("streamlines = 'u'", "2-D or 3-D vectors"),
        ("streamlines = 'v', seeds = [0, 0, 0]", "points in 2-D"),
        ("streamlines = 'v', density = 1000", "0.1 to 5"),
        ("arrows = 'p'", "`at = "),
        ("arrows = 'v', at = 'p'", "each of the 5 points"),
        ("arrows = 'v', stride = 0", "1 or more"),
        ("lines = 'p', segments = 'c'", "`IVec2`"),
        ("lines = 'p', along = 1", "an axis"),
        ("lines = 'p', radius = 1", "does not apply to lines"),
        ("points = 'p', origin = 1", "does not apply"),
        ("mesh = 'p', cells = { tetra = 'c' }", "needs 3-D points"),
        ("mesh = 'p', cells = { triangle = 'c' }", "3 integers"),
        ("mesh = 'p', cells = { quad = 'c' }, color = 'u'", "5 points or of the 2 cells"),
        ("layers = [{ mesh = 'v' }, { points = 'p', cells = { quad = 'c' } }]", "does not apply to points"),
    ] {
        let scene = format!("{arrays}\noutput = [{{ file = 'a.png', {keys} }}]");
        let started = Scene::parse("a.toml", &scene).and_then(|scene| scene.start(&Device::portable()));
        let message = started.err().unwrap_or_else(|| panic!("{keys} was accepted")).to_string();
        assert!(message.contains(words) && message.contains("a.toml:2"), "{keys}: {message}");
    }
}

#[test]
fn a_program_draws_what_a_scene_does() -> Result<()> {
    let mut simulation = Simulation::new(&Device::cpu(), &Kernels::parse("none.rs", "")?);
    simulation.insert("a", "u", Array::from_vec([2, 3], vec![0.0_f32, 1.0, 4.0, 1.0, 2.0, 5.0])?)?;
    let output = Output::new("a.png").image("u").with("spacing", 0.5).contours("u").with("levels", [1.5, 3.0]);
    let folder = tempfile::tempdir().unwrap();
    Recorder::new(&mut simulation, folder.path(), &[output.lines("[[0, 0], [1, 0.5]]")])?.finish(&mut simulation)?;
    let scene = "steps = 0
        entities.a.u = { type = 'f32', values = [[0, 1, 4], [1, 2, 5]] }
        [[output]]
        file = 'a.png'
        spacing = 0.5
        layers = [{ image = 'u' }, { contours = 'u', levels = [1.5, 3] }, { lines = '[[0, 0], [1, 0.5]]' }]";
    assert!(std::fs::read(folder.path().join("a.png")).unwrap() == crate::pictures::written(scene, "a.png")?);
    Ok(())
}
