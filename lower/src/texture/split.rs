//! Splits each combined image-sampler into an image and a sampler.
//!
//! ```text
//! var @t: uniform array<sampled<image>, 4>   =>   var @t: uniform array<image, 4>
//!                                                 var @t_sampler: uniform array<sampler, 4>
//! %both = load (deref.array @t, %i)               %image = load (deref.array @t, %i)
//!                                                 %sampler = load (deref.array @t_sampler, %i)
//!                                                 %both = sampled_image %image, %sampler
//! image.sample %both, %uv                         image.sample %both, %uv
//! ```
//!
//! Every variable, parameter, pointer and loaded value keeps its place and becomes the image, and gains a twin for the
//! sampler. One walk in order copies each instruction that passes a handle on, and joins the two halves again just before
//! each that uses one. A function's new parameters follow its old ones.

use tepui_ir::{
    Binding, Builder, DecorationKind, Dimension, Error, Inst, Mode, Module, Op, Progress, SideTable, Type,
    TypeKind, Types, Value, Values, Variable, VariableData,
};

use super::held_image;

/// Replaces each variable and parameter that holds combined image-samplers with one for the images and one for the
/// samplers.
///
/// The image keeps the name and the binding. `sampler_at` gives the sampler's binding from that, or `None` if there is no
/// room. With the same binding, the module still runs in the application's Vulkan pipeline layout. A texel buffer has no
/// sampler, and gets none.
///
/// ```
/// let mut module = tepui_ir::Module::parse("tepui 1 var @albedo: uniform sampled<image<f32, d2>> [binding(0, 3)]")?;
/// tepui_lower::split_combined_samplers(&mut module, |image| Some(tepui_ir::Binding { set: 1, ..image }))?;
/// assert!(module.to_string().contains("var @albedo_sampler: uniform sampler [binding(1, 3)]"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
///
/// If a sampler would move to a binding that is taken, or a combined image-sampler is stored, returned, or held in a struct.
pub fn split_combined_samplers(
    module: &mut Module,
    sampler_at: impl Fn(Binding) -> Option<Binding>,
) -> Result<Progress, Error> {
    module.require_whole_program()?;
    if !module.types().iter().any(|ty| matches!(module.types().kind(ty), TypeKind::SampledImage(_))) {
        return Ok(Progress::Unchanged);
    }
    let mut splitter = Splitter::default();
    let has_variables = splitter.variables(module, sampler_at)?;
    if !(splitter.parameters(module) || has_variables) {
        return Ok(Progress::Unchanged);
    }
    // A mark on an index or a handle must be on its accesses before handles are rebuilt.
    module.infer_flags();
    let mut walk = module.walk();
    while let Some(inst) = walk.next(module) {
        splitter.instruction(module, inst).map_err(|error| module.error_at(inst, error))?;
    }
    for image_of in splitter.needless {
        module.replace(image_of, &module.operands(image_of));
    }
    Ok(Progress::Changed)
}

/// The types of the image and of the sampler, if `ty` is a combined image-sampler, an array of them or a pointer to either.
fn halves(types: &mut Types, ty: Type) -> Option<[Type; 2]> {
    let (mut wrappers, mut kind) = (Vec::new(), types.kind(ty));
    let image = loop {
        let inner = match kind {
            TypeKind::SampledImage(image) => break image,
            TypeKind::Pointer(pointer) => pointer.pointee,
            TypeKind::Array { element, .. } => element,
            _ => return None,
        };
        wrappers.push(std::mem::replace(&mut kind, types.kind(inner)));
    };
    let sampler = types.intern(TypeKind::Sampler { comparison: false });
    Some([image, sampler].map(|leaf| {
        wrappers.iter().rev().fold(leaf, |inner, &(mut wrapper)| {
            match &mut wrapper {
                TypeKind::Pointer(pointer) => pointer.pointee = inner,
                TypeKind::Array { element, .. } => *element = inner,
                _ => {}
            }
            types.intern(wrapper)
        })
    }))
}

/// Whether a type holds texel buffers, which before SPIR-V 1.6 are declared as combined though they have no sampler.
fn is_texel_buffer(types: &Types, ty: Type) -> bool {
    held_image(types, ty).is_some_and(|image| image.dimension == Dimension::Buffer)
}

fn sampler_name(image: &str) -> String {
    if image.is_empty() { String::new() } else { format!("{image}_sampler") }
}

/// Each table holds `Some` for what has become an image, and within that its sampler unless it is a texel buffer.
#[derive(Default)]
struct Splitter {
    variables: SideTable<Variable, Option<Option<Variable>>>,
    values: SideTable<Value, Option<Option<Value>>>,
    /// Each `image_of` whose operand is now the image. It goes last, or its users would be taken to want both halves.
    needless: Vec<Inst>,
}

