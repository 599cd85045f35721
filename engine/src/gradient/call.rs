//! The backward pass of a call of an operation, following its `Derivative` rule.

use std::sync::Arc;

use weft_kernels::Diagnostic;

use super::adjoints::{Adjoints, Kept};
use super::buffers::Layout;
use crate::array::{Buffer, Dims, float_leaves, floats, has_floats};
use crate::console::PrintBuffer;
use crate::device::Device;
use crate::error::{Error, Result};
use crate::program::{Call, Context, Derivative, Effect, I64, Operation, Origin, Saved, Slot, Writes};

pub(super) struct ReverseCall {
    operation: Arc<dyn Operation>,
    /// The inputs and then the `source`, each with whether its contents must be kept.
    pub operands: Vec<(Slot, bool)>,
    /// The positions of the operands that get adjoints.
    active: Vec<usize>,
    /// The output whose adjoint is propagated to the inputs.
    pub source: Option<Slot>,
    /// The outputs that are overwritten, so that their earlier contents have a zero adjoint.
    replaced: Vec<Slot>,
}

/// The `(from, to)` pairs along which a derivative flows. Positions count the inputs and then the outputs.
pub(super) fn call_edges(call: &Call, start: &[Arc<Buffer>]) -> Vec<(usize, usize)> {
    let rules = call.operation.rules();
    let (inputs, output) = match rules.derivative {
        Derivative::Zero | Derivative::Input(_) => return Vec::new(),
        Derivative::Moves(count) | Derivative::Arrays { inputs: count, .. } => (0..count, 0),
        Derivative::Custom { output, .. } => (0..1, output),
        Derivative::Unsupported { input, .. } => (input..input + 1, 0),
    };
    // A grid's and a mesh's fields have no type until they are built.
    if rules.writes != Writes::Updates && !has_floats(start[call.outputs[output]].ty()) {
        return Vec::new();
    }
    let output = call.inputs.len() + output;
    let own = moves_own_elements(&*call.operation).then_some(output);
    inputs.filter(|&input| input < call.inputs.len()).chain(own).map(|from| (from, output)).collect()
}

/// Whether some of the output's elements may come from its old contents.
fn moves_own_elements(operation: &dyn Operation) -> bool {
    let rules = operation.rules();
    rules.writes == Writes::Updates && matches!(rules.derivative, Derivative::Moves(_))
}

impl ReverseCall {
    /// `edges` and `active` number the operands as `call_edges` does.
    pub fn new(call: &Call, origin: &Origin, edges: &[(usize, usize)], active: &[bool]) -> Result<Option<ReverseCall>> {
        let rules = call.operation.rules();
        let flowing: Vec<_> = edges.iter().filter(|(from, to)| active[*from] && active[*to]).collect();
        if let (Derivative::Unsupported { reason, help, .. }, [_, ..]) = (&rules.derivative, &flowing[..]) {
            let error = Diagnostic::error(*reason).at(origin.location.clone()).help(*help);
            return Err(Error::invalid(origin.note.iter().fold(error, |error, note| error.note(&**note))));
        }
        let source = flowing.first().map(|(_, to)| call.outputs[to - call.inputs.len()]);
        let outputs = call.outputs.iter().zip(&active[call.inputs.len()..]);
        let replaced = outputs.filter(|(_, is_active)| **is_active && rules.writes != Writes::Updates);
        let replaced: Vec<Slot> = replaced.map(|(&slot, _)| slot).collect();
        if source.is_none() && replaced.is_empty() {
            return Ok(None);
        }
        let is_read = |input: usize| match &rules.derivative {
            Derivative::Moves(count) => input >= *count,
            Derivative::Custom { rule, .. } => rule.reads(input),
            Derivative::Arrays { rule, .. } => rule.reads(input),
            _ => false,
        };
        let inputs = call.inputs.iter().enumerate().map(|(input, &slot)| (slot, is_read(input)));
        Ok(Some(ReverseCall {
            operation: call.operation.clone(),
            operands: source.map_or(Vec::new(), |source| inputs.chain([(source, false)]).collect()),
            active: flowing.iter().map(|(from, _)| *from).collect(),
            source,
            replaced,
        }))
    }

