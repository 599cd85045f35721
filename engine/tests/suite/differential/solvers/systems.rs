//! Random sparse systems, easy and hard.
//!
//! Every entry is a small integer times a power of two. So duplicates add up exactly in any order and in either float
//! type, and a singular matrix is exactly singular.

use super::dense::Dense;
use crate::differential::dice::Dice;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// A graph's Laplacian, with a positive shift.
    Definite,
    NegativeDefinite,
    /// With a skew-symmetric part added.
    Nonsymmetric,
    /// With shifts of either sign.
    Indefinite,
    /// With any entries, and many zeros on the diagonal.
    Unstructured,
    /// Without the shift, and with a right-hand side that has a solution.
    Consistent,
    /// Without the shift, and with any right-hand side.
    Singular,
    /// A definite or nonsymmetric one, whose rows and columns have very different scales.
    BadlyScaled,
    /// With one NaN or infinity.
    NotFinite,
}

pub const KINDS: [Kind; 9] = {
    use Kind::*;
    [Definite, NegativeDefinite, Nonsymmetric, Indefinite, Unstructured, Consistent, Singular, BadlyScaled, NotFinite]
};

/// What a procedure is compiled for, and so is the same for all the systems that it solves.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub nodes: usize,
    /// The unknowns at each node.
    pub block: usize,
    pub is_wide: bool,
    pub has_guess: bool,
    /// How many of a node's unknowns one flag fixes. 0 if there are no flags.
    pub unknowns_per_flag: usize,
}

impl Layout {
    /// Some join the same nodes.
    pub fn edges(&self, dice: &mut Dice) -> Vec<[usize; 2]> {
        let reach = dice.pick(&[2, 9, self.nodes]);
        let edge = |dice: &mut Dice| {
            let from = dice.below(self.nodes);
            [from, (from + 1 + dice.below(reach)) % self.nodes]
        };
        (0..2 * self.nodes).map(|_| edge(dice)).collect()
    }
}

pub struct Triplet {
    pub row: usize,
    pub column: usize,
    /// Column by column.
    pub block: Vec<f64>,
}

pub struct System {
    pub kind: Kind,
    pub triplets: Vec<Triplet>,
    pub b: Vec<f64>,
    pub guess: Vec<f64>,
    /// For each unknown.
    pub fixed: Vec<bool>,
    /// What the rows and the columns were multiplied by.
    pub scales: [Vec<f64>; 2],
}

fn integers(dice: &mut Dice, len: usize, limit: i32) -> Vec<f64> {
    (0..len).map(|_| dice.between(-limit, limit).into()).collect()
}

/// Symmetric, and diagonally dominant.
fn definite_block(dice: &mut Dice, size: usize) -> Vec<f64> {
    let random = integers(dice, size * size, 1);
    let entry = |k: usize| {
        let (row, column) = (k % size, k / size);
        if row == column { size as f64 + 1.0 + random[k] } else { random[row.min(column) * size + row.max(column)] }
    };
    (0..size * size).map(entry).collect()
}

fn triplets(dice: &mut Dice, kind: Kind, layout: &Layout, edges: &[[usize; 2]]) -> Vec<Triplet> {
    let size = layout.block;
    let is_skewed = kind == Kind::Nonsymmetric || matches!(kind, Kind::BadlyScaled | Kind::NotFinite) && dice.one_in(2);
    let mut triplets = Vec::new();
    for &[from, to] in edges {
        let weight = definite_block(dice, size);
        let skew = integers(dice, size * size, i32::from(is_skewed));
        for (row, column) in [(from, from), (to, to)] {
            triplets.push(Triplet { row, column, block: weight.clone() });
        }
        let forward = (0..size * size).map(|k| skew[k] - weight[k]).collect();
        let backward = (0..size * size).map(|k| -skew[k % size * size + k / size] - weight[k]).collect();
        triplets.push(Triplet { row: from, column: to, block: forward });
        triplets.push(Triplet { row: to, column: from, block: backward });
    }
    for node in 0..layout.nodes {
        let factor = match kind {
            Kind::Consistent | Kind::Singular => 0.0,
            Kind::Indefinite => dice.pick(&[1.0, -2.5, -9.5]),
            _ => 0.25,
        };
        let block = definite_block(dice, size).iter().map(|entry| entry * factor).collect();
        triplets.push(Triplet { row: node, column: node, block });
    }
    if kind == Kind::Unstructured {
        for triplet in &mut triplets {
            let limit = if triplet.row == triplet.column && !dice.one_in(4) { 0 } else { 9 };
            triplet.block = integers(dice, size * size, limit);
        }
    }
    triplets.sort_by_cached_key(|_| dice.bits());
    triplets
}

