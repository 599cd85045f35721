//! Writes LLVM instructions as text. Nothing here knows about kernels.

use std::collections::BTreeSet;
use std::fmt::{self, Write};
use std::rc::Rc;

use crate::types::{Scalar, comma_separated};

/// An LLVM scalar type, or a vector of one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ty {
    kind: Kind,
    /// 0 for a scalar.
    pub lanes: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Kind {
    Integer(usize),
    Float(usize),
    Pointer,
}

impl Ty {
    pub const BOOL: Ty = Ty::integer(1);
    pub const I8: Ty = Ty::integer(8);
    pub const I32: Ty = Ty::integer(32);
    pub const I64: Ty = Ty::integer(64);
    pub const HALF: Ty = Ty { kind: Kind::Float(16), lanes: 0 };
    pub const POINTER: Ty = Ty { kind: Kind::Pointer, lanes: 0 };

    pub const fn integer(bits: usize) -> Ty {
        Ty { kind: Kind::Integer(bits), lanes: 0 }
    }

    /// The type in registers. An `f16` is held as its bits.
    pub fn of(scalar: Scalar) -> Ty {
        let bits = scalar.bits() as usize;
        Ty {
            kind: if matches!(scalar, Scalar::F32 | Scalar::F64) { Kind::Float(bits) } else { Kind::Integer(bits) },
            lanes: 0,
        }
    }

    pub fn in_memory(scalar: Scalar) -> Ty {
        if scalar == Scalar::Bool { Ty::I8 } else { Ty::of(scalar) }
    }

    pub fn with_lanes(self, lanes: usize) -> Ty {
        Ty { lanes, ..self }
    }

    pub fn element(self) -> Ty {
        self.with_lanes(0)
    }

    pub fn is_float(self) -> bool {
        matches!(self.kind, Kind::Float(_))
    }

    /// The size of one element in bits.
    pub fn bits(self) -> usize {
        match self.kind {
            Kind::Integer(bits) | Kind::Float(bits) => bits,
            Kind::Pointer => 64,
        }
    }

    /// The size of one element in bytes.
    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8)
    }

    /// As it is spelled in an intrinsic's name.
    pub fn suffix(self) -> String {
        let element = match self.kind {
            Kind::Integer(bits) => format!("i{bits}"),
            Kind::Float(bits) => format!("f{bits}"),
            Kind::Pointer => "p0".into(),
        };
        if self.lanes == 0 { element } else { format!("v{}{element}", self.lanes) }
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            _ if self.lanes > 0 => write!(f, "<{} x {}>", self.lanes, self.element()),
            Kind::Integer(bits) => write!(f, "i{bits}"),
            Kind::Float(16) => f.write_str("half"),
            Kind::Float(32) => f.write_str("float"),
            Kind::Float(_) => f.write_str("double"),
            Kind::Pointer => f.write_str("ptr"),
        }
    }
}

/// A register or a constant. It displays with its type.
#[derive(Clone, Debug)]
pub(super) struct Reg {
    pub ty: Ty,
    pub name: Rc<str>,
}

impl Reg {
    pub fn new(ty: Ty, name: impl Into<Rc<str>>) -> Reg {
        Reg { ty, name: name.into() }
    }

    pub fn constant(scalar: Scalar, bits: u64) -> Reg {
        Reg::from_bits(Ty::of(scalar), bits)
    }

    fn from_bits(ty: Ty, bits: u64) -> Reg {
        match ty.kind {
            Kind::Float(width) => Reg::new(ty, format!("bitcast (i{width} {bits} to {ty})")),
            _ => Reg::new(ty, bits.to_string()),
        }
    }

    pub fn null() -> Reg {
        Reg::new(Ty::POINTER, "null")
    }

    pub fn zero(ty: Ty) -> Reg {
        Reg::new(ty, "zeroinitializer")
    }

    /// A vector of the items, or the first if the type is a scalar.
    fn from_lanes(ty: Ty, item: impl Fn(usize) -> Reg) -> Reg {
        if ty.lanes == 0 { item(0) } else { Reg::new(ty, format!("<{}>", comma_separated((0..ty.lanes).map(item)))) }
    }

    pub fn integers(ty: Ty, number: impl Fn(usize) -> i64) -> Reg {
        Reg::from_lanes(ty, |lane| Reg::new(ty.element(), number(lane).to_string()))
    }

    pub fn integer(ty: Ty, number: i64) -> Reg {
        Reg::integers(ty, |_| number)
    }

    /// 0, `stride`, 2 `stride` and so on.
    pub fn ramp(ty: Ty, stride: i64) -> Reg {
        Reg::integers(ty, |lane| lane as i64 * stride)
    }

