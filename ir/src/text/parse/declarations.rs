//! Parses what stands at module level.

use super::{Parser, Result, SymbolValue};
use crate::text::VERSION;
use crate::text::lex::TokenKind;
use crate::text::spelling::STAGES;
use crate::{
    Attributes, Binding, Capability, Decoration, DecorationKind, Effects, EntryPoint, ExecutionMode,
    ExecutionModeKind, IntrinsicData, LaneType, Linkage, LinkageKind, Member, MemoryModel, Mode, Name,
    Signature, Source, Stage, StructType, Type, Variable, VariableData, Version,
};

impl Parser<'_> {
    pub(super) fn module(&mut self) -> Result<()> {
        if !self.eat("tepui") {
            return Err(self.expected(&format!("`tepui {VERSION}`, which opens the text form")));
        }
        let version: u32 = self.number()?;
        if !(1..=VERSION).contains(&version) {
            return Err(self.error_at(
                1,
                format!("this is version {version} of the text form; {VERSION} is the newest known"),
            ));
        }
        self.create_variables_and_functions()?;
        let (mut bodies, mut entry_tokens) = (Vec::new(), Vec::new());
        while *self.peek() != TokenKind::End {
            if self.eat("fn") {
                bodies.push(self.function_header()?);
                if !bodies.last().is_some_and(|header| self.module[header.function].is_imported()) {
                    self.skip_braces()?;
                }
            } else {
                entry_tokens.extend((self.ahead(0) == "entry").then_some(self.at));
                self.declaration()?;
            }
        }
        if let Some(&(_, token)) =
            self.undefined_structs.iter().find(|&&(ty, _)| !self.module.types().is_defined(ty))
        {
            return Err(self.error_at(token, format!("`{}` is never defined", self.tokens[token].text)));
        }
        for (entry, &token) in self.module.entry_points().iter().zip(&entry_tokens) {
            self.validated(token, self.module.validate_entry_point(entry))?;
        }
        bodies.into_iter().try_for_each(|header| self.function_body(header))
    }

    fn create_variables_and_functions(&mut self) -> Result<()> {
        let mut depth = 0usize;
        for token in 1..self.tokens.len() {
            let is_symbol =
                matches!(&self.tokens[token].kind, TokenKind::Symbol(symbol) if symbol.sigil == '@');
            let meaning = match self.tokens[token - 1].text {
                "var" if is_symbol && depth == 0 => {
                    let placeholder = VariableData::new(self.name_at(token), Mode::Private, Type::VOID);
                    SymbolValue::Variable(self.module.add_variable(placeholder))
                }
                "fn" if is_symbol => {
                    SymbolValue::Function(self.module.add_function(self.name_at(token), &[], Type::VOID))
                }
                "debug" if self.tokens[token].text.starts_with('!') => {
                    SymbolValue::Debug(self.module.add_debug_node(crate::DebugKind::InfoNone, Vec::new()))
                }
                previous => {
                    depth =
                        (depth + usize::from(previous == "{")).saturating_sub(usize::from(previous == "}"));
                    continue;
                }
            };
            self.define(token, meaning)?;
        }
        Ok(())
    }

    fn skip_braces(&mut self) -> Result<()> {
        let (open, mut depth) = (self.at, 1usize);
        self.expect("{")?;
        while depth > 0 {
            match self.peek() {
                TokenKind::Punctuation("{") => depth += 1,
                TokenKind::Punctuation("}") => depth -= 1,
                TokenKind::End => return Err(self.error_at(open, "this brace is never closed")),
                _ => {}
            }
            self.at += 1;
        }
        Ok(())
    }

    fn declaration(&mut self) -> Result<()> {
        if self.at_symbol("@%") {
            return self.module_level_inst();
        }
        let start = self.at;
        match self.word("a declaration", Some)? {
            "spirv" => self.module.environment_mut().version = self.version()?,
            "memory_model" => {
                self.module.environment_mut().memory_model =
                    self.word("a memory model", MemoryModel::from_name)?;
            }
            "aliasing" => {
                self.module.environment_mut().aliasing =
                    self.word("an aliasing rule", crate::Aliasing::from_name)?
            }
            "pointer_bits" => {
                let bits = self.number()?;
                self.module
                    .set_pointer_bits(bits)
                    .map_err(|error| self.error_at(start, error.to_string()))?;
            }
            "handle_bits" => self.module.environment_mut().handle_bits = Some(self.number()?),
            "capability" => {
                let capability = self.registered("a capability", Capability::from_name, Capability)?;
                if capability != Capability::Linkage || !self.module.may_have_linkage() {
                    self.module.environment_mut().capabilities.push(capability);
                }
            }
            "extension" => self.string().map(|name| self.module.environment_mut().extensions.push(name))?,
            "source" => self.source()?,
            "debug" => self.debug_declaration()?,
            "laid_out" => self.module.properties_mut().laid_out = self.modes()?,
            "lowered" => self.module.properties_mut().lowered = self.modes()?,
            "alias" => self.alias()?,
            "struct" => self.struct_definition()?,
            "const" => self.named_constant()?,
            "var" => self.variable().and_then(|variable| self.variable_declaration(variable))?,
            "intrinsic" => self.intrinsic()?,
            "entry" => self.entry_point()?,
            word => return Err(self.error_at(start, format!("expected a declaration, found `{word}`"))),
        }
        Ok(())
    }

    fn version(&mut self) -> Result<Version> {
        self.take("a version from 1.0 to 1.6", |token| match token {
            TokenKind::Number(text) => {
                Some(Version(1, text.strip_prefix("1.")?.parse().ok().filter(|&minor| minor <= 6)?))
            }
            _ => None,
        })
    }

    fn source(&mut self) -> Result<()> {
        let mut source = Source::default();
        self.attributes(|p| {
            let _ = p.keyed("language", &mut source.language, Self::number::<u32>)?
                || p.keyed("version", &mut source.version, Self::number::<u32>)?
                || p.keyed("file", &mut source.file, Self::string)?
                || p.keyed("text", &mut source.text, Self::string)?;
            Ok(())
        })?;
        self.module.environment_mut().sources.push(source);
        Ok(())
    }

    fn alias(&mut self) -> Result<()> {
        let token = self.symbol("$", "a name such as `$Name`")?;
        self.expect("=")?;
        let (name, target) = (self.name_at(token), self.ty()?);
        self.module.types_mut().alias(name, target);
        self.define(token, SymbolValue::Type(target))
    }

    fn named_constant(&mut self) -> Result<()> {
        let token = self.symbol("@%", "a name such as `@name`")?;
        self.expect("=")?;
        let value = self.operand()?;
        if self.module.constant(value).is_none() {
            return Err(self.error_at(token + 2, "expected a constant"));
        }
        self.module.set_name(value, self.name_at(token));
        self.define(token, SymbolValue::Value(value))
    }

    fn struct_definition(&mut self) -> Result<()> {
        let (token, ty) = (self.at, self.struct_symbol()?);
        if self.module.types().is_defined(ty) {
            return Err(self.error_at(token, format!("`{}` is defined already", self.tokens[token].text)));
        }
        let bare = if self.eat("of") { Some(self.ty()?) } else { None };
        let mut definition = StructType::new(self.name_at(token), Vec::new());
        definition.block = self.eat("block");
        self.attributes(|p| p.decoration(&mut definition.decorations))?;
        self.expect("{")?;
        definition.members = self.list("}", Self::member)?;
        self.module.types_mut().define_struct(ty, definition, bare);
        self.validated(token, self.module.validate_type(ty))
    }

    fn member(&mut self) -> Result<Member> {
        let name = self.take("a member's name or number", |token| match token {
            TokenKind::Word(word) => Some(Name::from(*word)),
            TokenKind::String(string) => Some(Name::from(&**string)),
            TokenKind::Number(_) => Some(Name::default()),
            _ => None,
        })?;
        self.expect(":")?;
        let mut member = Member::new(name, self.ty()?);
        self.attributes(|p| match p.keyed("offset", &mut member.offset, Self::extent)? {
            true => Ok(()),
            false => p.declared_attribute(&mut member.attributes),
        })?;
        Ok(member)
    }

    /// What follows a variable's symbol. A local states no mode.
    pub(super) fn variable_declaration(&mut self, variable: Variable) -> Result<()> {
        let token = self.at - 1;
        let mut data = self.module[variable].clone();
        self.expect(":")?;
        if data.mode == Mode::Function {
            self.eat(Mode::Function.name());
        } else {
            let is_global = |&mode: &Mode| mode != Mode::Function;
            data.mode = self.word("a module-level mode", |word| Mode::from_name(word).filter(is_global))?;
        }
        data.ty = self.ty()?;
        data.initializer = if self.eat("=") { Some(self.operand()?) } else { None };
        let binding = |p: &mut Self| {
            Ok(Binding { set: p.number()?, binding: p.expect(",").and_then(|()| p.number())? })
        };
        self.attributes(|p| {
            let known = p.keyed("binding", &mut data.binding, binding)?
                || p.keyed("offset", &mut data.offset, Self::extent)?
                || p.eat("indirect").then(|| data.indirect = true).is_some();
            if known { Ok(()) } else { p.declared_attribute(&mut data.attributes) }
        })?;
        // A buffer that has an offset is in an address table.
        data.indirect |= data.binding.is_some() && data.offset.is_some();
        self.module[variable] = data;
        self.validated(token, self.module.validate_variable(variable))
    }

    fn declared_attribute(&mut self, attributes: &mut Attributes) -> Result<()> {
        let known = self.keyed("location", &mut attributes.location, Self::number::<u32>)?
            || self.keyed("built_in", &mut attributes.built_in, Self::built_in)?
            || self.qualifier(&mut attributes.qualifiers);
        if known { Ok(()) } else { self.decoration(&mut attributes.decorations) }
    }

    pub(super) fn decoration(&mut self, decorations: &mut Vec<Decoration>) -> Result<()> {
        if let Some(kind) = LinkageKind::from_name(self.ahead(0)) {
            self.at += 1;
            self.module.enable_linkage(kind);
            decorations.push(Linkage::new(self.in_parentheses(Self::string)?, kind).into());
            return Ok(());
        }
        let kind =
            self.registered("an attribute that applies here", DecorationKind::from_name, DecorationKind)?;
        if kind == DecorationKind::LinkageAttributes {
            self.module.enable_linkage(LinkageKind::Export);
        }
        decorations.push(Decoration { kind, arguments: self.optional_list(Self::argument)? });
        Ok(())
    }

    fn intrinsic(&mut self) -> Result<()> {
        let token = self.symbol("#", "a name such as `#name`")?;
        let mut row = IntrinsicData::new(self.name_at(token), 0, Effects::default());
        row.arguments = self.optional_list(Self::argument)?;
        self.attributes(|p| {
            if p.eat("pointers") {
                return p.optional_list(Self::flag_set).map(|uses| row.pointers = uses);
            }
            if p.eat("signature") {
                return p.lane_signature().map(|signature| row.signature = Some(signature));
            }
            let _ = p.flag(&mut row.effects.traits)
                || p.keyed("reads", &mut row.effects.reads, Self::modes)?
                || p.keyed("writes", &mut row.effects.writes, Self::modes)?;
            Ok(())
        })?;
        let intrinsic = self.module.declare_intrinsic(row);
        self.define(token, SymbolValue::Intrinsic(intrinsic))
    }

    /// `(int32, float) -> bool`.
    fn lane_signature(&mut self) -> Result<Signature> {
        let lane = |p: &mut Self| {
            p.word("`bool`, `int`, `float`, or a width such as `int32` or `f32`", LaneType::from_name)
        };
        let operands = self.optional_list(lane)?;
        self.expect("->")?;
        Ok(Signature { operands, result: lane(self)? })
    }

    fn entry_point(&mut self) -> Result<()> {
        let by_name = |name: &str| {
            STAGES
                .iter()
                .find(|&&(known, _)| known == name)
                .map(|&(_, stage)| stage)
                .or(Stage::from_name(name))
        };
        let stage = self.registered("a stage, such as `compute`", by_name, Stage)?;
        let name = self.string()?;
        let function = self.function_symbol()?;
        let mut entry = EntryPoint::new(name, stage, function);
        self.attributes(|p| {
            let start = p.at;
            if p.eat("workgroup_size") {
                let size = p.optional_list(Self::operand)?.try_into();
                entry.workgroup_size =
                    Some(size.map_err(|_| p.error_at(start, "a workgroup size has three axes"))?);
            } else if p.eat("workgroup_size_by_id") {
                entry.workgroup_size_by_id = true;
            } else if p.eat("sample_shading") {
                entry.sample_shading = true;
            } else if p.eat("interface") {
                entry.interface = p.optional_list(Self::variable)?;
            } else {
                let kind =
                    p.registered("an execution mode", ExecutionModeKind::from_name, ExecutionModeKind)?;
                entry.modes.push(ExecutionMode { kind, arguments: p.optional_list(Self::argument)? });
            }
            Ok(())
        })?;
        self.module.entry_points_mut().push(entry);
        Ok(())
    }
}
