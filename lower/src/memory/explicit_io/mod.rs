//! Lowers derefs to address arithmetic.
//!
//! ```text
//! %data = deref.var @data         =>  %buffer = resource_index @data, 0
//! %items = deref.struct %data, 0      %offset = imul %i, 8
//! %item = deref.array %items, %i      %value = load_at indexed ssbo(@data) %buffer, %offset [align(8)]
//! %value = load %item
//! ```
//!
//! One walk in program order gives each deref of a chosen mode a [`LoweredPointer`]: its address in parts, a constant
//! that has not been added yet, and what is known of its alignment. Loads, stores and copies through it are split
//! into scalars and vectors ([`aggregate`]), and each of those becomes one access at an address ([`access`]). An
//! address is packed into one value only where its pointer *escapes*: into an exit, a select, a call or memory
//! ([`escape`]). If any pointer does, the pointer types are then replaced by the formats' value types, and a
//! points-to analysis finds the variables that each access through an escaped pointer may touch ([`points_to`]).

mod access;
mod aggregate;
mod array_lengths;
mod derefs;
mod entry_points;
mod escape;
mod initializers;
mod kernel;
mod long_values;
mod lowered_pointer;
pub(crate) mod members;
mod non_semantic;
mod points_to;
mod push_constants;
mod raw_chain;
mod sized_copy;

use rustc_hash::FxHashMap;
use tepui_ir::{
    Access, AluOp, Builder, Error, Extent, Function, GrowthLimit, Inst, Mode, Modes, Module, Op, Progress,
    SideTable, Site, Type, Value, Variable,
};

use self::access::AccessKind;
use self::aggregate::CopyEnd;
use self::derefs::Pointee;
use self::kernel::KernelFacts;
use self::lowered_pointer::LoweredPointer;
use self::points_to::PointsTo;
pub(crate) use self::raw_chain::is_raw_chain;
use crate::memory::address::KERNEL_MODES;
use crate::util::extent::variables_of;
use crate::{AddressFormats, Resources, expand_wildcard_copies};

/// Replaces derefs in the chosen modes with loads and stores at computed addresses.
///
/// Needs explicit layout on those modes; see [`assign_layout`](crate::assign_layout). Buffers are named by
/// `resource_index`, so for a global format on `ubo` or `ssbo` use [`lower_explicit_io_with`].
///
/// A kernel's `global`, `shared`, `function` and `constant` modes are lowered together, if any of them has a format.
///
/// # Errors
///
/// If a block does not fit its format, or a pointer goes where an address cannot: to an unknown intrinsic,
/// say. The module is then left half lowered.
pub fn lower_explicit_io(module: &mut Module, formats: &AddressFormats) -> Result<Progress, Error> {
    lower(module, formats, None)
}

/// As [`lower_explicit_io`], with buffers found in the caller's own descriptor layout.
///
/// The buffer variables that `resources` covers become [indirect](tepui_ir::VariableData::indirect). They stay in the
/// module, so that sites still say which buffer an access is to, and what that may alias.
pub fn lower_explicit_io_with(
    module: &mut Module,
    formats: &AddressFormats,
    resources: &dyn Resources,
) -> Result<Progress, Error> {
    lower(module, formats, Some(resources))
}

