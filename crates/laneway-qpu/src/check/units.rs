//! The rules about what the TMUs, the VPM, the DMA engines and the scoreboard hold on a path.

use super::effects::{Effects, TEXTURE, TMU, UNITS, only};
use super::findings::{Finding, error_if};
use super::unwritten::Unwritten;
use super::values::Known;
use super::word::uniform_beside_texture;
use crate::isa::setup::{Setup, VpmAccess, Width};
use crate::isa::{Cond, File, Instruction, Reg, Signal, addr};

/// Lookups that a TMU holds reliably.
const TMU_DEPTH: u8 = 4;
/// Instructions for which a VPM write may still be in its FIFO.
const VPM_DRAIN: u8 = 2;

/// What the program as a whole says about how sure a finding can be.
#[derive(Clone, Copy)]
pub(super) struct Traits {
    /// Without a thread end it is a piece of a program, and may start with its FIFOs filled.
    pub(super) is_whole: bool,
    /// One texture format takes two loads for each lookup.
    pub(super) uses_textures: bool,
    pub(super) is_threaded: bool,
}

/// The fewest and the most entries that a FIFO holds on the paths that meet here.
type Fill = Option<(u8, u8)>;

/// A fact that holds on every path that meets here, or `None`.
fn agree<T: PartialEq>(own: &mut Option<T>, other: Option<T>) {
    if *own != other {
        *own = None;
    }
}

/// As [`agree`], for a fact whose word is only there to be shown.
fn both<T: PartialEq>(own: &mut Option<(T, u32)>, other: Option<(T, u32)>) {
    if own.as_ref().map(|(fact, _)| fact) != other.as_ref().map(|(fact, _)| fact) {
        *own = None;
    }
}

/// Each `u32` is the word that brought the fact about.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Units {
    lookups: [Fill; 2],
    last_lookup: [Option<u32>; 2],
    /// Lookups still outstanding from before the last thread switch.
    old_lookups: [Option<(u8, u32)>; 2],
    texture_begun: [Option<((), u32)>; 2],
    unread_vectors: Fill,
    read_setup: Option<u32>,
    /// The next VPM access, for reads and for writes.
    cursors: [Option<VpmAccess>; 2],
    /// The VPM rows that a load and a store are set up for, and those in flight.
    dma_setups: [Option<u64>; 2],
    dma_rows: [Option<(u64, u32)>; 2],
    /// Instructions until the last VPM write has surely landed.
    undrained: Option<(u8, u32)>,
    scoreboard: Option<((), u32)>,
    last_switch: Option<((), u32)>,
    /// A branch through an odd register has overwritten the flags.
    pub(super) lost_flags: Option<u32>,
    unwritten: Unwritten,
}

/// One instruction on a path. `report` is absent until the facts have settled.
pub(super) struct Step<'a> {
    pub(super) word: &'a Effects,
    pub(super) at: u32,
    pub(super) results: [Option<Known>; 2],
    pub(super) traits: Traits,
    pub(super) report: Option<&'a mut dyn FnMut(Finding)>,
}

impl Step<'_> {
    fn found(&mut self, finding: impl FnOnce() -> Finding) {
        if let Some(report) = &mut self.report {
            report(finding());
        }
    }
}

impl Units {
    pub(super) fn at_start() -> Self {
        Self {
            lookups: [Some((0, 0)); 2],
            unread_vectors: Some((0, 0)),
            unwritten: Unwritten::at_start(),
            ..Self::default()
        }
    }

    /// Keeps what `other` agrees on. A fill that changes round a loop depends on the trip count.
    pub(super) fn join(&mut self, other: &Self, closes_loop: bool) -> bool {
        let before = *self;
        let widen = |own: &mut Fill, other: Fill| {
            let hull = own.zip(other).map(|(a, b)| (a.0.min(b.0), a.1.max(b.1)));
            *own = hull.filter(|_| !closes_loop || hull == *own);
        };
        for side in 0..2 {
            widen(&mut self.lookups[side], other.lookups[side]);
            both(&mut self.old_lookups[side], other.old_lookups[side]);
            both(&mut self.texture_begun[side], other.texture_begun[side]);
            agree(&mut self.cursors[side], other.cursors[side]);
            agree(&mut self.dma_setups[side], other.dma_setups[side]);
            both(&mut self.dma_rows[side], other.dma_rows[side]);
        }
        widen(&mut self.unread_vectors, other.unread_vectors);
        both(&mut self.undrained, other.undrained);
        both(&mut self.scoreboard, other.scoreboard);
        both(&mut self.last_switch, other.last_switch);
        agree(&mut self.lost_flags, other.lost_flags);
        self.unwritten.join(other.unwritten);
        *self != before
    }

