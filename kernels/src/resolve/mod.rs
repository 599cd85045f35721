//! Name resolution: the items of a program, and what a name means in each scope.

mod closures;
mod collect;
mod elided;
mod enums;
mod lookup;
mod procedures;

use std::sync::{Arc, LazyLock, OnceLock};

use rustc_hash::FxHashMap;

pub use collect::Loader;
pub(crate) use lookup::Meaning;

use crate::source::{Sources, Span};
use crate::syntax::ast;
use crate::types;
use crate::types::Type;

pub(crate) type Name = Arc<str>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ScopeId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FunctionId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct StructId(usize);

impl ScopeId {
    pub const BUILTIN: ScopeId = ScopeId(0);
    pub const ROOT: ScopeId = ScopeId(1);
}

/// The built-in generic types.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Constructor {
    /// Of a scalar and a length.
    Vector,
    /// Of a scalar, rows and columns.
    Matrix,
    Quat,
    Complex,
    /// Of an element and a length.
    Fixed,
    Tuple,
    Struct(StructId),
    Enum(EnumId),
    /// Of the types that `Closure` lists.
    Closure(ClosureId),
    Array(u8),
    Mut,
}

/// What a name can mean where a type or a module may stand.
#[derive(Clone)]
pub(crate) enum TypeItem {
    Module(ScopeId),
    Concrete(Type),
    Generic(Constructor),
    Alias(Arc<ast::Alias>, ScopeId),
}

/// A function's syntax, which for a built-in is parsed on first use.
pub(crate) type Syntax = LazyLock<Arc<ast::Function>, Box<dyn FnOnce() -> Arc<ast::Function> + Send>>;

fn parsed(syntax: Arc<ast::Function>) -> Syntax {
    LazyLock::new(Box::new(move || syntax))
}

/// A function or a method. A constant is a function of no parameters that is called by its name alone.
pub(crate) struct Function {
    pub syntax: Syntax,
    public: bool,
    pub is_constant: bool,
    pub owner: Option<Arc<ast::Impl>>,
    pub scope: ScopeId,
    pub builtin: bool,
}

impl Function {
    fn new(syntax: Arc<ast::Function>, scope: ScopeId) -> Function {
        let public = syntax.public;
        Function { syntax: parsed(syntax), public, is_constant: false, owner: None, scope, builtin: false }
    }

    fn outlined(outline: ast::Outline, owner: Option<Arc<ast::Impl>>, scope: ScopeId) -> Function {
        let public = outline.public;
        let syntax = Syntax::new(Box::new(move || outline.parse()));
        Function { syntax, public, is_constant: false, owner, scope, builtin: true }
    }

    /// Those of its `impl` block, then its own.
    pub fn generics(&self) -> impl Iterator<Item = &ast::Generic> {
        self.owner.iter().flat_map(|owner| &owner.generics).chain(&self.syntax.generics)
    }

    pub fn is_visible(&self, from_builtin: bool) -> bool {
        from_builtin || !self.builtin || self.public
    }
}

pub(crate) struct Struct {
    pub syntax: Arc<ast::Struct>,
    pub path: String,
    pub scope: ScopeId,
}

