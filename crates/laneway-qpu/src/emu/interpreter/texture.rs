//! A texture lookup, from the writes that ask for it to the result in the TMU's FIFO.

use super::Core;
use crate::emu::machine::Event;
use crate::emu::machine::fifo::Fifo;
use crate::emu::math::Vector;
use crate::emu::texel::{Format, Texel};
use crate::emu::tmu::Request;
use crate::emu::tmu::config::Config;
use crate::emu::tmu::sampler::{Sampler, Tap};
use crate::emu::{Concern, Problem};
use crate::isa::LANES;

impl Core<'_> {
    /// Writes t, r or b, which are parameters 0 to 2.
    #[inline(never)]
    pub fn ask_texture(&mut self, tmu: u8, parameter: u8, value: &Vector) -> Result<(), Problem> {
        let tmu = usize::from(tmu);
        if self.qpu.requests[tmu].writes == 3 {
            return Err(Problem::Undefined(
                "a fourth texture parameter before the write to s",
            ));
        }
        let word = self.next_uniform();
        let request = &mut self.qpu.requests[tmu];
        request.parameters[usize::from(parameter)] = *value;
        request.words[usize::from(request.writes)] = word;
        request.writes += 1;
        Ok(())
    }

    /// Writes s.
    #[inline(never)]
    pub fn look_up_texture(&mut self, tmu: u8, s: &Vector) -> Result<(), Problem> {
        let index = usize::from(tmu);
        let mut request = std::mem::replace(&mut self.qpu.requests[index], Request::NONE);
        request.words[usize::from(request.writes)] = self.next_uniform();
        let config = Config::decode(request.words)?;
        let format = config.format;
        let loads = 1 + u32::from(format == Format::Rgba64);
        if self.qpu.lookups[index].len() + loads > Fifo::DEPTH {
            return Err(Problem::Undefined(
                "an rgba64 lookup with room in the FIFO for only one result",
            ));
        }
        if format.is_raster() {
            self.warn(Concern::RasterTexture(format));
        }
        if format.is_guessed() {
            self.warn(Concern::GuessedFormat(format));
        }

        let (texels, addresses) = self.sample(config, s, &request);
        for load in 0..loads as usize {
            let words = Vector::from_fn(|lane| {
                let texel = texels[lane].map(u32::from);
                match format.is_wide() {
                    true => texel[2 * load] | texel[2 * load + 1] << 16,
                    false => texel[0] | texel[1] << 8 | texel[2] << 16 | texel[3] << 24,
                }
            });
            self.qpu.lookups[index].push(&words);
            let addresses = &addresses;
            self.tell(Event::Lookup { tmu, addresses });
        }
        Ok(())
    }

    /// Each lane's sample, and the address of one of its texels.
    fn sample(
        &mut self,
        config: Config,
        s: &Vector,
        request: &Request,
    ) -> ([Texel; LANES], Vector) {
        let [t, r, bias] = &request.parameters;
        let points: [_; LANES] = std::array::from_fn(|lane| [s.0[lane], t.0[lane]].map(finite));
        let border = r.0[0].to_le_bytes().map(u16::from);
        let sampler = Sampler::new(config);
        let mut addresses = Vector::splat(config.base);
        let mut shares = Vec::with_capacity(8);
        let texels = std::array::from_fn(|lane| {
            let detail = sampler.detail(&points[lane & !3..]) + finite(bias.0[lane]);
            shares.clear();
            sampler.taps(points[lane], detail, |Tap { place, weight }| {
                let texel = place.map_or(border, |(address, bit)| {
                    addresses.0[lane] = address;
                    self.texel(config.format, address, bit)
                });
                shares.push((texel, weight));
            });
            sampler.blend(&shares)
        });
        (texels, addresses)
    }

    fn texel(&mut self, format: Format, address: u32, bit: u32) -> Texel {
        let mut word = u64::from(self.texture_word(address));
        if format.bits() > 32 {
            word |= u64::from(self.texture_word(address.wrapping_add(4))) << 32;
        }
        format.decode(word, bit)
    }
}

/// A float as a coordinate. Infinity and NaN, which a QPU does not tell apart, are just far away.
fn finite(bits: u32) -> f64 {
    let magnitude = (bits << 1 >> 1).min(f32::MAX.to_bits());
    f32::from_bits(bits >> 31 << 31 | magnitude).into()
}
