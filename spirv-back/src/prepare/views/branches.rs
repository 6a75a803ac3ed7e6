//! Rewrites each lowered access so that it has one known variable, a plain offset, and data that is not a pointer.
//!
//! ```text
//! store_at indexed ssbo(@a, @b) %index, %at, %x
//! =>
//! switch (iand %index, 3) {
//!   case 0 { store_at indexed ssbo(@a) (resource_index @a, 0), %at, %x }
//!   default { store_at indexed ssbo(@b) (resource_index @b, 0), %at, %x }
//! }
//! ```
//!
//! A buffer index that has been selected, stored or passed to a function no longer shows which variable it is from.
//! So buffer indices become numbers, with the variable's number in the low bits and the array element above them, and
//! an access switches on that number. An access by offset switches on which variable's range the offset lies in.

use tepui_ir::{
    Addressing, Alignment, Builder, Capability, Case, Error, Extent, Flags, GrowthLimit, Inst, Mode, Module,
    Op, Progress, Qualifiers, SideTable, Site, SiteData, Type, Value, Values, Variable,
};
use tepui_lower::block_size;
use tepui_lower::{internal::advance, size_of};

use super::LoweredInsts;

/// The longest array of buffers whose elements are told apart by branching.
const MOST_BRANCHED_ELEMENTS: u32 = 64;

/// The numbers that buffer indices stand for.
#[derive(Default)]
pub(super) struct BufferNumbers {
    numbers: SideTable<Variable, u32>,
    /// How many low bits hold a variable's number, or 0 until they are numbered.
    bits: u32,
}

impl BufferNumbers {
    fn number(&mut self, module: &Module, variable: Variable) -> u32 {
        if self.bits == 0 {
            let mut count = 0u32;
            for (buffer, _) in
                module.variables().filter(|(_, data)| matches!(data.mode, Mode::Ubo | Mode::Ssbo))
            {
                (self.numbers[buffer], count) = (count, count + 1);
            }
            // All ones is no variable's number, so that it can stand for null.
            self.bits = count.max(1).ilog2() + 1;
        }
        self.numbers[variable]
    }

    /// Turns the indices that are still in use into numbers, once no access is left.
    pub(super) fn replace_indices(&mut self, module: &mut Module, indices: &[Inst]) -> Result<(), Error> {
        let is_constant = |module: &Module, inst| module.as_bits(module.operand(inst, 0)).is_some();
        let mut is_used = SideTable::<Value, bool>::new();
        if !indices.iter().all(|&inst| is_constant(module, inst)) {
            for inst in module.all_insts() {
                module.operands(inst).iter().for_each(|&operand| is_used[operand] = true);
            }
        }
        for &inst in indices {
            let (element, is_used) = (module.operand(inst, 0), is_used[module.result(inst)]);
            let Op::ResourceIndex(variable) = module.op(inst) else {
                if is_used {
                    return Err(module.error_at(inst, Error::unsupported("a heap buffer's index as a value")));
                }
                module.remove(inst);
                module.producer(element).into_iter().for_each(|descriptor| module.remove(descriptor));
                continue;
            };
            let number = self.number(module, variable);
            let index = match module.as_bits(element) {
                Some(element) => Some(module.const_u32((element as u32) << self.bits | number)),
                None => is_used.then(|| {
                    let b = &mut Builder::before(module, inst);
                    let element = b.zero_extend(element, Type::U32);
                    let high = b.shl(element, self.bits);
                    b.ior(high, number)
                }),
            };
            module.replace(inst, index.as_slice());
        }
        Ok(())
    }
}

/// Makes all locals one array of bytes, if some access may touch any of them.
pub(super) fn merge_locals(module: &mut Module, lowered: &LoweredInsts) -> Result<(), Error> {
    let site_of = |inst| module.op(inst).site().filter(|&site| module[site].mode == Mode::Function);
    let accesses: Vec<_> =
        lowered.accesses.iter().filter_map(|&(f, inst)| Some((f, inst, site_of(inst)?))).collect();
    let Some(&(function, ..)) = accesses.iter().find(|&&(.., site)| module[site].variables.is_empty()) else {
        return Ok(());
    };
    let size = block_size(module, Mode::Function)?;
    let bytes = module.types_mut().strided_array(Type::U8, Some(size), 1);
    let scratch = module.add_local(function, "scratch", bytes);
    module[scratch].offset = Some(0.into());
    for (_, inst, site) in accesses {
        let (op, mut data) = (module.op(inst), module[site].clone());
        data.variables = vec![scratch];
        data.members.clear();
        let site = module.site(data);
        module.set_op(inst, op.with_site(site));
    }
    Ok(())
}

