//! Translates the handles of an input to those of the linked module. Types and constants are copied when first needed.

use rustc_hash::{FxHashMap, FxHashSet};

use super::mapper::Mapper;
use super::{Linker, Of};
use crate::{Constant, Function, Inst, IntrinsicData, Module, Op, SideTable, Type, Value, Variable};

/// What each handle of one input has become.
#[derive(Default)]
pub(super) struct HandleMap {
    types: SideTable<Type, Option<Type>>,
    pub(super) values: SideTable<Value, Option<Value>>,
    pub(super) constructs: SideTable<Inst, Option<Inst>>,
    pub(super) variables: SideTable<Variable, Option<Variable>>,
    pub(super) functions: SideTable<Function, Option<Function>>,
    /// How many debug nodes the earlier inputs have.
    pub(super) first_debug_node: usize,
    /// If it has debug information, each instruction with its copy.
    pub(super) debug_insts: Vec<(Inst, Inst)>,
}

pub(super) struct Translation {
    pub(super) maps: Vec<HandleMap>,
    /// The linked module's struct for each class, by its representative.
    structs: FxHashMap<Of<Type>, Type>,
    /// The classes whose definition has been started.
    defined: FxHashSet<Of<Type>>,
    /// The classes that a pointer has named, which may still lack their definitions.
    pointees: Vec<Of<Type>>,
}

impl Translation {
    pub(super) fn new(inputs: &[(&str, &Module)]) -> Self {
        let (structs, defined, pointees) = Default::default();
        let maps = inputs.iter().scan(0, |debug_nodes, (_, module)| {
            let first_debug_node = std::mem::replace(debug_nodes, *debug_nodes + module.debug_nodes().len());
            Some(HandleMap { first_debug_node, ..HandleMap::default() })
        });
        Self { maps: maps.collect(), structs, defined, pointees }
    }

    pub(super) fn variable(&self, (input, variable): Of<Variable>) -> Variable {
        self.maps[input].variables[variable].expect("variables are declared before anything names them")
    }

    pub(super) fn function(&self, (input, function): Of<Function>) -> Function {
        self.maps[input].functions[function].expect("functions are declared before anything names them")
    }
}

/// Copies from one input.
pub(super) struct Copier<'l, 'a> {
    linker: &'l mut Linker<'a>,
    input: usize,
    pub(super) source: &'a Module,
}

impl Mapper for Copier<'_, '_> {
    /// The recursion is bounded by the limit on the nesting of types, since it stops at a pointer to a struct.
    fn ty(&mut self, ty: Type) -> Type {
        if let Some(copy) = self.map().types[ty] {
            return copy;
        }
        let types = self.source.types();
        let copy = if types.as_struct(ty).is_some() {
            self.linker.defined_struct((self.input, ty))
        } else if let Some(opaque) = types.as_opaque(ty) {
            let opaque = self.opaque_type(opaque);
            self.linked().types_mut().opaque(opaque)
        } else {
            let kind = self.kind(types.kind(ty));
            self.linked().types_mut().intern(kind)
        };
        *self.map().types[ty].insert(copy)
    }

    fn pointee(&mut self, ty: Type) -> Type {
        let class = self.linker.classes.representative((self.input, ty));
        if self.source.types().as_struct(ty).is_none() || self.linker.is_stripped(class) {
            return self.ty(ty);
        }
        self.linker.translation.pointees.push(class);
        self.linker.declared_struct(class)
    }

    fn value(&mut self, value: Value) -> Value {
        let (source, value) = (self.source, self.source.resolve(value));
        if let Some(copy) = self.map().values[value] {
            return copy;
        }
        let constant = match source.constant(value).expect("a value is copied before its uses") {
            Constant::Composite(parts) => {
                Constant::Composite(parts.iter().map(|&it| self.value(it)).collect())
            }
            other => other.clone(),
        };
        let ty = self.ty(source.type_of(value));
        let copy = self.linked().intern_constant(ty, constant);
        if source.has_name(value) && !self.linked().has_name(copy) {
            self.linked().set_name(copy, source.name(value).clone());
        }
        *self.map().values[value].insert(copy)
    }

