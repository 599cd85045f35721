//! Lowers one element-wise operation: the kernel compiler types it, and its text is spliced with its operands' into a
//! formula.

use std::sync::Arc;

use weft_kernels::{Argument, Location, Namespace, Scalar, Snippet, Type};

use super::builder::{Builder, invalid, with_help};
use super::convert::refuse;
use super::term::{Form, Node, Part, Piece, Term};
use crate::array::axes;
use crate::error::{Error, Result};
use crate::program::{I64, Shape};

/// A more deeply nested formula is stored first, so that it never reaches the kernel compiler's nesting limit.
pub(super) const DEEPEST_FORMULA: usize = 20;

/// An interpretation of a node's weakly typed operands, to try in type checking.
#[derive(Clone, Copy)]
enum Reading {
    /// The first is an `i64`, so that a method which floats have too, as in `n.max(2)`, gives an integer.
    WholeNumbers,
    AsTheyAre,
    /// Weakly typed integers are floats, as in `n.sqrt()`.
    Floats,
    /// A single float rounds to the float type that receives it.
    Rounded,
}

impl Reading {
    fn argument(self, term: &Term, is_first: bool) -> Argument {
        let weak_float = || Argument::Weak(term.ty.with_scalar(Scalar::F64));
        match self {
            Reading::WholeNumbers if is_first => Argument::Value(term.ty.clone()),
            Reading::Floats if term.is_weak => weak_float(),
            Reading::Rounded if term.is_single() && term.has_scalar(Scalar::is_float) => weak_float(),
            _ => term.argument(),
        }
    }
}