    /// `shape` is that of the source after the call.
    pub fn run(&self, kept: &[Kept], shape: Dims, adjoints: &mut Adjoints, device: &Device) -> Result<()> {
        let rules = self.operation.rules();
        let seed = match self.source.zip(kept.last()) {
            // The other shards wait for this one's messages, even if its own part of the adjoint is zero.
            Some((slot, output)) if rules.effect == Effect::Communicates => {
                Some(adjoints.take_like(slot, &Layout { shape, ..output.layout.clone() })?)
            }
            Some((slot, _)) => adjoints.take(slot)?,
            None => None,
        };
        self.replaced.iter().for_each(|&slot| adjoints.clear(slot));
        let Some(seed) = seed else { return Ok(()) };
        let seed = adjoints.store.read(&seed)?.clone();
        let saved = kept.iter().map(|Kept { layout, contents }| match contents {
            Some(contents) => adjoints.store.read(contents).cloned().map(Saved::Contents),
            None => Ok(Saved::Shape(layout.ty.clone(), layout.shape.to_vec(), layout.slab.as_deref().cloned())),
        });
        let saved: Vec<Saved> = saved.collect::<Result<_>>()?;
        let amounts = match rules.derivative {
            Derivative::Moves(count) => self.move_back(count, &saved, &seed, device)?,
            Derivative::Custom { rule, .. } => vec![rule.apply(&saved[..saved.len() - 1], &seed, device)?],
            Derivative::Arrays { rule, .. } => {
                return self.active.iter().try_for_each(|&at| {
                    let fill = |amounts: &mut Buffer| rule.apply(at, &saved[..saved.len() - 1], &seed, amounts, device);
                    adjoints.add_array(self.operands[at].0, &kept[at].layout, fill)
                });
            }
            _ => unreachable!("nothing flows through any other"),
        };
        drop((saved, seed));
        self.active.iter().try_for_each(|&at| adjoints.add(self.operands[at].0, &kept[at].layout, &amounts[at]))
    }

    /// What to add to the adjoint of each operand, for an operation that only moves elements. It numbers the elements
    /// of the first `count` inputs and runs the operation on those numbers, which shows where each output element came
    /// from.
    fn move_back(&self, count: usize, saved: &[Saved], seed: &Buffer, device: &Device) -> Result<Vec<Vec<f64>>> {
        let output = saved.len() - 1;
        let is_moved = |position: usize| position < count || position == output && moves_own_elements(&*self.operation);
        let mut numbers = 0_i64..;
        let mut numbered = |operand: &Saved| {
            let mut buffer = Buffer::zeros(I64, operand.shape())?;
            let elements: &mut [i64] = bytemuck::cast_slice_mut(buffer.bytes_mut());
            elements.iter_mut().zip(&mut numbers).for_each(|(element, number)| *element = number);
            Ok(buffer)
        };
        let moved: Vec<Buffer> = saved[..count].iter().map(&mut numbered).collect::<Result<_>>()?;
        let mut sources = if is_moved(output) { numbered(&saved[output])? } else { Buffer::zeros(I64, seed.shape())? };
        let inputs: Vec<&Buffer> = moved.iter().chain(saved[count..output].iter().map(|it| &**it.contents())).collect();
        // The numbers are made and read on the host.
        let device = &device.clone().on_host();
        self.operation.run(
            &inputs,
            &mut [&mut sources],
            &mut Context { device, output: &mut PrintBuffer::default() },
        )?;

        let width = float_leaves(seed.ty()).len();
        let mut amounts = vec![0.0; numbers.start as usize * width];
        for (&source, seed) in sources.as_slice::<i64>()?.iter().zip(floats(seed).chunks(width.max(1))) {
            amounts[source as usize * width..].iter_mut().zip(seed).for_each(|(amount, seed)| *amount += seed);
        }
        let mut amounts = amounts.into_iter();
        let share = |(position, operand): (usize, &Saved)| {
            amounts.by_ref().take(if is_moved(position) { operand.len() * width } else { 0 }).collect()
        };
        Ok(saved.iter().enumerate().map(share).collect())
    }
}
