#include "ranker.hpp"

namespace bagwood {

void Ranker::read(const Matrix& matrix, size_t rows, size_t first_column, size_t end_column) {
  rows_ = rows, first_column_ = first_column;
  pitch_ = rows | 8;  // keeps the columns out of each other's cache sets
  const ptrdiff_t n = rows, count = end_column - first_column, pitch = pitch_;
  uint64_t* keys = keys_.resize(count * pitch);
  matrix.typed([=, down = matrix.row_step, across = matrix.column_step](auto* x) {
    x += static_cast<ptrdiff_t>(first_column) * across;
    for (ptrdiff_t row = 0; row < n; ++row) {
      __builtin_prefetch(x + std::min(row + 24, n - 1) * down);
      for (ptrdiff_t k = 0; k < count; ++k)
        keys[k * pitch + row] = key_of(x[row * down + k * across]);
    }
  });
}

void Ranker::rank(Keys keys) {
  const size_t limit = std::min<size_t>(keys.size() / 8, 4096);
  if (limit < 256 || !rank_few(keys, limit)) rank_by_sorting(keys);
}

// Most real columns have few distinct values. A hash table finds them, and only they are sorted.
bool Ranker::rank_few(Keys keys, size_t limit) {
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
  distinct.clear();
  uint32_t* slot_of_row = ranks.resize(keys.size());
  for (uint64_t key : keys) {
    const size_t slot = *slot_of_row++ = find(key);
    if (slots[slot] == key) [[likely]]
      continue;
    if (distinct.size() == limit) return false;
    distinct.push_back(slots[slot] = key);
  }
  std::ranges::sort(distinct);
  uint32_t* rank_of_slot = slot_ranks_.resize(size);
  for (size_t r = 0; r < distinct.size(); ++r) rank_of_slot[find(distinct[r])] = r;
  for (uint32_t& rank : ranks) rank = rank_of_slot[rank];
  refuse_infinity();
  return true;
}

// A radix sort on the leading 32 bits that vary leaves only short runs to compare in full.
void Ranker::rank_by_sorting(Keys keys) {
  const size_t n = keys.size();
  uint64_t low = UINT64_MAX, high = 0;
  for (uint64_t key : keys) low = std::min(low, key), high = std::max(high, key);
  const int shift = std::max<int>(std::bit_width(high - low), 32) - 32;
  Item* items = items_.resize(n);
  for (uint32_t row = 0; row < n; ++row)
    items[row] = {static_cast<uint32_t>((keys[row] - low) >> shift), row};
  sort_items(items_, 0, (high - low) >> shift, spare_);
  items = items_.data();

  const auto key = [=](Item item) { return keys[item.row]; };
  uint64_t* found = distinct.resize(n);
  uint32_t* rank_of_row = ranks.resize(n);
  for (size_t i = 0; i < n; ++i) found[i] = key(items[i]);
  for (size_t i = 1; i < n; ++i) {
    if (found[i - 1] <= found[i]) [[likely]]
      continue;
    size_t begin = i, end = i;
    while (begin > 0 && items[begin - 1].key == items[i].key) --begin;
    while (end < n && items[end].key == items[i].key) ++end;
    std::ranges::sort(items + begin, items + end, {}, key);
    std::transform(items + begin, items + end, found + begin, key);
  }
  uint32_t rank = 0;
  uint64_t previous = low;
  for (size_t i = 0; i < n; ++i) {
    rank += found[i] != previous;
    found[rank] = previous = found[i];
    rank_of_row[items[i].row] = rank;
  }
  distinct.resize(rank + 1);
  refuse_infinity();
}

void Ranker::rank_levels(Keys keys, uint32_t n_levels) {
  const bool has_missing = std::ranges::count(keys, 0) > 0;
  distinct.clear();
  if (has_missing) distinct.push_back(0);
  for (uint32_t level = 0; level < n_levels; ++level) distinct.push_back(key_of(level));
  uint32_t* rank = ranks.resize(keys.size());
  for (uint64_t key : keys) {
    const double level = value_of(key);
    if (level < 0 || level >= n_levels) throw std::invalid_argument("level out of range");
    *rank++ = key ? static_cast<uint32_t>(level) + has_missing : 0;
  }
}

void Ranker::refuse_infinity() const {
  const size_t last = distinct.size() - 1;
  for (size_t rank : {size_t{0}, std::min<size_t>(1, last), last})
    if (std::isinf(value_of(distinct[rank]))) throw InfiniteValue();
}

}  // namespace bagwood
