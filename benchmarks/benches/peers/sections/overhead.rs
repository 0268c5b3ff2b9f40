//! What a task costs when its body is empty. A column headed "vs" is a peer's cost over laneway's.

use anyhow::Result;
use benchmarks::stats::{geometric_mean, least};
use benchmarks::table::{Table, note};

use super::render;
use crate::contenders::Contender::{self, *};
use crate::options::Options;
use crate::sample::{Request, interleave};

pub fn rerun(options: &Options) -> Result<String> {
    let contenders = [Serial, LanewayGraph, Taskflow, OneTbb, Rayon, RayonSpawn];
    let ratios = ["vs C++", "vs rayon", "vs rayon-spawn"];
    let mut table = Table::new("shape", headings(&contenders, &ratios));
    for (shape, pattern) in options.patterns() {
        let entries = contenders.map(|contender| (contender, Request::new(options)));
        let costs = interleave(options, &pattern, entries)?.map(|costs| costs.run_ns);
        let [_, ours, taskflow, onetbb, rayon, rayon_spawn] = costs;
        let ratios = [least([taskflow, onetbb]), rayon, rayon_spawn].map(|peer| peer / ours);
        table.row(shape, costs.into_iter().chain(ratios));
    }
    let mean = |heading| geometric_mean(table.column(heading));
    let notes = [
        note("Against the better of Taskflow and oneTBB", mean("vs C++")),
        note(
            "The same, on the worst shape",
            least(table.column("vs C++")),
        ),
        note("Against rayon", mean("vs rayon")),
        note("Against rayon-spawn", mean("vs rayon-spawn")),
    ];
    Ok(render(&table.with_means(), &notes))
}

pub fn build(options: &Options) -> Result<String> {
    let request = Request {
        warm_up: 0,
        duration_ms: 0,
        ..Request::new(options)
    };
    let headings = ["ns", "retained", "peak"]
        .map(|unit| [format!("laneway {unit}"), format!("taskflow {unit}")]);
    let mut table = Table::new("shape", headings.as_flattened());
    for (shape, pattern) in options.patterns() {
        let both = interleave(
            options,
            &pattern,
            [(LanewayGraph, request), (Taskflow, request)],
        )?;
        let row = [
            both.map(|costs| costs.build_ns),
            both.map(|costs| costs.retained_bytes),
            both.map(|costs| costs.peak_bytes),
        ];
        table.row(shape, row.concat());
    }
    let mean = |heading: &str| geometric_mean(table.column(heading));
    let [time, retained, peak] = headings.map(|[ours, theirs]| mean(&theirs) / mean(&ours));
    let notes = [
        note("Taskflow's time over laneway's", time),
        note("Taskflow's retained memory over laneway's", retained),
        note("Taskflow's peak memory over laneway's", peak),
    ];
    Ok(render(&table.with_means(), &notes))
}

pub fn stream(options: &Options) -> Result<String> {
    let contenders = [LanewayStream, OpenMp, StarPu];
    let mut table = Table::new("shape", headings(&contenders, &["vs openmp"]));
    for (shape, pattern) in options.patterns() {
        let entries = contenders.map(|contender| (contender, Request::new(options)));
        let [ours, openmp, starpu] = interleave(options, &pattern, entries)?.map(|c| c.run_ns);
        table.row(shape, [ours, openmp, starpu, openmp / ours]);
    }
    let ratios = || table.column("vs openmp");
    let notes = [
        note("Against libgomp", geometric_mean(ratios())),
        note("The same, on the worst shape", least(ratios())),
    ];
    Ok(render(&table.with_means(), &notes))
}

fn headings(contenders: &[Contender], ratios: &[&'static str]) -> Vec<&'static str> {
    let names = contenders.iter().map(|contender| contender.name());
    names.chain(ratios.iter().copied()).collect()
}
