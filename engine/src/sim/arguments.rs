//! What a direct launch or call takes.

use bevy_ecs::change_detection::{ContiguousMut, ContiguousRef};

use crate::array::{Array, Borrowed, Buffer, Element};
use crate::device::Operand;
use crate::error::Result;

/// One argument of [`Kernel::launch`](crate::Kernel::launch) or [`Procedure::call`](crate::Procedure::call).
///
/// An array is a `&` or `&mut` of an [`Array`], a slice or a `Vec`, which a CPU device works on where it lies. A value
/// is any [`Element`]. Its numbers convert to the parameter's type where they fit, so `2.0` serves for an `f32`.
pub struct Argument<'a>(pub(super) Result<Given<'a>>);

/// A tuple of up to twelve of what makes an [`Argument`], or one alone, or a `Vec` of arguments.
pub struct Arguments<'a>(pub(super) Vec<Argument<'a>>);

pub(super) enum Given<'a> {
    Array(Borrowed<'a>),
    Value(Buffer),
}

impl<'a> Arguments<'a> {
    pub(super) fn lend(self) -> Result<Vec<Given<'a>>> {
        self.0.into_iter().map(|Argument(given)| given).collect()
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
        Argument(Buffer::of_value(value).map(Given::Value))
    }
}

macro_rules! arrays {
    ($($ty:ty: |$array:ident| $borrowed:expr;)*) => {$(
        impl<'a, T: Element> From<$ty> for Argument<'a> {
            fn from($array: $ty) -> Self {
                Argument($borrowed.map(Given::Array))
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
    &'a [T]: |slice| Borrowed::read(slice, &[slice.len()]);
    &'a mut [T]: |slice| borrow_flat(slice);
    &'a Vec<T>: |vec| Borrowed::read(vec, &[vec.len()]);
    &'a mut Vec<T>: |vec| borrow_flat(vec);
    ContiguousRef<'a, T>: |column| {
        let slice = column.into_inner();
        Borrowed::read(slice, &[slice.len()])
    };
    ContiguousMut<'a, T>: |column| borrow_flat(ContiguousMut::split(column).0);
}

fn borrow_flat<T: Element>(slice: &mut [T]) -> Result<Borrowed<'_>> {
    let shape = [slice.len()];
    Borrowed::write(slice, &shape)
}

impl<'a, A: Into<Argument<'a>>> From<A> for Arguments<'a> {
    fn from(only: A) -> Self {
        Arguments(vec![only.into()])
    }
}

impl<'a> From<Vec<Argument<'a>>> for Arguments<'a> {
    fn from(arguments: Vec<Argument<'a>>) -> Self {
        Arguments(arguments)
    }
}

macro_rules! tuples {
    () => {
        impl From<()> for Arguments<'_> {
            fn from((): ()) -> Self {
                Arguments(Vec::new())
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<'a, $first: Into<Argument<'a>>, $($rest: Into<Argument<'a>>),*> From<($first, $($rest),*)> for Arguments<'a> {
            #[expect(non_snake_case, reason = "each item is named for its type")]
            fn from(($first, $($rest),*): ($first, $($rest),*)) -> Self {
                Arguments(vec![$first.into(), $($rest.into()),*])
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A B C D E F G H I J K L);
