//! Rebuilds a type or a declaration with each of its handles replaced.

use crate::{
    Argument, Attributes, Decoration, Extent, Function, ImageType, Member, OpaqueType, Pointer, StructType,
    Type, TypeKind, Value, Variable,
};

/// Says what each handle becomes. The provided methods know where the handles are.
pub(super) trait Mapper {
    fn ty(&mut self, ty: Type) -> Type;
    fn value(&mut self, value: Value) -> Value;
    fn variable(&mut self, variable: Variable) -> Variable;
    fn function(&mut self, function: Function) -> Function;

    /// A type that a pointer names, which may hold that pointer in turn.
    fn pointee(&mut self, ty: Type) -> Type {
        self.ty(ty)
    }

    /// Leaves structs and opaque types as they are, since their parts are in [`StructType`] and [`OpaqueType`].
    fn kind(&mut self, kind: TypeKind) -> TypeKind {
        use TypeKind::*;
        match kind {
            Vector { element, lanes, stride } => Vector { element: self.ty(element), lanes, stride },
            Matrix { column, columns, layout } => Matrix { column: self.ty(column), columns, layout },
            Array { element, length, stride } => {
                Array { element: self.ty(element), length: self.extent(length), stride: self.extent(stride) }
            }
            TypeKind::Pointer(pointer) => {
                TypeKind::Pointer(self::Pointer { pointee: self.pointee(pointer.pointee), ..pointer })
            }
            Image(image) => Image(ImageType { texel: self.ty(image.texel), ..image }),
            SampledImage(image) => SampledImage(self.ty(image)),
            Void | Bool | Int { .. } | Float(_) | Sampler { .. } | Struct { .. } | Opaque { .. } => kind,
        }
    }

    fn struct_type(&mut self, definition: &StructType) -> StructType {
        let member = |member: &Member| Member {
            name: member.name.clone(),
            ty: self.ty(member.ty),
            offset: self.extent(member.offset),
            attributes: self.attributes(&member.attributes),
        };
        let members = definition.members.iter().map(member).collect();
        let decorations = self.decorations(&definition.decorations);
        StructType { name: definition.name.clone(), members, decorations, ..*definition }
    }

    fn opaque_type(&mut self, opaque: &OpaqueType) -> OpaqueType {
        let (arguments, element) = (self.arguments(&opaque.arguments), opaque.element.map(|it| self.ty(it)));
        OpaqueType { name: opaque.name.clone(), arguments, element, ..*opaque }
    }

    fn extent(&mut self, extent: Option<Extent>) -> Option<Extent> {
        match extent {
            Some(Extent::Symbolic(value)) => Some(Extent::Symbolic(self.value(value))),
            fixed => fixed,
        }
    }

    fn attributes(&mut self, attributes: &Attributes) -> Attributes {
        Attributes { decorations: self.decorations(&attributes.decorations), ..*attributes }
    }

    fn decorations(&mut self, decorations: &[Decoration]) -> Vec<Decoration> {
        decorations.iter().map(|decoration| self.decoration(decoration)).collect()
    }

    fn decoration(&mut self, Decoration { kind, arguments }: &Decoration) -> Decoration {
        Decoration { kind: *kind, arguments: self.arguments(arguments) }
    }

    fn arguments(&mut self, arguments: &[Argument]) -> Vec<Argument> {
        let argument = |argument: &Argument| match *argument {
            Argument::Value(value) => Argument::Value(self.value(value)),
            Argument::Type(ty) => Argument::Type(self.ty(ty)),
            Argument::Variable(variable) => Argument::Variable(self.variable(variable)),
            Argument::Function(function) => Argument::Function(self.function(function)),
            Argument::Literal(_) | Argument::Text(_) | Argument::Operand => argument.clone(),
        };
        arguments.iter().map(argument).collect()
    }
}
