//! Puts a race into words: what is accessed, by whom, and which link is missing between the two.

use tepui_ir::analysis::DerefPath;
use tepui_ir::{DebugView, MemoryModel, Module, Op};

use super::order::Current;
use super::report::{AccessKind, MissingLink, Race, RacingAccess};
use super::shadow::Record;
use super::sites::{self, Ordering};
use super::topology::Level;
use crate::MemoryMap;
use crate::memory::Memory;
use crate::program::Program;
use crate::program::images::image_variable;
use crate::program::step::{Step, StepIndex};

type Cause = (MissingLink, String);

/// Two accesses that race.
pub(super) struct Pair<'a> {
    pub(super) program: &'a Program<'a>,
    pub(super) first: &'a Record,
    pub(super) second: &'a Current<'a>,
}

impl Pair<'_> {
    pub(super) fn race(&self, memory: Memory, offset: usize) -> Race {
        let (missing, explanation) = self.cause();
        let accesses = [self.first, &self.second.record].map(|record| self.access(record));
        let target = self.target(memory, offset, &accesses);
        Race { memory, offset, target, accesses, missing, explanation }
    }

    fn access(&self, record: &Record) -> RacingAccess {
        let (program, step) = (self.program, record.site.step());
        let (attributes, inst) = (self.second.sites[record.site].attributes, program.origins[step].0);
        RacingAccess {
            kind: attributes.kind,
            is_atomic: attributes.is_atomic,
            invocation: self.second.workgroup.topology.invocation(program, record.thread),
            inst,
            location: program.module.location(inst).cloned(),
            place: self.place(step),
        }
    }

    fn place(&self, step: StepIndex) -> String {
        let (module, inst) = (self.program.module, self.program.origins[step].0);
        match module.location(inst) {
            Some(location) => location.to_string(),
            None => module.error_at(inst, tepui_ir::Error::invalid("")).place().unwrap_or_default().into(),
        }
    }

    /// As in "the barrier at scan.comp:12".
    fn named(&self, noun: &str, step: StepIndex) -> String {
        match self.program.module.location(self.program.origins[step].0) {
            Some(location) => format!("the {noun} at {location}"),
            None => format!("the {noun} ({})", self.place(step)),
        }
    }

    fn target(&self, memory: Memory, offset: usize, accesses: &[RacingAccess; 2]) -> String {
        let program = self.program;
        let buffer = if let Memory::Buffer(index) = memory { program.job.buffers.get(index) } else { None };
        let scalar = self.scalar_name(memory, offset);
        let Some(buffer) = buffer else {
            if let Some(scalar) = scalar {
                return format!("shared variable `{scalar}`");
            }
            // Once shared memory is laid out, the object for all of it holds those of its variables, and comes first.
            let holders = program.objects.iter().filter(|object| {
                object.memory == Some(memory) && (object.start..object.start + object.size).contains(&offset)
            });
            return match holders.rev().min_by_key(|object| object.size) {
                Some(object) => format!("byte {} of {}", offset - object.start, object.name),
                None => format!("byte {offset} of shared memory"),
            };
        };
        let name = accesses.iter().find_map(|access| source_name(program.module, access));
        let name =
            name.filter(|name| *name != buffer.name).map(|name| format!(", in `{name}`")).unwrap_or_default();
        match buffer.image.and_then(|image| Some((image.size, offset / image.format.layout()?.size()))) {
            Some((size, texel)) => {
                let [width, height, _] = size.map(|count| count as usize);
                let (x, y, z) = (texel % width, texel / width % height, texel / width / height);
                format!("texel ({x}, {y}, {z}) of image `{}`{name}", buffer.name)
            }
            None => match scalar {
                Some(scalar) => format!("`{scalar}`, at byte {offset} of buffer `{}`", buffer.name),
                None => format!("byte {offset} of buffer `{}`{name}", buffer.name),
            },
        }
    }

    /// What the source calls the scalar that starts at this byte: `tile[1][2]`.
    fn scalar_name(&self, memory: Memory, offset: usize) -> Option<String> {
        let (module, job) = (self.program.module, self.program.job);
        let map = MemoryMap::new(module, job).ok()?;
        [1, 2, 4, 8].into_iter().find_map(|size| map.scalar(module, job, memory, offset, size))?.name
    }

    fn level(&self) -> Level {
        self.second.level_with(self.first)
    }

    /// As in "the invocations are in different workgroups".
    fn apart(&self) -> String {
        match self.level() {
            Level::Device => "in different workgroups".into(),
            Level::Workgroup => "in different subgroups".into(),
            _ => "different".into(),
        }
    }

    fn cause(&self) -> Cause {
        let (first, second) = (self.second.sites[self.first.site].attributes, self.second.attributes);
        let level = self.level();
        if first.is_by_address != second.is_by_address {
            let cause = "one goes through a descriptor and the other through a device address, and nothing in a \
                         shader makes a write through one reference visible through another";
            return (MissingLink::Reference, cause.into());
        }
        if first.is_atomic && second.is_atomic {
            let (scope, apart) = (first.level.min(second.level).name(), self.apart());
            return (
                MissingLink::Scope,
                format!("an atomic has {scope} scope, but the invocations are {apart}"),
            );
        }
        if !self.second.happens_after(self.first) {
            let attempt = self.unacquired().or_else(|| self.weak_barrier()).or_else(|| self.weak_atomic());
            return match (attempt, self.privacy()) {
                (Some((link, cause)), Some(privacy)) => (link, format!("{cause}; and {privacy}")),
                (Some(cause), None) => cause,
                (None, _) => (MissingLink::Synchronization, self.no_synchronization()),
            };
        }
        if let Some(privacy) = self.privacy() {
            (MissingLink::NonPrivate, privacy)
        } else if self.second.is_available(self.first, level) {
            let cause = format!(
                "the store is available, but is not made visible to the load at {} scope",
                level.name()
            );
            (MissingLink::Visibility, cause)
        } else {
            let cause = format!("the first store is not made available at {} scope", level.name());
            (MissingLink::Availability, cause)
        }
    }

    fn privacy(&self) -> Option<String> {
        let (first, second) = (self.second.sites[self.first.site].attributes, self.second.attributes);
        let subject = match (first.is_private, second.is_private) {
            (false, false) => return None,
            (true, true) => "both accesses are".into(),
            (true, false) => format!("the first {} is", first.kind.noun()),
            (false, true) => format!("the second access, a {}, is", second.kind.noun()),
        };
        let is_glsl = self.program.module.environment().memory_model == MemoryModel::Glsl450;
        // Under Vulkan's model only the instruction counts, and a compiler may have left the variable's qualifier off it.
        let cause = match is_glsl {
            true => "the variable is not `coherent`",
            false => "the variable is not `coherent` or `nonprivate`, or the instruction does not say so",
        };
        Some(format!("{subject} private, and so beyond any barrier: {cause}"))
    }

    fn unacquired(&self) -> Option<Cause> {
        let (class, first) = (self.second.class, self.first);
        let mut kept = self.second.knowledge.unacquired.iter();
        let kept =
            kept.find(|kept| kept.class == class && kept.view.before.get(first.thread) >= first.epoch)?;
        let (class, scope) = (class.name(), kept.level.name());
        let cause = format!(
            "the first is released, but the second invocation does not acquire {class} memory at {scope} scope"
        );
        Some((MissingLink::Acquire, cause))
    }

    /// The last control barrier with this execution scope that the first invocation has passed since its access, if it is in the
    /// workgroup of the second.
    fn barrier_since(&self, execution: Level) -> Option<StepIndex> {
        let workgroup = self.second.workgroup;
        let knowledge = &workgroup.members[workgroup.topology.local_index(self.first.thread)];
        let (step, epoch) =
            knowledge.last_barriers[execution as usize].filter(|_| self.level() < Level::Device)?;
        (epoch >= self.first.epoch).then_some(step)
    }

    fn weak_barrier(&self) -> Option<Cause> {
        let mut executions = [Level::Workgroup, Level::Subgroup].into_iter();
        let (execution, step) = executions.find_map(|level| Some((level, self.barrier_since(level)?)))?;
        let ordering = self.ordering_at(step)?;
        let subject = self.named("barrier", step);
        if execution < self.level() {
            let cause = format!("{subject} holds only a subgroup, but the invocations are {}", self.apart());
            return Some((MissingLink::Scope, cause));
        }
        let (link, mut cause) = self.shortfall(&subject, ordering)?;
        // A memory barrier beside it was probably meant to make up for that.
        if link == MissingLink::StorageClass
            && let Some(fence) = self.barrier_since(Level::Invocation)
            && let Some((MissingLink::StorageClass, other)) =
                self.shortfall(&self.named("memory barrier", fence), self.ordering_at(fence)?)
        {
            cause = format!("{} memory is not ordered: {other}, and {cause}", self.second.class.name());
        }
        Some((link, cause))
    }

    fn ordering_at(&self, barrier: StepIndex) -> Option<Ordering> {
        let Step::Request(request) = &self.program.steps[barrier] else { return None };
        Some(Ordering::of_barrier(self.program.module, sites::barrier_of(self.program.module, request)?))
    }

    /// Looks at an atomic write of the first invocation's that the second has read. Across workgroups, any of their
    /// invocations may have done either for them.
    fn weak_atomic(&self) -> Option<Cause> {
        let (workgroup, first) = (self.second.workgroup, self.first);
        let reach = if self.level() == Level::Device { Level::Workgroup } else { Level::Invocation };
        let others = workgroup.observed.iter().filter(|_| reach == Level::Workgroup);
        let mut observed = [&workgroup.observed[self.second.index]].into_iter().chain(others).flatten();
        let write = observed.find(|write| match workgroup.topology.between(write.thread, first.thread) {
            _ if write.site == first.site => false,
            Level::Invocation => write.epoch >= first.epoch,
            level => level <= reach,
        })?;
        let subject = self.named("atomic", write.site.step());
        let (ordering, class) = (self.second.sites[write.site].ordering, self.second.class.name());
        if !ordering.releases {
            // Where the data themselves are atomic, as a histogram's bins are, a relaxed atomic is no sign of a flag.
            let has_atomic_data =
                self.second.attributes.is_atomic || self.second.sites[first.site].attributes.is_atomic;
            if has_atomic_data && self.level() < Level::Device {
                return None;
            }
            let scope = self.level().name();
            let cause = format!(
                "{subject} is relaxed, and no barrier before it releases the first access at {scope} scope"
            );
            return Some((MissingLink::Release, cause));
        }
        self.shortfall(&subject, ordering).or_else(|| {
            let cause =
                format!("{subject} releases, but no barrier on {class} memory links both accesses to it");
            Some((MissingLink::Synchronization, cause))
        })
    }

    /// What keeps a barrier or an atomic from releasing the first access to the second invocation.
    fn shortfall(&self, subject: &str, ordering: Ordering) -> Option<Cause> {
        let names: Vec<_> = ordering.classes.iter().map(sites::Class::name).collect();
        Some(if names.is_empty() {
            (MissingLink::StorageClass, format!("{subject} orders no memory"))
        } else if !ordering.classes.has(self.second.class) {
            (MissingLink::StorageClass, format!("{subject} orders only {} memory", names.join(" and ")))
        } else if ordering.level < self.level() {
            let (scope, apart) = (ordering.level.name(), self.apart());
            (MissingLink::Scope, format!("{subject} has {scope} scope, but the invocations are {apart}"))
        } else if !ordering.releases {
            (MissingLink::Release, format!("{subject} does not release"))
        } else {
            return None;
        })
    }

    fn no_synchronization(&self) -> String {
        if self.level() == Level::Device {
            return "the invocations are in different workgroups, and no release and acquire link them"
                .into();
        }
        // A memory barrier since the last control barrier was probably meant as one.
        let workgroup = self.second.workgroup;
        let first = &workgroup.members[workgroup.topology.local_index(self.first.thread)];
        let [fence, _, control] = first.last_barriers;
        match fence.filter(|&(_, epoch)| control.is_none_or(|(_, met)| met < epoch)) {
            Some((step, _)) => format!(
                "{} makes no invocation wait, and no control barrier lies between them",
                self.named("memory barrier", step)
            ),
            None => "no control barrier lies between them".into(),
        }
    }
}

/// What the shader calls the buffer or the image, with the members on the way: `state.parts.flag`.
fn source_name(module: &Module, access: &RacingAccess) -> Option<String> {
    let (inst, mut members) = (access.inst, Vec::new());
    let variable = match module.op(inst) {
        Op::Image(_) => image_variable(module, module.operand(inst, 0)),
        op => match op.site() {
            Some(site) => <[_; 1]>::try_from(&module[site].variables[..]).ok().map(|[only]| only),
            None => {
                let pointer = sites::pointer_of(module, inst, access.kind != AccessKind::Read)?;
                let path = DerefPath::new(module, pointer);
                for &step in path.steps() {
                    let Op::DerefStruct(index) = module.op(step) else { continue };
                    let parent = module.pointer_of(module.operand(step, 0))?.pointee;
                    members.push(module.types().members(parent).get(index as usize)?.name.to_string());
                }
                path.variable()
            }
        },
    };
    let name = variable.map(|variable| match &*DebugView::new(module).variable_names()[variable] {
        "" => module[variable].name.to_string(),
        name => name.into(),
    });
    let parts: Vec<_> = name.into_iter().chain(members).filter(|part| !part.is_empty()).collect();
    (!parts.is_empty()).then(|| parts.join("."))
}
