//! Gmsh's MSH 2.2 and 4.1, as text or binary. No memory is reserved up front, so a corrupt count cannot cause a large
//! allocation.

mod input;
mod tags;

use std::collections::HashMap;
use std::rc::Rc;

use weft_kernels::Scalar;

use self::input::Input;
use self::tags::Tags;
use super::numbers::Numbers;
use super::volume::{Field, GroupName, Membership, Support, Volume};
use crate::error::Result;
use crate::io::cell_type::{CELL_TYPES, CellType};

struct Reader<'a> {
    input: Input<'a>,
    volume: Volume,
    node_tags: Tags,
    element_tags: Tags,
    /// It matters only to element data.
    repeated_element_tag: Option<usize>,
    /// The physical groups of each entity, by its dimension and tag.
    entities: HashMap<(usize, i32), Rc<[i32]>>,
    /// For each cell, its first physical group and its entity.
    physical: Vec<i32>,
    geometrical: Vec<i32>,
    /// The position of each data array among the fields, and its latest time step.
    data: HashMap<(Support, String), (usize, i64)>,
    /// The nodes of the element being read.
    nodes: Vec<i32>,
}

pub(super) fn read(bytes: &[u8]) -> Result<Volume> {
    let mut reader = Reader {
        input: Input::new(bytes)?,
        volume: Volume::default(),
        node_tags: Tags::new(bytes.len()),
        element_tags: Tags::new(bytes.len()),
        repeated_element_tag: None,
        entities: HashMap::new(),
        physical: Vec::new(),
        geometrical: Vec::new(),
        data: HashMap::new(),
        nodes: Vec::new(),
    };
    reader.read_sections()?;
    let Reader { mut volume, physical, geometrical, .. } = reader;
    for (name, tags) in [("gmsh:physical", physical), ("gmsh:geometrical", geometrical)] {
        let numbers = Numbers::from_bits(Scalar::I32, tags.into_iter().map(|tag| tag as u64));
        volume.fields.push(Field { name: name.into(), support: Support::Cells, components: 1, numbers, owners: None });
    }
    Ok(volume)
}

