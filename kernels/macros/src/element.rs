//! `#[derive(Element)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{
    Data, DeriveInput, Error, Fields, GenericArgument, GenericParam, Member, PathArguments, Result, Type, parse_quote,
};

pub fn expand(input: &DeriveInput) -> Result<TokenStream> {
    let name = &input.ident;
    let Data::Struct(data) = &input.data else {
        return Err(Error::new(name.span(), "only a struct can be an element"));
    };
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
    let (label, declaration) = (name.unraw().to_string(), declaration(input, &data.fields));
    let carrier = format_ident!("__weft_element_{}", name);
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::weft::Element for #name #of_type #bounds {
            fn describe() -> ::weft::__Description {
                ::weft::__Description::of_struct::<Self>(#label, ::std::vec![#(#arguments),*], ::std::vec![#(#fields),*])
            }
        }

        // A macro that shares the struct's name, and so its imports, carries the declaration into `kernels!`.
        #[doc(hidden)]
        #[allow(unused_macros)]
        macro_rules! #carrier {
            ($($rest:tt)*) => { ::weft::kernels! { @ #declaration $($rest)* } };
        }
        #[doc(hidden)]
        #[allow(unused_imports)]
        pub(crate) use #carrier as #name;
    })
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
