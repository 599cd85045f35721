//! Selecting the part of a Gmsh or VTK file that an array is read from.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use weft_kernels::{Diagnostic, Scalar, Type};

use super::numbers::Numbers;
use super::table::gather;
use super::volume::{Block, Field, Membership, Support, Volume};
use super::{MAX_IMPLIED, Wanted, excerpt, refuse};
use crate::array::{Buffer, Fit, fit_scalar, string_use};
use crate::error::{Error, Result};
use crate::io::cell_type::CellType;
use crate::io::columns::{columns, uniform_parts};

const AXES: [&str; 3] = ["x", "y", "z"];
const POINTS: [&str; 3] = ["position", "points", "Points"];

/// The array, and the warnings about it.
pub(super) fn select(volume: &Volume, ty: &Type, wanted: Wanted<'_>) -> Result<(Buffer, Vec<Diagnostic>)> {
    if *ty == Type::String {
        return Err(string_use("cannot convert a mesh's numbers to `String`"));
    }
    let mut selection = Selection { volume, ty, sources: Vec::new(), cell: None, group: None };
    for name in wanted.select {
        if !selection.add(name)? {
            return Err(selection.refuse(format!("there is nothing called `{name}`")));
        }
    }
    if wanted.select.is_empty() {
        selection.add_by_default(wanted.name)?;
    }
    match &selection.group {
        _ if !selection.sources.is_empty() => selection.data(),
        Some(group) if *ty == Type::BOOL => Ok((selection.mask(group)?, Vec::new())),
        _ => Ok((selection.cells()?, Vec::new())),
    }
}

struct Selection<'a> {
    volume: &'a Volume,
    ty: &'a Type,
    /// Their numbers are concatenated to form each element. If there are none, the array holds cells.
    sources: Vec<Source<'a>>,
    /// These two restrict which cells are selected.
    cell: Option<&'static CellType>,
    group: Option<Vec<bool>>,
}

#[derive(Clone, Copy)]
enum Source<'a> {
    Field(&'a Field),
    Points,
    Axis(usize),
}

/// A source's rows.
struct Rows<'a> {
    name: &'a str,
    shape: Vec<usize>,
    components: usize,
    numbers: Cow<'a, Numbers>,
}

impl<'a> Selection<'a> {
    /// Adds a name to the selection, and returns whether the file has anything of that name.
    fn add(&mut self, name: &str) -> Result<bool> {
        let cell = CellType::named(name);
        let is_narrowed_twice;
        if let Some(cell) = cell.filter(|_| self.cell_types().iter().any(|cell| cell.name == name)) {
            is_narrowed_twice = self.cell.replace(cell).is_some();
        } else if self.add_fields(name) {
            return Ok(true);
        } else if let Some(group) = self.members(name) {
            is_narrowed_twice = self.group.replace(group).is_some();
        } else {
            return Ok(self.add_points(name));
        }
        match is_narrowed_twice {
            true => Err(refuse("only one cell type and one group can be selected", "give each an array of its own")),
            false => Ok(true),
        }
    }

    fn add_points(&mut self, name: &str) -> bool {
        let axis = AXES.iter().position(|axis| axis.eq_ignore_ascii_case(name)).map(Source::Axis);
        let source = axis.or(POINTS.contains(&name).then_some(Source::Points));
        self.sources.extend(source);
        source.is_some()
    }

    /// A data array, or one for each field of a struct, as an output writes them.
    fn add_fields(&mut self, name: &str) -> bool {
        let parts = uniform_parts(name, 0, self.ty).into_iter().map(|(name, ..)| self.field(&name));
        let fields: Option<Vec<_>> = self.field(name).map(|whole| vec![whole]).or_else(|| parts.collect());
        let before = self.sources.len();
        self.sources.extend(fields.into_iter().flatten().map(Source::Field));
        self.sources.len() > before
    }

