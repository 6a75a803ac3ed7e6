//! The JSON of `tepui reflect`. Its keys are spelled out here, so that they outlast any change to the library's types.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::{AddressSpace, Parameter, ParameterKind, Pointee};
use super::{
    Binding, DescriptorKind, EntryPoint, ExecutionMode, HeapAccess, Image, Layout, Member, PushConstantRange,
};
use super::{Reflection, Scalar, ScalarKind, Shape, SpecConstant, StageVariable};
use crate::ir::{Binding as SetAndBinding, Descriptor, Dimension, Source};
use crate::lower::{KernelArgument, KernelArguments};

impl Serialize for Reflection {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        Json(self).serialize(serializer)
    }
}

/// A reflection, or a part of one, as JSON.
struct Json<'a, T>(&'a T);

/// Something that is written as an object.
trait Object {
    fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error>;
}

impl<T: Object> Serialize for Json<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        self.0.entries(&mut map)?;
        map.end()
    }
}

fn list<T>(items: &[T]) -> Vec<Json<'_, T>> {
    items.iter().map(Json).collect()
}

fn names(items: &[impl ToString]) -> Vec<String> {
    items.iter().map(ToString::to_string).collect()
}

macro_rules! entries {
    ($map:ident, $($key:literal: $value:expr),* $(,)?) => {{
        $($map.serialize_entry($key, &$value)?;)*
    }};
}

macro_rules! objects {
    ($($ty:ident($it:ident) { $($entries:tt)* } $(+ $($rest:expr),+;)?)*) => {$(
        impl Object for $ty {
            fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
                let $it = self;
                entries!(map, $($entries)*);
                $($($rest.entries(map)?;)+)?
                Ok(())
            }
        }
    )*};
}

/// Only a kernel has this key.
impl Object for Option<Vec<Parameter>> {
    fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        self.as_ref().map_or(Ok(()), |parameters| map.serialize_entry("parameters", &list(parameters)))
    }
}

/// Only a shader that was a kernel has these keys.
impl Object for Option<KernelArguments> {
    fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        if let Some(block) = self {
            entries!(map, "arguments_size": block.size, "arguments": list(&block.arguments));
        }
        Ok(())
    }
}

impl Object for KernelArgument {
    fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        match *self {
            Self::Pointer { offset, size } => {
                entries!(map, "kind": "pointer", "offset": offset, "size": size)
            }
            Self::Value { offset, size } => entries!(map, "kind": "value", "offset": offset, "size": size),
            Self::Local { spec_id } => entries!(map, "kind": "local", "spec_id": spec_id),
        }
        Ok(())
    }
}

objects! {
    Reflection(it) {
        "entry_points": list(&it.entry_points),
        "bindings": list(&it.bindings),
        "push_constants": list(&it.push_constants),
        "spec_constants": list(&it.spec_constants),
        "shared_memory_size": it.shared_memory_size,
        "address_table": list(&it.address_table),
        "pointees": list(&it.pointees),
        "spirv_version": it.environment.version.to_string(),
        "capabilities": names(&it.environment.capabilities),
        "extensions": names(&it.environment.extensions),
        "sources": list(&it.environment.sources),
    }
    EntryPoint(it) {
        "name": it.name,
        "stage": it.stage.to_string(),
        "workgroup_size": it.workgroup_size,
        "workgroup_size_spec_ids": it.workgroup_size_spec_ids,
        "execution_modes": list(&it.execution_modes),
        "inputs": list(&it.inputs),
        "outputs": list(&it.outputs),
        "bindings": list(&it.bindings),
        "push_constant_range": it.push_constant_range.as_ref().map(Json),
        "shared_memory_size": it.shared_memory_size,
        "heap_accesses": list(&it.heap_accesses),
    } + it.parameters, it.arguments;
    Parameter(it) {
        "name": it.name,
        "kind": parameter_kind_name(it.kind),
        "type": it.ty,
        "address_space": it.address_space.map(address_space_name),
        "size": it.storage.map(|storage| storage.size),
        "alignment": it.storage.map(|storage| storage.alignment),
        "layout": it.layout.as_ref().map(Json),
        "pointee": it.pointee.as_ref().map(Json),
        "restrict": it.restrict,
        "image": it.image.as_ref().map(Json),
        "access": it.access.map(|access| access.name()),
    }
    Pointee(it) {
        "type": it.ty,
        "size": it.storage.map(|storage| storage.size),
        "alignment": it.storage.map(|storage| storage.alignment),
    }
    StageVariable(it) {
        "name": it.name,
        "location": it.location,
        "component": it.component,
        "index": it.index,
        "built_in": it.built_in.map(|built_in| built_in.to_string()),
        "semantic": it.semantic,
        "type": it.ty,
        "scalar": it.scalar.as_ref().map(Json),
        "lanes": it.lanes,
        "columns": it.columns,
        "dimensions": it.dimensions,
        "format": it.format(),
        "decorations": names(&it.decorations),
        "used": it.used,
        "members": list(&it.members),
    }
    Binding(it) {
        "set": it.set,
        "binding": it.binding,
        "name": it.name,
        "kind": kind_name(it.kind),
        "count": it.count,
        "writable": it.writable,
        "in_address_table": it.in_address_table,
        "dimensions": it.dimensions,
        "count_spec_id": it.count_spec_id,
        "used": it.used,
        "image": it.image.as_ref().map(Json),
        "input_attachment_index": it.input_attachment_index,
        "counter": it.counter.as_ref().map(Json),
        "user_type": it.user_type,
        "accessed_offsets": it.accessed_offsets,
        "decorations": names(&it.decorations),
        "block": it.block.as_ref().map(Json),
    }
    Image(it) {
        "dimension": dimension_name(it.dimension),
        "arrayed": it.arrayed,
        "multisampled": it.multisampled,
        "depth": it.depth,
        "format": it.format.to_string(),
        "texel": it.texel.as_ref().map(Json),
    }
    Scalar(it) { "kind": scalar_name(it.kind), "bits": it.bits }
    ExecutionMode(it) { "name": it.kind.to_string(), "arguments": it.arguments }
    PushConstantRange(it) { "block": it.block, "offset": it.offset, "size": it.size }
    HeapAccess(it) { "heap": it.heap, "kind": kind_name(it.kind), "type": it.ty, "stride": it.stride }
    SetAndBinding(it) { "set": it.set, "binding": it.binding }
    Source(it) { "language": it.language, "version": it.version, "file": &*it.file, "text": &*it.text }
    SpecConstant(it) { "id": it.id, "name": it.name, "type": it.ty, "default": it.default }
    Descriptor(it) { "set": it.binding.set, "binding": it.binding.binding, "element": it.element }
    Member(it) {
        "name": it.name,
        "offset": it.offset,
        "absolute_offset": it.absolute_offset,
        "used": it.used,
        "decorations": names(&it.decorations),
    } + it.layout;
}

