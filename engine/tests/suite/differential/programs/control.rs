//! Writes blocks, branches, loops and jumps.

use super::code::{Code, Jump};
use super::scope::{Exit, Type, UNIT, Variable};
use super::value::Value;
use super::writer::Writer;

/// The compound expressions and statements that a top-level statement may have.
const STATEMENT_BUDGET: usize = 9;

impl<const N: usize> Writer<N> {
    /// The block of a whole function.
    pub fn body(&mut self, ty: Type, statements: usize) -> Code<N> {
        self.block_of(ty, statements, 4, true)
    }

    pub(super) fn block(&mut self, ty: Type, depth: usize) -> Code<N> {
        let statements = self.dice.below(2) + usize::from(ty == UNIT);
        self.block_of(ty, statements, depth, false)
    }

    fn block_of(&mut self, ty: Type, statements: usize, depth: usize, is_top_level: bool) -> Code<N> {
        let first_local = if is_top_level { 0 } else { self.number() };
        let outer = self.scope.clone();
        let mut parts = Vec::new();
        for _ in 0..statements {
            parts.push(self.statement(depth));
            if is_top_level {
                self.budget = STATEMENT_BUDGET;
            }
        }
        // Some are left dead, so that their memory can be reused.
        for variable in self.scope.variables.clone() {
            if variable.number > first_local && !self.dice.one_in(3) {
                parts.extend(self.observation(&variable));
            }
        }
        let tail = if ty == UNIT { Code::new("", |_| Ok(Value::default())) } else { self.expression(ty, depth) };
        self.scope = outer;
        let lines: String = parts.iter().map(|part| format!("{part};\n")).collect();
        Code::new(format!("{{\n{lines}{tail} }}"), move |state| {
            parts.iter().try_for_each(|part| part.run(state).map(drop))?;
            tail.run(state)
        })
    }

    fn statement(&mut self, depth: usize) -> Code<N> {
        loop {
            let written = match self.dice.below(16) {
                0..3 => Some(self.declaration(depth)),
                3..6 => self.reassignment(depth),
                6..9 => self.effect(depth),
                9 => self.conditional_jump(depth),
                10 => self.call(None, depth),
                11 => self.descend(depth).map(|depth| self.closure_declaration(depth)),
                _ => self.descend(depth).map(|depth| self.control(UNIT, depth)),
            };
            if let Some(statement) = written {
                return statement;
            }
        }
    }

    /// A branch, a loop or a block that gives `ty`.
    pub(super) fn control(&mut self, ty: Type, depth: usize) -> Code<N> {
        let written = match self.dice.below(if ty == UNIT { 12 } else { 7 }) {
            0..3 => self.branch(ty, depth),
            3 => self.match_arms(ty, depth),
            4 => self.block(ty, depth),
            5 => self.labelled(ty, |writer| writer.block(ty, depth)),
            6..8 => self.counted_loop(ty, depth),
            _ => self.for_loop(depth),
        };
        if ty == UNIT { written } else { written.spelt(|text| format!("({text})")) }
    }

    pub(super) fn logical(&mut self, depth: usize) -> Code<N> {
        let left = self.expression("bool", depth);
        let right = self.expression("bool", depth);
        let is_or = self.dice.one_in(2);
        Code::new(format!("({left} {} {right})", if is_or { "||" } else { "&&" }), move |state| {
            if left.holds(state)? == is_or { Ok(is_or.into()) } else { right.run(state) }
        })
    }

    fn jump(&mut self, depth: usize) -> Option<Code<N>> {
        let Exit { keyword, target, ty } = (!self.scope.exits.is_empty()).then(|| self.dice.pick(&self.scope.exits))?;
        let value = if ty == UNIT { Code::new("", |_| Ok(Value::default())) } else { self.expression(ty, depth) };
        Some(Code::new(format!("{{ {keyword} {value} }}"), move |state| Err(Jump::To(target, value.run(state)?))))
    }

    fn conditional_jump(&mut self, depth: usize) -> Option<Code<N>> {
        let jump = self.jump(depth)?;
        let condition = self.expression("bool", depth);
        Some(Code::new(format!("if {condition} {jump}"), move |state| {
            if condition.holds(state)? { jump.run(state) } else { Ok(Value::default()) }
        }))
    }

    fn branch(&mut self, ty: Type, depth: usize) -> Code<N> {
        let condition = self.expression("bool", depth);
        let mut sides = [self.block(ty, depth), self.block(ty, depth)];
        if self.dice.one_in(5)
            && let Some(jump) = self.jump(depth)
        {
            sides[self.dice.below(2)] = jump;
        }
        let [then, otherwise] = sides;
        Code::new(format!("if {condition} {then} else {otherwise}"), move |state| {
            if condition.holds(state)? { then.run(state) } else { otherwise.run(state) }
        })
    }

