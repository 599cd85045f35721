//! The optional keys of an output or of a layer.

use glam::DVec3;
use weft_kernels::Type;

use crate::array::string_use;
use crate::error::{Error, Result};
use crate::expr::{Text, Value, at, invalid, quoted, unknown, with_help};
use crate::io::figure::Rgb;
use crate::io::numbers;
use crate::sim::{Expression, Simulation};

/// The keys of a whole output, except for those of its contents, grid, camera, figure or plot.
pub(crate) const OUTPUT_KEYS: [&str; 5] = ["every", "interval", "arrays", "aspect", "fps"];

pub(super) struct Settings<'a>(&'a [(Text, Value)]);

impl<'a> Settings<'a> {
    /// Rejects any key that is not `allowed`. `what` names the owner of the keys in the error.
    pub fn new(given: &'a [(Text, Value)], allowed: &[&str], what: &str) -> Result<Settings<'a>> {
        let Some((key, _)) = given.iter().find(|(key, _)| !allowed.contains(&key.as_str())) else {
            return Ok(Settings(given));
        };
        let error = invalid(format!("`{}` does not apply to {what}", key.as_str()), &key.location());
        Err(with_help(error, format!("it takes {}", quoted(allowed))))
    }

    pub fn all(&self) -> &'a [(Text, Value)] {
        self.0
    }

    pub fn get(&self, key: &str) -> Option<&'a Value> {
        self.0.iter().rfind(|(known, _)| known.as_str() == key).map(|(_, value)| value)
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>> {
        self.get(key).map(|value| value.text().ok_or_else(|| must_be(key, "a string", value))).transpose()
    }

    /// One string, or a list of them.
    pub fn texts(&self, key: &str) -> Result<Option<Vec<&'a str>>> {
        self.get(key).map(|value| value.texts().ok_or_else(|| must_be(key, "a list of names", value))).transpose()
    }

    /// The index of the key's value among the choices.
    pub fn choice(&self, key: &str, choices: &[&str]) -> Result<Option<usize>> {
        let Some((value, text)) = self.get(key).zip(self.text(key)?) else { return Ok(None) };
        choices.iter().position(|choice| *choice == text).map(Some).ok_or_else(|| {
            let message = format!("`{key}` must be one of {}", quoted(choices));
            unknown(message, text, choices.iter().copied(), &value.location())
        })
    }

    /// The choice that the key's value names.
    pub fn named<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        Ok(self.choice(key, &names)?.map(|index| choices[index].1))
    }

    /// Evaluates the key now, as finite numbers that satisfy `is_valid`. `what` describes valid values in the error.
    pub fn numbers(
        &self,
        key: &str,
        what: &str,
        is_valid: impl Fn(&[f64]) -> bool,
        simulation: &mut Simulation,
    ) -> Result<Option<Vec<f64>>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let found = numbers(&simulation.eval(value.clone())?.0);
        let is_valid = !found.is_empty() && found.iter().all(|number| number.is_finite()) && is_valid(&found);
        if is_valid { Ok(Some(found)) } else { Err(must_be(key, what, value)) }
    }

    /// One number in that range.
    pub fn between(&self, key: &str, low: f64, high: f64, simulation: &mut Simulation) -> Result<Option<f64>> {
        let is_valid = |found: &[f64]| matches!(found, [only] if (low..=high).contains(only));
        Ok(self.numbers(key, &format!("a number from {low} to {high}"), is_valid, simulation)?.map(|found| found[0]))
    }

    pub fn flag(&self, key: &str, simulation: &mut Simulation) -> Result<Option<bool>> {
        let flag = self.numbers(key, "`true` or `false`", |found| found == [0.0] || found == [1.0], simulation)?;
        Ok(flag.map(|flag| flag[0] == 1.0))
    }

    /// Whether the first axis is x, rather than the last.
    pub fn is_xy(&self) -> Result<bool> {
        Ok(self.choice("axes", &["yx", "xy"])? == Some(1))
    }

    /// Compiles a key that is evaluated for each frame, and must have `count` numbers in all.
    pub fn each_frame(&self, key: &str, count: usize, simulation: &mut Simulation) -> Result<Option<Expression>> {
        let Some(value) = self.get(key) else { return Ok(None) };
        let expression = prepare_numbers(value, simulation)?;
        let elements = expression.shape().map(|shape| shape.iter().product::<usize>());
        match elements.map(|elements| elements * expression.element_type().0.leaf_count()) {
            Some(found) if found == count => Ok(Some(expression)),
            _ => Err(must_be(key, &format!("a list of {count} numbers"), value)),
        }
    }
}

/// An expression of scalars, vectors or matrices.
pub(super) fn prepare_numbers(value: &Value, simulation: &mut Simulation) -> Result<Expression> {
    let expression = simulation.prepare_column(value.clone())?;
    match &expression.element_type().0 {
        Type::String => Err(at(string_use("strings cannot be drawn"), &value.location())),
        ty @ Type::Enum(_) => {
            Err(with_help(invalid(format!("a `{ty}` cannot be drawn"), &value.location()), "convert it with `as i32`"))
        }
        ty if ty.scalar().is_none() => {
            Err(with_help(invalid(format!("a `{ty}` cannot be drawn"), &value.location()), "name one of its fields"))
        }
        _ => Ok(expression),
    }
}

/// The current value of an expression of three numbers.
pub(super) fn vector_of(expression: Option<&Expression>, simulation: &mut Simulation) -> Result<Option<DVec3>> {
    let value = expression.map(|expression| simulation.value(expression)).transpose()?;
    Ok(value.and_then(|value| numbers(&value.0).try_into().ok()).map(DVec3::from_array))
}

pub(super) fn must_be(key: &str, what: &str, value: &Value) -> Error {
    invalid(format!("`{key}` must be {what}"), &value.location())
}

pub(super) fn hex_color(key: &str, value: &Value) -> Result<Rgb> {
    let digits = value.text().and_then(|text| text.strip_prefix('#')).unwrap_or("");
    let digits: Option<Vec<u8>> = digits.chars().map(|digit| digit.to_digit(16).map(|digit| digit as u8)).collect();
    match digits.as_deref() {
        Some(&[red, green, blue]) => Ok([red, green, blue].map(|digit| digit * 17)),
        Some(digits @ [_, _, _, _, _, _]) => Ok([0, 2, 4].map(|at| digits[at] * 16 + digits[at + 1])),
        _ => Err(must_be(key, "a colour such as \"#ff8800\"", value)),
    }
}
