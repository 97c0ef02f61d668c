// A small node's candidate columns, side by side in the lanes of a vector, where a sorting network
// orders all eight at once.
//
// keys()[i][lane] is rank << 8 | 2 x position. Ranks 5, 2, 5 give the keys 0x500, 0x202, 0x504,
// which sort to 0x202, 0x500, 0x504: the low byte finds the row, and a cut lies where the rest
// changes. The position is doubled because one instruction can scale it by 8, but not by 16.
#pragma once

#include "base/bits.hpp"
#include "base/network.hpp"
#include "split/best_split.hpp"

namespace bagwood {

inline constexpr uint32_t kLanes = 8;

class LaneKeys {
 public:
  static constexpr uint32_t kMaxRows = tuning::kLaneRows;
  static_assert(kMaxRows <= kMaxNetworkRows && 2 * kMaxRows <= 256);

  // Gives a column a lane, or two if it has missing values, unless it is constant in these rows.
  // Says whether it varies. The lanes must not be full.
  [[gnu::always_inline]] bool add(const Column* columns, std::span<const uint32_t> rows,
                                  uint32_t number, uint32_t draw) {
    const Column& column = columns[number];
    const uint32_t last = column.rank(rows.back());
    for (const uint32_t* row = rows.data(); column.rank(*row) == last;)
      if (++row == &rows.back()) return false;
    const auto queue = [&](Missing missing) {
      Candidate& candidate = candidates_[count_++];
      candidate.column = number;
      candidate.draw = draw;
      candidate.missing = missing;
    };
    if (column.has_missing && any_missing(column, rows)) [[unlikely]] {
      raised_ |= 1 << count_;
      queue(Missing::right);  // first, as it takes precedence
      queue(Missing::left);
    } else {
      queue(Missing::absent);
    }
    return true;
  }

  bool full() const { return count_ >= kLanes; }
  bool empty() const { return count_ == 0; }

  // Lanes are filled in fours, with copies of the last column where there are too few.
  [[gnu::always_inline]] void sort(const Column* columns, std::span<const uint32_t> rows) {
    read_four<0>(columns, rows);
    if (count_ > 4) read_four<4>(columns, rows);
    // Missing values sort first, unless they are given the top rank.
    each_bit(std::exchange(raised_, 0), 0, [keys = keys_, n = rows.size()](size_t lane) {
      for (size_t i = 0; i < n; ++i) keys[i][lane] |= keys[i][lane] < 256 ? kMaxLaneRank << 8 : 0;
    });
    sort_lanes(keys_, rows.size());
  }

  auto keys() const -> const int32_t (*)[kLanes] { return keys_; }
  std::span<const Candidate> candidates() const {
    return {candidates_, std::min<size_t>(count_, kLanes)};
  }

  // The node's rows in the order of the best split's column.
  struct Order {
    const int32_t (*keys)[kLanes];
    size_t lane, left_rows;

    size_t position(size_t i) const { return load<uint8_t>(&keys[i][lane]) / 2; }
  };
  const Order& order() const { return winner_; }
  void keep_order(size_t lane, size_t left_rows) { winner_ = {keys_, lane, left_rows}; }

  // Frees the lanes, and gives the first to a candidate that found none.
  void clear() {
    keys_ = stores_[winner_.keys == stores_[0]];
    count_ = count_ > kLanes;
    if (count_) [[unlikely]]
      candidates_[0] = candidates_[kLanes];
  }

 private:
  [[gnu::noinline]] static bool any_missing(const Column& column, std::span<const uint32_t> rows) {
    return std::ranges::any_of(rows, [&](uint32_t row) { return column.rank(row) == 0; });
  }

  template <size_t first>
  [[gnu::always_inline]] void read_four(const Column* columns, std::span<const uint32_t> rows) {
    const auto column = [&](size_t k) {
      return columns + candidates_[std::min(first + k, count_ - 1)].column;
    };
    const Column *a = column(0), *b = column(1), *c = column(2), *d = column(3);
    const Bits32x4 mask{a->mask, b->mask, c->mask, d->mask};
    const auto read = [&, keys = keys_](size_t sa, size_t sb, size_t sc, size_t sd) {
      const uint8_t *pa = a->ranks, *pb = b->ranks, *pc = c->ranks, *pd = d->ranks;
      Bits32x4 position{};
      for (size_t i = 0; i < rows.size(); ++i, position += 2) {
        const auto at = [row = rows[i]](const uint8_t* from, size_t stride) {
          return load<uint32_t>(from + row * stride);
        };
        const Bits32x4 ranks = Bits32x4{at(pa, sa), at(pb, sb), at(pc, sc), at(pd, sd)} & mask;
        const Double2 four = Double2(ranks << 8 | position);
        // The network loads whole vectors, and would wait long for one that was stored in halves.
        store(keys[i], join(first ? load<Double2>(keys[i]) : four, four));
      }
    };
    const size_t stride = a->stride;  // of all but categories, and then a row is found just once
    const bool alike = (b->stride == stride) & (c->stride == stride) & (d->stride == stride);
    alike ? read(stride, stride, stride, stride) : read(stride, b->stride, c->stride, d->stride);
  }

  // Two take turns, so that the winner's order outlasts the columns that are searched after it.
  alignas(32) int32_t stores_[2][kMaxRows + kBlock][kLanes] = {};
  int32_t (*keys_)[kLanes] = stores_[0];
  Order winner_{};
  Candidate candidates_[kLanes + 1];
  size_t count_ = 0;
  uint64_t raised_ = 0;  // a bit for each lane whose missing values go right
};

}  // namespace bagwood
