//! The firmware's property messages.
//!
//! A message is 32-bit words: its size in bytes, 0, any number of tags, and 0. A tag is its id, the
//! room for its values in bytes, the size of the request, and the values. The reply overwrites the
//! values, and sets [`ANSWERED`] in the second word of the message and the third of each tag.

use super::{Board, Error};

/// Marks a message, or a tag, as answered.
pub const ANSWERED: u32 = 0x8000_0000;
/// The second word of a message that could not be parsed.
pub const MALFORMED: u32 = ANSWERED | 1;
/// What [`tag::EXECUTE_QPU`] gives when its programs do not end in time.
pub const TIMED_OUT: u32 = 0x8000_0000;

/// What some firmware gives for [`tag::ENABLE_QPU`] while another enable is in force.
pub const IN_USE: u32 = 0x8000_0000;

/// The ids of the tags that concern QPUs.
pub mod tag {
    /// Gives the board's revision code.
    pub const BOARD_REVISION: u32 = 0x10002;
    /// Gives the base and the size of the GPU's share of memory.
    pub const GPU_MEMORY: u32 = 0x10006;
    /// Takes a size, an alignment and [flags](super::flag); gives a handle, or 0.
    pub const ALLOCATE: u32 = 0x3000c;
    /// Takes a handle; gives its bus address.
    pub const LOCK: u32 = 0x3000d;
    /// Takes a handle; gives 0.
    pub const UNLOCK: u32 = 0x3000e;
    /// Takes a handle; gives 0.
    pub const FREE: u32 = 0x3000f;
    /// Takes a count, the bus address of that many (uniforms, code) pairs, whether to skip the
    /// flush, and a timeout in milliseconds; gives 0 or [`TIMED_OUT`](super::TIMED_OUT).
    pub const EXECUTE_QPU: u32 = 0x30011;
    /// Takes 1 or 0; gives 0 or [`IN_USE`](super::IN_USE).
    pub const ENABLE_QPU: u32 = 0x30012;
}

/// Flags for [`tag::ALLOCATE`].
pub mod flag {
    /// The uncached alias, which is what the ARM of a Pi 2 or 3 sees.
    pub const DIRECT: u32 = 0x4;
    /// The alias of the system L2, which the ARM of a Pi 1 or Zero shares.
    pub const SYSTEM_L2: u32 = 0xc;
    /// Fills the block with zeros.
    pub const ZERO: u32 = 0x10;
}

/// Sends one tag, and gives the first word of its reply.
///
/// # Safety
/// As for [`Board::property`].
pub unsafe fn call<B: Board + ?Sized>(
    board: &mut B,
    tag: u32,
    arguments: &[u32],
) -> Result<u32, Error> {
    let room = arguments.len().max(1);
    let bytes = |words: usize| 4 * words as u32;
    let mut message = vec![bytes(room + 6), 0, tag, bytes(room), bytes(arguments.len())];
    message.extend(arguments);
    message.resize(room + 6, 0);
    // SAFETY: the caller vouches for the tag.
    unsafe { board.property(&mut message) }?;
    if message[1] == ANSWERED && message[4] & ANSWERED != 0 {
        Ok(message[5])
    } else {
        Err(Error::Refused { tag })
    }
}

/// The ids of the tags that the firmware has passed over in a message that it has answered.
#[cfg(all(feature = "exec", target_os = "linux"))]
pub(crate) fn unanswered(message: &[u32]) -> Vec<u32> {
    let [_, ANSWERED, tags @ ..] = message else {
        return Vec::new();
    };
    let (mut ids, mut tags) = (Vec::new(), tags);
    while let [id, room, length, rest @ ..] = tags
        && *id != 0
    {
        ids.extend((length & ANSWERED == 0).then_some(*id));
        tags = rest.get(room.div_ceil(4) as usize..).unwrap_or_default();
    }
    ids
}
