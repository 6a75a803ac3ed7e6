//! Instruction selection. A value is a list of words, so building or taking apart a composite is only moves.

use tepui::Module;
use tepui::ir::analysis::{Cfg, Home, Registers};
use tepui::ir::{AluOp, Constant, Error, Inst, Mode, Op, Region, Scope, Site, Subgroup, SubgroupOp, Value};

use crate::allocate::{Allocation, word_count, words_before};
use crate::machine::{self, Instruction, Opcode, Operand, Space};
use crate::prepare::{DESCRIPTOR, MULTIPLY_ADD};

pub(crate) fn instructions(
    cfg: &Cfg<'_>,
    registers: &Registers<'_>,
    allocation: &Allocation,
) -> Result<Vec<Instruction>, Error> {
    let module = cfg.module();
    let is_unfolded = |&value: &Value| module.is_module_level(value) && module.constant(value).is_none();
    if let Some(inst) = module.all_insts().find(|&inst| module.operands(inst).iter().any(is_unfolded)) {
        return Err(module.error_at(inst, Error::unsupported("a module-level expression that does not fold")));
    }
    let mut selector = Selector { module, cfg, registers, allocation, code: Vec::new() };
    selector.region(module[cfg.function()].body())?;
    Ok(selector.code)
}

struct Selector<'a> {
    module: &'a Module,
    cfg: &'a Cfg<'a>,
    registers: &'a Registers<'a>,
    allocation: &'a Allocation,
    code: Vec<Instruction>,
}

fn lacking(what: &str) -> Error {
    Error::unsupported(format!("the machine has no {what}"))
}

