//! Text, axes and plots, read back from the SVG and PNG files as a reader would read them.

use std::io::Cursor;
use std::sync::{Arc, Mutex};

use glam::DVec2;
use weft::{Device, Result, Scene};

/// The files of a run, and its warnings.
struct Written {
    folder: tempfile::TempDir,
    warnings: String,
}

fn write_beside(files: &[(&str, &[u8])], scene: &str) -> Result<Written> {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| std::fs::write(folder.path().join(name), bytes).unwrap());
    let mut scene = Scene::parse(folder.path().join("a.toml").to_str().unwrap(), scene)?;
    let warnings = Arc::new(Mutex::new(String::new()));
    let sink = warnings.clone();
    scene.on_warning(move |warning| sink.lock().unwrap().push_str(warning));
    let mut run = scene.start(&Device::portable())?;
    run.write_outputs(folder.path())?;
    run.finish()?;
    let warnings = warnings.lock().unwrap().clone();
    Ok(Written { folder, warnings })
}

fn write(scene: &str) -> Result<Written> {
    write_beside(&[], scene)
}

impl Written {
    fn svg(&self, name: &str) -> Svg {
        Svg(std::fs::read_to_string(self.folder.path().join(name)).unwrap())
    }

    fn png(&self, name: &str) -> Vec<Vec<[u8; 3]>> {
        let bytes = std::fs::read(self.folder.path().join(name)).unwrap();
        let mut reader = png::Decoder::new(Cursor::new(bytes)).read_info().unwrap();
        let mut bytes = vec![0; reader.output_buffer_size().unwrap()];
        let width = reader.next_frame(&mut bytes).unwrap().width as usize;
        bytes.as_chunks().0.chunks(width).map(<[_]>::to_vec).collect()
    }
}

struct Svg(String);

#[derive(Debug)]
struct Label {
    text: String,
    /// The middle of its digits, and their width and height.
    centre: DVec2,
    size: DVec2,
}

fn attribute<'a>(element: &'a str, name: &str) -> &'a str {
    element.split_once(&format!(" {name}=\"")).map_or("0", |(_, rest)| rest.split('"').next().unwrap())
}

fn points(text: &str) -> Vec<DVec2> {
    let numbers: Vec<f64> = text.split([' ', ',', 'M', '(', ')']).filter_map(|word| word.parse().ok()).collect();
    numbers.as_chunks().0.iter().map(|&pair| DVec2::from_array(pair)).collect()
}

/// Reads a number as it is printed, such as `−2.5×10^{−7}`.
fn number(text: &str) -> Option<f64> {
    text.replace('−', "-").replace("×10^{", "e").replace("10^{", "1e").replace('}', "").parse().ok()
}

impl Svg {
    fn elements(&self, tag: &str) -> Vec<&str> {
        self.0.lines().filter(|line| line.starts_with(&format!("<{tag} "))).collect()
    }

    fn labels(&self) -> Vec<Label> {
        let label = |element: &str| {
            let em: f64 = attribute(element, "font-size").parse().unwrap();
            // DejaVu Sans has capitals of 1493 units in 2048.
            let size = DVec2::new(attribute(element, "textLength").parse().unwrap(), em * 1493.0 / 2048.0);
            let centre = points(attribute(element, "transform"))[0] + size * DVec2::new(0.5, -0.5);
            Label { text: element.split(['>', '<']).nth(2).unwrap().to_string(), centre, size }
        };
        self.elements("text").into_iter().map(label).collect()
    }

    fn label(&self, text: &str) -> Label {
        self.labels().into_iter().find(|label| label.text == text).unwrap_or_else(|| panic!("no `{text}`"))
    }

    fn texts(&self) -> Vec<String> {
        self.labels().into_iter().map(|label| label.text).collect()
    }

    fn circles(&self) -> Vec<DVec2> {
        let centre = |element| DVec2::from_array(["cx", "cy"].map(|name| attribute(element, name).parse().unwrap()));
        self.elements("circle").into_iter().map(centre).collect()
    }

