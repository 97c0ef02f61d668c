// The search for small nodes: eight candidate columns side by side in the lanes of a vector.
// A sorting network orders all eight at once, and one pass scores all their cuts, with no branch
// that depends on the data.
//
// keys_[i][lane] is rank << 8 | position. Ranks 5, 2, 5 give the keys 0x500, 0x201, 0x502, which
// sort to 0x201, 0x500, 0x502: the low byte finds the row, and a cut lies where the rest changes.
#pragma once

#include "split/scan.hpp"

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
inline constexpr uint32_t kBlock = 8;
inline const auto kBlockNetworks = [] {
  std::array<std::vector<Comparator>, kMaxLaneRows / kBlock + 1> networks;
  for (uint32_t n = 2; n < networks.size(); ++n)
    merge_exchange(n, n, [&](uint8_t i, uint8_t j) { networks[n].push_back({i, j}); });
  return networks;
}();

class Lanes {
 public:
  static constexpr uint32_t kMaxRows = kMaxLaneRows, kMaxRank = kMaxLaneRank;
  static_assert(kMaxRows <= NodeStats::kSmallRows, "lanes read the pairs of small nodes");

  // Queues a column, and says whether it varies in the node.
  bool add(BestSplit& best, uint32_t number, uint32_t draw) {
    if (count_ == kLanes) flush(best);
    const NodeStats& node = best.node;
    const Column& column = node.columns[number];
    const uint8_t* ranks = column.ranks;
    const uint32_t* rows = node.rows;
    const size_t n = node.n, lane = count_, stride = column.stride;
    const uint32_t mask = column.mask;
    uint32_t any = 0, all = UINT32_MAX;
    for (size_t i = 0; i < n; ++i) {
      const uint32_t rank = load<uint32_t>(ranks + rows[i] * stride) & mask;
      any |= rank, all &= rank;
      keys_[i][lane] = rank << 8 | i;
    }
    candidates_[lane].column = number, candidates_[lane].draw = draw;
    candidates_[lane].missing = Missing::absent;
    count_ = lane + (any != all);
    if (column.has_missing && any != all) add_missing_right(best);
    return any != all;
  }

  // Searches the queued columns.
  void flush(BestSplit& best) {
    if (count_ == 0) return;
    const NodeStats& node = best.node;
    sort(node.n);

    if (best.plan.fast_sums && node.sums == Sums::residuals) {
      for (uint32_t lane = 0; lane < count_; lane += 4)
        score(best, lane,
              [sum = splat(node.prior.target)](Double4, Double4 residual, Double4) mutable {
                sum += residual;
                return sum * sum;
              });
    } else if (best.plan
                   .fast_sums) {  // Gini: a class's residual is its 0/1 indicator less its share
      const uint32_t n_classes = node.n_classes;
      Double4 shares[tuning::kLaneClasses], counts[tuning::kLaneClasses];
      for (uint32_t c = 0; c < n_classes; ++c) shares[c] = splat(node.totals[c] / node.weight);
      for (uint32_t lane = 0; lane < count_; lane += 4) {
        std::fill_n(counts, n_classes, Double4{});
        score(best, lane, [&](Double4 weight, Double4 label, Double4 left) {
          Double4 squares{};
          for (uint32_t c = 0; c < n_classes; ++c, label -= 1) {
            counts[c] += keep(equal(label, Double4{}), weight);
            const Double4 sum = counts[c] - left * shares[c];
            squares += sum * sum;
          }
          return squares;
        });
      }
    } else {
      Item items[kMaxRows];
      for (uint32_t lane = 0; lane < count_; ++lane) {
        for (uint32_t i = 0; i < node.n; ++i)
          items[i] = {uint32_t(keys_[i][lane] >> 8), uint32_t(keys_[i][lane] & 255)};
        scanner_.scan_all(best, candidates_[lane], {items, node.n});
      }
    }
    keep_order(best);
    count_ = 0;
  }

  // If the last split was found here: the positions in its column's order, and how many go left.
  const uint8_t* order() const { return order_; }
  uint32_t left_rows() const { return left_rows_; }

 private:
  static constexpr uint32_t kLanes = 8;

  // The column just queued sends missing values left, as they sort first. This queues it again,
  // with them sorted last.
  void add_missing_right(BestSplit& best) {
    const uint32_t n = best.node.n, lane = count_ - 1;
    int32_t keys[kMaxRows];
    bool any = false;
    for (uint32_t i = 0; i < n; ++i) {
      const bool missing = keys_[i][lane] < 256;
      keys[i] = keys_[i][lane] | (missing ? kMaxRank << 8 : 0);
      any |= missing;
    }
    if (!any) return;
    Candidate candidate = candidates_[lane];
    candidates_[lane].missing = Missing::left;
    candidate.missing = Missing::right;
    if (count_ == kLanes) flush(best);
    for (uint32_t i = 0; i < n; ++i) keys_[i][count_] = keys[i];
    candidates_[count_++] = candidate;
  }

