//! Keeps a shader's outputs in locals until it returns, since most hardware exports each once and cannot read it back.
//!
//! ```text
//! %p = deref.var @color           var @local: vec4<f32>
//! store %p, %base                 %p = deref.var @local
//! %old = load %p             =>   store %p, %base
//! store %p, (fmul %old, %old)     %old = load %p
//! return                          store %p, (fmul %old, %old)
//!                                 store (deref.var @color), (load %p)
//!                                 return
//! ```
//!
//! The optimizer then puts the local in SSA form, which also removes the stores that are overwritten lane by lane.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{AluOp, Builder, Error, Inst, Mode, Modes, Module, Op, Progress, SideTable, Stage, Variable};

use crate::util::chain::redirect_derefs;
use crate::util::extent::variables_of;

/// With more returns than this, the copies before them would outweigh the gain.
const MOST_RETURNS: usize = 16;

/// Moves each scalar or vector output that is read back or written more than once into a local, which is copied to the
/// output before each `return`.
///
/// It takes a module whose only function is a vertex, tessellation evaluation or fragment shader, and leaves any other as
/// it is. Built-ins stay too, since writing one at all can change what the device does.
pub fn outputs_to_locals(module: &mut Module) -> Result<Progress, Error> {
    module.require_whole_program()?;
    let ([entry], 1) = (module.entry_points(), module.iter_functions().count()) else {
        return Ok(Progress::Unchanged);
    };
    let exports_once = matches!(entry.stage, Stage::Vertex | Stage::TessellationEvaluation | Stage::Fragment);
    if !exports_once || module.properties().laid_out.has(Mode::Function) {
        return Ok(Progress::Unchanged);
    }
    let (function, uses) = (entry.function, OutputUses::of(module));
    let mut outputs = variables_of(module, Mode::Output);
    outputs.retain(|&output| {
        let (data, counts) = (&module[output], uses.counts[output]);
        let is_plain = module.types().is_primitive(data.ty) && data.attributes.built_in.is_none();
        // A narrow type may be one that the module can only store.
        let is_wide = module.types().bits(data.ty) >= 32;
        is_plain
            && is_wide
            && data.initializer.is_none()
            && !counts.escapes
            && counts.stores > 0
            && counts.stores + counts.loads > 1
    });
    if outputs.is_empty() || uses.returns.len() > MOST_RETURNS {
        return Ok(Progress::Unchanged);
    }
    let mut locals = SideTable::<Variable, Option<Variable>>::new();
    for &output in &outputs {
        locals[output] = Some(module.add_local(function, module[output].name.clone(), module[output].ty));
    }
    redirect_derefs(module, &locals, Mode::Function);
    for exit in uses.returns {
        let b = &mut Builder::before(module, exit);
        for (output, local) in outputs.iter().filter_map(|&output| Some((output, locals[output]?))) {
            let (target, source) = (b.deref_var(output), b.deref_var(local));
            let value = b.load(source);
            b.store(target, value);
        }
    }
    Ok(Progress::Changed)
}

#[derive(Clone, Copy, Default)]
struct Counts {
    loads: u32,
    stores: u32,
    /// Whether anything but a plain load or store takes its pointer.
    escapes: bool,
}

#[derive(Default)]
struct OutputUses {
    counts: SideTable<Variable, Counts>,
    returns: Vec<Inst>,
}

impl OutputUses {
    fn of(module: &Module) -> Self {
        let mut uses = Self::default();
        let mut walk = module.walk();
        while let Some(view) = walk.next_view(module) {
            let (inst, op) = (view.inst, *view.op());
            // Most instructions can take no pointer.
            if matches!(op, Op::Alu(op) if op != AluOp::Select)
                || matches!(op, Op::Extract(_) | Op::Shuffle(_))
            {
                continue;
            }
            uses.returns.extend(matches!(op, Op::Return).then_some(inst));
            for (index, pointer) in view.iter_operands().enumerate() {
                let is_output = module.modes_of(pointer).intersects(Modes::OUTPUT);
                let Some(output) = is_output.then(|| DerefPath::new(module, pointer).variable()).flatten()
                else {
                    continue;
                };
                let counts = &mut uses.counts[output];
                match op {
                    Op::DerefArray => {}
                    Op::Load(access) if access.is_plain() => counts.loads += 1,
                    Op::Store(access) if access.is_plain() && index == 0 => counts.stores += 1,
                    _ => counts.escapes = true,
                }
            }
        }
        uses
    }
}