fn lower(
    module: &mut Module,
    formats: &AddressFormats,
    resources: Option<&dyn Resources>,
) -> Result<Progress, Error> {
    module.require_whole_program()?;
    let completed = module.is_kernel().then(|| formats.completed_for_kernel(module)).transpose()?;
    let formats = completed.as_ref().unwrap_or(formats);
    let modes = formats.modes() - module.properties().lowered;
    if modes.is_empty() {
        return Ok(Progress::Unchanged);
    }
    module.properties().require_layout(modes)?;
    check_capacity(module, formats, modes)?;
    check_wide_indexing(module, formats, modes)?;
    module.infer_flags();
    if let Some(resources) = resources {
        array_lengths::list_measured_buffers(module, modes, resources)?;
    }
    let is_kernel = module.is_kernel() && modes.intersects(KERNEL_MODES);
    let kernel = is_kernel.then(|| KernelFacts::prepare(module)).transpose()?;
    let formats = &if is_kernel { formats.with_kernel_pointers(module)? } else { formats.fitted_to(module) };
    expand_wildcard_copies(module)?;
    let growth = GrowthLimit::of(module);
    if modes.has(Mode::Private) {
        initializers::store_initializers(module, growth)?;
    }
    if (modes | module.properties().laid_out).has(Mode::Function) || modes == Modes::PRIVATE {
        long_values::copy_in_memory(module, modes)?;
    }
    let mut lowerer = Lowerer {
        formats,
        resources,
        modes,
        function: Function::default(),
        targets: Vec::with_capacity(32),
        target_of: SideTable::new(),
        derefs: Vec::with_capacity(32),
        sites: SideTable::new(),
        mixed: members::MixedVariables::default(),
        read_early: FxHashMap::default(),
        escapes: false,
        placeholders: Vec::new(),
        kept_pointers: Vec::new(),
        points_to: PointsTo::default(),
        unchecked: Vec::new(),
        conditions: Vec::new(),
        growth,
        dropped: SideTable::new(),
        kernel,
    };
    lowerer.drop_references(module);
    if is_kernel {
        lowerer.lower_module_level(module)?;
    }
    for function in module.functions() {
        lowerer.lower_function(module, function)?;
    }
    lowerer.finish(module)?;
    if is_kernel {
        kernel::finish_variables(module)?;
    }
    module.properties_mut().lowered |= modes;
    Ok(Progress::Changed)
}

fn check_capacity(module: &Module, formats: &AddressFormats, modes: Modes) -> Result<(), Error> {
    let locals = if modes.has(Mode::Function) { variables_of(module, Mode::Function) } else { Vec::new() };
    let variables =
        module.variables().map(|(_, data)| data).chain(locals.iter().map(|&local| &module[local]));
    for data in variables.filter(|data| modes.has(data.mode) && data.ty != Type::VOID) {
        let (types, Some(format)) = (module.types(), formats.get(data.mode)) else { continue };
        let (size, start) = match data.mode {
            Mode::Ubo | Mode::Ssbo => (types.size(types.without_arrays(data.ty)), Some(0)),
            _ => (types.size(data.ty), data.offset.map_or(Some(0), Extent::fixed)),
        };
        let most = format.capacity();
        let cause = match size.zip(start).map(|(size, start)| size.saturating_add(start.into())) {
            Some(end) if end > most => format!("a block of {end} bytes, where at most {most} fit"),
            None if most < u32::MAX.into() => {
                format!("a block whose size is yet to be specialized, where at most {most} bytes fit")
            }
            _ => continue,
        };
        return Err(Error::unsupported(cause).at(format!(
            "{} memory in the format `{}`",
            data.mode,
            format.name()
        )));
    }
    Ok(())
}

/// With 64-bit indexing a storage buffer may pass 4 GiB, whatever its type says.
fn check_wide_indexing(module: &Module, formats: &AddressFormats, modes: Modes) -> Result<(), Error> {
    let too_narrow =
        |mode| formats.get(mode).filter(|format| modes.has(mode) && format.capacity() <= u32::MAX.into());
    match too_narrow(Mode::Ssbo).or(too_narrow(Mode::Global)).filter(|_| module.has_64_bit_indexing()) {
        Some(format) => Err(Error::unsupported(format!(
            "64-bit indexing in `{}`, whose offsets have 32 bits; use `index-offset64` or `global64`",
            format.name()
        ))),
        None => Ok(()),
    }
}

fn lowered_twice() -> Error {
    Error::unsupported("lowering memory again where an earlier lowering left a pointer for an intrinsic")
}

