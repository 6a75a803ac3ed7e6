//! Names the bytes of memory as the shader's source does, and prints their contents by type.

use std::fmt::Write;
use std::sync::Arc;

use tepui_ir::{Error, Mode, Module, Name, SideTable, TexelLayout, Type, TypeKind, Variable};

use super::entry_point;
use super::state::{Compiler, Parts, TypeLayout};
use crate::job::Job;
use crate::memory::{Memory, low_bits};
use crate::texel::{Component, decode};

/// Where the variables of a job's entry point lie in buffers and in shared memory.
#[derive(Clone, Debug)]
pub struct MemoryMap {
    variables: Vec<MappedVariable>,
    layouts: SideTable<Type, Option<Arc<TypeLayout>>>,
}

#[derive(Clone, Debug)]
struct MappedVariable {
    memory: Memory,
    start: usize,
    /// Empty for a block whose members the source names directly.
    name: Name,
    ty: Type,
}

/// A scalar or a texel, as the source knows it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NamedScalar {
    /// Such as `tile[1][2]`, `bodies[3].position.x` or `picture[5, 0]`. `None` if the module lacks names for it.
    pub name: Option<String>,
    encoding: Encoding,
    size: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Encoding {
    Scalar(TypeKind),
    /// The components of a texel, from the one that starts at this bit.
    Texel(TexelLayout, u32),
}

impl NamedScalar {
    /// A scalar of this type and size, in memory that no variable describes.
    pub fn unnamed(kind: TypeKind, size: usize) -> Self {
        Self { name: None, encoding: Encoding::Scalar(kind), size: size.clamp(1, 8) }
    }

    /// The value that these bits stand for, such as `-1`, `0.5`, `true` or `(1.0, 0.0, 0.0, 1.0)`.
    pub fn value(&self, bits: u64) -> String {
        let (width, unused) = (8 * self.size as u32, 64 - 8 * self.size as u32);
        let float =
            |number: f64| if width == 64 { format!("{number:?}") } else { format!("{:?}", number as f32) };
        match self.encoding {
            Encoding::Scalar(TypeKind::Bool) => (bits != 0).to_string(),
            Encoding::Scalar(TypeKind::Int { signed: true, .. }) => {
                ((bits << unused) as i64 >> unused).to_string()
            }
            Encoding::Scalar(TypeKind::Float(format)) => {
                format.decode(bits).map_or(format!("{bits:#x}"), float)
            }
            Encoding::Scalar(TypeKind::Pointer(_)) => format!("{bits:#x}"),
            Encoding::Scalar(_) => bits.to_string(),
            Encoding::Texel(format, first) => {
                let component = |index| {
                    let (start, bits_wide) = format.field(index);
                    let shift = start.checked_sub(first).filter(|shift| bits_wide != 0 && *shift < width)?;
                    Some(match decode(format, index, bits >> shift & low_bits(bits_wide)) {
                        Component::Float(number) => format!("{:?}", number as f32),
                        Component::Integer(number) => (number as i64).to_string(),
                    })
                };
                match &(0..4).filter_map(component).collect::<Vec<_>>()[..] {
                    [only] => only.clone(),
                    several => format!("({})", several.join(", ")),
                }
            }
        }
    }
}

impl MemoryMap {
    /// Lays the variables out as [`Program::new`](crate::Program::new) does.
    pub fn new(module: &Module, job: &Job) -> Result<Self, crate::Error> {
        job.validate()?;
        module.validate()?;
        let mut compiler = Compiler::of_functions(module, job, entry_point(module, job)?)?;
        let mut variables = Vec::new();
        for (variable, _) in module.variables() {
            // A variable that the entry point does not use may have no layout that the interpreter knows.
            variables.extend(compiler.map_variable(variable).unwrap_or_default());
        }
        Ok(Self { variables, layouts: compiler.layouts })
    }

    /// The scalar or the piece of a texel that takes just these bytes, if there is one. The module and the job are
    /// those that the map was made from.
    pub fn scalar(
        &self,
        module: &Module,
        job: &Job,
        memory: Memory,
        offset: usize,
        size: usize,
    ) -> Option<NamedScalar> {
        let mut variables = self.variables.iter().filter(|variable| variable.memory == memory);
        if let Memory::Buffer(index) = memory
            && let Some(image) = job.buffers.get(index)?.image
            && variables.clone().all(|variable| !module.types().is_block(variable.ty))
        {
            let name = variables.map(|variable| &*variable.name).find(|name| !name.is_empty());
            return texel(name.unwrap_or(&job.buffers[index].name), image, offset, size);
        }
        // Two declarations of one buffer would give its bytes two names.
        if memory != Memory::Shared && variables.clone().count() > 1 {
            return None;
        }
        variables.find_map(|variable| {
            self.descend(module, variable, offset.checked_sub(variable.start)? as u64, size)
        })
    }

