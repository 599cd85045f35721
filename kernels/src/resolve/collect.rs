//! Parses files, follows `mod name;`, and enters every item in its scope.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::{
    AssociatedType, Constructor, Function, FunctionId, Items, Name, Scope, ScopeId, Struct, StructId, TypeItem,
};
use crate::diagnostic::{Error, Result};
use crate::limits::MODULE_DEPTH;
use crate::source::{Source, Span};
use crate::syntax::{self, ast};
use crate::types::{Scalar, Type};

/// Reads the file at a path, for `mod name;`.
pub type Loader<'a> = &'a (dyn Fn(&str) -> std::io::Result<String> + Sync);

/// The path and the text of each file of the built-ins.
pub(crate) const BUILTIN_FILES: &[(&str, &str)] = &include!(concat!(env!("OUT_DIR"), "/std_files.rs"));

/// Where the files of a scope's modules are.
#[derive(Clone, Copy)]
struct Folder<'a> {
    path: &'a Path,
    load: Loader<'a>,
    depth: usize,
}

impl Items {
    /// Starts with the built-ins, which are parsed once for the whole process.
    pub fn add_builtins(&mut self) -> Result<()> {
        static BUILTINS: OnceLock<(Items, Result<()>)> = OnceLock::new();
        let (items, outcome) = BUILTINS.get_or_init(|| {
            let mut items = Items::default();
            let outcome = items.parse_builtins();
            (items, outcome)
        });
        self.clone_from(items);
        outcome.clone()
    }

    fn parse_builtins(&mut self) -> Result<()> {
        self.scopes = vec![Scope { builtin: true, ..Scope::default() }, Scope::default()];
        let scalars = Scalar::ALL.iter().map(|scalar| scalar.name()).chain(["usize", "isize"]);
        let scalars = scalars.filter_map(|name| Some((name.to_owned(), Type::Scalar(Scalar::from_name(name)?))));
        let concrete = scalars.chain(Type::glam_types()).map(|(name, ty)| (name, TypeItem::Concrete(ty)));
        let generic = [
            ("Vector", Constructor::Vector),
            ("Matrix", Constructor::Matrix),
            ("Quaternion", Constructor::Quat),
            ("Complex", Constructor::Complex),
            ("Array", Constructor::Array(1)),
            ("Array1", Constructor::Array(1)),
            ("Array2", Constructor::Array(2)),
            ("Array3", Constructor::Array(3)),
            ("Array4", Constructor::Array(4)),
        ];
        let generic = generic.map(|(name, constructor)| (name.to_owned(), TypeItem::Generic(constructor)));
        self.scopes[0].types.extend(concrete.chain(generic).map(|(name, item)| (name.into(), (item, true))));

        let load = |path: &str| {
            let file = BUILTIN_FILES.iter().find(|(name, _)| Path::new(name) == Path::new(path));
            file.map(|(_, text)| (*text).to_owned()).ok_or_else(|| std::io::ErrorKind::NotFound.into())
        };
        let root = Source::new("std/lib.rs", load("std/lib.rs").unwrap_or_default());
        self.add_root_file(&root, ScopeId::BUILTIN, &load)?;
        self.index_builtin_globs();
        self.sources.builtin_count = self.sources.files.len();
        Ok(())
    }

    pub fn add_root_file(&mut self, source: &Arc<Source>, scope: ScopeId, load: Loader<'_>) -> Result<()> {
        let path = Path::new(&source.path).parent().unwrap_or(Path::new(""));
        self.add_file(source.clone(), scope, Folder { path, load, depth: 0 })
    }

    fn add_file(&mut self, source: Arc<Source>, scope: ScopeId, folder: Folder<'_>) -> Result<()> {
        let file = self.sources.add(source.clone());
        let items = if self.is_builtin(scope) {
            syntax::outlined_file(&source, file)
        } else {
            syntax::file(&source.text, file)
        };
        self.add_items(&items?, scope, Some(folder))
    }

    /// The scope of a block's items. It is made when the block is first checked.
    pub fn block_scope(&mut self, items: &[ast::Item], span: Span, parent: ScopeId) -> Result<ScopeId> {
        if let Some(&scope) = self.block_scopes.get(&(span, parent)) {
            return Ok(scope);
        }
        let path = self.scopes[parent.0].path.clone();
        let scope = self.add_scope(parent, Scope { is_block: true, path, ..Scope::default() });
        let functions = self.functions.len();
        let structs = self.structs.len();
        self.add_items(items, scope, None)?;
        self.supply_elided_generics(functions, structs);
        self.block_scopes.insert((span, parent), scope);
        Ok(scope)
    }

