//! The command line.

use anyhow::{Context, Result, bail, ensure};
use laneway_kernels::shapes::{Pattern, Shape};
use lexopt::prelude::*;

use crate::contenders::Contender;
use crate::sections::{SECTIONS, Section};

pub struct Options {
    pub sections: Vec<&'static Section>,
    pub rounds: usize,
    pub workers: u32,
    pub scale: f64,
    shapes: Vec<Shape>,
    only: Vec<String>,
}

impl Options {
    /// `None` asks for the usage.
    pub fn parse(args: Vec<String>) -> Result<Option<Self>> {
        let mut options = Self {
            sections: Vec::new(),
            rounds: 7,
            workers: 2,
            scale: 1.0,
            shapes: Vec::new(),
            only: Vec::new(),
        };
        let mut parser = lexopt::Parser::from_args(args);
        while let Some(arg) = parser.next()? {
            match arg {
                Value(name) => options.add_sections(&name.string()?)?,
                Long("rounds") => options.rounds = parser.value()?.parse()?,
                Long("workers") => options.workers = parser.value()?.parse()?,
                Long("scale") => options.scale = parser.value()?.parse()?,
                Long("shape") => {
                    for name in parser.value()?.string()?.split(',') {
                        let unknown = || format!("there is no shape called {name:?}");
                        let shape = Shape::from_name(name).with_context(unknown)?;
                        options.shapes.push(shape);
                    }
                }
                Long("only") => {
                    for name in parser.value()?.string()?.split(',') {
                        let known = Contender::ALL.iter().any(|c| c.name().starts_with(name));
                        ensure!(known, "there is no contender called {name:?}");
                        options.only.push(name.to_owned());
                    }
                }
                Long("bench") => {} // added by cargo
                Short('h') | Long("help") => return Ok(None),
                _ => bail!(arg.unexpected()),
            }
        }
        ensure!(options.rounds > 0, "--rounds must be at least 1");
        ensure!(options.workers > 1, "--workers must be at least 2");
        let scale_fits = options.scale > 0.0 && options.scale <= 100.0;
        ensure!(scale_fits, "--scale must be above 0 and at most 100");
        if options.sections.is_empty() {
            options.sections.extend(SECTIONS);
        }
        if options.shapes.is_empty() {
            options.shapes.extend(Shape::ALL);
        }
        Ok(Some(options))
    }

    fn add_sections(&mut self, prefix: &str) -> Result<()> {
        let mut found = SECTIONS.iter().filter(|s| s.name.starts_with(prefix));
        let unknown = || format!("there is no section called {prefix:?}");
        self.sections.push(found.next().with_context(unknown)?);
        self.sections.extend(found);
        Ok(())
    }

    /// The chosen shapes, at the chosen scale.
    pub fn patterns(&self) -> impl Iterator<Item = (Shape, Pattern)> {
        self.shapes.iter().map(|&s| (s, s.scaled(self.scale)))
    }

    /// A task count, at the chosen scale.
    pub fn scaled(&self, tasks: usize) -> usize {
        (tasks as f64 * self.scale).ceil() as usize
    }

    /// The serial walk is a yardstick and no rival, so it always takes part.
    pub fn includes(&self, contender: Contender) -> bool {
        let named = |prefix: &String| contender.name().starts_with(prefix);
        self.only.is_empty() || self.only.iter().any(named) || contender == Contender::Serial
    }
}

pub fn usage() -> String {
    let line = |section: &Section| format!("  {:<17}{}\n", section.name, section.title);
    let sections: String = SECTIONS.iter().map(line).collect();
    let shapes: Vec<_> = Shape::ALL.iter().map(|shape| shape.name()).collect();
    format!(
        "Usage: cargo bench --bench peers -- [SECTION]... [OPTIONS]

Sections, or the start of their names (default: all):
{sections}
Options:
  --shape A,B      {}
  --only A,B       laneway, taskflow, onetbb, rayon, openmp, starpu
  --rounds N       samples of each figure (default: 7; 3 is enough for a quick run)
  --workers N      threads, except where a section varies them (default: 2)
  --scale X        multiplies task counts, for a quick look (default: 1)",
        shapes.join(", ")
    )
}
