//! Writes expressions, variables and assignments.

use super::code::Code;
use super::scope::{Scope, Type, UNIT, Variable};
use super::value::Value;
use crate::differential::dice::Dice;

/// The result's type, the text, and the meaning. The text has a hole for each operand:
///
/// - `#T` is any expression of type `T`;
/// - `$T` is one without effects, such as a variable or a literal;
/// - `@T` is a variable that the operation changes, and the meaning changes its operand likewise.
///
/// The first operation of each type must need only simpler types.
pub type Operation<const N: usize> = (Type, &'static str, fn(&mut [Value<N>]) -> Value<N>);

/// Every language has `bool`, `i32`s that are not negative, and a float called `Real`.
pub struct Language<const N: usize> {
    /// The types that variables may have. One that is repeated is chosen more often.
    pub types: &'static [Type],
    /// Those that are passed as `&T`.
    pub arrays: &'static [Type],
    /// What `for` can run over. Its elements are `Real`s. It is never passed as `&mut`, so its length may change.
    pub sequence: Type,
    pub operations: Vec<Operation<N>>,
    pub real_literal: fn(&mut Dice) -> (String, f64),
    /// Whether functions are procedures, which read through a reference without `*`.
    pub has_procedures: bool,
    /// Writes an expression that no `Operation` can describe, if there is one of that type.
    pub special: fn(&mut Writer<N>, Type, usize) -> Option<Code<N>>,
}

pub struct Writer<const N: usize> {
    pub dice: Dice,
    pub language: Language<N>,
    pub scope: Scope<N>,
    /// How many variables, functions and targets of jumps have a number.
    numbered: usize,
    /// How many more compound expressions and statements the current top-level statement may have.
    pub(super) budget: usize,
}

/// The marker and the type of each hole in an operation's text, and the text that follows it.
fn holes(text: &'static str) -> impl Iterator<Item = (&'static str, Type, &'static str)> {
    const MARKERS: [char; 3] = ['#', '$', '@'];
    text.matches(MARKERS).zip(text.split(MARKERS).skip(1)).map(|(marker, piece)| {
        let (ty, after) = piece.split_at(piece.find(|letter: char| !letter.is_alphanumeric()).unwrap_or(piece.len()));
        (marker, ty, after)
    })
}

impl<const N: usize> Writer<N> {
    pub fn new(dice: Dice, language: Language<N>) -> Self {
        Writer { dice, language, scope: Scope::default(), numbered: 0, budget: 0 }
    }

    pub(super) fn number(&mut self) -> usize {
        self.numbered += 1;
        self.numbered
    }

    pub fn any_type(&mut self) -> Type {
        self.dice.pick(self.language.types)
    }

    /// A mutable variable, which is not in scope yet.
    pub fn new_variable(&mut self, ty: Type) -> Variable {
        let number = self.number();
        Variable { name: format!("v{number}"), ty, number, is_mutable: true, is_reference: false }
    }

    pub fn bring_into_scope(&mut self, variable: &Variable) {
        self.scope.variables.retain(|shadowed| shadowed.name != variable.name);
        self.scope.variables.push(variable.clone());
    }

    /// Puts in scope an expression of the surrounding source, whose value the caller supplies. Gives its number.
    pub fn add_input(&mut self, text: &str, ty: Type) -> usize {
        let input = Variable { name: text.to_owned(), is_mutable: false, ..self.new_variable(ty) };
        self.bring_into_scope(&input);
        input.number
    }

    pub fn scoped<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let written = write(self);
        self.scope = outer;
        written
    }

    /// Writes code that changes no variable but its own, and does not jump out.
    pub fn without_effects<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        self.scoped(|writer| {
            writer.scope.first_writable = writer.number();
            writer.scope.exits.clear();
            write(writer)
        })
    }

    /// Spends some of the budget, and gives the depth that is left for the parts.
    pub(super) fn descend(&mut self, depth: usize) -> Option<usize> {
        let below = depth.checked_sub(1)?;
        self.budget = self.budget.checked_sub(1)?;
        Some(below)
    }

    pub fn expression(&mut self, ty: Type, depth: usize) -> Code<N> {
        let Some(depth) = self.descend(depth) else { return self.leaf(ty) };
        let can_be_stored = self.language.types.contains(&ty);
        let written = match self.dice.below(20) {
            0..4 if ty == "bool" => Some(self.logical(depth)),
            0..4 if can_be_stored => Some(self.control(ty, depth)),
            4..7 => self.call(Some(ty), depth),
            7 => (self.language.special)(self, ty, depth),
            8 | 9 => Some(self.leaf(ty)),
            _ => None,
        };
        written.or_else(|| self.any_operation(ty, None, depth)).unwrap_or_else(|| self.leaf(ty))
    }

    fn leaf(&mut self, ty: Type) -> Code<N> {
        let variables: Vec<_> = self.scope.variables.iter().filter(|variable| variable.ty == ty).cloned().collect();
        if !variables.is_empty() && !self.dice.one_in(if matches!(ty, "i32" | "bool") { 3 } else { 8 }) {
            let variable = self.dice.pick(&variables);
            return self.read(&variable);
        }
        let (text, value) = match ty {
            "i32" => {
                let count = self.dice.below(5);
                (count.to_string(), count as f64)
            }
            "Real" => (self.language.real_literal)(&mut self.dice),
            _ => {
                let simplest = self.language.operations.iter().find(|operation| operation.0 == ty);
                return self.operation(*simplest.unwrap(), None, 0).unwrap();
            }
        };
        Code::new(text, move |_| Ok(value.into()))
    }

    fn read(&mut self, variable: &Variable) -> Code<N> {
        let is_bare = self.language.has_procedures && !self.dice.one_in(4);
        let number = variable.number;
        Code::new(if is_bare { variable.name.clone() } else { variable.place() }, move |state| {
            Ok(state.variables[&number].clone())
        })
    }

    /// A variable that can be written, and is not one of `taken`.
    pub(super) fn writable(&mut self, ty: Type, taken: &[Variable]) -> Option<Variable> {
        let is_free = |variable: &Variable| taken.iter().all(|taken| taken.number != variable.number);
        let fits = |variable: &&Variable| variable.ty == ty && self.scope.can_write(variable) && is_free(variable);
        let candidates: Vec<_> = self.scope.variables.iter().filter(fits).cloned().collect();
        (!candidates.is_empty()).then(|| self.dice.pick(&candidates))
    }

    /// An operand beside the variables that an operation or a call borrows. It may read them, but is not one of them.
    pub(super) fn operand(&mut self, ty: Type, borrowed: &[Variable], depth: usize) -> Code<N> {
        if borrowed.is_empty() {
            return self.expression(ty, depth);
        }
        let operand = self.without_effects(|writer| writer.expression(ty, depth));
        let is_borrowed = borrowed.iter().any(|it| operand.text == it.name || operand.text == it.place());
        if is_borrowed { operand.spelt(|text| format!("({{ {text} }})")) } else { operand }
    }

    /// An operation that gives `ty`, and reads `subject` if there is one.
    pub(super) fn any_operation(&mut self, ty: Type, subject: Option<&Variable>, depth: usize) -> Option<Code<N>> {
        let reads = |text, subject: &Variable| holes(text).any(|(marker, ty, _)| marker == "#" && ty == subject.ty);
        let fits = |(result, text, _): &Operation<N>| *result == ty && subject.is_none_or(|it| reads(text, it));
        let candidates: Vec<_> = self.language.operations.iter().copied().filter(fits).collect();
        let chosen = (!candidates.is_empty()).then(|| self.dice.pick(&candidates))?;
        self.operation(chosen, subject, depth)
    }

    /// `None` if it needs more variables to write than there are.
    fn operation(&mut self, operation: Operation<N>, mut subject: Option<&Variable>, depth: usize) -> Option<Code<N>> {
        let (_, template, meaning) = operation;
        let mut borrowed = Vec::new();
        for (_, ty, _) in holes(template).filter(|hole| hole.0 == "@") {
            borrowed.push(self.writable(ty, &borrowed)?);
        }
        let mut text = template[..template.find(['#', '$', '@']).unwrap_or(template.len())].to_owned();
        let mut operands = Vec::new();
        let mut outputs = Vec::new();
        for (marker, ty, after) in holes(template) {
            let operand = match marker {
                "@" => {
                    let variable = &borrowed[outputs.len()];
                    outputs.push((operands.len(), variable.number));
                    self.read(variable).spelt(|_| variable.place())
                }
                "$" => self.leaf(ty),
                _ => match subject.take_if(|subject| subject.ty == ty && borrowed.is_empty()) {
                    Some(subject) => self.read(subject),
                    None => self.operand(ty, &borrowed, depth),
                },
            };
            text = text + &operand.text + after;
            operands.push(operand);
        }
        Some(Code::new(text, move |state| {
            let mut values = operands.iter().map(|operand| operand.run(state)).collect::<Result<Vec<_>, _>>()?;
            let result = meaning(&mut values);
            state.largest = result.0.iter().flat_map(|number| number.0).map(f64::abs).fold(state.largest, f64::max);
            state.variables.extend(outputs.iter().map(|&(position, number)| (number, values[position].clone())));
            Ok(result)
        }))
    }

    pub(super) fn declaration(&mut self, depth: usize) -> Code<N> {
        let ty = self.any_type();
        let value = self.expression(ty, depth);
        let mut variable = Variable { is_mutable: !self.dice.one_in(4), ..self.new_variable(ty) };
        let shadowed = self.dice.pick(&self.scope.variables);
        if shadowed.name.starts_with('v') && self.dice.one_in(8) {
            variable.name = shadowed.name;
        }
        self.bring_into_scope(&variable);
        let keyword = if variable.is_mutable { "let mut" } else { "let" };
        let annotation = if self.dice.one_in(3) { format!(": {ty}") } else { String::new() };
        assignment(&variable, value).spelt(|text| {
            let (name, value) = text.split_once(" = ").unwrap();
            format!("{keyword} {name}{annotation} = {value}")
        })
    }

    pub(super) fn reassignment(&mut self, depth: usize) -> Option<Code<N>> {
        let ty = self.any_type();
        let variable = self.writable(ty, &[])?;
        Some(assignment(&variable, self.expression(ty, depth)))
    }

    /// Adds a float that depends on the variable to the scope's total.
    pub(super) fn observation(&mut self, variable: &Variable) -> Option<Code<N>> {
        let total = self.scope.total.clone().filter(|total| self.scope.can_write(total))?;
        let term = self.any_operation("Real", Some(variable), 0)?;
        Some(Code::new(format!("{} += {term}", total.place()), move |state| {
            let sum = term.run(state)? + &state.variables[&total.number];
            state.variables.insert(total.number, sum);
            Ok(Value::default())
        }))
    }

    pub(super) fn effect(&mut self, depth: usize) -> Option<Code<N>> {
        // Many need variables that are not in scope.
        (0..8).find_map(|_| self.any_operation(UNIT, None, depth))
    }
}

fn assignment<const N: usize>(variable: &Variable, value: Code<N>) -> Code<N> {
    let number = variable.number;
    Code::new(format!("{} = {value}", variable.place()), move |state| {
        let value = value.run(state)?;
        state.variables.insert(number, value);
        Ok(Value::default())
    })
}
