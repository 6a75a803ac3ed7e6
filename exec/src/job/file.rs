//! Reads job files. Serde fills the `...File` structs, which mirror the JSON, and `read` converts each one.

use std::collections::BTreeMap;

use serde::Deserialize;
use tepui_ir::{BuiltIn, CompareOp, ImageFormat};

use super::{
    BUFFER_LIMIT, Buffer, Descriptor, Expectation, Image, Job, KernelArgument, Launch, Port, Reading, Sampler,
};
use super::{ClaimKind, OutcomeClaim, Variation, VariedInput};
use crate::error::Error;
use crate::texel::{decode_float, encode_float};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with the job's `buffers`")]
struct JobFile {
    entry: Option<String>,
    workgroups: Option<Vec<u32>>,
    workgroup_size: Option<Vec<u32>>,
    global_offset: Option<Vec<u64>>,
    #[serde(default)]
    arguments: Vec<ArgumentFile>,
    invocations: Option<u32>,
    subgroup_size: Option<u32>,
    step_limit: Option<u64>,
    #[serde(default)]
    narrow_relaxed: bool,
    #[serde(default)]
    flush_denormals: bool,
    #[serde(default)]
    spec: BTreeMap<String, serde_json::Number>,
    push_constants: Option<PushConstantsFile>,
    buffers: Vec<BufferFile>,
    #[serde(default)]
    samplers: Vec<SamplerFile>,
    #[serde(default)]
    inputs: Vec<InputFile>,
    #[serde(default)]
    expect: Vec<ExpectationFile>,
    #[serde(default, rename = "try")]
    variations: Vec<VariationFile>,
    #[serde(default)]
    outcomes: Vec<ClaimFile>,
}

