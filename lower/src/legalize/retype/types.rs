//! What each type becomes, which depends on where a value of it is kept.

use tepui_ir::{Extent, Modes, Module, SideTable, Type, TypeKind, Types};

use crate::legalize::Features;
use crate::legalize::type_rules::{TypeRules, WORD, memory_bits};

/// Where a value is kept, which decides its legal type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// In a register, or in memory that only plain loads and stores reach. It has the type that it is computed in.
    Value,
    /// Visible to an operation that the legalizer cannot rewrite. It has the width that it takes in memory.
    Interface,
    /// As `Interface`, but in memory with an explicit layout, where a boolean may have to be a word.
    LaidOut,
}

const FORMS: [Form; 3] = [Form::Value, Form::Interface, Form::LaidOut];

/// A table that is indexed by a type and a form.
#[derive(Default)]
struct ByForm<T: Clone + Default>([SideTable<Type, T>; 3]);

impl<T: Clone + Default> std::ops::Index<(Type, Form)> for ByForm<T> {
    type Output = T;

    fn index(&self, (ty, form): (Type, Form)) -> &T {
        &self.0[form as usize][ty]
    }
}

impl<T: Clone + Default> std::ops::IndexMut<(Type, Form)> for ByForm<T> {
    fn index_mut(&mut self, (ty, form): (Type, Form)) -> &mut T {
        &mut self.0[form as usize][ty]
    }
}

/// The legal type for each type in each form, which is made when it is first asked for.
pub(super) struct LegalTypes {
    pub(super) rules: TypeRules,
    laid_out: Modes,
    /// The modes whose memory has [`Form::Value`].
    internal: Modes,
    changes: ByForm<bool>,
    legal_types: ByForm<Option<Type>>,
    converts: ByForm<Option<bool>>,
    /// The structs that were declared as the pointee of a pointer, and may still need their definition.
    declared: Vec<(Type, Form)>,
}

/// Whether a scalar or a vector has another type in this form.
pub(super) fn primitive_changes(types: &Types, rules: TypeRules, ty: Type, form: Form) -> bool {
    match form {
        Form::Value => rules.lacks(types, ty),
        Form::LaidOut if types.is_bool(ty) && rules.has(Features::MEMORY_BOOLEANS) => true,
        Form::Interface | Form::LaidOut => rules.lacks_in_memory(types, ty),
    }
}

impl LegalTypes {
    pub(super) fn new(types: &Types, rules: TypeRules, laid_out: Modes, internal: Modes) -> Self {
        let (changes, legal_types, converts) = Default::default();
        let mut this =
            Self { rules, laid_out, internal, changes, legal_types, converts, declared: Vec::new() };
        // Pointers make cycles, so changes spread upward from the scalars and vectors.
        let mut mentioned_by = ByForm::<Vec<(Type, Form)>>::default();
        let mut pending = Vec::new();
        for (ty, form) in types.iter().flat_map(|ty| FORMS.map(|form| (ty, form))) {
            let mut mention = |part| mentioned_by[part].push((ty, form));
            match types.kind(ty) {
                TypeKind::Array { element, .. } => mention((element, form)),
                TypeKind::Pointer(pointer) => mention((pointer.pointee, this.form_of(pointer.modes))),
                TypeKind::Struct { .. } => {
                    types.members(ty).iter().for_each(|member| mention((member.ty, form)))
                }
                _ => pending.extend(primitive_changes(types, rules, ty, form).then_some((ty, form))),
            }
        }
        while let Some(changed) = pending.pop() {
            if !std::mem::replace(&mut this.changes[changed], true) {
                pending.extend(&mentioned_by[changed]);
            }
        }
        this
    }

    /// The form of what lies in these modes.
    pub(super) fn form_of(&self, modes: Modes) -> Form {
        if modes.intersects(self.laid_out) {
            Form::LaidOut
        } else if self.internal.contains(modes) {
            Form::Value
        } else {
            Form::Interface
        }
    }

    /// Whether a type from before the swap has another in this form.
    pub(super) fn changes(&self, ty: Type, form: Form) -> bool {
        self.changes[(ty, form)]
    }

