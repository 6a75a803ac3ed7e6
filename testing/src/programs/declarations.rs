//! A program's types and variables, and the job that fills them.

use fastrand::Rng;
use tepui_exec::{Buffer, Descriptor, Job};
use tepui_ir::{
    Builder, BuiltIn, Capability, EntryPoint, ExecutionMode, ExecutionModeKind, Extent, Function,
    MatrixLayout, Member, Mode, Module, Pointer, Qualifiers, Stage, StructType, Type, TypeKind, Types, Value,
    Variable, VariableData, Version,
};

use super::Features;
use super::images::Images;
use super::stage_io::GRAPHICS_INVOCATIONS;

/// Two subgroups, of which the second is not full.
pub(super) const WORKGROUP_SIZE: u32 = 11;
const WORKGROUPS: u32 = 2;
pub(super) const INVOCATIONS: u32 = WORKGROUP_SIZE * WORKGROUPS;
/// How many words all invocations update, each with one kind of atomic.
pub(super) const COUNTERS: u32 = 4;

pub(super) struct Declarations {
    /// The bare type of a record.
    pub(super) record: Type,
    /// Two buffers at one binding, each with a record for every invocation.
    pub(super) records: Variable,
    /// The same buffers, with an array of words in place of each record.
    pub(super) words: Option<Variable>,
    /// A uniform buffer of two records, and with device addresses a pointer to one for every invocation.
    pub(super) constants: Variable,
    /// A number, and some data.
    pub(super) push_constants: Variable,
    /// The counters, and a digest for every invocation.
    pub(super) results: Variable,
    pub(super) private: Variable,
    /// A record for each invocation of the workgroup, and at times one more.
    pub(super) shared: Option<Variable>,
    pub(super) digest: Variable,
    pub(super) id: Variable,
    pub(super) spec_constant: Option<Value>,
    /// Small variables, inputs and outputs.
    pub(super) small: Vec<Variable>,
    /// A storage buffer and a uniform buffer of types that may only be stored, or neither.
    pub(super) narrow: Vec<Variable>,
    /// A buffer that is longer than 16 bits can address.
    pub(super) table: Option<Variable>,
    pub(super) images: Option<Images>,
    stage: Stage,
    float_modes: Vec<ExecutionMode>,
}

impl Declarations {
    pub(super) fn new(module: &mut Module, rng: &mut Rng, features: Features) -> (Self, Job) {
        require(module, features, [Version(1, 3), Version(1, 5), Version(1, 6)][rng.usize(..3)]);
        let record = random_struct(module.types_mut(), rng, features, 2);
        let mut job = Job::default();
        let stage = match features.contains(Features::STAGE_IO) {
            true => [Stage::Vertex, Stage::Fragment][rng.usize(..2)],
            false => Stage::GLCompute,
        };
        match stage {
            Stage::GLCompute => job.workgroups[0] = WORKGROUPS,
            _ => job.invocations = GRAPHICS_INVOCATIONS,
        }
        let mut declarer = Declarer { module, rng, features, stage, job };
        let (records, words, bound) = declarer.records(record);
        let push_constants = declarer.push_constants();
        let (constants, results) = (declarer.constants(record, bound), declarer.results());
        let (spec_constant, shared) = declarer.shared(record);
        let small = [declarer.small_variables(), declarer.stage_io()].concat();
        let (narrow, table, images) = (declarer.narrow_buffers(), declarer.table(), declarer.images());
        let (id, float_modes) = (declarer.id(), declarer.float_modes());

        let Declarer { module, job, .. } = declarer;
        let private = module.add_variable(VariableData::new("private", Mode::Private, record));
        let digest = module.add_variable(VariableData::new("digest", Mode::Private, Type::U32));
        module[digest].initializer = Some(module.const_u32(1));
        let declarations = Self {
            record,
            records,
            words,
            constants,
            push_constants,
            results,
            private,
            shared,
            digest,
            id,
            spec_constant,
            small,
            narrow,
            table,
            images,
            stage,
            float_modes,
        };
        (declarations, job)
    }

    pub(super) fn add_entry_point(&self, module: &mut Module, main: Function) {
        let mut entry = EntryPoint::new("main", self.stage, main);
        entry.modes.clone_from(&self.float_modes);
        match self.stage {
            Stage::GLCompute => {
                entry.workgroup_size = Some([WORKGROUP_SIZE, 1, 1].map(|count| module.const_u32(count)))
            }
            Stage::Fragment => entry
                .modes
                .push(ExecutionMode { kind: ExecutionModeKind::OriginUpperLeft, arguments: Vec::new() }),
            _ => {}
        }
        module.entry_points_mut().push(entry);
    }
}

