//! Which of a stream's tasks a `wait` needs: those from which an edge leads to one that it awaits.

use super::links::{Links, Successors};

/// What is known of the tasks during one wait, in which no task is added.
#[derive(Default)]
pub struct Needed {
    /// By slot: twice the wait in which the task was last judged, plus one if it was needed.
    marks: Vec<u64>,
    wait: u64,
    /// The search that is under way.
    path: Vec<(u32, Successors)>,
}

// SAFETY: the path is empty between calls.
unsafe impl Send for Needed {}

impl Needed {
    /// Begins a wait for the tasks in these slots, of so many in all.
    pub fn begin(&mut self, awaited: impl Iterator<Item = u32>, slots: usize) {
        self.wait += 1;
        self.marks.resize(slots, 0);
        awaited.for_each(|slot| self.mark(slot, true));
    }

    /// Whether the wait needs a task. Each task is searched once in a wait.
    ///
    /// # Safety
    /// The task cannot end during the call.
    pub unsafe fn includes(&mut self, task: &Links) -> bool {
        let mut next = Some(task);
        loop {
            match next.map(|links| (links, self.marks[links.number as usize])) {
                Some((_, mark)) if mark == 2 * self.wait + 1 => break,
                Some((_, mark)) if mark == 2 * self.wait => {}
                // SAFETY: the task waits for the first, and so cannot end either.
                Some((links, _)) => self
                    .path
                    .push((links.number, unsafe { links.successors() })),
                None => {
                    let (slot, _) = self.path.pop().expect("its successors have run out");
                    self.mark(slot, false);
                }
            }
            let Some((_, successors)) = self.path.last_mut() else {
                return false;
            };
            // SAFETY: as above.
            next = successors.next().map(|(links, _)| unsafe { &*links });
        }
        while let Some((slot, _)) = self.path.pop() {
            self.mark(slot, true);
        }
        true
    }

    fn mark(&mut self, slot: u32, is_needed: bool) {
        self.marks[slot as usize] = 2 * self.wait + u64::from(is_needed);
    }
}
