//! Reading the numbers of a Gmsh file, with one interface for text and binary.

use weft_kernels::Scalar;

use crate::error::Result;
use crate::io::read::scanner::Scanner;

pub(super) struct Input<'a> {
    pub scanner: Scanner<'a>,
    /// Whether it is of version 4.1, rather than 2.2.
    pub has_blocks: bool,
    is_big_endian: bool,
    /// The type of counts and of the tags of nodes and elements.
    size_type: Scalar,
}

impl<'a> Input<'a> {
    pub fn new(bytes: &'a [u8]) -> Result<Input<'a>> {
        let scanner = Scanner::new(bytes, "Gmsh 4.1 or 2.2")?;
        Ok(Input { scanner, has_blocks: false, is_big_endian: false, size_type: Scalar::I32 })
    }

    /// The contents of `$MeshFormat`.
    pub fn read_format(&mut self) -> Result<()> {
        let scanner = &mut self.scanner;
        let version = scanner.float("the version")?;
        self.has_blocks = version == 4.1;
        if !self.has_blocks && !(2.0..3.0).contains(&version) {
            return Err(scanner.error(format!("version {version} of the format cannot be read")));
        }
        let is_binary = scanner.integer::<u8>("0 for text or 1 for binary")? != 0;
        self.size_type = match (scanner.integer::<u8>("the size of a number")?, self.has_blocks) {
            (8, true) => Scalar::U64,
            (4, true) => Scalar::U32,
            (size, _) if size == 8 || !is_binary => Scalar::I32,
            (size, _) => return Err(scanner.error(format!("numbers of {size} bytes cannot be read"))),
        };
        scanner.is_binary = is_binary;
        if is_binary {
            scanner.line();
            self.is_big_endian = match scanner.take(4, "the byte order")? {
                [1, 0, 0, 0] => false,
                [0, 0, 0, 1] => true,
                _ => return Err(scanner.error("expected the number 1 in binary")),
            };
        }
        Ok(())
    }

    /// Skips the rest of a line of text, after which binary data may start.
    pub fn start_data(&mut self) {
        if self.scanner.is_binary {
            self.scanner.line();
        }
    }

    /// Reads numbers that make up one line in a text file.
    pub fn row<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.scanner.is_binary {
            return read(self);
        }
        self.scanner.start_row();
        let value = read(self)?;
        self.scanner.end_row().map(|()| value)
    }

    pub fn int(&mut self, what: &str) -> Result<i32> {
        match self.scanner.is_binary {
            true => Ok(self.scanner.bits(Scalar::I32, self.is_big_endian, what)? as i32),
            false => self.scanner.integer(what),
        }
    }

    /// A count or a tag that is an `int` in either version.
    pub fn short_size(&mut self, what: &str) -> Result<usize> {
        self.unsigned(Scalar::I32, what)
    }

    pub fn size(&mut self, what: &str) -> Result<usize> {
        self.unsigned(self.size_type, what)
    }

    fn unsigned(&mut self, scalar: Scalar, what: &str) -> Result<usize> {
        if !self.scanner.is_binary {
            return self.scanner.integer(what);
        }
        let value = scalar.to_integer(self.scanner.bits(scalar, self.is_big_endian, what)?);
        value.try_into().map_err(|_| self.scanner.error(format!("expected {what}, found {value}")))
    }

    pub fn dimension(&mut self) -> Result<usize> {
        match self.short_size("a dimension")? {
            dimension @ ..=3 => Ok(dimension),
            other => Err(self.scanner.error(format!("expected a dimension, found {other}"))),
        }
    }

    pub fn float(&mut self, what: &str) -> Result<f64> {
        match self.scanner.is_binary {
            true => self.scanner.bits(Scalar::F64, self.is_big_endian, what).map(f64::from_bits),
            false => self.scanner.float(what),
        }
    }

    pub fn skip_floats(&mut self, count: usize, what: &str) -> Result<()> {
        (0..count).try_for_each(|_| self.float(what).map(drop))
    }

    /// A count, and then as many tags.
    pub fn tags(&mut self, what: &str) -> Result<Vec<i32>> {
        (0..self.size("a number of tags")?).map(|_| self.int(what)).collect()
    }

    /// A name in quotes, which is the rest of a line of text or the next line.
    pub fn name(&mut self) -> Result<String> {
        self.scanner.start_row();
        let line = self.scanner.clone().line();
        while !self.scanner.word().is_empty() {}
        self.scanner.end_row()?;
        match line {
            [] => Err(self.scanner.unexpected("a name", line)),
            [b'"', name @ .., b'"'] | name => Ok(String::from_utf8_lossy(name).into_owned()),
        }
    }
}
