//! Lowers reductions, as a launch for each level of a fixed tree. The element-wise formula is fused into the first
//! level.

use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use weft_kernels::emit::wgsl::{self, WORKGROUP_SIZE};
use weft_kernels::{Location, Scalar, Source, Type};

use super::builder::{Builder, at, invalid, with_help};
use super::convert::refuse;
use super::generate::Signature;
use super::term::{Form, Node, Piece, Term};
use crate::array::{Buffer, item};
use crate::device::Role;
use crate::error::Result;
use crate::ops::{LevelLayout, LevelResults, LevelRule, LevelThreads, Tree};
use crate::program::{Extent, ExtentSource, Kind, Launches, Shape, Slot};

/// The number of levels before the last, if the shape is not known in advance. For any shape, they leave the last level
/// little work.
const VARYING_DEPTH: usize = 3;
/// The same on a GPU, where the last level is a whole workgroup.
const VARYING_DEPTH_IN_GROUPS: usize = 1;

/// The location of levels after the first. They hold no user code, so all reductions can share their kernels.
static SHARED_LOCATION: LazyLock<Location> = LazyLock::new(|| Location::new(&Source::new("<reduction>", ""), 0..0));

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reduction {
    Sum,
    Mean,
    Min,
    Max,
    All,
    Any,
    Inner,
}

impl Reduction {
    const NAMES: [(&str, Reduction); 7] = {
        use Reduction::*;
        [("sum", Sum), ("mean", Mean), ("min", Min), ("max", Max), ("all", All), ("any", Any), ("inner", Inner)]
    };

    pub fn named(name: &str) -> Option<Reduction> {
        Reduction::NAMES.iter().find(|(known, _)| *known == name).map(|(_, reduction)| *reduction)
    }

    fn name(self) -> &'static str {
        Reduction::NAMES[self as usize].0
    }

    /// The type that partial results have, if elements of type `ty` can be reduced.
    fn accumulator(self, ty: &Type) -> Option<Type> {
        let scalar = ty.scalar()?;
        let wide = match scalar {
            Scalar::F16 => Scalar::F32,
            Scalar::I64 | Scalar::U64 if self == Reduction::Mean => Scalar::F64,
            _ if scalar.is_float() => scalar,
            _ if scalar.is_signed() || scalar == Scalar::Bool => Scalar::I64,
            _ => Scalar::U64,
        };
        match self {
            Reduction::Sum | Reduction::Mean => Some(ty.with_scalar(wide)),
            Reduction::All | Reduction::Any => (scalar == Scalar::Bool).then_some(Type::BOOL),
            _ if scalar == Scalar::Bool => None,
            Reduction::Inner => Some(Type::Scalar(wide)),
            Reduction::Min | Reduction::Max => (!matches!(item(ty), Type::Complex(_))).then(|| ty.clone()),
        }
    }

    /// The reduction's identity element.
    fn identity(self, ty: &Type) -> Result<Buffer> {
        let mut buffer = Buffer::zeros(ty.clone(), &[])?;
        for leaf in ty.leaves() {
            let scalar = leaf.scalar;
            let bits = match self {
                Reduction::Min => scalar.round(f64::INFINITY),
                Reduction::Max => scalar.round(f64::NEG_INFINITY),
                _ => u64::from(self == Reduction::All),
            };
            scalar.write(bits, &mut buffer.bytes_mut()[leaf.offset as usize..]);
        }
        Ok(buffer)
    }

    fn in_workgroup(self) -> wgsl::Fold {
        match self {
            Reduction::Min | Reduction::All => wgsl::Fold::Min,
            Reduction::Max | Reduction::Any => wgsl::Fold::Max,
            _ => wgsl::Fold::Sum,
        }
    }

    /// Text that combines two scalars. A NaN in either reaches the result.
    fn combine(self, a: &str, b: &str) -> String {
        match self {
            Reduction::Min => format!("if ({b} < {a}) | ({b} != {b}) {{ {b} }} else {{ {a} }}"),
            Reduction::Max => format!("if ({b} > {a}) | ({b} != {b}) {{ {b} }} else {{ {a} }}"),
            Reduction::All => format!("{a} & {b}"),
            Reduction::Any => format!("{a} | {b}"),
            _ => format!("{a} + {b}"),
        }
    }
}

