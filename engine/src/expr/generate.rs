//! Generates kernels from formulas.
//!
//! Generated names start with `_`, and types are generic parameters, so that neither clashes with the user's items.
//! Each kernel calls `tid` once, before the user's text. The compiler refuses a second call, so an expression cannot
//! use it.

use std::fmt::Write;

use weft_kernels::{Location, Namespace, Scalar, Type};

use super::builder::{Builder, invalid};
use super::compiler::Param;
use super::term::{Form, Piece, Term};
use crate::device::{Launch, Role};
use crate::error::Result;
use crate::ops;
use crate::program::{Extent, ExtentSource, Kind, Launches, Shape, Slot};

/// The parameters of a kernel that is being generated. The first, `_out`, is the output.
pub(super) struct Signature {
    params: Vec<Param>,
}

impl Signature {
    pub fn new(builder: &Builder, output: Slot, rank: u8) -> Signature {
        let ty = builder.slots[output].ty.clone();
        Signature { params: vec![Param { name: "_out".to_owned(), slot: output, ty, rank }] }
    }

    /// Gives the output the user's name for it, so that a fault's message can use that.
    pub fn name_output(&mut self, builder: &Builder) -> String {
        let output = &mut self.params[0];
        own_name(builder, output.slot).into_iter().for_each(|name| name.clone_into(&mut output.name));
        output.name.clone()
    }

    /// The name of the parameter through which the kernel sees a slot with that rank.
    pub fn bind(&mut self, builder: &Builder, slot: Slot, rank: u8) -> String {
        self.bind_as(builder, slot, rank, None)
    }

    fn bind_as(&mut self, builder: &Builder, slot: Slot, rank: u8, name: Option<&str>) -> String {
        if let Some(param) = self.params.iter().find(|param| (param.slot, param.rank) == (slot, rank)) {
            return param.name.clone();
        }
        let name = name.filter(|name| self.params.iter().all(|param| param.name != *name));
        let name = name.map_or_else(|| format!("_in{}", self.params.len()), str::to_owned);
        self.params.push(Param { name: name.clone(), slot, ty: builder.slots[slot].ty.clone(), rank });
        name
    }

    /// Statements that load the elements at position `_i` once each, and an expression over them for each formula.
    pub fn render(&mut self, builder: &Builder, formulas: &[Vec<Piece>]) -> (String, Vec<String>) {
        // An index out of bounds should be reported with the array's own name.
        for piece in formulas.iter().flatten() {
            if let Piece::Whole(slot, rank) = *piece {
                self.bind_as(builder, slot, rank, own_name(builder, slot));
            }
        }
        let mut loads = String::new();
        let mut loaded = Vec::new();
        let mut render = |piece: &Piece| match *piece {
            Piece::Text(ref text) => text.clone(),
            Piece::Like(_) => String::new(),
            Piece::Position => "_i".to_owned(),
            Piece::Whole(slot, rank) => self.bind(builder, slot, rank),
            Piece::Single(slot) if slot != self.params[0].slot => {
                literal(builder, slot).unwrap_or_else(|| self.bind(builder, slot, 0))
            }
            Piece::Element(slot) | Piece::Single(slot) => {
                let index = loaded.iter().position(|&other| other == slot).unwrap_or(loaded.len());
                if index == loaded.len() {
                    loaded.push(slot);
                    let _ = write!(loads, "let _e{index} = {}[_i]; ", self.bind(builder, slot, 1));
                }
                format!("_e{index}")
            }
        };
        let texts = formulas.iter().map(|pieces| pieces.iter().map(&mut render).collect()).collect();
        (loads, texts)
    }

    pub fn finish(
        self,
        builder: &Builder,
        name: &str,
        body: &str,
        fast_math: bool,
        location: &Location,
    ) -> Result<Launch> {
        let generics: Vec<String> = (0..self.params.len()).map(|index| format!("_T{index}")).collect();
        let params = self.params.iter().zip(&generics).enumerate().map(|(index, (Param { name, rank, .. }, ty))| {
            let access = if index == 0 { "&mut " } else { "&" };
            match rank {
                0 => format!("{name}: {ty}"),
                1 => format!("{name}: {access}Array<{ty}>"),
                _ => format!("{name}: {access}Array{rank}<{ty}>"),
            }
        });
        let text =
            format!("fn {name}<{}>({}) {{\n{body}\n}}", generics.join(", "), params.collect::<Vec<_>>().join(", "));
        let kernel = builder.scope.compiler.compile(text, &self.params, fast_math, location)?;
        Ok(Launch { kernel, arguments: self.params.iter().map(|param| param.slot).collect(), role: Role::Expression })
    }
}