    /// The additive identity. For floats it is -0.0, which preserves even the sign of a zero.
    pub fn additive_identity(ty: Ty) -> Reg {
        if ty.is_float() { Reg::float(ty, -0.0) } else { Reg::zero(ty) }
    }

    pub fn float(ty: Ty, number: f64) -> Reg {
        let bits = if ty.bits() == 32 { Scalar::F32.round(number) } else { number.to_bits() };
        Reg::from_lanes(ty, |_| Reg::from_bits(ty.element(), bits))
    }
}

impl fmt::Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.ty, self.name)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Label(usize);

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "label %b{}", self.0)
    }
}

/// A stack slot, which LLVM turns into registers and phis.
#[derive(Clone)]
pub(super) struct Variable {
    pointer: Reg,
    ty: Ty,
}

/// A position in the code that has been written.
#[derive(Clone, Copy)]
pub(super) struct Mark(usize);

#[derive(Default)]
pub(super) struct Writer {
    pub declarations: BTreeSet<String>,
    /// The start of the entry block.
    pub allocas: String,
    pub code: String,
    /// How much of the scratch memory has been allocated.
    pub scratch_bytes: usize,
    names: usize,
}

impl Writer {
    pub fn line(&mut self, text: fmt::Arguments<'_>) {
        let _ = writeln!(self.code, "  {text}");
    }

    fn name(&mut self, ty: Ty) -> Reg {
        self.names += 1;
        Reg::new(ty, format!("%r{}", self.names))
    }

    pub fn assign(&mut self, ty: Ty, text: fmt::Arguments<'_>) -> Reg {
        let result = self.name(ty);
        self.line(format_args!("{} = {text}", result.name));
        result
    }

    pub fn binary(&mut self, op: &str, a: &Reg, b: &Reg) -> Reg {
        self.assign(a.ty, format_args!("{op} {a}, {}", b.name))
    }

    /// With an integer constant as the second operand.
    pub fn binary_with(&mut self, op: &str, a: &Reg, b: i64) -> Reg {
        self.binary(op, a, &Reg::integer(a.ty, b))
    }

    pub fn compare(&mut self, predicate: &str, a: &Reg, b: &Reg) -> Reg {
        let op = if a.ty.is_float() { "fcmp" } else { "icmp" };
        self.assign(Ty::BOOL.with_lanes(a.ty.lanes), format_args!("{op} {predicate} {a}, {}", b.name))
    }

    pub fn compare_with(&mut self, predicate: &str, a: &Reg, b: i64) -> Reg {
        self.compare(predicate, a, &Reg::integer(a.ty, b))
    }

    pub fn not(&mut self, a: &Reg) -> Reg {
        self.binary_with("xor", a, -1)
    }

    pub fn select(&mut self, condition: &Reg, a: &Reg, b: &Reg) -> Reg {
        self.assign(a.ty, format_args!("select {condition}, {a}, {b}"))
    }

    /// Converts each lane to the element type of `to`.
    pub fn convert(&mut self, op: &str, a: &Reg, to: Ty) -> Reg {
        let to = to.with_lanes(a.ty.lanes);
        if to == a.ty { a.clone() } else { self.assign(to, format_args!("{op} {a} to {to}")) }
    }

    pub fn call(&mut self, ty: Ty, function: &str, arguments: &[&Reg]) -> Reg {
        self.declare(&ty, function, arguments);
        self.assign(ty, format_args!("call {ty} @{function}({})", comma_separated(arguments)))
    }

    pub fn call_void(&mut self, function: &str, arguments: &[&Reg]) {
        self.declare(&"void", function, arguments);
        self.line(format_args!("call void @{function}({})", comma_separated(arguments)));
    }

    fn declare(&mut self, result: &dyn fmt::Display, function: &str, arguments: &[&Reg]) {
        let types = comma_separated(arguments.iter().map(|argument| argument.ty));
        self.declarations.insert(format!("declare {result} @{function}({types})\n"));
    }

    /// An intrinsic whose result has the type of its first argument.
    pub fn intrinsic(&mut self, name: &str, arguments: &[&Reg]) -> Reg {
        self.call(arguments[0].ty, &format!("llvm.{name}.{}", arguments[0].ty.suffix()), arguments)
    }

    pub fn splat(&mut self, scalar: &Reg, lanes: usize) -> Reg {
        let ty = scalar.ty.with_lanes(lanes);
        let first = self.assign(ty, format_args!("insertelement {ty} poison, {scalar}, i32 0"));
        self.assign(ty, format_args!("shufflevector {first}, {ty} poison, <{lanes} x i32> zeroinitializer"))
    }

