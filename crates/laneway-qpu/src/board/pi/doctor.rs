//! What a machine lacks for running QPU code, and how to fix that.

use std::path::Path;

use super::device::PiBoard;
use super::finding::Finding;
use super::machine::check_owner;

/// Checks the machine whose files are under `root`, which is `/` but for a copy of another's.
/// It runs no QPU code, and opens physical memory only once the mailbox has answered as a Pi's.
pub fn diagnose(root: &Path) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Err(lack) = PiBoard::open_in(root, &mut findings) {
        // An overlay is worth knowing of before the reboot that the first remedy may need.
        let is_pi = lack.subject != "board";
        let overlay = check_owner(root)
            .err()
            .filter(|_| is_pi && lack.subject != "owner");
        findings.extend([lack].into_iter().chain(overlay));
    }
    findings
}
