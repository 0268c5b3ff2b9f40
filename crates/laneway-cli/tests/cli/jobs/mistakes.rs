//! Jobs that are refused before any task runs.

use super::*;

const TENSORS: &str = "[tensors]
a = { shape = [4, 4], dtype = 'f32' }
b = { shape = [4, 2], dtype = 'f32', output = true }
n = { shape = [4, 4], dtype = 'i32' }
";

/// `job` has `@` where the message must point.
#[track_caller]
fn assert_refused(job: &str, cause: &str) {
    let before = &job[..job.find('@').unwrap()];
    let (line, column) = (
        before.split('\n').count(),
        before.split('\n').next_back().unwrap().chars().count() + 1,
    );
    let folder = Folder::with_job(job.replace('@', ""));
    folder.copy_in("npy/f32.npy", "f32.npy");
    fs::write(
        folder.path("cut.npy"),
        &fs::read(data("npy/f32.npy")).unwrap()[..150],
    )
    .unwrap();
    let message = folder.fail(1, "run job.toml");
    assert_mentions(
        &message,
        &[&format!("error: job.toml:{line}:{column}: "), cause],
    );
    assert!(!folder.path("laneway-out").exists());
}

#[test]
fn mistakes_in_tasks() {
    #[rustfmt::skip]
    let cases = [
        ("kernel = @'gem'", "unknown kernel `gem`; did you mean `gemm`?"),
        ("kernel = 'spin'\n@agrs = [1]", "unknown key `agrs`; did you mean `args`?"),
        ("kernel = 'add'\nargs = @['a', 'a']", "takes the arguments (a, b, out), but `args` has 2"),
        ("kernel = 'copy'\nargs = ['a', @'z']", "unknown tensor `z`; the choices are a, b, n"),
        ("kernel = 'copy'\nargs = ['a', @'n']", "its first is f32 and `n` is i32"),
        ("kernel = 'copy'\nargs = ['a', @3]", "expected a tensor"),
        ("kernel = 'potrf'\nargs = [@'n']", "needs f32 or f64"),
        ("kernel = @'potrf'\nargs = ['b']", "needs a square shape, but a is [4, 2]"),
        ("kernel = @'potrf'\nargs = ['a']\nblocks = 2", "cannot split into `blocks`"),
        ("kernel = @'gemm'\nargs = ['a', 'a', 'b']", "but a is [4, 4], b is [4, 4], c is [4, 2]"),
        ("kernel = @'trsm'\nargs = ['a', 'b']", "but l is [4, 4], b is [4, 2]"),
        ("kernel = @'syrk'\nargs = ['a[0]', 'b']", "but a is [4], c is [4, 2]"),
        ("kernel = @'softmax'\nargs = ['a[0, 0]', 'b[0, 0]']", "at least one axis"),
        ("kernel = @'copy'\nfor = 'i = 0:4'\nargs = ['a[0, i:i+2]', 'b[i]']", "in is [1], out is [2] (at i = 3)"),
        ("kernel = 'copy'\nargs = ['a[:2]', @'a[1:3]']", "overlap in `a`"),
        ("kernel = 'fill'\nfor = 'i = 0:9'\nargs = [@'a[i]', 0]", "index 4 is out of bounds for axis 0 of size 4 (at i = 4)"),
        ("kernel = 'fill'\nargs = [@'a[j:]', 0]", "unknown loop variable `j`"),
        ("kernel = 'fill'\nargs = ['n', @0.5]", "0.5 is not a value of type i32"),
        ("kernel = 'fill'\nargs = ['a', @1e39]", "1e39 is not a value of type f32"),
        ("kernel = @'spin'\nargs = [-1]", "cannot stay busy for -1"),
        ("kernel = 'spin'\nargs = [1]\nfor = [@'i = 0:4:0']", "step cannot be 0"),
        ("kernel = 'spin'\nargs = [1]\nfor = [@'i in 0..4']", "a loop reads \"i = START:END\""),
        ("kernel = 'spin'\nargs = [1]\nfor = [@'i = 0:1e6', 'j = 0:1e6']", "over 1000000000 turns"),
        ("kernel = 'spin'\nargs = [1]\nblocks = @0", "expected 1 to 65535 blocks"),
        ("kernel = 'spin'\nargs = [1]\ndevice = @'gpu'", "unknown device `gpu`"),
        ("kernel = 'spin'\nargs = [1]\nafter = [@'x']", "unknown task `x`"),
        ("kernel = 'spin'\nargs = [1]\nname = 'x'\nafter = [@'x']", "`x` is after itself"),
        ("kernel = 'spin'\nargs = [1]\nname = 'x'\nafter = [@'y']\n[[tasks]]\nkernel = 'spin'\nargs = [1]\nname = 'y'", "`x` is after `y`, which comes later"),
    ];
    for (task, cause) in cases {
        assert_refused(&format!("{TENSORS}[[tasks]]\n{task}"), cause);
    }
}

