//! Signals and full disks while results are being saved.

use super::*;

/// Starts to save `a` to a file and then `b` to a pipe, which holds the command there.
fn start_saving(line: &str) -> (Folder, Running, fs::File) {
    let folder = Folder::with_job(job(1, ""));
    fs::write(folder.path("p.qasm"), "thrend\nnop\nnop").unwrap();
    folder.succeed("run job.toml");
    let large = job(2, "").replace("[1, 1]", "[1000000]");
    fs::write(folder.path("job.toml"), large).unwrap();
    fs::remove_file(folder.output("b")).unwrap();
    make_pipe(&folder, "laneway-out/b.npy");
    let running = Running::start(&folder, line);
    let pipe = fs::File::open(folder.output("b")).unwrap();
    (folder, running, pipe)
}

/// Each with the contents that it gives `a`.
const SAVERS: [(&str, [f64; 2]); 2] = [
    ("run job.toml", [2.0; 2]),
    (
        "qpu run p.qasm --buffer a=f32[2] --buffer b=f32[1000000] \
         --save a=laneway-out/a.npy --save b=laneway-out/b.npy",
        [0.0; 2],
    ),
];
const FILES: [&str; 3] = ["a.npy", "b.npy", "trace.lane"];

#[test]
fn one_signal_lets_the_saving_finish() {
    for (line, expected) in SAVERS {
        for (signal, status) in [("INT", 130), ("TERM", 143)] {
            let (folder, mut running, mut pipe) = start_saving(line);
            running.signal(signal);
            running.wait_for("finishing the outputs");
            assert_eq!(pipe.read_to_end(&mut Vec::new()).unwrap(), 4_000_128);
            assert_eq!(running.status(), Some(status));
            assert_eq!(load(&folder.output("a")).1, expected);
            assert_eq!(names(&folder, "laneway-out"), FILES);
        }
    }
}

#[test]
fn a_second_signal_leaves_the_old_files_and_no_draft() {
    for (line, _) in SAVERS {
        let (folder, running, _pipe) = start_saving(line);
        let before = snapshot(&folder, "laneway-out");
        assert!(before.keys().any(|name| name.contains("drafts")));
        running.end_by("INT");
        assert_eq!(names(&folder, "laneway-out"), FILES);
        assert_eq!(load(&folder.output("a")).1, [1.0; 2]);
        assert!(snapshot(&folder, "laneway-out")["trace.lane"] == before["trace.lane"]);
    }
}

#[test]
fn the_next_run_sweeps_up_after_one_that_was_killed() {
    let (folder, running, _pipe) = start_saving("run job.toml");
    // A live command's drafts are left alone.
    folder.succeed("qpu dis p.qasm -o laneway-out/a.npy");
    assert!(
        names(&folder, "laneway-out")
            .iter()
            .any(|name| name.contains("drafts"))
    );
    running.end_by("KILL");
    fs::remove_file(folder.output("b")).unwrap();
    folder.succeed("run job.toml");
    assert_eq!(names(&folder, "laneway-out"), FILES);
}

#[test]
fn a_trace_that_outgrows_the_file_size_limit_costs_no_result() {
    let folder = Folder::with_job(job(3, "{ kernel = 'spin', args = 0, for = 'i = 0:5000' }"));
    let output = shell(&folder, "ulimit -f 40; laneway run job.toml");
    assert!(output.status.success(), "{}", stderr(&output));
    assert_mentions(&stderr(&output), &["warning: "]);
    assert_eq!(load(&folder.output("a")).1, [3.0; 2]);
}

#[test]
fn a_result_that_cannot_fit_is_refused_before_the_run() {
    let folder = Folder::with_job(job(1, ""));
    folder.succeed("run job.toml");
    let before = snapshot(&folder, "laneway-out");
    let endless = job(2, "{ kernel = 'spin', args = 1e12 }").replace("[1, 1]", "[100000]");
    fs::write(folder.path("job.toml"), endless).unwrap();
    let output = shell(&folder, "ulimit -f 40; laneway run job.toml");
    assert_mentions(&stderr(&output), &["b.npy, which takes 400128 bytes"]);
    assert!(snapshot(&folder, "laneway-out") == before);
}

#[cfg(target_os = "linux")]
#[test]
fn a_profile_that_cannot_be_written_costs_no_result() {
    let folder = Folder::new();
    fs::write(folder.path("p.qasm"), "thrend\nnop\nnop").unwrap();
    let line = "qpu run p.qasm --buffer a=f32[2] --save a=a.npy --trace /dev/full";
    assert_mentions(&folder.fail(1, line), &["cannot write /dev/full"]);
    assert_eq!(load(&folder.path("a.npy")).1, [0.0; 2]);
}
