//! The pipeline's rules, and how far each can be decided without running the program.

/// A rule of the QPU's pipeline.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Rule {
    /// The number in its diagnostics, from 1.
    pub number: u8,
    /// What a program must do.
    pub summary: &'static str,
    /// How much of it the checker sees.
    pub coverage: Coverage,
}

/// How much of a [`Rule`] the checker sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Coverage {
    /// All of it, on every path that can be followed without data.
    Checked,
    /// The cases that constants decide. The rest is left to the emulator.
    Partly,
    /// None: it is left to the emulator.
    Emulator,
    /// Broadcom's guide states it, but the hardware was measured to stall and no more.
    Harmless,
}

macro_rules! rules {
    ($($number:literal $coverage:ident $summary:literal)*) => {
        &[$(Rule { number: $number, summary: $summary, coverage: Coverage::$coverage }),*]
    };
}

/// Every rule, in the order of their numbers.
pub const RULES: &[Rule] = rules! {
    1 Checked "A file register is not read just after it is written"
    2 Checked "r4 is not read in the two instructions after an SFU write"
    3 Checked "Those two hold no SFU write and no signal that loads r4"
    4 Checked "No rotation by r5 just after r5 is written"
    5 Checked "An accumulator is not rotated just after it is written"
    6 Checked "A rotation across all 16 lanes reads only r0 to r3"
    7 Checked "At least two other instructions lie between branches"
    8 Checked "A branch goes through an even register, or it overwrites the flags"
    9 Checked "The two ALUs do not write two values to one accumulator or I/O register"
    10 Checked "A write to the VPM or to a TMU's s has no condition"
    11 Checked "No file A pack, and no single-byte mul pack, goes to an I/O register"
    12 Checked "One TMU, SFU, mutex, semaphore or tile access in an instruction"
    13 Checked "One VPM or DMA access in an instruction, or a read with a write"
    14 Checked "No uniform is read in the two instructions after unif_addr is written"
    15 Checked "No uniform is read beside a texture write"
    16 Checked "tmurs is written at least three instructions before the first TMU write"
    17 Partly "At most four lookups are outstanding on a TMU"
    18 Partly "Each TMU load has a lookup to collect"
    19 Harmless "Three instructions lie between a VPM read setup and the read"
    20 Partly "The VPM is read as often as its setup says"
    21 Partly "A VPM read setup waits until at most one vector is unread"
    22 Harmless "A DMA starts only when the last one in its direction has ended"
    23 Partly "VPM rows are left alone until their DMA has been waited for"
    24 Partly "VPM writes drain before another QPU is signalled"
    25 Emulator "Memory stored in this run is not looked up"
    26 Checked "The last three instructions use no uniform, varying, VPM or DMA register"
    27 Checked "The thread-end instruction writes no file register"
    28 Checked "The last three instructions leave ra14 and rb14 alone"
    29 Checked "The very last instruction does not write Z"
    30 Checked "The first two instructions do not wait for the scoreboard"
    31 Checked "ms_mask is not read in the two instructions after a Z write"
    32 Checked "A thread switch has plain delay slots, and holds neither scoreboard nor old lookups"
    33 Emulator "A fragment shader reads each of its varyings, and no more"
    34 Partly "Registers, flags and the VPM's write setup are written before they are used"
    35 Emulator "VPM words are written before they are read"
    36 Emulator "The mutex or a semaphore orders two QPUs' uses of the same VPM words"
};
