//! Rotations that a mailbox of two is too shallow to bring about.

use std::ops::Range;

use super::control_block::{Buffer, CAPACITY, Writer, control_block};
use crate::device::CoreRecord;

const BUFFER: u64 = CAPACITY as u64;

fn write(writer: &mut Writer, tokens: Range<u64>) {
    let record = |token| CoreRecord {
        token,
        ..Default::default()
    };
    tokens.for_each(|token| writer.write(record(token)));
}

fn tokens(records: &[CoreRecord]) -> Vec<u64> {
    records.iter().map(|record| record.token).collect()
}

#[test]
fn a_signal_that_jumps_by_two_hands_on_both_buffers() {
    let ((mut writer, mut rotator, mut refiller), mut records) = (control_block(), Vec::new());
    (0..2).for_each(|_| refiller.give(Buffer::new()));
    for round in 0..20 {
        assert!(rotator.is_due());
        rotator.rotate(&mut records, |buffer| refiller.give(buffer));
        assert!(!rotator.is_due() && records.len() as u64 == 2 * round * BUFFER);
        write(&mut writer, 2 * round * BUFFER..2 * (round + 1) * BUFFER);
    }
    rotator.rotate(&mut records, drop);
    assert_eq!(tokens(&records), Vec::from_iter(0..40 * BUFFER));
    assert_eq!(rotator.counts(), (40 * BUFFER, 0));
}

#[test]
fn a_starved_core_resumes_though_its_signal_has_not_moved() {
    let ((mut writer, mut rotator, mut refiller), mut records) = (control_block(), Vec::new());
    refiller.give(Buffer::new());
    rotator.rotate(&mut records, drop);
    write(&mut writer, 0..7);
    rotator.collect(&mut records);
    write(&mut writer, 7..BUFFER + 5);
    rotator.rotate(&mut records, drop);

    assert!(rotator.is_due());
    refiller.give(Buffer::new());
    rotator.rotate(&mut records, drop);
    write(&mut writer, BUFFER + 5..BUFFER + 8);
    drop(writer);
    rotator.collect(&mut records);
    let expected = (0..BUFFER).chain(BUFFER + 5..BUFFER + 8);
    assert_eq!(tokens(&records), Vec::from_iter(expected));
    assert_eq!(rotator.counts(), (BUFFER + 8, 5));
}
