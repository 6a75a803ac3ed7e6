//! The instructions of `NonSemantic.Shader.DebugInfo` that stand among a function's code. Every other one is a
//! [`DebugNode`](tepui_ir::DebugNode).

/// What the name of the instruction set starts with. Its version follows.
pub const SET_PREFIX: &str = "NonSemantic.Shader.DebugInfo.";

/// `DebugScope`: a scope, and perhaps where it was inlined.
pub const SCOPE: u32 = 23;
/// `DebugNoScope`.
pub const NO_SCOPE: u32 = 24;
/// `DebugDeclare`: a source variable, a pointer, an expression and indices.
pub const DECLARE: u32 = 28;
/// `DebugValue`: a source variable, a value, an expression and indices.
pub const VALUE: u32 = 29;
/// `DebugFunctionDefinition`: a source function, and the function that it stands in.
pub const FUNCTION_DEFINITION: u32 = 101;
/// `DebugLine`: a source, the first and last line, and the first and last column.
pub const LINE: u32 = 103;
/// `DebugNoLine`.
pub const NO_LINE: u32 = 104;
