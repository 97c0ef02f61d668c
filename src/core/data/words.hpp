// The loops over an array's words that NumPy is slow at. See docs/file-format.md.
#pragma once

#include <bit>
#include <span>
#include <stdexcept>

#include "base/buffer.hpp"
#include "base/threads.hpp"

namespace bagwood {

inline size_t word_slot(uint64_t word, int bits) {
  return (word ^ word >> 32) * 0x9E3779B97F4A7C15 >> (64 - bits);
}

// Keeps each distinct word at least once, but drops most repeats, which leaves little to sort.
inline Buffer<uint64_t> thin_repeats(std::span<const uint64_t> words, size_t threads,
                                     Progress& progress) {
  const size_t size = words.size() / threads + 1;
  const int bits = std::min(int(std::bit_width(size)), 17);
  std::vector<Buffer<uint64_t>> kept(threads);
  parallel_ranges(words.size(), size, threads, progress, [&](size_t begin, size_t end, size_t) {
    std::vector<uint64_t> latest(size_t{1} << bits, words[begin]);
    uint64_t *const first = kept[begin / size].resize(end - begin + 1), *at = first;
    *at++ = words[begin];
    for (const uint64_t word : words.subspan(begin, end - begin)) {
      *at = word;
      at += std::exchange(latest[word_slot(word, bits)], word) != word;
    }
    kept[begin / size].resize(at - first);
  });
  for (size_t part = 1; part < threads; ++part) kept[0].append(kept[part]);
  return std::move(kept[0]);
}

// Finds the places of words in a table that has them all.
class WordPlaces {
 public:
  explicit WordPlaces(std::span<const uint64_t> table)
      : table_(table), bits_(std::bit_width(3 * table.size() + 1)) {
    std::fill_n(places_.resize(size_t{1} << bits_), size_t{1} << bits_, kNone);
    for (size_t place = 0; place < table.size(); ++place) {
      size_t slot = word_slot(table[place], bits_);
      while (places_[slot] != kNone) slot = after(slot);
      places_[slot] = place;
    }
  }

  void find(std::span<const uint64_t> words, uint32_t* places) const {
    constexpr size_t kAhead = 16;
    for (size_t i = 0; i < words.size(); ++i) {
      if (i + kAhead < words.size())
        __builtin_prefetch(&places_[word_slot(words[i + kAhead], bits_)]);
      size_t slot = word_slot(words[i], bits_);
      while (places_[slot] != kNone && table_[places_[slot]] != words[i]) slot = after(slot);
      places[i] = places_[slot];
    }
  }

 private:
  static constexpr uint32_t kNone = -1;

  size_t after(size_t slot) const { return (slot + 1) & (places_.size() - 1); }

  std::span<const uint64_t> table_;
  int bits_;
  Buffer<uint32_t> places_;
};

// An array's numbers as a file has them: the lowest byte of each, then the next, and so on.
struct BytePlanes {
  const uint8_t* bytes;
  size_t n_planes, count;
  bool steps;                       // the numbers are differences, so all must be joined at once
  std::span<const uint64_t> table;  // if there is one, the numbers are places in it
  bool is_signed;                   // the words 0, 1, 2, 3 stand for 0, -1, 1, -2

  template <class Word>
  void join(size_t begin, size_t end, Word* out) const {
    constexpr size_t kTile = 512;  // words that are put together in the nearest cache
    uint64_t words[kTile], sum = 0;
    for (size_t first = begin; first < end; first += kTile) {
      const size_t size = std::min(kTile, end - first);
      std::fill_n(words, size, 0);
      for (size_t plane = 0; plane < n_planes; ++plane)
        for (size_t i = 0; i < size; ++i)
          words[i] |= uint64_t{bytes[plane * count + first + i]} << 8 * plane;
      if (steps)
        for (size_t i = 0; i < size; ++i) words[i] = sum += words[i];
      if (!table.empty())
        for (size_t i = 0; i < size; ++i) {
          if (words[i] >= table.size()) throw std::invalid_argument("a place is outside its table");
          words[i] = table[words[i]];
        }
      if (is_signed)
        for (size_t i = 0; i < size; ++i) words[i] = words[i] >> 1 ^ -(words[i] & 1);
      std::copy_n(words, size, out + first);
    }
  }
};

}  // namespace bagwood
