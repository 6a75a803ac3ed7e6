//! Replaces derefs of inputs and outputs with accesses by location and component.
//!
//! ```text
//! var @in: input array<vec2<f32>, 2> [location(3)]  =>  var @in: input array<vec2<f32>, 2> [location(3)]
//! %in = deref.var @in                                   %v = io.load_input @in, 0 [location(4)]
//! %second = deref.array %in, 1
//! %v = load %second
//! ```
//!
//! Each access is followed from its variable, one deref at a time. A constant index selects an [`IoPart`], which has
//! a fixed location and component. Computed indices add up to an offset in locations, which becomes the new
//! instruction's first operand. The value that is loaded or stored is then split until each piece lies in one
//! location.

use tepui_ir::{
    Builder, Error, GrowthLimit, Inst, Io, IoFlags, IoOp, Mode, Modes, Module, Op, Progress, Qualifiers,
    SideTable, Slot, Type, Value, Values, Variable,
};

use super::locations::{IoLayout, IoPart, is_arrayed};
use crate::interface::summary::variables_of_entry_point;
use crate::util::chain::{Chain, MOST_PARTS, Step, mark_lowered, part_count, pick, replace_accesses};
use crate::util::entry_work::check_entry_work;

const MODES: Modes = Modes::INPUT.union(Modes::OUTPUT);

/// Replaces the loads, stores, copies and interpolations of inputs and outputs with [`Io`] instructions.
///
/// It starts with [`lower_system_values`](crate::lower_system_values), deriving none. The variables stay, to declare
/// the interface; an output's initializer becomes stores.
///
/// ```
/// let mut module = tepui_ir::Module::parse(
///     r#"tepui 1
///     var @weights: output array<vec2<f32>, 2> [location(3)]
///     entry vertex "main" @main
///     fn @main() {
///       %weights = deref.var @weights
///       %second = deref.array %weights, 1
///       %y = deref.array %second, 1
///       store %y, 0.5
///       return
///     }"#,
/// )?;
/// tepui_lower::lower_stage_io(&mut module)?;
/// assert!(module.to_string().contains("io.store_output @weights, 0, 0.5 [location(4), component(1)]"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If a pointer to an input or output is passed to a function or to an unknown intrinsic, if a length that decides
/// a location has not been specialized, or if a variable has no location.
pub fn lower_stage_io(module: &mut Module) -> Result<Progress, Error> {
    module.require_whole_program()?;
    if module.properties().lowered.contains(MODES) {
        return Ok(Progress::Unchanged);
    }
    crate::lower_system_values(module, &[])?;
    let arrayed = prepare_entry_points(module)?;
    let mut layout = IoLayout::default();
    replace_accesses(
        module,
        |module, variable| MODES.has(module[variable].mode),
        |b, inst, chain| {
            let Some((op, data)) = operation(b, inst, b[chain.variable].mode) else { return Ok(None) };
            // Code that no entry point reaches may be lowered in any way.
            let is_arrayed = arrayed[chain.variable].unwrap_or(false);
            let mut io = IoPart::of(b, chain.variable, is_arrayed)?;
            if b.op(inst).access().is_some_and(|access| access.qualifiers.contains(Qualifiers::VOLATILE)) {
                io.flags |= IoFlags::VOLATILE;
            }
            IoSplitter { layout: &mut layout, chain, op, vertex: None, offset: None, span: 1 }
                .variable(b, io, data)
                .map(Some)
        },
    )?;
    mark_lowered(module, MODES)?;
    Ok(Progress::Changed)
}

