//! Matrix Market: coordinate and array layouts, of any field and symmetry.

use weft_kernels::{Scalar, Type};

use super::numbers::reserve;
use super::scanner::Scanner;
use super::{MAX_IMPLIED, refuse};
use crate::array::{Buffer, Fit, element_count, fit_scalar};
use crate::error::Result;
use crate::io::columns::{Column, columns};

/// How many numbers the blocks of a sparse matrix may hold for each entry of the file, beyond `MAX_IMPLIED`.
const MAX_FILL: usize = 32;

/// The entries of a sparse matrix, sorted by row and then by column, without duplicates. All counts are of blocks.
pub(crate) struct Triplets {
    pub size: [usize; 2],
    pub rows: Vec<i32>,
    pub columns: Vec<i32>,
    pub values: Buffer,
}

pub(super) struct Matrix {
    size: [usize; 2],
    is_complex: bool,
    /// Whether the file lists zeros too.
    is_dense: bool,
    /// Both halves of a symmetric matrix are here.
    entries: Vec<Entry>,
}

#[derive(Clone, Copy)]
struct Entry {
    row: u32,
    column: u32,
    /// The real and the imaginary part.
    value: [f64; 2],
}

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Real,
    Integer,
    Complex,
    Pattern,
}

#[derive(Clone, Copy, PartialEq)]
enum Symmetry {
    General,
    Symmetric,
    Skew,
    Hermitian,
}

const FIELDS: [(&str, Field); 6] = [
    ("real", Field::Real),
    ("integer", Field::Integer),
    ("complex", Field::Complex),
    ("pattern", Field::Pattern),
    ("double", Field::Real),
    ("unsigned-integer", Field::Integer),
];

const SYMMETRIES: [(&str, Symmetry); 4] = [
    ("general", Symmetry::General),
    ("symmetric", Symmetry::Symmetric),
    ("skew-symmetric", Symmetry::Skew),
    ("hermitian", Symmetry::Hermitian),
];

pub(super) fn read(bytes: &[u8]) -> Result<Matrix> {
    let mut scanner = Scanner::new(bytes, "Matrix Market")?;
    scanner.start_row();
    if !scanner.accept("%MatrixMarket") {
        scanner.expect("%%MatrixMarket")?;
    }
    scanner.expect("matrix")?;
    let is_dense = choice(&mut scanner, &[("coordinate", false), ("array", true)])?;
    let field = choice(&mut scanner, &FIELDS)?;
    let symmetry = choice(&mut scanner, &SYMMETRIES)?;
    scanner.end_row()?;
    if is_dense && field == Field::Pattern {
        return Err(scanner.error("an `array` cannot be a `pattern`"));
    }

    start_entry(&mut scanner);
    let mut size = [0; 2];
    for (len, what) in size.iter_mut().zip(["the number of rows", "the number of columns"]) {
        *len = scanner.integer(what)?;
        element_count(&[*len]).map_err(|_| scanner.error(format!("{what}, {len}, is past the limit of an array")))?;
    }
    let count: usize = if is_dense { 0 } else { scanner.integer("the number of entries")? };
    scanner.end_row()?;
    if symmetry != Symmetry::General && size[0] != size[1] {
        return Err(scanner.error(format!("a matrix of {} by {} has no symmetry", size[0], size[1])));
    }

    let mut entries = match is_dense {
        true => read_array(&mut scanner, size, field, symmetry)?,
        false => read_coordinates(&mut scanner, size, count, field, symmetry)?,
    };
    skip_comments(&mut scanner);
    if !scanner.word().is_empty() {
        return Err(scanner.error(format!("there are more than the {} entries that were announced", entries.len())));
    }
    if symmetry != Symmetry::General {
        let off_diagonal = entries.iter().filter(|entry| entry.row != entry.column);
        let mirrored: Vec<Entry> = off_diagonal.map(|entry| entry.mirrored(symmetry)).collect();
        entries.extend(mirrored);
    }
    Ok(Matrix { size, is_complex: field == Field::Complex, is_dense, entries })
}

fn choice<T: Copy>(scanner: &mut Scanner<'_>, choices: &[(&str, T)]) -> Result<T> {
    let word = scanner.word();
    let found = choices.iter().find(|(name, _)| word.eq_ignore_ascii_case(name.as_bytes()));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<&str> = choices.iter().map(|&(name, _)| name).collect();
        scanner.unexpected(&format!("one of `{}`", names.join("`, `")), word)
    })
}

