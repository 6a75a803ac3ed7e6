//! Forward progress: which threads a scheduler promises to keep running.
//!
//! The schedulers are those that Dat3M names. Each orders the children of one level of the hierarchy of queue
//! families, workgroups, subgroups and invocations, and holds only within a group that itself makes progress.

use std::fmt;
use std::str::FromStr;

/// Which of some siblings are sure to run. One that can run always does, whatever the scheduler.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scheduler {
    /// All.
    #[default]
    Fair,
    /// Occupancy-bound execution: those that have started.
    Obe,
    /// As in the Heterogeneous System Architecture: the one with the lowest id among those that can run.
    Hsa,
    /// Those that either `Hsa` or `Obe` promises.
    HsaObe,
    /// Linear OBE: those that have started, and all with lower ids than one that has.
    Lobe,
    /// None.
    Unfair,
}

const SCHEDULERS: [(&str, Scheduler); 6] = [
    ("fair", Scheduler::Fair),
    ("obe", Scheduler::Obe),
    ("hsa", Scheduler::Hsa),
    ("hsa-obe", Scheduler::HsaObe),
    ("lobe", Scheduler::Lobe),
    ("unfair", Scheduler::Unfair),
];

const LEVELS: [&str; 4] = ["queues", "workgroups", "subgroups", "invocations"];

/// A scheduler for each level of the hierarchy. The default is fair at all of them.
///
/// ```
/// use tepui_memory_model::{ForwardProgress, Scheduler};
///
/// assert_eq!("obe".parse(), Ok(ForwardProgress::uniform(Scheduler::Obe)));
/// let mixed: ForwardProgress = "workgroups=lobe".parse().unwrap();
/// assert_eq!((mixed.workgroups, mixed.subgroups), (Scheduler::Lobe, Scheduler::Fair));
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ForwardProgress {
    /// Among queue families.
    pub queues: Scheduler,
    /// Among the workgroups of a queue family.
    pub workgroups: Scheduler,
    /// Among the subgroups of a workgroup.
    pub subgroups: Scheduler,
    /// Among the invocations of a subgroup.
    pub invocations: Scheduler,
}

/// What a thread does in the endless part of an execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Activity {
    /// It has ended, or waits for others.
    Idle,
    Running,
    /// It could run, and is not scheduled.
    Starved,
}

/// A thread, as a scheduler sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreadProgress {
    /// Its id at each level, outermost first.
    pub(crate) ids: [u32; 4],
    pub(crate) activity: Activity,
    pub(crate) has_started: bool,
}

impl ForwardProgress {
    /// The same scheduler at every level.
    pub fn uniform(scheduler: Scheduler) -> Self {
        Self::of_levels([scheduler; 4])
    }

    fn of_levels([queues, workgroups, subgroups, invocations]: [Scheduler; 4]) -> Self {
        Self { queues, workgroups, subgroups, invocations }
    }

    fn levels(self) -> [Scheduler; 4] {
        [self.queues, self.workgroups, self.subgroups, self.invocations]
    }

    /// Whether it could ever leave out a thread that has started, or one that has not.
    pub(crate) fn may_starve(self, has_started: bool) -> bool {
        self.levels().iter().any(|scheduler| match scheduler {
            Scheduler::Fair => false,
            Scheduler::Hsa | Scheduler::Unfair => true,
            Scheduler::Obe | Scheduler::HsaObe | Scheduler::Lobe => !has_started,
        })
    }

    /// Whether it lets these threads, which are all there are, go on so for ever.
    pub(crate) fn permits(self, threads: impl Iterator<Item = ThreadProgress>) -> bool {
        let mut threads: Vec<_> = threads.collect();
        threads.sort_by_key(|thread| thread.ids);
        self.permits_in_group(0, &threads)
    }

    /// The same for a group that makes progress, and whose children are at this level.
    fn permits_in_group(self, level: usize, group: &[ThreadProgress]) -> bool {
        let has = |threads: &[ThreadProgress], activity| threads.iter().any(|it| it.activity == activity);
        let has_started = |threads: &[ThreadProgress]| threads.iter().any(|it| it.has_started);
        if !has(group, Activity::Starved) {
            return true;
        }
        // This also ends the descent at a single thread.
        if !has(group, Activity::Running) {
            return false;
        }
        let mut start = 0;
        group.chunk_by(|a, b| a.ids[level] == b.ids[level]).all(|child| {
            let (lower, from_here) = group.split_at(start);
            start += child.len();
            let is_lowest = lower.iter().all(|thread| thread.activity == Activity::Idle);
            let is_promised = match self.levels()[level] {
                Scheduler::Fair => true,
                Scheduler::Obe => has_started(child),
                Scheduler::Hsa => is_lowest,
                Scheduler::HsaObe => is_lowest || has_started(child),
                Scheduler::Lobe => has_started(from_here),
                Scheduler::Unfair => false,
            };
            !(is_promised || has(child, Activity::Running)) || self.permits_in_group(level + 1, child)
        })
    }
}

/// Reads a scheduler's name, or a list such as `workgroups=obe,subgroups=hsa` in which other levels are fair.
impl FromStr for ForwardProgress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut levels = [Scheduler::Fair; 4];
        for part in text.split(',').map(str::trim) {
            let (level, name) =
                part.split_once('=').map_or((None, part), |(level, name)| (Some(level), name));
            let is_named = |known: &str| name.replace('_', "-").eq_ignore_ascii_case(known);
            let &(_, scheduler) = SCHEDULERS.iter().find(|known| is_named(known.0)).ok_or_else(|| {
                format!("`{name}` is no scheduler; they are {}", SCHEDULERS.map(|it| it.0).join(", "))
            })?;
            match level.map(|level| LEVELS.iter().position(|&known| known == level).ok_or(level)) {
                None => levels = [scheduler; 4],
                Some(Ok(index)) => levels[index] = scheduler,
                Some(Err(level)) => {
                    return Err(format!("`{level}` is no level; they are {}", LEVELS.join(", ")));
                }
            }
        }
        Ok(Self::of_levels(levels))
    }
}

impl fmt::Display for ForwardProgress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name =
            |scheduler| SCHEDULERS.iter().find(|known| known.1 == scheduler).map_or("", |known| known.0);
        if *self == Self::uniform(self.queues) {
            return f.write_str(name(self.queues));
        }
        let unfair = LEVELS.iter().zip(self.levels()).filter(|level| level.1 != Scheduler::Fair);
        let parts: Vec<_> = unfair.map(|(level, scheduler)| format!("{level}={}", name(scheduler))).collect();
        f.write_str(&parts.join(","))
    }
}
