//! A scene's declarations of parameters and arrays, and their evaluation in dependency order.

mod adding;
mod change;
mod definitions;
mod like;
mod loading;
mod particles;
mod sparse;
mod variation;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use weft_kernels::{Diagnostic, Location, Scalar, Type};

pub(super) use self::change::Change;
use self::sparse::SparseDeclaration;
pub(super) use self::variation::Variation;
use super::document::{Document, Node, error_at, locate, suggestion};
use super::extends::Entity;
use super::order::dependency_order;
use super::spatial::SpatialDeclaration;
use super::value::SceneValue;
use crate::array::{AnyArray, ElementType, Literal};
use crate::error::{Error, Result};
use crate::expr::{Source, Text, Value};
use crate::sim::{Kernels, Simulation};

/// Every parameter and array of a scene.
#[derive(Clone, Default)]
pub(super) struct Declarations {
    parameters: Vec<Parameter>,
    arrays: Vec<Component>,
    matrices: Vec<SparseDeclaration>,
    spatial: Vec<SpatialDeclaration>,
    /// The `keep`, `reorder` and `append` entries, which change all the arrays of a set of particles together.
    pub changes: Vec<Change>,
    /// Declaration indices by name. Parameters are numbered first, then arrays, then sparse matrices. A component is
    /// listed both under `entity.name` and under its bare name.
    by_name: HashMap<String, Vec<usize>>,
}

#[derive(Clone)]
struct Parameter {
    name: Text,
    element: Option<ElementType>,
    value: SceneValue,
}

#[derive(Clone)]
struct Component {
    entity: Text,
    name: Text,
    element: ElementType,
    contents: Contents,
    /// The array whose shape this one must have, wherever its contents come from.
    like: Option<Text>,
    /// Whether a file has replaced its declared contents.
    is_loaded: bool,
}

#[derive(Clone)]
enum Contents {
    Shape(SceneValue, Option<SceneValue>),
    Like(Text, Option<SceneValue>),
    Values {
        values: SceneValue,
        shape: Option<SceneValue>,
    },
    /// An array passed in from code. The copies of a sweep share it.
    Array(Arc<AnyArray>),
    /// The last field holds the names in `select`.
    File(PathBuf, Text, Vec<String>),
}

impl Declarations {
    pub fn read(params: &[Node<'_>], entities: &[Entity<'_>], kernels: &Kernels) -> Result<Declarations> {
        let mut all = Declarations::default();
        for node in params {
            all.by_name.insert(node.key.to_string(), vec![all.parameters.len()]);
            all.parameters.push(Parameter::read(node, kernels)?);
        }
        for Entity { node: entity, components } in entities {
            all.refuse_clash(entity, "an entity")?;
            for node in components {
                all.refuse_clash(node, "an array")?;
                if let Some(spatial) = SpatialDeclaration::read(entity.name(), node, kernels)? {
                    all.spatial.push(spatial);
                    continue;
                } else if let Some(matrix) = SparseDeclaration::read(entity.name(), node, kernels)? {
                    all.matrices.push(matrix);
                    continue;
                }
                all.arrays.push(Component::read(entity.name(), node, kernels)?);
            }
        }
        all.number_names();
        Ok(all)
    }

    fn number_names(&mut self) {
        let parameters = self.parameters.iter().map(|it| vec![it.name.as_str().to_string()]);
        let arrays = self.arrays.iter().map(|it| vec![it.full_name(), it.name.as_str().to_string()]);
        let matrices = self.matrices.iter().map(|it| vec![it.full_name(), it.name.as_str().to_string()]);
        self.by_name.clear();
        for (index, names) in parameters.chain(arrays).chain(matrices).enumerate() {
            names.into_iter().for_each(|name| self.by_name.entry(name).or_default().push(index));
        }
    }

    /// The index into `arrays` of the declaration with this index, if it declares an array.
    fn array_position(&self, index: usize) -> Option<usize> {
        index.checked_sub(self.parameters.len()).filter(|&position| position < self.arrays.len())
    }

    /// The declaration with this index, if it declares a sparse matrix.
    fn matrix(&self, index: usize) -> Option<&SparseDeclaration> {
        self.matrices.get(index.checked_sub(self.parameters.len() + self.arrays.len())?)
    }

