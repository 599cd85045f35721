//! The checker's entry points, for the rest of the compiler.

use super::Checker;
use super::env::Env;
use super::overload::Fit;
use super::path::Named;
use super::table::{Allowed, Node, Ty};
use super::tree::{Body, InstanceKey};
use crate::diagnostic::{Error, Result};
use crate::ir::Param;
use crate::resolve::{Constructor, FunctionId, ScopeId, StructId};
use crate::source::Span;
use crate::syntax::ast::{self, PatternKind, TypeKind};
use crate::types::{Scalar, Struct, Type};

/// What is known of a launch argument, or of an operand of an expression.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Argument {
    /// By element and rank.
    Array(Type, u8),
    Value(Type),
    /// A weakly typed number (`i64` or `f64`), or a vector, matrix or `[T; N]` of them. Its integers adapt to any
    /// number type and its floats to any float type.
    Weak(Type),
    /// A value that says nothing of its type, such as a table.
    Unknown,
    /// A `HashGrid`, a `Mesh` or a `Bvh`, from `Program::builtin_struct`.
    Spatial(Type),
    /// A `Sparse`, described by one of its entries, which may be weakly typed.
    Sparse(Box<Argument>),
    /// An array of weakly typed numbers, which a procedure can be given.
    WeakArray(Type, u8),
    /// What a procedure is given for a tuple, whose parts may be arrays.
    Tuple(Vec<Argument>),
}

impl Argument {
    /// Whether it must match its parameter's type. The caller converts only weakly typed numbers in it.
    pub(super) fn is_exact(&self) -> bool {
        matches!(self, Argument::Array(..) | Argument::WeakArray(..) | Argument::Spatial(_) | Argument::Sparse(_))
    }
}

/// What a kernel's parameter takes.
#[derive(Clone, Copy)]
pub(crate) struct ParameterKind {
    pub is_array: bool,
    pub is_spatial: bool,
    pub is_sparse: bool,
    pub mutable: bool,
}

/// A kernel instance that fits some arguments.
pub(crate) struct Launchable {
    pub key: InstanceKey,
    pub params: Vec<Param>,
    /// How many values are not yet of their parameter's type.
    mismatches: usize,
    fit: Fit,
}

impl Launchable {
    /// The positions of the overloads that no other beats.
    pub fn best(overloads: &[(usize, Launchable)]) -> Vec<usize> {
        let fewest = overloads.iter().map(|(_, overload)| overload.mismatches).min();
        let fitting = overloads.iter().enumerate().filter(|(_, (_, overload))| Some(overload.mismatches) == fewest);
        Fit::best(&fitting.map(|(position, (_, overload))| (position, overload.fit.clone())).collect::<Vec<_>>())
    }
}

