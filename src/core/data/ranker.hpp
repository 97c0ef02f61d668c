// Ranks one column after another, on one thread. The values 2.5, NaN, -1, 2.5 get ranks 2, 0, 1, 2.
#pragma once

#include <bit>
#include <cmath>
#include <span>

#include "base/sort.hpp"
#include "data/matrix.hpp"

namespace bagwood {

// Integers that sort as the values do, with 0 for a missing value.
inline constexpr uint64_t kSign = uint64_t{1} << 63;

inline uint64_t key_of(double value) {
  const uint64_t bits = std::bit_cast<uint64_t>(value), negative = static_cast<int64_t>(bits) >> 63;
  return std::isnan(value) ? 0 : kSign + (((bits & ~kSign) ^ negative) - negative);
}

inline uint64_t magnitude(uint64_t key) { return key >= kSign ? key - kSign : kSign - key; }

inline double value_of(uint64_t key) {
  return key ? std::bit_cast<double>(magnitude(key) | (~key & kSign)) : std::nan("");
}

class Ranker {
 public:
  using Keys = std::span<const uint64_t>;

  // Reads the first rows of some neighbouring columns of a dense matrix, for keys() to give.
  void read(const Matrix& matrix, size_t rows, size_t first_column, size_t end_column) {
    rows_ = rows;
    first_column_ = first_column;
    pitch_ = rows | 8;  // keeps the columns out of each other's cache sets
    const ptrdiff_t n = rows, count = end_column - first_column, pitch = pitch_;
    uint64_t* keys = keys_.resize(count * pitch);
    matrix.typed([=, down = matrix.row_step, across = matrix.column_step](auto* x) {
      x += static_cast<ptrdiff_t>(first_column) * across;
      for (ptrdiff_t row = 0; row < n; ++row) {
        __builtin_prefetch(x + std::min(row + 64, n - 1) * down);
        for (ptrdiff_t k = 0; k < count; ++k)
          keys[k * pitch + row] = key_of(x[row * down + k * across]);
      }
    });
  }

  Keys keys(size_t column) const { return {&keys_[(column - first_column_) * pitch_], rows_}; }

  void rank(Keys keys) {
    const size_t limit = std::min<size_t>(keys.size() / 8, 4096);
    if (limit < 256 || !rank_few(keys, limit)) rank_by_sorting(keys);
  }

  // Gives up if there are more than `limit` distinct values.
  // Most real columns have few distinct values. A hash table finds them, and only they are sorted.
  bool rank_few(Keys keys, size_t limit) {
    constexpr uint64_t kFree = 1;  // the key of no value
    const size_t bits = std::bit_width(std::min(limit, keys.size())) + 2, size = size_t{1} << bits;
    uint64_t* slots = slots_.resize(size);
    std::fill_n(slots, size, kFree);
    const auto find = [=](uint64_t key) {
      size_t slot = (key ^ key >> 32) * 0x9e3779b97f4a7c15 >> (64 - bits);
      while (slots[slot] != key && slots[slot] != kFree) [[unlikely]]
        slot = (slot + 1) & (size - 1);
      return slot;
    };
    distinct_.clear();
    sorted_ = false;
    uint32_t* slot_of_row = ranks.resize(keys.size());
    for (uint64_t key : keys) {
      const size_t slot = *slot_of_row++ = find(key);
      if (slots[slot] == key) [[likely]]
        continue;
      if (distinct_.size() == limit) return false;
      distinct_.push_back(slots[slot] = key);
    }
    std::ranges::sort(distinct_);
    uint32_t* rank_of_slot = slot_ranks_.resize(size);
    for (size_t r = 0; r < distinct_.size(); ++r) rank_of_slot[find(distinct_[r])] = r;
    for (uint32_t& rank : ranks) rank = rank_of_slot[rank];
    refuse_infinity();
    return true;
  }

  // Every level keeps a rank, whether or not it occurs.
  void rank_levels(Keys keys, uint32_t n_levels) {
    const bool has_missing = std::ranges::count(keys, 0) > 0;
    distinct_.clear();
    sorted_ = false;
    if (has_missing) distinct_.push_back(0);
    for (uint32_t level = 0; level < n_levels; ++level) distinct_.push_back(key_of(level));
    uint32_t* rank = ranks.resize(keys.size());
    for (uint64_t key : keys) {
      const double level = value_of(key);
      if (level < 0 || level >= n_levels) throw std::invalid_argument("level out of range");
      *rank++ = key ? static_cast<uint32_t>(level) + has_missing : 0;
    }
  }

