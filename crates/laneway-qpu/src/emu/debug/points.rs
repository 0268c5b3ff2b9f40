//! Breakpoints, watchpoints, and the instructions that the checker objects to.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::collections::BTreeMap;
use std::io::Write;

use super::args::Args;
use super::inferior::Inferior;
use super::place::place;
use super::subject::{Subject, address, subject};
use super::timeline::Tick;
use super::{CommandError, Notation, Result};
use crate::check::check;
use crate::{Diagnostic, Program, Severity};

/// The rules whose breach the emulator sees for itself, as a hazard or a deadlock.
const SEEN_IN_A_RUN: [u8; 7] = [1, 2, 7, 17, 18, 20, 23];

const COMPARISONS: [(&str, &[Ordering]); 6] = [
    ("==", &[Equal]),
    ("!=", &[Less, Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
];

#[derive(Debug, Default)]
pub(super) struct Points {
    by_number: BTreeMap<u32, Point>,
    last_number: u32,
    /// The checker's errors by offset, and the time when that instruction first ran.
    broken_rules: BTreeMap<u32, (Vec<Diagnostic>, Option<u64>)>,
}

#[derive(Debug)]
struct Point {
    description: String,
    trigger: Trigger,
}

#[derive(Debug)]
enum Trigger {
    Arrival {
        offsets: Vec<u32>,
        test: Option<Test>,
    },
    Change {
        subject: Subject,
        qpu: usize,
        value: Vec<u32>,
    },
}

#[derive(Debug)]
struct Test {
    subject: Subject,
    accepted: &'static [Ordering],
    number: u32,
}

impl Points {
    pub fn new(program: &Program) -> Self {
        let mut points = Self::default();
        for error in check(program)
            .iter()
            .filter(|d| d.severity() == Severity::Error)
        {
            if let Some(offset) = error.address()
                && error
                    .rule()
                    .is_some_and(|rule| !SEEN_IN_A_RUN.contains(&rule))
            {
                points
                    .broken_rules
                    .entry(offset)
                    .or_default()
                    .0
                    .push(error.clone());
            }
        }
        points
    }

    fn add(&mut self, description: String, trigger: Trigger, out: &mut dyn Write) -> Result {
        self.last_number += 1;
        let point = Point {
            description,
            trigger,
        };
        point.show(self.last_number, out)?;
        self.by_number.insert(self.last_number, point);
        Ok(())
    }

    pub fn show(&self, out: &mut dyn Write) -> Result {
        if self.by_number.is_empty() {
            say!(out, "No breakpoints or watchpoints.");
        }
        (self.by_number.iter()).try_for_each(|(&number, point)| point.show(number, out))
    }

    pub fn add_breakpoint(
        &mut self,
        inferior: &Inferior,
        args: Args<'_>,
        out: &mut dyn Write,
    ) -> Result {
        let padded = format!(" {} ", args.text);
        let (at, test) = match padded.split_once(" if ") {
            Some((place, test)) => (place.trim(), Some(test.trim())),
            None => (args.text, None),
        };
        let offsets = place(inferior, at)?;
        let mut description = inferior.name_place(offsets[0]);
        if offsets.len() > 1 {
            description += &format!(" ({} places)", offsets.len());
        }
        if let Some(test) = test {
            description += &format!(" if {test}");
        }
        let test = test.map(|text| parse_test(inferior, text)).transpose()?;
        self.add(description, Trigger::Arrival { offsets, test }, out)
    }

    pub fn add_watchpoint(
        &mut self,
        inferior: &Inferior,
        args: Args<'_>,
        out: &mut dyn Write,
    ) -> Result {
        let (subject, qpu) = (
            subject(inferior, args.text, args.notation()?)?,
            inferior.focus,
        );
        if subject.is_constant() {
            refuse!(
                "`{}` never changes; `watch *ADDRESS` watches memory",
                args.text
            );
        }
        let description = match subject.is_shared() {
            true => subject.name.clone(),
            false => format!("{} of QPU {qpu}", subject.name),
        };
        let value = Vec::new();
        self.add(
            description,
            Trigger::Change {
                subject,
                qpu,
                value,
            },
            out,
        )
    }

    pub fn delete(&mut self, args: Args<'_>) -> Result {
        let points = &mut self.by_number;
        if args.text.is_empty() {
            points.clear();
        }
        for number in args.text.split_whitespace() {
            if number
                .parse()
                .ok()
                .and_then(|n| points.remove(&n))
                .is_none()
            {
                refuse!("there is no breakpoint or watchpoint `{number}`");
            }
        }
        Ok(())
    }

    /// Makes the present what later values are compared with.
    pub fn reread_watchpoints(&mut self, inferior: &Inferior) {
        for point in self.by_number.values_mut() {
            if let Trigger::Change {
                subject,
                qpu,
                value,
            } = &mut point.trigger
            {
                *value = subject.read(&inferior.timeline.now.emulator, *qpu);
            }
        }
    }

    pub fn note_changes(
        &mut self,
        inferior: &Inferior,
        tick: &Tick,
        columns: usize,
        reasons: &mut Vec<String>,
    ) {
        let emulator = &inferior.timeline.now.emulator;
        for (
            number,
            Point {
                description,
                trigger,
            },
        ) in &mut self.by_number
        {
            if let Trigger::Change {
                subject,
                qpu,
                value,
            } = trigger
                && subject.may_change_in(tick, *qpu)
                && let old = std::mem::replace(value, subject.read(emulator, *qpu))
                && old != *value
            {
                let site = (emulator.sources).site(&emulator.memory, tick.qpu as u8, tick.address);
                let change = subject.describe_change(&old, value, columns);
                reasons.push(format!(
                    "Watchpoint {number}: {description}\n{change}\n  by {site}"
                ));
            }
        }
    }

    pub fn note_breakpoints(&self, inferior: &Inferior, qpu: usize, reasons: &mut Vec<String>) {
        let emulator = inferior.emulator();
        let offset = inferior.offset(emulator.machine.qpus[qpu].pc);
        let passes = |test: &Test| {
            (test.subject.read(emulator, qpu).into_iter()).any(|word| test.holds(word))
        };
        for (
            &number,
            Point {
                description,
                trigger,
            },
        ) in &self.by_number
        {
            if let Trigger::Arrival { offsets, test } = trigger
                && offsets.binary_search(&offset).is_ok()
                && inferior.is_running(qpu)
                && test.as_ref().is_none_or(passes)
            {
                reasons.push(format!("Breakpoint {number}, {description}"));
            }
        }
    }

    /// Like the emulator's own hazards, each is reported the first time only.
    pub fn note_broken_rules(
        &mut self,
        inferior: &Inferior,
        tick: &Tick,
        reasons: &mut Vec<String>,
    ) {
        let (offset, now) = (inferior.offset(tick.address), inferior.timeline.now.time);
        if let Some((errors, first_run)) = self.broken_rules.get_mut(&offset)
            && *first_run.get_or_insert(now) == now
        {
            reasons.extend(errors.iter().map(|error| format!("hazard: {error}")));
        }
    }
}

impl Point {
    fn show(&self, number: u32, out: &mut dyn Write) -> Result {
        match self.trigger {
            Trigger::Arrival { .. } => say!(out, "Breakpoint {number} at {}", self.description),
            Trigger::Change { .. } => say!(out, "Watchpoint {number} on {}", self.description),
        }
        Ok(())
    }
}

impl Test {
    fn holds(&self, word: u32) -> bool {
        let order = match self.subject.notation {
            Notation::Int => Some((word as i32).cmp(&(self.number as i32))),
            Notation::Unsigned | Notation::Hex => Some(word.cmp(&self.number)),
            Notation::Float => f32::from_bits(word).partial_cmp(&f32::from_bits(self.number)),
        };
        order.is_some_and(|order| self.accepted.contains(&order))
    }
}

fn parse_test(inferior: &Inferior, text: &str) -> Result<Test> {
    let split = |&(sign, accepted)| Some((text.split_once::<&str>(sign)?, accepted));
    let Some(((left, right), accepted)) = COMPARISONS.iter().find_map(split) else {
        refuse!("`{text}` is not a test such as `r0[3] >= 5`");
    };
    let (mut subject, right) = (subject(inferior, left, None)?, right.trim());
    let is_float = subject.notation == Notation::Float || right.parse::<i128>().is_err();
    let number = match right.parse::<f32>() {
        Ok(float) if is_float => {
            subject.notation = Notation::Float;
            float.to_bits()
        }
        _ => address(inferior, right)?,
    };
    Ok(Test {
        subject,
        accepted,
        number,
    })
}
