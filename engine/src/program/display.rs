//! Prints programs as text.

use std::fmt::{self, Formatter};

use super::access::access;
use super::instruction::{Blocking, Condition, Extent, ExtentSource, Instruction, Kind, Launches, Program, Test};
use super::slot::{Shape, Slot, Storage};

/// A constant whose text is longer than this is printed as a slot number.
const LONGEST_LITERAL: usize = 48;

impl fmt::Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut slots: Vec<Slot> = access(&self.body).into_keys().chain(self.result).collect();
        slots.sort_unstable();
        slots.dedup();
        for slot in slots.into_iter().filter(|&slot| self.literal(slot).is_none()) {
            self.declaration(f, slot)?;
        }
        if let Some(blocking) = &self.blocking {
            writeln!(f, "{blocking}")?;
        }
        self.block(f, &self.body, 0)?;
        self.result.map_or(Ok(()), |slot| writeln!(f, "result {}", self.name(slot)))
    }
}

impl fmt::Display for Blocking {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Blocking::Pointwise { .. } => write!(f, "blocked in time, pointwise"),
            Blocking::Skewed(skew) => {
                write!(f, "blocked in time, skewed over up to {} iterations", skew.iterations())?;
                if skew.tiles() > 1 { write!(f, " in {} tiles", skew.tiles()) } else { Ok(()) }
            }
        }
    }
}

impl Program {
    fn literal(&self, slot: Slot) -> Option<String> {
        let info = Some(&self.slots[slot]).filter(|info| matches!(info.storage, Storage::Constant))?;
        let value = info.value.as_ref().filter(|value| value.shape().is_empty())?;
        Some(value.to_string()).filter(|text| text.len() <= LONGEST_LITERAL)
    }

    fn name(&self, slot: Slot) -> String {
        match &self.slots[slot].storage {
            Storage::Variable { name, .. } | Storage::Field { name, .. } | Storage::Borrowed { name, .. } => {
                name.to_string()
            }
            _ => self.literal(slot).unwrap_or_else(|| format!("%{slot}")),
        }
    }

    fn names(&self, slots: &[Slot]) -> String {
        slots.iter().map(|&slot| self.name(slot)).collect::<Vec<_>>().join(", ")
    }

    fn declaration(&self, f: &mut Formatter<'_>, slot: Slot) -> fmt::Result {
        let info = &self.slots[slot];
        let storage = match info.storage {
            Storage::Field { .. } => return writeln!(f, "field {}", self.name(slot)),
            Storage::Variable { .. } => "variable",
            Storage::Borrowed { .. } => "borrowed",
            Storage::Temporary(_) => "temporary",
            Storage::Output => "output",
            Storage::Constant => "constant",
            Storage::Initial(_) => "initial",
        };
        write!(f, "{storage} {}: {}", self.name(slot), info.ty)?;
        match &info.shape {
            Shape::Known(dims) if dims.is_empty() => {}
            Shape::Known(dims) => write!(f, " {dims:?}")?,
            Shape::Varying(rank) => write!(f, " [{}]", vec!["?"; *rank].join(", "))?,
        }
        match &info.slab {
            Some(slab) => writeln!(f, ", sharded along axis {}", slab.axis),
            None => writeln!(f),
        }
    }

    fn block(&self, f: &mut Formatter<'_>, block: &[Instruction], depth: usize) -> fmt::Result {
        block.iter().try_for_each(|instruction| self.instruction(f, instruction, depth))
    }

    fn instruction(&self, f: &mut Formatter<'_>, instruction: &Instruction, depth: usize) -> fmt::Result {
        let indent = "    ".repeat(depth);
        match &instruction.kind {
            Kind::Launch(group) => writeln!(f, "{indent}{}", self.launches(group)),
            Kind::Call(call) => {
                let outputs = if call.outputs.is_empty() { String::new() } else { self.names(&call.outputs) + " = " };
                writeln!(f, "{indent}{outputs}{}({})", call.operation.name(), self.names(&call.inputs))
            }
            Kind::Swap(first, second) => writeln!(f, "{indent}swap {}", self.names(&[*first, *second])),
            Kind::Count(slot) => writeln!(f, "{indent}count {}", self.name(*slot)),
            Kind::Stop(slot) => writeln!(f, "{indent}stop if {}", self.name(*slot)),
            Kind::If(branch) => {
                writeln!(f, "{indent}if {} {{", self.condition(&branch.condition))?;
                self.block(f, &branch.then, depth + 1)?;
                if !branch.otherwise.is_empty() {
                    writeln!(f, "{indent}}} else {{")?;
                    self.block(f, &branch.otherwise, depth + 1)?;
                }
                writeln!(f, "{indent}}}")
            }
            Kind::Loop(it) => {
                let blocking = it.blocking.as_ref().map(|blocking| format!(", {blocking}")).unwrap_or_default();
                writeln!(f, "{indent}loop {} in 0..{}{blocking} {{", self.name(it.counter), self.name(it.limit))?;
                self.test(f, "while", it.while_true.as_ref(), depth + 1)?;
                self.block(f, &it.body, depth + 1)?;
                self.test(f, "until", it.until.as_ref(), depth + 1)?;
                writeln!(f, "{indent}}}")
            }
        }
    }

    fn test(&self, f: &mut Formatter<'_>, keyword: &str, test: Option<&Test>, depth: usize) -> fmt::Result {
        let Some(test) = test else { return Ok(()) };
        self.block(f, &test.code, depth)?;
        writeln!(f, "{}{keyword} {}", "    ".repeat(depth), self.name(test.result))
    }

    fn condition(&self, condition: &Condition) -> String {
        match condition {
            Condition::True(slot) => self.name(*slot),
            Condition::False(slot) => format!("!{}", self.name(*slot)),
            Condition::Every { counter, period } => format!("{} % {period} == 0", self.name(*counter)),
            Condition::Changed(inputs) => format!("changed({})", self.names(inputs)),
        }
    }

    fn launches(&self, group: &Launches) -> String {
        let launches = group.launches.iter().map(|launch| {
            let arguments = launch.kernel.params.iter().zip(&launch.arguments);
            let arguments =
                arguments.map(|(param, &slot)| if param.mutable { "mut " } else { "" }.to_owned() + &self.name(slot));
            let name = if group.is_copy { "copy" } else { &launch.kernel.name };
            format!("{name}({})", arguments.collect::<Vec<_>>().join(", "))
        });
        let extent = match &group.extent {
            Extent::Fixed(shape) => format!("{shape:?}"),
            Extent::Varying { source: ExtentSource::ShapeOf(slot), .. } => format!("shape({})", self.name(*slot)),
            Extent::Varying { source: ExtentSource::LengthOf(slot), .. } => format!("length({})", self.name(*slot)),
            Extent::Varying { source: ExtentSource::Counts(slot), .. } => self.name(*slot),
        };
        let mut text = format!("launch {} over {extent}", launches.collect::<Vec<_>>().join(" + "));
        if let Some(device) = &group.device {
            text += &format!(" on {}", device.name());
        }
        match &group.sharded {
            Some(sharded) if sharded.halos_read.is_empty() => text + ", sharded",
            Some(sharded) => format!("{text}, sharded, with the halos of {}", self.names(&sharded.halos_read)),
            None => text,
        }
    }
}
