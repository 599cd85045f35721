//! A random kernel, with its arrays and its launch. No two threads race, and at most one faults.

use std::fmt::{self, Write};

use super::types::{F32, GRAIN, I32, Style, Ty};
use crate::differential::dice::Dice;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Only read, anywhere.
    Input,
    /// Read and written, at the thread's own index.
    Output,
    /// Integers that are only added to, anywhere.
    Sums,
    /// Integers that only get `atomic_max`, anywhere.
    Peaks,
}

#[derive(Clone)]
pub struct Array {
    pub name: String,
    pub ty: Ty,
    pub shape: Vec<usize>,
    pub role: Role,
}

pub struct Case {
    seed: u64,
    pub text: String,
    pub shape: Vec<usize>,
    pub arrays: Vec<Array>,
    /// The value of the parameter `count`.
    pub count: i32,
}

#[derive(Clone)]
pub struct Variable {
    pub name: String,
    pub ty: Ty,
    /// The length, if it is a local array of `ty`.
    pub len: Option<usize>,
    pub mutable: bool,
}

/// Writes a kernel, and knows what is in scope as it does.
pub struct Writer {
    pub dice: Dice,
    pub style: Style,
    pub text: String,
    pub shape: Vec<usize>,
    /// The arrays in scope: none in a helper.
    pub arrays: Vec<Array>,
    pub variables: Vec<Variable>,
    pub labels: Vec<String>,
    /// Each has parameters `(ty, i32)` and returns `ty`.
    pub helpers: Vec<Ty>,
    /// What the function returns, unless it is the kernel.
    pub returns: Option<Ty>,
    pub may_fault: bool,
    pub names: usize,
}

pub const AXES: [&str; 3] = ["i", "j", "k"];

const PRELUDE: &str = "\
const TABLE: [i32; 7] = [3, -1, 0, 12, 5, -40, 2];
fn scramble(x: u32) -> u32 { let y = (x ^ (x >> 16)) * 0x7feb352d; let z = (y ^ (y >> 15)) * 0x846ca68b; z ^ (z >> 16) }
fn wrap(i: i32, n: i32) -> i32 { if i < 0 { (i + 8 * n) % n } else if i >= n { i % n } else { i } }
";

impl Case {
    pub fn new(seed: u64, style: Style) -> Case {
        let mut dice = Dice(seed);
        let lengths: &[&[usize]] = match dice.below(4) {
            0 | 1 => &[&[1, 3, 16, 17, 63, 64, 100, 257, 1000, 5003]],
            2 => &[&[1, 2, 5, 19], &[1, 3, 16, 33, 70, 131, 300]],
            _ => &[&[1, 2, 3], &[1, 4, 7], &[2, 9, 32, 67, 100]],
        };
        let shape: Vec<usize> = lengths.iter().map(|lengths| dice.pick(lengths)).collect();
        let (count, may_fault) = (dice.below(7) as i32, dice.one_in(6));
        let fields = GRAIN.map(|(name, ty)| format!("{name}: {ty}")).join(", ");
        let mut writer = Writer {
            dice,
            style,
            text: format!("struct Grain {{ {fields} }}\n{PRELUDE}"),
            shape: shape.clone(),
            arrays: vec![],
            variables: vec![],
            labels: vec![],
            helpers: vec![],
            returns: None,
            may_fault,
            names: 0,
        };
        for _ in 0..writer.dice.below(3) {
            writer.helper();
        }
        writer.declare_arrays();
        writer.kernel();
        Case { seed, text: writer.text, shape, arrays: writer.arrays, count }
    }

    pub fn expect<T>(&self, result: weft::Result<T>) -> T {
        result.unwrap_or_else(|error| panic!("{self}\n{error}"))
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\nseed {}, over {:?}, count = {}", self.text, self.seed, self.shape, self.count)?;
        self.arrays.iter().try_for_each(|array| write!(f, ", {} {:?}", array.name, array.shape))
    }
}

impl Writer {
    pub fn line(&mut self, line: impl AsRef<str>) {
        writeln!(self.text, "{}", line.as_ref()).unwrap();
    }

    pub fn declare(&mut self, name: &str, ty: Ty, mutable: bool) {
        self.variables.push(Variable { name: name.into(), ty, len: None, mutable });
    }

    pub fn scalar(&mut self) -> Ty {
        Ty::Scalar(self.dice.pick(self.style.scalars()))
    }

    pub fn scalar_where(&mut self, test: impl Fn(Ty) -> bool) -> Ty {
        std::iter::repeat_with(|| self.scalar()).find(|&ty| test(ty)).unwrap()
    }

    pub fn any_type(&mut self) -> Ty {
        match self.dice.below(12) {
            0 => Ty::Grain,
            1 => Ty::Mat2,
            2 | 3 => Ty::Vector("f32", 2 + self.dice.below(3)),
            4 => Ty::Vector(self.dice.pick(&["i32", "u8", "i16", "u32"]), 2 + self.dice.below(4)),
            _ => self.scalar(),
        }
    }

