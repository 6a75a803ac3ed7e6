//! Emits one lowered access to a scalar, a vector or a pointer.
//!
//! In a bounded format the access is wrapped in an `if` that checks its address. Through a generic pointer it becomes
//! a chain of `if`s, with one access for each mode that the pointer may be in.

use tepui_ir::{
    Access, Addressing, Alignment, Atomic, AtomicOp, Builder, Error, Flags, Inst, Mode, Modes, Op, Site,
    SiteData, Type, Value, Values,
};

use super::Lowerer;
use super::derefs::pointer_of;
use super::lowered_pointer::LoweredPointer;
use super::points_to::Root;
use crate::Address;
use crate::util::extent::no_layout;
use tepui_ir::analysis::alignment_of;

#[derive(Clone, Copy)]
pub(super) enum AccessKind {
    Load(Access),
    Store(Access),
    Atomic(Atomic),
    /// No access, but a `pointer_at` for an intrinsic. If it points to a three-lane vector in an array, this has the
    /// array's stride, since such a vector may be padded.
    Pointer(Access, Option<u32>),
}

/// An access that is ready to be emitted, once its mode has been chosen.
struct PendingAccess<'r, 'a> {
    lowered: &'r LoweredPointer<'a>,
    address: Address,
    kind: AccessKind,
    result: Option<Type>,
    data: &'r [Value],
}

impl<'a> Lowerer<'a> {
    /// Accesses a `ty`, with a bounds test and a choice of mode where the format asks for them.
    pub(super) fn access(
        &mut self,
        b: &mut Builder<'_>,
        lowered: &LoweredPointer<'a>,
        mut kind: AccessKind,
        ty: Type,
        data: &[Value],
    ) -> Result<Option<Value>, Error> {
        let held_as = self.held_as(b, ty)?;
        let scalar_size = b.types().scalar_size(held_as).unwrap_or(1);
        let result = match kind {
            AccessKind::Store(_) | AccessKind::Atomic(Atomic { op: AtomicOp::Store, .. }) => None,
            AccessKind::Pointer(_, stride) => {
                let modes = lowered.addressed_mode.map_or(lowered.modes, Modes::of);
                let pointer = tepui_ir::Pointer::new(modes, ty).with_stride(stride);
                Some(b.types_mut().intern(tepui_ir::TypeKind::Pointer(pointer)))
            }
            _ => Some(ty),
        };
        // A kernel's structs may be packed. OpenCL leaves an atomic in private memory undefined.
        let is_atomic = matches!(kind, AccessKind::Atomic(_));
        let (natural, modes) = match self.kernel {
            None => (scalar_size, lowered.modes),
            Some(_) if is_atomic && lowered.modes != Modes::FUNCTION => {
                (scalar_size, lowered.modes - Modes::FUNCTION)
            }
            Some(_) => (if is_atomic { scalar_size } else { 1 }, lowered.modes),
        };
        let (AccessKind::Load(access)
        | AccessKind::Store(access)
        | AccessKind::Pointer(access, _)
        | AccessKind::Atomic(Atomic { access, .. })) = &mut kind;
        access.alignment = lowered.alignment.best(Alignment::new(natural, 0));
        access.qualifiers |= lowered.qualifiers;
        let request = PendingAccess { lowered, address: lowered.accessed_address(b), kind, result, data };

        let bytes = scalar_size * b.types().lanes(held_as);
        // How far an intrinsic reaches depends on its operands, so the caller checks that.
        if !lowered.format.is_bounded() || matches!(kind, AccessKind::Pointer(..)) {
            return self.dispatch(b, &request, modes);
        }
        let Some(in_bounds) = lowered.format.in_bounds(b, request.address, bytes) else {
            return Err(cannot_check(lowered));
        };
        let mut outcome = Ok(None);
        let results = b.if_else(
            in_bounds,
            |b| {
                outcome = self.dispatch(b, &request, lowered.modes);
                outcome.iter().flatten().copied().collect::<Values>()
            },
            |b| result.iter().map(|&ty| b.const_zero(ty)).collect::<Values>(),
        );
        outcome.map(|_| results.first().copied())
    }

    /// The type whose bytes are in memory. For a lowered pointer that is its format's.
    fn held_as(&mut self, b: &mut Builder<'_>, ty: Type) -> Result<Type, Error> {
        match b.types().as_pointer(ty).map(|pointer| pointer.modes) {
            Some(modes) if modes.intersects(self.modes) => {
                self.escapes = true;
                Ok(self.formats.of_pointer(modes)?.value_type(b.types_mut()))
            }
            Some(modes) if modes != Modes::GLOBAL => Err(Error::unsupported(format!(
                "a logical {modes} pointer in lowered memory; give {modes} a format too"
            ))),
            _ => Ok(ty),
        }
    }

