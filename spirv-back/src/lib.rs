//! Writes tepui's IR as SPIR-V that Vulkan accepts.
#![forbid(unsafe_code)]