impl Reader<'_> {
    fn read_sections(&mut self) -> Result<()> {
        let mut seen: HashMap<&str, &[u8]> = HashMap::new();
        loop {
            let word = self.input.scanner.word();
            let has_format = seen.contains_key("MeshFormat");
            let name = match str::from_utf8(word).ok().and_then(|word| word.strip_prefix('$')) {
                Some(name @ ("MeshFormat" | "Comments")) => name,
                Some(name) if has_format && !name.starts_with("End") => name,
                _ if !has_format => return Err(self.input.scanner.unexpected("`$MeshFormat`", word)),
                _ if word.is_empty() && seen.contains_key("Elements") => return Ok(()),
                _ if word.is_empty() => return Err(self.input.scanner.unexpected("`$Elements`", word)),
                _ => return Err(self.input.scanner.unexpected("the start of a section", word)),
            };
            let rest = self.input.scanner.rest();
            // Each view that Gmsh appends to a file repeats the mesh.
            if let Some(earlier) = seen.get(name).filter(|earlier| rest.starts_with(earlier)) {
                self.input.scanner.take(earlier.len(), name)?;
                continue;
            }
            let end = format!("$End{name}");
            self.read_section(name, &end)?;
            self.input.scanner.expect(&end)?;
            seen.insert(name, &rest[..rest.len() - self.input.scanner.rest().len()]);
        }
    }

    fn read_section(&mut self, name: &str, end: &str) -> Result<()> {
        match (name, self.input.has_blocks) {
            ("MeshFormat", _) => self.input.read_format(),
            ("PhysicalNames", _) => self.read_group_names(),
            ("Entities", true) => self.read_entities(false),
            ("PartitionedEntities", true) => self.read_entities(true),
            ("Nodes", true) => self.read_blocks("nodes", Self::read_node_block),
            ("Nodes", false) => self.read_nodes(false),
            ("ParametricNodes", false) => self.read_nodes(true),
            ("Elements", true) => self.read_blocks("elements", Self::read_element_block),
            ("Elements", false) => self.read_elements(),
            ("NodeData", _) => self.read_data(Support::Points),
            ("ElementData", _) => self.read_data(Support::Cells),
            _ => {
                let scanner = &mut self.input.scanner;
                let len = memchr::memmem::find(scanner.rest(), end.as_bytes());
                let len = len.ok_or_else(|| scanner.error(format!("this section has no `{}`", super::excerpt(end))))?;
                scanner.take(len, name).map(drop)
            }
        }
    }

    fn read_group_names(&mut self) -> Result<()> {
        for _ in 0..self.input.scanner.integer::<usize>("the number of names")? {
            let dimension = self.input.scanner.integer("a group's dimension")?;
            let tag = self.input.scanner.integer("a group's tag")?;
            self.volume.group_names.push(GroupName { name: self.input.name()?, dimension, tag });
        }
        Ok(())
    }

    fn read_entities(&mut self, is_partitioned: bool) -> Result<()> {
        let input = &mut self.input;
        input.start_data();
        if is_partitioned {
            input.size("the number of partitions")?;
            for _ in 0..input.size("the number of ghost entities")? {
                input.int("a ghost entity's tag")?;
                input.int("a partition")?;
            }
        }
        let counts: Vec<usize> = (0..4).map(|_| input.size("a number of entities")).collect::<Result<_>>()?;
        for (dimension, count) in counts.into_iter().enumerate() {
            for _ in 0..count {
                let tag = input.int("an entity's tag")?;
                // A surface between two partitions lists the groups of the volume that it cuts.
                let mut is_cut = false;
                if is_partitioned {
                    is_cut = input.dimension()? != dimension;
                    input.int("a parent's tag")?;
                    input.tags("a partition")?;
                }
                input.skip_floats(if dimension == 0 { 3 } else { 6 }, "an entity's bounds")?;
                // A sign gives only the orientation.
                let groups = input.tags("a physical tag")?.into_iter().map(i32::wrapping_abs);
                self.entities.insert((dimension, tag), groups.filter(|_| !is_cut).collect());
                if dimension > 0 {
                    input.tags("a bounding entity's tag")?;
                }
            }
        }
        Ok(())
    }

    /// Reads version 4.1's nodes or elements. `read_block` returns how many it has read.
    fn read_blocks(&mut self, what: &str, read_block: fn(&mut Self) -> Result<usize>) -> Result<()> {
        self.input.start_data();
        let blocks = self.input.size("the number of blocks")?;
        let announced = self.input.size(&format!("the number of {what}"))?;
        let header = self.input.scanner.item_start();
        self.input.size("the least tag")?;
        self.input.size("the greatest tag")?;
        let found: usize = (0..blocks).map(|_| read_block(self)).sum::<Result<_>>()?;
        if found != announced {
            let message = format!("{announced} {what} are announced, but their blocks hold {found}");
            return Err(self.input.scanner.error_at(header, message));
        }
        Ok(())
    }

    fn read_node_block(&mut self) -> Result<usize> {
        let (parameters, count) = self.input.row(|input| {
            let dimension = input.dimension()?;
            input.int("an entity's tag")?;
            let is_parametric = input.int("whether the nodes are parametric")? != 0;
            Ok((if is_parametric { dimension } else { 0 }, input.size("the number of nodes")?))
        })?;
        let first = self.volume.point_count();
        for index in 0..count {
            read_node_tag(&mut self.input, &mut self.node_tags, first + index)?;
        }
        for _ in 0..count {
            self.input.row(|input| {
                read_point(input, &mut self.volume.points)?;
                input.skip_floats(parameters, "a parametric coordinate")
            })?;
        }
        Ok(count)
    }

    /// Version 2.2.
    fn read_nodes(&mut self, is_parametric: bool) -> Result<()> {
        let count: usize = self.input.scanner.integer("the number of nodes")?;
        self.input.start_data();
        for _ in 0..count {
            self.input.row(|input| {
                read_node_tag(input, &mut self.node_tags, self.volume.point_count())?;
                read_point(input, &mut self.volume.points)?;
                if is_parametric {
                    let dimension = input.dimension()?;
                    input.int("an entity's tag")?;
                    input.skip_floats(dimension % 3, "a parametric coordinate")?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    fn read_element_block(&mut self) -> Result<usize> {
        let (dimension, entity, cell, count) = self.input.row(|input| {
            let dimension = input.dimension()?;
            let entity = input.int("an entity's tag")?;
            Ok((dimension, entity, read_cell_type(input)?, input.size("the number of elements")?))
        })?;
        let tags = self.entities.get(&(dimension, entity)).cloned().unwrap_or_default();
        let first = self.physical.len();
        for _ in 0..count {
            let tag = self.input.row(|input| {
                let tag = input.size("an element's tag")?;
                read_cell_nodes(input, &self.node_tags, cell, &mut self.nodes).map(|()| tag)
            })?;
            self.push_cell(cell, tags.first().copied().unwrap_or(0), entity);
            self.name_latest_cell(tag);
        }
        self.volume.memberships.push(Membership { cells: first..first + count, dimension, tags });
        Ok(count)
    }

    /// Version 2.2.
    fn read_elements(&mut self) -> Result<()> {
        let count: usize = self.input.scanner.integer("the number of elements")?;
        self.input.start_data();
        // In binary, a run of elements shares its type and its number of tags.
        let mut shared = None;
        let mut left_in_run = 0;
        let mut previous = (None, Vec::new());
        for done in 0..count {
            while self.input.scanner.is_binary && left_in_run == 0 {
                let cell = read_cell_type(&mut self.input)?;
                left_in_run = self.input.size("a number of elements")?;
                if left_in_run > count - done {
                    return Err(self.input.scanner.error(format!("there are more than {count} elements")));
                }
                shared = Some((cell, self.input.size("a number of tags")?));
            }
            left_in_run = left_in_run.saturating_sub(1);
            let (tag, cell, [group, entity]) = self.input.row(|input| {
                let tag = input.size("an element's tag")?;
                let (cell, tag_count) = match shared {
                    Some(shared) => shared,
                    None => (read_cell_type(input)?, input.size("a number of tags")?),
                };
                let mut tags = [0; 2];
                for index in 0..tag_count {
                    let value = input.int("a tag")?;
                    tags.get_mut(index).into_iter().for_each(|tag| *tag = value);
                }
                read_cell_nodes(input, &self.node_tags, cell, &mut self.nodes).map(|()| (tag, cell, tags))
            })?;
            // An element is written again for each further group that it is in.
            let key = Some((cell.gmsh, entity));
            if previous.0 != key || previous.1 != self.nodes || self.physical.last() == Some(&group) {
                self.push_cell(cell, group, entity);
                previous.0 = key;
                previous.1.clone_from(&self.nodes);
            }
            self.name_latest_cell(tag);
            self.join_latest_cell(cell.dimension, group);
        }
        Ok(())
    }

    fn push_cell(&mut self, cell: &'static CellType, group: i32, entity: i32) {
        self.volume.push_cell(Some(cell), &self.nodes, cell.gmsh_order());
        self.physical.push(group);
        self.geometrical.push(entity);
    }

    fn name_latest_cell(&mut self, tag: usize) {
        if !self.element_tags.insert(tag, self.physical.len() - 1) {
            self.repeated_element_tag = Some(tag);
        }
    }

    fn join_latest_cell(&mut self, dimension: usize, group: i32) {
        let cell = self.physical.len() - 1;
        match self.volume.memberships.last_mut() {
            _ if group == 0 => {}
            Some(run) if run.cells.end == cell && run.dimension == dimension && *run.tags == [group] => {
                run.cells.end += 1
            }
            _ => self.volume.memberships.push(Membership { cells: cell..cell + 1, dimension, tags: [group].into() }),
        }
    }

    /// Sections with the same name and time step are combined, and a later step replaces them.
    fn read_data(&mut self, support: Support) -> Result<()> {
        let input = &mut self.input;
        let strings = input.scanner.integer::<usize>("the number of string tags")?;
        let names: Vec<String> = (0..strings).map(|_| input.name()).collect::<Result<_>>()?;
        for _ in 0..input.scanner.integer::<usize>("the number of real tags")? {
            input.scanner.float("a real tag")?;
        }
        let integers = input.scanner.integer::<usize>("the number of integer tags")?;
        let integers: Vec<i64> =
            (0..integers).map(|_| input.scanner.integer("an integer tag")).collect::<Result<_>>()?;
        let [step, components @ 1..=0xffff, count @ (0..), ..] = integers[..] else {
            return Err(input.scanner.error("expected a time step, a number of components and a number of rows"));
        };
        let (kind, tags) = match (support, self.repeated_element_tag) {
            (Support::Points, _) => ("node", &self.node_tags),
            (_, None) => ("element", &self.element_tags),
            (_, Some(tag)) => return Err(input.scanner.error(format!("several elements have the tag {tag}"))),
        };

        let name = names.into_iter().next().unwrap_or_default();
        let components = components as usize;
        let empty = || Field { name: name.clone(), support, components, numbers: Numbers::default(), owners: None };
        let fields = &mut self.volume.fields;
        let (index, latest_step) = self.data.entry((support, name.clone())).or_insert((fields.len(), step));
        if *index == fields.len() {
            fields.push(empty());
        }
        let field = &mut fields[*index];
        if std::mem::replace(latest_step, step) != step || field.components != components {
            *field = empty();
        }

        input.start_data();
        for _ in 0..count {
            input.row(|input| {
                let tag = input.short_size("a tag")?;
                let owner = tags.get(tag).ok_or_else(|| input.scanner.error(format!("there is no {kind} {tag}")))?;
                field.owners.get_or_insert_default().push(owner);
                (0..components).try_for_each(|_| input.float("a value").map(|it| field.numbers.push(it.to_bits())))
            })?;
        }
        field.owners.get_or_insert_default();
        Ok(())
    }
}

fn read_node_tag(input: &mut Input<'_>, tags: &mut Tags, position: usize) -> Result<()> {
    let tag = input.size("a node's tag")?;
    if tags.insert(tag, position) { Ok(()) } else { Err(input.scanner.error(format!("node {tag} is listed twice"))) }
}

fn read_point(input: &mut Input<'_>, points: &mut Numbers) -> Result<()> {
    for _ in 0..3 {
        match input.float("a coordinate")? {
            number if number.is_finite() => points.push(number.to_bits()),
            number => return Err(input.scanner.error(format!("a coordinate is {number}"))),
        }
    }
    Ok(())
}

fn read_cell_type(input: &mut Input<'_>) -> Result<&'static CellType> {
    let number = input.int("an element type")?;
    let found = CELL_TYPES.iter().find(|cell| cell.gmsh.is_some_and(|gmsh| i32::from(gmsh) == number));
    found.ok_or_else(|| input.scanner.error(format!("elements of type {number} cannot be read")))
}

fn read_cell_nodes(input: &mut Input<'_>, tags: &Tags, cell: &CellType, nodes: &mut Vec<i32>) -> Result<()> {
    nodes.clear();
    for _ in 0..cell.nodes {
        let tag = input.size("an element's node")?;
        let missing = || input.scanner.error(format!("an element has the node {tag}, which is not in `$Nodes`"));
        nodes.push(tags.get(tag).ok_or_else(missing)? as i32);
    }
    Ok(())
}