    fn refuse_clash(&self, node: &Node<'_>, what: &str) -> Result<()> {
        let Some(index) = self.parameter_index(node.key) else { return Ok(()) };
        let error = Diagnostic::error(format!("`{}` is both a parameter and {what}", node.key));
        let error = error.at(node.name().location()).label(self.parameters[index].name.location(), "the parameter");
        Err(Error::invalid(error.help("rename one of them")))
    }

    pub fn parameter_index(&self, name: &str) -> Option<usize> {
        self.by_name.get(name).map(|found| found[0]).filter(|&index| index < self.parameters.len())
    }

    pub fn contains(&self, name: &str) -> bool {
        self.by_name.contains_key(name)
    }

    /// Replaces a parameter's value with `text`, read as a TOML value if it is one and otherwise as an expression.
    pub fn set(&mut self, name: &str, text: &str, kernels: &Kernels) -> Result<()> {
        let Some(index) = self.parameter_index(name) else {
            let names: Vec<&str> = self.parameters.iter().map(|parameter| parameter.name.as_str()).collect();
            let error = Diagnostic::error(format!("the scene has no parameter `{name}`"));
            return Err(Error::invalid(error.help(suggestion(name, &names, "parameters"))));
        };
        let source = Source::new(format!("--set {name}"), text.trim());
        let (element, mut value) = match Document::parse_value(&source) {
            Some(document) => SceneValue::read_typed(&document.root(), kernels)?,
            None => (None, SceneValue::Expression(source.text(source.as_str(), 0..source.as_str().len()))),
        };
        let parameter = &mut self.parameters[index];
        // `dt=1` must not turn `dt / 2` into an integer division.
        if let (SceneValue::Literal(old, _), SceneValue::Literal(new, _), None) =
            (&parameter.value, &mut value, &element)
            && old.weak_base() == Some(Type::Scalar(Scalar::F64))
        {
            make_floats(new);
        }
        parameter.element = element.or(parameter.element.take());
        parameter.value = value;
        Ok(())
    }

    /// Evaluates every parameter and array in dependency order, and adds them to the simulation.
    pub fn evaluate(&self, simulation: &mut Simulation) -> Result<()> {
        let order = self.order(&self.all_needs()?)?;
        // Insert empty placeholders first, so that entities and arrays are in source order and not in evaluation order.
        for array in &self.arrays {
            simulation.insert(&array.entity, &array.name, AnyArray::zeros(&array.element, [0])?)?;
        }
        order.into_iter().try_for_each(|index| self.evaluate_one(index, simulation))?;
        self.check_likes(simulation)?;
        self.warn_of_unjoined(simulation)?;
        self.spatial.iter().try_for_each(|spatial| spatial.attach(simulation))
    }

    /// The full name and the element type of each array.
    pub fn arrays(&self) -> impl Iterator<Item = (String, &Type)> {
        self.arrays.iter().map(|array| (array.full_name(), &array.element.0))
    }

    /// The element types that the parameters and the arrays are declared with.
    pub fn types(&self) -> impl Iterator<Item = &Type> {
        let parameters = self.parameters.iter().filter_map(|parameter| parameter.element.as_ref());
        parameters.chain(self.arrays.iter().map(|array| &array.element)).map(|element| &element.0)
    }

    /// Where a parameter or `entity.array` is declared.
    pub fn location_of(&self, name: &str) -> Location {
        self.name_of(self.by_name[name][0]).1.location()
    }

    fn all_needs(&self) -> Result<Vec<Vec<usize>>> {
        (0..self.parameters.len() + self.arrays.len() + self.matrices.len()).map(|index| self.needs(index)).collect()
    }

    fn order(&self, needs: &[Vec<usize>]) -> Result<Vec<usize>> {
        dependency_order(needs).map_err(|cycle| self.cycle_error(&cycle))
    }

    fn evaluate_one(&self, index: usize, simulation: &mut Simulation) -> Result<()> {
        let (name, location) = self.name_of(index);
        let evaluated = match self.array_position(index) {
            _ if let Some(matrix) = self.matrix(index) => matrix.insert(simulation),
            None => self.evaluate_parameter(&self.parameters[index], simulation),
            Some(index) => self.evaluate_array(&self.arrays[index], simulation),
        };
        evaluated.map_err(|error| locate(error, location).map(|error| error.note(format!("while making `{name}`"))))
    }

