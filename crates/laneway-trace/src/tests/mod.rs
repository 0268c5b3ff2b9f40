//! Tests that choose how the edges are held, or count the work of finding them.

mod growth;
mod inference;
mod joins;
mod oracle;
mod program;
