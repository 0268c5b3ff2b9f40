//! Finding a cycle, and naming its tasks.

use super::nodes::Nodes;
use crate::task::KernelNames;
use crate::{Error, ErrorKind, TaskName};

/// A longer cycle is shown by its two ends.
const MOST_NAMED: usize = 16;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unseen,
    OnPath,
    Clear,
}

pub(super) fn check(graph: &Nodes, kernels: &KernelNames) -> Result<(), Error> {
    let Some(cycle) = find(graph) else {
        return Ok(());
    };
    let name = |&task: &u32| {
        let name = TaskName {
            within: Vec::new(),
            kernel: kernels.get(graph.kernel(task)),
            token: task.into(),
            label: graph.label(task),
        };
        name.to_string()
    };
    let (head, rest) = cycle.split_at(cycle.len().min(MOST_NAMED / 2));
    let (middle, tail) = rest.split_at(rest.len().saturating_sub(MOST_NAMED / 2));
    let mut path: Vec<_> = head.iter().map(name).collect();
    path.extend((!middle.is_empty()).then(|| format!("{} more", middle.len())));
    path.extend(tail.iter().map(name));
    let message = format!(
        "the graph has a cycle: {} -> task {}",
        path.join(" -> "),
        cycle[0]
    );
    Err(Error::new(ErrorKind::Cycle, message))
}

/// Depth first, with the path on the heap, since a chain may be millions of tasks long.
fn find(graph: &Nodes) -> Option<Vec<u32>> {
    let mut marks = vec![Mark::Unseen; graph.nodes.len()];
    let mut path = Vec::new();
    for start in 0..graph.nodes.len() as u32 {
        let mut next = Some(start);
        loop {
            if let Some(task) = next {
                match marks[task as usize] {
                    Mark::Clear => {}
                    Mark::OnPath => {
                        let tasks = path.iter().map(|&(task, _)| task);
                        return Some(tasks.skip_while(|&earlier| earlier != task).collect());
                    }
                    Mark::Unseen => {
                        marks[task as usize] = Mark::OnPath;
                        path.push((task, graph.edges_from(task)));
                    }
                }
            }
            let Some((task, edges)) = path.last_mut() else {
                break;
            };
            next = edges.next().map(|edge| edge.to());
            if next.is_none() {
                marks[*task as usize] = Mark::Clear;
                path.pop();
            }
        }
    }
    None
}
