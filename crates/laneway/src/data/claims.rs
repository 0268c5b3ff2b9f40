//! What one task asks for, checked before it is accepted.

use laneway_trace::AccessMode;
use ndarray::Dimension;

use super::{Args, Buffers, MAX_RANK, Place, Region, Span, Tensor};
use crate::{Error, ErrorKind};

/// One argument's hold on a region of a buffer.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    /// Only the first `rank` axes mean anything.
    region: Region,
    /// An index into the [`Buffers`].
    pub buffer: u32,
    /// The argument's position, for messages.
    argument: u32,
    pub rank: u8,
    pub mode: AccessMode,
    /// Whether the handle depends on the buffer's strides.
    pub rearranged: bool,
    /// Whether any task may write the buffer. If not, the claim orders nobody.
    pub contended: bool,
}

impl Claim {
    #[inline]
    pub fn writes(&self) -> bool {
        self.mode != AccessMode::Read
    }

    /// Whether it keeps its place in the order of submission.
    #[inline]
    pub fn is_ordered(&self) -> bool {
        !matches!(self.mode, AccessMode::Commute | AccessMode::Reduce)
    }

    pub fn with_mode(&self, mode: AccessMode) -> Self {
        Self { mode, ..*self }
    }

    /// The region, given at least `rank` axes.
    #[inline(always)]
    pub fn region<const N: usize>(&self) -> Region<N> {
        Region(std::array::from_fn(|axis| match axis < self.rank.into() {
            true => self.region.0[axis],
            false => Span::new(0, 1),
        }))
    }

    /// Widens the claim to stand for another on the same buffer too, as a read or an update.
    pub fn cover(&mut self, other: &Self) {
        for (own, other) in self.region.0.iter_mut().zip(other.spans()) {
            *own = Span::new(own.start.min(other.start), own.end.max(other.end));
        }
        self.rearranged |= other.rearranged;
        if other.writes() {
            self.mode = AccessMode::Update;
        }
    }

    /// The region as the dependency log takes it.
    #[inline]
    pub fn bounds(&self) -> impl Iterator<Item = (usize, usize)> {
        self.spans().iter().map(|span| (span.start, span.end))
    }

    #[inline(always)]
    fn spans(&self) -> &[Span] {
        &self.region.0[..self.rank.into()]
    }

    #[inline(always)]
    pub fn clashes(&self, other: &Self) -> bool {
        self.buffer == other.buffer
            && (self.writes() || other.writes())
            && self
                .spans()
                .iter()
                .zip(other.spans())
                .all(|(a, b)| a.overlaps(b))
    }
}

/// The claims of the task that is being submitted. Empty arguments make none.
#[derive(Default)]
pub struct Claims {
    /// Never shortened, so that a claim is written in place, and only the axes that it has.
    room: Vec<Claim>,
    len: usize,
    arguments: u32,
    /// The number of claims up to the last write.
    through_last_write: usize,
}

impl Claims {
    /// Replaces the claims with those of `args`, unless a task may not hold them.
    #[inline(always)]
    pub(crate) fn gather(&mut self, args: &impl Args, buffers: &Buffers) -> Result<(), Error> {
        self.clear();
        args.claim(self, buffers)
    }

    #[inline(always)]
    pub(crate) fn clear(&mut self) {
        (self.len, self.arguments, self.through_last_write) = (0, 0, 0);
    }

    /// Replaces the claims with some that were accepted before, and do not clash.
    pub(crate) fn set(&mut self, claims: impl Iterator<Item = Claim>) {
        self.room.clear();
        self.room.extend(claims);
        self.len = self.room.len();
    }

    /// Adds a claim on behalf of tasks that will see `tensor` as a whole buffer.
    pub(crate) fn add_link<T, D: Dimension>(
        &mut self,
        tensor: &Tensor<T, D>,
        writes: bool,
        needs_strides: bool,
        buffers: &Buffers,
    ) -> Result<(), Error> {
        let before = self.len;
        self.add(
            tensor,
            if writes {
                AccessMode::Update
            } else {
                AccessMode::Read
            },
            buffers,
        )?;
        self.room[before..self.len]
            .iter_mut()
            .for_each(|claim| claim.rearranged |= needs_strides);
        Ok(())
    }

    #[inline]
    pub(crate) fn list(&self) -> &[Claim] {
        &self.room[..self.len]
    }

    pub(crate) fn reduce(&self) -> bool {
        let mut modes = self.list().iter().map(|claim| claim.mode);
        modes.any(|mode| mode == AccessMode::Reduce)
    }

    /// Makes the claims that commute updates, whose order is one of those that they allow.
    pub(crate) fn keep_order(&mut self) {
        for claim in &mut self.room[..self.len] {
            if claim.mode == AccessMode::Commute {
                claim.mode = AccessMode::Update;
            }
        }
    }

    /// Counts an argument that claims nothing, so that messages number the others rightly.
    pub(crate) fn skip(&mut self) {
        self.arguments += 1;
    }

    #[inline(always)]
    pub(crate) fn add<T, D: Dimension>(
        &mut self,
        tensor: &Tensor<T, D>,
        mode: AccessMode,
        buffers: &Buffers,
    ) -> Result<(), Error> {
        self.arguments += 1;
        let (memory, writes) = (&buffers.get(tensor.key)?.memory, mode != AccessMode::Read);
        if writes && !memory.writable {
            return Err(read_only(self.arguments));
        }
        if tensor.is_empty() {
            return Ok(());
        }
        if self.len >= self.room.len() {
            self.grow();
        }
        let (earlier, rest) = self.room.split_at_mut(self.len);
        let claim = &mut rest[0];
        claim.rank = tensor.write_region(memory, &mut claim.region).min(MAX_RANK) as u8;
        claim.rearranged = matches!(tensor.place, Place::Rearranged { .. });
        (claim.buffer, claim.argument) = (tensor.key.index, self.arguments);
        (claim.mode, claim.contended) = (mode, memory.writable);
        self.len += 1;

        // Reads cannot clash with each other, so a task may gather any number of them cheaply.
        if writes {
            self.through_last_write = self.len;
        }
        for other in earlier.iter().take(self.through_last_write) {
            if other.clashes(claim) {
                return Err(overlap(other.argument, claim.argument));
            }
        }
        Ok(())
    }

    #[cold]
    fn grow(&mut self) {
        self.room.push(Claim {
            region: Region::POINT,
            buffer: 0,
            argument: 0,
            rank: 0,
            mode: AccessMode::Read,
            rearranged: false,
            contended: false,
        });
    }
}

#[cold]
fn read_only(argument: u32) -> Error {
    let message = format!("argument {argument} is written, but was lent read-only");
    Error::new(ErrorKind::ReadOnly, message)
}

#[cold]
fn overlap(first: u32, second: u32) -> Error {
    let message = format!("arguments {first} and {second} overlap, and one of them is written");
    Error::new(ErrorKind::Overlap, message)
}