    /// Adds a function that sees the root module, but that no name refers to.
    pub fn add_anonymous(&mut self, syntax: Arc<ast::Function>) -> FunctionId {
        let scope = self.add_scope(ScopeId::ROOT, Scope { is_block: true, ..Scope::default() });
        self.push_function(Function::new(syntax, scope))
    }

    pub(super) fn add_scope(&mut self, parent: ScopeId, scope: Scope) -> ScopeId {
        let in_procedure = scope.in_procedure || self.scopes[parent.0].in_procedure;
        self.scopes.push(Scope { parent: Some(parent), builtin: self.is_builtin(parent), in_procedure, ..scope });
        ScopeId(self.scopes.len() - 1)
    }

    pub(super) fn push_function(&mut self, function: Function) -> FunctionId {
        self.functions.push(Arc::new(function));
        FunctionId(self.functions.len() - 1)
    }

    fn add_items(&mut self, items: &[ast::Item], scope: ScopeId, folder: Option<Folder<'_>>) -> Result<()> {
        for item in items {
            match item {
                ast::Item::Function(_) | ast::Item::Outline(_) | ast::Item::Const(_) => {
                    self.add_function(item, None, scope)?
                }
                ast::Item::Struct(syntax) => self.add_struct(syntax, scope)?,
                ast::Item::Enum(syntax) => self.add_enum(syntax, scope)?,
                ast::Item::Alias(alias) => {
                    self.add_type(&alias.ident, TypeItem::Alias(alias.clone(), scope), alias.public, scope)?;
                }
                ast::Item::Impl(owner) => {
                    for item in &owner.items {
                        if let ast::Item::Alias(alias) = item {
                            let ty = AssociatedType { alias: alias.clone(), owner: owner.clone(), scope };
                            self.associated_types.entry(alias.ident.name.clone()).or_default().push(ty);
                        }
                        self.add_function(item, Some(owner.clone()), scope)?;
                    }
                }
                ast::Item::Module(ident, items) => self.add_module(ident, items.as_deref(), scope, folder)?,
                ast::Item::Use(path, Some(name)) => {
                    self.scopes[scope.0].imports.entry(name.name.clone()).or_default().push(path.clone());
                }
                ast::Item::Use(path, None) => self.scopes[scope.0].globs.push(path.clone()),
            }
        }
        Ok(())
    }

    pub(super) fn add_function(
        &mut self,
        item: &ast::Item,
        owner: Option<Arc<ast::Impl>>,
        scope: ScopeId,
    ) -> Result<()> {
        let (syntax, is_constant) = match item {
            ast::Item::Function(function) => (function.clone(), false),
            ast::Item::Const(constant) => (Arc::new(constant_function(constant)), true),
            ast::Item::Outline(outline) => {
                self.enter_function(outline.name.clone(), Function::outlined(outline.clone(), owner, scope));
                return Ok(());
            }
            _ => return Ok(()),
        };
        let ident = syntax.ident.clone();
        let is_associated = owner.is_some();
        if is_associated && syntax.kernel.is_some() {
            return Err(Error::new(ident.span, "a method cannot be a kernel").help("move it out of the `impl` block"));
        }
        if is_associated && syntax.is_procedure {
            return Err(
                Error::new(ident.span, "a method cannot be a procedure").help("move it out of the `impl` block")
            );
        }
        let earlier = self.scopes[scope.0].functions.get(&ident.name).and_then(|ids| ids.first());
        if let Some(earlier) = earlier.map(|&id| self.function(id)).filter(|_| !is_associated)
            && (is_constant || earlier.is_constant)
            && &*ident.name != "_"
        {
            return Err(defined_twice(&ident).label(earlier.syntax.ident.span, "first defined here"));
        }
        let builtin = self.is_builtin(scope);
        self.enter_function(ident.name, Function { is_constant, owner, builtin, ..Function::new(syntax, scope) });
        Ok(())
    }

    fn enter_function(&mut self, name: Name, function: Function) {
        let table =
            if function.owner.is_some() { &mut self.associated } else { &mut self.scopes[function.scope.0].functions };
        table.entry(name).or_default().push(FunctionId(self.functions.len()));
        self.push_function(function);
    }