    /// An exact match is preferred to one in another letter case, and point data to cell data.
    fn field(&self, name: &str) -> Option<&'a Field> {
        let is_wanted = |field: &&Field| field.name.eq_ignore_ascii_case(name);
        let is_on_cells = self.cell.is_some() || self.group.is_some();
        let misfit =
            |field: &&Field| (field.name != name, is_on_cells && field.support != Support::Cells, field.support as u8);
        self.volume.fields.iter().filter(is_wanted).min_by_key(misfit)
    }

    fn add_by_default(&mut self, name: &str) -> Result<()> {
        let width = self.ty.leaf_count();
        // A float array called `wall` or `line` does not mean cells, and a vector array called `x` does not mean one
        // coordinate.
        let is_named = match name {
            "" => false,
            _ if self.has_integers() || *self.ty == Type::BOOL => self.add(name)?,
            _ => self.add_fields(name) || (width == 1 || POINTS.contains(&name)) && self.add_points(name),
        };
        if is_named || self.has_integers() && width > 1 {
            return Ok(());
        }
        let is_point = self.ty.scalar().is_some() && (2..=3).contains(&width);
        let fields: Vec<_> = self.volume.fields.iter().filter(|field| !field.name.starts_with("gmsh:")).collect();
        let source = match fields[..] {
            [only] if !is_point || self.volume.grid.is_some() && only.components > 1 => Source::Field(only),
            _ if is_point => Source::Points,
            _ => return Err(self.refuse(format!("cannot tell which part makes a `{}`", self.ty))),
        };
        self.sources.push(source);
        Ok(())
    }

    fn has_integers(&self) -> bool {
        self.ty.scalar().is_some_and(Scalar::is_integer)
    }

    /// For each cell, whether it is in a group of that name or number.
    fn members(&self, name: &str) -> Option<Vec<bool>> {
        let named = self.volume.group_names.iter().filter(|group| group.name == name);
        let mut keys: HashSet<_> = named.map(|group| (group.dimension, group.tag)).collect();
        let is_named = !keys.is_empty();
        if let (false, Ok(tag)) = (is_named, name.parse()) {
            keys.extend((0..=3).map(|dimension| (dimension, tag)));
        }
        // The runs of one entity share its list of groups, which is searched only once.
        let mut searched = HashMap::new();
        let is_member = |run: &&Membership| {
            let search = || run.tags.iter().any(|&tag| keys.contains(&(run.dimension, tag)));
            *searched.entry(run.tags.as_ptr()).or_insert_with(search)
        };
        let runs: Vec<_> = self.volume.memberships.iter().filter(is_member).collect();
        let mut members = (is_named || !runs.is_empty()).then(|| vec![false; self.volume.cell_count()])?;
        runs.iter().for_each(|run| members[run.cells.clone()].fill(true));
        Some(members)
    }

    /// The types that the file has.
    fn cell_types(&self) -> Vec<&'static CellType> {
        let mut types = Vec::new();
        let of_blocks = self.volume.blocks.iter().filter_map(|block| block.cell);
        for cell in of_blocks.chain(self.volume.grid.as_ref().and_then(|grid| grid.cell_type())) {
            if !types.contains(&cell) {
                types.push(cell);
            }
        }
        types
    }

    /// The index, type and nodes of each cell that has the selected type and is in the selected group.
    fn chosen<'b>(&'b self, blocks: &'b [Block]) -> impl Iterator<Item = (usize, &'static CellType, &'b [i32])> {
        let typed = blocks.iter().filter_map(|block| Some((block, block.cell?)));
        let wanted = typed.filter(|(_, cell)| self.cell.is_none_or(|wanted| wanted == *cell));
        let cells = wanted.flat_map(|(block, cell)| {
            let nodes = block.nodes.chunks_exact(cell.nodes);
            block.cells.clone().zip(nodes).map(move |(index, nodes)| (index, cell, nodes))
        });
        cells.filter(|(index, ..)| self.group.as_ref().is_none_or(|members| members[*index]))
    }

    /// The nodes of the selected cells. If no type is named, it is the one that fits the element.
    fn cells(mut self) -> Result<Buffer> {
        if !self.has_integers() {
            let message = format!("the nodes of cells are integers, not `{}`", self.ty);
            return Err(refuse(message, "change `type`, or select a data array too, as in `[\"tetra\", \"stress\"]`"));
        }
        let blocks = self.volume.cell_blocks()?;
        let width = self.ty.leaf_count();
        let cell = match self.cell {
            Some(cell) if width == cell.nodes || width == 1 => cell,
            Some(CellType { name, nodes, .. }) => {
                let message = format!("a `{name}` has {nodes} nodes, and a `{}` is {width} numbers", self.ty);
                return Err(refuse(message, format!("make `type` `[i32; {nodes}]`")));
            }
            None => {
                let mut types = self.cell_types();
                types.retain(|&cell| width == cell.nodes || width == 1);
                types.retain(|&cell| self.chosen(&blocks).any(|(_, found, _)| std::ptr::eq(found, cell)));
                match types[..] {
                    [only] => only,
                    [] => return Err(self.refuse(format!("none of those cells fits a `{}`", self.ty))),
                    _ => return Err(self.refuse(format!("several types of cells fit a `{}`", self.ty))),
                }
            }
        };
        self.cell = Some(cell);
        let cells: Vec<&[i32]> = self.chosen(&blocks).map(|(.., nodes)| nodes).collect();
        gather(self.ty, cells.len(), &Vec::from_iter(0..cell.nodes), |row, column, scalar| {
            fit_scalar(Scalar::I32, cells[row][column] as u64, scalar, Fit::Stored)
        })
    }

    /// A mask of the cells of the selected type that are in the group. If no type is named, a mask of the group's
    /// points.
    fn mask(&self, group: &[bool]) -> Result<Buffer> {
        let blocks = &self.volume.blocks;
        let mut mask = Vec::new();
        if self.cell.is_some() {
            let whole = Selection { sources: Vec::new(), group: None, ..*self };
            mask.extend(whole.chosen(blocks).map(|(index, ..)| group[index]));
        } else {
            mask.resize(self.volume.point_count(), false);
            self.chosen(blocks).flat_map(|(.., nodes)| nodes).for_each(|&node| mask[node as usize] = true);
        }
        gather(self.ty, mask.len(), &[0], |row, _, _| Ok(mask[row].into()))
    }

    fn data(&self) -> Result<(Buffer, Vec<Diagnostic>)> {
        let sources: Vec<Rows> = self.sources.iter().map(|&source| self.rows(source)).collect::<Result<_>>()?;
        let first = &sources[0];
        if let Some(other) = sources.iter().find(|other| other.shape != first.shape) {
            let message = format!("`{}` and `{}` differ in length", first.name, other.name);
            return Err(refuse(message, "give each an array of its own"));
        }
        let count: usize = first.shape.iter().product();
        let mut parts: Vec<(&Rows, usize)> = Vec::new();
        for (rows, source) in sources.iter().zip(&self.sources) {
            let range = if let &Source::Axis(axis) = source { axis..axis + 1 } else { 0..rows.components };
            parts.extend(range.map(|component| (rows, component)));
        }
        // Both formats give a vector three numbers, even in a plane or on a line.
        let width = columns("", self.ty).len();
        let is_points = matches!(self.sources[..], [Source::Points]);
        let mut warnings = Vec::new();
        if parts.len() == 3 && sources.len() == 1 && (width == 2 || width == 1 && is_points) {
            let number = |row: usize, component: usize| first.numbers.float(3 * row + component);
            let usual = |component| if is_points { number(0, component) } else { 0.0 };
            if let Some(lost) = (width..3).find(|&it| (0..count).any(|row| number(row, it) != usual(it))) {
                let message = format!("a `{}` leaves out the `{}` of `{}`", self.ty, AXES[lost], first.name);
                warnings.push(Diagnostic::warning(message).help("give `type` three numbers"));
            }
            parts.truncate(width);
        }
        let mut array = gather(self.ty, count, &Vec::from_iter(0..parts.len()), |row, part, scalar| {
            let (rows, component) = parts[part];
            let bits = rows.numbers.bits(row * rows.components + component);
            let note = |error: Diagnostic| error.note(format!("in row {row} of `{}`", rows.name));
            fit_scalar(rows.numbers.scalar, bits, scalar, Fit::Stored).map_err(|error| error.map(note))
        })?;
        array.reshape(&[&first.shape, &array.shape()[1..]].concat())?;
        Ok((array, warnings))
    }

    fn rows(&self, source: Source<'a>) -> Result<Rows<'a>> {
        let (name, support, components, numbers) = match source {
            Source::Field(field) => (field.name.as_str(), field.support, field.components, self.numbers(field)?),
            Source::Points | Source::Axis(_) => ("position", Support::Points, 3, self.volume.coordinates()?),
        };
        if support != Support::Cells && (self.cell.is_some() || self.group.is_some()) {
            return Err(refuse(format!("`{name}` is not cell data"), "select it without a cell type or a group"));
        }
        let shape = match &self.volume.grid {
            Some(grid) if support != Support::Whole && self.cell.is_none() => grid.shape(support),
            _ => vec![numbers.len() / components],
        };
        Ok(Rows { name, shape, components, numbers })
    }

    /// A row for each point or each selected cell. One that the file leaves out is NaN.
    fn numbers(&self, field: &'a Field) -> Result<Cow<'a, Numbers>> {
        let volume = self.volume;
        let is_narrowed = field.support == Support::Cells && (self.cell.is_some() || self.group.is_some());
        if field.owners.is_none() && (!is_narrowed || volume.grid.is_some()) {
            return Ok(Cow::Borrowed(&field.numbers));
        }
        let count = volume.rows(field.support).unwrap_or(0);
        let mut row_of: Vec<Option<u32>> = (0..count as u32).map(|row| field.owners.is_none().then_some(row)).collect();
        for (row, &owner) in field.owners.iter().flatten().enumerate() {
            row_of[owner as usize] = Some(row as u32);
        }
        if field.support == Support::Cells {
            // Data on the tetrahedra alone should not be padded for the triangles around them.
            let cells = || self.chosen(&volume.blocks);
            let covered = cells().filter(|(index, ..)| row_of[*index].is_some());
            let covered: HashSet<_> = covered.map(|(_, cell, _)| cell.gmsh).collect();
            let kept = cells().filter(|(_, cell, _)| is_narrowed || covered.contains(&cell.gmsh));
            row_of = kept.map(|(index, ..)| row_of[index]).collect();
        }
        if row_of.len() * field.components > MAX_IMPLIED + field.numbers.len() {
            return Err(refuse(format!("`{}` lacks over {MAX_IMPLIED} numbers", field.name), "export all of it"));
        }
        let Field { numbers, components, .. } = field;
        let bits = row_of.iter().flat_map(|row| {
            (0..*components)
                .map(|at| row.map_or(f64::NAN.to_bits(), |row| numbers.bits(row as usize * components + at)))
        });
        Numbers::implied(numbers.scalar, row_of.len() * components, bits).map(Cow::Owned)
    }

    /// An error that lists what could be selected.
    fn refuse(&self, message: String) -> Error {
        const MOST_SHOWN: usize = 24;
        let lists: [(&str, Vec<&str>); 3] = [
            ("cell types", self.cell_types().iter().map(|cell| cell.name).collect()),
            ("data arrays", self.volume.fields.iter().map(|field| field.name.as_str()).collect()),
            ("physical groups", self.volume.group_names.iter().map(|group| group.name.as_str()).collect()),
        ];
        let example = lists.iter().find_map(|(_, names)| names.last()).map_or("position".into(), |name| excerpt(name));
        let mut error = Diagnostic::error(message).help(format!("name one part, as in `select = \"{example}\"`"));
        for (kind, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
            let shown: Vec<String> = names.iter().take(MOST_SHOWN).map(|name| excerpt(name)).collect();
            let more = if names.len() > MOST_SHOWN { " and more" } else { "" };
            error = error.note(format!("the {kind} are `{}`{more}", shown.join("`, `")));
        }
        if self.volume.blocks.iter().any(|block| block.cell.is_none()) {
            error = error.note("its polygons, polyhedra, strips or cells of a high order cannot be read");
        }
        Error::invalid(error)
    }
}
