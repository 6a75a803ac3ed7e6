//! Reads what an OpenCL kernel is [launched](crate::opencl) with.

use tepui::ir::{BuiltIn, Error, Modes};
use tepui::lower::KernelArgument;

use super::syntax::Operand;
use super::{Selector, lacking};
use crate::opencl::Launch;

impl Selector<'_> {
    /// Gives each parameter its value. That of a pointer is the number that `ptr_to_int` will ask for.
    pub(super) fn parameters(&mut self, launch: &Launch) -> Result<(), Error> {
        let module = self.module;
        let parameters = module.parameters(module[module.entry_points()[0].function].body());
        for (&parameter, &argument) in parameters.iter().zip(&launch.block.arguments) {
            let size_t = format!("i{}", 8 * launch.pointer_size);
            let value = match argument {
                KernelArgument::Local { spec_id } => Operand::new("i32", launch.locals[spec_id as usize]),
                KernelArgument::Pointer { offset, .. } => self.read_argument(&size_t, offset as usize),
                KernelArgument::Value { offset, .. } if module.modes_of(parameter) == Modes::FUNCTION => {
                    let offset = Operand::new(&size_t, offset);
                    if launch.pointer_size == 4 { offset } else { self.past_arguments(&offset) }
                }
                KernelArgument::Value { offset, .. }
                    if module.types().is_primitive(module.type_of(parameter)) =>
                {
                    self.read_argument(&self.type_of(parameter)?, offset as usize)
                }
                KernelArgument::Value { .. } => return Err(lacking("a struct argument that is not `ByVal`")),
            };
            self.values.insert(parameter, value);
        }
        Ok(())
    }

    /// The system values that only kernels have.
    pub(super) fn launch_value(&mut self, built_in: BuiltIn, ty: &str) -> Option<Operand> {
        match built_in {
            BuiltIn::GlobalOffset => Some(self.read_argument(ty, self.launch?.global_offset)),
            BuiltIn::WorkDim => Some(self.read_argument(ty, self.launch?.work_dim)),
            _ => None,
        }
    }

    /// The 64-bit address that lies this many bytes past the start of the arguments.
    pub(super) fn past_arguments(&mut self, offset: &Operand) -> Operand {
        let start = self.cast("ptrtoint", &Operand::new(self.dialect.constant, "%push_constants"), "i64");
        let offset = self.cast("zext", offset, "i64");
        self.binary("add", &start, &offset)
    }

    fn read_argument(&mut self, ty: &str, offset: usize) -> Operand {
        let space = self.dialect.constant;
        let pointer =
            self.emit(space, format_args!("getelementptr i8, {space} %push_constants, i32 {offset}"));
        self.emit(ty, format_args!("load {ty}, {pointer}, align {}", 1 << (offset | 16).trailing_zeros()))
    }
}
