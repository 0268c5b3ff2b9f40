//! A timed run as a `.lane` trace.

use laneway_trace::format::{Chunk, Clock, CoreRecord, TraceBuilder};
use laneway_trace::{CoreType, Lane, Mode, RecordKind, RunInfo, TimeSource, Trace};

use super::Profile;
use super::slice::QPUS_PER_SLICE;
use crate::emu::QPUS;

const V3D_CLOCK: u32 = 1;
const TRANSFERS: [&str; 2] = ["DMA load", "DMA store"];

impl Profile {
    /// A trace with a lane for each QPU, then one for the load engine and one for the store engine.
    /// Each program and each transfer is a task. It needs a [timeline](crate::emu::Builder::timeline).
    pub fn to_trace(&self, title: &str) -> Option<Trace> {
        let timeline = self.timeline.as_ref()?;
        let mut trace = TraceBuilder::new();
        let run = RunInfo::new(1, Mode::External, 0).with_title(title);
        trace.push(&Chunk::Run(&run));
        let megahertz = self.model.megahertz;
        let clock = Clock::new(V3D_CLOCK, 0, 0, 1e3 / f64::from(megahertz));
        trace.push(&Chunk::Clock(clock));
        trace.push(&Chunk::Note(&format!(
            "A model of V3D at {megahertz} MHz predicted these times. \
             A program's time includes its stalls."
        )));

        let mut programs: Vec<_> = timeline.names.iter().collect();
        programs.sort_by_key(|&(_, number)| number);
        let programs = programs.into_iter().map(|(name, _)| name.as_str());
        for (id, name) in (0..).zip(TRANSFERS.into_iter().chain(programs)) {
            trace.push(&Chunk::KernelName { id, name });
        }

        let mut tokens = 0..;
        for (lane, spans) in (0..).zip(timeline.qpus.iter().chain(&timeline.engines)) {
            let engine = u32::checked_sub(lane, QPUS as u32);
            let core = match engine {
                Some(_) => Lane::core(lane, CoreType::Dma),
                None => Lane::core(lane, CoreType::Qpu).in_cluster(lane / QPUS_PER_SLICE as u32),
            };
            trace.push(&Chunk::Lane(core.timed_by(V3D_CLOCK, TimeSource::Model)));
            let mut records = Vec::with_capacity(spans.kept.len());
            for (span, token) in spans.kept.iter().zip(&mut tokens) {
                records.push(CoreRecord {
                    token,
                    start: span.clocks.start,
                    end: span.clocks.end,
                    kernel: engine.unwrap_or(TRANSFERS.len() as u32 + span.what),
                    ..CoreRecord::default()
                });
                if engine.is_some() {
                    let label = &format!("for QPU {}", span.what);
                    trace.push(&Chunk::TaskLabel { token, label });
                }
            }
            let records = &records;
            trace.push(&Chunk::CoreRecords { lane, records });
            trace.push(&Chunk::Counts {
                lane,
                kind: RecordKind::Core,
                written: records.len() as u64 + spans.dropped,
                dropped: spans.dropped,
            });
        }
        trace.push(&Chunk::End);
        Some(trace.finish())
    }
}
