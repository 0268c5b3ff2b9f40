//! The `[tensors]` table.

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::syntax::{Fault, Node, Source, unknown};
use crate::memory;
use crate::npy::{self, Array, Dtype};

/// With `.npy` after it, a name must fit every file system's limit.
const MAX_NAME_LEN: usize = 200;

/// What a job says about one tensor.
pub struct Declaration {
    pub name: String,
    pub output: bool,
    pub(super) dtype: Dtype,
    pub(super) shape: Vec<usize>,
    /// The tasks that are to write to this tensor and have not yet succeeded.
    pub(super) writes_left: Arc<AtomicU64>,
}

impl Declaration {
    /// Whether every task that writes to this tensor has succeeded.
    pub fn is_complete(&self) -> bool {
        self.writes_left.load(Ordering::Relaxed) == 0
    }
}

#[derive(Default)]
pub struct Tensors {
    list: Vec<Declaration>,
    by_name: HashMap<String, usize>,
}

impl Tensors {
    /// Reads the table, and appends each tensor's first contents to `arrays`.
    pub fn load(
        table: Option<&Node>,
        source: &Source,
        arrays: &mut Vec<Array>,
    ) -> Result<Self, Fault> {
        let (mut tensors, mut total_bytes) = (Self::default(), 0);
        for member in table.map_or(Ok(&[][..]), Node::members)? {
            let name = &member.key;
            if !is_name(name) {
                return Err(member.key_span.fault(format_args!(
                    "{name:?} cannot name a tensor: use up to {MAX_NAME_LEN} letters, digits and `_`, \
                     with `-` or `.` between them"
                )));
            }
            let (declaration, array) = load(name, &member.node, source).map_err(|fault| {
                fault
                    .span
                    .fault(format_args!("tensor `{name}`: {}", fault.cause))
            })?;
            total_bytes += array.bytes().len() as u64;
            memory::check(format_args!("the tensors up to `{name}`"), total_bytes)
                .map_err(|cause| member.key_span.fault(cause))?;
            tensors.by_name.insert(name.clone(), tensors.list.len());
            tensors.list.push(declaration);
            arrays.push(array);
        }
        Ok(tensors)
    }

    pub fn find(&self, name: &str) -> Result<usize, String> {
        let names = self.list.iter().map(|tensor| tensor.name.as_str());
        self.by_name
            .get(name)
            .copied()
            .ok_or_else(|| unknown("tensor", name, names))
    }
}

impl Deref for Tensors {
    type Target = [Declaration];

    fn deref(&self) -> &[Declaration] {
        &self.list
    }
}

/// An output's name becomes a file's, so it must not be able to leave the output folder.
fn is_name(name: &str) -> bool {
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || c == '_');
    name.len() <= MAX_NAME_LEN && name.split(['-', '.']).all(is_word)
}

fn load(name: &str, node: &Node, source: &Source) -> Result<(Declaration, Array), Fault> {
    let [file, shape, dtype, output] = node.fields(["file", "shape", "dtype", "output"])?;
    let output = output.map_or(Ok(false), Node::boolean)?;
    let parse_shape = |node: &Node| {
        node.items()
            .iter()
            .map(Node::count)
            .collect::<Result<Vec<_>, _>>()
    };
    let parse_dtype = |node: &Node| {
        node.text()?
            .parse::<Dtype>()
            .map_err(|cause| node.fault(cause))
    };

    let path = file
        .map(Node::text)
        .transpose()?
        .map(|file| source.resolve(file));
    let array = match (file.zip(path.as_ref()), shape, dtype) {
        (Some((file, path)), ..) => {
            let array = npy::read(path).map_err(|cause| file.fault(cause))?;
            let differs = |node: &Node| {
                node.fault(format_args!(
                    "{} holds {}{:?}",
                    path.display(),
                    array.dtype(),
                    array.shape()
                ))
            };
            if let Some(node) = shape
                && parse_shape(node)? != array.shape()
            {
                return Err(differs(node));
            }
            if let Some(node) = dtype
                && parse_dtype(node)? != array.dtype()
            {
                return Err(differs(node));
            }
            array
        }
        (None, Some(shape), Some(dtype)) => Array::zeros(parse_dtype(dtype)?, &parse_shape(shape)?)
            .map_err(|cause| shape.fault(cause))?,
        _ => return Err(node.fault("give either `file`, or both `shape` and `dtype`")),
    };
    let declaration = Declaration {
        name: name.into(),
        output,
        dtype: array.dtype(),
        shape: array.shape().into(),
        writes_left: Arc::default(),
    };
    Ok((declaration, array))
}
