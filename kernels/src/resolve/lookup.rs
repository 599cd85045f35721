//! Finds what a name means, through blocks, imports and the built-ins.

use rustc_hash::{FxHashMap, FxHashSet};

use super::collect::scalar_module;
use super::{Constructor, FunctionId, Items, Name, Scope, ScopeId, TypeItem};
use crate::diagnostic::{Error, Result};
use crate::syntax::{BUILTIN_ROOT, ast};

/// Crates that a kernel file may import from, so that it also reads as Rust. All of them mean the built-ins.
const CRATES: [&str; 8] = ["std", "core", "glam", "weft", "half", "num_complex", "bytemuck", BUILTIN_ROOT];

/// The built-in types that came after the first release. A user's constant of such a name hides the type, so that it can
/// still be a size.
const LATER_TYPES: [&str; 5] = ["Bvh", "Complex", "Complex32", "Complex64", "Sparse"];

/// A name may mean a type and some functions at once.
#[derive(Default)]
pub(crate) struct Meaning {
    pub ty: Option<TypeItem>,
    pub functions: Vec<FunctionId>,
}

impl Meaning {
    fn module(scope: ScopeId) -> Meaning {
        Meaning { ty: Some(TypeItem::Module(scope)), functions: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.ty.is_none() && self.functions.is_empty()
    }

    fn merge(&mut self, other: Meaning) {
        self.ty = self.ty.take().or(other.ty);
        let new: Vec<_> = other.functions.into_iter().filter(|id| !self.functions.contains(id)).collect();
        self.functions.extend(new);
    }

    /// Fills in only what no inner scope has defined.
    fn fall_back(&mut self, other: Meaning) {
        self.ty = self.ty.take().or(other.ty);
        if self.functions.is_empty() {
            self.functions = other.functions;
        }
    }
}

/// The state of one lookup. Imports may form cycles, so it records which are in progress.
struct Search<'a> {
    items: &'a Items,
    from_builtin: bool,
    open: FxHashSet<(ScopeId, Name)>,
    steps_left: usize,
}

impl Items {
    /// What a name that starts a path means.
    pub fn lookup(&self, scope: ScopeId, name: &Name) -> Meaning {
        self.search(scope).visible(scope, name)
    }

    /// Whether a name in a pattern is a constant. Only the user's own count, so that a new built-in changes no pattern.
    pub fn names_constant(&self, scope: ScopeId, name: &Name) -> bool {
        (name.starts_with(char::is_uppercase) || !self.enums_with_variant(name).is_empty())
            && self.lookup(scope, name).functions.first().is_some_and(|&id| {
                let function = self.function(id);
                function.is_constant && function.builtin == self.is_builtin(scope)
            })
    }

    /// Such a struct is called as a function is, and so hides a built-in function of its name.
    pub fn is_users_tuple_struct(&self, meaning: &Meaning) -> bool {
        let Some(TypeItem::Generic(Constructor::Struct(id))) = &meaning.ty else { return false };
        let record = &self.structs[id.0];
        !self.is_builtin(record.scope) && record.syntax.fields.first().is_some_and(|(field, _)| &*field.name == "0")
    }

    fn is_constant_that_hides_type(&self, name: &str, meaning: &Meaning) -> bool {
        meaning.functions.first().is_some_and(|id| self.functions[id.0].is_constant)
            && LATER_TYPES.contains(&name)
            && self.enums_with_variant(name).is_empty()
    }

    /// Whether it is one of `CRATES`, and not also a module of the user's.
    fn names_crate(&self, name: &Name) -> bool {
        CRATES.contains(&&**name) && !self.scopes.iter().any(|scope| !scope.builtin && scope.types.contains_key(name))
    }

    /// What a path through modules means.
    pub fn lookup_path(&self, scope: ScopeId, path: &ast::Path) -> Meaning {
        let idents: Vec<_> = path.segments.iter().map(|segment| segment.ident.clone()).collect();
        if path.root.is_some() || idents.is_empty() {
            Meaning::default()
        } else {
            self.search(scope).path(scope, &idents)
        }
    }

