//! The reader's state, and the steps that every kind of instruction shares.

use rustc_hash::FxHashMap;
use tepui_ir::{
    Cursor, Error, Inst, Module, Name, Op, Qualifiers, SideTable, SourceLoc, Type, TypeKind, Value, Values,
    Version,
};

use crate::annotations::Annotations;
use crate::binary::{self, Instruction, Result};
use crate::function::{FlowState, ScopeId, Scopes};
use crate::ids::{IdKind, Ids, ValueInfo};
use crate::module::{Deferred, SharedLayout};

pub(crate) struct Reader<'w> {
    pub(crate) words: &'w [u32],
    /// The instruction being read, which is where an error is reported.
    pub(crate) offset: usize,
    pub(crate) module: &'w mut Module,
    pub(crate) ids: Ids,
    pub(crate) annotations: Annotations,
    pub(crate) strings: Vec<Name>,
    pub(crate) deferred: Deferred,
    pub(crate) scopes: Scopes,
    pub(crate) flow: FlowState,
    pub(crate) location: Option<SourceLoc>,
    /// The structs that are decorated `BufferBlock`.
    pub(crate) buffer_blocks: SideTable<Type, bool>,
    pub(crate) shared_layout: SharedLayout,
    /// The layouts of a kernel's types.
    pub(crate) layouts: tepui_ir::CLayouts,
    /// For each element type, the stride of its arrays, or `None` if they disagree. It is filled when first needed.
    pub(crate) array_strides: FxHashMap<Type, Option<u32>>,
    /// Whether any opaque type has been declared.
    pub(crate) has_opaque_types: bool,
    /// The qualifiers that are assumed for a pointer that cannot be traced to its variable.
    pub(crate) untraced_qualifiers: Qualifiers,
    /// Whether to take what HLSL compilers leave for legalization.
    pub(crate) takes_hlsl: bool,
    /// Whether a `DebugCompilationUnit` says that its language is HLSL. Such a module need have no `OpSource`.
    pub(crate) has_hlsl_unit: bool,
}

/// The fields of a [`Reader`] that keep their memory between modules.
#[derive(Default)]
pub(crate) struct Tables {
    ids: Ids,
    annotations: Annotations,
    scopes: Scopes,
    flow: FlowState,
    buffer_blocks: SideTable<Type, bool>,
}

tepui_ir::reusable!(Tables { ids, annotations, scopes, flow, buffer_blocks });

/// The result that an instruction declares.
#[derive(Clone, Copy)]
pub(crate) struct ResultId {
    pub(crate) id: u32,
    /// Its type in SPIR-V.
    pub(crate) declared: Type,
    /// Its type in the IR.
    pub(crate) ty: Type,
}

impl<'w> Reader<'w> {
    /// A reader that fills `module`, which is empty.
    pub(crate) fn new(
        words: &'w [u32],
        module: &'w mut Module,
        tables: &mut Tables,
        (version, bound): (Version, u32),
    ) -> Self {
        let Tables { mut ids, mut annotations, mut scopes, flow, buffer_blocks } = std::mem::take(tables);
        annotations.prepare(words.len());
        ids.prepare(bound, words.len());
        scopes.open_module(module.globals());
        module.environment_mut().version = version;
        Self {
            words,
            offset: binary::HEADER_WORDS,
            ids,
            annotations,
            strings: Vec::new(),
            deferred: Deferred::default(),
            scopes,
            flow,
            location: None,
            buffer_blocks,
            shared_layout: SharedLayout::NoBlocks,
            layouts: Default::default(),
            array_strides: FxHashMap::default(),
            has_opaque_types: false,
            untraced_qualifiers: Qualifiers::empty(),
            takes_hlsl: false,
            has_hlsl_unit: false,
            module,
        }
    }

    /// Gives back the memory that [`new`](Self::new) took.
    pub(crate) fn finish(&mut self, tables: &mut Tables) {
        use std::mem::swap;
        swap(&mut tables.ids, &mut self.ids);
        swap(&mut tables.annotations, &mut self.annotations);
        swap(&mut tables.scopes, &mut self.scopes);
        swap(&mut tables.flow, &mut self.flow);
        swap(&mut tables.buffer_blocks, &mut self.buffer_blocks);
    }