    fn evaluate_parameter(&self, parameter: &Parameter, simulation: &mut Simulation) -> Result<()> {
        let Some(element) = &parameter.element else {
            return simulation.define(&parameter.name, parameter.value.value());
        };
        let value = simulation.eval_as(self.value_for(&parameter.value, element)?, element)?;
        if !value.shape().is_empty() {
            let message = format!("expected one `{element}`, found an array of shape {:?}", value.shape());
            return Err(error_at(
                parameter.value.location(),
                message,
                "a parameter is one value; give arrays to an entity",
            ));
        }
        simulation.define(&parameter.name, value)
    }

    fn evaluate_array(&self, array: &Component, simulation: &mut Simulation) -> Result<()> {
        let Component { entity, name, element, .. } = array;
        let shape_of = |given: &SceneValue, simulation: &mut Simulation| {
            simulation.eval_shape(given.value().in_entity(entity.as_str()))
        };
        let fill_of = |fill: &Option<SceneValue>| fill.as_ref().map(|fill| self.value_for(fill, element)).transpose();
        match &array.contents {
            Contents::Shape(shape, fill) => {
                let shape = shape_of(shape, simulation)?;
                simulation.insert_filled(entity, name, element, &shape, fill_of(fill)?)?;
            }
            Contents::Like(other, fill) => {
                let shape = simulation.array(self.like(other, entity.as_str())?)?.shape().to_vec();
                simulation.insert_filled(entity, name, element, &shape, fill_of(fill)?)?;
            }
            Contents::Values { values, shape: None } => simulation.insert(entity, name, values.array(element)?)?,
            Contents::Values { values, shape: Some(given) } => {
                let shape = shape_of(given, simulation)?;
                let contents =
                    values.array(element)?.reshape(shape).map_err(|error| locate(error, given.location()))?;
                simulation.insert(entity, name, contents)?;
            }
            Contents::Array(contents) => simulation.insert(entity, name, AnyArray(contents.0.try_clone()?))?,
            Contents::File(path, location, select) => {
                let select: Vec<&str> = select.iter().map(String::as_str).collect();
                let inserted = simulation.insert_from_file(entity, name, element, path, &select);
                inserted.map_err(|error| locate(error, location))?;
            }
        }
        // An entity's arrays have at least one axis.
        match simulation.array(array.full_name())? {
            single if single.shape().is_empty() => simulation.insert(entity, name, single.clone().reshape([1])?),
            _ => Ok(()),
        }
    }

    fn value_for(&self, given: &SceneValue, element: &ElementType) -> Result<Value> {
        given.value_for(element, &|name| self.contains(name))
    }

    /// The declarations that a name may refer to. Within an entity, its own array shadows others of that name.
    fn resolve(&self, name: &str, entity: Option<&str>) -> &[usize] {
        let own = entity.and_then(|entity| self.by_name.get(&format!("{entity}.{name}")));
        own.or_else(|| self.by_name.get(name)).map_or(&[], Vec::as_slice)
    }

    /// The declarations that this one reads.
    fn needs(&self, index: usize) -> Result<Vec<usize>> {
        let (entity, values) = match self.array_position(index) {
            _ if let Some(matrix) = self.matrix(index) => (Some(matrix.entity.as_str()), matrix.reads()),
            None => match &self.parameters[index] {
                Parameter { element: Some(element), value, .. } => (None, vec![self.value_for(value, element)?]),
                Parameter { value, .. } => (None, vec![value.value()]),
            },
            Some(index) => {
                let array = &self.arrays[index];
                let (shape, fill) = match &array.contents {
                    Contents::Shape(shape, fill) => (Some(shape.value()), fill.as_ref()),
                    Contents::Like(other, fill) => {
                        (Some(self.like(other, array.entity.as_str())?.into()), fill.as_ref())
                    }
                    Contents::Values { shape, .. } => (shape.as_ref().map(SceneValue::value), None),
                    Contents::Array(_) | Contents::File(..) => (None, None),
                };
                let fill = fill.map(|fill| self.value_for(fill, &array.element)).transpose()?;
                (Some(array.entity.as_str()), shape.into_iter().chain(fill).collect())
            }
        };
        let mut needs = Vec::new();
        for value in values {
            let names = value.names_read()?;
            // In `grid.u`, `grid` is the entity, even if an array has that name too.
            let entities: Vec<&str> = names
                .iter()
                .filter(|name| self.contains(name))
                .filter_map(|name| Some(name.split_once('.')?.0))
                .collect();
            let names = names.iter().filter(|name| !entities.contains(&name.as_str()));
            needs.extend(names.flat_map(|name| self.resolve(name, entity)));
        }
        Ok(needs)
    }

