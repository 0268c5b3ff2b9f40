//! Random nests of loops, branches and replays do what an interpreter does.

use std::num::Wrapping;
use std::ops::Range;

use fastrand::Rng;
use futures_channel::oneshot;
use laneway::chip::Chip;
use laneway::ndarray::{Array1, ArrayViewMut1, Ix1};
use laneway::reduce::Sum;
use laneway::{CoreType, Runtime, Task};
use laneway::{Error, Graph, GraphBuilder, Level, RunOptions, Subgraph, Submit, Tensor};

use crate::support::{MODES, reconciled, run_as, runtime, seeds};

const LEN: usize = 12;

type Cell = Wrapping<u64>;

/// The kind of task that a step is.
#[derive(Clone, Copy, Debug)]
enum Way {
    Plain,
    Spread,
    Loop,
    /// On the chip, if there is one.
    Device,
    /// One task returns the element, and another takes it.
    Value,
    /// The same, by way of another thread.
    Event,
    Commute,
    Reduce,
}

const WAYS: [Way; 8] = {
    use Way::*;
    [Plain, Spread, Loop, Device, Value, Event, Commute, Reduce]
};

#[derive(Clone, Debug)]
enum Step {
    /// Mixes one element into a range that lies above it.
    Mix {
        from: usize,
        into: Range<usize>,
        way: Way,
    },
    /// Until the element is a multiple of three, but at most three times in a row.
    Repeat(Vec<Step>, usize),
    /// If the element is even.
    Branch(Vec<Step>, usize),
    /// Defines a subgraph, which the steps after it can replay at any depth.
    Define {
        steps: Vec<Step>,
        embedded: bool,
    },
    Replay(usize),
}

fn draw(rng: &mut Rng, depth: usize, mut defined: usize) -> Vec<Step> {
    let step = |_| match rng.u8(..if depth < 3 { 10 } else { 6 }) {
        4 | 5 if defined > 0 => Step::Replay(rng.usize(..defined)),
        6 => Step::Repeat(draw(rng, depth + 1, defined), rng.usize(..LEN)),
        7 => Step::Branch(draw(rng, depth + 1, defined), rng.usize(..LEN)),
        kind @ 8.. => {
            let embedded = kind == 9;
            let steps = draw(rng, depth + 1, if embedded { 0 } else { defined });
            defined += 1;
            Step::Define { steps, embedded }
        }
        _ => {
            let start = rng.usize(1..LEN);
            let into = start..rng.usize(start..=LEN.min(start + 3));
            Step::Mix {
                from: rng.usize(..start),
                into,
                way: rng.choice(WAYS).unwrap(),
            }
        }
    };
    (0..[12, 5, 3, 2][depth]).map(step).collect()
}

fn mix(from: Cell, mut into: ArrayViewMut1<'_, Cell>) {
    let scramble =
        |cell: Cell| Wrapping(cell.0.wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(23));
    into.mapv_inplace(|old| scramble(old ^ from));
}

fn is_last_pass(Wrapping(element): Cell, passes: &mut u32) -> bool {
    *passes += 1;
    let is_last = element.is_multiple_of(3) || *passes == 3;
    *passes *= u32::from(!is_last);
    is_last
}

#[derive(Clone)]
struct Definition<'a>(&'a [Step], Vec<Definition<'a>>);

fn interpret<'a>(steps: &'a [Step], x: &mut Array1<Cell>, mut defined: Vec<Definition<'a>>) {
    for step in steps {
        match step {
            Step::Mix { from, into, way } => {
                let from = x[*from];
                let mut into = ArrayViewMut1::from(&mut x.as_slice_mut().unwrap()[into.clone()]);
                match way {
                    Way::Commute | Way::Reduce => into.mapv_inplace(|old| old + from),
                    _ => mix(from, into),
                }
            }
            Step::Repeat(body, watched) => {
                let mut passes = 0;
                interpret(body, x, defined.clone());
                while !is_last_pass(x[*watched], &mut passes) {
                    interpret(body, x, defined.clone());
                }
            }
            Step::Branch(body, watched) if x[*watched].0.is_multiple_of(2) => {
                interpret(body, x, defined.clone())
            }
            Step::Branch(..) => {}
            Step::Define {
                steps,
                embedded: true,
            } => defined.push(Definition(steps, Vec::new())),
            Step::Define { steps, .. } => defined.push(Definition(steps, defined.clone())),
            Step::Replay(index) => interpret(defined[*index].0, x, defined[*index].1.clone()),
        }
    }
}

