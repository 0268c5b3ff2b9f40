//! loom models of the mailbox and of the rotation. A buffer holds two records here.

use std::sync::Arc;

use laneway_core::sys::sync::model::{Plain, explore};
use loom::thread::{spawn, yield_now};

use super::control_block::{Buffer, control_block};
use super::mailbox::{PLACES, mailbox};
use crate::device::CoreRecord;

#[test]
fn each_descriptor_goes_and_comes_back_once_with_its_memory() {
    const TASKS: u32 = 3;
    explore(3, || {
        let (mut poster, mut taker) = mailbox::<Arc<Plain>>();
        let core = spawn(move || {
            for task in 0..TASKS {
                while taker
                    .serve(|memory| memory.set(memory.get() * 10 + task))
                    .is_none()
                {
                    yield_now();
                }
            }
            assert!(!taker.has_mail());
        });
        let (mut posted, mut collected) = (0, 0);
        while collected < TASKS {
            if posted < TASKS && poster.out() < PLACES {
                let memory = Arc::new(Plain::default());
                memory.set(posted);
                poster.post(memory);
                posted += 1;
            } else if let Some(memory) = poster.collect() {
                assert_eq!(memory.get(), collected * 11);
                collected += 1;
            } else {
                yield_now();
            }
        }
        core.join().unwrap();
    });
}

#[test]
fn each_record_is_collected_once_or_counted_as_dropped() {
    const WRITTEN: u64 = 5;
    explore(2, || {
        let ((mut writer, mut rotator, mut refiller), mut records) = (control_block(), Vec::new());
        (0..2).for_each(|_| refiller.give(Buffer::new()));
        rotator.rotate(&mut records, drop);
        let collector = spawn(move || refiller.give(Buffer::new()));
        let core = spawn(move || {
            let record = |token| CoreRecord {
                token,
                ..Default::default()
            };
            (0..WRITTEN).for_each(|token| writer.write(record(token)));
        });
        rotator.collect(&mut records);
        rotator.rotate(&mut records, drop);
        core.join().unwrap();
        collector.join().unwrap();
        rotator.rotate(&mut records, drop);
        rotator.collect(&mut records);

        // The two buffers that were published ahead hold four records.
        let (written, dropped) = rotator.counts();
        assert!(written == WRITTEN && dropped <= 1);
        assert!((records.iter().map(|record| record.token)).eq(0..WRITTEN - dropped));
    });
}
