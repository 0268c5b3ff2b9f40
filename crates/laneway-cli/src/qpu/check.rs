//! `laneway qpu check`.

use anyhow::Result;
use laneway_qpu::Severity;
use laneway_qpu::check::{Coverage, RULES, check_allowing};

use super::program::{self, ProgramArgs};
use crate::exit::Silent;
use crate::files::Files;
use crate::output::outln;

/// Find pipeline hazards, which the hardware would not report
///
/// What can change a result is an error, and the exit status is 1. What depends on data, or is
/// disputed, is a warning.
#[derive(clap::Args)]
#[command(after_long_help = rules())]
pub struct Args {
    #[command(flatten)]
    program: ProgramArgs,

    /// Exit with 1 on a warning too
    #[arg(long)]
    deny_warnings: bool,
    /// Leave out these rules; in a source, the comment `# allow(RULE)` does so for one line
    #[arg(long, value_name = "RULE,...", value_delimiter = ',', value_parser = clap::value_parser!(u8).range(1..=RULES.len() as i64))]
    allow: Vec<u8>,
}

pub fn run(args: Args) -> Result<()> {
    let program = args.program.load(&mut Files::default())?;
    let hazards = check_allowing(&program, &args.allow);
    let verdict = program::report(&hazards);

    let count =
        |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    let warnings = hazards.count(Severity::Warning) + program.warnings().count(Severity::Warning);
    outln!(
        "{}: {}, {}, {}",
        args.program.path.display(),
        count(program.words().len(), "word"),
        count(hazards.count(Severity::Error), "error"),
        count(warnings, "warning"),
    )?;
    outln!(
        "Left to the emulator: rules {}, and rules {} where data decides. --help lists the rules.",
        numbers(Coverage::Emulator),
        numbers(Coverage::Partly),
    )?;
    if args.deny_warnings && warnings > 0 {
        return Err(Silent(1).into());
    }
    verdict
}

fn numbers(coverage: Coverage) -> String {
    let rules = RULES.iter().filter(|rule| rule.coverage == coverage);
    rules
        .map(|rule| rule.number.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

fn rules() -> String {
    let mut text = "Rules:".to_owned();
    for rule in RULES {
        let note = match rule.coverage {
            Coverage::Checked => "",
            Coverage::Partly => " [where data decides, left to the emulator]",
            Coverage::Harmless => " [not reported: the hardware only stalls]",
            _ => " [left to the emulator]",
        };
        text += &format!("\n  {:>2}  {}{note}", rule.number, rule.summary);
    }
    text
}
