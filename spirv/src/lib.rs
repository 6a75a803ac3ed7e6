//! What tepui's SPIR-V reader and writer share: each pairing of an IR concept with a SPIR-V number,
//! written once and read in both directions.
//!
//! This crate is a part of those two. Its interface follows their needs and makes no promise to others.
#![forbid(unsafe_code)]

/// Declares a function and its inverse from one list of pairs. Either gives `None` for what is not listed.
macro_rules! both_ways {
    (
        $(#[$forward_doc:meta])* $forward:ident: $ir:ty,
        $(#[$back_doc:meta])* $back:ident: $spirv:ty
        { $($left:ident = $right:ident),* $(,)? }
    ) => {
        $(#[$forward_doc])*
        #[inline]
        pub fn $forward(from: $ir) -> Option<$spirv> {
            match from {
                $(<$ir>::$left => Some(<$spirv>::$right),)*
                #[allow(unreachable_patterns, reason = "some tables name every variant")]
                _ => None,
            }
        }

        $(#[$back_doc])*
        #[inline]
        pub fn $back(from: $spirv) -> Option<$ir> {
            match from {
                $(<$spirv>::$right => Some(<$ir>::$left),)*
                #[allow(unreachable_patterns, reason = "some tables name every variant")]
                _ => None,
            }
        }
    };
}

pub mod debug_info;
pub mod enumerants;
pub mod grammar;
pub mod intrinsics;
pub mod newer;
pub mod opencl;
pub mod ops;

/// SPIR-V's universal limit on the id bound.
pub const LARGEST_BOUND: u32 = 4_194_303;
