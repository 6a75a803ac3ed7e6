//! Builds, prints and validates SPIR-V with the Khronos tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Scratch, tools};

/// A module's words as the bytes of a file.
pub fn to_bytes(words: &[u32]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_le_bytes()).collect()
}

/// The little-endian words of a file or a buffer.
pub fn to_words(bytes: &[u8]) -> Vec<u32> {
    let (words, rest) = bytes.as_chunks();
    assert!(rest.is_empty(), "{} bytes are not whole words", bytes.len());
    words.iter().copied().map(u32::from_le_bytes).collect()
}

/// The files under a folder, at any depth, that have one of the extensions. Panics if there are none.
pub fn files_in(folder: impl AsRef<Path>, extensions: &[&str]) -> Vec<PathBuf> {
    let (mut files, mut pending) = (Vec::new(), vec![folder.as_ref().to_owned()]);
    while let Some(path) = pending.pop() {
        if path.is_dir() {
            let entries = path.read_dir().unwrap_or_else(|error| panic!("{}: {error}", path.display()));
            pending.extend(entries.map(|entry| entry.expect("a readable folder").path()));
        } else if path.extension().is_some_and(|found| extensions.iter().any(|&wanted| found == wanted)) {
            files.push(path);
        }
    }
    assert!(!files.is_empty(), "{} holds no {} file", folder.as_ref().display(), extensions.join(" or "));
    files.sort();
    files
}

/// Runs a tool on a file, and gives its standard output, or all that it printed if it fails.
fn run(program: &str, arguments: &[&str], input: &[u8]) -> Result<(Scratch, String), String> {
    let scratch = Scratch::new();
    scratch.write("in", input);
    let output = Command::new(tools::program(program))
        .current_dir(scratch.path())
        .args(arguments)
        .arg("in")
        .output()
        .unwrap_or_else(|error| panic!("cannot run {program}: {error}"));
    let printed = String::from_utf8_lossy(&output.stdout).into_owned();
    match output.status.success() {
        true => Ok((scratch, printed)),
        false => Err(format!("{program}: {printed}{}", String::from_utf8_lossy(&output.stderr))),
    }
}

/// Builds at the stated version or, failing one, at the oldest that makes the module valid.
fn build(source: &str, at: impl Fn(&str) -> Result<(Scratch, String), String>) -> Vec<u32> {
    let built = |version| {
        let (scratch, _) = at(version)?;
        Ok::<_, String>(to_words(&fs::read(scratch.join("out")).expect("the tool's output")))
    };
    let stated = source.lines().find_map(|line| {
        let line = line.trim();
        line.strip_prefix("; Version: ").or_else(|| line.strip_prefix("// Version: "))
    });
    if let Some(version) = stated {
        return built(version).unwrap_or_else(|error| panic!("{error}"));
    }
    let mut failure = String::new();
    for version in ["1.0", "1.3", "1.4", "1.5", "1.6"] {
        match built(version).and_then(|words| validate(&words, LayoutRules::Scalar).map(|()| words)) {
            Ok(words) => return words,
            Err(error) => failure += &format!("\nSPIR-V {version}: {}", error.trim_end()),
        }
    }
    panic!("the shader is valid at no version:{failure}")
}

/// Assembles a module at the oldest SPIR-V version that makes it valid for Vulkan.
///
/// A line `; Version: 1.4` picks the version instead, and then the module need not be valid.
pub fn assemble(text: &str) -> Vec<u32> {
    build(text, |version| {
        run("spirv-as", &["--target-env", &format!("spv{version}"), "-o", "out"], text.as_bytes())
    })
}

/// Compiles GLSL for a stage (`comp`, `frag`, ...) at the oldest SPIR-V version that makes it valid.
///
/// A line `// Version: 1.4` picks the version instead.
pub fn compile_glsl(stage: &str, source: &str) -> Vec<u32> {
    glslang(&["-S", stage], source)
}

/// The same, with `OpLine`. The file is called `in`.
pub fn compile_glsl_with_lines(stage: &str, source: &str) -> Vec<u32> {
    glslang(&["-S", stage, "-g"], source)
}

