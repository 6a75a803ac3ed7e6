//! Valid modules of unusual kinds compile to valid modules that do the same, or are refused for their real cause.

mod capabilities;
mod functions;
mod grammar;
mod pointers;
mod specialization;

use tepui::{Module, Options, Pipeline};
use tepui_testing::{
    Buffer, Job, LayoutRules, assemble, assert_valid, disassemble, driver, read_spirv, tools,
};

/// The parts of a compute shader in which `%p` points to word 0 of `%buf`, `%x` is that word, and `%c` is `%x == 1`.
#[derive(Clone, Copy, Default)]
struct Shader<'a> {
    capabilities: &'a str,
    extensions: &'a str,
    /// What follows the memory model.
    modes: &'a str,
    interface: &'a str,
    decorations: &'a str,
    declarations: &'a str,
    body: &'a str,
}

impl Shader<'_> {
    fn words(self) -> Vec<u32> {
        let Self { modes, interface, decorations, declarations, body, .. } = self;
        let capabilities = self.capabilities.split_whitespace().map(|name| format!("OpCapability {name}\n"));
        let extensions = self.extensions.split_whitespace().map(|name| format!("OpExtension \"{name}\"\n"));
        let preamble: String = capabilities.chain(extensions).collect();
        assemble(&format!(
            "; Version: 1.5
            {preamble}
            OpMemoryModel Logical GLSL450
            {modes}
            OpEntryPoint GLCompute %main \"main\" %buf {interface}
            OpExecutionMode %main LocalSize 1 1 1
            OpDecorate %buf DescriptorSet 0
            OpDecorate %buf Binding 0
            OpDecorate %Words Block
            OpMemberDecorate %Words 0 Offset 0
            OpDecorate %words ArrayStride 4
            {decorations}
            %void = OpTypeVoid
            %action = OpTypeFunction %void
            %bool = OpTypeBool
            %uint = OpTypeInt 32 0
            %float = OpTypeFloat 32
            %u0 = OpConstant %uint 0
            %u1 = OpConstant %uint 1
            %u2 = OpConstant %uint 2
            %u4 = OpConstant %uint 4
            %u8 = OpConstant %uint 8
            %words = OpTypeRuntimeArray %uint
            %Words = OpTypeStruct %words
            %to_block = OpTypePointer StorageBuffer %Words
            %to_word = OpTypePointer StorageBuffer %uint
            %buf = OpVariable %to_block StorageBuffer
            {declarations}
            %main = OpFunction %void None %action
            %entry = OpLabel
            %p = OpAccessChain %to_word %buf %u0 %u0
            %x = OpLoad %uint %p
            %c = OpIEqual %bool %x %u1
            {body}
            OpReturn
            OpFunctionEnd"
        ))
    }

    /// The same, once spirv-val has agreed that the input is valid.
    fn valid(self) -> Vec<u32> {
        let words = self.words();
        assert_valid(&words, LayoutRules::Base);
        words
    }
}

fn tools_know(extensions: &str) -> bool {
    tools::are_recent(&format!("a test of {extensions}"))
}

/// Options to translate, optimize, lower, and do both.
fn pipelines() -> [Options; 4] {
    [(false, false), (true, false), (false, true), (true, true)].map(|(optimize, lower)| {
        let mut options = Options::default();
        (options.optimize, options.lower_io) = (optimize, lower.then(Default::default));
        options
    })
}

/// Compiles a module, by way of its text.
fn try_compile(words: &[u32], options: Options) -> Result<Vec<u32>, String> {
    let module = tepui::spirv::front::read_words(words).map_err(|error| error.to_string())?;
    let mut module = Module::parse(&module.to_string()).unwrap();
    Pipeline::standard(options).validate_each(true).run(&mut module).map_err(|error| error.to_string())?;
    tepui::write(module).map_err(|error| error.to_string())
}

#[track_caller]
fn compile_validly(words: &[u32], options: Options) -> Vec<u32> {
    let written = try_compile(words, options).unwrap();
    assert_valid(&written, LayoutRules::Base);
    written
}

/// The disassembly of the output under each of the [`pipelines`].
fn listings(words: &[u32]) -> [String; 4] {
    pipelines().map(|options| disassemble(&compile_validly(words, options)))
}

/// Runs the lowered outputs on the driver, which need not know the input's extensions.
#[track_caller]
fn assert_lowered_gives(words: &[u32], before: &[u32], after: &[u32]) {
    for options in pipelines().into_iter().filter(|options| options.lower_io.is_some()) {
        let mut module = read_spirv(&compile_validly(words, options));
        let environment = module.environment_mut();
        environment.extensions.retain(|name| !name.contains("raw_access") && !name.contains("untyped"));
        environment
            .capabilities
            .retain(|it| !matches!(it.name(), Some("RawAccessChainsNV" | "UntypedPointersKHR")));
        let job = Job::new([Buffer::of_words("buf", before).bound_at(0, 0)]);
        assert_eq!(driver::run(&tepui::write(module).unwrap(), &job).words("buf"), after);
    }
}
