// Moves walkers to their leaves. A walker is one row in one tree. Many step together, so that their
// cache misses overlap.
#pragma once

#include <algorithm>

#include "base/bits.hpp"
#include "base/tuning.hpp"
#include "data/trees.hpp"

namespace bagwood {

// One step for each of at most 64 walkers. Returns a bit for each that was at a leaf already.
// With AVX2 the arithmetic of step() is done for four at a time, so the arrays must have valid
// walkers up to the next multiple of four. Narrower vectors are slower than none.
template <bool gaps, bool prefetch, class Real>
[[gnu::always_inline]] inline uint64_t step_all(const Node** nodes, const Real* const* rows,
                                                size_t count) {
  uint64_t arrived = 0;
#ifndef __AVX2__
  for (size_t i = count; i-- > 0;) {
    arrived = 2 * arrived + nodes[i]->is_leaf();
    nodes[i] = step<gaps>(nodes[i], rows[i]);
    if constexpr (prefetch) __builtin_prefetch(nodes[i]);
  }
#else
  typedef Real Real4 __attribute__((vector_size(4 * sizeof(Real))));
  for (size_t i = 0; i < count; i += 4) {
    const auto node = [=](size_t k) { return load<Double2>(nodes[i + k]); };
    const auto value = [=](size_t k) { return rows[i + k][nodes[i + k]->column()]; };
    const Double4 a = join(node(0), node(2)), b = join(node(1), node(3));
    const Double4 x = as_doubles(Real4{value(0), value(1), value(2), value(3)});
    const Bits4 link = (Bits4)odds(a, b), left = link & UINT32_MAX;  // `left` is below `test`
    Bits4 right = (Bits4)at_least(x, evens(a, b)) & link >> 32;
    if constexpr (gaps) {
      const Bits4 unseen = (Bits4)equal(x, splat(kUnseen)), known = (Bits4)equal(x, x);
      right = (right & ~unseen) | (link >> 33 & ~known) | (link >> 34 & unseen);
    }
    store(nodes + i, load<Bits4>(nodes + i) + (left + (right & 1)) * sizeof(Node));
    arrived |= uint64_t{bits_of((Mask4)(left == 0))} << i;
    if constexpr (prefetch)
      for (size_t k = i; k < i + 4; ++k) __builtin_prefetch(nodes[k]);
  }
#endif
  return count < kWord ? arrived & ((uint64_t{1} << count) - 1) : arrived;
}

inline constexpr size_t kCacheLine = 64;

// What walkers ask for before they need it.
struct Prefetch {
  bool nodes;        // the next one, at each step
  size_t row_lines;  // so many cache lines of the row, at the start
};

inline constexpr Node kIdle{};  // a leaf for the walkers that fill the last vector

// Up to 64 walkers that are on their way, out of a longer list.
template <class Real>
struct ActiveWalkers {
  alignas(Bits4) const Node* nodes[kWord];
  const Real* rows[kWord];
  uint32_t places[kWord];  // in the list
  size_t count = 0;
};

// For deep trees, in which some walkers have much further to go than others.
template <bool gaps, bool prefetch, class Real>
void descend_in_rounds(const Node** nodes, const Real** rows, size_t count, size_t row_lines) {
  size_t next = 0;
  const auto start = [&](ActiveWalkers<Real>& set, size_t k) {
    for (size_t line = 0; line < row_lines; ++line)
      __builtin_prefetch(rows[next] + line * kCacheLine / sizeof(Real));
    set.nodes[k] = nodes[next];
    set.rows[k] = rows[next];
    set.places[k] = next;
    ++next;
  };
  const auto fill = [&](ActiveWalkers<Real>& set) {
    while (set.count < kWord && next < count) start(set, set.count++);
    for (size_t k = set.count; k % 4; ++k) {
      set.nodes[k] = &kIdle;
      set.rows[k] = rows[0];
    }
  };
  // Those that have arrived give their places to others. If too few are waiting, the rest close up.
  const auto replace = [&](ActiveWalkers<Real>& set, uint64_t arrived) {
    if (next + std::popcount(arrived) <= count)
      return each_bit(arrived, 0, [&](size_t k) {
        nodes[set.places[k]] = set.nodes[k];
        start(set, k);
      });
    size_t kept = 0;
    for (size_t k = 0; k < set.count; ++k) {
      set.nodes[kept] = nodes[set.places[k]] = set.nodes[k];
      set.rows[kept] = set.rows[k];
      set.places[kept] = set.places[k];
      kept += ~arrived >> k & 1;
    }
    set.count = kept;
    fill(set);
  };

  // Sets take turns, so that one's nodes are fetched while the others step.
  ActiveWalkers<Real> sets[prefetch ? 2 : 1];
  for (auto& set : sets) fill(set);
  while (std::ranges::any_of(sets, &ActiveWalkers<Real>::count)) {
    for (uint32_t step = 1; step < tuning::kStepsPerRound; ++step)
      for (auto& set : sets) step_all<gaps, prefetch>(set.nodes, set.rows, set.count);
    for (auto& set : sets)
      if (set.count) replace(set, step_all<gaps, prefetch>(set.nodes, set.rows, set.count));
  }
}

// Moves each walker from its node to its leaf. The arrays must have room for three more walkers.
// No tree is deeper than `depth`.
template <bool gaps, class Real>
void descend(const Node** nodes, const Real** rows, size_t count, uint32_t depth,
             Prefetch prefetch) {
  if (count == 0) return;
  if (depth > tuning::kShallowDepth)
    return prefetch.nodes ? descend_in_rounds<gaps, true>(nodes, rows, count, prefetch.row_lines)
                          : descend_in_rounds<gaps, false>(nodes, rows, count, prefetch.row_lines);
  std::fill_n(nodes + count, 3, &kIdle);
  std::fill_n(rows + count, 3, rows[0]);
  for (size_t i = 0; i < count; i += kWord)
    for (uint32_t step = 0; step < depth; ++step)
      step_all<gaps, false>(nodes + i, rows + i, std::min(kWord, count - i));
}

}  // namespace bagwood
