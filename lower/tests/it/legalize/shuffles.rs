//! `word-shuffles`, on scalars of each kind, alone and beside the features that change their types.

use tepui_exec::{Buffer, Job};
use tepui_ir::Module;
use tepui_lower::Features;

use super::legalized;

/// Each of four invocations makes a `%value` of its own `%wide`, shuffles it, and stores the result's bits.
fn kernel(ty: &str, bits: u32) -> Module {
    let (narrow, widen) = match bits {
        64 => ("%narrow = ior %wide, %wide".into(), "%result = ior %bits, %bits"),
        _ => (format!("%narrow: u{bits} = uconvert %wide"), "%result: u64 = uconvert %bits"),
    };
    let text = format!(
        r#"tepui 1
        struct $Data block {{ each: array<u64, 4, stride(8)> [offset(0)] }}
        var @data: ssbo $Data [binding(0, 0)]
        entry compute "main" @main [workgroup_size(4, 1, 1)]
        fn @main() {{
          %own: u32 = system_value LocalInvocationIndex
          %data = deref.var @data
          %each = deref.struct %data, 0
          %place = deref.array %each, %own
          %wide = load %place
          {narrow}
          %value: {ty} = bitcast %narrow
          %source = ixor %own, 3
          %moved = subgroup.shuffle %value, %source
          %bits: u{bits} = bitcast %moved
          {widen}
          store %place, %result
          return
        }}"#
    );
    Module::parse(&text).unwrap()
}

#[test]
fn every_scalar_is_shuffled_as_words() {
    let inputs: [u64; 4] = [0x0123_4567_89ab_3def, 0x3edc_ba98_7654_3210, 1, 0x4000_00ff_0000_8002];
    let job = Job::new([Buffer::new("data", inputs.map(u64::to_le_bytes).concat()).bound_at(0, 0)]);
    for (ty, bits) in
        [("bool", 1), ("i8", 8), ("f16", 16), ("i24", 24), ("i40", 40), ("i64", 64), ("f64", 64)]
    {
        let expected =
            [3, 2, 1, 0].map(|source| (inputs[source] & u64::MAX >> (64 - bits)).to_le_bytes()).concat();
        for features in [Features::WORD_SHUFFLES, Features::all()] {
            let outcome = tepui_exec::run(&legalized(&kernel(ty, bits), features), &job).unwrap();
            assert_eq!(outcome.buffers[0].bytes, expected, "{ty} with `{features}`");
        }
    }
}
