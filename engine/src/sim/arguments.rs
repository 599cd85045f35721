//! The arguments of a direct launch or call.

use bevy_ecs::change_detection::{ContiguousMut, ContiguousRef};

use super::table_column::TableColumn;
use crate::array::{Array, Borrowed, Buffer, Element, invalid};
use crate::device::Operand;
use crate::error::Result;
use crate::spatial::Structured;

/// One argument of [`Kernel::launch`](crate::Kernel::launch) or [`Procedure::call`](crate::Procedure::call).
///
/// An array is a `&` or `&mut` of an [`Array`], a slice or a `Vec`, which a CPU device uses in place. A value is any
/// [`Element`]. Its numbers convert to the parameter's type if they fit, so `2.0` can be passed for an `f32`.
pub struct Argument<'a>(pub(super) Passed<'a>);

pub(super) enum Passed<'a> {
    Supplied(Result<Supplied<'a>>),
    Column(TableColumn<'a>),
}

/// What is supplied for one parameter of a kernel.
pub(super) enum Supplied<'a> {
    Given(Given<'a>),
    /// With the inputs that it is built from.
    Spatial(Structured, Vec<Given<'a>>),
    /// The starts, the columns, the values, the height and the width.
    Sparse(Box<[Given<'a>; 5]>),
}

/// A list of arguments: a tuple of up to twelve things that convert to [`Argument`], a single one, or a `Vec` of
/// arguments.
pub struct Arguments<'a> {
    /// The columns that a tuple starts with. They are stored inline, so that a query's table needs no allocation.
    pub(super) columns: [Option<TableColumn<'a>>; LONGEST_TUPLE],
    pub(super) others: Vec<Argument<'a>>,
}

const LONGEST_TUPLE: usize = 12;

pub(super) enum Given<'a> {
    Array(Borrowed<'a>),
    Value(Buffer),
}

impl<'a> Argument<'a> {
    pub(super) fn new(given: Result<Given<'a>>) -> Argument<'a> {
        Argument(Passed::Supplied(given.map(Supplied::Given)))
    }

    pub(super) fn into_given(self) -> Result<Given<'a>> {
        match self.into_supplied()? {
            Supplied::Given(given) => Ok(given),
            _ => Err(invalid("only a `Kernel` takes a grid, a mesh, a `Bvh` or a sparse matrix as an `Argument`")),
        }
    }

    /// A column that may be written is marked as changed.
    fn into_supplied(self) -> Result<Supplied<'a>> {
        match self.0 {
            Passed::Supplied(supplied) => supplied,
            Passed::Column(TableColumn { values, ticks }) => {
                ticks.into_iter().for_each(|mut ticks| ticks.mark_all_as_changed());
                values.lend().map(Given::Array).map(Supplied::Given)
            }
        }
    }
}

impl<'a> Arguments<'a> {
    #[inline]
    fn of_tuple<const N: usize>(items: [Argument<'a>; N]) -> Arguments<'a> {
        let mut arguments = Arguments::from(Vec::<Argument>::new());
        for (position, item) in items.into_iter().enumerate() {
            match item.0 {
                Passed::Column(column) if arguments.others.is_empty() => arguments.columns[position] = Some(column),
                passed => arguments.others.push(Argument(passed)),
            }
        }
        arguments
    }

    pub(super) fn into_each(self) -> impl Iterator<Item = Argument<'a>> {
        self.columns.into_iter().flatten().map(|column| Argument(Passed::Column(column))).chain(self.others)
    }

    pub(super) fn supply(self) -> Result<Vec<Supplied<'a>>> {
        self.into_each().map(Argument::into_supplied).collect()
    }

    pub(super) fn lend(self) -> Result<Vec<Given<'a>>> {
        self.into_each().map(Argument::into_given).collect()
    }
}

impl Given<'_> {
    pub fn is_writable(&self) -> bool {
        matches!(self, Given::Array(array) if array.is_writable())
    }

    pub fn buffer(&self) -> &Buffer {
        match self {
            Given::Array(array) => array.buffer(),
            Given::Value(value) => value,
        }
    }

    pub fn operand(&mut self) -> Operand<'_> {
        match self {
            Given::Array(array) => match array.is_writable() {
                true => Operand::Write(array.buffer_mut()),
                false => Operand::Read(array.buffer()),
            },
            Given::Value(value) => Operand::Read(value),
        }
    }
}

impl<T: Element> From<T> for Argument<'_> {
    fn from(value: T) -> Self {
        Argument::new(Buffer::of_value(value).map(Given::Value))
    }
}

macro_rules! arrays {
    ($($ty:ty: |$array:ident| $borrowed:expr;)*) => {$(
        impl<'a, T: Element> From<$ty> for Argument<'a> {
            fn from($array: $ty) -> Self {
                Argument::new($borrowed.map(Given::Array))
            }
        }
    )*};
}

arrays! {
    &'a Array<T>: |array| Borrowed::read(array.as_slice(), array.shape());
    &'a mut Array<T>: |array| {
        let shape = array.shape().to_vec();
        Borrowed::write(array.as_mut_slice(), &shape)
    };
    &'a mut [T]: |slice| borrow_flat(slice);
    &'a Vec<T>: |vec| Borrowed::read(vec, &[vec.len()]);
    &'a mut Vec<T>: |vec| borrow_flat(vec);
}

/// This is also how a query supplies a `&T`.
impl<'a, T: Element> From<&'a [T]> for Argument<'a> {
    fn from(slice: &'a [T]) -> Self {
        Argument(Passed::Column(TableColumn::read(slice)))
    }
}

impl<'a, T: Element> From<ContiguousRef<'a, T>> for Argument<'a> {
    fn from(column: ContiguousRef<'a, T>) -> Self {
        column.into_inner().into()
    }
}

impl<'a, T: Element> From<ContiguousMut<'a, T>> for Argument<'a> {
    fn from(column: ContiguousMut<'a, T>) -> Self {
        Argument(Passed::Column(TableColumn::write(column)))
    }
}

fn borrow_flat<T: Element>(slice: &mut [T]) -> Result<Borrowed<'_>> {
    let shape = [slice.len()];
    Borrowed::write(slice, &shape)
}

impl<'a, A: Into<Argument<'a>>> From<A> for Arguments<'a> {
    fn from(only: A) -> Self {
        Arguments::of_tuple([only.into()])
    }
}

impl<'a> From<Vec<Argument<'a>>> for Arguments<'a> {
    fn from(arguments: Vec<Argument<'a>>) -> Self {
        Arguments { columns: [const { None }; LONGEST_TUPLE], others: arguments }
    }
}

macro_rules! tuples {
    () => {
        impl From<()> for Arguments<'_> {
            fn from((): ()) -> Self {
                Arguments::of_tuple([])
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<'a, $first: Into<Argument<'a>>, $($rest: Into<Argument<'a>>),*> From<($first, $($rest),*)> for Arguments<'a> {
            #[expect(non_snake_case, reason = "each item is named for its type")]
            fn from(($first, $($rest),*): ($first, $($rest),*)) -> Self {
                Arguments::of_tuple([$first.into(), $($rest.into()),*])
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
