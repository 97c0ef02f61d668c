// Path-dependent SHAP values (Lundberg et al. 2020), in time linear in the trees' depth.
//
// A row follows its own value at a split on a known column, and otherwise spreads over both sides
// as the training weight did. Let each column j be known with chance t_j. A column's Shapley value
// is the derivative of the expected output by t_j, integrated from all t = 0 to all t = 1 (Owen
// 1972). The integrand is a polynomial, so a few points give the integral. At one point, a pass
// down the tree finds the chance of reaching each split, and the pass back up finds the expected
// output below it and every derivative. All terms are chances or means, so none can blow up.
#pragma once

#include "base/threads.hpp"
#include "data/matrix.hpp"
#include "data/trees.hpp"

namespace bagwood {

// Explains the sum of the trees, each times its weight. Sets the chosen outputs' entries in
// `values`, which has the shape (rows, columns, width).
void shap_values(const Trees& trees, const double* node_weights, const double* tree_weights,
                 const Matrix& matrix, std::span<const uint32_t> outputs, double* values,
                 size_t threads, Progress& progress);

// Adds to `width` sums what those trees predict when no column is known.
void add_base_values(const Trees& trees, const double* node_weights, const double* tree_weights,
                     double* sums);

}  // namespace bagwood