    /// Tests for one mode after another. The last needs no test, so a pointer of one mode has none.
    fn dispatch(
        &mut self,
        b: &mut Builder<'_>,
        request: &PendingAccess<'_, 'a>,
        modes: Modes,
    ) -> Result<Option<Value>, Error> {
        if let Some(mode) = modes.single() {
            return Ok(self.emit(b, request, mode));
        }
        let format = request.lowered.format;
        let first = modes.modes().next().filter(|_| !matches!(request.kind, AccessKind::Pointer(..)));
        let Some((first, is_first)) =
            first.and_then(|mode| Some((mode, format.is_in_mode(b, request.address, mode)?)))
        else {
            return Err(Error::unsupported(format!(
                "`{}` cannot tell {modes} memory apart here",
                format.name()
            )));
        };
        let branch = b.inst(Op::If, &[is_first], &[]);
        for modes in [first.into(), modes - first.into()] {
            let region = b.add_region(branch);
            b.within(region, |b| {
                self.dispatch(b, request, modes).map(|value| b.break_(branch, value.as_slice()))
            })?;
        }
        Ok(b.results(branch).first().copied())
    }

    fn emit(&mut self, b: &mut Builder<'_>, request: &PendingAccess<'_, 'a>, mode: Mode) -> Option<Value> {
        let site = self.site(b, request.lowered, mode);
        let op = match request.kind {
            AccessKind::Load(access) => Op::LoadAt(site, access),
            AccessKind::Store(access) => Op::StoreAt(site, access),
            AccessKind::Atomic(atomic) => Op::AtomicAt(site, atomic),
            AccessKind::Pointer(access, _) => Op::PointerAt(site, access),
        };
        let mut operands = request.lowered.format.operands(b, request.address, mode);
        request.data.iter().for_each(|&value| operands.push(value));
        let inst = b.inst(op, &operands, request.result.as_slice());
        self.points_to.note(inst, request.lowered.root);
        if self.resources.is_some()
            && !request.lowered.format.is_bounded()
            && self.formats.get(mode).is_some_and(|format| format.is_bounded())
        {
            self.unchecked.push(inst);
        }
        request.result.map(|_| b.result(inst))
    }

    /// The site of an access. Where the variable is not known yet, it lists none until `PointsTo` has run.
    fn site(&mut self, b: &mut Builder<'_>, lowered: &LoweredPointer<'a>, mode: Mode) -> Site {
        let addressing = || lowered.format.addressing(mode).unwrap_or(Addressing::Global);
        match lowered.root {
            Root::Variable(variable) if b[variable].mode == mode && lowered.members.is_some() => {
                let mut site = SiteData::new(mode, addressing(), vec![variable]);
                site.members = lowered.members.unwrap_or_default().to_list(b, b[variable].ty);
                b.site(site)
            }
            Root::Variable(variable) if b[variable].mode == mode => *self.sites[variable]
                .get_or_insert_with(|| b.site(SiteData::new(mode, addressing(), vec![variable]))),
            _ => b.site(SiteData::new(lowered.addressed_mode.unwrap_or(mode), addressing(), Vec::new())),
        }
    }

    /// (buffer size - the array's offset) / stride, or 0 if the buffer ends before the array starts.
    pub(super) fn array_length(&mut self, b: &mut Builder<'_>, inst: Inst) -> Result<Value, Error> {
        let pointer = b.operand(inst, 0);
        let (lowered, array) = (self.resolve(b, pointer)?, pointer_of(b, pointer)?.pointee);
        let stride = b.types().stride(array).ok_or_else(|| no_layout(b, array))?;
        let is_indexed = |&mode: &Mode| lowered.format.addressing(mode) == Some(Addressing::Indexed);
        let (size, offset) = match lowered.modes.single().filter(is_indexed) {
            Some(mode) => {
                // Rounding the size down to what divides both the offset and the stride loses no element.
                let scalar = Alignment::new(first_scalar_size(b, array), 0);
                let granule =
                    lowered.alignment.best(scalar).bytes().min(alignment_of(b, stride).bytes()).min(4);
                let address = lowered.address(b);
                let operands = lowered.format.operands(b, address, mode);
                let (op, ty) =
                    (Op::BufferSize(self.site(b, &lowered, mode), granule), b.type_of(operands[1]));
                let size = b.inst(op, &operands[..1], &[ty]);
                if b.is_non_uniform(inst) {
                    b.set_flags(size, Flags::NON_UNIFORM);
                }
                self.points_to.note(size, lowered.root);
                (b.result(size), operands[1])
            }
            None if b.has_64_bit_indexing() => {
                return Err(Error::unsupported(
                    "an array's length with 64-bit indexing, since a descriptor's size has 32 bits",
                ));
            }
            None => lowered.size_and_offset(b).ok_or_else(|| {
                let name = lowered.format.name();
                Error::unsupported(format!(
                    "an array's length through a `{name}` pointer, which holds no size"
                ))
            })?,
        };
        let bytes = if b.as_bits(offset) == Some(0) {
            size
        } else {
            let end = b.umax(size, offset);
            b.isub(end, offset)
        };
        let (stride, bytes_type) = (b.extent_value(stride), b.type_of(bytes));
        let stride = b.zero_extend(stride, bytes_type);
        let (length, ty) = (b.udiv(bytes, stride), b.type_of(b.result(inst)));
        Ok(b.zero_extend(length, ty))
    }
}

pub(super) fn cannot_check(lowered: &LoweredPointer<'_>) -> Error {
    Error::unsupported(format!("`{}` cannot check the bounds of this access", lowered.format.name()))
}

/// The widest scalar that the type surely starts aligned to.
fn first_scalar_size(b: &Builder<'_>, mut ty: Type) -> u32 {
    while let Some(part) = b.types().part(ty, 0) {
        ty = part;
    }
    b.types().scalar_size(ty).unwrap_or(1)
}