/// The suffixes, such as `[0]` or `.x`, that select each scalar of a value.
fn components(ty: &Type) -> Vec<String> {
    match ty {
        Type::Vector(_, len) => (0..*len).map(|index| format!("[{index}]")).collect(),
        Type::Matrix(_, rows, columns) => {
            (0..rows * columns).map(|index| format!("[[{}, {}]]", index % rows, index / rows)).collect()
        }
        Type::Quat(_) => [".x", ".y", ".z", ".w"].map(String::from).into(),
        Type::Complex(_) => [".re", ".im"].map(String::from).into(),
        Type::Fixed(element, len) => {
            let inner = components(element);
            (0..*len).flat_map(|index| inner.iter().map(move |rest| format!("[{index}]{rest}"))).collect()
        }
        _ => vec![String::new()],
    }
}

/// How a level's threads find their outer index `_o`, their block `_b` and their column `_j`.
#[derive(Clone, Copy)]
enum Threads {
    Spread,
    /// Like `Spread`, but the threads of a block are a GPU workgroup, and share one result.
    Groups,
    /// Like `Groups`, with one block for each result.
    LastGroups,
    /// One thread for each result. Telling the compiler that an index is always 0 keeps the loads contiguous.
    Last {
        one_outer: bool,
        one_inner: bool,
    },
}

/// One launch of a reduction.
struct Fold<'a> {
    reduction: Reduction,
    /// The formulas to reduce, and the type of their elements.
    sources: &'a [Vec<Piece>],
    element: &'a Type,
    accumulator: &'a Type,
    /// The result's type, if the accumulator is a pair of it: the least or greatest value, and how many elements tie.
    counted: Option<&'a Type>,
    identity: Slot,
    layout: Slot,
    threads: Threads,
}