  void sort(uint32_t n) {
    for (uint32_t i = n; i < n + kBlock - 1; ++i) store(keys_[i], Int8{} + INT32_MAX);
    const auto in_block = [this](size_t block) {
      return [rows = keys_ + block * kBlock](uint32_t i) { return rows[i]; };
    };
    if (n <= 4) return run_network<4, 4>(in_block(0), in_block(0));
    const uint32_t blocks = (n + kBlock - 1) / kBlock;
    for (uint32_t b = 0; b < blocks; ++b) run_network<kBlock, kBlock>(in_block(b), in_block(b));
    for (const Comparator pair : kBlockNetworks[blocks]) {
      const auto low = in_block(pair.low), high = in_block(pair.high);
      run_network<2 * kBlock, 1>(
          [=](uint32_t i) { return i % 2 ? high(i / 2) : low(i / 2); },
          [=](uint32_t i) { return i < kBlock ? low(i) : high(i - kBlock); });
    }
  }

  void keep_order(const BestSplit& best) {
    uint32_t lane = kLanes;
    for (uint32_t k = 0; k < count_; ++k)
      lane = candidates_[k].precedence() == best.split.precedence() ? k : lane;
    if (lane == kLanes) return;
    const int32_t cut = best.split.cut << 8;
    uint32_t left = 0;
    for (size_t i = 0, n = best.node.n; i < n; ++i) {
      order_[i] = keys_[i][lane];
      left += keys_[i][lane] < cut;
    }
    left_rows_ = left;
  }

  // Scores four lanes. Given each next row, and the weight on the left, spread() returns the
  // squared length S² of the left side's residual sum. The gain is then S² W / (w (W - w)).
  template <class Spread>
  void score(BestSplit& best, uint32_t first_lane, Spread spread) {
    const NodeStats& node = best.node;
    const Pair* pairs = node.pairs;
    const Double4 total = splat(best.total_weight), scale = total * best.scale * 512;
    const bool weighs = best.min_weight > 0;
    const Double4 min_weight = splat(best.min_weight), min_right = total * kLeastShare;
    const uint32_t first_cut = best.min_rows, last_cut = node.n - best.min_rows;
    // A lane's top is 512 x its score, plus a countdown that tells the cut and prefers early ones.
    // Adding and subtracting 2^61 rounds to a multiple of 512.
    Double4 left = splat(node.prior.weight), tops{}, countdown = splat(kMaxRows);
    for (size_t i = 0; i < last_cut; ++i, countdown -= 1) {
      const int32_t* keys = keys_[i] + first_lane;
      const auto pair = [&](int lane) { return load<Double2>(pairs + load<uint8_t>(keys + lane)); };
      const Double4 a = join(pair(0), pair(2)), b = join(pair(1), pair(3));
      left += evens(a, b);
      const Double4 squares = spread(evens(a, b), odds(a, b), left);
      if (i + 1 < first_cut) continue;
      const Double4 right = max(total - left, min_right);
      const Double4 score = squares * scale / (left * right) + 0x1p61 - 0x1p61;
      Mask4 allowed = widen((load<Int4>(keys) ^ load<Int4>(keys + kLanes)) > 255);
      if (weighs) allowed &= at_least(min(left, right), min_weight);
      tops = max(tops, keep(allowed, score + countdown));
    }

    // The best lane is found without a branch, as the largest of (score, earliness, lane) in one
    // number. Lanes are in order of draw, except that missing-left yields to the missing-right
    // after it.
    int64_t codes[4], top = 0;
    for (uint32_t k = 0; k < 4; ++k) {
      codes[k] = first_lane + k < count_ ? static_cast<int64_t>(tops[k]) : 0;
      const int64_t lateness = 2 * k + (candidates_[first_lane + k].missing == Missing::left) * 3;
      top = std::max(top, codes[k] ? codes[k] >> 9 << 6 | (15 - lateness) << 2 | k : 0);
    }
    if (top == 0) return;
    const uint32_t k = top & 3, lane = first_lane + k, rows_left = kMaxRows + 1 - codes[k] % 512;
    best.offer_score(candidates_[lane], keys_[rows_left][lane] >> 8, top >> 6);
  }

  alignas(32) int32_t keys_[kMaxRows + 8][kLanes] = {};  // with room to fill up the last block
  uint8_t order_[kMaxRows];
  uint32_t left_rows_ = 0;
  Candidate candidates_[kLanes];
  uint32_t count_ = 0;
  Scanner scanner_;
};

}  // namespace bagwood
