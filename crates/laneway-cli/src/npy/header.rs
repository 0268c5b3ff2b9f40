//! The start of a `.npy` file: magic, version, and a Python dictionary that describes the data.

use std::io::Read;

use anyhow::{Context, Result, anyhow, bail, ensure};

use super::Dtype;

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses headers over 10,000 bytes unless told otherwise.
const MAX_TEXT_LEN: u32 = 1 << 20;
/// NumPy's own limit.
const MAX_AXES: usize = 64;
const HOST_ORDER: char = if cfg!(target_endian = "big") {
    '>'
} else {
    '<'
};

/// What becomes of a file of NumPy's default integers.
#[derive(Clone, Copy, PartialEq)]
pub enum Int64 {
    Refused,
    AsF64,
}

pub struct Header {
    pub dtype: Dtype,
    /// Whether the file has `int64` elements, which take the place of `f64` ones.
    pub is_int64: bool,
    pub shape: Vec<usize>,
    pub fortran_order: bool,
    pub foreign_byte_order: bool,
    /// The offset of the first element.
    pub len: u64,
}

impl Header {
    pub fn read(input: &mut impl Read, int64: Int64) -> Result<Self> {
        let mut bytes = Vec::new();
        input.take(8).read_to_end(&mut bytes)?;
        ensure!(!bytes.is_empty(), "the file is empty");
        ensure!(
            !bytes.starts_with(b"PK"),
            "this is a .npz archive; unzip it, or save each array with numpy.save"
        );
        ensure!(
            bytes.starts_with(MAGIC) || MAGIC.starts_with(&bytes),
            "not a .npy file: it does not start with \\x93NUMPY; write it with numpy.save"
        );
        let mut read_to = |bytes: &mut Vec<u8>, end: usize| {
            input.take((end - bytes.len()) as u64).read_to_end(bytes)?;
            let at = bytes.len();
            ensure!(
                at == end,
                "the file is cut short at byte {at}, in its header"
            );
            Ok(())
        };
        read_to(&mut bytes, 8)?;
        let text_start = match (bytes[6], bytes[7]) {
            (1, 0) => 10,
            (2 | 3, 0) => 12,
            (major, minor) => bail!("unknown .npy version {major}.{minor}; 1.0 to 3.0 are known"),
        };
        read_to(&mut bytes, text_start)?;
        let text_len = bytes[8..]
            .iter()
            .rfold(0, |len, &b| len << 8 | u32::from(b));
        ensure!(
            text_len <= MAX_TEXT_LEN,
            "byte 8: a header of {text_len} bytes is over the limit of {MAX_TEXT_LEN}"
        );
        read_to(&mut bytes, text_start + text_len as usize)?;
        Cursor {
            bytes: &bytes,
            at: text_start,
        }
        .dictionary(int64)
    }
}

/// The header that `numpy.save` writes for an array in C order.
pub fn encode(dtype: Dtype, shape: &[usize]) -> Vec<u8> {
    let lens: Vec<_> = shape.iter().map(usize::to_string).collect();
    let text = format!(
        "{{'descr': '{HOST_ORDER}{}', 'fortran_order': False, 'shape': ({}{}), }}",
        dtype.code(),
        lens.join(", "),
        if lens.len() == 1 { "," } else { "" },
    );
    // The data starts at a multiple of 64 bytes.
    let width = (10 + text.len() + 1).next_multiple_of(64) - 10 - 1;
    let text = format!("{text:width$}\n");
    let len = u16::try_from(text.len()).expect("64 axes fit a version 1 header");
    [MAGIC, &[1, 0], &len.to_le_bytes(), text.as_bytes()].concat()
}

