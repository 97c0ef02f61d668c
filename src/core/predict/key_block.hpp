// Rows as 32-bit keys, which a packed tree compares with no regard for gaps or categories.
#pragma once

#include <cstring>

#include "base/bits.hpp"
#include "base/buffer.hpp"
#include "data/matrix.hpp"
#include "data/trees.hpp"
#include "predict/keys.hpp"

namespace bagwood {

// A gap (a missing value or an unseen level) has a key that goes left at every split, or right.
// So a column is stored once for each way to send its gaps, and a split reads the copy that agrees
// with its flags.
class KeyBlock {
 public:
  KeyBlock(const Trees& trees, const Matrix& matrix) : trees_(trees), matrix_(matrix) {}

  // No row has more keys.
  static size_t most_width(const Trees& trees) {
    return 4 * trees.n_levels.size() - 2 * std::ranges::count(trees.n_levels, 0);
  }

  // Refuses infinity.
  void load(size_t first, size_t count) {
    first_ = first;
    count_ = count;
    find_gaps();
    lay_out();
    keys_.resize(count * width_);
    levels_.resize(count * categories_.size());
    scale_ = 0;
    // A few rows mostly show whether the numbers are float32.
    load_keys(Float32Keys{}, std::min(count_, kPartRows));
    const bool seems_exact = exact_;
    if (seems_exact) load_keys(Float32Keys{}, count_);
    if (exact_) return;
    scale_ = decimal_scale();
    if (scale_ || !seems_exact) with_keys([&](auto key) { load_keys(key, count_); });
  }

  // Calls use() with this block's way to make keys.
  template <class Use>
  void with_keys(Use use) const {
    scale_ ? use(DecimalKeys{scale_}) : use(Float32Keys{});
  }

  // Prepares order_levels() for a tree.
  void choose_tree(size_t tree) {
    const int32_t* order = trees_.level_order + tree * trees_.total_levels;
    Copies* keys = level_keys_.resize(trees_.total_levels + 2 * categories_.size());
    for (uint32_t j : categories_) {
      const Copies alternate = {kLeft, kRight, kLeft, kRight},
                   halves = {kLeft, kLeft, kRight, kRight};
      const Copies unseen = columns_[j].gaps & kMissing ? halves : alternate;
      *keys++ = alternate;
      *keys++ = unseen;
      with_keys([&](auto key) {
        for (const int32_t* end = order + trees_.n_levels[j]; order < end; ++order)
          *keys++ = *order < 0 ? unseen : Copies{} + key.of(float(*order));
      });
    }
  }

  // Writes the tree's order of levels into some rows, a few at a time so that they stay in cache.
  void order_levels(size_t begin, size_t end) {
    for (size_t top = begin; top < end; top += kPartRows)
      for (uint32_t j : categories_) {
        const size_t size = std::min<size_t>(kPartRows, end - top);
        switch (columns_[j].gaps) {
          case 0:
            order_part<1>(j, top, size);
            break;
          case kMissing | kUnseen:
            order_part<4>(j, top, size);
            break;
          default:
            order_part<2>(j, top, size);
        }
      }
  }

  size_t width() const { return width_; }
  uint32_t* row(size_t i) const { return keys_.data() + i * width_; }
  // Which of a row's keys a split reads, by Node::test / 2: its column and its flags for gaps.
  const uint32_t* cell_of() const { return cell_of_.data(); }
  bool plain() const { return width_ == columns_.size(); }  // one key for each column
  bool exact() const { return exact_; }                     // every number is on the keys' grid

 private:
  using Copies = uint32_t __attribute__((vector_size(16)));
  static constexpr uint32_t kLeft = 1, kRight = UINT32_MAX;
  static constexpr uint32_t kMissing = Node::kMissingRight / 2, kUnseen = Node::kUnseenRight / 2;
  static constexpr ptrdiff_t kPartRows = 64;

  struct Column {
    uint32_t gaps = 0;
    uint32_t category = 0, first_level = 0;  // its places in categories_ and in level_keys_
  };

  // Calls use(column, first row, rows, values) for a few rows at a time, so that they stay in cache
  // however the matrix is stored.
  template <class Real, class Use>
  void each_part(const Real* x, ptrdiff_t rows, Use use) const {
    const ptrdiff_t columns = matrix_.columns, down = matrix_.row_step,
                    across = matrix_.column_step;
    for (ptrdiff_t top = 0; top < rows; top += kPartRows)
      for (ptrdiff_t j = 0; j < columns; ++j) {
        const Real* values = x + (first_ + top) * down + j * across;
        // The processor cannot follow as many streams as a frame has columns.
        for (ptrdiff_t i = kPartRows; down == 1 && i < std::min(2 * kPartRows, rows - top); i += 8)
          __builtin_prefetch(values + i, 0, 2);
        use(j, top, std::min(kPartRows, rows - top), values);
      }
  }

  void find_gaps() {
    columns_.assign(matrix_.columns, {});
    if (matrix_.row_major() && !trees_.total_levels && !matrix_.has_missing(first_, count_)) return;
    matrix_.typed([&](auto* x) {
      each_part(x, count_,
                [&, step = matrix_.row_step](size_t j, size_t, ptrdiff_t size, auto* values) {
                  double part[kPartRows];
                  for (ptrdiff_t i = 0; i < size; ++i) part[i] = values[i * step];
                  if (has_missing(part, size)) columns_[j].gaps |= kMissing;
                  if (const double n_levels = trees_.n_levels[j])
                    if (bits_where(0, size,
                                   [&](size_t i) { return (part[i] < 0) | (part[i] >= n_levels); }))
                      columns_[j].gaps |= kUnseen;
                });
    });
    const int32_t* order = trees_.level_order;
    for (size_t tree = 0; trees_.total_levels && tree < trees_.size(); ++tree)
      for (size_t j = 0; j < columns_.size(); order += trees_.n_levels[j++])
        if (std::any_of(order, order + trees_.n_levels[j], [](int32_t x) { return x < 0; }))
          columns_[j].gaps |= kUnseen;
  }