    fn curves(&self) -> Vec<Vec<DVec2>> {
        self.elements("polyline").into_iter().map(|element| points(attribute(element, "points"))).collect()
    }

    /// The numbers along the bottom and up the left side, each with its label.
    fn ticks(&self) -> [Vec<(f64, Label)>; 2] {
        let all: Vec<_> = self.labels().into_iter().filter_map(|label| Some((number(&label.text)?, label))).collect();
        let bottom = all.iter().map(|(_, label)| label.centre.y).fold(0.0, f64::max);
        let (x, y) = all.into_iter().partition(|(_, label)| label.centre.y > bottom - 1.0);
        [x, y]
    }

    /// The values that a reader would give a place, from the outermost numbers on linear axes.
    fn read(&self, place: DVec2) -> DVec2 {
        let ticks = self.ticks();
        DVec2::from_array([0, 1].map(|axis| {
            let (low, first) = &ticks[axis][0];
            let (high, last) = ticks[axis].last().unwrap();
            low + (high - low) * (place[axis] - first.centre[axis]) / (last.centre[axis] - first.centre[axis])
        }))
    }
}

#[test]
fn the_numbers_on_an_axis_stand_at_their_values_and_apart() -> Result<()> {
    let linear =
        [[0.0, 1.0], [-3.7, 12.2], [1e-9, 7e-9], [1.0, 1.0 + 3e-9], [-8e300, 9e300], [99.0, 1e7], [-0.02, -0.011]];
    let log = [[1.0, 1e3], [1e-300, 1e300], [3.0, 40.0], [2e-7, 9e-7], [1.01, 1.02], [0.5, 3e12], [7e5, 2e7]];
    let ranges = linear.map(|range| (range, false)).into_iter().chain(log.map(|range| (range, true)));
    let cases: Vec<_> = ranges.flat_map(|range| [(range, [760, 440]), (range, [420, 200])]).collect();
    let outputs = cases.iter().enumerate().map(|(index, ((ends, is_log), size))| {
        format!(
            "[[output]]\nfile = '{index}.svg'\nsize = {size:?}\nx_log = {is_log}\ny_log = {is_log}
            data = [{{ x = 'a.r{0}', y = 'a.r{0}' }}]
            [entities.a.r{0}]\ntype = 'f64'\nvalues = {ends:?}\n",
            index
        )
    });
    let written = write(&outputs.collect::<String>())?;
    for (index, case @ (([low, high], is_log), _)) in cases.iter().enumerate() {
        let svg = written.svg(&format!("{index}.svg"));
        let [first, last] = svg.circles()[..] else { panic!("{case:?}") };
        let scaled = |value: f64| if *is_log { value.ln() } else { value / 2.0 };
        for (axis, ticks) in svg.ticks().iter().enumerate() {
            assert!((2..=10).contains(&ticks.len()), "{case:?}: {ticks:?}");
            for (value, label) in ticks {
                let expected = first.lerp(last, (scaled(*value) - scaled(*low)) / (scaled(*high) - scaled(*low)));
                assert!((label.centre[axis] - expected[axis]).abs() <= 1.1, "{case:?}: {label:?} {expected}");
            }
            for [(_, a), (_, b)] in ticks.array_windows() {
                assert!(
                    (a.centre - b.centre).abs()[axis] > a.size.midpoint(b.size)[axis] + 3.0,
                    "{case:?}: {a:?} {b:?}"
                );
            }
        }
    }
    let texts = |index: usize| {
        written.svg(&format!("{index}.svg")).ticks()[0].iter().map(|it| it.1.text.clone()).collect::<Vec<_>>()
    };
    assert_eq!(texts(0), ["0.0", "0.2", "0.4", "0.6", "0.8", "1.0"]);
    assert_eq!(texts(14), ["10^{0}", "10^{1}", "10^{2}", "10^{3}"]);
    assert_eq!(texts(18), ["5", "10", "20"]);
    Ok(())
}

