//! The rules of `docs/trace-format.md`, applied to each element by itself.

use std::collections::{BTreeMap, HashMap};

use super::program::Program;
use crate::AccessMode::{self, *};
use crate::analysis::EdgeKind;

/// By producer, consumer and tensor.
pub type Edges = BTreeMap<(u32, u32, u32), EdgeKind>;

#[derive(Default)]
struct Element {
    writers: Vec<u32>,
    readers: Vec<u32>,
    group: Option<(AccessMode, Vec<u32>)>,
}

pub fn edges(program: &Program) -> Edges {
    let mut elements = HashMap::<_, Element>::new();
    let mut edges = Edges::new();
    for (task, accesses) in (0..).zip(&program.tasks) {
        for &(tensor, mode, ref region) in accesses {
            let shape = &program.shapes[tensor as usize];
            let mut offsets = vec![0];
            for (axis, &len) in shape.iter().enumerate() {
                let (start, end) = region.get(axis).copied().unwrap_or((0, len));
                offsets = offsets
                    .iter()
                    .flat_map(|at| (start..end).map(move |i| at * len + i))
                    .collect();
            }
            for offset in offsets {
                let element = elements.entry((tensor, offset)).or_default();
                if let Some((_, members)) = element.group.take_if(|group| group.0 != mode) {
                    *element = Element {
                        writers: members,
                        ..Element::default()
                    };
                }
                let mut follow = |earlier: &[u32], kind: EdgeKind| {
                    for &from in earlier.iter().filter(|&&from| from != task) {
                        let known = edges.entry((from, task, tensor)).or_insert(kind);
                        *known = kind.min(*known);
                    }
                };
                let overwrites = mode == Write;
                follow(
                    &element.writers,
                    if overwrites {
                        EdgeKind::WriteAfterWrite
                    } else {
                        EdgeKind::ReadAfterWrite
                    },
                );
                if mode != Read {
                    follow(&element.readers, EdgeKind::WriteAfterRead);
                }
                match mode {
                    Read => element.readers.push(task),
                    Write | Update => {
                        *element = Element {
                            writers: vec![task],
                            ..Element::default()
                        }
                    }
                    _ => element.group.get_or_insert((mode, Vec::new())).1.push(task),
                }
            }
        }
    }
    edges
}