    fn name_of(&self, index: usize) -> (String, &Text) {
        match self.array_position(index) {
            _ if let Some(matrix) = self.matrix(index) => (matrix.full_name(), &matrix.name),
            None => (self.parameters[index].name.as_str().to_string(), &self.parameters[index].name),
            Some(index) => (self.arrays[index].full_name(), &self.arrays[index].name),
        }
    }

    fn cycle_error(&self, cycle: &[usize]) -> Error {
        const MOST_SHOWN: usize = 8;
        let shown: Vec<_> = cycle.iter().take(MOST_SHOWN).map(|&index| self.name_of(index)).collect();
        let mut names: Vec<&str> = shown.iter().map(|(name, _)| name.as_str()).collect();
        names.extend((cycle.len() > MOST_SHOWN).then_some(".."));
        let message = format!("`{0}` depends on itself, in the cycle {1} -> {0}", names[0], names.join(" -> "));
        let error = shown.iter().fold(Diagnostic::error(message), |error, (_, location)| error.at(location.location()));
        Error::invalid(error.help("give one of them a value that does not need the others"))
    }
}

impl Parameter {
    fn read(node: &Node<'_>, kernels: &Kernels) -> Result<Parameter> {
        if node.is_table() {
            node.table(&["type", "value"])?.require("type", "write it as `{ type = \"Foo\", value = { x = 1.0 } }`")?;
        }
        let (element, value) = SceneValue::read_typed(node, kernels)?;
        Ok(Parameter { name: node.name(), element, value })
    }
}

impl Component {
    fn read(entity: Text, node: &Node<'_>, kernels: &Kernels) -> Result<Component> {
        let example = format!("write it as `{} = {{ type = \"f32\", shape = [100] }}`", node.key);
        if !node.is_table() {
            return Err(node.expected("a table").map(|error| error.help(example)));
        }
        let table = node.table(&["type", "shape", "like", "fill", "values", "file", "select"])?;
        let element = kernels.element_type(table.require("type", &example)?.text()?)?;
        let main = match table.get("values").or(table.get("file")) {
            Some(contents) => contents,
            None => table.one_of(&["shape", "like", "values", "file"], "an array")?,
        };
        let fill = table.read("fill", SceneValue::read)?;
        let shape = table.read("shape", SceneValue::read)?;
        let (contents, others): (_, &[&str]) = match main.key {
            "shape" => (Contents::Shape(SceneValue::read(main)?, fill), &["type", "fill"]),
            "like" => (Contents::Like(main.text()?, fill), &["type", "fill"]),
            "values" => (Contents::Values { values: SceneValue::read(main)?, shape }, &["type", "shape", "like"]),
            _ => {
                let select = table.read("select", Node::texts)?.unwrap_or_default();
                let select = select.iter().map(|name| name.as_str().to_string()).collect();
                (Contents::File(main.path()?, main.location(), select), &["type", "select", "like"])
            }
        };
        table.allow_with(main.key, others)?;
        let like = table.read("like", Node::text)?;
        Ok(Component { entity, name: node.name(), element, contents, like, is_loaded: false })
    }

    fn full_name(&self) -> String {
        format!("{}.{}", self.entity.as_str(), self.name.as_str())
    }
}

fn make_floats(literal: &mut Literal) {
    match literal {
        Literal::Integer(value) => *literal = Literal::Float(*value as f64),
        Literal::List(items) => items.iter_mut().for_each(make_floats),
        _ => {}
    }
}