impl Object for Layout {
    fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        entries!(map, "type": self.ty, "size": self.size);
        if let Some(scalar) = &self.scalar {
            entries!(map, "scalar": Json(scalar));
        }
        match &self.shape {
            Shape::Scalar => entries!(map, "kind": "scalar"),
            Shape::Pointer => entries!(map, "kind": "pointer", "pointee": self.pointee),
            Shape::Vector { lanes, .. } => entries!(map, "kind": "vector", "lanes": lanes),
            Shape::Matrix { columns, rows, stride, row_major, .. } => entries!(
                map, "kind": "matrix", "columns": columns, "rows": rows, "stride": stride, "row_major": row_major
            ),
            Shape::Array { length, stride, element, .. } => {
                entries!(map, "kind": "array", "length": length, "stride": stride, "element": Json(&**element))
            }
            Shape::Struct { members, .. } => entries!(map, "kind": "struct", "members": list(members)),
        }
        Ok(())
    }
}

fn kind_name(kind: DescriptorKind) -> &'static str {
    match kind {
        DescriptorKind::UniformBuffer => "uniform_buffer",
        DescriptorKind::StorageBuffer => "storage_buffer",
        DescriptorKind::Sampler => "sampler",
        DescriptorKind::CombinedImageSampler => "combined_image_sampler",
        DescriptorKind::SampledImage => "sampled_image",
        DescriptorKind::StorageImage => "storage_image",
        DescriptorKind::UniformTexelBuffer => "uniform_texel_buffer",
        DescriptorKind::StorageTexelBuffer => "storage_texel_buffer",
        DescriptorKind::InputAttachment => "input_attachment",
        DescriptorKind::AccelerationStructure => "acceleration_structure",
        DescriptorKind::Other => "other",
    }
}

fn parameter_kind_name(kind: ParameterKind) -> &'static str {
    match kind {
        ParameterKind::Pointer => "pointer",
        ParameterKind::Value => "value",
        ParameterKind::Image => "image",
        ParameterKind::Sampler => "sampler",
        ParameterKind::Other => "other",
    }
}

fn address_space_name(space: AddressSpace) -> &'static str {
    match space {
        AddressSpace::Global => "global",
        AddressSpace::Constant => "constant",
        AddressSpace::Local => "local",
        AddressSpace::Private => "private",
    }
}

fn scalar_name(kind: ScalarKind) -> &'static str {
    match kind {
        ScalarKind::Bool => "bool",
        ScalarKind::Signed => "signed",
        ScalarKind::Unsigned => "unsigned",
        ScalarKind::Float => "float",
    }
}

fn dimension_name(dimension: Dimension) -> &'static str {
    match dimension {
        Dimension::D1 => "1d",
        Dimension::D2 => "2d",
        Dimension::D3 => "3d",
        other => other.name(),
    }
}
