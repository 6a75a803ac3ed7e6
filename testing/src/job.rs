//! One compute dispatch, as a job file states it.

use std::fs;
use std::path::Path;

use serde_json::Value as Json;

use crate::{to_bytes, to_words};

/// A descriptor: its set, its binding and its element in an array of descriptors.
pub type Slot = (u32, u32, u32);

/// A buffer, and where the shader finds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Buffer {
    /// The name that pointers, expectations and the outcome know it by.
    pub name: String,
    /// Its descriptor. A buffer with none is reached only by address.
    pub slot: Option<Slot>,
    /// Whether it is bound as a uniform buffer.
    pub uniform: bool,
    /// What it holds before the dispatch.
    pub bytes: Vec<u8>,
    /// Byte offsets at which another buffer's 64-bit address is written.
    pub pointers: Vec<(usize, String)>,
}

impl Buffer {
    /// A storage buffer in set 0.
    pub fn storage(name: &str, binding: u32, words: &[u32]) -> Self {
        Self { name: name.into(), slot: Some((0, binding, 0)), bytes: to_bytes(words), ..Self::default() }
    }

    /// A uniform buffer in set 0.
    pub fn uniform(name: &str, binding: u32, words: &[u32]) -> Self {
        Self { uniform: true, ..Self::storage(name, binding, words) }
    }
}

/// Bytes that a buffer must hold after the dispatch.
#[derive(Clone, Debug, PartialEq)]
pub struct Expectation {
    /// The buffer.
    pub name: String,
    /// The offset of the first byte.
    pub at: usize,
    /// The bytes.
    pub bytes: Vec<u8>,
    /// If set, the bytes are floats, which may be off by this much.
    pub tolerance: Option<f32>,
}

/// A dispatch: what it starts from, and what it must end with. Subgroups have 8 invocations.
#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// The entry point's name.
    pub entry: String,
    /// How many workgroups run along each axis.
    pub workgroups: [u32; 3],
    /// Specialization constants by id, with their 32 bits.
    pub spec: Vec<(u32, u32)>,
    /// The push constants, from byte 0.
    pub push_constants: Vec<u8>,
    /// The buffers.
    pub buffers: Vec<Buffer>,
    /// What [`Job::check`] checks.
    pub expect: Vec<Expectation>,
}

fn number(json: &Json, default: u32) -> u32 {
    let bits = json.as_u64().map(|bits| u32::try_from(bits).ok());
    let found = bits.unwrap_or_else(|| json.as_i64().and_then(|n| i32::try_from(n).ok()).map(|n| n as u32));
    found.or(json.is_null().then_some(default)).unwrap_or_else(|| panic!("{json} is not a 32-bit integer"))
}

fn string(json: &Json) -> String {
    json.as_str().unwrap_or_else(|| panic!("{json} is not a string")).into()
}

fn list(json: &Json) -> impl Iterator<Item = &Json> {
    assert!(json.is_null() || json.is_array(), "{json} is not a list");
    json.as_array().into_iter().flatten()
}

fn contents(holder: &Json) -> Vec<u8> {
    let integers = list(&holder["u32"]).chain(list(&holder["i32"])).map(|n| number(n, 0));
    let floats = list(&holder["f32"]).map(|n| (n.as_f64().expect("a float") as f32).to_bits());
    let mut bytes = to_bytes(&integers.chain(floats).collect::<Vec<_>>());
    let hex = holder["hex"].as_str().unwrap_or_default();
    bytes.extend((0..hex.len()).step_by(2).map(|i| u8::from_str_radix(&hex[i..i + 2], 16).expect("hex")));
    bytes.resize(bytes.len() + number(&holder["zeros"], 0) as usize, 0);
    bytes
}

impl Job {
    /// One workgroup of `main` on these buffers.
    pub fn new(buffers: impl IntoIterator<Item = Buffer>) -> Self {
        Self {
            entry: "main".into(),
            workgroups: [1; 3],
            spec: Vec::new(),
            push_constants: Vec::new(),
            buffers: buffers.into_iter().collect(),
            expect: Vec::new(),
        }
    }

