//! The writer's state, and the steps that every kind of instruction shares.

use rspirv::spirv::Op as Opcode;
use rustc_hash::FxHashMap;
use tepui_ir::{
    Error, FloatControls, Function, GrowthLimit, Module, Name, Pointer, SideTable, Type, Value, Variable,
};

use crate::function::Flow;
use crate::lookahead::Lookahead;
use crate::module::{Declared, References, Requirements};
use crate::section::{Id, Section, Words};

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// The type that a value has in SPIR-V, where that is not the one that it has in the IR.
///
/// Values have bare types in the IR and casts are free; SPIR-V has neither. So a value keeps the type that it
/// came with, and is converted only for a use that needs another.
#[derive(Clone, Copy)]
pub(crate) enum SpirvType {
    /// An aggregate of the same shape.
    Aggregate(Type),
    /// A logical pointer with another stride or pointee.
    Pointer(Pointer),
}

/// The last id that has been given out.
pub(crate) struct IdCounter(Id);

impl IdCounter {
    /// The id that will be given out next.
    pub(crate) fn peek(&self) -> Id {
        self.0 + 1
    }

    #[inline]
    pub(crate) fn next(&mut self) -> Id {
        self.0 += 1;
        self.0
    }
}

pub(crate) struct Writer<'m> {
    pub(crate) module: &'m Module,
    pub(crate) lookahead: &'m Lookahead,
    pub(crate) id_counter: IdCounter,

    /// Capabilities, extensions and the memory model.
    pub(crate) preamble: &'m mut Section,
    pub(crate) entry_points: &'m mut Section,
    pub(crate) execution_modes: &'m mut Section,
    /// Strings and sources.
    pub(crate) debug: &'m mut Section,
    pub(crate) names: &'m mut Section,
    pub(crate) decorations: &'m mut Section,
    /// Types, constants and variables.
    pub(crate) declarations: &'m mut Section,
    pub(crate) code: &'m mut Section,
    /// Whether operations become specialization constants, rather than code.
    pub(crate) at_module_level: bool,

    /// The ids of the values whose type in SPIR-V is their type in the IR.
    pub(crate) ids: &'m mut SideTable<Value, Id>,
    /// The ids of the other values, with the type that each has in SPIR-V.
    pub(crate) spirv_types: FxHashMap<Value, (Id, SpirvType)>,
    pub(crate) variables: &'m mut SideTable<Variable, Id>,
    functions: &'m mut SideTable<Function, Id>,
    strings: FxHashMap<Name, Id>,
    pub(crate) declared: &'m mut Declared,
    pub(crate) requirements: Requirements<'m>,
    pub(crate) references: &'m mut References,
    /// What the execution modes imply for the code that is being written, and for each function.
    pub(crate) float_controls: FloatControls,
    pub(crate) float_controls_of: Box<dyn Fn(Function) -> FloatControls>,
    pub(crate) flow: &'m mut Flow,
    /// How many more parts of aggregates may be spelled out, as they must be before SPIR-V 1.4.
    pub(crate) parts_left: usize,
    /// The layouts that a kernel's consumer will give its types.
    pub(crate) layouts: tepui_ir::CLayouts,
    /// The variables that have been declared early, because an initializer points to them.
    pub(crate) is_declared_early: SideTable<Variable, bool>,
    pub(crate) debug_state: Option<Box<crate::debug_info::DebugState<'m>>>,
}

/// The memory behind a [`Writer`], which is kept between modules.
#[derive(Default)]
pub(crate) struct Tables {
    preamble: Section,
    entry_points: Section,
    execution_modes: Section,
    debug: Section,
    names: Section,
    decorations: Section,
    declarations: Section,
    code: Section,
    ids: SideTable<Value, Id>,
    variables: SideTable<Variable, Id>,
    functions: SideTable<Function, Id>,
    declared: Declared,
    references: References,
    flow: Flow,
}

tepui_ir::reusable!(Tables {
    preamble,
    entry_points,
    execution_modes,
    debug,
    names,
    decorations,
    declarations,
    code,
    ids,
    variables,
    functions,
    declared,
    references,
    flow
});

