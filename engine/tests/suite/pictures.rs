//! PNG and GIF outputs, decoded and measured.

use std::io::Cursor;

use weft::{Device, Result, Scene};

pub const BLACK: [u8; 3] = [0; 3];

/// The ends of viridis, from matplotlib's table.
pub const LOWEST: [u8; 3] = [0x44, 0x01, 0x54];
pub const HIGHEST: [u8; 3] = [0xfd, 0xe7, 0x25];

pub fn written(scene: &str, name: &str) -> Result<Vec<u8>> {
    let folder = tempfile::tempdir().unwrap();
    let mut run = Scene::parse("a.toml", scene)?.start(&Device::portable())?;
    run.write_outputs(folder.path())?;
    run.finish()?;
    Ok(std::fs::read(folder.path().join(name)).unwrap())
}

/// The rows of a picture on black, with no scale.
pub fn draw(entities: &str, output: &str) -> Result<Vec<Vec<[u8; 3]>>> {
    let scene = format!("{entities}\n[[output]]\nfile = 'a.png'\nbackground = '#000'\nscale = false\n{output}");
    let mut reader = png::Decoder::new(Cursor::new(written(&scene, "a.png")?)).read_info().unwrap();
    let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
    let width = reader.next_frame(&mut bytes).unwrap().width as usize;
    Ok(bytes.as_chunks().0.chunks(width).map(<[_]>::to_vec).collect())
}

pub fn covered(rows: &[Vec<[u8; 3]>]) -> usize {
    rows.iter().flatten().filter(|pixel| **pixel != BLACK).count()
}

#[test]
fn a_field_looks_as_it_prints_or_has_x_and_y() -> Result<()> {
    let field = "entities.a.u = { type = 'f32', values = [[0, 1, 0], [0, 0, nan]] }";
    let nan = [255, 0, 255];
    assert_eq!(draw(field, "image = 'u'\nsize = [3, 2]")?, [[LOWEST, HIGHEST, LOWEST], [LOWEST, LOWEST, nan]]);
    let turned = draw(field, "image = 'u'\nsize = [2, 3]\naxes = 'xy'")?;
    assert_eq!(turned, [[LOWEST, nan], [HIGHEST, LOWEST], [LOWEST, LOWEST]]);
    assert_eq!(draw(field, "image = 'u'\nsize = [3, 2]\nrange = [-9, -1]")?[0], [HIGHEST; 3]);
    Ok(())
}

#[test]
fn perspective_sizes_and_depth_order() -> Result<()> {
    let scene = "entities.a.position = { type = 'Vec3', values = [[0, 0, 0]] }
        entities.b.position = { type = 'Vec3', values = [[[-5, -5, -5], [5, -5, -5]], [[-5, 5, -5], [5, 5, -5]]] }";
    let camera = "size = [200, 200]\ncamera = { eye = [0, 0, 5], target = [0, 0, 0], fov = 90 }";
    let layers = "layers = [{ points = 'a', radius = 1, color = '#f00' }, { mesh = 'b', color = '#00f' }]";
    // The view is 20 wide at the square, and 10 at the sphere.
    let rows = draw(scene, &format!("{camera}\n{layers}"))?;
    assert_eq!(covered(&rows), 100 * 100);
    let red = rows.iter().flatten().filter(|pixel| pixel[0] > pixel[2]).count() as f64;
    assert!((red / (std::f64::consts::PI * 400.0) - 1.0).abs() < 0.05, "{red}");
    assert!(rows[60][60][2] > 180, "the side that faces the camera is lit");
    assert!(rows[90][92][0] > rows[110][108][0] + 50, "the light comes from above");
    Ok(())
}

