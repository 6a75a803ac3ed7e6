//! What a back end needs to run a job on a device of its own.

use std::collections::BTreeMap;

use super::Job;
use crate::error::Error;

impl Job {
    /// What each buffer holds at the start, with its [pointers](super::Buffer::pointers) written in, on a device that has
    /// the buffer at each index at `address_of(index)`.
    ///
    /// [`Outcome::of_buffers`](crate::Outcome::of_buffers) takes the same list back after the run.
    ///
    /// ```
    /// use tepui_exec::{Buffer, Job};
    ///
    /// let mut list = Buffer::new("list", vec![0; 8]);
    /// list.pointers.push((0, "node".into()));
    /// let job = Job::new([list, Buffer::of_words("node", &[7])]);
    /// assert_eq!(job.contents_at(|index| 0x1000 << index)?[0], 0x2000_u64.to_le_bytes());
    /// # Ok::<(), tepui_exec::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the job's parts disagree, as when a pointer leads to no buffer or does not fit in its own.
    pub fn contents_at(&self, address_of: impl Fn(usize) -> u64) -> Result<Vec<Vec<u8>>, Error> {
        self.validate()?;
        let indices: BTreeMap<_, _> = self.buffers.iter().map(|buffer| &buffer.name).zip(0..).collect();
        let contents = self.buffers.iter().map(|buffer| {
            let mut bytes = buffer.bytes.clone();
            for (at, target) in &buffer.pointers {
                bytes[*at..][..8].copy_from_slice(&address_of(indices[target]).to_le_bytes());
            }
            bytes
        });
        Ok(contents.collect())
    }
}
