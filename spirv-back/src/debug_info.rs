//! Writes source-level debug information as `NonSemantic.Shader.DebugInfo`.
//!
//! Nodes follow the module's variables. Records and scopes go among the code, and add nothing else to it: no block, no
//! conversion, no use of a variable that an entry point would have to list, and no capability. A value that SPIR-V has no
//! id for is written as undefined.

use rspirv::spirv::Op as Opcode;
use tepui_ir::{
    Capability, Constant, DebugKind, DebugNode, DebugOperand, DebugRecord, DebugTarget, DebugView,
    Definition, Function, Inst, Location, Mode, Op, Owner, SourceLoc, Type, TypeKind, Value, Variable,
};
use tepui_spirv::debug_info::{DECLARE, FUNCTION_DEFINITION, LINE, NO_LINE, NO_SCOPE, SCOPE, VALUE};

use crate::section::{Id, Words};
use crate::writer::{Result, Writer};

/// The most members or elements of a constant that are each given a `DebugValue`.
const MOST_PARTS: usize = 64;

/// The state of writing debug information.
pub(crate) struct DebugState<'m> {
    view: DebugView<'m>,
    void: Id,
    set: Id,
    /// The ids of a `DebugInfoNone` and of an empty `DebugExpression`.
    none: Id,
    no_expression: Id,
    /// The id of each node, by its index.
    nodes: Vec<Id>,
}