fn skip_comments(scanner: &mut Scanner<'_>) {
    while scanner.rest().trim_ascii_start().starts_with(b"%") {
        scanner.word();
        scanner.line();
    }
}

fn start_entry(scanner: &mut Scanner<'_>) {
    skip_comments(scanner);
    scanner.start_row();
}

/// No memory is reserved up front, so a corrupt `count` cannot cause a large allocation.
fn read_coordinates(
    scanner: &mut Scanner<'_>,
    size: [usize; 2],
    count: usize,
    field: Field,
    symmetry: Symmetry,
) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let mut starts = Vec::new();
    for done in 0..count {
        start_entry(scanner);
        if scanner.rest().is_empty() {
            return Err(scanner.error(format!("the data ends after {done} of {count} entries")));
        }
        let mut index = |what: &str, len: usize| match scanner.integer::<usize>(what)? {
            index if (1..=len).contains(&index) => Ok(index as u32 - 1),
            index => Err(scanner.error(format!("{index} is not {what} from 1 to {len}"))),
        };
        let row = index("a row", size[0])?;
        let column = index("a column", size[1])?;
        let value = read_value(scanner, field)?;
        scanner.end_row()?;
        if symmetry == Symmetry::Skew && row == column && value != [0.0; 2] {
            return Err(scanner.error("a skew-symmetric matrix has only zeros on its diagonal"));
        }
        starts.extend((symmetry != Symmetry::General).then_some(scanner.item_start()));
        entries.push(Entry { row, column, value });
    }
    match repeated_mirror(&entries[..starts.len()]) {
        Some(index) => {
            Err(scanner.error_at(starts[index], "this entry's mirror image is listed too, so it is `general`"))
        }
        None => Ok(entries),
    }
}

/// An entry above the diagonal that is also listed below it. Mirroring both would double them.
fn repeated_mirror(entries: &[Entry]) -> Option<usize> {
    entries.iter().find(|entry| entry.row < entry.column)?;
    let below = entries.iter().filter(|entry| entry.row > entry.column).map(|entry| (entry.row, entry.column));
    let below: std::collections::HashSet<_> = below.collect();
    entries.iter().position(|entry| below.contains(&(entry.column, entry.row)))
}

/// Column by column. With a symmetry, only what is on or below the diagonal is listed.
fn read_array(scanner: &mut Scanner<'_>, size: [usize; 2], field: Field, symmetry: Symmetry) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    let columns = if size[0] == 0 { 0 } else { size[1] as u32 };
    for column in 0..columns {
        let first = if symmetry == Symmetry::General { 0 } else { column + u32::from(symmetry == Symmetry::Skew) };
        for row in first..size[0] as u32 {
            start_entry(scanner);
            entries.push(Entry { row, column, value: read_value(scanner, field)? });
            scanner.end_row()?;
        }
    }
    Ok(entries)
}

fn read_value(scanner: &mut Scanner<'_>, field: Field) -> Result<[f64; 2]> {
    Ok(match field {
        Field::Pattern => [1.0, 0.0],
        Field::Real => [scanner.float("a value")?, 0.0],
        Field::Complex => [scanner.float("a real part")?, scanner.float("an imaginary part")?],
        Field::Integer => match scanner.integer::<i128>("an integer")? {
            value if value as f64 as i128 == value => [value as f64, 0.0],
            value => return Err(scanner.error(format!("{value} has more than the 53 bits that an entry keeps"))),
        },
    })
}

impl Entry {
    fn mirrored(&self, symmetry: Symmetry) -> Entry {
        let [re, im] = self.value;
        let value = match symmetry {
            Symmetry::Skew => [-re, -im],
            Symmetry::Hermitian => [re, -im],
            Symmetry::General | Symmetry::Symmetric => [re, im],
        };
        Entry { row: self.column, column: self.row, value }
    }
}

