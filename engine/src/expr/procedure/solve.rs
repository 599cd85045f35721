//! Calls of `solve`: it checks the arguments, and calls the procedures in `kernels/std/solvers` with them.

use std::sync::Arc;

use weft_kernels::syntax::ast::{Expr, ExprKind};
use weft_kernels::syntax::parse_expression;
use weft_kernels::{Location, Namespace, Scalar, Snippet, Type, nearest};

use crate::array::{Buffer, axes, floats};
use crate::error::{Error, Result};
use crate::expr::builder::{Builder, invalid, with_help};
use crate::expr::evaluation::object::{Flow, Object, Operand, Surroundings};
use crate::expr::names::quoted;
use crate::expr::sparse::SparseTerm;
use crate::expr::term::{Node, Term};
use crate::expr::walk::as_name;
use crate::program::{Instruction, Kind, Label, walk_mut};

const KEYS: [&str; 8] =
    ["method", "precondition", "tolerance", "iterations", "guess", "fixed", "restart", "near_null_space"];
const METHODS: [&str; 4] = ["cg", "bicgstab", "gmres", "direct"];
const PRECONDITIONERS: [&str; 3] = ["jacobi", "multigrid", "none"];
/// How the paths of the library's files start.
const LIBRARY: &str = "std/solvers";
/// Text for a preconditioner and its transpose.
const NO_PRECONDITIONER: &str = "|r| r, |r| r";

/// By default GMRES keeps a basis of about this many floats, in a number of arrays within these bounds.
const BASIS_FLOATS: usize = 1 << 18;
const DEFAULT_RESTARTS: [usize; 2] = [30, 200];
const LONGEST_RESTART: usize = 2000;

/// The named arguments of a call.
struct Named<'e>(Vec<(&'e str, Operand)>);

impl Named<'_> {
    fn get(&self, key: &str) -> Option<&Operand> {
        self.0.iter().find(|(given, _)| *given == key).map(|(_, operand)| operand)
    }
}

/// The names that the text of the library's call can use.
type Bindings = Vec<(Arc<str>, Object)>;