impl Checker<'_> {
    pub fn check_function(mut self, key: &InstanceKey) -> Result<Body> {
        let function = self.items.function(key.function);
        let syntax = &function.syntax;
        let env = self.function_env(&function)?;
        for ((_, generic), given) in env.generics.iter().zip(&key.generics) {
            let given = self.enter(given, None, syntax.signature)?;
            self.unify(*generic, given, syntax.signature)?;
        }
        let mut types = Vec::new();
        let output = self.signature(&function, env.clone(), |_, _, ty| {
            types.push(ty);
            Ok(())
        })?;
        let has_inferred_signature = types.iter().chain([&output]).any(|&ty| !self.table.is_settled(ty));
        self.env = env.into();
        self.assume_fn_bounds()?;
        self.output = Some(output);
        let params = syntax.params.iter().zip(types).map(|((pattern, _), ty)| self.irrefutable(pattern, ty));
        let params = params.collect::<Result<_>>()?;
        let value = self.expect(&syntax.body, output)?;
        let output = self.record(output, syntax.signature);
        self.finish(params, output, has_inferred_signature, value)
    }

    /// Lays out a struct that has no generics, to find the errors in it.
    pub fn check_struct(&mut self, id: StructId) -> Result<()> {
        let ty = self.table.apply(Constructor::Struct(id), &[]);
        self.concrete(ty, self.items.record(id).syntax.ident.span).map(drop)
    }

    pub fn check_type(&mut self, ty: &ast::Type, scope: ScopeId) -> Result<Type> {
        let ty = self.items.with_f32_supplied(ty, scope);
        let resolved = self.with_env(Env::new(scope), |this| this.ty(&ty))?;
        self.settle()?;
        self.concrete(resolved, ty.span)
    }

    /// The functions that a path names, and the generic arguments after it.
    pub fn check_function_name(&mut self, path: &ast::Path) -> Result<(Vec<FunctionId>, Vec<Type>)> {
        let (Named::Functions(functions), Some(last)) = (self.named(path, false)?, path.segments.last()) else {
            return Err(Error::new(path.span, "this is not a kernel"));
        };
        let arguments = last.arguments.iter().map(|argument| self.check_type(argument, ScopeId::ROOT));
        Ok((functions, arguments.collect::<Result<_>>()?))
    }

    /// The type of an expression, and of each operand in it.
    pub fn check_expression(
        &mut self,
        expr: &ast::Expr,
        scope: ScopeId,
        operands: &[(&str, Argument)],
    ) -> Result<(Type, Vec<Type>)> {
        self.env = Env::new(scope).into();
        self.defaults = [Scalar::I64, Scalar::F64];
        let mut types = Vec::new();
        for (name, operand) in operands {
            let ty = self.argument(operand, expr.span)?;
            self.declare(&(*name).into(), ty, false, expr.span);
            types.push(ty);
        }
        let value = self.value(expr)?;
        let result = self.finish_types()?.swap_remove(value.ty);
        Ok((result, types.into_iter().map(|ty| self.final_type(ty, expr.span)).collect::<Result<_>>()?))
    }

    pub(super) fn argument(&mut self, argument: &Argument, span: Span) -> Result<Ty> {
        match argument {
            Argument::Array(element, rank) => {
                let element = self.enter_foreign(element, span)?;
                Ok(self.table.apply(Constructor::Array(*rank), &[element]))
            }
            Argument::Weak(ty) if ty.scalar().is_some_and(|scalar| scalar != Scalar::Bool) => {
                let is_float = ty.scalar().is_some_and(Scalar::is_float);
                let scalar = self.table.unknown(if is_float { Allowed::FLOAT } else { Allowed::NUMBER });
                self.enter(ty, Some(scalar), span)
            }
            Argument::Value(ty) | Argument::Weak(ty) | Argument::Spatial(ty) => self.enter_foreign(ty, span),
            Argument::Sparse(entry) => self.argument(entry, span).and_then(|block| self.sparse_type(block, span)),
            Argument::WeakArray(element, rank) => {
                let element = self.argument(&Argument::Weak(element.clone()), span)?;
                Ok(self.table.apply(Constructor::Array(*rank), &[element]))
            }
            Argument::Tuple(parts) => {
                let parts = parts.iter().map(|part| self.argument(part, span)).collect::<Result<Vec<_>>>()?;
                Ok(self.table.apply(Constructor::Tuple, &parts))
            }
            Argument::Unknown => Ok(self.table.unknown(Allowed::ANY)),
        }
    }

    pub fn parameter_kinds(&mut self, id: FunctionId) -> Result<Vec<ParameterKind>> {
        let function = self.items.function(id);
        let env = self.function_env(&function)?;
        let mut kinds = Vec::new();
        self.signature(&function, env, |this, position, ty| {
            let is_reference = matches!(function.syntax.params[position].1.kind, TypeKind::Reference { .. });
            let target = this.table.target(ty);
            let allowed = this.table.allowed(target.unwrap_or(ty));
            let is_array = allowed == Allowed::ARRAY || (is_reference && allowed == Allowed::ANY);
            let is_spatial = this.is_spatial(target.unwrap_or(ty));
            let is_sparse = this.is_sparse(target.unwrap_or(ty));
            if target.is_some() && is_spatial {
                return Err(Error::new(function.syntax.params[position].1.span, "a kernel cannot write to this")
                    .help("take it with `&`, and write to its points: it follows them"));
            }
            if target.is_some() && !is_array && !is_sparse {
                return Err(Error::new(function.syntax.params[position].1.span, "a kernel can only write to arrays")
                    .help("use `&mut Array<T>`, with one element for a single value"));
            }
            kinds.push(ParameterKind { is_array, is_spatial, is_sparse, mutable: target.is_some() });
            Ok(())
        })?;
        Ok(kinds)
    }

    /// Whether it is a `HashGrid`, a `Mesh` or a `Bvh`.
    pub(super) fn is_spatial(&self, ty: Ty) -> bool {
        let Node::Apply(Constructor::Struct(id), _) = self.table.node(ty) else { return false };
        matches!(&*self.items.record(id).path, "std::HashGrid" | "std::Mesh" | "std::Bvh")
    }

    /// A struct of the built-ins, with its fields.
    pub fn builtin_struct(&mut self, name: &str, arguments: Vec<Type>) -> Result<Type> {
        let bare = Type::Struct(Struct { name: format!("std::{name}"), arguments, fields: Vec::new() }.into());
        let ty = self.enter(&bare, None, Span::default())?;
        self.concrete(ty, Span::default())
    }

    /// Infers a kernel's generic arguments: from arrays, then from typed values, then from weakly typed ones.
    pub fn check_launch(&mut self, id: FunctionId, explicit: &[Type], arguments: &[Argument]) -> Result<Launchable> {
        let function = self.items.function(id);
        let syntax = &function.syntax;
        if let Some(output) = &syntax.output {
            return Err(Error::new(output.span, "a kernel returns nothing").help("write its result to a `&mut Array`"));
        }
        let env = self.function_env(&function)?;
        let explicit =
            explicit.iter().map(|ty| self.enter_foreign(ty, syntax.signature)).collect::<Result<Vec<_>>>()?;
        self.give_generics(&function, &env, &explicit, syntax.ident.span)?;
        let mut declared = Vec::new();
        self.signature(&function, env.clone(), |this, position, ty| {
            declared.push(ty);
            let Some(argument) = arguments.get(position).filter(|given| given.is_exact()) else { return Ok(()) };
            let (pattern, written) = &syntax.params[position];
            let (wanted, given) = (this.table.target(ty).unwrap_or(ty), this.argument(argument, written.span)?);
            if this.table.unify(wanted, given) {
                return Ok(());
            }
            let name = parameter_name(pattern)?;
            let wanted = this.describe(wanted);
            let given = this.describe(given);
            Err(Error::new(
                written.span,
                format!("`{name}` of kernel `{}` takes {wanted}, but is given {given}", syntax.ident.name),
            )
            .help("change the array's type or rank, or the parameter's"))
        })?;
        let mut values: Vec<_> = declared.iter().zip(arguments).filter(|(_, given)| !given.is_exact()).collect();
        values.sort_by_key(|(_, given)| !matches!(given, Argument::Value(_)));
        let mut mismatches = 0;
        let mut conversions = 0;
        for (&ty, given) in values {
            self.solve(0)?;
            let entered = self.argument(given, syntax.signature)?;
            let defaults = self.table.unknowns(entered).unwrap_or_default().into_iter();
            let defaults: Vec<_> =
                defaults.filter_map(|ty| Some((ty, self.default_scalar(self.table.allowed(ty))?))).collect();
            mismatches += usize::from(!self.table.unify(ty, entered));
            conversions += defaults
                .iter()
                .filter(|(ty, scalar)| !self.table.allowed(*ty).overlaps(Allowed::only(*scalar)))
                .count();
        }
        let generics = env.generics.iter().map(|(generic, ty)| {
            self.apply_defaults(*ty);
            if !self.table.is_settled(*ty) {
                let generic = &generic.ident;
                let kernel = &syntax.ident.name;
                return Err(Error::new(generic.span, format!("the arguments do not say what `{}` is", generic.name))
                    .help(format!("name the instance, as in `{kernel}::<f32>`, or give the parameter a `type`")));
            }
            self.concrete(*ty, generic.ident.span)
        });
        let key = InstanceKey { function: id, generics: generics.collect::<Result<_>>()? };
        self.settle()?;
        let params =
            syntax.params.iter().zip(declared).map(|((pattern, written), ty)| self.params(pattern, ty, written.span));
        let params = params.collect::<Result<Vec<_>>>()?.concat();
        Ok(Launchable { key, params, mismatches, fit: self.fit(id, conversions)? })
    }

    /// What the devices see of a parameter: itself, or each field of a `HashGrid`, a `Mesh`, a `Bvh` or a `Sparse`.
    fn params(&mut self, pattern: &ast::Pattern, ty: Ty, span: Span) -> Result<Vec<Param>> {
        let name = parameter_name(pattern)?;
        let target = self.table.target(ty);
        let param = |name: String, ty: &Type, mutable: bool| match ty {
            Type::Array(element, rank) => {
                Ok(Param { name, element: Type::clone(element), rank: *rank, mutable, shape: None })
            }
            value if value.is_data() && !mutable => {
                Ok(Param { name, element: value.clone(), rank: 0, mutable, shape: None })
            }
            other => Err(Error::new(span, format!("a kernel cannot take `{other}`")).help("take arrays and values")),
        };
        match self.final_type(target.unwrap_or(ty), span)? {
            Type::Struct(record) if self.is_spatial(ty) || self.is_sparse(target.unwrap_or(ty)) => {
                // No kernel changes the pattern of a sparse matrix.
                let is_written = |field: &str| target.is_some() && field == "values";
                record
                    .fields
                    .iter()
                    .map(|(field, ty)| param(format!("{name}.{field}"), ty, is_written(field)))
                    .collect()
            }
            ty => Ok(vec![param(name.to_owned(), &ty, target.is_some())?]),
        }
    }
}

pub(crate) fn parameter_name(pattern: &ast::Pattern) -> Result<&str> {
    match &pattern.kind {
        PatternKind::Name { ident, inner: None, .. } => Ok(&ident.name),
        _ => Err(Error::new(pattern.span, "a kernel's parameter needs a name, which it is bound by")),
    }
}
