//! Moves work that is the same for a whole draw or dispatch into a preamble, which runs once before it.
//!
//! ```text
//! fn @main() {                        =>  fn @main.preamble() {
//!   %range = fsub %far, %near               %range = fsub %far, %near
//!   %scale = fdiv 1.0, %range               %scale = fdiv 1.0, %range
//!   %depth = fmul %z, %scale                #preamble.store(%scale)
//! }                                       }
//!                                         fn @main() {
//!                                           %scale = #preamble.load()
//!                                           %depth = fmul %z, %scale
//!                                         }
//! ```
//!
//! An instruction is *movable* if it computes from constants, push constants and uniform buffers alone, and the preamble
//! can run it without a fault that the shader would not have had. A movable value that other code uses is a
//! *candidate*. Its benefit is the cost of the instructions that would die with it, less that of loading it; one that
//! feeds several movable instructions has its cost divided among them. Candidates are taken in the order of benefit
//! per byte while they fit. What they depend on is then copied into the preamble, and they become loads.

use std::cmp::Reverse;
use std::fmt;

use rustc_hash::FxHashSet;
use tepui_ir::analysis::AliasAnalysis;
use tepui_ir::{
    AluOp, Builder, Cloner, Cursor, EntryPoint, Flags, Function, Inst, Modes, Module, Op, PreambleAccess,
    Progress, SideTable, Traits, Type, Value,
};

/// What a machine's preambles can hold, and what is worth moving there.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Preamble {
    /// The size of the storage: 256 bytes by default.
    pub bytes: u32,
    /// What an instruction costs each invocation. The default is [`Preamble::typical_cost`].
    pub cost: fn(&Module, Inst) -> u32,
    /// What it costs to read 4 bytes of the storage: 1 by default.
    pub load_cost: u32,
}

impl Preamble {
    /// For each lane of the widest operand or result: 4 for a division, a root, a transcendental function or a load
    /// from a buffer, 1 for other arithmetic and for a push constant, and nothing for a move or an address.
    pub fn typical_cost(module: &Module, inst: Inst) -> u32 {
        use AluOp::*;
        let each = match module.op(inst) {
            Op::Alu(Bitcast) => 0,
            Op::Alu(
                UDiv | SDiv | UMod | SRem | SMod | FDiv | FRem | FMod | Sqrt | InverseSqrt | Normalize,
            ) => 4,
            Op::Alu(Pow | Exp | Exp2 | Log | Log2 | Sin | Cos | Tan | Asin | Acos | Atan | Atan2) => 4,
            Op::Alu(MatMul | Inverse | Determinant) => 4,
            Op::Load(_) | Op::LoadAt(..) if module.effects(inst).reads != Modes::PUSH_CONSTANT => 4,
            Op::Alu(_) | Op::Intrinsic(_) | Op::Load(_) | Op::LoadAt(..) => 1,
            _ => 0,
        };
        let values = module.iter_operands(inst).chain(module.results(inst).iter().copied());
        each * values.map(|value| module.types().lanes(module.type_of(value))).max().unwrap_or(1).max(1)
    }
}

impl Default for Preamble {
    fn default() -> Self {
        Self { bytes: 256, cost: Self::typical_cost, load_cost: 1 }
    }
}

impl fmt::Debug for Preamble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Preamble")
            .field("bytes", &self.bytes)
            .field("load_cost", &self.load_cost)
            .finish_non_exhaustive()
    }
}

