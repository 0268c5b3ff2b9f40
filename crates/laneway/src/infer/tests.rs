use laneway_trace::AccessMode;

use super::{Fate, RegionMap, TurnMap};
use crate::data::{Region, Span};
use crate::task::TaskRef;

#[test]
fn the_map_forgets_tasks_that_have_ended() {
    let mut map = RegionMap::<1>::new();
    for token in 0..10_000 {
        let fate = |task: TaskRef| {
            if task.token + 10 < token {
                Fate::Done
            } else {
                Fate::Pending
            }
        };
        let region = Region([Span::new(3 * token as usize, 3 * token as usize + 5)]);
        map.record(
            TaskRef { token, slot: 0 },
            region,
            true,
            &fate,
            &mut Vec::new(),
        );
        assert!(map.len() < 50, "{} entries after {token} tasks", map.len());
    }
}

#[test]
fn a_border_that_is_only_read_takes_no_more_entries_with_each_step() {
    let mut map = RegionMap::<1>::new();
    for token in 0..1000 {
        let (task, writes) = (TaskRef { token, slot: 0 }, token % 2 == 1);
        let span = if writes {
            Span::new(1, 9)
        } else {
            Span::new(0, 10)
        };
        map.record(
            task,
            Region([span]),
            writes,
            &|_| Fate::Pending,
            &mut Vec::new(),
        );
    }
    assert_eq!(map.len(), 3);
    let mut readers = Vec::new();
    map.conflicts(Region([Span::new(0, 1)]), true, &mut readers);
    assert_eq!(readers.len(), 500);
}

#[test]
fn a_turn_that_began_on_many_pieces_comes_to_take_one_entry() {
    let mut map = TurnMap::default();
    for token in 0..300 {
        let fate = |task: TaskRef| match task.token + 10 < token {
            true => Fate::Done,
            false => Fate::Pending,
        };
        let (span, mode) = match token as usize {
            piece @ ..8 => (Span::new(piece, piece + 1), AccessMode::Write),
            _ => (Span::new(0, 9), AccessMode::Commute),
        };
        let (task, region) = (TaskRef { token, slot: 0 }, Region([span]).widened());
        map.record(task, region, mode, &fate, &mut Vec::new());
    }
    assert_eq!(map.len(), 1);
}
