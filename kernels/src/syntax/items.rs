//! Functions, constants, structs, enums, `impl` blocks and modules.

use std::sync::Arc;

use syn::punctuated::Punctuated;
use syn::spanned::Spanned;

use super::ast::{
    Alias, Const, Enum, Function, Ident, Impl, Item, KernelAttribute, Path, Pattern, PatternKind, Struct, Type,
    TypeKind, Variant,
};
use super::reader::Reader;
use crate::diagnostic::{Error, Result};
use crate::types::Scalar;

impl Reader {
    pub(super) fn items(&self, items: &[syn::Item]) -> Result<Vec<Item>> {
        let mut result = Vec::new();
        items.iter().try_for_each(|item| self.item(item, &mut result))?;
        Ok(result)
    }

    pub(super) fn item(&self, item: &syn::Item, items: &mut Vec<Item>) -> Result<()> {
        items.push(match item {
            syn::Item::Fn(item) => self.function(&item.attrs, &item.vis, &item.sig, &item.block)?,
            syn::Item::Const(item) => self.constant(&item.attrs, &item.vis, &item.ident, &item.ty, &item.expr)?,
            syn::Item::Static(item) if matches!(item.mutability, syn::StaticMutability::None) => {
                self.constant(&item.attrs, &item.vis, &item.ident, &item.ty, &item.expr)?
            }
            syn::Item::Struct(item) => self.record(item)?,
            syn::Item::Enum(item) => self.enumeration(item)?,
            syn::Item::Type(item) => self.alias(&item.vis, &item.ident, &item.generics, &item.ty)?,
            syn::Item::Impl(item) => self.implementation(item)?,
            syn::Item::Mod(item) => {
                let items = item.content.as_ref().map(|(_, items)| self.items(items)).transpose()?;
                Item::Module(self.ident(&item.ident), items)
            }
            syn::Item::Use(item) => {
                self.imports(&item.tree, Vec::new(), items);
                return Ok(());
            }
            syn::Item::Trait(item) => {
                let help = "generics need no bounds, and functions overload; methods go in `impl Type { .. }`";
                return self.refuse(&item.ident, "kernels have no trait definitions", help);
            }
            syn::Item::Static(item) => {
                return self.refuse(&item.ident, "kernels have no global variables", "pass an array as a parameter");
            }
            _ => {
                return self.refuse(
                    item,
                    "kernels have no such item",
                    "use `fn`, `const`, `struct`, `enum`, `type` or `impl`",
                );
            }
        });
        Ok(())
    }

    fn function(
        &self,
        attributes: &[syn::Attribute],
        visibility: &syn::Visibility,
        signature: &syn::Signature,
        body: &syn::Block,
    ) -> Result<Item> {
        if signature.asyncness.is_some() || signature.abi.is_some() || signature.variadic.is_some() {
            return self.refuse(signature, "kernels have only plain functions", "write `fn name(..) { .. }`");
        }
        let mut generics = self.generics(&signature.generics)?;
        let params = signature.inputs.iter().map(|input| match input {
            syn::FnArg::Receiver(receiver) => self.receiver(receiver),
            syn::FnArg::Typed(param) => Ok((self.pattern(&param.pat)?, self.parameter_type(&param.ty, &mut generics)?)),
        });
        let params = params.collect::<Result<_>>()?;
        let kernel = self.kernel_attribute(attributes)?;
        let procedure = attribute_named(attributes, "procedure");
        if let Some(attribute) = procedure {
            if kernel.is_some() {
                let help = "a kernel says what one thread does, and a procedure what happens to whole arrays";
                return self.refuse(attribute, "a function cannot be both a kernel and a procedure", help);
            } else if !matches!(attribute.meta, syn::Meta::Path(_)) {
                return self.refuse(attribute, "`procedure` takes no options", "write `#[procedure]`");
            }
        }
        if let Some(generic) = generics.iter().find(|generic| kernel.is_some() && generic.callable.is_some()) {
            return Err(Error::new(generic.ident.span, "a launch cannot give a kernel a closure")
                .help("make this a plain `fn`, and call it with the closure from a kernel"));
        }
        let output = self.return_type(&signature.output)?;
        let end = output.as_ref().map_or(self.span(signature.paren_token.span.close()), |ty| ty.span);
        Ok(Item::Function(Arc::new(Function {
            ident: self.ident(&signature.ident),
            generics,
            params,
            has_self: signature.receiver().is_some(),
            output,
            body: self.block(None, body)?,
            kernel,
            is_procedure: procedure.is_some(),
            public: is_public(visibility),
            docs: docs(attributes),
            signature: self.span(signature.fn_token.span).to(end),
        })))
    }

