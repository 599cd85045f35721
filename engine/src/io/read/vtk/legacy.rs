//! Legacy `.vtk` files, as text or binary, with the cells of version 5.1 or of those before.

use glam::{DMat3, DVec3};
use weft_kernels::Scalar;

use super::cells::{CellList, Located, POLY_LINE, POLY_VERTEX, POLYGON, TRIANGLE_STRIP, check_types};
use crate::error::Result;
use crate::io::read::excerpt;
use crate::io::read::numbers::Numbers;
use crate::io::read::scanner::Scanner;
use crate::io::read::volume::{Field, Grid, GridPoints, Support, Volume};

const DATASETS: [&str; 5] =
    ["UNSTRUCTURED_GRID", "POLYDATA", "STRUCTURED_POINTS", "STRUCTURED_GRID", "RECTILINEAR_GRID"];

struct Reader<'a> {
    scanner: Scanner<'a>,
    volume: Volume,
    /// What the data arrays that follow belong to, and how many of those there are.
    support: Support,
    rows: usize,
}

pub(in crate::io::read) fn read(bytes: &[u8]) -> Result<Volume> {
    let mut scanner = Scanner::new(bytes, "VTK")?;
    let first = scanner.word();
    if !first.starts_with(b"#") || !String::from_utf8_lossy(scanner.line()).to_lowercase().contains("datafile") {
        return Err(scanner.unexpected("`# vtk DataFile Version`", first));
    }
    let _title = scanner.line();
    scanner.is_binary = scanner.accept("BINARY");
    if !scanner.is_binary {
        scanner.expect("ASCII")?;
    }
    scanner.expect("DATASET")?;
    let word = scanner.word();
    let Some(dataset) = DATASETS.iter().find(|name| word.eq_ignore_ascii_case(name.as_bytes())) else {
        return Err(scanner.unexpected("a type of dataset, such as `UNSTRUCTURED_GRID`", word));
    };
    let mut reader = Reader { scanner, volume: Volume::default(), support: Support::Whole, rows: 0 };
    match *dataset {
        "UNSTRUCTURED_GRID" => reader.read_unstructured()?,
        "POLYDATA" => reader.read_polygons()?,
        _ => reader.read_grid(dataset)?,
    }
    reader.read_attributes()?;
    Ok(reader.volume)
}

