//! The encodings of the environment, entry points, variables and decorations.

use crate::binary::Result;
use crate::binary::state::{Decoder, Encoder};
use crate::binary::wire::Wire;
use crate::{
    Aliasing, Argument, Attributes, Binding, BuiltIn, Capability, Decoration, DecorationKind, EntryPoint,
    Environment, ExecutionMode, ExecutionModeKind, ImageFormat, MemoryModel, Properties, Source, Stage,
    VariableData, Version,
};

records! {
    Environment { version, memory_model, aliasing; 0 capabilities, 1 extensions, 2 sources, 3 handle_bits, 4 has_narrow_pointers }
    Source { language, version; 0 file, 1 text }
    Properties { ; 0 laid_out, 1 lowered }
    EntryPoint {
        name, stage, function;
        0 interface, 1 workgroup_size, 2 workgroup_size_by_id, 3 sample_shading, 4 modes,
    }
    ExecutionMode { kind; 0 arguments }
    VariableData { name, mode, ty; 0 binding, 1 offset, 2 indirect, 3 initializer, 4 attributes }
    Binding { set, binding; }
    Attributes { ; 0 location, 1 built_in, 2 qualifiers, 3 decorations }
    Decoration { kind; 0 arguments }
}

variants! {
    MemoryModel { 0 Glsl450, 1 Vulkan, 2 OpenCl };
    Aliasing { 0 UnlessRestrict, 1 Strict };
    Argument {
        0 Literal(number), 1 Text(text), 2 Value(value), 3 Type(ty), 4 Variable(variable), 5 Function(function),
        6 Operand,
    };
}

/// Encodes numbers from SPIR-V's registry, which keeps them stable, as they are.
macro_rules! registered {
    ($($name:ident),*) => {$(
        impl Wire for $name {
            fn write(&self, encoder: &mut Encoder<'_>) {
                self.0.write(encoder);
            }

            #[inline]
            fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
                decoder.read().map(Self)
            }
        }
    )*};
}

registered!(BuiltIn, Capability, DecorationKind, ExecutionModeKind, ImageFormat, Stage);

impl Wire for Version {
    fn write(&self, encoder: &mut Encoder<'_>) {
        let Self(major, minor) = *self;
        [major, minor].write(encoder);
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let version = Self(decoder.read()?, decoder.read()?);
        decoder
            .input
            .require(matches!(version, Self(1, ..=6)), "the version of SPIR-V is not from 1.0 to 1.6")?;
        Ok(version)
    }
}
