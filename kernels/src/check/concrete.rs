//! Conversions between inferred types and concrete ones, and how a message names a type that is partly unknown.

use std::sync::Arc;

use super::Checker;
use super::errors::cannot_infer;
use super::table::{Allowed, Node, Ty};
use crate::diagnostic::{Error, Result};
use crate::limits::SCALARS_IN_A_VALUE;
use crate::resolve::{ClosureId, Constructor, StructId};
use crate::source::Span;
use crate::types::{Closure, Struct, Type, comma_separated};

impl Checker<'_> {
    pub(super) fn concrete(&mut self, ty: Ty, span: Span) -> Result<Type> {
        if let Node::Scalar(scalar) = self.table.node(ty) {
            return Ok(Type::Scalar(scalar));
        }
        Ok(self.weighed(ty, span)?.0)
    }

    /// A concrete type and its weight: the number of its scalars, with anything empty counted as one. The weight bounds
    /// the work of traversing it.
    fn weighed(&mut self, ty: Ty, span: Span) -> Result<(Type, usize)> {
        let (constructor, arguments) = match self.table.node(ty) {
            Node::Scalar(scalar) => return Ok((Type::Scalar(scalar), 1)),
            Node::Const(value) => return Ok((Type::Const(value), 1)),
            Node::Apply(constructor, arguments) => (constructor, arguments),
            _ => return Err(cannot_infer(span)),
        };
        let parts =
            self.nested(span, |this| arguments.iter().map(|&ty| this.weighed(ty, span)).collect::<Result<Vec<_>>>())?;
        let (types, weights): (Vec<Type>, Vec<usize>) = parts.into_iter().unzip();
        let scalar = || {
            let message = format!("vectors and matrices hold scalars, not `{}`", types[0]);
            types[0].as_scalar().ok_or_else(|| Error::new(span, message).help("use `[T; N]` for other types"))
        };
        let size = |position: usize, least: i64| match types[position] {
            Type::Const(size) if size > SCALARS_IN_A_VALUE as i64 => Err(too_large(span)),
            Type::Const(size) if size >= least => Ok(size as u32),
            ref other => Err(Error::new(span, format!("`{other}` is no size")).help(format!("use {least} or more"))),
        };
        let (ty, weight) = match constructor {
            Constructor::Vector => (Type::Vector(scalar()?, size(1, 1)?), size(1, 1)? as usize),
            Constructor::Matrix => {
                let matrix = Type::Matrix(scalar()?, size(1, 1)?, size(2, 1)?);
                (matrix.clone(), matrix.leaf_count())
            }
            Constructor::Quat => (Type::Quat(scalar()?), 4),
            Constructor::Complex => (Type::Complex(scalar()?), 2),
            Constructor::Fixed | Constructor::Array(_) if types[0].has_closure() => {
                return Err(Error::new(span, "a closure cannot be stored in an array")
                    .help("store an enum, and `match` on it inside one closure"));
            }
            Constructor::Fixed => {
                let len = size(1, 0)?;
                (Type::Fixed(Arc::new(types[0].clone()), len), weights[0] * len.max(1) as usize)
            }
            Constructor::Tuple => (Type::Tuple(types.into()), weights.iter().sum()),
            Constructor::Array(rank) if types[0].is_data() => {
                (Type::Array(Arc::new(types[0].clone()), rank), weights[0])
            }
            Constructor::Array(_) => return Err(Error::new(span, format!("an array cannot hold `{}`", types[0]))),
            Constructor::Mut => (Type::Mut(Arc::new(types[0].clone())), weights[0]),
            Constructor::Struct(id) => self.concrete_struct(id, &arguments, types, span)?,
            Constructor::Closure(id) => {
                let capture_count = self.items.closure(id).captures.len();
                let closure = Closure { id: id.0, name: self.items.closure_name(id), capture_count, arguments: types };
                (Type::Closure(Arc::new(closure)), capture_count)
            }
            Constructor::Enum(id) => (Type::Enum(self.enum_type(id)?), 1),
        };
        if weight > SCALARS_IN_A_VALUE { Err(too_large(span)) } else { Ok((ty, weight.max(1))) }
    }

    fn concrete_struct(&mut self, id: StructId, tys: &[Ty], arguments: Vec<Type>, span: Span) -> Result<(Type, usize)> {
        let key = (id, arguments);
        if let Some(known) = self.structs.get(&key) {
            return Ok(known.clone());
        }
        let record = self.items.record(id);
        let mut fields = Vec::new();
        let mut weight = 0;
        for (position, (name, _)) in record.syntax.fields.iter().enumerate() {
            let (ty, part) = self.nested(name.span, |this| {
                let ty = this.field_type(id, tys, position)?;
                this.weighed(ty, span)
            })?;
            fields.push((name.name.to_string(), ty));
            weight += part;
        }
        let ty = Type::Struct(Arc::new(Struct { name: record.path.clone(), arguments: key.1.clone(), fields }));
        self.structs.insert(key, (ty.clone(), weight));
        Ok((ty, weight))
    }

    /// Adds a concrete type to the inference table. With `scalar`, its scalars are replaced by that.
    pub(super) fn enter(&mut self, ty: &Type, scalar: Option<Ty>, span: Span) -> Result<Ty> {
        let mut all = |types: &[Type]| types.iter().map(|ty| self.enter(ty, scalar, span)).collect::<Result<Vec<_>>>();
        let size = |size: &u32| Type::Const(i64::from(*size));
        let (constructor, arguments) = match ty {
            Type::Scalar(own) => return Ok(scalar.unwrap_or_else(|| self.table.scalar(*own))),
            Type::Const(value) => return Ok(self.table.constant(*value)),
            Type::Vector(s, len) => (Constructor::Vector, all(&[Type::Scalar(*s), size(len)])?),
            Type::Matrix(s, rows, columns) => {
                (Constructor::Matrix, all(&[Type::Scalar(*s), size(rows), size(columns)])?)
            }
            Type::Quat(s) => (Constructor::Quat, all(&[Type::Scalar(*s)])?),
            Type::Complex(s) => (Constructor::Complex, all(&[Type::Scalar(*s)])?),
            Type::Fixed(element, len) => (Constructor::Fixed, all(&[Type::clone(element), size(len)])?),
            Type::Tuple(types) => (Constructor::Tuple, all(types)?),
            Type::Array(element, rank) => (Constructor::Array(*rank), all(std::slice::from_ref(element))?),
            Type::Mut(target) => (Constructor::Mut, all(std::slice::from_ref(target))?),
            Type::Struct(record) => {
                let arguments = all(&record.arguments)?;
                let id = self.items.struct_by_path(&record.name);
                let id = id.filter(|&id| self.items.record(id).syntax.generics.len() == arguments.len());
                let missing = || {
                    Error::new(span, format!("the kernels have no struct `{ty}`")).help("declare it in the kernel text")
                };
                (Constructor::Struct(id.ok_or_else(missing)?), arguments)
            }
            Type::Closure(closure) => (Constructor::Closure(ClosureId(closure.id)), all(&closure.arguments)?),
            Type::Enum(definition) => {
                let missing = || {
                    Error::new(span, format!("the kernels have no enum `{ty}`")).help("declare it in the kernel text")
                };
                (Constructor::Enum(self.items.enum_by_path(&definition.name).ok_or_else(missing)?), Vec::new())
            }
            Type::String => {
                return Err(Error::new(span, "kernels cannot work on `String`").help("strings stay on the host"));
            }
        };
        Ok(self.table.apply(constructor, &arguments))
    }

    /// Like `enter`, for a type from outside the compiler, whose structs and enums must match the kernels' own.
    pub(super) fn enter_foreign(&mut self, ty: &Type, span: Span) -> Result<Ty> {
        let entered = self.enter(ty, None, span)?;
        if self.concrete(entered, span)? != *ty {
            if matches!(ty, Type::Enum(_)) {
                return Err(Error::new(span, format!("the `{ty}` that was given differs from the kernels' own"))
                    .help("give both the same `#[repr(..)]`, and the same variants in the same order"));
            }
            return Err(Error::new(span, format!("the `{ty}` that was given has other fields than the kernels' own"))
                .help("give both the same fields, in the same order"));
        }
        Ok(entered)
    }

    /// Such as "`Vec3`" or "a float".
    pub(super) fn describe(&self, ty: Ty) -> String {
        match self.table.node(ty) {
            Node::Unknown(allowed) if allowed.is_within(Allowed::INTEGER) => "an integer".into(),
            Node::Unknown(allowed) if allowed.is_within(Allowed::FLOAT) => "a float".into(),
            Node::Unknown(allowed) if allowed.is_within(Allowed::NUMBER) => "a number".into(),
            _ => format!("`{}`", self.show(ty)),
        }
    }

    pub(super) fn show(&self, ty: Ty) -> String {
        if self.table.unknowns(ty).is_none() {
            return "..".into();
        }
        let (constructor, arguments) = match self.table.node(ty) {
            Node::Scalar(scalar) => return scalar.to_string(),
            Node::Const(value) => return value.to_string(),
            Node::Unknown(allowed) if allowed.is_within(Allowed::INTEGER) => return "{integer}".into(),
            Node::Unknown(allowed) if allowed.is_within(Allowed::FLOAT) => return "{float}".into(),
            Node::Unknown(allowed) if allowed.is_within(Allowed::NUMBER) => return "{number}".into(),
            Node::Apply(constructor, arguments) => (constructor, arguments),
            _ => return "_".into(),
        };
        let shown: Vec<_> = arguments.iter().map(|&ty| self.show(ty)).collect();
        let list = comma_separated(&shown);
        let spelled = match constructor {
            Constructor::Vector => format!("Vector<{list}>"),
            Constructor::Matrix => format!("Matrix<{list}>"),
            Constructor::Quat => format!("Quaternion<{list}>"),
            Constructor::Complex => format!("Complex<{list}>"),
            Constructor::Fixed => format!("[{}]", shown.join("; ")),
            Constructor::Tuple => format!("({list})"),
            Constructor::Array(1) => format!("&Array<{list}>"),
            Constructor::Array(rank) => format!("&Array{rank}<{list}>"),
            Constructor::Mut => format!("&mut {}", list.trim_start_matches('&')),
            Constructor::Closure(id) => self.items.closure_name(id),
            Constructor::Enum(id) => self.items.enumeration(id).path.clone(),
            Constructor::Struct(id) if shown.is_empty() => self.items.record(id).path.clone(),
            Constructor::Struct(id) => format!("{}<{list}>", self.items.record(id).path),
        };
        let in_full = |ty: &Type| match ty {
            Type::Vector(scalar, len) => format!("Vector<{scalar}, {len}>"),
            Type::Matrix(scalar, rows, columns) => format!("Matrix<{scalar}, {rows}, {columns}>"),
            _ => format!("Quaternion<{}>", ty.scalar().map_or("", |scalar| scalar.name())),
        };
        Type::glam_types().find(|(_, ty)| in_full(ty) == spelled).map_or(spelled, |(name, _)| name)
    }
}

fn too_large(span: Span) -> Error {
    Error::new(span, format!("this type has more scalars than the limit of {SCALARS_IN_A_VALUE}"))
        .help("keep data of this size in an `Array`")
}
