// Path-dependent SHAP values (Lundberg et al. 2020), in time linear in the trees' depth.
//
// A row follows its own value at a split on a known column, and otherwise spreads over both sides
// as the training weight did. Let each column j be known with chance t_j. A column's Shapley value
// is the derivative of the expected output by t_j, integrated from all t = 0 to all t = 1 (Owen
// 1972). The integrand is a polynomial, so a few points give the integral. At one point, a pass
// down the tree finds the chance of reaching each split, and the pass back up finds the expected
// output below it and every derivative. All terms are chances or means, so none can blow up.
//
// The interaction of two columns is half the same integral of the derivative by both. Below a
// split, the expected output is proportional to one factor for each column above it, so a split's
// part of that derivative is its part of the first, times each factor's relative change.
#pragma once

#include <map>

#include "analysis/quadrature.hpp"
#include "analysis/shap_blocks.hpp"
#include "analysis/shap_tree.hpp"
#include "base/simd.hpp"

namespace bagwood {

// One pass of a tree serves this many rows, four to a vector, and this many points.
inline constexpr size_t kPassRows = 32, kVectors = kPassRows / 4, kPoints = 12;

// With more cells than this in a row, sums are kept in the result, and take no memory of their own.
inline constexpr size_t kMostCells = 1 << 18;

inline size_t vectors_for(size_t rows) { return (rows + 3) / 4; }

// What a pass keeps for each split on the way from the root.
struct PathLevel {
  const ShapSplit* split;
  // By point: the chance that the column is known, for a row that came here by its own value in
  // it; and the derivative of that chance, times the point's weight.
  double known[kPoints], rate[kPoints];
  Double4 follows[2][kVectors];  // by side: 1 where the row's own value in the column leads there
  Double4 shift[kVectors];       // what knowing the column adds to the chance of going left
  Double4 reach[kVectors][kPoints];
  Double4 expected[2][kVectors][kPoints];  // by side, where the output varies
  // For interactions. By point: 1 / the factor of the column of the edge that leads here, for a row
  // that follows that column. And whether a later split of the path tests this one's column.
  double inverse[kPoints];
  bool tested_again;
};

// Where a pass adds up its rows' values. A cell is a column, or a pair of them.
struct PassSums {
  Double4* vectors;  // by cell and vector; or null, to add to the result itself
  double* result;    // by row, cell and output
  size_t rows, cells, width;

  // Adds terms(v) to each vector of a cell.
  template <class Terms>
  void add(size_t cell, size_t n_vectors, Terms terms) const {
    if (vectors) [[likely]] {
      Double4* sums = vectors + cell * n_vectors;
      for (size_t v = 0; v < n_vectors; ++v) sums[v] += terms(v);
      return;
    }
    for (size_t v = 0; v < n_vectors; ++v) {
      const Double4 four = terms(v);
      for (size_t i = 4 * v; i < std::min(rows, 4 * v + 4); ++i) at(i, cell) += four[i % 4];
    }
  }

  void finish() const {
    for (size_t i = 0; vectors && i < rows; ++i)
      for (size_t cell = 0; cell < cells; ++cell)
        at(i, cell) = vectors[cell * vectors_for(rows) + i / 4][i % 4];
  }

  double& at(size_t row, size_t cell) const { return result[(row * cells + cell) * width]; }
};

class ShapPass {
 public:
  // For interactions, `pairs` is the number of columns. For values alone it is 0.
  explicit ShapPass(size_t pairs) : pairs_(pairs) {}

  // Adds weight x these points' part of the rows' values to `sums`. With interactions a cell is
  // two columns, the one nearer the root first; values are on the diagonal.
  void run(const ShapTree& pruned, std::span<const double* const> rows,
           std::span<const Point> points, double weight, const PassSums& sums, Progress& progress) {
    if (path_.size() < pruned.levels) path_.resize(pruned.levels);
    rows_ = rows;
    points_ = points;
    vectors_ = vectors_for(rows.size());
    size_t open = 0, entered = 0;
    for (const ShapSplit& split : pruned.splits) {
      while (open > split.depth()) leave(path_[--open], weight, sums);
      enter(path_[open++], split);
      if (pairs_) enter_pairs(path_[open - 1], split);
      if (++entered % 256 == 0) progress.check();
    }
    while (open) leave(path_[--open], weight, sums);
  }

