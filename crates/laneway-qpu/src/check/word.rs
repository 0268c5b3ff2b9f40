//! The rules that one word can break by itself.

use super::effects::{Effects, SFU, TEXTURE, TILE, TMU, TMU_S, UNITS, VPM_AND_DMA, only};
use super::findings::{Finding, error_if};
use crate::isa::{Alu, Cond, File, Instruction, Load, Mux, Output, Pack, Signal, addr};

const SPLIT: &str = "give each a line of its own";

pub(super) fn check(word: &Effects, mut report: impl FnMut(Finding)) {
    let mut found = |finding: Option<Finding>| finding.map(&mut report);
    found(quad_rotation(word));
    found(same_destination(word));
    if let Instruction::Alu(Alu { output, .. }) | Instruction::Load(Load { output, .. }) =
        &word.instruction
    {
        found(packed_io(word, output));
    }
    if word.writes & UNITS != 0 || word.reads >> addr::VPM != 0 {
        found(conditional_fifo_write(word));
        found(shared_unit_access(word));
        found(vpm_accesses(word));
        found(
            (word.writes & TEXTURE != 0)
                .then(|| uniform_beside_texture(word))
                .flatten(),
        );
    }
}

fn quad_rotation(word: &Effects) -> Option<Finding> {
    let (Instruction::Alu(alu), Some(_)) = (&word.instruction, word.rotation) else {
        return None;
    };
    // Port B holds the rotation's own constant, which is the same in every lane.
    let confined = alu
        .mul_args
        .iter()
        .any(|mux| matches!(mux, Mux::A | Mux::R4 | Mux::R5));
    confined.then(|| {
        Finding::warning(6, "this rotates only within each group of four lanes")
            .help("to rotate across all 16, take both operands from r0 to r3")
    })
}

fn same_destination(word: &Effects) -> Option<Finding> {
    let [Some((add, add_cond)), Some((mul, mul_cond))] = word.outputs else {
        return None;
    };
    let differs_by_space = matches!(
        add.addr,
        addr::COORD | addr::MS_REV_FLAGS | addr::VPM_SETUP | addr::DMA_ADDRESS
    );
    if add.addr != mul.addr || add.is_file_register() || differs_by_space {
        return None;
    }
    let overlap = add_cond == mul_cond || add_cond == Cond::Always || mul_cond == Cond::Always;
    let is_one_value = match &word.instruction {
        Instruction::Alu(alu) => alu.copied(0).is_some_and(|mux| Some(mux) == alu.copied(1)),
        Instruction::Load(load) => load.output.pack == Pack::None,
        Instruction::Branch(_) => true,
    };
    if add.addr <= addr::R3 && (is_one_value || add_cond.excludes(mul_cond)) {
        return None;
    }
    let message = format!("both ALUs write {}", add.write_name());
    let finding = Finding::new(error_if(overlap || add.addr == addr::VPM), 9, message);
    Some(
        finding.help(
            "only an accumulator takes two writes, of one value or under opposite conditions",
        ),
    )
}

fn conditional_fifo_write(word: &Effects) -> Option<Finding> {
    let mut outputs = word.outputs.iter().flatten();
    let (dest, _) = outputs.find(|(dest, cond)| {
        only(dest.addr) & (TMU_S | only(addr::VPM)) != 0 && *cond != Cond::Always
    })?;
    let message = format!(
        "a conditional write to {} sends undefined data in the other lanes",
        dest.write_name()
    );
    Some(
        Finding::error(10, message)
            .help("choose the lanes in an accumulator, then write all of it"),
    )
}

fn packed_io(word: &Effects, output: &Output) -> Option<Finding> {
    if output.pack == Pack::None {
        return None;
    }
    if output.pm {
        let (dest, _) = word.outputs[1]
            .filter(|(dest, _)| only(dest.addr) & UNITS != 0 && output.pack != Pack::Bytes)?;
        let message = format!("a single byte cannot be packed into {}", dest.write_name());
        return Some(
            Finding::error(11, message)
                .help("build the word in an accumulator, then write all of it"),
        );
    }
    let (dest, _) = word
        .outputs
        .iter()
        .flatten()
        .find(|(dest, _)| dest.file == File::A && !dest.is_file_register())?;
    let message = format!("a file A pack does not work on {}", dest.write_name());
    Some(Finding::error(11, message).help("pack into one of ra0 to ra31, and move that"))
}

fn shared_unit_access(word: &Effects) -> Option<Finding> {
    let colour = only(addr::TILE_COLOUR) | only(addr::TILE_COLOUR_MS);
    let blends = matches!(word.signal, Signal::LoadColour | Signal::LoadColourEnd)
        && word.writes & colour != 0;
    let is_semaphore =
        matches!(word.instruction, Instruction::Load(load) if load.semaphore().is_some());
    let writes = word.outputs.iter().flatten().filter_map(|(dest, _)| {
        let units = [
            (TMU, "a TMU write"),
            (SFU, "an SFU write"),
            (TILE, "a tile write"),
        ];
        units
            .into_iter()
            .find(|(set, _)| only(dest.addr) & set != 0)
            .map(|(_, name)| name)
    });
    let others = [
        (word.loads_from_tmu(), "a TMU load"),
        (word.loads_from_tile() && !blends, "a tile load"),
        (word.reads & only(addr::MUTEX) != 0, "a mutex read"),
        (is_semaphore, "a semaphore"),
    ];
    let mut accesses = writes.chain(
        others
            .into_iter()
            .filter_map(|(present, name)| present.then_some(name)),
    );
    let (first, second) = (accesses.next()?, accesses.next()?);
    Some(
        Finding::error(
            12,
            format!("{first} and {second} cannot share an instruction"),
        )
        .help(SPLIT),
    )
}

fn vpm_accesses(word: &Effects) -> Option<Finding> {
    let reads = word
        .ports
        .iter()
        .flatten()
        .filter(|port| only(port.addr) & VPM_AND_DMA != 0)
        .count();
    let writes = word
        .outputs
        .iter()
        .flatten()
        .filter(|(dest, _)| only(dest.addr) & VPM_AND_DMA != 0)
        .count();
    let only_data = (word.reads | word.writes) & VPM_AND_DMA == only(addr::VPM);
    let finding = match (reads, writes) {
        (0, 0) => return None,
        (2, 0) if word.reads & only(addr::VPM) == 0 => Finding::warning(
            13,
            "waiting on both DMA engines in one instruction is not known to be reliable",
        ),
        (2, _) | (_, 2) => Finding::error(
            13,
            "two VPM or DMA accesses in one instruction are unreliable",
        ),
        (1, 1) if !only_data => Finding::warning(
            13,
            "of VPM and DMA accesses, only a read and a write of `vpm` are known to go together",
        ),
        _ if word.loads_from_tmu() => Finding::warning(
            13,
            "a TMU load beside a VPM or DMA access is reported to be unreliable",
        ),
        _ => return None,
    };
    Some(finding.help(SPLIT))
}

/// For a word that is known to write a texture coordinate.
pub(super) fn uniform_beside_texture(word: &Effects) -> Option<Finding> {
    (word.reads & only(addr::UNIFORM) != 0).then(|| {
        Finding::error(
            15,
            format!(
                "the texture write to {} takes a uniform, so `unif` cannot be read beside it",
                word.written(TMU)
            ),
        )
        .help("read the uniform into a register first")
    })
}