impl System {
    pub fn new(dice: &mut Dice, kind: Kind, layout: &Layout, edges: &[[usize; 2]]) -> System {
        let len = layout.nodes * layout.block;
        let flag_len = layout.unknowns_per_flag.max(1);
        let odds = dice.pick(&[2, 8, usize::MAX]);
        let flags: Vec<_> = (0..len / flag_len).map(|_| layout.unknowns_per_flag > 0 && dice.one_in(odds)).collect();
        let mut system = System {
            kind,
            triplets: triplets(dice, kind, layout, edges),
            b: Vec::new(),
            guess: integers(dice, len, if layout.has_guess { 4 } else { 0 }),
            fixed: (0..len).map(|unknown| flags[unknown / flag_len]).collect(),
            scales: [vec![1.0; len], vec![1.0; len]],
        };
        system.b = match dice.below(12) {
            0 => vec![0.0; len],
            _ if kind == Kind::Consistent => system.matrix(layout).times(&integers(dice, len, 4)),
            1 => (0..len).map(|unknown| f64::from(unknown == len / 2)).collect(),
            _ => integers(dice, len, 9),
        };
        system.scale(dice, layout);
        if kind == Kind::NotFinite {
            let numbers = if dice.one_in(2) { &mut system.b } else { &mut system.triplets[0].block };
            let spoilt = dice.below(numbers.len());
            numbers[spoilt] = dice.pick(&[f64::NAN, f64::INFINITY]);
        }
        system
    }

    /// Changes the units: of the whole system, and for a badly scaled one of each equation and unknown too.
    fn scale(&mut self, dice: &mut Dice, layout: &Layout) {
        let widest = if layout.is_wide { 120 } else { 25 };
        let overall = dice.pick(&[0, 0, widest]);
        let spread = if self.kind == Kind::BadlyScaled { dice.pick(&[3, 8, widest / 2]) } else { 0 };
        let mut power = |limit: i32| 2_f64.powi(dice.between(-limit, limit));
        let [rows, columns] = [(); 2].map(|()| self.b.iter().map(|_| power(spread)).collect::<Vec<_>>());
        let sign = if self.kind == Kind::NegativeDefinite { -1.0 } else { 1.0 };
        let factors = [sign * power(overall), power(overall)];
        let scales = if dice.one_in(2) { [&rows, &columns] } else { [&rows, &rows] };
        self.scales = [0, 1].map(|axis| scales[axis].iter().map(|scale| scale * factors[axis]).collect());

        let [rows, columns] = &self.scales;
        let size = layout.block;
        for Triplet { row, column, block } in &mut self.triplets {
            for (k, entry) in block.iter_mut().enumerate() {
                *entry *= rows[*row * size + k % size] * columns[*column * size + k / size];
            }
        }
        self.b.iter_mut().zip(rows).for_each(|(right, scale)| *right *= scale);
        self.guess.iter_mut().zip(columns).for_each(|(guess, scale)| *guess /= scale);
    }

    pub fn matrix(&self, layout: &Layout) -> Dense {
        let size = layout.block;
        let mut matrix = Dense::zeros(layout.nodes * size);
        for Triplet { row, column, block } in &self.triplets {
            for (k, entry) in block.iter().enumerate() {
                matrix.0[row * size + k % size][column * size + k / size] += entry;
            }
        }
        matrix
    }
}
