//! Runs a kernel: one workgroup after another, and within one, each wave in turn up to its next barrier.

use tepui::exec::Job;
use tepui::ir::{AluOp, AtomicOp, BuiltIn};

use crate::machine::{self, Instruction, Kernel, Opcode, Operand, Space};

/// Runs a job, and gives what each of its buffers holds afterwards.
pub fn run(kernel: &Kernel, job: &Job) -> Result<Vec<Vec<u8>>, String> {
    let buffers = job.contents_at(address_of).map_err(|error| error.to_string())?;
    let constants = job.push_constants.clone();
    let mut device = Device { kernel, job, buffers, constants, shared: Vec::new(), group: [0; 3], steps: 0 };
    let invocations: u32 = kernel.workgroup_size.iter().product();
    for group in 0..job.workgroups.iter().product() {
        (device.group, device.steps) = (coordinates(group, job.workgroups), 0);
        device.shared = vec![0; kernel.shared_bytes];
        let firsts = (0..invocations).step_by(kernel.lanes as usize);
        let mut waves: Vec<Wave> =
            firsts.map(|first| Wave::new(kernel, first, invocations - first)).collect();
        while !waves.is_empty() {
            waves.iter_mut().try_for_each(|wave| device.advance(wave))?;
            waves.retain(|wave| wave.next < kernel.code.len());
        }
    }
    Ok(device.buffers)
}

/// Where a job's buffer lies, by its index.
///
/// Buffers are 8 GiB apart, each just below a multiple of 4 GiB, so that addresses soon carry.
pub fn address_of(buffer: usize) -> u64 {
    (buffer as u64) << 33 | 0xffff_ff00
}

fn coordinates(index: u32, [width, height, _]: [u32; 3]) -> [u32; 3] {
    [index % width, index / width % height, index / width / height]
}

struct Device<'a> {
    kernel: &'a Kernel,
    job: &'a Job,
    buffers: Vec<Vec<u8>>,
    constants: Vec<u8>,
    shared: Vec<u8>,
    group: [u32; 3],
    steps: u64,
}

struct Wave {
    /// Its first lane's index in the workgroup.
    first: u32,
    next: usize,
    active: u32,
    /// For each open `if`, the lanes that wait for its next part.
    ifs: Vec<u32>,
    /// For each open loop: where it starts, the lanes that have broken, and those that have continued.
    loops: Vec<(usize, u32, u32)>,
    scalars: Vec<u32>,
    lanes: Vec<[u32; 32]>,
    scratch: Vec<Vec<u8>>,
}

impl Wave {
    fn new(kernel: &Kernel, first: u32, left: u32) -> Self {
        // A register that is read before it is written should not look right.
        let (scalars, lanes) = (vec![0xdead; kernel.registers[0]], vec![[0xdead; 32]; kernel.registers[1]]);
        let scratch = vec![vec![0; kernel.scratch_bytes]; kernel.lanes as usize];
        let active = u32::MAX >> (32 - left.min(kernel.lanes));
        Self { first, next: 0, active, ifs: Vec::new(), loops: Vec::new(), scalars, lanes, scratch }
    }

    fn read(&self, operand: Operand, lane: usize) -> u32 {
        match operand {
            Operand::Scalar(index) => self.scalars[index],
            Operand::Lane(index) => self.lanes[index][lane % 32],
            Operand::Immediate(word) => word,
        }
    }

    fn active_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let active = self.active;
        (0..32 - active.leading_zeros() as usize).filter(move |lane| active >> lane & 1 == 1)
    }

    fn ballot(&self, condition: Operand) -> u32 {
        self.active_lanes().map(|lane| self.read(condition, lane) << lane).sum()
    }

    /// Runs an instruction that changes the mask. Returns whether it is one.
    fn steer(&mut self, Instruction { opcode, from, .. }: &Instruction) -> bool {
        match (opcode, self.ifs.last_mut(), self.loops.last_mut()) {
            (Opcode::If, ..) => {
                let holds = self.ballot(from[0]);
                self.ifs.push(std::mem::replace(&mut self.active, holds) & !holds);
            }
            (Opcode::Else, Some(waiting), _) => std::mem::swap(waiting, &mut self.active),
            (Opcode::EndIf, ..) => self.active |= self.ifs.pop().unwrap_or(0),
            (Opcode::Loop, ..) => self.loops.push((self.next, 0, 0)),
            (Opcode::Break, _, Some((_, broken, _))) => *broken |= std::mem::take(&mut self.active),
            (Opcode::Continue, _, Some((.., continued))) => *continued |= std::mem::take(&mut self.active),
            (Opcode::Rejoin, _, Some((.., continued))) => self.active |= std::mem::take(continued),
            (Opcode::EndLoop, _, Some((start, ..))) if self.active != 0 => self.next = *start,
            (Opcode::EndLoop, ..) => self.active = self.loops.pop().map_or(0, |(_, broken, _)| broken),
            (Opcode::Halt, ..) => self.active = 0,
            _ => return false,
        }
        true
    }
}