impl Splitter {
    /// Splits the descriptors, and says whether there were any.
    fn variables(
        &mut self,
        module: &mut Module,
        sampler_at: impl Fn(Binding) -> Option<Binding>,
    ) -> Result<bool, Error> {
        let bound = module.variables().filter_map(|(_, data)| Some((data.binding?, None)));
        // For each binding in use, the binding that its samplers came from, if they moved there.
        let mut taken: rustc_hash::FxHashMap<Binding, Option<Binding>> = bound.collect();
        let uniforms: Vec<_> =
            module.variables().filter(|it| it.1.mode == Mode::Uniform).map(|it| it.0).collect();
        let mut has_split = false;
        for variable in uniforms {
            let ty = module[variable].ty;
            let Some([images, samplers]) = halves(module.types_mut(), ty) else { continue };
            if module.properties().lowered.has(Mode::Uniform) {
                return Err(Error::unsupported("splitting combined image-samplers once handles are lowered"));
            }
            (module[variable].ty, has_split) = (images, true);
            if is_texel_buffer(module.types(), ty) {
                self.variables[variable] = Some(None);
                continue;
            }
            let image = &mut module[variable];
            let mut sampler = VariableData::new(sampler_name(&image.name), Mode::Uniform, samplers);
            let of_sampler = image
                .attributes
                .decorations
                .extract_if(.., |it| it.kind == DecorationKind::BlockMatchSamplerQCOM);
            sampler.attributes.decorations = of_sampler.collect();
            if let Some(from) = image.binding {
                let refuse = |cause: String| Error::invalid(cause).at(format!("variable {:?}", image.name));
                let to =
                    sampler_at(from).ok_or_else(|| refuse("there is no binding for its sampler".into()))?;
                if to != from && *taken.entry(to).or_insert(Some(from)) != Some(from) {
                    return Err(refuse(format!("its sampler would move to {to}, which is taken")));
                }
                sampler.binding = Some(to);
            }
            self.variables[variable] = Some(Some(module.add_variable(sampler)));
        }
        for entry in module.entry_points_mut() {
            let samplers: Vec<_> =
                entry.interface.iter().filter_map(|&it| self.variables[it].flatten()).collect();
            entry.interface.extend(samplers);
        }
        Ok(has_split)
    }

    /// Splits every function's parameters, and says whether there were any.
    fn parameters(&mut self, module: &mut Module) -> bool {
        let mut has_split = false;
        for function in module.functions() {
            let body = module[function].body();
            for parameter in module.parameters(body).to_vec() {
                has_split |= self.split(module, parameter, |module, ty| module.add_parameter(body, ty));
            }
        }
        has_split
    }

    /// Makes a combined value the image, and has `twin` make its sampler from a type. Says whether it was combined.
    fn split(
        &mut self,
        module: &mut Module,
        value: Value,
        twin: impl FnOnce(&mut Module, Type) -> Value,
    ) -> bool {
        let ty = module.type_of(value);
        let Some([image, sampler]) = halves(module.types_mut(), ty) else { return false };
        module.set_type(value, image);
        let sampler = (!is_texel_buffer(module.types(), ty)).then(|| twin(module, sampler));
        if let Some(sampler) = sampler {
            module.set_value_flags(sampler, module.value_flags(value));
            if module.has_name(value) {
                module.set_name(sampler, sampler_name(module.name(value)));
            }
        }
        self.values[value] = Some(sampler);
        true
    }

    fn instruction(&mut self, module: &mut Module, inst: Inst) -> Result<(), Error> {
        let (op, operands) = (module.op(inst), module.operands(inst));
        match op {
            Op::Call(_) => return self.call(module, inst),
            Op::DerefVar(variable) => {
                if let Some(sampler) = self.variables[variable] {
                    self.copy_for_sampler(module, inst, sampler.map_or(op, Op::DerefVar), &[]);
                }
            }
            _ if operands.iter().all(|&operand| self.values[operand].is_none()) => {}
            Op::DerefArray | Op::Load(_) | Op::Extract(_) => {
                let twins: Values =
                    operands.iter().map(|&it| self.values[it].flatten().unwrap_or(it)).collect();
                self.copy_for_sampler(module, inst, op, &twins);
            }
            Op::ImageOf if module.type_of(module.result(inst)) == module.type_of(operands[0]) => {
                self.needless.push(inst)
            }
            Op::Return => {
                return Err(Error::missing_pass(
                    "no combined image-sampler to be returned",
                    "inline-all-functions",
                ));
            }
            // Debug information goes on describing the image.
            _ if module.is_non_semantic(inst) => {}
            _ => {
                for (index, &image) in operands.iter().enumerate() {
                    let is_one_image =
                        matches!(module.types().kind(module.type_of(image)), TypeKind::Image(_));
                    match (self.values[image], op) {
                        (None, _) => {}
                        (Some(Some(sampler)), Op::Image(_) | Op::ImageOf | Op::Intrinsic(_))
                            if is_one_image =>
                        {
                            let both =
                                Builder::before(module, inst).value(Op::SampledImage, &[image, sampler]);
                            module.set_operand(inst, index, both);
                        }
                        _ => {
                            return Err(Error::unsupported(
                                "this use of a combined image-sampler that is being split",
                            ));
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// Splits the result of an instruction that passes a handle on.
    fn copy_for_sampler(&mut self, module: &mut Module, inst: Inst, op: Op, operands: &[Value]) {
        self.split(module, module.result(inst), |module, ty| {
            Builder::before(module, inst).typed(op, operands, ty)
        });
    }

    fn call(&mut self, module: &mut Module, call: Inst) -> Result<(), Error> {
        for (index, &argument) in module.operands(call).iter().enumerate() {
            let ty = module.type_of(argument);
            let sampler = match (self.values[argument], halves(module.types_mut(), ty)) {
                (Some(sampler), _) => sampler,
                (None, None) => None,
                // The caller has combined the two itself.
                (None, Some(wanted)) => {
                    let parts =
                        module.producer(argument).and_then(|inst| module.operands_if(inst, Op::SampledImage));
                    let parts =
                        parts.filter(|parts: &[Value; 2]| parts.map(|part| module.type_of(part)) == wanted);
                    let [image, sampler] = parts.ok_or_else(|| {
                        Error::missing_pass("the halves of this argument", "inline-all-functions")
                    })?;
                    module.set_operand(call, index, image);
                    Some(sampler).filter(|_| !is_texel_buffer(module.types(), ty))
                }
            };
            sampler.into_iter().for_each(|sampler| module.push_operand(call, sampler));
        }
        Ok(())
    }
}
