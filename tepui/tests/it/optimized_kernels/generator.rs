//! Random kernels that move bytes between locals, shared memory and a buffer, through every kind of pointer.

use std::fmt::Write;

use fastrand::Rng;

/// The bytes of each variable. The buffer holds [`BUFFER`] bytes.
const SIZE: u32 = 32;
pub(super) const BUFFER: u32 = 8 * SIZE;
const GENERIC: &str = "function|shared|global";

const DECLARATIONS: &str = "
capability Kernel
capability GenericPointer
struct $Pair { 0: u32 [offset(0)], 1: array<u16, 2, stride(2)> [offset(4)] }
struct $Padded {
  0: u8 [offset(0)], 1: u16 [offset(2)], 2: f32 [offset(4)], 3: $Pair [offset(8)], 4: vec2<u32> [offset(16)], 5: u32 [offset(24)]
}
var @tile: shared $Padded
var @table: constant array<u32, 8, stride(4)> = array<u32, 8>(305419896, 2, 3735928559, 4, 5, 2864434397, 7, 8)
intrinsic #spv.CopyMemorySized(_, _, _) [may_trap, pointers(write, read)]
entry kernel \"main\" @main
fn @same(%p: ptr<function|shared|global, u8>) -> ptr<function|shared|global, u8> { return %p }
";

/// What a local is declared as. Each is used as a union of all of [`ACCESSED`].
const DECLARED: [&str; 5] = [
    "$Padded",
    "array<u8, 32, stride(1)>",
    "array<u32, 8, stride(4)>",
    "array<$Pair, 4, stride(8)>",
    "vec4<u64>",
];

/// The types of loads and stores, with their sizes.
const ACCESSED: [(&str, u32); 11] = [
    ("u8", 1),
    ("u16", 2),
    ("u32", 4),
    ("f32", 4),
    ("u64", 8),
    ("vec4<u8>", 4),
    ("vec2<f32>", 8),
    ("vec3<u16>", 8),
    ("vec4<u32>", 16),
    ("$Pair", 8),
    ("array<u16, 2, stride(2)>", 4),
];

/// The objects, with their modes. The last is read-only.
const OBJECTS: [(&str, &str); 6] = [
    ("%a", "function"),
    ("%b", "function"),
    ("%c", "function"),
    ("%data", "global"),
    ("%tile", "shared"),
    ("%table", "constant"),
];
const DATA: usize = 3;
const TABLE: usize = 5;

/// A pointer to bytes.
struct Pointer {
    name: String,
    modes: &'static str,
}

struct Generator {
    rng: Rng,
    /// Whether offsets may be computed, and pointers chosen, which keeps locals in memory.
    is_dynamic: bool,
    address: &'static str,
    locals: String,
    code: String,
    names: u32,
}

/// A kernel that takes the buffer and a number. If it is not dynamic, all its locals can become values.
pub(super) fn kernel(seed: u64, is_dynamic: bool) -> String {
    let mut rng = Rng::with_seed(seed);
    let (bits, address) = if rng.bool() { (32, "u32") } else { (64, "u64") };
    let mut it = Generator { rng, is_dynamic, address, locals: String::new(), code: String::new(), names: 0 };
    for name in ["a", "b", "c"] {
        let ty = it.rng.choice(DECLARED).unwrap();
        writeln!(it.locals, "var @{name}: {ty}").unwrap();
    }
    ["a", "b", "c", "tile", "table"].iter().for_each(|name| it.line(format!("%{name} = deref.var @{name}")));
    for object in [0, 1, 2, 4] {
        let source = if it.rng.bool() { TABLE } else { DATA };
        it.copy([object, source], SIZE);
    }
    for _ in 0..8 {
        it.statement(0);
    }
    for object in [0, 1, 2, 4] {
        it.transfer([DATA, object]);
    }
    format!(
        "tepui 1\nmemory_model opencl\npointer_bits {bits}\n{DECLARATIONS}
         fn @main(%data: ptr<global, $Padded>, %number: u32) {{\n{}{}}}",
        it.locals, it.code
    )
}

impl Generator {
    fn line(&mut self, line: impl AsRef<str>) {
        writeln!(self.code, "{}", line.as_ref()).unwrap();
    }

    fn fresh(&mut self) -> String {
        self.names += 1;
        format!("v{}", self.names)
    }

    /// Emits an instruction, whose text follows its result's name.
    fn value(&mut self, text: String) -> String {
        let name = format!("%{}", self.fresh());
        self.line(format!("{name}{text}"));
        name
    }

    fn condition(&mut self) -> String {
        let mask = 1 << self.rng.u32(0..4);
        let bit = self.value(format!(" = iand %number, {mask}"));
        self.value(format!(" = ine {bit}, 0"))
    }

