//! No command loses a file or a result.

mod run_folder;
mod saving;
mod table;

use std::collections::BTreeMap;
use std::fs;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Output, Stdio};

use crate::support::*;

/// Fills `a` and `b` with `value`, after the tasks in `before`.
fn job(value: i32, before: &str) -> String {
    format!(
        "tensors.a = {{ shape = [2], dtype = 'f32', output = true }}
         tensors.b = {{ shape = [1, 1], dtype = 'f32', output = true }}
         tasks = [
            {{ kernel = 'fill', args = ['a', {value}] }},
            {{ kernel = 'fill', args = ['b', {value}] }},
            {before}
         ]"
    )
}

/// Every name in a folder, hidden ones too, with the contents of the plain files.
fn snapshot(folder: &Folder, name: &str) -> BTreeMap<String, Vec<u8>> {
    let entries = fs::read_dir(folder.path(name)).unwrap().map(Result::unwrap);
    let entry = |entry: fs::DirEntry| {
        let contents = entry
            .path()
            .is_file()
            .then(|| fs::read(entry.path()).unwrap());
        let name = entry.file_name().into_string().unwrap();
        (name, contents.unwrap_or_default())
    };
    entries.map(entry).collect()
}

fn names(folder: &Folder, name: &str) -> Vec<String> {
    snapshot(folder, name).into_keys().collect()
}

/// Runs a script in which `laneway` is the command.
fn shell(folder: &Folder, script: &str) -> Output {
    let script = format!("laneway() {{ \"$0\" \"$@\"; }}\n{script}");
    let mut command = Command::new("sh");
    command.args(["-c", &script, env!("CARGO_BIN_EXE_laneway")]);
    command.current_dir(folder.path("")).output().unwrap()
}

fn make_pipe(folder: &Folder, name: &str) {
    assert!(shell(folder, &format!("mkfifo {name}")).status.success());
}

/// A command under way.
struct Running {
    child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Running {
    fn start(folder: &Folder, line: &str) -> Self {
        let mut command = folder.command(line);
        let command = command.stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        let stderr = BufReader::new(child.stderr.take().unwrap());
        Self { child, stderr }
    }

    #[track_caller]
    fn wait_for(&mut self, part: &str) {
        let mut text = String::new();
        while !text.contains(part) {
            let len = self.stderr.read_line(&mut text).unwrap();
            assert_ne!(len, 0, "no {part:?} in:\n{text}");
        }
    }

    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.child.id());
        let status = Command::new("sh").args(["-c", &kill]).status();
        assert!(status.unwrap().success());
    }

    /// Repeats the signal, since one that follows another at once counts as the same.
    fn end_by(mut self, name: &str) {
        while self.child.try_wait().unwrap().is_none() {
            self.signal(name);
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    fn status(mut self) -> Option<i32> {
        self.stderr.read_to_end(&mut Vec::new()).unwrap();
        self.child.wait().unwrap().code()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
