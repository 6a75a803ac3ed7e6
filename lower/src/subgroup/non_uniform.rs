//! Replaces an access whose descriptor varies with a loop over the distinct descriptors, often called a waterfall.
//!
//! ```text
//! %image = handle_at @textures, %i               %texel = ^turns: loop {
//! %texel = image.fetch %image, %at          =>     %first = subgroup.broadcast_first %i
//!     [non_uniform]                                if (ieq %i, %first) {
//!                                                    %image = handle_at @textures, %first
//!                                                    break ^turns, (image.fetch %image, %at)
//!                                                  }
//!                                                }
//! ```
//!
//! The instructions that lead to the descriptor are traced back to the divergent integers that pick it, its *keys*. In
//! each turn the invocations that share the first one's keys build the descriptor again from the broadcast copies, do the
//! access and leave. Neighbouring accesses with the same keys share a loop.
//!
//! An implicit derivative needs its whole quad, whose members may have different keys. So there nobody leaves early: all do
//! the access in every turn, with the keys of the first that is still waiting, and each keeps the result of its own turn.

use tepui_ir::analysis::Divergence;
use tepui_ir::{
    Access, Addressing, Builder, Cloner, Error, Flags, GrowthLimit, Inst, Modes, Module, Op, Progress,
    Qualifiers, Subgroup, SubgroupOp, Traits, Type, TypeKind, Value, Values,
};

use super::basic;

/// Makes the descriptor of each [non-uniform](Module::is_non_uniform) access the same throughout the subgroup, by a loop
/// over its distinct values, and removes the mark.
///
/// `modes` chooses the descriptors: `UBO`, `SSBO`, and `UNIFORM` for images and samplers. It works on derefs and on lowered
/// accesses. Those by device address have no descriptor, and stay as they are. So do those of opaque handles, such as
/// acceleration structures.
///
/// # Errors
///
/// If a descriptor varies through a pointer that was selected, stored or passed, or an intrinsic that must run with the
/// whole subgroup takes one.
pub fn lower_non_uniform_access(module: &mut Module, modes: Modes) -> Result<Progress, Error> {
    module.infer_flags();
    let is_chosen = |&inst: &Inst| {
        module.is_non_uniform(inst) && descriptors(module, inst).iter().any(|it| it.1.intersects(modes))
    };
    let accesses: Vec<Inst> = module.all_insts().filter(is_chosen).collect();
    if accesses.is_empty() {
        return Ok(Progress::Unchanged);
    }
    let (divergence, mut growth) = (Divergence::new(module), GrowthLimit::of(module));
    let mut loops: Vec<Waterfall> = Vec::new();
    let mut uniform_keys = Vec::new();
    for inst in accesses {
        let traced = TracedAccess::of(module, &divergence, inst, &mut growth);
        let access = traced.map_err(|error| module.error_at(inst, error))?;
        let (uniform, keys) =
            access.keys.iter().partition::<Vec<Value>, _>(|&&key| divergence.is_uniform(key));
        uniform_keys.extend(uniform);
        let needs_quads = matches!(module.op(inst), Op::Image(image) if image.takes_derivatives());
        if !keys.is_empty() {
            check_can_take_turns(module, inst).map_err(|error| module.error_at(inst, error))?;
        }
        match loops.last_mut() {
            Some(last)
                if (&last.keys, last.needs_quads) == (&keys, needs_quads)
                    && last.can_wait_for(module, inst) =>
            {
                last.accesses.push(access)
            }
            _ => loops.push(Waterfall { keys, needs_quads, accesses: vec![access] }),
        }
    }
    // A mark that stayed on an index would be spread to the access again.
    for key in uniform_keys {
        module.set_value_flags(key, module.value_flags(key) - Flags::NON_UNIFORM);
    }
    let mut cloner = Cloner::new();
    loops.iter().for_each(|waterfall| waterfall.replace(module, &mut cloner));
    Ok(Progress::Changed)
}

/// The operands through which an access reaches a descriptor, each with that descriptor's mode.
fn descriptors(module: &Module, inst: Inst) -> Vec<(Value, Modes)> {
    match module.op(inst) {
        // These only lead to an access.
        Op::PointerAt(..) => Vec::new(),
        Op::Load(_) if module.modes_of(module.operand(inst, 0)) == Modes::UNIFORM => Vec::new(),
        op if op.site().is_some() => buffer_index(module, inst).into_iter().collect(),
        _ => {
            let with_modes = |operand| {
                let modes = match module.types().kind(module.type_of(operand)) {
                    TypeKind::Image(_) | TypeKind::Sampler { .. } | TypeKind::SampledImage(_) => {
                        Modes::UNIFORM
                    }
                    TypeKind::Pointer(pointer) if pointer.modes == Modes::IMAGE => Modes::UNIFORM,
                    _ => module.modes_of(operand) & (Modes::UBO | Modes::SSBO),
                };
                (!modes.is_empty()).then_some((operand, modes))
            };
            module.iter_operands(inst).filter_map(with_modes).collect()
        }
    }
}