fn require(module: &mut Module, features: Features, version: Version) {
    use Capability as C;
    let narrow_storage = [
        C::UniformAndStorageBuffer8BitAccess,
        C::UniformAndStorageBuffer16BitAccess,
        C::StoragePushConstant8,
        C::StoragePushConstant16,
    ];
    let buffer_arrays =
        [C::ShaderNonUniform, C::StorageBufferArrayDynamicIndexing, C::StorageBufferArrayNonUniformIndexing];
    let image_arrays = [
        C::StorageImageArrayDynamicIndexing,
        C::StorageImageArrayNonUniformIndexing,
        C::SampledImageArrayDynamicIndexing,
        C::SampledImageArrayNonUniformIndexing,
    ];
    let needs: &[(Features, &[C])] = &[
        (Features::empty(), &[C::Shader]),
        (Features::WIDTHS, &[C::Int8, C::Int16, C::Int64]),
        (Features::WIDTHS, &narrow_storage),
        (Features::DOUBLES, &[C::Float64]),
        (Features::WIDTHS | Features::WIDE_ATOMICS, &[C::Int64Atomics]),
        (Features::NARROW_STORAGE, &narrow_storage),
        (
            Features::FLOAT_MODES,
            &[C::DenormPreserve, C::DenormFlushToZero, C::RoundingModeRTE, C::RoundingModeRTZ],
        ),
        (Features::DESCRIPTOR_ARRAYS, &buffer_arrays),
        (Features::DESCRIPTOR_ARRAYS | Features::IMAGES, &image_arrays),
        (
            Features::SUBGROUPS,
            &[
                C::GroupNonUniform,
                C::GroupNonUniformArithmetic,
                C::GroupNonUniformBallot,
                C::GroupNonUniformVote,
            ],
        ),
        (Features::VARIABLE_POINTERS, &[C::VariablePointers]),
        (Features::DEVICE_ADDRESSES, &[C::PhysicalStorageBufferAddresses]),
    ];
    let environment = module.environment_mut();
    environment.version = version;
    if version < Version(1, 4) {
        let extensions = [
            "SPV_KHR_8bit_storage",
            "SPV_KHR_float_controls",
            "SPV_EXT_descriptor_indexing",
            "SPV_KHR_physical_storage_buffer",
        ];
        environment.extensions.extend(extensions.map(Into::into));
    }
    let needed = needs.iter().filter(|&&(feature, _)| features.contains(feature));
    for &capability in needed.flat_map(|&(_, capabilities)| capabilities) {
        if !environment.capabilities.contains(&capability) {
            environment.capabilities.extend([capability]);
        }
    }
}

pub(super) struct Declarer<'a> {
    pub(super) module: &'a mut Module,
    pub(super) rng: &'a mut Rng,
    pub(super) features: Features,
    pub(super) stage: Stage,
    pub(super) job: Job,
}

