// A copy of one node's rows of ranks, side by side. In a large table they lie a page apart, and
// all the node's descendants would wait for each page's address to be translated.
#pragma once

#include "data/sample.hpp"

namespace bagwood {

class RankCache {
 public:
  explicit RankCache(const Sample& sample);

  bool suits(size_t rows) const { return 64 <= rows && rows <= most_rows_; }
  // Copies these rows, and gives them their numbers in the copy.
  void take(const Rows& rows);
  const Column* columns() const { return columns_.data(); }
  uint32_t table_row(uint32_t row) const { return table_rows_[row]; }

 private:
  const Sample& sample_;
  size_t most_rows_ = 0;
  std::vector<Column> columns_;
  std::vector<uint32_t> categories_;
  Buffer<uint8_t> ranks_;
  Buffer<uint32_t> table_rows_;
};

}  // namespace bagwood
