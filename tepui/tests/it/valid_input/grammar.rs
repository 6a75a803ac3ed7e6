//! Instructions and types that are newer than rspirv, and vendors' instructions outside functions.

use tepui_testing::disassemble;

use super::{Shader, listings, pipelines, tools_know, try_compile};

/// The operands of each instruction with this opcode.
fn operands_of(words: &[u32], opcode: u32) -> Vec<&[u32]> {
    let offsets = std::iter::successors(Some(5), |&at: &usize| Some(at + (words.get(at)? >> 16) as usize));
    let starts = offsets.filter(|&at| words.get(at).is_some_and(|first| first & 0xffff == opcode));
    starts.map(|at| &words[at + 1..at + (words[at] >> 16) as usize]).collect()
}

/// An instruction as words, for an assembler that does not know it.
fn raw(opcode: u32, operands: &str) -> String {
    format!("OpNop\n!{} {operands}\n", (1 + operands.split(' ').count() as u32) << 16 | opcode)
}

#[test]
fn newer_computations_stay_if_they_are_used_and_go_if_not() {
    let rows = [(4195, 2), (4545, 4), (5158, 0), (5159, 1), (5363, 2), (6916, 3), (6917, 3), (6918, 3)];
    for (opcode, count) in rows {
        let [used, unused] =
            ["%y", "%z"].map(|id| raw(opcode, &format!("%uint {id}{}", " %x".repeat(count))));
        let body = &format!("{used}{unused}OpStore %p %y");
        let words = Shader { capabilities: "Shader", body, ..Shader::default() }.words();
        for options in pipelines() {
            let copies = if options.optimize { 1 } else { 2 };
            let written = try_compile(&words, options).unwrap();
            let lengths: Vec<_> = operands_of(&written, opcode).iter().map(|it| it.len()).collect();
            assert_eq!(lengths, vec![2 + count; copies], "opcode {opcode}");
        }
    }
}

#[test]
fn predicated_accesses_see_and_change_memory() {
    let (load, store) = (raw(6258, "%uint %y %p %c %u0 2 4"), raw(6259, "%p %y %c"));
    let body = &format!(
        "OpStore %p %u2\n{load}OpStore %p %u4\n{store}%z = OpLoad %uint %p
        %q = OpAccessChain %to_word %buf %u0 %u1\nOpStore %q %z"
    );
    let [_, optimized, ..] = pipelines();
    let words = Shader { capabilities: "Shader", body, ..Shader::default() }.words();
    let written = try_compile(&words, optimized).unwrap();
    assert_eq!(operands_of(&written, 6258)[0][5..], [2, 4]);
    let [loads, stores, predicated_stores] = [61, 62, 6259].map(|opcode| operands_of(&written, opcode).len());
    assert_eq!((loads, stores, predicated_stores), (2, 3, 1));
}

#[test]
fn microscaling_floats_keep_their_encodings_and_their_conversions() {
    for (bits, encoding) in [(6, 4223), (6, 4224), (4, 4225), (8, 4226), (8, 4227)] {
        let declarations = &raw(22, &format!("%small {bits} {encoding}"));
        let body = &format!(
            "{}%wide = OpFConvert %float %field
            %back = OpFConvert %small %wide
            %f = OpFConvert %float %back
            %y = OpBitcast %uint %f
            OpStore %p %y",
            raw(4195, "%small %field %x %u0")
        );
        let words = Shader { capabilities: "Shader", declarations, body, ..Shader::default() }.words();
        for options in pipelines() {
            let written = try_compile(&words, options).unwrap();
            assert!(operands_of(&written, 22).iter().any(|it| it[1..] == [bits, encoding]));
            assert_eq!(operands_of(&written, 115).len(), 3, "encoding {encoding}");
        }
    }
}

#[test]
fn an_abort_keeps_its_message_and_the_stores_before_it() {
    if !tools_know("SPV_KHR_abort") {
        return;
    }
    let shader = Shader {
        capabilities: "Shader AbortKHR ConstantDataKHR Int8",
        extensions: "SPV_KHR_abort SPV_KHR_constant_data",
        decorations: "OpDecorate %Text UTFEncodedKHR
            OpDecorate %LaidText ArrayStride 1
            OpMemberDecorate %Laid 0 Offset 0
            OpMemberDecorate %Laid 1 Offset 4",
        declarations: "%char = OpTypeInt 8 0
            %Text = OpTypeArray %char %u4
            %LaidText = OpTypeArray %char %u4
            %text = OpConstantDataKHR %Text 0x7525
            %Message = OpTypeStruct %Text %uint
            %Laid = OpTypeStruct %LaidText %uint",
        body: "OpStore %p %u4
            OpSelectionMerge %after None
            OpBranchConditional %c %stop %after
            %stop = OpLabel
            %message = OpCompositeConstruct %Message %text %x
            OpAbortKHR %Laid %message
            %after = OpLabel
            OpStore %p %u2",
        ..Shader::default()
    };
    for options in pipelines() {
        let written = super::compile_validly(&shader.valid(), options);
        assert_eq!(operands_of(&written, 5147)[0][2..], [0x7525]);
        assert_eq!((operands_of(&written, 5121).len(), operands_of(&written, 62).len()), (1, 2));
    }
}

#[test]
fn bindless_handles_keep_their_width_and_can_be_selected() {
    let shader = Shader {
        capabilities: "Shader BindlessTextureNV ImageQuery",
        extensions: "SPV_NV_bindless_texture",
        modes: "OpSamplerImageAddressingModeNV 32",
        declarations: "%Image = OpTypeImage %float 2D 0 0 0 1 Unknown",
        body: "%a = OpConvertUToImageNV %Image %x
            %b = OpConvertUToImageNV %Image %u8
            %image = OpSelect %Image %c %a %b
            %y = OpImageQueryLevels %uint %image
            OpStore %p %y",
        ..Shader::default()
    };
    for listing in listings(&shader.valid()) {
        assert!(
            listing.contains("OpSamplerImageAddressingModeNV 32") && listing.contains("OpSelect"),
            "{listing}"
        );
    }
}

#[test]
fn alias_scopes_are_dropped_and_other_memory_operands_stay() {
    let shader = Shader {
        capabilities: "Shader MemoryAccessAliasingINTEL",
        extensions: "SPV_INTEL_memory_access_aliasing",
        decorations: "OpDecorateId %z NoAliasINTEL %list",
        declarations: "%domain = OpAliasDomainDeclINTEL
            %scope = OpAliasScopeDeclINTEL %domain
            %list = OpAliasScopeListDeclINTEL %scope",
        body: "%y = OpLoad %uint %p Volatile|AliasScopeINTELMask %list
            %z = OpAtomicIAdd %uint %p %u1 %u0 %y
            OpStore %p %z Aligned|AliasScopeINTELMask|NoAliasINTELMask 4 %list %list",
        ..Shader::default()
    };
    let listing = disassemble(&super::compile_validly(&shader.words(), Default::default()));
    assert!(
        listing.contains(" Volatile\n") && listing.contains("OpStore") && !listing.contains("AliasScope"),
        "{listing}"
    );
}
