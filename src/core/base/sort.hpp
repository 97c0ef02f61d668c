// Sorting rows by an integer key, without the mispredicted branches of a comparison sort.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>

#include "base/buffer.hpp"
#include "base/simd.hpp"
#include "base/tuning.hpp"

namespace bagwood {

struct alignas(8) Item {
  uint32_t key, row;
};

inline constexpr uint32_t kMaxDigitBits = 11;

// Copies items in order of digit(item) < digits. Then ends[d] is where those of digit d end.
template <class Digit>
void distribute(std::span<const Item> items, Item* to, uint32_t digits, uint32_t* ends,
                Digit digit) {
  std::fill_n(ends, digits, 0);
  for (Item item : items) ++ends[digit(item)];
  for (uint32_t d = 0, total = 0; d < digits; ++d) total += std::exchange(ends[d], total);
  for (const Item& item : items) store(to + ends[digit(item)]++, load<uint64_t>(&item));
}

// Sorts by the low `bits` of key - low, and returns which of the two arrays holds the result.
inline Item* sort_by_bits(Item* items, Item* spare, uint32_t n, uint32_t low, uint32_t bits) {
  constexpr uint32_t kFew = 32;
  if (n < 2 || bits == 0) return items;

  if (n <= kFew && bits <= 26) {  // an item's place is the number of smaller ones
    int32_t keys[kFew];
    std::fill_n(keys, kFew, INT32_MAX);
    for (uint32_t i = 0; i < n; ++i) keys[i] = (items[i].key - low) * kFew + i;
    for (uint32_t i = 0; i < n; ++i) {
      uint32_t place = 0;
      for (int32_t key : keys) place += key < keys[i];
      spare[place] = items[i];
    }
    return spare;
  }

  uint32_t ends[1 << kMaxDigitBits];
  if (n > tuning::kCachedItems && bits > kMaxDigitBits) {
    // The highest digit goes first, and leaves parts that are sorted within the cache.
    const uint32_t rest = bits - kMaxDigitBits;
    distribute({items, n}, spare, 1 << kMaxDigitBits, ends,
               [=](Item item) { return (item.key - low) >> rest; });
    for (uint32_t d = 0, begin = 0; d < 1 << kMaxDigitBits; begin = ends[d++]) {
      const uint32_t size = ends[d] - begin;
      // The front of `items` is free now, and stays in cache.
      if (sort_by_bits(spare + begin, items, size, low + (d << rest), rest) == items)
        std::copy_n(items, size, spare + begin);
    }
    return spare;
  }

  const uint32_t widest = std::clamp<uint32_t>(std::bit_width(n), 6, kMaxDigitBits);
  const uint32_t passes = (bits + widest - 1) / widest;
  const uint32_t digit_bits = (bits + passes - 1) / passes, mask = (1u << digit_bits) - 1;
  for (uint32_t shift = 0; shift < bits; shift += digit_bits, std::swap(items, spare))
    distribute({items, n}, spare, mask + 1, ends,
               [=](Item item) { return (item.key - low) >> shift & mask; });
  return items;
}

// A stable sort of items whose keys lie in [low, high].
inline void sort_items(Buffer<Item>& items, uint32_t low, uint32_t high, Buffer<Item>& spare) {
  const uint32_t n = items.size();
  if (sort_by_bits(items.data(), spare.resize(n), n, low, std::bit_width(high - low)) !=
      items.data())
    std::swap(items, spare);
}

}  // namespace bagwood
