//! Liveness analysis: which values are needed at the start and the end of each block.
//!
//! There is no iteration to a fixed point. From each use of a value, the analysis walks back through predecessors until
//! it meets the definition, and marks the value live in each block on the way. The time is proportional to the total
//! size of the live sets.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Block, Cfg};
use crate::{Error, Mode, Module, Type, Value};

/// The values that some path from each block reads. Constants and other module-level values do not count.
///
/// A block reads its [arguments](Cfg::arguments) at its end, and defines its [phis](Cfg::phis) at its start.
#[derive(Debug)]
pub struct Liveness<'c> {
    cfg: &'c Cfg<'c>,
    /// Sorted, as are those of `live_out`.
    live_in: Vec<Vec<Value>>,
    live_out: Vec<Vec<Value>>,
}

impl<'c> Liveness<'c> {
    /// Finds what is live throughout a function.
    pub fn new(cfg: &'c Cfg<'c>) -> Self {
        Self::within(cfg, usize::MAX).expect("memory runs out first")
    }

    /// Refuses a function for which [`new`](Self::new) or [`Registers`](super::Registers) would take more than a
    /// few hundred MiB. Call it first, unless the shader is trusted. On a small function it costs nothing.
    ///
    /// # Errors
    ///
    /// If the values that are live into its blocks come to more than 16,777,216.
    pub fn check_size(cfg: &'c Cfg<'c>) -> Result<(), Error> {
        const MOST_LIVE: usize = 1 << 24;
        let module = cfg.module();
        let is_small = cfg.blocks().len().saturating_mul(module.value_count()) <= MOST_LIVE;
        if is_small || Self::within(cfg, MOST_LIVE).is_some() {
            return Ok(());
        }
        let error = Error::unsupported(format!("blocks whose live values come to more than {MOST_LIVE}"));
        Err(error.at(format!("in function {:?}", module[cfg.function()].name)))
    }

    fn within(cfg: &'c Cfg<'c>, mut most: usize) -> Option<Self> {
        let module = cfg.module();
        let parameters = module.parameters(module[cfg.function()].body());
        let mut homes: FxHashMap<Value, Block> =
            parameters.iter().map(|&value| (value, cfg.entry())).collect();
        let mut distant_uses = Vec::new();
        for block in cfg.blocks() {
            let results = cfg.insts(block).flat_map(|inst| module.results(inst));
            homes.extend(cfg.phis(block).iter().chain(results).map(|&value| (value, block)));
            for read in cfg.insts(block).map(|inst| module.operands(inst)).chain([cfg.read_at_end(block)]) {
                let found = read.iter().filter_map(|value| Some((*value, *homes.get(value)?, block)));
                distant_uses.extend(found.filter(|&(_, home, _)| home != block));
            }
        }
        distant_uses.sort_unstable();

        let mut live_in = vec![Vec::new(); cfg.blocks().len()];
        let mut live_out = live_in.clone();
        let mut pending = Vec::new();
        for (value, home, user) in distant_uses {
            let add = |set: &mut Vec<Value>| (set.last() != Some(&value)).then(|| set.push(value)).is_some();
            pending.push(user);
            while let Some(block) = pending.pop() {
                if block != home && add(&mut live_in[block.index()]) {
                    most = most.checked_sub(1)?;
                    pending.extend(
                        cfg.predecessors(block).iter().filter(|from| add(&mut live_out[from.index()])),
                    );
                }
            }
        }
        Some(Self { cfg, live_in, live_out })
    }

    /// The graph that it is about.
    pub fn cfg(&self) -> &'c Cfg<'c> {
        self.cfg
    }

    /// The values from before a block that it, or a block after it, reads.
    pub fn live_in(&self, block: Block) -> &[Value] {
        &self.live_in[block.index()]
    }

    /// The values that are live into a successor of the block.
    pub fn live_out(&self, block: Block) -> &[Value] {
        &self.live_out[block.index()]
    }

    /// The register pressure of a block: the most [words](Self::words) that are live at once between two of its instructions.
    pub fn pressure(&self, block: Block) -> u64 {
        let module = self.cfg.module();
        let words = |&value: &Value| {
            if module.is_module_level(value) { 0 } else { Self::words(module, module.type_of(value)) }
        };
        let mut live: FxHashSet<Value> = self.live_out(block).iter().copied().collect();
        live.extend(self.cfg.read_at_end(block).iter());
        let mut now: u64 = live.iter().map(words).sum();
        let mut peak = now;
        for inst in self.cfg.insts(block).collect::<Vec<_>>().into_iter().rev() {
            now -= module.results(inst).iter().filter(|result| live.remove(result)).map(words).sum::<u64>();
            now +=
                module.operands(inst).iter().filter(|&&operand| live.insert(operand)).map(words).sum::<u64>();
            peak = peak.max(now);
        }
        peak
    }

    /// How many 32-bit registers a value of this type takes.
    ///
    /// Each lane takes at least one, and a device address two. Other pointers, handles and structs count as none.
    pub fn words(module: &Module, ty: Type) -> u64 {
        let types = module.types();
        match types.as_pointer(ty) {
            Some(pointer) => 2 * u64::from(pointer.modes.has(Mode::Global)),
            None if types.is_primitive(ty) => (types.lanes(ty) * types.bits(ty).div_ceil(32)).into(),
            None if types.is_matrix(ty) => {
                types.element(ty).map_or(0, |column| Self::words(module, column))
                    * u64::from(types.part_count(ty).unwrap_or(0))
            }
            // The cap keeps a sum of huge arrays from overflowing.
            None => types.logical_bits(ty).map_or(0, |bits| bits.div_ceil(32).min(u32::MAX.into())),
        }
    }
}
