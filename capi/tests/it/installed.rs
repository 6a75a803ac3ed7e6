//! Installs the libraries that cargo has built for these tests, and builds the example against them outside the checkout.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use tepui_testing::tools::{llvm_program, program};
use tepui_testing::{Scratch, to_bytes};

use crate::{CRATE, compiled_in_rust, shader, two_stages};

const STRICT: &str = "-Wall -Wextra -Wpedantic -Werror";

/// Runs a command that must exit with `status`, and gives all that it printed.
#[track_caller]
fn run(status: i32, command: &mut Command) -> String {
    // Cargo's own search path must not be what finds the library.
    let output = command.env_remove("LD_LIBRARY_PATH").output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert_eq!(output.status.code(), Some(status), "{command:?}\n{printed}");
    printed
}

/// A folder with the example's files, a shader `in.spv`, and tepui in `prefix`.
fn install(options: &[&str]) -> Scratch {
    let (scratch, test) = (Scratch::new(), env::current_exe().unwrap());
    let mut install = Command::new(format!("{CRATE}/install"));
    run(0, install.args(options).arg("--from").arg(test.parent().unwrap()).arg(scratch.join("staged")));
    fs::rename(scratch.join("staged"), scratch.join("prefix")).unwrap();
    for file in ["CMakeLists.txt", "example.c"] {
        fs::copy(format!("{CRATE}/example/{file}"), scratch.join(file)).unwrap();
    }
    scratch.write("in.spv", to_bytes(&shader("particles")));
    scratch
}

fn command(scratch: &Scratch, program: impl AsRef<Path>) -> Command {
    let mut command = Command::new(program.as_ref());
    command.current_dir(scratch.path());
    command
}

#[track_caller]
fn assert_compiles(scratch: &Scratch, mut example: Command) {
    let printed = run(0, example.args(["in.spv", "out.spv", "-O", "--strip"]));
    for line in
        ["entry main: stage 0x20", "4 bytes at 0", "binding 0:0 \"scene\": type 6", "gravity: f32 at 64"]
    {
        assert!(printed.contains(line), "no `{line}` in:\n{printed}");
    }
    let expected = compiled_in_rust(&shader("particles"), &["-O", "--strip"]);
    assert_eq!(fs::read(scratch.join("out.spv")).unwrap(), to_bytes(&expected));
    fs::remove_file(scratch.join("out.spv")).unwrap();
}

#[test]
fn the_example_builds_through_cmake_and_is_clean_under_valgrind() {
    let scratch = install(&[]);
    let settings = [
        format!("-DCMAKE_PREFIX_PATH={}", scratch.join("prefix").display()),
        format!("-DCMAKE_MAKE_PROGRAM={}", program("make").display()),
        format!("-DCMAKE_C_FLAGS=-std=c99 {STRICT}"),
    ];
    let cmake = || command(&scratch, program("cmake"));
    run(0, cmake().args(["-S", ".", "-B", "build", "-G", "Unix Makefiles"]).args(settings));
    run(0, cmake().args(["--build", "build"]));

    let under_valgrind = || {
        let mut valgrind = command(&scratch, program("valgrind"));
        valgrind.args(["--quiet", "--error-exitcode=99", "--read-inline-info=no", "--leak-check=full"]);
        // A static hash table, which is held by a pointer into its middle, would count as possibly lost.
        valgrind.args(["--show-leak-kinds=definite", "--errors-for-leak-kinds=definite", "build/example"]);
        valgrind
    };
    assert_compiles(&scratch, under_valgrind());
    let [vertex, fragment] = two_stages();
    scratch.write("vertex.spv", to_bytes(&vertex));
    scratch.write("fragment.spv", to_bytes(&fragment));
    let printed = run(0, under_valgrind().args(["--link", "vertex.spv", "fragment.spv"]));
    assert!(printed.contains("OpEntryPoint Fragment") && !printed.contains("unread"), "{printed}");

    // The static build needs nothing of the prefix.
    fs::remove_dir_all(scratch.join("prefix")).unwrap();
    let example = || command(&scratch, scratch.join("build/example-static"));
    assert_compiles(&scratch, example());
    assert!(run(1, example().args(["example.c", "out.spv"])).starts_with("error 3: "));
    assert!(run(1, example().args(["in.spv", "out.spv", "--fast"])).starts_with("error 2: "));
}

#[test]
fn the_example_builds_as_cpp_through_pkg_config() {
    let scratch = install(&["--libdir", "lib/arch"]);
    let lib = scratch.join("prefix/lib/arch");
    let ask = |question| {
        let mut pkg_config = Command::new(program("pkg-config"));
        let answer =
            run(0, pkg_config.env("PKG_CONFIG_PATH", lib.join("pkgconfig")).args([question, "tepui"]));
        answer.split_whitespace().map(String::from).collect::<Vec<_>>()
    };
    assert_eq!(ask("--modversion"), [env!("CARGO_PKG_VERSION")]);
    let mut clang = command(&scratch, llvm_program("clang"));
    clang.args(["-x", "c++", "-std=c++11", "-fPIC", "-fno-exceptions", "-c", "example.c"]);
    run(0, clang.args(STRICT.split(' ')).args(ask("--cflags")));
    let rpath = format!("-Wl,-rpath,{}", lib.display());
    run(0, command(&scratch, "cc").args(["example.o", "-o", "example", &rpath]).args(ask("--libs")));
    assert_compiles(&scratch, command(&scratch, scratch.join("example")));
}