    fn match_arms(&mut self, ty: Type, depth: usize) -> Code<N> {
        let subject = self.expression("i32", depth);
        let guard = self.without_effects(|writer| writer.expression("bool", depth));
        let [first, second, last] = [(); 3].map(|()| self.block(ty, depth));
        let text = format!("match {subject} {{ 0 | 4 => {first}, 1..=3 if {guard} => {second}, _ => {last} }}");
        Code::new(text, move |state| match subject.run(state)?.count() {
            0 | 4 => first.run(state),
            1..=3 if guard.holds(state)? => second.run(state),
            _ => last.run(state),
        })
    }

    /// A block that `break` can leave.
    pub fn labelled(&mut self, ty: Type, block: impl FnOnce(&mut Self) -> Code<N>) -> Code<N> {
        self.scoped(|writer| {
            let target = writer.number();
            writer.scope.require_labels();
            writer.scope.exits.push(Exit { keyword: format!("break 'l{target}"), target, ty });
            block(writer).spelt(|text| format!("'l{target}: {text}")).catching(target)
        })
    }

    /// The body of the loop with the label `end`, which gives `ty`.
    fn loop_body(&mut self, end: usize, ty: Type, variable: &Variable, depth: usize) -> Code<N> {
        self.scoped(|writer| {
            let next = writer.number();
            writer.scope.require_labels();
            for label in [String::new(), format!(" 'l{end}")] {
                writer.scope.exits.push(Exit { keyword: format!("break{label}"), target: end, ty });
                writer.scope.exits.push(Exit { keyword: format!("continue{label}"), target: next, ty: UNIT });
            }
            writer.bring_into_scope(&Variable { is_mutable: false, ..variable.clone() });
            let statements = 1 + writer.dice.below(3);
            writer.block_of(UNIT, statements, depth, false).catching(next)
        })
    }

    /// A `while`, or a `loop` if it gives a value. A counter ends it.
    fn counted_loop(&mut self, ty: Type, depth: usize) -> Code<N> {
        let end = self.number();
        let counter = self.new_variable("i32");
        let (condition, result) = self.scoped(|writer| {
            writer.scope.require_labels();
            (writer.expression("bool", depth), (ty != UNIT).then(|| writer.expression(ty, depth)))
        });
        let body = self.loop_body(end, ty, &counter, depth);
        let name = &counter.name;
        let test = format!("{name} < 3 && ({name} == 0 || {condition})");
        let head = match &result {
            None => format!("while {test} {{"),
            Some(result) => format!("loop {{ if !({test}) {{ break {result}; }}"),
        };
        let whole =
            Code::new(format!("{{ let mut {name} = 0; 'l{end}: {head} {name} += 1; {body} }} }}"), move |state| {
                let mut count: usize = 0;
                while count < 3 && (count == 0 || condition.holds(state)?) {
                    count += 1;
                    state.variables.insert(counter.number, count.into());
                    body.run(state)?;
                }
                result.as_ref().map_or(Ok(Value::default()), |result| result.run(state))
            });
        whole.catching(end)
    }

    fn for_loop(&mut self, depth: usize) -> Code<N> {
        let end = self.number();
        let is_over_elements = self.dice.one_in(6);
        let variable = self.new_variable(if is_over_elements { "Real" } else { "i32" });
        let items = self.scoped(|writer| {
            writer.scope.require_labels();
            if is_over_elements { writer.expression(writer.language.sequence, depth) } else { writer.range(depth) }
        });
        let body = self.loop_body(end, UNIT, &variable, depth);
        let whole = Code::new(format!("'l{end}: for {} in {items} {body}", variable.name), move |state| {
            for item in items.run(state)?.0 {
                state.variables.insert(variable.number, item.into());
                body.run(state)?;
            }
            Ok(Value::default())
        });
        whole.catching(end)
    }

    /// Short constant ranges are unrolled, and long ones are not.
    fn range(&mut self, depth: usize) -> Code<N> {
        type Items = fn(usize) -> Vec<usize>;
        let ranges: [(&str, Items); 6] = [
            ("0..3", |_| vec![0, 1, 2]),
            ("0..18", |_| (0..18).collect()),
            ("0..# % 4", |bound| (0..bound % 4).collect()),
            ("# % 4..3", |bound| (bound % 4..3).collect()),
            ("(1..=# % 7).rev().step_by(2)", |bound| (1..=bound % 7).rev().step_by(2).collect()),
            ("[2, #]", |bound| vec![2, bound]),
        ];
        let (text, items) = self.dice.pick(&ranges);
        let bound = if text.contains('#') { self.expression("i32", depth) } else { Code::new("", |_| Ok(0.0.into())) };
        Code::new(text.replace('#', &bound.text), move |state| {
            Ok(items(bound.run(state)?.count()).into_iter().map(|item| (item as f64).into()).collect())
        })
    }
}
