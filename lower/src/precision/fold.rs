//! Folds conversions between `f32` and `f16` into the loads, samples and stores beside them.
//!
//! ```text
//! %t: vec4<f32> = image.sample %both, %uv   =>  %t: vec4<f16> = image.sample %both, %uv
//! %half: vec4<f16> = fconvert %t                io.store_output @color, 0, %t [location(0), converted]
//! %wide: vec4<f32> = fconvert %half
//! io.store_output @color, 0, %wide [location(0)]
//! ```
//!
//! The access then does the conversion, so no result changes. A load is narrowed if its lanes, through any extracts and
//! shuffles, are only ever converted to `f16`. A store is narrowed if its lanes were all widened from `f16`, or are
//! constants that `f16` holds exactly. A conversion that has a rounding or a denormal mode stays.

use tepui_ir::analysis::Uses;
use tepui_ir::{
    AluOp, Builder, Flags, ImageOp, Inst, IoFlags, IoOp, Mode, Modes, Module, Op, Progress, Slot, Type,
    Value, Values,
};

use super::Precision;
use super::narrow::convert;
use super::webs::fits;

/// Makes loads of inputs, stores to outputs and accesses to texels give or take `f16`, where that saves a conversion.
///
/// SPIR-V cannot say this, so it changes only inputs and outputs that are [reached by location](crate::lower_stage_io),
/// which it marks [`IoFlags::CONVERTED`], and images that are [reached by number](crate::lower_handles). Accesses to
/// built-ins, and loads of outputs, keep 32 bits. Widenings that lose their use are left for
/// `remove-dead-code`.
pub fn fold_conversions(module: &mut Module, precision: &Precision) -> Progress {
    let is_lowered = module.properties().lowered.intersects(Modes::INPUT | Modes::UNIFORM);
    if !is_lowered || !module.value_types().any(|ty| module.types().scalar(ty) == Type::F16) {
        return Progress::Unchanged;
    }
    let accesses: Vec<_> =
        module.all_insts().filter_map(|inst| Some((inst, data_of(module, inst, precision)?))).collect();
    let uses = Uses::new(module);
    let loads = accesses.iter().filter(|(_, data)| matches!(data, Data::Loaded));
    let loads: Vec<_> =
        loads.filter_map(|&(inst, _)| Some((inst, Narrowings::of(module, &uses, inst)?))).collect();
    let mut progress = Progress::from(!loads.is_empty());
    for (load, Narrowings { values, conversions }) in loads {
        for value in values {
            let ty = halved(module, module.type_of(value));
            module.set_type(value, ty);
            module.set_value_flags(value, module.value_flags(value) - Flags::RELAXED);
        }
        conversions.into_iter().for_each(|inst| module.replace(inst, &module.operands(inst)));
        mark_converted(module, load);
    }
    for (store, data) in accesses {
        if let Data::Stored(index) = data
            && let Some(half) = before_widening(module, store, module.operand(store, index))
        {
            module.set_operand(store, index, half);
            mark_converted(module, store);
            progress = Progress::Changed;
        }
    }
    progress
}

/// Where an access has its data.
#[derive(Clone, Copy)]
enum Data {
    /// In its last result.
    Loaded,
    /// In the operand at this index.
    Stored(usize),
}

/// `None` unless the instruction is an access to `f32` data that the machine could convert.
fn data_of(module: &Module, inst: Inst, precision: &Precision) -> Option<Data> {
    let data = match module.op(inst) {
        Op::Io(io) if matches!(io.slot(), Slot::Location(_)) => match io.op {
            IoOp::StoreOutput => precision.outputs.then_some(Data::Stored(io.index_count())),
            IoOp::LoadOutput => None,
            _ => precision.inputs.then_some(Data::Loaded),
        },
        Op::Image(image) if precision.texels && module.properties().lowered.has(Mode::Uniform) => {
            match image.op {
                ImageOp::Sample | ImageOp::Gather | ImageOp::Fetch | ImageOp::Read => Some(Data::Loaded),
                ImageOp::Write => Some(Data::Stored(2)),
                _ => None,
            }
        }
        _ => None,
    }?;
    let value = match data {
        Data::Loaded => *module.results(inst).last()?,
        Data::Stored(index) => module.operand(inst, index),
    };
    (module.types().scalar(module.type_of(value)) == Type::F32).then_some(data)
}

fn halved(module: &mut Module, ty: Type) -> Type {
    module.types_mut().with_scalar(ty, Type::F16)
}

fn mark_converted(module: &mut Module, access: Inst) {
    if let Op::Io(mut io) = module.op(access) {
        io.flags |= IoFlags::CONVERTED;
        module.set_op(access, Op::Io(io));
    }
}

/// Whether the instruction converts floats from one type to another in whatever way the device likes.
fn is_free_conversion(module: &Module, inst: Inst, from: Type, to: Type) -> bool {
    let scalar = |value| module.types().scalar(module.type_of(value));
    module.op(inst) == Op::Alu(AluOp::FConvert)
        && (scalar(module.operand(inst, 0)), scalar(module.result(inst))) == (from, to)
        && !module.flags(inst).intersects(Flags::MODES)
        && !module.is_decorated(inst)
}

/// A loaded value with those that are taken from it, and the conversions to `f16` that are their only other uses.
struct Narrowings {
    values: Vec<Value>,
    conversions: Vec<Inst>,
}

impl Narrowings {
    fn of(module: &Module, uses: &Uses<'_>, load: Inst) -> Option<Self> {
        let (mut values, mut conversions, mut next) = (vec![*module.results(load).last()?], Vec::new(), 0);
        while let Some(&value) = values.get(next) {
            for user in uses.of(value) {
                match module.op(user.inst) {
                    Op::Extract(_) | Op::Shuffle(_)
                        if module.iter_operands(user.inst).all(|it| it == value) =>
                    {
                        values.extend((user.index == 0).then(|| module.result(user.inst)));
                    }
                    _ if is_free_conversion(module, user.inst, Type::F32, Type::F16) => {
                        conversions.push(user.inst)
                    }
                    _ => return None,
                }
            }
            next += 1;
        }
        (!conversions.is_empty()).then_some(Self { values, conversions })
    }
}

/// The `f16` form of a value that was widened whole, or built from widened values and constants.
fn before_widening(module: &mut Module, store: Inst, value: Value) -> Option<Value> {
    let widened = |module: &Module, value| {
        let inst =
            module.producer(value).filter(|&it| is_free_conversion(module, it, Type::F16, Type::F32))?;
        Some(module.operand(inst, 0))
    };
    let Some((Op::Construct, parts)) = module.produced_by(value) else { return widened(module, value) };
    let is_exact = |part| module.constant(part).is_some() && fits(module, part, true);
    if !parts.iter().all(|&part| widened(module, part).is_some() || is_exact(part)) {
        return None;
    }
    let b = &mut Builder::before(module, store);
    let half = |&part: &Value| {
        widened(b, part).unwrap_or_else(|| {
            let wide = b.type_of(part);
            let ty = halved(b, wide);
            convert(b, part, ty)
        })
    };
    let (halves, wide): (Values, _) = (parts.iter().map(half).collect(), b.type_of(value));
    let ty = halved(b, wide);
    Some(b.construct(ty, &halves))
}