impl Declarer<'_> {
    pub(super) fn block(&mut self, name: &str, members: Vec<Member>) -> Type {
        self.module.types_mut().add_struct(StructType::block(name, members))
    }

    pub(super) fn buffer(&mut self, name: &str, size: u32, descriptor: Option<Descriptor>) -> &mut Buffer {
        let mut buffer = Buffer::new(name, self.bytes(size));
        buffer.descriptor = descriptor;
        self.job.buffers.push(buffer);
        self.job.buffers.last_mut().expect("it was just added")
    }

    pub(super) fn bytes(&mut self, count: u32) -> Vec<u8> {
        let mut bytes = vec![0; count as usize];
        self.rng.fill(&mut bytes);
        bytes
    }

    fn id(&mut self) -> Variable {
        if self.stage != Stage::GLCompute {
            return self.index_input();
        }
        let id = VariableData::new("id", Mode::Input, self.module.types_mut().vector(Type::U32, 3));
        self.module.add_variable(id.built_in(BuiltIn::GlobalInvocationId))
    }

    /// Some layout of a record, and a stride for arrays of it.
    fn spaced(&mut self, record: Type) -> (Type, u32) {
        let laid = lay_out(self.module.types_mut(), self.rng, record);
        (laid.ty, laid.size.next_multiple_of(8) + 8 * self.rng.u32(..2))
    }

    fn records(&mut self, record: Type) -> (Variable, Option<Variable>, (Type, u32)) {
        let (laid, stride) = self.spaced(record);
        let words = self.module.types_mut().strided_array(Type::U32, Some((stride / 4).into()), 4);
        let has_words = self.features.contains(Features::ALIASING);
        let mut view = |name: &str, element| {
            let array = self.module.types_mut().strided_array(element, None, stride);
            let block = self.block(name, vec![Member::new("items", array).at(0)]);
            let pair = self.module.types_mut().array(block, 2);
            let mut data = VariableData::new(name.to_lowercase(), Mode::Ssbo, pair).bound_at(0, 0);
            let is_aliased = self.features.intersects(Features::ALIASING | Features::DEVICE_ADDRESSES);
            data.attributes.qualifiers = if is_aliased { Qualifiers::ALIASED } else { Qualifiers::RESTRICT };
            self.module.add_variable(data)
        };
        let (records, words) = (view("Records", laid), has_words.then(|| view("Words", words)));
        for element in 0..2 {
            self.buffer(
                &format!("records{element}"),
                INVOCATIONS * stride,
                Some(Descriptor::new(0, 0, element)),
            );
        }
        (records, words, (laid, stride))
    }

    fn push_constants(&mut self) -> Variable {
        let (mut members, mut size) = (vec![Member::new("number", Type::U32).at(0)], 4u32);
        let mut parts = vec![("data", self.push_constant_data())];
        if self.features.contains(Features::NARROW_STORAGE) {
            let narrow = self.narrow_struct();
            parts.push(("narrow", lay_out(self.module.types_mut(), self.rng, narrow)));
        }
        for (name, laid) in parts {
            let offset = (size + 4 * self.rng.u32(..3)).next_multiple_of(laid.alignment);
            members.push(Member::new(name, laid.ty).at(offset));
            self.job.push_constants = self.bytes(offset + laid.end);
            size = offset + laid.size;
        }
        let block = self.block("PushConstants", members);
        self.module.add_variable(VariableData::new("push_constants", Mode::PushConstant, block))
    }

    /// It leaves room for the other members within the bytes that the driver has.
    fn push_constant_data(&mut self) -> LaidOutType {
        loop {
            let depth = self.rng.u32(..2);
            let data = random_type(self.module.types_mut(), self.rng, self.features, depth);
            let laid = lay_out(self.module.types_mut(), self.rng, data);
            if laid.size <= 64 {
                return laid;
            }
        }
    }

    fn constants(&mut self, record: Type, bound: (Type, u32)) -> Variable {
        let (laid, stride) = self.spaced(record);
        let pair = self.module.types_mut().strided_array(laid, Some(2.into()), stride);
        let (mut members, mut pointers) = (vec![Member::new("items", pair).at(8)], Vec::new());
        if self.features.contains(Features::DEVICE_ADDRESSES) {
            let is_bound = self.rng.bool();
            let (laid, stride) = if is_bound { bound } else { self.spaced(record) };
            let pointer = Pointer::new(Mode::Global, laid).with_stride(Some(stride));
            let pointer = self.module.types_mut().intern(TypeKind::Pointer(pointer));
            members.push(Member::new("remote", pointer).at(0));
            if !is_bound {
                self.buffer("remote", INVOCATIONS * stride, None);
            }
            pointers.push((0, if is_bound { "records0" } else { "remote" }.into()));
        }
        let buffer = self.buffer("constants", 8 + 2 * stride, Some(Descriptor::new(0, 1, 0)));
        (buffer.uniform, buffer.pointers) = (true, pointers);
        let block = self.block("Constants", members);
        self.module.add_variable(VariableData::new("constants", Mode::Ubo, block).bound_at(0, 1))
    }

    fn results(&mut self) -> Variable {
        let [counters, digests] = [Some(COUNTERS.into()), None]
            .map(|length| self.module.types_mut().strided_array(Type::U32, length, 4));
        let members =
            vec![Member::new("counters", counters).at(0), Member::new("digests", digests).at(4 * COUNTERS)];
        let block = self.block("Results", members);
        self.buffer("results", 4 * (COUNTERS + INVOCATIONS), Some(Descriptor::new(1, 0, 0)));
        self.module.add_variable(VariableData::new("results", Mode::Ssbo, block).bound_at(1, 0))
    }

    /// The job gives the constant no value, so that a pass may fix it at its default.
    fn shared(&mut self, record: Type) -> (Option<Value>, Option<Variable>) {
        let mut b = Builder::at_module_level(self.module);
        let spare = self.rng.u32(..2);
        let constant = self.features.contains(Features::SPEC_CONSTANTS).then(|| b.spec_constant(3, spare));
        let length =
            constant.map_or(WORKGROUP_SIZE.into(), |spare| Extent::Symbolic(b.iadd(spare, WORKGROUP_SIZE)));
        let shared = self.features.contains(Features::SHARED).then(|| {
            let records = b.types_mut().array(record, length);
            b.add_variable(VariableData::new("shared", Mode::Shared, records))
        });
        (constant, shared)
    }
}