/// Replaces each access whose variable is not evident with a switch that has one access for each variable. Returns
/// whether it added or removed a lowered instruction.
pub(super) fn branch_on_variable(
    module: &mut Module,
    lowered: &LoweredInsts,
    numbering: &mut BufferNumbers,
) -> Result<Progress, Error> {
    let (mut progress, growth) = (Progress::Unchanged, GrowthLimit::of(module));
    for &(_, inst) in &lowered.accesses {
        let Some(site) = module.op(inst).site() else { continue };
        let site = normalize(module, inst, site);
        let is_single = match module[site].addressing {
            Addressing::Offset => module[site].variables.len() == 1,
            Addressing::Indexed => match module.producing_op(module.operand(inst, 0)) {
                Some(&Op::ResourceIndex(buffer)) if module[buffer].mode != module[site].mode => {
                    let cause = format!("its index names a buffer in {} memory", module[buffer].mode);
                    return Err(module.error_at(inst, Error::invalid(cause)));
                }
                index => matches!(index, Some(Op::ResourceIndex(_) | Op::BufferIndex)),
            },
            _ => true,
        };
        if !is_single {
            let data = module[site].clone();
            let b = &mut Builder::before(module, inst);
            let results = match (data.addressing, &data.variables[..]) {
                (_, []) => Err(Error::unsupported("an access that cannot be traced to a variable")),
                (_, variables) if variables.iter().any(|&variable| b[variable].indirect) => {
                    Err(Error::unsupported("a buffer index that a callback gave, in SPIR-V"))
                }
                (Addressing::Indexed, _) => Ok(by_index(b, inst, &data, numbering)),
                _ => by_range(b, inst, &data),
            };
            let results = growth.check(module).and(results).map_err(|error| module.error_at(inst, error))?;
            module.replace(inst, &results);
            progress = Progress::Changed;
        }
    }
    Ok(progress)
}

/// Undoes the variations that address formats and shaping passes introduce: two-word buffer names, immediates,
/// offsets of other widths, and pointers as data.
#[inline]
fn normalize(module: &mut Module, inst: Inst, mut site: Site) -> Site {
    let (op, addressing, immediate) = (module.op(inst), module[site].addressing, module[site].immediate);
    if addressing == Addressing::Indexed && module.type_of(module.operand(inst, 0)) != Type::U32 {
        let name = module.operand(inst, 0);
        let index = Builder::before(module, inst).part(name, 0);
        module.set_operand(inst, 0, index);
    }
    if let Op::BufferSize(..) = op {
        return site;
    }
    let last = addressing.operand_count() - 1;
    let mut offset = module.operand(inst, last);
    if immediate != 0 {
        offset = advance(&mut Builder::before(module, inst), offset, immediate.into());
        let mut data = module[site].clone();
        data.immediate = 0;
        site = module.site(data);
        module.set_op(inst, op.with_site(site));
    }
    if addressing != Addressing::Global && module.type_of(offset) != Type::U32 {
        let may_pass_4_gib = module[site].mode == Mode::Ssbo && module.has_64_bit_indexing();
        offset = Builder::before(module, inst)
            .zero_extend(offset, if may_pass_4_gib { Type::U64 } else { Type::U32 });
    }
    module.set_operand(inst, last, offset);
    match op {
        Op::LoadAt(..) if module.pointer_of(module.result(inst)).is_some() => load_address(module, inst),
        Op::StoreAt(..) if module.pointer_of(module.operand(inst, last + 1)).is_some() => {
            let (pointer, words) = (module.operand(inst, last + 1), module.types_mut().vector(Type::U32, 2));
            let address = Builder::before(module, inst).typed(Op::PtrToInt, &[pointer], words);
            module.set_operand(inst, last + 1, address);
        }
        _ => {}
    }
    site
}