/// Gives each entry point that would gain from it a [preamble](Module::preamble_of), and has it
/// [load](PreambleAccess) what that computes. The code that this makes needless is left for `remove-dead-code`.
///
/// It looks only at an entry point's own function, so inline first. One that has a preamble already, or whose function
/// is called or shared with another entry point, stays as it is.
pub fn move_to_preamble(module: &mut Module, preamble: &Preamble) -> Progress {
    let mut users = SideTable::<Function, u32>::new();
    let mut served = FxHashSet::default();
    for entry in module.entry_points() {
        users[entry.function] += 1;
        served.extend(entry.is_preamble().then(|| (entry.stage, entry.name.to_string())));
    }
    for inst in module.all_insts() {
        if let Op::Call(callee) = module.op(inst) {
            users[callee] += 1;
        }
    }
    // A shader record is constant too, but differs from ray to ray.
    let constant = AliasAnalysis::new(module).constant_modes() & (Modes::UBO | Modes::PUSH_CONSTANT);
    let (mut progress, mut tables) = (Progress::Unchanged, Tables::default());
    for entry in module.entry_points().to_vec() {
        let name = entry.preamble_name();
        if users[entry.function] > 1 || entry.is_preamble() || served.contains(&(entry.stage, name.clone())) {
            continue;
        }
        let movable = movable_insts(module, entry.function, constant, &mut tables);
        let candidates = candidates(module, entry.function, &movable, preamble, &mut tables);
        let chosen = allocate(module, candidates, preamble.bytes);
        if !chosen.is_empty() {
            let function = build(module, &name, &movable, &chosen, &mut tables);
            // It keeps the stage and the modes, which say how its floats are computed.
            let mut own = EntryPoint::new(name, entry.stage, function);
            own.modes = entry.modes;
            own.workgroup_size = entry.workgroup_size;
            module.entry_points_mut().push(own);
            progress = Progress::Changed;
        }
    }
    progress
}

/// One set serves all entry points, since each table is as large as the module, and no two of them share an instruction.
#[derive(Default)]
struct Tables {
    is_uniform: SideTable<Value, bool>,
    is_movable: SideTable<Inst, bool>,
    is_opaque: SideTable<Value, bool>,
    /// Whether code that stays in the shader uses a value.
    is_needed: SideTable<Value, bool>,
    movable_uses: SideTable<Value, u32>,
    /// The cost that each movable use of a value inherits from it.
    shares: SideTable<Value, f64>,
    is_copied: SideTable<Value, bool>,
    cloner: Cloner,
}

/// The instructions that the preamble could run, in program order.
fn movable_insts(module: &Module, function: Function, constant: Modes, tables: &mut Tables) -> Vec<Inst> {
    let (body, is_uniform) = (module[function].body(), &mut tables.is_uniform);
    let (mut movable, mut may_have_ended) = (Vec::new(), false);
    for inst in module.insts_within(body) {
        let op = module.op(inst);
        let is_pure = match op {
            Op::Alu(_) | Op::Construct | Op::Extract(_) | Op::Insert(_) | Op::Shuffle(_) | Op::Reshape => {
                true
            }
            Op::DerefStruct(_) | Op::DerefArray | Op::ResourceIndex(_) | Op::BufferSize(..) => true,
            Op::DerefVar(variable) => constant.has(module[variable].mode),
            Op::Load(access) | Op::LoadAt(_, access) => {
                access.is_plain() && constant.contains(module.effects(inst).reads)
            }
            Op::Intrinsic(row) => {
                module[row].is_alu() && module[row].effects.traits.contains(Traits::KEEPS_UNIFORM)
            }
            _ => false,
        };
        let always_runs = module.parent(inst) == body && !may_have_ended;
        if is_pure
            && module
                .iter_operands(inst)
                .all(|operand| is_uniform[operand] || module.is_module_level(operand))
            && (always_runs || module.may_speculate(inst))
        {
            module.results(inst).iter().for_each(|&result| is_uniform[result] = true);
            movable.push(inst);
        }
        // A demoted invocation may be ended at any time.
        may_have_ended |= matches!(op, Op::Call(_) | Op::Demote)
            || (module.is_exit(inst) && module.exit_target(inst).is_none());
    }
    movable
}

struct Candidate {
    value: Value,
    benefit: f64,
    bytes: u32,
}

/// The bytes of each lane of a value in the storage.
fn lane_bytes(module: &Module, ty: Type) -> u32 {
    let types = module.types();
    if types.is_bool(ty) { 4 } else { types.bits(ty).div_ceil(8).next_power_of_two() }
}