  void lay_out() {
    cell_of_.resize(4 * columns_.size());
    categories_.clear();
    width_ = 0;
    for (uint32_t j = 0, level = 0; j < columns_.size(); ++j) {
      const uint32_t gaps = columns_[j].gaps;
      for (uint32_t flags = 0; flags < 4; ++flags)
        cell_of_[4 * j + flags] = width_ + (flags & gaps) / (gaps == kUnseen ? kUnseen : 1);
      width_ = cell_of_[4 * j + 3] + 1;
      if (!trees_.n_levels[j]) continue;
      columns_[j].category = categories_.size();
      columns_[j].first_level = level + 2;
      level += trees_.n_levels[j] + 2;
      categories_.push_back(j);
    }
  }

  // The least scale that puts every number and every level's place on DecimalKeys' grid, or 0.
  double decimal_scale() const {
    double scale = 1, largest = std::max(std::ranges::max(trees_.n_levels), 1u);
    const auto fits = [&] { return largest * scale < DecimalKeys::kMost; };
    matrix_.typed([&](auto* x) {
      each_part(x, count_,
                [&, step = matrix_.row_step](size_t j, size_t, ptrdiff_t size, auto* values) {
                  if (trees_.n_levels[j] || !fits()) return;
                  double part[kPartRows];
                  for (ptrdiff_t i = 0; i < size; ++i) part[i] = values[i * step];
                  const auto off_grid = [&](size_t i) {
                    return (part[i] == part[i]) & !DecimalKeys{scale}.on_grid(part[i]);
                  };
                  for (ptrdiff_t i = 0; i < size; ++i)
                    if (std::abs(part[i]) > largest) [[unlikely]]
                      largest = std::abs(part[i]);
                  while (fits() && bits_where(0, size, off_grid)) scale *= 10;
                });
    });
    return fits() ? scale : 0;
  }

  template <class Keys>
  [[gnu::noinline]] void load_keys(Keys key, ptrdiff_t rows) {
    exact_ = true;
    matrix_.typed([&](auto* x) {
      if (plain() && categories_.empty() && matrix_.row_major() &&
          matrix_.row_step == ptrdiff_t(width_))
        return convert(key, x + first_ * width_, 1, rows * width_, row(0));
      each_part(x, rows, [&](auto... part) { load_part(key, part...); });
    });
  }

  template <class Keys, class Real>
  void convert(Keys key, const Real* values, ptrdiff_t step, ptrdiff_t size, uint32_t* keys) {
    uint32_t rounded = 0;
    for (ptrdiff_t i = 0; i < size; ++i) {
      const Real x = values[i * step];
      const uint32_t missing = -uint32_t(x != x);
      keys[i] = (key.of(x) & ~missing) | (kLeft & missing);
      rounded |= uint32_t(!key.on_grid(x)) & ~missing;
    }
    exact_ &= !rounded;
  }

  template <class Keys, class Real>
  void load_part(Keys key, size_t j, size_t top, ptrdiff_t size, const Real* values) {
    const Column column = columns_[j];
    const ptrdiff_t step = matrix_.row_step, width = width_;
    if (const double n_levels = trees_.n_levels[j]) {
      uint32_t* levels = &levels_[column.category * count_ + top];
      for (ptrdiff_t i = 0; i < size; ++i) {
        const double x = values[i * step];
        levels[i] = column.first_level + int32_t(x >= 0 && x < n_levels ? x : x == x ? -1 : -2);
      }
      return;
    }
    uint32_t part[kPartRows], *keys = row(top) + cell_of_[4 * j];
    convert(key, values, step, size, part);
    for (ptrdiff_t i = 0; i < size; ++i) keys[i * width] = part[i];
    for (ptrdiff_t i = 0; column.gaps && i < size; ++i)
      keys[i * width + 1] = part[i] == kLeft ? kRight : part[i];
  }

  template <size_t copies>
  void order_part(size_t j, size_t top, size_t size) {
    const uint32_t* levels = &levels_[columns_[j].category * count_ + top];
    const Copies* level_keys = level_keys_.data();
    uint32_t* keys = row(top) + cell_of_[4 * j];
    const size_t width = width_;
#pragma GCC unroll 8
    for (size_t i = 0; i < size; ++i, keys += width)
      std::memcpy(keys, level_keys + levels[i], copies * sizeof *keys);
  }

  const Trees& trees_;
  const Matrix& matrix_;
  ptrdiff_t first_ = 0, count_ = 0;
  size_t width_ = 0;
  bool exact_ = true;
  double scale_ = 0;  // of DecimalKeys, or 0 for Float32Keys
  std::vector<Column> columns_;
  std::vector<uint32_t> cell_of_, categories_;
  Buffer<uint32_t> keys_;
  Buffer<uint32_t> levels_;    // by category and row: a place in level_keys_
  Buffer<Copies> level_keys_;  // by category: for a missing value, an unseen level and each level
};

}  // namespace bagwood