    /// Follows members and elements down to the scalar at an offset.
    fn descend(
        &self,
        module: &Module,
        variable: &MappedVariable,
        mut offset: u64,
        size: usize,
    ) -> Option<NamedScalar> {
        let (types, mut ty, mut name) = (module.types(), variable.ty, variable.name.to_string());
        let mut is_named = !name.is_empty() || types.is_block(ty);
        loop {
            let layout = self.layouts[ty].as_ref()?;
            match layout.parts {
                Parts::None => {
                    let (name, encoding) = (is_named.then_some(name), Encoding::Scalar(types.kind(ty)));
                    return ((offset, size as u64) == (0, layout.size)).then_some(NamedScalar {
                        name,
                        encoding,
                        size,
                    });
                }
                Parts::Members(ref members) => {
                    let started =
                        members.iter().zip(types.members(ty)).filter(|(part, _)| part.offset <= offset);
                    let (part, member) = started.max_by_key(|(part, _)| part.offset)?;
                    is_named &= !member.name.is_empty();
                    let _ = write!(name, "{}{}", if name.is_empty() { "" } else { "." }, &*member.name);
                    (ty, offset) = (part.ty, offset - part.offset);
                }
                Parts::Elements { ty: element, stride, length } => {
                    // The columns of a row-major matrix are interleaved.
                    let lanes_apart = self.layouts[element].as_ref().and_then(|inner| match inner.parts {
                        Parts::Elements { stride: apart, .. } if apart > stride => Some(apart),
                        _ => None,
                    });
                    let index = lanes_apart.map_or(offset, |apart| offset % apart).checked_div(stride)?;
                    if length.is_some_and(|length| index >= length) {
                        return None;
                    }
                    let _ = match ["x", "y", "z", "w"].get(index as usize).filter(|_| types.is_vector(ty)) {
                        Some(lane) => write!(name, ".{lane}"),
                        None => write!(name, "[{index}]"),
                    };
                    (ty, offset) = (element, offset - index * stride);
                }
            }
        }
    }
}

fn texel(name: &str, image: crate::Image, offset: usize, size: usize) -> Option<NamedScalar> {
    let format = image.format.layout()?;
    let (index, byte) = (offset / format.size(), offset % format.size());
    if size != format.size().min(8) || byte % size != 0 {
        return None;
    }
    let level = (0..image.levels).rfind(|&level| image.texels_before(level) <= index)?;
    let (mut rest, mut coordinates) = (index - image.texels_before(level), Vec::new());
    let counts = image.size_at(level).into_iter().chain([image.layers]);
    for (axis, count) in counts.enumerate() {
        coordinates.extend((axis == 0 || count > 1).then(|| (rest % count as usize).to_string()));
        rest /= count as usize;
    }
    coordinates.extend((level > 0).then(|| format!("level {level}")));
    let half = if size == format.size() { "" } else { [".xy", ".zw"][usize::from(byte > 0)] };
    let name = Some(format!("{name}[{}]{half}", coordinates.join(", ")));
    Some(NamedScalar { name, encoding: Encoding::Texel(format, 8 * byte as u32), size })
}

impl Compiler<'_> {
    /// Where a variable lies: in shared memory, or in each buffer that the job binds to it.
    fn map_variable(&mut self, variable: Variable) -> Result<Vec<MappedVariable>, Error> {
        let (types, data) = (self.module.types(), &self.module[variable]);
        let name =
            Some(&self.source_names[variable]).filter(|name| !name.is_empty()).unwrap_or(&data.name).clone();
        let is_lowered = self.module.properties().laid_out.has(Mode::Shared);
        if data.mode == Mode::Shared && (is_lowered || self.variables[variable].is_some()) {
            let object = self.object(variable)?;
            self.layout(data.ty)?;
            return Ok(vec![MappedVariable {
                memory: Memory::Shared,
                start: self.objects[object].start,
                name,
                ty: data.ty,
            }]);
        }
        let element = types.element(data.ty).filter(|_| data.binding.is_some());
        let (ty, mut mapped) = (element.unwrap_or(data.ty), Vec::new());
        for (index, buffer) in self.job.buffers.iter().enumerate() {
            let Some(descriptor) = buffer.descriptor.filter(|it| Some(it.binding) == data.binding) else {
                continue;
            };
            self.layout(ty)?;
            let name = match element {
                Some(_) if !name.is_empty() => format!("{}[{}]", &*name, descriptor.element).into(),
                Some(_) => buffer.name.clone().into(),
                None => name.clone(),
            };
            mapped.push(MappedVariable { memory: Memory::Buffer(index), start: 0, name, ty });
        }
        Ok(mapped)
    }
}