    /// Reads a job file.
    pub fn read(path: impl AsRef<Path>) -> Self {
        let path = path.as_ref();
        Self::parse(&fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display())))
    }

    /// Reads the JSON of a job file.
    pub fn parse(text: &str) -> Self {
        let json: Json = serde_json::from_str(text).unwrap_or_else(|error| panic!("a bad job: {error}"));
        assert_eq!(number(&json["subgroup_size"], 8), 8, "the driver has subgroups of 8");
        let buffer = |buffer: &Json| Buffer {
            name: string(&buffer["name"]),
            slot: buffer.get("binding").map(|binding| {
                (number(&buffer["set"], 0), number(binding, 0), number(&buffer["element"], 0))
            }),
            uniform: buffer["uniform"] == true,
            bytes: contents(buffer),
            pointers: list(&buffer["pointers"])
                .map(|pointer| (number(&pointer["at"], 0) as usize, string(&pointer["to"])))
                .collect(),
        };
        let expectation = |expect: &Json| Expectation {
            name: string(&expect["name"]),
            at: number(&expect["at"], 0) as usize,
            bytes: contents(expect),
            tolerance: expect.get("f32").map(|_| expect["tolerance"].as_f64().unwrap_or(0.0) as f32),
        };
        let spec = json["spec"].as_object().into_iter().flatten();
        Self {
            entry: json.get("entry").map_or("main".into(), string),
            workgroups: [0, 1, 2].map(|axis| number(&json["workgroups"][axis], 1)),
            spec: spec.map(|(id, bits)| (id.parse().expect("a constant's id"), number(bits, 0))).collect(),
            push_constants: contents(&json["push_constants"]),
            buffers: list(&json["buffers"]).map(buffer).collect(),
            expect: list(&json["expect"]).map(expectation).collect(),
        }
    }

    /// Adds an address table at `(set, binding)` whose entries are the buffers at these descriptors.
    #[must_use]
    pub fn with_address_table(mut self, (set, binding): (u32, u32), entries: &[Slot]) -> Self {
        let slot = Some((set, binding, 0));
        let mut table = Buffer { name: "address table".into(), slot, ..Buffer::default() };
        for &entry in entries {
            let target = self.buffers.iter().find(|buffer| buffer.slot == Some(entry));
            table.pointers.extend(target.map(|target| (table.bytes.len(), target.name.clone())));
            table.bytes.extend(to_bytes(&[0, 0, target.map_or(0, |target| target.bytes.len() as u32), 0]));
        }
        table.bytes.resize(table.bytes.len().max(16), 0);
        self.buffers.push(table);
        self
    }

    /// Checks an outcome against what the job expects, which must be something.
    pub fn check(&self, outcome: &Outcome) -> Result<(), String> {
        assert!(!self.expect.is_empty(), "the job expects nothing");
        for Expectation { name, at, bytes, tolerance } in &self.expect {
            let found = outcome.bytes(name).get(*at..at + bytes.len());
            let found = found.ok_or_else(|| format!("`{name}` is shorter than what is expected of it"))?;
            let float = |bytes: &[u8]| f32::from_bits(to_words(bytes)[0]);
            let near = |a, b| tolerance.is_some_and(|tolerance| (float(a) - float(b)).abs() <= tolerance);
            let mut pairs = found.chunks(4).zip(bytes.chunks(4)).enumerate();
            if let Some((i, (found, wanted))) = pairs.find(|&(_, (a, b))| a != b && !near(a, b)) {
                return Err(format!("`{name}` at byte {} holds {found:02x?}, not {wanted:02x?}", at + 4 * i));
            }
        }
        Ok(())
    }
}

/// The same dispatch as one of the interpreter's, which must have no images. It expects nothing.
impl From<&tepui_exec::Job> for Job {
    fn from(job: &tepui_exec::Job) -> Self {
        assert!(job.buffers.iter().all(|buffer| buffer.image.is_none()), "the driver is given no images");
        assert_eq!(job.subgroup_size, 8, "the driver has subgroups of 8");
        let buffer = |buffer: &tepui_exec::Buffer| Buffer {
            name: buffer.name.clone(),
            slot: buffer.descriptor.map(|at| (at.binding.set, at.binding.binding, at.element)),
            uniform: buffer.uniform,
            bytes: buffer.bytes.clone(),
            pointers: buffer.pointers.clone(),
        };
        Self {
            entry: job.entry.clone().unwrap_or("main".into()),
            workgroups: job.workgroups,
            spec: job.spec.iter().map(|(&id, &bits)| (id, bits as u32)).collect(),
            push_constants: job.push_constants.clone(),
            ..Self::new(job.buffers.iter().map(buffer))
        }
    }
}

/// Each buffer's name and what it holds after a dispatch, in the job's order.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outcome(pub Vec<(String, Vec<u8>)>);

impl Outcome {
    /// A buffer's bytes.
    pub fn bytes(&self, name: &str) -> &[u8] {
        let found = self.0.iter().find(|(buffer, _)| buffer == name);
        &found.unwrap_or_else(|| panic!("the job has no buffer `{name}`")).1
    }

    /// A buffer's words.
    pub fn words(&self, name: &str) -> Vec<u32> {
        to_words(self.bytes(name))
    }
}
