//! The parts of a load, a store or an atomic, whether or not it has been lowered.

use crate::{Access, Addressing, AluOp, Inst, Module, Op, Site, Type, Value};

/// A load, a store or an atomic, taken apart.
///
/// | Access | `base` | `offset` |
/// |---|---|---|
/// | Through a deref | The pointer | None |
/// | [`Addressing::Offset`] | None | The offset into the mode's block |
/// | [`Addressing::Indexed`] | The buffer's index | The offset into that buffer |
/// | [`Addressing::Global`] | None | The device address |
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MemoryAccess {
    /// Its qualifiers and alignment.
    pub access: Access,
    /// Its site, if it has been lowered. The site's immediate is added to the offset.
    pub site: Option<Site>,
    /// The operand that names the memory.
    pub base: Option<Value>,
    /// The operand that counts bytes.
    pub offset: Option<Value>,
    /// The value that it stores, or an atomic's first operand after the address.
    pub data: Option<Value>,
    /// The type that it moves.
    pub ty: Type,
}

impl MemoryAccess {
    /// The parts of an instruction. `None` if it is no load, store or atomic.
    ///
    /// ```
    /// # use tepui_ir::{Module, Type, analysis::MemoryAccess};
    /// let module = Module::parse("tepui 1 lowered shared fn @f() { store_at offset shared 16, 1.0 }")?;
    /// let store = module.all_insts().find_map(|inst| MemoryAccess::of(&module, inst)).unwrap();
    /// assert_eq!((store.base, module.as_bits(store.offset.unwrap()), store.ty), (None, Some(16), Type::F32));
    /// # Ok::<(), tepui_ir::ParseError>(())
    /// ```
    #[inline(always)]
    pub fn of(module: &Module, inst: Inst) -> Option<Self> {
        let view = module.view(inst);
        let (site, access) = match *view.op() {
            Op::Load(access) | Op::Store(access) => (None, access),
            Op::LoadAt(site, access) | Op::StoreAt(site, access) => (Some(site), access),
            Op::Atomic(atomic) => (None, atomic.access),
            Op::AtomicAt(site, atomic) => (Some(site), atomic.access),
            _ => return None,
        };
        let first = Some(view.operand(0));
        let (base, offset, count) = match site.map(|site| module[site].addressing) {
            None => (first, None, 1),
            Some(Addressing::Indexed) => (first, Some(view.operand(1)), 2),
            Some(_) => (None, first, 1),
        };
        let data = (count < view.operand_count()).then(|| view.operand(count));
        let ty = data.map_or_else(|| view.result_type(), |data| module.type_of(data));
        Some(Self { access, site, base, offset, data, ty })
    }
}

/// An integer as a computed part, if it has one, plus a constant. The sum wraps at the integer's width.
#[inline]
pub fn split_constant(module: &Module, value: Value) -> (Option<Value>, i64) {
    const MOST_ADDITIONS: usize = 8;
    let (mut base, mut constant) = (value, 0i64);
    for _ in 0..MOST_ADDITIONS {
        if let Some(last) = module.as_signed(base) {
            return (None, constant.wrapping_add(last));
        }
        let peel = |rest, term| Some((rest, module.as_signed(term)?));
        let terms =
            module.match_alu(base, AluOp::IAdd).filter(|_| module.types().is_scalar(module.type_of(base)));
        let Some((rest, term)) = terms.and_then(|[a, b]| peel(a, b).or_else(|| peel(b, a))) else { break };
        (base, constant) = (rest, constant.wrapping_add(term));
    }
    (Some(base), constant)
}
