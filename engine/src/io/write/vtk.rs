//! VTK's XML formats, which ParaView opens.

use std::io::{self, BufWriter, Write};

use base64::engine::general_purpose::STANDARD;
use base64::write::EncoderWriter;
use weft_kernels::Scalar;

use super::placement::Section;
use super::{Cloud, Frame, Grid, Moment};
use crate::array::Buffer;
use crate::io::columns::{Column, cell_nodes, columns, triples, uniform_parts};
use crate::io::names::xml_text;

pub(super) const SERIES_START: &[u8] =
    b"<?xml version=\"1.0\"?>\n<VTKFile type=\"Collection\" version=\"1.0\">\n<Collection>\n";
pub(super) const SERIES_END: &[u8] = b"</Collection>\n</VTKFile>\n";

const VERTEX: u8 = 1;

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
    let Cloud { points, cells, arrays } = cloud;
    let count = points.len();
    let mut nodes = Vec::new();
    let mut ends = Vec::new();
    let mut types = Vec::new();
    for block in cells {
        let cell = block.cell;
        for listed in cell_nodes(&block.nodes, cell.name, cell.nodes, count)?.chunks_exact(cell.nodes) {
            match cell.vtk_order() {
                Some(order) => nodes.extend(order.iter().map(|&position| listed[position])),
                None => nodes.extend(listed),
            }
            ends.push(nodes.len() as u64);
            types.extend(cell.vtk);
        }
    }
    if cells.is_empty() {
        nodes.extend(0..count as u32);
        ends.extend(1..=count as u64);
        types.resize(count, VERTEX);
    }
    let cell_count = ends.len();
    let in_section = |section: Section| arrays.iter().filter(move |(_, array)| cloud.section(array) == section);
    let in_order = |_: &Buffer, row| Some(row);
    writeln!(out, "<UnstructuredGrid>")?;
    write_arrays("FieldData", in_section(Section::Field), None, &in_order, out)?;
    writeln!(out, "<Piece NumberOfPoints=\"{count}\" NumberOfCells=\"{cell_count}\">\n<Points>")?;
    let scalar = if points.ty().scalar() == Some(Scalar::F32) { Scalar::F32 } else { Scalar::F64 };
    let coordinates = triples(points).into_iter().flat_map(|point| point.to_array().map(|it| scalar.round(it)));
    write_data("position", scalar, [count, 3], coordinates, out)?;
    writeln!(out, "</Points>\n<Cells>")?;
    write_data("connectivity", Scalar::I32, [nodes.len(), 1], nodes.iter().map(|&it| it.into()), out)?;
    write_data("offsets", Scalar::I64, [cell_count, 1], ends.into_iter(), out)?;
    write_data("types", Scalar::U8, [cell_count, 1], types.into_iter().map(u64::from), out)?;
    writeln!(out, "</Cells>")?;
    write_arrays("PointData", in_section(Section::Points), None, &in_order, out)?;
    let of_cell = |array: &Buffer, row: usize| row.checked_sub(cloud.first_cell(array)?).filter(|&it| it < array.len());
    write_arrays("CellData", in_section(Section::Cells), Some(cell_count), &of_cell, out)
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
    let others = arrays.iter().filter(|(_, array)| array.shape() != shape);
    write_arrays("FieldData", others, None, &|_, row| Some(row), out)?;
    writeln!(out, "<Piece Extent=\"{extent}\">")?;
    // In the file, x runs fastest.
    let source = |index: usize| if *is_xy { (index % x * y + index / x % y) * z + index / (x * y) } else { index };
    let on_points = arrays.iter().filter(|(_, array)| array.shape() == shape);
    write_arrays("PointData", on_points, None, &|_, row| Some(source(row)), out)
}

/// A struct is an array for each field. Strings are left out, since few readers take them.
///
/// Each array is written with `rows` rows, or else with one per element. `source` maps a row to its element. A row
/// without one is NaN, or 0.
fn write_arrays<'a>(
    section: &str,
    arrays: impl Iterator<Item = &'a (String, Buffer)>,
    rows: Option<usize>,
    source: &dyn Fn(&Buffer, usize) -> Option<usize>,
    out: &mut dyn Write,
) -> io::Result<()> {
    writeln!(out, "<{section}>")?;
    for (name, array) in arrays.filter(|(_, array)| array.len() > 0) {
        for (name, offset, ty) in uniform_parts(name, 0, array.ty()) {
            let columns = columns("", &ty);
            let Some(scalar) = columns.first().map(|column| column.scalar) else { continue };
            let stored = if scalar == Scalar::F16 { Scalar::F32 } else { scalar };
            let rows = rows.unwrap_or(array.len());
            let missing = if stored.is_float() { stored.round(f64::NAN) } else { 0 };
            let bits_of =
                |column: &Column, element: Option<&[u8]>| element.map_or(missing, |it| column.bits_as(stored, it));
            let elements = (0..rows).map(|row| Some(&array.element(source(array, row)?)[offset..]));
            let bits = elements.flat_map(|element| columns.iter().map(move |column| bits_of(column, element)));
            write_data(&name, stored, [rows, columns.len()], bits, out)?;
        }
    }
    writeln!(out, "</{section}>")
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
    let name = xml_text(name);
    let size = scalar.size();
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

/// Turns every write into a complete one, because base64's writer loses track after a short write.
struct Whole<'a>(&'a mut dyn Write);

impl Write for Whole<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
