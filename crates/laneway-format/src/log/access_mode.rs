//! The ways to touch a region.

use crate::coded_enum::coded_enum;

coded_enum! {
    /// What a task does with a region.
    AccessMode {
        /// Reads it.
        Read = 0, "read";
        /// Overwrites it without reading it.
        Write = 1, "write";
        /// Reads and writes it.
        Update = 2, "update";
        /// Updates it, in any order with neighbouring tasks that commute too.
        Commute = 3, "commute";
        /// Adds to a private copy, which is merged before the next task that does not.
        Reduce = 4, "reduce";
    }
}
