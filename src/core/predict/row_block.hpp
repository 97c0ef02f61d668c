// The rows that are sent down trees, a block at a time.
#pragma once

#include "base/buffer.hpp"
#include "data/matrix.hpp"
#include "data/trees.hpp"

namespace bagwood {

// A copy of some consecutive rows of any matrix, as step() reads them.
class RowBlock {
 public:
  using Real = double;

  RowBlock(const Trees& trees, const Matrix& matrix) : trees_(trees), matrix_(matrix) {
    for (uint32_t j = 0, start = 0; start < trees.total_levels; start += trees.n_levels[j++])
      if (trees.n_levels[j]) categories_.push_back({j, start});
  }

  // Several trees can be walked at once only if each has its own copy of the rows' levels.
  void load(size_t first, size_t count, size_t copies = 1) {
    const size_t size = count * matrix_.columns;
    if (matrix_.sparse()) scatter_sparse(true);
    const size_t zeroed = cells_.size();
    first_ = first, count_ = count, copies_ = copies;
    if (matrix_.sparse()) {
      if (size > zeroed) std::fill_n(cells_.extend(size - zeroed), size - zeroed, 0);
      scatter_sparse(false);
      any_missing_ = matrix_.has_missing(first, count);
      return;
    }
    cells_.resize(size * copies);
    load_dense();

    int32_t* level = levels_.resize(count * categories_.size());
    for (size_t i = 0; i < count && !categories_.empty(); ++i)
      for (const Category& category : categories_) {
        double& x = row(i)[category.column];
        const bool known = x >= 0 && x < trees_.n_levels[category.column];
        *level++ = known ? category.start + static_cast<int32_t>(x) : -1;
        if (!known && !std::isnan(x)) x = kUnseen, any_missing_ = true;
      }
    for (size_t copy = 1; copy < copies; ++copy) std::copy_n(row(0), size, row(0, copy));
  }

  // Writes a tree's order of levels into some rows of one copy. Says whether they have gaps:
  // missing values, or levels that the tree never saw.
  bool order_levels(size_t tree, size_t begin, size_t end, size_t copy = 0) {
    bool gaps = any_missing_;
    const int32_t* order = trees_.level_order + tree * trees_.total_levels;
    const size_t n_categories = categories_.size(), columns = matrix_.columns;
    for (size_t c = 0; c < n_categories; ++c) {
      double* cell = row(begin, copy) + categories_[c].column;
      for (size_t i = begin; i < end; ++i, cell += columns) {
        const int32_t level = levels_[i * n_categories + c];
        if (level < 0) continue;
        gaps |= order[level] < 0;
        *cell = order[level] < 0 ? kUnseen : order[level];
      }
    }
    return gaps;
  }

  ptrdiff_t row_step() const { return matrix_.columns; }
  double* row(size_t i, size_t copy = 0) const {
    return cells_.data() + (copy % copies_ * count_ + i) * matrix_.columns;
  }

 private:
  struct Category {
    uint32_t column, start;
  };

  void load_dense() {
    const ptrdiff_t n = count_, d = matrix_.columns;
    const ptrdiff_t down = matrix_.row_step, across = matrix_.column_step;
    double* cells = cells_.data();
    matrix_.typed([&](auto* x) {
      x += static_cast<ptrdiff_t>(first_) * down;
      if (across == 1 && down == d) {
        std::copy_n(x, n * d, cells);
      } else {  // a few rows at a time, so that both layouts stay in cache
        for (ptrdiff_t top = 0; top < n; top += 32)
          for (ptrdiff_t j = 0, end = std::min(top + 32, n); j < d; ++j)
            for (ptrdiff_t i = top; i < end; ++i) cells[i * d + j] = x[i * down + j * across];
      }
    });
    any_missing_ = has_missing(cells, n * d);
  }

  void scatter_sparse(bool erase) {
    for (size_t i = 0; i < count_; ++i)
      for (int64_t e = matrix_.row_start[first_ + i]; e < matrix_.row_start[first_ + i + 1]; ++e)
        row(i)[matrix_.column_of[e]] = erase ? 0 : matrix_.entry(e);
  }

  const Trees& trees_;
  const Matrix& matrix_;
  std::vector<Category> categories_;
  size_t first_ = 0, count_ = 0, copies_ = 1;
  bool any_missing_ = false;
  Buffer<double> cells_;
  Buffer<int32_t> levels_;  // by row and category: index in a tree's order, or -1 for a gap
};

// The same without the copy, for a matrix of numbers that is stored row by row.
template <class Number>
class BorrowedBlock {
 public:
  using Real = Number;

  BorrowedBlock(const Trees&, const Matrix& matrix) : matrix_(matrix) {}

  void load(size_t first, size_t count, size_t) {
    first_ = first;
    any_missing_ = matrix_.has_missing(first, count);
  }
  bool order_levels(size_t, size_t, size_t, size_t) const { return any_missing_; }
  ptrdiff_t row_step() const { return matrix_.row_step; }
  const Real* row(size_t i, size_t) const {
    return static_cast<const Real*>(matrix_.values) + ptrdiff_t(first_ + i) * row_step();
  }

 private:
  const Matrix& matrix_;
  size_t first_ = 0;
  bool any_missing_ = false;
};

}  // namespace bagwood
