//! Compiles the simulated chip outside the crate, where it can reach only the public device API.

use laneway::{Block, CoreType, KernelError, bytemuck, device, ndarray};

#[path = "../src/chip/mod.rs"]
#[allow(
    dead_code,
    unused_imports,
    reason = "the crate's own tests cover all of it"
)]
mod chip;

#[test]
fn the_chip_conforms_when_it_is_built_on_the_public_api_alone() {
    let runtime = laneway::Runtime::builder().device(chip::Chip::new(1));
    device::conformance::check(&runtime.build().unwrap(), CoreType::Vector, None).unwrap();
}
