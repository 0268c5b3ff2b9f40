//! Profiles a pipeline with one slow stage, and says where the time went. Given a file name, it
//! also saves the trace there, for `laneway view`.

use std::thread::sleep;
use std::time::Duration;

use laneway::{Error, Level, RunOptions, Runtime};

fn main() -> Result<(), Error> {
    let options = RunOptions::new()
        .profile(Level::Dispatch)
        .dependencies(true)
        .title("pipeline");
    let runtime = Runtime::builder().workers(4).build()?.with_options(options);
    let work = |milliseconds| sleep(Duration::from_millis(milliseconds));

    let (mut frames, mut movie) = ([0u8; 16], Vec::new());
    let run = runtime.stream(|s| {
        let (frames, movie) = (s.lend(&mut frames), s.lend_value(&mut movie));
        s.name(&frames, "frames")?;
        s.name(&movie, "movie")?;
        for i in 0..frames.dim() {
            let frame = frames.index_axis(0, i);
            s.task("render", frame.write(), move |mut frame| {
                work(2);
                frame.fill(i as u8);
            })?;
            // These all update the movie, so they run one at a time.
            s.task(
                "encode",
                (frame.read(), movie.update()),
                move |(frame, movie)| {
                    work(3);
                    movie.push(frame[()]);
                },
            )?;
        }
        Ok(())
    })?;

    println!("{}", run.report());
    if let Some(path) = std::env::args_os().nth(1) {
        run.trace()?.save(path)?;
    }
    Ok(())
}