    fn receiver(&self, receiver: &syn::Receiver) -> Result<(Pattern, Type)> {
        let span = self.span(receiver.self_token.span);
        let plain = Type { kind: TypeKind::Path(Path::from_ident(Ident { name: "Self".into(), span })), span };
        let ty = match &receiver.kind {
            syn::ReceiverKind::Typed(_, ty) => self.ty(ty)?,
            syn::ReceiverKind::Reference(_, _, mutable) => {
                Type { kind: TypeKind::Reference { mutable: mutable.is_some(), target: Box::new(plain) }, span }
            }
            _ => plain,
        };
        let ident = Ident { name: "self".into(), span };
        Ok((Pattern::new(PatternKind::Name { ident, mutable: receiver.mutability.is_some(), inner: None }, span), ty))
    }

    fn kernel_attribute(&self, attributes: &[syn::Attribute]) -> Result<Option<KernelAttribute>> {
        let Some(attribute) = attribute_named(attributes, "kernel") else { return Ok(None) };
        let mut kernel = KernelAttribute::default();
        if matches!(attribute.meta, syn::Meta::Path(_)) {
            return Ok(Some(kernel));
        }
        let mut instances = Punctuated::<syn::GenericArgument, syn::Token![,]>::new();
        let parsed = attribute.parse_nested_meta(|option| {
            if option.path.is_ident("fast_math") {
                kernel.fast_math = true;
            } else if option.path.is_ident("instances") {
                let list;
                syn::parenthesized!(list in option.input);
                instances = Punctuated::parse_terminated(&list)?;
            } else {
                return Err(option.error("`kernel` takes only `fast_math` and `instances(..)`"));
            }
            Ok(())
        });
        parsed.map_err(|error| self.syntax_error(&error))?;
        for instance in &instances {
            kernel.instances.push(match instance {
                syn::GenericArgument::Type(ty) => self.ty(ty)?,
                syn::GenericArgument::Const(value) => self.const_argument(value)?,
                _ => return self.refuse(instance, "this is no instance", "write `instances(f32, Vec3)`"),
            });
        }
        Ok(Some(kernel))
    }

    fn constant(
        &self,
        attributes: &[syn::Attribute],
        visibility: &syn::Visibility,
        ident: &syn::Ident,
        ty: &syn::Type,
        value: &syn::Expr,
    ) -> Result<Item> {
        Ok(Item::Const(Arc::new(Const {
            ident: self.ident(ident),
            ty: self.ty(ty)?,
            value: self.expr(value)?,
            public: is_public(visibility),
            docs: docs(attributes),
        })))
    }

    fn alias(
        &self,
        visibility: &syn::Visibility,
        ident: &syn::Ident,
        generics: &syn::Generics,
        ty: &syn::Type,
    ) -> Result<Item> {
        let ident = self.ident(ident);
        let public = is_public(visibility);
        Ok(Item::Alias(Arc::new(Alias { ident, generics: self.generics(generics)?, ty: self.ty(ty)?, public })))
    }

