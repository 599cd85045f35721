//! Random numbers

/// Philox4x32-10 (Salmon and others, 2011). It gives the same integers on every device.
pub struct Rng {
    key: [u32; 2],
    counter: [u32; 4],
    /// The words of the last block that are still unused come first.
    words: [u32; 4],
    unused: u32,
}

impl Rng {
    /// The same as a `step` of 0.
    pub fn new<A: Integer, B: Integer>(seed: A, stream: B) -> Rng { Rng::new(seed, stream, 0) }

    /// Only the values matter, not their types. The key is the low and the high word of `seed`. The counter is the
    /// number of the block, the low word of `step`, and the low and the high word of `stream`, so a sequence repeats
    /// after 2³⁴ words. The high word of `step`, times 0x9e3779b9, is xored into the high word of the key.
    pub fn new<A: Integer, B: Integer, C: Integer>(seed: A, stream: B, step: C) -> Rng {
        Rng {
            key: [seed as u32, seed.high_word() ^ (step.high_word() * 0x9e37_79b9)],
            counter: [0, step as u32, stream as u32, stream.high_word()],
            words: [0; 4],
            unused: 0,
        }
    }

    /// The next word.
    pub fn u32(&mut self) -> u32 {
        if self.unused == 0 {
            self.words = self.block();
            self.counter[0] += 1;
            self.unused = 4;
        }
        // Shifting the words along keeps them in registers, where an index would not.
        let [word, a, b, c] = self.words;
        self.words = [a, b, c, 0];
        self.unused -= 1;
        word
    }

    /// Uniform in [0, 1), from the top 24 bits of one word.
    pub fn f32(&mut self) -> f32 { (self.u32() >> 8) as i32 as f32 * f32::power_of_two(-24) }

    /// Uniform in [0, 1), from the top 27 bits of one word and the top 26 of the next.
    pub fn f64(&mut self) -> f64 {
        let high = (self.u32() >> 5) as i32 as f64 * f64::power_of_two(-27);
        high + (self.u32() >> 6) as i32 as f64 * f64::power_of_two(-53)
    }

    /// Normal, with mean 0 and variance 1, from two words.
    pub fn normal(&mut self) -> f32 {
        // All 32 bits, so that the tails reach further.
        let radial = (self.u32() as f32 + 0.5) * f32::power_of_two(-32);
        radial.box_muller(self.f32())
    }

    /// Normal, with mean 0 and variance 1, from four words.
    pub fn normal_f64(&mut self) -> f64 {
        let radial = 1.0 - self.f64();
        radial.box_muller(self.f64())
    }

    fn block(self) -> [u32; 4] {
        let (m0, m1) = (0xd251_1f53u32, 0xcd9e_8d57u32);
        let (mut x, mut key) = (self.counter, self.key);
        for _ in 0..10 {
            x = [m1.mul_high(x[2]) ^ x[1] ^ key[0], m1 * x[2], m0.mul_high(x[0]) ^ x[3] ^ key[1], m0 * x[0]];
            key = [key[0] + 0x9e37_79b9, key[1] + 0xbb67_ae85];
        }
        x
    }
}

impl<T: Integer> T {
    /// Bits 32 to 63 of the value, without a 64-bit type unless it has one.
    fn high_word(self) -> u32 {
        if T::BITS == 64 { (self >> 32) as u32 } else if self < 0 { u32::MAX } else { 0 }
    }
}

impl<T: Float> T {
    /// A normal number from `self` in (0, 1] and `turns` in [0, 1).
    fn box_muller(self, turns: T) -> T {
        let quadrant = (turns * 4.0).round_ties_even();
        let (_, cos) = ((turns * 4.0 - quadrant) * (T::PI / 2.0)).sin_cos_in_quadrant(quadrant.low_bits());
        (-2.0 * self.log_of_normal()).sqrt() * cos
    }
}