impl Builder<'_> {
    /// Types a node, and converts its operands to the types that they take in it.
    pub(super) fn apply(&mut self, node: Node, location: &Location) -> Result<Term> {
        if let Some(text) = node.operands().find(|term| term.ty == Type::String) {
            return Err(refuse(text, format!("`{}` uses a `String` as a number", location.text())));
        }
        let (node, ty, types) = self.resolve(node, location)?;
        if !ty.is_data() || ty == Type::unit() {
            return Err(invalid(format!("expected a value, but this has the type `{ty}`"), location));
        }
        let shape = common_shape(&node, location)?;
        self.settle_weak_locals(&node, &types, location);
        let is_wide = matches!(ty.scalar(), Some(Scalar::I64 | Scalar::U64 | Scalar::F64));
        let conditions = node.parts.iter().filter(|part| matches!(part, Part::Condition(_))).count();
        let is_typed = |part: &Part| matches!(part, Part::Operand(term) | Part::Whole(term, _) if !term.is_weak);
        let has_weak_operands =
            node.keeps_weak_type && node.operands().count() > conditions && !node.parts.iter().any(is_typed);
        let is_weak = has_weak_operands && is_wide;
        let recipe = (is_weak && conditions > 0 && shape.rank() > 0).then(|| Arc::new(node.clone()));
        let remainders = node.operands().flat_map(|term| term.remainders.clone());
        let remainders = remainders.filter(|_| is_weak && !ty.scalar().is_some_and(Scalar::is_float)).collect();
        let varies = node
            .parts
            .iter()
            .any(|part| matches!(part, Part::Operand(term) | Part::Condition(term) if term.shape.known().is_none()));
        let must_compare = varies && node.operands().filter(|term| !term.is_single()).count() > 1;

        let weak_locals = if is_weak { weak_locals_of(&node) } else { Vec::new() };
        let brackets = self.evaluation.namespace().filter(|_| has_names(&node)).map(Namespace::brackets);

        let mut pieces = Vec::new();
        let mut depth = 0;
        let mut arrays = Vec::new();
        let mut types = types.into_iter();
        for part in node.parts {
            match part {
                Part::Text(text) => pieces.push(Piece::Text(text)),
                Part::Whole(term, rank) => {
                    types.next();
                    let slot = self.store(&term)?;
                    pieces.push(Piece::Whole(self.whole(slot, location)?, rank));
                }
                Part::Operand(term) | Part::Condition(term) => {
                    let mut term = self.operand(term, types.next(), &shape)?;
                    if must_compare && !term.is_single() {
                        term = self.stored(term)?;
                        arrays.push(self.store(&term)?);
                    }
                    depth = depth.max(term.depth() + 2);
                    pieces.extend(term.pieces());
                }
            }
        }
        if arrays.len() > 1 {
            self.require_same_shape(arrays, location);
        }
        if let Some([open, close]) = brackets {
            pieces.insert(0, Piece::Text(open));
            pieces.push(Piece::Text(close));
            depth += 1;
        }
        let term = Term::new(ty, shape, Form::Formula(pieces, depth), location);
        // Such methods as `ilog2` and `count_ones` give a `u32` whatever they are called on.
        if has_weak_operands && !is_wide && term.ty.as_scalar().is_some_and(Scalar::is_integer) {
            return Ok(term.wrapped("", " as i64", I64).weak_if(true));
        }
        Ok(Term { remainders, recipe, weak_locals, ..term.weak_if(is_weak) })
    }

    /// Rebuilds a weakly typed array, such as `if x > 0.0 { 1.0 } else { 0.0 }`, from numbers of that scalar type.
    /// Converting it afterwards would first compute it in 64 bits, which many GPUs lack.
    pub(super) fn remake(&mut self, recipe: &Node, scalar: Scalar, location: &Location) -> Result<Term> {
        let mut node = recipe.clone();
        for part in &mut node.parts {
            if let Part::Operand(term) = part {
                *term = self.convert(term.clone(), &term.ty.with_scalar(scalar))?;
            }
        }
        self.apply(node, location)
    }

    /// Prepares an operand for a formula of that shape. A single value is computed and converted outside an array's
    /// kernel.
    fn operand(&mut self, mut term: Term, ty: Option<Type>, shape: &Shape) -> Result<Term> {
        if term.shape.has_one_element() && term.shape != *shape {
            term = self.single(term)?;
        }
        let ty = ty.unwrap_or_else(|| term.ty.clone());
        term = match ty {
            Type::Scalar(scalar) if self.guarded && shape.rank() == 0 => self.convert_lazily(term, scalar)?,
            _ => self.convert(term, &ty)?,
        };
        let is_too_deep = term.depth() > DEEPEST_FORMULA && !self.guarded;
        if is_too_deep || term.is_single() && shape.rank() > 0 { self.stored(term) } else { Ok(term) }
    }

    /// Type-checks a node. Returns the form that was accepted, its type, and its operands' types. A list is tried as a
    /// vector or a matrix, then as a `[T; N]`, then as a complex number, and last as an array.
    fn resolve(&mut self, node: Node, location: &Location) -> Result<(Node, Type, Vec<Type>)> {
        let error = match self.type_node(&node, location) {
            Ok((ty, types)) => return Ok((node, ty, types)),
            Err(error) => error,
        };
        if node.operands().any(|term| !term.items.is_empty()) {
            let mut spelt = Node { parts: Vec::new(), ..node };
            for part in node.parts.iter().cloned() {
                if let Part::Operand(term) = part { spelt.spell_out(term) } else { spelt.parts.push(part) }
            }
            if let Ok((ty, types)) = self.type_node(&spelt, location) {
                return Ok((spelt, ty, types));
            }
        }
        if node.operands().any(|term| matches!(term.ty, Type::Complex(_))) {
            let complex = self.with_complex_operands(node.clone())?;
            if let Ok((ty, types)) = self.type_node(&complex, location) {
                return Ok((complex, ty, types));
            }
        }
        let is_array = |list: &Term| {
            let dims: Vec<usize> = axes(&list.ty).collect();
            let element = |other: &Term| Some(other.ty.with_scalar(list.ty.scalar()?));
            let matches = |other: &&Term| {
                let full = other.shape.known().map(|shape| shape.iter().copied().chain(axes(&other.ty)));
                !other.is_single() && full.is_some_and(|full| full.eq(dims.iter().copied()))
            };
            node.operands().find(matches).and_then(element).filter(|_| list.is_list())
        };
        let mut spread = node.clone();
        for part in &mut spread.parts {
            if let Part::Operand(list) = part
                && let Some(element) = is_array(list)
            {
                *list = self.convert(list.clone(), &element)?.weak_if(list.is_weak);
            }
        }
        let (ty, types) = self.type_node(&spread, location).map_err(|_| error)?;
        Ok((spread, ty, types))
    }

    /// Converts each `[re, im]` operand to a complex number, and each real one too if a condition chooses between them.
    fn with_complex_operands(&mut self, mut node: Node) -> Result<Node> {
        let chooses = node.parts.iter().any(|part| matches!(part, Part::Condition(_)));
        for part in &mut node.parts {
            let Part::Operand(term) = part else { continue };
            let scalar = match term.ty {
                Type::Vector(scalar, 2) if term.is_list() => scalar,
                Type::Scalar(scalar) if chooses => scalar,
                _ => continue,
            };
            if scalar.is_float() || term.is_weak {
                let ty = Type::Complex(if term.is_weak { Scalar::F64 } else { scalar });
                *term = self.convert(term.clone(), &ty)?.weak_if(term.is_weak);
            }
        }
        Ok(node)
    }

    /// The type that a node would have, which may be `()`.
    pub(super) fn type_in_formula(&mut self, node: &Node, location: &Location) -> Result<Type> {
        self.resolve(node.clone(), location).map(|(_, ty, _)| ty)
    }

    /// Infers the types of a procedure's weakly typed locals from how this node uses them. An unconstrained weak
    /// operand comes out as 64 bits wide, so that result counts only if 32 bits would not type-check.
    fn settle_weak_locals(&mut self, node: &Node, types: &[Type], location: &Location) {
        let is_weak = |term: &Term| term.is_weak && !term.weak_locals.is_empty();
        if !node.operands().any(is_weak) {
            return;
        }
        let mut narrowed = node.clone();
        for part in &mut narrowed.parts {
            if let Part::Operand(term) | Part::Condition(term) = part
                && let Some(scalar) = term.ty.scalar().filter(|_| is_weak(term))
            {
                term.ty = term.ty.with_scalar(if scalar.is_float() { Scalar::F32 } else { Scalar::I32 });
                term.is_weak = false;
            }
        }
        let must_be_wide = self.type_by_readings(&narrowed, &[Reading::AsTheyAre, Reading::Floats], location).is_err();
        for (term, ty) in
            node.operands().zip(types).filter(|(term, ty)| must_be_wide || term.ty.scalar() != ty.scalar())
        {
            self.evaluation.learn_type(term, ty.scalar());
        }
    }

    fn type_node(&self, node: &Node, location: &Location) -> Result<(Type, Vec<Type>)> {
        let is_whole = |term: &Term| term.is_weak && term.has_scalar(Scalar::is_integer);
        let readings = [Reading::WholeNumbers, Reading::AsTheyAre, Reading::Floats, Reading::Rounded];
        let first = usize::from(!(node.keeps_weak_type && node.operands().all(is_whole)));
        self.type_by_readings(node, &readings[first..], location)
    }

    fn type_by_readings(&self, node: &Node, readings: &[Reading], location: &Location) -> Result<(Type, Vec<Type>)> {
        let mut text = String::new();
        let mut names = Vec::new();
        for part in &node.parts {
            match part {
                Part::Text(part) => text.push_str(part),
                _ => {
                    names.push(format!("_p{}", names.len()));
                    text.extend(names.last().map(String::as_str));
                }
            }
        }
        let snippet = Snippet::new(text, location.clone());
        let mut tried = Vec::new();
        let mut first_error = None;
        for reading in readings {
            let mut is_first = true;
            let arguments = node.parts.iter().filter_map(|part| match part {
                Part::Text(_) => None,
                Part::Operand(term) | Part::Condition(term) => {
                    Some(reading.argument(term, std::mem::take(&mut is_first)))
                }
                Part::Whole(term, rank) => Some(Argument::Array(term.ty.clone(), *rank)),
            });
            let operands: Vec<_> = names.iter().map(String::as_str).zip(arguments).collect();
            if !tried.contains(&operands) {
                match self.scope.compiler.type_of(self.namespace(), &snippet, &operands) {
                    Ok(types) => return Ok(types),
                    Err(error) => first_error.get_or_insert(error),
                };
                tried.push(operands);
            }
        }
        let mut error = first_error.expect("the first reading is always tried");
        for (name, term) in names.iter().zip(node.operands().collect::<Vec<_>>()).rev() {
            error.message = error.message.replace(name, term.location.text());
        }
        Err(Error::invalid(error))
    }
}