impl Reader<'_> {
    /// Peeks at the next keyword, in upper case. Field data may come before any keyword.
    fn next_keyword(&mut self) -> Result<String> {
        while self.scanner.accept("FIELD") {
            self.read_field_data()?;
        }
        Ok(String::from_utf8_lossy(self.scanner.peek()).to_ascii_uppercase())
    }

    fn expect(&mut self, keyword: &str) -> Result<()> {
        self.next_keyword()?;
        self.scanner.expect(keyword)
    }

    fn read_points(&mut self) -> Result<()> {
        self.expect("POINTS")?;
        let count = self.scanner.integer("the number of points")?;
        self.volume.points = self.read_typed([count, 3], "`POINTS`")?.numbers;
        Ok(())
    }

    fn read_unstructured(&mut self) -> Result<()> {
        self.read_points()?;
        // VTK leaves out an empty list of cells.
        if matches!(self.next_keyword()?.as_str(), "" | "POINT_DATA" | "CELL_DATA") {
            return Ok(());
        }
        self.expect("CELLS")?;
        let cells = self.read_cells()?;
        self.expect("CELL_TYPES")?;
        self.expect_count(cells.ranges.len(), "cells")?;
        let types = self.read_numbers(Scalar::I32, [cells.ranges.len(), 1], "`CELL_TYPES`")?;
        check_types(&types, &self.scanner)?;
        cells.add_to(&mut self.volume, &self.scanner, |index| types.numbers.float(index) as usize)
    }

    fn read_polygons(&mut self) -> Result<()> {
        self.read_points()?;
        let mut lists = Vec::new();
        loop {
            let (rank, number) = match self.next_keyword()?.as_str() {
                "VERTICES" => (0, POLY_VERTEX),
                "LINES" => (1, POLY_LINE),
                "POLYGONS" => (2, POLYGON),
                "TRIANGLE_STRIPS" => (3, TRIANGLE_STRIP),
                _ => break,
            };
            self.scanner.word();
            lists.push((rank, number, self.read_cells()?));
        }
        // Cell data is in this order, whatever that of the lists.
        lists.sort_by_key(|&(rank, ..)| rank);
        lists.iter().try_for_each(|(_, number, cells)| cells.add_to(&mut self.volume, &self.scanner, |_| *number))
    }

    fn read_cells(&mut self) -> Result<CellList> {
        let count: usize = self.scanner.integer("the number of cells")?;
        let header = self.scanner.item_start();
        let len = self.scanner.integer("the size of the list of cells")?;
        let points = 0..self.volume.point_count();
        let mismatch = |file: &Scanner<'_>| file.error_at(header, format!("the cells do not take up {len} numbers"));
        if self.scanner.accept("OFFSETS") {
            let offsets = self.read_typed([count, 1], "`OFFSETS`")?;
            self.expect("CONNECTIVITY")?;
            let nodes = self.read_typed([len, 1], "`CONNECTIVITY`")?;
            let ranges = offsets.ranges(&self.scanner, 1, len)?;
            let is_whole = ranges.last().map_or(0, |last| last.end) == len;
            return match is_whole && (count == 0 || offsets.numbers.index(0) == Some(0)) {
                true => Ok(CellList { nodes, ranges, points }),
                false => Err(mismatch(&self.scanner)),
            };
        }
        // Each cell is its number of nodes, and then the nodes.
        let nodes = self.read_numbers(Scalar::I32, [len, 1], "the cells")?;
        let mut ranges = Vec::new();
        let mut end = 0;
        while end < len {
            let Some(size) = nodes.numbers.index(end).filter(|&size| size < len - end) else {
                let message = format!("cell {} does not fit in a list of {len} numbers", ranges.len());
                return Err(nodes.error(&self.scanner, end, message));
            };
            ranges.push(end + 1..end + 1 + size);
            end += 1 + size;
        }
        if ranges.len() == count { Ok(CellList { nodes, ranges, points }) } else { Err(mismatch(&self.scanner)) }
    }

    fn read_grid(&mut self, dataset: &str) -> Result<()> {
        let mut size = None;
        let mut origin = DVec3::ZERO;
        let mut spacing = DVec3::ONE;
        let mut direction = DMat3::IDENTITY;
        loop {
            let keyword = self.next_keyword()?;
            let scanner = &mut self.scanner;
            if !matches!(keyword.as_str(), "DIMENSIONS" | "ORIGIN" | "SPACING" | "ASPECT_RATIO" | "DIRECTION") {
                break;
            }
            scanner.word();
            match keyword.as_str() {
                "DIMENSIONS" => size = Some(several(|| scanner.integer("a number of points"))?),
                "ORIGIN" => origin = several(|| scanner.float("a coordinate"))?.into(),
                "DIRECTION" => direction = DMat3::from_cols_array(&several(|| scanner.float("a number"))?).transpose(),
                _ => spacing = several(|| scanner.float("a spacing"))?.into(),
            }
        }
        let size: [usize; 3] = size.ok_or_else(|| self.scanner.error("the grid has no `DIMENSIONS`"))?;
        let grid = Grid::new(size, GridPoints::Regular(origin, direction * DMat3::from_diagonal(spacing)));
        let mut grid = grid.ok_or_else(|| self.scanner.error("the grid is past the limit of an array"))?;
        if dataset == "STRUCTURED_GRID" {
            self.expect("POINTS")?;
            let count = size.iter().product();
            self.expect_count(count, "points")?;
            self.volume.points = self.read_typed([count, 3], "`POINTS`")?.numbers;
            grid.points = GridPoints::Listed;
        } else if dataset == "RECTILINEAR_GRID" {
            let mut axes: [Numbers; 3] = Default::default();
            for (axis, keyword) in ["X_COORDINATES", "Y_COORDINATES", "Z_COORDINATES"].into_iter().enumerate() {
                self.expect(keyword)?;
                self.expect_count(size[axis], "points along that axis")?;
                axes[axis] = self.read_typed([size[axis], 1], keyword)?.numbers;
            }
            grid.points = GridPoints::Rectilinear(axes);
        }
        self.volume.grid = Some(grid);
        Ok(())
    }

    fn read_attributes(&mut self) -> Result<()> {
        loop {
            let keyword = self.next_keyword()?;
            let word = self.scanner.word();
            match keyword.as_str() {
                "" => return Ok(()),
                "POINT_DATA" => self.start_section(Support::Points, self.volume.point_count(), "points")?,
                "CELL_DATA" => self.start_section(Support::Cells, self.volume.cell_count(), "cells")?,
                _ if self.support == Support::Whole => {
                    return Err(self.scanner.unexpected("`POINT_DATA` or `CELL_DATA`", word));
                }
                "SCALARS" => self.read_scalars()?,
                "COLOR_SCALARS" => {
                    let name = self.read_name();
                    let components = self.read_components()?;
                    let numbers = self.read_colors([self.rows, components])?;
                    self.push(name, components, numbers);
                }
                "LOOKUP_TABLE" => {
                    self.read_name();
                    let count = self.scanner.integer("the size of the table")?;
                    self.read_colors([count, 4])?;
                }
                "TEXTURE_COORDINATES" => self.read_attribute(None)?,
                "GLOBAL_IDS" | "PEDIGREE_IDS" | "EDGE_FLAGS" => self.read_attribute(Some(1))?,
                "VECTORS" | "NORMALS" => self.read_attribute(Some(3))?,
                "TENSORS6" => self.read_attribute(Some(6))?,
                "TENSORS" => self.read_attribute(Some(9))?,
                _ => return Err(self.scanner.unexpected("a keyword, such as `SCALARS`", word)),
            }
        }
    }

    fn start_section(&mut self, support: Support, rows: usize, what: &str) -> Result<()> {
        self.support = support;
        self.rows = rows;
        self.expect_count(rows, what)
    }

    fn expect_count(&mut self, count: usize, what: &str) -> Result<()> {
        match self.scanner.integer::<usize>(&format!("the number of {what}"))? {
            found if found == count => Ok(()),
            found => Err(self.scanner.error(format!("this announces {found} {what}, but there are {count}"))),
        }
    }

    fn read_scalars(&mut self) -> Result<()> {
        let name = self.read_name();
        let scalar = self.read_type()?;
        let components = if self.scanner.line_has_more() { self.read_components()? } else { 1 };
        if self.scanner.accept("LOOKUP_TABLE") {
            self.read_name();
        }
        let values = self.read_numbers(scalar, [self.rows, components], &quoted(&name))?;
        self.push(name, components, values.numbers);
        Ok(())
    }

    fn read_attribute(&mut self, components: Option<usize>) -> Result<()> {
        let name = self.read_name();
        let components = components.map_or_else(|| self.read_components(), Ok)?;
        self.read_array(name, [self.rows, components])
    }

    fn read_field_data(&mut self) -> Result<()> {
        self.read_name();
        for _ in 0..self.scanner.integer::<usize>("the number of arrays")? {
            if self.scanner.accept("NULL_ARRAY") {
                continue;
            }
            let name = self.read_name();
            let components = self.read_components()?;
            let rows = match self.support {
                Support::Whole => self.scanner.integer("the number of rows")?,
                _ => self.expect_count(self.rows, "rows").map(|()| self.rows)?,
            };
            self.read_array(name, [rows, components])?;
        }
        Ok(())
    }

    /// A type and the values. Strings are skipped.
    fn read_array(&mut self, name: String, shape: [usize; 2]) -> Result<()> {
        if !self.scanner.accept("string") && !self.scanner.accept("utf8_string") {
            let values = self.read_typed(shape, &quoted(&name))?;
            self.push(name, shape[1], values.numbers);
            return Ok(());
        }
        self.scanner.line();
        for _ in 0..shape[0].saturating_mul(shape[1]) {
            let first = self.scanner.clone().take(1, "the strings")?[0];
            if self.scanner.is_binary {
                // The two highest bits say how wide the string's length is.
                let width = [Scalar::U64, Scalar::U32, Scalar::U16, Scalar::U8][usize::from(first >> 6)];
                let len = self.scanner.bits(width, true, "the strings")? & (width.mask() >> 2);
                self.scanner.take(len as usize, "the strings")?;
            } else {
                self.scanner.line();
            }
        }
        self.skip_metadata(shape[1]);
        Ok(())
    }

    fn push(&mut self, name: String, components: usize, numbers: Numbers) {
        self.volume.fields.push(Field { name, support: self.support, components, numbers, owners: None });
    }

    /// A name has `%20` for a space, and so on.
    fn read_name(&mut self) -> String {
        let mut rest = self.scanner.word();
        let mut name = Vec::new();
        while let Some(&byte) = rest.split_off_first() {
            let digits = rest.get(..2).filter(|_| byte == b'%').and_then(|digits| str::from_utf8(digits).ok());
            let escaped = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
            rest = &rest[if escaped.is_some() { 2 } else { 0 }..];
            name.push(escaped.unwrap_or(byte));
        }
        String::from_utf8_lossy(&name).into_owned()
    }

    fn read_components(&mut self) -> Result<usize> {
        match self.scanner.integer::<u16>("the number of components")? {
            0 => Err(self.scanner.error("an array has no components")),
            components => Ok(components.into()),
        }
    }

    fn read_type(&mut self) -> Result<Scalar> {
        let word = self.scanner.word();
        let name = String::from_utf8_lossy(word).to_ascii_lowercase();
        let short = match name.as_str() {
            "bit" => "bool",
            "char" | "signed_char" => "i8",
            "unsigned_char" => "u8",
            "short" => "i16",
            "unsigned_short" => "u16",
            "int" | "vtkidtype" => "i32",
            "unsigned_int" => "u32",
            "long" => "i64",
            "unsigned_long" => "u64",
            "float" => "f32",
            "double" => "f64",
            sized => &sized.replace("vtktypeuint", "u").replace("vtktypeint", "i").replace("vtktypefloat", "f"),
        };
        Scalar::from_name(short).ok_or_else(|| self.scanner.unexpected("a type, such as `double`", word))
    }

    fn read_typed(&mut self, shape: [usize; 2], what: &str) -> Result<Located> {
        let scalar = self.read_type()?;
        self.read_numbers(scalar, shape, what)
    }

    /// Reads colours as bytes. A text file stores them as fractions.
    fn read_colors(&mut self, shape: [usize; 2]) -> Result<Numbers> {
        if self.scanner.is_binary {
            return Ok(self.read_numbers(Scalar::U8, shape, "the colours")?.numbers);
        }
        let fractions = self.read_numbers(Scalar::F64, shape, "the colours")?.numbers;
        let bytes = (0..fractions.len()).map(|index| u64::from((fractions.float(index) * 255.0).round() as u8));
        Ok(Numbers::from_bits(Scalar::U8, bytes))
    }

    fn read_numbers(&mut self, scalar: Scalar, [rows, components]: [usize; 2], what: &str) -> Result<Located> {
        let count = rows.saturating_mul(components);
        let is_text = !self.scanner.is_binary;
        if !is_text {
            self.scanner.line();
        }
        let start = self.scanner.position();
        let numbers = match scalar {
            _ if is_text => Numbers::parse(&mut self.scanner, scalar, count, what)?,
            Scalar::Bool => Numbers::from_packed_bits(self.scanner.take(count.div_ceil(8), what)?, count),
            _ => {
                Numbers::from_bytes(scalar, self.scanner.take(count.saturating_mul(scalar.size()), what)?.into(), true)
            }
        };
        self.skip_metadata(components);
        Ok(Located { numbers, start, is_text })
    }

    /// It ends at a blank line, but the name of a component may be blank too.
    fn skip_metadata(&mut self, components: usize) {
        if self.scanner.accept("METADATA") {
            self.scanner.line();
            while let line @ [_, ..] = self.scanner.line() {
                for _ in 0..if line.eq_ignore_ascii_case(b"COMPONENT_NAMES") { components } else { 0 } {
                    self.scanner.line();
                }
            }
        }
    }
}

fn several<T: Copy + Default, const N: usize>(mut next: impl FnMut() -> Result<T>) -> Result<[T; N]> {
    let mut values = [T::default(); N];
    values.iter_mut().try_for_each(|value| next().map(|next| *value = next)).map(|()| values)
}

fn quoted(name: &str) -> String {
    format!("`{}`", excerpt(name))
}
