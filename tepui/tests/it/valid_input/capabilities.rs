//! A capability that another implies counts, and trimming keeps what the module relies on.

use tepui_testing::read_spirv;

use super::{Shader, listings, tools_know};

#[test]
fn shader_is_declared_when_the_capability_that_implied_it_goes() {
    let words = Shader { capabilities: "ImageQuery", ..Shader::default() }.valid();
    let mut module = read_spirv(&words);
    tepui::opt::trim_capabilities(&mut module).unwrap();
    assert_eq!(module.environment().capabilities, [tepui::ir::Capability::Shader]);
}

#[test]
fn narrow_access_to_shared_blocks_implies_their_layout() {
    let shader = Shader {
        capabilities: "WorkgroupMemoryExplicitLayout8BitAccessKHR",
        extensions: "SPV_KHR_workgroup_memory_explicit_layout",
        interface: "%tile",
        decorations: "OpDecorate %Tile Block\nOpMemberDecorate %Tile 0 Offset 12",
        declarations: "%Tile = OpTypeStruct %uint
            %to_tile = OpTypePointer Workgroup %Tile
            %to_cell = OpTypePointer Workgroup %uint
            %tile = OpVariable %to_tile Workgroup",
        body: "%cell = OpAccessChain %to_cell %tile %u0\n%y = OpAtomicIAdd %uint %cell %u2 %u0 %x\nOpStore %p %y",
        ..Shader::default()
    };
    let [translated, optimized, ..] = listings(&shader.valid());
    assert!(translated.contains("Offset 12") && optimized.contains("Offset 12"), "{translated}");
}

#[test]
fn descriptor_heaps_imply_untyped_pointers() {
    if !tools_know("SPV_EXT_descriptor_heap") {
        return;
    }
    let shader = Shader {
        capabilities: "Shader DescriptorHeapEXT",
        extensions: "SPV_EXT_descriptor_heap",
        declarations: "%untyped = OpTypeUntypedPointerKHR StorageBuffer",
        body: "%q = OpUntypedAccessChainKHR %untyped %Words %buf %u0 %x
            %f = OpConvertUToF %float %x
            OpStore %q %f",
        ..Shader::default()
    };
    let [translated, ..] = listings(&shader.valid());
    assert!(translated.contains("OpUntypedAccessChainKHR") && !translated.contains("UntypedPointersKHR"));
}

#[test]
fn a_sized_copy_keeps_narrow_storage() {
    if !tools_know("SPV_KHR_untyped_pointers") {
        return;
    }
    let shader = Shader {
        capabilities: "Shader UntypedPointersKHR StorageBuffer16BitAccess",
        extensions: "SPV_KHR_untyped_pointers",
        body: "%q = OpAccessChain %to_word %buf %u0 %u1\nOpCopyMemorySized %q %p %u2",
        ..Shader::default()
    };
    let [_, optimized, ..] = listings(&shader.valid());
    assert!(optimized.contains("StorageBuffer16BitAccess"), "{optimized}");
    super::assert_lowered_gives(&shader.valid(), &[0x1111_2222, 0x3333_4444], &[0x1111_2222, 0x3333_2222]);
}
