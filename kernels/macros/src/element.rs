//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Data, DataEnum, DataStruct, DeriveInput, Error, Fields, GenericArgument, GenericParam, Ident, Member,
    PathArguments, Result, Type, parse_quote,
};
use weft_kernels::Scalar;

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    match &input.data {
        Data::Struct(data) => expand_struct(input, data),
        Data::Enum(data) => expand_enum(input, data),
        Data::Union(_) => Err(Error::new(input.ident.span(), "only a struct or an enum can be an element")),
    }
}

fn expand_enum(input: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    let name = &input.ident;
    if let Some(variant) = data.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit)) {
        return Err(Error::new_spanned(&variant.fields, "the variants of an element cannot have fields"));
    }
    let integer = enum_integer(input)?;
    let described = data.variants.iter().map(|syn::Variant { ident, .. }| {
        let label = ident.unraw().to_string();
        quote!((#label, Self::#ident as ::core::primitive::i128))
    });
    let declared = data.variants.iter().map(|syn::Variant { attrs, ident, discriminant, .. }| {
        let default = attrs.iter().find(|attribute| attribute.path().is_ident("default"));
        let value = discriminant.as_ref().map(|(_, value)| quote!(= #value));
        quote!(#default #ident #value)
    });
    let label = name.unraw().to_string();
    let carrier = carrier(name, &quote!(#[repr(#integer)] enum #name { #(#declared),* }).to_string());
    Ok(quote! {
        #[automatically_derived]
        unsafe impl ::weft::Element for #name {
            fn describe() -> ::weft::__Description {
                ::weft::__Description::of_enum::<Self, ::core::primitive::#integer>(#label, &[#(#described),*])
            }
        }

        #carrier
    })
}

/// The integer that an enum's `#[repr(..)]` names.
fn enum_integer(input: &DeriveInput) -> Result<Ident> {
    let mut reprs = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    let written = reprs.next().filter(|_| reprs.next().is_none()).and_then(|repr| repr.parse_args::<Ident>().ok());
    let written = written.map(|ident| ident.to_string()).unwrap_or_default();
    match Scalar::from_name(if written == "C" { "i32" } else { &written }) {
        Some(scalar) if scalar.is_integer() => Ok(format_ident!("{}", scalar.name())),
        _ => Err(Error::new(input.ident.span(), "an enum needs `#[repr(u8)]` or another integer to be an element")),
    }
}

fn expand_struct(input: &DeriveInput, data: &DataStruct) -> Result<TokenStream> {
    let name = &input.ident;
    check_repr(input)?;
    let arguments = input.generics.params.iter().map(describe_argument).collect::<Result<Vec<_>>>()?;
    let mut generics = input.generics.clone();
    for param in input.generics.type_params().map(|param| &param.ident) {
        generics.make_where_clause().predicates.push(parse_quote!(#param: ::weft::Element + ::core::marker::Copy));
    }
    let (parameters, of_type, bounds) = generics.split_for_impl();
    let fields = data.fields.members().zip(&data.fields).map(|(member, field)| {
        let label = match &member {
            Member::Named(ident) => ident.unraw().to_string(),
            Member::Unnamed(index) => index.index.to_string(),
        };
        let ty = &field.ty;
        quote_spanned!(ty.span()=> (#label, ::core::mem::offset_of!(Self, #member), <#ty as ::weft::Element>::describe()))
    });
    let label = name.unraw().to_string();
    let carrier = carrier(name, &declaration(input, &data.fields));
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::weft::Element for #name #of_type #bounds {
            fn describe() -> ::weft::__Description {
                ::weft::__Description::of_struct::<Self>(#label, ::std::vec![#(#arguments),*], ::std::vec![#(#fields),*])
            }
        }

        #carrier
    })
}

/// A macro that shares the type's name, and so its imports, carries the declaration into `kernels!`.
fn carrier(name: &Ident, declaration: &str) -> TokenStream {
    let carrier = format_ident!("__weft_element_{}", name);
    quote! {
        #[doc(hidden)]
        #[allow(unused_macros)]
        macro_rules! #carrier {
            ($($rest:tt)*) => { ::weft::kernels! { @ #declaration $($rest)* } };
        }
        #[doc(hidden)]
        #[allow(unused_imports)]
        pub(crate) use #carrier as #name;
    }
}

fn describe_argument(param: &GenericParam) -> Result<TokenStream> {
    match param {
        GenericParam::Type(syn::TypeParam { ident, .. }) => Ok(quote!(<#ident as ::weft::Element>::describe())),
        GenericParam::Const(syn::ConstParam { ident, .. }) => {
            Ok(quote!(::weft::__Description::of_const(#ident as i64)))
        }
        GenericParam::Lifetime(_) => Err(Error::new_spanned(param, "an element is plain data, and borrows nothing")),
    }
}

fn check_repr(input: &DeriveInput) -> Result<()> {
    let mut reprs = input.attrs.iter().filter(|attribute| attribute.path().is_ident("repr")).peekable();
    if reprs.peek().is_none() {
        return Err(Error::new(input.ident.span(), "an element needs `#[repr(C)]`, which is how kernels lay it out"));
    }
    reprs.try_for_each(|repr| {
        repr.parse_nested_meta(|option| match option.path.is_ident("C") || option.path.is_ident("transparent") {
            true => Ok(()),
            false => Err(option.error("kernels lay a struct out as plain `#[repr(C)]`")),
        })
    })
}

/// The struct in the kernel language.
fn declaration(input: &DeriveInput, fields: &Fields) -> String {
    let (name, names) = (&input.ident, fields.iter().map(|field| &field.ident));
    let types = fields.iter().map(|field| without_modules(&field.ty));
    let params = input.generics.params.iter().map(|param| match param {
        GenericParam::Const(syn::ConstParam { ident, ty, .. }) => quote!(const #ident: #ty),
        GenericParam::Type(param) => param.ident.to_token_stream(),
        GenericParam::Lifetime(param) => param.to_token_stream(),
    });
    let item = match fields {
        Fields::Unnamed(_) => quote!(struct #name<#(#params),*>(#(#types),*);),
        _ => quote!(struct #name<#(#params),*> { #(#names: #types),* }),
    };
    item.to_string()
}

/// Kernels know `glam::Vec3` as `Vec3`.
fn without_modules(ty: &Type) -> TokenStream {
    match ty {
        Type::Path(path) => match path.path.segments.last() {
            Some(syn::PathSegment { ident, arguments: PathArguments::AngleBracketed(list) }) => {
                let arguments = list.args.iter().map(|argument| match argument {
                    GenericArgument::Type(ty) => without_modules(ty),
                    other => other.to_token_stream(),
                });
                quote!(#ident<#(#arguments),*>)
            }
            last => last.to_token_stream(),
        },
        Type::Group(group) => without_modules(&group.elem),
        Type::Array(array) => {
            let (element, len) = (without_modules(&array.elem), &array.len);
            quote!([#element; #len])
        }
        _ => ty.to_token_stream(),
    }
}