    /// What `module::name` means, as seen from `scope`.
    pub fn member(&self, scope: ScopeId, module: ScopeId, name: &Name) -> Meaning {
        self.search(scope).member(module, name)
    }

    /// The built-in module that shares its name with a scalar type, as `std::f32` does.
    pub fn scalar_module(&self, name: &str) -> Option<ScopeId> {
        match self.member(ScopeId::BUILTIN, ScopeId::BUILTIN, &scalar_module(name).into()).ty {
            Some(TypeItem::Module(module)) => Some(module),
            _ => None,
        }
    }

    /// Replaces the globs in the root of the built-ins by an index, since most lookups would end by trying each of them.
    pub(super) fn index_builtin_globs(&mut self) {
        let mut exporters: FxHashMap<Name, Vec<ScopeId>> = FxHashMap::default();
        for path in std::mem::take(&mut self.scopes[ScopeId::BUILTIN.0].globs) {
            let meaning = self.search(ScopeId::BUILTIN).path(ScopeId::BUILTIN, &path);
            let Some(module) = self.members_of(meaning.ty) else { continue };
            let Scope { types, functions, imports, globs, .. } = &self.scopes[module.0];
            debug_assert!(globs.is_empty(), "a module that the built-ins export must import by name");
            for name in types.keys().chain(functions.keys()).chain(imports.keys()) {
                exporters.entry(name.clone()).or_default().push(module);
            }
        }
        self.builtin_exporters = exporters.into();
    }

    fn search(&self, scope: ScopeId) -> Search<'_> {
        Search { items: self, from_builtin: self.is_builtin(scope), open: FxHashSet::default(), steps_left: 100_000 }
    }

    /// The scope that `use` looks into: a module's own, or that of an enum's variants.
    fn members_of(&self, item: Option<TypeItem>) -> Option<ScopeId> {
        match item? {
            TypeItem::Module(module) => Some(module),
            TypeItem::Generic(Constructor::Enum(id)) => Some(self.enumeration(id).members),
            _ => None,
        }
    }

    fn module_of(&self, mut scope: ScopeId) -> ScopeId {
        while let Some(parent) = self.scopes[scope.0].parent.filter(|_| self.is_block(scope)) {
            scope = parent;
        }
        scope
    }

    /// Every name that a scope might mean, for suggestions. With `inside`, only those of that module.
    pub fn names(&self, scope: ScopeId, inside: Option<ScopeId>) -> Vec<Name> {
        let all = self.scopes.iter().flat_map(|s| s.types.keys().chain(s.functions.keys()).chain(s.imports.keys()));
        let meaning = |name| inside.map_or_else(|| self.lookup(scope, name), |module| self.member(scope, module, name));
        all.filter(|name| !name.starts_with('#') && !meaning(name).is_empty()).cloned().collect()
    }

    /// Refuses an import from the user's own modules that does not resolve.
    pub fn check_imports(&self) -> Result<()> {
        for (index, scope) in self.scopes.iter().enumerate().filter(|(_, scope)| !scope.builtin) {
            let mut paths: Vec<_> = scope.imports.values().flatten().chain(&scope.globs).collect();
            paths.sort_by_key(|path| path[0].span.start);
            for path in paths.into_iter().filter(|path| !CRATES.contains(&&*path[0].name)) {
                let meaning = |len: usize| self.search(ScopeId(index)).path(ScopeId(index), &path[..len]);
                let Some(found) = (0..path.len()).find(|&found| meaning(found + 1).is_empty()) else { continue };
                let inside = (found > 0).then(|| self.members_of(meaning(found).ty)).flatten();
                let ident = &path[found];
                return Err(Error::new(ident.span, format!("there is no `{}` to import", ident.name))
                    .help("a file is brought in with `mod name;`")
                    .suggest(&ident.name, self.names(ScopeId(index), inside).iter().map(|name| &**name)));
            }
        }
        Ok(())
    }
}

