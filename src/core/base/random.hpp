// SplitMix64. Every random choice comes from a stream named by a pair of numbers.
#pragma once

#include <cstdint>

namespace bagwood {

class Random {
 public:
  // The pair is hashed, so neighbouring seeds share no streams.
  Random(uint64_t seed, uint64_t stream) : state_(mix(mix(seed + kStep) ^ stream)) {}

  uint64_t next() { return mix(state_ += kStep); }
  void skip(uint64_t draws) { state_ += draws * kStep; }
  uint32_t below(uint32_t n) { return (static_cast<unsigned __int128>(next()) * n) >> 64; }
  double uniform() { return static_cast<int64_t>(next() >> 11) * 0x1p-53; }

 private:
  static constexpr uint64_t kStep = 0x9e3779b97f4a7c15;

  static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
    x = (x ^ x >> 27) * 0x94d049bb133111eb;
    return x ^ x >> 31;
  }

  uint64_t state_;
};

}  // namespace bagwood
