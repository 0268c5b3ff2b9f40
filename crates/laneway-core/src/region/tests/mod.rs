//! The tracker against an oracle that looks at each element, and the growth of its work.

mod growth;
mod oracle;

use super::{BoxIndex, Node, Span};

fn node(index: usize) -> Node {
    // Ids are in no order.
    let id = (index as u64).wrapping_mul(0x2545_f491_4f6c_dd1d);
    Node {
        id,
        slot: index as u32,
    }
}

fn random_box(shape: &[usize], longest: usize, rng: &mut fastrand::Rng) -> Vec<Span> {
    let span = |&length: &usize| {
        let start = rng.usize(..length);
        Span::new(start, length.min(start + rng.usize(1..=longest)))
    };
    shape.iter().map(span).collect()
}

#[test]
fn an_index_finds_what_a_list_finds() {
    let rng = &mut fastrand::Rng::with_seed(1);
    let mut index = BoxIndex::default();
    for shape in [&[40][..], &[], &[12, 9], &[5, 4, 3, 2, 3, 2]] {
        let mut list = Vec::new();
        for _ in 0..600 {
            let (region, value) = (random_box(shape, 6, rng), rng.u8(..4));
            let overlaps = |other: &[Span]| other.iter().zip(&region).all(|(a, b)| a.overlaps(b));
            let overlapping = list
                .iter()
                .filter(|(other, _): &&(Vec<_>, _)| overlaps(other));
            let mut expected: Vec<_> = overlapping.map(|entry| entry.1).collect();
            let mut found = Vec::new();
            index.for_each_overlapping(&region, |value| found.push(value));
            expected.sort_unstable();
            found.sort_unstable();
            assert_eq!(found, expected);

            index.insert(&region, value);
            index.remove(&region, 9);
            list.push((region, value));
            if rng.u8(..3) == 0 {
                let (region, value) = list.swap_remove(rng.usize(..list.len()));
                index.remove(&region, value);
            }
        }
        for (region, value) in list {
            assert!(!index.is_empty());
            index.remove(&region, value);
        }
        assert!(index.is_empty());
    }
}
