//! The variables that pass between two stages, where they lie and how each stage uses them. Linking starts from these.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{Error, Inst, IoOp, Mode, Modes, Module, Op, SideTable, Slot, Stage, Variable};

use super::by_location::operation;
use super::locations::{IoLayout, IoPart, attributes_of, is_arrayed};

/// A location and a component.
pub(super) type Component = (u32, u32);

/// How a module uses a variable.
#[derive(Clone, Default)]
pub(super) struct VaryingUses {
    /// The stores and the copies into it, in program order.
    pub(super) stores: Vec<Inst>,
    /// The loads, the interpolations and the copies out of it.
    pub(super) reads: Vec<Inst>,
    /// Whether an instruction that linking cannot rewrite refers to the variable.
    pub(super) is_pinned: bool,
    /// Whether the declaration alone has an effect, as that of an output which transform feedback captures does.
    pub(super) is_needed: bool,
}

pub(super) struct Varying {
    pub(super) variable: Variable,
    pub(super) io: IoPart,
    pub(super) covered: Vec<Component>,
    pub(super) usage: VaryingUses,
}

/// The outputs of the producer, or the inputs of the consumer, without the built-ins.
pub(super) struct StageInterface<'m> {
    pub(super) module: &'m mut Module,
    pub(super) stage: Stage,
    pub(super) layout: IoLayout,
    pub(super) varyings: Vec<Varying>,
}

impl<'m> StageInterface<'m> {
    /// The outputs of one stage, and the inputs of the next.
    pub(super) fn between(producer: &'m mut Module, consumer: &'m mut Module) -> Result<(Self, Self), Error> {
        use Stage as S;
        let (first, second) = (Self::new(producer, Mode::Output)?, Self::new(consumer, Mode::Input)?);
        match (first.stage, second.stage) {
            (S::Vertex, S::TessellationControl)
            | (S::TessellationControl, S::TessellationEvaluation)
            | (S::Vertex | S::TessellationEvaluation, S::Geometry | S::Fragment)
            | (S::Geometry | S::MeshEXT | S::MeshNV, S::Fragment) => Ok((first, second)),
            (first, second) => {
                Err(Error::invalid(format!("the {second} stage cannot follow the {first} stage")))
            }
        }
    }

    fn new(module: &'m mut Module, mode: Mode) -> Result<Self, Error> {
        module.require_whole_program()?;
        let [entry] = module.entry_points() else {
            return Err(Error::unsupported("linking a module that does not have exactly one entry point"));
        };
        if module.properties().lowered.intersects(Modes::INPUT | Modes::OUTPUT | Modes::PRIVATE) {
            return Err(Error::invalid(
                "stages are linked before their inputs, outputs and private memory are lowered",
            ));
        }
        let (stage, mut usage) = (entry.stage, usage(module, mode));
        let (mut layout, mut varyings) = (IoLayout::default(), Vec::new());
        for (variable, data) in module.variables().filter(|(_, data)| data.mode == mode) {
            if attributes_of(module, variable).any(|own| own.built_in.is_some()) {
                continue;
            }
            let locate = |error: Error| error.at(format!("variable {:?}", data.name));
            let io = IoPart::of(module, variable, is_arrayed(module, variable, stage)).map_err(locate)?;
            let covered = covered_by(module, &mut layout, io).map_err(locate)?;
            varyings.push(Varying { variable, io, covered, usage: usage.take(variable) });
        }
        Ok(Self { module, stage, layout, varyings })
    }

    /// Whether the invocations of the stage see one another's outputs.
    pub(super) fn shares_outputs(&self) -> bool {
        matches!(self.stage, Stage::TessellationControl | Stage::MeshEXT | Stage::MeshNV)
    }
}

fn usage(module: &Module, mode: Mode) -> SideTable<Variable, VaryingUses> {
    let mut usage = SideTable::<Variable, VaryingUses>::new();
    module.needed_by_presence().into_iter().for_each(|variable| usage[variable].is_needed = true);
    for inst in module.insts(module.globals()).chain(module.all_insts()) {
        let op = module.op(inst);
        if matches!(op, Op::DerefVar(_) | Op::DerefStruct(_) | Op::DerefArray | Op::DerefWildcard) {
            continue;
        }
        module.for_each_named_variable(op, |variable| usage[variable].is_pinned = true);
        for (index, &pointer) in
            module.operands(inst).iter().enumerate().filter(|&(_, &it)| module.modes_of(it).has(mode))
        {
            let Some(variable) = DerefPath::new(module, pointer).variable() else { continue };
            let access = match op {
                Op::Copy(..) => Some(if index == 0 { IoOp::StoreOutput } else { IoOp::LoadInput }),
                _ => operation(module, inst, mode).filter(|_| index == 0).map(|(op, _)| op),
            };
            match access {
                Some(IoOp::StoreOutput) => usage[variable].stores.push(inst),
                Some(_) => usage[variable].reads.push(inst),
                None => usage[variable].is_pinned = true,
            }
        }
    }
    usage
}

/// The first component that a part takes.
pub(super) fn first_component(io: IoPart) -> Result<Component, Error> {
    match io.slot()? {
        Slot::Location(location) => Ok((location, io.component)),
        Slot::BuiltIn(built_in) => Err(Error::invalid(format!("{built_in} lies within a varying"))),
    }
}

/// Every component that `io` covers.
fn covered_by(module: &Module, layout: &mut IoLayout, io: IoPart) -> Result<Vec<Component>, Error> {
    layout.count(module, io.ty)?;
    let mut covered = Vec::new();
    for scalar in layout.scalars(module, io)? {
        let ((location, first), bits) = (first_component(scalar)?, module.types().bits(scalar.ty));
        covered.extend((0..bits.div_ceil(32)).map(|index| (location, first + index)));
    }
    Ok(covered)
}