impl<'m> Writer<'m> {
    pub(crate) fn new(module: &'m Module, lookahead: &'m Lookahead, tables: &'m mut Tables) -> Self {
        const WORDS_PER_INSTRUCTION: usize = 5;
        for section in [&mut tables.names, &mut tables.decorations, &mut tables.declarations] {
            section.reserve(250);
        }
        for section in [&mut tables.preamble, &mut tables.entry_points, &mut tables.execution_modes] {
            section.reserve(32);
        }
        tables.code.reserve(32 + WORDS_PER_INSTRUCTION * module.inst_count());
        tables.ids.reserve(module.value_count());
        tables.declared.prepare(module);
        Self {
            module,
            lookahead,
            id_counter: IdCounter(0),
            preamble: &mut tables.preamble,
            entry_points: &mut tables.entry_points,
            execution_modes: &mut tables.execution_modes,
            debug: &mut tables.debug,
            names: &mut tables.names,
            decorations: &mut tables.decorations,
            declarations: &mut tables.declarations,
            code: &mut tables.code,
            at_module_level: true,
            ids: &mut tables.ids,
            spirv_types: FxHashMap::default(),
            variables: &mut tables.variables,
            functions: &mut tables.functions,
            strings: FxHashMap::default(),
            declared: &mut tables.declared,
            requirements: Requirements::new(module.environment()),
            references: &mut tables.references,
            float_controls: FloatControls::of_module(module),
            float_controls_of: Box::new(FloatControls::by_function(module)),
            flow: &mut tables.flow,
            layouts: Default::default(),
            is_declared_early: SideTable::new(),
            parts_left: GrowthLimit::of(module).room(module),
            debug_state: None,
        }
    }

    #[inline]
    pub(crate) fn fresh_id(&mut self) -> Id {
        self.id_counter.next()
    }

    pub(crate) fn function_id(&mut self, function: Function) -> Id {
        if self.functions[function] == 0 {
            self.functions[function] = self.fresh_id();
        }
        self.functions[function]
    }

    pub(crate) fn string_id(&mut self, text: &Name) -> Id {
        if let Some(&id) = self.strings.get(text) {
            return id;
        }
        let id = self.fresh_id();
        self.debug.add_text(Opcode::String, [id], text, &[]);
        self.strings.insert(text.clone(), id);
        id
    }

    /// The id of a value, with the type that it has in the IR. This may add code to the current block.
    #[inline(always)]
    pub(crate) fn value(&mut self, value: Value) -> Result<Id> {
        match self.ids[value] {
            0 => self.make_value(value),
            id => Ok(id),
        }
    }

    fn make_value(&mut self, value: Value) -> Result<Id> {
        let (module, ty) = (self.module, self.module.type_of(value));
        if module.constant(value).is_some() {
            return self.constant(value);
        }
        match (self.spirv_types.get(&value).copied(), module.pointer_of(value), module.producer(value)) {
            (Some((id, SpirvType::Aggregate(held))), ..) => self.convert_aggregate(id, held, ty),
            (Some((id, SpirvType::Pointer(held))), Some(wanted), _) => self.convert_pointer(id, held, wanted),
            (None, _, Some(inst)) if self.is_made_at_each_use(module.view(inst)) => {
                self.handle(module.view(inst))
            }
            _ => Err(Error::invalid("a value is used before it is defined")),
        }
    }

    #[inline]
    pub(crate) fn values(&mut self, values: &[Value]) -> Result<Words> {
        let mut ids = Words::new();
        for &value in values {
            ids.push(self.value(value)?);
        }
        Ok(ids)
    }

    /// Adds an operation that has a result: as code, or at module level as a specialization constant.
    #[inline]
    pub(crate) fn emit(&mut self, opcode: Opcode, ty: Id, operands: &[u32]) -> Result<Id> {
        if self.at_module_level {
            return self.emit_spec_constant(opcode, ty, operands);
        }
        let id = self.fresh_id();
        self.code.add_list(opcode, [ty, id], operands);
        Ok(id)
    }

    /// As [`emit`](Self::emit), with a type of the IR.
    #[inline]
    pub(crate) fn emit_typed(&mut self, opcode: Opcode, ty: Type, operands: &[u32]) -> Result<Id> {
        let ty = self.type_id(ty)?;
        self.emit(opcode, ty, operands)
    }
}
