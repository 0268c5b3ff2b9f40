//! The users of a buffer, kept by tile.
//!
//! Any tiling gives exact edges, since each user keeps the part of the tile that it uses. A tiling
//! that does not suit the accesses only makes them slow, and a budget bounds that work.

use super::list::AccessList;
use super::node::{Edge, Mode, Node, Nodes};
use super::span::{Region, Span, widen};
use super::table::Table;
use super::tile::{Overflow, User};
use super::tiling::{Cover, Part, TileFinder, Tiling};

/// What each access adds to the budget: enough to read and to write the whole buffer once for each
/// pass over its tiles, and too little for many-to-many dependencies.
const BUDGET_PER_ACCESS: usize = 2;
/// The budget of a new partition, so that a buffer of a few tiles may be used whole from the start.
const FIRST_BUDGET: usize = 64;
/// The most budget that a small table saves up, which bounds the tiles that one access adds to it.
const MOST_SAVED: usize = 4096;
/// The most slots that an emptied table keeps. To reset more costs a tiny stream too much.
const KEPT_SLOTS: usize = 20;

#[inline]
fn earned(accesses: u64) -> u64 {
    FIRST_BUDGET as u64 + accesses * BUDGET_PER_ACCESS as u64
}

/// A tiling, and the users of each of its tiles.
#[derive(Default)]
pub(super) struct Partition {
    tiling: Tiling,
    finder: TileFinder,
    table: Table,
    spare: Option<Box<Overflow>>,
    accesses: u64,
    /// The work done beyond that of a halo for each access, in tiles and entries of lists.
    spent: u64,
}

impl Partition {
    pub fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    /// The number of accesses that the partition has been offered since it was empty.
    pub fn accesses(&self) -> u64 {
        self.accesses
    }

    /// A measure of the work of moving all users elsewhere.
    pub fn size(&self) -> usize {
        self.table.slots()
    }

    /// Whether `users` fit in the budget that they and `accesses` more would earn on `tiling`.
    pub fn can_hold(tiling: &Tiling, users: &AccessList, accesses: usize) -> bool {
        let budget = earned((users.len() + accesses) as u64);
        let mut regions = users.iter().map(|(_, region, _)| region);
        regions
            .try_fold(budget, |left, region| {
                left.checked_sub(tiling.cover(region)?.excess() as u64)
            })
            .is_some()
    }

    /// Gives an empty partition a tiling.
    pub fn start(&mut self, tiling: Tiling) {
        self.tiling = tiling;
        self.allow_quick_path(true);
        if self.table.slots() == 0 {
            self.table = Table::with_room_for(1);
        }
    }

    /// Says whether [`try_record`](Self::try_record) may take accesses.
    pub fn allow_quick_path(&mut self, allowed: bool) {
        self.finder = if allowed {
            TileFinder::new(&self.tiling)
        } else {
            TileFinder::Off
        };
    }

    /// Records an access to a whole tile, if that takes no search. Returns whether it did.
    #[inline(always)]
    pub fn try_record(
        &mut self,
        node: Node,
        region: &[Span],
        mode: Mode,
        nodes: &impl Nodes,
        edges: &mut Vec<Edge>,
    ) -> bool {
        self.accesses += 1;
        let Some(tile) = self
            .finder
            .find(region)
            .and_then(|key| self.table.try_entry(key, nodes))
        else {
            return false;
        };
        tile.try_record(
            &self.tiling,
            User {
                node,
                part: Part::WHOLE,
            },
            mode,
            nodes,
            edges,
        )
    }

    /// Records an access that agrees with the tiling: one to a whole tile, or to a part of a tile
    /// that splits no other. Returns whether it did.
    #[inline(always)]
    pub fn record_in_tile(
        &mut self,
        node: Node,
        region: &[Span],
        mode: Mode,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) -> bool {
        let Some((key, part)) = self.tiling.locate(region) else {
            return false;
        };
        let (tile, user) = (self.table.entry(key, nodes), User { node, part });
        if !tile.try_record(&self.tiling, user, mode, nodes, edges) {
            if part != Part::WHOLE || self.spent > earned(self.accesses) {
                return false;
            }
            self.spent +=
                tile.record(&self.tiling, user, mode, &mut self.spare, nodes, edges) as u64;
        }
        true
    }

    /// Records an access if the budget allows. Returns whether it did.
    #[inline(never)]
    pub fn record(
        &mut self,
        node: Node,
        region: &[Span],
        mode: Mode,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) -> bool {
        let Some(cover) = &self.tiling.cover(region) else {
            return false;
        };
        if !self.try_pay_for(cover) {
            return false;
        }
        // Halos are mostly read, so reads get a copy of the loop that tests no mode.
        match mode {
            Mode::Read => self.record_in_each(cover, node, Mode::Read, nodes, edges),
            _ => self.record_in_each(cover, node, mode, nodes, edges),
        }
        true
    }

