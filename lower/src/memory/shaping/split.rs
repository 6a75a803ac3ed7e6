//! Splits loads and stores into the sizes and alignments that the hardware has.
//!
//! ```text
//! %x: u8 = load_at offset shared(@s) %at  =>  %word: u32 = load_at offset shared(@s) (iand %at, -4)
//!                                             %shift = shl (iand %at, 3), 3
//!                                             %x: u8 = uconvert (ushr %word, %shift)
//! ```
//!
//! The policy is asked for the next piece of an access until no bytes are left. A piece that is smaller than the
//! hardware allows is taken from the aligned word around it, as above. Storing such a piece clears and sets its bits
//! with two atomics, so that the rest of the word, which another invocation may own, is never written back. Local and
//! private memory needs no atomics.

use tepui_ir::{
    Access, Alignment, Atomic, AtomicOp, Builder, Error, Inst, MemoryModel, Mode, Module, Op, Progress,
    Qualifiers, Scope, Semantics, Site, Type, Value, Values,
};

use super::LoadOrStore;
use super::bytes::Bytes;

/// A load or a store, or what is left of one, as a policy is asked about it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct AccessRequest {
    /// Its site, which lists the variables that it may touch.
    pub site: Site,
    /// The memory that it is in.
    pub mode: Mode,
    /// Whether it is a store.
    pub is_store: bool,
    /// The type of its scalars. A device address counts as two `u32`s.
    pub scalar: Type,
    /// How many bytes it covers.
    pub bytes: u32,
    /// What is known of its first byte's address.
    pub alignment: Alignment,
}

/// An access that the hardware has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AccessShape {
    /// The type of its scalars, which are integers or floats.
    pub scalar: Type,
    /// The most scalars that it moves at once.
    pub lanes: u32,
}

impl AccessShape {
    /// An access of up to `lanes` such scalars.
    pub fn new(scalar: Type, lanes: u32) -> Self {
        Self { scalar, lanes }
    }
}

/// Splits each lowered load and store into accesses of the shapes that `policy` gives. Atomics stay whole.
///
/// A shape's scalar may be wider than the bytes that are left, or than their alignment, only if it is `u32`.
/// The words that are then accessed lie within a buffer if its size is a multiple of 4. Variables that
/// [`assign_layout`](crate::assign_layout) places own their words.
///
/// # Errors
///
/// If the policy gives a shape that breaks this rule.
pub fn split_accesses(
    module: &mut Module,
    policy: impl Fn(&Module, &AccessRequest) -> AccessShape,
) -> Result<Progress, Error> {
    super::require_addresses(module)?;
    let mut progress = Progress::Unchanged;
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        if let Some(transfer) = LoadOrStore::of(module, inst) {
            progress |=
                split(module, inst, &transfer, &policy).map_err(|error| module.error_at(inst, error))?;
        }
    }
    Ok(progress)
}

fn split(
    module: &mut Module,
    inst: Inst,
    transfer: &LoadOrStore,
    policy: &dyn Fn(&Module, &AccessRequest) -> AccessShape,
) -> Result<Progress, Error> {
    let is_address = module.types().as_pointer(transfer.ty).is_some();
    let ty = if is_address { module.types_mut().vector(Type::U32, 2) } else { transfer.ty };
    let size = module.types().packed_size(ty);
    let mut request = AccessRequest {
        site: transfer.site,
        mode: module[transfer.site].mode,
        is_store: transfer.stored.is_some(),
        scalar: module.types().scalar(ty),
        bytes: size,
        alignment: transfer.access.alignment,
    };
    let mut piece = next_piece(module, &request, policy)?;
    if piece == Some(ty) {
        return Ok(Progress::Unchanged);
    }
    let (b, mut bytes) = (&mut Builder::before(module, inst), Bytes::default());
    if let Some(value) = transfer.stored {
        bytes.push(if is_address { b.typed(Op::PtrToInt, &[value], ty) } else { value }, size);
    }
    loop {
        let (at, access) = (size - request.bytes, transfer.access.aligned(request.alignment));

        let moved = match piece {
            Some(piece) => move_piece(b, transfer, access, at, piece, &mut bytes),
            None => move_within_word(b, transfer, access, at, request.bytes, &mut bytes),
        };
        (request.bytes, request.alignment) = (request.bytes - moved, request.alignment.plus(moved.into()));
        if request.bytes == 0 {
            break;
        }
        piece = next_piece(b, &request, policy)?;
    }
    let loaded = transfer.stored.is_none().then(|| {
        let value = bytes.read(b, 0, ty);
        if is_address { b.typed(Op::DerefCast(Alignment::default()), &[value], transfer.ty) } else { value }
    });
    b.replace(inst, loaded.as_slice());
    Ok(Progress::Changed)
}

