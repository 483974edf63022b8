//! Scaling images down to what a model accepts.

use std::io::Cursor;

use image::codecs::png::PngDecoder;
use image::{DynamicImage, ImageDecoder, ImageFormat, Limits, imageops};

use crate::Error;

pub const MAX_IMAGE_SIDE: u32 = 1600;
/// Enough for 8,000 pixels a side, while a small file that claims to be huge is refused.
const MAX_DECODED_BYTES: u64 = 256 << 20;

/// Models refuse an image past 5 MB in Base64, which a photograph as PNG can reach.
const MAX_BYTES: usize = 3_700_000;

/// Returns `png` untouched if it is small and no side passes `max_side`, else scaled down with its
/// aspect kept.
pub fn fit_png(png: Vec<u8>, max_side: u32) -> Result<Vec<u8>, Error> {
    let mut limits = Limits::default();
    limits.max_alloc = Some(MAX_DECODED_BYTES);
    let decoder = PngDecoder::with_limits(Cursor::new(&png), limits.clone())?;
    let (width, height) = decoder.dimensions();
    let longest = width.max(height);
    if longest <= max_side && png.len() <= MAX_BYTES {
        drop(decoder);
        return Ok(png);
    }
    limits.reserve(
        decoder
            .total_bytes()
            .max((u64::from(width) * u64::from(height)).saturating_mul(4)),
    )?;
    let pixels = DynamicImage::from_decoder(decoder)?.into_rgba8();
    let mut target = max_side.min(longest);
    loop {
        let scale =
            |side: u32| (u64::from(side) * u64::from(target) / u64::from(longest)).max(1) as u32;
        let mut scaled = Vec::new();
        imageops::thumbnail(&pixels, scale(width), scale(height))
            .write_to(&mut Cursor::new(&mut scaled), ImageFormat::Png)?;
        if scaled.len() <= MAX_BYTES {
            return Ok(scaled);
        }
        target = target * 3 / 4;
    }
}
