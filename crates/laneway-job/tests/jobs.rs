//! Jobs through the library. `laneway-cli`'s tests cover the rest of the format.

use std::fs;
use std::path::Path;

use laneway::Runtime;
use laneway_job::{Job, Target};
use laneway_npy::Array;
use laneway_qpu::device::Qpus;

fn sample(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/data/0.1")
        .join(name)
}

/// Loads a job that has `é.npy` beside it.
fn load(text: impl AsRef<[u8]>) -> Result<Job, laneway_job::Error> {
    let folder = tempfile::tempdir().unwrap();
    fs::copy(sample("é.npy"), folder.path().join("é.npy")).unwrap();
    fs::write(folder.path().join("job.toml"), text).unwrap();
    Job::load(folder.path().join("job.toml"))
}

/// Runs a job, and gives its tensor `out`.
fn run(mut job: Job) -> Array {
    let runtime = Runtime::builder().device(Qpus::emulated().unwrap());
    (runtime
        .build()
        .unwrap()
        .stream(|s| job.submit(s, Target::Cpu)))
    .unwrap();
    assert!(job.tensors().all(|tensor| tensor.is_complete));
    job.tensors()
        .find(|tensor| tensor.name == "out")
        .unwrap()
        .array
        .clone()
}

fn floats(array: &Array) -> Vec<f64> {
    array.to_f64().unwrap().into_iter().collect()
}

#[test]
fn jobs_of_the_first_release_give_the_same_results() {
    let every_key = [0, 5, 10, 0, 6, 12, 0, 6, 12, 0, 6, 12];
    for (name, expected) in [
        ("every_key.toml", &every_key[..]),
        ("latin1.json", &[0, 2, 4]),
    ] {
        let found = floats(&run(Job::load(sample(name)).unwrap()));
        assert!(
            found.into_iter().eq(expected.iter().map(|&x| f64::from(x))),
            "{name}"
        );
    }
}

#[test]
fn a_stray_byte_in_a_comment_leaves_the_rest_as_utf8() {
    let job = [
        b"# caf\xe9\n",
        "tensors.out = { file = 'é.npy' }".as_bytes(),
    ]
    .concat();
    assert_eq!(floats(&run(load(job).unwrap())), [0.0, 1.0, 2.0]);
}

#[test]
fn whole_numbers_are_exact_to_the_ends_of_their_type() {
    let fill = |dtype, value| {
        load(format!(
            r#"{{"tensors": {{"out": {{"shape": [], "dtype": "{dtype}"}}}},
                "tasks": [{{"kernel": "fill", "args": ["out", {value}]}}]}}"#
        ))
    };
    for (dtype, value, bytes) in [
        (
            "int64",
            "-9007199254740993",
            &(-9007199254740993i64).to_ne_bytes()[..],
        ),
        ("uint64", "\"4294967296 * 4294967296 - 1\"", &[255; 8]),
        ("uint8", "255.0", &[255]),
        ("bool", "true", &[1]),
    ] {
        assert_eq!(run(fill(dtype, value).unwrap()).bytes(), bytes, "{dtype}");
    }
    for (dtype, value) in [
        ("int64", "9223372036854775808"),
        ("uint8", "256"),
        ("u16", "-1"),
        ("bool", "2"),
        ("f16", "1e5"),
    ] {
        let error = fill(dtype, value).unwrap_err().to_string();
        assert!(error.contains("is not a value of type"), "{error}");
    }
}

#[test]
fn a_shared_library_is_loaded_only_on_trust() {
    let error = load("tasks = []\nkernels.k = { library = 'k.so', params = [] }").unwrap_err();
    assert!(error.to_string().contains("trust_libraries"), "{error}");
}

#[test]
fn too_many_tasks_are_refused_before_any_is_checked() {
    // Checking the first task would find that it lacks an argument.
    let task = "[[tasks]]\nkernel = 'spin'\nfor = 'i = 0:6e8'\n";
    let error = load(task.repeat(2)).unwrap_err().to_string();
    assert!(error.contains("job.toml:5:10: the job has over"), "{error}");
}

#[test]
fn a_tensor_has_at_most_64_axes() {
    let job = |axes| {
        load(format!(
            "tensors.out = {{ shape = [{}], dtype = 'u8' }}
             tasks = [{{ kernel = 'fill', args = ['out[0, ...]', 7] }}]",
            "1,".repeat(axes)
        ))
    };
    assert_eq!(run(job(64).unwrap()).bytes(), [7]);
    for axes in [65, 30_000] {
        assert!(
            job(axes)
                .unwrap_err()
                .to_string()
                .contains("the most is 64")
        );
    }
}

#[test]
fn the_mark_stands_under_its_column() {
    let error = load("tensors.'漢字' = { shape = 1, dtype = 0 }")
        .unwrap_err()
        .to_string();
    let column = |part| {
        error
            .lines()
            .find_map(|line| line.strip_suffix(part))
            .unwrap()
    };
    // Each of the two wide characters takes two columns.
    assert_eq!(
        column("^").len(),
        column("0 }").chars().count() + 2,
        "{error}"
    );
}
