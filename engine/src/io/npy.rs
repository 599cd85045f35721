//! NumPy's `.npy` files. npyz handles the header; the items stream between the file and the array, a block at a time.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek, Write};
use std::path::Path;

use npyz::{DType, NpyFile, NpyHeader, Order, TypeChar, WriteOptions, WriterBuilder};
use weft_kernels::{Diagnostic, Scalar, Type};

use super::atomic::replace_on_first;
use super::files::Files;
use super::held::Held;
use super::io_error;
use super::npy_layout::{Link, dtype_of, is_text, item_offsets, links, plain, size};
use crate::array::{Buffer, Fit, Slab, element_count, fit_scalar, item, item_axes, string_use, unravel};
use crate::error::{Error, Result};

/// Limits on a header's size and on how deep its brackets nest. The time to parse it doubles with each level.
const MAX_HEADER_BYTES: u64 = 1 << 16;
const MAX_HEADER_DEPTH: i32 = 14;

const BLOCK_BYTES: usize = 1 << 16;

/// Returns this shard's slab of an array of the given shape, or `None` if the array is not sharded.
pub(crate) type Splitter<'a> = &'a mut dyn FnMut(&[usize]) -> Option<Slab>;

pub(super) fn load(ty: &Type, path: &Path, split: Splitter) -> Result<Buffer> {
    let files = Files::current();
    let unreadable = |cause| io_error("read", path, cause);
    if files.are_on_disk() {
        let file = File::open(path).map_err(unreadable)?;
        load_from(ty, path, &file, file.metadata().map_err(unreadable)?.len(), split)
    } else {
        let bytes = files.read(path).map_err(unreadable)?;
        load_from(ty, path, Cursor::new(&bytes), bytes.len() as u64, split)
    }
}

fn load_from(ty: &Type, path: &Path, mut file: impl Read + Seek, len: u64, split: Splitter) -> Result<Buffer> {
    let loaded = Opened::new(ty, &mut file, len).and_then(|opened| {
        let Some(slab) = split(&opened.shape) else { return opened.read(ty, file) };
        // In Fortran's order, the axes after the one that is split are the slow ones.
        let (before, after) = slab.outer_and_inner();
        let (outer, inner) = match opened.header.order() {
            Order::C => (before, after * item_axes(ty).product::<usize>()),
            Order::Fortran => (after * item_axes(ty).product::<usize>(), before),
        };
        let rows = Held::new(file, opened.data_start, &slab, outer, inner * size(&opened.header.dtype()));
        let part = Opened { shape: slab.held_shape(), first_data: Vec::new(), ..opened };
        Ok(part.read(ty, rows.map_err(damaged)?)?.in_slab(Some(slab)))
    });
    loaded.map_err(|error| {
        error.map(|error| Diagnostic { message: format!("in `{}`: {}", path.display(), error.message), ..error })
    })
}

/// Reads a file of `len` bytes.
pub(super) fn read(ty: &Type, mut file: impl Read, len: u64) -> Result<Buffer> {
    Opened::new(ty, &mut file, len)?.read(ty, file)
}

/// A file whose header has been read, and checked against its length.
struct Opened {
    header: NpyHeader,
    shape: Vec<usize>,
    data_start: u64,
    /// What was read past the header.
    first_data: Vec<u8>,
}

impl Opened {
    fn new(ty: &Type, file: impl Read, len: u64) -> Result<Opened> {
        let mut start = Vec::new();
        file.take(MAX_HEADER_BYTES).read_to_end(&mut start).map_err(damaged)?;
        let mut rest = &start[..];
        let header = read_header(&mut rest)?;
        let data_start = (start.len() - rest.len()) as u64;
        let data_len = len.saturating_sub(data_start);
        let promised =
            header.shape().iter().fold(size(&header.dtype()) as u64, |bytes, &dim| bytes.saturating_mul(dim));
        if promised != data_len {
            let shape = header.shape();
            return Err(damaged(format!("its shape {shape:?} needs {promised} bytes of data, but it has {data_len}")));
        }
        let full: Vec<usize> = header.shape().iter().map(|&dim| usize::try_from(dim).unwrap_or(usize::MAX)).collect();
        let trailing: Vec<usize> = item_axes(ty).collect();
        let shape = full.strip_suffix(&trailing[..]).or((full == [0]).then_some(&full[..])).ok_or_else(|| {
            let error = Diagnostic::error(format!("the shape {full:?} does not hold `{ty}` elements"));
            Error::invalid(
                error.help(format!("the last axes make up the element, so the shape must end in {trailing:?}")),
            )
        })?;
        element_count(shape)?;
        Ok(Opened { shape: shape.to_vec(), header, data_start, first_data: rest.to_vec() })
    }

