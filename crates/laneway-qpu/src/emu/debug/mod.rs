//! A debugger that takes gdb's words.
//!
//! `inferior` holds the run, which `timeline` moves forwards and back. `commands` reads a line and
//! hands it to `running` (which stops at `points`), `values`, `info` or `listing`.

/// Writes a line of a command's answer, or gives up.
macro_rules! say {
    ($out:expr, $($format:tt)+) => { writeln!($out, $($format)+)? };
}

/// Gives up on a command, for a reason that its user can act on.
macro_rules! refuse {
    ($($format:tt)+) => { return Err(CommandError::Invalid(format!($($format)+))) };
}

mod args;
mod commands;
mod inferior;
mod info;
mod listing;
mod place;
mod points;
mod running;
mod subject;
mod timeline;
mod values;

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::{Buffer, Emulator, Error, Notation};
use crate::Program;
use crate::program::DataReg;
use inferior::{Inferior, NamedBuffer};
use info::Info;
use listing::Lister;
use points::Points;
use running::Runner;
use timeline::Timeline;
use values::Printer;

type Result<T = (), E = CommandError> = std::result::Result<T, E>;

/// Runs a program under commands such as `break loop`, `step`, `print/f r0` and `reverse-step`.
///
/// ```
/// use laneway_qpu::emu::{Debugger, Emulator};
///
/// let program = laneway_qpu::assemble("mov r0, unif \n add r0, r0, 1 \n thrend \n nop \n nop")?;
/// let mut emulator = Emulator::new()?;
/// let code = emulator.load(&program)?;
/// let mut debugger = Debugger::new(emulator, &code, [[41]])?;
///
/// let mut answers = Vec::new();
/// for command in ["step 2", "reverse-step", "print r0[0]"] {
///     let _ = debugger.execute(command, &mut answers)?;
/// }
/// assert!(answers.ends_with(b"r0[0] = 41\n"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Debugger {
    inferior: Inferior,
    points: Points,
    printer: Printer,
    lister: Lister,
    interrupted: Arc<AtomicBool>,
}

/// Why a [`Debugger`] could not carry out a command. It can take further commands.
#[derive(Debug)]
#[non_exhaustive]
pub enum CommandError {
    /// The command is unknown, or its arguments are wrong.
    Invalid(String),
    /// The answer could not be written.
    Output(io::Error),
}

impl Debugger {
    /// Starts `code` once for each list of uniforms, stopped at its first instruction.
    ///
    /// Hazards are looked for however the emulator was built. The QPUs take one instruction each
    /// in turn. With a [seed](super::Builder::seed), or [timed](super::Builder::timed), they take
    /// the turns that a run would give them.
    pub fn new<U: AsRef<[u32]>>(
        mut emulator: Emulator,
        code: &Buffer,
        uniforms: impl IntoIterator<Item = U>,
    ) -> Result<Self, Error> {
        let program = match emulator.sources.find(code.address()) {
            Some((program, 0)) => program.clone(),
            _ => Program::from_words(emulator.read::<u64>(code)),
        };
        emulator.prepare_run();
        emulator.monitor.hazards.get_or_insert_default();
        for uniforms in uniforms {
            let uniforms = emulator.upload(uniforms.as_ref())?;
            emulator.launch(code.address(), uniforms.address());
        }
        let qpus = emulator.machine.busy().count();
        if qpus == 0 {
            return Err(Error::Invalid("there is no list of uniforms to run".into()));
        }
        Ok(Self {
            points: Points::new(&program),
            inferior: Inferior {
                timeline: Timeline::new(emulator),
                program,
                code: code.address(),
                buffers: Vec::new(),
                qpus,
                focus: 0,
            },
            printer: Printer::new(),
            lister: Lister::default(),
            interrupted: Arc::default(),
        })
    }

    /// Lets commands know `buffer` as `name`, and show it in `notation` unless told otherwise.
    pub fn name_buffer(&mut self, name: impl Into<String>, buffer: &Buffer, notation: Notation) {
        self.inferior.buffers.push(NamedBuffer {
            name: name.into(),
            address: buffer.address(),
            size: buffer.size() as u32,
            notation,
        });
    }

    /// Folds lanes to fit this many columns. Until then, all 16 stand on one line.
    pub fn set_columns(&mut self, columns: usize) {
        self.printer.columns = columns;
    }

    /// A flag that, when another thread or a signal handler sets it, stops the command under way.
    pub fn interrupt_flag(&self) -> Arc<AtomicBool> {
        self.interrupted.clone()
    }

    /// Carries out one line, and writes its answer to `out`. `quit` gives `Break`.
    ///
    /// # Errors
    /// If the command is wrong or `out` fails. A program's fault is an answer, not an error.
    pub fn execute(&mut self, line: &str, out: &mut dyn Write) -> Result<ControlFlow<()>> {
        commands::execute(self, line, out)
    }

    /// Whether an empty line after `line` should repeat it, and as what.
    pub fn command_to_repeat(line: &str) -> Option<&str> {
        commands::command_to_repeat(line)
    }

    /// The words that could finish the last one in `line`, and where that starts.
    pub fn completions(&self, line: &str) -> (usize, Vec<String>) {
        let is_part = |c: char| c.is_alphanumeric() || matches!(c, '_' | '-');
        let before = line.trim_end_matches(is_part);
        let words: BTreeSet<String> = match before.trim() {
            "" | "help" => commands::names().map(String::from).collect(),
            "info" | "i" => info::topics().map(String::from).collect(),
            _ => (self
                .inferior
                .program
                .labels()
                .iter()
                .map(|label| label.name.clone()))
            .chain(
                self.inferior
                    .program
                    .register_names
                    .iter()
                    .map(|(name, _)| name.to_string()),
            )
            .chain(
                self.inferior
                    .buffers
                    .iter()
                    .map(|buffer| buffer.name.clone()),
            )
            .chain(DataReg::all().map(|register| register.to_string()))
            .collect(),
        };
        let fitting = words
            .into_iter()
            .filter(|word| word.starts_with(&line[before.len()..]));
        (before.len(), fitting.collect())
    }

    /// The machine as it stands.
    pub fn emulator(&self) -> &Emulator {
        self.inferior.emulator()
    }

    fn runner(&mut self) -> Runner<'_> {
        Runner {
            inferior: &mut self.inferior,
            points: &mut self.points,
            lister: &mut self.lister,
            printer: &self.printer,
            interrupted: &self.interrupted,
        }
    }

    fn info(&self) -> Info<'_> {
        Info {
            inferior: &self.inferior,
            printer: &self.printer,
            points: &self.points,
        }
    }
}

impl From<io::Error> for CommandError {
    fn from(error: io::Error) -> Self {
        Self::Output(error)
    }
}

impl std::fmt::Display for CommandError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Invalid(message) => f.write_str(message),
            Self::Output(error) => write!(f, "cannot write the answer: {error}"),
        }
    }
}

impl std::error::Error for CommandError {}
