//! Gives the shared library the name that `install` installs it under, which programs record and load it by.

use std::env;

fn main() {
    // Before 1.0, each minor version may change the ABI.
    let abi = concat!(env!("CARGO_PKG_VERSION_MAJOR"), ".", env!("CARGO_PKG_VERSION_MINOR"));
    let target = |key: &str| env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default();
    if target("VENDOR") == "apple" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-install_name,@rpath/libtepui.{abi}.dylib");
    } else if target("FAMILY") == "unix" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libtepui.so.{abi}");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
