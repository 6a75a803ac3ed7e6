//! Parses types, and the arguments that opaque types share with decorations.

use super::{Parser, Result, SymbolValue};
use crate::text::lex::TokenKind;
use crate::{Argument, Dimension, Extent, FloatFormat, ImageFormat, ImageType, ImageUsage, MatrixLayout};
use crate::{OpaqueType, Permission, Pointer, Type, TypeKind, limits};

impl Parser<'_> {
    pub(super) fn ty(&mut self) -> Result<Type> {
        let start = self.at;
        let ty = self.nested(|p| if p.at_symbol("$") { p.named_type() } else { p.spelled_type() })?;
        self.validated(start, self.module.validate_type(ty)).map(|()| ty)
    }

    /// Runs `parse` one level deeper, within the limit that keeps the stack small.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.type_depth > limits::TYPE_DEPTH + 2 {
            return Err(self.error_at(self.at, format!("this nests more than {} deep", limits::TYPE_DEPTH)));
        }
        self.type_depth += 1;
        let result = parse(self);
        self.type_depth -= 1;
        result
    }

    fn named_type(&mut self) -> Result<Type> {
        self.lookup(
            "$",
            "a type",
            |meaning| if let SymbolValue::Type(ty) = meaning { Some(ty) } else { None },
        )
    }

    /// The type that the next symbol names, which is declared as a struct if it is new.
    pub(super) fn struct_symbol(&mut self) -> Result<Type> {
        let token = self.symbol("$", "a struct's name, such as `$Name`")?;
        if let Some(&SymbolValue::Type(ty)) = self.symbols.get(self.symbol_at(token)) {
            return Ok(ty);
        }
        let ty = self.module.types_mut().declare_struct();
        self.undefined_structs.push((ty, token));
        self.define(token, SymbolValue::Type(ty)).map(|()| ty)
    }

    fn spelled_type(&mut self) -> Result<Type> {
        let start = self.at;
        let word = self.word("a type", Some)?;
        let count_after = |prefix| word.strip_prefix(prefix).and_then(|digits| digits.parse::<u32>().ok());
        let simple = match word {
            "void" => Some(TypeKind::Void),
            "bool" => Some(TypeKind::Bool),
            "sampler" | "comparison_sampler" => Some(TypeKind::Sampler { comparison: word != "sampler" }),
            _ => FloatFormat::from_name(word).map(TypeKind::Float).or_else(|| {
                count_after('u')
                    .or(count_after('i'))
                    .map(|bits| TypeKind::Int { bits, signed: word.starts_with('i') })
            }),
        };
        let kind = match simple {
            Some(kind) => kind,
            None if self.eat("<") => self.compound_type(word, start)?,
            None => return Err(self.error_at(start, format!("expected a type, found `{word}`"))),
        };
        Ok(self.module.types_mut().intern(kind))
    }

    fn compound_type(&mut self, word: &str, start: usize) -> Result<TypeKind> {
        let lanes = word.strip_prefix("vec").and_then(|digits| digits.parse().ok());
        let shape = word.strip_prefix("mat").and_then(|rest| rest.split_once('x'));
        let shape = shape.and_then(|(columns, rows)| Some((columns.parse().ok()?, rows.parse().ok()?)));
        match (word, lanes, shape) {
            (_, Some(lanes), _) => {
                let (element, mut stride) = (self.ty()?, None);
                self.properties(|p| p.keyed("stride", &mut stride, Self::number::<u32>).map(drop))?;
                Ok(TypeKind::Vector { element, lanes, stride })
            }
            (_, _, Some((columns, rows))) => self.matrix(columns, rows),
            ("array", ..) => self.array(),
            ("ptr", ..) => self.pointer(),
            ("image", ..) => self.image(),
            ("opaque", ..) => self.opaque(),
            ("bare" | "sampled", ..) => {
                let inner = self.ty()?;
                self.expect(">")?;
                let types = self.module.types();
                Ok(if word == "bare" { types.kind(types.bare(inner)) } else { TypeKind::SampledImage(inner) })
            }
            _ => Err(self.error_at(start, format!("expected a type, found `{word}`"))),
        }
    }

    /// What follows the first part of a type: properties after commas, and the closing bracket.
    fn properties(&mut self, mut property: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        while self.eat(",") {
            self.known("a property of this type", &mut property)?;
        }
        self.expect(">")
    }

    fn matrix(&mut self, columns: u32, rows: u32) -> Result<TypeKind> {
        let (start, scalar) = (self.at, self.ty()?);
        let (mut stride, mut row_major) = (None, false);
        self.properties(|p| {
            row_major |= !p.keyed("stride", &mut stride, Self::number::<u32>)? && p.eat("row_major");
            Ok(())
        })?;
        if row_major && stride.is_none() {
            return Err(self.error_at(start, "a row-major matrix needs a stride"));
        }
        let column = self.module.types_mut().vector(scalar, rows);
        Ok(TypeKind::Matrix {
            column,
            columns,
            layout: stride.map(|stride| MatrixLayout { stride, row_major }),
        })
    }

    fn array(&mut self) -> Result<TypeKind> {
        let (element, mut length, mut stride) = (self.ty()?, None, None);
        self.properties(|p| {
            if !p.keyed("stride", &mut stride, Self::extent)? && length.is_none() {
                length = Some(p.extent()?);
            }
            Ok(())
        })?;
        Ok(TypeKind::Array { element, length, stride })
    }

    fn permission(&mut self) -> Option<Permission> {
        Permission::from_name(self.ahead(0)).inspect(|_| self.at += 1)
    }

    fn pointer(&mut self) -> Result<TypeKind> {
        let modes = self.modes()?;
        self.expect(",")?;
        let may_be_new = self.at_symbol("$") && self.function.is_none();
        let mut pointer = Pointer::new(modes, if may_be_new { self.struct_symbol()? } else { self.ty()? });
        self.properties(|p| {
            if !p.keyed("stride", &mut pointer.stride, Self::number::<u32>)? {
                pointer.permission = p.permission().unwrap_or(pointer.permission);
            }
            Ok(())
        })?;
        Ok(TypeKind::Pointer(pointer))
    }

    fn image(&mut self) -> Result<TypeKind> {
        let texel = self.ty()?;
        self.expect(",")?;
        let dimension = self.word("a dimension, such as `d2`", Dimension::from_name)?;
        let mut image = ImageType::new(texel, dimension, ImageUsage::Sampled);
        let format = |p: &mut Self| p.registered("an image format", ImageFormat::from_name, ImageFormat);
        self.properties(|p| {
            match () {
                () if p.eat("storage") => image.usage = ImageUsage::Storage(Permission::ReadWrite),
                () if p.eat("depth") => image.depth = Some(true),
                () if p.eat("unknown_depth") => image.depth = None,
                () if p.eat("arrayed") => image.arrayed = true,
                () if p.eat("multisampled") => image.multisampled = true,
                () if p.keyed("format", &mut image.format, format)? => {}
                () => image.usage = p.permission().map_or(image.usage, ImageUsage::Storage),
            }
            Ok(())
        })?;
        Ok(TypeKind::Image(image))
    }

    fn opaque(&mut self) -> Result<TypeKind> {
        let mut opaque = OpaqueType::new(self.string()?, self.optional_list(Self::argument)?);
        self.properties(|p| {
            opaque.handle |= !p.keyed("element", &mut opaque.element, Self::ty)? && p.eat("handle");
            Ok(())
        })?;
        let ty = self.module.types_mut().opaque(opaque);
        Ok(self.module.types().kind(ty))
    }

    pub(super) fn extent(&mut self) -> Result<Extent> {
        if let TokenKind::Number(_) = self.peek() {
            return self.number().map(Extent::Fixed);
        }
        self.operand().map(|value| self.module.extent(value))
    }

    pub(super) fn argument(&mut self) -> Result<Argument> {
        match self.peek().clone() {
            TokenKind::Number(_) => self.number().map(Argument::Literal),
            TokenKind::String(_) => self.string().map(Argument::Text),
            _ if self.eat("_") => Ok(Argument::Operand),
            _ if self.eat("value") => self.in_parentheses(Self::operand).map(Argument::Value),
            _ if self.eat("type") => self.in_parentheses(Self::ty).map(Argument::Type),
            _ => self.lookup("@", "an argument", |meaning| match meaning {
                SymbolValue::Variable(variable) => Some(Argument::Variable(variable)),
                SymbolValue::Function(function) => Some(Argument::Function(function)),
                _ => None,
            }),
        }
    }
}
