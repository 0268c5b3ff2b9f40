//! Cuts a tensor into cells at the boundaries of the regions that tasks change.
//!
//! A write then covers whole cells, so all the elements of a cell have one writer, and a read of any
//! of them conflicts with the same writes. Reads are rounded out to whole cells, which keeps a
//! stencil's halos from cutting each tile into slivers.

use laneway_format::log::{MAX_RANK, Region};

use super::cells::Cells;
use crate::AccessMode;

#[derive(Default)]
pub(super) struct Layout {
    axes: Vec<Axis>,
    pub accesses: usize,
    /// Whether any access commutes or reduces.
    pub has_groups: bool,
}

impl Layout {
    #[inline]
    pub fn observe(&mut self, mode: AccessMode, region: &Region) {
        self.accesses += 1;
        self.has_groups |= matches!(mode, AccessMode::Commute | AccessMode::Reduce);
        if self.axes.len() < region.axes().len() {
            self.axes.resize_with(region.axes().len(), Axis::default);
        }
        if mode != AccessMode::Read {
            self.cut(region);
        }
    }

    /// Adds the boundaries of an observed region.
    #[inline]
    pub fn cut(&mut self, region: &Region) {
        for (axis, &(start, end)) in self.axes.iter_mut().zip(region.axes()) {
            axis.cut(start);
            axis.cut(end);
        }
    }

    /// Adds the tensor's own boundaries, once every region has been observed.
    pub fn finish(&mut self, shape: &[u64]) {
        for (index, axis) in self.axes.iter_mut().enumerate() {
            axis.cut(0);
            axis.cut(shape.get(index).copied().unwrap_or(u64::MAX));
            axis.merge_pending();
        }
        if shape.contains(&0) {
            self.axes = vec![Axis {
                cuts: vec![0],
                ..Axis::default()
            }];
        }
    }

    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    /// The number of cells along each axis.
    pub fn shape(&self) -> impl Iterator<Item = usize> {
        self.axes.iter().map(|axis| axis.cuts.len() - 1)
    }

    /// The cells that an observed region touches, or `None` if it is empty.
    #[inline(always)]
    pub fn cells(&self, region: &Region) -> Option<Cells> {
        let mut cells = [[0, 1]; MAX_RANK];
        for (index, (axis, cells)) in self.axes.iter().zip(&mut cells).enumerate() {
            *cells = match region.axes().get(index) {
                Some(&(start, end)) if start == end => return None,
                Some(&(start, end)) => [
                    axis.find(start).unwrap_or_else(|next| next - 1) as u32,
                    axis.find(end)
                        .unwrap_or_else(|next| next.min(axis.cuts.len() - 1))
                        as u32,
                ],
                None => [0, axis.cuts.len() as u32 - 1],
            };
            if cells[0] >= cells[1] {
                return None;
            }
        }
        Some(cells)
    }
}

#[derive(Default)]
struct Axis {
    /// Ascending.
    cuts: Vec<u64>,
    /// Cuts that belong in the middle, merged in batches.
    pending: Vec<u64>,
    /// Cuts per element, times 2^63, for guessing where one lies.
    density: u64,
}

impl Axis {
    #[inline(always)]
    fn cut(&mut self, at: u64) {
        match self.cuts.last() {
            Some(&last) if at == last => {}
            Some(&last) if at < last => {
                if self.find(at).is_err() {
                    self.pending.push(at);
                    if self.pending.len() > self.cuts.len() {
                        self.merge_pending();
                    }
                }
            }
            _ => {
                self.cuts.push(at);
                if self.cuts.len().is_power_of_two() {
                    self.measure();
                }
            }
        }
    }

    #[cold]
    fn merge_pending(&mut self) {
        if !self.pending.is_empty() {
            self.cuts.append(&mut self.pending);
            self.cuts.sort();
            self.cuts.dedup();
        }
        self.measure();
    }

    fn measure(&mut self) {
        // The last cut is left out: it may be the end of an axis of unknown length.
        if let [first, .., last, _] = self.cuts[..] {
            self.density =
                ((((self.cuts.len() - 2) as u128) << 63) / u128::from(last - first)) as u64;
        }
    }

    /// As `binary_search`. Tiles cut evenly, so a guess by interpolation nearly always hits or lands close.
    #[inline]
    fn find(&self, at: u64) -> Result<usize, usize> {
        let offset = at.checked_sub(self.cuts[0]).ok_or(0usize)?;
        let guess = (u128::from(offset) * u128::from(self.density) + (1 << 62)) >> 63;
        let guess = (guess as u64).min(self.cuts.len() as u64 - 1) as usize;
        if self.cuts[guess] == at {
            Ok(guess)
        } else {
            self.search_around(guess, at)
        }
    }

    #[inline(never)]
    fn search_around(&self, guess: usize, at: u64) -> Result<usize, usize> {
        let mut reach = 2;
        loop {
            let (low, high) = (
                guess.saturating_sub(reach),
                self.cuts.len().min(guess + reach),
            );
            if self.cuts[low] <= at && self.cuts.get(high).is_none_or(|&cut| at < cut) {
                let place = self.cuts[low..high].binary_search(&at);
                return place.map(|index| low + index).map_err(|index| low + index);
            }
            reach *= 8;
        }
    }
}
