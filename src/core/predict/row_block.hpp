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

  RowBlock(const Trees& trees, const Matrix& matrix);

  // Several trees can be walked at once only if each has its own copy of the rows' levels.
  void load(size_t first, size_t count, size_t copies = 1);
  // Readies some rows of one copy for a tree, and says whether they have gaps.
  bool order_levels(size_t tree, size_t begin, size_t end, size_t copy = 0);
  ptrdiff_t row_step() const { return matrix_.columns; }
  double* row(size_t i, size_t copy = 0) const {
    return cells_.data() + (copy % copies_ * count_ + i) * matrix_.columns;
  }

 private:
  struct Category {
    uint32_t column, start;
  };

  void load_dense();
  void scatter_sparse(bool erase);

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