/// Parses the small, flat part of Python's syntax that describes an array of numbers.
struct Cursor<'a> {
    bytes: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    fn dictionary(mut self, int64: Int64) -> Result<Header> {
        let (mut descr, mut fortran_order, mut shape) = (None, None, None);
        self.expect("{")?;
        self.items("}", |cursor| {
            let key = cursor.string()?;
            cursor.expect(":")?;
            match key {
                "descr" => descr = Some(cursor.descr(int64)?),
                "fortran_order" => fortran_order = Some(cursor.boolean()?),
                "shape" => shape = Some(cursor.shape()?),
                _ => bail!("byte {}: unknown key {key:?} in the header", cursor.at),
            }
            Ok(())
        })?;
        let (dtype, is_int64, foreign_byte_order) = descr.context("the header has no 'descr'")?;
        Ok(Header {
            dtype,
            is_int64,
            shape: shape.context("the header has no 'shape'")?,
            fortran_order: fortran_order.context("the header has no 'fortran_order'")?,
            foreign_byte_order,
            len: self.bytes.len() as u64,
        })
    }

    fn descr(&mut self, int64: Int64) -> Result<(Dtype, bool, bool)> {
        ensure!(
            !self.eat("["),
            "it holds a structured array; save one field of it"
        );
        let descr = self.string()?;
        let code = descr.trim_start_matches(['<', '>', '=', '|']);
        let is_int64 = code == "i8" && int64 == Int64::AsF64;
        let dtype = Dtype::from_code(code).or(is_int64.then_some(Dtype::F64)).with_context(|| {
            let wide = if int64 == Int64::AsF64 { ", int64" } else { "" };
            format!(
                "it holds {} ({descr:?}), and the types are float32, float64, int32{wide} and uint32; \
                 convert it with .astype()",
                numpy_name(code)
            )
        })?;
        Ok((
            dtype,
            is_int64,
            descr.starts_with(['<', '>']) && !descr.starts_with(HOST_ORDER),
        ))
    }

    fn shape(&mut self) -> Result<Vec<usize>> {
        let mut shape = Vec::new();
        self.expect("(")?;
        self.items(")", |cursor| {
            ensure!(shape.len() < MAX_AXES, "the shape has over {MAX_AXES} axes");
            let len = cursor.take_while(|b| b.is_ascii_digit()).parse();
            shape.push(len.map_err(|_| cursor.expected("an axis length that fits in memory"))?);
            cursor.eat("L"); // Python 2's long integers
            Ok(())
        })?;
        Ok(shape)
    }

    fn boolean(&mut self) -> Result<bool> {
        match () {
            () if self.eat("True") => Ok(true),
            () if self.eat("False") => Ok(false),
            () => Err(self.expected("True or False")),
        }
    }

    fn string(&mut self) -> Result<&'a str> {
        let quote = if self.eat("\"") {
            "\""
        } else {
            self.expect("'")?;
            "'"
        };
        let text = self.take_while(|b| b.is_ascii() && b != quote.as_bytes()[0]);
        self.expect(quote)?;
        Ok(text)
    }

    /// Items between commas, up to `close`, with or without a last comma.
    fn items(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn take_while(&mut self, keep: impl Fn(u8) -> bool) -> &'a str {
        let rest = &self.bytes[self.at..];
        let len = rest.iter().take_while(|&&b| keep(b)).count();
        self.at += len;
        str::from_utf8(&rest[..len]).unwrap_or_default()
    }

    /// Skips spaces, then `token` if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        self.take_while(|b| b.is_ascii_whitespace());
        let found = self.bytes[self.at..].starts_with(token.as_bytes());
        if found {
            self.at += token.len();
        }
        found
    }

    fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{token}`")))
        }
    }

    fn expected(&self, what: &str) -> anyhow::Error {
        anyhow!("byte {}: the header is damaged: expected {what}", self.at)
    }
}

/// What NumPy's users call a type code.
fn numpy_name(code: &str) -> String {
    let (kind, bytes) = code.split_at(code.len().min(1));
    let bits = bytes.parse::<u8>().map_or(0, |bytes| u32::from(bytes) * 8);
    match kind {
        "f" => format!("float{bits}"),
        "i" => format!("int{bits}"),
        "u" => format!("uint{bits}"),
        "c" => format!("complex{bits}"),
        "b" => "bool".into(),
        "O" => "Python objects".into(),
        "U" | "S" => "text".into(),
        _ => "an unknown type".into(),
    }
}
