//! Lays a kernel's arguments out in one block of memory.

use std::fmt;

use tepui_ir::{Argument, CLayouts, Decoration, DecorationKind, EntryPoint, Error, Mode, Modes, Module};

use crate::memory::address::KERNEL_MODES;

/// What the `UserSemantic` of a compute shader's buffer of arguments starts with.
const SEMANTIC: &str = "kernel arguments:";

/// How the application passes one argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KernelArgument {
    /// The device address of a `global` or `constant` buffer.
    Pointer {
        /// Its first byte in the block.
        offset: u32,
        /// Its bytes.
        size: u32,
    },
    /// A number, a vector or a struct, as OpenCL C lays it out.
    Value {
        /// Its first byte in the block.
        offset: u32,
        /// Its bytes.
        size: u32,
    },
    /// Local memory, which takes no room in the block.
    Local {
        /// The specialization constant that is its size in bytes.
        spec_id: u32,
    },
}

/// The block that holds a kernel's arguments. They lie in it as the members of a struct do in OpenCL C.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelArguments {
    /// Its bytes: a multiple of 4, and never 0.
    pub size: u32,
    /// One for each of the kernel's parameters.
    pub arguments: Vec<KernelArgument>,
}

impl KernelArguments {
    /// Lays out the parameters of a kernel. Its local arguments are numbered from `first_spec_id`.
    ///
    /// # Errors
    ///
    /// If it takes an image, a sampler or anything else that has no bytes.
    pub fn lay_out(module: &Module, entry: &EntryPoint, first_spec_id: u32) -> Result<Self, Error> {
        let (types, mut layouts, mut block) = (module.types(), CLayouts::default(), Self::default());
        let too_large = || Error::unsupported("so many or such large arguments");
        let mut spec_ids = first_spec_id..u32::MAX;
        for &parameter in module.parameters(module[entry.function].body()) {
            let (ty, modes) = (module.type_of(parameter), module.modes_of(parameter));
            let held = match types.as_pointer(ty) {
                _ if modes == Modes::SHARED => {
                    block
                        .arguments
                        .push(KernelArgument::Local { spec_id: spec_ids.next().ok_or_else(too_large)? });
                    continue;
                }
                Some(pointer) if modes == Modes::FUNCTION => pointer.pointee,
                _ => ty,
            };
            let is_passable = modes.is_empty() || modes.single().is_some_and(|mode| KERNEL_MODES.has(mode));
            if !is_passable || types.holds_handle(held) || types.is_bool(held) {
                return Err(Error::unsupported(format!(
                    "passing {} in a block of arguments",
                    types.display(ty)
                )));
            }
            let layout = layouts.of(types, held)?;
            let (offset, size) = (block.size.next_multiple_of(layout.alignment), layout.size);
            block.size = offset.checked_add(size).filter(|&end| end < 1 << 30).ok_or_else(too_large)?;
            block.arguments.push(match modes {
                Modes::GLOBAL | Modes::CONSTANT => KernelArgument::Pointer { offset, size },
                _ => KernelArgument::Value { offset, size },
            });
        }
        block.size = block.size.next_multiple_of(4).max(4);
        Ok(block)
    }

    /// The arguments of a compute shader that [was a kernel](crate::kernel_to_compute_shader).
    ///
    /// Their buffer describes them in its `UserSemantic`, so this works on a shader that has been stored or written too.
    pub fn of_compute_shader(module: &Module, entry: &EntryPoint) -> Option<Self> {
        entry.interface.iter().filter(|&&variable| module[variable].mode == Mode::Ssbo).find_map(
            |&variable| match &module[variable].attributes.decoration(DecorationKind::UserSemantic)?.arguments
                [..]
            {
                [Argument::Text(text)] => Self::parse(text),
                _ => None,
            },
        )
    }

    pub(super) fn to_decoration(&self) -> Decoration {
        let arguments: String = self.arguments.iter().map(|argument| format!(", {argument}")).collect();
        let text = format!("{SEMANTIC} {}{arguments}", self.size);
        Decoration { kind: DecorationKind::UserSemantic, arguments: vec![Argument::Text(text.into())] }
    }

    fn parse(text: &str) -> Option<Self> {
        let mut items = text.strip_prefix(SEMANTIC)?.split(',');
        let argument = |item: &str| match item.split_whitespace().collect::<Vec<_>>()[..] {
            ["pointer", at, size] => {
                Some(KernelArgument::Pointer { offset: at.parse().ok()?, size: size.parse().ok()? })
            }
            ["value", at, size] => {
                Some(KernelArgument::Value { offset: at.parse().ok()?, size: size.parse().ok()? })
            }
            ["local", id] => Some(KernelArgument::Local { spec_id: id.parse().ok()? }),
            _ => None,
        };
        Some(Self {
            size: items.next()?.trim().parse().ok()?,
            arguments: items.map(argument).collect::<Option<_>>()?,
        })
    }
}

impl fmt::Display for KernelArgument {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Pointer { offset, size } => write!(f, "pointer {offset} {size}"),
            Self::Value { offset, size } => write!(f, "value {offset} {size}"),
            Self::Local { spec_id } => write!(f, "local {spec_id}"),
        }
    }
}