struct Lowerer<'a> {
    formats: &'a AddressFormats,
    resources: Option<&'a dyn Resources>,
    modes: Modes,
    function: Function,
    targets: Vec<Pointee<'a>>,
    /// One more than the index in `targets`, for each pointer that has one.
    target_of: SideTable<Value, u32>,
    /// The derefs that have been lowered. They stay until the end, for their types.
    derefs: Vec<Inst>,
    sites: SideTable<Variable, Option<Site>>,
    mixed: members::MixedVariables,
    /// The buffers, by array element, whose descriptors have been read at the start of a function.
    read_early: FxHashMap<(Function, Variable, Value), LoweredPointer<'a>>,
    /// Whether a pointer of a chosen mode is held in a value or a variable.
    escapes: bool,
    /// Temporary casts from an escaped pointer to its format's value type. They are removed once the pointer has that
    /// type itself.
    placeholders: Vec<Inst>,
    /// Values that intrinsics take or give as pointers, and which so keep their types.
    kept_pointers: Vec<(Value, Type)>,
    points_to: PointsTo,
    /// Accesses that a bounded format cannot check, since their buffers stay bound by descriptor.
    unchecked: Vec<Inst>,
    /// The intrinsics that reach memory in a bounded format, and what must hold for each to stay within it.
    conditions: Vec<(Inst, Value)>,
    growth: GrowthLimit,
    /// The undefined values that replace the results of dropped non-semantic instructions.
    dropped: SideTable<Value, bool>,
    /// Is there while the memory of OpenCL kernels is being lowered.
    kernel: Option<KernelFacts>,
}

impl<'a> Lowerer<'a> {
    fn lower_function(&mut self, module: &mut Module, function: Function) -> Result<(), Error> {
        self.function = function;
        let data = &module[function];
        let parameters = module.parameters(data.body()).iter().map(|&parameter| module.type_of(parameter));
        let locals = data.locals().iter().map(|&local| module[local].ty);
        self.escapes |=
            parameters.chain(locals).chain([data.return_type]).any(|ty| self.holds_pointer(module, ty));

        let mut walk = module.walk_region(data.body());
        // The walk starts after the code that this adds.
        if self.kernel.is_some() {
            self.lower_parameters(module)?;
        }
        while let Some(inst) = walk.next(module) {
            self.lower_inst(module, inst).map_err(|error| module.error_at(inst, error))?;
        }
        Ok(())
    }

    #[inline]
    fn holds_pointer(&self, module: &Module, ty: Type) -> bool {
        module.types().held_pointers(ty).intersects(self.modes)
    }

    #[inline]
    fn is_chosen(&self, module: &Module, pointer: Value) -> bool {
        module.modes_of(pointer).intersects(self.modes)
    }

    #[inline]
    fn lower_inst(&mut self, module: &mut Module, inst: Inst) -> Result<(), Error> {
        let op = module.op(inst);
        match op {
            Op::Alu(alu) if alu != AluOp::Select => Ok(()),
            Op::Extract(_) | Op::Shuffle(_) | Op::Image(_) => Ok(()),
            _ if op.is_deref() => {
                let leaves =
                    matches!(op, Op::DerefCast(_)) && self.is_chosen(module, module.operand(inst, 0));
                if leaves || self.is_chosen(module, module.result(inst)) {
                    self.lower_deref(&mut Builder::before(module, inst), inst)?;
                }
                Ok(())
            }
            Op::Intrinsic(intrinsic) if self.drop_non_semantic(module, inst, intrinsic) => Ok(()),
            Op::Intrinsic(_) if is_raw_chain(module, inst) && self.is_chosen(module, module.result(inst)) => {
                self.lower_raw_chain(&mut Builder::before(module, inst), inst)
            }
            Op::Intrinsic(_) if self.is_sized_copy(module, inst) => {
                self.lower_sized_copy(&mut Builder::before(module, inst), inst)
            }
            Op::Intrinsic(_) if self.kernel.is_some() && self.lower_mode_query(module, inst)? => Ok(()),
            Op::Intrinsic(intrinsic) => self.lower_intrinsic(module, inst, intrinsic),
            Op::Load(_) | Op::Store(_) | Op::Atomic(_) | Op::Copy(..) | Op::ArrayLength => {
                let other = matches!(op, Op::Copy(..)) && self.is_chosen(module, module.operand(inst, 1));
                if let Op::Store(_) = op {
                    self.pack_operands(module, inst, 1)?;
                }
                if other || self.is_chosen(module, module.operand(inst, 0)) {
                    self.lower_use(&mut Builder::before(module, inst), inst)?;
                }
                Ok(())
            }
            Op::PtrEqual | Op::PtrDiff | Op::PtrToInt => {
                if module.operands(inst).iter().any(|&pointer| self.is_chosen(module, pointer)) {
                    self.lower_use(&mut Builder::before(module, inst), inst)?;
                }
                Ok(())
            }
            Op::PointerAt(..) if self.is_chosen(module, module.result(inst)) => Err(lowered_twice()),
            Op::BufferIndex if self.is_chosen(module, module.operand(inst, 0)) => Err(lowered_twice()),
            Op::LoadAt(..) => {
                self.escapes |= self.is_chosen(module, module.result(inst));
                Ok(())
            }
            _ => self.pack_operands(module, inst, 0),
        }
    }

