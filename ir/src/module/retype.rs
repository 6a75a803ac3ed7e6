//! Replacing some types with others throughout a module. With `f64` replaced by `f32`:
//!
//! ```text
//! var @samples: private array<f64, 4>      becomes      var @samples: private array<f32, 4>
//! ```
//!
//! The caller names the types that are replaced directly. A worklist then finds every type that mentions one of those,
//! or that mentions a replaced specialization constant, and rebuilds it. Last, every value, constant and declaration is
//! given its new type.

use super::Module;
use super::values::Origin;
use crate::{Argument, Constant, Decoration, Extent, Op, SideTable, Type, TypeKind, Value, Values};

/// What each type became in a call to [`Module::retype`].
#[derive(Clone, Debug, Default)]
pub struct TypeMap(SideTable<Type, Option<Type>>);

impl TypeMap {
    /// What `ty` became: itself, if it did not change.
    pub fn get(&self, ty: Type) -> Type {
        self.0[ty].unwrap_or(ty)
    }
}

impl Module {
    /// Swaps each type for what `swap` returns for it, if anything, wherever it is mentioned.
    ///
    /// It also brings types and declarations up to date with module-level values that have been replaced:
    /// a length that is now a constant becomes fixed. A zero of a swapped type becomes what `zero` returns
    /// for the old and the new type.
    ///
    /// Only types change. The caller rewrites any instruction that no longer fits its operands' new types.
    ///
    /// ```
    /// # use tepui_ir::{Module, Type};
    /// let mut module = Module::parse("tepui 1 var @samples: private array<f64, 4>")?;
    /// module.retype(|_, ty| (ty == Type::F64).then_some(Type::F32), |module, _, new| module.const_zero(new));
    /// assert!(module.to_string().contains("array<f32, 4>"));
    /// # Ok::<(), tepui_ir::ParseError>(())
    /// ```
    pub fn retype(
        &mut self,
        mut swap: impl FnMut(&mut Module, Type) -> Option<Type>,
        mut zero: impl FnMut(&mut Module, Type, Type) -> Value,
    ) -> TypeMap {
        let all = self.types.iter();
        let mut rebuilder = TypeRebuilder::default();
        let mut changed = Vec::new();
        let mut mentioned_by = SideTable::<Type, Vec<Type>>::new();
        for ty in all {
            rebuilder.map.0[ty] = swap(self, ty).filter(|&new| new != ty);
            let mut stale = rebuilder.map.0[ty].is_some();
            self.mentions(ty, |part| mentioned_by[part].push(ty), |value| stale |= self.is_replaced(value));
            changed.extend(stale.then_some(ty));
        }
        let mut index = 0;
        while let Some(&ty) = changed.get(index) {
            if !std::mem::replace(&mut rebuilder.stale[ty], true) {
                changed.extend(&mentioned_by[ty]);
            }
            index += 1;
        }
        changed.sort_unstable();
        for ty in changed {
            rebuilder.rebuild(self, ty);
        }
        self.retype_constants(&rebuilder.map, &mut zero);
        self.retype_declarations(&rebuilder.map);
        rebuilder.map
    }

    fn is_replaced(&self, value: Value) -> bool {
        self.resolve(value) != value
    }

    /// Visits the types and the module-level values that a type names directly.
    pub(super) fn mentions(&self, ty: Type, mut part: impl FnMut(Type), mut value: impl FnMut(Value)) {
        let types = &self.types;
        let mut extents = Vec::new();
        let mut arguments: Vec<&Argument> = Vec::new();
        match types.kind(ty) {
            TypeKind::Array { element, length, stride } => {
                part(element);
                extents.extend([length, stride]);
            }
            TypeKind::Vector { element: inner, .. }
            | TypeKind::Matrix { column: inner, .. }
            | TypeKind::SampledImage(inner) => part(inner),
            TypeKind::Pointer(pointer) => part(pointer.pointee),
            TypeKind::Struct { .. } => {
                types.stripped_from(ty).into_iter().chain([types.bare(ty)]).for_each(&mut part);
                for member in types.members(ty) {
                    part(member.ty);
                    extents.push(member.offset);
                    arguments.extend(member.attributes.decorations.iter().flat_map(|d| &d.arguments));
                }
            }
            _ => arguments.extend(types.as_opaque(ty).iter().flat_map(|opaque| &opaque.arguments)),
        }
        for extent in extents {
            if let Some(Extent::Symbolic(symbol)) = extent {
                value(symbol);
            }
        }
        for argument in arguments {
            match *argument {
                Argument::Type(inner) => part(inner),
                Argument::Value(symbol) => value(symbol),
                _ => {}
            }
        }
    }

    fn retype_constants(&mut self, map: &TypeMap, zero: &mut impl FnMut(&mut Module, Type, Type) -> Value) {
        let mut stale: Vec<(usize, Value)> = Vec::new();
        for (value, data) in self.values.iter_mut() {
            match data.origin() {
                Origin::Constant(index) if map.get(data.ty) != data.ty => stale.push((index, value)),
                _ => data.ty = map.get(data.ty),
            }
        }
        // A composite is made after its parts, so in this order they are replaced first.
        stale.sort_unstable();
        for (index, old) in stale {
            let (old_type, constant) = (self.type_of(old), self.constants[index].clone());
            let ty = map.get(old_type);
            self.interned_constants.remove(old_type, &constant);
            let new = match constant {
                Constant::Zero => zero(self, old_type, ty),
                Constant::Composite(parts) => {
                    let parts: Values = parts.iter().map(|&part| self.resolve(part)).collect();
                    self.const_composite(ty, &parts)
                }
                other => self.intern_constant(ty, other),
            };
            self.replace_value(old, new);
        }
    }

