//! Tests of the `tepui` command, run as a user would run it.

mod bad_input;
mod binary;
mod compile;
mod distinguish;
mod explorer;
mod hlsl;
mod kernels;
mod link;
mod link_modules;
mod manual;
mod memory;
mod memory_model;
mod options;
mod outputs;
mod passes;
mod reflect;
mod run;
mod stats;
mod textures;
mod toolchain;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use tepui_testing::Scratch;

const TEPUI: &str = env!("CARGO_BIN_EXE_tepui");
const PARTICLES: &[u8] = include_bytes!("../../../shaders/particles.spv");

/// A folder to run the command in. It starts with `particles.spv`.
struct Sandbox(Scratch);

struct Ran {
    stdout: Vec<u8>,
    stderr: String,
}

impl Ran {
    fn text(&self) -> &str {
        str::from_utf8(&self.stdout).unwrap()
    }

    #[track_caller]
    fn says(&self, words: &str) -> &Self {
        assert!(self.stderr.contains(words), "no `{words}` in:\n{}", self.stderr);
        self
    }
}

impl Sandbox {
    fn new() -> Self {
        let sandbox = Self(Scratch::new());
        sandbox.write("particles.spv", PARTICLES);
        sandbox
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        self.0.write(name, contents);
    }

    fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.0.join(name)).unwrap()
    }

    fn json(&self, name: &str) -> serde_json::Value {
        serde_json::from_slice(&self.read(name)).unwrap()
    }

    /// The names in one of its folders, in order.
    fn list(&self, folder: &str) -> Vec<String> {
        let entries = self.0.join(folder).read_dir().unwrap();
        let mut names: Vec<_> =
            entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
        names.sort();
        names
    }

    /// Runs `tepui` with these space-separated arguments, and checks its exit status.
    #[track_caller]
    fn run(&self, status: i32, arguments: &str) -> Ran {
        self.pipe(status, arguments, &[])
    }

    #[track_caller]
    fn pipe(&self, status: i32, arguments: &str, input: &[u8]) -> Ran {
        self.finish(status, Command::new(TEPUI).args(arguments.split_whitespace()), input)
    }

    /// Runs a script, for the sake of its redirections, in which `tepui` is the command.
    #[cfg(unix)]
    #[track_caller]
    fn shell(&self, status: i32, script: &str) -> Ran {
        let script = format!("tepui() {{ \"$TEPUI\" \"$@\"; }}; {script}");
        self.finish(status, Command::new("sh").env("TEPUI", TEPUI).args(["-c", &script]), &[])
    }

    #[track_caller]
    fn finish(&self, status: i32, command: &mut Command, input: &[u8]) -> Ran {
        let mut child = command
            .current_dir(self.0.path())
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        assert_eq!(output.status.code(), Some(status), "{command:?}\n{stderr}");
        Ran { stdout: output.stdout, stderr }
    }
}
