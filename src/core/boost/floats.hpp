// Vectors of eight floats. A booster's search needs no more precision, and floats keep theirs over
// any range of targets and weights.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>

#include "base/simd.hpp"

namespace bagwood::boosting {

inline constexpr size_t kLanes = 8;
using Float8 = float __attribute__((vector_size(32)));
using Bits8 = uint32_t __attribute__((vector_size(32)));
using Short8 = int16_t __attribute__((vector_size(16)));

inline size_t padded(size_t count) { return (count + kLanes - 1) / kLanes * kLanes; }

inline Float8 all(float x) { return Float8{x, x, x, x, x, x, x, x}; }
inline Float8 only(Int8 mask, Float8 x) { return (Float8)(mask & (Int8)x); }
inline Float8 absolute(Float8 x) { return (Float8)((Int8)x & INT32_MAX); }
inline Int8 below(Float8 a, Float8 b) {
  return lanewise<Int8, Float4>(a, b, [](auto x, auto y) { return x < y; });
}

#ifdef __AVX2__  // the same results, by instructions that GCC does not find for itself
inline Float8 lesser(Float8 a, Float8 b) { return _mm256_min_ps(a, b); }
inline Float8 greater(Float8 a, Float8 b) { return _mm256_max_ps(a, b); }
inline Float8 root(Float8 x) { return _mm256_sqrt_ps(x); }
inline Int8 widened(Short8 x) { return (Int8)_mm256_cvtepi16_epi32((__m128i)x); }
inline uint32_t lanes_of(Int8 mask) { return _mm256_movemask_ps((Float8)mask); }
#else
inline Float8 lesser(Float8 a, Float8 b) { return lanewise<Float8, Float4>(a, b, kLesser); }
inline Float8 greater(Float8 a, Float8 b) { return lanewise<Float8, Float4>(a, b, kGreater); }
inline Float8 root(Float8 x) {
  for (size_t k = 0; k < kLanes; ++k) x[k] = std::sqrt(x[k]);
  return x;
}
inline Int8 widened(Short8 x) { return __builtin_convertvector(x, Int8); }
inline uint32_t lanes_of(Int8 mask) {
  uint32_t lanes = 0;
  for (size_t k = 0; k < kLanes; ++k) lanes |= mask[k] & 1 << k;
  return lanes;
}
#endif

template <class Operation>
float reduce(Float8 x, Operation operation) {
  const Float4 half = operation(Float4{x[0], x[1], x[2], x[3]}, Float4{x[4], x[5], x[6], x[7]});
  return operation(operation(half[0], half[2]), operation(half[1], half[3]));
}
inline float total(Float8 x) { return reduce(x, std::plus()); }
inline float highest(Float8 x) { return reduce(x, kGreater); }

// These two take arrays whose size is a whole number of vectors.
inline float product(const float* a, const float* b, size_t size) {
  Float8 sums{};
  for (size_t k = 0; k < size; k += kLanes) sums += load<Float8>(a + k) * load<Float8>(b + k);
  return total(sums);
}
inline void add_times(float* to, float factor, const float* from, size_t size) {
  for (size_t k = 0; k < size; k += kLanes)
    store(to + k, load<Float8>(to + k) + factor * load<Float8>(from + k));
}

// e^x for x < 88, as 2^k e^r with a small r. The C library's differs between machines in its last
// bit. It stops at e^-30, so that products of it stay clear of the slow, denormal numbers.
inline Float8 exp_of(Float8 x) {
  constexpr float kShift = 0x1.8p23f + 127;
  x = greater(x, all(-30));
  const Float8 shifted = x * 1.44269504f + kShift;  // k + 127 in the low bits
  const Float8 r = x - (shifted - kShift) * 0.693147181f, r2 = r * r;
  const Float8 high = (1.f / 2 + r * (1.f / 6)) + r2 * (1.f / 24 + r * (1.f / 120));
  return ((1 + r) + r2 * high) * (Float8)((Bits8)shifted << 23);
}

// A number from 0 to 1 for each of eight keys, by a hash that mixes all their bits.
inline Float8 uniforms(Bits8 keys) {
  keys = (keys ^ keys >> 16) * 0x7feb352d;
  keys = (keys ^ keys >> 15) * 0x846ca68b;
  return (Float8)(keys >> 9 | 0x3f800000) - 1;
}

}  // namespace bagwood::boosting