fn load_address(module: &mut Module, load: Inst) {
    let (pointer, pair) = (module.result(load), module.types_mut().vector(Type::U32, 2));
    let (words, ty, after) = (module.add_result(load, pair), module.type_of(pointer), module.after(load));
    let cast = Builder::new(module, after).typed(Op::DerefCast(Alignment::default()), &[words], ty);
    module.replace_value(pointer, cast);
    module.retain_results(load, |index| index == 1);
}

/// A copy of the access that touches one variable, with another first operand.
fn copy_for(
    b: &mut Builder<'_>,
    inst: Inst,
    data: &SiteData,
    variable: Variable,
    first: Value,
    non_uniform: bool,
) -> Values {
    let mut single = SiteData::new(data.mode, data.addressing, vec![variable]);
    single.members.clone_from(&data.members);
    let site = b.site(single);
    let (mut op, mut operands, mut flags) = (b.op(inst).with_site(site), b.operands(inst), b.flags(inst));
    match op.access() {
        _ if !non_uniform => {}
        Some(access) => op = op.with_access(access.with(Qualifiers::NON_UNIFORM)),
        None => flags |= Flags::NON_UNIFORM,
    }
    operands[0] = first;
    let ty = b.results(inst).first().map(|&result| b.type_of(result));
    let copy = b.inst(op, &operands, ty.as_slice());
    b.set_flags(copy, flags);
    b.results(copy).into()
}

/// Runs the arm whose number the selector has, or else the last.
fn choose(
    b: &mut Builder<'_>,
    selector: Value,
    numbers: &[u32],
    mut arm: impl FnMut(&mut Builder<'_>, usize) -> Values,
) -> Values {
    let [others @ .., _] = numbers else { return Values::new() };
    if others.is_empty() {
        return arm(b, 0);
    }
    let cases = others.iter().map(|&number| Case { values: vec![number.into()], default: false });
    b.switch(selector, cases.chain([Case { values: Vec::new(), default: true }]), |b, _, index| arm(b, index))
}

fn by_index(b: &mut Builder<'_>, inst: Inst, data: &SiteData, numbering: &mut BufferNumbers) -> Values {
    let numbers: Vec<u32> = data.variables.iter().map(|&variable| numbering.number(b, variable)).collect();
    let index = b.operand(inst, 0);
    let selector = if numbers.len() > 1 { b.iand(index, (1u32 << numbering.bits) - 1) } else { index };
    let may_diverge = b.environment().enables(match data.mode {
        Mode::Ubo => Capability::UniformBufferArrayNonUniformIndexing,
        _ => Capability::StorageBufferArrayNonUniformIndexing,
    });
    choose(b, selector, &numbers, |b, position| {
        let variable = data.variables[position];
        let at = |b: &mut Builder<'_>, element: Value, non_uniform: bool| {
            let index = b.value(Op::ResourceIndex(variable), &[element]);
            copy_for(b, inst, data, variable, index, non_uniform)
        };
        let ty = b[variable].ty;
        let count = if b.types().element(ty).is_some() { b.types().part_count(ty) } else { Some(1) };
        let element = if count == Some(1) { index } else { b.ushr(index, numbering.bits) };
        // Constant indices need no capability, however the invocations diverge.
        match count.filter(|&count| count == 1 || (count <= MOST_BRANCHED_ELEMENTS && !may_diverge)) {
            Some(count) => choose(b, element, &Vec::from_iter(0..count), |b, element| {
                let element = b.const_u32(element as u32);
                at(b, element, false)
            }),
            None => at(b, element, may_diverge),
        }
    })
}

fn by_range(b: &mut Builder<'_>, inst: Inst, data: &SiteData) -> Result<Values, Error> {
    let offset = b.operand(inst, 0);
    let mut selector = b.const_u32(data.variables.len() as u32 - 1);
    for (position, &variable) in data.variables.iter().enumerate().rev().skip(1) {
        let (ty, start) = (b[variable].ty, b[variable].offset.unwrap_or(Extent::Fixed(0)));
        let [start, size] = [start, size_of(b, ty)?].map(|extent| b.extent_value(extent));
        let within = if b.as_bits(start) == Some(0) { offset } else { b.isub(offset, start) };
        let is_inside = b.ult(within, size);
        selector = b.select(is_inside, position as u32, selector);
    }
    let numbers = Vec::from_iter(0..data.variables.len() as u32);
    Ok(choose(b, selector, &numbers, |b, position| {
        copy_for(b, inst, data, data.variables[position], offset, false)
    }))
}
