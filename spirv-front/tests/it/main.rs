//! Tests of the SPIR-V reader. Those that write the result back are the writer's.

mod binary;
mod refusals;
mod translation;

use tepui_testing::assemble;

/// A compute shader, valid or not, with these extra lines in each section.
fn shader(preamble: &str, declarations: &str, body: &str) -> Vec<u32> {
    assemble(&format!(
        "; Version: 1.4
        OpCapability Shader
        {preamble}
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main \"main\"
        OpExecutionMode %main LocalSize 1 1 1
        OpDecorate %flag SpecId 0
        %void = OpTypeVoid
        %action = OpTypeFunction %void
        %bool = OpTypeBool
        %uint = OpTypeInt 32 0
        %float = OpTypeFloat 32
        %to_uint = OpTypePointer Private %uint
        %flag = OpSpecConstantTrue %bool
        %one = OpConstant %uint 1
        %half = OpConstant %float 0.5
        %cell = OpVariable %to_uint Private
        {declarations}
        %main = OpFunction %void None %action
        %entry = OpLabel
        {body}
        OpReturn
        OpFunctionEnd"
    ))
}
