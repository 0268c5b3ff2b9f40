//! An array of tiles by index, which wraps around so that it need hold only the tiles in use.

use super::node::Nodes;
use super::steps::count_steps;
use super::tile::Tile;
use super::tiling::{TileKey, key_bits};

/// Ends a chain. Slot 0 is a home, and so follows no other.
const END: usize = 0;

#[derive(Default)]
struct Slot {
    key: TileKey,
    next: usize,
    tile: Tile,
}

/// A chained hash table in which a new tile takes the slot of one whose users have ended. So a
/// stream that moves on to new tiles for ever needs no separate sweep.
#[derive(Default)]
pub(super) struct Table {
    /// A power of two of homes, each the start of a chain, and then the rest of the chains.
    slots: Vec<Slot>,
    multiplier: u64,
    shift: u32,
    /// The number of slots at which the table is rebuilt.
    limit: usize,
}

impl Table {
    pub fn with_room_for(tiles: usize) -> Self {
        let homes = (tiles + tiles / 2).next_power_of_two().max(2);
        let shift = u64::BITS - homes.ilog2();
        Self {
            slots: std::iter::repeat_with(Slot::default).take(homes).collect(),
            multiplier: multiplier(homes.ilog2()),
            shift,
            limit: homes + homes / 4,
        }
    }

    #[inline]
    pub fn slots(&self) -> usize {
        self.slots.len()
    }

    #[inline(always)]
    fn home(&self, key: TileKey) -> usize {
        (key.wrapping_mul(self.multiplier) >> self.shift) as usize
    }

    pub fn get(&self, key: TileKey) -> Option<&Tile> {
        let next = |slot: &&Slot| (slot.next != END).then(|| &self.slots[slot.next]);
        let mut chain = std::iter::successors(self.slots.get(self.home(key)), next);
        chain.find(|slot| slot.key == key).map(|slot| &slot.tile)
    }

    /// The tile of `key`, which is empty if the table did not hold it.
    #[inline(always)]
    pub fn entry(&mut self, key: TileKey, nodes: &impl Nodes) -> &mut Tile {
        match self.find_or_reuse(key, nodes) {
            Some(index) => &mut self.slots[index].tile,
            None => self.add(key, nodes),
        }
    }

    /// As [`entry`](Self::entry), unless a slot has to be searched for.
    #[inline(always)]
    pub fn try_entry(&mut self, key: TileKey, nodes: &impl Nodes) -> Option<&mut Tile> {
        let index = self.find_or_reuse(key, nodes)?;
        Some(&mut self.slots[index].tile)
    }

    #[inline(always)]
    fn find_or_reuse(&mut self, key: TileKey, nodes: &impl Nodes) -> Option<usize> {
        let mut index = self.home(key);
        loop {
            count_steps(1);
            let slot = self.slots.get_mut(index)?;
            if slot.key == key {
                return Some(index);
            }
            if slot.next == END {
                slot.tile.try_empty_quickly(nodes).then(|| slot.key = key)?;
                return Some(index);
            }
            index = slot.next;
        }
    }

    /// Finds a slot for a key that the table does not hold.
    #[inline(never)]
    fn add(&mut self, key: TileKey, nodes: &impl Nodes) -> &mut Tile {
        let mut index = self.home(key);
        while !self.slots[index].tile.try_empty(nodes) {
            if self.slots[index].next == END {
                if self.slots.len() >= self.limit {
                    self.rebuild(nodes);
                    return self.entry(key, nodes);
                }
                self.slots[index].next = self.slots.len();
                self.slots.push(Slot::default());
            }
            index = self.slots[index].next;
        }
        self.slots[index].key = key;
        &mut self.slots[index].tile
    }

    /// Drops the tiles whose users have ended, and sizes the table for the rest.
    #[cold]
    fn rebuild(&mut self, nodes: &impl Nodes) {
        let old_shift = self.shift;
        let mut live = std::mem::take(&mut self.slots);
        live.retain_mut(|slot| !slot.tile.try_empty(nodes));
        *self = Self::with_room_for(live.len() + 1);
        let (homes, limit) = (
            self.slots.len(),
            std::mem::replace(&mut self.limit, usize::MAX),
        );
        for slot in live {
            *self.entry(slot.key, nodes) = slot.tile;
        }
        // A table that kept its size was full of collisions, for which it now gets more room.
        let limit = if self.shift == old_shift {
            2 * homes
        } else {
            limit
        };
        self.limit = limit + (self.slots.len() - homes);
    }

    /// Every slot's tile. The key of an empty tile means nothing.
    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (TileKey, &mut Tile)> {
        count_steps(self.slots.len());
        self.slots.iter_mut().map(|slot| (slot.key, &mut slot.tile))
    }
}

/// The multiplier of a hash of `bits` bits. Consecutive keys get consecutive homes, which is kind
/// to the cache, and the two irrational terms scatter everything else.
fn multiplier(bits: u32) -> u64 {
    const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
    // Only the low bits act on the row in a matrix's key.
    let row = key_bits(2);
    // A key that wraps around the table lands a fraction of a slot further on. Beyond a shift of
    // 23, grids of three and four axes were measured to make longer chains.
    let wrap = (GOLDEN_RATIO >> (2 * bits).min(23)) & !(u64::MAX >> row);
    (1 << (u64::BITS - bits)) + wrap + (GOLDEN_RATIO >> row)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn grids_and_strides_spread_over_the_homes() {
        let shapes: [&[u64]; 5] = [&[10, 10], &[3000, 1], &[300, 300], &[64, 64, 64], &[8; 4]];
        let grids = shapes.map(|shape| {
            shape.iter().fold(vec![0], |keys, &tiles| {
                let along =
                    |key: u64| (0..tiles).map(move |tile| key << key_bits(shape.len()) | tile);
                keys.into_iter().flat_map(along).collect()
            })
        });
        let strides = [1, 64, 4096].map(|stride| (0..4096).map(|index| index * stride).collect());
        for keys in grids.into_iter().chain(strides) {
            let bits = keys.len().next_power_of_two().ilog2();
            let mut chains = vec![0; 1 << bits];
            for key in &keys {
                chains[(key.wrapping_mul(multiplier(bits)) >> (64 - bits)) as usize] += 1;
            }
            assert!(
                chains.iter().all(|&chain| chain <= 4),
                "{} keys",
                keys.len()
            );
        }
    }
}
