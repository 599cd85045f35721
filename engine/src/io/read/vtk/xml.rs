//! `.vtu` and `.vti` files, whose arrays may be text, base64 or appended, and compressed.

use std::collections::{BTreeSet, HashMap};
use std::str::FromStr;

use glam::{DMat3, DVec3};
use weft_kernels::Scalar;

use super::cells::{CellList, Located, check_types};
use super::document::{self, Element};
use super::encoding::{Encoding, decode_base64};
use crate::error::{Error, Result};
use crate::io::read::excerpt;
use crate::io::read::numbers::Numbers;
use crate::io::read::scanner::Scanner;
use crate::io::read::volume::{Field, Grid, GridPoints, Support, Volume};

struct Reader<'a> {
    file: Scanner<'a>,
    encoding: Encoding,
    appended: Option<&'a Element>,
    /// Whether the appended data is raw, rather than base64.
    is_raw: bool,
    /// Where appended arrays start. One in base64 ends at the next.
    offsets: BTreeSet<usize>,
    /// No offset may be used twice, since arrays that share their data could exhaust memory from a small file.
    used_offsets: BTreeSet<usize>,
    volume: Volume,
    /// The position of each data array among the fields.
    positions: HashMap<(Support, String), usize>,
}

pub(in crate::io::read) fn read(bytes: &[u8]) -> Result<Volume> {
    let file = Scanner::new(bytes, "VTK")?;
    let root = document::parse(&file)?;
    let appended = root.all("AppendedData").next();
    let mut reader = Reader {
        file,
        encoding: Encoding::new(bytes.len()),
        appended,
        is_raw: appended.is_some_and(|appended| appended.attribute("encoding") == Some("raw")),
        offsets: BTreeSet::new(),
        used_offsets: BTreeSet::new(),
        volume: Volume::default(),
        positions: HashMap::new(),
    };
    collect_offsets(&root, &mut reader.offsets);
    reader.read_root(&root)?;
    Ok(reader.volume)
}

fn collect_offsets(element: &Element, offsets: &mut BTreeSet<usize>) {
    offsets.extend(element.attribute("offset").and_then(|offset| offset.trim().parse::<usize>().ok()));
    element.children.iter().for_each(|child| collect_offsets(child, offsets));
}

