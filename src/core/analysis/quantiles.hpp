// Quantile regression forests (Meinshausen, 2006). Each leaf keeps its bag's targets in order,
// and a row's distribution is the even mixture of its leaves'.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>

#include "base/buffer.hpp"
#include "base/threads.hpp"
#include "data/bags.hpp"

namespace bagwood {

// Where rows end in some trees, and where each node's targets lie in `ranks` and `shares`.
struct RowLeaves {
  size_t trees, rows;
  const int32_t* leaves;                // by tree and row; negative where the tree is masked
  const int64_t* node_start;            // by tree
  std::span<const int64_t> node_first;  // by node, and the end; ascending

  // The leaf's number among all nodes, or -1.
  int64_t node(size_t tree, size_t row) const {
    const int32_t leaf = leaves[tree * rows + row];
    if (leaf < 0) return -1;
    const uint64_t node = uint64_t(node_start[tree]) + leaf;
    if (node >= node_first.size() - 1) throw std::invalid_argument("a leaf is out of range");
    return node;
  }
};

// A stretch of one leaf's ascending ranks.
struct Run {
  uint32_t low, high;
  int64_t begin, end;
  double weight;
};

struct WeightedRank {
  uint32_t rank;
  uint32_t next;  // in its bin's list
  double weight;
};

// Quantiles still to be found, and the weight of the ranks that are known to lie below them all.
struct Wanted {
  std::span<const double> levels;
  int64_t* out;
  double below;
};

// Weighted selection without sorting. Long runs are halved by binary search, so that large leaves
// are never read through. Short ones are listed, and narrowed down by histograms of their ranks.
class QuantileSelector {
 public:
  QuantileSelector(const uint32_t* ranks, const double* shares) : ranks_(ranks), shares_(shares) {}

  void select(std::span<const Run> runs, std::span<const double> levels, int64_t* out) {
    total_ = runs.size();
    halve(runs, {levels, out, 0}, 0);
  }

 private:
  static constexpr size_t kShortRun = 32, kRankBits = 32, kBinBits = 7;
  static constexpr uint32_t kEnd = UINT32_MAX;

  // Takes from `wanted` the quantiles that lie in the next ranks, which have this weight.
  Wanted take(Wanted& wanted, double weight) const {
    const double below = std::exchange(wanted.below, wanted.below + weight);
    // The margin keeps rounding from deciding where a level falls exactly on a step.
    size_t n = 0;
    while (n < wanted.levels.size() && (wanted.levels[n] - 1e-12) * total_ <= wanted.below) ++n;
    const Wanted taken{wanted.levels.first(n), wanted.out, below};
    wanted.levels = wanted.levels.subspan(n);
    wanted.out += n;
    return taken;
  }

  void halve(std::span<const Run> runs, Wanted wanted, size_t depth) {
    if (wanted.levels.empty()) return;
    uint32_t low = UINT32_MAX, high = 0;
    size_t size = 0;
    for (const Run& run : runs) {
      low = std::min(low, run.low);
      high = std::max(high, run.high);
      size += run.low == run.high ? 1 : run.end - run.begin;
    }
    if (size <= kShortRun * runs.size() || low >= high || depth == kRankBits)
      return select_in_bins(list_ranks(runs, size), low, high, wanted, 0);

    Run *const lefts = runs_[depth].resize(2 * runs.size()), *const rights = lefts + runs.size();
    Run *left = lefts, *right = rights;
    const uint32_t pivot = low + (high - low) / 2;
    for (const Run& run : runs) {
      *left = *right = run;
      const bool starts_left = run.low <= pivot, ends_right = run.high > pivot;
      if (starts_left && ends_right) cut(pivot, *left, *right);
      left += starts_left;
      right += ends_right;
    }
    double weight = 0;
    for (const Run* run = lefts; run < left; ++run) weight += run->weight;
    halve({lefts, left}, take(wanted, weight), depth + 1);
    halve({rights, right}, wanted, depth + 1);
  }

  std::span<WeightedRank> list_ranks(std::span<const Run> runs, size_t size) {
    WeightedRank* item = items_[0].resize(size);
    for (const Run& run : runs) {
      if (run.low == run.high) {
        *item++ = {run.low, 0, run.weight};
        continue;
      }
      *item++ = {run.low, 0, run.weight - (shares_[run.end - 1] - shares_[run.begin])};
      for (int64_t i = run.begin + 1; i < run.end; ++i)
        *item++ = {ranks_[i], 0, shares_[i] - shares_[i - 1]};
    }
    return {items_[0].data(), size};
  }