/// The operand that names the buffer of a lowered access, unless that goes by an address alone.
fn buffer_index(module: &Module, inst: Inst) -> Option<(Value, Modes)> {
    let site = &module[module.op(inst).site()?];
    (site.addressing == Addressing::Indexed).then(|| (module.operand(inst, 0), site.mode.into()))
}

fn check_can_take_turns(module: &Module, inst: Inst) -> Result<(), Error> {
    let Op::Intrinsic(row) = module.op(inst) else { return Ok(()) };
    let gives_handle = module.results(inst).iter().any(|&it| module.types().holds_handle(module.type_of(it)));
    if gives_handle || module.effects(inst).traits.intersects(Traits::CONVERGENT | Traits::EXIT) {
        return Err(Error::unsupported(format!("a loop over the descriptors of `{}`", &*module[row].name)));
    }
    Ok(())
}

struct TracedAccess {
    inst: Inst,
    /// The instructions that lead from the keys to its descriptors, each after those that it uses.
    chain: Vec<Inst>,
    /// The integers that pick its descriptors.
    keys: Values,
}

impl TracedAccess {
    fn of(
        module: &Module,
        divergence: &Divergence,
        inst: Inst,
        growth: &mut GrowthLimit,
    ) -> Result<Self, Error> {
        let (mut chain, mut keys) = (Vec::new(), Values::new());
        let mut pending: Vec<Value> = descriptors(module, inst).into_iter().map(|it| it.0).collect();
        while let Some(value) = pending.pop() {
            growth.visit(module)?;
            match module.producer(value).and_then(|link| Some((link, sources(module, link)?))) {
                Some((link, sources)) => {
                    chain.push(link);
                    pending.extend(&sources);
                }
                None if module.types().is_int(module.type_of(value)) => {
                    keys.extend((!keys.contains(&value)).then_some(value))
                }
                None if divergence.is_uniform(value) => {}
                None if module.producer(value).is_none() => {
                    return Err(Error::missing_pass(
                        "the descriptor that this access uses",
                        "inline-all-functions",
                    ));
                }
                None => {
                    return Err(Error::unsupported(
                        "a loop over descriptors that are picked other than by an index; lower their mode first",
                    ));
                }
            }
        }
        chain.reverse();
        Ok(Self { inst, chain, keys })
    }
}

/// The operands that decide which descriptor an instruction leads to. `None` if it is not known to lead to one.
fn sources(module: &Module, inst: Inst) -> Option<Values> {
    let operands = module.operands(inst);
    let count = match module.op(inst) {
        Op::DerefVar(_) | Op::SampledImage | Op::ImageOf | Op::HandleAt(_) | Op::ResourceIndex(_) => {
            operands.len()
        }
        Op::DerefArray | Op::DerefPtrAsArray => {
            let (picked, types) = (module.pointer_of(module.result(inst))?, module.types());
            let picks =
                picked.modes == Modes::UNIFORM || types.is_block(types.without_arrays(picked.pointee));
            if picks { 2 } else { 1 }
        }
        Op::DerefStruct(_) | Op::DerefWildcard | Op::DerefCast(_) | Op::TexelPointer => 1,
        Op::Load(_) if module.modes_of(operands[0]) == Modes::UNIFORM => 1,
        Op::PointerAt(..) => buffer_index(module, inst).iter().len(),
        _ => return None,
    };
    Some(operands[..count].into())
}

/// One loop, and the accesses that go in it.
struct Waterfall {
    /// The divergent keys. With none there is no loop, and the accesses only lose their marks.
    keys: Vec<Value>,
    needs_quads: bool,
    accesses: Vec<TracedAccess>,
}

impl Waterfall {
    /// The most accesses in one loop.
    const MOST_ACCESSES: usize = 16;

    /// Whether the accesses can move down to `next`: only pure instructions lie between, and none needs their results.
    fn can_wait_for(&self, module: &Module, next: Inst) -> bool {
        let is_result = |value| self.accesses.iter().any(|it| module.results(it.inst).contains(&value));
        let last = self.accesses[self.accesses.len() - 1].inst;
        let mut following = std::iter::successors(module.next(last), |&inst| module.next(inst));
        self.accesses.len() < Self::MOST_ACCESSES
            && following
                .find(|&inst| {
                    inst == next
                        || !module.effects(inst).traits.contains(Traits::PURE)
                        || module.iter_operands(inst).any(is_result)
                })
                .is_some_and(|stop| stop == next && !module.iter_operands(next).any(is_result))
    }

