//! What a piece of a program can name.

use super::code::{Code, Flow, State};
use super::value::Value;

/// A type's name in the source.
pub type Type = &'static str;

pub const UNIT: Type = "()";

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Type,
    /// Variables are numbered in the order of their declaration.
    pub number: usize,
    pub is_mutable: bool,
    /// Whether it is a `&mut` parameter.
    pub is_reference: bool,
}

impl Variable {
    /// As the target of an assignment.
    pub fn place(&self) -> String {
        if self.is_reference { format!("(*{})", self.name) } else { self.name.clone() }
    }
}

/// A function, a procedure or a closure.
#[derive(Clone)]
pub struct Function<const N: usize> {
    pub name: String,
    pub parameters: Vec<Variable>,
    pub result: Type,
    pub body: Code<N>,
    /// Its body's `Scope::first_writable`, or `usize::MAX` if it changes nothing that it captures.
    pub first_writable: usize,
}

impl<const N: usize> Function<N> {
    pub fn call(&self, state: &mut State<N>, arguments: Vec<Value<N>>) -> Flow<N> {
        state.variables.extend(self.parameters.iter().map(|parameter| parameter.number).zip(arguments));
        self.body.run(state)
    }
}

/// A way to leave a loop, a block or a function.
#[derive(Clone)]
pub struct Exit {
    /// Such as `break 'l3`.
    pub keyword: String,
    pub target: usize,
    /// Of the value that it takes.
    pub ty: Type,
}

#[derive(Clone, Default)]
pub struct Scope<const N: usize> {
    pub variables: Vec<Variable>,
    pub functions: Vec<Function<N>>,
    pub exits: Vec<Exit>,
    /// Variables with lower numbers must not change here.
    pub first_writable: usize,
    /// A float to which blocks add something of their locals, so that those show in the result.
    pub total: Option<Variable>,
}

impl<const N: usize> Scope<N> {
    pub fn can_write(&self, variable: &Variable) -> bool {
        variable.is_mutable && variable.number >= self.first_writable
    }

    /// A `break` or a `continue` without a label cannot leave a loop's condition, an inner loop or a labelled block.
    pub fn require_labels(&mut self) {
        self.exits.retain(|exit| exit.keyword != "break" && exit.keyword != "continue");
    }
}
