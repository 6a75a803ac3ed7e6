//! The sections that follow the header, in this order:
//!
//! | Section | Holds |
//! |---|---|
//! | Capacity | How many instructions or values there are, whichever is more, so that the module is allocated once |
//! | Text | The bytes of every [string](super::stream) |
//! | Outline | Counts: of variables, of each function's locals, and of each module-level instruction's results |
//! | [Definitions](super::definitions) | Types, constants and the like |
//! | Declarations | The environment, the properties, aliases, variables with the locals last, and entry points |
//! | [Code](super::code) | Module-level instructions, and then each function |
//! | [Debug information](super::debug) | Nodes and records, if the module has any |
//! | Annotations | The name, flags and decorations of each value that has any |
//!
//! Variables, functions, module-level values and types may all mention one another, in any order: an array's length is a
//! specialization constant, and a decoration names a later variable. So the outline comes first, and the decoder makes a
//! placeholder for each of the first three, which it fills in later. Annotations come last for the same reason: a
//! decoration may name any value.

use super::Result;
use super::definitions::SharedName;
use super::schema::InstFlags;
use super::state::{Decoder, Encoder};
use super::stream::{Input, Output};
use super::wire::Wire;
use crate::{
    Cursor, Decoration, Function, FunctionData, FunctionHints, Mode, Module, Name, Op, Type, Value,
    VariableData, limits,
};

/// With room for this many ops, a small shader's table never grows.
const USUAL_OPS: usize = 48;

/// What comes before each item after the code, and after the last. As in the schema, these numbers never change.
const END: u64 = 0;
const ANNOTATION: u64 = 1;
const DEBUG_INFO: u64 = 2;

/// What a function declares, apart from its locals and its parameters.
struct Prototype {
    name: Name,
    return_type: Type,
    hints: FunctionHints,
    decorations: Vec<Decoration>,
}

/// What the module's side tables hold for one value.
#[derive(Default, PartialEq)]
struct Annotation {
    name: Option<SharedName>,
    /// Those of a parameter or of a construct's result. Any other value has its instruction's.
    flags: InstFlags,
    decorations: Vec<Decoration>,
}

// As in the schema, these numbers never change.
records! {
    Prototype { name, return_type; 0 hints, 1 decorations }
    Annotation { ; 0 name, 1 flags, 2 decorations }
}

/// The bytes that follow the header, in pieces.
pub(super) fn write(module: &Module) -> [Vec<u8>; 6] {
    let (mut encoder, functions) = (Encoder::new(module), module.functions());
    let mut outline = encoder.outline(&functions);
    encoder.declarations(&functions);
    module.views(module.globals()).for_each(|view| encoder.instruction(view));
    functions.iter().for_each(|&function| encoder.function(function));
    if let Some(format) = module.debug_format() {
        DEBUG_INFO.write(&mut encoder);
        encoder.debug_info(format);
    }
    encoder.annotations();

    let Encoder { output, definitions, definition_count, values, .. } = encoder;
    outline.count(definition_count);
    let mut start = Output::default();
    start.count(module.inst_count().max(values.len()));
    start.count(definitions.text.len() + output.text.len());
    [start.numbers, definitions.text, output.text, outline.numbers, definitions.numbers, output.numbers]
}

/// Reads what follows the header. `empty_module` is told how many instructions to make room for.
pub(super) fn read(mut input: Input<'_>, empty_module: impl FnOnce(usize) -> Module) -> Result<Module> {
    let capacity = input.capacity()?;
    input.take_text()?;
    let mut module = empty_module(capacity);
    Decoder::new(&mut module, input).sections()?;
    Ok(module)
}

