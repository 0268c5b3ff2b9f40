//! Holds the estimates of memory against what is really allocated.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use laneway::{Graph, Runtime};

use crate::syntax::Source;
use crate::{Job, Target};

thread_local! {
    /// This thread's bytes now, and at their peak.
    static BYTES: Cell<(i64, i64)> = const { Cell::new((0, 0)) };
}

struct Counting;

fn count(change: i64) {
    let (now, peak) = BYTES.get();
    BYTES.set((now + change, peak.max(now + change)));
}

// SAFETY: every call goes on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // The allocator's own header counts too.
        count(layout.size() as i64 + 16);
        // SAFETY: the caller's promise is passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        count(-(layout.size() as i64) - 16);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size as i64 - layout.size() as i64);
        // SAFETY: as above.
        unsafe { System.realloc(pointer, layout, size) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn peak_of(work: impl FnOnce()) -> u64 {
    BYTES.set((0, 0));
    work();
    BYTES.get().1 as u64
}

fn file(text: &str) -> tempfile::NamedTempFile {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn one_worker() -> Runtime {
    Runtime::builder().workers(1).build().unwrap()
}

#[test]
fn a_file_takes_no_more_than_its_estimate() {
    const A: &str = "tensors.a={shape=[9,9],dtype='f32'}\n";
    const JSON: &str = r#"{"tensors":{"a":{"shape":[9,9],"dtype":"f32"}},"tasks":["#;
    let sum = "+1".repeat(99);
    for (start, item, end) in [
        (
            A,
            "[[tasks]]\nkernel = \"axpy\"\nargs = [\"a[0:4, 0:4]\", \"a[4:8, 4:8]\", 0.5]\n\n",
            "",
        ),
        ("tasks=[", "{kernel='spin',args=0},", "]"),
        ("tasks=[", &format!("{{kernel='spin',args='0{sum}'}},"), "]"),
        (
            "tasks=[",
            "{kernel='spin',args=0,for=['i=0:1','j=0:1']},",
            "]",
        ),
        ("tasks=[", "{a.a.a.a=1},", "]"),
        ("tasks=[", "1,", "]"),
        ("tasks=[", "[1],", "]"),
        ("", "\n", ""),
        (
            JSON,
            r#"{"kernel": "axpy", "args": ["a[0:4, 0:4]", "a[4:8, 4:8]", 0.5]}, "#,
            r#"{"kernel":"spin","args":0}]}"#,
        ),
        (
            JSON,
            r#"{"kernel":"fill","args":["a",0]},"#,
            r#"{"kernel":"spin","args":0}]}"#,
        ),
        (JSON, "1,", "1]}"),
    ] {
        // Just past a power of two, lists have the most spare room.
        let file = file(&[start, &item.repeat(8300), end].concat());
        let source = Source::read(file.path(), crate::memory::Budget::now()).unwrap();
        let (estimate, peak) = (
            source.footprint(u64::MAX),
            peak_of(|| drop(Job::load(&file))),
        );
        println!(
            "{} and {} times the size of {item:?}",
            peak as usize / source.text.len(),
            estimate as usize / source.text.len()
        );
        assert!(
            peak <= estimate + (16 << 10),
            "{item}: {peak} bytes, not {estimate}"
        );
    }
}

#[test]
fn a_graph_takes_no_more_than_its_estimate() {
    let many_axes = format!("[{}]", "1,".repeat(64));
    for (shape, task) in [
        ("[1]", "kernel = 'spin', args = 0"),
        ("[4200]", "kernel = 'axpy', args = ['a[i]', 'b[i]', 2]"),
        (
            "[2, 2]",
            "kernel = 'gemm', args = ['a', 'a', 'b'], blocks = 2",
        ),
        (&many_axes, "kernel = 'add', args = ['a', 'a', 'b']"),
    ] {
        let mut job = Job::load(file(&format!(
            "tensors.a = {{ shape = {shape}, dtype = 'i32' }}
             tensors.b = {{ shape = {shape}, dtype = 'i32' }}
             tasks = [{{ for = 'i = 0:4200', {task} }}]"
        )))
        .unwrap();
        let (estimate, runtime) = (job.context.plan.graph_bytes(), one_worker());
        let peak = peak_of(|| {
            let mut builder = Graph::builder();
            job.submit(&mut builder, Target::Cpu).unwrap();
            runtime.run(&mut builder.build().unwrap()).unwrap();
        });
        println!(
            "{} and {} bytes for each {task}",
            peak / 4200,
            estimate / 4200
        );
        assert!(peak <= estimate, "{task}: {peak} bytes, not {estimate}");
    }
}

#[test]
fn a_named_loop_in_a_stream_takes_no_more_memory_for_being_longer() {
    let [short, long] = [70_000, 280_000].map(|turns| {
        let mut job = Job::load(file(&format!(
            "tasks = [
                {{ kernel = 'spin', args = 0, for = 'i = 0:{turns}', name = 'first' }},
                {{ kernel = 'spin', args = 0, for = 'i = 0:2', after = 'first' }},
            ]"
        )))
        .unwrap();
        let runtime = one_worker();
        peak_of(|| drop(runtime.stream(|s| job.submit(s, Target::Cpu)).unwrap()))
    });
    assert!(long < short + short / 4, "{short} and {long} bytes");
}
