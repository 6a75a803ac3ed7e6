//! In the global formats, a buffer's 32-bit offset stays apart from its address. Accesses are then shaped as in an
//! indexed format, and no constant crosses from 32 to 64 bits where the offset may have wrapped.

use std::fmt::Write;

use fastrand::Rng;
use tepui::Module;
use tepui::ir::{DeviceAddress, Op, Type};
use tepui_exec::Job;
use tepui_testing::read_spirv;

use crate::address_formats::{TABLE, compiled, interpret};

const WIDE_FORMATS: [&str; 3] = ["global64", "global2x32", "global64-offset32"];

/// A shader with `%words` and `%triples`, the arrays of `@data`, and `%results`. The optimizer does not know
/// the values of `%zero` and `%minus_one`.
fn shader(body: &str) -> Module {
    let text = format!(
        r#"tepui 1
        struct $Triple {{ a: u32 [offset(0)], b: u32 [offset(4)], c: u32 [offset(8)] }}
        struct $Data block {{
          triples: array<$Triple, 8, stride(12)> [offset(0)],
          words: array<u32, stride(4)> [offset(96)],
        }}
        struct $Words block {{ words: array<u32, stride(4)> [offset(0)] }}
        var @data: ssbo $Data [binding(0, 0), restrict]
        var @out: ssbo $Words [binding(0, 1), restrict]
        entry compute "main" @main [workgroup_size(1, 1, 1)]
        fn @main() {{
          %data = deref.var @data
          %triples = deref.struct %data, 0
          %words = deref.struct %data, 1
          %out = deref.var @out
          %results = deref.struct %out, 0
          %first = deref.array %results, 0
          %zero = load %first
          %minus_one = inot %zero
          {body}
          return
        }}"#
    );
    Module::parse(&text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The low word of the address of `data` carries in the middle of the buffer.
fn job() -> Job {
    let words = Vec::from_iter(100..164);
    let job = format!(
        r#"{{"buffers": [
            {{"name": "data", "binding": 0, "u32": {words:?}, "address": 8589934480}},
            {{"name": "out", "binding": 1, "zeros": 256}}
        ]}}"#
    );
    Job::parse(&job).unwrap()
}

/// Optimizes, lowers and shapes a module, and checks that it does the same, before and after a trip through SPIR-V.
fn shaped(module: &Module, format: &str, limits: &str) -> Module {
    let shaped = compiled(module.clone(), |options| {
        options.optimize = true;
        options.lower_io = Some(format!("ssbo={format}").parse().unwrap());
        options.shape_accesses = Some(limits.parse().unwrap());
    });
    let mut job = job();
    let expected = interpret(module, &job).unwrap().buffers;
    job.add_address_table(TABLE, tepui::lower::address_table(&shaped).unwrap());
    let written = read_spirv(&tepui::write(shaped.clone()).unwrap());
    for module in [&shaped, &written] {
        let outcome = tepui_exec::run(module, &job).unwrap_or_else(|error| panic!("{error}\n{module}"));
        assert_eq!(outcome.buffers[..2], expected, "in {format} under `{limits}`\n{module}");
    }
    shaped
}

/// The lanes and the immediate of each load from `@data` and each store to it.
fn accesses(module: &Module) -> Vec<(u32, i32)> {
    let describe = |inst| {
        let access = tepui::ir::analysis::MemoryAccess::of(module, inst)?;
        let site = &module[access.site?];
        let is_to_data = site.variables.iter().any(|&variable| &*module[variable].name == "data");
        is_to_data.then(|| (module.types().lanes(access.ty), site.immediate))
    };
    module.all_insts().filter_map(describe).collect()
}

/// Loads the words at these distances from the index `%i`, and stores each to a result of its own.
fn load_words(index: &str, distances: &[u32]) -> String {
    distances.iter().fold(format!("%i = {index}\n"), |text, n| {
        text + &format!(
            "%i{n} = iadd %i, {n}\n%p{n} = deref.array %words, %i{n}\n%v{n} = load %p{n}
             %r{n} = deref.array %results, {n}\nstore %r{n}, %v{n}\n"
        )
    })
}

#[test]
fn loads_merge_in_any_order_though_their_shared_index_is_negative() {
    for format in WIDE_FORMATS {
        for distances in [[31, 32, 33, 34], [34, 32, 31, 33]] {
            let module = shader(&load_words("imul %minus_one, 31", &distances));
            assert_eq!(accesses(&shaped(&module, format, "vectors=unaligned,immediate=0..4095")), [(4, 0)]);
            let apart = accesses(&shaped(&module, format, "vectors=unaligned,widest=8"));
            assert_eq!(apart, [(2, 0); 2]);
        }
    }
}