/// As [`compile_glsl`], with source-level debug information and the source's text.
pub fn compile_glsl_with_debug_info(stage: &str, source: &str) -> Vec<u32> {
    glslang(&["-S", stage, "-gVS"], source)
}

/// Compiles HLSL whose entry point is `main`, without legalizing it, so the result need not be valid. It is SPIR-V 1.3.
pub fn compile_hlsl(stage: &str, source: &str) -> Vec<u32> {
    hlsl(&["-S", stage], source)
}

/// As [`compile_hlsl`], with source-level debug information, which takes the place of `OpSource`.
pub fn compile_hlsl_with_debug_info(stage: &str, source: &str) -> Vec<u32> {
    hlsl(&["-S", stage, "-gVS"], source)
}

fn hlsl(options: &[&str], source: &str) -> Vec<u32> {
    let always = ["-D", "-Od", "-e", "main", "-fhlsl_functionality1", "--auto-map-bindings"];
    glslang(&[options, &always].concat(), &format!("// Version: 1.3\n{source}"))
}

fn glslang(options: &[&str], source: &str) -> Vec<u32> {
    build(source, |version| {
        let target = format!("spirv{version}");
        let arguments = [&["--quiet", "-V", "--target-env", &target, "-o", "out"], options].concat();
        run("glslangValidator", &arguments, source.as_bytes())
    })
}

/// The module of a `.spv`, `.spvasm` or GLSL file.
pub fn build_shader(path: impl AsRef<Path>) -> Vec<u32> {
    let path = path.as_ref();
    let bytes = fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    match path.extension().and_then(|extension| extension.to_str()).expect("a file with an extension") {
        "spv" => to_words(&bytes),
        "spvasm" => assemble(&String::from_utf8_lossy(&bytes)),
        stage => compile_glsl(stage, &String::from_utf8_lossy(&bytes)),
    }
}

/// A module as assembly, with friendly names.
pub fn disassemble(words: &[u32]) -> String {
    run("spirv-dis", &["--no-color"], &to_bytes(words)).unwrap_or_else(|error| panic!("{error}")).1
}

/// The rules that a device holds buffer layouts to, strictest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum LayoutRules {
    /// Those of every Vulkan 1.1 device.
    Base,
    /// With `uniformBufferStandardLayout`.
    UniformStd430,
    /// With `scalarBlockLayout`.
    Scalar,
}

impl LayoutRules {
    /// The strictest rules that a valid module meets. What is compiled from it must meet them too.
    pub fn of(words: &[u32]) -> Self {
        let stricter = [Self::Base, Self::UniformStd430];
        stricter.into_iter().find(|&rules| validate(words, rules).is_ok()).unwrap_or_else(|| {
            assert_valid(words, Self::Scalar);
            Self::Scalar
        })
    }
}

/// Asks spirv-val whether Vulkan 1.3 takes the module.
pub fn validate(words: &[u32], rules: LayoutRules) -> Result<(), String> {
    let flags: &[&str] = match rules {
        LayoutRules::Base => &[],
        LayoutRules::UniformStd430 => &["--uniform-buffer-standard-layout"],
        LayoutRules::Scalar => &["--scalar-block-layout", "--workgroup-scalar-block-layout"],
    };
    run("spirv-val", &[&["--target-env", "vulkan1.3"], flags].concat(), &to_bytes(words)).map(drop)
}

/// Panics, showing the module, unless spirv-val takes it.
#[track_caller]
pub fn assert_valid(words: &[u32], rules: LayoutRules) {
    if let Err(error) = validate(words, rules) {
        let listing = run("spirv-dis", &["--no-color"], &to_bytes(words));
        panic!("{}\n{error}", listing.map_or_else(|error| error, |(_, text)| text));
    }
}

/// Panics, showing the module, unless spirv-val takes it under the rules that hold outside Vulkan.
#[track_caller]
pub fn assert_valid_kernel(words: &[u32]) {
    if let Err(error) = run("spirv-val", &[], &to_bytes(words)) {
        panic!("{}\n{error}", disassemble(words));
    }
}
