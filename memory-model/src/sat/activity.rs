//! The order in which the solver decides variables (VSIDS): those that took part in recent conflicts go first.

const DECAY: f64 = 0.92;
const LARGEST: f64 = 1e100;

/// A binary heap of variables, with the most active on top.
#[derive(Default)]
pub(super) struct ActivityHeap {
    heap: Vec<usize>,
    /// Where each variable is in the heap, if it is.
    positions: Vec<Option<u32>>,
    activities: Vec<f64>,
    /// What a bump adds. It grows with each conflict, which amounts to a decay of all activities.
    increment: f64,
}

impl ActivityHeap {
    pub(super) fn new() -> Self {
        Self { increment: 1.0, ..Self::default() }
    }

    /// Makes room for one more variable, which is not yet in the heap.
    pub(super) fn grow(&mut self) {
        self.positions.push(None);
        self.activities.push(0.0);
    }

    pub(super) fn insert(&mut self, variable: usize) {
        if self.positions[variable].is_none() {
            self.heap.push(variable);
            self.sift_up(variable, self.heap.len() - 1);
        }
    }

    pub(super) fn pop(&mut self) -> Option<usize> {
        let top = *self.heap.first()?;
        self.positions[top] = None;
        if let Some(last) = self.heap.pop().filter(|&last| last != top) {
            self.sift_down(last);
        }
        Some(top)
    }

    pub(super) fn bump(&mut self, variable: usize) {
        self.activities[variable] += self.increment;
        if let Some(at) = self.positions[variable] {
            self.sift_up(variable, at as usize);
        }
    }

    pub(super) fn decay(&mut self) {
        self.increment /= DECAY;
        if self.increment > LARGEST {
            self.activities.iter_mut().for_each(|activity| *activity /= LARGEST);
            self.increment /= LARGEST;
        }
    }

    fn put(&mut self, variable: usize, at: usize) {
        (self.heap[at], self.positions[variable]) = (variable, Some(at as u32));
    }

    fn activity_at(&self, at: usize) -> f64 {
        self.heap.get(at).map_or(-1.0, |&variable| self.activities[variable])
    }

    fn sift_up(&mut self, variable: usize, mut at: usize) {
        while at > 0 && self.activity_at((at - 1) / 2) < self.activities[variable] {
            self.put(self.heap[(at - 1) / 2], at);
            at = (at - 1) / 2;
        }
        self.put(variable, at);
    }

    /// Puts a variable in place of the top one.
    fn sift_down(&mut self, variable: usize) {
        let mut at = 0;
        loop {
            let left = 2 * at + 1;
            let child = left + usize::from(self.activity_at(left + 1) > self.activity_at(left));
            if self.activity_at(child) <= self.activities[variable] {
                return self.put(variable, at);
            }
            self.put(self.heap[child], at);
            at = child;
        }
    }
}
