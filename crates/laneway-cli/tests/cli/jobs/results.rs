//! Jobs that succeed.

use super::*;

const QPU_SETUPS: [&str; 2] = [
    "--mode stream --device qpu --board emulator",
    "--mode graph --device qpu --timed",
];

#[test]
fn the_examples_match_numpy() {
    for (job, output) in [
        ("matmul.toml", "c"),
        ("cholesky.toml", "l"),
        ("attention.json", "attended"),
    ] {
        for setup in SETUPS.into_iter().chain(QPU_SETUPS) {
            let folder = Folder::new();
            let mut command = folder.command(&format!("run {setup} --workers 3"));
            let result = command.arg(data("examples").join(job)).output().unwrap();
            assert!(result.status.success(), "{}", stderr(&result));
            assert_matches_numpy(&folder, output);
            assert_eq!(fs::read_dir(folder.path("laneway-out")).unwrap().count(), 2);
        }
    }
}

#[test]
fn every_built_in_gives_numpys_bytes_for_every_type() {
    let job = fs::read_to_string(data("builtins/job.toml")).unwrap();
    for dtype in ["f32", "f64", "i32", "u32"] {
        for setup in SETUPS.into_iter().chain(QPU_SETUPS) {
            let folder = Folder::with_job(job.replace("TYPE", dtype));
            folder.copy_in(
                &format!("builtins/x_{dtype}.npy"),
                &format!("x_{dtype}.npy"),
            );
            folder.succeed(&format!("run job.toml {setup}"));
            let expected = data(&format!("builtins/out_{dtype}.npy"));
            assert_eq!(load(&folder.output("out")), load(&expected), "{dtype}");
        }
    }
}

#[test]
fn numpys_other_types_give_numpys_bytes() {
    let job = fs::read_to_string(data("builtins/job.toml")).unwrap();
    let types = [
        "f16",
        "i8",
        "i16",
        "i64",
        "u8",
        "u16",
        "u64",
        "complex64",
        "complex128",
    ];
    for (dtype, setup) in types
        .into_iter()
        .zip(SETUPS.iter().chain(&QPU_SETUPS).cycle())
    {
        let (folder, input) = (
            Folder::with_job(job.replace("TYPE", dtype)),
            format!("x_{dtype}.npy"),
        );
        folder.copy_in(&format!("builtins/{input}"), &input);
        folder.succeed(&format!("run job.toml {setup}"));
        let expected = fs::read(data(&format!("builtins/out_{dtype}.npy"))).unwrap();
        assert!(
            fs::read(folder.output("out")).unwrap() == expected,
            "{dtype}"
        );
    }
}

#[test]
fn bytes_after_an_array_are_mentioned() {
    let folder = Folder::with_job("tensors.a = { file = 'a.npy' }");
    let array = fs::read(data("examples/data/spd.npy")).unwrap();
    fs::write(folder.path("a.npy"), array.repeat(2)).unwrap();
    for line in ["run job.toml", "demo cholesky --input a.npy"] {
        assert_mentions(&folder.fail(0, line), &["a.npy goes on after its array"]);
    }
}

#[test]
fn jobs_are_read_as_editors_save_them() {
    let toml = "# caf\u{e9}\ntensors.x = { shape = [2], dtype = 'float32', output = true }\n\
                [[tasks]]\nkernel = 'fill'\nargs = [' x [ 1 : ] ', 3]\n";
    let json = "{\"tensors\": {\"x\": {\"shape\": [2.0], \"dtype\": \"<f4\", \"output\": true}},\n\
                \"tasks\": [{\"kernel\": \"fill\", \"name\": null, \"args\": [\"x[-1]\", \"3\"]}]}";
    for text in [toml, json] {
        let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        for bytes in [
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            text.replace('\n', "\r").into_bytes(),
            text.chars().map(|c| c as u8).collect(),
        ] {
            let folder = Folder::with_job(bytes);
            folder.succeed("run job.toml");
            assert_eq!(load(&folder.output("x")).1, [0.0, 3.0]);
        }
    }
}

#[test]
fn empty_and_zero_dimensional_tensors_pass_through() {
    for mode in MODES {
        let folder = Folder::with_job(
            "tensors.s = { file = 's.npy', output = true }
             tensors.e = { file = 'e.npy', output = true }
             tasks = [{ kernel = 'scale', args = ['s', 2] }, { kernel = 'fill', args = ['e', 1] }]",
        );
        folder.copy_in("npy/scalar.npy", "s.npy");
        folder.copy_in("npy/empty.npy", "e.npy");
        folder.succeed(&format!("run job.toml --mode {mode}"));
        assert_eq!(
            load(&folder.output("s")),
            (load(&folder.path("s.npy")).0, vec![5.0])
        );
        assert_eq!(load(&folder.output("e")), load(&folder.path("e.npy")));
    }
}

#[test]
fn a_long_but_empty_tensor_takes_no_time() {
    let folder = Folder::with_job(
        "tensors.e = { shape = [1e9, 1e9, 0], dtype = 'f32', output = true }
         tasks = [{ kernel = 'softmax', args = ['e', 'e'] }]",
    );
    folder.succeed("run job.toml");
    assert_mentions(
        &load(&folder.output("e")).0,
        &["(1000000000, 1000000000, 0)"],
    );
}

#[test]
fn after_and_priority_order_the_tasks() {
    let folder = Folder::new();
    folder.copy_in("examples/pipeline.toml", "job.toml");
    for mode in MODES {
        folder.succeed(&format!("run job.toml --mode {mode} --workers 1"));
        let edges = folder.exported("deps", "edges");
        assert_eq!(edges.len(), 16);
        assert!(edges.iter().all(|edge| edge["kind"] == "explicit"));

        let submitted = folder.exported("deps", "tasks");
        let mut ran = folder.exported("json", "tasks");
        ran.sort_by(|a, b| {
            a["start_us"]
                .as_f64()
                .partial_cmp(&b["start_us"].as_f64())
                .unwrap()
        });
        let position = |task: &Value| {
            submitted
                .iter()
                .position(|t| t["task_id"] == task["task_id"])
        };
        let order: Vec<_> = ran.iter().filter_map(position).collect();
        assert_eq!(order, [0, 8, 7, 6, 5, 4, 3, 2, 1, 9], "{mode}");
    }
}

#[test]
fn after_between_long_or_empty_loops_stays_cheap_and_ordered() {
    let folder = Folder::with_job(
        "tasks = [
            { kernel = 'spin', args = [0], for = 'i = 0:300', name = 'a' },
            { kernel = 'spin', args = [0], for = 'i = 0:0', name = 'b', after = 'a' },
            { kernel = 'spin', args = [0], for = 'i = 0:300', after = 'b' },
        ]",
    );
    folder.succeed("run job.toml");
    assert_eq!(folder.exported("deps", "edges").len(), 600);
}