    /// `first`, `first + stride` and so on.
    pub fn ramp_from(&mut self, first: &Reg, lanes: usize, stride: i64) -> Reg {
        let firsts = self.splat(first, lanes);
        if stride == 0 { firsts } else { self.binary("add", &firsts, &Reg::ramp(firsts.ty, stride)) }
    }

    pub fn reverse(&mut self, vector: &Reg) -> Reg {
        self.shuffle(vector, vector.ty.lanes, |lane| vector.ty.lanes - 1 - lane)
    }

    pub fn lane(&mut self, vector: &Reg, lane: &Reg) -> Reg {
        self.assign(vector.ty.element(), format_args!("extractelement {vector}, {lane}"))
    }

    /// A vector in which each lane is the lane of `source` that `pick` names.
    pub fn shuffle(&mut self, source: &Reg, lanes: usize, pick: impl Fn(usize) -> usize) -> Reg {
        let picks = Reg::integers(Ty::I32.with_lanes(lanes), |lane| pick(lane) as i64);
        self.assign(source.ty.with_lanes(lanes), format_args!("shufflevector {source}, {} poison, {picks}", source.ty))
    }

    /// Like `shuffle`, with two sources. The lanes of the second are numbered after those of the first.
    pub fn shuffle_two(&mut self, a: &Reg, b: &Reg, pick: impl Fn(usize) -> usize) -> Reg {
        let picks = Reg::integers(Ty::I32.with_lanes(a.ty.lanes), |lane| pick(lane) as i64);
        self.assign(a.ty, format_args!("shufflevector {a}, {b}, {picks}"))
    }

    /// Like `shuffle`, with any number of sources of that many lanes. They are merged in one by one.
    pub fn gather_lanes(&mut self, sources: &[Reg], lanes: usize, pick: impl Fn(usize) -> usize) -> Reg {
        let mut used = (0..sources.len()).filter(|source| (0..lanes).any(|lane| pick(lane) / lanes == *source));
        let mut result = self.shuffle(&sources[used.next().unwrap_or(0)], lanes, |lane| pick(lane) % lanes);
        for source in used {
            let from = |lane| if pick(lane) / lanes == source { lanes + pick(lane) % lanes } else { lane };
            result = self.shuffle_two(&result, &sources[source], from);
        }
        result
    }

    /// Concatenates vectors of one type. The last is repeated to pad their number to a power of two.
    pub fn concatenate(&mut self, mut parts: Vec<Reg>) -> Reg {
        while parts.len() > 1 {
            let joined = parts.chunks(2).map(|pair| {
                let ty = pair[0].ty.with_lanes(2 * pair[0].ty.lanes);
                let picks = Reg::ramp(Ty::I32.with_lanes(ty.lanes), 1);
                self.assign(ty, format_args!("shufflevector {}, {}, {picks}", pair[0], pair[pair.len() - 1]))
            });
            parts = joined.collect();
        }
        parts.swap_remove(0)
    }

    /// A bit for each lane, as an `i64`.
    pub fn mask_bits(&mut self, mask: &Reg) -> Reg {
        let ty = Ty::integer(mask.ty.lanes);
        let bits = self.assign(ty, format_args!("bitcast {mask} to {ty}"));
        self.convert("zext", &bits, Ty::I64)
    }

    pub fn any(&mut self, mask: &Reg) -> Reg {
        let bits = self.mask_bits(mask);
        self.compare_with("ne", &bits, 0)
    }

    /// `base` plus `index` times `bytes`. A vector of indices produces a vector of pointers.
    pub fn step(&mut self, base: &Reg, index: &Reg, bytes: usize) -> Reg {
        let ty = Ty::POINTER.with_lanes(base.ty.lanes.max(index.ty.lanes));
        self.assign(ty, format_args!("getelementptr [{bytes} x i8], {base}, {index}"))
    }

    pub fn offset(&mut self, base: &Reg, bytes: usize) -> Reg {
        if bytes == 0 { base.clone() } else { self.step(base, &Reg::integer(Ty::I64, bytes as i64), 1) }
    }

    /// Loads from one pointer, or from a vector of them. Lanes outside the mask are zero, and touch no memory.
    pub fn load(&mut self, ty: Ty, pointer: &Reg, mask: Option<&Reg>) -> Reg {
        let Some(mask) = mask else {
            return self.assign(ty, format_args!("load {ty}, {pointer}, align {}", ty.bytes()));
        };
        let kind = if pointer.ty.lanes > 0 { "gather" } else { "load" };
        let name = format!("llvm.masked.{kind}.{}.{}", ty.suffix(), pointer.ty.suffix());
        self.call(ty, &name, &[pointer, &Reg::integer(Ty::I32, ty.bytes() as i64), mask, &Reg::zero(ty)])
    }

