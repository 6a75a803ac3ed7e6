//! The binary form loses nothing, depends on the program alone, and says what is wrong with damaged bytes.

use tepui::ir::{
    AluOp, BinaryError, Cursor, Effects, IntrinsicData, Location, Member, Mode, Op, StructType, Type,
    VariableData,
};
use tepui::{Context, Error, Module, Options, Pipeline};
use tepui_testing::{build_shader, feature_shaders, reseal_binary, to_bytes};

const EVERYTHING: &str = include_str!("../../../ir/tests/it/everything.tep");
const PARTICLES: &[u8] = include_bytes!("../../../shaders/particles.spv");

/// Stores and loads a valid module, and checks that the copy has its text and its bytes.
pub(crate) fn round_trip(module: &Module) -> Result<Module, String> {
    let bytes = module.to_binary();
    let loaded = Module::from_binary(&bytes).map_err(|error| error.to_string())?;
    loaded.validate().map_err(|error| format!("the loaded module is invalid: {error}"))?;
    if loaded.to_string() != module.to_string() {
        return Err(format!("the loaded module differs:\n{loaded}"));
    }
    if loaded.to_binary() == bytes { Ok(loaded) } else { Err("the loaded module has other bytes".into()) }
}

fn everything() -> Vec<u8> {
    Module::parse(EVERYTHING).unwrap().to_binary()
}

#[test]
fn shaders_keep_their_text_and_their_spirv_at_each_stage() {
    for path in feature_shaders() {
        let fresh = tepui::read(&to_bytes(&build_shader(&path))).unwrap();
        for (optimize, lower) in [(false, false), (true, false), (true, true)] {
            let (mut module, mut options) = (fresh.clone(), Options::default());
            (options.optimize, options.lower_io) = (optimize, lower.then(Default::default));
            if Pipeline::standard(options).run(&mut module).is_ok() {
                let loaded =
                    round_trip(&module).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
                assert!(tepui::write(loaded).ok() == tepui::write(module).ok(), "{}", path.display());
            }
        }
    }
}

/// Loading numbers the instructions anew, so the writer must not go by the order in which they were made.
#[test]
fn moved_code_is_written_as_its_loaded_copy_is() {
    let exits = "%r = ^outer: loop {
          loop {
            if %c { break ^outer, %x }
            if %d { continue ^outer }
          }
          unreachable
        }
        store %word, %r";
    let stores = "%tight = deref.struct %data, 1
        %loose = deref.struct %data, 2
        %pair: array<u32, 2> = construct %x, %x
        store %tight, %pair
        store %loose, %pair";
    let is_store = |op| matches!(op, Op::Store(_));
    for (body, is_moved) in [(exits, (|op| op == Op::If) as fn(Op) -> bool), (stores, is_store)] {
        let text = format!(
            r#"tepui 1
            capability Shader
            struct $Data block {{
              word: u32 [offset(0)],
              tight: array<u32, 2, stride(4)> [offset(4)],
              loose: array<u32, 2, stride(16)> [offset(16)],
            }}
            var @data: ssbo $Data [binding(0, 0)]
            entry compute "main" @main [workgroup_size(1, 1, 1)]
            fn @main() {{
              %data = deref.var @data
              %word = deref.struct %data, 0
              %x = load %word
              %c = ieq %x, 1
              %d = ieq %x, 2
              {body}
            }}"#
        );
        let mut module = Module::parse(&text).unwrap();
        let pair: Vec<_> = module.all_insts().filter(|&inst| is_moved(module.op(inst))).collect();
        module.move_to(pair[1], Cursor::Before(pair[0]));
        let loaded = round_trip(&module).unwrap();
        assert!(tepui::write(loaded).unwrap() == tepui::write(module).unwrap(), "{body}");
    }
}

#[test]
fn edits_that_leave_the_program_as_it_was_leave_its_bytes() {
    let mut module = Module::parse(EVERYTHING).unwrap();
    module.const_u32(123_456);
    module.types_mut().add_struct(StructType::new("Unused", vec![Member::new("x", Type::F64).at(0)]));
    module.declare_intrinsic(IntrinsicData::new("unused", 0, Effects::PURE));
    module.intern_location(Location::new("unused.comp", 1, 1));
    module.tags(["unused"]);
    let spare = module.add_variable(VariableData::new("spare", Mode::Private, Type::U32));
    module.retain_variables(|variable, _| variable != spare);
    let rebuilt = module.rewrite(|b, inst| b.operands_if(inst, AluOp::ULt).map(|[x, y]| b.ult(x, y)));
    assert!(rebuilt.changed());
    assert_eq!(module.to_binary(), everything());
    module.compact();
    assert_eq!(module.to_binary(), everything());
}