pub(super) fn random_integer(rng: &mut Rng, features: Features) -> Type {
    let all =
        [Type::U32, Type::U32, Type::I32, Type::U8, Type::I8, Type::U16, Type::I16, Type::U64, Type::I64];
    all[rng.usize(..if features.contains(Features::WIDTHS) { all.len() } else { 3 })]
}

pub(super) fn random_primitive(types: &mut Types, rng: &mut Rng, features: Features) -> Type {
    let is_float = features.contains(Features::FLOATS) && rng.u8(..4) == 0;
    let is_double = features.contains(Features::WIDTHS | Features::DOUBLES) && rng.u8(..4) == 0;
    let float = if is_double { Type::F64 } else { Type::F32 };
    let scalar = if is_float { float } else { random_integer(rng, features) };
    types.scalar_or_vector(scalar, rng.u32(..=4).max(1))
}

pub(super) fn random_type(types: &mut Types, rng: &mut Rng, features: Features, depth: u32) -> Type {
    match rng.u8(..8) {
        0 if features.contains(Features::FLOATS) => {
            let column = types.vector(Type::F32, rng.u32(2..=4));
            types.matrix(column, rng.u32(2..=3))
        }
        1..5 if depth > 0 => {
            let element = random_type(types, rng, features, depth - 1);
            types.array(element, rng.u32(1..=3))
        }
        5 | 6 if depth > 0 => random_struct(types, rng, features, depth - 1),
        _ => random_primitive(types, rng, features),
    }
}

/// Its first member is a `u32`, for atomics.
fn random_struct(types: &mut Types, rng: &mut Rng, features: Features, depth: u32) -> Type {
    let mut members = vec![Member::new("word", Type::U32)];
    for index in 0..rng.u32(1..=depth + 1) {
        members.push(Member::new(format!("part{index}"), random_type(types, rng, features, depth)));
    }
    types.add_struct(StructType::new("Record", members))
}

pub(super) struct LaidOutType {
    pub(super) ty: Type,
    /// Its bytes, with any padding at the end.
    pub(super) size: u32,
    /// The offset past its last byte of data.
    pub(super) end: u32,
    alignment: u32,
}

/// Some layout that the scalar rules allow: with gaps, and members in any order.
pub(super) fn lay_out(types: &mut Types, rng: &mut Rng, bare: Type) -> LaidOutType {
    let padded = |rng: &mut Rng, size: u32, alignment: u32| {
        size.next_multiple_of([alignment, alignment, 16][rng.usize(..3)])
            + alignment * u32::from(rng.u8(..4) == 0)
    };
    match types.kind(bare) {
        TypeKind::Matrix { column, columns, .. } => {
            let (row_major, rows) = (rng.bool(), types.lanes(column));
            let (count, length) = if row_major { (rows, columns) } else { (columns, rows) };
            let stride = padded(rng, 4 * length, 4);
            let layout = Some(MatrixLayout { stride, row_major });
            LaidOutType {
                ty: types.intern(TypeKind::Matrix { column, columns, layout }),
                size: count * stride,
                end: (count - 1) * stride + 4 * length,
                alignment: 4,
            }
        }
        TypeKind::Array { element, length, .. } => {
            let LaidOutType { ty, size, end, alignment } = lay_out(types, rng, element);
            let stride = padded(rng, size, alignment);
            let size = stride * types.part_count(bare).expect("a record's arrays have fixed lengths");
            LaidOutType {
                ty: types.strided_array(ty, length, stride),
                size,
                end: size - stride + end,
                alignment,
            }
        }
        TypeKind::Struct { .. } => {
            let mut members = types.members(bare).to_vec();
            let (mut order, mut end, mut alignment) = (Vec::from_iter(0..members.len()), 0, 1);
            let mut end_of_data = 0;
            if rng.u8(..4) == 0 {
                rng.shuffle(&mut order);
            }
            for index in order {
                let laid = lay_out(types, rng, members[index].ty);
                let offset = padded(rng, end, laid.alignment);
                (members[index].ty, members[index].offset) = (laid.ty, Some(offset.into()));
                (end, alignment) = (offset + laid.size, laid.alignment.max(alignment));
                end_of_data = offset + laid.end;
            }
            let ty = types.declare_struct();
            types.define_struct(ty, StructType::new("LaidOutType", members), Some(bare));
            LaidOutType { ty, size: end.next_multiple_of(alignment), end: end_of_data, alignment }
        }
        _ => {
            let alignment = types.bits(bare) / 8;
            let size = alignment * types.lanes(bare);
            LaidOutType { ty: bare, size, end: size, alignment }
        }
    }
}
