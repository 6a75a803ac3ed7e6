//! The binary form of the IR, as an output and as an input.

use tepui::ir::Type;

use crate::Sandbox;

#[test]
fn it_is_written_on_request_and_read_by_its_content() {
    let sandbox = Sandbox::new();
    let binary = sandbox.run(0, "compile particles.spv -O --emit binary").stdout;
    sandbox.run(0, "compile particles.spv -O -o named.tepb");
    sandbox.run(0, "compile particles.spv -O --emit binary --out-dir out");
    assert!(sandbox.read("named.tepb") == binary && sandbox.read("out/particles.tepb") == binary);

    let text = sandbox.run(0, "compile particles.spv -O").stdout;
    assert_eq!(sandbox.pipe(0, "compile -", &binary).stdout, text);
    assert_eq!(sandbox.run(0, "layout named.tepb").stdout, sandbox.run(0, "layout particles.spv -O").stdout);
    sandbox.write("job.json", include_str!("../../../shaders/particles.json"));
    sandbox.run(0, "run named.tepb --job job.json");
    sandbox.run(1, "run particles.spv --job named.tepb").says("this is a shader, not a job");
    sandbox.run(2, "compile particles.spv --emit binary --reflect /dev/stdout").says("the same place");
}

#[test]
fn damaged_and_forged_files_are_refused() {
    let sandbox = Sandbox::new();
    let binary = sandbox.run(0, "compile particles.spv --emit binary").stdout;
    sandbox.write("cut.tepb", &binary[..100]);
    sandbox.run(1, "compile cut.tepb").says("cut.tepb: byte 100: the binary IR is truncated");

    let mut invalid = tepui::Module::new();
    invalid.add_function("empty", &[], Type::VOID);
    sandbox.write("forged.tepb", invalid.to_binary());
    sandbox.run(1, "compile forged.tepb -O").says("a region must end in an exit");
}
