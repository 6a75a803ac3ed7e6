//! How types are written, in a module's text and on their own.

use std::fmt;

use super::Printer;
use crate::text::spelling::{quoted, shortened, word_or_quoted};
use crate::{Argument, Extent, ImageFormat, ImageType, ImageUsage, Permission, Type, TypeKind, Types, Value};

/// How the things that a type mentions are written, which depends on whether a module is at hand.
trait TypeNamer {
    fn part(&mut self, ty: Type) -> String;
    fn pointee(&mut self, ty: Type) -> String;
    fn struct_symbol(&mut self, ty: Type) -> String;
    fn symbolic(&mut self, value: Value) -> String;
    fn argument(&mut self, argument: &Argument) -> String;
}

fn spell(types: &Types, ty: Type, mentions: &mut impl TypeNamer) -> String {
    let stride_text = |stride| format!("stride({stride})");
    let mut parts = Vec::new();
    let name = match types.kind(ty) {
        TypeKind::Void => "void".into(),
        TypeKind::Bool => "bool".into(),
        TypeKind::Int { bits, signed } => format!("{}{bits}", if signed { 'i' } else { 'u' }),
        TypeKind::Float(format) => format.to_string(),
        TypeKind::Vector { element, lanes, stride } => {
            parts.push(mentions.part(element));
            parts.extend(stride.map(stride_text));
            format!("vec{lanes}")
        }
        TypeKind::Matrix { column, columns, layout } => {
            parts.push(mentions.part(types.scalar(column)));
            parts.extend(layout.map(|layout| stride_text(layout.stride)));
            parts.extend(layout.filter(|layout| layout.row_major).map(|_| "row_major".into()));
            format!("mat{columns}x{}", types.lanes(column))
        }
        TypeKind::Array { element, length, stride } => {
            parts.push(mentions.part(element));
            parts.extend(length.map(|length| extent(length, mentions)));
            parts.extend(stride.map(|stride| format!("stride({})", extent(stride, mentions))));
            "array".into()
        }
        TypeKind::Struct { .. } => match types.stripped_from(ty) {
            Some(laid_out) => format!("bare<{}>", mentions.part(laid_out)),
            None => mentions.struct_symbol(ty),
        },
        TypeKind::Pointer(pointer) => {
            parts.extend([pointer.modes.to_string(), mentions.pointee(pointer.pointee)]);
            parts.extend(pointer.stride.map(stride_text));
            parts.extend(permission(pointer.permission));
            "ptr".into()
        }
        TypeKind::Image(image) => {
            parts.push(mentions.part(image.texel));
            parts.extend(image_properties(image));
            "image".into()
        }
        TypeKind::Sampler { comparison } => if comparison { "comparison_sampler" } else { "sampler" }.into(),
        TypeKind::SampledImage(image) => format!("sampled<{}>", mentions.part(image)),
        TypeKind::Opaque { .. } => {
            if let Some(opaque) = types.as_opaque(ty) {
                let arguments: Vec<_> =
                    opaque.arguments.iter().map(|argument| mentions.argument(argument)).collect();
                parts.push(super::applied(quoted(&opaque.name), &arguments));
                parts.extend(opaque.element.map(|element| format!("element({})", mentions.part(element))));
                parts.extend(opaque.handle.then(|| "handle".into()));
            }
            "opaque".into()
        }
    };
    if parts.is_empty() { name } else { format!("{name}<{}>", parts.join(", ")) }
}

fn extent(extent: Extent, mentions: &mut impl TypeNamer) -> String {
    match extent {
        Extent::Fixed(number) => number.to_string(),
        Extent::Symbolic(value) => mentions.symbolic(value),
    }
}

fn permission(permission: Permission) -> Option<String> {
    (permission != Permission::ReadWrite).then(|| permission.to_string())
}

fn image_properties(image: ImageType) -> Vec<String> {
    let mut parts = vec![image.dimension.to_string()];
    if let ImageUsage::Storage(access) = image.usage {
        parts.push("storage".into());
        parts.extend(permission(access));
    }
    let words = [
        (image.depth == Some(true), "depth"),
        (image.depth.is_none(), "unknown_depth"),
        (image.arrayed, "arrayed"),
        (image.multisampled, "multisampled"),
    ];
    parts.extend(words.into_iter().filter(|&(holds, _)| holds).map(|(_, word)| word.into()));
    parts.extend((image.format != ImageFormat::Unknown).then(|| format!("format({})", image.format)));
    parts
}

/// With no module, a struct goes by its name and a symbolic value is a question mark.
struct StandaloneNamer<'t>(&'t Types);

impl TypeNamer for StandaloneNamer<'_> {
    fn part(&mut self, ty: Type) -> String {
        spell(self.0, ty, self)
    }

    fn pointee(&mut self, ty: Type) -> String {
        self.part(ty)
    }

    fn struct_symbol(&mut self, ty: Type) -> String {
        format!(
            "${}",
            word_or_quoted(self.0.as_struct(ty).map_or("", |definition| shortened(&definition.name)))
        )
    }

    fn symbolic(&mut self, _: Value) -> String {
        "?".into()
    }

    fn argument(&mut self, argument: &Argument) -> String {
        match *argument {
            Argument::Literal(number) => number.to_string(),
            Argument::Type(ty) => self.part(ty),
            _ => "?".into(),
        }
    }
}

impl Types {
    /// The type as the text form writes it, for a message.
    pub fn display(&self, ty: Type) -> impl fmt::Display + use<> {
        StandaloneNamer(self).part(ty)
    }
}

impl TypeNamer for Printer<'_> {
    fn part(&mut self, ty: Type) -> String {
        self.ty(ty)
    }

    /// A pointer may name a struct before its declaration, which is what lets structs form cycles.
    fn pointee(&mut self, ty: Type) -> String {
        let types = self.module.types();
        if types.as_struct(ty).is_none() || types.stripped_from(ty).is_some() {
            return self.ty(ty);
        }
        self.promised.push_back(ty);
        self.struct_name(ty)
    }

    fn struct_symbol(&mut self, ty: Type) -> String {
        self.declare_struct(ty);
        self.struct_name(ty)
    }

    fn symbolic(&mut self, value: Value) -> String {
        self.value(value)
    }

    fn argument(&mut self, argument: &Argument) -> String {
        match *argument {
            Argument::Literal(number) => number.to_string(),
            Argument::Text(ref text) => quoted(text),
            Argument::Value(value) => format!("value({})", self.value(value)),
            Argument::Type(ty) => format!("type({})", self.ty(ty)),
            Argument::Variable(variable) => self.variable_name(variable),
            Argument::Function(function) => self.function_name(function),
            Argument::Operand => "_".into(),
        }
    }
}

impl Printer<'_> {
    pub(super) fn ty(&mut self, ty: Type) -> String {
        if self.type_texts[ty].is_empty() {
            self.type_texts[ty] = spell(self.module.types(), ty, self);
        }
        self.type_texts[ty].clone()
    }

    pub(super) fn extent(&mut self, number: Extent) -> String {
        extent(number, self)
    }

    pub(super) fn arguments(&mut self, arguments: &[Argument]) -> Vec<String> {
        arguments.iter().map(|argument| self.argument(argument)).collect()
    }

    pub(super) fn struct_name(&mut self, ty: Type) -> String {
        if self.struct_names[ty].is_empty() {
            let name = self.module.types().as_struct(ty).map_or("", |definition| &definition.name);
            self.struct_names[ty] = self.type_namespace.fresh(name);
        }
        self.struct_names[ty].clone()
    }
}
