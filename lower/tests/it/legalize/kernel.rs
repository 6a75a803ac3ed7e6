//! Kernels that read records from one buffer and write records to another.

use tepui_exec::{Buffer, Contents, Job};
use tepui_ir::{Builder, EntryPoint, Member, Mode, Module, Stage, StructType, Type, TypeKind, Types, Value};
use tepui_ir::{Variable, VariableData};

/// A struct with a layout, and how far apart those of an array lie.
pub(super) struct Record {
    ty: Type,
    pub(super) offsets: Vec<usize>,
    pub(super) stride: usize,
}

/// The type with a layout, and the bytes that it takes. Everything lies at a multiple of 32 bytes.
fn laid_out(types: &mut Types, ty: Type) -> (Type, u32) {
    let ty = match types.kind(ty) {
        TypeKind::Array { element, length, .. } => {
            let (element, stride) = laid_out(types, element);
            types.strided_array(element, length, stride)
        }
        _ => ty,
    };
    (ty, (types.size(ty).unwrap() as u32).next_multiple_of(32))
}

impl Record {
    fn new(types: &mut Types, fields: &[Type]) -> Self {
        let (mut members, mut offsets, mut end) = (Vec::new(), Vec::new(), 0);
        for &field in fields {
            let (ty, size) = laid_out(types, field);
            members.push(Member::new("", ty).at(end));
            offsets.push(end as usize);
            end += size;
        }
        Self { ty: types.add_struct(StructType::new("Record", members)), offsets, stride: end as usize }
    }

    fn declare(&self, module: &mut Module, name: &str, binding: u32) -> Variable {
        let array = module.types_mut().strided_array(self.ty, None, self.stride as u32);
        let block =
            module.types_mut().add_struct(StructType::block(name, vec![Member::new("records", array).at(0)]));
        module.add_variable(VariableData::new(name, Mode::Ssbo, block).bound_at(0, binding))
    }
}

pub(super) struct Kernel {
    pub(super) module: Module,
    pub(super) input: Record,
    pub(super) output: Record,
}

impl Kernel {
    /// A kernel that, for each record of these fields, stores what `body` makes of them.
    pub(super) fn new(
        mut module: Module,
        fields: &[Type],
        body: impl FnOnce(&mut Builder, &[Value]) -> Vec<Value>,
    ) -> Self {
        let input = Record::new(module.types_mut(), fields);
        let source = input.declare(&mut module, "input", 0);
        let main = module.add_function("main", &[], Type::VOID);
        let mut entry = EntryPoint::new("main", Stage::GLCompute, main);
        entry.workgroup_size = Some([module.const_u32(1); 3]);
        module.entry_points_mut().push(entry);

        let mut b = Builder::in_function(&mut module, main);
        let records = |b: &mut Builder, variable| {
            let block = b.deref_var(variable);
            b.deref_struct(block, 0)
        };
        let sources = records(&mut b, source);
        let count = b.array_length(sources);
        let mut output = None;
        b.for_each_index(count, |b, index| {
            let source = b.deref_array(sources, index);
            let whole = b.load(source);
            let operands: Vec<_> = (0..fields.len() as u32).map(|field| b.extract(whole, field)).collect();
            let results = body(b, &operands);
            let types: Vec<_> = results.iter().map(|&value| b.type_of(value)).collect();
            let record = output.insert(Record::new(b.types_mut(), &types));
            let variable = record.declare(b, "output", 1);
            let targets = records(b, variable);
            let target = b.deref_array(targets, index);
            for (&value, field) in results.iter().zip(0..) {
                let place = b.deref_struct(target, field);
                b.store(place, value);
            }
        });
        b.return_(());
        module.validate().unwrap_or_else(|error| panic!("{error}\n{module}"));
        Self { module, input, output: output.unwrap() }
    }

    pub(super) fn output_size(&self, input: &[u8]) -> usize {
        input.len() / self.input.stride * self.output.stride
    }

    /// What `module`, which is this kernel in some form, writes on the interpreter.
    #[track_caller]
    pub(super) fn run(&self, module: &Module, input: &[u8]) -> Contents {
        let output = Buffer::new("output", vec![0; self.output_size(input)]).bound_at(0, 1);
        let mut job = Job::new([Buffer::new("input", input.to_vec()).bound_at(0, 0), output]);
        job.step_limit = u64::MAX;
        let outcome =
            tepui_exec::run(module, &job).unwrap_or_else(|error| panic!("{error}\n{}", self.module));
        outcome.get("output").unwrap().clone()
    }

    /// Panics unless `after` has every bit that `before` defines.
    #[track_caller]
    pub(super) fn assert_keeps(&self, before: &Contents, after: &[u8], undefined: &[u8], context: &str) {
        let differs = |&at: &usize| {
            let lost = undefined.get(at).copied().unwrap_or(0);
            (before.bytes[at] ^ after[at] | lost) & !before.undefined.get(at).copied().unwrap_or(0) != 0
        };
        if let Some(at) = (0..after.len()).find(differs) {
            let (record, offset) = (at / self.output.stride, at % self.output.stride);
            let field = self.output.offsets.partition_point(|&start| start <= offset) - 1;
            let near = at / 16 * 16..at / 16 * 16 + 16;
            panic!(
                "{context}: record {record}, field {field}, byte {}: {:02x?} became {:02x?}\n{}",
                offset - self.output.offsets[field],
                &before.bytes[near.clone()],
                &after[near],
                self.module
            );
        }
    }
}
