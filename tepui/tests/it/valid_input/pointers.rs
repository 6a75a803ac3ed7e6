//! Untyped pointers, raw access chains, and strides that come from an array and not from a pointer's type.

use super::{Shader, assert_lowered_gives, compile_validly, listings, pipelines, tools_know, try_compile};

fn untyped() -> Shader<'static> {
    Shader {
        capabilities: "Shader UntypedPointersKHR VariablePointersStorageBuffer",
        extensions: "SPV_KHR_untyped_pointers",
        ..Shader::default()
    }
}

#[test]
fn raw_access_chains_count_bytes() {
    if !tools_know("SPV_NV_raw_access_chains") {
        return;
    }
    let shader = Shader {
        capabilities: "Shader RawAccessChainsNV",
        extensions: "SPV_NV_raw_access_chains",
        body: "%from = OpRawAccessChainNV %to_word %buf %u8 %x %u4 RobustnessPerElementNV
            %y = OpLoad %uint %from Aligned 4
            %to = OpRawAccessChainNV %to_word %buf %u0 %x %y
            OpStore %to %u1 Aligned 4",
        ..Shader::default()
    };
    assert_lowered_gives(&shader.valid(), &[2, 0, 0, 0, 0, 12], &[2, 0, 0, 1, 0, 12]);
    let [translated, optimized, ..] = listings(&shader.valid());
    assert_eq!([translated, optimized].map(|listing| listing.matches("Aligned 4").count()), [2, 2]);
    let mut robust = tepui::Options::default();
    robust.robust = true;
    let listing = tepui_testing::disassemble(&compile_validly(&shader.valid(), robust));
    assert!(listing.contains("OpArrayLength") && !listing.contains("OpRawAccessChainNV"), "{listing}");
}

#[test]
fn sized_copies_move_that_many_bytes() {
    if !tools_know("SPV_KHR_untyped_pointers") {
        return;
    }
    for (size, after) in [("%u8", [12, 1, 2, 3, 12, 1, 6, 7]), ("%x", [12, 1, 2, 3, 12, 1, 2, 7])] {
        let body =
            &format!("%q = OpAccessChain %to_word %buf %u0 %u4\nOpCopyMemorySized %q %p {size} Aligned 4");
        assert_lowered_gives(&Shader { body, ..untyped() }.valid(), &[12, 1, 2, 3, 4, 5, 6, 7], &after);
    }
}

#[test]
fn the_difference_of_untyped_pointers_is_in_bytes() {
    if !tools_know("SPV_KHR_untyped_pointers") {
        return;
    }
    let shader = Shader {
        decorations: "OpDecorate %untyped ArrayStride 4",
        declarations: "%untyped = OpTypeUntypedPointerKHR StorageBuffer",
        body: "%far = OpUntypedAccessChainKHR %untyped %Words %buf %u0 %x
            %near = OpUntypedAccessChainKHR %untyped %Words %buf %u0 %u1
            %y = OpPtrDiff %uint %far %near
            OpStore %p %y",
        ..untyped()
    };
    listings(&shader.valid());
    assert_lowered_gives(&shader.valid(), &[3, 0, 0, 0], &[8, 0, 0, 0]);
}

#[test]
fn the_difference_of_chosen_pointers_counts_elements() {
    let shader = Shader {
        capabilities: "VariablePointersStorageBuffer",
        body: "%q = OpAccessChain %to_word %buf %u0 %x
            %far = OpSelect %to_word %c %p %q
            %near = OpSelect %to_word %c %q %p
            %y = OpPtrDiff %uint %far %near
            OpStore %p %y",
        ..Shader::default()
    };
    listings(&shader.valid());
    assert_lowered_gives(&shader.valid(), &[3, 9, 9, 9], &[3, 9, 9, 9]);
    let declarations = "%spaced = OpTypeArray %uint %u2";
    let ambiguous = Shader { decorations: "OpDecorate %spaced ArrayStride 16", declarations, ..shader };
    let error = try_compile(&ambiguous.valid(), Default::default()).unwrap_err();
    assert!(error.contains("whose stride cannot be told"), "{error}");
}

