#include "predict/row_block.hpp"

namespace bagwood {

RowBlock::RowBlock(const Trees& trees, const Matrix& matrix) : trees_(trees), matrix_(matrix) {
  for (uint32_t j = 0, start = 0; start < trees.total_levels; start += trees.n_levels[j++])
    if (trees.n_levels[j]) categories_.push_back({j, start});
}

void RowBlock::load(size_t first, size_t count, size_t copies) {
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

void RowBlock::load_dense() {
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

void RowBlock::scatter_sparse(bool erase) {
  for (size_t i = 0; i < count_; ++i)
    for (int64_t e = matrix_.row_start[first_ + i]; e < matrix_.row_start[first_ + i + 1]; ++e)
      row(i)[matrix_.column_of[e]] = erase ? 0 : matrix_.entry(e);
}

bool RowBlock::order_levels(size_t tree, size_t begin, size_t end, size_t copy) {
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

}  // namespace bagwood