    fn variable(&mut self, variable: Variable) -> Variable {
        self.linker.translation.variable((self.input, variable))
    }

    fn function(&mut self, function: Function) -> Function {
        self.linker.translation.function((self.input, function))
    }
}

impl Copier<'_, '_> {
    pub(super) fn linked(&mut self) -> &mut Module {
        &mut self.linker.linked
    }

    pub(super) fn map(&mut self) -> &mut HandleMap {
        &mut self.linker.translation.maps[self.input]
    }

    /// The other ops that hold a handle are those of lowered code, which has been refused.
    pub(super) fn op(&mut self, op: Op) -> Op {
        let mut construct = |old| self.map().constructs[old].expect("an exit is inside its construct");
        match op {
            Op::Break(target) => Op::Break(construct(target)),
            Op::Continue(target) => Op::Continue(construct(target)),
            Op::DerefVar(variable) => Op::DerefVar(self.variable(variable)),
            Op::Call(callee) => Op::Call(self.function(callee)),
            Op::Intrinsic(intrinsic) => {
                let row = &self.source[intrinsic];
                let row = IntrinsicData { arguments: self.arguments(&row.arguments), ..row.clone() };
                Op::Intrinsic(self.linked().declare_intrinsic(row))
            }
            _ => op,
        }
    }

    pub(super) fn map_results(&mut self, inst: Inst, copy: Inst) {
        for (index, &result) in self.source.results(inst).iter().enumerate() {
            self.map().values[result] = Some(self.linked().results(copy)[index]);
        }
    }

    /// Copies an instruction's flags and source location, and what is said of its results.
    pub(super) fn annotate_inst(&mut self, inst: Inst, copy: Inst) {
        let source = self.source;
        self.linked().set_flags(copy, source.flags(inst));
        if let Some(location) = source.location(inst) {
            let location = self.location(location);
            self.linked().set_location(copy, location);
        }
        self.map().debug_insts.extend(source.has_debug_info().then_some((inst, copy)));
        for (index, &result) in source.results(inst).iter().enumerate() {
            let new = self.linked().results(copy)[index];
            self.annotate_value(result, new);
        }
    }

    /// Copies a value's name, flags and decorations.
    pub(super) fn annotate_value(&mut self, value: Value, copy: Value) {
        let source = self.source;
        self.linked().set_name(copy, source.name(value).clone());
        self.linked().set_value_flags(copy, source.value_flags(value));
        for decoration in self.decorations(source.decorations(value)) {
            self.linked().decorate(copy, decoration);
        }
    }
}

impl<'a> Linker<'a> {
    pub(super) fn copier(&mut self, input: usize) -> Copier<'_, 'a> {
        Copier { source: self.module(input), linker: self, input }
    }

    /// Defines the structs that only pointers have named.
    pub(super) fn define_pointees(&mut self) {
        while let Some(class) = self.translation.pointees.pop() {
            self.defined_struct(class);
        }
    }

    fn declared_struct(&mut self, class: Of<Type>) -> Type {
        *self.translation.structs.entry(class).or_insert_with(|| self.linked.types_mut().declare_struct())
    }

    fn defined_struct(&mut self, member: Of<Type>) -> Type {
        let class @ (input, ty) = self.classes.representative(member);
        let types = self.module(input).types();
        // A stripped struct comes into being with the one that it is stripped from.
        if let Some(origin) = types.stripped_from(ty) {
            self.defined_struct((input, origin));
        }
        let copy = self.declared_struct(class);
        if !self.translation.defined.insert(class) {
            return copy;
        }
        let definition = self.copier(input).struct_type(types.as_struct(ty).expect("a class of structs"));
        let bare = self.classes.representative((input, types.bare(ty)));
        let strips_anew = types.stripped_from(types.bare(ty)) == Some(ty)
            && self.is_stripped(bare)
            && !self.translation.structs.contains_key(&bare);
        let stated = (!types.is_bare(ty) && !strips_anew).then(|| self.defined_struct(bare));
        self.linked.types_mut().define_struct(copy, definition, stated);
        if strips_anew {
            self.translation.structs.insert(bare, self.linked.types().bare(copy));
            self.translation.defined.insert(bare);
        }
        copy
    }
}
