// The search for small nodes: eight candidate columns side by side in the lanes of a vector.
// A sorting network orders all eight at once, and one pass scores all their cuts, with no branch
// that depends on the data.
//
// keys_[i][lane] is rank << 8 | 2 x position. Ranks 5, 2, 5 give the keys 0x500, 0x202, 0x504,
// which sort to 0x202, 0x500, 0x504: the low byte finds the row, and a cut lies where the rest
// changes. The position is doubled because one instruction can scale it by 8, but not by 16.
#pragma once

#include "base/network.hpp"
#include "split/gather.hpp"
#include "split/lane_scores.hpp"
#include "split/scan.hpp"

namespace bagwood {

class Lanes {
 public:
  static constexpr uint32_t kMaxRows = tuning::kLaneRows, kMaxRank = kMaxLaneRank;
  static_assert(kMaxRows <= kMaxNetworkRows && 2 * kMaxRows <= 256);

  // Queues columns that were drawn one after another, and says whether each varies in the node.
  void add(BestSplit& best, std::span<const uint32_t> columns, uint32_t draw, uint8_t* varies) {
    for (size_t k = 0; k < columns.size(); k += kColumnsInPass)
      add_pass(best, columns.subspan(k, std::min(columns.size() - k, kColumnsInPass)), draw + k,
               varies + k);
  }

  // Searches the queued columns.
  void flush(BestSplit& best) {
    if (count_ == 0) return;
    sort_lanes(keys_, best.node.n);
    if (!best.plan.fast_sums && best.plan.by_amounts) {
      if (const auto cut = scanner_.amounts.search_lanes(best, keys_, {candidates_, count_}))
        winner_ = {keys_, cut->lane, cut->left_rows};
    } else if (!best.plan.fast_sums) {
      for (uint32_t lane = 0; lane < count_; ++lane) scan(best, lane);
    } else if (const auto [score, lane, left_rows] = score_lanes(best, keys_, count_);
               score >= 0 &&
               best.offer_score(candidates_[lane], keys_[left_rows][lane] >> 8, score)) {
      winner_ = {keys_, lane, left_rows};
    }
    if (winner_.keys == keys_) keys_ = stores_[keys_ == stores_[0]];
    count_ = 0;
  }

  // The node's rows in the order of the best split's column, if the split was found here.
  struct Order {
    const int32_t (*keys)[kLanes];
    size_t lane, left_rows;

    size_t position(size_t i) const { return load<uint8_t>(&keys[i][lane]) / 2; }
  };
  const Order& order() const { return winner_; }

 private:
  // Up to four columns, in one pass over the rows. Their keys go straight to the free lanes, unless
  // those may be too few: a column with missing values takes two.
  void add_pass(BestSplit& best, std::span<const uint32_t> numbers, uint32_t draw,
                uint8_t* varies) {
    if (count_ == kLanes) flush(best);
    const NodeStats& node = best.node;
    const auto column = [&](size_t k) {
      return node.columns + numbers[std::min(k, numbers.size() - 1)];
    };
    const Column *a = column(0), *b = column(1), *c = column(2), *d = column(3);
    const bool in_place = (count_ + 4 <= kLanes) &
                          !(a->has_missing | b->has_missing | c->has_missing | d->has_missing);
    int32_t* const to = in_place ? keys_[0] + count_ : waiting_[0];
    const Bits32x4 mask{a->mask, b->mask, c->mask, d->mask};
    const size_t n = node.n;
    Bits32x4 highest{}, lowest = ~highest;
    const auto read = [&, rows = node.rows](size_t sa, size_t sb, size_t sc, size_t sd) {
      const uint8_t *pa = a->ranks, *pb = b->ranks, *pc = c->ranks, *pd = d->ranks;
      Bits32x4 position{};
      for (size_t i = 0; i < n; ++i, position += 2) {
        const auto at = [row = rows[i]](const uint8_t* from, size_t stride) {
          return load<uint32_t>(from + row * stride);
        };
        const Bits32x4 ranks = Bits32x4{at(pa, sa), at(pb, sb), at(pc, sc), at(pd, sd)} & mask;
        highest = kGreater(highest, ranks);
        lowest = kLesser(lowest, ranks);
        store(to + i * kLanes, ranks << 8 | position);
      }
    };
    const size_t stride = a->stride;  // of all but categories, and then a row is found just once
    const bool alike = (b->stride == stride) & (c->stride == stride) & (d->stride == stride);
    alike ? read(stride, stride, stride, stride) : read(stride, b->stride, c->stride, d->stride);

    for (uint32_t k = 0; k < numbers.size(); ++k) {
      if (!(varies[k] = lowest[k] != highest[k])) continue;
      const auto queue = [&](Missing missing) {
        if (count_ == kLanes) flush(best);
        const int32_t* from = to + k;
        int32_t* lane = keys_[0] + count_;
        // Missing values sort first, unless they are given the top rank.
        if (missing == Missing::right) {
          for (size_t i = 0; i < n * kLanes; i += kLanes)
            lane[i] = from[i] | (from[i] < 256 ? kMaxRank << 8 : 0);
        } else if (lane != from) {
          for (size_t i = 0; i < n * kLanes; i += kLanes) lane[i] = from[i];
        }
        Candidate& candidate = candidates_[count_++];
        candidate.column = numbers[k];
        candidate.draw = draw + k;
        candidate.missing = missing;
      };
      const bool any_missing = !in_place && lowest[k] == 0 && column(k)->has_missing;
      if (any_missing) queue(Missing::right);  // first, as it takes precedence
      queue(any_missing ? Missing::left : Missing::absent);
    }
  }

  void scan(BestSplit& best, uint32_t lane) {
    const size_t n = best.node.n;
    Item items[kMaxRows];
    for (size_t i = 0; i < n; ++i)
      items[i] = {uint32_t(keys_[i][lane] >> 8), uint32_t(keys_[i][lane] & 255) / 2};
    scanner_.scan_all(best, candidates_[lane], {items, n});
    if (best.split.precedence() != candidates_[lane].precedence()) return;
    const auto goes_left = [cut = best.split.cut](Item item) { return item.key < cut; };
    winner_ = {keys_, lane, size_t(std::count_if(items, items + n, goes_left))};
  }

  // Two take turns, so that the winner's order outlasts the columns that are searched after it.
  alignas(32) int32_t stores_[2][kMaxRows + kBlock][kLanes] = {};
  int32_t (*keys_)[kLanes] = stores_[0];
  alignas(32) int32_t waiting_[kMaxRows][kLanes];  // a pass's keys, until lanes are free
  Order winner_{};
  Candidate candidates_[kLanes];
  size_t count_ = 0;
  Scanner scanner_;
};

}  // namespace bagwood
