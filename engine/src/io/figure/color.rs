//! Colours that suit a background.

/// Red, green and blue in sRGB.
pub(crate) type Rgb = [u8; 3];

/// Whether a colour is light, judged by its BT.601 luma.
pub(super) fn is_light([red, green, blue]: Rgb) -> bool {
    0.299 * f64::from(red) + 0.587 * f64::from(green) + 0.114 * f64::from(blue) > 128.0
}

/// A text colour that is legible on that background.
pub(crate) fn ink(background: Rgb) -> Rgb {
    if is_light(background) { [24, 26, 30] } else { [226, 230, 236] }
}

/// Linear interpolation: a `share` of 0 returns `from`, and 1 returns `to`.
pub(super) fn mix(from: Rgb, to: Rgb, share: f64) -> Rgb {
    [0, 1, 2].map(|at| (f64::from(from[at]) * (1.0 - share) + f64::from(to[at]) * share).round() as u8)
}
