//! An array of tiles by index, which wraps around so that it need hold only the tiles in use.

use super::node::Nodes;
use super::steps::count_steps;
use super::tile::Tile;
use super::tiling::TileKey;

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
        const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        let homes = (tiles + tiles / 2).next_power_of_two().max(2);
        let shift = u64::BITS - homes.ilog2();
        Self {
            slots: std::iter::repeat_with(Slot::default).take(homes).collect(),
            // Consecutive keys get consecutive homes, which is kind to the cache, and the
            // irrational remainder scatters rows and strides.
            multiplier: (1 << shift) + (GOLDEN_RATIO >> homes.ilog2() >> homes.ilog2()),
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
        count_steps(1);
        let home = self.home(key);
        let slot = &mut self.slots[home];
        if slot.key != key {
            if slot.next != END || !slot.tile.try_empty(nodes) {
                return self.entry_in_chain(key, home, nodes);
            }
            slot.key = key;
        }
        &mut self.slots[home].tile
    }

    #[inline(never)]
    fn entry_in_chain(&mut self, key: TileKey, home: usize, nodes: &impl Nodes) -> &mut Tile {
        let mut index = self.slots[home].next;
        while index != END {
            count_steps(1);
            if self.slots[index].key == key {
                return &mut self.slots[index].tile;
            }
            index = self.slots[index].next;
        }
        self.add(key, nodes)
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
        self.limit = limit + (self.slots.len() - homes);
    }

    /// Every slot's tile. The key of an empty tile means nothing.
    #[inline]
    pub fn iter_mut(&mut self) -> impl Iterator<Item = (TileKey, &mut Tile)> {
        count_steps(self.slots.len());
        self.slots.iter_mut().map(|slot| (slot.key, &mut slot.tile))
    }
}