impl Search<'_> {
    fn visible(&mut self, scope: ScopeId, name: &Name) -> Meaning {
        let items = self.items;
        let module = items.module_of(scope);
        match &**name {
            "crate" => return Meaning::module(if items.is_builtin(scope) { ScopeId::BUILTIN } else { ScopeId::ROOT }),
            "self" => return Meaning::module(module),
            "super" => return self.member(module, name),
            _ => {}
        }
        let mut meaning = self.member(scope, name);
        let mut at = scope;
        while let Some(parent) = items.scopes[at.0].parent.filter(|_| at != module) {
            meaning.fall_back(self.member(parent, name));
            at = parent;
        }
        if meaning.is_empty() && CRATES.contains(&&**name) {
            return Meaning::module(ScopeId::BUILTIN);
        }
        if items.is_users_tuple_struct(&meaning) || items.is_constant_that_hides_type(name, &meaning) {
            return meaning;
        }
        // Scalar and vector types are most of what is looked up, and no function shares their names.
        if let Some((ty @ (TypeItem::Concrete(_) | TypeItem::Generic(_)), _)) = items.scopes[0].types.get(name) {
            meaning.ty.get_or_insert_with(|| ty.clone());
        } else {
            meaning.fall_back(self.member(ScopeId::BUILTIN, name));
        }
        meaning
    }

    fn member(&mut self, module: ScopeId, name: &Name) -> Meaning {
        let items = self.items;
        let scope = &items.scopes[module.0];
        match &**name {
            "super" => return scope.parent.map(|parent| Meaning::module(items.module_of(parent))).unwrap_or_default(),
            "prelude" if module == ScopeId::BUILTIN => return Meaning::module(module),
            _ => {}
        }
        let ty = scope.types.get(name).filter(|(_, public)| *public || self.from_builtin || !scope.builtin);
        let functions = scope.functions.get(name).into_iter().flatten().copied();
        let mut meaning = Meaning {
            ty: ty.map(|(item, _)| item.clone()),
            functions: functions.filter(|id| items.functions[id.0].is_visible(self.from_builtin)).collect(),
        };
        let imports = scope.imports.get(name);
        let exporters = (module == ScopeId::BUILTIN).then(|| items.builtin_exporters.get(name)).flatten();
        let needs_globs = meaning.is_empty() && (!scope.globs.is_empty() || exporters.is_some());
        if (imports.is_none() && !needs_globs) || self.steps_left == 0 || !self.open.insert((module, name.clone())) {
            return meaning;
        }
        self.steps_left -= 1;
        imports.into_iter().flatten().for_each(|path| meaning.merge(self.path(module, path)));
        if meaning.is_empty() && (!scope.builtin || !CRATES.contains(&&**name)) {
            exporters.into_iter().flatten().for_each(|&exporter| meaning.merge(self.member(exporter, name)));
            // Every built-in is visible anyway, and as a glob they would join the user's overloads.
            for path in scope.globs.iter().filter(|path| path.len() > 1 || !items.names_crate(&path[0].name)) {
                match items.members_of(self.path(module, path).ty) {
                    Some(target) if target != ScopeId::BUILTIN || scope.builtin => {
                        meaning.merge(self.member(target, name));
                    }
                    _ => {}
                }
            }
        }
        self.open.remove(&(module, name.clone()));
        meaning
    }

    fn path(&mut self, scope: ScopeId, path: &[ast::Ident]) -> Meaning {
        let mut meaning = self.visible(scope, &path[0].name);
        for (before, ident) in path.iter().zip(&path[1..]) {
            let module = self.items.members_of(meaning.ty).or_else(|| self.items.scalar_module(&before.name));
            meaning = module.map(|module| self.member(module, &ident.name)).unwrap_or_default();
        }
        meaning
    }
}
