//! The options that predict a run's time on a Pi, and write its profile.

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use laneway_qpu::emu::Builder;
use laneway_qpu::emu::timing::{Model, Profile, Stall};
use serde_json::{Map, Value, json};

use crate::exit::Usage;
use crate::files::{Files, Output, Outputs};

#[derive(clap::Args)]
#[command(next_help_heading = "Timing")]
#[group(multiple = true, conflicts_with = "seed")]
pub struct TimingArgs {
    /// Count the clocks that a Raspberry Pi would take. The options below imply it
    #[arg(long)]
    timed: bool,

    /// The board to predict for [default: 2]
    #[arg(long, value_enum, value_name = "BOARD")]
    pi: Option<Pi>,

    /// Change one of the board's parameters, such as megahertz=400
    #[arg(long, value_name = "NAME=N", value_parser = parameter)]
    model: Vec<(String, u32)>,

    /// Write the source with each line's executions and stalls; `-` is standard output
    #[arg(long, value_name = "FILE")]
    listing: Option<PathBuf>,

    /// Write a trace with a lane for each QPU and each DMA engine
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Pi {
    Zero,
    #[value(name = "1")]
    One,
    #[value(name = "2")]
    Two,
    #[value(name = "3")]
    Three,
}

fn parameter(text: &str) -> Result<(String, u32), String> {
    let (name, value) = text.split_once('=').ok_or("expected NAME=N")?;
    let number = (value.parse()).map_err(|_| format!("`{value}` is not a whole number"))?;
    Ok((name.to_owned(), number))
}

impl TimingArgs {
    /// Makes the emulator timed, if any option asks for that.
    pub fn apply(&self, builder: Builder) -> Result<Builder> {
        let writes = self.listing.is_some() || self.trace.is_some();
        if !(self.timed || writes || self.pi.is_some() || !self.model.is_empty()) {
            return Ok(builder);
        }
        let mut model = match self.pi.unwrap_or(Pi::Two) {
            Pi::Zero => Model::PI_ZERO,
            Pi::One => Model::PI_1,
            Pi::Two => Model::PI_2,
            Pi::Three => Model::PI_3,
        };
        for (name, value) in &self.model {
            (model.set(name, *value)).map_err(|error| Usage(format!("--model: {error}")))?;
        }
        Ok(builder.timed(model).timeline(self.trace.is_some()))
    }

    /// Names the files that were asked for.
    pub fn outputs(&self, files: &mut Files) -> ProfileOutputs {
        ProfileOutputs {
            listing: self.listing.as_deref().map(|path| files.output(path)),
            trace: self.trace.as_deref().map(|path| files.output(path)),
        }
    }
}

pub struct ProfileOutputs {
    listing: Option<Output>,
    trace: Option<Output>,
}

impl ProfileOutputs {
    pub fn write(&self, outputs: &mut Outputs, profile: &Profile, title: &str) {
        if let Some(listing) = self.listing {
            outputs.write(listing, |out| write!(out, "{}", profile.listing()));
        }
        if let Some(trace) = self.trace {
            outputs.write(trace, |out| match profile.to_trace(title) {
                Some(trace) => trace.write_to(out),
                None => Err(io::Error::other("the run kept no timeline")),
            });
        }
    }
}

/// The prediction in one line.
pub fn summary(profile: &Profile) -> String {
    let (clocks, time) = (profile.clocks(), profile.time());
    let megahertz = profile.model().megahertz;
    format!("{clocks} clocks, predicted to take {time:.3?} at {megahertz} MHz")
}

/// Adds the prediction to a JSON object.
pub fn add_json(profile: &Profile, object: &mut Value) {
    let stalled = |&cause: &Stall| (cause.name().into(), profile.total().stalled(cause).into());
    let stalls: Map<_, _> = Stall::ALL.iter().map(stalled).collect();
    object["clocks"] = json!(profile.clocks());
    object["predicted_seconds"] = json!(profile.time().as_secs_f64());
    object["stall_clocks"] = stalls.into();
}
