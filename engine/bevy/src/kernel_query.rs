//! Launches a kernel over any query: in place where its entities are whole tables, and otherwise over copies.

use std::panic::Location;

use bevy_ecs::change_detection::{ContiguousMut, MaybeLocation, Tick};
use bevy_ecs::component::Mutable;
use bevy_ecs::prelude::*;
use bevy_ecs::query::{ContiguousQueryData, QueryFilter, SingleEntityQueryData};
use weft::{Argument, Arguments, Element, Kernel};

/// The data of a query that a kernel can run over: a `&T`, a `&mut T` or a tuple of up to twelve of them, where each `T`
/// is an [`Element`](trait@Element). Bevy's `Transform` is one.
#[diagnostic::on_unimplemented(
    note = "a kernel takes `&T` and `&mut T`, where `T` is `Transform` or derives `Element`"
)]
pub trait KernelQuery: Columns {}

impl<D: Columns> KernelQuery for D {}

pub fn launch_each<D: KernelQuery, F: QueryFilter>(
    kernel: &mut Kernel,
    query: &mut Query<D, F>,
    rest: Arguments<'_>,
) -> weft::Result<()> {
    if F::IS_ARCHETYPAL {
        // Only the filter's type is dropped: a lens keeps the tables that the query has matched.
        let mut lens = query.transmute_lens::<D>();
        if let Ok(tables) = lens.query().contiguous_iter_inner() {
            return kernel.launch_tables(tables.map(|table| D::lend(table)), rest);
        }
    }
    let mut copies = D::no_copies();
    let count = query.iter_mut().map(|item| D::gather(&mut copies, item)).count();
    if count == 0 {
        return Ok(());
    }
    let outcome = kernel.launch_tables([D::lend_copies(&mut copies)], rest);
    // Nothing has changed since the first pass, so the filter passes the same entities, in the same order.
    for (row, item) in query.iter_mut().enumerate() {
        D::scatter(&copies, row, item);
    }
    outcome
}

/// One component of a query.
pub trait Column: ContiguousQueryData + SingleEntityQueryData {
    type Copies;

    fn lend<'w>(column: Self::Contiguous<'w, '_>) -> Argument<'w>;
    fn no_copies() -> Self::Copies;
    fn gather(copies: &mut Self::Copies, item: Self::Item<'_, '_>);
    fn lend_copies(copies: &mut Self::Copies) -> Argument<'_>;
    /// Writes a copy back, if the kernel has written it.
    fn scatter(copies: &Self::Copies, row: usize, item: Self::Item<'_, '_>);
}

/// The same for all the components of a query.
pub trait Columns: ContiguousQueryData + SingleEntityQueryData {
    type Copies;

    fn lend<'w>(table: Self::Contiguous<'w, '_>) -> Arguments<'w>;
    fn no_copies() -> Self::Copies;
    fn gather(copies: &mut Self::Copies, item: Self::Item<'_, '_>);
    fn lend_copies(copies: &mut Self::Copies) -> Arguments<'_>;
    fn scatter(copies: &Self::Copies, row: usize, item: Self::Item<'_, '_>);
}

impl<T: Component + Element> Column for &T {
    type Copies = Vec<T>;

    fn lend<'w>(column: Self::Contiguous<'w, '_>) -> Argument<'w> {
        column.into()
    }

    fn no_copies() -> Vec<T> {
        Vec::new()
    }

    fn gather(copies: &mut Vec<T>, item: Self::Item<'_, '_>) {
        copies.push(item.clone());
    }

    fn lend_copies(copies: &mut Vec<T>) -> Argument<'_> {
        copies.as_slice().into()
    }

    fn scatter(_: &Vec<T>, _: usize, _: Self::Item<'_, '_>) {}
}

/// Copies of components with change ticks of their own, which tell afterwards which of them the kernel wrote.
pub struct TrackedCopies<T> {
    values: Vec<T>,
    added: Vec<Tick>,
    changed: Vec<Tick>,
    callers: MaybeLocation<Vec<&'static Location<'static>>>,
}

