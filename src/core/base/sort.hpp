// Sorting rows by an integer key, without the mispredicted branches of a comparison sort.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/buffer.hpp"
#include "base/simd.hpp"

namespace bagwood {

struct alignas(8) Item {
  uint32_t key, row;
};

// A stable sort of items whose keys lie in [low, high].
inline void sort_items(Buffer<Item>& items, uint32_t low, uint32_t high, Buffer<Item>& spare) {
  constexpr uint32_t kFew = 32, kMaxDigitBits = 11;
  const uint32_t n = items.size(), bits = std::bit_width(high - low);
  if (n < 2 || bits == 0) return;
  spare.resize(n);

  if (n <= kFew && bits <= 26) {  // an item's place is the number of smaller ones
    int32_t keys[kFew];
    std::fill_n(keys, kFew, INT32_MAX);
    for (uint32_t i = 0; i < n; ++i) keys[i] = (items[i].key - low) * kFew + i;
    for (uint32_t i = 0; i < n; ++i) {
      uint32_t place = 0;
      for (int32_t key : keys) place += key < keys[i];
      spare[place] = items[i];
    }
    return std::swap(items, spare);
  }

  const uint32_t widest = std::clamp<uint32_t>(std::bit_width(n), 6, kMaxDigitBits);
  const uint32_t passes = (bits + widest - 1) / widest;
  const uint32_t digit_bits = (bits + passes - 1) / passes, mask = (1u << digit_bits) - 1;
  uint32_t start[1 << kMaxDigitBits];
  for (uint32_t shift = 0; shift < bits; shift += digit_bits) {
    const auto digit = [=](Item item) { return (item.key - low) >> shift & mask; };
    std::fill_n(start, mask + 1, 0);
    for (Item item : items) ++start[digit(item)];
    for (uint32_t d = 0, total = 0; d <= mask; ++d) total += std::exchange(start[d], total);
    Item* to = spare.data();
    for (const Item& item : items) store(to + start[digit(item)]++, load<uint64_t>(&item));
    std::swap(items, spare);
  }
}

}  // namespace bagwood