/// The movable values that are worth storing, in program order.
fn candidates(
    module: &Module,
    function: Function,
    movable: &[Inst],
    preamble: &Preamble,
    tables: &mut Tables,
) -> Vec<Candidate> {
    let Tables { is_movable, is_opaque, is_needed, movable_uses, shares, .. } = tables;
    // Pointers and composites cannot be stored, nor can the index of a buffer, which is opaque.
    for &inst in movable {
        is_movable[inst] = true;
        let holds_index = match module.op(inst) {
            Op::ResourceIndex(_) => true,
            Op::LoadAt(..) | Op::BufferSize(..) => false,
            _ => module.iter_operands(inst).any(|operand| is_opaque[operand]),
        };
        module.results(inst).iter().for_each(|&result| is_opaque[result] = holds_index);
    }
    let is_storable = |inst| {
        let &[result] = module.results(inst) else { return false };
        let (types, ty) = (module.types(), module.type_of(result));
        !is_opaque[result] && types.is_primitive(ty) && types.bits(ty) <= 64
    };

    // Backward, so that an instruction's users come first. One that must stay needs its operands in the shader.
    let all: Vec<Inst> = module.insts_within(module[function].body()).collect();
    for &inst in all.iter().rev() {
        let stays =
            !is_movable[inst] || (module.results(inst).iter().any(|&it| is_needed[it]) && !is_storable(inst));
        for operand in module.iter_operands(inst) {
            is_needed[operand] |= stays;
            movable_uses[operand] += u32::from(!stays);
        }
    }

    let mut candidates = Vec::new();
    for &inst in movable {
        let inherited: f64 = module.iter_operands(inst).map(|operand| shares[operand]).sum();
        let saved =
            (f64::from((preamble.cost)(module, inst)) + inherited) / module.results(inst).len() as f64;
        for &value in module.results(inst) {
            let ty = module.type_of(value);
            if !is_needed[value] {
                shares[value] = saved / f64::from(movable_uses[value].max(1));
            } else if is_storable(inst) {
                let bytes = module.types().lanes(ty) * lane_bytes(module, ty);
                let benefit = saved - f64::from(preamble.load_cost) * f64::from(bytes.div_ceil(4));
                candidates.extend((benefit > 0.0).then_some(Candidate { value, benefit, bytes }));
            }
        }
    }
    candidates
}

/// Picks the candidates that save the most for their size, and gives each an offset that is aligned to its lanes.
fn allocate(module: &Module, mut candidates: Vec<Candidate>, mut room: u32) -> Vec<(Value, u32)> {
    let density = |it: &Candidate| it.benefit / f64::from(it.bytes);
    candidates.sort_by(|a, b| density(b).total_cmp(&density(a)));
    candidates.retain(|it| room.checked_sub(it.bytes).inspect(|&left| room = left).is_some());
    // With the widest lanes first, no padding is needed.
    candidates.sort_by_key(|it| Reverse(lane_bytes(module, module.type_of(it.value))));
    let place = |next: &mut u32, it: &Candidate| Some((it.value, std::mem::replace(next, *next + it.bytes)));
    candidates.iter().scan(0, place).collect()
}

/// Makes the preamble's function, and replaces the chosen values with loads.
fn build(
    module: &mut Module,
    name: &str,
    movable: &[Inst],
    chosen: &[(Value, u32)],
    tables: &mut Tables,
) -> Function {
    let (Tables { is_copied, cloner, .. }, mut needed) = (tables, Vec::new());
    chosen.iter().for_each(|&(value, _)| is_copied[value] = true);
    for &inst in movable.iter().rev() {
        if module.results(inst).iter().any(|&result| is_copied[result]) {
            module.iter_operands(inst).for_each(|operand| is_copied[operand] = true);
            needed.push(inst);
        }
    }
    let function = module.add_function(name, &[], Type::VOID);
    let end = Cursor::End(module[function].body());
    for &inst in needed.iter().rev() {
        let copy = cloner.clone_inst(module, inst, end);
        // A promise held only on the paths that ran the instruction.
        module.set_flags(copy, module.flags(copy) - Flags::PROMISES);
    }
    for &(value, offset) in chosen {
        let [store, load] = [PreambleAccess::Store(offset), PreambleAccess::Load(offset)]
            .map(|access| Op::Intrinsic(module.declare_intrinsic(access.row())));
        module.insert(end, store, &[cloner.value(value)], &[]);
        let (ty, producer) =
            (module.type_of(value), module.producer(value).expect("a candidate is a result"));
        let loaded = Builder::before(module, producer).typed(load, &[], ty);
        module.replace(producer, &[loaded]);
    }
    Builder::new(module, end).return_(());
    function
}
