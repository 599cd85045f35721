//! A random call of `solve`, in a procedure that assembles its matrix from triplets.

use weft::{AnyArray, Argument, Kernels, Result};

use super::systems::{Layout, System};
use crate::differential::dice::Dice;

#[derive(Debug)]
pub struct Call {
    pub layout: Layout,
    pub method: &'static str,
    pub preconditioner: &'static str,
    pub has_tolerance: bool,
    /// The default limit makes a solve that fails slow.
    limits_iterations: bool,
    /// Statements that make the matrix `a`.
    assembly: &'static str,
    /// Whether the operator is a closure that applies the matrix.
    is_matrix_free: bool,
}

/// The positions of the arguments `values` and `b`.
pub const VALUES_AND_B: [usize; 2] = [2, 3];

const ASSEMBLIES: [&str; 3] = [
    "let a = sparse(rows, columns, values, [N, N]);",
    "let mut a = sparse(rows, columns, Block::ZERO, [N, N]); assemble(rows, columns, values, &mut a);",
    "let half = sparse(rows, columns, values * 0.5, [N, N]); let a = transpose(transpose(half * 3.0)) - half;",
];

impl Call {
    pub fn new(dice: &mut Dice, method: &'static str, is_wide: bool) -> Call {
        let is_matrix_free = method != "direct" && dice.one_in(5);
        let preconditioner = match method {
            "direct" => r#""none""#,
            _ if is_matrix_free => dice.pick(&[r#""none""#, "|r| r * 0.25"]),
            _ => dice.pick(&[r#""none""#, r#""jacobi""#, r#""multigrid""#]),
        };
        let block = dice.pick(&[1, 1, 2, 3]);
        // Multigrid solves a system of up to 150 unknowns on one level.
        let is_large = preconditioner.contains("multigrid") && !dice.one_in(3);
        let nodes = if is_large { 240 / block } else { dice.pick(&[1, 2, 3, 7, 12, 20]) };
        let layout =
            Layout { nodes, block, is_wide, has_guess: dice.one_in(2), unknowns_per_flag: dice.pick(&[0, 1, block]) };
        let has_tolerance = dice.one_in(2);
        let limits_iterations = is_large || !dice.one_in(6);
        Call {
            layout,
            method,
            preconditioner,
            has_tolerance,
            limits_iterations,
            assembly: dice.pick(&ASSEMBLIES),
            is_matrix_free,
        }
    }

    pub fn text(&self) -> String {
        let Layout { nodes, block, is_wide, has_guess, unknowns_per_flag } = self.layout;
        let Call { method, preconditioner, assembly, .. } = self;
        let real = if is_wide { "f64" } else { "f32" };
        let vector = |scalar: &str, len| if len == 1 { scalar.to_owned() } else { format!("Vector<{scalar}, {len}>") };
        let options = [
            ("guess", has_guess),
            ("fixed", unknowns_per_flag > 0),
            ("tolerance", self.has_tolerance),
            ("iterations", self.limits_iterations),
        ];
        let options = options.iter().filter(|(_, is_given)| *is_given).map(|(name, _)| format!(", {name} = {name}"));
        format!(
            r#"const N: i32 = {nodes};
            type Block = {matrix};
            type Node = {node};
            type Flags = {flags};
            type Real = {real};
            #[kernel]
            fn assemble(rows: &Array<i32>, columns: &Array<i32>, values: &Array<Block>, a: &mut Sparse<Block>) {{
                a[[rows[tid()], columns[tid()]]] += values[tid()];
            }}
            #[procedure]
            fn solved(
                rows: &Array<i32>, columns: &Array<i32>, values: &Array<Block>,
                b: &Array<Node>, guess: &Array<Node>, fixed: &Array<Flags>, tolerance: &Array<Real>,
            ) -> Array<Node> {{
                let tolerance = tolerance[0];
                let iterations = 150;
                {assembly}
                solve({operator}, b, method = "{method}", precondition = {preconditioner}{options})
            }}"#,
            matrix = if block == 1 { real.to_owned() } else { format!("Matrix<{real}, {block}, {block}>") },
            node = vector(real, block),
            flags = vector("bool", if unknowns_per_flag == 1 { block } else { 1 }),
            operator = if self.is_matrix_free { "|x| a * x" } else { "a" },
            options = options.collect::<String>(),
        )
    }

    /// An array of one of the procedure's types, with `len` elements.
    pub fn array(&self, kernels: &Kernels, ty: &str, len: usize, floats: &[f64]) -> Result<AnyArray> {
        let bytes: Vec<u8> = match self.layout.is_wide {
            true => floats.iter().flat_map(|float| float.to_ne_bytes()).collect(),
            false => floats.iter().flat_map(|&float| (float as f32).to_ne_bytes()).collect(),
        };
        AnyArray::from_bytes(&kernels.element_type(ty)?, [len], &bytes)
    }

    pub fn floats(&self, array: &AnyArray) -> Vec<f64> {
        let bytes = array.as_bytes().unwrap();
        match self.layout.is_wide {
            true => bytes.as_chunks().0.iter().map(|&float| f64::from_ne_bytes(float)).collect(),
            false => bytes.as_chunks().0.iter().map(|&float| f32::from_ne_bytes(float).into()).collect(),
        }
    }

    pub fn arguments(&self, kernels: &Kernels, system: &System, tolerance: f64) -> Result<Vec<AnyArray>> {
        let Layout { nodes, block, unknowns_per_flag, .. } = self.layout;
        let triplets = &system.triplets;
        let indices = |indices: Vec<i32>| weft::Array::from_slice(&indices).map(AnyArray::from);
        let values: Vec<_> = triplets.iter().flat_map(|triplet| triplet.block.clone()).collect();
        let flags = system.fixed.iter().step_by(if unknowns_per_flag == 1 { 1 } else { block });
        let flags: Vec<_> = flags.map(|&is_fixed| u8::from(is_fixed)).collect();
        Ok(vec![
            indices(triplets.iter().map(|triplet| triplet.row as i32).collect())?,
            indices(triplets.iter().map(|triplet| triplet.column as i32).collect())?,
            self.array(kernels, "Block", triplets.len(), &values)?,
            self.array(kernels, "Node", nodes, &system.b)?,
            self.array(kernels, "Node", nodes, &system.guess)?,
            AnyArray::from_bytes(&kernels.element_type("Flags")?, [nodes], &flags)?,
            self.array(kernels, "Real", 1, &[tolerance])?,
        ])
    }
}

pub fn borrowed(arrays: &[AnyArray]) -> Vec<Argument<'_>> {
    arrays.iter().map(Argument::from).collect()
}