    fn add_struct(&mut self, syntax: &Arc<ast::Struct>, scope: ScopeId) -> Result<()> {
        let mut seen = rustc_hash::FxHashSet::default();
        if let Some((field, _)) = syntax.fields.iter().find(|(field, _)| !seen.insert(&field.name)) {
            return Err(defined_twice(field));
        }
        let id = StructId(self.structs.len());
        let prefix = if self.is_builtin(scope) { "std::" } else { &self.scopes[scope.0].path };
        let mut path = format!("{prefix}{}", syntax.ident.name);
        // Structs in different blocks may share a name.
        if self.struct_by_path.contains_key(&path) {
            path = format!("{{{}}}::{path}", id.0);
        }
        self.struct_by_path.insert(path.clone(), id);
        self.structs.push(Arc::new(Struct { syntax: syntax.clone(), path, scope }));
        self.add_type(&syntax.ident, TypeItem::Generic(Constructor::Struct(id)), syntax.public, scope)
    }

    pub(super) fn add_type(&mut self, ident: &ast::Ident, item: TypeItem, public: bool, scope: ScopeId) -> Result<()> {
        match self.scopes[scope.0].types.insert(ident.name.clone(), (item, public)) {
            Some(_) => Err(defined_twice(ident)),
            None => Ok(()),
        }
    }

    fn add_module(
        &mut self,
        ident: &ast::Ident,
        items: Option<&[ast::Item]>,
        parent: ScopeId,
        folder: Option<Folder<'_>>,
    ) -> Result<()> {
        let path = folder.map(|folder| folder.path.join(&*ident.name)).unwrap_or_default();
        let folder = folder.map(|folder| Folder { path: &path, depth: folder.depth + 1, ..folder });
        let source = match (items, folder) {
            (Some(_), _) => None,
            (None, Some(folder)) => Some(read_module(ident, folder)?),
            (None, None) => return Err(Error::new(ident.span, "`mod name;` cannot stand in a function")),
        };
        let file = source.as_ref().map(|source| source.path.clone());
        // Files that share the root module may each name the same module.
        if let Some((TypeItem::Module(earlier), _)) = self.scopes[parent.0].types.get(&ident.name)
            && file.is_some()
            && self.scopes[earlier.0].file == file
        {
            return Ok(());
        }
        let prefix = format!("{}{}::", self.scopes[parent.0].path, ident.name);
        let scope = self.add_scope(parent, Scope { path: prefix, file, ..Scope::default() });
        // The built-ins have modules that are named after scalar types. Paths tell them apart.

        let name = Scalar::from_name(&ident.name)
            .filter(|_| self.is_builtin(parent))
            .map(|scalar| scalar_module(scalar.name()));
        let ident = ast::Ident { name: name.map_or(ident.name.clone(), Into::into), span: ident.span };
        self.add_type(&ident, TypeItem::Module(scope), true, parent)?;
        match (source, folder) {
            (Some(source), Some(folder)) => self.add_file(source, scope, folder),
            _ => self.add_items(items.unwrap_or_default(), scope, folder),
        }
    }
}

/// The name under which a built-in module such as `std::f32` is entered.
pub(super) fn scalar_module(name: &str) -> String {
    format!("#{name}")
}

fn read_module(ident: &ast::Ident, folder: Folder<'_>) -> Result<Arc<Source>> {
    if folder.depth > MODULE_DEPTH {
        return Err(Error::new(ident.span, format!("modules are nested deeper than the limit of {MODULE_DEPTH}")));
    }
    let read = |path: &Path| {
        let path = path.to_string_lossy();
        (folder.load)(&path).map(|text| Source::new(path, text))
    };
    let file = folder.path.with_extension("rs");
    read(&file).or_else(|error| read(&folder.path.join("mod.rs")).map_err(|_| error)).map_err(|error| {
        Error::new(ident.span, format!("cannot read the module `{}`: {error}", ident.name))
            .help(format!("it should be in {}", file.display()))
    })
}

pub(super) fn constant_function(constant: &ast::Const) -> ast::Function {
    ast::Function {
        ident: constant.ident.clone(),
        generics: Vec::new(),
        params: Vec::new(),
        has_self: false,
        output: Some(constant.ty.clone()),
        body: constant.value.clone(),
        kernel: None,
        is_procedure: false,
        public: constant.public,
        docs: constant.docs.clone(),
        signature: constant.ident.span.to(constant.ty.span),
    }
}

pub(super) fn defined_twice(ident: &ast::Ident) -> Error {
    Error::new(ident.span, format!("`{}` is defined twice", ident.name)).help("rename one of them")
}
