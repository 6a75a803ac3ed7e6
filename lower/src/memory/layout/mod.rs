//! Gives a layout to memory that the application does not lay out.
//!
//! ```text
//! var @count: shared u32                 =>  var @count: shared u32 [offset(32)]
//! var @tile: shared array<vec2<u32>, 4>      var @tile: shared array<vec2<u32>, 4, stride(8)> [offset(0)]
//! ```
//!
//! Mode by mode, each type that a variable holds or a pointer points to gets a copy with offsets and strides. The
//! bare form of that copy is the old type, so values keep their types. The variables are then packed into the mode's
//! one block, the most aligned first, which leaves no gap of a whole word between them.

mod kernel;
mod rules;

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use tepui_ir::{
    Error, Extent, MatrixLayout, Mode, Modes, Module, Pointer, Progress, Type, TypeKind, Variable,
};

pub(crate) use kernel::place_after;
pub use rules::{Footprint, LayoutRules};

use crate::memory::address::KERNEL_MODES;
use crate::util::extent::{greater, no_layout, product, round_up, size_of, sum, variables_of};
use tepui_ir::analysis::alignment_of;

/// Aligning a variable further than this helps no vector access.
const WIDEST_ACCESS: u32 = 16;
/// No two variables share a word, so an access that is widened to one stays within its own.
pub(crate) const WORD: u32 = 4;

/// Gives each type in these modes a layout, and each variable an offset in its mode's block.
///
/// Modes and types that have a layout keep it. Shared variables that are blocks all start at offset 0, as
/// `WorkgroupMemoryExplicitLayoutKHR` has it. The locals of all functions share one block, without overlap.
///
/// A kernel keeps the layout of OpenCL C, whatever the rules say. If one of its modes is named, they all are laid out.
///
/// # Errors
///
/// If a variable holds something that has no size, such as a ray query, or if a block would take 4 GiB.
pub fn assign_layout(module: &mut Module, modes: Modes, rules: &LayoutRules) -> Result<Progress, Error> {
    if module.is_kernel() && modes.intersects(KERNEL_MODES) {
        return kernel::place_variables(module, KERNEL_MODES);
    }
    let missing = modes - Modes::EXTERNAL - module.properties().laid_out;
    if missing.is_empty() {
        return Ok(Progress::Unchanged);
    }
    let types = module.types();
    let pointed_to: Modes = types.iter().map(|ty| types.held_pointers(ty)).collect();
    for mode in missing.modes() {
        let variables = variables_of(module, mode);
        if pointed_to.has(mode) || !variables.is_empty() {
            let rules = &rules.fitted_to(module);
            Assigner { module, rules, mode, done: FxHashMap::default() }.run(variables)?;
        }
    }
    module.properties_mut().laid_out |= missing;
    Ok(Progress::Changed)
}

/// A type with its layout.
#[derive(Clone, Copy)]
struct TypeLayout {
    ty: Type,
    size: Extent,
    alignment: u32,
}

struct Assigner<'a> {
    module: &'a mut Module,
    rules: &'a LayoutRules,
    mode: Mode,
    done: FxHashMap<Type, TypeLayout>,
}

