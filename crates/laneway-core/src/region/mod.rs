//! Boxes of elements, and the tracker that infers edges from accesses to them.
