//! The options of every command that runs the emulator.

use laneway_qpu::emu::{self, Builder, Emulator, Warning};

use crate::output::note;

#[derive(clap::Args)]
#[command(next_help_heading = "Emulator")]
pub struct EmulatorArgs {
    /// Look for hazards that only a run can show, and fail if there are any
    #[arg(long)]
    check: bool,

    /// Interleave the QPUs at random, to shake out races; a seed repeats its run
    #[arg(long, value_name = "N")]
    seed: Option<u64>,

    /// Give up after about N instructions in which no program starts or ends
    #[arg(long, value_name = "N", default_value_t = Builder::DEFAULT_STEP_LIMIT)]
    max_steps: u64,

    /// How to run instructions; the results are the same
    #[arg(long, value_enum, default_value = "fast")]
    engine: Engine,

    /// Host threads to use at most [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    threads: Option<u16>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Engine {
    /// Translated to native code where the host allows
    Fast,
    /// Decoded once, and interpreted on host SIMD
    Predecoded,
    /// The plain interpreter that defines the behaviour
    Reference,
}

impl EmulatorArgs {
    pub fn builder(&self) -> Builder {
        let engine = match self.engine {
            Engine::Fast => emu::Engine::Fast,
            Engine::Predecoded => emu::Engine::Predecoded,
            Engine::Reference => emu::Engine::Reference,
        };
        let builder = Emulator::builder().engine(engine).check_hazards(self.check);
        let mut builder = builder.step_limit(self.max_steps);
        if let Some(seed) = self.seed {
            builder = builder.seed(seed);
        }
        if let Some(threads) = self.threads {
            builder = builder.threads(threads.into());
        }
        builder
    }
}

/// Prints warnings, and counts the hazards among them.
#[derive(Default)]
pub struct Warnings {
    hazards: usize,
}

impl Warnings {
    pub fn print(&mut self, warning: &Warning) {
        let is_hazard = warning.concern.is_hazard();
        self.hazards += usize::from(is_hazard);
        let level = if is_hazard { "hazard" } else { "warning" };
        note!("{level}: {warning}");
    }

    pub fn fail_on_hazards(&self) -> anyhow::Result<()> {
        match self.hazards {
            0 => Ok(()),
            1 => anyhow::bail!("1 hazard: a Pi may give other results"),
            count => anyhow::bail!("{count} hazards: a Pi may give other results"),
        }
    }
}