impl Device<'_> {
    fn advance(&mut self, wave: &mut Wave) -> Result<(), String> {
        while let Some(instruction) = self.kernel.code.get(wave.next) {
            (wave.next, self.steps) = (wave.next + 1, self.steps + 1);
            if self.steps > self.job.step_limit {
                return Err(format!("workgroup {:?} has not ended within the job's step limit", self.group));
            }
            if wave.steer(instruction) || wave.active == 0 {
                continue;
            }
            if matches!(instruction.opcode, Opcode::Barrier) {
                break;
            }
            let count = if matches!(instruction.to, Some(Operand::Scalar(_))) { 1 } else { 32 };
            let mut results = [0; 32];
            for lane in wave.active_lanes().take(count) {
                let result = self.execute(wave, instruction, lane);
                results[lane] =
                    result.map_err(|fault| format!("instruction {}, lane {lane}: {fault}", wave.next))?;
            }
            for lane in wave.active_lanes().take(count) {
                match instruction.to {
                    Some(Operand::Scalar(index)) => wave.scalars[index] = results[lane],
                    Some(Operand::Lane(index)) => wave.lanes[index][lane] = results[lane],
                    _ => {}
                }
            }
        }
        Ok(())
    }

    fn execute(&mut self, wave: &mut Wave, instruction: &Instruction, lane: usize) -> Result<u32, String> {
        let from = &instruction.from;
        let words: [u32; 5] = std::array::from_fn(|i| from.get(i).map_or(0, |&each| wave.read(each, lane)));
        let (space, size) = match instruction.opcode {
            Opcode::Alu(alu) => return Ok(alu.2([words[0], words[1], words[2]])),
            Opcode::Ballot => return Ok(wave.ballot(from[0])),
            Opcode::Shuffle => return Ok(wave.read(from[0], words[1] as usize)),
            Opcode::Special(built_in) => {
                return self.special(built_in, words[0] as usize, wave.first, lane as u32);
            }
            Opcode::Descriptor => {
                let bound = self.kernel.descriptors.get(words[0] as usize).copied();
                let buffer =
                    self.job.buffers.iter().position(|each| bound.is_some() && each.descriptor == bound);
                let (address, size) =
                    buffer.map_or((0, 0), |index| (address_of(index), self.buffers[index].len()));
                return Ok([address as u32, (address >> 32) as u32, size as u32][words[1] as usize]);
            }
            Opcode::Load(space, size) | Opcode::Store(space, size) => (space, size),
            Opcode::Atomic(space, _) => (space, 4),
            other => unreachable!("{other:?} is not run by lane"),
        };
        let (offset, data) = (words[0].wrapping_add(words[1]) as usize, &words[2..]);
        let (memory, offset, data) = match space {
            Space::Shared => (Some(&mut self.shared), offset & 0xffff, data),
            Space::Scratch => (Some(&mut wave.scratch[lane]), offset, data),
            Space::Constant => (Some(&mut self.constants), offset, data),
            Space::Global => {
                let address = (u64::from(words[1]) << 32 | u64::from(words[0])).wrapping_add(words[2].into());
                let index = (address >> 33) as usize;
                (self.buffers.get_mut(index), address.wrapping_sub(address_of(index)) as usize, &words[3..])
            }
        };
        let place =
            memory.and_then(|bytes| bytes.get_mut(offset..)?.get_mut(..size)).filter(|_| offset % size == 0);
        let place =
            place.ok_or_else(|| format!("{space:?} memory has no {size} aligned bytes at {offset}"))?;
        let old = place.iter().rev().fold(0, |high, &byte| high << 8 | u32::from(byte));
        let new = match instruction.opcode {
            Opcode::Store(..) | Opcode::Atomic(_, AtomicOp::Store | AtomicOp::Exchange) => data[0],
            Opcode::Atomic(_, AtomicOp::CompareExchange) if old == data[1] => data[0],
            // The others have the names of the ops that they apply.
            Opcode::Atomic(_, op) => {
                AluOp::from_name(op.name()).and_then(machine::alu).map_or(old, |alu| alu.2([old, data[0], 0]))
            }
            _ => old,
        };
        place.copy_from_slice(&new.to_le_bytes()[..size]);
        Ok(old)
    }

    fn special(&self, built_in: BuiltIn, axis: usize, first: u32, lane: u32) -> Result<u32, String> {
        let Kernel { workgroup_size, lanes, .. } = *self.kernel;
        Ok(match built_in {
            BuiltIn::LocalInvocationId => coordinates(first + lane, workgroup_size)[axis],
            BuiltIn::WorkgroupId => self.group[axis],
            BuiltIn::NumWorkgroups => self.job.workgroups[axis],
            BuiltIn::SubgroupLocalInvocationId => lane,
            BuiltIn::SubgroupId => first / lanes,
            BuiltIn::SubgroupSize => lanes,
            _ => return Err(format!("the machine has no {built_in}")),
        })
    }
}
