//! The simulated time, and the `interval` that is measured in it.

use weft_kernels::{Diagnostic, Location, Scalar};

use super::clock::Reading;
use crate::array::{AnyArray, ElementType};
use crate::error::{Error, ErrorKind, Result};
use crate::expr::{Value, invalid, with_help};
use crate::io::numbers;
use crate::sim::{Expression, Simulation};

/// The compiled expression of the time.
pub(crate) struct Time {
    pub expression: Expression,
    location: Location,
}

impl Time {
    pub fn prepare(time: &Value, simulation: &mut Simulation) -> Result<Time> {
        let expression = simulation.prepare(time.clone())?;
        let is_single = expression.shape().is_some_and(|shape| shape.iter().all(|&len| len == 1));
        if !is_single || number_type(expression.element_type()).is_none() {
            let error = invalid("`time` must be one number", &time.location());
            return Err(with_help(error, "name a parameter that the steps advance, or write `\"step * dt\"`"));
        }
        Ok(Time { expression, location: time.location() })
    }

    pub fn read(&self, simulation: &mut Simulation) -> Result<Reading> {
        let value = simulation.value(&self.expression)?;
        self.reading(&value, simulation.steps())
    }

    /// `value` is the value of the time's expression after this step.
    pub fn reading(&self, value: &AnyArray, step: u64) -> Result<Reading> {
        value.0.fetch()?;
        let time = one_number(value).unwrap_or(f64::NAN);
        if !time.is_finite() {
            let error = Diagnostic::error(format!("the time is {time} {}", after(step))).at(self.location.clone());
            return Err(Error::new(
                ErrorKind::Fault,
                error.help("`--sanitize` finds where a NaN or an infinity is made"),
            ));
        }
        let epsilon = match number_type(&value.element_type()) {
            Some(Scalar::F16) => half::f16::EPSILON.into(),
            Some(Scalar::F32) => f32::EPSILON.into(),
            _ => f64::EPSILON,
        };
        Ok(Reading { step, time, epsilon })
    }
}

/// A phrase for messages, such as "after step 10".
pub(crate) fn after(step: u64) -> String {
    if step == 0 { "after the setup".to_string() } else { format!("after step {step}") }
}

/// Rejects an `interval` that is combined with `every`, or that has no time to measure.
pub(crate) fn allow_interval(interval: &Value, has_every: bool, has_time: bool) -> Result<()> {
    let (message, help) = if has_every {
        ("`interval` cannot go with `every`", "keep one: `every` counts steps, and `interval` measures the time")
    } else if !has_time {
        ("`interval` needs a `time`", "write `time = \"t\"` above the scene's first table, or call `Output::time`")
    } else {
        return Ok(());
    };
    Err(with_help(invalid(message, &interval.location()), help))
}

/// The current value of an `interval`.
pub(crate) fn evaluate_interval(interval: &Value, simulation: &mut Simulation) -> Result<f64> {
    let length = one_number(&simulation.eval(interval.clone())?).filter(|length| *length > 0.0 && length.is_finite());
    length.ok_or_else(|| {
        let error = invalid("`interval` must be one finite number above 0", &interval.location());
        with_help(error, "it is a length of time, such as `0.1`, and is evaluated before the setup")
    })
}

fn number_type(element: &ElementType) -> Option<Scalar> {
    element.0.as_scalar().filter(|&scalar| scalar != Scalar::Bool)
}

/// An `f32` is converted through its decimal text, so that its 0.1 becomes the 0.1 of an `f64`.
fn one_number(value: &AnyArray) -> Option<f64> {
    let scalar = number_type(&value.element_type()).filter(|_| value.len() == 1)?;
    let number = *numbers(&value.0).first()?;
    if scalar == Scalar::F32 { (number as f32).to_string().parse().ok() } else { Some(number) }
}
