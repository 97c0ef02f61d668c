// Numbers distinct texts in the order in which they first appear.
#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "base/simd.hpp"

namespace bagwood {

class TextCodes {
 public:
  // Memory may be read beyond the text, up to `limit`.
  uint32_t code_of(std::string_view text, const char* limit) {
    const Head head = head_of(text, limit);
    const uint64_t hash = hash_of(head, text);
    for (size_t i = hash;; ++i) {
      uint32_t& slot = slots_[i & (slots_.size() - 1)];
      if (slot == kEmpty) return add(slot, {head, text.size(), hash}, text);
      const Entry& entry = entries_[slot];
      uint64_t difference = entry.size ^ text.size();
      for (size_t k = 0; k < head.size(); ++k) difference |= entry.head[k] ^ head[k];
      if (!difference && (text.size() <= sizeof head || texts[slot] == text)) return slot;
    }
  }

  std::vector<std::string> texts;  // by code

 private:
  // A text's first bytes, and then zeros. Most texts are thus hashed and compared with no branch
  // that depends on their length.
  using Head = std::array<uint64_t, 4>;
  struct Entry {
    Head head;
    uint64_t size, hash;
  };
  static constexpr uint32_t kEmpty = UINT32_MAX;

  static Head head_of(std::string_view text, const char* limit) {
    static constexpr uint64_t kOnesThenZeros[8] = {~0ull, ~0ull, ~0ull, ~0ull};
    const size_t size = std::min(text.size(), sizeof(Head));
    const char* mask = reinterpret_cast<const char*>(kOnesThenZeros) + sizeof(Head) - size;
    char padded[sizeof(Head)];
    const char* bytes = text.data();
    if (limit - bytes < ptrdiff_t{sizeof(Head)}) [[unlikely]] {
      std::fill(std::copy_n(bytes, size, padded), std::end(padded), 0);
      bytes = padded;
    }
    Head head;
    for (size_t k = 0; k < head.size(); ++k)
      head[k] = load<uint64_t>(bytes + 8 * k) & load<uint64_t>(mask + 8 * k);
    return head;
  }

  static uint64_t hash_of(const Head& head, std::string_view text) {
    const auto mix = [](uint64_t a, uint64_t b) {
      const auto product = __uint128_t{a ^ 0x9e3779b97f4a7c15} * (b ^ 0xbf58476d1ce4e5b9);
      return uint64_t(product) ^ uint64_t(product >> 64);
    };
    if (text.size() > sizeof head) return std::hash<std::string_view>{}(text);
    return mix(mix(head[0], head[1]), mix(head[2], head[3]));
  }

  [[gnu::noinline]] uint32_t add(uint32_t& slot, const Entry& entry, std::string_view text) {
    const uint32_t code = slot = entries_.size();
    entries_.push_back(entry);
    texts.emplace_back(text);
    if (4 * entries_.size() > slots_.size()) {
      slots_.assign(4 * slots_.size(), kEmpty);
      for (uint32_t k = 0; k <= code; ++k) {
        size_t i = entries_[k].hash;
        while (slots_[i &= slots_.size() - 1] != kEmpty) ++i;
        slots_[i] = k;
      }
    }
    return code;
  }

  std::vector<uint32_t> slots_ = std::vector(1024, kEmpty);  // codes, by hash
  std::vector<Entry> entries_;                               // by code
};

}  // namespace bagwood
