//! Replaces derefs of images, samplers and other handles with the numbers that a driver knows them by.
//!
//! ```text
//! %textures = deref.var @textures       =>  %number = iadd %i, 8
//! %pointer = deref.array %textures, %i      %image = handle_at @textures, %number
//! %image = load %pointer
//! ```
//!
//! For each load, the array indices on the way to the handle are flattened into one element number. The driver's
//! callback turns that into its own number; above, the binding starts at 8. A combined image and sampler is built
//! from two handles, and an array of handles from its elements.

use std::collections::BTreeMap;

use tepui_ir::{
    Binding, Builder, Error, Flags, Inst, Mode, Modes, Module, Op, Progress, Qualifiers, Type, TypeKind,
    Value, Variable,
};

use crate::util::chain::{Chain, mark_lowered, part_count, replace_accesses};

/// What a handle stands for. A combined image and sampler is asked for as its two halves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum HandleKind {
    /// An image or a texel buffer.
    Image,
    /// A sampler.
    Sampler,
    /// A type from an extension, such as an acceleration structure.
    Opaque,
}

/// A descriptor whose number [`lower_handles`] asks the driver for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct HandleRequest {
    /// Its variable, which has the binding.
    pub variable: Variable,
    /// Its `u32` index in the binding: 0 outside arrays, and counted through all dimensions of one.
    pub element: Value,
    /// What is wanted of it.
    pub kind: HandleKind,
    /// Whether `element` may differ between invocations.
    pub non_uniform: bool,
}