 private:
  void enter(PathLevel& level, const ShapSplit& split) {
    level.split = &split;
    const size_t n_points = points_.size(), n_vectors = vectors_;
    for (size_t p = 0; p < n_points; ++p) {
      const auto [t, weight] = points_[p];
      const double inverse = 1 / (t + (1 - t) * split.cover);
      level.known[p] = t * inverse;
      level.rate[p] = weight * split.cover * inverse * inverse;
    }

    Double4 left[kVectors] = {};
    for (size_t i = 0; i < rows_.size(); ++i)
      left[i / 4][i % 4] = split.node + split.node->left + 1 - step<true>(split.node, rows_[i]);
    for (size_t v = 0; v < n_vectors; ++v) {
      const Edge edge = split.earlier;
      const Double4 followed = edge ? path_[edge.depth].follows[edge.side][v] : splat(1);
      level.follows[0][v] = followed * left[v];
      level.follows[1][v] = followed * (1 - left[v]);
      level.shift[v] = followed * (left[v] - split.left_share);
    }

    if (!split.parent) {
      for (size_t v = 0; v < n_vectors; ++v) std::fill_n(level.reach[v], n_points, splat(1));
      return;
    }
    const PathLevel& above = path_[split.parent.depth];
    const bool right = split.parent.side;
    const double share = right ? 1 - above.split->left_share : above.split->left_share;
    for (size_t v = 0; v < n_vectors; ++v) {
      const Double4 shift = right ? -above.shift[v] : above.shift[v];
      for (size_t p = 0; p < n_points; ++p)
        level.reach[v][p] = above.reach[v][p] * (share + above.known[p] * shift);
    }
  }

  void enter_pairs(PathLevel& level, const ShapSplit& split) {
    level.tested_again = false;
    if (split.earlier) path_[split.earlier.depth].tested_again = true;
    if (!split.parent) return;
    const ShapSplit& above = *path_[split.parent.depth].split;
    const double share = split.parent.side ? 1 - above.left_share : above.left_share;
    for (size_t p = 0; p < points_.size(); ++p)
      level.inverse[p] = 1 / (points_[p].at + (1 - points_[p].at) * above.cover * share);
  }

  // A factor f = (1 - t) cover + t follows has the relative change (follows / f - 1) / (1 - t).
  void leave_pairs(const PathLevel& level, double weight, const PassSums& sums) {
    const ShapSplit& split = *level.split;
    const size_t n_points = points_.size(), n_vectors = vectors_;
    Double4 terms[kPoints][kVectors], totals[kVectors] = {};
    for (size_t p = 0; p < n_points; ++p) {
      const double rate = weight * level.rate[p] / (1 - points_[p].at);
      for (size_t v = 0; v < n_vectors; ++v) {
        const auto expected = [&](size_t side) {
          return split.varies(side) ? level.expected[side][v][p] : splat(split.value[side]);
        };
        terms[p][v] = rate * level.shift[v] * level.reach[v][p] * (expected(0) - expected(1));
        totals[v] += terms[p][v];
      }
    }
    for (size_t depth = 0; depth < split.depth(); ++depth) {
      const PathLevel &above = path_[depth], &below = path_[depth + 1];
      if (above.tested_again) continue;
      const Double4* follows = above.follows[below.split->parent.side];
      sums.add(above.split->column * pairs_ + split.column, n_vectors, [&](size_t v) {
        Double4 integral = {};
        for (size_t p = 0; p < n_points; ++p) integral += below.inverse[p] * terms[p][v];
        return follows[v] * integral - totals[v];
      });
    }
    if (split.earlier) path_[split.earlier.depth].tested_again = false;
  }

  void leave(PathLevel& level, double weight, const PassSums& sums) {
    if (pairs_) leave_pairs(level, weight, sums);
    const ShapSplit& split = *level.split;
    // The root's expected output is of no use, and may as well replace its left side's.
    auto* expected = (split.parent ? path_[split.parent.depth] : level).expected[split.parent.side];
    const Double4 constant[2] = {splat(split.value[0]), splat(split.value[1])};
    const size_t strides[2] = {split.varies(0), split.varies(1)};
    const size_t n_points = points_.size(), n_vectors = vectors_;
    const double share = split.left_share;
    sums.add(split.column * (pairs_ + 1), n_vectors, [&](size_t v) {
      const Double4* left = strides[0] ? level.expected[0][v] : &constant[0];
      const Double4* right = strides[1] ? level.expected[1][v] : &constant[1];
      const Double4 shift = level.shift[v];
      Double4 integral = {};
      for (size_t p = 0; p < n_points; ++p, left += strides[0], right += strides[1]) {
        const Double4 difference = *left - *right;
        integral += level.rate[p] * level.reach[v][p] * difference;
        expected[v][p] = *right + (share + level.known[p] * shift) * difference;
      }
      return weight * shift * integral;
    });
  }

  size_t pairs_;
  std::vector<PathLevel> path_;
  std::span<const double* const> rows_;
  std::span<const Point> points_;
  size_t vectors_ = 0;
};

// Explains one output for a block of rows, on one thread.
class Explainer {
 public:
  Explainer(const TreeSum& model, const Matrix& matrix, bool pairs)
      : model_(model),
        pairs_(pairs),
        cells_(model.columns * (pairs ? model.columns : 1)),
        block_(model.trees, matrix),
        shap_tree_(model),
        pass_(pairs ? model.columns : 0) {}