    #[inline(always)]
    fn record_in_each(
        &mut self,
        cover: &Cover,
        node: Node,
        mode: Mode,
        nodes: &mut impl Nodes,
        edges: &mut Vec<Edge>,
    ) {
        cover.for_each(
            #[inline(always)]
            |key, part| {
                let (tile, user) = (self.table.entry(key, nodes), User { node, part });
                if !tile.try_record(&self.tiling, user, mode, nodes, edges) {
                    self.spent += tile.record(
                        &self.tiling,
                        User { node, part },
                        mode,
                        &mut self.spare,
                        nodes,
                        edges,
                    ) as u64;
                }
            },
        );
    }

    /// Appends what an access would wait for, if the budget allows. Returns whether it did.
    pub fn conflicts(
        &mut self,
        region: &[Span],
        mode: Mode,
        nodes: &impl Nodes,
        edges: &mut Vec<Edge>,
    ) -> bool {
        if region.len() != self.tiling.rank() {
            return true;
        }
        self.accesses += 1;
        let Some(cover) = self
            .tiling
            .cover(region)
            .filter(|cover| self.try_pay_for(cover))
        else {
            return false;
        };
        cover.for_each(|key, part| {
            if let Some(tile) = self.table.get(key) {
                self.spent += tile.conflicts(&self.tiling, part, mode, nodes, edges) as u64;
            }
        });
        true
    }

    /// Takes the cost of visiting `cover` out of the budget. Returns whether the budget had enough.
    #[inline]
    fn try_pay_for(&mut self, cover: &Cover) -> bool {
        let earned = earned(self.accesses);
        let most_saved = MOST_SAVED.max(self.table.slots() * BUDGET_PER_ACCESS) as u64;
        let spent = self.spent.max(earned.saturating_sub(most_saved));
        self.spent = spent.saturating_add(cover.excess() as u64);
        self.spent <= earned
    }

    /// Adds users that have their edges already, and that the partition [can hold](Self::can_hold).
    pub fn insert(&mut self, users: &AccessList, nodes: &impl Nodes) {
        for (node, region, mode) in users.iter() {
            let cover = self.tiling.cover(region).expect("the tiling was checked");
            cover.for_each(|key, part| {
                let tile = self.table.entry(key, nodes);
                tile.insert(User { node, part }, mode, &mut self.spare, nodes);
            });
        }
    }

    /// The region of one writer, [widened](widen) to hold all others, if there is a writer.
    pub fn written(&mut self) -> Option<Region> {
        let mut written: Option<Region> = None;
        for (key, tile) in self.table.iter_mut() {
            tile.for_each(|user, mode| {
                if mode != Mode::Read {
                    let region = self.tiling.region(key, user.part);
                    widen(written.get_or_insert_with(|| region.clone()), &region);
                }
            });
        }
        written
    }

    /// Visits each user, once for each of its tiles.
    #[inline]
    pub fn for_each_user(&mut self, mut visit: impl FnMut(Node, Mode)) {
        for (_, tile) in self.table.iter_mut() {
            tile.for_each(|user, mode| visit(user.node, mode));
        }
    }

    /// Lists each user that still matters, once for each of its tiles. The members of a tile's
    /// groups come after its readers.
    pub fn list_users(&mut self, list: &mut AccessList, nodes: &impl Nodes) {
        for (key, tile) in self.table.iter_mut() {
            tile.for_each(|User { node, part }, mode| {
                if node.matters(mode != Mode::Read, nodes) {
                    list.push(node, &self.tiling.region(key, part), mode);
                }
            });
        }
    }

    pub fn is_idle(&mut self, nodes: &impl Nodes) -> bool {
        self.table.iter_mut().all(|(_, tile)| tile.try_empty(nodes))
    }

    /// Forgets all users. Keeps the tiling with a small table, for the next stream of the same
    /// kind.
    #[inline]
    pub fn clear(&mut self) {
        if self.table.slots() > KEPT_SLOTS {
            *self = Self::default();
        }
        for (_, tile) in self.table.iter_mut() {
            tile.clear(&mut self.spare);
        }
        if let Some(spare) = &mut self.spare {
            spare.clear();
        }
        (self.accesses, self.spent) = (0, 0);
    }

    /// Forgets all users and the tiling, so that [`try_record`](Self::try_record) takes no access.
    pub fn stop(&mut self) {
        self.clear();
        (self.tiling, self.finder) = Default::default();
    }
}