  // The results.
  Buffer<uint32_t> ranks;  // by row
  size_t n_ranks() const { return sorted_ ? items_.size() : distinct_.size(); }
  double value(uint32_t rank) const {
    return value_of(sorted_ ? ranked_[items_[rank].row] : distinct_[rank]);
  }

  void count_rows(Buffer<uint32_t>& by_rank) const {
    uint32_t* counts = by_rank.resize(n_ranks());
    if (sorted_) {
      uint32_t before = UINT32_MAX;
      for (Item item : items_) *counts++ = item.key - std::exchange(before, item.key);
    } else {
      std::ranges::fill(by_rank, 0);
      for (uint32_t rank : ranks) ++counts[rank];
    }
  }

 private:
  // Sorts the rows by 32 bits of their keys, and says whether that is all their order. It often is,
  // once the unused range around zero and the low bits that no key uses are left out.
  bool sort_roughly(Keys keys) {
    uint64_t before_low = UINT64_MAX, high = 0, before_least = UINT64_MAX, used = 0;
    for (uint64_t key : keys) {  // taking 1 keeps missing values, and zeros, out of the minima
      before_low = std::min(before_low, key - 1);
      high = std::max(high, key);
      before_least = std::min(before_least, magnitude(key) - 1);
      used |= key;
    }
    const int unused = std::countr_zero(used | kSign);
    const uint64_t gap = before_least >> unused << unused;
    const auto closed = [gap](uint64_t key) { return key - gap * ((key > kSign) - (key < kSign)); };
    const uint64_t low = closed(before_low + 1), range = high ? closed(high) - low : 0;
    const int shift = std::max<int>(unused, std::bit_width(range) - 31);
    Item* items = items_.resize(keys.size());
    for (uint32_t row = 0; row < keys.size(); ++row)
      items[row] = {
          static_cast<uint32_t>(((closed(keys[row]) - low) >> shift) + 1) * (keys[row] != 0), row};
    sort_items(items_, 0, (range >> shift) + 1, spare_);
    return shift == unused;
  }

  void rank_by_sorting(Keys keys) {
    const size_t n = keys.size();
    const bool exact = sort_roughly(keys);
    Item* items = items_.data();
    const auto key = [=](Item item) { return keys[item.row]; };
    uint32_t* rank_of_row = ranks.resize(n);
    uint32_t rank = 0;
    for (size_t begin = 0, end; begin < n && !exact; begin = end) {
      for (end = begin + 1; end < n && items[end].key == items[begin].key;) ++end;
      const std::span run(items + begin, items + end);
      if (run.size() > 1 && !std::ranges::is_sorted(run, {}, key)) std::ranges::sort(run, {}, key);
    }
    for (uint32_t i = 0; i < n; ++i) {
      const Item item = items[i], next = i + 1 < n ? items[i + 1] : Item{~item.key, 0};
      __builtin_prefetch(rank_of_row + items[std::min<size_t>(i + 32, n - 1)].row);
      rank_of_row[item.row] = rank;
      items[rank] = {i, item.row};
      rank += exact ? item.key != next.key : item.key != next.key || key(item) != key(next);
    }
    items_.resize(rank);
    sorted_ = true;
    ranked_ = keys;
    refuse_infinity();
  }

  void refuse_infinity() const {
    const size_t last = n_ranks() - 1;
    for (size_t rank : {size_t{0}, std::min<size_t>(1, last), last})
      if (std::isinf(value(rank))) throw InfiniteValue();
  }

  // After sorting, items_ holds each rank's last place in the order, and one of its rows.
  bool sorted_ = false;
  Keys ranked_;
  Buffer<uint64_t> keys_, slots_, distinct_;
  size_t rows_ = 0, pitch_ = 0, first_column_ = 0;
  Buffer<uint32_t> slot_ranks_;
  Buffer<Item> items_, spare_;
};

}  // namespace bagwood