impl Selector<'_> {
    fn region(&mut self, region: Region) -> Result<(), Error> {
        let module = self.module;
        for inst in module.insts(region) {
            if !module.op(inst).is_construct() && !module.is_exit(inst) {
                self.operation(inst).map_err(|error| module.error_at(inst, error))?;
                continue;
            }
            let Some(block) = self.cfg.block_ending_in(inst) else { break };
            for each in self.registers.moves(block) {
                self.copy(&self.words_at(Home::Register(each.to)), &self.words_at(each.from));
            }
            let (opcodes, from) = match module.op(inst) {
                Op::If => {
                    (&[Opcode::If, Opcode::Else, Opcode::EndIf][..], self.words(module.operand(inst, 0)))
                }
                Op::Loop => (&[Opcode::Loop, Opcode::Rejoin, Opcode::EndLoop][..], vec![]),
                Op::Break(target) if module.op(target) == Op::Loop => (&[Opcode::Break][..], vec![]),
                Op::Continue(_) => (&[Opcode::Continue][..], vec![]),
                Op::Break(_) | Op::Repeat => break,
                _ => (&[Opcode::Halt][..], vec![]),
            };
            self.emit(opcodes[0], None, from);
            for (&inner, &opcode) in module.regions(inst).iter().zip(&opcodes[1..]) {
                self.region(inner)?;
                self.emit(opcode, None, vec![]);
            }
        }
        Ok(())
    }

    fn operation(&mut self, inst: Inst) -> Result<(), Error> {
        let (module, types) = (self.module, self.module.types());
        let operands = module.operands(inst);
        if module.results(inst).iter().any(|&result| matches!(self.registers.of(result), Home::Constant(_))) {
            return Ok(()); // No path reaches it.
        }
        let to: Vec<Operand> = module.results(inst).iter().flat_map(|&result| self.words(result)).collect();
        let mut from: Vec<Operand> = operands.iter().flat_map(|&operand| self.words(operand)).collect();
        let first = operands.first().map(|&operand| module.type_of(operand));
        let bytes = |value: Value| types.bits(module.type_of(value)) as usize / 8;
        let start = |index| first.map_or(0, |ty| words_before(types, ty, index));
        match module.op(inst) {
            Op::Construct | Op::Reshape => self.copy(&to, &from),
            Op::Extract(index) => self.copy(&to, &from[start(index)..]),
            Op::Insert(index) => {
                let part = from.split_off(to.len());
                from[start(index)..][..part.len()].copy_from_slice(&part);
                self.copy(&to, &from);
            }
            Op::Shuffle(shuffle) => {
                let lanes: Vec<_> = from.chunks(start(1)).collect();
                let pick = |&lane: &u8| *lanes.get(usize::from(lane)).unwrap_or(&lanes[0]);
                self.copy(&to, &shuffle.lanes().iter().flat_map(pick).copied().collect::<Vec<_>>());
            }
            Op::Alu(op) => self.alu(inst, op, &to, from)?,
            Op::LoadAt(site, _) => {
                self.access(site, |space| Opcode::Load(space, bytes(module.result(inst))), &to, from)?
            }
            Op::StoreAt(site, _) => {
                self.access(site, |space| Opcode::Store(space, bytes(operands[1])), &to, from)?
            }
            Op::AtomicAt(site, atomic) => {
                if to.len() > 1 || operands[1..].iter().any(|&data| bytes(data) != 4) {
                    return Err(lacking("atomics of this width"));
                }
                self.access(site, |space| Opcode::Atomic(space, atomic.op), &to, from)?;
            }
            Op::Barrier(barrier) if barrier.execution == Some(Scope::Workgroup) => {
                self.emit(Opcode::Barrier, None, vec![]);
            }
            // Memory is coherent, and a wave runs in step.
            Op::Barrier(_) => {}
            Op::SystemValue(built_in) => self.each_word(Opcode::Special(built_in), &to, &[]),
            Op::Subgroup(Subgroup::Basic(SubgroupOp::Ballot)) => {
                self.emit(Opcode::Ballot, Some(to[0]), from);
                self.copy(&to[1..], &[Operand::Immediate(0); 3]);
            }
            Op::Subgroup(Subgroup::Basic(SubgroupOp::Shuffle)) if to.len() == 1 => {
                self.emit(Opcode::Shuffle, Some(to[0]), from);
            }
            Op::Intrinsic(row) if &*module[row].name == DESCRIPTOR => {
                self.each_word(Opcode::Descriptor, &to, &from)
            }
            Op::Intrinsic(row) if MULTIPLY_ADD.has_row(&module[row]) => {
                self.emit(Opcode::Alu(&machine::MULTIPLY_ADD), Some(to[0]), from);
            }
            _ => return Err(lacking("such operation")),
        }
        Ok(())
    }

    fn alu(&mut self, inst: Inst, op: AluOp, to: &[Operand], mut from: Vec<Operand>) -> Result<(), Error> {
        let module = self.module;
        let bits = |value| module.types().bits(module.type_of(value));
        let (source, result) = (bits(module.operand(inst, 0)), bits(module.result(inst)));
        let is_word = |bits| bits == 1 || bits == 32;
        match (op, machine::alu(op)) {
            (AluOp::Select, Some(select)) => {
                let (then, otherwise) = from[1..].split_at(to.len());
                for ((&to, &then), &otherwise) in to.iter().zip(then).zip(otherwise) {
                    self.emit(Opcode::Alu(select), Some(to), vec![from[0], then, otherwise]);
                }
            }
            (AluOp::Bitcast, _) if source == result || source.min(result) >= 32 => self.copy(to, &from),
            // The high bits of a narrow integer may be anything.
            (AluOp::UConvert | AluOp::SConvert, _) if to.len() == 1 && from.len() == 1 => {
                let extend =
                    if op == AluOp::UConvert { &machine::ZERO_EXTEND } else { &machine::SIGN_EXTEND };
                from.push(Operand::Immediate(source));
                self.emit(Opcode::Alu(extend), Some(to[0]), from);
            }
            _ if !is_word(source) || !is_word(result) => return Err(lacking("doubles or half floats")),
            (AluOp::UMulExtended, Some(low)) => {
                self.emit(Opcode::Alu(low), Some(to[0]), from.clone());
                self.emit(Opcode::Alu(&machine::MULTIPLY_HIGH), Some(to[1]), from);
            }
            (_, Some(alu)) if to.len() == 1 => self.emit(Opcode::Alu(alu), Some(to[0]), from),
            _ => return Err(lacking(&format!("`{op}`"))),
        }
        Ok(())
    }

    fn access(
        &mut self,
        site: Site,
        opcode: impl Fn(Space) -> Opcode,
        to: &[Operand],
        mut from: Vec<Operand>,
    ) -> Result<(), Error> {
        let site = &self.module[site];
        let space = match site.mode {
            Mode::Shared => Space::Shared,
            Mode::Private => Space::Scratch,
            Mode::PushConstant => Space::Constant,
            Mode::Ubo | Mode::Ssbo | Mode::Global => Space::Global,
            _ => return Err(lacking("such memory")),
        };
        from.insert(if space == Space::Global { 2 } else { 1 }, Operand::Immediate(site.immediate as u32));
        self.emit(opcode(space), to.first().copied(), from);
        Ok(())
    }

    fn words(&self, value: Value) -> Vec<Operand> {
        self.words_at(self.registers.of(value))
    }

    fn words_at(&self, home: Home) -> Vec<Operand> {
        let value = match home {
            Home::Register(register) => return self.allocation.words[register.index()].clone(),
            Home::Constant(value) => value,
        };
        let count = word_count(self.module.types(), self.module.type_of(value));
        match self.module.constant(value) {
            Some(Constant::Composite(parts)) => parts.iter().flat_map(|&part| self.words(part)).collect(),
            Some(&Constant::Scalar(bits)) => {
                (0..count).map(|i| Operand::Immediate((bits >> (32 * i)) as u32)).collect()
            }
            _ => vec![Operand::Immediate(0); count],
        }
    }

    fn copy(&mut self, to: &[Operand], from: &[Operand]) {
        for (&to, &from) in to.iter().zip(from).filter(|(to, from)| to != from) {
            self.emit(Opcode::Alu(&machine::MOVE), Some(to), vec![from]);
        }
    }

    /// An instruction for each word of a result, whose last operand says which.
    fn each_word(&mut self, opcode: Opcode, to: &[Operand], from: &[Operand]) {
        for (&to, index) in to.iter().zip(0..) {
            self.emit(opcode, Some(to), [from, &[Operand::Immediate(index)]].concat());
        }
    }

    fn emit(&mut self, opcode: Opcode, to: Option<Operand>, from: Vec<Operand>) {
        self.code.push(Instruction { opcode, to, from });
    }
}
