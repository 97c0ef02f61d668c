// Compresses bytes by how common each value is, with asymmetric numeral systems (Duda, 2013).
// Trees have common values but few repeated phrases. This is part of the file format.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <span>
#include <stdexcept>
#include <vector>

#include "base/simd.hpp"

namespace bagwood {

inline void require_sound(bool condition, const char* fault = "a block cannot be unpacked") {
  if (!condition) [[unlikely]]
    throw std::invalid_argument(fault);
}

class ByteCoder {
 public:
  static constexpr size_t kMost = 1 << 14;  // bytes in one call

  explicit ByteCoder(size_t most) : stream_(2 * most + kHeadRoom) {}

  // The one value of equal bytes; or the code; or else the bytes themselves, if that is no shorter.
  // The result lasts until the next call.
  std::span<const uint8_t> encode(std::span<const uint8_t> bytes) {
    const size_t n = bytes.size();
    const auto counts = count(bytes);
    const size_t commonest = std::ranges::max(counts);
    if (commonest == n) return bytes.first(1);
    if (commonest * 160 <= n) return bytes;  // all are about equally common

    uint8_t roots[256];
    size_t n_values = 0;
    for (size_t value = 0; value < 256; ++value) {
      roots[value] = std::ceil(std::sqrt(counts[value] * (255. * 255 / kMost)));
      if (counts[value]) n_values = value + 1;
    }
    share_slots({roots, n_values});

    // The last byte is coded first, so that the decoder reads forwards.
    uint8_t *const end = stream_.data() + stream_.size(), *at = end;
    std::array<uint32_t, kStates> states;
    states.fill(kLeastState);
    const auto put = [&](uint32_t& state, uint8_t value) {
      const uint32_t slots = slots_[value], full = state >> (32 - kSlotBits) >= slots;
      store(at - 2, uint16_t(state));
      at -= 2 * full;
      state >>= 16 * full;
      state = (state / slots << kSlotBits) + state % slots + first_slot_[value];
    };
    size_t i = n;
    for (; i % kStates; --i) put(states[(i - 1) % kStates], bytes[i - 1]);
    for (; i; i -= kStates)
      for (size_t k = kStates; k-- > 0;) put(states[k], bytes[i - kStates + k]);
    store(at -= sizeof states, states);
    std::copy_n(roots, n_values, at -= n_values);
    *--at = n_values - 1;
    return size_t(end - at) < n ? std::span<const uint8_t>(at, end) : bytes;
  }

  // Any code either fills the bytes or throws.
  void decode(std::span<const uint8_t> code, std::span<uint8_t> bytes) {
    const size_t n = bytes.size();
    require_sound(!code.empty() && code.size() <= n);
    if (code.size() == 1) return void(std::ranges::fill(bytes, code[0]));
    if (code.size() == n) return void(std::ranges::copy(code, bytes.begin()));

    const size_t n_values = code[0] + 1;
    require_sound(code.size() >= 1 + n_values + 4 * kStates);
    share_slots(code.subspan(1, n_values));
    uint32_t owners[kSlots];  // for each slot: its value's slots, its place among them, the value
    for (uint32_t value = 0; value < n_values; ++value)
      for (uint32_t k = 0, slots = slots_[value], first = first_slot_[value]; k < slots; ++k)
        owners[first + k] = (slots - 1) << 20 | k << 8 | value;

    // The copy has room for all that a false code could read, so the loop needs no check.
    const uint8_t* end = std::copy(code.begin() + 1 + n_values, code.end(), stream_.data());
    auto states = load<std::array<uint32_t, kStates>>(stream_.data());
    const uint8_t* at = stream_.data() + sizeof states;
    const auto take = [&](uint32_t& state) {
      const uint32_t owner = owners[state % kSlots];
      state = ((owner >> 20) + 1) * (state >> kSlotBits) + (owner >> 8) % kSlots;
      const uint32_t low = state < kLeastState;
      state = state << 16 * low | (load<uint16_t>(at) & -low);
      at += 2 * low;
      return uint8_t(owner);
    };
    size_t i = 0;
    for (; i + kStates <= n; i += kStates)
      for (size_t k = 0; k < kStates; ++k) bytes[i + k] = take(states[k]);
    for (; i < n; ++i) bytes[i] = take(states[i % kStates]);
    require_sound(at == end);
  }

 private:
  static constexpr uint32_t kSlotBits = 12, kSlots = 1 << kSlotBits, kLeastState = 1 << 16;
  static constexpr size_t kStates = 8;  // take turns, so that no step waits for the one before
  static constexpr size_t kHeadRoom = 1 + 256 + 4 * kStates;

  static std::array<uint32_t, 256> count(std::span<const uint8_t> bytes) {
    std::array<uint32_t, 256> counts[4] = {};  // or a run of one value would wait on one counter
    for (size_t i = 0; i < bytes.size(); ++i) ++counts[i % 4][bytes[i]];
    for (size_t value = 0; value < 256; ++value)
      counts[0][value] += counts[1][value] + counts[2][value] + counts[3][value];
    return counts[0];
  }

  // Each value that occurs gets one slot. The others are shared by the squares of the roots.
  void share_slots(std::span<const uint8_t> roots) {
    uint64_t total = 0, so_far = 0;
    uint32_t spare = kSlots, present = 0, first = 0;
    for (const uint32_t root : roots) {
      total += root * root;
      spare -= root > 0;
    }
    require_sound(total > 0);
    for (size_t value = 0; value < roots.size(); ++value) {
      so_far += roots[value] * roots[value];
      present += roots[value] > 0;
      const uint32_t end = present + so_far * spare / total;
      first_slot_[value] = first;
      slots_[value] = end - first;
      first = end;
    }
  }

  std::vector<uint8_t> stream_;
  uint32_t slots_[256], first_slot_[256];  // by value
};

}  // namespace bagwood