/// `type Name = ..;` in an `impl` block.
#[derive(Clone)]
pub(crate) struct AssociatedType {
    pub alias: Arc<ast::Alias>,
    pub owner: Arc<ast::Impl>,
    pub scope: ScopeId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct EnumId(usize);

pub(crate) struct Enum {
    pub syntax: Arc<ast::Enum>,
    pub path: String,
    pub scope: ScopeId,
    /// The scope of its variants.
    pub members: ScopeId,
    /// The type, once the checker has worked out the discriminants.
    pub evaluated: OnceLock<Arc<types::Enum>>,
}

#[derive(Clone, Default)]
struct Enums {
    all: Vec<Arc<Enum>>,
    by_path: FxHashMap<String, EnumId>,
    by_variant: FxHashMap<Name, Vec<EnumId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ClosureId(pub usize);

/// What is needed to check a closure away from its definition. The arguments of its type are the types of `captures`,
/// then those of `generics`, and then `Self` if it has one.
pub(crate) struct Closure {
    pub code: ClosureCode,
    pub span: Span,
    pub scope: ScopeId,
    pub captures: Vec<Capture>,
    /// Those of the function around it.
    pub generics: Vec<ast::Generic>,
}

pub(crate) enum ClosureCode {
    Written(Arc<ast::Closure>),
    /// The name of a function, or of several overloads.
    Named(ast::Path),
}

pub(crate) struct Capture {
    pub name: Name,
    pub mutable: bool,
    /// Whether it is the copy that a `move` closure takes.
    pub is_moved: bool,
    /// Where the variable is declared.
    pub span: Span,
}

#[derive(Clone, Default)]
struct Closures {
    all: Vec<Arc<Closure>>,
    by_place: FxHashMap<(Span, ScopeId), ClosureId>,
}

/// A module, or a block that has items.
#[derive(Clone, Default)]
struct Scope {
    parent: Option<ScopeId>,
    is_block: bool,
    builtin: bool,
    in_procedure: bool,
    /// The prefix of its items' paths.
    path: String,
    /// The file of `mod name;`.
    file: Option<String>,
    types: FxHashMap<Name, (TypeItem, bool)>,
    functions: FxHashMap<Name, Vec<FunctionId>>,
    imports: FxHashMap<Name, Vec<Vec<ast::Ident>>>,
    globs: Vec<Vec<ast::Ident>>,
}

#[derive(Clone, Default)]
pub(crate) struct Items {
    pub sources: Sources,
    scopes: Vec<Scope>,
    functions: Vec<Arc<Function>>,
    structs: Vec<Arc<Struct>>,
    struct_by_path: FxHashMap<String, StructId>,
    enums: Enums,
    closures: Closures,
    associated: FxHashMap<Name, Vec<FunctionId>>,
    associated_types: FxHashMap<Name, Vec<AssociatedType>>,
    /// For each name that the root of the built-ins imports with `*`, the modules that have it.
    builtin_exporters: Arc<FxHashMap<Name, Vec<ScopeId>>>,
    /// By the span of the block, and the scope around it.
    block_scopes: FxHashMap<(crate::source::Span, ScopeId), ScopeId>,
    /// By the procedure, and those of its generic arguments that are known.
    procedure_scopes: FxHashMap<(FunctionId, Vec<Option<Type>>), ScopeId>,
}

impl Items {
    pub fn function(&self, id: FunctionId) -> Arc<Function> {
        self.functions[id.0].clone()
    }

    /// The functions from the `first`th on. Checking a body may add more.
    pub fn function_ids(&self, first: usize) -> impl Iterator<Item = FunctionId> + use<> {
        (first..self.functions.len()).map(FunctionId)
    }

    pub fn record(&self, id: StructId) -> Arc<Struct> {
        self.structs[id.0].clone()
    }

    pub fn struct_ids(&self) -> impl Iterator<Item = StructId> + use<> {
        (0..self.structs.len()).map(StructId)
    }

    pub fn struct_paths(&self) -> impl Iterator<Item = (&str, StructId)> {
        self.struct_by_path.iter().map(|(path, &id)| (path.as_str(), id))
    }

    pub fn struct_by_path(&self, path: &str) -> Option<StructId> {
        self.struct_by_path.get(path).copied()
    }

    /// The methods, associated functions and associated constants of that name, of every type.
    pub fn associated(&self, name: &str) -> &[FunctionId] {
        self.associated.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn all_associated(&self) -> Vec<FunctionId> {
        self.associated.values().flatten().copied().collect()
    }

    pub fn associated_types(&self, name: &str) -> &[AssociatedType] {
        self.associated_types.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn is_builtin(&self, scope: ScopeId) -> bool {
        self.scopes[scope.0].builtin
    }

    pub fn is_block(&self, scope: ScopeId) -> bool {
        self.scopes[scope.0].is_block
    }

    /// The function's name, after the modules that it is in.
    pub fn path_of(&self, function: &Function) -> String {
        format!("{}{}", self.scopes[function.scope.0].path, function.syntax.ident.name)
    }
}
