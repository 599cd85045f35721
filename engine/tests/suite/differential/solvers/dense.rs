//! Dense linear algebra in plain Rust, as the reference for sparse solves.

/// A square matrix, row by row.
#[derive(Clone)]
pub struct Dense(pub Vec<Vec<f64>>);

pub fn norm<'a>(numbers: impl IntoIterator<Item = &'a f64>) -> f64 {
    numbers.into_iter().fold(0.0, |norm, &number| norm.hypot(number))
}

impl Dense {
    pub fn zeros(size: usize) -> Dense {
        Dense(vec![vec![0.0; size]; size])
    }

    /// The rows and columns with these indices.
    pub fn restricted(&self, indices: &[usize]) -> Dense {
        Dense(indices.iter().map(|&row| indices.iter().map(|&column| self.0[row][column]).collect()).collect())
    }

    pub fn transpose(&self) -> Dense {
        Dense((0..self.0.len()).map(|column| self.0.iter().map(|row| row[column]).collect()).collect())
    }

    pub fn times(&self, x: &[f64]) -> Vec<f64> {
        self.residual(&vec![0.0; x.len()], x).iter().map(|negated| -negated).collect()
    }

    /// `b - a x`, as accurate as if it were computed with twice the digits.
    pub fn residual(&self, b: &[f64], x: &[f64]) -> Vec<f64> {
        let of_row = |(row, &right): (&Vec<f64>, &f64)| {
            let mut sum = right;
            let mut lost = 0.0;
            for (&entry, &x) in row.iter().zip(x).filter(|(entry, _)| **entry != 0.0) {
                let term = -entry * x;
                let next = sum + term;
                let added = next - sum;
                lost += (-entry).mul_add(x, -term) + (sum - (next - added)) + (term - added);
                sum = next;
            }
            sum + lost
        };
        self.0.iter().zip(b).map(of_row).collect()
    }

    /// `|b| + |a| |x|`, to which the rounding error of a residual is proportional.
    pub fn magnitudes(&self, b: &[f64], x: &[f64]) -> Vec<f64> {
        let terms = |row: &[f64]| row.iter().zip(x).map(|(entry, x)| (entry * x).abs()).sum::<f64>();
        self.0.iter().zip(b).map(|(row, right)| right.abs() + terms(row)).collect()
    }

    /// An upper bound on the spectral norm.
    pub fn norm(&self) -> f64 {
        let widest = |matrix: &Dense| {
            matrix.0.iter().map(|row| row.iter().map(|entry| entry.abs()).sum::<f64>()).fold(0.0, f64::max)
        };
        widest(self).sqrt() * widest(&self.transpose()).sqrt()
    }

    /// By Gauss-Jordan elimination with partial pivoting. `None` if a pivot is 0 or not finite.
    pub fn inverse(&self) -> Option<Dense> {
        let size = self.0.len();
        let mut rows = self.0.clone();
        for (k, row) in rows.iter_mut().enumerate() {
            row.extend((0..size).map(|column| f64::from(column == k)));
        }
        for k in 0..size {
            let best = (k..size).max_by(|&a, &b| rows[a][k].abs().total_cmp(&rows[b][k].abs()))?;
            rows.swap(k, best);
            let pivot = Some(rows[k][k]).filter(|pivot| pivot.is_normal())?;
            let scaled: Vec<_> = rows[k].iter().map(|entry| entry / pivot).collect();
            for row in &mut rows {
                let factor = row[k];
                row.iter_mut().zip(&scaled).for_each(|(entry, scaled)| *entry -= factor * scaled);
            }
            rows[k] = scaled;
        }
        Some(Dense(rows.iter().map(|row| row[size..].to_vec()).collect()))
    }
}
