//! A simulation's arrays that Python can see.
//!
//! Nothing can take a NumPy array away from a program, so a view may outlive its `with` block. The bytes therefore stay where
//! they are for as long as any view of them lives. If the simulation then needs to change them, it goes on with a copy, and the
//! views get the original.
#![expect(unsafe_code, reason = "calls `Memory::new`")]

use std::sync::{Arc, Mutex, Weak};

use weft::{AnyArray, Simulation};

use crate::element::has_integers;
use crate::error::{Result, invalid};
use crate::memory::{Keeper, Memory};
use crate::process::{ForkSafe, lock};

#[derive(Default)]
pub struct Loans(Vec<Loan>);

struct Loan {
    /// `entity.array`.
    name: String,
    keeper: Weak<Keeper>,
    /// The `with` blocks that have not ended.
    open_blocks: usize,
}

impl Loans {
    /// Lends an array until [`close`](Loans::close).
    ///
    /// # Safety
    ///
    /// `owner` keeps the simulation alive, and whatever could change, move or free the array calls
    /// [`reclaim`](Loans::reclaim) first.
    pub unsafe fn open(&mut self, simulation: &mut Simulation, name: &str, owner: Box<dyn Send>) -> Result<Memory> {
        let array = simulation.array(name)?;
        let element = array.element_type();
        let shape = array.shape().to_vec();
        let bytes = simulation.edit_bytes(name, std::ptr::from_mut)?;
        let position = self.0.iter().position(|loan| loan.name == name).unwrap_or_else(|| {
            self.0.push(Loan { name: name.to_owned(), keeper: Weak::new(), open_blocks: 0 });
            self.0.len() - 1
        });
        let loan = &mut self.0[position];
        let keeper = loan.keeper.upgrade().unwrap_or_else(|| Arc::new(Mutex::new(owner)));
        loan.keeper = Arc::downgrade(&keeper);
        loan.open_blocks += 1;
        // SAFETY: the keeper holds the simulation until `reclaim` gives it the array itself.
        Ok(unsafe { Memory::new(element, shape, bytes, keeper) })
    }

    /// Says whether that was the array's last open block.
    pub fn close(&mut self, name: &str) -> bool {
        self.0.iter_mut().find(|loan| loan.name == name).is_some_and(|loan| {
            loan.open_blocks = loan.open_blocks.saturating_sub(1);
            loan.open_blocks == 0
        })
    }

    /// Tells the simulation that the arrays may have been written, and has it check their `bool`s and enums.
    pub fn publish(&self, simulation: &mut Simulation) -> Result<()> {
        self.0.iter().try_for_each(|loan| Ok(simulation.edit_bytes(&loan.name, |_| ())?))
    }

    /// Cuts the views that are left off from one array, or from all. It is refused within a `with` block.
    pub fn reclaim(&mut self, simulation: &mut Simulation, only: Option<&str>) -> Result<()> {
        let is_wanted = |loan: &Loan| only.is_none_or(|name| name == loan.name);
        if let Some(Loan { name, .. }) = self.0.iter().find(|loan| is_wanted(loan) && loan.open_blocks > 0) {
            return Err(invalid(format!("`{name}` is lent to a view"), "do this after the view's `with` block"));
        }
        while let Some(position) = self.0.iter().position(is_wanted) {
            let Loan { name, keeper, .. } = &self.0[position];
            if let Some(keeper) = keeper.upgrade() {
                let mut array = copy_of(simulation.array(name)?)?;
                simulation.exchange(name, &mut array)?;
                *lock(&keeper) = Box::new(ForkSafe::new(array));
            }
            self.0.remove(position);
        }
        Ok(())
    }

    /// Does work that only reads, with copies in place of the lent arrays of integers. Compiled code may read an index again
    /// after it has checked it, so no other thread may write one meanwhile.
    pub fn with_snapshots<T>(
        &self,
        simulation: &mut Simulation,
        work: impl FnOnce(&mut Simulation) -> Result<T>,
    ) -> Result<T> {
        let mut set_aside = Vec::new();
        for Loan { name, .. } in self.0.iter().filter(|loan| loan.keeper.strong_count() > 0) {
            let array = simulation.array(name)?;
            if has_integers(&array.element_type()) {
                set_aside.push((name, copy_of(array)?));
            }
        }
        // After a failure or a panic the views' memory is leaked, and not freed.
        let mut set_aside = std::mem::ManuallyDrop::new(set_aside);
        set_aside.iter_mut().try_for_each(|(name, array)| simulation.exchange(name, array))?;
        let outcome = work(simulation);
        set_aside.iter_mut().try_for_each(|(name, array)| simulation.exchange(name, array))?;
        drop(std::mem::ManuallyDrop::into_inner(set_aside));
        outcome
    }
}

/// Unlike `clone`, this reports a lack of memory.
pub fn copy_of(array: &AnyArray) -> Result<AnyArray> {
    Ok(match array.as_slice::<String>() {
        Ok(_) => array.clone(),
        Err(_) => AnyArray::from_bytes(&array.element_type(), array.shape(), array.as_bytes()?)?,
    })
}
