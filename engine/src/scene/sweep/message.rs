//! The message in which a shard sends its part of a sweep's results to the first shard.

use serde::{Deserialize, Serialize};

use super::report::SweepReport;
use crate::error::Result;
use crate::ranks::diverged;

#[derive(Serialize, Deserialize)]
pub(super) struct Message {
    pub report: SweepReport,
    pub printed: String,
    pub warnings: Vec<String>,
}

impl Message {
    /// Encodes it as a line of JSON, followed by the bytes of the arrays. The arrays are moved out.
    pub fn encode(&mut self) -> Vec<u8> {
        let arrays: Vec<Vec<u8>> = self.arrays().map(std::mem::take).collect();
        let lengths: Vec<usize> = arrays.iter().map(Vec::len).collect();
        let mut bytes = format!("{}\n", serde_json::json!((self, lengths))).into_bytes();
        arrays.into_iter().for_each(|array| bytes.extend(array));
        bytes
    }

    /// Decodes a concatenation of messages.
    pub fn decode_all(mut bytes: &[u8]) -> Result<Vec<Message>> {
        std::iter::from_fn(|| (!bytes.is_empty()).then(|| Message::decode(&mut bytes).ok_or_else(diverged))).collect()
    }

    fn decode(rest: &mut &[u8]) -> Option<Message> {
        let line = rest.split_off(..=rest.iter().position(|&byte| byte == b'\n')?)?;
        let (mut message, lengths): (Message, Vec<usize>) = serde_json::from_slice(line).ok()?;
        for (array, length) in message.arrays().zip(lengths) {
            *array = rest.split_off(..length)?.to_vec();
        }
        Some(message)
    }

    fn arrays(&mut self) -> impl Iterator<Item = &mut Vec<u8>> {
        self.report.copies.iter_mut().flat_map(|copy| {
            let inputs = copy.objective.iter_mut().flat_map(|objective| &mut objective.stored).flatten();
            copy.arrays.iter_mut().map(|(_, bytes)| bytes).chain(inputs.map(|input| &mut input.bytes))
        })
    }
}