fn weak_locals_of(node: &Node) -> Vec<usize> {
    let operands = node.parts.iter().filter_map(|part| if let Part::Operand(term) = part { Some(term) } else { None });
    let mut locals: Vec<usize> = operands.flat_map(|term| term.weak_locals.iter().copied()).collect();
    locals.sort_unstable();
    locals.dedup();
    locals
}

/// Whether its text may mean something else in another namespace.
fn has_names(node: &Node) -> bool {
    node.parts.iter().any(|part| matches!(part, Part::Text(text) if text.contains(char::is_alphabetic)))
}

/// The shape of a node's result. Its arrays must have the same shape, except that one with a single element is
/// broadcast.
fn common_shape(node: &Node, location: &Location) -> Result<Shape> {
    let mut common = Shape::SINGLE;
    for part in &node.parts {
        let (Part::Operand(Term { shape, .. }) | Part::Condition(Term { shape, .. })) = part else { continue };
        common = match (common, shape) {
            (common, _) if shape.has_one_element() && (shape.rank() <= common.rank() || !common.has_one_element()) => {
                common
            }
            (common, _) if common.has_one_element() || common == *shape => shape.clone(),
            (Shape::Varying(rank), Shape::Known(_)) if rank == shape.rank() => shape.clone(),
            (common, Shape::Varying(rank)) if *rank == common.rank() => common,
            (common, _) => {
                let message = match common.known().zip(shape.known()) {
                    Some((first, second)) => format!("the shapes {first:?} and {second:?} differ"),
                    None => format!("one array has {} axes, and another {}", common.rank(), shape.rank()),
                };
                return Err(with_help(invalid(message, location), "element by element, arrays must have one shape"));
            }
        };
    }
    Ok(common)
}
