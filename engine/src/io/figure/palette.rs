//! Colour quantisation for GIF frames: the widest group of colours is split repeatedly until there are enough groups.

use glam::DVec3;

use super::color::Rgb;

const MAX_COLORS: usize = 256;

/// A colour as one number, and how many pixels have it.
type Shade = (u32, u32);

struct Group<'a> {
    shades: &'a mut [Shade],
    mean: DVec3,
    /// The squared error along each channel.
    error: DVec3,
}

/// Returns the palette, and each pixel's index into it. A picture with few enough colours keeps them exactly.
pub(super) fn quantise(pixels: &[Rgb]) -> (Vec<Rgb>, Vec<u8>) {
    let mut runs: Vec<Shade> = pixels.chunk_by(|a, b| a == b).map(|run| (number(run[0]), run.len() as u32)).collect();
    runs.sort_unstable_by_key(|run| run.0);
    let total = |runs: &[Shade]| (runs[0].0, runs.iter().map(|run| run.1).sum());
    let mut shades: Vec<Shade> = runs.chunk_by(|a, b| a.0 == b.0).map(total).collect();
    let mut groups = vec![Group::new(&mut shades)];
    while groups.len() < MAX_COLORS {
        let splittable = (0..groups.len()).filter(|&at| groups[at].shades.len() > 1);
        let error = |at: &usize| groups[*at].error.max_element();
        let Some(widest) = splittable.max_by(|a, b| error(a).total_cmp(&error(b))) else { break };
        let halves = groups.swap_remove(widest).split();
        groups.extend(halves);
    }
    let mut places = vec![0_u8; 1 << 24];
    for (place, group) in groups.iter().enumerate() {
        group.shades.iter().for_each(|shade| places[shade.0 as usize] = place as u8);
    }
    let palette = groups.iter().map(|group| group.mean.round().to_array().map(|part| part as u8));
    (palette.collect(), pixels.iter().map(|&pixel| places[number(pixel) as usize]).collect())
}

impl<'a> Group<'a> {
    fn new(shades: &'a mut [Shade]) -> Group<'a> {
        let weighted = || shades.iter().map(|&(color, count)| (channels(color), f64::from(count)));
        let count: f64 = weighted().map(|(_, count)| count).sum();
        let mean = weighted().map(|(color, count)| color * count).sum::<DVec3>() / count;
        let error = weighted().map(|(color, count)| (color - mean) * (color - mean) * count).sum();
        Group { shades, mean, error }
    }

    fn split(self) -> [Group<'a>; 2] {
        let channel = self.error.max_position();
        let is_high = |shade: &Shade| channels(shade.0)[channel] > self.mean[channel];
        self.shades.sort_unstable_by_key(is_high);
        let middle = self.shades.partition_point(|shade| !is_high(shade)).clamp(1, self.shades.len() - 1);
        let (low, high) = self.shades.split_at_mut(middle);
        [Group::new(low), Group::new(high)]
    }
}

fn number([red, green, blue]: Rgb) -> u32 {
    u32::from_le_bytes([red, green, blue, 0])
}

fn channels(number: u32) -> DVec3 {
    let [red, green, blue, _] = number.to_le_bytes().map(f64::from);
    DVec3::new(red, green, blue)
}
