//! Random expressions and indices.

use super::case::{AXES, Array, Role, Variable, Writer, subscript};
use super::types::{BOOL, F32, I32, Style, Ty};

impl Writer {
    pub fn expression(&mut self, ty: Ty, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return self.leaf(ty) };
        match self.dice.below(12) {
            0 => {
                let (condition, a, b) = (self.condition(depth), self.expression(ty, depth), self.expression(ty, depth));
                format!("(if {condition} {{ {a} }} else {{ {b} }})")
            }
            1..=3 if !self.arrays.is_empty() => self.load(ty),
            4 if let Some(helper) = self.helpers.iter().position(|&returns| returns == ty) => {
                format!("helper{helper}({}, {})", self.expression(ty, depth), self.expression(I32, depth))
            }
            5 if let Ty::Scalar(_) = ty => {
                let from = self.scalar();
                let value = self.expression(from, depth);
                self.convert(value, from, ty)
            }
            _ if ty == BOOL => self.condition(depth),
            _ if ty.is_integer() => self.integer(ty, depth),
            _ if ty.is_float() => self.float(ty, depth),
            6..=8 if matches!(ty, Ty::Vector(scalar, _) if scalar != "f32" || self.style == Style::Rounded) => {
                let operator = self.dice.pick(&["+", "-", "*"]);
                format!("({} {operator} {})", self.expression(ty, depth), self.expression(ty, depth))
            }
            _ => ty.build(|part| self.expression(part, depth.min(1))),
        }
    }

    pub fn condition(&mut self, depth: usize) -> String {
        let inner = depth.saturating_sub(1);
        match self.dice.below(10) {
            0 | 1 if depth > 0 => {
                let operator = self.dice.pick(&["&&", "||", "^", "&", "!=", "<"]);
                format!("({} {operator} {})", self.expression(BOOL, inner), self.condition(inner))
            }
            2 => format!("(!{})", self.expression(BOOL, inner)),
            3 | 4 => format!("({} % {} == 0)", self.leaf(I32), 2 + self.dice.below(4)),
            5 if !self.arrays.is_empty() => {
                let axis = self.dice.below(self.shape.len());
                let edge = self.dice.pick(&[">= 1", "> 2", "== 0", "< 20", "!= 5", "< count"]);
                format!("({} {edge})", AXES[axis])
            }
            _ => {
                let ty = self.scalar_where(|ty| ty != BOOL);
                let operator = self.dice.pick(&["<", "<=", ">", ">=", "==", "!="]);
                format!("({} {operator} {})", self.expression(ty, depth), self.expression(ty, inner))
            }
        }
    }

    fn integer(&mut self, ty: Ty, depth: usize) -> String {
        let (a, b) = (self.expression(ty, depth), self.expression(ty, depth));
        match self.dice.below(12) {
            0 => format!("({a} {} ({b} | 1))", self.dice.pick(&["/", "%"])),
            1 => format!(
                "({{ let d = {b}; if d != 0 {{ {a}.{}(d) }} else {{ d }} }})",
                self.dice.pick(&["rem_euclid", "div_euclid"])
            ),
            2 => format!("({a} {} {}{ty})", self.dice.pick(&["/", "%", "<<", ">>"]), 1 + self.dice.below(7)),
            3 => format!("({a} {} {b})", self.dice.pick(&["<<", ">>"])),
            4 => format!("{a}.{}({b})", self.dice.pick(&["min", "max"])),
            5 => format!("({a}.{}() as {ty})", self.dice.pick(&["count_ones", "leading_zeros", "trailing_zeros"])),
            6 if ty.to_string().starts_with('i') => format!("(-{a} ^ !{b})"),
            7 if ty == I32 => format!("(match {a} % 4 {{ 0 => {b}, 1 | 2 => TABLE[{}], _ => 9 }})", self.below("7")),
            _ => format!("({a} {} {b})", self.dice.pick(&["+", "+", "-", "*", "&", "|", "^"])),
        }
    }

    fn float(&mut self, ty: Ty, depth: usize) -> String {
        let (a, b) = (self.expression(ty, depth), self.expression(ty, depth));
        let (rounded, half) = (self.style == Style::Rounded, ty == Ty::Scalar("f16"));
        let value = match self.dice.below(10) {
            0 => format!("(-{a})"),
            1 if rounded => format!("({a} / {b})"),
            2 if !half => format!("{a}.{}({b})", self.dice.pick(&["min", "max"])),
            3 if !half => format!("{a}.{}()", self.dice.pick(&["abs", "floor", "ceil", "trunc", "round_ties_even"])),
            4 if !half => format!("{a}.mul_add({b}, {})", self.leaf(ty)),
            5 if !half && rounded => format!("{a}.{}()", self.dice.pick(&["sqrt", "sqrt", "round", "exp", "recip"])),
            _ if half && !rounded => format!("({a} {} {b})", self.dice.pick(&["+", "-"])),
            _ => format!("({a} {} {b})", self.dice.pick(&["+", "-", "*"])),
        };
        self.tame(value, ty)
    }

    /// Brings a float back to the values that its style allows.
    fn tame(&self, value: String, ty: Ty) -> String {
        match self.style {
            Style::Rounded => value,
            Style::Exact { .. } => format!("(((({value} as f32 * 4.0) as i32 % 128) as f32 * 0.25) as {ty})"),
        }
    }

    fn convert(&mut self, value: String, from: Ty, to: Ty) -> String {
        match (from, to) {
            _ if from == to => value,
            (_, BOOL) => format!("({value} > (1 as {from}))"),
            (BOOL, _) => format!("({value} as u8 as {to})"),
            _ if from.is_integer() && to.is_float() && self.style != Style::Rounded => {
                format!("(({value} % 30) as {to})")
            }
            _ => format!("({value} as {to})"),
        }
    }

    fn leaf(&mut self, ty: Ty) -> String {
        for _ in 0..self.dice.pick(&[0, 8, 8, 8]) {
            let variable = self.dice.pick(&self.variables);
            if let Some((text, _)) = self.part_of(&variable, |part| part == ty) {
                return text;
            }
        }
        match ty {
            Ty::Scalar(_) if !self.dice.one_in(3) => {
                let variable = self.dice.pick(&self.variables);
                let (text, from) = self.part_of(&variable, |part| matches!(part, Ty::Scalar(_))).unwrap();
                self.convert(text, from, ty)
            }
            BOOL => self.dice.one_in(2).to_string(),
            _ if ty.is_float() && self.style == Style::Rounded => {
                format!("({}f32 as {ty})", self.dice.pick(&["0.1", "-2.5", "0.0", "1.0", "1e10", "7.3"]))
            }
            _ if ty.is_float() => format!("({:?}f32 as {ty})", self.dice.below(64) as f32 * 0.25 - 8.0),
            _ if ty.is_integer() && self.dice.one_in(5) => format!("{ty}::{}", self.dice.pick(&["MIN", "MAX"])),
            _ if ty.is_integer() => format!("({}i32 as {ty})", self.dice.pick(&[0, 1, 2, -1, 7, 100, -33, 65_537])),
            _ => ty.build(|part| self.leaf(part)),
        }
    }

    /// The variable, or some part of it, with a type that passes the test.
    pub fn part_of(&mut self, variable: &Variable, test: impl Fn(Ty) -> bool) -> Option<(String, Ty)> {
        let index = variable.len.map_or(String::new(), |len| format!("[{}]", self.below(&len.to_string())));
        self.descend(format!("{}{index}", variable.name), variable.ty, test)
    }

    pub fn descend(&mut self, mut text: String, mut ty: Ty, test: impl Fn(Ty) -> bool) -> Option<(String, Ty)> {
        while !test(ty) {
            let (selector, part) = match ty {
                Ty::Scalar(_) => return None,
                Ty::Vector(scalar, len) if self.dice.one_in(4) => {
                    (format!("[{}]", self.below(&len.to_string())), Ty::Scalar(scalar))
                }
                _ => self.dice.pick(&ty.parts()),
            };
            text += &selector;
            ty = part;
        }
        Some((text, ty))
    }

    /// An index that only the run knows.
    fn below(&mut self, limit: &str) -> String {
        let plain: Vec<_> = self.variables.iter().filter(|v| v.ty == I32 && v.len.is_none()).cloned().collect();
        let name = self.dice.pick(&plain).name;
        match self.dice.below(3) {
            0 => format!("{name}.rem_euclid({limit})"),
            1 => format!("{name}.clamp(0, {limit} - 1)"),
            _ => format!("scramble({name} as u32) % ({limit} as u32)"),
        }
    }

    /// An element of an input, or the thread's own of an output, as a `ty`.
    fn load(&mut self, ty: Ty) -> String {
        let role = if self.dice.one_in(5) { Role::Output } else { Role::Input };
        let array = self.array(role);
        let (mut index, mut guard) = (self.own_index(), Vec::new());
        if role == Role::Input && array.shape.len() <= self.shape.len() && self.dice.one_in(3) {
            let axes = &AXES[self.shape.len() - array.shape.len()..self.shape.len()];
            let indices: Vec<_> =
                axes.iter().map(|axis| format!("{axis} + {}", self.dice.below(5) as i32 - 2)).collect();
            let inside = |(axis, index)| format!("{index} >= 0 && {index} < {}.dim({axis})", array.name);
            (index, guard) = (subscript(&indices), indices.iter().enumerate().map(inside).collect());
        } else if role == Role::Input {
            index = self.indices(&array);
        }
        let element = format!("{}{index}", array.name);
        let value = match self.descend(element, array.ty, |part| part == ty || matches!(part, Ty::Scalar(_))).unwrap() {
            (text, part) if part == ty => text,
            (text, part) if matches!(ty, Ty::Scalar(_)) => self.convert(text, part, ty),
            _ => return self.leaf(ty),
        };
        if guard.is_empty() {
            value
        } else {
            format!("(if {} {{ {value} }} else {{ {} }})", guard.join(" && "), self.leaf(ty))
        }
    }

    /// A subscript that is in bounds.
    pub fn indices(&mut self, array: &Array) -> String {
        let indices: Vec<_> = (0..array.shape.len()).map(|axis| self.index(array, axis)).collect();
        subscript(&indices)
    }

    fn index(&mut self, array: &Array, axis: usize) -> String {
        let aligned = (axis + self.shape.len()).checked_sub(array.shape.len()).filter(|_| !self.dice.one_in(8));
        let along = aligned.unwrap_or_else(|| self.dice.below(self.shape.len()));
        let (thread, len, step) = (AXES[along], array.shape[axis], self.dice.below(7) as i32 - 3);
        let dim = format!("{}.dim({axis})", array.name);
        match self.dice.below(13) {
            0..=2 if len >= self.shape[along] => format!("{thread} + {}", self.dice.below(len - self.shape[along] + 1)),
            3 if len >= self.shape[along] => format!("{dim} - 1 - {thread}"),
            4 => format!("({thread} + {step}).clamp(0, {dim} - 1)"),
            5 => format!("({thread} + {step}).max(0).min({dim} - 1)"),
            6 => format!("({thread} + {step}).rem_euclid({dim})"),
            7 => format!("({thread} + {}) % {dim}", step.abs()),
            8 => format!("wrap({thread} + {step}, {dim})"),
            9 => format!("({thread} {} 2).min({dim} - 1)", self.dice.pick(&["*", "/"])),
            10 => self.dice.below(len).to_string(),
            _ => self.below(&dim),
        }
    }

    /// A condition that holds in one thread alone.
    pub fn one_thread(&mut self) -> String {
        let tests = AXES.iter().zip(&self.shape).map(|(axis, &len)| format!("{axis} == {}", self.dice.below(len)));
        tests.collect::<Vec<_>>().join(" && ")
    }

    pub fn printable(&mut self) -> String {
        let ty = self.dice.pick(&[I32, F32, BOOL, Ty::Scalar("i8"), Ty::Vector("f32", 2)]);
        self.expression(ty, 1)
    }
}
