//! The encodings of types and of modes.

use crate::binary::Result;
use crate::binary::state::{Decoder, Encoder};
use crate::binary::wire::Wire;
use crate::{
    Dimension, Extent, FloatFormat, ImageType, ImageUsage, MatrixLayout, Member, Mode, Modes, OpaqueType,
    Permission, Pointer, StructType, TypeKind,
};

variants! {
    TypeKind {
        0 Void,
        1 Bool,
        2 Int { bits, signed },
        3 Float(format),
        4 Vector { element, lanes, stride },
        5 Matrix { column, columns, layout },
        6 Array { element, length, stride },
        7 Pointer(pointer),
        8 Image(image),
        9 Sampler { comparison },
        10 SampledImage(image),
    } except Struct | Opaque;
    FloatFormat {
        0 F16, 1 F32, 2 F64, 3 BFloat16, 4 F8E4M3, 5 F8E5M2, 6 F6E2M3, 7 F6E3M2, 8 F4E2M1, 9 F8E8M0, 10 MxInt8,
    };
    Extent { 0 Fixed(number), 1 Symbolic(value) };
    Permission { 0 ReadWrite, 1 Read, 2 Write };
    Dimension { 0 D1, 1 D2, 2 D3, 3 Cube, 4 Rect, 5 Buffer, 6 Subpass, 7 Tile };
    ImageUsage { 0 Sampled, 1 Storage(permission) };
    Mode {
        0 Function, 1 Private, 2 Ubo, 3 Ssbo, 4 Shared, 5 PushConstant, 6 Global, 7 Input, 8 Output, 9 Uniform,
        10 Image, 11 TaskPayload, 12 RayPayload, 13 IncomingRayPayload, 14 HitAttribute, 15 CallableData,
        16 IncomingCallableData, 17 ShaderRecord, 18 HitObjectAttribute, 19 HitObjectAttributeNv, 20 TileImage,
        21 TileAttachment, 22 Constant,
    };
}

records! {
    MatrixLayout { stride; 0 row_major }
    Pointer { modes, pointee; 0 permission, 1 stride }
    ImageType { texel, dimension, usage, depth, format; 0 arrayed, 1 multisampled }
    StructType { name, members; 0 block, 1 decorations }
    Member { name, ty; 0 offset, 1 attributes }
    OpaqueType { name; 0 arguments, 1 element, 2 handle }
}

/// In the place of one more than a count of modes: all of them, including any that a later release adds. An intrinsic
/// that may write anything must still say so then.
const ALL_MODES: usize = 0;

impl Wire for Modes {
    fn write(&self, encoder: &mut Encoder<'_>) {
        if self.is_all() {
            return encoder.output.count(ALL_MODES);
        }
        encoder.output.count(1 + self.modes().count());
        self.modes().for_each(|mode| mode.write(encoder));
    }

    #[inline]
    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        match decoder.input.index()? {
            ALL_MODES => Ok(Self::all()),
            end => (1..end).try_fold(Self::empty(), |modes, _| Ok(modes | Self::of(decoder.read()?))),
        }
    }
}