    pub fn store(&mut self, value: &Reg, pointer: &Reg, mask: Option<&Reg>) {
        let Some(mask) = mask else {
            return self.line(format_args!("store {value}, {pointer}, align {}", value.ty.bytes()));
        };
        let kind = if pointer.ty.lanes > 0 { "scatter" } else { "store" };
        let name = format!("llvm.masked.{kind}.{}.{}", value.ty.suffix(), pointer.ty.suffix());
        self.call_void(&name, &[value, pointer, &Reg::integer(Ty::I32, value.ty.bytes() as i64), mask]);
    }

    /// A `bool` as the byte that memory holds.
    pub fn for_memory(&mut self, value: &Reg) -> Reg {
        if value.ty.element() == Ty::BOOL { self.convert("zext", value, Ty::I8) } else { value.clone() }
    }

    /// Converts a loaded value to its type in registers.
    pub fn for_register(&mut self, loaded: &Reg, scalar: Scalar) -> Reg {
        if scalar == Scalar::Bool {
            self.compare_with("ne", loaded, 0)
        } else {
            self.convert("bitcast", loaded, Ty::of(scalar))
        }
    }

    /// A value as a table in scratch memory stores it. A mask becomes 32-bit lanes, as in AVX2's registers.
    pub fn for_table(&mut self, value: &Reg) -> Reg {
        if value.ty.element() == Ty::BOOL { self.convert("sext", value, Ty::I32) } else { value.clone() }
    }

    /// The inverse of `for_table`, for a value of that type.
    pub fn for_use(&mut self, loaded: Reg, ty: Ty) -> Reg {
        if ty.element() == Ty::BOOL { self.compare_with("slt", &loaded, 0) } else { loaded }
    }

    /// Allocates scratch memory. Unlike with a `Variable`, LLVM leaves what is stored there in memory.
    pub fn scratch(&mut self, bytes: usize) -> usize {
        let start = self.scratch_bytes;
        self.scratch_bytes += bytes.next_multiple_of(64);
        start
    }

    pub fn in_scratch(&mut self, offset: usize) -> Reg {
        self.offset(&Reg::new(Ty::POINTER, "%scratch"), offset)
    }

    pub fn variable(&mut self, initial: &Reg) -> Variable {
        let variable = Variable { pointer: self.name(Ty::POINTER), ty: initial.ty };
        let _ = writeln!(self.allocas, "  {} = alloca {}", variable.pointer.name, variable.ty);
        self.set(&variable, initial);
        variable
    }

    pub fn mark(&self) -> Mark {
        Mark(self.code.len())
    }

    /// A variable that is initialised to a constant at an earlier point in the code. That invalidates any later mark.
    pub fn variable_from(&mut self, mark: Mark, constant: &Reg) -> Variable {
        let later = self.code.split_off(mark.0);
        let variable = self.variable(constant);
        self.code.push_str(&later);
        variable
    }

    pub fn get(&mut self, variable: &Variable) -> Reg {
        self.load(variable.ty, &variable.pointer, None)
    }

    pub fn set(&mut self, variable: &Variable, value: &Reg) {
        self.store(value, &variable.pointer, None);
    }

    pub fn labels<const N: usize>(&mut self) -> [Label; N] {
        std::array::from_fn(|_| {
            self.names += 1;
            Label(self.names)
        })
    }

    /// Starts a block. The previous one must have been terminated.
    pub fn start(&mut self, label: Label) {
        let _ = writeln!(self.code, "b{}:", label.0);
    }

    pub fn jump(&mut self, label: Label) {
        self.line(format_args!("br {label}"));
    }

    /// Ends the current block by falling into a new one.
    pub fn enter(&mut self, label: Label) {
        self.jump(label);
        self.start(label);
    }

    /// Jumps to `label` if the condition is true, and otherwise continues in a new block.
    pub fn jump_if(&mut self, condition: &Reg, label: Label) {
        let [next] = self.labels();
        self.line(format_args!("br {condition}, {label}, {next}"));
        self.start(next);
    }

    /// Like `jump_if`, for a jump that is usually taken.
    pub fn jump_likely(&mut self, condition: &Reg, label: Label) {
        let [next] = self.labels();
        self.line(format_args!("br {condition}, {label}, {next}, !prof !2"));
        self.start(next);
    }

    pub fn jump_unless(&mut self, condition: &Reg, label: Label) {
        let [next] = self.labels();
        self.line(format_args!("br {condition}, {next}, {label}"));
        self.start(next);
    }
}
