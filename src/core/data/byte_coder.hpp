// Compresses bytes by how common each value is, with asymmetric numeral systems (Duda, 2013).
// Trees have common values but few repeated phrases. This is part of the file format.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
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
  static constexpr size_t kMost = 1 << 15;  // bytes in one call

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
    const size_t n_states = states_for(n);
    uint32_t states[kMostStates];
    std::fill_n(states, n_states, kLeastState);
    uint64_t inverses[256];  // exact enough to divide any state by a product
    for (size_t value = 0; value < n_values; ++value)
      inverses[value] = ((uint64_t{1} << 44) - 1) / std::max(slots_[value], 1u) + 1;
    for (size_t i = n; i-- > 0;) {
      const uint32_t value = bytes[i], slots = slots_[value];
      uint32_t state = states[i & (n_states - 1)];
      const uint32_t full = state >> (32 - kSlotBits) >= slots;
      store(at - 2, uint16_t(state));
      at -= 2 * full;
      state >>= 16 * full;
      const uint32_t quotient = state * inverses[value] >> 44;
      states[i & (n_states - 1)] = state + quotient * (kSlots - slots) + first_slot_[value];
    }
    std::memcpy(at -= 4 * n_states, states, 4 * n_states);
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

    const size_t n_values = code[0] + 1, n_states = states_for(n);
    require_sound(code.size() >= 1 + n_values + 4 * n_states);
    share_slots(code.subspan(1, n_values));
    uint32_t owners[kSlots];  // for each slot: its value's slots, its place among them, the value
    for (uint32_t value = 0; value < n_values; ++value)
      for (uint32_t k = 0, slots = slots_[value], first = first_slot_[value]; k < slots; ++k)
        owners[first + k] = (slots - 1) << 20 | k << 8 | value;

    // The copy has room for all that a false code could read, so the loop needs no check.
    const uint8_t* end = std::copy(code.begin() + 1 + n_values, code.end(), stream_.data());
    uint32_t states[kMostStates];
    std::memcpy(states, stream_.data(), 4 * n_states);
    const uint8_t* at = stream_.data() + 4 * n_states;
    size_t i = 0;
#ifdef __AVX2__
    if (n_states == kMostStates)
      for (; i + kMostStates <= n; i += kMostStates)
        for (size_t k = 0; k < kMostStates; k += 8)
          store(&bytes[i + k], take_eight(owners, states + k, at));
#endif
    for (; i < n; ++i) {
      uint32_t state = states[i & (n_states - 1)];
      const uint32_t owner = owners[state % kSlots];
      state = ((owner >> 20) + 1) * (state >> kSlotBits) + (owner >> 8) % kSlots;
      const uint32_t low = state < kLeastState;
      states[i & (n_states - 1)] = state << 16 * low | (load<uint16_t>(at) & -low);
      at += 2 * low;
      bytes[i] = owner;
    }
    require_sound(at == end);
  }

 private:
  static constexpr uint32_t kSlotBits = 12, kSlots = 1 << kSlotBits, kLeastState = 1 << 16;
  static constexpr size_t kMostStates = 32, kHeadRoom = 1 + 256 + 4 * kMostStates;

  // States take turns, so that no step waits for the one before. Each costs four bytes.
  static size_t states_for(size_t n) { return n < 8192 ? 4 : kMostStates; }

#ifdef __AVX2__
  // Eight steps of the loop in decode(), side by side.
  static uint64_t take_eight(const uint32_t* owners, uint32_t* states, const uint8_t*& at) {
    // For each set of lanes that read: how many of them come before each lane.
    static constexpr auto kTurns = [] {
      std::array<uint64_t, 256> turns{};
      for (uint32_t lanes = 0; lanes < 256; ++lanes)
        for (uint32_t k = 0; k < 8; ++k)
          turns[lanes] |= uint64_t(std::popcount(lanes % (1u << k))) << 8 * k;
      return turns;
    }();
    using Lanes [[gnu::vector_size(32)]] = uint32_t;
    Lanes state = load<Lanes>(states);
    const auto owner =
        Lanes(_mm256_i32gather_epi32((const int*)owners, __m256i(state % kSlots), 4));
    state = ((owner >> 20) + 1) * (state >> kSlotBits) + (owner >> 8) % kSlots;
    const auto low = state >> 16 == 0;
    const uint32_t lanes = _mm256_movemask_ps(__m256(low));
    const __m256i turns = _mm256_cvtepu8_epi32(_mm_cvtsi64_si128(kTurns[lanes]));
    const __m256i next = _mm256_cvtepu16_epi32(load<__m128i>(at));
    store(states, low ? state << 16 | Lanes(_mm256_permutevar8x32_epi32(next, turns)) : state);
    at += 2 * std::popcount(lanes);
    const auto values = Lanes(_mm256_shuffle_epi8(__m256i(owner), _mm256_set1_epi32(0x0C080400)));
    return values[0] | uint64_t{values[4]} << 32;
  }
#endif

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
