//! The binary data of VTK's XML formats: a header of sizes, and then the bytes or their compressed blocks.

use std::cell::Cell;
use std::io::{ErrorKind, Read};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::bufread::ZlibDecoder;
use weft_kernels::Scalar;

/// A file's arrays may decompress to this many bytes, or to `MAX_EXPANSION` times the file's size if that is more.
const MAX_EXPANDED_BYTES: usize = 1 << 30;
const MAX_EXPANSION: usize = 100;

pub(super) struct Encoding {
    pub is_big_endian: bool,
    pub header_type: Scalar,
    pub compressor: Option<String>,
    /// How many more bytes may come out of zlib.
    budget: Cell<usize>,
}

impl Encoding {
    pub fn new(file_len: usize) -> Encoding {
        let budget = Cell::new(MAX_EXPANDED_BYTES.max(file_len.saturating_mul(MAX_EXPANSION)));
        Encoding { is_big_endian: false, header_type: Scalar::U32, compressor: None, budget }
    }

    /// Unpacks the array at the start of `data`. A size other than `needed` is rejected before anything is
    /// decompressed. Each byte counts `weight` times towards the limit, since narrow numbers may be widened later.
    pub fn unpack(&self, mut data: &[u8], needed: Option<usize>, weight: usize) -> Result<Vec<u8>, String> {
        let check = |len: usize| match needed {
            Some(needed) if len != needed => Err(format!("it has {len} bytes, and needs {needed}")),
            _ => Ok(len),
        };
        match self.compressor.as_deref() {
            None => {
                let len = check(self.size(&mut data)?)?;
                return Ok(take(&mut data, len)?.to_vec());
            }
            Some("vtkZLibDataCompressor") => {}
            Some(other) => return Err(format!("it is compressed by `{other}`, and only zlib can be read")),
        }
        let blocks = self.size(&mut data)?;
        let block_len = self.size(&mut data)?;
        let last_len = Some(self.size(&mut data)?).filter(|&len| len > 0).unwrap_or(block_len);
        let len =
            check(blocks.checked_sub(1).map_or(0, |full| full.saturating_mul(block_len).saturating_add(last_len)))?;
        let cost = len.saturating_mul(weight);
        let Some(left) = self.budget.get().checked_sub(cost) else {
            return Err(format!(
                "with its {cost} bytes, the arrays would expand past 1 GiB and {MAX_EXPANSION} times the file's size"
            ));
        };
        self.budget.set(left);
        let sizes: Vec<usize> = (0..blocks).map(|_| self.size(&mut data)).collect::<Result<_, _>>()?;
        let mut bytes = Vec::new();
        let mut decoder = ZlibDecoder::new(&[][..]);
        for (index, size) in sizes.into_iter().enumerate() {
            let announced = if index + 1 == blocks { last_len } else { block_len };
            decoder.reset(take(&mut data, size)?);
            match decoder.by_ref().take(announced as u64 + 1).read_to_end(&mut bytes) {
                Ok(found) if found == announced => {}
                Ok(_) => return Err(format!("block {index} does not expand to {announced} bytes")),
                Err(cause) if cause.kind() == ErrorKind::OutOfMemory => {
                    return Err(format!("there is not enough memory for its {len} bytes"));
                }
                Err(cause) => return Err(format!("block {index} is damaged: {cause}")),
            }
        }
        Ok(bytes)
    }

    fn size(&self, data: &mut &[u8]) -> Result<usize, String> {
        let bits = self.header_type.read(take(data, self.header_type.size())?);
        let size = if self.is_big_endian { bits.swap_bytes() >> (64 - self.header_type.bits()) } else { bits };
        Ok(size.try_into().unwrap_or(usize::MAX))
    }
}

fn take<'a>(data: &mut &'a [u8], len: usize) -> Result<&'a [u8], String> {
    data.split_off(..len).ok_or_else(|| "its data ends early".to_string())
}

/// Some writers encode the header and the data separately, so there may be padding in the middle.
pub(super) fn decode_base64(text: &[u8]) -> Result<Vec<u8>, String> {
    let mut rest = text.trim_ascii();
    let joined: Vec<u8>;
    if rest.iter().fold(false, |has_space, byte| has_space | (*byte <= b' ')) {
        joined = rest.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect();
        rest = &joined;
    }
    let mut bytes = Vec::new();
    while !rest.is_empty() {
        let groups = rest.chunks(4).position(|group| group.ends_with(b"=")).map_or(rest.len(), |last| last + 1);
        let (piece, after) = rest.split_at(rest.len().min(4 * groups));
        STANDARD.decode_vec(piece, &mut bytes).map_err(|_| "its data is not base64, or ends early")?;
        rest = after;
    }
    Ok(bytes)
}