    /// Decodes the instruction at `offset`, and gives the next one's offset. Errors are now reported there.
    #[inline(always)]
    pub(crate) fn visit(&mut self, offset: usize) -> Result<(Instruction<'w>, usize)> {
        self.offset = offset;
        Instruction::at(self.words, offset)
    }

    /// Takes the result type and the result id.
    #[inline(always)]
    pub(crate) fn result_id(&self, instruction: &mut Instruction) -> Result<ResultId> {
        let [ty, id] = instruction.words()?;
        let declared = self.ids.ty(ty)?;
        Ok(ResultId { id, declared, ty: self.module.types().bare(declared) })
    }

    /// Checks the type of a parameter, a phi or a constant, which no instruction's type rule will check.
    pub(crate) fn check_value_type(&self, ty: Type) -> Result<()> {
        let types = self.module.types();
        let is_sized = ty != Type::VOID && types.is_defined(ty) && !types.holds_runtime_array(ty);
        ensure!(is_sized, "a value cannot have the type {}", types.display(ty));
        Ok(())
    }

    pub(crate) fn intern(&mut self, kind: TypeKind) -> Type {
        self.module.types_mut().intern(kind)
    }

    /// The value of an id, usable in the current region.
    #[inline(always)]
    pub(crate) fn value_info(&mut self, id: u32) -> Result<ValueInfo> {
        match self.ids.get(id).kind {
            IdKind::Value(info) | IdKind::Variable(_, info) if self.scopes.is_open(info.scope) => Ok(info),
            _ => self.bring_into_scope(id),
        }
    }

    #[inline(always)]
    pub(crate) fn value(&mut self, id: u32) -> Result<Value> {
        self.value_info(id).map(|info| info.value)
    }

    #[inline(always)]
    pub(crate) fn values(&mut self, ids: &[u32]) -> Result<Values> {
        let mut values = Values::new();
        for &id in ids {
            values.push(self.value(id)?);
        }
        Ok(values)
    }

    /// The value of an id that must be a constant, or an expression over specialization constants.
    pub(crate) fn module_level_value(&self, id: u32) -> Result<Value> {
        match self.ids.get(id).kind {
            IdKind::Value(info) if info.scope == ScopeId::MODULE => Ok(info.value),
            _ => Err(self.ids.is_not(id, "a constant")),
        }
    }

    /// The bits of an id that is a scalar constant of up to 32 bits.
    #[inline]
    pub(crate) fn constant_word(&self, id: u32) -> Option<u32> {
        let IdKind::Value(info) = self.ids.get(id).kind else { return None };
        self.module.as_bits(info.value)?.try_into().ok()
    }

    pub(crate) fn string(&self, id: u32) -> Result<Name> {
        match self.ids.get(id).kind {
            IdKind::String(index) => Ok(self.strings[index as usize].clone()),
            _ => Err(self.ids.is_not(id, "a string")),
        }
    }

    pub(crate) fn add_string(&mut self, string: Name) -> u32 {
        self.strings.push(string);
        self.strings.len() as u32 - 1
    }

    #[inline(always)]
    fn append(&mut self, op: Op, operands: &[Value], results: &[Type]) -> (Inst, Option<Value>) {
        let made = self.module.insert_with_result(Cursor::End(self.scopes.region()), op, operands, results);
        if let Some(location) = self.location {
            self.module.set_source_loc(made.0, location);
        }
        made
    }

