//! The IR of tepui: structured SSA for shaders, in which memory is reached through derefs.
//!
//! A [`Module`] owns everything and hands out small typed handles. Code is a tree: a [`Region`] is a
//! list of [`Inst`]s that ends in an exit, and a construct (`if`, `switch`, `loop`, `block`) is an
//! instruction that owns regions. A [`Value`] is visible only in its own region and those nested in it.
//!
//! ```
//! use tepui_ir::{Builder, Module, Type};
//!
//! let mut module = Module::new();
//! let function = module.add_function("magnitude", &[Type::I32], Type::I32);
//! let mut b = Builder::in_function(&mut module, function);
//! let x = b.parameter(0);
//! let negative = b.slt(x, 0);
//! let magnitude = b.if_else(negative, |b| b.ineg(x), |_| x);
//! b.return_(magnitude[0]);
//!
//! module.validate()?;
//! let again = Module::parse(&module.to_string())?;
//! assert_eq!(again.to_string(), module.to_string());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
#![forbid(unsafe_code)]

#[macro_use]
mod macros;

pub mod analysis;
mod arena;
mod binary;
mod builder;
mod constant;
mod device_address;
mod error;
pub mod eval;
mod growth;
mod handle;
mod implied;
mod interface;
mod kernel;
pub mod limits;
mod link;
mod linkage;
mod mode;
mod module;
mod name;
mod op;
mod opencl;
mod pass;
mod preamble;
mod reuse;
mod side_table;
mod storage_only;
pub mod structurize;
mod texel;
mod text;
mod types;
mod validate;
mod value_list;
mod vocabulary;

pub use binary::BinaryError;
pub use builder::{Builder, Operand};
pub use constant::Constant;
pub use device_address::{DeviceAddress, DeviceBase};
pub use error::{Error, ErrorKind};
pub use growth::GrowthLimit;
pub use handle::{Function, Handle, Inst, Intrinsic, Region, Site, SourceLoc, Type, Value, Variable};
pub use interface::{
    Aliasing, Argument, Attributes, Binding, Decoration, Descriptor, EntryPoint, Environment, ExecutionMode,
    FunctionData, FunctionHints, Location, MemoryModel, Source, VariableData, Version,
};
pub use kernel::{CLayout, CLayouts, ParameterAttribute};
pub use link::{LinkOutput, link_modules};
pub use linkage::{Linkage, LinkageKind};
pub use mode::{Mode, Modes};
pub use module::{Case, Cloner, Cursor, Definition, FloatControls, InstView, Module, Owner, TypeMap, Walk};
pub use module::{
    DebugFrame, DebugKind, DebugNode, DebugNodeData, DebugOperand, DebugRecord, DebugTarget, DebugView,
    InlineMark, SourceRange,
};
pub use name::Name;
pub use op::{
    Access, Addressing, Alignment, AluOp, Atomic, AtomicOp, Barrier, Denormals, Derivative, Effects,
    FastMath, Flags, Image, ImageOp, ImageOperands, IntrinsicData, Io, IoFlags, IoOp, LaneType, Op,
    PointerUse, Qualifiers, Rounding, Scan, Scope, Semantics, Shuffle, Signature, SiteData, Slot, Subgroup,
    SubgroupOp, Tags, Traits,
};
pub use opencl::OpenClFunction;
pub use pass::{Progress, Properties};
pub use preamble::PreambleAccess;
pub use reuse::{Reusable, Storable};
pub use side_table::SideTable;
pub use storage_only::StorageOnlyTypes;
pub use texel::{CompareOp, TexelEncoding, TexelLayout};
pub use text::ParseError;
pub use types::{
    Dimension, Extent, FloatFormat, ImageType, ImageUsage, MatrixLayout, Member, OpaqueType, Permission,
    Pointer, StructType, TypeKind, Types,
};
pub use value_list::Values;
pub use vocabulary::{BuiltIn, Capability, DecorationKind, ExecutionModeKind, ImageFormat, Stage};