impl Builder<'_> {
    pub(super) fn solve(&mut self, arguments: &[Expr], location: &Location) -> Flow<Object> {
        let (positional, named) = self.solve_arguments(arguments)?;
        let start = self.code.len();
        let (a, b) = match &positional[..] {
            [a, b] if matches!(a.value, Object::Function(_)) => (a.value.clone(), self.right_side_of_closure(a, b)?),
            [a, b] if let Some(matrix) = self.sparse_of(&a.value, &a.location)? => {
                self.matrix_system(matrix, b, location)?
            }
            _ => return Ok(Object::Value(self.solve_as_method(&positional, &named, location)?)),
        };
        let is_matrix = !matches!(a, Object::Function(_));
        let mut bindings: Bindings = vec![("a".into(), a), ("b".into(), Object::Value(b.clone()))];
        self.bind_unknowns(&named, &b, &mut bindings)?;

        let method = self.choice(named.get("method"), &METHODS, "method")?.unwrap_or("cg");
        if let Some(given) = named.get("method").filter(|_| method == "direct" && !is_matrix) {
            return Err(needs_matrix("the method \"direct\"", &given.location).into());
        }
        let needs_symmetry = method == "cg";
        let goal = self.goal(&named, &b, needs_symmetry, &mut bindings)?;
        let round = self.method_text(method, &named, &b)?;
        let preconditioner = match named.get("precondition") {
            None if is_matrix => "jacobi",
            None => "none",
            Some(given @ Operand { value: Object::Function(_), .. }) => {
                self.check_closure(given, "the preconditioner", &b)?;
                bindings.push(("m".into(), given.value.clone()));
                "closure"
            }
            Some(given) => match self.choice(Some(given), &PRECONDITIONERS, "preconditioner")?.unwrap_or("none") {
                name if name != "none" && !is_matrix => {
                    return Err(needs_matrix(&format!("the preconditioner \"{name}\""), &given.location).into());
                }
                name => name,
            },
        };
        if let Some(given) = named.get("near_null_space").filter(|_| preconditioner != "multigrid") {
            return Err(invalid("only \"multigrid\" takes `near_null_space`", &given.location).into());
        }
        let modes = self.near_null_space(named.get("near_null_space"), &bindings[0].1, location)?;
        bindings.push(("modes".into(), Object::Value(modes)));
        let m = match preconditioner {
            "closure" if needs_symmetry => "m, m",
            "closure" => "m, |r| intrinsic::pull_back(m, r, r)",
            _ => NO_PRECONDITIONER,
        };
        let (procedure, arguments) = match (method, preconditioner) {
            ("direct", _) => ("solve_directly", "modes".to_owned()),
            (_, "multigrid") => ("solve_with_multigrid", format!("{round}, {needs_symmetry}, modes")),
            _ if is_matrix => ("solve_matrix", format!("{round}, {}, {m}", preconditioner == "jacobi")),
            _ => ("solve_closure", format!("{round}, {needs_symmetry}, {m}")),
        };
        let text = format!("solvers::{procedure}(a, b, guess, fixed, has_values, {arguments}, {goal})");
        let solution = self.call_library(text, bindings, location)?;
        self.claim_instructions(start, location);
        Ok(solution)
    }

    fn solve_arguments<'e>(&mut self, arguments: &'e [Expr]) -> Flow<(Vec<Operand>, Named<'e>)> {
        let mut keys: Vec<&str> = Vec::new();
        let mut values = Vec::new();
        for argument in arguments {
            let ExprKind::Assign(None, key, value) = &argument.kind else {
                if !keys.is_empty() {
                    return Err(invalid("named arguments come last", &self.evaluation.locate(argument.span)).into());
                }
                values.push(argument);
                continue;
            };
            let place = self.evaluation.locate(key.span);
            match as_name(key).filter(|name| KEYS.contains(name)) {
                Some(name) if keys.contains(&name) => {
                    return Err(invalid(format!("`{name}` is given twice"), &place).into());
                }
                Some(name) => keys.push(name),
                None => return Err(unknown("argument", place.text(), &KEYS, &place).into()),
            }
            values.push(value);
        }
        let mut positional = self.operands(values)?;
        let named = positional.split_off(arguments.len() - keys.len());
        Ok((positional, Named(keys.into_iter().zip(named).collect())))
    }

    /// Like any method, one that is called `solve` can be written as a function, and applies element by element.
    fn solve_as_method(&mut self, positional: &[Operand], named: &Named, location: &Location) -> Result<Term> {
        let refusal = || {
            let message = match positional {
                [a, _] => format!("`solve` takes a `Sparse` or a closure first, and this is {}", a.value.summary()),
                _ => format!("`solve` takes 2 arguments before its named ones, not {}", positional.len()),
            };
            with_help(invalid(message, location), "write `solve(stiffness, load)`, or `solve(|x| apply(x), load)`")
        };
        if positional.is_empty() || !named.0.is_empty() {
            return Err(refusal());
        }
        let terms = positional.iter().map(|operand| self.operand_term(operand)).collect::<Result<Vec<_>>>();
        let mut texts = vec![", "; positional.len() + 1];
        texts[..2].copy_from_slice(&["", ".solve("]);
        texts[positional.len()] = if positional.len() == 1 { ".solve()" } else { ")" };
        terms.and_then(|terms| self.apply(Node::between(&texts, terms), location)).map_err(|_| refusal())
    }

    /// One that is weakly typed takes the type that the operator gives it.
    fn right_side_of_closure(&mut self, a: &Operand, b: &Operand) -> Result<Term> {
        let mut b = self.operand_term(b).and_then(|term| self.spread_list(term))?;
        if b.plain && !b.is_single() {
            let floats = self.convert(b.clone(), &b.ty.with_scalar(Scalar::F64))?.plain_if(true);
            let image = self.try_closure(&a.value, &floats, &a.location)?;
            b = self.convert(b.clone(), &b.ty.with_scalar(image.ty.scalar().unwrap_or(Scalar::F64)))?;
        }
        let b = self.right_side(b)?;
        self.check_closure(a, "the operator", &b).map(|()| b)
    }

    /// The matrix and the right side. Whichever is weakly typed takes the other's type.
    fn matrix_system(&mut self, mut matrix: SparseTerm, b: &Operand, location: &Location) -> Result<(Object, Term)> {
        let mut b = self.operand_term(b)?;
        let scalar = if matrix.values.plain && !b.plain { &b.ty } else { &matrix.values.ty }.scalar();
        let scalar = scalar.filter(|scalar| scalar.is_float()).unwrap_or(Scalar::F64);
        let block = matrix.values.ty.with_scalar(scalar);
        let element = if let Type::Matrix(_, rows, _) = block { Type::Vector(scalar, rows) } else { block.clone() };
        if b.plain || b.is_list() {
            b = self.convert(b, &element)?;
        }
        let b = self.right_side(b)?;
        if b.shape.rank() != 1 || b.ty != element && b.ty.scalar() != block.as_scalar() {
            let error =
                invalid(format!("the matrix is {}, and the right side {}", matrix.summary(), b.summary()), &b.place);
            return Err(with_help(error, format!("give an array of `{element}` with one axis")));
        }
        let slot = self.store(&b)?;
        self.refuse_sharded(slot, "a solve with a `Sparse`", &b.place)?;
        matrix = self.convert_sparse(matrix, &block)?;
        let length = self.length(&b, None, location)?;
        let not_square =
            |rows, columns| format!("`solve` takes a square matrix, and this has {rows} rows and {columns} columns");
        let other_length = |rows, length| format!("the matrix has {rows} rows, and the right side {length} elements");
        self.require_same_count([&matrix.height, &matrix.width], not_square, location)?;
        self.require_same_count([&matrix.height, &length], other_length, location)?;
        Ok((matrix.into(), b))
    }

    fn right_side(&mut self, b: Term) -> Result<Term> {
        let is_wide_float = |scalar: Scalar| matches!(scalar, Scalar::F32 | Scalar::F64);
        if b.is_single() || !matches!(b.ty, Type::Scalar(scalar) | Type::Vector(scalar, _) if is_wide_float(scalar)) {
            let error = invalid(format!("the right side is {}", b.summary()), &b.place);
            return Err(with_help(error, "give an array of `f32` or `f64`, or of vectors of those"));
        }
        self.stored(b)
    }

    /// What a closure would give. No instruction is added.
    fn try_closure(&mut self, closure: &Object, argument: &Term, location: &Location) -> Result<Term> {
        let facts = self.evaluation.facts.clone();
        let lowered = self.nested(|builder| builder.call_on_terms(closure, [argument.clone()], location));
        self.evaluation.facts = facts;
        lowered?.0.ok_or_else(|| invalid("this never gives a value", location))
    }

    fn check_closure(&mut self, Operand { value, location, .. }: &Operand, what: &str, b: &Term) -> Result<()> {
        let image = self.try_closure(value, b, location)?;
        if image.ty == b.ty && may_have_shape_of(&image, b) {
            return Ok(());
        }
        let error = invalid(format!("{what} gives {} for {}", image.summary(), b.summary()), location);
        Err(with_help(error, "it must give an array of the right side's type and shape"))
    }

    /// Binds `guess`, `fixed` and `has_values`.
    fn bind_unknowns(&mut self, named: &Named, b: &Term, bindings: &mut Bindings) -> Result<()> {
        let guess = self.for_each_unknown(named, "guess", &b.ty, b)?;
        let by_component = b.ty.with_scalar(Scalar::Bool);
        let is_by_component = named
            .get("fixed")
            .is_some_and(|it| matches!(&it.value, Object::Value(it) if it.ty == by_component && !it.is_list()));
        let fixed =
            self.for_each_unknown(named, "fixed", if is_by_component { &by_component } else { &Type::BOOL }, b)?;
        let has_values = Buffer::of_value(named.get("guess").is_some() && named.get("fixed").is_some())?;
        let has_values = self.constant(has_values, &b.place);
        let terms = [("guess", guess), ("fixed", fixed), ("has_values", has_values)];
        bindings.extend(terms.map(|(name, term)| (name.into(), Object::Value(term))));
        Ok(())
    }

    /// An argument with an element for each of `b`'s, or one for all. By default that is zero.
    fn for_each_unknown(&mut self, named: &Named, key: &str, ty: &Type, b: &Term) -> Result<Term> {
        let Some(operand) = named.get(key) else { return Ok(self.constant(Buffer::zeros(ty.clone(), &[])?, &b.place)) };
        let given = self.operand_term(operand)?;
        let converted = self.convert(given.clone(), ty).ok();
        converted.filter(|term| term.is_single() || may_have_shape_of(term, b)).ok_or_else(|| {
            let error = invalid(
                format!("`{key}` is {}, and the right side {}", given.summary(), b.summary()),
                &operand.location,
            );
            with_help(error, format!("give it a `{ty}` for each element of the right side"))
        })
    }

    /// Text for the library's `Goal`.
    fn goal(&mut self, named: &Named, b: &Term, needs_symmetry: bool, bindings: &mut Bindings) -> Result<String> {
        let float = Type::Scalar(b.ty.scalar().unwrap_or(Scalar::F64));
        let unknowns = format!("b.len() * {}", b.ty.leaf_count());
        let mut text = format!("solvers::progress::Goal::<{float}>::new({unknowns}, {needs_symmetry})");
        for (key, ty, setter) in [("tolerance", float, "with_tolerance"), ("iterations", Type::I32, "with_limit")] {
            let Some(operand) = named.get(key) else { continue };
            let slot = self.operand_term(operand).and_then(|term| self.store_as(term, &ty))?;
            let is_in_range = |value: &Buffer| match value.as_slice::<i32>() {
                Ok(count) => count[0] >= 0,
                Err(_) => floats(value)[0] >= 0.0,
            };
            if let Some(value) = self.value_of(slot).filter(|value| !is_in_range(value)) {
                return Err(invalid(format!("`{key}` must be 0 or more, and this is {value}"), &operand.location));
            }
            bindings.push((key.into(), Object::Value(self.term_of(slot, &operand.location))));
            text = format!("{text}.{setter}({key})");
        }
        Ok(text)
    }

    /// Text for a procedure of the library's that runs one round.
    fn method_text(&mut self, method: &str, named: &Named, b: &Term) -> Result<String> {
        let unknowns = b.shape.known().map(|dims| dims.iter().copied().chain(axes(&b.ty)).product::<usize>().max(1));
        let [shortest, longest] = DEFAULT_RESTARTS;
        let restart = match named.get("restart") {
            Some(given) if method != "gmres" => return Err(invalid("only \"gmres\" takes `restart`", &given.location)),
            Some(given) => match self.operand_term(given).and_then(|term| self.constant_count(term, "`restart`"))? {
                restart @ 1..=LONGEST_RESTART => restart,
                _ => return Err(invalid(format!("`restart` must be from 1 to {LONGEST_RESTART}"), &given.location)),
            },
            None => unknowns.map_or(shortest, |unknowns| (BASIS_FLOATS / unknowns).clamp(shortest, longest)),
        };
        let restart = restart.min(unknowns.unwrap_or(restart));
        Ok(match method {
            "gmres" => {
                format!("|a, m, w, fixed, r, round| solvers::krylov::gmres(a, m, w, fixed, r, round, {restart})")
            }
            _ => format!("solvers::krylov::{method}"),
        })
    }

    /// The one of `known` that an argument names, if it is given.
    fn choice(&self, given: Option<&Operand>, known: &[&'static str], what: &str) -> Result<Option<&'static str>> {
        let Some(Operand { value, location, .. }) = given else { return Ok(None) };
        let constant =
            if let Object::Value(term) = value { term.slot().and_then(|slot| self.value_of(slot)) } else { None };
        let Some([name]) = constant.filter(|value| *value.ty() == Type::String).map(Buffer::strings) else {
            let error = invalid(format!("the {what} must be a string that does not change during the run"), location);
            return Err(with_help(
                error,
                format!("write one of {}", quoted(known.iter().map(|name| format!("\"{name}\"")))),
            ));
        };
        known
            .iter()
            .find(|known| **known == name)
            .map(|known| Some(*known))
            .ok_or_else(|| unknown(what, name, known, location))
    }

    fn call_library(&mut self, text: String, bindings: Bindings, location: &Location) -> Flow<Object> {
        let text = Snippet::new(text, location.clone());
        let call = parse_expression(&text).map_err(Error::invalid)?;
        let surroundings =
            Surroundings { text: Arc::new(text), namespace: Namespace::BUILTIN, is_scene: false, bindings };
        self.within(surroundings, |builder| builder.value(&call))
    }

    /// Makes the instructions from `start` on those of the call: the library's faults point there, and they have one row in a
    /// profile. A solve within this one keeps its own.
    fn claim_instructions(&mut self, start: usize, location: &Location) {
        const ROW: &str = "solve at line";
        let entity = self.entity.map(|entity| self.scope.names.entities[entity].clone());
        let label = Arc::new(Label { name: format!("{ROW} {}", location.line()), entity });
        let note = self.note.clone();
        walk_mut(&mut self.code[start..], &mut |Instruction { kind, origin, .. }| {
            if !origin.label.as_ref().is_some_and(|own| own.name.starts_with(ROW)) {
                origin.label = Some(label.clone());
            }
            if origin.place.source.path.starts_with(LIBRARY) {
                origin.place = location.clone();
                origin.note.clone_from(&note);
            }
            origin.note = origin.note.as_deref().map(|calls| without_library(calls).into());
            if let Kind::Launch(group) = kind {
                group.notes.iter_mut().flatten().for_each(|calls| *calls = without_library(calls));
            }
        });
    }
}

/// A list of calls, without those that the library makes.
fn without_library(calls: &str) -> String {
    calls.lines().filter(|call| !call.contains(LIBRARY)).collect::<Vec<_>>().join("\n")
}

fn may_have_shape_of(term: &Term, b: &Term) -> bool {
    term.shape.rank() == b.shape.rank()
        && term.shape.known().zip(b.shape.known()).is_none_or(|(own, other)| own == other)
}

fn unknown(what: &str, name: &str, known: &[&str], location: &Location) -> Error {
    let help = match nearest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("it has {}", quoted(known.iter().copied())),
    };
    with_help(invalid(format!("`solve` has no {what} `{name}`"), location), help)
}

fn needs_matrix(what: &str, location: &Location) -> Error {
    let error = invalid(format!("{what} needs a `Sparse`, and this operator is a closure"), location);
    with_help(error, "assemble the matrix, or give `precondition` a closure such as `|r| r / diagonal`")
}