impl<'m> Writer<'m> {
    fn debug_state(&self) -> &DebugState<'m> {
        self.debug_state.as_ref().expect("nodes are declared before any code")
    }

    fn node_id(&self, node: DebugNode) -> Id {
        self.debug_state().nodes[node.index()]
    }

    #[cold]
    pub(crate) fn declare_debug_nodes(&mut self, format: &'m str) -> Result<()> {
        let (module, view) = (self.module, DebugView::new(self.module));
        let (void, set) = (self.type_id(Type::VOID)?, self.extended_set(format));
        let [none, no_expression] = [DebugKind::InfoNone, DebugKind::Expression].map(|kind| {
            let id = self.fresh_id();
            self.declarations.add(Opcode::ExtInst, [void, id, set, kind.0]);
            id
        });
        // The nodes that say nothing are those two, so that they do not pile up over round trips.
        let shared = |node: DebugNode| match (module[node].kind, &module[node].operands[..]) {
            (DebugKind::InfoNone, []) => Some(none),
            (DebugKind::Expression, []) => Some(no_expression),
            _ => None,
        };
        let mut nodes = vec![0; module.debug_nodes().len()];
        view.nodes().for_each(|node| nodes[node.index()] = shared(node).unwrap_or_else(|| self.fresh_id()));
        let order: Vec<_> = view.nodes().filter(|&node| shared(node).is_none()).collect();
        self.debug_state = Some(Box::new(DebugState { view, void, set, none, no_expression, nodes }));
        order.into_iter().try_for_each(|node| self.declare_debug_node(node))
    }

    fn declare_debug_node(&mut self, node: DebugNode) -> Result<()> {
        let (kind, id) = (self.module[node].kind, self.node_id(node));
        let (mut opcode, mut words) = (Opcode::ExtInst, Words::new());
        for (index, operand) in self.debug_state().view.operands(node).enumerate() {
            if matches!(operand, DebugOperand::Node(other) if self.node_id(other) >= id) {
                opcode = Opcode::ExtInstWithForwardRefsKHR;
                self.requirements.extension("SPV_KHR_relaxed_extended_instruction");
            }
            let is_size = index > 0
                && matches!(
                    kind,
                    DebugKind::TypeArray | DebugKind::TypeVectorIdEXT | DebugKind::TypeCooperativeMatrixKHR
                );
            words.push(match self.debug_operand(operand, is_size)? {
                Some(id) => id,
                // A size must be a number, and 0 is that of an array whose length is not known.
                None if is_size => self.uint(0)?,
                None => self.debug_state().none,
            });
        }
        let &DebugState { void, set, .. } = self.debug_state();
        self.declarations.add_list(opcode, [void, id, set, kind.0], &words);
        Ok(())
    }

    fn debug_operand(&mut self, operand: DebugOperand, is_size: bool) -> Result<Option<Id>> {
        Ok(match operand {
            DebugOperand::Number(number) => Some(self.uint(number)?),
            DebugOperand::Text(text) => Some(self.string_id(&text)),
            DebugOperand::Node(node) => Some(self.node_id(node)),
            DebugOperand::Variable(variable) => Some(self.variables[variable]),
            DebugOperand::Value(value) => match self.module.as_bits(value).map(u32::try_from) {
                // Specialization may have left a signed constant.
                Some(Ok(size)) if is_size => Some(self.uint(size)?),
                _ => self.existing_id(value)?,
            },
            DebugOperand::Void => Some(self.debug_state().void),
            _ => None,
        })
    }

    /// The id of a value, if naming it takes no code and no capability.
    fn existing_id(&mut self, value: Value) -> Result<Option<Id>> {
        let (module, types, ty) = (self.module, self.module.types(), self.module.type_of(value));
        let scalar = types.scalar(ty);
        let has = |capability| self.requirements.declares(capability);
        let is_computable = match (scalar, types.kind(scalar)) {
            (Type::BOOL | Type::F32 | Type::U32 | Type::I32, _) => true,
            (Type::U8 | Type::I8, _) => has(Capability::Int8),
            (Type::U16 | Type::I16, _) => has(Capability::Int16),
            (Type::U64 | Type::I64, _) => has(Capability::Int64),
            (Type::F16, _) => has(Capability::Float16),
            (Type::F64, _) => has(Capability::Float64),
            (_, TypeKind::Int { .. } | TypeKind::Float(_)) => false,
            _ => return Ok(self.written_id(value)),
        };
        let is_usual = types.is_matrix(ty) || types.is_primitive(ty) && types.lanes(ty) <= 4;
        match module.constant(value) {
            // A type that may only be loaded, stored and converted cannot be an operand.
            _ if !is_computable => Ok(None),
            Some(_) if is_usual => self.value(value).map(Some),
            _ => Ok(self.written_id(value)),
        }
    }

    fn written_id(&self, value: Value) -> Option<Id> {
        let is_pointer = self.module.pointer_of(value).is_some();
        let converted = self.spirv_types.get(&value).filter(|_| !is_pointer).map(|&(id, _)| id);
        // The id of a `deref.var` is its variable's, and to name that is to use it.
        let is_variable = matches!(self.module.producing_op(value), Some(Op::DerefVar(_)));
        Some(self.ids[value]).filter(|&id| id != 0 && !is_variable).or(converted)
    }

    fn add_debug_code(&mut self, number: u32, operands: &[Id]) {
        let (&DebugState { void, set, .. }, id) = (self.debug_state(), self.id_counter.peek());
        self.fresh_id();
        self.code.add_list(Opcode::ExtInst, [void, id, set, number], operands);
    }

    /// Ties the function that has just been begun to its node.
    #[cold]
    pub(crate) fn define_debug_function(&mut self, function: Function) {
        if let Some(node) = self.module.debug_function(function) {
            let operands = [self.node_id(node), self.function_id(function)];
            self.add_debug_code(FUNCTION_DEFINITION, &operands);
        }
    }

    /// Emits what differs between two locations: the scope, the line, or both.
    #[cold]
    pub(crate) fn change_debug_location(&mut self, old: Option<SourceLoc>, new: Option<SourceLoc>) {
        let (module, nowhere) = (self.module, Location::new("", 0, 0));
        let [from, to] = [old, new].map(|location| location.map_or(&nowhere, |it| &module[it]));
        // Code that has no location stays in the scope around it, so that a debugger's call stack does not flicker.
        if new.is_some() && (from.scope, from.inlined_at) != (to.scope, to.inlined_at) {
            let operands: Words =
                to.scope.into_iter().chain(to.scope.and(to.inlined_at)).map(|it| self.node_id(it)).collect();
            self.add_debug_code(if operands.is_empty() { NO_SCOPE } else { SCOPE }, &operands);
        }
        if (from.line, from.column, from.range, &from.file) == (to.line, to.column, to.range, &to.file) {
            return;
        }
        let is_op_line = |location: &Location| location.range.is_none() && location.line != 0;
        if is_op_line(to) {
            let file = self.string_id(&to.file);
            self.code.add(Opcode::Line, [file, to.line, to.column]);
        } else if is_op_line(from) {
            self.code.add(Opcode::NoLine, []);
        }
        if let Some(range) = to.range {
            let [a, b, c, d] = [to.line, range.end_line, to.column, range.end_column]
                .map(|number| self.uint(number).expect("every module may have 32-bit integers"));
            self.add_debug_code(LINE, &[self.node_id(range.source), a, b, c, d]);
        } else if from.range.is_some() {
            self.add_debug_code(NO_LINE, &[]);
        }
    }

    /// Writes the records just before an instruction.
    pub(crate) fn debug_records(&mut self, before: Inst) -> Result<()> {
        for record in self.debug_state().view.records(before).to_vec() {
            match record.target {
                DebugTarget::Variable(variable) => self.debug_declare(&record, variable)?,
                DebugTarget::Pointee(pointer) => self.debug_pointee(&record, pointer)?,
                DebugTarget::Value(value) => self.debug_value(&record, Some(value))?,
                DebugTarget::Unknown => self.debug_value(&record, None)?,
            }
        }
        Ok(())
    }

    fn debug_declare(&mut self, record: &DebugRecord, variable: Variable) -> Result<()> {
        let is_listed = || self.module.entry_points().iter().all(|entry| entry.interface.contains(&variable));
        if self.module[variable].mode == Mode::Function || is_listed() {
            self.add_record(DECLARE, record, self.variables[variable])?;
        }
        Ok(())
    }

    /// `DebugDeclare` takes a variable or a parameter, and no other pointer.
    fn debug_pointee(&mut self, record: &DebugRecord, pointer: Value) -> Result<()> {
        let module = self.module;
        match (module.definition(pointer), module.producing_op(pointer)) {
            (_, Some(&Op::DerefVar(variable))) => self.debug_declare(record, variable),
            (Definition::Parameter(region, _), _) if matches!(module.owner(region), Owner::Function(_)) => {
                self.add_record(DECLARE, record, self.ids[pointer])
            }
            _ => Ok(()),
        }
    }

    fn debug_value(&mut self, record: &DebugRecord, value: Option<Value>) -> Result<()> {
        let module = self.module;
        if let Some(id) = value.map(|value| self.existing_id(value)).transpose()?.flatten() {
            return self.add_record(VALUE, record, id);
        }
        let undefined = self.declare_undefined(Type::U32)?;
        self.add_record(VALUE, record, undefined)?;
        // To declare an aggregate's type might take what the module no longer has, so a constant is given by its parts.
        if let Some(Constant::Composite(parts)) = value.and_then(|value| module.constant(value)) {
            for (&part, index) in parts.iter().take(MOST_PARTS).zip(0..) {
                if let Some(id) = self.existing_id(module.resolve(part))? {
                    let mut record = record.clone();
                    record.path.push(index);
                    self.add_record(VALUE, &record, id)?;
                }
            }
        }
        Ok(())
    }

    fn add_record(&mut self, number: u32, record: &DebugRecord, target: Id) -> Result<()> {
        if record.location.is_some() {
            self.locate_at(record.location);
        }
        let expression = record.expression.map_or(self.debug_state().no_expression, |it| self.node_id(it));
        let mut operands = Words::from_slice(&[self.node_id(record.variable), target, expression]);
        for &index in &record.path {
            operands.push(self.uint(index)?);
        }
        self.add_debug_code(number, &operands);
        Ok(())
    }
}