  // The items' ranks run from `low` to `high`.
  void select_in_bins(std::span<WeightedRank> items, uint32_t low, uint32_t high, Wanted wanted,
                      size_t depth) {
    if (low >= high) return void(std::fill_n(wanted.out, wanted.levels.size(), low));
    const int bits = std::min<int>(std::bit_width(items.size()), kBinBits);
    const int shift = std::max<int>(int(std::bit_width(high - low)) - bits, 0);
    const uint32_t last = (high - low) >> shift;
    struct {
      double weight;
      uint32_t first;
    } bins[1 << kBinBits];
    for (uint32_t b = 0; b <= last; ++b) bins[b] = {0, kEnd};
    for (uint32_t i = 0; i < items.size(); ++i) {
      auto& bin = bins[std::min((items[i].rank - low) >> shift, last)];
      bin.weight += items[i].weight;
      items[i].next = std::exchange(bin.first, i);
    }

    WeightedRank* const kept = items_[depth + 1].resize(items.size());
    for (uint32_t b = 0; !wanted.levels.empty(); ++b) {
      const Wanted here = b < last ? take(wanted, bins[b].weight) : std::exchange(wanted, {});
      if (here.levels.empty()) continue;
      uint32_t n = 0, least = UINT32_MAX, most = 0;
      for (uint32_t i = bins[b].first; i != kEnd; i = items[i].next) {
        kept[n++] = items[i];
        least = std::min(least, items[i].rank);
        most = std::max(most, items[i].rank);
      }
      select_in_bins({kept, n}, least, most, here, depth + 1);
    }
  }

  // Two copies of a run become its parts up to the pivot, and beyond it.
  void cut(uint32_t pivot, Run& left, Run& right) const {
    const auto at =
        std::upper_bound(ranks_ + left.begin + 1, ranks_ + left.end - 1, pivot) - ranks_;
    left.end = right.begin = at;
    left.high = ranks_[at - 1];
    right.low = ranks_[at];
    right.weight = shares_[right.end - 1] - shares_[at - 1];
    left.weight -= right.weight;
  }

  const uint32_t* ranks_;
  const double* shares_;
  double total_ = 0;
  std::array<Buffer<Run>, kRankBits> runs_;  // by depth
  std::array<Buffer<WeightedRank>, kRankBits + 2> items_;
};

// Groups each tree's in-bag rows by their leaves. The rows are taken in `order` of their targets,
// so each leaf's `ranks` ascend, and `shares` holds the share of its weight so far.
inline void sort_targets_by_leaf(const RowLeaves& row_leaves, const Bags& bags, size_t first_member,
                                 std::span<const uint32_t> order, const uint32_t* rank_of_row,
                                 const double* weights, uint32_t* ranks, double* shares,
                                 size_t threads, Progress& progress) {
  parallel_for(row_leaves.trees, threads, progress, [&](size_t tree, size_t) {
    std::vector<uint32_t> counts;
    bags.draw(first_member + tree, counts);
    const int64_t root = row_leaves.node_start[tree],
                  n_nodes = row_leaves.node_start[tree + 1] - root;
    const int64_t* first = &row_leaves.node_first[root];
    std::vector<int64_t> next(first, first + n_nodes);
    for (uint32_t row : order) {
      const double weight = counts[row] * (weights ? weights[row] : 1);
      if (weight == 0) continue;
      const int32_t leaf = row_leaves.leaves[tree * row_leaves.rows + row];
      if (leaf < 0 || leaf >= n_nodes || next[leaf] == first[leaf + 1])
        throw std::invalid_argument("the trees were not grown on these rows");
      ranks[next[leaf]] = rank_of_row[row];
      shares[next[leaf]++] = weight;
    }
    for (int64_t node = 0; node < n_nodes; ++node) {
      double total = 0;
      for (int64_t i = first[node]; i < first[node + 1]; ++i) shares[i] = total += shares[i];
      for (int64_t i = first[node]; i < first[node + 1]; ++i) shares[i] /= total;
    }
  });
}

// For each row and each of the ascending `levels`, the least rank with that share of the row's
// distribution at or below it. A row for which every tree is masked is left as it is.
inline void find_quantiles(const RowLeaves& row_leaves, const uint32_t* ranks, const double* shares,
                           std::span<const double> levels, int64_t* quantiles, size_t threads,
                           Progress& progress) {
  parallel_ranges(row_leaves.rows, 128, threads, progress, [&](size_t begin, size_t end, size_t) {
    QuantileSelector selector(ranks, shares);
    std::vector<Run> runs;
    for (size_t row = begin; row < end; ++row) {
      // Two short loops, so that many of their cache misses overlap.
      runs.resize(row_leaves.trees);
      size_t n = 0;
      for (size_t tree = 0; tree < row_leaves.trees; ++tree)
        if (const int64_t node = row_leaves.node(tree, row); node >= 0)
          runs[n++] = {0, 0, row_leaves.node_first[node], row_leaves.node_first[node + 1], 1};
      runs.resize(n);
      for (Run& run : runs) {
        if (run.begin == run.end) throw std::invalid_argument("a leaf holds no target");
        run.low = ranks[run.begin];
        run.high = ranks[run.end - 1];
        if (run.end - run.begin > 1) __builtin_prefetch(shares + run.begin);
      }
      if (n) selector.select(runs, levels, quantiles + row * levels.size());
      if (n * levels.size() > 1 << 16) progress.check();
    }
  });
}

}  // namespace bagwood
