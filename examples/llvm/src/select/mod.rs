//! Instruction selection. LLVM has SSA, blocks and composites too, so tepui's graph is written out block for block.

mod alu;
mod memory;
mod syntax;

use std::collections::HashMap;
use std::fmt::Write;

use tepui::Module;
use tepui::ir::analysis::{Block, Cfg};
use tepui::ir::{BuiltIn, Error, Inst, Op, Value};

use crate::triple::Dialect;
use crate::{Sizes, Triple};
use syntax::{Operand, list, type_name};

/// The whole LLVM module.
pub(crate) fn module(module: &Module, triple: Triple, sizes: Sizes) -> Result<String, Error> {
    let dialect = triple.dialect();
    let Dialect { processor, calling_convention, more_parameters, constant, .. } = dialect;
    let mut selector =
        Selector { module, triple, dialect, values: HashMap::new(), temporaries: 0, code: String::new() };
    let (globals, allocation) = selector.memory_blocks(sizes)?;
    let body = selector.function(&Cfg::new(module, module.entry_points()[0].function))?;
    let header = dialect.header.replace("$INVOCATIONS", &sizes.invocations.to_string());
    Ok(format!(
        "; Compile with LLVM 19 or later, and {processor}.\n{header}\n{globals}
define {calling_convention} void @shader({constant} %table, {constant} %push_constants, \
i32 %groups.x, i32 %groups.y, i32 %groups.z{more_parameters}) #0 {{
{allocation}  br label %b0
{body}}}\n"
    ))
}

struct Selector<'a> {
    module: &'a Module,
    triple: Triple,
    dialect: &'static Dialect,
    values: HashMap<Value, Operand>,
    temporaries: u32,
    /// The block that is being written.
    code: String,
}

fn lacking(what: impl std::fmt::Display) -> Error {
    Error::unsupported(format!("{what} in the LLVM back end"))
}

