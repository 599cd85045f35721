//! Translates the executor's `Order`s into operations of the control shader.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Stream;
use super::control::Operation;
use super::resident::Resident;
use crate::array::Buffer;
use crate::device::orders::Order;
use crate::error::Result;

pub(super) fn record(stream: &Arc<Stream>, order: Order<'_>) -> Result<()> {
    let resident = |value: &Buffer| Resident::of(stream, value, || "a value".into());
    match order {
        Order::SkipUnless { condition, expected, mark } => {
            resident(condition)?.control(Operation::SkipUnless { expected, mark })
        }
        Order::Invert(mark) => stream.with(|state| state.control(Operation::Invert(mark), None)),
        Order::Resume(mark) => stream.with(|state| state.control(Operation::Resume(mark), None)),
        Order::Hold(value) => resident(value).map(drop),
        Order::Store(value) => {
            let held = Resident::find(stream, value).expect("the value has been held");
            held.control(Operation::Store(value.bytes()))?;
            value.mark_remote_written();
            Ok(())
        }
        Order::Swap(first, second) => {
            let residents = [resident(first)?, resident(second)?];
            let operation = Operation::Swap { bytes: first.len() * first.element_size() };
            stream.with(|state| {
                let bindings = state.bind_control(&[&residents[0].buffer, &residents[1].buffer])?;
                state.control(operation, Some(bindings))?;
                residents.iter().for_each(|resident| resident.last_use.store(state.submission, Relaxed));
                Ok(())
            })?;
            first.mark_remote_written();
            second.mark_remote_written();
            Ok(())
        }
    }
}
