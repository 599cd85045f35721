//! Random statements.

use super::case::{Role, Variable, Writer};
use super::types::{I32, Style, Ty};

impl Writer {
    pub fn statement(&mut self, depth: usize) {
        let in_kernel = self.returns.is_none();
        match self.dice.below(20) {
            0..=3 if depth > 0 => self.branch(depth - 1),
            4..=6 if depth > 0 => self.repeat(depth - 1),
            7 | 8 => self.binding(),
            9 | 10 | 4 if !self.labels.is_empty() => {
                let (condition, label) = (self.condition(1), self.dice.pick(&self.labels));
                let jump = self.dice.pick(&["break", "continue"]);
                self.line(format!("if {condition} {{ {jump} {label}; }}"));
            }
            11 if self.dice.one_in(2) => {
                let (condition, rare) = (self.condition(1), self.expression(I32, 1));
                let value = self.returns.map_or(String::new(), |ty| self.expression(ty, 1));
                self.line(format!("if {condition} && {rare} % 3 == 1 {{ return {value}; }}"));
            }
            12 | 13 if in_kernel => {
                let array = self.array(Role::Output);
                self.assign_to(format!("{}{}", array.name, self.own_index()), array.ty);
            }
            14 if in_kernel => self.scatter(),
            15 if in_kernel && self.may_fault => self.fault(),
            15 if in_kernel && self.dice.one_in(3) => {
                let (thread, other, value) = (self.one_thread(), self.one_thread(), self.printable());
                self.line(format!("if {thread} || {other} {{ println!(\"{{i}}: {{}}\", {value}); }}"));
            }
            _ => {
                let targets: Vec<_> = self.variables.iter().filter(|variable| variable.mutable).cloned().collect();
                let target = self.dice.pick(&targets);
                let (text, ty) = self.part_of(&target, |_| true).unwrap();
                self.assign_to(text, ty);
            }
        }
    }

    fn new_name(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    pub fn binding(&mut self) {
        let (name, ty) = (self.new_name(), self.any_type());
        let value = self.expression(ty, 2);
        let len = self.dice.one_in(5).then(|| 2 + self.dice.below(9));
        match len {
            Some(len) => self.line(format!("let mut {name} = [{value}; {len}];")),
            None => self.line(format!("let mut {name}: {ty} = {value};")),
        }
        self.variables.push(Variable { name, ty, len, mutable: true });
    }

    pub fn assign_to(&mut self, target: String, ty: Ty) {
        let is_whole = !self.dice.one_in(3);
        let (target, ty) = self.descend(target, ty, |ty| is_whole || matches!(ty, Ty::Scalar(_))).unwrap();
        let adds = ty.is_integer() || (self.style == Style::Rounded && (ty.is_float() || matches!(ty, Ty::Vector(..))));
        let operator = if adds { self.dice.pick(&["=", "+=", "+=", "-=", "*="]) } else { "=" };
        let value = self.expression(ty, 2);
        self.line(format!("{target} {operator} {value};"));
    }

    /// The statements of a block, and its closing brace.
    fn body(&mut self, depth: usize) {
        let outer = self.variables.len();
        (0..1 + self.dice.below(3)).for_each(|_| self.statement(depth));
        self.variables.truncate(outer);
        self.line("}");
    }

    fn branch(&mut self, depth: usize) {
        let condition = self.condition(2);
        self.line(format!("if {condition} {{"));
        self.body(depth);
        if self.dice.one_in(2) {
            self.line("else {");
            self.body(depth);
        }
    }

    fn repeat(&mut self, depth: usize) {
        let name = self.new_name();
        let limit = match self.dice.below(3) {
            0 => (1 + self.dice.below(3)).to_string(),
            1 if self.returns.is_none() => "count".into(),
            _ => format!("({} % 6)", self.expression(I32, 1)),
        };
        let head = match self.dice.below(7) {
            0 => format!("'{name}: for {name} in (-1..={limit}).rev() {{"),
            1 => format!("'{name}: for {name} in (-2..{limit}).step_by(2) {{"),
            2 => format!("let mut {name} = 0;\n'{name}: while {name} < {limit} {{ {name} += 1;"),
            3 => format!("let mut {name} = 0;\n'{name}: loop {{ {name} += 1; if {name} > {limit} {{ break; }}"),
            _ => format!("'{name}: for {name} in 0..{limit} {{"),
        };
        self.line(head);
        self.declare(&name, I32, false);
        self.labels.push(format!("'{name}"));
        self.body(depth);
        self.labels.pop();
        self.variables.pop();
    }

    fn scatter(&mut self) {
        if self.arrays.iter().any(|array| array.role == Role::Peaks) && self.dice.one_in(2) {
            let array = self.array(Role::Peaks);
            let (index, value) = (self.expression(I32, 1), self.expression(array.ty, 1));
            return self.line(format!("{0}.atomic_max({index}.rem_euclid({0}.len()), {value});", array.name));
        }
        let array = self.array(Role::Sums);
        let (index, value, operator) =
            (self.indices(&array), self.expression(array.ty, 2), self.dice.pick(&["+=", "-="]));
        self.line(format!("{}{index} {operator} {value};", array.name));
    }

    fn fault(&mut self) {
        self.may_fault = false;
        let (thread, value) = (self.one_thread(), self.expression(I32, 1));
        let fault = match self.dice.below(3) {
            0 => format!("assert!({value} == 12345, \"found {{}}\", {});", self.printable()),
            1 => format!("println!(\"{{}}\", {value} / (count / 100));"),
            _ => {
                let array = self.array(Role::Input);
                let mut indices = vec!["0".to_owned(); array.shape.len()];
                indices[0] = self.dice.pick(&["-1 - count", "count + 9000"]).into();
                format!("println!(\"{{:?}}\", {}{});", array.name, super::case::subscript(&indices))
            }
        };
        self.line(format!("if {thread} {{ {fault} }}"));
    }
}
