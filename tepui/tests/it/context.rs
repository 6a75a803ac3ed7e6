//! A context gives what fresh memory gives, whatever it has compiled before.

use tepui::{Context, Module, Options, Pipeline};
use tepui_testing::{Features, RandomProgram, build_shader, feature_shaders, to_bytes};

/// Shaders of every kind, as SPIR-V, in the binary form and as text. Some are damaged, and some the writer refuses.
fn inputs() -> Vec<Vec<u8>> {
    let shaders = feature_shaders().into_iter().map(|path| build_shader(&path));
    let programs =
        (0..20).filter_map(|seed| tepui::write(RandomProgram::new(seed, Features::all()).module).ok());
    let mut inputs: Vec<_> = shaders.chain(programs).map(|words| to_bytes(&words)).collect();
    for index in 0..inputs.len() {
        let (bytes, module) = (&inputs[index], tepui::read(&inputs[index]).unwrap());
        inputs.push(match index % 4 {
            0 => module.to_string().into_bytes(),
            1 => bytes[..bytes.len() - 8].to_vec(),
            _ => module.to_binary(),
        });
    }
    inputs
        .push(b"tepui 1 entry compute \"main\" @main [workgroup_size(0, 1, 1)] fn @main() { return }".into());
    fastrand::Rng::with_seed(1).shuffle(&mut inputs);
    inputs
}

/// The text after the passes, and the SPIR-V.
fn compile(
    read: Result<Module, tepui::Error>,
    pipeline: &Pipeline,
    write: impl FnOnce(Module) -> Result<Vec<u32>, tepui::Error>,
) -> Result<(String, Vec<u32>), String> {
    let compiled = read.and_then(|mut module| {
        pipeline.run(&mut module)?;
        Ok((module.to_string(), write(module)?))
    });
    compiled.map_err(|error| error.to_string())
}

#[test]
fn output_does_not_depend_on_what_was_compiled_before() {
    let pipelines = [(false, false), (true, false), (true, true)].map(|(optimize, lower)| {
        let mut options = Options::default();
        (options.optimize, options.lower_io) = (optimize, lower.then(Default::default));
        Pipeline::standard(options)
    });
    let (mut context, mut refusals) = (Context::new(), 0);
    let inputs = inputs();
    for (index, (bytes, pipeline)) in inputs.iter().zip(pipelines.iter().cycle()).enumerate() {
        let expected = compile(tepui::read(bytes), pipeline, tepui::write);
        let found = compile(context.read(bytes), pipeline, |module| context.write(module));
        assert!(found == expected, "input {index} differs");
        refusals += usize::from(expected.is_err());
    }
    assert!((1..inputs.len() / 4).contains(&refusals), "{refusals} of {} were refused", inputs.len());
}

#[test]
fn a_cleared_module_is_as_new() {
    let mut module = Module::parse(include_str!("../../../ir/tests/it/everything.tep")).unwrap();
    module.clear();
    let mut new = Module::new();
    assert_eq!(module.to_binary(), new.to_binary());
    assert_eq!(module.const_u32(7), new.const_u32(7));
    assert_eq!(module.types().iter().len(), new.types().iter().len());
}