    #[inline]
    pub(super) fn step(&mut self, step: &mut Step<'_>) {
        let word = step.word;
        if let Some(early) = self.unwritten.step(word).filter(|_| step.traits.is_whole) {
            step.found(|| early.finding());
        }
        if self.lost_flags.is_some() {
            self.flags(step);
        }
        if self.undrained.is_some() {
            self.drain(step);
        }
        if word.reads >> addr::VPM != 0 {
            self.vpm_reads(step);
        }
        if !matches!(word.signal, Signal::None | Signal::SmallImm) || word.writes & UNITS != 0 {
            self.tmus(step);
            self.vpm_writes(step);
            self.threads(step);
        }
    }

    fn flags(&mut self, step: &mut Step<'_>) {
        let instruction = &step.word.instruction;
        let (uses, sets) = (
            instruction.reads_flags(),
            instruction.sets_flags() && !step.word.is_branch(),
        );
        if uses {
            step.found(|| {
                Finding::error(
                    8,
                    "this condition tests flags that a branch has overwritten",
                )
                .cause(
                    self.lost_flags,
                    "a branch through an odd register sets flags",
                )
                .help("branch through an even register")
            });
        }
        if uses || sets {
            self.lost_flags = None;
        }
    }

    fn tmus(&mut self, step: &mut Step<'_>) {
        let word = step.word;
        if word.writes & only(addr::TMU_NOSWAP) != 0 {
            let earlier = if word.writes & TMU != 0 {
                Some(step.at)
            } else {
                self.last_lookup[0].or(self.last_lookup[1])
            };
            if earlier.is_some() {
                step.found(|| {
                    Finding::new(
                        error_if(word.writes & TMU != 0),
                        16,
                        "tmurs is written once a TMU is already in use",
                    )
                    .cause(earlier, "a lookup")
                    .help("write it at the start of the program")
                });
            }
        }
        for (tmu, (s, load)) in [
            (addr::TMU0_S, Signal::LoadTmu0),
            (addr::TMU1_S, Signal::LoadTmu1),
        ]
        .into_iter()
        .enumerate()
        {
            if word.signal == load {
                self.collect(tmu, step);
            }
            if word.writes & TEXTURE & (0b1111 << s) != 0 {
                self.texture_begun[tmu] = Some(((), step.at));
            }
            if word.writes & only(s) != 0 {
                self.request(tmu, step);
            }
        }
    }

    fn request(&mut self, tmu: usize, step: &mut Step<'_>) {
        if let Some(((), begun)) = self.texture_begun[tmu].take()
            && let Some(finding) = uniform_beside_texture(step.word)
        {
            step.found(|| finding.cause(begun, "this makes it a texture lookup"));
        }
        let previous = self.last_lookup[tmu].replace(step.at);
        let Some((fewest, most)) = self.lookups[tmu] else {
            return;
        };
        let help = "collect one with `ldtmu0` or `ldtmu1` first, or use the other TMU";
        if fewest <= TMU_DEPTH && most >= TMU_DEPTH {
            step.found(|| {
                let message = format!(
                    "a fifth lookup is outstanding on TMU{tmu}{}",
                    on_some_path(fewest == TMU_DEPTH)
                );
                Finding::new(error_if(fewest == TMU_DEPTH), 17, message)
                    .cause(previous, "the one before it")
                    .help(help)
            });
        } else if step.traits.is_threaded && most == TMU_DEPTH / 2 {
            step.found(|| {
                Finding::warning(17, "a third lookup may overflow a thread's half of the TMU")
                    .help(help)
            });
        }
        self.lookups[tmu] = Some((fewest.saturating_add(1), most.saturating_add(1)));
    }

