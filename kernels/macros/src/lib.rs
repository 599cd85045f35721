//! The macros of weft.
//!
//! **This crate is internal.** Depend on `weft-engine`, which re-exports and documents them.

mod element;
mod kernels;
mod transcript;

use std::sync::{Mutex, PoisonError};

use proc_macro::TokenStream;

/// The kernel compiler switches proc-macro2, for the whole process, to a mode that no other expansion may see.
static EXPANDING: Mutex<()> = Mutex::new(());

#[proc_macro_derive(Element)]
pub fn derive_element(input: TokenStream) -> TokenStream {
    expand(|| element::expand(&syn::parse(input)?))
}

#[proc_macro]
pub fn kernels(input: TokenStream) -> TokenStream {
    expand(|| kernels::expand(input))
}

fn expand(work: impl FnOnce() -> syn::Result<proc_macro2::TokenStream>) -> TokenStream {
    let _alone = EXPANDING.lock().unwrap_or_else(PoisonError::into_inner);
    work().unwrap_or_else(syn::Error::into_compile_error).into()
}
