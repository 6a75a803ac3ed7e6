//! Shapes that are written as IR text.
//!
//! A run of lines that start with `|` is repeated. In it `?` is the number of the round, from 1, and `~` that of the
//! round before. `&` is the number of rounds, anywhere.

mod lowering;
mod optimizer;
mod toolchain;

use tepui::Module;

use crate::Input;

pub(crate) struct Template {
    pub(crate) name: &'static str,
    /// The command's flags that it is compiled with.
    pub(crate) options: &'static str,
    /// A module, in which `declarations` and `body` take the places of `DECLARATIONS` and `BODY`.
    frame: &'static str,
    declarations: &'static str,
    body: &'static str,
    /// A module to link it with.
    library: Option<&'static str>,
    /// Whether the writer would refuse it as it is. It is then stored as binary IR.
    needs_legalizing: bool,
}

pub(crate) fn all() -> impl Iterator<Item = &'static Template> {
    [optimizer::TEMPLATES, lowering::TEMPLATES, toolchain::TEMPLATES].into_iter().flatten()
}

impl Template {
    pub(crate) fn build(&self, rounds: usize) -> Input {
        let main = self.frame.replace("DECLARATIONS", self.declarations).replace("BODY", self.body);
        let modules = [Some(&*main), self.library].into_iter().flatten().map(|text| {
            let mut module = Module::parse(&expand(text, rounds)).expect("valid text");
            // Each name would be an instruction of SPIR-V that costs the passes nothing.
            let values: Vec<_> = module.all_insts().flat_map(|inst| module.results(inst)).copied().collect();
            values.into_iter().for_each(|value| module.set_name(value, ""));
            module
        });
        if self.needs_legalizing {
            Input::of_modules(modules)
        } else {
            Input::of_spirv(
                modules.map(|module| tepui::write(module).expect("a shape that SPIR-V can express")),
            )
        }
    }
}

fn expand(template: &str, rounds: usize) -> String {
    let lines: Vec<_> = template.lines().map(str::trim).collect();
    let mut text = String::new();
    for run in lines.chunk_by(|a, b| a.starts_with('|') && b.starts_with('|')) {
        if run[0].starts_with('|') {
            let round: String = run.iter().flat_map(|line| [&line[1..], "\n"]).collect();
            text.extend(
                (1..=rounds)
                    .map(|at| round.replace('?', &at.to_string()).replace('~', &(at - 1).to_string())),
            );
        } else {
            text.extend([run[0], "\n"]);
        }
    }
    text.replace('&', &rounds.to_string())
}

const EMPTY: Template = Template {
    name: "",
    options: "",
    frame: "",
    declarations: "",
    body: "",
    library: None,
    needs_legalizing: false,
};

/// A compute shader. `%word` and `%float` are the invocation's own elements, and `%x0` and `%f0` vary.
const COMPUTE: Template = Template {
    frame: r#"
        tepui 1
        capability Shader
        struct $Words block { words: array<u32, stride(4)> [offset(0)] }
        struct $Floats block { floats: array<f32, stride(4)> [offset(0)] }
        var @words: ssbo $Words [binding(0, 0)]
        var @floats: ssbo $Floats [binding(0, 1)]
        var @index: input u32 [built_in(LocalInvocationIndex)]
        entry compute "main" @main [workgroup_size(32, 1, 1)]
        DECLARATIONS
        fn @main() {
          %index = deref.var @index
          %x0 = load %index
          %word_block = deref.var @words
          %words = deref.struct %word_block, 0
          %word = deref.array %words, %x0
          %float_block = deref.var @floats
          %floats = deref.struct %float_block, 0
          %float = deref.array %floats, %x0
          %f0 = load %float
          BODY
        }"#,
    ..EMPTY
};

/// A fragment shader that takes `%x0` and `%v0`, and outputs the last `%v`.
const FRAGMENT: Template = Template {
    frame: r#"
        tepui 1
        capability Shader
        var @in: input vec4<f32> [location(0)]
        var @index: input u32 [location(1), Flat]
        var @out: output vec4<f32> [location(0)]
        entry fragment "main" @main [OriginUpperLeft]
        DECLARATIONS
        fn @main() {
          %index = deref.var @index
          %x0 = load %index
          %in = deref.var @in
          %v0 = load %in
          BODY
          %out = deref.var @out
          store %out, %v&
        }"#,
    ..EMPTY
};

/// A kernel.
const KERNEL: Template = Template {
    frame: r#"
        tepui 1
        memory_model opencl
        capability Kernel
        capability Addresses
        capability Int64
        capability GenericPointer
        entry kernel "main" @main
        DECLARATIONS
        fn @main(%words: ptr<global, u32, stride(4)>, %x0: u32) {
          BODY
        }"#,
    ..EMPTY
};
