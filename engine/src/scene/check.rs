//! `Check`: building one in code or reading it from a `[[check]]` table, compiling it, and testing it.

use std::path::{Path, PathBuf};

use weft_kernels::{Diagnostic, Type};

use super::declarations::Declarations;
use super::document::{Node, error_at, locate};
use super::value::SceneValue;
use crate::array::{AnyArray, Buffer, ElementType, Tolerance, base, item, string_use};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Text, Value};
use crate::output::{Cadence, allow_interval, evaluate_interval};
use crate::sim::{Expression, Kernels, Simulation};

/// An assertion about a run, like a `[[check]]` table. After [`Scene::add_check`](crate::Scene::add_check), the scene's
/// runs and sweeps test it.
///
/// ```
/// use weft::{Array, Check, Device, Kernels, Scene};
///
/// let mut scene = Scene::new(&Kernels::from_sources([])?);
/// scene.insert("tank", "level", Array::from_slice(&[1.0_f32, 2.001])?)?;
/// scene.add_check(Check::equals("level", [1.0, 2.0]).abs(0.01))?;
/// scene.add_check(Check::that("max(level) < 2.0").named("no spill"))?;
/// let failure = scene.run(&Device::cpu()).err().unwrap();
/// assert_eq!(failure.headline(), "the check `no spill` failed at the end");
/// # Ok::<(), weft::Error>(())
/// ```
#[derive(Clone)]
pub struct Check {
    pub(super) name: String,
    /// The text of all its keys and values, if it came from a file.
    written: Option<String>,
    /// The text of `that` or of `value`.
    subject: Text,
    claim: Claim,
    abs: Option<SceneValue>,
    rel: Option<SceneValue>,
    every: Option<SceneValue>,
    interval: Option<Value>,
}

#[derive(Clone)]
enum Claim {
    IsTrue,
    Equals(Option<ElementType>, SceneValue),
    EqualsFile(PathBuf, Text),
}

/// A check whose expressions are compiled.
pub(super) struct CompiledCheck {
    name: String,
    /// Identifies the check in a checkpoint.
    pub text: String,
    subject: Text,
    value: Expression,
    expected: Expected,
}

/// A check's tolerances and how often it is tested. These may depend on parameters.
pub(super) struct Limits {
    pub tolerance: Tolerance,
    pub cadence: Cadence,
}

/// Returns the current value of an expression.
type Evaluate<'a> = &'a mut dyn FnMut(&Expression) -> Result<AnyArray>;

enum Expected {
    /// Holds the two operands if the expression is a single comparison, so that a failure can show their values.
    True(Vec<(String, Expression)>),
    Expression(Expression),
    Array(AnyArray),
}

impl Check {
    /// Checks that a `bool` expression is true in every element.
    pub fn that(claim: impl Into<Text>) -> Check {
        Check::new(claim.into(), Claim::IsTrue)
    }

    /// Checks that an expression equals `expected`, which is either an array of the same shape or one value for every
    /// element. Without [`Check::abs`] or [`Check::rel`], the two must be exactly equal.
    pub fn equals(value: impl Into<Text>, expected: impl Into<Value>) -> Check {
        Check::new(value.into(), Claim::Equals(None, SceneValue::new(expected)))
    }

    /// Checks that an expression equals the array in a file.
    pub fn equals_file(value: impl Into<Text>, path: impl AsRef<Path>) -> Check {
        let path = path.as_ref();
        Check::new(value.into(), Claim::EqualsFile(path.into(), path.display().to_string().into()))
    }

    /// Sets the name that messages and reports use. By default they show the expression.
    pub fn named(self, name: &str) -> Check {
        Check { name: name.to_string(), ..self }
    }

    /// Sets an absolute tolerance: each component may differ from the expected value by this much.
    pub fn abs(self, tolerance: impl Into<Value>) -> Check {
        Check { abs: Some(SceneValue::new(tolerance)), ..self }
    }

    /// Sets a relative tolerance, as a fraction of the expected value. Meeting either tolerance is enough to pass.
    pub fn rel(self, tolerance: impl Into<Value>) -> Check {
        Check { rel: Some(SceneValue::new(tolerance)), ..self }
    }