const UNWRITTEN: Tick = Tick::new(0);
const WRITTEN: Tick = Tick::new(1);

impl<T: Component<Mutability = Mutable> + Element> Column for &mut T {
    type Copies = TrackedCopies<T>;

    fn lend<'w>(column: Self::Contiguous<'w, '_>) -> Argument<'w> {
        column.into()
    }

    fn no_copies() -> TrackedCopies<T> {
        let callers = MaybeLocation::new_with(Vec::new);
        TrackedCopies { values: Vec::new(), added: Vec::new(), changed: Vec::new(), callers }
    }

    fn gather(copies: &mut TrackedCopies<T>, item: Self::Item<'_, '_>) {
        copies.values.push(T::clone(&item));
    }

    fn lend_copies(TrackedCopies { values, added, changed, callers }: &mut TrackedCopies<T>) -> Argument<'_> {
        added.resize(values.len(), UNWRITTEN);
        changed.resize(values.len(), UNWRITTEN);
        *callers = MaybeLocation::new_with(|| vec![Location::caller(); values.len()]);
        let column = ContiguousMut::new(values, added, changed, None, UNWRITTEN, WRITTEN, callers.as_deref_mut());
        column.expect("the lengths are equal").into()
    }

    fn scatter(copies: &TrackedCopies<T>, row: usize, mut item: Self::Item<'_, '_>) {
        if copies.changed[row] == WRITTEN {
            T::clone_from(&mut item, &copies.values[row]);
        }
    }
}

impl<C: Column> Columns for C {
    type Copies = C::Copies;

    fn lend<'w>(table: Self::Contiguous<'w, '_>) -> Arguments<'w> {
        <C as Column>::lend(table).into()
    }

    fn no_copies() -> C::Copies {
        <C as Column>::no_copies()
    }

    fn gather(copies: &mut C::Copies, item: Self::Item<'_, '_>) {
        <C as Column>::gather(copies, item);
    }

    fn lend_copies(copies: &mut C::Copies) -> Arguments<'_> {
        <C as Column>::lend_copies(copies).into()
    }

    fn scatter(copies: &C::Copies, row: usize, item: Self::Item<'_, '_>) {
        <C as Column>::scatter(copies, row, item);
    }
}

/// Implements `Columns` for each tuple that starts with those in brackets, and goes on with some of the others.
macro_rules! tuples {
    ([$($column:ident $index:tt)*]) => {};
    ([$($column:ident $index:tt)*] $next:ident $next_index:tt $($rest:tt)*) => {
        tuple!($($column $index)* $next $next_index);
        tuples!([$($column $index)* $next $next_index] $($rest)*);
    };
}

macro_rules! tuple {
    ($($column:ident $index:tt)*) => {
        impl<$($column: Column),*> Columns for ($($column,)*) {
            type Copies = ($(<$column as Column>::Copies,)*);

            fn lend<'w>(table: Self::Contiguous<'w, '_>) -> Arguments<'w> {
                ($(<$column as Column>::lend(table.$index),)*).into()
            }

            fn no_copies() -> Self::Copies {
                ($(<$column as Column>::no_copies(),)*)
            }

            fn gather(copies: &mut Self::Copies, item: Self::Item<'_, '_>) {
                $(<$column as Column>::gather(&mut copies.$index, item.$index);)*
            }

            fn lend_copies(copies: &mut Self::Copies) -> Arguments<'_> {
                ($(<$column as Column>::lend_copies(&mut copies.$index),)*).into()
            }

            fn scatter(copies: &Self::Copies, row: usize, item: Self::Item<'_, '_>) {
                $(<$column as Column>::scatter(&copies.$index, row, item.$index);)*
            }
        }
    };
}

tuples!([] A 0 B 1 C 2 D 3 E 4 F 5 G 6 H 7 I 8 J 9 K 10 L 11);