impl Assigner<'_> {
    fn run(mut self, variables: Vec<Variable>) -> Result<(), Error> {
        let mut placed = Vec::with_capacity(variables.len());
        for variable in variables {
            let laid = self.lay_out(self.module[variable].ty);
            let place = || format!("{} variable {:?}", self.mode, self.module[variable].name);
            placed.push((variable, laid.map_err(|error| error.at(place()))?));
        }
        let mut pointers = FxHashMap::default();
        for ty in self.module.types().iter() {
            // A pointer whose pointee cannot be laid out is refused when it is lowered, if it is in use.
            if self.module.types().as_pointer(ty).is_some() {
                pointers.extend(self.lay_out(ty).ok().map(|laid| (ty, laid.ty)).filter(|(a, b)| a != b));
            }
        }
        placed.iter().for_each(|&(variable, laid)| self.module[variable].ty = laid.ty);
        self.pack(placed)?;
        self.module.retype(|_, ty| pointers.get(&ty).copied(), |module, _, ty| module.const_zero(ty));
        Ok(())
    }

    fn pack(&mut self, mut placed: Vec<(Variable, TypeLayout)>) -> Result<(), Error> {
        let module = &mut *self.module;
        let aliases = |module: &Module, laid: &TypeLayout| {
            self.mode == Mode::Shared && module.types().is_block(laid.ty)
        };
        for (_, laid) in &mut placed {
            laid.alignment =
                laid.alignment.max(alignment_of(module, laid.size).bytes().clamp(WORD, WIDEST_ACCESS));
        }
        // Fixed sizes go first, so that as many offsets as possible are numbers.
        placed.sort_by_key(|(_, laid)| {
            (!aliases(module, laid), laid.size.fixed().is_none(), Reverse(laid.alignment))
        });
        let mut end = Extent::Fixed(0);
        for (variable, laid) in placed {
            if aliases(module, &laid) {
                module[variable].offset = Some(0.into());
                end = greater(module, end, laid.size);
            } else {
                let offset = round_up(module, end, laid.alignment)?;
                module[variable].offset = Some(offset);
                end = sum(module, offset, laid.size)?;
            }
        }
        Ok(())
    }

    fn lay_out(&mut self, ty: Type) -> Result<TypeLayout, Error> {
        if let Some(&laid) = self.done.get(&ty) {
            return Ok(laid);
        }
        let types = self.module.types();
        let laid = match types.kind(ty) {
            _ if types.is_primitive(ty) => self.primitive(ty)?,
            TypeKind::Pointer(pointer) => self.pointer(ty, pointer)?,
            TypeKind::Struct { .. } | TypeKind::Array { .. } | TypeKind::Matrix { .. }
                if types.has_layout(ty) =>
            {
                TypeLayout { ty, size: size_of(self.module, ty)?, alignment: self.widest_scalar(ty)? }
            }
            TypeKind::Struct { .. } => self.structure(ty)?,
            TypeKind::Array { element, length: Some(length), .. } => {
                let (element, stride) = self.repeated(element)?;
                let kind =
                    TypeKind::Array { element: element.ty, length: Some(length), stride: Some(stride) };
                let size = product(self.module, length, stride)?;
                TypeLayout { ty: self.module.types_mut().intern(kind), size, ..element }
            }
            TypeKind::Matrix { column, columns, .. } => {
                let (element, stride) = self.repeated(column)?;
                let layout = stride.fixed().map(|stride| MatrixLayout { stride, row_major: false });
                let size = product(self.module, columns.into(), stride)?;
                let ty = self.module.types_mut().intern(TypeKind::Matrix { column, columns, layout });
                TypeLayout { ty, size, ..element }
            }
            _ => return Err(no_layout(self.module, ty)),
        };
        self.done.insert(ty, laid);
        Ok(laid)
    }

    fn primitive(&self, ty: Type) -> Result<TypeLayout, Error> {
        let types = self.module.types();
        let Footprint { size, alignment } = self.rules.of_primitive(types, ty);
        let scalar = types.scalar_size(ty).unwrap_or(1);
        if size < scalar * types.lanes(ty) || !alignment.is_power_of_two() || alignment < scalar {
            let ty = types.display(ty);
            return Err(Error::invalid(format!(
                "{ty} cannot take {size} bytes at an alignment of {alignment}"
            )));
        }
        Ok(TypeLayout { ty, size: size.into(), alignment })
    }

    fn pointer(&mut self, mut ty: Type, pointer: Pointer) -> Result<TypeLayout, Error> {
        let is_open = pointer.modes.has(self.mode) && !pointer.modes.intersects(Modes::EXTERNAL);
        if is_open && pointer.pointee != Type::VOID {
            let (pointee, stride) = self.repeated(pointer.pointee)?;
            let pointer = pointer.to(pointee.ty).with_stride(pointer.stride.or(stride.fixed()));
            ty = self.module.types_mut().intern(TypeKind::Pointer(pointer));
        }
        let Footprint { size, alignment } = self.rules.of_pointer(self.module.types_mut(), pointer.modes);
        Ok(TypeLayout { ty, size: size.into(), alignment })
    }

    /// The type as an array's element, and the array's stride.
    fn repeated(&mut self, ty: Type) -> Result<(TypeLayout, Extent), Error> {
        let laid = self.lay_out(ty)?;
        let alignment = laid.alignment.max(self.rules.aggregate_alignment());
        Ok((TypeLayout { alignment, ..laid }, round_up(self.module, laid.size, alignment)?))
    }

    fn structure(&mut self, ty: Type) -> Result<TypeLayout, Error> {
        let types = self.module.types();
        if types.held_pointers(ty).has(self.mode) {
            let (mode, ty) = (self.mode, types.display(ty));
            return Err(Error::unsupported(format!(
                "{ty} holds a {mode} pointer, so it must state its layout"
            )));
        }
        let (bare, mut definition) = (types.bare(ty), types.as_struct(ty).cloned().unwrap_or_default());
        let (mut end, mut alignment) = (Extent::Fixed(0), self.rules.aggregate_alignment());
        for member in &mut definition.members {
            let laid = self.lay_out(member.ty)?;
            let offset = round_up(self.module, end, laid.alignment)?;
            (member.ty, member.offset) = (laid.ty, Some(offset));
            (end, alignment) = (sum(self.module, offset, laid.size)?, alignment.max(laid.alignment));
        }
        definition.block = false;
        let laid_out = self.module.types_mut().declare_struct();
        self.module.types_mut().define_struct(laid_out, definition, Some(bare));
        Ok(TypeLayout { ty: laid_out, size: round_up(self.module, end, alignment)?, alignment })
    }

    /// The alignment of a type that came with its layout.
    fn widest_scalar(&mut self, ty: Type) -> Result<u32, Error> {
        let types = self.module.types();
        let parts: Vec<Type> =
            types.members(ty).iter().map(|member| member.ty).chain(types.element(ty)).collect();
        parts.into_iter().try_fold(1, |widest, part| {
            let scalar = self.module.types().scalar_size(part);
            Ok(widest.max(scalar.map_or_else(|| self.lay_out(part).map(|laid| laid.alignment), Ok)?))
        })
    }
}
