//! What the reader cannot represent, or finds broken, is refused by name.

use tepui_spirv_front::read_words;

use crate::shader;

#[track_caller]
fn assert_refused([preamble, declarations, body]: [&str; 3], cause: &str) {
    let error = read_words(&shader(preamble, declarations, body)).expect_err("it was accepted").to_string();
    assert!(error.contains(cause), "{error}");
}

#[test]
fn what_vulkan_lacks() {
    assert_refused(["OpCapability Kernel", "", ""], "a kernel has the OpenCL memory model");
    assert_refused(["OpCapability Pipes", "", ""], "not supported: OpenCL's pipes");
    assert_refused(["OpCapability DeviceEnqueue", "", ""], "not supported: OpenCL's device-side enqueue");
    assert_refused(
        ["", "%p = OpTypePointer CrossWorkgroup %uint", ""],
        "not supported: the storage class CrossWorkgroup",
    );
    assert_refused(["", "%odd = OpTypeInt 24 0", ""], "a 24-bit integer");
}

#[test]
fn extensions_that_cannot_be_held_are_named() {
    assert_refused(
        ["", "%g = OpTypeGraphARM 0", ""],
        "not supported: OpTypeGraphARM, which is for data graphs",
    );
    assert_refused(
        ["", "%s = OpConstantStringAMDX \"node\"", ""],
        "OpConstantStringAMDX, which is for work graphs",
    );
    assert_refused(["", "OpTypeStructContinuedINTEL %uint", ""], "SPV_INTEL_long_composites");
    assert_refused(["", "", "%r = OpFunctionPointerCallINTEL %uint %one"], "for function pointers");
    assert_refused(["", "%sum = OpIAdd %uint %one %one", ""], "OpIAdd cannot stand outside a function");
    // Opcode 5148 is `OpSpecConstantDataKHR`, and opcode 22 is `OpTypeFloat`.
    let data = "OpDecorate %data SpecId 1\n%Data = OpTypeArray %uint %one\n!0x0004141c %Data %data 7";
    assert_refused(["", data, ""], "OpSpecConstantDataKHR with a SpecId");
    assert_refused(["", "OpNop\n!0x00040016 %odd 8 9999", ""], "the float encoding 9999");
    assert_refused(["", "OpNop\n!0x00040016 %odd 8 4225", ""], "f4e2m1 has 4 bits, not 8");
}

#[test]
fn broken_ids() {
    assert_refused(["", "", "OpStore %cell %nowhere"], "is not defined before it is used");
    assert_refused(["", "", "OpStore %cell %uint"], "is not a value");
    assert_refused(["", "%one = OpConstant %uint 2", ""], "is defined twice");
    assert_refused(["", "%Own = OpTypeStruct %Own", ""], "is not defined before it is used");
}

#[test]
fn wrong_types() {
    assert_refused(["", "", "OpStore %cell %half"], "OpStore");
    assert_refused(["", "", "%x = OpCompositeExtract %uint %one 0"], "u32 has no part 0");
    assert_refused(["", "", "%x = OpAccessChain %to_uint %cell %one"], "picks no part of u32");
}

#[test]
fn a_workgroup_size_of_the_wrong_type() {
    let vectors = ["%uint 2", "%uint 4", "%float 3"].map(|shape| format!("OpTypeVector {shape}"));
    for ty in vectors.iter().map(String::as_str).chain(["OpTypeInt 32 1", "OpTypeStruct %uint %uint %uint"]) {
        let declarations =
            format!("OpDecorate %size BuiltIn WorkgroupSize\n%Size = {ty}\n%size = OpConstantNull %Size");
        assert_refused(["", &declarations, ""], "WorkgroupSize must be a vector of three 32-bit integers");
    }
}

#[test]
fn recursion() {
    assert_refused(["", "", "%again = OpFunctionCall %void %main"], "must not call itself");
}

#[test]
fn a_pointer_that_reaches_itself_through_no_struct() {
    let forward = "OpTypeForwardPointer %p PhysicalStorageBuffer\n%p = OpTypePointer PhysicalStorageBuffer";
    for pointee in
        ["%p", "%nowhere", "%q\n%q = OpTypePointer PhysicalStorageBuffer %p", "%a\n%a = OpTypeArray %p %one"]
    {
        assert_refused(
            ["", &format!("{forward} {pointee}"), ""],
            "only a pointer to a struct can be declared forward",
        );
    }
}

#[test]
fn a_use_that_its_definition_does_not_dominate() {
    let body = "OpSelectionMerge %merge None
        OpBranchConditional %flag %then %merge
        %then = OpLabel
        %loaded = OpLoad %uint %cell
        OpBranch %merge
        %merge = OpLabel
        OpStore %cell %loaded";
    assert_refused(["", "", body], "does not dominate");
}

#[test]
fn a_phi_that_an_exit_goes_around() {
    let body = "OpSelectionMerge %after None
        OpSwitch %one %case
        %case = OpLabel
        OpSelectionMerge %merge None
        OpBranchConditional %flag %then %merge
        %then = OpLabel
        %loaded = OpLoad %uint %cell
        OpBranchConditional %flag %after %merge
        %merge = OpLabel
        %chosen = OpPhi %uint %one %case %loaded %then
        OpBranch %after
        %after = OpLabel
        OpStore %cell %chosen";
    assert_refused(["", "", body], "does not dominate");
}

#[test]
fn control_flow_that_is_not_structured() {
    let cycle = "OpBranch %again
        %again = OpLabel
        OpBranchConditional %flag %again %after
        %after = OpLabel";
    assert_refused(["", "", cycle], "not structured");
    assert_refused(["", "", "OpSwitch %one %after\n%after = OpLabel"], "a switch needs an OpSelectionMerge");
}

#[test]
fn variable_pointers_need_their_capability_and_their_memory() {
    let shared = "%to_shared = OpTypePointer Workgroup %uint\n%tile = OpVariable %to_shared Workgroup";
    let select = "%chosen = OpSelect %to_shared %flag %tile %tile";
    assert_refused(["", shared, select], "needs the VariablePointers capability");
    assert_refused(
        ["OpCapability VariablePointersStorageBuffer", shared, select],
        "needs the VariablePointers",
    );
    assert!(read_words(&shader("OpCapability VariablePointers", shared, select)).is_ok());
    assert_refused(
        ["OpCapability VariablePointers", "", "%chosen = OpSelect %to_uint %flag %cell %cell"],
        "a pointer into private memory cannot be a variable pointer",
    );
}
