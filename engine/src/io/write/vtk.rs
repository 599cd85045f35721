//! VTK's XML formats, which ParaView opens.

use std::io::{self, BufWriter, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use weft_kernels::{Scalar, Type};

use super::placement::Section;
use super::{Cloud, Frame, Grid, Moment};
use crate::array::Buffer;
use crate::io::columns::{columns, corners, fields, triples};
use crate::io::names::xml_text;

pub(super) const SERIES_START: &[u8] =
    b"<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>\n";
pub(super) const SERIES_END: &[u8] = b"</Collection>\n</VTKFile>\n";

const VERTEX: u8 = 1;
const TRIANGLE: u8 = 5;

pub(super) fn series_entry(moment: Moment, file: &str) -> String {
    let time = moment.time.unwrap_or(moment.step as f64);
    format!("<DataSet timestep=\"{time}\" part=\"0\" file=\"{}\"/>\n", xml_text(file))
}

pub(super) fn write(frame: &Frame, out: &mut dyn Write) -> io::Result<()> {
    let kind = if matches!(frame, Frame::Grid(_)) { "ImageData" } else { "UnstructuredGrid" };
    writeln!(out, "<?xml version=\"1.0\"?>")?;
    writeln!(out, "<VTKFile type=\"{kind}\" version=\"1.0\" byte_order=\"LittleEndian\" header_type=\"UInt64\">")?;
    match frame {
        Frame::Cloud(cloud) => write_cloud(cloud, out)?,
        Frame::Grid(grid) => write_grid(grid, out)?,
        _ => {}
    }
    writeln!(out, "</Piece>\n</{kind}>\n</VTKFile>")
}

fn write_cloud(cloud: &Cloud, out: &mut dyn Write) -> io::Result<()> {
    let Cloud { points, triangles, arrays } = cloud;
    let count = points.len();
    let (corners, size, kind) = match triangles {
        Some(triangles) => (corners(triangles, count)?.into_flattened(), 3, TRIANGLE),
        None => ((0..count as u32).collect(), 1, VERTEX),
    };
    let cells = corners.len() / size;
    let write_section = |section: Section, out: &mut dyn Write| {
        write_arrays(section, arrays.iter().filter(|(_, array)| cloud.section(array) == section), &|index| index, out)
    };
    writeln!(out, "<UnstructuredGrid>")?;
    write_section(Section::Field, out)?;
    writeln!(out, "<Piece NumberOfPoints=\"{count}\" NumberOfCells=\"{cells}\">\n<Points>")?;
    let scalar = if points.ty().scalar() == Some(Scalar::F32) { Scalar::F32 } else { Scalar::F64 };
    let coordinates = triples(points).into_iter().flat_map(|point| point.to_array().map(|it| scalar.round(it)));
    write_data("position", scalar, [count, 3], coordinates, out)?;
    writeln!(out, "</Points>\n<Cells>")?;
    write_data("connectivity", Scalar::I32, [corners.len(), 1], corners.iter().map(|&it| it.into()), out)?;
    write_data("offsets", Scalar::I64, [cells, 1], (1..=cells).map(|cell| (cell * size) as u64), out)?;
    write_data("types", Scalar::U8, [cells, 1], std::iter::repeat_n(kind.into(), cells), out)?;
    writeln!(out, "</Cells>")?;
    write_section(Section::Points, out)?;
    write_section(Section::Cells, out)
}

/// Arrays of another shape than the grid's become field data.
fn write_grid(grid: &Grid, out: &mut dyn Write) -> io::Result<()> {
    let Grid { arrays, is_xy, origin, spacing } = grid;
    let shape = grid.shape();
    let dim = |axis: usize| if *is_xy { shape.get(axis) } else { shape.iter().rev().nth(axis) };
    let [x, y, z] = [0, 1, 2].map(|axis| dim(axis).copied().unwrap_or(1));
    let extent = [x, y, z].map(|len| format!("0 {}", len as i64 - 1)).join(" ");
    let [origin, spacing] = [origin, spacing].map(|triple| triple.map(|number| number.to_string()).join(" "));
    writeln!(out, "<ImageData WholeExtent=\"{extent}\" Origin=\"{origin}\" Spacing=\"{spacing}\">")?;
    write_arrays(Section::Field, arrays.iter().filter(|(_, array)| array.shape() != shape), &|index| index, out)?;
    writeln!(out, "<Piece Extent=\"{extent}\">")?;
    // In the file, x runs fastest.
    let source = |index: usize| if *is_xy { (index % x * y + index / x % y) * z + index / (x * y) } else { index };
    write_arrays(Section::Points, arrays.iter().filter(|(_, array)| array.shape() == shape), &source, out)
}

/// A struct is an array for each field. Strings are left out, since few readers take them.
fn write_arrays<'a>(
    section: Section,
    arrays: impl Iterator<Item = &'a (String, Buffer)>,
    source: &dyn Fn(usize) -> usize,
    out: &mut dyn Write,
) -> io::Result<()> {
    let section = match section {
        Section::Points => "PointData",
        Section::Cells => "CellData",
        Section::Field => "FieldData",
    };
    writeln!(out, "<{section}>")?;
    for (name, array) in arrays.filter(|(_, array)| array.len() > 0) {
        for (name, offset, ty) in uniform_parts(name, 0, array.ty()) {
            let columns = columns("", &ty);
            let Some(scalar) = columns.first().map(|column| column.scalar) else { continue };
            let stored = if scalar == Scalar::F16 { Scalar::F32 } else { scalar };
            let elements = (0..array.len()).map(|index| &array.element(source(index))[offset..]);
            let bits = elements.flat_map(|element| columns.iter().map(|column| column.bits_as(stored, element)));
            write_data(&name, stored, [array.len(), columns.len()], bits, out)?;
        }
    }
    writeln!(out, "</{section}>")
}

