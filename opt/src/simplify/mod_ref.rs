//! Mod/ref summaries: the modes of memory that a call or a whole loop may read and write.
//!
//! A summary is the union of the effects of the instructions inside. Functions are summarized once, callees
//! first, and loops on demand.

use rustc_hash::FxHashMap;
use tepui_ir::analysis::CallGraph;
use tepui_ir::{Error, Function, Inst, Mode, Modes, Module, Op, Region, SideTable};

#[derive(Clone, Copy, Default)]
pub(super) struct ModRef {
    pub(super) reads: Modes,
    pub(super) writes: Modes,
}

#[derive(Default)]
pub(super) struct ModRefSummaries {
    functions: SideTable<Function, ModRef>,
    loops: FxHashMap<Inst, ModRef>,
}

impl ModRefSummaries {
    pub(super) fn new(module: &Module, functions: &[Function]) -> Result<Self, Error> {
        let mut summaries = Self::default();
        if functions.len() > 1 {
            let calls = CallGraph::new(module);
            let called = functions.iter().flat_map(|&caller| calls.callees(caller)).copied();
            for function in calls.callees_first(called)? {
                summaries.functions[function] = summaries.regions(module, &[module[function].body()]);
            }
        }
        Ok(summaries)
    }

    fn regions(&mut self, module: &Module, regions: &[Region]) -> ModRef {
        let mut all = ModRef::default();
        for &region in regions {
            for inst in module.insts(region) {
                let ModRef { reads, writes } = match module.op(inst) {
                    Op::Alu(_) | Op::Extract(_) | Op::DerefVar(_) | Op::DerefStruct(_) | Op::DerefArray => {
                        continue;
                    }
                    Op::Loop => self.of_loop(module, inst),
                    op if op.is_construct() => self.regions(module, module.regions(inst)),
                    _ => self.inst(module, inst),
                };
                all = ModRef { reads: all.reads | reads, writes: all.writes | writes };
            }
        }
        all
    }

    /// A loop's summary is cached, since the simplifier asks again for each loop nested in it.
    pub(super) fn of_loop(&mut self, module: &Module, construct: Inst) -> ModRef {
        self.loops.get(&construct).copied().unwrap_or_else(|| {
            let all = self.regions(module, module.regions(construct));
            *self.loops.entry(construct).or_insert(all)
        })
    }

    #[inline(never)]
    pub(super) fn inst(&self, module: &Module, inst: Inst) -> ModRef {
        let effects = module.effects(inst);
        match module.op(inst) {
            Op::Call(callee) => {
                // The callee's own locals are not the caller's, unless an address can reach them.
                let operands = module.operands(inst);
                let passed =
                    operands.iter().map(|&operand| module.types().held_pointers(module.type_of(operand)));
                let hidden = Modes::FUNCTION - passed.collect() - module.properties().laid_out;
                // A kernel can hand on a local's address through memory, or as an integer.
                let hidden = if module.is_kernel() { Modes::empty() } else { hidden };
                let ModRef { reads, writes } = self.functions[callee];
                ModRef { reads: reads - hidden, writes: writes - hidden }
            }
            // GLSL's `barrier()` orders shared memory, and older compilers left that out of its semantics.
            Op::Barrier(barrier) if barrier.execution.is_some() => {
                let ordered = Modes::SHARED | Mode::TaskPayload.into();
                ModRef { reads: effects.reads | ordered, writes: effects.writes | ordered }
            }
            _ => ModRef { reads: effects.reads, writes: effects.writes },
        }
    }
}
