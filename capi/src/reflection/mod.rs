//! Reflection, as structs that C reads and as JSON.
//!
//! The structs hold what pipeline layouts, vertex input and buffer contents are built from. The JSON holds everything.

mod arena;
mod binding;
mod entry_point;
mod layout;
mod vulkan;

use std::ffi::c_char;

use tepui::Error;
use tepui::reflect::Reflection;

pub use binding::*;
pub use entry_point::*;
pub use layout::*;

use crate::context::{TepuiContext, call};
use crate::module::TepuiModule;
use crate::output::TepuiOutput;
use crate::pointers::{Backed, OutParameter, destroy, shared};
use crate::status::TepuiStatus;
use arena::Arena;

/// Stands for a 32-bit number of a reflection that is absent.
pub const TEPUI_NONE: u32 = 0xffff_ffff;

/// Stands for a 64-bit number of a reflection that is not known, such as the count of an array with no size.
pub const TEPUI_UNKNOWN: u64 = 0xffff_ffff_ffff_ffff;

/// A module's interface. All that it points to lasts until `tepui_reflection_destroy`. An empty array is null.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiReflection {
    /// Its entry points.
    pub entry_points: *const TepuiEntryPoint,
    /// How many.
    pub entry_point_count: usize,
    /// Its descriptors, by set and binding. Variables that alias one have an entry each.
    pub bindings: *const TepuiBinding,
    /// How many.
    pub binding_count: usize,
    /// Its blocks of push constants.
    pub push_constants: *const TepuiLayout,
    /// How many.
    pub push_constant_count: usize,
    /// Its specialization constants, by id.
    pub spec_constants: *const TepuiSpecConstant,
    /// How many.
    pub spec_constant_count: usize,
    /// The buffer that each entry of its address table must describe, in order.
    pub address_table: *const TepuiTableEntry,
    /// How many.
    pub address_table_count: usize,
    /// What its device addresses point to.
    pub pointees: *const TepuiLayout,
    /// How many.
    pub pointee_count: usize,
}

/// A constant that the application may set when it makes a pipeline.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiSpecConstant {
    /// Its name, which may be "".
    pub name: *const c_char,
    /// Its type, as IR text writes it.
    pub type_name: *const c_char,
    /// Its id.
    pub id: u32,
    /// Whether `default_bits` is known.
    pub has_default: bool,
    /// The bits of its default.
    pub default_bits: u64,
}

/// A buffer that the shader finds through the address table.
#[repr(C)]
#[derive(Debug)]
pub struct TepuiTableEntry {
    /// The descriptor set.
    pub set: u32,
    /// The binding in that set.
    pub binding: u32,
    /// The element of an array of descriptors.
    pub element: u32,
}

/// The view, what it points into, and what it was made from, which gives the JSON.
pub(crate) type BackedReflection = Backed<TepuiReflection, (Arena, Reflection)>;

impl TepuiReflection {
    pub(crate) fn of(it: Reflection) -> BackedReflection {
        let mut arena = Arena::default();
        let view = Self {
            entry_points: arena.array(&it.entry_points, TepuiEntryPoint::of),
            entry_point_count: it.entry_points.len(),
            bindings: arena.array(&it.bindings, TepuiBinding::of),
            binding_count: it.bindings.len(),
            push_constants: arena.array(&it.push_constants, TepuiLayout::of),
            push_constant_count: it.push_constants.len(),
            spec_constants: arena.array(&it.spec_constants, |arena, constant| TepuiSpecConstant {
                name: arena.text(&constant.name),
                type_name: arena.text(&constant.ty),
                id: constant.id,
                has_default: constant.default.is_some(),
                default_bits: constant.default.unwrap_or(0),
            }),
            spec_constant_count: it.spec_constants.len(),
            address_table: arena.array(&it.address_table, |_, entry| TepuiTableEntry {
                set: entry.binding.set,
                binding: entry.binding.binding,
                element: entry.element,
            }),
            address_table_count: it.address_table.len(),
            pointees: arena.array(&it.pointees, TepuiLayout::of),
            pointee_count: it.pointees.len(),
        };
        Backed { view, storage: (arena, it) }
    }
}

/// Describes a module as it is now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_module_reflect(
    context: *mut TepuiContext,
    module: *const TepuiModule,
    reflection: *mut *mut TepuiReflection,
) -> TepuiStatus {
    // SAFETY: The crate's contract.
    unsafe {
        let reflection = OutParameter::clear(reflection, "reflection");
        call(context, |_| {
            let (reflection, module) = (reflection?, shared(module, "module")?.get()?);
            reflection.give_backed(TepuiReflection::of(Reflection::of(module).map_err(Error::Reflect)?));
            Ok(())
        })
    }
}

/// Writes the JSON that `tepui reflect` prints. Pass the pointer that the library gave, and not that of a copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_reflection_json(
    context: *mut TepuiContext,
    reflection: *const TepuiReflection,
    output: *mut *mut TepuiOutput,
) -> TepuiStatus {
    // SAFETY: The crate's contract, and every reflection is the start of a `BackedReflection`.
    unsafe {
        let output = OutParameter::clear(output, "output");
        call(context, |_| {
            let (_, source) = &shared(reflection.cast::<BackedReflection>(), "reflection")?.storage;
            let json = serde_json::to_string_pretty(source).expect("reflection has only string keys");
            output?.give_backed(TepuiOutput::of_text(json + "\n"));
            Ok(())
        })
    }
}

/// Frees a reflection.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tepui_reflection_destroy(reflection: *mut TepuiReflection) -> TepuiStatus {
    // SAFETY: The crate's contract, and every reflection is the start of a `BackedReflection`.
    unsafe { destroy(reflection.cast::<BackedReflection>()) }
}