#[test]
fn the_camera_frames_any_size_and_place() -> Result<()> {
    for (scale, offset) in [(1.0, 0.0), (1e-30, 0.0), (1e100, 0.0), (1.0, 1e9)] {
        let corners =
            (0..8).map(|at| format!("{:?}", [at & 1, at >> 1 & 1, at >> 2].map(|it| f64::from(it) * scale + offset)));
        let values = corners.collect::<Vec<_>>().join(", ");
        let scene =
            format!("entities.a.position = {{ type = 'DVec3', values = [{values}, [nan, 0, 0], [0, inf, 0]] }}");
        let rows = draw(&scene, "points = 'a'\nsize = [160, 120]")?;
        let used: Vec<usize> = (0..120).filter(|&y| covered(&rows[y..=y]) > 0).collect();
        let (top, bottom) = (used[0], used[used.len() - 1]);
        assert!(top > 0 && bottom < 119 && bottom - top > 70, "{scale} {offset}: {top} {bottom}");
    }
    for (count, is_seen) in [(0, false), (1, true), (500, true)] {
        let scene = format!("entities.a.position = {{ type = 'Vec3', shape = [{count}] }}");
        for style in ["color = 'position.x'", "glow = true"] {
            assert_eq!(covered(&draw(&scene, &format!("points = 'a'\nsize = [40, 30]\n{style}"))?) > 0, is_seen);
        }
    }
    Ok(())
}

#[test]
fn a_lone_point_is_a_ball_in_the_middle() -> Result<()> {
    let scene = "entities.a.position = { type = 'Vec3', values = [[1.49, 0.89, 0.58]] }";
    let rows = draw(scene, "points = 'a'\nsize = [200, 200]")?;
    assert!(covered(&rows) > 40 && rows[100][100] != BLACK, "{}", covered(&rows));
    Ok(())
}

#[test]
fn a_flat_mesh_has_the_colours_of_its_scale() -> Result<()> {
    let scene = "entities.a.position = { type = 'Vec2', values = [[[0, 0], [1, 0]], [[0, 1], [1, 1]]] }";
    let rows = draw(scene, "mesh = 'a'\nsize = [20, 20]\ncolor = 'position.x + 1.0'\nrange = [0, 1]")?;
    assert_eq!(rows[10][10], HIGHEST);
    Ok(())
}

#[test]
fn a_ball_shades_the_wall_close_behind_it() -> Result<()> {
    let scene = "entities.a.position = { type = 'Vec3', values = [[0, 0, 0.1]] }
        entities.b.position = { type = 'Vec3', values = [[[-5, -5, 0], [5, -5, 0]], [[-5, 5, 0], [5, 5, 0]]] }";
    let camera = "size = [200, 200]\ncamera = { eye = [0, 0, 2], target = [0, 0, 0], fov = 90 }";
    let rows = draw(scene, &format!("{camera}\nlayers = [{{ points = 'a', radius = 0.2 }}, {{ mesh = 'b' }}]"))?;
    // The ball's edge is 10.5 pixels from the middle.
    assert!(rows[100][111][2] + 20 < rows[100][150][2] && rows[100][125] == rows[100][150]);
    Ok(())
}

#[test]
fn a_gif_has_a_frame_for_each_sample_and_a_scale() -> Result<()> {
    let scene = "steps = 5
        entities.a.u = { type = 'f32', shape = [4, 4] }
        step = [{ set = 'u', to = 'u + 1.0' }]
        output = [{ file = 'a.gif', image = 'u', range = [0, 4], size = [200, 266], every = 2, fps = 10 }]";
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let decoder = options.read_info(Cursor::new(written(scene, "a.gif")?)).unwrap();
    let frames: Vec<_> = decoder.into_iter().map(|frame| frame.unwrap()).collect();
    let pixel = |frame: usize, x: usize, y: usize| &frames[frame].buffer[4 * (200 * y + x)..][..3];
    assert_eq!((frames.len(), frames[0].delay), (3, 10));
    assert_eq!([pixel(0, 100, 100), pixel(2, 100, 100)], [LOWEST, HIGHEST]);
    assert_eq!([pixel(1, 20, 232), pixel(1, 179, 232)], [LOWEST, HIGHEST]);
    Ok(())
}
