//! Writes functions, closures and their calls.

use super::code::Code;
use super::scope::{Exit, Function, Type, UNIT, Variable};
use super::value::Value;
use super::writer::Writer;

impl<const N: usize> Writer<N> {
    /// The text of a function or a procedure, which later code can call. It sees what is in scope now.
    pub fn function(&mut self) -> String {
        let mut parameters = Vec::new();
        for _ in 0..2 + self.dice.below(2) {
            let ty = self.any_type();
            let is_reference = ty != self.language.sequence && self.dice.one_in(3);
            parameters.push(Variable { is_reference, ..self.new_variable(ty) });
        }
        let result = if self.dice.one_in(2) { "Real" } else { self.any_type() };
        let function = self.define(parameters, result, |writer| writer.body(result, 2));
        let attribute = if self.language.has_procedures { "#[procedure]\n" } else { "" };
        let parameters = self.parameter_list(&function);
        let text = format!("{attribute}fn {}({parameters}) -> {result} {}\n", function.name, function.body);
        self.scope.functions.push(Function { first_writable: usize::MAX, ..function });
        text
    }

    /// Writes a body that `return` can leave.
    pub fn define(
        &mut self,
        parameters: Vec<Variable>,
        result: Type,
        body: impl FnOnce(&mut Self) -> Code<N>,
    ) -> Function<N> {
        self.scoped(|writer| {
            let target = writer.number();
            writer.scope.exits = vec![Exit { keyword: "return".to_owned(), target, ty: result }];
            parameters.iter().for_each(|parameter| writer.bring_into_scope(parameter));
            let body = body(writer).catching(target);
            Function {
                name: format!("f{target}"),
                parameters,
                result,
                body,
                first_writable: writer.scope.first_writable,
            }
        })
    }

    fn parameter_list(&self, function: &Function<N>) -> String {
        let parameters = function.parameters.iter().map(|Variable { name, ty, is_reference, .. }| match is_reference {
            true => format!("{name}: &mut {ty}"),
            false if self.language.arrays.contains(ty) => format!("mut {name}: &{ty}"),
            false => format!("mut {name}: {ty}"),
        });
        parameters.collect::<Vec<_>>().join(", ")
    }

    /// A closure of one argument, whose name is its text.
    pub fn closure(&mut self, argument: Type, result: Type, depth: usize) -> Function<N> {
        let parameter = self.new_variable(argument);
        let closure = self.define(vec![parameter], result, |writer| writer.block(result, depth));
        Function { name: format!("|{}| {}", self.parameter_list(&closure), closure.body), ..closure }
    }

    pub(super) fn closure_declaration(&mut self, depth: usize) -> Code<N> {
        let argument = self.any_type();
        let result = if self.dice.one_in(2) { argument } else { self.dice.pick(&["Real", UNIT]) };
        let mut copies = Vec::new();
        let closure = match self.dice.below(4) {
            0 | 1 => self.closure(argument, result, depth),
            kind => self.without_effects(|writer| {
                let keyword = if kind == 2 { "" } else { "move " };
                if kind == 3 {
                    copies = writer.capture_by_value();
                }
                let closure = writer.closure(argument, result, depth);
                Function { name: format!("{keyword}{}", closure.name), first_writable: usize::MAX, ..closure }
            }),
        };
        let name = format!("f{}", self.number());
        let text = format!("let mut {name} = {}", closure.name);
        self.scope.functions.push(Function { name, ..closure });
        Code::new(text, move |state| {
            for (original, copy) in &copies {
                state.variables.insert(*copy, state.variables[original].clone());
            }
            Ok(Value::default())
        })
    }

    /// Makes the names in scope refer to copies, as in a `move` closure. Gives the old and the new numbers.
    fn capture_by_value(&mut self) -> Vec<(usize, usize)> {
        // These would still see the originals.
        self.scope.functions.clear();
        self.scope.variables.retain(|variable| !variable.is_reference);
        let mut copies = Vec::new();
        for variable in self.scope.variables.clone() {
            let copy = Variable { number: self.number(), is_mutable: false, ..variable.clone() };
            self.bring_into_scope(&copy);
            copies.push((variable.number, copy.number));
        }
        copies
    }

    /// A call of a function that gives `ty`, or of any.
    pub(super) fn call(&mut self, ty: Option<Type>, depth: usize) -> Option<Code<N>> {
        let fits = |function: &&Function<N>| {
            ty.is_none_or(|ty| ty == function.result) && function.first_writable >= self.scope.first_writable
        };
        let candidates: Vec<_> = self.scope.functions.iter().filter(fits).cloned().collect();
        let function = (!candidates.is_empty()).then(|| self.dice.pick(&candidates))?;
        let mut borrowed = Vec::new();
        for parameter in function.parameters.iter().filter(|parameter| parameter.is_reference) {
            borrowed.push(self.writable(parameter.ty, &borrowed)?);
        }
        let mut arguments = Vec::new();
        let mut outputs = Vec::new();
        for parameter in &function.parameters {
            arguments.push(if parameter.is_reference {
                let variable = &borrowed[outputs.len()];
                let number = variable.number;
                outputs.push((parameter.number, number));
                let text =
                    if variable.is_reference { variable.name.clone() } else { format!("&mut {}", variable.name) };
                Code::new(text, move |state| Ok(state.variables[&number].clone()))
            } else {
                self.operand(parameter.ty, &borrowed, depth.saturating_sub(1))
            });
        }
        let list = arguments.iter().map(|argument| &*argument.text).collect::<Vec<_>>().join(", ");
        if matches!(&function.parameters[..], [only] if only.ty == function.result) && self.dice.one_in(2) {
            return Some(Code::new(format!("twice({}, {list})", function.name), move |state| {
                let start = arguments[0].run(state)?;
                (0..2).try_fold(start, |value, _| function.call(state, vec![value]))
            }));
        }
        Some(Code::new(format!("{}({list})", function.name), move |state| {
            let values = arguments.iter().map(|argument| argument.run(state)).collect::<Result<_, _>>()?;
            let result = function.call(state, values)?;
            for (parameter, variable) in &outputs {
                state.variables.insert(*variable, state.variables[parameter].clone());
            }
            Ok(result)
        }))
    }
}