#[test]
fn measurements_from_a_file_lie_beside_the_curve_in_svg_and_png() -> Result<()> {
    let plot = "every = 1
        columns = { t = 'step', model = 'step * step' }
        styles.model = { color = '#0000ff', width = 4 }
        data = [{ file = 'lab.csv', x = 'time', y = 'height', y_error = ['minus', 'plus'], color = '#ff0000' }]";
    let scene = format!("steps = 4\n[[output]]\nfile = 'a.svg'\n{plot}\n[[output]]\nfile = 'a.png'\n{plot}");
    let table = "run;Time (s);Height (m);minus;plus\r\nA;0,5;2;1;3\r\nB;3,5;11;0,5;9\r\n";
    let written = write_beside(&[("lab.csv", table.as_bytes())], &scene)?;
    let svg = written.svg("a.svg");
    let pixels = written.png("a.png");
    let pixel = |place: DVec2| pixels[place.y as usize][place.x as usize];
    let is_at =
        |place: DVec2, x: f64, y: f64| (svg.read(place) - DVec2::new(x, y)).abs().cmplt([0.02, 0.1].into()).all();
    let [curve] = &svg.curves()[..] else { panic!() };
    for (&point, step) in curve[1..4].iter().zip([1.0, 2.0, 3.0]) {
        assert!(is_at(point, step, step * step));
        assert_eq!(pixel(point), [0, 0, 255]);
    }
    let [first, second, key] = svg.circles()[..] else { panic!() };
    assert!(is_at(first, 0.5, 2.0) && is_at(second, 3.5, 11.0));
    assert_eq!([first, second].map(pixel), [[255, 0, 0]; 2]);
    let bars = svg.elements("path").into_iter().find(|path| path.contains("stroke=\"#ff0000\"")).unwrap();
    let ends = points(attribute(bars, "d"));
    for (x, y) in [(0.5, 1.0), (0.5, 5.0), (3.5, 10.5), (3.5, 20.0)] {
        assert!(ends.iter().any(|&end| is_at(end, x, y)), "{x} {y}");
    }
    // The legend takes the corner beyond the last bar and above the curve.
    assert!(svg.read(key).x > 3.5 && svg.read(key).y > 16.0 && (svg.label("height").centre.y - key.y).abs() <= 1.0);
    assert_eq!(written.warnings, "");
    Ok(())
}