impl Fold<'_> {
    fn body(&self, builder: &Builder, signature: &mut Signature) -> String {
        let (loads, formulas) = signature.render(builder, self.sources);
        let identity = signature.bind(builder, self.identity, 0);
        let layout = signature.bind(builder, self.layout, 0);
        let value = self.value(&formulas);
        let load = |name: &str, row: &str| {
            format!("let mut {name} = {{ let _i = _base + {row} * _width + _j; {loads}{value} }};")
        };
        let merge = |into: &str, from: &str| {
            if let Some(ty) = self.counted {
                return self.merge_sharing_ties(ty, into, from);
            }
            components(self.accumulator).iter().fold(String::new(), |mut text, part| {
                let into = format!("{into}{part}");
                let from = format!("{from}{part}");
                let _ = write!(text, "{into} = {}; ", self.reduction.combine(&into, &from));
                text
            })
        };
        let (indices, target) = match self.threads {
            Threads::Spread => ("std::tid3()", "[_o, _b, _j]"),
            Threads::Groups => ("std::tid3()", "[_o, _b, 0]"),
            Threads::LastGroups => ("std::tid3()", "_o"),
            Threads::Last { one_outer: true, .. } => ("(0, 0, std::tid())", "_j"),
            Threads::Last { one_inner: true, .. } => ("(std::tid(), 0, 0)", "_o"),
            Threads::Last { .. } => ("{ let _n = std::tid(); (_n / _width, 0, _n % _width) }", "_o * _width + _j"),
        };
        let [t0, t1, t2, t3] = [0, 1, 2, 3].map(|k| load(&format!("_t{k}"), &format!("(4 * _q + {k})")));
        let pairs = [merge("_t0", "_t1"), merge("_t2", "_t3"), merge("_t0", "_t2"), merge("_part", "_t0")].concat();
        let straggler = load("_t", "_row");
        let add_straggler = merge("_part", "_t");
        let add_part = merge("_total", "_part");
        // Four rows are added pairwise, and eight such sums in sequence, so that no chain of additions is long.
        // Neighbouring threads have the same loop bounds, and only the last loop checks for the end of the array.
        format!(
            "let (_zero, _span, _width, _leaf) = ({identity}, {layout}[0], {layout}[1], {layout}[2]);
            let (_o, _b, _j) = {indices};
            let _start = _b * _leaf * _width;
            let (_base, _rest) = (_o * _span + _start, _span - _start);
            let _full = _rest / _width;
            let _quads = (if _full < _leaf {{ _full }} else {{ _leaf }}) / 4;
            let mut _total = _zero;
            for _run in 0..(_quads + 7) / 8 {{
                let mut _part = _zero;
                let _end = if 8 * _run + 8 < _quads {{ 8 * _run + 8 }} else {{ _quads }};
                for _q in 8 * _run.._end {{ {t0} {t1} {t2} {t3} {pairs} }}
                {add_part}
            }}
            let mut _part = _zero;
            let _rows = if _full < _leaf {{ _full + 1 }} else {{ _leaf }};
            for _row in 4 * _quads.._rows {{
                if _j < _rest - _row * _width {{ {straggler} {add_straggler} }}
            }}
            {add_part}
            _out[{target}] = _total;"
        )
    }

    /// Text that merges two values, each with its count of ties. At a tie it takes a weighted mean of the equal
    /// numbers. That leaves the value unchanged, and gives each tied element an equal share of the derivative.
    fn merge_sharing_ties(&self, ty: &Type, into: &str, from: &str) -> String {
        let merges = components(ty).into_iter().map(|part| {
            let best = self.reduction.combine("_x", "_y");
            format!(
                "{{ let (_x, _m, _y, _n) = ({into}[0]{part}, {into}[1]{part}, {from}[0]{part}, {from}[1]{part});
                let (_best, _is_tie) = ({best}, _x - _y == 0.0);
                {into}[0]{part} = if _is_tie {{ _x - (_x - _y) * (_n / (_m + _n)) }} else {{ _best }};
                {into}[1]{part} = if _is_tie {{ _m + _n }} else if _best == _x {{ _m }} else {{ _n }}; }} "
            )
        });
        merges.collect()
    }

    /// Text for what one element adds to the result.
    fn value(&self, formulas: &[String]) -> String {
        let parts = components(self.element);
        let first = &formulas[0];
        let wide = self.accumulator.scalar().unwrap_or(Scalar::Bool);
        let widened = |name: &str, part: &String| match self.element.scalar() {
            Some(Scalar::Bool) if wide == Scalar::Bool => format!("{name}{part}"),
            _ => format!("({name}{part} as {wide})"),
        };
        if let [_, second] = formulas {
            let products = parts.iter().map(|part| format!("{} * {}", widened("_v", part), widened("_w", part)));
            format!("let (_v, _w) = ({first}, {second}); {}", self.in_pairs(&products.collect::<Vec<_>>()))
        } else if self.element == self.accumulator {
            first.clone()
        } else if self.counted.is_some() {
            let ones: String = parts.iter().map(|part| format!("_w[1]{part} = 1.0; ")).collect();
            format!("let _v = {first}; let mut _w = _zero; _w[0] = _v; {ones}_w")
        } else if wide == Scalar::Bool {
            format!(
                "let _v = {first}; {}",
                self.in_pairs(&parts.iter().map(|part| widened("_v", part)).collect::<Vec<_>>())
            )
        } else {
            let copies: Vec<_> = parts.iter().map(|part| format!("_w{part} = {};", widened("_v", part))).collect();
            format!("let _v = {first}; let mut _w = _zero; {} _w", copies.join(" "))
        }
    }

    fn in_pairs(&self, terms: &[String]) -> String {
        match terms {
            [] => "_zero".to_owned(),
            [only] => only.clone(),
            _ => {
                let (left, right) = terms.split_at(terms.len().div_ceil(2));
                format!("({})", self.reduction.combine(&self.in_pairs(left), &self.in_pairs(right)))
            }
        }
    }
}