    fn collect(&mut self, tmu: usize, step: &mut Step<'_>) {
        self.old_lookups[tmu] = self.old_lookups[tmu]
            .filter(|&(count, _)| count > 1)
            .map(|(count, at)| (count - 1, at));
        if let Some((0, most)) = self.lookups[tmu] {
            let certain = most == 0 && step.traits.is_whole && !step.traits.uses_textures;
            step.found(|| {
                let message = format!(
                    "TMU{tmu} has no lookup to collect{}, so this hangs",
                    on_some_path(most == 0)
                );
                Finding::new(error_if(certain), 18, message)
                    .help("each load needs a write to `t0s` or `t1s` before it")
            });
        }
        take_one(&mut self.lookups[tmu]);
    }

    fn vpm_reads(&mut self, step: &mut Step<'_>) {
        for (side, file) in [File::A, File::B].into_iter().enumerate() {
            if step.word.reads_from(file, addr::DMA_WAIT)
                || step.word.reads_from(file, addr::DMA_BUSY)
            {
                self.dma_rows[side] = None;
            }
        }
        if step.word.reads & only(addr::VPM) == 0 {
            return;
        }
        if let Some((0, most)) = self.unread_vectors {
            let certain = most == 0 && step.traits.is_whole;
            step.found(|| {
                let message = format!(
                    "no VPM read setup has a vector left{}, so this hangs",
                    on_some_path(most == 0)
                );
                Finding::new(error_if(certain), 20, message)
                    .cause(self.read_setup, "the last setup")
                    .help("write `vr_setup` with a count of as many vectors as are read")
            });
        }
        take_one(&mut self.unread_vectors);
        let row = next_row(&mut self.cursors[0]);
        self.race(step, row, 0);
    }

    fn vpm_writes(&mut self, step: &mut Step<'_>) {
        for (output, result) in step.word.outputs.into_iter().zip(step.results) {
            let Some((Reg { file, addr }, cond)) = output else {
                continue;
            };
            let side = file as usize;
            match (addr, result) {
                (addr::VPM, _) => {
                    let row = next_row(&mut self.cursors[1]);
                    self.race(step, row, 0);
                    self.race(step, row, 1);
                    self.undrained = Some((VPM_DRAIN, step.at));
                }
                (addr::VPM_SETUP, Some(Known::Number(word))) if cond == Cond::Always => {
                    self.set_up(Setup::decode(file, word), step);
                }
                (addr::VPM_SETUP, _) => {
                    (self.cursors[side], self.dma_setups[side]) = (None, None);
                    self.unread_vectors = self.unread_vectors.filter(|_| file == File::B);
                }
                (addr::DMA_ADDRESS, _) => {
                    let rows = self.dma_setups[side].filter(|_| cond == Cond::Always);
                    self.race(step, rows.unwrap_or(0), 1 - side);
                    self.dma_rows[side] = rows.map(|rows| (rows, step.at));
                }
                _ => {}
            }
        }
    }

    fn set_up(&mut self, setup: Option<Setup>, step: &mut Step<'_>) {
        let rows = |first: u8, count: u8, pitch: u8| {
            (0..u32::from(count)).fold(0, |rows, row| {
                rows | 1 << ((u32::from(first) + row * u32::from(pitch)) % 64)
            })
        };
        match setup {
            Some(Setup::VpmRead { count, access }) => {
                let earlier = self.read_setup.replace(step.at);
                if let Some((fewest, 2..)) = self.unread_vectors {
                    step.found(|| {
                        let message = format!(
                            "this read setup is ignored, as the last has vectors left{}",
                            on_some_path(fewest > 1)
                        );
                        Finding::new(error_if(fewest > 1), 21, message)
                            .cause(earlier, "the last setup")
                            .help("read all its vectors first")
                    });
                }
                self.cursors[0] = Some(access).filter(|_| self.unread_vectors == Some((0, 0)));
                // After a fault, go on as the author meant to.
                let left = |unread: u8| if unread > 1 { count } else { unread + count };
                let unread = self.unread_vectors.unwrap_or((0, 1));
                self.unread_vectors = self.unread_vectors.map(|_| {
                    (
                        left(unread.0).min(left(unread.1)),
                        left(unread.0).max(left(unread.1)),
                    )
                });
            }
            Some(Setup::VpmWrite(access)) => self.cursors[1] = Some(access),
            Some(Setup::DmaLoad(load)) => {
                let whole_rows =
                    load.horizontal && load.width == Width::Word && load.row_length == 16;
                self.dma_setups[0] = whole_rows.then(|| rows(load.y, load.rows, load.vpm_pitch));
            }
            Some(Setup::DmaStore(store)) => {
                let whole_rows =
                    store.horizontal && store.width == Width::Word && store.row_length == 16;
                self.dma_setups[1] = whole_rows.then(|| rows(store.y, store.rows, 1));
            }
            _ => {}
        }
    }

