//! The encodings of ops and of their fields.

use crate::binary::Result;
use crate::binary::state::{Decoder, Encoder};
use crate::binary::wire::Wire;
use crate::{
    Access, Addressing, Alignment, AluOp, Atomic, AtomicOp, Barrier, Derivative, Effects, Image, ImageOp,
    IntrinsicData, Io, IoOp, LaneType, Op, Scan, Scope, Shuffle, Signature, SiteData, Subgroup, SubgroupOp,
};

variants! {
    Op {
        0 Alu(op),
        1 Construct,
        2 Extract(index),
        3 Insert(index),
        4 Shuffle(shuffle),
        5 Reshape,
        6 SpecConstant(id),
        7 DerefVar(variable),
        8 DerefStruct(index),
        9 DerefArray,
        10 DerefWildcard,
        11 DerefCast(alignment),
        12 DerefPtrAsArray,
        13 PtrEqual,
        14 PtrDiff,
        15 PtrToInt,
        16 ArrayLength,
        17 Load(access),
        18 Store(access),
        19 Copy(target, source),
        20 Atomic(atomic),
        21 Barrier(barrier),
        22 ResourceIndex(variable),
        23 BufferIndex,
        24 BufferSize(site, granule),
        25 LoadAt(site, access),
        26 StoreAt(site, access),
        27 AtomicAt(site, atomic),
        28 PointerAt(site, access),
        29 SystemValue(built_in),
        30 Io(io),
        31 HandleAt(variable),
        32 Image(image),
        33 SampledImage,
        34 ImageOf,
        35 TexelPointer,
        36 Derivative(derivative),
        37 Subgroup(subgroup),
        38 Demote,
        39 IsHelper,
        40 Call(callee),
        41 Intrinsic(row),
        42 If,
        43 Switch,
        44 Loop,
        45 Block,
        46 Break(construct),
        47 Continue(construct),
        48 Fallthrough,
        49 Repeat,
        50 BreakIf(when),
        51 Return,
        52 Terminate,
        53 Kill,
        54 Unreachable,
    };
    Scope { 0 Invocation, 1 Subgroup, 2 Workgroup, 3 QueueFamily, 4 Device, 5 CrossDevice, 6 ShaderCall };
    AtomicOp {
        0 Load, 1 Store, 2 Exchange, 3 CompareExchange, 4 IAdd, 5 ISub, 6 SMin, 7 UMin, 8 SMax, 9 UMax, 10 IAnd,
        11 IOr, 12 IXor, 13 FAdd, 14 FMin, 15 FMax,
    };
    LaneType { 0 Bool, 1 Int(bits), 2 Float(format), 3 AnyInt, 4 AnyFloat };
    Addressing { 0 Offset, 1 Indexed, 2 Global };
    IoOp {
        0 LoadInput, 1 LoadOutput, 2 StoreOutput, 3 InterpolateAtCentroid, 4 InterpolateAtSample,
        5 InterpolateAtOffset,
    };
    ImageOp { 0 Sample, 1 Gather, 2 Fetch, 3 Read, 4 Write, 5 Size, 6 SizeAtLevel, 7 Lod, 8 Levels, 9 Samples };
    Derivative { 0 X, 1 Y, 2 Width, 3 FineX, 4 FineY, 5 FineWidth, 6 CoarseX, 7 CoarseY, 8 CoarseWidth };
    Subgroup { 0 Basic(op), 1 BallotCount(scan), 2 Combine(op, scan) };
    Scan { 0 Reduce, 1 Inclusive, 2 Exclusive, 3 Clustered };
    SubgroupOp {
        0 Elect, 1 All, 2 Any, 3 AllEqual, 4 Broadcast, 5 BroadcastFirst, 6 Ballot, 7 InverseBallot, 8 BallotBit,
        9 BallotFindLsb, 10 BallotFindMsb, 11 Shuffle, 12 ShuffleXor, 13 ShuffleUp, 14 ShuffleDown, 15 QuadBroadcast,
        16 QuadSwap,
    };
}

records! {
    Access { ; 0 qualifiers, 1 scope, 2 alignment, 3 tags }
    Atomic { op, scope; 0 semantics, 1 failure, 2 access }
    Barrier { scope; 0 execution, 1 semantics, 2 tags }
    SiteData { mode, addressing; 0 variables, 1 immediate, 2 members }
    Io { op, variable, number, span; 0 is_built_in, 1 component, 2 flags }
    Image { op; 0 compare, 1 project, 2 sparse, 3 options }
    IntrinsicData { name, effects; 0 arguments, 1 pointers, 2 signature }
    Signature { operands, result; }
    Effects { ; 0 traits, 1 reads, 2 writes }
}

/// By its name, which the text form keeps stable already. So a new ALU op needs no number.
impl Wire for AluOp {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.output.string(self.name());
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let name = decoder.input.string()?;
        Self::from_name(name)
            .ok_or_else(|| decoder.input.malformed(format_args!("this release has no op {name:?}")))
    }
}

impl Wire for Alignment {
    fn write(&self, encoder: &mut Encoder<'_>) {
        [self.multiple(), self.offset()].write(encoder);
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        Ok(Self::new(decoder.read()?, decoder.read()?))
    }
}

impl Wire for Shuffle {
    fn write(&self, encoder: &mut Encoder<'_>) {
        encoder.list(self.lanes());
    }

    fn read(decoder: &mut Decoder<'_>) -> Result<Self> {
        let (count, mut room) = (decoder.input.index()?, [0; Self::MAX_LANES]);
        let lanes =
            room.get_mut(..count).ok_or_else(|| decoder.input.malformed("a shuffle has too many lanes"))?;
        for lane in &mut *lanes {
            *lane = decoder.read()?;
        }
        Ok(Self::new(lanes).expect("the lanes fit"))
    }
}