#[test]
fn a_constant_becomes_an_immediate_only_where_its_addition_cannot_wrap() {
    let member = "%t = deref.array %triples, %zero\n%c = deref.struct %t, 2\n%v = load %c\nstore %first, %v";
    for format in WIDE_FORMATS {
        let immediates = |body: &str| accesses(&shaped(&shader(body), format, "widest=4,immediate=0..4095"));
        assert_eq!(immediates(member), [(1, 8)]);
        // The index is a multiple of 4, so of 96 + 4 * 5 bytes the last 4 do not carry.
        assert_eq!(immediates(&load_words("shl %minus_one, 2", &[5])), [(1, 4)]);
    }
}

#[test]
fn an_access_shows_its_base_and_its_offset() {
    for format in WIDE_FORMATS {
        let module = shaped(&shader(&load_words("imul %zero, %zero", &[1, 7])), format, "");
        let loads = module.all_insts().filter(|&inst| matches!(module.op(inst), Op::LoadAt(..)));
        let addresses = loads.filter_map(|load| DeviceAddress::of(&module, module.operand(load, 0)));
        let [.., other, last] = addresses.collect::<Vec<_>>()[..] else { panic!("{module}") };
        assert_eq!(last.base, other.base);
        assert_eq!(module.type_of(last.offset.unwrap()), Type::U32);
    }
}

#[test]
fn a_pointer_may_step_backwards() {
    let body = "%i = iadd %zero, 3\n%p = deref.array %words, %i
        %q: ptr<ssbo, u32, stride(4)> = deref.cast %p
        %far = imul %minus_one, 9\n%back = deref.ptr_as_array %q, %far\n%v = load %back\nstore %first, %v";
    for format in WIDE_FORMATS {
        shaped(&shader(body), format, "immediate=0..4095");
    }
}

/// Runs of loads and stores, some of which overlap, at constant indices and at ones that wrap to get in range.
fn random_accesses(rng: &mut Rng) -> String {
    let mut text = String::from("%low = imul %minus_one, 40\n%sum0 = iadd %zero, 7\n");
    let mut sums = 0;
    for run in 0..6 {
        let (index, bias) = rng.choice([("%zero", 0), ("%minus_one", 1), ("%low", 40), ("0", 0)]).unwrap();
        let (first, is_store, is_member) = (rng.u32(0..3), rng.bool(), rng.bool());
        let mut steps = Vec::from_iter(first..first + rng.u32(1..6));
        if rng.bool() {
            rng.shuffle(&mut steps);
        }
        for step in steps {
            let (name, element) = (format!("%at{run}x{step}"), if is_member { step / 3 } else { step });
            writeln!(text, "{name}i = iadd {index}, {}", bias + element).unwrap();
            if is_member {
                writeln!(text, "{name}t = deref.array %triples, {name}i").unwrap();
                writeln!(text, "{name} = deref.struct {name}t, {}", step % 3).unwrap();
            } else {
                writeln!(text, "{name} = deref.array %words, {name}i").unwrap();
            }
            if is_store {
                writeln!(text, "{name}v = iadd %sum{sums}, {step}\nstore {name}, {name}v").unwrap();
            } else {
                writeln!(text, "{name}v = load {name}\n{name}m = imul %sum{sums}, 3").unwrap();
                sums += 1;
                writeln!(text, "%sum{sums} = iadd {name}m, {name}v").unwrap();
            }
        }
    }
    text + &format!("store %first, %sum{sums}")
}

#[test]
fn random_accesses_move_the_same_words_in_every_global_format() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let module = shader(&random_accesses(rng));
        let three_lanes = rng.choice(["yes", "no"]).unwrap();
        let immediate = rng.choice(["0..0", "0..4095", "-64..63"]).unwrap();
        let limits = format!("vectors=unaligned,three-lanes={three_lanes},immediate={immediate}");
        for format in WIDE_FORMATS.into_iter().chain(["bounded-global64"]) {
            let accesses = accesses(&shaped(&module, format, &limits));
            assert!(three_lanes == "yes" || accesses.iter().all(|&(lanes, _)| lanes != 3), "seed {seed}");
        }
    }
}
