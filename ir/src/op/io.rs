//! A stage's inputs and outputs, once they are reached by location.

use crate::{Argument, BuiltIn, IntrinsicData, Mode, Variable};

named_enum! {
    /// What an [`Io`] instruction does.
    pub enum IoOp {
        /// Reads an input, interpolated as its flags say.
        LoadInput = "load_input",
        /// Reads an output back.
        LoadOutput = "load_output",
        /// Takes a value, and writes it to an output.
        StoreOutput = "store_output",
        /// Reads a fragment's input at the centroid.
        InterpolateAtCentroid = "interpolate_at_centroid",
        /// Takes a sample's index, and reads a fragment's input there.
        InterpolateAtSample = "interpolate_at_sample",
        /// Takes an offset from the pixel's centre, and reads a fragment's input there.
        InterpolateAtOffset = "interpolate_at_offset",
    }
}

impl IoOp {
    /// The lowered form of an intrinsic, if it is one of GLSL's `InterpolateAt` instructions, which take a pointer to
    /// an input.
    pub fn of_interpolation(row: &IntrinsicData) -> Option<Self> {
        match (&*row.name, row.arguments.first()?) {
            ("ext.GLSL.std.450", Argument::Literal(76)) => Some(Self::InterpolateAtCentroid),
            ("ext.GLSL.std.450", Argument::Literal(77)) => Some(Self::InterpolateAtSample),
            ("ext.GLSL.std.450", Argument::Literal(78)) => Some(Self::InterpolateAtOffset),
            _ => None,
        }
    }

    /// The mode that it reaches.
    pub fn mode(self) -> Mode {
        if matches!(self, Self::LoadOutput | Self::StoreOutput) { Mode::Output } else { Mode::Input }
    }

    /// Whether it ends with an operand of its own: a value, a sample or an offset.
    pub fn takes_data(self) -> bool {
        matches!(self, Self::StoreOutput | Self::InterpolateAtSample | Self::InterpolateAtOffset)
    }
}

bitflags::bitflags! {
    /// What is declared of the input or output that an [`Io`] instruction reaches.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct IoFlags: u16 {
        /// There is one for each vertex or primitive, whose index is the second operand.
        const ARRAYED = 1;
        /// It is not interpolated.
        const FLAT = 1 << 1;
        /// It is interpolated linearly on the screen.
        const NO_PERSPECTIVE = 1 << 2;
        /// It is interpolated at the centroid.
        const CENTROID = 1 << 3;
        /// It is interpolated at each sample.
        const SAMPLE = 1 << 4;
        /// There is one for a whole patch.
        const PATCH = 1 << 5;
        /// It belongs to a mesh's primitive, not to a vertex.
        const PER_PRIMITIVE = 1 << 6;
        /// It is the second source of a blend.
        const SECOND_SOURCE = 1 << 7;
        /// Equal code must give it equal values in every shader.
        const INVARIANT = 1 << 8;
        /// It may change between reads.
        const VOLATILE = 1 << 9;
        /// The instruction gives or takes `f16`, and converts from or to the `f32` that the variable holds.
        const CONVERTED = 1 << 10;
    }
}

/// Where an input or an output is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Slot {
    /// At a location, which holds four components of 32 bits.
    Location(u32),
    /// In a built-in.
    BuiltIn(BuiltIn),
}

/// An access to one scalar or vector among a stage's inputs or outputs, within one location.
///
/// Its first operand is a `u32` *offset*: locations to add, or the element or column of a built-in. Then come the
/// `u32` index of a vertex, if it is [`IoFlags::ARRAYED`], and any operand of the [`IoOp`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Io {
    /// What it does.
    pub op: IoOp,
    /// The variable that it is a part of, which stays to declare the interface.
    pub variable: Variable,
    /// The component of its first lane. A lane of 64 bits takes two, and a narrower lane one.
    pub component: u8,
    /// The offset is below this, so 1 means that the slot alone is reached.
    pub span: u16,
    /// What is declared of it.
    pub flags: IoFlags,
    // A `Slot` itself would make every instruction larger.
    pub(crate) number: u32,
    pub(crate) is_built_in: bool,
}

impl Io {
    /// An access to the first component of one slot, with no flags.
    pub fn new(op: IoOp, variable: Variable, slot: Slot) -> Self {
        let flags = IoFlags::empty();
        Self { op, variable, component: 0, span: 1, flags, number: 0, is_built_in: false }.at(slot)
    }

    /// The same at another slot.
    #[must_use]
    pub fn at(self, slot: Slot) -> Self {
        let (Slot::Location(number) | Slot::BuiltIn(BuiltIn(number))) = slot;
        Self { number, is_built_in: matches!(slot, Slot::BuiltIn(_)), ..self }
    }

    /// The slot that an offset of 0 reaches.
    pub fn slot(self) -> Slot {
        if self.is_built_in { Slot::BuiltIn(BuiltIn(self.number)) } else { Slot::Location(self.number) }
    }

    /// How many leading operands say where it is: the offset, and any vertex.
    pub fn index_count(self) -> usize {
        1 + usize::from(self.flags.contains(IoFlags::ARRAYED))
    }
}
