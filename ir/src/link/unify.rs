//! Decides whether the types of two modules are the same, and remembers those that are.
//!
//! Within a module structs are nominal. Across modules they are the same if they agree in all but names: members, layout
//! and decorations. Pointers make cycles, so this is Hopcroft and Karp's test for equal automata. It puts two types in one
//! class of a union-find, checks that their *skeletons* (the types with their parts left out) are equal, and goes on to
//! their parts, skipping the pairs that are in one class already. A failed test undoes its unions.

use rustc_hash::FxHashMap;

use super::mapper::Mapper;
use super::{Linker, Of};
use crate::linkage::is_linkage;
use crate::{
    Attributes, Decoration, Function, Name, OpaqueType, StructType, Type, TypeKind, Value, Variable,
};

/// A union-find by size. Paths are not compressed, so that a union can be undone.
#[derive(Default)]
pub(super) struct TypeClasses {
    parents: FxHashMap<Of<Type>, Of<Type>>,
    sizes: FxHashMap<Of<Type>, usize>,
    /// For each root, the member whose definition is copied.
    representatives: FxHashMap<Of<Type>, Of<Type>>,
}

impl TypeClasses {
    fn root(&self, mut ty: Of<Type>) -> Of<Type> {
        while let Some(&parent) = self.parents.get(&ty) {
            ty = parent;
        }
        ty
    }

    /// Joins two classes. Returns the root that is one no longer, unless they were one class already.
    fn union(&mut self, a: Of<Type>, b: Of<Type>) -> Option<Of<Type>> {
        let sized = |ty| (self.sizes.get(&ty).copied().unwrap_or(1), ty);
        let (a, b) = (sized(self.root(a)), sized(self.root(b)));
        let (small, large) = (a.min(b), a.max(b));
        (a != b).then(|| {
            self.parents.insert(small.1, large.1);
            self.sizes.insert(large.1, small.0 + large.0);
            small.1
        })
    }

    pub(super) fn representative(&self, ty: Of<Type>) -> Of<Type> {
        let root = self.root(ty);
        self.representatives.get(&root).copied().unwrap_or(root)
    }
}

#[derive(PartialEq)]
enum Skeleton {
    Struct(StructType),
    Opaque(OpaqueType),
    Other(TypeKind),
}

/// Makes a declaration comparable with another module's. It takes the types out, and puts the values in the linked module.
struct SkeletonMaker<'l, 'a> {
    linker: &'l mut Linker<'a>,
    input: usize,
    parts: Vec<Of<Type>>,
    /// False once it has met something that has no counterpart in another module.
    is_comparable: bool,
}

impl Mapper for SkeletonMaker<'_, '_> {
    fn ty(&mut self, ty: Type) -> Type {
        self.parts.push((self.input, ty));
        Type::VOID
    }

    fn value(&mut self, value: Value) -> Value {
        let module = self.linker.module(self.input);
        // No struct may be copied until its class is final.
        self.is_comparable &=
            module.types().is_primitive(module.types().without_arrays(module.type_of(value)));
        if self.is_comparable { self.linker.copier(self.input).value(value) } else { value }
    }

    fn variable(&mut self, variable: Variable) -> Variable {
        self.is_comparable = false;
        variable
    }

    fn function(&mut self, function: Function) -> Function {
        self.is_comparable = false;
        function
    }

    /// Their order means nothing, and linkage differs by design.
    fn decorations(&mut self, decorations: &[Decoration]) -> Vec<Decoration> {
        let mut sorted: Vec<_> = decorations.iter().filter(|decoration| !is_linkage(decoration)).collect();
        sorted.sort_by_key(|decoration| decoration.kind);
        sorted.into_iter().map(|decoration| self.decoration(decoration)).collect()
    }
}

impl<'a> Linker<'a> {
    /// Makes each pair of types the same. If they cannot all be, it changes nothing, and gives two parts that differ.
    pub(super) fn unify(&mut self, mut pending: Vec<[Of<Type>; 2]>) -> Result<(), [Of<Type>; 2]> {
        let mut joined = Vec::new();
        while let Some([a, b]) = pending.pop() {
            let Some(former_root) = self.classes.union(a, b) else { continue };
            joined.push(former_root);
            match (self.skeleton(a), self.skeleton(b)) {
                (Some(a), Some(b)) if a.0 == b.0 => {
                    pending.extend(a.1.into_iter().zip(b.1).map(<[_; 2]>::from))
                }
                _ => {
                    joined.iter().for_each(|root| _ = self.classes.parents.remove(root));
                    return Err([a, b]);
                }
            }
        }
        Ok(())
    }

    /// Whether two variables declare the same, apart from their linkage.
    pub(super) fn have_same_attributes(&mut self, a: Of<Variable>, b: Of<Variable>) -> bool {
        let mut skeleton = |(input, variable): Of<Variable>| -> Option<Attributes> {
            let (module, mut maker) = (self.module(input), self.skeleton_maker(input));
            let attributes = maker.attributes(&module[variable].attributes);
            (maker.is_comparable && maker.parts.is_empty()).then_some(attributes)
        };
        skeleton(a).is_some_and(|a| Some(a) == skeleton(b))
    }

    /// Picks the type of each class that is copied: the first, but a declared struct before a [stripped](crate::Types::bare) one.
    pub(super) fn choose_representatives(&mut self) {
        let rank = |ty: Of<Type>| (self.is_stripped(ty), ty);
        let mut chosen = FxHashMap::default();
        for &member in self.classes.parents.keys() {
            let root = self.classes.root(member);
            let best = chosen.entry(root).or_insert(root);
            *best = rank(*best).min(rank(member)).1;
        }
        self.classes.representatives = chosen;
    }

    pub(super) fn is_stripped(&self, (input, ty): Of<Type>) -> bool {
        self.module(input).types().stripped_from(ty).is_some()
    }

    /// A type's skeleton, and its parts.
    fn skeleton(&mut self, (input, ty): Of<Type>) -> Option<(Skeleton, Vec<Of<Type>>)> {
        let (types, mut maker) = (self.module(input).types(), self.skeleton_maker(input));
        let skeleton = if let Some(definition) = types.as_struct(ty) {
            let mut definition = maker.struct_type(definition);
            definition.name = Name::default();
            definition.members.iter_mut().for_each(|member| member.name = Name::default());
            // What is loaded from the two must be of one type as well.
            maker.ty(types.bare(ty));
            Skeleton::Struct(definition)
        } else if let Some(opaque) = types.as_opaque(ty) {
            Skeleton::Opaque(maker.opaque_type(opaque))
        } else {
            Skeleton::Other(maker.kind(types.kind(ty)))
        };
        maker.is_comparable.then_some((skeleton, maker.parts))
    }

    fn skeleton_maker(&mut self, input: usize) -> SkeletonMaker<'_, 'a> {
        SkeletonMaker { linker: self, input, parts: Vec::new(), is_comparable: true }
    }
}