    fn declare_arrays(&mut self) {
        let roles = [Role::Input, Role::Input, Role::Input, Role::Output, Role::Output, Role::Sums, Role::Peaks];
        for (index, role) in roles.into_iter().enumerate() {
            let ty = match role {
                Role::Peaks if self.dice.one_in(2) => continue,
                Role::Sums if self.dice.one_in(3) => Ty::Vector("i32", 2),
                Role::Sums | Role::Peaks => self.scalar_where(Ty::is_integer),
                _ => self.any_type(),
            };
            let shape = match role {
                Role::Output => self.shape.clone(),
                Role::Input if index == 0 => self.shape.clone(),
                Role::Input if index == 1 => self.shape.iter().map(|len| len + self.dice.below(3)).collect(),
                Role::Peaks => vec![1 + self.dice.below(9)],
                _ => (0..1 + self.dice.below(2)).map(|_| 1 + self.dice.below(40)).collect(),
            };
            let name = format!("a{index}");
            let value = self.noise(ty);
            self.line(format!("#[kernel] fn fill_{name}(array: &mut Array<{ty}>) {{ array[tid()] = {value}; }}"));
            self.arrays.push(Array { name, ty, shape, role });
        }
    }

    /// A value that differs from element to element, and is now and then an extreme one.
    fn noise(&mut self, ty: Ty) -> String {
        let Ty::Scalar(name) = ty else { return ty.build(|part| self.noise(part)) };
        let start = format!("let h = scramble(tid() as u32 + {}u32);", self.dice.bits() as u32);
        let value = match (name, self.style) {
            ("bool", _) => "h % 2 == 0".into(),
            (_, Style::Exact { .. }) if ty.is_float() => format!("((h as i32 % 128) as f32 * 0.25) as {ty}"),
            _ if ty.is_float() => format!(
                "(match h % 40 {{ 0 => f64::NAN, 1 => f64::INFINITY, 2 => -0.0, 3 => 1e-40, 4 => -3e9, 5 => 2e19, \
                 _ => h as i32 as f64 * 1e-8 }}) as {ty}"
            ),
            (_, Style::Exact { wide: false }) => format!("(h as i32 >> (h % 32)) as {ty}"),
            _ => format!(
                "match h % 16 {{ 0 => {ty}::MIN, 1 => {ty}::MAX, _ => ((h as i64 * 0x1234567899abcdef) >> (h % 61)) as {ty} }}"
            ),
        };
        format!("({{ {start} {value} }})")
    }

    fn helper(&mut self) {
        let ty = self.any_type();
        self.line(format!("fn helper{}(mut x: {ty}, n: i32) -> {ty} {{", self.helpers.len()));
        self.declare("x", ty, true);
        self.declare("n", I32, false);
        self.returns = Some(ty);
        (0..3).for_each(|_| self.statement(1));
        let result = self.expression(ty, 2);
        self.line(format!("{result}\n}}"));
        self.returns = None;
        self.variables.clear();
        self.helpers.push(ty);
    }

    fn kernel(&mut self) {
        let parameter = |array: &Array| {
            let rank = ["", "2", "3"][array.shape.len() - 1];
            let borrow = if array.role == Role::Input { "&" } else { "&mut " };
            format!("{}: {borrow}Array{rank}<{}>, ", array.name, array.ty)
        };
        self.line(format!(
            "#[kernel]\nfn random({}count: i32, scale: f32) {{",
            self.arrays.iter().map(parameter).collect::<String>()
        ));
        self.line(["let i = tid();", "let (i, j) = tid2();", "let (i, j, k) = tid3();"][self.shape.len() - 1]);
        for axis in &AXES[..self.shape.len()] {
            self.declare(axis, I32, false);
        }
        self.declare("count", I32, false);
        self.declare("scale", F32, false);
        (0..3).for_each(|_| self.binding());
        (0..4 + self.dice.below(6)).for_each(|_| self.statement(3));
        self.digest();
        self.line("}");
    }

    /// Lets every variable show in an output, so that little of the kernel is dead.
    fn digest(&mut self) {
        self.line("let mut digest = 0u32;");
        for variable in self.variables.clone().into_iter().filter(|variable| variable.mutable) {
            let (text, ty) = self.part_of(&variable, |ty| matches!(ty, Ty::Scalar(_))).unwrap();
            let text = if ty.is_float() { format!("({text} as f32 * 64.0) as i32") } else { text };
            self.line(format!("digest = digest * 31 + ({text} as u32);"));
        }
        let sums = self.array(Role::Sums);
        let (index, part) = (self.indices(&sums), if sums.ty.is_integer() { "" } else { ".y" });
        let ty = if sums.ty.is_integer() { sums.ty } else { I32 };
        self.line(format!("{}{index}{part} += scramble(digest) as {ty};", sums.name));
        for output in self.arrays.clone().iter().filter(|array| array.role == Role::Output) {
            self.assign_to(format!("{}{}", output.name, self.own_index()), output.ty);
        }
    }

    pub fn array(&mut self, role: Role) -> Array {
        let arrays: Vec<_> = self.arrays.iter().filter(|array| array.role == role).cloned().collect();
        self.dice.pick(&arrays)
    }

    pub fn own_index(&self) -> String {
        subscript(&AXES[..self.shape.len()].iter().map(|axis| axis.to_string()).collect::<Vec<_>>())
    }
}

pub fn subscript(indices: &[String]) -> String {
    match indices {
        [index] => format!("[{index}]"),
        _ => format!("[[{}]]", indices.join(", ")),
    }
}