/// An object with these keys and those for contents. Serde's `flatten` would let unknown keys through.
macro_rules! with_contents {
    ($name:ident { $($(#[$meta:meta])* $key:ident: $ty:ty,)* }) => {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields, expecting = "an object")]
        struct $name {
            $($(#[$meta])* $key: $ty,)*
            u8: Option<Vec<u8>>,
            i8: Option<Vec<i8>>,
            u16: Option<Vec<u16>>,
            i16: Option<Vec<i16>>,
            u32: Option<Vec<u32>>,
            i32: Option<Vec<i32>>,
            u64: Option<Vec<u64>>,
            i64: Option<Vec<i64>>,
            f16: Option<Vec<f64>>,
            f32: Option<Vec<f64>>,
            f64: Option<Vec<f64>>,
            hex: Option<String>,
            zeros: Option<usize>,
        }

        impl $name {
            /// Each of the keys for contents that it has, read.
            fn all_contents(&self) -> impl Iterator<Item = Result<(Reading, Vec<u8>), String>> {
                [
                    self.u8.as_ref().map(|list| Ok((Reading::U8, bytes_of(list, u8::to_le_bytes)))),
                    self.i8.as_ref().map(|list| Ok((Reading::I8, bytes_of(list, i8::to_le_bytes)))),
                    self.u16.as_ref().map(|list| Ok((Reading::U16, bytes_of(list, u16::to_le_bytes)))),
                    self.i16.as_ref().map(|list| Ok((Reading::I16, bytes_of(list, i16::to_le_bytes)))),
                    self.u32.as_ref().map(|list| Ok((Reading::U32, bytes_of(list, u32::to_le_bytes)))),
                    self.i32.as_ref().map(|list| Ok((Reading::I32, bytes_of(list, i32::to_le_bytes)))),
                    self.u64.as_ref().map(|list| Ok((Reading::U64, bytes_of(list, u64::to_le_bytes)))),
                    self.i64.as_ref().map(|list| Ok((Reading::I64, bytes_of(list, i64::to_le_bytes)))),
                    self.f16.as_ref().map(|list| Ok((Reading::F16, floats(list, 16)?))),
                    self.f32.as_ref().map(|list| Ok((Reading::F32, floats(list, 32)?))),
                    self.f64.as_ref().map(|list| Ok((Reading::F64, floats(list, 64)?))),
                    self.hex.as_ref().map(|digits| Ok((Reading::Bytes, hex(digits)?))),
                    self.zeros.map(|count| Ok((Reading::Bytes, vec![0; count]))),
                ]
                .into_iter()
                .flatten()
            }

            fn contents(&self) -> Result<(Reading, Vec<u8>), String> {
                the_one(self.all_contents())
            }
        }
    };
}

with_contents!(PushConstantsFile {});

with_contents!(BufferFile {
    name: String,
    set: Option<u32>,
    binding: Option<u32>,
    element: Option<u32>,
    #[serde(default)]
    uniform: bool,
    address: Option<u64>,
    #[serde(default)]
    pointers: Vec<PointerFile>,
    image: Option<ImageFile>,
    handle: Option<u64>,
});

with_contents!(ArgumentFile {
    #[serde(default, deserialize_with = "present")]
    buffer: Option<Option<String>>,
    local: Option<u32>,
    sampler: Option<KernelSamplerFile>,
});
with_contents!(InputFile {
    location: Option<u32>,
    component: Option<u32>,
    built_in: Option<String>,
});

with_contents!(ExpectationFile {
    name: String,
    #[serde(default)]
    at: usize,
    #[serde(default)]
    tolerance: f64,
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct VariationFile {
    name: Option<String>,
    at: Option<usize>,
    push_constant: Option<usize>,
    spec: Option<u32>,
    u32: Option<Vec<u32>>,
    i32: Option<Vec<i32>>,
    f32: Option<Vec<f64>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct ClaimFile {
    sometimes: Option<Vec<ExpectationFile>>,
    never: Option<Vec<ExpectationFile>>,
    always: Option<Vec<ExpectationFile>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct PointerFile {
    at: usize,
    to: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct ImageFile {
    format: String,
    size: Vec<u32>,
    layers: Option<u32>,
    levels: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct SamplerFile {
    #[serde(default)]
    set: u32,
    binding: u32,
    #[serde(default)]
    element: u32,
    #[serde(default)]
    linear: bool,
    linear_min: Option<bool>,
    #[serde(default)]
    linear_mip: bool,
    #[serde(default)]
    repeat: bool,
    #[serde(default)]
    mirror: bool,
    border: Option<[f32; 4]>,
    #[serde(default)]
    non_seamless: bool,
    #[serde(default)]
    lod_bias: f32,
    #[serde(default)]
    min_lod: f32,
    max_lod: Option<f32>,
    compare: Option<String>,
    handle: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object")]
struct KernelSamplerFile {
    #[serde(default)]
    linear: bool,
    #[serde(default)]
    repeat: bool,
    #[serde(default)]
    mirror: bool,
    #[serde(default)]
    unnormalized: bool,
    border: Option<[f32; 4]>,
}

/// Tells a key that is `null` from one that is absent.
fn present<'de, D: serde::Deserializer<'de>>(key: D) -> Result<Option<Option<String>>, D::Error> {
    Option::deserialize(key).map(Some)
}

impl Job {
    /// Reads the JSON of a job file. The error names the key, and for bad JSON the line and column.
    ///
    /// ```
    /// let job = tepui_exec::Job::parse(r#"{"buffers": [{"name": "data", "binding": 0, "u32": [1, 2]}]}"#)?;
    /// assert_eq!(job.buffers[0].bytes.len(), 8);
    /// # Ok::<(), tepui_exec::Error>(())
    /// ```
    pub fn parse(text: &str) -> Result<Self, Error> {
        let mut reader = serde_json::Deserializer::from_str(text.strip_prefix('\u{feff}').unwrap_or(text));
        let file: JobFile = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
            Error::Job(match error.inner() {
                cut if cut.is_eof() => {
                    format!("{cut}; the job is truncated, or a quote or bracket is missing")
                }
                _ => error.to_string(),
            })
        })?;
        reader.end().map_err(|error| Error::Job(error.to_string()))?;
        let job = file.read().map_err(Error::Job)?;
        job.validate()?;
        Ok(job)
    }
}

impl JobFile {
    /// A few bytes of JSON can ask for any amount of memory.
    fn check_zeros(&self) -> Result<(), String> {
        let claimed = self.outcomes.iter().flat_map(|file| [&file.sometimes, &file.never, &file.always]);
        let counts = (self.buffers.iter().map(|file| file.zeros))
            .chain(self.push_constants.iter().map(|file| file.zeros))
            .chain(self.inputs.iter().map(|file| file.zeros))
            .chain(self.arguments.iter().map(|file| file.zeros))
            .chain(self.expect.iter().chain(claimed.flatten().flatten()).map(|file| file.zeros));
        match counts.flatten().fold(0, usize::saturating_add) {
            ..=BUFFER_LIMIT => Ok(()),
            total => Err(format!("zeros: {total} in all is more than the limit of {BUFFER_LIMIT} bytes")),
        }
    }

    fn read(self) -> Result<Job, String> {
        self.check_zeros()?;
        let default = Job::default();
        let offset = self.global_offset.unwrap_or_else(|| vec![0]);
        let lengths = [&self.workgroups, &self.workgroup_size].map(|it| it.as_ref().map_or(1, Vec::len));
        let launch = Launch {
            arguments: each("arguments", self.arguments, ArgumentFile::read)?,
            workgroup_size: self
                .workgroup_size
                .map(|it| axes(&it))
                .transpose()
                .map_err(under("workgroup_size"))?,
            global_offset: axes_or(&offset, 0).map_err(under("global_offset"))?,
            dimensions: lengths.into_iter().fold(offset.len(), usize::max).min(3) as u32,
        };
        // The dimensions mean nothing to a shader.
        let launch = if launch.is_given() { launch } else { Launch::default() };
        let workgroups = self.workgroups.map_or(Ok(default.workgroups), |counts| axes(&counts));
        let push_constants = self.push_constants.map(|file| file.contents()).transpose();
        let spec = self.spec.iter().map(|(id, bits)| spec_constant(id, bits).map_err(under("spec")));
        Ok(Job {
            entry: self.entry,
            launch,
            workgroups: workgroups.map_err(under("workgroups"))?,
            invocations: self.invocations.unwrap_or(default.invocations),
            subgroup_size: self.subgroup_size.unwrap_or(default.subgroup_size),
            step_limit: self.step_limit.unwrap_or(default.step_limit),
            narrow_relaxed: self.narrow_relaxed,
            flush_denormals: self.flush_denormals,
            spec: spec.collect::<Result<_, _>>()?,
            push_constants: push_constants
                .map_err(under("push_constants"))?
                .map_or(Vec::new(), |read| read.1),
            buffers: each("buffers", self.buffers, BufferFile::read)?,
            samplers: distinct("samplers", each("samplers", self.samplers, SamplerFile::read)?)?,
            inputs: distinct("inputs", each("inputs", self.inputs, InputFile::read)?)?,
            expect: each("expect", self.expect, ExpectationFile::read)?,
            variations: each("try", self.variations, VariationFile::read)?,
            claims: each("outcomes", self.outcomes, ClaimFile::read)?,
            ..default
        })
    }
}

impl BufferFile {
    fn read(self) -> Result<Buffer, String> {
        if self.binding.is_none() && self.set.or(self.element).is_some() {
            return Err("`set` and `element` need a `binding`".into());
        }
        let descriptor = |binding| Descriptor::new(self.set.unwrap_or(0), binding, self.element.unwrap_or(0));
        Ok(Buffer {
            bytes: self.contents()?.1,
            descriptor: self.binding.map(descriptor),
            name: self.name,
            uniform: self.uniform,
            address: self.address,
            handle: self.handle,
            pointers: self.pointers.into_iter().map(|pointer| (pointer.at, pointer.to)).collect(),
            image: self.image.map(ImageFile::read).transpose()?,
        })
    }
}

impl ArgumentFile {
    fn read(self) -> Result<KernelArgument, String> {
        let has_contents = self.all_contents().next().is_some();
        match (&self.buffer, self.local, &self.sampler, has_contents) {
            (Some(name), None, None, false) => {
                Ok(name.clone().map_or(KernelArgument::Null, KernelArgument::Buffer))
            }
            (None, Some(size), None, false) => Ok(KernelArgument::Local(size)),
            (
                None,
                None,
                &Some(KernelSamplerFile { linear, repeat, mirror, unnormalized, border }),
                false,
            ) => Ok(KernelArgument::Sampler(Sampler {
                linear,
                repeat,
                mirror,
                unnormalized,
                border,
                ..Sampler::default()
            })),
            (None, None, None, true) => Ok(KernelArgument::Value(self.contents()?.1)),
            _ => {
                Err("it needs exactly one of `buffer`, `local`, `sampler` and contents such as `hex`".into())
            }
        }
    }
}

impl ImageFile {
    fn read(self) -> Result<Image, String> {
        let format = ImageFormat::from_name(&self.format)
            .ok_or_else(|| format!("`{}` is no image format; they are spelled like `Rgba8`", self.format))?;
        let (layers, levels) = (self.layers.unwrap_or(1), self.levels.unwrap_or(1));
        Ok(Image { format, size: axes(&self.size).map_err(under("size"))?, layers, levels })
    }
}

impl SamplerFile {
    fn read(self) -> Result<(Descriptor, Sampler), String> {
        let named = |name: String| {
            CompareOp::from_name(&name)
                .ok_or_else(|| format!("`{name}` is no comparison; they are spelled like `less_or_equal`"))
        };
        let sampler = Sampler {
            linear: self.linear,
            linear_min: self.linear_min,
            linear_mip: self.linear_mip,
            repeat: self.repeat,
            mirror: self.mirror,
            border: self.border,
            non_seamless: self.non_seamless,
            unnormalized: false,
            lod_bias: self.lod_bias,
            min_lod: self.min_lod,
            max_lod: self.max_lod,
            compare: self.compare.map(named).transpose()?.unwrap_or_default(),
            handle: self.handle,
        };
        Ok((Descriptor::new(self.set, self.binding, self.element), sampler))
    }
}

impl InputFile {
    fn read(self) -> Result<(Port, Vec<u8>), String> {
        let port = match (self.location, self.component, &self.built_in) {
            (Some(location), component, None) => Port::location(location, component.unwrap_or(0)),
            (None, None, Some(name)) => {
                Port::BuiltIn(BuiltIn::from_name(name).ok_or_else(|| format!("`{name}` is no built-in"))?)
            }
            _ => return Err("it needs either a `location` or a `built_in`".into()),
        };
        Ok((port, self.contents()?.1))
    }
}

impl ExpectationFile {
    fn read(self) -> Result<Expectation, String> {
        let (reading, bytes) = self.contents()?;
        if bytes.is_empty() || self.tolerance < 0.0 {
            return Err("it needs some values, and a `tolerance` that is not negative".into());
        }
        Ok(Expectation { name: self.name, at: self.at, bytes, reading, tolerance: self.tolerance })
    }
}

impl VariationFile {
    fn read(self) -> Result<Variation, String> {
        let input = match (self.name, self.at, self.push_constant, self.spec) {
            (Some(name), at, None, None) => VariedInput::Buffer(name, at.unwrap_or(0)),
            (None, None, Some(at), None) => VariedInput::PushConstant(at),
            (None, None, None, Some(id)) => VariedInput::Spec(id),
            _ => return Err("it needs exactly one of `name` (with `at`), `push_constant` and `spec`".into()),
        };
        let (reading, bytes) = match (self.u32, self.i32, self.f32) {
            (Some(list), None, None) => (Reading::U32, bytes_of(&list, u32::to_le_bytes)),
            (None, Some(list), None) => (Reading::I32, bytes_of(&list, i32::to_le_bytes)),
            (None, None, Some(list)) => (Reading::F32, floats(&list, 32)?),
            _ => return Err("it needs exactly one of `u32`, `i32` and `f32`".into()),
        };
        let values = bytes.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
        Ok(Variation { input, values, reading })
    }
}

impl ClaimFile {
    fn read(self) -> Result<OutcomeClaim, String> {
        let (kind, key, values) = match (self.sometimes, self.never, self.always) {
            (Some(values), None, None) => (ClaimKind::Sometimes, "sometimes", values),
            (None, Some(values), None) => (ClaimKind::Never, "never", values),
            (None, None, Some(values)) => (ClaimKind::Always, "always", values),
            _ => return Err("it needs exactly one of `sometimes`, `never` and `always`".into()),
        };
        Ok(OutcomeClaim { kind, values: each(key, values, ExpectationFile::read)? })
    }
}

fn under(key: impl std::fmt::Display) -> impl FnOnce(String) -> String {
    move |cause| format!("{key}: {cause}")
}

fn each<F, T>(key: &str, list: Vec<F>, read: impl Fn(F) -> Result<T, String>) -> Result<Vec<T>, String> {
    list.into_iter().zip(0..).map(|(file, i)| read(file).map_err(under(format!("{key}[{i}]")))).collect()
}

fn distinct<K: Ord + Copy + std::fmt::Display, V>(
    key: &str,
    list: Vec<(K, V)>,
) -> Result<BTreeMap<K, V>, String> {
    let mut map = BTreeMap::new();
    for (at, value) in list {
        if map.insert(at, value).is_some() {
            return Err(format!("{key}: {at} is given twice"));
        }
    }
    Ok(map)
}

fn axes(counts: &[u32]) -> Result<[u32; 3], String> {
    axes_or(counts, 1)
}

fn axes_or<T: Copy>(counts: &[T], default: T) -> Result<[T; 3], String> {
    if !(1..=3).contains(&counts.len()) {
        return Err(format!("it takes one to three numbers, not {}", counts.len()));
    }
    Ok([0, 1, 2].map(|axis| counts.get(axis).copied().unwrap_or(default)))
}

fn spec_constant(id: &str, bits: &serde_json::Number) -> Result<(u32, u64), String> {
    let number = id.parse().map_err(|_| format!("`{id}` is not a constant's id, which is a number"))?;
    let word = bits.as_u64().or(bits.as_i64().map(|negative| negative as u64));
    Ok((number, word.ok_or_else(|| format!("constant {id} takes its bits as an integer, not {bits}"))?))
}

fn the_one<T>(mut given: impl Iterator<Item = Result<T, String>>) -> Result<T, String> {
    match (given.next(), given.next()) {
        (Some(contents), None) => contents,
        _ => Err("it needs exactly one of `hex`, `zeros` and a list such as `u32`, `i8` or `f64`".into()),
    }
}

fn bytes_of<T: Copy, const N: usize>(list: &[T], bytes: impl Fn(T) -> [u8; N]) -> Vec<u8> {
    list.iter().flat_map(|&number| bytes(number)).collect()
}

/// Rounds each number to a float of this width.
fn floats(list: &[f64], width: u32) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    for (index, &number) in list.iter().enumerate() {
        let bits = encode_float(number, width);
        if decode_float(bits, width).is_infinite() {
            return Err(format!("f{width}[{index}]: {number:e} does not fit in an f{width}"));
        }
        bytes.extend(&bits.to_le_bytes()[..width as usize / 8]);
    }
    Ok(bytes)
}

fn hex(text: &str) -> Result<Vec<u8>, String> {
    let digit =
        |c: char| c.to_digit(16).map(|n| n as u8).ok_or_else(|| format!("hex: `{c}` is no hex digit"));
    let digits = text.chars().filter(|c| !c.is_whitespace()).map(digit).collect::<Result<Vec<_>, _>>()?;
    if digits.len() % 2 != 0 {
        return Err("hex: the last byte lacks a digit".into());
    }
    Ok(digits.chunks(2).map(|pair| pair[0] << 4 | pair[1]).collect())
}
