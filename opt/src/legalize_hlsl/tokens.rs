//! Replaces each resource in a local variable with a *token*: the number of the variable that it is bound as, and its
//! index there if that is an array.
//!
//! ```text
//! var @t: image<f32, d2>                             var @t: struct { source: u32, index: u32 }
//! %image = load (deref.array @textures, %i)          store @t.source, 1
//! store @t, %image                             =>    store @t.index, %i
//! ...                                                ...
//! %again = load @t                                   %p = #hlsl.token_target(load @t.source, load @t.index)
//!                                                    %again = load %p
//! ```
//!
//! A local keeps its structs and arrays, and only the resources in it change type. One walk in program order takes each
//! load and store of such a local apart, down to those. A stored resource is traced to a bound variable, or to the
//! token of an earlier load, which the walk has already rewritten. What remains is integer code, which the passes for SSA
//! form, folding and unrolling handle as any other.

use rustc_hash::FxHashMap;
use tepui_ir::analysis::logical::LogicalRules;
use tepui_ir::{
    Builder, Constant, Effects, Error, Flags, GrowthLimit, Inst, Intrinsic, IntrinsicData, Member, Mode,
    Modes, Module, Op, SideTable, StructType, Type, TypeKind, Value, Values, Variable,
};

use super::pointers::retype_deref;

/// The members of a token.
pub(super) const SOURCE: u32 = 0;
const INDEX: u32 = 1;

/// The number of the first source. 0, which a local that was never stored to reads as, stands for no resource. Numbers
/// this high keep the simplifier from turning a choice between them into arithmetic on a boolean.
const FIRST_SOURCE: u32 = 1 << 16;

/// A variable that tokens refer to.
pub(super) struct Source {
    pub(super) variable: Variable,
    /// Whether some token's index into it may differ between invocations.
    pub(super) is_non_uniform: bool,
}

/// What the tokens in a module mean.
pub(super) struct Tokens {
    /// Takes a token's source and index, and gives a pointer: the resource itself, or where it is bound if it is a handle.
    pub(super) target: Intrinsic,
    /// The type of a token.
    pub(super) ty: Type,
    sources: Vec<Source>,
}

impl Tokens {
    /// Puts tokens in the place of the resources in every local.
    pub(super) fn replace_resources(module: &mut Module, rules: LogicalRules) -> Result<Self, Error> {
        let members = ["source", "index"].map(|name| Member::new(name, Type::U32));
        let ty = module.types_mut().add_struct(StructType::new("Resource", members.into()));
        let target = module.declare_intrinsic(IntrinsicData::new("hlsl.token_target", 2, Effects::PURE));
        let mut rewriter = Rewriter {
            rules,
            tokens: Self { target, ty, sources: Vec::new() },
            numbers: FxHashMap::default(),
            token_types: FxHashMap::default(),
            old_pointees: SideTable::new(),
            limit: GrowthLimit::of(module),
        };
        for function in module.functions() {
            for local in module[function].locals().to_vec() {
                let ty = module[local].ty;
                module[local].ty = rewriter.token_type(module, ty);
                if module[local].ty != ty {
                    // Decorations such as `AliasedPointer` are allowed only on a variable that holds pointers.
                    module[local].attributes = Default::default();
                }
            }
        }
        module.try_rewrite(|b, inst| rewriter.inst(b, inst))?;
        Ok(rewriter.tokens)
    }

    /// The source that a token's number stands for.
    pub(super) fn source(&self, number: u64) -> Option<&Source> {
        self.sources.get(usize::try_from(number.checked_sub(FIRST_SOURCE.into())?).ok()?)
    }
}

struct Rewriter {
    rules: LogicalRules,
    tokens: Tokens,
    /// Each source's place in `tokens.sources`.
    numbers: FxHashMap<Variable, usize>,
    token_types: FxHashMap<Type, Type>,
    /// The pointers into locals that now hold tokens, with the types that they pointed to before.
    old_pointees: SideTable<Value, Option<Type>>,
    limit: GrowthLimit,
}

impl Rewriter {
    /// The type with a token in the place of each resource.
    fn token_type(&mut self, module: &mut Module, ty: Type) -> Type {
        if !self.rules.holds_resource(module.types(), ty) {
            return ty;
        }
        if let Some(&known) = self.token_types.get(&ty) {
            return known;
        }
        let new = if let TypeKind::Array { element, length, stride } = module.types().kind(ty) {
            let element = self.token_type(module, element);
            module.types_mut().intern(TypeKind::Array { element, length, stride })
        } else if let Some(mut definition) = module.types().as_struct(ty).cloned() {
            for member in &mut definition.members {
                member.ty = self.token_type(module, member.ty);
            }
            module.types_mut().add_struct(definition)
        } else {
            self.tokens.ty
        };
        self.token_types.insert(ty, new);
        new
    }

