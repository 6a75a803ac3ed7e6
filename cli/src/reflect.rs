//! The JSON of `--reflect`. Its keys are spelled out here, so that they outlast any change to the library's types.

use serde::ser::{Serialize, SerializeMap, Serializer};
use tepui::ir::Descriptor;
use tepui::reflect::{Binding, DescriptorKind, EntryPoint, Layout, Member, Reflection, Shape, SpecConstant};

/// A reflection, or a part of one, as JSON.
pub(crate) struct Json<'a, T>(pub(crate) &'a T);

/// Something that is written as an object.
pub(crate) trait Object {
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

macro_rules! entries {
    ($map:ident, $($key:literal: $value:expr),* $(,)?) => {{
        $($map.serialize_entry($key, &$value)?;)*
    }};
}

macro_rules! objects {
    ($($ty:ident($it:ident) { $($entries:tt)* } $(+ $rest:expr;)?)*) => {$(
        impl Object for $ty {
            fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
                let $it = self;
                entries!(map, $($entries)*);
                $($rest.entries(map)?;)?
                Ok(())
            }
        }
    )*};
}

objects! {
    Reflection(it) {
        "entry_points": list(&it.entry_points),
        "bindings": list(&it.bindings),
        "push_constants": list(&it.push_constants),
        "spec_constants": list(&it.spec_constants),
        "shared_memory_size": it.shared_memory_size,
        "address_table": list(&it.address_table),
    }
    EntryPoint(it) {
        "name": it.name,
        "stage": it.stage.to_string(),
        "workgroup_size": it.workgroup_size,
        "workgroup_size_spec_ids": it.workgroup_size_spec_ids,
    }
    Binding(it) {
        "set": it.set,
        "binding": it.binding,
        "name": it.name,
        "kind": kind_name(it.kind),
        "count": it.count,
        "writable": it.writable,
        "in_address_table": it.in_address_table,
        "block": it.block.as_ref().map(Json),
    }
    SpecConstant(it) { "id": it.id, "name": it.name, "type": it.ty, "default": it.default }
    Descriptor(it) { "set": it.binding.set, "binding": it.binding.binding, "element": it.element }
    Member(it) { "name": it.name, "offset": it.offset } + it.layout;
    Layout(it) { "type": it.ty, "size": it.size } + it.shape;
}

impl Object for Shape {
    fn entries<M: SerializeMap>(&self, map: &mut M) -> Result<(), M::Error> {
        match self {
            Self::Scalar => entries!(map, "kind": "scalar"),
            Self::Pointer => entries!(map, "kind": "pointer"),
            Self::Vector { lanes, .. } => entries!(map, "kind": "vector", "lanes": lanes),
            Self::Matrix { columns, rows, stride, row_major, .. } => entries!(
                map, "kind": "matrix", "columns": columns, "rows": rows, "stride": stride, "row_major": row_major
            ),
            Self::Array { length, stride, element, .. } => {
                entries!(map, "kind": "array", "length": length, "stride": stride, "element": Json(&**element))
            }
            Self::Struct { members, .. } => entries!(map, "kind": "struct", "members": list(members)),
            _ => entries!(map, "kind": "other"),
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
        _ => "other",
    }
}