impl Selector<'_> {
    fn function(&mut self, cfg: &Cfg<'_>) -> Result<String, Error> {
        let module = self.module;
        let mut blocks = Vec::new();
        for block in cfg.blocks() {
            for &phi in cfg.phis(block) {
                let name = self.fresh(&self.type_of(phi)?);
                self.values.insert(phi, name);
            }
            for inst in cfg.insts(block) {
                let results = self.operation(inst).map_err(|error| module.error_at(inst, error))?;
                self.values.extend(module.results(inst).iter().copied().zip(results));
            }
            self.terminator(cfg, block)?;
            blocks.push(std::mem::take(&mut self.code));
        }
        // Phis are written last, since those of a loop take values from later blocks.
        for (block, code) in cfg.blocks().zip(blocks) {
            _ = writeln!(self.code, "b{}:", block.index());
            for (index, &phi) in cfg.phis(block).iter().enumerate() {
                let edge = |(from, value): (Block, _)| {
                    Ok(format!("[{}, %b{}]", self.operand(value)?.name, from.index()))
                };
                let edges = cfg.incoming(block, index).map(edge).collect::<Result<Vec<_>, Error>>()?;
                let Operand { ty, name } = self.operand(phi)?;
                self.line(format_args!("{name} = phi {ty} {}", list(edges)));
            }
            self.code += &code;
        }
        Ok(std::mem::take(&mut self.code))
    }

    /// Control flow is plain, so only an `if` has several successors.
    fn terminator(&mut self, cfg: &Cfg<'_>, block: Block) -> Result<(), Error> {
        let targets = list(cfg.successors(block).iter().map(|next| format!("label %b{}", next.index())));
        match cfg.terminator(block).map(|inst| (inst, self.module.op(inst))) {
            Some((inst, Op::If)) => {
                let condition = self.operand(self.module.operand(inst, 0))?;
                self.line(format_args!("br {condition}, {targets}"));
            }
            Some((_, Op::Return | Op::Unreachable)) => self.line("ret void"),
            Some((inst, _)) if targets.is_empty() => {
                return Err(self.module.error_at(inst, lacking("this exit")));
            }
            _ => self.line(format_args!("br {targets}")),
        }
        Ok(())
    }

    /// Writes an instruction's code, and gives its results.
    fn operation(&mut self, inst: Inst) -> Result<Vec<Operand>, Error> {
        let (module, types) = (self.module, self.module.types());
        let x = module.iter_operands(inst).map(|value| self.operand(value)).collect::<Result<Vec<_>, _>>()?;
        let ty = module.results(inst).first().map_or(Ok("void".into()), |&result| self.type_of(result))?;
        let result = match module.op(inst) {
            Op::Alu(op) => return self.alu(inst, op, &x, &ty),
            Op::Construct if types.is_vector(module.type_of(module.result(inst))) => {
                // Its operands are scalars and shorter vectors, or one scalar for every lane.
                let mut lanes = Vec::new();
                for (part, value) in x.iter().zip(module.iter_operands(inst)) {
                    let part_type = module.type_of(value);
                    if types.is_vector(part_type) {
                        let lane = type_name(types, types.scalar(part_type))?;
                        lanes.extend(
                            (0..types.lanes(part_type)).map(|index| self.extract(part, index, &lane)),
                        );
                    } else {
                        lanes.push(part.clone());
                    }
                }
                self.construct(&ty, &lanes)
            }
            Op::Construct => self.construct(&ty, &x),
            Op::Extract(index) => self.extract(&x[0], index, &ty),
            Op::Insert(index) => self.insert(&x[0], index, &x[1]),
            // LLVM's `shufflevector` would need two vectors of one length.
            Op::Shuffle(shuffle) => {
                let first = module.type_of(module.operand(inst, 0));
                let (lane_type, split) = (type_name(types, types.scalar(first))?, types.lanes(first));
                let count = split + types.lanes(module.type_of(module.operand(inst, 1)));
                let pick = |&lane: &u8| match u32::from(lane) {
                    lane if lane < split => self.extract(&x[0], lane, &lane_type),
                    lane if lane < count => self.extract(&x[1], lane - split, &lane_type),
                    _ => Operand::new(&lane_type, "zeroinitializer"),
                };
                let lanes: Vec<_> = shuffle.lanes().iter().map(pick).collect();
                self.construct(&ty, &lanes)
            }
            Op::Reshape => x[0].clone(),
            Op::SystemValue(built_in) => self.system_value(built_in, &ty)?,
            Op::Intrinsic(row) if module[row].name.starts_with("llvm.") => {
                let call = format!("call {ty} @{}({})", module[row].name, list(&x));
                if ty == "void" {
                    self.line(call);
                    return Ok(Vec::new());
                }
                self.emit(&ty, call)
            }
            _ => return Ok(Vec::from_iter(self.memory(inst, &x, &ty)?)),
        };
        Ok(vec![result])
    }

    fn system_value(&mut self, built_in: BuiltIn, ty: &str) -> Result<Operand, Error> {
        let instruction = match (built_in, ty) {
            (BuiltIn::LocalInvocationId, "<3 x i32>") => self.dialect.local_id,
            (BuiltIn::WorkgroupId, "<3 x i32>") => self.dialect.group_id,
            (BuiltIn::NumWorkgroups, "<3 x i32>") => "freeze i32 %groups.$AXIS",
            _ => return Err(lacking("this built-in")),
        };
        let axes = ["x", "y", "z"].map(|axis| self.emit("i32", instruction.replace("$AXIS", axis)));
        Ok(self.construct(ty, &axes))
    }

    fn operand(&self, value: Value) -> Result<Operand, Error> {
        self.values.get(&value).cloned().map_or_else(|| syntax::constant(self.module, value), Ok)
    }

    fn type_of(&self, value: Value) -> Result<String, Error> {
        type_name(self.module.types(), self.module.type_of(value))
    }
}
