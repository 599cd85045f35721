//! A piece of a program, with the closure that interprets it.

use std::collections::HashMap;
use std::fmt;
use std::rc::Rc;

use super::value::Value;

/// Why a piece did not run to its end.
pub enum Jump<const N: usize> {
    /// A `break`, a `continue` or a `return`, with the number of its target and the value that it gives.
    To(usize, Value<N>),
    /// A condition is so near to its boundary that rounding decides it.
    Doubt,
}

pub type Flow<const N: usize> = Result<Value<N>, Jump<N>>;

#[derive(Default)]
pub struct State<const N: usize> {
    /// By their numbers. There is no recursion, so each declaration needs only one place.
    pub variables: HashMap<usize, Value<N>>,
    /// How many derivatives are being taken.
    pub order: usize,
    /// The largest magnitude that any operation has given, to which rounding errors are proportional.
    pub largest: f64,
}

type Meaning<const N: usize> = dyn Fn(&mut State<N>) -> Flow<N>;

#[derive(Clone)]
pub struct Code<const N: usize> {
    pub text: String,
    meaning: Rc<Meaning<N>>,
}

impl<const N: usize> Code<N> {
    pub fn new(text: impl Into<String>, meaning: impl Fn(&mut State<N>) -> Flow<N> + 'static) -> Self {
        Code { text: text.into(), meaning: Rc::new(meaning) }
    }

    pub fn run(&self, state: &mut State<N>) -> Flow<N> {
        (self.meaning)(state)
    }

    /// Runs a condition.
    pub fn holds(&self, state: &mut State<N>) -> Result<bool, Jump<N>> {
        let truth = self.run(state)?.single().value();
        if truth.is_nan() { Err(Jump::Doubt) } else { Ok(truth != 0.0) }
    }

    /// Other text with the same meaning.
    pub fn spelt(self, text: impl FnOnce(&str) -> String) -> Self {
        Code { text: text(&self.text), ..self }
    }

    /// Makes it the target of the jumps that have this number.
    pub fn catching(self, target: usize) -> Self {
        Code::new(self.text.clone(), move |state| match self.run(state) {
            Err(Jump::To(aim, value)) if aim == target => Ok(value),
            flow => flow,
        })
    }
}

impl<const N: usize> fmt::Display for Code<N> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}