#[test]
fn an_optimized_module_has_the_bytes_of_its_text() {
    let (mut module, mut options) = (tepui::read(PARTICLES).unwrap(), Options::default());
    (options.optimize, options.lower_io) = (true, Some(Default::default()));
    Pipeline::standard(options).run(&mut module).unwrap();
    assert_eq!(Module::parse(&module.to_string()).unwrap().to_binary(), module.to_binary());
}

#[test]
fn a_context_loads_into_the_memory_of_any_module() {
    let (mut context, stored) = (Context::new(), [everything(), tepui::read(PARTICLES).unwrap().to_binary()]);
    for bytes in stored.iter().cycle().take(4) {
        let module = context.read(bytes).unwrap();
        assert_eq!(&module.to_binary(), bytes);
        context.recycle(module);
    }
}

#[test]
fn a_long_chain_of_pointers_to_structs_needs_no_deep_stack() {
    let mut module = Module::new();
    let head = (0..20_000).fold(Type::U32, |next, _| {
        let next = module.types_mut().pointer(Mode::Global, next);
        module.types_mut().add_struct(StructType::new("Node", vec![Member::new("next", next).at(0)]))
    });
    module.types_mut().alias("Head", head);
    round_trip(&module).unwrap();
}

#[test]
fn every_truncation_says_how_much_is_missing() {
    let bytes = everything();
    for length in 1..bytes.len() {
        let (expected, found) = (if length < 28 { 28 } else { bytes.len() as u64 }, length as u64);
        let error = tepui::read(&bytes[..length]).unwrap_err();
        assert_eq!(error, Error::Load(BinaryError::Truncated { expected, found }));
        let resealed = Module::from_binary(&reseal_binary(&bytes[..length]));
        assert!(matches!(resealed, Err(BinaryError::Malformed { .. })), "{length}");
    }
}

#[test]
fn every_flipped_bit_is_noticed() {
    let bytes = everything();
    for bit in 0..8 * bytes.len() {
        let mut damaged = bytes.clone();
        damaged[bit / 8] ^= 1 << (bit % 8);
        let error = Module::from_binary(&damaged).unwrap_err();
        assert!(bit / 8 < 20 || matches!(error, BinaryError::Checksum { .. }), "{error}");
    }
}

#[test]
fn each_kind_of_damage_has_its_message() {
    let bytes = everything();
    let length = bytes.len();
    let says = |bytes: &[u8], start: &str| {
        let message = tepui::read(bytes).unwrap_err().to_string();
        assert!(message.starts_with(start), "{message}");
    };
    says(&[&bytes[..], b"\n"].concat(), &format!("byte {length}: more follows the binary IR"));
    says(&[&bytes[..8], &[2], &bytes[9..]].concat(), "byte 8: this is version 2 of the binary IR");
    says(&reseal_binary(&[&bytes[..], &[0]].concat()), &format!("byte {length}: the binary IR is malformed"));

    let without_returns: Vec<u8> = bytes.iter().copied().filter(|&byte| byte != b'\r').collect();
    let seven_bits: Vec<u8> = bytes.iter().map(|byte| byte & 0x7f).collect();
    for mangled in [without_returns, seven_bits, String::from_utf8_lossy(&bytes).as_bytes().into()] {
        says(&mangled, "byte 0: the binary IR has a damaged magic number");
    }
    assert_eq!(Module::from_binary(PARTICLES).unwrap_err(), BinaryError::NotBinary);
}

#[test]
fn a_forged_module_is_refused_unless_its_bytes_are_trusted() {
    let mut invalid = Module::new();
    invalid.add_function("empty", &[], Type::VOID);
    let (forged, mut context) = (invalid.to_binary(), Context::new());
    assert!(matches!(tepui::read(&forged), Err(Error::Invalid(_))));
    assert!(matches!(context.read(&forged), Err(Error::Invalid(_))));
    assert_eq!(context.read_trusted(&forged).unwrap().to_binary(), forged);
    assert!(context.read_trusted(PARTICLES).is_err());
}

#[test]
fn an_op_from_a_later_release_is_named() {
    let mut bytes = everything();
    let at = bytes.windows(4).position(|window| window == b"imul").unwrap();
    bytes[at] = b'q';
    let error = Module::from_binary(&reseal_binary(&bytes)).unwrap_err().to_string();
    assert!(error.ends_with("this release has no op \"qmul\""), "{error}");
}