impl Builder<'_> {
    /// Reduces one array, or two for `inner`, along one axis or all of them.
    pub(super) fn reduce(
        &mut self,
        reduction: Reduction,
        terms: Vec<Term>,
        axis: Option<usize>,
        location: &Location,
    ) -> Result<Term> {
        let is_weak = terms.iter().all(|term| term.is_weak);
        let terms = if reduction == Reduction::Inner { self.factors(terms, location)? } else { terms };
        let array = terms.iter().max_by_key(|term| term.shape.rank()).expect("a reduction has an operand");
        let accumulator = reduction.accumulator(&array.ty).ok_or_else(|| {
            let wanted = match reduction {
                Reduction::All | Reduction::Any => "`bool`s",
                _ if matches!(item(&array.ty), Type::Complex(_)) => "real numbers, such as `a.norm()`",
                _ => "numbers",
            };
            refuse(array, format!("`{}` takes {wanted}, and this is {}", reduction.name(), array.summary()))
        })?;
        let total = match terms.iter().find_map(|term| self.slab_of(term)) {
            Some(slab) => self.fold_shards(reduction, &terms, (&accumulator, slab), axis, location)?,
            None => self.fold(reduction, &terms, array, &accumulator, axis, location)?,
        };

        let scalar = array.ty.scalar().filter(|scalar| scalar.is_float());
        let mut result = total;
        if matches!(reduction, Reduction::Min | Reduction::Max) {
            result = self.require_elements(result, reduction.name(), array, axis, location)?;
        } else if reduction == Reduction::Mean {
            if !result.has_scalar(Scalar::is_float) {
                result = result.with_scalar(Scalar::F64);
            }
            let count = self.length(array, axis, location)?;
            result = self.apply(Node::between(&["", " / ", ""], [result, count]), location)?;
        }
        Ok(if scalar == Some(Scalar::F16) { result.with_scalar(Scalar::F16) } else { result }.weak_if(is_weak))
    }

    /// The operands of `inner`, with one type and one shape.
    fn factors(&mut self, mut terms: Vec<Term>, location: &Location) -> Result<Vec<Term>> {
        if let Some(text) = terms.iter().find(|term| term.ty == Type::String) {
            return Err(refuse(text, format!("`inner` takes numbers, and this is {}", text.summary())));
        }
        let adapting = match [&terms[0], &terms[1]].map(|term| (term.is_weak, term.is_single())) {
            [(true, _), (true, _)] if terms[1].has_scalar(Scalar::is_float) && !terms[0].is_single() => {
                terms[1] = self.spread_list(terms[1].clone())?;
                Some(0)
            }
            [_, (true, _)] => Some(1),
            [(true, _), _] | [(_, true), (_, false)] => Some(0),
            [(_, false), (_, true)] => Some(1),
            _ => None,
        };
        if let Some(index) = adapting {
            terms[index] = self.convert(terms[index].clone(), &terms[1 - index].ty.clone())?;
        }
        let (first, second) = (&terms[0], &terms[1]);
        let both_arrays = !first.is_single() && !second.is_single();
        let differ = first.shape.known().zip(second.shape.known()).is_some_and(|(first, second)| first != second);
        if first.ty != second.ty || both_arrays && (differ || first.shape.rank() != second.shape.rank()) {
            let error = invalid(format!("`inner` was given {} and {}", first.summary(), second.summary()), location);
            return Err(with_help(error, "both must have one type and one shape"));
        }
        let must_compare = both_arrays && terms.iter().any(|term| term.shape.known().is_none());
        for term in terms.iter_mut().filter(|term| must_compare || term.is_single()) {
            *term = self.stored(term.clone())?;
        }
        if must_compare {
            let arrays = vec![self.store(&terms[0])?, self.store(&terms[1])?];
            self.require_same_shape(arrays, location);
        }
        Ok(terms)
    }

    pub(super) fn fold(
        &mut self,
        reduction: Reduction,
        terms: &[Term],
        array: &Term,
        accumulator: &Type,
        axis: Option<usize>,
        location: &Location,
    ) -> Result<Term> {
        let shares_ties = self.differentiates
            && matches!(reduction, Reduction::Min | Reduction::Max)
            && matches!(accumulator.scalar(), Some(Scalar::F32 | Scalar::F64));
        let counted = shares_ties.then_some(accumulator);
        let pair = Type::Fixed(Arc::new(accumulator.clone()), 2);
        let accumulator = if shares_ties { &pair } else { accumulator };
        let identity = self.constant(reduction.identity(accumulator)?, location);
        let identity = self.store(&identity)?;
        let tree = array.shape.known().map(|dims| Tree::new(dims, axis));
        // If the shape varies, a single axis may turn out too short for a workgroup.
        let suits_groups = tree.map_or(axis.is_none() || array.shape.rank() == 1, Tree::suits_groups);
        let mut in_groups = suits_groups && self.scope.device.is_gpu() && !self.differentiates;
        let last = Threads::Last {
            one_outer: tree.map_or(axis.unwrap_or(0) == 0, |tree| tree.outer == 1),
            one_inner: tree.map_or(axis.is_none_or(|axis| axis + 1 == array.shape.rank()), |tree| tree.inner == 1),
        };
        let (mut sources, mut element): (Vec<_>, _) = (terms.iter().map(Term::pieces).collect(), &array.ty);
        let mut depth = 0;
        loop {
            let last_depth = match tree {
                Some(tree) => Tree { in_groups, ..tree }.depth(),
                None if in_groups => VARYING_DEPTH_IN_GROUPS,
                None => VARYING_DEPTH,
            };
            let is_last = depth == last_depth;
            let rule = LevelRule { axis, depth, is_last, in_groups };
            let (layout, results) = self.level(rule, array, accumulator, location)?;
            let output = self.store(&results)?;
            let extent = match (&results.shape, rule.is_last) {
                _ if in_groups => self.extent_of_groups(rule, array, location)?,
                (Shape::Known(_), true) => Extent::Fixed(vec![self.slots[output].len()]),
                (Shape::Known(dims), false) => Extent::Fixed(dims.clone()),
                (_, true) => Extent::Varying { source: ExtentSource::LengthOf(output), rank: 1 },
                (_, false) => Extent::Varying { source: ExtentSource::ShapeOf(output), rank: 3 },
            };
            let threads = match (rule.is_last, rule.in_groups) {
                (true, true) => Threads::LastGroups,
                (true, false) => last,
                (false, true) => Threads::Groups,
                (false, false) => Threads::Spread,
            };
            let fold = Fold { reduction, sources: &sources, element, accumulator, counted, identity, layout, threads };
            let mut signature = Signature::new(self, output, if rule.is_last { 1 } else { 3 });
            let body = fold.body(self, &mut signature);
            let is_shared = sources.iter().flatten().all(|piece| matches!(piece, Piece::Element(_)));
            let name = if matches!(reduction, Reduction::Mean | Reduction::Inner) { "sum" } else { reduction.name() };
            // Never `fast_math`, which would be free to turn the tree into a chain.
            let launch =
                signature.finish(self, name, &body, false, if is_shared { &SHARED_LOCATION } else { location });
            let mut launch = launch.map_err(|error| at(error, location))?;
            if in_groups {
                launch.role = Role::Fold(reduction.in_workgroup());
                if depth == 0 && !self.scope.device.runs_on_gpu(&launch) {
                    // The host will run it instead, and has no workgroups.
                    in_groups = false;
                    continue;
                }
            }
            let keeps_to_blocks = matches!(threads, Threads::Spread)
                && depth == 0
                && axis.is_none()
                && !sources.iter().flatten().any(|piece| matches!(piece, Piece::Whole(..)));
            let reduced_block = array.shape.known().filter(|_| keeps_to_blocks).map(|dims| rule.level(dims).block());
            self.compute(Kind::Launch(Launches { reduced_block, ..Launches::new(launch, extent, None) }), location)?;
            if is_last {
                return match counted {
                    Some(ty) => self.stored(results.wrapped("", "[0]", ty.clone())),
                    None => Ok(results),
                };
            }
            (sources, element, depth) = (vec![vec![Piece::Element(output)]], accumulator, depth + 1);
        }
    }

    fn extent_of_groups(&mut self, rule: LevelRule, array: &Term, location: &Location) -> Result<Extent> {
        if let Some(dims) = array.shape.known() {
            return Ok(Extent::Fixed(rule.group_threads(dims).to_vec()));
        } else if rule.is_last {
            return Ok(Extent::Fixed(vec![1, 1, WORKGROUP_SIZE as usize]));
        }
        let inputs = vec![self.shape_source(array)?];
        let ty = Type::Fixed(Arc::new(Type::Scalar(Scalar::I64)), 3);
        let counts = self.result_of(LevelThreads(rule), inputs, &ty, &Shape::SINGLE, location)?;
        Ok(Extent::Varying { source: ExtentSource::Counts(self.store(&counts)?), rank: 3 })
    }

    /// The slot of a level's layout, and the term that will hold its results.
    fn level(&mut self, rule: LevelRule, array: &Term, ty: &Type, location: &Location) -> Result<(Slot, Term)> {
        let (layout, results) = match &array.shape {
            Shape::Known(dims) => {
                let level = rule.level(dims);
                let shape = Shape::Known(level.results.to_vec());
                let results = Form::Stored(self.temporary(ty, &shape, location)?);
                (
                    self.constant(Buffer::of_value(level.layout)?, location),
                    Term::new(ty.clone(), shape, results, location),
                )
            }
            Shape::Varying(rank) => {
                let inputs = vec![self.shape_source(array)?];
                let layout = Type::Fixed(Arc::new(Type::I32), 3);
                let rank = if rule.is_last { rule.axis.map_or(0, |_| rank - 1) } else { 3 };
                let shape = if rank == 0 { Shape::SINGLE } else { Shape::Varying(rank) };
                let layout = self.result_of(LevelLayout(rule), inputs.clone(), &layout, &Shape::SINGLE, location)?;
                (layout, self.result_of(LevelResults(rule), inputs, ty, &shape, location)?)
            }
        };
        Ok((self.store(&layout)?, results))
    }
}