/// Turns the outputs' initializers into stores, and finds which variables are arrays with an element for each vertex.
fn prepare_entry_points(module: &mut Module) -> Result<SideTable<Variable, Option<bool>>, Error> {
    let (mut arrayed, mut initialized) = (SideTable::<Variable, Option<bool>>::new(), Vec::new());
    let calls = tepui_ir::analysis::CallGraph::new(module);
    check_entry_work(module, &calls)?;
    let mut growth = GrowthLimit::of(module);
    for entry in module.entry_points() {
        let mut variables = variables_of_entry_point(module, &calls, entry)?;
        variables.extend(&entry.interface);
        for &variable in variables.iter().filter(|&&variable| MODES.has(module[variable].mode)) {
            let here = is_arrayed(module, variable, entry.stage);
            if *arrayed[variable].get_or_insert(here) != here {
                let error = Error::unsupported("a variable that only one of its stages has for each vertex");
                return Err(error.at(format!("variable {:?}", module[variable].name)));
            }
            if let Some(value) = module[variable].initializer {
                growth.visit(module)?;
                initialized.push((entry.function, variable, value));
            }
        }
    }
    let mut seen = rustc_hash::FxHashSet::default();
    for (function, variable, value) in initialized.into_iter().rev().filter(|&store| seen.insert(store)) {
        module[variable].initializer = None;
        let start = module.start_of(module[function].body());
        let b = &mut Builder::new(module, start);
        let pointer = b.deref_var(variable);
        if b[variable].mode == Mode::Input {
            return Err(
                Error::invalid("an input has no initializer").at(format!("variable {:?}", b[variable].name))
            );
        }
        b.store(pointer, value);
    }
    Ok(arrayed)
}

/// The IO operation that a load, store or interpolation becomes, and its operand besides the pointer, if it has one.
pub(super) fn operation(module: &Module, inst: Inst, mode: Mode) -> Option<(IoOp, Option<Value>)> {
    let op = match (module.op(inst), mode) {
        (Op::Load(_), Mode::Input) => IoOp::LoadInput,
        (Op::Load(_), _) => IoOp::LoadOutput,
        (Op::Store(_), _) => IoOp::StoreOutput,
        (Op::Intrinsic(row), Mode::Input) => IoOp::of_interpolation(&module[row])?,
        _ => return None,
    };
    let operands = module.operands(inst);
    let pointee = module.types().bare(module.pointer_of(operands[0])?.pointee);
    let given = module.results(inst).iter().map(|&result| module.type_of(result));
    let fits = operands.len() == 1 + usize::from(op.takes_data())
        && given.eq((op != IoOp::StoreOutput).then_some(pointee));
    fits.then(|| (op, operands.get(1).copied()))
}

/// Lowers one access to an input or output, to one instruction for each location that it covers.
struct IoSplitter<'a> {
    layout: &'a mut IoLayout,
    chain: &'a Chain,
    op: IoOp,
    vertex: Option<Value>,
    offset: Option<Value>,
    span: u32,
}

