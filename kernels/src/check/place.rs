//! Fields, indexing, borrowing and assignment.

use super::Checker;
use super::sparse::only_entries_change;
use super::table::{Allowed, Node, Ty};
use super::tree::{Expr, Kind, Pattern, PatternKind};
use crate::diagnostic::{Error, Result};
use crate::resolve::{Constructor, Name};
use crate::source::Span;
use crate::syntax::ast::{self, ExprKind};
use crate::types::comma_separated;

impl Checker<'_> {
    /// The names of a type's parts, in order.
    pub(super) fn part_names(&mut self, ty: Ty, span: Span) -> Result<Vec<Name>> {
        let axes = |count: usize, suffix: &str| {
            ["x", "y", "z", "w"].iter().take(count).map(|axis| format!("{axis}{suffix}").into()).collect()
        };
        Ok(match self.known(ty, span)? {
            Node::Apply(Constructor::Vector, shape) => axes(self.known_size(shape[1], span)?, ""),
            Node::Apply(Constructor::Matrix, shape) => axes(self.known_size(shape[2], span)?, "_axis"),
            Node::Apply(Constructor::Quat, _) => axes(4, ""),
            Node::Apply(Constructor::Complex, _) => vec!["re".into(), "im".into()],
            Node::Apply(Constructor::Tuple, types) => (0..types.len()).map(|index| index.to_string().into()).collect(),
            Node::Apply(Constructor::Struct(id), _) => {
                self.items.record(id).syntax.fields.iter().map(|(ident, _)| ident.name.clone()).collect()
            }
            _ => Vec::new(),
        })
    }

    /// How many parts a type has, with or without names.
    pub(super) fn part_count(&mut self, ty: Ty, span: Span) -> Result<usize> {
        match self.known(ty, span)? {
            Node::Apply(Constructor::Vector | Constructor::Fixed | Constructor::Matrix, shape) => {
                self.known_size(shape[shape.len() - 1], span)
            }
            _ => Ok(self.part_names(ty, span)?.len()),
        }
    }

    pub(super) fn part_type(&mut self, ty: Ty, position: usize) -> Result<Ty> {
        Ok(match self.table.node(ty) {
            Node::Apply(Constructor::Struct(id), arguments) => return self.field_type(id, &arguments, position),
            Node::Apply(Constructor::Matrix, shape) => self.table.apply(Constructor::Vector, &shape[..2]),
            Node::Apply(Constructor::Tuple, types) => types[position],
            Node::Apply(_, shape) => shape[0],
            _ => ty,
        })
    }

    pub(super) fn part_named(&mut self, ty: Ty, field: &ast::Ident) -> Result<(usize, Ty)> {
        let names = self.part_names(ty, field.span)?;
        if let Some(position) = names.iter().position(|name| *name == field.name) {
            return Ok((position, self.part_type(ty, position)?));
        }
        self.apply_defaults(ty);
        let mut error = Error::new(field.span, format!("{} has no field `{}`", self.describe(ty), field.name));
        if self.candidates(&field.name, |function, _| function.has_self).iter().any(|&id| self.belongs_to(id, ty)) {
            return Err(error.help(format!("it is a method: write `.{}()`", field.name)));
        }
        if &*field.name == "barycentric" && self.is_hit(ty) {
            return Err(error.help("the mesh that gave the hit has them: write `surface.barycentric(hit)`"));
        }
        if !names.is_empty() {
            error =
                error.help(format!("its fields are {}", comma_separated(names.iter().map(|name| format!("`{name}`")))));
        }
        Err(error.suggest(&field.name, names.iter().map(|name| &**name)))
    }

    fn is_hit(&self, ty: Ty) -> bool {
        matches!(self.table.node(ty), Node::Apply(Constructor::Struct(id), _) if &*self.items.record(id).path == "std::Hit")
    }

    pub(super) fn field(&mut self, base: &ast::Expr, field: &ast::Ident, span: Span) -> Result<Expr> {
        let base = self.value(base)?;
        let (position, ty) = self.part_named(self.ty_of(&base), field)?;
        Ok(self.make(Kind::Part(Box::new(base), position), ty, span))
    }

    pub(super) fn integer_value(&mut self, value: &ast::Expr) -> Result<Expr> {
        let value = self.value(value)?;
        self.require_integer(self.ty_of(&value), value.span)?;
        Ok(value)
    }

    pub(super) fn require_integer(&mut self, ty: Ty, span: Span) -> Result<()> {
        if self.table.restrict(ty, Allowed::INTEGER) {
            return Ok(());
        }
        Err(Error::new(span, format!("expected an integer, found {}", self.describe(ty)))
            .help("convert it with `as i32`"))
    }

    pub(super) fn index(&mut self, base: &ast::Expr, index: &ast::Expr, span: Span) -> Result<Expr> {
        let mut base = self.value(base)?;
        let ty = self.ty_of(&base);
        let index = match (self.known(ty, base.span)?, &index.kind) {
            _ if self.is_sparse(ty) => return self.sparse_entry(base, index, span),
            (Node::Apply(Constructor::Array(rank), element), _) => {
                let indices = self.array_indices(index, ty, usize::from(rank))?;
                return Ok(self.make(Kind::Element(Box::new(base), indices), element[0], span));
            }
            (Node::Apply(Constructor::Matrix, _), ExprKind::Array(indices)) if indices.len() == 2 => {
                let column = self.integer_value(&indices[1])?;
                let column_type = self.part_type(ty, 0)?;
                base = self.make(Kind::Index(Box::new(base), Box::new(column)), column_type, span);
                &indices[0]
            }
            (Node::Apply(Constructor::Matrix, _), _) if !self.in_builtin() => {
                return Err(
                    Error::new(index.span, "a matrix takes two indices").help("write `m[[row, col]]` or `m.col(k)`")
                );
            }
            (Node::Apply(Constructor::Vector | Constructor::Matrix | Constructor::Quat | Constructor::Fixed, _), _) => {
                index
            }
            _ => return Err(Error::new(base.span, format!("{} cannot be indexed", self.describe(ty)))),
        };
        let index = self.integer_value(index)?;
        let part = self.part_type(self.ty_of(&base), 0)?;
        Ok(self.make(Kind::Index(Box::new(base), Box::new(index)), part, span))
    }

    pub(super) fn array_indices(&mut self, index: &ast::Expr, array: Ty, rank: usize) -> Result<Vec<Expr>> {
        let (indices, count) = if let ExprKind::Array(list) = &index.kind {
            (list.iter().map(|index| self.integer_value(index)).collect::<Result<_>>()?, list.len())
        } else {
            let value = self.value(index)?;
            let ty = self.ty_of(&value);
            let node = if rank == 1 { self.table.node(ty) } else { self.known(ty, index.span)? };
            let (scalar, count) = match node {
                Node::Apply(Constructor::Fixed | Constructor::Vector, shape) => {
                    (shape[0], self.known_size(shape[1], index.span)?)
                }
                _ => (ty, 1),
            };
            if count == rank {
                self.require_integer(scalar, index.span)?;
            }
            (vec![value], count)
        };
        if count != rank {
            let example = ["a[i]", "a[[i, j]]", "a[[i, j, k]]", "a[[i, j, k, l]]"][rank - 1];
            let message = format!("{} has {rank} axes, but this gives an index for {count}", self.describe(array));
            return Err(Error::new(index.span, message).help(format!("write `{example}`")));
        }
        Ok(indices)
    }

    pub(super) fn borrow(&mut self, mutable: bool, target: &ast::Expr, span: Span) -> Result<Expr> {
        let target = self.value(target)?;
        if !mutable {
            return Ok(target);
        }
        self.check_mutable(&target)?;
        let ty = self.table.apply(Constructor::Mut, &[self.ty_of(&target)]);
        Ok(self.make(Kind::Borrow(Box::new(target)), ty, span))
    }

    /// Checks that a place may be written. A value that is not a place passes, since it is changed in a temporary.
    pub(super) fn check_mutable(&self, place: &Expr) -> Result<()> {
        let read_only = |name: &str, span: Span| {
            Error::new(span, format!("cannot write through {name}, which is a `&Array`"))
                .help("declare the parameter as `&mut Array`")
        };
        let is_array = self.table.allowed(self.ty_of(place)) == Allowed::ARRAY;
        match &place.kind {
            _ if self.is_sparse(self.ty_of(place)) => self.check_sparse_mutable(place),
            Kind::Entry(located) if let Kind::Call(_, arguments) = &located.kind => self.check_mutable(&arguments[0]),
            Kind::Part(base, _) if self.is_sparse(self.ty_of(base)) => Err(only_entries_change(place.span)),
            Kind::Deref(_) => Ok(()),
            Kind::Local(id) if is_array => {
                let local = &self.locals[*id];
                Err(read_only(&format!("`{}`", local.name), place.span).label(local.span, "declared here"))
            }
            _ if is_array => Err(read_only("this", place.span)),
            Kind::Local(id) if self.locals[*id].is_moved => {
                let message = format!("a `move` closure cannot change its copy of `{}`", self.locals[*id].name);
                Err(Error::new(place.span, message).help("remove `move`, and the closure changes the variable itself"))
            }
            Kind::Local(id) if !self.locals[*id].mutable => {
                let local = &self.locals[*id];
                Err(Error::new(place.span, format!("cannot change `{}`, which is not `mut`", local.name))
                    .label(local.span, "declared here")
                    .help(format!("declare it as `mut {}`, or as `&mut` to change the caller's value", local.name)))
            }
            Kind::Part(base, _) | Kind::Index(base, _) | Kind::Element(base, _) => self.check_mutable(base),
            _ => Ok(()),
        }
    }

    pub(super) fn check_assignable(&self, place: &Expr) -> Result<()> {
        let mut root = place;
        while let Kind::Part(base, _) | Kind::Index(base, _) = &root.kind {
            root = base;
        }
        if !matches!(root.kind, Kind::Local(_) | Kind::Deref(_) | Kind::Element(..) | Kind::Entry(_)) {
            return Err(Error::new(place.span, "this cannot be assigned to").help("assign to a variable or an element"));
        }
        if self.table.allowed(self.ty_of(place)) == Allowed::ARRAY {
            return Err(Error::new(place.span, "a whole array cannot be assigned to").help("assign to its elements"));
        }
        if self.is_sparse(self.ty_of(place)) {
            return Err(only_entries_change(place.span));
        }
        self.check_mutable(place)
    }

    pub(super) fn assign(&mut self, place: &ast::Expr, value: &ast::Expr, span: Span) -> Result<Expr> {
        let value = self.value(value)?;
        self.assign_checked(place, value, span)
    }

    fn assign_checked(&mut self, place: &ast::Expr, value: Expr, span: Span) -> Result<Expr> {
        let local = match &place.kind {
            ExprKind::Discard => return Ok(self.discard(value)),
            ExprKind::Tuple(places) | ExprKind::Array(places) => return self.destructure(places, value, span),
            ExprKind::Path(path) => path.as_ident().and_then(|ident| self.visible.get(&ident.name)).copied(),
            _ => None,
        };
        let is_first = local.is_some_and(|id| self.flow.unassigned.remove(&id));
        let place = self.expr(place)?;
        if self.table.target(self.ty_of(&place)).is_some() {
            return Err(Error::new(place.span, "a reference cannot be pointed elsewhere").help("write `*x = ..`"));
        }
        if !is_first {
            self.check_assignable(&place)?;
        }
        self.unify(self.ty_of(&place), self.ty_of(&value), value.span)?;
        Ok(self.make_unit(Kind::Assign(Box::new(place), Box::new(value)), span))
    }

    fn discard(&mut self, value: Expr) -> Expr {
        let pattern = Pattern { kind: PatternKind::Wildcard, ty: value.ty, span: value.span };
        let span = value.span;
        self.make_unit(Kind::Let(pattern, Some(Box::new(value))), span)
    }

    /// `(a, b) = value` is `{ let t = value; a = t.0; b = t.1; }`.
    fn destructure(&mut self, places: &[ast::Expr], value: Expr, span: Span) -> Result<Expr> {
        let ty = self.ty_of(&value);
        if self.part_count(ty, value.span)? != places.len() {
            return Err(Error::new(span, format!("{} does not have {} parts", self.describe(ty), places.len())));
        }
        let id = self.declare(&"#whole".into(), ty, false, span);
        let pattern = Pattern { kind: PatternKind::Bind(id, None), ty: value.ty, span };
        let mut steps = vec![self.make_unit(Kind::Let(pattern, Some(Box::new(value))), span)];
        for (position, place) in places.iter().enumerate() {
            let whole = self.make(Kind::Local(id), ty, span);
            let part_type = self.part_type(ty, position)?;
            let part = self.make(Kind::Part(Box::new(whole), position), part_type, place.span);
            steps.push(self.assign_checked(place, part, span)?);
        }
        Ok(self.make_unit(Kind::Sequence(steps), span))
    }
}
