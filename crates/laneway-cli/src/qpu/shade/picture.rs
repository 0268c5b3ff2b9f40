//! PNG files, as rows of red, green, blue and alpha.

use std::io::{Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use laneway_qpu::emu::fragment::Frame;
use png::{BitDepth, ColorType, Decoder, DecodingError, Encoder, Transformations};

use crate::files::Files;

const SIGNATURE: &[u8] = b"\x89PNG\r\n\x1a\n";
/// Twice the largest frame at 16 bits a channel, with no compression.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub struct Picture {
    pub width: u32,
    pub height: u32,
    pub pixels: Vec<[u8; 4]>,
}

/// Reads a PNG of any colour type and depth, whose sides are at most `max_side`.
pub fn read(files: &mut Files, path: &Path, max_side: u32) -> Result<Picture> {
    let picture = contents(files, path).and_then(|bytes| decode(&bytes, max_side));
    picture.with_context(|| format!("cannot read {}", path.display()))
}

fn contents(files: &mut Files, path: &Path) -> Result<Vec<u8>> {
    let (mut file, mut bytes) = (files.open(path)?, Vec::new());
    ((&mut file).take(SIGNATURE.len() as u64)).read_to_end(&mut bytes)?;
    match bytes[..] {
        _ if bytes == SIGNATURE => {}
        [] => bail!("it is empty"),
        [0xff, 0xd8, ..] => bail!("it is a JPEG: save it as a PNG"),
        [_, b'P', b'N', b'G', ..] => bail!("its PNG signature is damaged: was it copied as text?"),
        _ => bail!("it is not a PNG"),
    }
    let length = file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)? as u64;
    ensure!(
        length < MAX_FILE_BYTES,
        "it is larger than {} MiB",
        MAX_FILE_BYTES >> 20
    );
    Ok(bytes)
}

fn decode(bytes: &[u8], max_side: u32) -> Result<Picture> {
    let explain = |error| match error {
        DecodingError::IoError(_) => anyhow!("the PNG is cut short"),
        error => anyhow!("the PNG is damaged: {error}"),
    };
    let mut decoder = Decoder::new(Cursor::new(bytes));
    decoder.set_transformations(Transformations::normalize_to_color8());
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    let (width, height) = decoder.read_header_info().map_err(explain)?.size();
    ensure!(
        width.max(height) <= max_side,
        "it is {width}x{height}, and the most is {max_side} pixels a side"
    );
    let mut reader = decoder.read_info().map_err(explain)?;
    let channels = reader.output_color_type().0.samples();
    let mut samples = vec![0; (width * height) as usize * channels];
    reader.next_frame(&mut samples).map_err(explain)?;
    let pixels = samples.chunks_exact(channels).map(|pixel| match *pixel {
        [grey] => [grey, grey, grey, 255],
        [grey, alpha] => [grey, grey, grey, alpha],
        [red, green, blue] => [red, green, blue, 255],
        _ => std::array::from_fn(|channel| pixel[channel]),
    });
    Ok(Picture {
        width,
        height,
        pixels: pixels.collect(),
    })
}

pub fn encode(frame: &Frame) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let mut encoder = Encoder::new(&mut bytes, frame.width(), frame.height());
    encoder.set_color(ColorType::Rgba);
    encoder.set_depth(BitDepth::Eight);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(frame.pixels().as_flattened())?;
    writer.finish()?;
    Ok(bytes)
}
