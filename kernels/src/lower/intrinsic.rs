//! The intrinsics.

use super::{Flow, Leaf, Lowerer, leaves};
use crate::check::tree::{Expr, Intrinsic};
use crate::diagnostic::Result;
use crate::ir::{Atomic, Binary, Compare, Fusion, Op, ParamId, Piece, Unary, Value};
use crate::source::FileId;
use crate::types::{Scalar, Type};

impl Lowerer<'_> {
    pub(super) fn intrinsic(
        &mut self,
        intrinsic: Intrinsic,
        generics: &[Type],
        arguments: &[Expr],
        call: &Expr,
    ) -> Flow<Vec<Leaf>> {
        use Intrinsic::*;
        let result = match intrinsic {
            Default => return Ok(self.default(&generics[0])),
            Derive => return self.derive(Binary::Modelled, &arguments[0], &arguments[1]),
            Shadow => return self.derive(Binary::Shadowed, &arguments[0], &arguments[1]),
            Perturbation => return self.derive(Binary::Perturbation, &arguments[0], &arguments[1]),
            Gradient | Jacobian | Hessian => return self.derivative(intrinsic, &arguments[0], &generics[0]),
            Remember | Recall => {
                let key = self.values(&arguments[0])?;
                let value = self.scalar(&arguments[1])?;
                if matches!(intrinsic, Remember) {
                    self.builder.remember(key, value)
                } else {
                    self.builder.recall(key, value)
                }
            }
            Len | Dim => {
                let array = self.array(&arguments[0])?;
                let axis = arguments.get(1).map(|axis| self.scalar(axis)).transpose()?;
                self.size(array, axis)?
            }
            AtomicAdd | AtomicMin | AtomicMax | AtomicExchange | AtomicCompareExchange => {
                self.atomic(intrinsic, arguments)?
            }
            _ => {
                let mut values = Vec::new();
                for argument in arguments {
                    values.extend(self.values(argument)?);
                }
                self.at(call.span);
                self.arithmetic(intrinsic, generics.first().and_then(Type::as_scalar).unwrap_or(Scalar::Bool), &values)?
            }
        };
        Ok(leaves([result]))
    }

    /// A value with a model or a shadow, which is lowered only if the code is differentiated.
    fn derive(&mut self, op: Binary, value: &Expr, model: &Expr) -> Flow<Vec<Leaf>> {
        if self.order == 0 {
            return self.expr(value);
        }
        let pairs = self.values(value)?.into_iter().zip(self.values(model)?);
        Ok(leaves(pairs.map(|(value, model)| match self.builder.ty(value) {
            Scalar::Bool => value,
            _ => self.binary(op, value, model),
        })))
    }

    fn arithmetic(&mut self, intrinsic: Intrinsic, generic: Scalar, values: &[Value]) -> Result<Value> {
        Ok(match intrinsic {
            Intrinsic::Abs => self.unary(Unary::Abs, values[0]),
            Intrinsic::Sqrt => self.unary(Unary::Sqrt, values[0]),
            Intrinsic::Floor => self.unary(Unary::Floor, values[0]),
            Intrinsic::Ceil => self.unary(Unary::Ceil, values[0]),
            Intrinsic::Trunc => self.unary(Unary::Trunc, values[0]),
            Intrinsic::RoundTiesEven => self.unary(Unary::RoundTiesEven, values[0]),
            Intrinsic::CountOnes => self.unary(Unary::CountOnes, values[0]),
            Intrinsic::LeadingZeros => self.unary(Unary::LeadingZeros, values[0]),
            Intrinsic::TrailingZeros => self.unary(Unary::TrailingZeros, values[0]),
            Intrinsic::Min => self.binary(Binary::Min, values[0], values[1]),
            Intrinsic::Max => self.binary(Binary::Max, values[0], values[1]),
            Intrinsic::Scaled => self.binary(Binary::Scaled, values[0], values[1]),
            Intrinsic::MulHigh => self.binary(Binary::MulHigh, values[0], values[1]),
            Intrinsic::MulAdd | Intrinsic::LooseMulAdd => {
                let fusion = if matches!(intrinsic, Intrinsic::MulAdd) { Fusion::Required } else { Fusion::Optional };
                let [a, b, c] = [0, 1, 2].map(|position| self.widen(values[position]));
                let result = self.builder.pure(Op::MulAdd(a, b, c, fusion), self.builder.ty(a));
                self.cast(result, self.builder.ty(values[0]))
            }
            Intrinsic::Transmute => self.builder.pure(Op::Bitcast(values[0]), generic),
            Intrinsic::Bits => self.builder.integer(Scalar::U32, generic.bits()),
            Intrinsic::IsSigned => self.builder.boolean(generic.is_signed() || generic.is_float()),
            Intrinsic::IsFloat => self.builder.boolean(generic.is_float()),
            Intrinsic::Differentiates => self.builder.boolean(self.order > 0),
            Intrinsic::Order => self.builder.integer(Scalar::I32, self.order),
            Intrinsic::ThreadIndex => {
                let [axis, rank] = [0, 1].map(|position| self.builder.bits(values[position]).unwrap_or(0) as u8);
                self.thread_index(axis, rank)?
            }
            _ => self.near(values),
        })
    }

    fn thread_index(&mut self, axis: u8, rank: u8) -> Result<Value> {
        let (earlier, span) = *self.rank.get_or_insert((rank, self.builder.span));
        // A generated kernel reads its index once, before anything else. Any other use must be in the user's
        // expression.
        if span.file == FileId::SNIPPET && span != self.builder.span {
            let name = if rank == 1 { "tid".to_owned() } else { format!("tid{rank}") };
            let error = self.error(format!("an expression has no thread, so `{name}()` has no value in it"));
            let error = if self.builder.span.file == span.file { error } else { error.label(span, "called from here") };
            return Err(error.help("to give each element a value from its index, launch a kernel, as in `[[setup]]`"));
        }
        if earlier != rank {
            return Err(self
                .error(format!("this needs a launch of rank {rank}"))
                .label(span, format!("but this needs one of rank {earlier}"))
                .help("use only one of `tid()`, `tid2()`, `tid3()` and `tid4()` in a kernel"));
        }
        Ok(self.builder.pure(Op::ThreadIndex(axis), Scalar::I32))
    }

    /// `values` holds the scalars of two values, and then a tolerance.
    fn near(&mut self, values: &[Value]) -> Value {
        let (left, right) = values[..values.len() - 1].split_at(values.len() / 2);
        left.iter().zip(right).fold(self.builder.boolean(true), |so_far, (&a, &b)| {
            let is_less = self.compare(Compare::Lt, a, b);
            let (low, high) = (self.builder.select(is_less, a, b), self.builder.select(is_less, b, a));
            let gap = self.binary(Binary::Sub, high, low);
            let ty = self.builder.ty(a);
            // The gap between two integers may only fit the unsigned type.
            let ty = if ty.is_integer() { ty.unsigned() } else { ty };
            let [gap, tolerance] = [gap, values[values.len() - 1]].map(|value| self.cast(value, ty));
            let is_close = self.compare(Compare::Le, gap, tolerance);
            let is_equal = self.compare(Compare::Eq, a, b);
            let is_near = self.builder.binary(Binary::Or, is_close, is_equal);
            self.builder.binary(Binary::And, so_far, is_near)
        })
    }

    /// The length of an axis, or of the whole array.
    fn size(&mut self, array: ParamId, axis: Option<Value>) -> Result<Value> {
        let param = &self.params[array.index()];
        let dims: Vec<_> = (0..param.rank).map(|axis| self.builder.pure(Op::Dim(array, axis), Scalar::I32)).collect();
        let Some(axis) = axis else {
            return Ok(dims[1..].iter().fold(dims[0], |product, &dim| self.builder.binary(Binary::Mul, product, dim)));
        };
        let exists = self.is_below(axis, dims.len());
        let text = format!("`{}` has rank {}, and so no axis ", param.name, param.rank);
        self.check(exists, vec![Piece::Text(text), self.hole(axis)], vec![axis]);
        Ok((1..).zip(&dims[1..]).fold(dims[0], |chosen, (position, &dim)| {
            let is_chosen = self.builder.compare_with(Compare::Eq, axis, position);
            self.builder.select(is_chosen, dim, chosen)
        }))
    }

    fn atomic(&mut self, intrinsic: Intrinsic, arguments: &[Expr]) -> Flow<Value> {
        let place = self.place(&arguments[0])?;
        let exchanges = matches!(intrinsic, Intrinsic::AtomicExchange | Intrinsic::AtomicCompareExchange);
        let suits = place.ty.as_scalar().filter(|&ty| exchanges || ty != Scalar::Bool);
        let (Some(ty), Some(access)) = (suits, self.access(&place, &place.ty.leaves())) else {
            let error = self.error(format!("this atomic operation takes numbers, not `{}`", place.ty));
            return Err(error.help("`+=` and `-=` on an element never lose an update, whatever its type").into());
        };
        let operands = arguments[1..].iter().map(|argument| self.scalar(argument)).collect::<Flow<Vec<_>>>()?;
        let op = match intrinsic {
            Intrinsic::AtomicAdd => Atomic::Add,
            Intrinsic::AtomicMin => Atomic::Min,
            Intrinsic::AtomicMax => Atomic::Max,
            Intrinsic::AtomicExchange => Atomic::Exchange,
            _ => Atomic::CompareExchange(operands[0]),
        };
        // It may release a lock, after which other threads can write anything.
        for (array, _) in (0..).map(ParamId).zip(self.params).filter(|(_, param)| param.mutable) {
            self.views.note_array_write(array);
        }
        Ok(self.builder.emit(Op::Atomic(op, access, operands[operands.len() - 1]), &[ty])[0])
    }

    /// Zeros, but for glam's matrices and quaternions, which default to the identity, and a `#[default]` variant.
    fn default(&mut self, ty: &Type) -> Vec<Leaf> {
        let is_one = |position: u32| match *ty {
            Type::Matrix(_, rows, _) => position % rows == position / rows,
            _ => position == 3,
        };
        match *ty {
            Type::Matrix(scalar, ..) | Type::Quat(scalar) => {
                let numbers = (0..ty.leaf_count() as u32).map(|position| f64::from(is_one(position)));
                leaves(numbers.map(|number| self.builder.constant(scalar, scalar.round(number))))
            }
            Type::Enum(ref definition) => {
                let items = &self.instances.items;
                let item = items.enum_by_path(&definition.name).map(|id| items.enumeration(id));
                let marked = item.and_then(|item| item.syntax.variants.iter().position(|variant| variant.is_default));
                let value = marked.map_or(definition.zero(), |position| definition.variants()[position].1);
                leaves([self.builder.integer(definition.scalar, value)])
            }
            Type::Fixed(ref item, len) => self.default(item).repeat(len as usize),
            Type::Tuple(_) | Type::Struct(_) => ty.field_types().flat_map(|field| self.default(field)).collect(),
            _ => self.zeros(ty),
        }
    }
}