    /// Appends an instruction to the current region. Its types must be right by construction.
    #[inline(always)]
    pub(crate) fn emit_unchecked(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Inst {
        self.append(op, operands, results).0
    }

    /// As [`emit_unchecked`](Self::emit_unchecked), for one result, which it gives too.
    #[inline(always)]
    pub(crate) fn emit_value_unchecked(&mut self, op: Op, operands: &[Value], ty: Type) -> (Inst, Value) {
        let (inst, result) = self.append(op, operands, &[ty]);
        (inst, result.expect("it was given a result"))
    }

    /// Appends an instruction to the current region, and checks its types.
    pub(crate) fn emit(&mut self, op: Op, operands: &[Value], results: &[Type]) -> Result<Inst> {
        let inst = self.emit_unchecked(op, operands, results);
        self.module.validate_inst(inst).map(|()| inst)
    }

    /// As [`emit`](Self::emit), for one result. Most instructions come this way.
    pub(crate) fn emit_value(&mut self, op: Op, operands: &[Value], ty: Type) -> Result<Value> {
        let mut types = [Type::VOID; 4];
        match types.get_mut(..operands.len()) {
            Some(types) if self.scopes.current() != ScopeId::MODULE => {
                types.iter_mut().zip(operands).for_each(|(ty, &operand)| *ty = self.module.type_of(operand));
                self.module.validate_signature(op, types, &[ty])?;
                Ok(self.emit_value_unchecked(op, operands, ty).1)
            }
            _ => self.emit(op, operands, &[ty]).map(|inst| self.module.result(inst)),
        }
    }

    /// Appends an instruction that has one result, and binds the result id to it.
    #[inline]
    pub(crate) fn emit_result(&mut self, result: ResultId, op: Op, operands: &[Value]) -> Result<()> {
        let value = self.emit_value(op, operands, result.ty)?;
        self.bind(result, value)
    }

    /// Appends an instruction with two results, which SPIR-V gives as a struct.
    pub(crate) fn emit_pair(&mut self, result: ResultId, op: Op, operands: &[Value]) -> Result<()> {
        let [first, second] = self.module.types().members(result.ty) else {
            return Err(Error::invalid("its result must be a struct of two members"));
        };
        let inst = self.emit(op, operands, &[first.ty, second.ty])?;
        let parts = Values::from(self.module.results(inst));
        self.annotate_value(result.id, parts[0])?;
        self.module.set_name(parts[0], "");
        self.emit_result(result, Op::Construct, &parts)
    }

    /// Makes the result id stand for a value of the current region.
    #[inline(always)]
    pub(crate) fn bind(&mut self, result: ResultId, value: Value) -> Result<()> {
        let is_untraced = !self.untraced_qualifiers.is_empty() && self.may_hide_qualifiers(result.ty);
        let qualifiers = if is_untraced { self.untraced_qualifiers } else { Qualifiers::empty() };
        self.bind_with(result, value, qualifiers)
    }

    /// As [`bind`](Self::bind), for a pointer whose qualifiers are known.
    #[inline(always)]
    pub(crate) fn bind_with(&mut self, result: ResultId, value: Value, qualifiers: Qualifiers) -> Result<()> {
        let (scope, declared) = (self.scopes.current(), result.declared);
        self.bind_info(result.id, ValueInfo { value, scope, declared, qualifiers })
    }

    #[inline(always)]
    pub(crate) fn bind_info(&mut self, id: u32, info: ValueInfo) -> Result<()> {
        if self.ids.define(id, IdKind::Value(info))? { self.annotate_info(id) } else { Ok(()) }
    }

    /// Applies the names and decorations of an id that has just been bound.
    #[inline(never)]
    fn annotate_info(&mut self, id: u32) -> Result<()> {
        if let IdKind::Value(mut info) = self.ids.get(id).kind {
            info.qualifiers |= self.annotate_value(id, info.value)?;
            self.ids.get_mut(id)?.kind = IdKind::Value(info);
        }
        Ok(())
    }

    /// Whether a pointer of this type could come from a variable or member with qualifiers of its own.
    fn may_hide_qualifiers(&self, ty: Type) -> bool {
        use tepui_ir::Modes;
        let types = self.module.types();
        types.as_pointer(ty).is_some_and(|pointer| match pointer.modes {
            Modes::FUNCTION | Modes::PRIVATE => false,
            Modes::GLOBAL => !types.is_block(pointer.pointee),
            _ => true,
        })
    }
}
