//! One shader for many cases, in which each workgroup takes one record of each. Every lane is in a `u64`.

use tepui_ir::{Builder, Module, Op, Type, Value};
use tepui_testing::{Buffer, Job, driver};

use super::{Case, RECORDS, Record, lanes};

pub(super) fn skeleton() -> Module {
    let mut module = crate::parse(
        r#"spirv 1.3
        capability Shader
        capability Int8
        capability Int16
        capability Int64
        capability Float16
        capability Float64
        struct $Lanes block { lanes: array<u64, stride(8)> [offset(0)] }
        var @operands: ssbo $Lanes [binding(0, 0)]
        var @results: ssbo $Lanes [binding(0, 1)]
        var @group: input vec3<u32> [built_in(WorkgroupId)]
        entry compute "main" @main [workgroup_size(1, 1, 1), interface(@group)]
        fn @main() { return }"#,
    );
    let body = module[module.entry_points()[0].function].body();
    module.remove(module.first(body).unwrap());
    module
}

/// The lanes of each case's results, record by record.
pub(super) fn run(module: &mut Module, cases: &[Case], records: &[Vec<Record>]) -> Vec<u64> {
    let (main, variables) = (module.entry_points()[0].function, module.variables().map(|(it, _)| it));
    let variables: Vec<_> = variables.collect();
    let b = &mut Builder::in_function(module, main);
    let [operands, results, group] = [0, 1, 2].map(|index| b.deref_var(variables[index]));
    let [mut operands, mut results] =
        [operands, results].map(|block| Table { array: b.deref_struct(block, 0), end: 0 });
    let group = b.load(group);
    let record = b.extract(group, 0);
    for case in cases {
        let mut sources = operands.add(b, record, &case.operands).into_iter();
        let values: Vec<_> = case.operands.iter().map(|&ty| load(b, &mut sources, ty)).collect();
        let inst = b.inst(Op::Alu(case.op), &values, &case.results);
        let mut targets = results.add(b, record, &case.results).into_iter();
        b.results(inst).to_vec().into_iter().for_each(|result| store(b, &mut targets, result));
    }
    b.return_(());

    let halves =
        records.iter().flatten().flat_map(|it| &it.operands).flat_map(|&it| [it as u32, (it >> 32) as u32]);
    let mut job = Job::new([
        Buffer::of_words("operands", &halves.collect::<Vec<_>>()).bound_at(0, 0),
        Buffer::new("results", vec![0; 8 * results.end as usize]).bound_at(0, 1),
    ]);
    job.workgroups[0] = RECORDS as u32;
    let words = tepui_spirv_back::write(module).unwrap_or_else(|error| panic!("{error}"));
    let halves = driver::run(&words, &job).words("results");
    halves.chunks(2).map(|halves| u64::from(halves[0]) | u64::from(halves[1]) << 32).collect()
}

struct Table {
    array: Value,
    end: u32,
}

impl Table {
    /// Makes room for every record of these types, and points to each lane of one.
    fn add(&mut self, b: &mut Builder<'_>, record: Value, types: &[Type]) -> Vec<Value> {
        let count = lanes(b.types(), types).len() as u32;
        let (start, within) = (self.end, b.imul(record, count));
        self.end += count * RECORDS as u32;
        let pointer = |lane| {
            let index = b.iadd(within, start + lane);
            b.deref_array(self.array, index)
        };
        (0..count).map(pointer).collect()
    }
}

fn load(b: &mut Builder<'_>, sources: &mut impl Iterator<Item = Value>, ty: Type) -> Value {
    if let Some(part) = b.types().element(ty) {
        let parts: Vec<_> = (0..b.types().part_count(ty).unwrap()).map(|_| load(b, sources, part)).collect();
        return b.construct(ty, &parts);
    }
    let word = b.load(sources.next().unwrap());
    if ty == Type::BOOL {
        return b.ine(word, 0);
    }
    let integer = integer_like(b, ty);
    let bits = b.zero_extend(word, integer);
    b.reinterpret(bits, ty)
}

fn store(b: &mut Builder<'_>, targets: &mut impl Iterator<Item = Value>, value: Value) {
    let ty = b.type_of(value);
    if let Some(count) = b.types().part_count(ty) {
        return (0..count).for_each(|index| {
            let part = b.extract(value, index);
            store(b, targets, part);
        });
    }
    let bits = if ty == Type::BOOL {
        b.select(value, 1u32, 0u32)
    } else {
        let integer = integer_like(b, ty);
        b.reinterpret(value, integer)
    };
    let word = b.zero_extend(bits, Type::U64);
    b.store(targets.next().unwrap(), word);
}

fn integer_like(b: &mut Builder<'_>, ty: Type) -> Type {
    let bits = b.types().bits(ty);
    b.types_mut().int(bits, false)
}