    fn replace(&self, module: &mut Module, cloner: &mut Cloner) {
        // A key may be the result of an access that has been replaced.
        let keys: Values = self.keys.iter().map(|&key| module.resolve(key)).collect();
        let b = &mut Builder::before(module, self.accesses[self.accesses.len() - 1].inst);
        let results = if keys.is_empty() {
            self.copy_accesses(b, cloner, &[], &[])
        } else if self.needs_quads {
            self.loop_together(b, cloner, &keys)
        } else {
            b.loop_(&[], |b, construct, _| {
                let firsts: Values =
                    keys.iter().map(|&key| basic(b, SubgroupOp::BroadcastFirst, &[key])).collect();
                let is_own_turn = are_equal(b, &keys, &firsts);
                b.if_(is_own_turn, |b| {
                    let results = self.copy_accesses(b, cloner, &keys, &firsts);
                    b.break_(construct, &results);
                });
            })
        };
        let mut rest = &results[..];
        for access in &self.accesses {
            let own;
            (own, rest) = rest.split_at(module.results(access.inst).len());
            module.replace(access.inst, own);
        }
    }

    /// Builds the loop that all invocations leave together. It carries whether each still waits, and its results so far.
    fn loop_together(&self, b: &mut Builder<'_>, cloner: &mut Cloner, keys: &[Value]) -> Values {
        let results: Values = self.accesses.iter().flat_map(|it| b.results(it.inst)).copied().collect();
        let mut initial = Values::from(b.const_bool(true));
        for &result in &results {
            let ty = b.type_of(result);
            initial.push(b.undef(ty));
        }
        b.loop_(&initial, |b, construct, current| {
            let waiting = basic(b, SubgroupOp::Ballot, &[current[0]]);
            let source =
                b.typed(Op::Subgroup(Subgroup::Basic(SubgroupOp::BallotFindLsb)), &[waiting], Type::U32);
            let firsts: Values =
                keys.iter().map(|&key| basic(b, SubgroupOp::Broadcast, &[key, source])).collect();
            let (results, is_own_turn) =
                (self.copy_accesses(b, cloner, keys, &firsts), are_equal(b, keys, &firsts));
            let is_other_turn = b.not(is_own_turn);
            let mut next = Values::from(b.and(current[0], is_other_turn));
            next.extend(
                results.iter().zip(&current[1..]).map(|(&new, &old)| b.select(is_own_turn, new, old)),
            );
            let goes_on = basic(b, SubgroupOp::Any, &[next[0]]);
            b.if_else(goes_on, |_| (), |b| b.break_(construct, &next[1..]));
            next
        })
    }

    /// Copies the accesses and their chains, with no marks and with `firsts` for `keys`. It gives all their results.
    fn copy_accesses(
        &self,
        b: &mut Builder<'_>,
        cloner: &mut Cloner,
        keys: &[Value],
        firsts: &[Value],
    ) -> Values {
        keys.iter().zip(firsts).for_each(|(&key, &first)| cloner.map_value(key, first));
        let (cursor, mut results) = (b.cursor(), Values::new());
        for access in &self.accesses {
            for &inst in access.chain.iter().chain([&access.inst]) {
                let copy = cloner.clone_inst(b, inst, cursor);
                unmark(b, copy);
            }
            results.extend(b.results(access.inst).iter().map(|&result| cloner.value(result)));
        }
        // The copies are not visible to the next loop.
        let links = self.accesses.iter().flat_map(|it| &it.chain).map(|&link| b.result(link));
        links.chain(keys.iter().copied()).for_each(|value| cloner.map_value(value, value));
        results
    }
}

fn are_equal(b: &mut Builder<'_>, keys: &[Value], firsts: &[Value]) -> Value {
    let mut all = None;
    for (&key, &first) in keys.iter().zip(firsts) {
        let equal = b.ieq(key, first);
        let equal = if b.type_of(equal) == Type::BOOL { equal } else { b.all(equal) };
        all = Some(all.map_or(equal, |others: Value| b.and(others, equal)));
    }
    all.unwrap_or_else(|| b.const_bool(true))
}

fn unmark(module: &mut Module, inst: Inst) {
    let unmarked = |mut access: Access| {
        access.qualifiers -= Qualifiers::NON_UNIFORM;
        access
    };
    let op = match module.op(inst) {
        Op::Copy(target, source) => Op::Copy(unmarked(target), unmarked(source)),
        op => op.access().map_or(op, |access| op.with_access(unmarked(access))),
    };
    module.set_op(inst, op);
    module.set_flags(inst, module.flags(inst) - Flags::NON_UNIFORM);
}
