//! What does not stop a run.

use std::fmt;

use super::Site;
use crate::emu::texel::Format;
use crate::isa::Reg;

/// Something doubtful that an instruction did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Concern {
    /// A TMU lookup outside every buffer. Past a buffer's last page, such reads give zero.
    StrayLookup {
        /// The first such bus address.
        address: u32,
    },
    /// A uniform read outside every buffer.
    StrayUniform {
        /// Its bus address.
        address: u32,
    },
    /// A DMA load from outside every buffer.
    StrayLoad {
        /// The first such bus address.
        address: u32,
    },
    /// Data from outside every buffer has reached a store, a branch or an address.
    StrayDataUsed {
        /// The bus address that it was read from.
        address: u32,
    },
    /// A DMA store outside every buffer, which the emulator was [told to allow](crate::emu::Builder::allow_stray_stores).
    StrayStore {
        /// The first such bus address.
        address: u32,
    },
    /// A DMA went past VPM row 63, and on from row 0.
    DmaWraps,
    /// A DMA store in block mode, whose effect is disputed. The bit was ignored.
    BlockMode,
    /// A VPM read setup with more than one read outstanding. It was ignored, as on hardware.
    IgnoredReadSetup,
    /// A lookup in a texture whose bit order, or place in r4, no public source gives.
    GuessedFormat(Format),
    /// A lookup in a raster texture, which Broadcom's guide describes and Mesa says a Pi cannot do.
    RasterTexture(Format),
    /// A cached read of memory that DMA has stored since the caches were last cleared.
    MaybeStale {
        /// Its bus address.
        address: u32,
    },
    /// A read of a file register that the program has not written.
    UninitialisedRegister(Reg),
    /// A read of an accumulator that the program has not written.
    UninitialisedAccumulator {
        /// 0 to 5.
        number: u8,
    },
    /// A condition on flags that the program has not set.
    UninitialisedFlags,
    /// A read or DMA store of VPM words that nothing has written.
    UninitialisedVpm {
        /// The first such row.
        row: u8,
    },
    /// A VPM write before any write setup.
    WriteWithoutSetup,
    /// A read of the file register that the previous instruction wrote. It gave the old value.
    ReadTooSoon(Reg),
    /// A read of r4 before the SFU's result has arrived.
    SfuBusy,
    /// More than four lookups in flight on one TMU.
    TooManyLookups {
        /// 0 or 1.
        tmu: u8,
    },
    /// A use of VPM words whose DMA has not been waited for.
    VpmDuringDma {
        /// The first such row.
        row: u8,
        /// Whether that DMA is a store, not a load.
        store: bool,
    },
    /// Two QPUs use the same VPM words, one writing, with no mutex or semaphore between them.
    VpmRace {
        /// The first such row.
        row: u8,
        /// The QPU that came first in this run.
        other: u8,
    },
}

impl Concern {
    /// Whether it is a mistake in the program. Other concerns arise in correct programs too.
    pub fn is_hazard(&self) -> bool {
        !matches!(
            self,
            Self::StrayLookup { .. }
                | Self::StrayUniform { .. }
                | Self::StrayLoad { .. }
                | Self::StrayDataUsed { .. }
                | Self::StrayStore { .. }
                | Self::DmaWraps
                | Self::BlockMode
                | Self::IgnoredReadSetup
                | Self::GuessedFormat(_)
                | Self::RasterTexture(_)
                | Self::MaybeStale { .. }
        )
    }

    /// Whether it cannot change a result by itself. Programs often prefetch past their data, and what
    /// they then use is reported as [`StrayDataUsed`](Self::StrayDataUsed).
    pub fn is_harmless(&self) -> bool {
        matches!(
            self,
            Self::StrayLookup { .. } | Self::StrayUniform { .. } | Self::StrayLoad { .. }
        )
    }

    /// The number of the checker's [rule](crate::check::RULES) that it breaks, if any.
    pub fn rule(&self) -> Option<u8> {
        Some(match self {
            Self::ReadTooSoon(_) => 1,
            Self::SfuBusy => 2,
            Self::TooManyLookups { .. } => 17,
            Self::IgnoredReadSetup => 21,
            Self::VpmDuringDma { .. } => 23,
            Self::MaybeStale { .. } => 25,
            Self::UninitialisedRegister(_)
            | Self::UninitialisedAccumulator { .. }
            | Self::UninitialisedFlags
            | Self::WriteWithoutSetup => 34,
            Self::UninitialisedVpm { .. } => 35,
            Self::VpmRace { .. } => 36,
            _ => return None,
        })
    }
}

impl fmt::Display for Concern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut stray =
            |what, address: u32| write!(f, "{what} {address:#010x}, outside any buffer");
        match *self {
            Self::StrayLookup { address } => stray("TMU lookup at", address),
            Self::StrayUniform { address } => stray("uniform read past the last one, at", address),
            Self::StrayLoad { address } => stray("DMA load from", address),
            Self::StrayStore { address } => stray("DMA store to", address),
            Self::StrayDataUsed { address } => write!(
                f,
                "the result depends on data from {address:#010x}, outside any buffer, where a Pi holds other data"
            ),
            Self::DmaWraps => write!(f, "DMA runs past VPM row 63; here it wraps to row 0"),
            Self::BlockMode => write!(f, "DMA block mode is not known well enough, and is ignored"),
            Self::GuessedFormat(format) => write!(
                f,
                "how {format} texels reach r4 is unpublished, so a Pi may order the bits otherwise"
            ),
            Self::RasterTexture(format) => write!(
                f,
                "a Pi may not be able to sample {format}, a raster format: Mesa converts such textures to tiles first"
            ),
            Self::IgnoredReadSetup => write!(
                f,
                "VPM read setup ignored: more than one read of the last setup is left"
            ),
            Self::MaybeStale { address } => write!(
                f,
                "{address:#010x} was stored by DMA in this run, so a cache may hold a stale copy"
            ),
            Self::UninitialisedRegister(reg) => {
                write!(f, "read of uninitialised register {}", reg.read_name())
            }
            Self::UninitialisedAccumulator { number } => {
                write!(f, "read of uninitialised register r{number}")
            }
            Self::UninitialisedFlags => write!(f, "condition on uninitialised flags"),
            Self::UninitialisedVpm { row } => write!(f, "read of uninitialised VPM row {row}"),
            Self::WriteWithoutSetup => write!(f, "VPM write before any `vw_setup`"),
            Self::ReadTooSoon(reg) => write!(
                f,
                "{} is read right after it is written, which gives its old value",
                reg.read_name()
            ),
            Self::SfuBusy => write!(f, "r4 is read before the SFU's result has arrived"),
            Self::TooManyLookups { tmu } => write!(
                f,
                "too many lookups in flight on TMU{tmu}: only 4 are reliable"
            ),
            Self::VpmDuringDma { row, store } => {
                let (kind, wait) = if store {
                    ("store", "vw_wait")
                } else {
                    ("load", "vr_wait")
                };
                write!(
                    f,
                    "VPM row {row} is used during a DMA {kind}: read `{wait}` first"
                )
            }
            Self::VpmRace { row, other } => write!(
                f,
                "race with QPU {other} on VPM row {row}: no mutex or semaphore orders the two"
            ),
        }
    }
}

/// A concern, and where it first arose. Each instruction raises each sort only once.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Warning {
    /// What happened.
    pub concern: Concern,
    /// Where.
    pub site: Site,
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}\n  {}", self.concern, self.site)
    }
}
