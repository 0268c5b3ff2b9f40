//! Where a tensor argument's bytes lie in the host's memory.

use laneway::device::TensorParam;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Layout {
    element: usize,
    /// The length of each axis, and its step in bytes.
    axes: Vec<(usize, isize)>,
}

impl Layout {
    pub fn of(tensor: &TensorParam) -> Self {
        let element = tensor.element_size();
        let steps = tensor.strides().iter().map(|&s| s * element as isize);
        Self {
            element,
            axes: tensor.shape().iter().copied().zip(steps).collect(),
        }
    }

    pub fn rows(&self) -> usize {
        self.axes.iter().rev().skip(1).map(|axis| axis.0).product()
    }

    pub fn row_bytes(&self) -> usize {
        self.element * self.axes.last().map_or(1, |axis| axis.0)
    }

    /// The bytes from each row to the next, if rows have no gaps and rise in even steps.
    pub fn pitch(&self) -> Option<usize> {
        let mut axes = self.axes.iter().rev();
        if (axes.next()).is_some_and(|&(len, step)| len > 1 && step != self.element as isize) {
            return None;
        }
        let mut outer = axes.filter(|&&(len, _)| len > 1);
        let Some(&(mut rows, pitch)) = outer.next() else {
            return Some(self.row_bytes());
        };
        for &(len, step) in outer {
            if pitch.checked_mul(rows as isize) != Some(step) {
                return None;
            }
            rows *= len;
        }
        (usize::try_from(pitch).ok()).filter(|&pitch| pitch >= self.row_bytes())
    }
}
