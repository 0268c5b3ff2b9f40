//! Recording: from the stamps of a thread or a core to a trace.
