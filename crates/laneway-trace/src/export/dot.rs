//! The task graph for Graphviz.

use std::collections::HashSet;
use std::io::{self, Write};

use crate::Analysis;
use crate::analysis::{EdgeKind, Outcome, Shape};
use crate::text::Printable;

/// Pale enough for black text.
const FILLS: [&str; 8] = [
    "#cfe3f7", "#fde0bd", "#cdeccb", "#e4d6f2", "#fbf1b8", "#c9eeec", "#f7d4e4", "#e2ddd3",
];
const CRITICAL: &str = r##"color="#c62828" penwidth=2"##;

/// Writes the graph in DOT: tasks coloured by kernel, edges labelled by tensor, and the critical
/// path in red. Only read-after-write and explicit edges are solid.
///
/// # Errors
///
/// Those of `out`. If dependencies were not captured, it fails before it writes anything.
pub fn dot(analysis: &Analysis<'_>, mut out: impl Write) -> io::Result<()> {
    super::require_dependencies(analysis)?;
    let path = analysis
        .critical_path()
        .map(|path| path.tasks)
        .unwrap_or_default();
    let critical_tasks: HashSet<_> = path.iter().collect();
    let critical_edges: HashSet<_> = path.windows(2).collect();

    writeln!(out, "digraph tasks {{")?;
    writeln!(
        out,
        r#"  node [shape=box style="rounded,filled" fontname=Helvetica];"#
    )?;
    writeln!(out, "  edge [fontname=Helvetica fontsize=10];")?;
    for task in analysis.tasks() {
        let token = task.token();
        write!(out, r#"  {token} [label="{}"#, escape(&task.kernel_names()))?;
        if let Some(label) = task.label() {
            write!(out, r"\n{}", escape(label))?;
        }
        if let Some(pass) = analysis.passes().of(task.index()) {
            write!(out, r"\nin {}", escape(&pass.title(analysis)))?;
        }
        write!(out, r"\ntask {token}")?;
        match task.outcome() {
            Outcome::Done => match task.shape() {
                None => write!(out, ", {}", task.duration())?,
                Some(Shape::Loop { work, .. }) => write!(out, ", a loop of {work}")?,
                Some(Shape::Future { work, outside }) => {
                    write!(out, ", {work} and {outside} outside")?;
                }
            },
            Outcome::Failed(_) => write!(out, ", failed")?,
            Outcome::Cancelled => write!(out, ", cancelled")?,
            Outcome::Unrecorded => {}
        }
        let kernel = task
            .kernel_ids()
            .into_iter()
            .find(|&id| id != -1)
            .unwrap_or(0);
        write!(
            out,
            r#"" fillcolor="{}""#,
            FILLS[kernel as u32 as usize % FILLS.len()]
        )?;
        if critical_tasks.contains(&token) {
            write!(out, " {CRITICAL}")?;
        }
        writeln!(out, "];")?;
    }
    for edge in analysis.edges() {
        let ends @ [from, to] = [edge.from, edge.to].map(|task| analysis.task(task).token());
        let tensor = edge
            .tensor()
            .map(|id| escape(&analysis.tensor_name(id)))
            .unwrap_or_default();
        write!(out, r#"  {from} -> {to} [label="{tensor}"#)?;
        match edge.kind {
            EdgeKind::ReadAfterWrite | EdgeKind::Explicit => write!(out, r#"""#)?,
            kind => write!(out, r#" ({})" style=dashed"#, kind.name())?,
        }
        if critical_edges.contains(&ends[..]) {
            write!(out, " {CRITICAL}")?;
        }
        writeln!(out, "];")?;
    }
    writeln!(out, "}}")
}

/// In a label, Graphviz gives meaning to backslashes and to HTML entities.
fn escape(text: &str) -> String {
    Printable(text)
        .to_string()
        .replace('\\', r"\\")
        .replace('"', r#"\""#)
        .replace('&', "&amp;")
}