    fn read(self, ty: &Type, rest: impl Read) -> Result<Buffer> {
        let Opened { header, shape, first_data, .. } = self;
        let positions = Positions::new(&shape.iter().copied().chain(item_axes(ty)).collect::<Vec<_>>(), header.order());
        let data = first_data.chain(rest);
        match ty {
            Type::String => read_strings(header, data, &shape, positions),
            _ => read_numbers(&header.dtype(), data, ty, &shape, positions),
        }
    }
}

fn read_header(bytes: &mut &[u8]) -> Result<NpyHeader> {
    if !bytes.starts_with(b"\x93NUMPY") {
        return Err(damaged("it does not start as one does"));
    }
    let text = bytes.iter().skip(12).take_while(|&&byte| byte != b'\n');
    let mut depths = text.scan(0, |depth, byte| {
        *depth = (*depth + i32::from(b"([{".contains(byte)) - i32::from(b")]}".contains(byte))).max(0);
        Some(*depth)
    });
    if depths.any(|depth| depth > MAX_HEADER_DEPTH) {
        return Err(damaged("its header nests too deeply"));
    }
    let header =
        NpyHeader::from_reader(bytes).map_err(|cause| damaged(format!("its header is unreadable: {cause}")))?;
    if header.uses_pickled_array() {
        return Err(damaged("it holds Python objects"));
    }
    Ok(header)
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    let error = Diagnostic::error(format!("not a valid .npy file of numbers: {cause}"));
    Error::invalid(error.help("write it again with `numpy.save`"))
}

fn read_numbers(
    dtype: &DType,
    mut data: impl Read,
    ty: &Type,
    shape: &[usize],
    mut positions: Positions,
) -> Result<Buffer> {
    let links = links(dtype, &item(ty))?;
    let item_size = size(dtype);
    let mut buffer = Buffer::zeros(ty.clone(), shape)?;
    let offsets = item_offsets(ty);
    let element_size = ty.size();
    let mut remaining = buffer.len() * offsets.len();
    let bytes = buffer.bytes_mut();
    let has_bools = links.iter().any(|link| link.scalar == Scalar::Bool);
    if bytes.is_empty() || positions.is_row_major() && !has_bools && is_verbatim(&links, item_size, ty) {
        data.read_exact(bytes).map_err(damaged)?;
        return buffer.check_variants().map(|()| buffer);
    }
    let is_in_order = positions.is_row_major() && item(ty).as_scalar().is_some() && offsets.is_sorted();
    let mut block = vec![0; (BLOCK_BYTES / item_size).max(1) * item_size];
    while remaining > 0 {
        let count = remaining.min(block.len() / item_size);
        data.read_exact(&mut block[..count * item_size]).map_err(damaged)?;
        remaining -= count;
        if is_in_order
            && narrow(&links[0], &block[..count * item_size], &mut bytes[positions.next * links[0].scalar.size()..])
        {
            positions.next += count;
            continue;
        }
        for item in block.chunks_exact(item_size).take(count) {
            let position = positions.advance();
            let (element, component) = (position / offsets.len(), position % offsets.len());
            let target = &mut bytes[element * element_size + offsets[component]..];
            for link in &links {
                let bits = fit_scalar(link.stored, read_stored(link, item), link.scalar, Fit::Stored);
                let note = |error: Diagnostic| error.note(format!("in element {:?}", unravel(element, shape)));
                link.scalar.write(bits.map_err(|error| error.map(note))?, &mut target[link.offset..]);
            }
        }
    }
    buffer.check_variants().map(|()| buffer)
}

/// A fast path that converts a whole block from NumPy's default types (`f64`, `i64`) to `f32` or `i32`. Returns false
/// for any other pair of types, or if a number may not fit.
fn narrow(link: &Link, items: &[u8], target: &mut [u8]) -> bool {
    let pairs = items.as_chunks::<8>().0.iter().zip(target.as_chunks_mut::<4>().0);
    match (link.stored, link.scalar, link.big_endian) {
        (Scalar::F64, Scalar::F32, false) => pairs.fold(true, |all_fit, (item, slot)| {
            let value = f64::from_le_bytes(*item) as f32;
            *slot = value.to_le_bytes();
            all_fit & !value.is_infinite()
        }),
        (Scalar::I64, Scalar::I32, false) => pairs.fold(true, |all_fit, (item, slot)| {
            let value = i64::from_le_bytes(*item);
            *slot = (value as i32).to_le_bytes();
            all_fit & i32::try_from(value).is_ok()
        }),
        _ => false,
    }
}

fn read_stored(link: &Link, item: &[u8]) -> u64 {
    let bits = link.stored.read(&item[link.file_offset..]);
    if link.big_endian { bits.swap_bytes() >> (64 - 8 * link.stored.size()) } else { bits }
}