#[test]
fn the_length_of_a_variable_that_is_read_as_another_block() {
    if !tools_know("SPV_KHR_untyped_pointers") {
        return;
    }
    let shader = Shader {
        decorations: "OpDecorate %Pairs Block\nOpMemberDecorate %Pairs 0 Offset 0\nOpDecorate %pairs ArrayStride 8",
        declarations: "%untyped = OpTypeUntypedPointerKHR StorageBuffer
            %pairs = OpTypeRuntimeArray %uint
            %Pairs = OpTypeStruct %pairs",
        body: "%start = OpUntypedAccessChainKHR %untyped %Words %buf
            %y = OpUntypedArrayLengthKHR %uint %Pairs %start 0
            OpStore %p %y",
        ..untyped()
    };
    listings(&shader.valid());
    assert_lowered_gives(&shader.valid(), &[0; 6], &[3, 0, 0, 0, 0, 0]);
}

#[test]
fn an_untyped_shared_variable_is_passed_as_itself() {
    if !tools_know("SPV_KHR_untyped_pointers") {
        return;
    }
    let shader = Shader {
        capabilities: "Shader UntypedPointersKHR WorkgroupMemoryExplicitLayoutKHR",
        extensions: "SPV_KHR_untyped_pointers SPV_KHR_workgroup_memory_explicit_layout",
        interface: "%tile",
        decorations: "OpDecorate %Tile Block\nOpMemberDecorate %Tile 0 Offset 0\nOpDecorate %untyped ArrayStride 4",
        declarations: "%Tile = OpTypeStruct %uint
            %untyped = OpTypeUntypedPointerKHR Workgroup
            %tile = OpUntypedVariableKHR %untyped Workgroup %Tile
            %takes = OpTypeFunction %void %untyped
            %set = OpFunction %void DontInline %takes
            %place = OpFunctionParameter %untyped
            %start = OpLabel
            OpStore %place %u8
            OpReturn
            OpFunctionEnd",
        body: "%none = OpFunctionCall %void %set %tile
            %cell = OpUntypedAccessChainKHR %untyped %Tile %tile %u0
            %y = OpLoad %uint %cell
            OpStore %p %y",
        ..Shader::default()
    };
    listings(&shader.valid());
    assert_lowered_gives(&shader.valid(), &[0], &[8]);
}

#[test]
fn a_stride_into_shared_memory_that_is_no_block_is_ignored() {
    let block = (
        "OpDecorate %Other Block\nOpMemberDecorate %Other 0 Offset 0",
        "%Other = OpTypeStruct %uint
        %to_other = OpTypePointer Workgroup %Other
        %other = OpVariable %to_other Workgroup",
    );
    for (other_decorations, other) in [("", ""), block] {
        let shader = Shader {
            capabilities: "VariablePointers WorkgroupMemoryExplicitLayoutKHR",
            extensions: "SPV_KHR_workgroup_memory_explicit_layout",
            interface: "%tile",
            decorations: &format!("OpDecorate %to_cell ArrayStride 12\n{other_decorations}"),
            declarations: &format!(
                "%Tile = OpTypeArray %uint %u8
                %to_tile = OpTypePointer Workgroup %Tile
                %to_cell = OpTypePointer Workgroup %uint
                %tile = OpVariable %to_tile Workgroup
                {other}"
            ),
            body: "%first = OpAccessChain %to_cell %tile %u1
                %second = OpAccessChain %to_cell %tile %u2
                %fourth = OpAccessChain %to_cell %tile %u4
                OpStore %second %u2
                OpStore %fourth %u4
                %stepped = OpPtrAccessChain %to_cell %first %x
                %y = OpLoad %uint %stepped
                OpStore %p %y",
            ..Shader::default()
        };
        pipelines().into_iter().for_each(|options| _ = compile_validly(&shader.valid(), options));
        assert_lowered_gives(&shader.valid(), &[1], &[2]);
    }
}
