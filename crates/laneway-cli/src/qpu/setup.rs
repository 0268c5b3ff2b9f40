//! The buffers and uniforms that a program is run with.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use laneway_npy::{Array, Dtype};
use laneway_qpu::emu::{Buffer, Emulator, QPUS};

use crate::exit::Usage;
use crate::files::Files;

/// The uniform that stands for a launch's index.
const QPU: &str = "qpu";

#[derive(clap::Args)]
pub struct SetupArgs {
    /// How many copies of the program to start
    #[arg(long, value_name = "N", default_value_t = 1)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=QPUS as i64))]
    pub qpus: u32,

    /// A buffer: NAME=FILE.npy, or zeros as NAME=DTYPE[SHAPE], such as out=f32[4,16]
    #[arg(long = "buffer", value_name = "NAME=CONTENTS", value_parser = named_contents)]
    buffers: Vec<(String, Contents)>,

    /// Integers, floats, buffers' names and `qpu`, the copy's index; also sums such as out+64*qpu
    #[arg(long, value_name = "VALUE,...", value_delimiter = ',')]
    #[arg(allow_hyphen_values = true)]
    uniforms: Vec<String>,
}

#[derive(Clone)]
enum Contents {
    File(PathBuf),
    Zeros(Dtype, Vec<usize>),
}

/// The command line's arrays, and their copies in GPU memory.
pub struct Buffers(Vec<(String, Array, Buffer)>);

impl SetupArgs {
    pub fn upload(&self, files: &mut Files, emulator: &mut Emulator) -> Result<Buffers> {
        let mut buffers = Buffers(Vec::new());
        for (name, contents) in &self.buffers {
            if buffers.find(name).is_some() {
                bail!(Usage(format!("two buffers are named `{name}`")));
            }
            let array = match contents {
                Contents::File(path) => files.array(Some(name), path)?,
                Contents::Zeros(dtype, shape) => Array::zeros(*dtype, shape)?,
            };
            let buffer = emulator.upload(words(&array, name)?);
            let buffer = buffer.with_context(|| format!("buffer `{name}`"))?;
            buffers.0.push((name.clone(), array, buffer));
        }
        Ok(buffers)
    }

    /// The uniforms of each copy.
    pub fn uniforms(&self, buffers: &Buffers) -> Result<Vec<Vec<u32>>> {
        let of_copy = |qpu| {
            let texts = self.uniforms.iter().map(|text| text.trim());
            let given = texts.filter(|text| !text.is_empty() || self.uniforms.len() > 1);
            given.map(|text| uniform(text, qpu, buffers)).collect()
        };
        (0..self.qpus).map(of_copy).collect()
    }
}

impl Buffers {
    fn find(&self, name: &str) -> Option<&(String, Array, Buffer)> {
        self.0.iter().find(|(known, ..)| known == name)
    }

    /// Fails unless there is a buffer of this name.
    pub fn expect(&self, name: &str) -> Result<()> {
        let missing = || Usage(format!("no --buffer is named `{name}`"));
        Ok(self.find(name).map(drop).ok_or_else(missing)?)
    }

    /// Brings every array up to date with GPU memory.
    pub fn download(&mut self, emulator: &Emulator) {
        for (_, array, buffer) in &mut self.0 {
            let found = emulator.read_at(buffer.address(), array.bytes_mut());
            assert!(found, "the buffer was made from this array");
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &(String, Array, Buffer)> {
        self.0.iter()
    }

    pub fn array(&self, name: &str) -> Option<&Array> {
        self.find(name).map(|(_, array, _)| array)
    }
}

/// An array's elements as a QPU sees them.
pub fn words<'a>(array: &'a Array, name: &str) -> Result<&'a [u32]> {
    let dtype = array.dtype();
    if dtype.size() != 4 {
        bail!("`{name}` holds {dtype}, and a QPU works on words: make it f32, i32 or u32");
    }
    Ok(bytemuck::cast_slice(array.bytes()))
}

/// Splits `NAME=REST`.
pub fn named(text: &str) -> Result<(String, &str), String> {
    let (name, rest) = text.split_once('=').ok_or("expected NAME=...")?;
    let (name, rest) = (name.trim(), rest.trim());
    let is_name = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_');
    match (is_name, name, rest) {
        (false, ..) => Err(format!("`{name}` is not a name of letters, digits and _")),
        (_, QPU, _) => Err(format!("`{QPU}` is the uniform for a copy's index")),
        (.., "") => Err("nothing follows the `=`".into()),
        _ => Ok((name.to_owned(), rest)),
    }
}

pub fn named_file(text: &str) -> Result<(String, PathBuf), String> {
    named(text).map(|(name, path)| (name, path.into()))
}

fn named_contents(text: &str) -> Result<(String, Contents), String> {
    let (name, rest) = named(text)?;
    let Some((dtype, shape)) = rest.strip_suffix(']').and_then(|rest| rest.split_once('[')) else {
        return Ok((name, Contents::File(rest.into())));
    };
    let dtype = dtype.trim().parse().map_err(|error| format!("{error}"))?;
    let sizes = shape.split([',', 'x']).map(str::trim);
    let shape = sizes
        .filter(|size| !size.is_empty())
        .map(|size| size.parse().map_err(|_| format!("`{size}` is not a size")));
    let shape = shape.collect::<Result<_, _>>()?;
    Ok((name, Contents::Zeros(dtype, shape)))
}

fn uniform(text: &str, qpu: u32, buffers: &Buffers) -> Result<u32> {
    let factor = |factor: &str| match buffers.find(factor.trim()) {
        Some((.., buffer)) => Some(buffer.address()),
        None if factor.trim() == QPU => Some(qpu),
        None => integer(factor.trim()),
    };
    let term = |term: &str| {
        let mut factors = term.split('*');
        factors.try_fold(1u32, |all, next| Some(all.wrapping_mul(factor(next)?)))
    };
    let mut terms = text.strip_prefix('+').unwrap_or(text).split('+');
    let sum = terms.try_fold(0u32, |all, next| Some(all.wrapping_add(term(next)?)));
    let value = sum.or(float(text)).ok_or_else(|| {
        Usage(format!(
            "uniform `{text}` is not a 32-bit integer, a float, a --buffer's name or `{QPU}`"
        ))
    });
    Ok(value?)
}

pub fn float(text: &str) -> Option<u32> {
    // Digits alone are an integer that does not fit, and not a float.
    let float = text.parse().ok().filter(|_| text.parse::<i128>().is_err());
    float.map(f32::to_bits)
}

pub fn integer(text: &str) -> Option<u32> {
    let (sign, digits) = text.strip_prefix('-').map_or((1, text), |rest| (-1, rest));
    let magnitude = match digits.strip_prefix("0x").or(digits.strip_prefix("0X")) {
        Some(hex) => u32::from_str_radix(hex, 16).ok()?,
        None => digits.parse().ok()?,
    };
    let value = sign * i64::from(magnitude);
    (value >= i32::MIN.into()).then_some(value as u32)
}
