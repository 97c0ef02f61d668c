// A copy of one node's rows of ranks, side by side. In a large table they lie a page apart, and
// every read by the node's descendants would miss the TLB.
#pragma once

#include "data/sample.hpp"

namespace bagwood {

class RankCache {
 public:
  explicit RankCache(const Sample& sample) : sample_(sample) {
    // Not in tuning.hpp: a cached node never becomes a SubtreeJob, so these can change the draws.
    constexpr size_t kCacheBytes = 1 << 20, kBytesPerDraw = 24;
    const Table& table = sample.table;
    const Settings& settings = sample.settings;
    // The copy pays where the table is large, and the search reads a fair part of each row.
    const bool pays = table.columns[0].stride == table.row_bytes &&
                      table.row_bytes * table.matrix.rows >= 2 * kCacheBytes &&
                      table.row_bytes <= kBytesPerDraw * settings.max_features;
    // Random cuts, and further outputs, are read by the table's own row numbers.
    if (pays && !settings.random_cuts && sample.targets.outputs == 1 &&
        settings.method != Method::scan)
      most_rows_ = std::min(kCacheBytes / table.row_bytes, table.matrix.rows / 16);
  }

  bool suits(size_t rows) const { return 64 <= rows && rows <= most_rows_; }

  // Copies these rows, and gives them their numbers in the copy.
  void take(const Rows& rows) {
    constexpr size_t kAhead = 16, kStride = sizeof(Int4);
    static_assert(kStride <= Column::kPadding);
    const Table& table = sample_.table;
    const size_t n = rows.size, width = table.row_bytes;
    const uint8_t* source = table.columns[0].ranks;
    if (columns_.empty()) {
      ranks_.resize(most_rows_ * width + Column::kPadding);
      columns_ = table.columns;
      for (uint32_t j = 0; j < columns_.size(); ++j) {
        columns_[j].ranks = ranks_.data() + (columns_[j].ranks - source);
        columns_[j].codes = nullptr;
        if (table.n_levels[j]) categories_.push_back(j);
      }
    }
    uint32_t* numbers = rows.numbers;
    uint8_t* to = ranks_.data();
    for (size_t i = 0; i < n; ++i, to += width) {
      const uint8_t *from = source + numbers[i] * width,
                    *later = source + numbers[std::min(i + kAhead, n - 1)] * width;
      for (size_t b = 0; b < width; b += 64) __builtin_prefetch(later + b);
      __builtin_prefetch(later + width - 1);
      for (size_t b = 0; b < width; b += kStride) store(to + b, load<Int4>(from + b));
    }
    // Each tree has its own order of levels.
    for (uint32_t j : categories_)
      columns_[j].write([&, column = sample_.columns[j]](auto set) {
        for (size_t i = 0; i < n; ++i) set(i, column.rank(numbers[i]));
      });
    std::copy_n(numbers, n, table_rows_.resize(n));
    for (size_t i = 0; i < n; ++i) numbers[i] = i;
  }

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
