//! No output destroys an input, another output, or what a redirected stream already holds.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::{PARTICLES, Sandbox};

const JOB: &str = include_str!("../../../shaders/particles.json");
const TEST: &str = include_str!("../../../memory-model/samples/message-passing.litmus");

#[test]
fn a_redirected_stream_keeps_what_it_holds() {
    let sandbox = Sandbox::new();
    symlink("/dev/stdout", sandbox.0.join("link")).unwrap();
    sandbox.write("test.litmus", TEST);
    let printed = |arguments| sandbox.run(0, arguments).text().to_owned();
    let text = printed("compile particles.spv");
    let reflection = printed("compile particles.spv -o out.spv --reflect -");
    let answers = printed("litmus test.litmus") + &printed("litmus test.litmus --json -");
    for (command, expected) in [
        ("compile particles.spv --emit text -o /dev/stdout", &text),
        ("compile particles.spv --emit text -o /dev/fd/1", &text),
        ("compile particles.spv --emit text -o link", &text),
        ("compile particles.spv --emit text -o /dev/stderr 2>&1", &text),
        ("compile particles.spv -o out.spv --reflect /dev/stdout", &reflection),
        ("compile particles.spv --reflect /dev/stdout", &(reflection.clone() + &text)),
        ("litmus test.litmus --json /dev/stdout", &answers),
    ] {
        // With `>`, the shell's next write follows tepui's only if both use the same descriptor.
        for script in ["echo old >log; { $; echo new; } >>log", "{ echo old; $; echo new; } >log"] {
            sandbox.shell(0, &script.replace('$', &format!("tepui {command}")));
            assert_eq!(sandbox.read("log"), format!("old\n{expected}new\n").as_bytes(), "{command}");
        }
    }
    sandbox.shell(0, "echo old >log; tepui compile particles.spv --emit text -o /dev/fd/3 3>>log");
    assert_eq!(sandbox.read("log"), format!("old\n{text}").as_bytes());
}

#[test]
fn no_spelling_of_an_input_is_overwritten() {
    let sandbox = Sandbox::new();
    symlink("particles.spv", sandbox.0.join("soft.spv")).unwrap();
    symlink(".", sandbox.0.join("here")).unwrap();
    fs::hard_link(sandbox.0.join("particles.spv"), sandbox.0.join("hard.spv")).unwrap();
    let before = sandbox.list(".");
    for arguments in [
        "particles.spv -o particles.spv",
        "particles.spv -o \"$PWD/./particles.spv\"",
        "particles.spv -o here/here/particles.spv",
        "particles.spv -o soft.spv",
        "soft.spv -o particles.spv",
        "particles.spv -o hard.spv",
        "- -o particles.spv <particles.spv",
        "/dev/stdin -o particles.spv <particles.spv",
        "particles.spv >>particles.spv",
        "particles.spv -o /dev/fd/3 3>>particles.spv",
        "particles.spv --out-dir here --emit text --reflect hard.spv",
    ] {
        sandbox.shell(2, &format!("tepui compile --strip {arguments}")).says("which is an input");
    }
    for folder in ["here", "absent/..", "absent/../here"] {
        sandbox
            .run(1, &format!("compile particles.spv --out-dir {folder}"))
            .says("would overwrite particles.spv");
    }
    assert_eq!((sandbox.list("."), sandbox.read("particles.spv")), (before, PARTICLES.into()));
}

#[test]
fn no_subcommand_overwrites_any_of_its_inputs() {
    let sandbox = Sandbox::new();
    let files: [(_, &[u8]); 7] = [
        ("particles.spv", PARTICLES),
        ("after.spv", PARTICLES),
        ("job.json", JOB.as_bytes()),
        ("test.litmus", TEST.as_bytes()),
        ("outcome-2.dot", TEST.as_bytes()),
        ("model.cat", b"include \"part.cat\""),
        ("part.cat", b"include \"sc.cat\""),
    ];
    files.iter().for_each(|(name, contents)| sandbox.write(name, contents));
    for (command, inputs) in [
        ("run particles.spv --job job.json -o ./", "particles.spv job.json"),
        ("layout particles.spv >>", "particles.spv"),
        ("litmus test.litmus --model model.cat --json ", "test.litmus model.cat part.cat"),
        ("litmus test.litmus >>", "test.litmus"),
        ("explore test.litmus --compare model.cat --json ", "test.litmus model.cat part.cat"),
        (
            "explore particles.spv --job job.json --against=after.spv --json ",
            "particles.spv job.json after.spv",
        ),
    ] {
        for input in inputs.split(' ') {
            sandbox.shell(2, &format!("tepui {command}{input}")).says(&format!("{input}, which is an input"));
        }
    }
    sandbox.run(2, "explore outcome-2.dot --dot .").says("--dot names the same place as outcome-2.dot");
    sandbox.run(2, "explore - --job -").says("both come from standard input");
    assert_eq!(sandbox.list(".").len(), files.len());
    files.iter().for_each(|(name, contents)| assert_eq!(sandbox.read(name), *contents, "{name}"));
}

#[test]
fn no_output_replaces_another() {
    let sandbox = Sandbox::new();
    sandbox.write("test.litmus", TEST);
    sandbox.write("log", "old");
    symlink("out.spv", sandbox.0.join("dangling")).unwrap();
    for command in [
        "compile particles.spv -o out.spv --reflect dangling",
        "compile particles.spv --reflect log >>log",
        "compile particles.spv -o - --reflect /dev/stdout >>log",
        "litmus test.litmus --json log >>log",
        "explore test.litmus --dot new --json new/outcome-1.dot",
    ] {
        sandbox.shell(2, &format!("tepui {command}")).says("the same place as");
    }
    assert_eq!(sandbox.list("."), ["dangling", "log", "particles.spv", "test.litmus"]);
    assert_eq!(sandbox.read("log"), b"old");

    fs::hard_link(sandbox.0.join("log"), sandbox.0.join("twin")).unwrap();
    sandbox.run(0, "compile particles.spv -o log --reflect twin");
    assert!(sandbox.read("log").starts_with(&PARTICLES[..4]) && sandbox.json("twin").is_object());
    sandbox.run(0, "compile particles.spv -o /dev/null --reflect /dev/null");
}

#[test]
fn a_link_is_followed_to_a_new_file_but_not_in_a_circle() {
    let sandbox = Sandbox::new();
    symlink("new.tep", sandbox.0.join("link.tep")).unwrap();
    symlink("circle", sandbox.0.join("circle")).unwrap();
    sandbox.run(0, "compile particles.spv -o link.tep");
    assert!(sandbox.0.join("link.tep").is_symlink() && sandbox.read("new.tep").starts_with(b"tepui 1"));
    for output in ["circle", "circle/out", "absent/"] {
        sandbox
            .run(1, &format!("compile particles.spv -o {output}"))
            .says(&format!("{output}: cannot write it"));
    }
    assert_eq!(sandbox.list("."), ["circle", "link.tep", "new.tep", "particles.spv"]);
}

#[test]
fn a_new_output_follows_the_umask_and_a_replaced_one_keeps_its_permissions() {
    let sandbox = Sandbox::new();
    sandbox.shell(0, "umask 027; : >old; chmod 604 old; tepui compile particles.spv -o old --reflect new");
    let mode = |name| fs::metadata(sandbox.0.join(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("new"), mode("old")], [0o640, 0o604]);
}