impl Encoder<'_> {
    /// Numbers the variables, the functions and the results of module-level instructions.
    fn outline(&mut self, functions: &[Function]) -> Output {
        let (module, mut outline) = (self.module, Output::default());
        outline.count(module.variables().count());
        module.variables().for_each(|(variable, _)| _ = self.numbers.variables.add(variable));
        outline.count(functions.len());
        for &function in functions {
            self.numbers.functions.add(function);
            outline.count(module[function].locals().len());
            module[function].locals().iter().for_each(|&local| _ = self.numbers.variables.add(local));
        }
        outline.count(module.insts(module.globals()).count());
        for view in module.views(module.globals()) {
            outline.count(view.results().len());
            view.results().iter().for_each(|&result| _ = self.add_module_value(result));
        }
        outline
    }

    fn declarations(&mut self, functions: &[Function]) {
        let module = self.module;
        module.environment().write(self);
        module.properties().write(self);
        self.output.count(module.types().aliases().count());
        for (name, target) in module.types().aliases() {
            self.output.string(name);
            target.write(self);
        }
        module.variables().for_each(|(_, data)| data.write(self));
        let locals = functions.iter().flat_map(|&function| module[function].locals());
        locals.for_each(|&local| module[local].write(self));
        self.list(module.entry_points());
    }

    fn function(&mut self, function: Function) {
        let FunctionData { ref name, return_type, hints, ref decorations, body, locals: _ } =
            self.module[function];
        Prototype { name: name.clone(), return_type, hints, decorations: decorations.clone() }.write(self);
        self.region(body);
    }

    /// Writes each annotation after its mark, and then the end. It also defines the structs that only pointers have
    /// named, since those may bring in constants that have names, and a decoration may bring in another pointer.
    fn annotations(&mut self) {
        let mut next = 0;
        loop {
            if let Some(&value) = self.values.get(next) {
                self.annotation(value);
                next += 1;
            } else if let Some(pointee) = self.pointees.pop_front() {
                self.define_struct(pointee);
            } else {
                return END.write(self);
            }
        }
    }

    fn annotation(&mut self, value: Value) {
        let module = self.module;
        let has_own_flags = module.producing_op(value).is_none_or(|op| op.is_construct());
        let annotation = Annotation {
            name: module.has_name(value).then(|| SharedName(module.name(value).clone())),
            flags: if has_own_flags { module.value_flags(value).into() } else { InstFlags::default() },
            decorations: module.decorations(value).to_vec(),
        };
        if annotation != Annotation::default() {
            ANNOTATION.write(self);
            self.unresolved_value(value);
            annotation.write(self);
        }
    }
}

impl Decoder<'_> {
    fn sections(mut self) -> Result<()> {
        self.tables.ops.reserve(USUAL_OPS);
        self.outline()?;
        self.definitions()?;
        self.declarations()?;
        let mut next = self.module.first(self.module.globals());
        while let Some(inst) = next {
            self.module_level_instruction(inst)?;
            next = self.module.next(inst);
        }
        for index in 0..self.tables.functions.len() {
            self.function(self.tables.functions[index])?;
        }
        loop {
            match self.read()? {
                END => break,
                ANNOTATION => self.annotation()?,
                DEBUG_INFO => self.debug_info()?,
                other => return Err(self.input.unknown("Section", other)),
            }
        }
        if self.names_debug_nodes {
            self.module.validate_debug_info().map_err(|error| self.input.malformed(error))?;
        }
        self.module.keep_scratch(self.tables);
        self.input.finish()
    }

    /// Makes the placeholders.
    fn outline(&mut self) -> Result<()> {
        for _ in 0..self.input.count()? {
            self.module.add_blank_variable(Mode::Private);
        }
        for _ in 0..self.input.count()? {
            let function = self.module.add_function(Name::default(), &[], Type::VOID);
            self.tables.functions.push(function);
            let count = self.input.count()?;
            self.module[function].locals.reserve_exact(count);
            for _ in 0..count {
                let local = self.module.add_blank_variable(Mode::Function);
                self.module[function].locals.push(local);
            }
        }
        for _ in 0..self.input.count()? {
            let inst = self.module.insert(Cursor::End(self.module.globals()), Op::Unreachable, &[], &[]);
            for _ in 0..self.value_count()? {
                // Types are checked before this one is known. Any of them may mention an integer.
                self.module.add_result(inst, Type::U32);
            }
        }
        Ok(())
    }

    fn declarations(&mut self) -> Result<()> {
        *self.module.environment_mut() = self.read()?;
        self.module.types_mut().has_narrow_pointers = self.module.environment().has_narrow_pointers;
        *self.module.properties_mut() = self.read()?;
        for _ in 0..self.input.count()? {
            let (name, target): (Name, _) = (self.read()?, self.read()?);
            self.module.types_mut().alias(name, target);
        }
        for index in 0.. {
            let Some(variable) = self.module.nth_variable(index) else { break };
            let is_local = self.module[variable].mode == Mode::Function;
            self.module[variable] = VariableData::read(self)?;
            let fits = (self.module[variable].mode == Mode::Function) == is_local;
            self.input.require(fits, "locals, and only those, are in function memory")?;
        }
        *self.module.entry_points_mut() = self.read()?;
        Ok(())
    }

    fn function(&mut self, function: Function) -> Result<()> {
        let Prototype { name, return_type, hints, decorations } = self.read()?;
        let data = &mut self.module[function];
        (data.name, data.return_type, data.hints, data.decorations) = (name, return_type, hints, decorations);
        let body = data.body;
        self.region(body)
    }

    fn annotation(&mut self) -> Result<()> {
        let (value, Annotation { name, flags, decorations }) = (self.read()?, self.read()?);
        if let Some(SharedName(name)) = name {
            self.module.set_name(value, name);
        }
        if flags != InstFlags::default() {
            self.module.set_value_flags(value, flags.into());
        }
        for decoration in decorations {
            let has_room = self.module.decorations(value).len() < limits::VALUE_DECORATIONS;
            self.input.require(has_room, "a value has too many decorations")?;
            self.module.decorate(value, decoration);
        }
        Ok(())
    }
}