    fn statement(&mut self, depth: u32) {
        let ends = [self.rng.usize(..TABLE), self.rng.usize(..=TABLE)];
        match self.rng.u32(0..8) {
            0 if depth < 2 => {
                let condition = self.condition();
                self.line(format!("if {condition} {{"));
                (0..2).for_each(|_| self.statement(depth + 1));
                self.line("}");
            }
            1 if depth < 2 => {
                let name = self.fresh();
                self.line(format!("^{name}: loop (%{name} = 0) {{"));
                (0..2).for_each(|_| self.statement(depth + 1));
                let (next, count) =
                    (self.value(format!(" = iadd %{name}, 1")), self.value(" = iand %number, 3".into()));
                let is_done = self.value(format!(" = ugt {next}, {count}"));
                self.line(format!("if {is_done} {{ break ^{name} }}\ncontinue ^{name}, {next}\n}}"));
            }
            2 | 3 if ends[0] != ends[1] => {
                let size = self.rng.u32(1..=SIZE);
                self.copy(ends, size);
            }
            _ => self.transfer(ends),
        }
    }

    fn copy(&mut self, objects: [usize; 2], size: u32) {
        let [target, source] = objects.map(|object| self.pointer(object, size, false).name);
        self.line(format!("#spv.CopyMemorySized({target}, {source}, {size})"));
    }

    /// A load and a store of one type.
    fn transfer(&mut self, objects: [usize; 2]) {
        let (ty, size) = self.rng.choice(ACCESSED).unwrap();
        let [target, source] = objects.map(|object| {
            let Pointer { name, modes } = self.pointer(object, size, self.is_dynamic);
            self.value(format!(": ptr<{modes}, {ty}> = deref.cast {name}"))
        });
        let value = self.value(format!(" = load {source}"));
        self.line(format!("store {target}, {value}"));
    }

    /// A pointer to `size` bytes of an object, or of any other if it `may_choose`.
    fn pointer(&mut self, object: usize, size: u32, may_choose: bool) -> Pointer {
        let pointer = self.place(object, size);
        if object == TABLE || self.rng.bool() {
            return pointer;
        }
        let generic = self.value(format!(": ptr<{GENERIC}, u8> = deref.cast {}", pointer.name));
        let name = match self.rng.u32(0..if may_choose { 7 } else { 4 }) {
            0 => generic,
            1 => self.value(format!(" = call @same({generic})")),
            // It is held in a local, which may itself be reached through a cast.
            kind @ (2 | 3) => {
                let name = self.fresh();
                writeln!(self.locals, "var @{name}: ptr<{GENERIC}, u8>").unwrap();
                let holder = self.value(format!(" = deref.var @{name}"));
                self.line(format!("store {holder}, {generic}"));
                let ty = if kind == 2 { "u8" } else { "u32" };
                let holder =
                    self.value(format!(": ptr<function, ptr<{GENERIC}, {ty}>> = deref.cast {holder}"));
                let held = self.value(format!(" = load {holder}"));
                self.value(format!(": ptr<{GENERIC}, u8> = deref.cast {held}"))
            }
            kind => {
                let other = if self.rng.bool() { object } else { self.rng.usize(..TABLE) };
                let (other, condition) = (self.place(other, size).name, self.condition());
                let other = self.value(format!(": ptr<{GENERIC}, u8> = deref.cast {other}"));
                let name = self.fresh();
                self.value(match kind {
                    4 => format!(" = select {condition}, {generic}, {other}"),
                    5 => format!(" = if {condition} {{ yield {generic} }} else {{ yield {other} }}"),
                    _ => format!(
                        " = ^{name}: loop (%{name} = {generic}, %done{name} = {condition}) {{
                           if %done{name} {{ break ^{name}, %{name} }}\n continue ^{name}, {other}, true\n}}"
                    ),
                })
            }
        };
        Pointer { name, modes: GENERIC }
    }

    /// A pointer to `size` bytes of an object, in the object's own mode.
    fn place(&mut self, object: usize, size: u32) -> Pointer {
        let ((base, modes), address) = (OBJECTS[object], self.address);
        let mut room = if object == DATA { BUFFER } else { SIZE } - size;
        let mut name = self.value(format!(": ptr<{modes}, u8, stride(1)> = deref.cast {base}"));
        let scale = self.rng.choice([1, 4, 8, SIZE]).unwrap();
        if self.is_dynamic && scale <= room && self.rng.u32(0..4) == 0 {
            let mut bit = self.value(" = iand %number, 1".into());
            if address == "u64" {
                bit = self.value(format!(": u64 = uconvert {bit}"));
            }
            let bytes = self.value(format!(" = imul {bit}, {address}({scale})"));
            let moved = self.value(format!(" = deref.ptr_as_array {name}, {bytes}"));
            name = self.value(format!(": ptr<{modes}, u8, stride(1)> = deref.cast {moved}"));
            room -= scale;
        }
        let multiple = if self.rng.u32(0..4) == 0 { 1 } else { size.next_power_of_two().min(8) };
        let offset = self.rng.u32(0..=room) / multiple * multiple;
        let name = self.value(format!(": ptr<{modes}, u8> = deref.ptr_as_array {name}, {address}({offset})"));
        Pointer { name, modes }
    }
}
