// Sorts eight short lists at once, side by side in the lanes of a vector, by a sorting network.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "base/simd.hpp"

namespace bagwood {

// Batcher's merge exchange (Knuth, algorithm 5.2.2M) calls compare(i, j) in an order that sorts n
// things. Its last round alone merges the sorted evens with the sorted odds.
template <class Compare>
constexpr void merge_exchange(uint32_t n, uint32_t first_round, Compare compare) {
  const uint32_t half = std::bit_ceil(n) / 2;
  for (uint32_t p = std::min(half, first_round); p > 0; p /= 2)
    for (uint32_t q = half, r = 0, d = p; d > 0; d = q - p, q /= 2, r = p) {
      for (uint32_t i = 0; i + d < n; ++i)
        if ((i & p) == r) compare(i, i + d);
      if (q == p) break;
    }
}

struct Comparator {
  uint8_t low, high;
};

// Runs a network, unrolled at compile time so that its vectors stay in registers.
template <uint32_t n, uint32_t first_round, class From, class To>
void run_network(From from, To to) {
  static constexpr auto kNetwork = [] {
    std::pair<std::array<Comparator, 32>, size_t> network{};
    merge_exchange(n, first_round,
                   [&](uint8_t i, uint8_t j) { network.first[network.second++] = {i, j}; });
    return network;
  }();
  Int8 x[n];
#pragma GCC unroll 16
  for (uint32_t i = 0; i < n; ++i) x[i] = load<Int8>(from(i));
#pragma GCC unroll 32
  for (size_t k = 0; k < kNetwork.second; ++k) {
    const auto [i, j] = kNetwork.first[k];
    const Int8 low = min(x[i], x[j]);
    x[j] = max(x[i], x[j]);
    x[i] = low;
  }
#pragma GCC unroll 16
  for (uint32_t i = 0; i < n; ++i) store(to(i), x[i]);
}

// A network also sorts sorted blocks, if each comparison is a merge of two.
inline constexpr uint32_t kBlock = 8, kMaxNetworkRows = 128;
inline std::vector<Comparator> block_network(uint32_t blocks) {
  std::vector<Comparator> network;
  merge_exchange(blocks, blocks, [&](uint8_t i, uint8_t j) { network.push_back({i, j}); });
  return network;
}
// It is never freed, since threads may still be growing trees while the process exits.
inline const auto& kBlockNetworks = []() -> auto& {
  auto& networks = *new std::array<std::vector<Comparator>, kMaxNetworkRows / kBlock + 1>;
  for (uint32_t n = 2; n < networks.size(); ++n) networks[n] = block_network(n);
  return networks;
}();

// Sorts each lane of keys[0] to keys[n - 1]. There must be room to fill up the last block.
inline void sort_lanes(int32_t (*keys)[8], uint32_t n, const std::vector<Comparator>& network) {
  for (size_t i = 0; i < kBlock - 1; ++i) store(keys[n + i], Int8{} + INT32_MAX);
  const auto in_block = [keys](size_t block) {
    return [rows = keys + block * kBlock](uint32_t i) { return rows[i]; };
  };
  if (n <= 4) return run_network<4, 4>(in_block(0), in_block(0));
  const uint32_t blocks = (n + kBlock - 1) / kBlock;
  for (uint32_t b = 0; b < blocks; ++b) run_network<kBlock, kBlock>(in_block(b), in_block(b));
  for (const Comparator pair : network) {
    const auto low = in_block(pair.low), high = in_block(pair.high);
    run_network<2 * kBlock, 1>([=](uint32_t i) { return i % 2 ? high(i / 2) : low(i / 2); },
                               [=](uint32_t i) { return i < kBlock ? low(i) : high(i - kBlock); });
  }
}
inline void sort_lanes(int32_t (*keys)[8], uint32_t n) {
  sort_lanes(keys, n, kBlockNetworks[(n + kBlock - 1) / kBlock]);
}

}  // namespace bagwood