    /// Tests the check every `period` steps, and not only at the end.
    pub fn every(self, period: impl Into<Value>) -> Check {
        Check { every: Some(SceneValue::new(period)), ..self }
    }

    /// Like `every`, but whenever this much of the scene's [time](crate::Scene::set_time) has passed.
    pub fn interval(self, interval: impl Into<Value>) -> Check {
        Check { interval: Some(interval.into()), ..self }
    }

    fn new(subject: Text, claim: Claim) -> Check {
        let name = subject.as_str().to_string();
        Check { name, written: None, subject, claim, abs: None, rel: None, every: None, interval: None }
    }

    pub(super) fn read(node: &Node<'_>, kernels: &Kernels) -> Result<Check> {
        let table = node.table(&["name", "that", "value", "equals", "file", "abs", "rel", "every", "interval"])?;
        let subject = table.one_of(&["that", "value"], "a check")?;
        let claim = if subject.key == "that" {
            table.allow_with("that", &["name", "every", "interval"])?;
            Claim::IsTrue
        } else {
            match table.one_of(&["equals", "file"], "a check of a `value`")? {
                file if file.key == "file" => Claim::EqualsFile(file.path()?, file.location()),
                equals => {
                    SceneValue::read_typed(equals, kernels).map(|(element, given)| Claim::Equals(element, given))?
                }
            }
        };
        let mut check = Check::new(subject.text()?, claim);
        if let Some(name) = table.read("name", Node::text)? {
            check = check.named(name.as_str());
        }
        type Setter = fn(Check, Value) -> Check;
        let setters: [(&str, Setter); 4] =
            [("abs", Check::abs), ("rel", Check::rel), ("every", Check::every), ("interval", Check::interval)];
        for (key, set) in setters {
            if let Some(given) = table.read(key, SceneValue::read)? {
                check = set(check, given.value());
            }
        }
        let lines = node.entries()?.into_iter().map(|entry| format!("{} = {}\n", entry.key, entry.written()));
        Ok(Check { written: Some(lines.collect()), ..check })
    }

    /// Rejects settings that cannot be combined.
    pub(super) fn validate(&self, has_time: bool) -> Result<()> {
        if let (Claim::IsTrue, Some(given)) = (&self.claim, self.abs.as_ref().or(self.rel.as_ref())) {
            return Err(error_at(given.location(), "a tolerance cannot go with `that`", "use `Check::equals`"));
        }
        self.interval.iter().try_for_each(|interval| allow_interval(interval, self.every.is_some(), has_time))
    }

    /// The text that identifies this check in a checkpoint.
    fn identity(&self) -> String {
        self.written.clone().unwrap_or_else(|| {
            let expected = match &self.claim {
                Claim::IsTrue => String::new(),
                Claim::Equals(_, given) => given.spelling(),
                Claim::EqualsFile(path, _) => path.display().to_string(),
            };
            let interval = self.interval.clone().map(SceneValue::new);
            let settings =
                [&self.abs, &self.rel, &self.every, &interval].map(|it| it.as_ref().map(SceneValue::spelling));
            format!("{:?}", (&self.name, self.subject.as_str(), expected, settings))
        })
    }

