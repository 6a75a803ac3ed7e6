//! The bounds on a valid module. Readers refuse input past them, so that passes may recurse over
//! regions and types. A later release may raise them.

/// How deeply constructs may nest: SPIR-V's 1,023, doubled, because one SPIR-V construct can become two.
pub const CONSTRUCT_DEPTH: usize = 2048;

/// How deeply arrays and structs may nest.
pub const TYPE_DEPTH: usize = 512;

/// The widest integer, in bits.
pub const INTEGER_BITS: u32 = 256;

/// The most lanes in a vector.
pub const VECTOR_LANES: u32 = 64;

/// The most decorations that a reader puts on one value. Each is compared with those before it.
pub const VALUE_DECORATIONS: usize = 256;

/// A bound on the results of one instruction, on the parameters of one region, and on the constants of a module.
pub const LIST_LENGTH: usize = 1 << 30;
