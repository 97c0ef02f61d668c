// Sends a block of wide, sparse rows down trees, a node at a time. Such trees can be thousands of
// levels deep, and at each level nearly every row has a zero. Those rows go on together, untouched.
#pragma once

#include "predict/walk.hpp"

namespace bagwood {

class SparseWalk {
 public:
  static constexpr size_t kMostRows = 1 << 15;

  // Other rows are sooner spread out as dense ones.
  static bool suits(const Matrix& matrix) {
    return matrix.sparse() && matrix.columns >= 1024 && matrix.rows >= 64;
  }

  SparseWalk(const Walk& walk, size_t first, size_t count);
  void run(Progress& progress);

 private:
  static constexpr uint32_t kNowhere = UINT32_MAX;

  struct Entry {
    double value;
    uint32_t row;  // in the block
  };
  // The rows that have reached a node: a range of rows_.
  struct NodeRows {
    const Node* node;
    uint32_t begin, end;
  };

  // Takes from the group those rows that do not go where a zero would, and returns them.
  NodeRows split(NodeRows& group);

  const Walk& walk_;
  size_t first_, count_;
  std::vector<Entry> entries_;        // column by column
  std::vector<size_t> column_start_;  // and the end
  std::vector<uint32_t> rows_;        // in the matrix
  std::vector<uint32_t> place_;       // in rows_, by row of the block
};

}  // namespace bagwood