    /// Lowers an instruction that goes through a pointer, or computes with its address.
    fn lower_use(&mut self, b: &mut Builder<'_>, inst: Inst) -> Result<(), Error> {
        let operands = b.operands(inst);
        let result = match b.op(inst) {
            Op::Load(access) => match self.load_picked(b, operands[0], access)? {
                Some(picked) => Some(picked),
                None => {
                    let (lowered, ty) = self.accessed(b, operands[0], access)?;
                    Some(self.load_whole(b, &lowered, ty, access)?)
                }
            },
            Op::Store(access) => {
                let (lowered, ty) = self.accessed(b, operands[0], access)?;
                self.store_whole(b, &lowered, ty, operands[1], access)?;
                None
            }
            Op::Copy(to, from) => {
                let target = self.end(b, operands[0], to)?;
                if let Some(picked) = self.load_picked(b, operands[1], from)? {
                    self.store_to(b, &target, picked)?;
                } else {
                    let source = self.end(b, operands[1], from)?;
                    self.copy(b, &target, &source)?;
                }
                None
            }
            Op::Atomic(atomic) => {
                let (lowered, ty) = self.accessed(b, operands[0], atomic.access)?;
                self.access(b, &lowered, AccessKind::Atomic(atomic), ty, &operands[1..])?
            }
            Op::ArrayLength => Some(self.array_length(b, inst)?),
            _ => Some(self.compute_with_addresses(b, inst)?),
        };
        if let Some(value) = result {
            let is_one_access = matches!(b.producing_op(value), Some(Op::LoadAt(..) | Op::AtomicAt(..)));
            if is_one_access && !b.flags(inst).is_empty() {
                let flags = b.flags(inst);
                b.set_value_flags(value, flags);
            }

            let old = b.result(inst);
            b.replace_value(old, value);
        }
        b.remove(inst);
        Ok(())
    }

    fn finish(mut self, module: &mut Module) -> Result<(), Error> {
        self.derefs.iter().for_each(|&deref| module.remove(deref));
        crate::memory::robust::guard_each(module, &self.unchecked, &self.conditions)?;
        self.escapes |= module.variables().any(|(_, data)| self.holds_pointer(module, data.ty));
        if self.escapes {
            self.points_to.resolve(module);
            self.swap_pointer_types(module)?;
            entry_points::restrict_sites(module, &self.points_to.mentions, self.modes)?;
        }
        if let Some(resources) = self.resources {
            let buffers = (self.modes & (Modes::UBO | Modes::SSBO)).modes();
            for variable in Vec::from_iter(buffers.flat_map(|mode| variables_of(module, mode))) {
                module[variable].indirect = resources.covers(module, variable);
            }
        }

        Ok(())
    }

    fn end(&mut self, b: &mut Builder<'_>, pointer: Value, access: Access) -> Result<CopyEnd<'a>, Error> {
        if !self.is_chosen(b, pointer) {
            return Ok(CopyEnd::Deref(pointer, access));
        }
        self.accessed(b, pointer, access).map(|(lowered, ty)| CopyEnd::Lowered(lowered, ty, access))
    }
}