fn submit_mix<'env>(
    to: &mut impl Submit<'env>,
    from: Tensor<Cell, Ix1>,
    into: Tensor<Cell, Ix1>,
    way: Way,
) -> Result<(), Error> {
    let (from, whole, parts) = (from.read(), into.update(), into.update().split(0));
    let add = |from: Cell, mut into: ArrayViewMut1<'_, Cell>| into.mapv_inplace(|old| old + from);
    match way {
        Way::Plain => to.task("mix", (from, whole), |(from, into)| mix(from[0], into)),
        Way::Spread => to.spread("spread", 2, (from, parts), |_, (from, into)| {
            mix(from[0], into)
        }),
        Way::Loop | Way::Device => {
            let task = match way {
                Way::Loop => Task::new("loop"),
                _ => Task::new("device").on(CoreType::Vector).or_cpu(),
            };
            to.for_each(task, 0..into.dim(), (from, parts), |_, (from, into)| {
                mix(from[0], into)
            })
        }
        Way::Value | Way::Event => {
            let value = match way {
                Way::Value => to.produce("get", from, |from| Ok(from[0]))?,
                _ => to.produce_async("ask", from, |from| {
                    let (from, (reply, answer)) = (from[0], oneshot::channel());
                    std::thread::spawn(move || reply.send(from));
                    async { Ok(answer.await?) }
                })?,
            };
            to.task("mix", (value.read(), whole), |(from, into)| {
                mix(*from, into)
            })
        }
        Way::Commute => to.task("commute", (from, into.commute()), move |(from, into)| {
            add(from[0], into)
        }),
        Way::Reduce => to.task("reduce", (from, into.reduce(Sum)), move |(from, into)| {
            add(from[0], into)
        }),
    }
    .map(drop)
}

fn submit<'env>(
    to: &mut impl Submit<'env>,
    steps: &[Step],
    x: Tensor<Cell, Ix1>,
    mut defined: Vec<Subgraph>,
) -> Result<(), Error> {
    let element = |index: usize| x.slice(index..=index).read();
    for step in steps {
        let inner = |body| {
            let defined = defined.clone();
            move |g: &mut GraphBuilder<'env>| submit(g, body, x, defined)
        };
        match step {
            Step::Mix { from, into, way } => {
                submit_mix(to, x.slice(*from..=*from), x.slice(into.clone()), *way)?;
            }
            Step::Repeat(body, watched) => {
                let mut passes = 0;
                let body = |g: &mut _| inner(body)(g).map(|_| element(*watched));
                to.repeat("repeat", body, move |x| is_last_pass(x[0], &mut passes))?;
            }
            Step::Branch(body, watched) => {
                to.branch(
                    "branch",
                    element(*watched),
                    |x| x[0].0.is_multiple_of(2),
                    inner(body),
                )?;
            }
            Step::Define {
                steps,
                embedded: true,
            } => {
                let mut builder = Graph::builder();
                let own = builder.own(Array1::default(LEN));
                submit(&mut builder, steps, own, Vec::new())?;
                defined.push(to.embed(builder.build()?, |links| links.link(&own, &x))?);
            }
            Step::Define { steps, .. } => defined.push(to.record(inner(steps))?),
            Step::Replay(index) => drop(to.replay("replay", &defined[*index])?),
        }
    }
    Ok(())
}

fn program(seed: u64) -> (Vec<Step>, Array1<Cell>, Array1<Cell>) {
    let mut rng = Rng::with_seed(seed);
    let (steps, before) = (
        draw(&mut rng, 0, 0),
        Array1::from_shape_simple_fn(LEN, || Wrapping(rng.u64(..))),
    );
    let mut after = before.clone();
    interpret(&steps, &mut after, Vec::new());
    (steps, before, after)
}

#[test]
fn nests_equal_their_interpretation() {
    let with_chip = Runtime::builder().workers(2).device(Chip::new(1));
    for threads in [
        runtime(1),
        runtime(2),
        runtime(8),
        with_chip.build().unwrap(),
    ] {
        let options = RunOptions::new()
            .profile(Level::Dispatch)
            .dependencies(true)
            .ring_size(threads.workers());
        let runtime = threads.with_options(options);
        for (seed, mode) in seeds(120).zip(MODES.into_iter().cycle()) {
            let (steps, mut x, expected) = program(seed);
            let run = run_as!(mode, runtime, |to| {
                let x = to.lend(&mut x);
                submit(to, &steps, x, Vec::new())
            });
            let run = run.unwrap();
            assert_eq!(x, expected, "seed {seed} as a {mode}: {steps:#?}");

            // Every pass has tokens of its own, and its edges hold in time.
            let trace = run.trace().unwrap();
            assert_eq!(reconciled(&trace).dropped, 0);
            let analysis = trace.analyze();
            assert_eq!(
                analysis.tasks().len() as u64,
                run.task_count(),
                "seed {seed}"
            );
            for edge in analysis.edges() {
                let (from, to) = (analysis.task(edge.from), analysis.task(edge.to));
                assert!(
                    from.start().unwrap() <= to.end().unwrap(),
                    "seed {seed}: {edge:?}"
                );
            }
        }
    }
}

#[test]
fn nests_follow_their_graph_to_bound_data_and_back() {
    let runtime = runtime(2);
    for seed in seeds(60) {
        let (steps, before, expected) = program(seed);
        let mut builder = Graph::builder();
        let x = builder.own(before.clone());
        submit(&mut builder, &steps, x, Vec::new()).unwrap();
        let mut graph = builder.build().unwrap();

        let mut backwards = before.clone();
        backwards.invert_axis(laneway::ndarray::Axis(0));
        backwards.assign(&before);
        runtime
            .run(graph.bind(&x, &mut backwards).unwrap())
            .unwrap();
        assert_eq!(backwards, expected, "seed {seed}");
        drop(backwards);
        assert_eq!(graph.view(&x).unwrap(), before, "seed {seed}");
        runtime.run(&mut graph).unwrap();
        assert_eq!(graph.view(&x).unwrap(), expected, "seed {seed}");
    }
}
