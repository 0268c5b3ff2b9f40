//! The rules between an instruction and the few that ran just before it.

use super::effects::{Effects, SFU, TEXTURE, TMU, VPM_AND_DMA, file_bit, file_register, only};
use super::findings::{Finding, error_if};
use crate::isa::{Alu, Cond, File, Instruction, Load, Mux, Reg, Rotation, THREAD_DELAY, addr};

/// No rule looks further back than this.
pub(super) const REACH: usize = 3;

const ONE_BETWEEN: &str = "put another instruction between the two, or a `nop`";
const TWO_BETWEEN: &str = "put two other instructions between them";

/// An instruction, and one that ran `distance` instructions before it.
pub(super) struct Pair<'a> {
    pub(super) later: &'a Effects,
    pub(super) earlier: &'a Effects,
    pub(super) earlier_at: u32,
    pub(super) distance: u32,
}

/// The writes that bind the next instructions.
const SLOW_WRITES: u64 =
    SFU | only(addr::TMU_NOSWAP) | only(addr::UNIFORM_ADDRESS) | only(addr::TILE_Z);

impl Pair<'_> {
    /// A quick test that spares most pairs the rules.
    #[inline]
    pub(super) fn may_clash(&self) -> bool {
        let Self { later, earlier, .. } = *self;
        (self.distance == 1 && later.file_reads & earlier.file_writes != 0)
            || earlier.writes & SLOW_WRITES != 0
            || later.rotation.is_some()
            || later.is_branch()
            || later.signal.switches_thread()
    }

    pub(super) fn check(&self, mut report: impl FnMut(Finding)) {
        let Self {
            later,
            earlier,
            distance,
            ..
        } = *self;
        let mut found = |finding: Finding, label| report(finding.cause(self.earlier_at, label));

        if distance == 1 {
            if let Some(finding) = self.stale_file_read() {
                found(finding.help("put another instruction between the two, or pass the value in an accumulator"), "written here");
            }
            if later.rotation == Some(Rotation::ByR5) && earlier.writes & only(addr::R5) != 0 {
                found(
                    Finding::error(4, "r5 is not ready to rotate by").help(ONE_BETWEEN),
                    "written here",
                );
            }
            if let Some(finding) = self.stale_rotation() {
                found(finding.help(ONE_BETWEEN), "written here");
            }
        }
        if distance <= 2 && later.is_branch() && earlier.is_branch() {
            found(
                Finding::error(7, "two branches are too close together").help(TWO_BETWEEN),
                "the first branch",
            );
        }
        if distance <= THREAD_DELAY
            && earlier.signal.switches_thread()
            && (later.is_branch() || later.signal.switches_thread())
        {
            found(
                Finding::error(
                    32,
                    "a thread switch's delay slots hold no branch and no switch",
                )
                .help(TWO_BETWEEN),
                "the switch",
            );
        }
        if earlier.writes & SLOW_WRITES != 0 {
            self.after_unit_write(found);
        }
    }

    fn after_unit_write(&self, mut found: impl FnMut(Finding, &'static str)) {
        let Self {
            later,
            earlier,
            distance,
            ..
        } = *self;
        if let Some(finding) = early_lookup(earlier, later, distance) {
            found(finding, "tmurs is written here");
        }
        if distance > 2 {
            return;
        }
        if earlier.writes & SFU != 0 {
            if later.reads_r4 {
                found(
                    Finding::error(2, "r4 is read before the SFU's result arrives")
                        .help(TWO_BETWEEN),
                    "the SFU starts here",
                );
            }
            if later.writes & SFU != 0 || later.signal.loads_r4() {
                found(
                    Finding::error(
                        3,
                        "this fills r4 while the SFU's result is on its way there",
                    )
                    .help(TWO_BETWEEN),
                    "the SFU starts here",
                );
            }
        }
        let takes_uniform = later.reads & only(addr::UNIFORM) != 0 || later.writes & TEXTURE != 0;
        if earlier.writes & only(addr::UNIFORM_ADDRESS) != 0 && takes_uniform {
            found(
                Finding::error(14, "a uniform is read before the new stream has started")
                    .help(TWO_BETWEEN),
                "the address is written here",
            );
        }
        if earlier.writes & only(addr::TILE_Z) != 0 && later.reads_from(File::A, addr::MS_REV_FLAGS)
        {
            found(
                Finding::error(31, "ms_mask is read before the Z test has updated it")
                    .help(TWO_BETWEEN),
                "Z is written here",
            );
        }
    }

    fn stale_file_read(&self) -> Option<Finding> {
        let clashes = self.later.file_reads & self.earlier.file_writes;
        if clashes == 0 {
            return None;
        }
        let mut outputs = self.earlier.outputs.iter().flatten();
        let (register, _) = outputs
            .find(|&&(dest, cond)| file_bit(dest) & clashes != 0 && self.overlaps(dest, cond))?;
        let name = register.numbered_name();
        Some(Finding::error(
            1,
            format!("{name} is read just after it is written, and still holds its old value"),
        ))
    }

    /// Whether the later instruction uses any lane and byte that the earlier one writes to `dest`.
    fn overlaps(&self, dest: Reg, written: Cond) -> bool {
        let (
            Instruction::Alu(Alu { output, .. }) | Instruction::Load(Load { output, .. }),
            Instruction::Alu(reader),
        ) = (&self.earlier.instruction, &self.later.instruction)
        else {
            return true;
        };
        let port = if dest.file == File::A { Mux::A } else { Mux::B };
        let mut users = (0..2).filter(|&unit| reader.inputs(unit).contains(&port));
        let other_lanes = !self.earlier.instruction.sets_flags()
            && users.all(|unit| reader.lanes_read(unit).excludes(written));
        let other_bytes =
            port == Mux::A && !output.pm && output.pack.mask() & reader.bits_read(File::A) == 0;
        !other_lanes && !other_bytes
    }

    fn stale_rotation(&self) -> Option<Finding> {
        let (Instruction::Alu(alu), Some(_)) = (&self.later.instruction, self.later.rotation)
        else {
            return None;
        };
        let is_accumulator = |mux: &Mux| mux.code() <= Mux::R3.code();
        let mux = (alu.mul_args.into_iter().filter(is_accumulator))
            .find(|mux| self.earlier.writes & only(addr::R0 + mux.code()) != 0)?;
        // Only lanes that cross into a lower quad go wrong, and a condition may leave those out.
        let writes_all =
            |&(to, cond): &(Reg, Cond)| to.addr == addr::R0 + mux.code() && cond == Cond::Always;
        let certain = self.earlier.outputs.iter().flatten().any(writes_all)
            && alu.output.mul_cond == Cond::Always
            && alu.mul_args.iter().all(is_accumulator);
        let message = format!(
            "{} is rotated just after it is written, so some lanes get its old value",
            mux.name()
        );
        Some(Finding::new(error_if(certain), 5, message))
    }
}

