//! Solves large positive definite systems.

use nalgebra::DMatrix;

const BLOCK: usize = 128;

/// Solves `matrix × X = right`, reading only the matrix's lower triangle. Returns `None` if the
/// matrix is not positive definite.
///
/// It is a blocked Cholesky factorisation. Nearly all the work is then in matrix products, which
/// makes it many times faster than nalgebra's own factorisation.
pub(super) fn solve_positive_definite(
    mut matrix: DMatrix<f32>,
    mut right: DMatrix<f32>,
) -> Option<DMatrix<f32>> {
    let size = matrix.nrows();
    // For each block column of the factor: the inverse of its diagonal block, and what lies below.
    let mut factor = Vec::new();
    for first in (0..size).step_by(BLOCK) {
        let (width, next) = (BLOCK.min(size - first), size.min(first + BLOCK));
        let corner = matrix.view((first, first), (width, width)).into_owned();
        let lower = corner.cast::<f64>().cholesky()?.unpack();
        let inverse = lower.solve_lower_triangular(&DMatrix::identity(width, width))?;
        let inverse = inverse.cast::<f32>();
        let below = matrix.view((next, first), (size - next, width)) * inverse.transpose();
        for start in (next..size).step_by(BLOCK) {
            let (rows, columns) = (below.rows_range(start - next..), BLOCK.min(size - start));
            let mut rest = matrix.view_mut((start, start), (size - start, columns));
            rest.gemm(-1.0, &rows, &rows.rows(0, columns).transpose(), 1.0);
        }
        let solved = &inverse * right.rows(first, width);
        (right.rows_range_mut(next..)).gemm(-1.0, &below, &solved, 1.0);
        right.rows_mut(first, width).copy_from(&solved);
        factor.push((first..next, inverse, below));
    }
    for (rows, inverse, below) in factor.into_iter().rev() {
        let known = below.transpose() * right.rows_range(rows.end..);
        let solved = inverse.transpose() * (right.rows_range(rows.clone()) - known);
        right.rows_range_mut(rows).copy_from(&solved);
    }
    Some(right)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_solution_is_found_from_the_lower_triangle_and_an_indefinite_matrix_has_none() {
        let size = 2 * BLOCK + 3;
        let factor = DMatrix::from_fn(size, size, |row, column| {
            ((row * column + row) as f32).sin()
        });
        let matrix = &factor * factor.transpose() + 10.0 * DMatrix::<f32>::identity(size, size);
        let truth = DMatrix::from_fn(size, 2, |row, column| ((row + column) as f32).cos());
        let solution = solve_positive_definite(matrix.lower_triangle(), &matrix * &truth).unwrap();
        assert!((solution - &truth).amax() < 1e-3);
        assert_eq!(solve_positive_definite(-matrix, truth), None);
    }
}