fn read_strings(header: NpyHeader, data: impl Read, shape: &[usize], mut positions: Positions) -> Result<Buffer> {
    if !matches!(header.dtype(), DType::Plain(plain) if is_text(&plain) && plain.size_field() > 0) {
        return Err(string_use(format!("cannot convert NumPy's type {} to `String`", header.dtype().descr())));
    }
    let mut buffer = Buffer::zeros(Type::String, shape)?;
    for text in
        NpyFile::with_header(header, io::BufReader::new(data)).data::<String>().map_err(damaged)?.take(buffer.len())
    {
        buffer.strings_mut()[positions.advance()] = text.map_err(damaged)?;
    }
    Ok(buffer)
}

pub(super) fn save(buffer: &Buffer, path: &Path) -> Result<()> {
    replace_on_first(buffer.slab().map(|slab| &slab.communicator), path, false, |out| write(buffer, out))
}

pub(super) fn write(buffer: &Buffer, out: &mut dyn Write) -> io::Result<()> {
    let shape: Vec<u64> =
        buffer.whole_shape().iter().copied().chain(item_axes(buffer.ty())).map(|dim| dim as u64).collect();
    if *buffer.ty() == Type::String {
        return write_strings(buffer, &shape, out);
    }
    let dtype = dtype_of(&item(buffer.ty()));
    write_items(buffer, WriteOptions::new_header_only().dtype(dtype).shape(&shape).writer(out).write_header_only()?)
}

/// Writes an array's numbers without padding, with matrices in row-major order.
pub(super) fn write_items(buffer: &Buffer, out: &mut dyn Write) -> io::Result<()> {
    buffer.stream(|block| write_block(block, out))
}

fn write_block(buffer: &Buffer, out: &mut dyn Write) -> io::Result<()> {
    let item = item(buffer.ty());
    let dtype = dtype_of(&item);
    let links = links(&dtype, &item).map_err(io::Error::other)?;
    let item_size = size(&dtype);
    if buffer.bytes().is_empty() || is_verbatim(&links, item_size, buffer.ty()) {
        return out.write_all(buffer.bytes());
    }
    let offsets = item_offsets(buffer.ty());
    let mut block = Vec::new();
    for element in buffer.bytes().chunks_exact(buffer.element_size()) {
        for offset in &offsets {
            links.iter().for_each(|link| block.extend(&element[offset + link.offset..][..link.scalar.size()]));
        }
        if block.len() >= BLOCK_BYTES {
            out.write_all(&block)?;
            block.clear();
        }
    }
    out.write_all(&block)
}

/// Reads what `write_items` wrote.
pub(super) fn read_items(data: impl Read, ty: &Type, shape: &[usize]) -> Result<Buffer> {
    read_numbers(&dtype_of(&item(ty)), data, ty, shape, Positions::new(&[], Order::C))
}

fn write_strings(array: &Buffer, shape: &[u64], out: &mut dyn Write) -> io::Result<()> {
    let mut longest = 1;
    array.stream(|block| {
        longest = block.strings().iter().map(|text| text.chars().count()).fold(longest, usize::max);
        Ok(())
    })?;
    let options = WriteOptions::<str>::new().dtype(plain(TypeChar::UnicodeStr, longest as u64));
    let mut writer = options.shape(shape).writer(out).begin_nd()?;
    array.stream(|block| block.strings().iter().try_for_each(|text| writer.push(text)))?;
    if array.slab().is_none_or(|slab| slab.communicator.is_first()) { writer.finish() } else { Ok(()) }
}

/// Whether the file's bytes are those of the elements in memory.
fn is_verbatim(links: &[Link], item_size: usize, ty: &Type) -> bool {
    let is_same = |link: &Link| link.stored == link.scalar && link.file_offset == link.offset && !link.big_endian;
    let offsets = item_offsets(ty);
    links.iter().all(is_same)
        && links.iter().map(|link| link.scalar.size()).sum::<usize>() == item_size
        && offsets.len() * item_size == ty.size()
        && offsets.iter().enumerate().all(|(index, &offset)| offset == index * item_size)
}

/// The row-major position of each item, in the file's order.
struct Positions {
    next: usize,
    /// For Fortran order: each axis's index, length and row-major stride.
    axes: Vec<(usize, usize, usize)>,
}

impl Positions {
    fn new(shape: &[usize], order: Order) -> Positions {
        let stride = |axis: usize| shape[axis + 1..].iter().fold(1_usize, |stride, &dim| stride.saturating_mul(dim));
        let axes = (0..shape.len())
            .filter(|_| order == Order::Fortran && shape.len() > 1)
            .map(|axis| (0, shape[axis], stride(axis)));
        Positions { next: 0, axes: axes.collect() }
    }

    fn is_row_major(&self) -> bool {
        self.axes.is_empty()
    }

    fn advance(&mut self) -> usize {
        let position = self.next;
        self.next += usize::from(self.axes.is_empty());
        for (index, len, stride) in &mut self.axes {
            (*index, self.next) = (*index + 1, self.next + *stride);
            if index < len {
                break;
            }
            (*index, self.next) = (0, self.next - *len * *stride);
        }
        position
    }
}