/// Broadcom's guide asks for a distance of three; those who measured, and Linux, ask for four.
fn early_lookup(earlier: &Effects, later: &Effects, distance: u32) -> Option<Finding> {
    (earlier.writes & only(addr::TMU_NOSWAP) != 0 && later.writes & TMU != 0).then(|| {
        Finding::new(
            error_if(distance < 3),
            16,
            "a TMU is written before tmurs has taken effect",
        )
        .help("put three other instructions between them")
    })
}

/// Checks one of the last three instructions: the thread end at `end_at` is number 0.
pub(super) fn check_ending(
    word: &Effects,
    number: u32,
    end_at: u32,
    mut report: impl FnMut(Finding),
) {
    let mut found = |finding: Finding| report(finding.cause(end_at, "the thread ends here"));
    let help = "do this before the thread end, and follow that with two `nop`s";
    let streams = only(addr::UNIFORM) | only(addr::VARYING) | VPM_AND_DMA;
    let read = word
        .ports
        .iter()
        .flatten()
        .find(|port| only(port.addr) & streams != 0);
    let name = read.map(|port| port.read_name().into_owned());
    if let Some(name) =
        name.or_else(|| (word.writes & VPM_AND_DMA != 0).then(|| word.written(VPM_AND_DMA)))
    {
        found(Finding::error(26, format!("`{name}` is used in the last three instructions, while the next program is being set up")).help(help));
    }
    if number == 0 && word.file_writes != 0 {
        let name = file_register(word.file_writes).numbered_name();
        found(
            Finding::error(
                27,
                format!("the thread-end instruction cannot write {name}"),
            )
            .help(help),
        );
    }
    let fourteens =
        (word.file_reads | word.file_writes) & (file_bit(Reg::a(14)) | file_bit(Reg::b(14)));
    if fourteens != 0 {
        let name = file_register(fourteens).numbered_name();
        found(Finding::error(28, format!("{name} is used in the last three instructions, where the next program's inputs land in it")).help(help));
    }
    if number == THREAD_DELAY && word.writes & only(addr::TILE_Z) != 0 {
        found(
            Finding::error(29, "Z is written in the very last instruction")
                .help("write it earlier"),
        );
    }
}
