//! The parameters of the clock model, and their values for each Raspberry Pi.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::emu::Error;

macro_rules! parameters {
    ($($(#[doc = $doc:literal])+ $name:ident: $value:literal in $range:expr,)*) => {
        /// How fast a board's parts are. Times are in V3D clocks.
        ///
        /// ```
        /// use laneway_qpu::emu::timing::Model;
        ///
        /// let mut overclocked = Model::PI_3;
        /// overclocked.megahertz = 400;
        /// assert_eq!(overclocked.time(400).as_micros(), 1);
        /// ```
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[non_exhaustive]
        pub struct Model {
            $($(#[doc = $doc])+ pub $name: u32,)*
        }

        impl Model {
            /// A Raspberry Pi 2, which is the default.
            pub const PI_2: Self = Self { $($name: $value,)* };

            /// Every parameter's name and value.
            pub fn parameters(&self) -> impl Iterator<Item = (&'static str, u32)> + use<> {
                [$((stringify!($name), self.$name),)*].into_iter()
            }

            fn parameter(&mut self, name: &str) -> Option<(&mut u32, RangeInclusive<u32>)> {
                match name {
                    $(stringify!($name) => Some((&mut self.$name, $range)),)*
                    _ => None,
                }
            }
        }
    };
}

parameters! {
    /// The rate of the V3D clock.
    megahertz: 250 in 1..=10_000,
    /// 1 if the system's L2 cache serves every address, as hosts arrange where the ARM shares it.
    /// With 0, addresses in the uncached alias pass it by.
    shared_l2: 0 in 0..=1,
    /// From a lookup to its result, if the TMU's cache holds it.
    tmu_latency: 36 in 16..=1000,
    /// How long each miss holds up a TMU.
    tmu_miss: 13 in 0..=1000,
    /// What a miss in the uniform cache takes besides its read of V3D's L2 cache.
    uniform_miss: 85 in 0..=1000,
    /// What a read of V3D's L2 cache adds.
    l2_latency: 12 in 1..=1000,
    /// What leaving V3D adds, besides the time on the bus and in DRAM.
    bus_latency: 19 in 0..=1000,
    /// How long 64 bytes hold the bus out of V3D.
    bus_line: 5 in 0..=1000,
    /// How long 64 bytes hold the DRAM.
    dram_line: 8 in 0..=1000,
    /// How long opening another page holds the DRAM.
    dram_page: 6 in 0..=1000,
    /// From a VPM read setup to its first vector.
    vpm_latency: 20 in 0..=1000,
    /// How long one vector holds the VPM.
    vpm_vector: 10 in 0..=1000,
    /// What a DMA load takes besides its bursts.
    load_latency: 43 in 0..=1000,
    /// How long a burst holds the load engine, besides a clock for each 16 bytes.
    load_burst: 15 in 0..=1000,
    /// What a DMA store takes besides its bursts.
    store_latency: 21 in 0..=1000,
    /// How long a burst holds the store engine, besides a clock for each 16 bytes.
    store_burst: 10 in 0..=1000,
    /// How long one vector holds a slice's SFU.
    sfu_vector: 4 in 0..=1000,
    /// From the release of a semaphore or the mutex until another QPU can have it.
    lock_latency: 25 in 0..=1000,
    /// What the host takes to queue one program through V3D's registers.
    register_launch: 590 in 0..=100_000_000,
    /// What the host takes for one mailbox call that runs programs.
    mailbox_launch: 25_000 in 0..=100_000_000,
}

impl Model {
    /// A Raspberry Pi 1.
    pub const PI_1: Self = Self {
        shared_l2: 1,
        ..Self::PI_2
    };
    /// A Raspberry Pi Zero.
    pub const PI_ZERO: Self = Self {
        megahertz: 300,
        ..Self::PI_1
    };
    /// A Raspberry Pi 3.
    pub const PI_3: Self = Self {
        megahertz: 300,
        ..Self::PI_2
    };

    /// Sets one of the [`parameters`](Self::parameters) by its name.
    ///
    /// # Errors
    /// If there is no such parameter, or the value is out of its range.
    pub fn set(&mut self, name: &str, value: u32) -> Result<(), Error> {
        let names = self.parameters().map(|(name, _)| name);
        let (parameter, range) = self.parameter(name).ok_or_else(|| {
            let names = names.collect::<Vec<_>>().join(", ");
            Error::Invalid(format!("the model has no `{name}`; it has {names}"))
        })?;
        if !range.contains(&value) {
            let (least, most) = range.into_inner();
            return Err(Error::Invalid(format!(
                "`{name}` is from {least} to {most}, not {value}"
            )));
        }
        *parameter = value;
        Ok(())
    }

    /// How long so many clocks take.
    pub fn time(&self, clocks: u64) -> Duration {
        Duration::from_micros(clocks) / self.megahertz.max(1)
    }

    pub(crate) fn validate(mut self) -> Result<(), Error> {
        (self.parameters()).try_for_each(|(name, value)| self.set(name, value))
    }
}

impl Default for Model {
    fn default() -> Self {
        Self::PI_2
    }
}
