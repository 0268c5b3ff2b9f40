//! The producer's side of a trace: records, chunks, and the two places that chunks can go.
//!
//! A run is a sequence of [`Chunk`]s. A [`Writer`] appends them to a `.lane` file, and a
//! [`TraceBuilder`] gathers them in memory. Their order hardly matters: everything is joined by
//! id when the trace is read. The three records are `bytemuck::Pod`, and laid out as in the file.
//!
//! ```
//! use laneway_trace::format::{Chunk, CoreRecord, TraceBuilder};
//! use laneway_trace::{CoreType, Lane, Mode, RecordKind, RunInfo};
//!
//! let mut builder = TraceBuilder::new();
//! builder.push(&Chunk::Run(&RunInfo::new(1, Mode::Graph, 1)));
//! builder.push(&Chunk::Lane(Lane::core(0, CoreType::Cpu)));
//! builder.push(&Chunk::KernelName { id: 0, name: "gemm" });
//! let record = CoreRecord { token: 0, start: 100, end: 350, ..Default::default() };
//! builder.push(&Chunk::CoreRecords { lane: 0, records: &[record] });
//! builder.push(&Chunk::Counts { lane: 0, kind: RecordKind::Core, written: 1, dropped: 0 });
//! builder.push(&Chunk::End);
//!
//! assert_eq!(builder.finish().record_counts(RecordKind::Core).collected, 1);
//! ```

pub(crate) mod chunk;
mod frame;
pub(crate) mod log;
mod payload;
pub(crate) mod reader;
pub(crate) mod records;
mod writer;

pub use crate::trace::TraceBuilder;
pub use chunk::{Chunk, Clock};
pub use log::DependencyLog;
pub use records::{CoreRecord, PhaseRecord, SchedulerRecord};
pub use writer::Writer;

/// The version of the file format that this crate writes, and the newest that it reads.
pub const VERSION: u32 = 1;

/// Defines an enum whose variants have a fixed number in files and a fixed name in exports.
macro_rules! coded_enum {
    ($(#[$meta:meta])* $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $code:literal, $text:literal;)*
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_meta])* $variant = $code,)*
        }

        impl $name {
            /// The name used in reports and exports.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }

            pub(crate) fn from_code(code: u32) -> Option<Self> {
                match code {
                    $($code => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.name())
            }
        }
    };
}
use coded_enum;