    fn inst(&mut self, b: &mut Builder<'_>, inst: Inst) -> Result<Option<Values>, Error> {
        let op = b.op(inst);
        let held = b.iter_operands(inst).next().and_then(|first| self.old_pointees[first]);
        match (op, held) {
            (Op::DerefVar(variable), _) if b[variable].mode == Mode::Function => self.retype(b, inst),
            (Op::DerefStruct(_) | Op::DerefArray, Some(_)) => self.retype(b, inst),
            (Op::Load(_), Some(ty)) => return Ok(Some(self.load(b, b.operand(inst, 0), ty)?.into())),
            (Op::Store(_), Some(_)) => {
                self.store(b, b.operand(inst, 0), b.operand(inst, 1))?;
                return Ok(Some(Values::new()));
            }
            (Op::TexelPointer, Some(ty)) => {
                let image = self.target_of(b, b.operand(inst, 0), ty);
                b.set_operand(inst, 0, image);
            }
            (Op::Extract(index), _) if self.rules.holds_resource(b.types(), b.type_of(b.result(inst))) => {
                return Ok(Some(part(b, b.operand(inst, 0), index).into()));
            }
            _ if b.iter_operands(inst).any(|operand| self.old_pointees[operand].is_some()) => {
                return Err(Error::unsupported("this use of a variable that holds a resource"));
            }
            _ => {}
        }
        Ok(None)
    }

    fn retype(&mut self, module: &mut Module, deref: Inst) {
        let pointer = module.result(deref);
        let held = module.pointer_of(pointer).map(|it| it.pointee);
        if held.is_some_and(|ty| self.rules.holds_resource(module.types(), ty)) {
            retype_deref(module, deref);
            self.old_pointees[pointer] = held;
        }
    }

    /// Builds a value of type `ty` from the tokens and plain data that `pointer` points to.
    fn load(&mut self, b: &mut Builder<'_>, pointer: Value, ty: Type) -> Result<Value, Error> {
        self.limit.visit(b)?;
        if !self.rules.holds_resource(b.types(), ty) {
            return Ok(b.load(pointer));
        }
        if !b.types().is_aggregate(ty) {
            let target = self.target_of(b, pointer, ty);
            return Ok(if b.types().holds_handle(ty) { b.load(target) } else { target });
        }
        let mut parts = Vec::new();
        for index in 0..part_count(b, ty)? {
            let (part_pointer, part_type) = (b.deref_part(pointer, index), b.types().part(ty, index));
            parts.push(self.load(b, part_pointer, part_type.expect("the index is in range"))?);
        }
        Ok(b.construct(ty, &parts))
    }

    /// The pointer that the token at `pointer` stands for. `ty` is the type of its resource.
    fn target_of(&self, b: &mut Builder<'_>, pointer: Value, ty: Type) -> Value {
        let token = [SOURCE, INDEX].map(|member| {
            let member = b.deref_struct(pointer, member);
            b.load(member)
        });
        let ty = if b.types().holds_handle(ty) { b.types_mut().pointer(Mode::Uniform, ty) } else { ty };
        b.typed(Op::Intrinsic(self.tokens.target), &token, ty)
    }

    fn store(&mut self, b: &mut Builder<'_>, pointer: Value, value: Value) -> Result<(), Error> {
        self.limit.visit(b)?;
        let ty = b.type_of(value);
        if !self.rules.holds_resource(b.types(), ty) {
            b.store(pointer, value);
        } else if b.types().is_aggregate(ty) {
            for index in 0..part_count(b, ty)? {
                let (part_pointer, part) = (b.deref_part(pointer, index), part(b, value, index));
                self.store(b, part_pointer, part)?;
            }
        } else {
            let untraced =
                || Error::unsupported("keeping a resource that is no bound variable, nor an element of one");
            let token = self.token_of(b, value).ok_or_else(untraced)?;
            for (member, number) in [SOURCE, INDEX].into_iter().zip(token) {
                let member = b.deref_struct(pointer, member);
                b.store(member, number);
            }
        }
        Ok(())
    }

    /// The source and the index of one resource.
    fn token_of(&mut self, b: &mut Builder<'_>, resource: Value) -> Option<[Value; 2]> {
        let zero = b.const_u32(0);
        if matches!(b.constant(resource), Some(Constant::Zero | Constant::Undef)) {
            return Some([zero; 2]);
        }
        let pointer = match b.produced_by(resource)? {
            (Op::Load(_), source) if b.modes_of(source[0]) == Modes::UNIFORM => source[0],
            _ => resource,
        };
        let (whole, index) = match b.produced_by(pointer)? {
            (Op::DerefArray, operands) => (operands[0], Some(operands[1])),
            _ => (pointer, None),
        };
        let index = index.map(|index| b.sign_extend(index, Type::U32));
        match b.produced_by(whole)? {
            (Op::DerefVar(variable), _) => {
                let sources = &mut self.tokens.sources;
                let number = *self.numbers.entry(variable).or_insert_with(|| {
                    sources.push(Source { variable, is_non_uniform: false });
                    sources.len() - 1
                });
                sources[number].is_non_uniform |=
                    [resource, pointer].iter().any(|&it| b.value_flags(it).contains(Flags::NON_UNIFORM));
                Some([b.const_u32(FIRST_SOURCE + number as u32), index.unwrap_or(zero)])
            }
            (Op::Intrinsic(row), token) if row == self.tokens.target && index.is_none() => {
                Some([token[0], token[1]])
            }
            _ => None,
        }
    }
}

fn part_count(module: &Module, ty: Type) -> Result<u32, Error> {
    let unknown = || Error::unsupported("copying an array of resources whose length is not fixed");
    module.types().part_count(ty).ok_or_else(unknown)
}

/// A part of an aggregate. An element of a bound array is loaded from where it is bound.
fn part(b: &mut Builder<'_>, aggregate: Value, index: u32) -> Value {
    match b.produced_by(aggregate) {
        Some((Op::Load(_), array)) if b.modes_of(array[0]) == Modes::UNIFORM => {
            let element = b.deref_part(array[0], index);
            b.load(element)
        }
        _ => b.part(aggregate, index),
    }
}