  void explain(size_t first, size_t count, size_t output, double* values, Progress& progress) {
    rows_ = load_rows(block_, first, count);
    result_ = values + first * cells_ * model_.trees.width + output;
    if (cells_ <= kMostCells) sums_.assign(vectors_for(count) * cells_, Double4{});
    for (size_t tree = 0; tree < model_.trees.size(); ++tree) {
      if (model_.weights[tree] != 0) add_tree(tree, output, progress);
      progress.check();
    }
    for (size_t begin = 0; begin < count; begin += kPassRows) pass_sums(begin).finish();
    for (size_t i = 0; i < count && pairs_; ++i)
      share_pairs(result_ + i * cells_ * model_.trees.width);
  }

 private:
  void add_tree(size_t tree, size_t output, Progress& progress) {
    shap_tree_.prune(tree, output);
    block_.order_levels(tree, 0, rows_.size());
    const size_t n_points = points_for(shap_tree_.columns);
    std::vector<Point>& rule = rules_[n_points];
    if (rule.empty()) rule = gauss_legendre(n_points);
    for (size_t begin = 0; begin < rows_.size(); begin += kPassRows)
      for (size_t p = 0; p < n_points; p += kPoints) {
        const std::span points(&rule[p], std::min(kPoints, n_points - p));
        pass_.run(shap_tree_, pass_rows(begin), points, model_.weights[tree], pass_sums(begin),
                  progress);
      }
  }

  std::span<const double* const> pass_rows(size_t begin) const {
    return {&rows_[begin], std::min(kPassRows, rows_.size() - begin)};
  }

  PassSums pass_sums(size_t begin) {
    const size_t width = model_.trees.width;
    return {sums_.empty() ? nullptr : &sums_[begin / 4 * cells_], result_ + begin * cells_ * width,
            pass_rows(begin).size(), cells_, width};
  }

  // Shares each interaction between its two places, and takes it from the values on the diagonal.
  void share_pairs(double* row) const {
    const size_t columns = model_.columns, width = model_.trees.width;
    const auto at = [=](size_t j, size_t k) -> double& { return row[(j * columns + k) * width]; };
    for (size_t j = 0; j < columns; ++j) {
      for (size_t k = j + 1; k < columns; ++k) at(j, k) = at(k, j) = (at(j, k) + at(k, j)) / 2;
      double main_effect = at(j, j);
      for (size_t k = 0; k < columns; ++k)
        if (k != j) main_effect -= at(j, k);
      at(j, j) = main_effect;
    }
  }

  const TreeSum& model_;
  bool pairs_;
  size_t cells_;  // columns, or pairs of them
  RowBlock block_;
  ShapTree shap_tree_;
  ShapPass pass_;
  std::map<size_t, std::vector<Point>> rules_;
  std::vector<const double*> rows_;
  std::vector<Double4> sums_;  // by pass, cell and vector
  double* result_ = nullptr;
};

// Sets the chosen outputs' entries in `values`, which holds zeros in the shape (rows, columns,
// width), or with `pairs`, for interactions, (rows, columns, columns, width).
inline void shap_values(const TreeSum& model, const Matrix& matrix, bool pairs,
                        std::span<const uint32_t> outputs, double* values, size_t threads,
                        Progress& progress) {
  const size_t per_row = matrix.columns * (pairs ? model.columns : 1);
  explain_blocks(matrix, per_row, outputs, values, threads, progress,
                 [&] { return Explainer(model, matrix, pairs); });
}

// Adds to `width` sums what those trees predict when no column is known.
inline void add_base_values(const TreeSum& model, double* sums, size_t threads,
                            Progress& progress) {
  const Trees& trees = model.trees;
  // Each group of trees has sums of its own, so that no bit depends on the threads.
  const size_t groups = std::min<size_t>(trees.nodes.size() / 100'000 + 1, 16);
  std::vector<std::vector<double>> by_group(groups);
  parallel_for(groups, threads, progress, [&](size_t group, size_t) {
    NodeLists lists;
    std::vector<double> mean(trees.width), total(trees.width);
    for (size_t tree = group; tree < trees.size(); tree += groups) {
      lists.list(model, tree);
      std::ranges::fill(mean, 0);
      for (const size_t i : lists.leaves)
        trees.add_value(tree, trees.root(tree)[i], lists.weights[i] / lists.weights[0],
                        mean.data());
      for (size_t k = 0; k < trees.width; ++k) total[k] += model.weights[tree] * mean[k];
    }
    by_group[group] = total;
  });
  for (const std::vector<double>& total : by_group)
    for (size_t k = 0; k < trees.width; ++k) sums[k] += total[k];
}

}  // namespace bagwood