/// The largest parts of an element that are made of one type of scalar.
fn uniform_parts(name: &str, offset: usize, ty: &Type) -> Vec<(String, usize, Type)> {
    match ty {
        _ if ty.scalar().or(ty.as_stored_scalar()).is_some() => vec![(name.to_string(), offset, ty.clone())],
        Type::Fixed(item, len) => (0..*len as usize)
            .flat_map(|index| uniform_parts(&format!("{name}_{index}"), offset + index * item.size(), item))
            .collect(),
        _ => {
            fields(ty).flat_map(|(field, at, ty)| uniform_parts(&format!("{name}_{field}"), offset + at, ty)).collect()
        }
    }
}

fn write_data(
    name: &str,
    scalar: Scalar,
    [tuples, components]: [usize; 2],
    bits: impl Iterator<Item = u64>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let family = match scalar {
        _ if scalar.is_float() => "Float",
        _ if scalar.is_signed() => "Int",
        _ => "UInt",
    };
    let (name, size) = (xml_text(name), scalar.size());
    write!(out, "<DataArray type=\"{family}{}\" Name=\"{name}\" NumberOfTuples=\"{tuples}\"", 8 * size)?;
    if components > 1 {
        write!(out, " NumberOfComponents=\"{components}\"")?;
    }
    writeln!(out, " format=\"binary\">")?;
    let mut data = BufWriter::new(EncoderWriter::new(Whole(out), &STANDARD));
    data.write_all(&((tuples * components * size) as u64).to_le_bytes())?;
    for bits in bits {
        data.write_all(&bits.to_le_bytes()[..size])?;
    }
    let Whole(out) = data.into_inner().map_err(io::IntoInnerError::into_error)?.finish()?;
    writeln!(out, "\n</DataArray>")
}

/// base64's writer loses track after a short write, so it is given none.
struct Whole<'a>(&'a mut dyn Write);

impl Write for Whole<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