/// The user's name for an array, if a kernel can use it without shadowing anything.
fn own_name<'a>(builder: &'a Builder, slot: Slot) -> Option<&'a str> {
    let variable = || Some(builder.scope.names.variables.get(builder.slots[slot].variable()?)?.name.as_str());
    let name = builder.evaluation.array_names.get(&slot).map(|name| &**name).or_else(variable)?;
    let program = &builder.scope.compiler.program;
    let is_defined =
        builder.evaluation.namespaces().chain([Namespace::ROOT]).any(|namespace| program.defines(namespace, name));
    (name.starts_with(char::is_alphabetic) && !name.contains('.') && !is_defined).then_some(name)
}

/// A number that the user wrote, as a literal in the kernel's text, where the compiler can fold it.
fn literal(builder: &Builder, slot: Slot) -> Option<String> {
    let buffer = builder.value_of(slot).filter(|_| builder.literals.contains(&slot))?;
    let scalar = buffer.ty().as_scalar()?;
    let bits = scalar.read(buffer.bytes());
    match scalar {
        Scalar::Bool => Some((bits != 0).to_string()),
        _ if scalar.is_integer() => Some(format!("({}{scalar})", scalar.to_integer(bits))),
        _ if !scalar.to_f64(bits).is_finite() => None,
        Scalar::F32 => Some(format!("({:?}f32)", f32::from_bits(bits as u32))),
        Scalar::F64 => Some(format!("({:?}f64)", f64::from_bits(bits))),
        _ => None,
    }
}

impl Builder<'_> {
    /// Computes a term, unless it is already stored, and returns the slot that holds it.
    pub fn store(&mut self, term: &Term) -> Result<Slot> {
        if let Form::Stored(slot) = term.form { Ok(slot) } else { self.copy(term) }
    }

    /// Like `store`, but returns a term.
    pub fn stored(&mut self, term: Term) -> Result<Term> {
        Ok(Term { form: Form::Stored(self.store(&term)?), ..term })
    }

    /// Fills `output` with the single value in `source`, by a `Copy` operation.
    pub fn fill(&mut self, output: Slot, source: Slot, location: &Location) {
        self.emit(Kind::call(ops::Copy, vec![source], vec![output]), location);
    }

    /// Computes a term into a new temporary.
    pub fn copy(&mut self, term: &Term) -> Result<Slot> {
        let output = self.temporary_in(&term.ty, &term.shape, self.slab_of(term), &term.location)?;
        if term.shape.known().is_none() {
            let inputs = vec![self.shape_source(term)?];
            self.emit(Kind::call(ops::Resize::Like, inputs, vec![output]), &term.location);
        }
        let write = self.write(term, output, &term.shape)?;
        self.compute(write, &term.location)?;
        Ok(output)
    }

    /// A slot with the term's shape. If that varies, all the arrays in the formula share it.
    pub(super) fn shape_source(&self, term: &Term) -> Result<Slot> {
        let found = term.pieces().iter().find_map(Piece::shape_source);
        found.ok_or_else(|| invalid("expected an array", &term.location))
    }

    /// The instruction that writes a term to every element of `output`, which has its type and that shape.
    pub(super) fn write(&mut self, term: &Term, output: Slot, shape: &Shape) -> Result<Kind> {
        let location = term.location.clone();
        if let Some(slab) = self.slab(output).cloned() {
            return self.write_owned(term, output, slab);
        } else if self.slab_of(term).is_some() {
            let part = self.store(term)?;
            let whole = Form::Stored(self.copied_whole(part, &location)?);
            return self.write(&Term { form: whole, ..term.clone() }, output, shape);
        }
        // On a GPU, copy a single value by a launch, so that it stays there.
        if let Form::Stored(slot) = term.form
            && (term.ty == Type::String || shape.rank() == 0 && !self.scope.device.is_gpu())
        {
            return Ok(Kind::call(ops::Copy, vec![slot], vec![output]));
        }
        let mut signature = Signature::new(self, output, 1);
        let (loads, texts) = signature.render(self, &[term.pieces()]);
        let body = format!("let _i = std::tid(); {loads}_out[_i] = {};", texts[0]);
        let launch =
            signature.finish(self, "expression", &body, self.scope.fast_math && !term.is_single(), &location)?;
        let extent = match shape {
            Shape::Known(_) => Extent::Fixed(vec![self.slots[output].len()]),
            Shape::Varying(_) => Extent::Varying { source: ExtentSource::LengthOf(output), rank: 1 },
        };
        Ok(Kind::Launch(Launches {
            is_copy: matches!(term.form, Form::Stored(_)),
            ..Launches::new(launch, extent, None)
        }))
    }
}
