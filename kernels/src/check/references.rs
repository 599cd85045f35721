//! Where Rust would have references in a type. The checker's own types cannot say: in those, `&T` is `T`.

use std::rc::Rc;

use crate::resolve::{Constructor, Items, Name, ScopeId, TypeItem};
use crate::syntax::ast::{self, TypeKind};

/// Aliases may be circular, or double at each level. Past this many parts, a type is taken to hold no more references.
const MOST_PARTS: usize = 1000;

/// A type, with only what is needed to find its references. The default stands for any type that has none.
#[derive(Clone, Default)]
pub(super) struct Skeleton {
    /// 2 for `&&f32`.
    pub references: u32,
    pub constructor: Option<Constructor>,
    /// The constructor's generic arguments. A function or a closure has no constructor, and its result is here.
    pub arguments: Rc<[Skeleton]>,
}

impl Skeleton {
    pub fn new(constructor: Constructor, arguments: impl IntoIterator<Item = Skeleton>) -> Skeleton {
        Skeleton { references: 0, constructor: Some(constructor), arguments: arguments.into_iter().collect() }
    }

    pub fn function(result: Skeleton) -> Skeleton {
        Skeleton { arguments: [result].into(), ..Skeleton::default() }
    }

    pub fn argument(&self, position: usize) -> Skeleton {
        self.arguments.get(position).cloned().unwrap_or_default()
    }

    /// Adds references, or removes them. An `Array` gets none: Rust could not multiply by one, so `a**b` is a mistake.
    pub fn add_references(self, count: i32) -> Skeleton {
        match self.constructor {
            Some(Constructor::Array(_)) => self,
            _ => Skeleton { references: self.references.saturating_add_signed(count), ..self },
        }
    }

    pub fn without_references(self) -> Skeleton {
        Skeleton { references: 0, ..self }
    }

    /// Chooses between two descriptions of one type, of which either may be empty, as that of a `panic!` is.
    pub fn or(self, other: Skeleton) -> Skeleton {
        if self.references == 0 && self.constructor.is_none() && self.arguments.is_empty() { other } else { self }
    }
}

/// What the names in a written type mean.
#[derive(Clone)]
pub(super) struct TypeNames {
    pub scope: ScopeId,
    pub generics: Vec<(Name, Skeleton)>,
}

impl TypeNames {
    pub fn new<'g>(scope: ScopeId, generics: impl IntoIterator<Item = &'g ast::Generic>) -> TypeNames {
        let unknown = |generic: &ast::Generic| (generic.ident.name.clone(), Skeleton::default());
        TypeNames { scope, generics: generics.into_iter().map(unknown).collect() }
    }

    pub fn with_arguments(mut self, arguments: &[Skeleton]) -> TypeNames {
        self.generics.iter_mut().zip(arguments).for_each(|((_, slot), argument)| *slot = argument.clone());
        self
    }

    pub fn define_self(&mut self, skeleton: Skeleton) {
        self.generics.push(("Self".into(), skeleton));
    }

    fn position(&self, path: &ast::Path) -> Option<usize> {
        let ident = path.as_ident()?;
        self.generics.iter().rposition(|(name, _)| *name == ident.name)
    }

    pub fn skeleton(&self, items: &Items, ty: &ast::Type) -> Skeleton {
        self.expand(items, ty, &mut { MOST_PARTS })
    }

    pub fn named(&self, items: &Items, path: ast::Path) -> Skeleton {
        self.skeleton(items, &ast::Type { span: path.span, kind: TypeKind::Path(path) })
    }

    fn expand(&self, items: &Items, ty: &ast::Type, parts_left: &mut usize) -> Skeleton {
        let Some(fewer) = parts_left.checked_sub(1) else { return Skeleton::default() };
        *parts_left = fewer;
        let mut expand = |ty| self.expand(items, ty, parts_left);
        match &ty.kind {
            TypeKind::Reference { target, .. } => expand(target).add_references(1),
            TypeKind::Fixed(element, _) => Skeleton::new(Constructor::Fixed, [expand(element)]),
            TypeKind::Tuple(parts) => Skeleton::new(Constructor::Tuple, parts.iter().map(expand)),
            TypeKind::Path(path) if let Some(position) = self.position(path) => self.generics[position].1.clone(),
            TypeKind::Path(path) => {
                let written = path.segments.last().into_iter().flat_map(|last| &last.arguments);
                let arguments: Vec<_> = written.map(expand).collect();
                match items.lookup_path(self.scope, path).ty {
                    Some(TypeItem::Generic(constructor)) => Skeleton::new(constructor, arguments),
                    Some(TypeItem::Alias(alias, scope)) => {
                        let names = TypeNames::new(scope, &alias.generics).with_arguments(&arguments);
                        names.expand(items, &alias.ty, parts_left)
                    }
                    _ => Skeleton::default(),
                }
            }
            TypeKind::Const(_) | TypeKind::Of(_) | TypeKind::Infer => Skeleton::default(),
        }
    }

    /// Finds the generic parameters in `ty`, from what is given for it.
    pub fn infer(&mut self, ty: &ast::Type, given: &Skeleton) {
        let parts = match &ty.kind {
            TypeKind::Reference { target, .. } => return self.infer(target, &given.clone().add_references(-1)),
            TypeKind::Path(path) if let Some(position) = self.position(path) => {
                let slot = &mut self.generics[position].1;
                *slot = std::mem::take(slot).or(given.clone());
                return;
            }
            TypeKind::Path(path) => path.segments.last().map_or(&[][..], |last| &last.arguments),
            TypeKind::Fixed(element, _) => std::slice::from_ref(&**element),
            TypeKind::Tuple(parts) => parts,
            TypeKind::Const(_) | TypeKind::Of(_) | TypeKind::Infer => &[],
        };
        parts.iter().zip(given.arguments.iter()).for_each(|(part, given)| self.infer(part, given));
    }
}

/// The field of a tuple or a struct.
pub(super) fn field(items: &Items, base: &Skeleton, name: &str) -> Skeleton {
    match base.constructor {
        Some(Constructor::Tuple) => name.parse().map(|position| base.argument(position)).unwrap_or_default(),
        Some(Constructor::Struct(id)) => {
            let record = items.record(id);
            let names = TypeNames::new(record.scope, &record.syntax.generics).with_arguments(&base.arguments);
            let found = record.syntax.fields.iter().find(|(field, _)| &*field.name == name);
            found.map(|(_, ty)| names.skeleton(items, ty)).unwrap_or_default()
        }
        _ => Skeleton::default(),
    }
}

/// A struct, with the generic arguments that the values of its fields give it.
pub(super) fn with_fields(items: &Items, written: Skeleton, values: &[(Name, Skeleton)]) -> Skeleton {
    let Some(constructor @ Constructor::Struct(id)) = written.constructor else { return written };
    let record = items.record(id);
    let mut names = TypeNames::new(record.scope, &record.syntax.generics).with_arguments(&written.arguments);
    for (name, value) in values.iter().filter(|_| !record.syntax.generics.is_empty()) {
        let found = record.syntax.fields.iter().find(|(field, _)| field.name == *name);
        found.into_iter().for_each(|(_, ty)| names.infer(ty, value));
    }
    Skeleton::new(constructor, names.generics.into_iter().map(|(_, argument)| argument))
}
