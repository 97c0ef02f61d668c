// Partitions a node's rows by its split.
#pragma once

#include "base/bits.hpp"
#include "split/gather.hpp"
#include "split/lanes.hpp"

namespace bagwood {

// In whole words: narrower fields are packed to be returned, which stalls the processor.
struct Partition {
  size_t left_rows;
  size_t below, above;  // rows that hold the values on either side of the cut
};

// going_left(i) gives a bit for each of up to 64 rows from the i-th on.
// Each side keeps to one direction through the table, which the prefetcher can follow.
template <class GoingLeft>
uint32_t move_rows(const Rows from, const Rows to, GoingLeft going_left) {
  const auto move = [=](size_t i, size_t place) {
    to.numbers[place] = from.numbers[i];
    to.pairs[place] = from.pairs[i];
  };
  size_t left = 0, right = from.size, begin = 0;
  for (; begin + kWord <= from.size; begin += kWord) {
    const uint64_t bits = going_left(begin);
    each_bit(bits, begin, [&](size_t i) { move(i, left++); });
    each_bit(~bits, begin, [&](size_t i) { move(i, --right); });
  }
  // A few rows are moved sooner with no branch to mispredict.
  for (uint64_t bits = going_left(begin); begin < from.size; ++begin, bits /= 2) {
    move(begin, bits % 2 ? left : right - 1);
    left += bits % 2;
    right -= 1 - bits % 2;
  }
  return left;
}

// Writes 1 for each row that a random cut sends left, and 0 for the others.
inline void find_sides(const Sample& sample, std::span<const uint32_t> rows, const Split& split,
                       uint8_t* sides) {
  const Matrix& matrix = sample.table.matrix;
  const bool missing_left = split.missing == Missing::left;
  const auto by = [=, threshold = split.threshold](auto value) {
    std::ranges::transform(rows, sides, [=](uint32_t row) {
      const double x = value(row);
      return missing_left ? !(x >= threshold) : x < threshold;
    });
  };
  if (sample.table.n_levels[split.column])
    return by([&](uint32_t row) { return sample.level(row, split.column); });
  matrix.typed([&](auto* x) {
    by([column = x + split.column * matrix.column_step, down = matrix.row_step](uint32_t row) {
      return column[row * down];
    });
  });
}

inline Partition partition_by_sides(const Rows& from, const Rows& to, const uint8_t* sides,
                                    uint8_t left_bit) {
  const uint32_t left_rows = move_rows(from, to, [=, n = from.size](size_t begin) {
    return bits_where(begin, n, [=](size_t i) { return (sides[i] & left_bit) != 0; });
  });
  return {left_rows, 0, 0};
}

// `keys` are the ranks by position.
template <class Key>
Partition partition_by_keys(const Rows& from, const Rows& to, const Key* keys, Key wrap, Key cut) {
  // key - cut wraps round: it is least just right of the cut, and greatest just left of it.
  const size_t n = from.size;
  const Key right = cut + wrap;
  Key nearest = -1, farthest = 0;
  for (size_t i = 0; i < n; ++i) {
    nearest = std::min<Key>(nearest, keys[i] - right);
    farthest = std::max<Key>(farthest, keys[i] - right);
  }
  const auto row_at = [&](Key key) {
    for (size_t begin = 0;; begin += kWord)
      if (const uint64_t bits = bits_where(begin, n, [=](size_t i) { return keys[i] == key; }))
        return from.numbers[begin + std::countr_zero(bits)];
  };
  const uint32_t left_rows = move_rows(from, to, [=](size_t begin) {
    return bits_where(begin, n, [=](size_t i) { return Key(keys[i] - wrap) < cut; });
  });
  return {left_rows, row_at(right + farthest), row_at(right + nearest)};
}

// A row's code settles its side, unless it could be nearer to the cut than any row so far. The
// window of such codes soon closes, so few ranks are read.
inline Partition partition_by_codes(const Rows& from, const Rows& to, const Column& column,
                                    const uint8_t* codes, uint32_t wrap, uint32_t cut) {
  if (!column.code_start) return partition_by_keys<uint8_t>(from, to, codes, wrap, cut);
  Partition partition{};
  int64_t below = -1, above = INT64_MAX;
  uint32_t first = 0, end = Column::kMaxCodes;
  const auto place = [=](size_t i) -> uint8_t { return codes[i] - wrap; };
  const auto look = [&](size_t i) {
    const uint32_t row = from.numbers[i], key = column.rank(row) - wrap;
    if (key > below && key < above) [[unlikely]] {
      const bool solid = column.has_one_rank(codes[i]);
      if (key < cut) {
        below = key;
        partition.below = row;
        first = place(i) + solid;
      }
      if (key >= cut) {
        above = key;
        partition.above = row;
        end = place(i) + !solid;
      }
    }
    return key < cut;
  };
  partition.left_rows = move_rows(from, to, [&](size_t begin) {
    const auto before = [&](uint32_t limit) {
      const uint8_t last = limit - 1;
      return limit ? bits_where(begin, from.size, [=](size_t i) { return place(i) <= last; }) : 0;
    };
    uint64_t left = before(first);
    each_bit(before(end) & ~left, begin,
             [&](size_t i) { left |= uint64_t{look(i)} << (i - begin); });
    return left;
  });
  return partition;
}

// The lanes have sorted the rows already.
inline Partition partition_in_order(const Rows from, const Rows to, const LaneKeys::Order order) {
  for (size_t i = 0; i < from.size; ++i) {
    const size_t position = order.position(i);
    to.numbers[i] = from.numbers[position];
    to.pairs[i] = from.pairs[position];
  }
  return {order.left_rows, to.numbers[order.left_rows - 1], to.numbers[order.left_rows]};
}

class Partitioner {
 public:
  // Copies the rows that go left to the front of `to`, and the others to its back.
  Partition run(const Sample& sample, const Rows& from, const Rows& to, const Split& split,
                const Lanes& lanes) {
    if (split.sorted) return partition_in_order(from, to, lanes.order());
    if (split.sides) return partition_by_sides(from, to, split.sides, split.left_bit);
    const std::span<const uint32_t> rows(from.numbers, from.size);
    if (sample.settings.random_cuts && !sample.table.matrix.sparse()) {
      find_sides(sample, rows, split, codes_.resize(from.size));
      return partition_by_sides(from, to, codes_.data(), 1);
    }
    // Taking 1 from every rank wraps the missing values round to the top.
    const uint32_t wrap = split.missing == Missing::right, cut = split.cut - wrap;
    const Column& column = from.columns[split.column];
    if (split.ranks) return partition_by_keys(from, to, split.ranks, wrap, cut);
    if (split.codes) return partition_by_codes(from, to, column, split.codes, wrap, cut);
    if (reads_codes(sample, column, from.size)) {
      const uint8_t* codes = column.codes;
      if (from.size < sample.table.matrix.rows) {  // or else a root, whose rows are in order
        const Gather<uint8_t> gathered{column.codes, 1, codes_.resize(from.size)};
        gather<uint8_t>({&gathered, 1}, rows);
        codes = gathered.to;
      }
      return partition_by_codes(from, to, column, codes, wrap, cut);
    }
    uint32_t* keys = keys_.resize(from.size);
    if (!sample.table.matrix.sparse()) {
      std::ranges::transform(rows, keys, [=](uint32_t row) { return column.rank(row); });
      return partition_by_keys(from, to, keys, wrap, cut);
    }
    // A sparse column is spread over a dense array, which is all zeros again afterwards.
    spread_.resize(sample.table.matrix.rows);
    const uint32_t zero = sample.table.zero_rank[split.column];
    const std::span<const Item> entries = sample.table.entries(split.column);
    uint32_t* spread = spread_.data();
    for (Item entry : entries) spread[entry.row] = entry.key ^ zero;
    std::ranges::transform(rows, keys, [=](uint32_t row) { return spread[row] ^ zero; });
    for (Item entry : entries) spread[entry.row] = 0;
    return partition_by_keys(from, to, keys, wrap, cut);
  }

 private:
  Buffer<uint8_t> codes_;
  Buffer<uint32_t> keys_;
  std::vector<uint32_t> spread_;
};

}  // namespace bagwood
