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
    first_ = first;
    count_ = count;
    copies_ = copies;
    if (matrix_.sparse()) {
      if (size > zeroed) std::fill_n(cells_.extend(size - zeroed), size - zeroed, 0);
      scatter_sparse(false);
      any_missing_ = matrix_.has_missing(first, count);
      return;
    }
    cells_.resize(size * copies);
    load_dense();

    if (!categories_.empty()) list_levels();
    for (size_t copy = 1; copy < copies; ++copy) std::copy_n(row(0), size, row(0, copy));
  }

  // Writes a tree's order of levels into some rows of one copy. Says whether they have gaps:
  // missing values, or levels that the tree never saw.
  bool order_levels(size_t tree, size_t begin, size_t end, size_t copy = 0) {
    bool gaps = any_missing_;
    if (categories_.empty()) return gaps;
    const int32_t* order = trees_.level_order + tree * trees_.total_levels;
    double* cells = row(0, copy);
    const Level* levels = levels_.data();
    for (const auto [cell, index] :
         std::span(levels + row_start_[begin], levels + row_start_[end])) {
      cells[cell] = order[index];
      if (order[index] < 0) [[unlikely]] {
        cells[cell] = kUnseen;
        gaps = true;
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
  // A cell that holds a level which training had, and that level's index in a tree's order.
  struct Level {
    uint32_t cell, index;
  };

  void list_levels() {
    Level* levels = levels_.resize(count_ * categories_.size());
    uint32_t* row_start = row_start_.resize(count_ + 1);
    uint32_t n = row_start[0] = 0;
    for (size_t i = 0; i < count_; row_start[++i] = n)
      for (const auto [column, start] : categories_) {
        const uint32_t cell = i * matrix_.columns + column;
        double& x = cells_[cell];
        if (x >= 0 && x < trees_.n_levels[column]) {
          levels[n++] = {cell, start + static_cast<uint32_t>(x)};
        } else if (!std::isnan(x)) {
          x = kUnseen;
          any_missing_ = true;
        }
      }
  }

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
  Buffer<Level> levels_;
  Buffer<uint32_t> row_start_;  // in levels_, and the end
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