impl Matrix {
    /// A 2-D array of numbers, or a 1-D array of a single column. A vector takes a row, or a run of a single column.
    pub fn array(&self, ty: &Type) -> Result<Buffer> {
        let (parts, per_number) = self.parts(ty)?;
        let [rows, columns] = self.size;
        let numbers = parts.len() / per_number;
        let shape = match columns {
            _ if columns == numbers => vec![rows],
            _ if numbers == 1 => vec![rows, columns],
            1 if rows % numbers == 0 => vec![rows / numbers],
            _ => {
                let message = format!("a matrix of {rows} by {columns} does not hold `{ty}` elements");
                return Err(refuse(message, format!("it needs {numbers} columns, or one; or make `type` a number")));
            }
        };
        if !self.is_dense && rows * columns > MAX_IMPLIED + self.entries.len() {
            let message = format!("as an array, this matrix of {rows} by {columns} has over {MAX_IMPLIED} zeros");
            return Err(refuse(message, "make `type` a sparse matrix, such as `Sparse<f64>`"));
        }
        let mut sums = reserve(rows * columns * per_number)?;
        sums.resize(rows * columns * per_number, 0.0);
        for entry in &self.entries {
            let at = (entry.row as usize * columns + entry.column as usize) * per_number;
            sums[at..at + per_number].iter_mut().zip(entry.value).for_each(|(sum, part)| *sum += part);
        }
        convert(&sums, ty, &parts, &shape)
    }

    /// The entries as elements of `ty`. If that is a square matrix, each is a block of the file's numbers.
    pub fn triplets(mut self, ty: &Type) -> Result<Triplets> {
        let (parts, per_number) = self.parts(ty)?;
        let side = (parts.len() / per_number).isqrt();
        let [rows, columns] = self.size;
        if side * side * per_number != parts.len() || rows % side != 0 || columns % side != 0 {
            let message = format!("a matrix of {rows} by {columns} cannot be cut into blocks of `{ty}`");
            return Err(refuse(message, "make its entries numbers, as in `Sparse<f64>`"));
        } else if rows.max(columns) > MAX_IMPLIED + self.entries.len() {
            let message = format!("a matrix of {rows} by {columns} has over {MAX_IMPLIED} empty rows or columns");
            return Err(refuse(message, "check the size that follows the file's header"));
        }
        if self.is_dense {
            self.entries.retain(|entry| entry.value != [0.0; 2]);
        }
        let block_of = |entry: &Entry| [entry.row, entry.column].map(|index| (index / side as u32) as i32);
        self.entries.sort_by_key(block_of);
        let blocks = self.entries.chunk_by(|a, b| block_of(a) == block_of(b));
        let numbers = blocks.clone().count() * side * side;
        if numbers > MAX_IMPLIED + MAX_FILL * self.entries.len() {
            let message = format!("in blocks of `{ty}`, this matrix has over {MAX_IMPLIED} zeros");
            return Err(refuse(message, "make its entries numbers, as in `Sparse<f64>`"));
        }
        let mut places = Vec::new();
        let mut sums = reserve(numbers * per_number)?;
        for block in blocks {
            let start = sums.len();
            sums.resize(start + parts.len(), 0.0);
            for entry in block {
                let at = start + (entry.row as usize % side * side + entry.column as usize % side) * per_number;
                sums[at..at + per_number].iter_mut().zip(entry.value).for_each(|(sum, part)| *sum += part);
            }
            places.push(block_of(&block[0]));
        }
        Ok(Triplets {
            size: self.size.map(|len| len / side),
            rows: places.iter().map(|place| place[0]).collect(),
            columns: places.iter().map(|place| place[1]).collect(),
            values: convert(&sums, ty, &parts, &[places.len()])?,
        })
    }

    /// The scalars of an element, and how many of them make one of the file's numbers.
    fn parts(&self, ty: &Type) -> Result<(Vec<Column>, usize)> {
        let parts = columns("", ty);
        let is_complex = matches!(ty, Type::Complex(_));
        if parts.is_empty() {
            Err(refuse(format!("a matrix's numbers do not convert to `{ty}`"), "make `type` a number"))
        } else if self.is_complex && !is_complex {
            Err(refuse(format!("its numbers are complex, and `{ty}` is not"), "read them as `Complex<f64>`"))
        } else {
            Ok((parts, if is_complex { 2 } else { 1 }))
        }
    }
}

fn convert(numbers: &[f64], ty: &Type, parts: &[Column], shape: &[usize]) -> Result<Buffer> {
    let mut buffer = Buffer::zeros(ty.clone(), shape)?;
    for (element, numbers) in buffer.bytes_mut().chunks_exact_mut(ty.size()).zip(numbers.chunks_exact(parts.len())) {
        for (part, number) in parts.iter().zip(numbers) {
            let bits = fit_scalar(Scalar::F64, number.to_bits(), part.scalar, Fit::Stored)?;
            part.scalar.write(bits, &mut element[part.offset..]);
        }
    }
    buffer.check_variants().map(|()| buffer)
}