impl Reader<'_> {
    fn read_root(&mut self, root: &Element) -> Result<()> {
        self.encoding.is_big_endian = root.attribute("byte_order") == Some("BigEndian");
        self.encoding.compressor = root.attribute("compressor").filter(|name| !name.is_empty()).map(excerpt);
        self.encoding.header_type = match root.attribute("header_type") {
            None | Some("UInt32" | "Int32") => Scalar::U32,
            Some("UInt64" | "Int64") => Scalar::U64,
            Some(other) => return Err(self.error(root, format!("`{}` is no type of header", excerpt(other)))),
        };
        let dataset = if let Some(mesh) = root.all("UnstructuredGrid").next() {
            self.child(mesh, "Piece")?;
            mesh.all("Piece").try_for_each(|piece| self.read_piece(piece))?;
            self.check_pieces(mesh)?;
            mesh
        } else if let Some(image) = root.all("ImageData").next() {
            self.read_image(image)?;
            image
        } else {
            let kind = excerpt(root.attribute("type").unwrap_or(&root.name));
            return Err(self.error(root, format!("expected an `UnstructuredGrid` or `ImageData`, found `{kind}`")));
        };
        self.read_fields(dataset, "FieldData", Support::Whole, None)
    }

    /// Pieces are concatenated, and points that they share are not merged.
    fn read_piece(&mut self, piece: &Element) -> Result<()> {
        let [point_count] = self.required(piece, "NumberOfPoints")?;
        let [cell_count] = self.attribute(piece, "NumberOfCells")?.unwrap_or([0]);
        let first = self.volume.point_count();
        if point_count > 0 {
            let array = self.child(self.child(piece, "Points")?, "DataArray")?;
            let width = self.components(array)?;
            if width > 3 {
                return Err(self.error(array, format!("a point has {width} coordinates")));
            }
            let mut points = self.read_array(array, Some(point_count))?.numbers;
            if width < 3 {
                let padded = |at: usize| if at % 3 < width { points.bits(at / 3 * width + at % 3) } else { 0 };
                points = Numbers::from_bits(points.scalar, (0..3 * point_count).map(padded));
            }
            self.volume.points.append(points);
        }
        if cell_count > 0 {
            let cells = self.child(piece, "Cells")?;
            let mut read = |name: &str, rows: Option<usize>| {
                let array = cells.all("DataArray").find(|array| array.attribute("Name") == Some(name));
                match array {
                    Some(array) if self.components(array)? == 1 || rows.is_none() => self.read_array(array, rows),
                    _ => Err(self.error(cells, format!("the cells have no list `{name}`"))),
                }
            };
            let types = read("types", Some(cell_count))?;
            let offsets = read("offsets", Some(cell_count))?;
            let nodes = read("connectivity", None)?;
            check_types(&types, &self.file)?;
            let len = nodes.numbers.len();
            let ranges = offsets.ranges(&self.file, 0, len)?;
            if let Some(last) = ranges.last().filter(|last| last.end != len) {
                return Err(nodes.error(&self.file, last.end, format!("the cells do not take up {len} numbers")));
            }
            let list = CellList { nodes, ranges, points: first..first + point_count };
            list.add_to(&mut self.volume, &self.file, |index| types.numbers.float(index) as usize)?;
        }
        self.read_fields(piece, "PointData", Support::Points, Some(point_count))?;
        self.read_fields(piece, "CellData", Support::Cells, Some(cell_count))
    }

    fn check_pieces(&self, mesh: &Element) -> Result<()> {
        let is_short = |field: &&Field| Some(field.numbers.len() / field.components) != self.volume.rows(field.support);
        match self.volume.fields.iter().find(is_short) {
            Some(field) => Err(self.error(mesh, format!("the pieces do not all have `{}`", excerpt(&field.name)))),
            None => Ok(()),
        }
    }

    fn read_image(&mut self, image: &Element) -> Result<()> {
        let piece = self.child(image, "Piece")?;
        if let Some(second) = image.all("Piece").nth(1) {
            return Err(self.error(second, "an image in several pieces cannot be read"));
        }
        let extent: [i32; 6] = self.required(piece, "Extent")?;
        let origin = DVec3::from(self.attribute(image, "Origin")?.unwrap_or([0.0; 3]));
        let spacing = DVec3::from(self.attribute(image, "Spacing")?.unwrap_or([1.0; 3]));
        let direction = self.attribute(image, "Direction")?.map(|rows| DMat3::from_cols_array(&rows).transpose());
        let steps = direction.unwrap_or(DMat3::IDENTITY) * DMat3::from_diagonal(spacing);
        let first = origin + steps * DVec3::from([0, 2, 4].map(|at| f64::from(extent[at])));
        let size = [0, 2, 4].map(|at| (i64::from(extent[at + 1]) - i64::from(extent[at]) + 1).max(0) as usize);
        let grid = Grid::new(size, GridPoints::Regular(first, steps));
        self.volume.grid = Some(grid.ok_or_else(|| self.error(piece, "the grid is past the limit of an array"))?);
        self.read_fields(piece, "PointData", Support::Points, Some(self.volume.point_count()))?;
        self.read_fields(piece, "CellData", Support::Cells, Some(self.volume.cell_count()))
    }

    /// Strings are skipped. Of two arrays with one name, the first counts.
    fn read_fields(&mut self, parent: &Element, section: &str, support: Support, rows: Option<usize>) -> Result<()> {
        let mut names = BTreeSet::new();
        for array in parent.all(section).flat_map(|section| &section.children) {
            let name = array.attribute("Name").unwrap_or_default();
            if !array.name.ends_with("Array") || array.attribute("type") == Some("String") || !names.insert(name) {
                continue;
            }
            let components = self.components(array)?;
            let rows = if rows.is_some() { rows } else { self.attribute(array, "NumberOfTuples")?.map(|[rows]| rows) };
            let numbers = self.read_array(array, rows)?.numbers;
            let fields = &mut self.volume.fields;
            let position = *self.positions.entry((support, name.into())).or_insert(fields.len());
            match fields.get_mut(position) {
                Some(field) if field.components != components && numbers.len() > 0 => {
                    let message = format!("the pieces differ in the number of components of `{}`", excerpt(name));
                    return Err(self.error(array, message));
                }
                Some(field) => field.numbers.append(numbers),
                None => fields.push(Field { name: name.into(), support, components, numbers, owners: None }),
            }
        }
        Ok(())
    }

    fn read_array(&mut self, array: &Element, rows: Option<usize>) -> Result<Located> {
        let what = format!("`{}`", excerpt(array.attribute("Name").unwrap_or("DataArray")));
        let scalar = self.scalar(array)?;
        let components = self.components(array)?;
        let count = rows.map(|rows| rows.saturating_mul(components));
        let mut text = self.file.within(array.text.clone());
        let format = array.attribute("format").unwrap_or("ascii");
        if format == "ascii" {
            let words = || text.rest().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).count();
            let count = count.unwrap_or_else(words);
            let numbers = Numbers::parse(&mut text, scalar, count, &what)?;
            if !text.word().is_empty() {
                return Err(text.error(format!("{what} has more than the {count} numbers that are announced")));
            }
            return Ok(Located { numbers, start: array.text.start, is_text: true });
        }

        let is_packed = scalar == Scalar::Bool;
        let needed = count.map(|count| if is_packed { count.div_ceil(8) } else { count.saturating_mul(scalar.size()) });
        // An image's bits become bytes. A mesh's numbers may become offsets, or `f64`s where its pieces differ in type.
        let widest = if self.volume.grid.is_some() { scalar.size() } else { size_of::<f64>() };
        let weight = if is_packed { 8 * widest } else { widest / scalar.size() };
        let unpack = |data: &[u8]| self.encoding.unpack(data, needed, weight);
        let unpack_base64 = |text: &[u8]| unpack(&decode_base64(text)?);
        let mut place = self.file.at(array.start);
        let bytes = match (format, self.appended) {
            ("binary", _) => unpack_base64(text.rest()),
            ("appended", Some(appended)) => {
                let [offset] = self.required(array, "offset")?;
                let data = self.file.within(appended.text.clone()).rest();
                let next = self.offsets.range(offset..).nth(1).map_or(data.len(), |&next| next.min(data.len()));
                let data = data.get(offset..next).filter(|_| self.used_offsets.insert(offset));
                let data =
                    data.ok_or_else(|| self.error(array, format!("{what} has no data of its own at {offset}")))?;
                place = self.file.at(appended.text.start + offset);
                place.is_binary = self.is_raw;
                if place.is_binary { unpack(data) } else { unpack_base64(data) }
            }
            _ => return Err(self.error(array, format!("there is no `{}` data for {what}", excerpt(format)))),
        };
        let bytes = bytes.map_err(|cause| place.error(format!("cannot read {what}: {cause}")))?;
        let numbers = match is_packed {
            true => Numbers::from_packed_bits(&bytes, count.unwrap_or(usize::MAX)),
            false => Numbers::from_bytes(scalar, bytes, self.encoding.is_big_endian),
        };
        Ok(Located { numbers, start: array.start, is_text: false })
    }

    fn scalar(&self, array: &Element) -> Result<Scalar> {
        let name = array.attribute("type").unwrap_or_default();
        let short = name.replace("UInt", "u").replace("Int", "i").replace("Float", "f").replace("Bit", "bool");
        Scalar::from_name(&short).ok_or_else(|| self.error(array, format!("`{}` is no type of number", excerpt(name))))
    }

    fn components(&self, array: &Element) -> Result<usize> {
        // meshio has been seen to write this attribute blank.
        let is_given = array.attribute("NumberOfComponents").is_some_and(|count| !count.is_empty());
        let [count]: [u16; 1] = if is_given { self.required(array, "NumberOfComponents")? } else { [1] };
        Ok(count.max(1).into())
    }

    fn child<'e>(&self, parent: &'e Element, name: &'e str) -> Result<&'e Element> {
        parent.all(name).next().ok_or_else(|| self.error(parent, format!("`{}` has no `{name}`", parent.name)))
    }

    fn required<T: FromStr, const N: usize>(&self, element: &Element, name: &str) -> Result<[T; N]> {
        let missing = || self.error(element, format!("`{}` has no `{name}`", excerpt(&element.name)));
        self.attribute(element, name)?.ok_or_else(missing)
    }

    /// An attribute that is a list of numbers.
    fn attribute<T: FromStr, const N: usize>(&self, element: &Element, name: &str) -> Result<Option<[T; N]>> {
        let Some(text) = element.attribute(name) else { return Ok(None) };
        let numbers: Option<Vec<T>> = text.split_whitespace().map(|word| word.parse().ok()).collect();
        let numbers = numbers.and_then(|numbers| numbers.try_into().ok());
        numbers.map(Some).ok_or_else(|| self.error(element, format!("`{name}` cannot be `{}`", excerpt(text))))
    }

    fn error(&self, element: &Element, message: impl AsRef<str>) -> Error {
        self.file.error_at(element.start, message)
    }
}
