//! Declares the packed variables in a stage, and moves its accesses to them.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tepui_ir::{
    Builder, DecorationKind, Error, Flags, Inst, Mode, Module, Op, Type, Value, Values, Variable,
    VariableData,
};

use super::movable::AccessedPart;
use super::plan::{Declaration, Lane, Packed, Plan, ScalarSource};
use crate::interface::locations::FLAGS;
use crate::interface::varyings::{Component, StageInterface, first_component};
use crate::util::chain::{part_count, replace_accesses};

/// The longest name that is made of the names of a variable's parts.
const LONGEST_NAME: usize = 64;

pub(super) fn rewrite_producer(outputs: StageInterface<'_>, plan: &Plan) -> Result<(), Error> {
    let module = &mut *outputs.module;
    let start = module.start_of(module[module.entry_points()[0].function].body());
    for varying in &outputs.varyings {
        if let Some(value) = module[varying.variable].initializer.take() {
            let b = &mut Builder::new(module, start);
            let pointer = b.deref_var(varying.variable);
            b.store(pointer, value);
        }
    }
    let declarations = plan.packed.iter().map(|packed| Some(packed.class.output));
    let supply = |at: Component| plan.stored.get(&at).map(|&lane| ScalarSource::Varying(lane));
    rewrite(outputs, Mode::Output, plan, declarations.collect(), supply)
}

pub(super) fn rewrite_consumer(inputs: StageInterface<'_>, plan: &Plan) -> Result<(), Error> {
    let mut declarations = vec![None; plan.packed.len()];
    for supply in plan.read.values() {
        if let ScalarSource::Varying(Lane { packed, .. }) = *supply {
            declarations[packed] = plan.packed[packed].class.input;
        }
    }
    rewrite(inputs, Mode::Input, plan, declarations, |at| plan.read.get(&at).copied())
}

/// `declarations` has one entry for each packed variable, which is `None` if the stage does without it.
fn rewrite(
    mut stage: StageInterface<'_>,
    mode: Mode,
    plan: &Plan,
    declarations: Vec<Option<Declaration>>,
    supply: impl Fn(Component) -> Option<ScalarSource>,
) -> Result<(), Error> {
    let owners: FxHashMap<_, _> =
        stage.scalars()?.into_iter().map(|(variable, at, _)| (at, variable)).collect();
    let StageInterface { module, mut layout, varyings, .. } = stage;
    let mut variables = Vec::new();
    for (packed, declaration) in plan.packed.iter().zip(declarations) {
        let name = joined_name(module, packed.lanes.iter().filter_map(|lane| owners.get(&lane.at).copied()));
        variables.push(declaration.map(|it| declare(module, name, mode, packed, it)));
    }
    let old: FxHashMap<_, _> = varyings.iter().map(|varying| (varying.variable, varying.io)).collect();
    replace_accesses(
        module,
        |_, variable| old.contains_key(&variable),
        |b, inst, chain| {
            let AccessedPart { io, vertex } =
                AccessedPart::of_movable(b, &mut layout, old[&chain.variable], inst)?;
            let mut scalars = Vec::new();
            for scalar in layout.scalars(b, io)? {
                scalars.push((scalar.ty, supply(first_component(scalar)?)));
            }
            let access = PackedAccess { plan, variables: &variables, inst, vertex };
            if let Op::Store(_) = b.op(inst) {
                return access.store(b, &scalars).map(|()| Some(Values::new()));
            }
            let loaded = access.load(b, mode, &scalars);
            assemble(b, io.ty, &mut loaded.into_iter()).map(|value| Some(value.into()))
        },
    )?;
    module.retain_variables(|variable, _| !old.contains_key(&variable));
    Ok(())
}

fn joined_name(module: &Module, parts: impl Iterator<Item = Variable>) -> String {
    let mut names: Vec<&str> =
        parts.map(|part| &*module[part].name).filter(|name| !name.is_empty()).collect();
    names.dedup();
    Some(names.join("_")).filter(|name| name.len() <= LONGEST_NAME).unwrap_or_default()
}

fn declare(
    module: &mut Module,
    name: String,
    mode: Mode,
    packed: &Packed,
    declaration: Declaration,
) -> Variable {
    let types = module.types_mut();
    let ty = types.scalar_or_vector(packed.lane_type, packed.lanes.len() as u32);
    let mut data =
        VariableData::new(name, mode, declaration.vertices.map_or(ty, |count| types.array(ty, count)));
    let kinds = FLAGS.iter().filter(|(_, flag)| declaration.flags.contains(*flag)).map(|row| row.0);
    let kinds = kinds.chain(declaration.is_relaxed.then_some(DecorationKind::RelaxedPrecision));
    data.attributes.decorations = kinds.map(Into::into).collect();
    data.attributes.location = Some(packed.location);
    let variable = module.add_variable(data);
    module.entry_points_mut()[0].interface.push(variable);
    variable
}

