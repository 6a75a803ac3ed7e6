//! Small variables of odd sizes and mixed widths, in every kind of memory, and types that may only be stored.

use tepui_exec::Descriptor;
use tepui_ir::{Builder, Member, Mode, StructType, Type, TypeKind, Types, Value, Variable, VariableData};

use super::declarations::{Declarer, INVOCATIONS, WORKGROUP_SIZE, lay_out, random_integer};
use super::memory::{Indices, follow, pointee};
use super::{Features, Generator};

/// The member of the push constants that holds types which may only be stored.
pub(super) const NARROW_PUSH_CONSTANT: u32 = 2;

impl Declarer<'_> {
    /// Variables whose types the program can compute on. Each function adds locals of its own.
    pub(super) fn small_variables(&mut self) -> Vec<Variable> {
        let mut modes = vec![Mode::Private, Mode::Ssbo, Mode::Ubo];
        modes.extend(
            self.features.contains(Features::SHARED).then_some([Mode::Shared; 3]).into_iter().flatten(),
        );
        let count = if self.features.contains(Features::ODD_SIZES) { self.rng.u32(2..=4) } else { 0 };
        let declare = |index| {
            let mode = modes[self.rng.usize(..modes.len())];
            let has_layout = matches!(mode, Mode::Ssbo | Mode::Ubo);
            let ty = small_type(self.module.types_mut(), self.rng, self.features, !has_layout);
            self.small_variable(&format!("small{index}"), mode, ty, index)
        };
        (0..count).map(declare).collect()
    }

    /// A storage buffer and a uniform buffer of types that the program may only load, store and convert.
    pub(super) fn narrow_buffers(&mut self) -> Vec<Variable> {
        if !self.features.contains(Features::NARROW_STORAGE) {
            return Vec::new();
        }
        let ty = self.narrow_struct();
        vec![
            self.small_variable("narrow", Mode::Ssbo, ty, 8),
            self.small_variable("narrow_constants", Mode::Ubo, ty, 9),
        ]
    }

    pub(super) fn narrow_struct(&mut self) -> Type {
        let scalars = [Type::U8, Type::I8, Type::U16, Type::I16, Type::F16, Type::U32];
        odd_struct(self.module.types_mut(), self.rng, &mut |rng| scalars[rng.usize(..scalars.len())])
    }

    /// Memory that invocations share has an element for each. A buffer ends with its last byte of data.
    fn small_variable(&mut self, name: &str, mode: Mode, ty: Type, binding: u32) -> Variable {
        let types = self.module.types_mut();
        let data = match mode {
            Mode::Private => VariableData::new(name, mode, ty),
            Mode::Shared => VariableData::new(name, mode, types.array(ty, WORKGROUP_SIZE)),
            _ => {
                let laid = lay_out(types, self.rng, ty);
                let (member, size) = match mode {
                    Mode::Ubo => (laid.ty, laid.end),
                    _ => (types.strided_array(laid.ty, None, laid.size), INVOCATIONS * laid.size),
                };
                self.buffer(name, size, Some(Descriptor::new(2, binding, 0))).uniform = mode == Mode::Ubo;
                let block = self.block("Small", vec![Member::new("items", member).at(0)]);
                VariableData::new(name, mode, block).bound_at(2, binding)
            }
        };
        self.module.add_variable(data)
    }
}

fn small_type(types: &mut Types, rng: &mut fastrand::Rng, features: Features, may_be_bool: bool) -> Type {
    let mut scalar = |rng: &mut fastrand::Rng| match rng.u8(..8) {
        0 if may_be_bool => Type::BOOL,
        1 if features.contains(Features::FLOATS) => Type::F32,
        2..5 if features.contains(Features::WIDTHS) => [Type::U8, Type::U16][rng.usize(..2)],
        _ => random_integer(rng, features),
    };
    if rng.bool() {
        return odd_struct(types, rng, &mut scalar);
    }
    let scalar = scalar(rng);
    odd_run(types, rng, scalar)
}

