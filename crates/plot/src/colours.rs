//! The palette, and the colour ramps of spectrograms and heat maps.

use tiny_skia::Color;

/// The first six are Okabe and Ito's, which colour-blind readers can tell apart.
const PALETTE: [u32; 12] = [
    0xd55e00, 0x0072b2, 0x009e73, 0xcc79a7, 0xe69f00, 0x56b4e9, 0x6a3d9a, 0x8c564b, 0x8a9a00,
    0xe0115f, 0x00555a, 0x707070,
];

pub(crate) const GREYS: Ramp = Ramp([0xffffff, 0x969696, 0x000000]);
pub(crate) const BLUES: Ramp = Ramp([0xffffff, 0x62a8d6, 0x0a2d6b]);

/// Shades through three colours, from light to dark.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ramp([u32; 3]);

impl Ramp {
    pub fn shade(self, fraction: f64) -> Color {
        let position = 2.0 * fraction.clamp(0.0, 1.0);
        let stop = usize::from(position > 1.0);
        let ([_, from @ ..], [_, to @ ..]) =
            (self.0[stop].to_be_bytes(), self.0[stop + 1].to_be_bytes());
        let mix = |i: usize| {
            (f64::from(from[i])
                + (position - stop as f64) * (f64::from(to[i]) - f64::from(from[i])))
                as u8
        };
        Color::from_rgba8(mix(0), mix(1), mix(2), 255)
    }
}

pub(crate) fn grey(lightness: f32) -> Color {
    let level = (255.0 * lightness) as u8;
    Color::from_rgba8(level, level, level, 255)
}

pub(crate) fn faded(mut colour: Color, opacity: f32) -> Color {
    colour.apply_opacity(opacity);
    colour
}

pub(crate) fn numbered(number: usize) -> Color {
    let [_, red, green, blue] = PALETTE[number % PALETTE.len()].to_be_bytes();
    Color::from_rgba8(red, green, blue, 255)
}