/// An old load, store or interpolation, which is repeated for each packed variable that holds some of its scalars.
struct PackedAccess<'a> {
    plan: &'a Plan,
    variables: &'a [Option<Variable>],
    inst: Inst,
    vertex: Option<Value>,
}

impl PackedAccess<'_> {
    /// A pointer to a packed variable for this vertex, or to one of its lanes.
    fn pointer(&self, b: &mut Builder<'_>, packed: usize, lane: Option<u32>) -> Value {
        let whole = b.deref_var(self.variables[packed].expect("a stage declares what it accesses"));
        let vector = self.vertex.map_or(whole, |vertex| b.deref_array(whole, vertex));
        let lane = lane.filter(|_| self.plan.packed[packed].lanes.len() > 1);
        lane.map_or(vector, |lane| b.deref_array(vector, lane))
    }

    /// Writes no lane but the store's own, since other stores, perhaps of other invocations, write those.
    fn store(&self, b: &mut Builder<'_>, scalars: &[(Type, Option<ScalarSource>)]) -> Result<(), Error> {
        let (op, value, mut values) = (b.op(self.inst), b.operand(self.inst, 1), Vec::new());
        take_apart(b, value, &mut values)?;
        let mut by_variable = BTreeMap::<usize, BTreeMap<u32, Value>>::new();
        for (&(_, supply), value) in scalars.iter().zip(values) {
            if let Some(ScalarSource::Varying(Lane { packed, index })) = supply {
                let value = b.reinterpret(value, self.plan.packed[packed].lane_type);
                by_variable.entry(packed).or_default().insert(index, value);
            }
        }
        for (packed, lanes) in by_variable {
            let pieces: Vec<_> = match lanes.len() {
                count @ 2.. if count == self.plan.packed[packed].lanes.len() => {
                    vec![(None, b.vector(&lanes.into_values().collect::<Values>()))]
                }
                _ => lanes.into_iter().map(|(index, value)| (Some(index), value)).collect(),
            };
            for (lane, value) in pieces {
                let pointer = self.pointer(b, packed, lane);
                b.inst(op, &[pointer, value], &[]);
            }
        }
        Ok(())
    }

    /// Reads an input whole. An output is read by lane, since another invocation may be writing the other lanes.
    fn load(&self, b: &mut Builder<'_>, mode: Mode, scalars: &[(Type, Option<ScalarSource>)]) -> Vec<Value> {
        let mut loaded = FxHashMap::default();
        let scalar = |&(ty, supply): &(Type, Option<ScalarSource>)| match supply {
            None => b.undef(ty),
            Some(ScalarSource::Constant(bits)) => b.const_bits(ty, bits),
            Some(ScalarSource::Varying(Lane { packed, index })) => {
                let lane = (mode == Mode::Output).then_some(index);
                let value = *loaded.entry((packed, lane)).or_insert_with(|| self.read(b, packed, lane));
                let value =
                    if b.types().is_vector(b.type_of(value)) { b.extract(value, index) } else { value };
                b.reinterpret(value, ty)
            }
        };
        scalars.iter().map(scalar).collect()
    }

    fn read(&self, b: &mut Builder<'_>, packed: usize, lane: Option<u32>) -> Value {
        let (op, mut operands) = (b.op(self.inst), b.operands(self.inst));
        operands[0] = self.pointer(b, packed, lane);
        let ty = b.pointer_of(operands[0]).expect("a deref gives a pointer").pointee;
        // Only a flat float travels as an integer, and it is the same wherever it is interpolated.
        let is_interpolated_word = matches!(op, Op::Intrinsic(_)) && !b.types().is_float(ty);
        let value = if is_interpolated_word { b.load(operands[0]) } else { b.typed(op, &operands, ty) };
        let is_relaxed =
            |variable: Variable| b[variable].attributes.decoration(DecorationKind::RelaxedPrecision);
        if self.variables[packed].and_then(is_relaxed).is_some() {
            let flags = b.value_flags(value) | (b.flags(self.inst) & Flags::RELAXED);
            b.set_value_flags(value, flags);
        }
        value
    }
}

/// Appends the scalars of a value, depth first.
fn take_apart(b: &mut Builder<'_>, value: Value, scalars: &mut Vec<Value>) -> Result<(), Error> {
    if b.types().is_scalar(b.type_of(value)) {
        scalars.push(value);
        return Ok(());
    }
    (0..part_count(b, b.type_of(value))?).try_for_each(|index| {
        let part = b.part(value, index);
        take_apart(b, part, scalars)
    })
}

/// Builds a value from its scalars, depth first.
fn assemble(
    b: &mut Builder<'_>,
    ty: Type,
    scalars: &mut impl Iterator<Item = Value>,
) -> Result<Value, Error> {
    if b.types().is_scalar(ty) {
        return Ok(scalars.next().expect("there is a value for each scalar"));
    }
    let mut parts = Values::new();
    for index in 0..part_count(b, ty)? {
        let part = b.types().part(ty, index).expect("the type has that part");
        parts.push(assemble(b, part, scalars)?);
    }
    let bare = b.types().bare(ty);
    Ok(b.construct(bare, &parts))
}
