// Two rows' proximity is the number of trees in which they share a cell: a leaf, or the part of a
// leaf that belongs to one class. Nothing here holds a number for every pair of rows.
#pragma once

#include <cstdint>
#include <span>

#include "base/threads.hpp"

namespace bagwood {

class Cells {
 public:
  // `cell_of` gives, by row and tree, a number below `n_rows`. It is borrowed.
  Cells(const uint32_t* cell_of, size_t n_rows, size_t n_trees, size_t threads, Progress& progress);

  // By row, the k others with the highest proximity, and that proximity; -1 and 0 for any lacking.
  void find_nearest(size_t k, int64_t* rows, uint32_t* shared, size_t threads,
                    Progress& progress) const;
  // By row, the sum of its squared proximities to all rows, itself included.
  void sum_squares(double* sums, size_t threads, Progress& progress) const;

 private:
  using Rows = std::span<const uint32_t>;
  class SharedCounts;

  Rows rows_in(size_t tree, size_t cell) const {
    const uint32_t* start = &starts_[tree][cell];
    return {rows_[tree].data() + start[0], start[1] - start[0]};
  }
  const uint32_t* cells_of(size_t row) const { return cell_of_ + row * n_trees_; }
  void sum_squares_by_tree_pairs(double* sums, size_t threads, Progress& progress) const;

  const uint32_t* cell_of_;
  size_t n_rows_, n_trees_;
  std::vector<std::vector<uint32_t>> rows_, starts_;  // by tree: its rows, cell by cell
};

}  // namespace bagwood
