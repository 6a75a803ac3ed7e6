//! Simplifies the instructions that build composites and take them apart.
//!
//! ```text
//! %q = insert %p, %x, 1
//! %a = extract %q, 0      =>   %a = extract %p, 0
//! %b = extract %q, 1
//! %sum = iadd %a, %b           %sum = iadd %a, %x
//! ```
//!
//! An `extract` is traced back through `insert`, `construct` and `shuffle` to where its part came from. A
//! composite of constants becomes a constant. A `construct` of another value's parts becomes that value, or
//! one `insert` into it. Building vectors is left to [`vectors`](super::vectors).

use tepui_ir::{Constant, Op, Shuffle, Value, Values};

use super::{CurrentInst, Rewrite, Rewrites, Simplifier};

/// How many instructions an `extract` looks through.
const MAX_STEPS: u32 = 64;

/// The most parts that are spelled out to fold a composite into a constant.
const MAX_CONSTANT_PARTS: u32 = 256;

impl Simplifier<'_> {
    #[inline(never)]
    pub(super) fn composite(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        if self.may(Rewrites::CONSTANTS)
            && current.operands.iter().all(|&operand| self.module.constant(operand).is_some())
            && let Some(constant) = self.fold_composite(current)
        {
            return Some(Rewrite::Value(constant));
        }
        match current.op {
            _ if !self.may(Rewrites::COMPOSITES) => None,
            Op::Extract(index) => self.extract(current, index),
            Op::Reshape => self.reshape(current),
            _ if self.module.types().is_vector(current.ty) => self.vector(current),
            Op::Construct => self.rebuilt(current),
            Op::Insert(index) => {
                let is_unchanged = self.extracted(current.operands[1]) == Some((current.operands[0], index));
                is_unchanged.then(|| Rewrite::Value(current.operands[0]))
            }
            _ => None,
        }
    }

    /// The composite and the index, if the value is an `extract`.
    #[inline]
    pub(super) fn extracted(&self, value: Value) -> Option<(Value, u32)> {
        let inst = self.module.producer(value)?;
        let Op::Extract(index) = self.module.op(inst) else { return None };
        Some((self.module.operand(inst, 0), index))
    }

    #[inline(never)]
    fn fold_composite(&mut self, current: &CurrentInst) -> Option<Value> {
        let (module, ty) = (&mut *self.module, current.ty);
        let first = *current.operands.first()?;
        if let Op::Extract(index) = current.op {
            return module.const_part(first, index);
        }
        let types = module.types();
        if !types.held_pointers(ty).is_empty() || types.holds_handle(ty) {
            return None;
        }
        if current.operands.iter().all(|&operand| module.is_undef(operand)) {
            return Some(module.undef(ty));
        }
        let count = types.part_count(ty).filter(|&count| count <= MAX_CONSTANT_PARTS)?;
        let mut parts = Values::new();
        if current.op == Op::Construct && !types.is_vector(ty) {
            parts = current.operands.clone();
        } else {
            let spread = if let Op::Insert(_) = current.op { 1 } else { current.operands.len() };
            for &operand in &current.operands[..spread] {
                match module.types().part_count(module.type_of(operand)) {
                    Some(count) => {
                        parts.extend((0..count).filter_map(|index| module.const_part(operand, index)))
                    }
                    None => parts.push(operand),
                }
            }
        }
        match current.op {
            Op::Insert(index) => parts[index as usize] = current.operands[1],
            Op::Shuffle(shuffle) => {
                let pick = |&lane: &u8| parts[if lane == Shuffle::UNDEFINED { 0 } else { lane.into() }];
                parts = shuffle.lanes().iter().map(pick).collect();
            }
            Op::Reshape if module.constant(first) == Some(&Constant::Zero) => {
                return Some(module.const_zero(ty));
            }
            _ => {}
        }
        let fits =
            |(&part, index): (&Value, u32)| module.types().part(ty, index) == Some(module.type_of(part));
        let is_whole = parts.len() == count as usize && parts.iter().zip(0..).all(fits);
        is_whole.then(|| module.const_composite(ty, &parts))
    }

    fn extract(&mut self, current: &CurrentInst, first_index: u32) -> Option<Rewrite> {
        let (mut whole, mut index) = (current.operands[0], first_index);
        for _ in 0..MAX_STEPS {
            let module = &*self.module;
            let Some(inst) = module.producer(whole) else { break };
            let lanes = |value| module.types().lanes(module.type_of(value));
            match module.op(inst) {
                Op::Insert(written) if written == index => {
                    return Some(Rewrite::Value(module.operand(inst, 1)));
                }
                Op::Insert(_) => whole = module.operand(inst, 0),
                Op::Construct if !module.types().is_vector(module.type_of(whole)) => {
                    let is_listed = (index as usize) < module.operand_count(inst);
                    return is_listed.then(|| Rewrite::Value(module.operand(inst, index as usize)));
                }
                Op::Construct | Op::Shuffle(_) => {
                    if let Op::Shuffle(shuffle) = module.op(inst) {
                        let lane = shuffle.lanes()[index as usize];
                        if lane == Shuffle::UNDEFINED {
                            return Some(Rewrite::Value(self.module.undef(current.ty)));
                        }
                        index = lane.into();
                    }
                    for position in 0..module.operand_count(inst) {
                        whole = module.operand(inst, position);
                        let Some(later) = index.checked_sub(lanes(whole)) else { break };
                        index = later;
                    }
                    if module.type_of(whole) == current.ty {
                        return Some(Rewrite::Value(whole));
                    }
                }
                Op::Reshape => {
                    let source = module.operand(inst, 0);
                    let ty = module.types().part(module.type_of(source), index)?;
                    let part = self.emit(current.inst, Op::Extract(index), &[source], ty);
                    return Rewrite::inst(Op::Reshape, part);
                }
                _ => break,
            }
        }
        let has_moved = (whole, index) != (current.operands[0], first_index);
        has_moved.then(|| Rewrite::Inst(Op::Extract(index), whole.into()))
    }

    fn reshape(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        let source = current.operands[0];
        if self.module.type_of(source) == current.ty {
            return Some(Rewrite::Value(source));
        }
        let (inner, Op::Reshape) = self.producer(source)? else { return None };
        Rewrite::inst(Op::Reshape, self.module.operand(inner, 0))
    }

    /// Simplifies a `construct` whose parts, or all but one, are extracted from the same indices of one other
    /// value.
    fn rebuilt(&mut self, current: &CurrentInst) -> Option<Rewrite> {
        let parts = &current.operands;
        let source_of = |index: usize| self.extracted(parts[index]).filter(|&(_, at)| at as usize == index);
        let (source, _) = (0..parts.len().min(2)).find_map(source_of)?;
        if self.module.type_of(source) != current.ty
            || self.module.types().part_count(current.ty) != Some(parts.len() as u32)
        {
            return None;
        }
        let mut others =
            (0..parts.len()).filter(|&index| source_of(index).is_none_or(|(other, _)| other != source));
        match (others.next(), others.next()) {
            (None, _) => Some(Rewrite::Value(source)),
            (Some(index), None) => Rewrite::inst(Op::Insert(index as u32), [source, parts[index]]),
            _ => None,
        }
    }
}