fn odd_run(types: &mut Types, rng: &mut fastrand::Rng, scalar: Type) -> Type {
    match rng.u8(..5) {
        0 => types.vector(scalar, rng.u32(2..=4)),
        1 => types.array(scalar, [1, 3, 5][rng.usize(..3)]),
        _ => scalar,
    }
}

/// One member, at any place, is a `u32` for atomics.
fn odd_struct(
    types: &mut Types,
    rng: &mut fastrand::Rng,
    scalar: &mut dyn FnMut(&mut fastrand::Rng) -> Type,
) -> Type {
    let mut members = vec![Member::new("word", Type::U32)];
    for index in 0..rng.u32(1..=3) {
        let scalar = scalar(rng);
        members.push(Member::new(format!("part{index}"), odd_run(types, rng, scalar)));
    }
    rng.shuffle(&mut members);
    types.add_struct(StructType::new("Odd", members))
}

impl Generator {
    /// What the invocation may use of a small variable.
    pub(super) fn own_part(&mut self, b: &mut Builder<'_>, variable: Variable) -> Value {
        let (root, id) = (b.deref_var(variable), self.scope.values[0]);
        match b[variable].mode {
            Mode::Shared => {
                let index = b.umod(id, WORKGROUP_SIZE);
                b.deref_array(root, index)
            }
            Mode::Ssbo => {
                let items = b.deref_struct(root, 0);
                b.deref_array(items, id)
            }
            Mode::Ubo => b.deref_struct(root, 0),
            _ => root,
        }
    }

    pub(super) fn add_small_local(&mut self, b: &mut Builder<'_>) {
        let ty = small_type(b.types_mut(), &mut self.rng, self.features, true);
        let function = b.function().expect("the cursor is in a function");
        let local = b.add_local(function, "small", ty);
        self.scope.small.push(local);
        self.fill(b, local);
    }

    /// Stores some value to all that the invocation has of a variable.
    pub(super) fn fill(&mut self, b: &mut Builder<'_>, variable: Variable) {
        let whole = self.own_part(b, variable);
        let value = self.value(b, pointee(b, whole));
        b.store(whole, value);
    }

    /// Loads a narrow scalar or vector and widens it, or stores one that it has narrowed or loaded.
    pub(super) fn narrow_access(&mut self, b: &mut Builder<'_>) {
        let [own, constants] = [0, 1].map(|index| self.own_part(b, self.declared.narrow[index]));
        let (root, indices) = match self.rng.u8(..4) {
            0 => {
                let block = b.deref_var(self.declared.push_constants);
                (b.deref_struct(block, NARROW_PUSH_CONSTANT), Indices::Uniform)
            }
            1 => (constants, Indices::Any),
            _ => (own, Indices::Any),
        };
        let path = self.path_to_primitive(b, pointee(b, root), indices);
        let place = follow(b, root, &path);
        let narrow = pointee(b, place);
        let kind = b.types().kind(b.types().scalar(narrow));
        let is_float = matches!(kind, TypeKind::Float { .. });
        let wide = b.types_mut().with_scalar(narrow, if is_float { Type::F32 } else { Type::U32 });
        if root == own && self.one_in(2) {
            // A half from memory may be a NaN, whose bits only a copy keeps.
            let value = if self.one_in(2) {
                let source = follow(b, constants, &path);
                b.load(source)
            } else if is_float {
                let value = self.small_floats(b, b.types().lanes(wide));
                b.fconvert(value, narrow)
            } else {
                let value = self.value(b, wide);
                self.extend(b, value, narrow)
            };
            b.store(place, value);
        } else if !is_float {
            // Passes make such selects, though SPIR-V allows none on these types.
            let (stored, zero, condition) = (b.load(place), b.const_zero(narrow), self.condition(b));
            let loaded = if self.one_in(4) { stored } else { b.select(condition, stored, zero) };
            let value = self.extend(b, loaded, wide);
            self.keep(b, value);
        }
    }

    fn extend(&mut self, b: &mut Builder<'_>, value: Value, ty: Type) -> Value {
        if self.one_in(2) { b.zero_extend(value, ty) } else { b.sign_extend(value, ty) }
    }
}