impl IoSplitter<'_> {
    fn variable(&mut self, b: &mut Builder<'_>, io: IoPart, data: Option<Value>) -> Result<Values, Error> {
        let (steps, ty) = (&self.chain.steps[..], b[self.chain.variable].ty);
        match steps {
            _ if !io.flags.contains(IoFlags::ARRAYED) => self.follow(b, io, steps, data),
            [vertex, steps @ ..] => {
                self.vertex = Some(vertex.as_u32(b));
                self.follow(b, io, steps, data)
            }
            [] => {
                self.layout.count(b, ty)?;
                self.by_parts(b, ty, data, |this, b, index, data| {
                    this.vertex = Some(b.const_u32(index));
                    this.whole(b, io, data)
                })
            }
        }
    }

    fn follow(
        &mut self,
        b: &mut Builder<'_>,
        mut io: IoPart,
        steps: &[Step],
        data: Option<Value>,
    ) -> Result<Values, Error> {
        for &step in steps {
            io = match step {
                Step::Fixed(index) => self.layout.part(b, io, index)?,
                Step::Computed(index) if b.types().is_vector(io.ty) => {
                    return self.lane(b, io, index, data);
                }
                Step::Computed(_) => {
                    let (all, first) = (self.layout.count(b, io.ty)?, self.layout.part(b, io, 0)?);
                    let (stride, index) = (self.layout.count(b, first.ty)?, step.as_u32(b));
                    let distance = if stride == 1 { index } else { b.imul(index, stride) };
                    self.offset = Some(self.offset.map_or(distance, |offset| b.iadd(offset, distance)));
                    self.span += all - stride;
                    first
                }
            };
        }
        self.layout.count(b, io.ty)?;
        self.whole(b, io, data)
    }

    /// A store writes only its own lane, since another invocation may be writing the others.
    fn lane(
        &mut self,
        b: &mut Builder<'_>,
        io: IoPart,
        index: Value,
        data: Option<Value>,
    ) -> Result<Values, Error> {
        let lanes = b.types().lanes(io.ty);
        if self.op != IoOp::StoreOutput {
            let vector = self.whole(b, io, data)?[0];
            return pick(b, index, lanes, |b, lane| Ok(b.part(vector, lane))).map(Values::from);
        }
        let index = Step::Computed(index).as_u32(b);
        for lane in 0..lanes {
            let (io, is_picked, mut stored) = (self.layout.part(b, io, lane)?, b.ieq(index, lane), Ok(()));
            b.if_(is_picked, |b| stored = self.emit(b, io, data).map(drop));
            stored?;
        }
        Ok(Values::new())
    }

    fn by_parts(
        &mut self,
        b: &mut Builder<'_>,
        ty: Type,
        data: Option<Value>,
        mut access: impl FnMut(&mut Self, &mut Builder<'_>, u32, Option<Value>) -> Result<Values, Error>,
    ) -> Result<Values, Error> {
        let (stores, mut parts) = (self.op == IoOp::StoreOutput, Values::new());
        for index in 0..part_count(b, ty)? {
            let data = data.map(|data| if stores { b.part(data, index) } else { data });
            parts.extend(access(self, b, index, data)?.iter().copied());
        }
        let bare = b.types().bare(ty);
        Ok(if stores { parts } else { b.construct(bare, &parts).into() })
    }

    fn whole(&mut self, b: &mut Builder<'_>, io: IoPart, data: Option<Value>) -> Result<Values, Error> {
        let types = b.types();
        if !types.is_primitive(io.ty) {
            return self.by_parts(b, io.ty, data, |this, b, index, data| {
                let part = this.layout.part(b, io, index)?;
                this.whole(b, part, data)
            });
        }
        let (scalar, lanes, per_location) =
            (types.scalar(io.ty), types.lanes(io.ty), 4 / types.bits(io.ty).div_ceil(32));
        if lanes <= per_location || matches!(io.slot()?, Slot::BuiltIn(_)) {
            return self.emit(b, io, data);
        }
        let (stores, mut pieces) = (self.op == IoOp::StoreOutput, Values::new());
        for first in (0..lanes).step_by(per_location as usize) {
            let picked: Vec<u8> = (first as u8..lanes.min(first + per_location) as u8).collect();
            let mut piece = self.layout.part(b, io, first)?;
            piece.ty = b.types_mut().scalar_or_vector(scalar, picked.len() as u32);
            let data = data.map(|data| match picked.len() {
                _ if !stores => data,
                1 => b.part(data, first),
                _ => b.shuffle(data, data, &picked),
            });
            pieces.extend(self.emit(b, piece, data)?.iter().copied());
        }
        Ok(if stores { pieces } else { b.vector(&pieces).into() })
    }

    fn emit(&mut self, b: &mut Builder<'_>, io: IoPart, data: Option<Value>) -> Result<Values, Error> {
        let mut access = Io::new(self.op, self.chain.variable, io.slot()?);
        let span = self.span.saturating_add(io.element);
        if span >= MOST_PARTS {
            return Err(Error::unsupported(format!("an input or output that spans {span} locations")));
        }
        (access.component, access.span, access.flags) = (io.component as u8, span as u16, io.flags);
        let offset = match self.offset {
            None => b.const_u32(io.element),
            Some(offset) if io.element == 0 => offset,
            Some(offset) => b.iadd(offset, io.element),
        };
        let operands: Values = [offset].into_iter().chain(self.vertex).chain(data).collect();
        let result = (self.op != IoOp::StoreOutput).then(|| b.types().bare(io.ty));
        let inst = b.inst(Op::Io(access), &operands, result.as_slice());
        // What the module declares may not fit: a `vec3` at component 2, say.
        b.validate_inst(inst)?;
        Ok(b.results(inst).into())
    }
}