    pub(super) fn prepare(&self, simulation: &mut Simulation, declarations: &Declarations) -> Result<CompiledCheck> {
        let mut value = simulation.prepare(&self.subject)?;
        let element = value.element_type().clone();
        let expected = match &self.claim {
            Claim::IsTrue if base(&element.0) != Type::BOOL => {
                let message = format!("`that` must be a `bool`, not `{element}`");
                return Err(error_at(&self.subject, message, "compare it with something, or use `value` and `equals`"));
            }
            Claim::IsTrue => {
                let side = |text: &str| Some((text.to_string(), simulation.prepare(text).ok()?));
                Expected::True(sides(self.subject.as_str()).into_iter().filter_map(side).collect())
            }
            Claim::EqualsFile(path, location) => {
                Expected::Array(simulation.load_like(&value, path).map_err(|error| locate(error, location))?)
            }
            // An array keeps its own type, as a file's value with a `type` does.
            Claim::Equals(_, SceneValue::Value(expected, _)) if expected.as_array().is_some() => {
                Expected::Expression(simulation.prepare(Value::clone(expected))?)
            }
            Claim::Equals(fixed, given) if fixed.is_some() || element.0.scalar().is_none() => {
                let element = fixed.as_ref().unwrap_or(&element);
                let expected = given.value_for(element, &|name| declarations.contains(name))?;
                Expected::Expression(simulation.prepare_as(expected, element)?)
            }
            Claim::Equals(_, given) => {
                // Whichever side is weakly typed adapts to the other.
                let mut expected = simulation.prepare(given.value())?;
                if let (Type::Complex(own), Type::Scalar(real)) = (&element.0, &expected.element_type().0) {
                    let scalar = if real.is_float() && !expected.is_weakly_typed() { *real } else { *own };
                    expected = simulation.prepare_as(given.value(), &ElementType(Type::Complex(scalar)))?;
                }
                if expected.is_weakly_typed() && !value.is_weakly_typed() {
                    expected = simulation.prepare_as(given.value(), &adapted(&expected, &value))?;
                } else if value.is_weakly_typed() && expected.element_type().0.scalar().is_some_and(|it| it.is_float())
                {
                    value = simulation.prepare_as(&self.subject, &adapted(&value, &expected))?;
                }
                Expected::Expression(expected)
            }
        };
        self.refuse_mismatch(&value, &expected)?;
        Ok(CompiledCheck {
            name: self.name.clone(),
            text: self.identity(),
            subject: self.subject.clone(),
            value,
            expected,
        })
    }

    pub(super) fn limits(&self, simulation: &mut Simulation) -> Result<Limits> {
        let abs = tolerance(&self.abs, simulation)?;
        let rel = tolerance(&self.rel, simulation)?;
        let every = self.every.as_ref().map(|period| period_of(period, simulation)).transpose()?;
        let interval = self.interval.as_ref().map(|interval| evaluate_interval(interval, simulation)).transpose()?;
        Ok(Limits { tolerance: Tolerance { abs, rel, nan_is_equal: false }, cadence: Cadence { every, interval } })
    }

    /// A check that could never pass is a mistake in the scene, and is reported before the run.
    fn refuse_mismatch(&self, value: &Expression, expected: &Expected) -> Result<()> {
        let (element, shape) = match expected {
            Expected::True(_) => return Ok(()),
            Expected::Expression(expected) => (expected.element_type().clone(), expected.shape()),
            Expected::Array(expected) => (expected.element_type(), Some(expected.shape())),
        };
        let location = match &self.claim {
            Claim::Equals(_, given) => given.location(),
            Claim::EqualsFile(_, location) => location,
            Claim::IsTrue => &self.subject,
        };
        let found = &value.element_type().0;
        if (element.0 == Type::String) != (*found == Type::String) {
            return Err(locate(string_use(format!("cannot compare `{found}` with `{element}`")), location));
        }
        match (value.shape(), shape) {
            (Some(found_shape), Some(shape)) if !Buffer::can_compare(found, found_shape, &element.0, shape) => {
                let message = mismatch((found, found_shape), (&element.0, shape));
                Err(error_at(location, message, "give a value of the same shape, or one element that all must equal"))
            }
            _ => Ok(()),
        }
    }
}

impl CompiledCheck {
    /// Tests the check now, and returns the failure if it fails. `when` returns a phrase such as "after step 10".
    pub fn test(&self, tolerance: Tolerance, evaluate: Evaluate, when: &dyn Fn() -> String) -> Result<Option<Error>> {
        let found = evaluate(&self.value)?;
        let notes = match &self.expected {
            Expected::True(sides) => self.test_truth(&found.0, sides, evaluate)?,
            Expected::Expression(expected) => Self::test_equality(&found.0, &evaluate(expected)?.0, tolerance)?,
            Expected::Array(expected) => Self::test_equality(&found.0, &expected.0, tolerance)?,
        };
        Ok((!notes.is_empty()).then(|| {
            let failure = Diagnostic::error(format!("the check `{}` failed {}", self.name, when()));
            Error::new(ErrorKind::Fault, notes.into_iter().fold(failure.at(self.subject.location()), Diagnostic::note))
        }))
    }