    /// The type that stands for `ty` in this form.
    pub(super) fn legal(&mut self, module: &mut Module, ty: Type, form: Form) -> Type {
        let legal = self.define(module.types_mut(), ty, form);
        while let Some((ty, form)) = self.declared.pop() {
            self.define(module.types_mut(), ty, form);
        }
        legal
    }

    /// Whether moving a value between this form and [`Form::Value`] changes any of its scalars or vectors.
    pub(super) fn converts(&mut self, module: &mut Module, ty: Type, form: Form) -> bool {
        if form == Form::Value || !(self.changes(ty, form) || self.changes(ty, Form::Value)) {
            return false;
        }
        if let Some(known) = self.converts[(ty, form)] {
            return known;
        }
        let types = module.types();
        let converts = if types.is_primitive(ty) {
            let has_padding =
                self.rules.lacks_width(types, ty) && memory_bits(types.bits(ty)) != types.bits(ty);
            let [stored, held] = [form, Form::Value].map(|form| self.legal(module, ty, form));
            has_padding || module.types().bare(stored) != module.types().bare(held)
        } else {
            let members = types.members(ty).iter().map(|member| member.ty);
            let parts: Vec<Type> =
                members.chain(types.element(ty).filter(|_| types.is_aggregate(ty))).collect();
            parts.into_iter().any(|part| self.converts(module, part, form))
        };
        self.converts[(ty, form)] = Some(converts);
        converts
    }

    fn define(&mut self, types: &mut Types, ty: Type, form: Form) -> Type {
        if !self.changes(ty, form) {
            return ty;
        }
        if let Some(legal) = self.legal_types[(ty, form)].filter(|&legal| types.is_defined(legal)) {
            return legal;
        }
        let legal = match types.kind(ty) {
            TypeKind::Array { element, length, stride } => {
                let element = self.define(types, element, form);
                types.intern(TypeKind::Array { element, length, stride })
            }
            TypeKind::Pointer(mut pointer) => {
                let (pointee, form) = (pointer.pointee, self.form_of(pointer.modes));
                let is_struct = types.as_struct(pointee).is_some() && self.changes(pointee, form);
                pointer.pointee = if is_struct {
                    self.declare(types, pointee, form)
                } else {
                    self.define(types, pointee, form)
                };
                types.intern(TypeKind::Pointer(pointer))
            }
            TypeKind::Struct { .. } => {
                let legal = self.declare(types, ty, form);
                let mut definition = types.as_struct(ty).cloned().unwrap_or_default();
                definition
                    .members
                    .iter_mut()
                    .for_each(|member| member.ty = self.define(types, member.ty, form));
                types.define_struct(legal, definition, None);
                legal
            }
            TypeKind::Vector { element, lanes, stride } => {
                let lane = self.define(types, element, form);
                if lanes == 1 && self.rules.lacks_lanes(1) {
                    lane
                } else if self.rules.lacks_lanes(lanes) || !types.is_scalar(lane) {
                    array(types, lane, lanes, types.stride(ty), form)
                } else {
                    types.intern(TypeKind::Vector { element: lane, lanes, stride })
                }
            }
            TypeKind::Int { bits, signed } => {
                let bits = if form == Form::Value { self.rules.held_bits(bits) } else { memory_bits(bits) };
                if !self.rules.splits(bits) || (form != Form::Value && self.rules.stores_natively(bits)) {
                    types.int(bits, signed)
                } else if self.rules.lacks_lanes(bits / WORD) {
                    array(types, Type::U32, bits / WORD, Some(4.into()), form)
                } else {
                    types.vector(Type::U32, bits / WORD)
                }
            }
            _ => Type::U32,
        };
        self.legal_types[(ty, form)] = Some(legal);
        legal
    }

    fn declare(&mut self, types: &mut Types, ty: Type, form: Form) -> Type {
        *self.legal_types[(ty, form)].get_or_insert_with(|| {
            self.declared.push((ty, form));
            types.declare_struct()
        })
    }
}

fn array(types: &mut Types, element: Type, length: u32, stride: Option<Extent>, form: Form) -> Type {
    let stride = stride.filter(|_| form == Form::LaidOut);
    types.intern(TypeKind::Array { element, length: Some(length.into()), stride })
}