    fn retype_declarations(&mut self, map: &TypeMap) {
        let mut variables = std::mem::take(&mut self.variables);
        for variable in variables.values_mut() {
            variable.ty = map.get(variable.ty);
            variable.offset = variable.offset.map(|offset| self.refresh(offset));
            variable.initializer = variable.initializer.map(|value| self.resolve(value));
            self.refresh_decorations(&mut variable.attributes.decorations, map);
        }
        self.variables = variables;

        let mut entry_points = std::mem::take(&mut self.entry_points);
        for entry in &mut entry_points {
            entry.workgroup_size = entry.workgroup_size.map(|size| size.map(|value| self.resolve(value)));
            entry.modes.iter_mut().for_each(|mode| self.refresh_arguments(&mut mode.arguments, map));
        }
        self.entry_points = entry_points;

        let mut decorations = std::mem::take(&mut self.decorations);
        decorations.retain(|&value, _| self.has_value(value));
        decorations.values_mut().for_each(|list| self.refresh_decorations(list, map));
        self.decorations = decorations;

        for function in self.functions() {
            let mut decorations = std::mem::take(&mut self[function].decorations);
            self.refresh_decorations(&mut decorations, map);
            let data = &mut self[function];
            (data.decorations, data.return_type) = (decorations, map.get(data.return_type));
        }
        self.types.aliases_mut().iter_mut().for_each(|(_, target)| *target = map.get(*target));

        for inst in self.insts.handles().collect::<Vec<_>>() {
            let Op::Intrinsic(intrinsic) = self.op(inst) else { continue };
            let mut row = self[intrinsic].clone();
            self.refresh_arguments(&mut row.arguments, map);
            self.insts[inst].op = Op::Intrinsic(self.declare_intrinsic(row));
        }
    }

    fn refresh(&self, extent: Extent) -> Extent {
        match extent {
            Extent::Symbolic(value) if self.has_value(value) => self.extent(value),
            _ => extent,
        }
    }

    fn refresh_decorations(&self, decorations: &mut [Decoration], map: &TypeMap) {
        decorations.iter_mut().for_each(|decoration| self.refresh_arguments(&mut decoration.arguments, map));
    }

    fn refresh_arguments(&self, arguments: &mut [Argument], map: &TypeMap) {
        for argument in arguments {
            match argument {
                Argument::Type(ty) => *ty = map.get(*ty),
                Argument::Value(value) => *value = self.resolve(*value),
                _ => {}
            }
        }
    }
}

#[derive(Default)]
struct TypeRebuilder {
    map: TypeMap,
    stale: SideTable<Type, bool>,
    /// Structs that a pointer has had declared, and that still lack their definition.
    declared: SideTable<Type, Option<Type>>,
}

impl TypeRebuilder {
    fn rebuild(&mut self, module: &mut Module, ty: Type) -> Type {
        if !self.stale[ty] || self.map.0[ty].is_some() {
            return self.map.get(ty);
        }
        let mut kind = module.types.kind(ty);
        match &mut kind {
            TypeKind::Vector { element: inner, .. }
            | TypeKind::Matrix { column: inner, .. }
            | TypeKind::SampledImage(inner) => *inner = self.rebuild(module, *inner),
            TypeKind::Array { element, length, stride } => {
                *element = self.rebuild(module, *element);
                *length = length.map(|length| module.refresh(length));
                *stride = stride.map(|stride| module.refresh(stride));
            }
            TypeKind::Pointer(pointer) => pointer.pointee = self.pointee(module, pointer.pointee),
            _ => {}
        }
        let new = match kind {
            TypeKind::Struct { .. } => self.rebuild_struct(module, ty),
            TypeKind::Opaque { .. } => self.rebuild_opaque(module, ty),
            _ => module.types.intern(kind),
        };
        self.map.0[ty] = Some(new);
        new
    }

    /// A pointer needs only a struct's declaration, which is what ends cycles.
    fn pointee(&mut self, module: &mut Module, ty: Type) -> Type {
        let is_own_struct = module.types.as_struct(ty).is_some() && module.types.stripped_from(ty).is_none();
        if is_own_struct && self.stale[ty] && self.map.0[ty].is_none() {
            return *self.declared[ty].get_or_insert_with(|| module.types.declare_struct());
        }
        self.rebuild(module, ty)
    }

    fn rebuild_struct(&mut self, module: &mut Module, ty: Type) -> Type {
        if let Some(laid_out) = module.types.stripped_from(ty) {
            let laid_out = self.rebuild(module, laid_out);
            return module.types.bare(laid_out);
        }
        let new = self.pointee(module, ty);
        let mut definition = module.types.as_struct(ty).cloned().unwrap_or_default();
        for member in &mut definition.members {
            member.ty = self.rebuild(module, member.ty);
            member.offset = member.offset.map(|offset| module.refresh(offset));
            module.refresh_decorations(&mut member.attributes.decorations, &self.map);
        }
        let bare = module.types.bare(ty);
        let is_chosen = bare != ty && module.types.stripped_from(bare) != Some(ty);
        let bare = is_chosen.then(|| self.rebuild(module, bare));
        module.types.define_struct(new, definition, bare);
        new
    }

    fn rebuild_opaque(&mut self, module: &mut Module, ty: Type) -> Type {
        let Some(mut opaque) = module.types.as_opaque(ty).cloned() else { return ty };
        for argument in &opaque.arguments {
            if let Argument::Type(inner) = *argument {
                self.rebuild(module, inner);
            }
        }
        opaque.element = opaque.element.map(|element| self.rebuild(module, element));
        module.refresh_arguments(&mut opaque.arguments, &self.map);
        module.types.opaque(opaque)
    }
}