#[test]
fn awkward_series_leave_gaps_and_keep_their_axes() -> Result<()> {
    let written = write(
        "[entities.a]
        x = { type = 'f64', values = [1, 2, 3, 4, 5, 6, 7] }
        y = { type = 'f64', values = [1, 10, nan, 100, 0, 10, 1e308] }
        [[output]]
        file = 'gaps.svg'
        columns = { x = 'x', y = 'y' }
        y_log = true
        x_range = [0, 8]
        y_range = [0.1, 1000]
        [[output]]
        file = 'negative.svg'
        columns = { x = 'x', below = '-x' }
        y_log = true
        [[output]]
        file = 'one.svg'
        columns = { x = 3, y = 50 }
        [[output]]
        file = 'falling.svg'
        columns = { x = 'x', y = 'x' }
        x_range = [5, 2]
        y_range = [0, nan]
        [[output]]
        file = 'tiny.png'
        columns = { x = 'x', y = 'x' }
        size = [9, 9]",
    )?;
    let gaps = written.svg("gaps.svg");
    assert_eq!((gaps.curves().len(), gaps.circles().len()), (2, 1));
    assert!((gaps.curves()[1][1].y - gaps.label("10^{3}").centre.y).abs() <= 1.1, "the line is cut at the top");
    assert!(written.svg("negative.svg").curves().is_empty());
    let one = written.svg("one.svg");
    assert!(one.read(one.circles()[0]).abs_diff_eq(DVec2::new(3.0, 50.0), 0.05));
    let falling = written.svg("falling.svg");
    let line = &falling.curves()[0];
    assert!(line[0].x > line[1].x && falling.read(line[0]).abs_diff_eq(DVec2::splat(2.0), 0.03));
    assert_eq!(falling.ticks()[1].iter().map(|tick| tick.0).collect::<Vec<_>>(), [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_eq!(written.warnings.matches("warning").count(), 2, "{}", written.warnings);
    assert!(written.warnings.contains("`below` has values of zero or less") && written.warnings.contains("9 by 9"));
    Ok(())
}

#[test]
fn a_long_curve_keeps_its_first_decade_on_a_logarithmic_axis() -> Result<()> {
    let written = write(
        "source = '#[kernel] fn count(x: &mut Array<f32>) { x[tid()] = (tid() + 1) as f32; }'
        entities.a.x = { type = 'f32', shape = [100000] }
        setup = [{ kernel = 'count' }]
        output = [
            { file = 'a.svg', columns = { x = 'x', y = 'x.sin()' }, x_log = true },
            { file = 'b.svg', data = [{ x = 'x', y = 'x.sin()', line = 'solid' }, { x = 'x', y = 'x' }] },
        ]",
    )?;
    let svg = written.svg("a.svg");
    let [curve] = &svg.curves()[..] else { panic!() };
    let ten = svg.label("10^{1}").centre.x;
    assert_eq!(curve.iter().filter(|point| point.x < ten + 1.0).count(), 10);
    let data = written.svg("b.svg");
    assert!(curve.len() <= 4096 && data.curves()[0].len() <= 4 * 760 && data.circles().len() <= 760 + 440);
    Ok(())
}

#[test]
fn a_picture_has_axes_a_title_and_the_time() -> Result<()> {
    let picture =
        "image = 'u'\ntitle = 'format!(\"Peak {}\", max(u))'\nx_label = 'column'\nscale = false\nstamp = true";
    let written = write(&format!(
        "steps = 3\ntime = 'step * 0.25'
        entities.a.u = {{ type = 'i32', values = [[0, 0, 0, 0], [0, 0, 0, 7], [0, 0, 0, 0]] }}
        [[output]]\nfile = 'a.svg'\n{picture}
        [[output]]\nfile = 'a.png'\n{picture}
        [[output]]\nfile = 'b_{{step}}.svg'\nimage = 'u'\nsize = [400, 300]\ninterval = 0.5
        [[output]]\nfile = 'c.svg'\nimage = 'u'\nsize = [400, 300]\nstamp = 'format!(\"n = {{step}}\")'"
    ))?;
    let svg = written.svg("a.svg");
    assert!(["Peak 7", "column", "t = 0.7500"].iter().all(|text| svg.texts().contains(&text.to_string())));
    let pixels = written.png("a.png");
    let row = |(y, row): (usize, &Vec<[u8; 3]>)| {
        let is_peak = |x: &usize| row[*x] == [0xfd, 0xe7, 0x25];
        (0..row.len()).filter(is_peak).map(|x| DVec2::new(x as f64, y as f64) + 0.5).collect::<Vec<_>>()
    };
    let peak: Vec<DVec2> = pixels.iter().enumerate().flat_map(row).collect();
    let middle = svg.read(peak.iter().sum::<DVec2>() / peak.len() as f64);
    assert!(middle.abs_diff_eq(DVec2::new(3.0, 1.0), 0.02), "{middle}");
    assert!(written.svg("b_000002.svg").texts().contains(&"t = 0.5000".to_string()));
    assert!(written.svg("c.svg").texts().contains(&"n = 3".to_string()));
    Ok(())
}

#[test]
fn text_is_shaped_from_a_font_and_a_missing_letter_warns() -> Result<()> {
    let plot = |file: &str, keys: &str| format!("[[output]]\nfile = '{file}'\ncolumns.y = 1\nfont_size = 20\n{keys}\n");
    let scene = [
        plot("signs.svg", "title = 'Δρ ≈ ∇²φ, Жук, naïve x⁻¹ H₂O שלום'\nx_label = 'AV'\ny_label = \"e\\u0301\""),
        plot("scripts.svg", "x_label = 'n_{8}^{88}'\ny_label = 'n_8'"),
        plot("mono.svg", "x_label = 'iiiiiiiiii'\nfont = 'mono.ttf'"),
        plot("serif.svg", "x_label = '𝑎'\nfont = 'serif.ttf'"),
        plot("missing.svg", "title = '渦'\nevery = 1"),
        plot("light.png", "title = 'Soft'\ngrid = false"),
        plot("dark.png", "title = 'Soft'\ngrid = false\nbackground = '#000'"),
    ];
    let fonts = [("mono.ttf", dejavu::sans_mono::regular()), ("serif.ttf", dejavu::serif::regular())];
    let written = write_beside(&fonts, &scene.concat())?;
    assert_eq!(written.warnings.matches("warning").count(), 1, "{}", written.warnings);
    assert!(written.warnings.contains("in `missing.svg`, the font has no `渦` (U+6E26)"));
    // Advances, in 2048ths of an em, from the fonts' tables: A and V 1401, e 1260, n 1298, digits 1303, monospace 1233.
    let units = |file: &str, text: &str| written.svg(file).label(text).size.x / 20.0 * 2048.0;
    assert!(units("signs.svg", "AV") < 2.0 * 1401.0 - 100.0, "the pair is kerned");
    assert!((units("signs.svg", "e\u{301}") - 1260.0).abs() < 1.0, "the accent takes no room");
    assert!((units("mono.svg", "iiiiiiiiii") - 12330.0).abs() < 1.0);
    assert!((1.2..1.6).contains(&((units("scripts.svg", "n_{8}^{88}") - 1298.0) / 1303.0)), "small, and stacked");
    assert!(units("scripts.svg", "n_8") > 1298.0 + 1303.0);
    for (file, is_ink) in [("light.png", (|red| red < 40) as fn(u8) -> bool), ("dark.png", |red| red > 215)] {
        let mut shades: Vec<u8> = written.png(file)[..40].iter().flatten().map(|pixel| pixel[0]).collect();
        shades.sort_unstable();
        shades.dedup();
        assert!(shades.len() > 10 && shades.iter().copied().any(is_ink), "{file}: {shades:?}");
    }
    Ok(())
}

#[test]
fn mistakes_are_refused_before_the_run() {
    let files = [("a.csv", &b"t,u,v\n1,2,3\n"[..]), ("cut.ttf", &dejavu::sans::regular()[..300])];
    for (keys, words) in [
        ("font = 'a.csv'", "not a TrueType or OpenType font"),
        ("font = 'cut.ttf'", "cannot read the font"),
        ("font = '.'", "not a file"),
        ("y_log = true, y_range = [0, 1]", "above zero"),
        ("x_range = [1, 1]", "two different values"),
        ("legend = 'top rihgt'", "`top right`"),
        ("stamp = 'now'", "`format!(..)`"),
        ("z_label = 'z'", "does not apply"),
        ("styles.yy.line = 'dashed'", "no curve `yy`"),
        ("data = [{ y = 'u' }]", "both `x` and `y`"),
        ("data = [{ x = 'u', y = [1, 2] }]", "each of the 3 values of `x`, not 2"),
        ("data = [{ x = 'u', y = 'u', y_error = [1, 2] }]", "`y_error` must be"),
        ("data = [{ file = 'a.csv' }]", "name the columns"),
        ("data = [{ file = 'a.csv', x = 't', y = 'w' }]", "no column `w`"),
        ("data = [{ file = 'a.csv', x = 1, y = 2 }]", "in quotes"),
    ] {
        let entities = "entities.a.u = { type = 'f32', shape = [3] }";
        let scene = format!("{entities}\noutput = [{{ file = 'a.svg', columns.y = 1, {keys} }}]");
        let message = write_beside(&files, &scene).err().unwrap_or_else(|| panic!("{keys}")).to_string();
        assert!(message.contains(words) && message.contains("a.toml:2"), "{keys}: {message}");
    }
}