#[test]
fn mistakes_in_tensors_and_kernels() {
    #[rustfmt::skip]
    let cases = [
        ("tensors.a = { file = @'none.npy' }", "tensor `a`: cannot read none.npy"),
        ("tensors.a = { file = @'cut.npy' }", "cut.npy: the file is cut short at byte 150"),
        ("tensors.a = { file = 'f32.npy', shape = @[24] }", "f32.npy holds f32[2, 3, 4]"),
        ("tensors.a = { file = 'f32.npy', dtype = @'f64' }", "f32.npy holds f32[2, 3, 4]"),
        ("tensors.a = @{ shape = [2] }", "both `shape` and `dtype`"),
        ("tensors.a = { shape = [2], dtype = @'f128' }", "unknown type `f128`"),
        ("tensors.a = { shape = [@-2], dtype = 'f32' }", "found -2"),
        ("tensors.a = { shape = @[1e7, 1e7, 1e7], dtype = 'f32' }", "too large"),
        ("tensors.a = { shape = @[1e7, 1e7], dtype = 'f32' }", "memory"),
        ("tensors.@'../a' = { shape = [2], dtype = 'f32' }", "cannot name a tensor"),
        ("tasks = []\nkernels.@add = { library = 'x.so', params = [] }", "is a built-in kernel"),
        ("tasks = []\nkernels.k = { library = 'x.so', params = [@'inn'] }", "did you mean `in`?"),
        ("tasks = []\nkernels.k = { library = @'x.so', params = [] }", "cannot load x.so"),
        ("tasks = []\nkernels.k = { library = @'f32.npy', params = [] }", "cannot load f32.npy"),
    ];
    for (job, cause) in cases {
        assert_refused(job, cause);
    }
}

#[test]
fn mistakes_in_the_syntax() {
    assert_refused("tasks =\u{a0}@[]", "unusual space");
    assert_refused("{@“tasks”: []}", "curly quotes");
    assert_refused("{\"tasks\": [],\n@}", "remove the comma");
    assert_refused("{@// none\n}", "comments are for TOML");
    assert_refused("```toml@\ntasks = []\n```", "Markdown fence");
    assert_refused("{\"tasks\": [-@Infinity]}", "\"-inf\", in quotes");
    assert_refused("@", "no tensors and no tasks");
    assert_refused("[[@task]]", "did you mean `tasks`?");
    assert_refused("[tensors]\na = @= 1", "invalid TOML");
    assert_refused("{\"tasks\": [\n  1 @2]}", "invalid JSON");
    assert_refused("{\"tasks\": [],\n @\"tasks\": []}", "duplicate key");
    assert_refused(
        "{\"tasks\": [{\"name\": \"\u{e9}\", \"kernel\": @\"spun\"}]}",
        "did you mean `spin`?",
    );
}

#[test]
fn deep_nesting_is_refused_without_a_crash() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    for job in [
        format!("tasks = {deep}"),
        format!("{{\"tasks\": {deep}}}"),
        "a.".repeat(100_000) + "a = 1",
    ] {
        let message = Folder::with_job(job).fail(1, "run job.toml");
        assert!(
            message.starts_with("error: job.toml:1:") && message.len() < 500,
            "{message}"
        );
    }
}

#[test]
fn an_output_never_replaces_an_input() {
    let folder = Folder::with_job(
        "tensors.a = { file = 'a.npy', output = true }\ntasks = [{ kernel = 'fill', args = ['a', 1] }]",
    );
    folder.copy_in("npy/f32.npy", "a.npy");
    assert_mentions(
        &folder.fail(1, "run job.toml --out ."),
        &["a.npy is an input", "--out"],
    );
    assert_eq!(load(&folder.path("a.npy")), load(&data("npy/f32.npy")));
}

#[test]
fn a_wrong_command_line_exits_with_2() {
    for line in [
        "run",
        "run job.toml --workers 0",
        "run job.toml --profile 5",
        "run job.toml --mode fast",
        "run job.toml --stall-after nan",
        "demo nothing",
        "demo matmul --tile 0",
        "demo matmul --input a.npy",
    ] {
        assert_mentions(&Folder::new().fail(2, line), &["error: "]);
    }
}

#[test]
fn a_jobs_text_cannot_control_the_terminal() {
    let escapes = r"\u001b[2J\r\u202e\u009b";
    for job in [
        format!("tensors.a = {{ file = \"{escapes}\" }}"),
        format!("tasks = []\nkernels.\"{escapes}\" = {{ params = [] }}"),
        format!(
            "tasks = [{{ kernel = 'spin', args = 0, name = \"{escapes}\", after = \"{escapes}\" }}]"
        ),
        "tasks = 1 # \u{202e}\u{9b}".into(),
    ] {
        let message = Folder::with_job(job).fail(1, "run job.toml");
        assert!(
            !message.contains(['\x1b', '\r', '\u{202e}', '\u{9b}']),
            "{message:?}"
        );
    }
}

#[cfg(target_os = "linux")]
#[test]
fn what_would_not_fit_under_ulimit_is_refused() {
    let many_tables = format!("tasks = [{}]", "{a.a.a.a=1},".repeat(250_000));
    for (job, line, cause) in [
        (
            "tensors.a = { shape = [1e9], dtype = 'u8' }",
            "run job.toml",
            "the tensors up to `a`",
        ),
        (&many_tables, "run job.toml", "this job would take"),
        // Checking each task would find the last one's mistake.
        (
            "tasks = [{ kernel = 'spin', args = '5e6 - i', for = 'i = 0:6e6' }]",
            "run job.toml --mode graph",
            "a graph of its 6000000 tasks",
        ),
        (
            "",
            "demo matmul --size 200 --tile 1 --mode graph --workers 1",
            "a graph of 8000000 tasks",
        ),
    ] {
        let (folder, mut shell) = (Folder::with_job(job), Command::new("sh"));
        let script = format!("ulimit -v 1000000; exec \"$0\" {line}");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_laneway")]);
        let output = shell.current_dir(&folder.0).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{}", stderr(&output));
        assert_mentions(&stderr(&output), &[cause, "of memory"]);
    }
}