    fn record(&self, item: &syn::ItemStruct) -> Result<Item> {
        for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
            let layout = attribute.parse_args::<syn::Ident>();
            if !layout.is_ok_and(|layout| layout == "C" || layout == "transparent") {
                return self.refuse(
                    attribute,
                    "a struct always has the layout of `#[repr(C)]`",
                    "remove this attribute",
                );
            }
        }
        let fields = item.fields.iter().enumerate().map(|(position, field)| {
            let ty = self.ty(&field.ty)?;
            let numbered = Ident { name: position.to_string().into(), span: ty.span };
            Ok((field.ident.as_ref().map_or(numbered, |ident| self.ident(ident)), ty))
        });
        Ok(Item::Struct(Arc::new(Struct {
            ident: self.ident(&item.ident),
            generics: self.generics(&item.generics)?,
            fields: fields.collect::<Result<_>>()?,
            public: is_public(&item.vis),
            docs: docs(&item.attrs),
        })))
    }

    fn enumeration(&self, item: &syn::ItemEnum) -> Result<Item> {
        let mut variants = Vec::new();
        for variant in &item.variants {
            if !matches!(variant.fields, syn::Fields::Unit) {
                let help = "put the data in a struct, beside an enum without fields that says which of it counts";
                return self.refuse(&variant.fields, "the variants of an enum cannot have fields", help);
            }
            variants.push(Variant {
                ident: self.ident(&variant.ident),
                discriminant: variant.discriminant.as_ref().map(|(_, value)| self.expr(value)).transpose()?,
                is_default: variant.attrs.iter().any(|attribute| attribute.path().is_ident("default")),
            });
        }
        if variants.is_empty() {
            return self.refuse(&item.ident, "an enum needs at least one variant", "add one");
        }
        if !item.generics.params.is_empty() {
            return self.refuse(&item.generics, "an enum cannot be generic", "remove the parameters");
        }
        let mut scalar = Scalar::I32;
        for attribute in item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")) {
            let name = attribute.parse_args::<syn::Ident>().map(|name| name.to_string()).unwrap_or_default();
            match Scalar::from_name(&name) {
                Some(integer) if integer.is_integer() => scalar = integer,
                _ if name == "C" => {}
                _ => return self.refuse(attribute, "an enum is held as one integer", "name it, as in `#[repr(u8)]`"),
            }
        }
        Ok(Item::Enum(Arc::new(Enum {
            ident: self.ident(&item.ident),
            scalar,
            variants,
            public: is_public(&item.vis),
        })))
    }

    /// The trait of `impl Add for T` is dropped: operators find their methods by name.
    fn implementation(&self, block: &syn::ItemImpl) -> Result<Item> {
        let items = block.items.iter().map(|item| match item {
            syn::ImplItem::Fn(item) => self.function(&item.attrs, &item.vis, &item.sig, &item.block),
            syn::ImplItem::Const(item) => self.constant(&item.attrs, &item.vis, &item.ident, &item.ty, &item.expr),
            syn::ImplItem::Type(item) => self.alias(&item.vis, &item.ident, &item.generics, &item.ty),
            _ => self.refuse(item, "kernels have no such item", "an `impl` block holds `fn`, `const` and `type`"),
        });
        if let Some((name, _)) = block.trait_.as_ref().filter(|(name, _)| name.is_ident("Drop")) {
            return self.refuse(name, "kernels have no `Drop`", "every value is `Copy`; call a function instead");
        }
        let generics = self.generics(&block.generics)?;
        let self_type = self.ty(&block.self_ty)?;
        Ok(Item::Impl(Arc::new(Impl { generics, self_type, items: items.collect::<Result<_>>()? })))
    }

    fn imports(&self, tree: &syn::UseTree, mut path: Vec<Ident>, items: &mut Vec<Item>) {
        let (last, name) = match tree {
            syn::UseTree::Path(step) => {
                path.push(self.ident(&step.ident));
                return self.imports(&step.tree, path, items);
            }
            syn::UseTree::Group(group) => {
                return group.items.iter().for_each(|tree| self.imports(tree, path.clone(), items));
            }
            syn::UseTree::Glob(star) if path.is_empty() => {
                return items.push(Item::Use(vec![Ident { name: "crate".into(), span: self.span(star.span()) }], None));
            }
            syn::UseTree::Glob(_) => return items.push(Item::Use(path, None)),
            syn::UseTree::Name(leaf) => (&leaf.ident, None),
            syn::UseTree::Rename(leaf) => (&leaf.ident, Some(self.ident(&leaf.rename))),
        };
        if last != "self" || path.is_empty() {
            path.push(self.ident(last));
        }
        let name = name.or_else(|| path.last().cloned());
        items.push(Item::Use(path, name));
    }
}

fn attribute_named<'a>(attributes: &'a [syn::Attribute], name: &str) -> Option<&'a syn::Attribute> {
    attributes.iter().find(|attribute| attribute.path().segments.last().is_some_and(|last| last.ident == name))
}

fn is_public(visibility: &syn::Visibility) -> bool {
    matches!(visibility, syn::Visibility::Public(_))
}

fn docs(attributes: &[syn::Attribute]) -> String {
    let lines = attributes.iter().filter_map(|attribute| match &attribute.meta {
        syn::Meta::NameValue(syn::MetaNameValue { path, value: syn::Expr::Lit(text), .. }) if path.is_ident("doc") => {
            if let syn::Lit::Str(text) = &text.lit {
                Some(text.value().trim().to_owned())
            } else {
                None
            }
        }
        _ => None,
    });
    lines.collect::<Vec<_>>().join("\n")
}