/// Replaces each load of a handle with a `handle_at` of the integer, or vector of them, that `name` builds.
///
/// That may be an index into a binding table, or a bindless handle loaded from a descriptor buffer. A `texel_pointer`
/// takes such a handle in place of its pointer. The variables stay.
///
/// ```
/// # use tepui_ir::Module;
/// # let mut module = Module::new();
/// tepui_lower::lower_handles(&mut module, |b, request| {
///     let binding = b[request.variable].binding.map_or(0, |at| 64 * at.set + at.binding);
///     Ok(b.iadd(request.element, 16 * binding))
/// })?;
/// # Ok::<(), tepui_ir::Error>(())
/// ```
///
/// # Errors
///
/// If a pointer to a handle is passed to a function or an intrinsic, as that of a descriptor heap is.
pub fn lower_handles(
    module: &mut Module,
    mut name: impl FnMut(&mut Builder<'_>, HandleRequest) -> Result<Value, Error>,
) -> Result<Progress, Error> {
    module.require_whole_program()?;
    if module.properties().lowered.has(Mode::Uniform) {
        return Ok(Progress::Unchanged);
    }
    module.infer_flags();
    module.mark_non_uniform_operands();
    replace_accesses(
        module,
        |module, variable| module[variable].mode == Mode::Uniform,
        |b, inst, chain| {
            let (Op::Load(_) | Op::TexelPointer) = b.op(inst) else { return Ok(None) };
            let (request, ty) = locate(b, inst, chain)?;
            descriptors_in(b, ty)?;
            let handle = handle(b, &mut name, request, ty)?;
            if b.op(inst) != Op::TexelPointer {
                return Ok(Some(handle.into()));
            }
            let (mut operands, ty, flags) = (b.operands(inst), b.type_of(b.result(inst)), b.flags(inst));
            operands[0] = handle;
            b.use_flags(flags);
            Ok(Some(b.typed(Op::TexelPointer, &operands, ty).into()))
        },
    )?;
    mark_lowered(module, Modes::UNIFORM)?;
    Ok(Progress::Changed)
}

/// How many descriptors a type holds, which must be a number.
fn descriptors_in(module: &Module, mut ty: Type) -> Result<u32, Error> {
    let mut count = 1u64;
    while let TypeKind::Array { element, .. } = module.types().kind(ty) {
        (count, ty) = (count * u64::from(part_count(module, ty)?), element);
        if count > crate::util::chain::MOST_PARTS.into() {
            return Err(Error::unsupported(format!("taking an array of {count} descriptors apart")));
        }
    }
    Ok(count as u32)
}

/// The first descriptor that an access reaches, and the type there.
pub(crate) fn locate(
    b: &mut Builder<'_>,
    access: Inst,
    chain: &Chain,
) -> Result<(HandleRequest, Type), Error> {
    let (mut ty, mut element) = (b[chain.variable].ty, None);
    for &step in &chain.steps {
        let TypeKind::Array { element: inner, .. } = b.types().kind(ty) else {
            return Err(Error::unsupported("a handle within a struct"));
        };
        let (stride, index) = (descriptors_in(b, inner)?, step.as_u32(b));
        let distance = if stride == 1 { index } else { b.imul(index, stride) };
        (ty, element) = (inner, Some(element.map_or(distance, |outer| b.iadd(outer, distance))));
    }
    let non_uniform = chain.is_non_uniform
        || b.flags(access).contains(Flags::NON_UNIFORM)
        || b.op(access).access().is_some_and(|access| access.qualifiers.contains(Qualifiers::NON_UNIFORM));
    let element = element.unwrap_or_else(|| b.const_u32(0));
    Ok((HandleRequest { variable: chain.variable, element, kind: HandleKind::Opaque, non_uniform }, ty))
}

fn handle(
    b: &mut Builder<'_>,
    name: &mut impl FnMut(&mut Builder<'_>, HandleRequest) -> Result<Value, Error>,
    request: HandleRequest,
    ty: Type,
) -> Result<Value, Error> {
    let (op, operands) = match b.types().kind(ty) {
        TypeKind::Array { element: inner, .. } => {
            let (stride, mut parts) = (descriptors_in(b, inner)?, Vec::new());
            for index in 0..part_count(b, ty)? {
                let element = b.iadd(request.element, index * stride);
                parts.push(handle(b, name, HandleRequest { element, ..request }, inner)?);
            }
            (Op::Construct, parts)
        }
        TypeKind::SampledImage(image) => {
            let sampler = b.types_mut().intern(TypeKind::Sampler { comparison: false });
            (Op::SampledImage, vec![handle(b, name, request, image)?, handle(b, name, request, sampler)?])
        }
        _ => {
            let &[kind] = kinds_of(b, ty) else {
                return Err(Error::unsupported(format!("a descriptor of {}", b.types().display(ty))));
            };
            (Op::HandleAt(request.variable), vec![name(b, HandleRequest { kind, ..request })?])
        }
    };
    let inst = b.inst(op, &operands, &[ty]);
    b.set_flags(inst, if request.non_uniform { Flags::NON_UNIFORM } else { Flags::empty() });
    b.validate_inst(inst)?;
    Ok(b.result(inst))
}

fn kinds_of(module: &Module, ty: Type) -> &'static [HandleKind] {
    match module.types().kind(ty) {
        TypeKind::Image(_) => &[HandleKind::Image],
        TypeKind::Sampler { .. } => &[HandleKind::Sampler],
        TypeKind::SampledImage(_) => &[HandleKind::Image, HandleKind::Sampler],
        TypeKind::Opaque { .. } => &[HandleKind::Opaque],
        _ => &[],
    }
}

/// A numbering of descriptors for hardware with binding tables: from 0 for each kind, in the order of set, binding
/// and element.
///
/// ```
/// # let mut module = tepui_ir::Module::new();
/// let table = tepui_lower::HandleTable::new(&module)?;
/// tepui_lower::lower_handles(&mut module, |b, request| table.index(b, request))?;
/// # Ok::<(), tepui_ir::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct HandleTable(BTreeMap<(HandleKind, Binding), u32>);

impl HandleTable {
    /// Numbers the handles that the module declares.
    ///
    /// # Errors
    ///
    /// If an array whose length is not a number comes before another binding of its kind.
    pub fn new(module: &Module) -> Result<Self, Error> {
        let mut counts = BTreeMap::<_, Result<u32, Error>>::new();
        for (_, data) in module.variables().filter(|(_, data)| data.mode == Mode::Uniform) {
            let Some(binding) = data.binding else { continue };
            for &kind in kinds_of(module, module.types().without_arrays(data.ty)) {
                let own = match module.types().holds_runtime_array(data.ty) {
                    true => Err(Error::unsupported("a table in which bindings follow an array of no length")),
                    false => descriptors_in(module, data.ty),
                };
                let count = counts.entry((kind, binding)).or_insert(Ok(0));
                let own = own.map_err(|error| error.at(format!("variable {:?}", data.name)));
                *count = count.clone().and_then(|count| Ok(count.max(own?)));
            }
        }
        let (mut firsts, mut next) = (BTreeMap::new(), BTreeMap::<HandleKind, Result<u32, Error>>::new());
        for ((kind, binding), count) in counts {
            let first = next.remove(&kind).unwrap_or(Ok(0))?;
            firsts.insert((kind, binding), first);
            let too_many = || Error::unsupported("a table of over 2^32 descriptors");
            next.insert(kind, count.and_then(|count| first.checked_add(count).ok_or_else(too_many)));
        }
        Ok(Self(firsts))
    }

    /// The number of a binding's first descriptor of that kind.
    pub fn first(&self, kind: HandleKind, binding: Binding) -> Option<u32> {
        self.0.get(&(kind, binding)).copied()
    }

    /// Builds a descriptor's number, as [`lower_handles`] asks.
    pub fn index(&self, b: &mut Builder<'_>, request: HandleRequest) -> Result<Value, Error> {
        let first = b[request.variable].binding.and_then(|binding| self.first(request.kind, binding));
        let first = first.ok_or_else(|| Error::invalid("the handle has no binding in the table"))?;
        Ok(match b.as_bits(request.element) {
            Some(element) => b.const_u32(first.wrapping_add(element as u32)),
            None => b.iadd(request.element, first),
        })
    }
}