    fn test_truth(&self, found: &Buffer, sides: &[(String, Expression)], evaluate: Evaluate) -> Result<Vec<String>> {
        let mut notes = Self::test_equality(found, &Buffer::of_value(true)?, Tolerance::default())?;
        // Every other comparison with a NaN is false already.
        if notes.is_empty() && !self.subject.as_str().contains("!=") {
            return Ok(notes);
        }
        let mut values = Vec::new();
        for (text, side) in sides {
            let value = evaluate(side)?.0;
            if notes.is_empty() && value.worst_mismatch(&value, Tolerance::default())?.is_some() {
                notes.push(format!("`{text}` holds a NaN, which never passes"));
            }
            if value.slab().is_none() && value.len() == 1 && text.parse::<f64>().is_err() {
                values.push(format!("`{text}` is {}", value.element_text(0)));
            }
        }
        Ok(if notes.is_empty() { notes } else { [notes, values].concat() })
    }

    /// Returns notes that describe the mismatch, or none if the two are equal.
    fn test_equality(found: &Buffer, expected: &Buffer, tolerance: Tolerance) -> Result<Vec<String>> {
        let shape = found.whole_shape();
        let expected_shape = expected.whole_shape();
        if !Buffer::can_compare(found.ty(), shape, expected.ty(), expected_shape) {
            return Ok(vec![mismatch((found.ty(), shape), (expected.ty(), expected_shape))]);
        }
        let Some(worst) = found.worst_mismatch(expected, tolerance)? else { return Ok(Vec::new()) };
        let mut notes = vec![format!("expected {}, found {}", worst.expected, worst.found)];
        if !shape.is_empty() {
            let index = &worst.index;
            let count = worst.count;
            let len = shape.iter().product::<usize>();
            notes.push(format!("that is the worst element, at index {index:?}; {count} of {len} fail"));
        }
        if worst.distance() > 0.0 && base(found.ty()) != Type::BOOL {
            let Tolerance { abs, rel, .. } = tolerance;
            notes.push(format!("it is off by {:.3e}, with abs = {abs:?} and rel = {rel:?}", worst.distance()));
        }
        Ok(notes)
    }
}

/// The element type that a weakly typed operand takes when it is compared with `other`.
fn adapted(weak: &Expression, other: &Expression) -> ElementType {
    ElementType(match (item(&weak.element_type().0), base(&other.element_type().0)) {
        (Type::Complex(_), Type::Scalar(scalar)) if scalar.is_float() => Type::Complex(scalar),
        (_, base) => base,
    })
}

fn mismatch(found: (&Type, &[usize]), expected: (&Type, &[usize])) -> String {
    let show = |(ty, shape): (&Type, &[usize])| match shape {
        [] => format!("one `{ty}`"),
        _ => format!("`{ty}` of shape {shape:?}"),
    };
    format!("the value is {}, but {} is expected", show(found), show(expected))
}

fn tolerance(given: &Option<SceneValue>, simulation: &mut Simulation) -> Result<f64> {
    let Some(given) = given else { return Ok(0.0) };
    match simulation.eval(given.value())?.convert::<f64>().as_ref().map(|array| array.as_slice()) {
        Ok(&[tolerance]) if tolerance >= 0.0 => Ok(tolerance),
        _ => Err(error_at(given.location(), "a tolerance must be one number, 0 or more", "write it as `1e-6`, say")),
    }
}

fn period_of(given: &SceneValue, simulation: &mut Simulation) -> Result<u64> {
    match simulation.eval(given.value())?.convert::<u64>().as_ref().map(|array| array.as_slice()) {
        Ok(&[period]) if period > 0 => Ok(period),
        _ => Err(error_at(given.location(), "`every` must be a whole number, 1 or more", "it counts steps")),
    }
}

/// The two operands, if the text is a single comparison. Empty for any other text.
fn sides(text: &str) -> Vec<&str> {
    let mut depth = 0;
    let mut outermost = text.char_indices().filter(|&(_, letter)| {
        depth += i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter));
        depth == 0 && "<>=!&|\"".contains(letter)
    });
    let Some((start, _)) = outermost.next() else { return Vec::new() };
    let end = outermost.last().map_or(start, |(last, _)| last) + 1;
    match &text[start..end] {
        "<" | "<=" | ">" | ">=" | "==" | "!=" => vec![text[..start].trim(), text[end..].trim()],
        _ => Vec::new(),
    }
}
