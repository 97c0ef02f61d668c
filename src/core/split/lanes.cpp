#include "split/lanes.hpp"

namespace bagwood {
namespace {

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
constexpr uint32_t kBlock = 8;
const auto kBlockNetworks = [] {
  std::array<std::vector<Comparator>, Lanes::kMaxRows / kBlock + 1> networks;
  for (uint32_t n = 2; n < networks.size(); ++n)
    merge_exchange(n, n, [&](uint8_t i, uint8_t j) { networks[n].push_back({i, j}); });
  return networks;
}();

}  // namespace

// The column just queued sends missing values left, as they sort first. Its twin sorts them last.
void Lanes::add_twin(BestSplit& best) {
  const uint32_t n = best.node.n, lane = count_ - 1;
  int32_t twin[kMaxRows];
  bool any = false;
  for (uint32_t i = 0; i < n; ++i) {
    const bool missing = keys_[i][lane] < 256;
    twin[i] = keys_[i][lane] | (missing ? kMaxRank << 8 : 0);
    any |= missing;
  }
  if (!any) return;
  Candidate candidate = candidates_[lane];
  candidates_[lane].missing = Missing::left;
  candidate.missing = Missing::right;
  if (count_ == kLanes) flush(best);
  for (uint32_t i = 0; i < n; ++i) keys_[i][count_] = twin[i];
  candidates_[count_++] = candidate;
}

void Lanes::sort(uint32_t n) {
  for (uint32_t i = n; i < n + kBlock - 1; ++i) store(keys_[i], Int8{} + INT32_MAX);
  const auto in_block = [this](size_t block) {
    return [rows = keys_ + block * kBlock](uint32_t i) { return rows[i]; };
  };
  if (n <= 4) return run_network<4, 4>(in_block(0), in_block(0));
  const uint32_t blocks = (n + kBlock - 1) / kBlock;
  for (uint32_t b = 0; b < blocks; ++b) run_network<kBlock, kBlock>(in_block(b), in_block(b));
  for (const Comparator pair : kBlockNetworks[blocks]) {
    const auto low = in_block(pair.low), high = in_block(pair.high);
    run_network<2 * kBlock, 1>([=](uint32_t i) { return i % 2 ? high(i / 2) : low(i / 2); },
                               [=](uint32_t i) { return i < kBlock ? low(i) : high(i - kBlock); });
  }
}

// Scores four lanes. Given each next row, and the weight on the left, spread() returns the squared
// length S² of the left side's residual sum. The gain is then S² W / (w (W - w)).
template <class Spread>
void Lanes::score(BestSplit& best, uint32_t first_lane, Spread spread) {
  const NodeStats& node = best.node;
  const Pair* pairs = node.pairs;
  const Double4 total = splat(node.weight), scale = total * best.scale * 512;
  const bool weighs = best.min_weight > 0;
  const Double4 min_weight = splat(best.min_weight), min_right = total * kLeastShare;
  const uint32_t first_cut = best.min_rows, last_cut = node.n - best.min_rows;
  // A lane's best is 512 x its score, plus a countdown that tells the cut and prefers early ones.
  Double4 left{}, tops{}, countdown = splat(kMaxRows);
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
  // number. Lanes are in order of draw, except that missing-left yields to its twin just after it.
  int64_t codes[4], top = 0;
  for (uint32_t k = 0; k < 4; ++k) {
    codes[k] = first_lane + k < count_ ? static_cast<int64_t>(tops[k]) : 0;
    const int64_t lateness = 2 * k + (candidates_[first_lane + k].missing == Missing::left) * 3;
    top = std::max(top, codes[k] ? codes[k] >> 9 << 6 | (15 - lateness) << 2 | k : 0);
  }
  if (top == 0) return;
  const uint32_t k = top & 3, lane = first_lane + k, rows_left = kMaxRows + 1 - codes[k] % 512;
  best.enter(candidates_[lane], top >> 6, keys_[rows_left][lane] >> 8);
}

void Lanes::keep_order(const BestSplit& best) {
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

void Lanes::flush(BestSplit& best) {
  constexpr uint32_t kMaxClasses = 12;  // above this, a scan's constant time for each row wins
  if (count_ == 0) return;
  const NodeStats& node = best.node;
  sort(node.n);

  const bool plain = !node.ill_conditioned && node.sample.settings.monotonic.empty();
  if (plain && node.form == Form::moments) {
    for (uint32_t lane = 0; lane < count_; lane += 4)
      score(best, lane, [sum = Double4{}](Double4, Double4 residual, Double4) mutable {
        sum += residual;
        return sum * sum;
      });
  } else if (plain && node.form == Form::gini && node.outputs == 1 &&
             node.n_classes <= kMaxClasses) {
    const uint32_t n_classes = node.n_classes;
    Double4 shares[kMaxClasses], counts[kMaxClasses];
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

}  // namespace bagwood
