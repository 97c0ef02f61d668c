// The search for small nodes: eight candidate columns side by side in the lanes of a vector.
// A sorting network orders all eight at once, and one pass scores all their cuts, with no branch
// that depends on the data.
//
// keys_[i][lane] is rank << 8 | 2 x position. Ranks 5, 2, 5 give the keys 0x500, 0x202, 0x504,
// which sort to 0x202, 0x500, 0x504: the low byte finds the row, and a cut lies where the rest
// changes. The position is doubled because one instruction can scale it by 8, but not by 16.
#pragma once

#include "base/network.hpp"
#include "split/lane_scores.hpp"
#include "split/scan.hpp"

namespace bagwood {

class Lanes {
 public:
  static constexpr uint32_t kMaxRows = tuning::kLaneRows, kMaxRank = kMaxLaneRank;
  static_assert(kMaxRows <= kMaxNetworkRows && 2 * kMaxRows <= 256);

  // Queues columns that were drawn one after another, and says whether each varies in the node.
  void add(BestSplit& best, std::span<const uint32_t> columns, uint32_t draw, uint8_t* varies) {
    const NodeStats& node = best.node;
    for (size_t k = 0, count; k < columns.size(); k += count) {
      if (count_ == kLanes) flush(best);
      const size_t most = count_ + 4 <= kLanes ? std::min<size_t>(columns.size() - k, 4) : 1;
      const auto plain = [&](size_t at) { return !node.columns[columns[at]].has_missing; };
      for (count = 0; count < most && plain(k + count);) ++count;
      if (count > 1) {
        add_several(node, columns.subspan(k, count), draw + k, varies + k);
      } else {
        varies[k] = add_one(best, columns[k], draw + k), count = 1;
      }
    }
  }

  // Searches the queued columns.
  void flush(BestSplit& best) {
    if (count_ == 0) return;
    sort_lanes(keys_, best.node.n);
    if (!best.plan.fast_sums) {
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
  bool add_one(BestSplit& best, uint32_t number, uint32_t draw) {
    const NodeStats& node = best.node;
    const Column column = node.columns[number];
    const uint32_t* rows = node.rows;
    const size_t n = node.n, lane = count_;
    uint32_t any = 0, all = UINT32_MAX;
    for (size_t i = 0; i < n; ++i) {
      const uint32_t rank = column.rank(rows[i]);
      any |= rank, all &= rank;
      keys_[i][lane] = rank << 8 | 2 * i;
    }
    queue(number, draw, any != all);
    if (column.has_missing && any != all) queue_missing(best);
    return any != all;
  }

  // Two to four columns with no missing value, in one pass over the rows.
  void add_several(const NodeStats& node, std::span<const uint32_t> numbers, uint32_t draw,
                   uint8_t* varies) {
    const auto column = [&](size_t k) {
      return node.columns + numbers[std::min(k, numbers.size() - 1)];
    };
    const Column *a = column(0), *b = column(1), *c = column(2), *d = column(3);
    const Bits32x4 mask{a->mask, b->mask, c->mask, d->mask};
    const size_t first = count_, n = node.n;
    Bits32x4 any{}, all = ~any;
    const auto read = [&, keys = keys_, rows = node.rows](size_t sa, size_t sb, size_t sc,
                                                          size_t sd) {
      const uint8_t *pa = a->ranks, *pb = b->ranks, *pc = c->ranks, *pd = d->ranks;
      Bits32x4 position{};
      for (size_t i = 0; i < n; ++i, position += 2) {
        const auto at = [row = rows[i]](const uint8_t* from, size_t stride) {
          return load<uint32_t>(from + row * stride);
        };
        const Bits32x4 ranks = Bits32x4{at(pa, sa), at(pb, sb), at(pc, sc), at(pd, sd)} & mask;
        any |= ranks, all &= ranks;
        store(keys[i] + first, ranks << 8 | position);
      }
    };
    const size_t stride = a->stride;  // of all but categories, and then a row is found just once
    const bool alike = (b->stride == stride) & (c->stride == stride) & (d->stride == stride);
    alike ? read(stride, stride, stride, stride) : read(stride, b->stride, c->stride, d->stride);

    for (size_t k = 0; k < numbers.size(); ++k) {  // constant columns give up their lanes
      const bool differs = any[k] != all[k];
      varies[k] = differs;
      if (const size_t lane = count_; lane != first + k && differs)
        for (size_t i = 0; i < n; ++i) keys_[i][lane] = keys_[i][first + k];
      queue(numbers[k], draw + k, differs);
    }
  }

  void queue(uint32_t column, uint32_t draw, bool varies) {
    Candidate& candidate = candidates_[count_];
    candidate.column = column, candidate.draw = draw, candidate.missing = Missing::absent;
    count_ += varies;
  }

  // Missing values sort first, and so go left. Where the column just queued has any, they are
  // sorted last, which takes precedence, and it is queued again as it was.
  void queue_missing(BestSplit& best) {
    const uint32_t n = best.node.n, lane = count_ - 1;
    int32_t keys[kMaxRows];
    bool any = false;
    for (uint32_t i = 0; i < n; ++i) {
      const bool missing = (keys[i] = keys_[i][lane]) < 256;
      keys_[i][lane] |= missing ? kMaxRank << 8 : 0;
      any |= missing;
    }
    if (!any) return;
    Candidate candidate = candidates_[lane];
    candidates_[lane].missing = Missing::right;
    candidate.missing = Missing::left;
    if (count_ == kLanes) flush(best);
    for (uint32_t i = 0; i < n; ++i) keys_[i][count_] = keys[i];
    candidates_[count_++] = candidate;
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
  Order winner_{};
  Candidate candidates_[kLanes];
  size_t count_ = 0;
  Scanner scanner_;
};

}  // namespace bagwood