/// The type of the next access, or `None` for a part of a word.
fn next_piece(
    module: &mut Module,
    request: &AccessRequest,
    policy: &dyn Fn(&Module, &AccessRequest) -> AccessShape,
) -> Result<Option<Type>, Error> {
    let AccessShape { scalar, lanes } = policy(module, request);
    let (types, room) = (module.types(), request.bytes.min(request.alignment.bytes()));
    let size =
        types.scalar_size(scalar).filter(|_| types.is_scalar(scalar) && !types.is_bool(scalar) && lanes > 0);
    match size {
        Some(size) if size <= room => {
            Ok(Some(module.types_mut().scalar_or_vector(scalar, lanes.min(request.bytes / size))))
        }
        Some(_) if scalar == Type::U32 => Ok(None),
        _ => Err(Error::invalid(format!(
            "the policy chose {lanes} of {} for {} bytes that are aligned to {}",
            types.display(scalar),
            request.bytes,
            request.alignment.bytes()
        ))),
    }
}

fn move_piece(
    b: &mut Builder<'_>,
    transfer: &LoadOrStore,
    access: Access,
    at: u32,
    ty: Type,
    bytes: &mut Bytes,
) -> u32 {
    let (mut operands, size) = (transfer.address_at(b, at.into()), b.types().packed_size(ty));
    if transfer.stored.is_some() {
        operands.push(bytes.read(b, at, ty));
        b.inst(Op::StoreAt(transfer.site, access), &operands, &[]);
    } else {
        bytes.push(b.typed(Op::LoadAt(transfer.site, access), &operands, ty), size);
    }
    size
}

/// Moves as many of the `left` bytes as are sure to lie in one word, and says how many that is.
fn move_within_word(
    b: &mut Builder<'_>,
    transfer: &LoadOrStore,
    access: Access,
    at: u32,
    left: u32,
    bytes: &mut Bytes,
) -> u32 {
    let alignment = access.alignment;
    let (site, address, shift, size) = if alignment.multiple() >= 4 {
        let byte = alignment.offset() % 4;
        (
            transfer.site,
            transfer.address_at(b, i64::from(at) - i64::from(byte)),
            b.const_u32(8 * byte),
            left.min(4 - byte),
        )
    } else {
        let (site, address, shift) = word_around(b, transfer, at);
        (site, address, shift, left.min(alignment.bytes()))
    };
    let mut access = access.aligned(Alignment::new(alignment.multiple().max(4), alignment.offset() & !3));
    // The word holds more than the member that was asked for, and a store reads the rest of it.
    access.qualifiers -= Qualifiers::NON_READABLE;
    let mut data = b[site].clone();
    data.members.clear();
    let site = b.site(data);
    let is_shifted = b.as_bits(shift) != Some(0);
    if transfer.stored.is_none() {
        let word = b.typed(Op::LoadAt(site, access), &address, Type::U32);
        bytes.push(if is_shifted { b.ushr(word, shift) } else { word }, size);
        return size;
    }
    let (field, mask) = (bytes.word(b, at, size), b.const_u32((1 << (8 * size)) - 1));
    let field = b.iand(field, mask);
    let [field, mask] = [field, mask].map(|bits| if is_shifted { b.shl(bits, shift) } else { bits });
    let others = b.inot(mask);
    let with = |value| address.iter().copied().chain([value]).collect::<Values>();
    let mode = b[site].mode;
    if matches!(mode, Mode::Function | Mode::Private) {
        let old = b.typed(Op::LoadAt(site, access), &address, Type::U32);
        let kept = b.iand(old, others);
        let new = b.ior(kept, field);
        b.inst(Op::StoreAt(site, access), &with(new), &[]);
        return size;
    }
    let scope = match (mode, b.environment().memory_model) {
        (Mode::Shared, _) => Scope::Workgroup,
        (_, MemoryModel::Vulkan) => Scope::QueueFamily,
        _ => Scope::Device,
    };
    for (op, bits) in [(AtomicOp::IAnd, others), (AtomicOp::IOr, field)] {
        let mut atomic = Atomic::new(op, scope, Semantics::empty());
        // An atomic is made available by itself.
        atomic.access =
            Access::default().aligned(access.alignment).with(access.qualifiers - Qualifiers::MAKE_AVAILABLE);
        atomic.access.tags = access.tags;
        b.typed(Op::AtomicAt(site, atomic), &with(bits), Type::U32);
    }
    size
}

/// The site and address of the aligned word that holds the byte at `at`, and that byte's first bit in it.
fn word_around(b: &mut Builder<'_>, transfer: &LoadOrStore, at: u32) -> (Site, Values, Value) {
    let mut data = b[transfer.site].clone();
    let mut address = transfer.address_at(b, i64::from(at) + i64::from(std::mem::take(&mut data.immediate)));
    let offset = &mut address[LoadOrStore::moving_operand(data.addressing)];
    let is_pair = b.types().is_vector(b.type_of(*offset));
    let low = if is_pair { b.part(*offset, 0) } else { *offset };
    let aligned = b.iand(low, -4);
    *offset = if is_pair { b.with_part(*offset, 0, aligned) } else { aligned };
    let low = b.zero_extend(low, Type::U32);
    let byte = b.iand(low, 3);
    (b.site(data), address, b.shl(byte, 3))
}
