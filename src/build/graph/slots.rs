//! The `-j` places for running tools, and who gets the next one.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::oneshot;

/// A step with less input is quick, and others wait for what it makes.
const LIGHT: u64 = 256 << 10;

/// Light steps go first, as they came. Of the others the heaviest do, so that no core is left to
/// finish a long one alone.
type Rank = (Reverse<u64>, u64);

pub struct Slots(Mutex<Queue>);

struct Queue {
    free: usize,
    arrivals: u64,
    waiting: BTreeMap<Rank, oneshot::Sender<()>>,
}

/// A place, or one in the queue for it. Either is given up when this is dropped.
pub struct Slot<'a> {
    slots: &'a Slots,
    rank: Rank,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        Self(Mutex::new(Queue { free: count, arrivals: 0, waiting: BTreeMap::new() }))
    }

    pub async fn take(&self, input_bytes: u64) -> Slot<'_> {
        let weight = if input_bytes < LIGHT { u64::MAX } else { input_bytes };
        let (call, called) = oneshot::channel();
        let slot = {
            let mut queue = self.queue();
            queue.arrivals += 1;
            let rank = (Reverse(weight), queue.arrivals);
            queue.waiting.insert(rank, call);
            queue.call_next();
            Slot { slots: self, rank }
        };
        called.await.expect("a caller stays in the queue until it is called");
        slot
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Queue {
    fn call_next(&mut self) {
        if self.free > 0
            && let Some((_, call)) = self.waiting.pop_first()
        {
            self.free -= 1;
            // One that is leaving just now gives the place back itself.
            let _ = call.send(());
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut queue = self.slots.queue();
        if queue.waiting.remove(&self.rank).is_none() {
            queue.free += 1;
            queue.call_next();
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{FutureExt, future::join_all};

    use super::*;

    #[tokio::test]
    async fn light_steps_go_first_then_the_heaviest_and_one_that_gives_up_holds_nobody_back() {
        let (slots, order) = (Slots::new(1), Mutex::new(Vec::new()));
        let held = slots.take(0).await;
        assert!(slots.take(0).now_or_never().is_none());
        let steps = [LIGHT, 7, 3 * LIGHT, 9, 2 * LIGHT].map(async |size| {
            let _slot = slots.take(size).await;
            order.lock().unwrap().push(size);
        });
        tokio::join!(biased; join_all(steps), async { drop(held) });
        assert_eq!(*order.lock().unwrap(), [7, 9, 3 * LIGHT, 2 * LIGHT, LIGHT]);
        assert_eq!(slots.queue().free, 1);
    }
}