    /// Reports if a load (`side` 0) or a store (1) in flight has any of `rows`.
    fn race(&mut self, step: &mut Step<'_>, rows: u64, side: usize) {
        if let Some((busy, started)) = self.dma_rows[side].take_if(|(busy, _)| *busy & rows != 0) {
            let (transfer, help) = [
                ("load", "read `vr_wait` first"),
                ("store", "read `vw_wait` first"),
            ][side];
            step.found(|| {
                let row = (busy & rows).trailing_zeros();
                Finding::error(
                    23,
                    format!("VPM row {row} is used while a DMA {transfer} is still at work on it"),
                )
                .cause(started, "the DMA starts here")
                .help(help)
            });
        }
    }

    fn drain(&mut self, step: &mut Step<'_>) {
        let Some((left, written)) = self.undrained.take() else {
            return;
        };
        let word = step.word;
        let releases = matches!(word.instruction, Instruction::Load(load) if load.semaphore().is_some_and(|s| !s.acquire));
        if releases || word.writes & only(addr::MUTEX) != 0 {
            step.found(|| {
                Finding::warning(
                    24,
                    "another QPU is signalled while a VPM write may still be on its way",
                )
                .cause(written, "the write")
                .help("if that QPU uses the data, read a vector back first")
            });
        } else if left > 1
            && word.reads & only(addr::VPM) == 0
            && !word.writes_to(Reg::b(addr::DMA_ADDRESS))
        {
            self.undrained = Some((left - 1, written));
        }
    }

    fn threads(&mut self, step: &mut Step<'_>) {
        let signal = step.word.signal;
        if step.word.waits_for_scoreboard() {
            self.scoreboard.get_or_insert(((), step.at));
        }
        if signal == Signal::ScoreboardUnlock {
            self.scoreboard = None;
        }
        if !signal.switches_thread() {
            return;
        }
        if let Some(((), last)) = self.last_switch {
            step.found(|| {
                Finding::error(32, "a thread switch follows the last one")
                    .cause(last, "declared the last")
                    .help("only the final switch is `lthrsw`")
            });
        } else if let Some(((), taken)) = self.scoreboard {
            step.found(|| {
                Finding::error(32, "a thread switch while the scoreboard is held deadlocks")
                    .cause(taken, "taken here")
                    .help("make the last switch before the first tile access")
            });
        } else if let Some((_, switch)) = self.old_lookups[0].or(self.old_lookups[1]) {
            step.found(|| {
                Finding::warning(
                    32,
                    "lookups from before the previous switch are still outstanding",
                )
                .cause(switch, "the previous switch")
                .help("collect them before switching again")
            });
        }
        self.last_switch = self
            .last_switch
            .or((signal == Signal::LastThreadSwitch).then_some(((), step.at)));
        self.old_lookups = self.lookups.map(|fill| {
            fill.filter(|&(fewest, _)| fewest > 0)
                .map(|(fewest, _)| (fewest, step.at))
        });
    }

    /// What is left undone when the thread ends.
    pub(super) fn leftovers(&self) -> Option<Finding> {
        let (fewest @ 1.., _) = self.unread_vectors? else {
            return None;
        };
        let finding = Finding::warning(
            20,
            format!("the thread ends with {fewest} of a VPM read setup's vectors unread"),
        );
        Some(
            finding
                .cause(self.read_setup, "the setup")
                .help("set up as many vectors as are read"),
        )
    }
}

fn on_some_path(on_all: bool) -> &'static str {
    if on_all { "" } else { " on some path" }
}

fn take_one(fill: &mut Fill) {
    *fill = fill.map(|(fewest, most)| (fewest.saturating_sub(1), most.saturating_sub(1)));
}

/// The rows that the next access touches, as far as is known, as a bit set.
fn next_row(cursor: &mut Option<VpmAccess>) -> u64 {
    let Some(access) = cursor else { return 0 };
    let vector = u32::from(access.address) / (4 / access.width.bytes()) % 64;
    access.address = access.address.wrapping_add(access.stride);
    if access.horizontal {
        1 << vector
    } else {
        0xffff << (vector & 48)
    }
}
