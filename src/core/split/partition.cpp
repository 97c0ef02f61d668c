// Partition a node's rows by its split.
#include "base/bits.hpp"
#include "split/splitter.hpp"

namespace bagwood {
namespace {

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
    left += bits % 2, right -= 1 - bits % 2;
  }
  return left;
}

uint32_t part_by_values(const Sample& sample, const Rows& from, const Rows& to,
                        const Split& split) {
  const Matrix& matrix = sample.table.matrix;
  const auto where = [&](auto goes_left) {
    return move_rows(from, to, [=](size_t begin) {
      return bits_where(begin, from.size, [=](size_t i) { return goes_left(from.numbers[i]); });
    });
  };
  const auto by = [&, threshold = split.threshold](auto value) {
    if (split.missing == Missing::left)
      return where([=](uint32_t row) { return !(value(row) >= threshold); });
    return where([=](uint32_t row) { return value(row) < threshold; });
  };
  if (sample.table.n_levels[split.column])
    return by([&](uint32_t row) { return sample.level(row, split.column); });
  return matrix.typed([&](auto* x) {
    return by([column = x + split.column * matrix.column_step,
               down = matrix.row_step](uint32_t row) { return column[row * down]; });
  });
}

// A row's code settles its side, unless it could be nearer to the cut than any row so far. The
// window of such codes soon closes, so few ranks are read.
Partition part_by_codes(const Rows& from, const Rows& to, const Column& column,
                        const uint8_t* codes, uint32_t wrap, uint32_t cut) {
  Partition partition{};
  int64_t below = -1, above = INT64_MAX;
  uint32_t first = 0, end = Column::kMaxCodes;
  const auto place = [=](size_t i) -> uint8_t { return codes[i] - wrap; };
  const auto look = [&](size_t i) {
    const uint32_t row = from.numbers[i], key = column.rank(row) - wrap;
    if (key > below && key < above) [[unlikely]] {
      const bool solid = column.has_one_rank(codes[i]);
      if (key < cut) below = key, partition.below = row, first = place(i) + solid;
      if (key >= cut) above = key, partition.above = row, end = place(i) + !solid;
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

Partition part_by_keys(const Rows& from, const Rows& to, const uint32_t* keys, uint32_t cut) {
  // Measured from the cut, the nearest row on the left is the farthest away, round the circle.
  const size_t n = from.size;
  uint32_t nearest = UINT32_MAX, farthest = 0;
  for (size_t i = 0; i < n; ++i) {
    nearest = std::min(nearest, keys[i] - cut);
    farthest = std::max(farthest, keys[i] - cut);
  }
  const auto row_at = [&](uint32_t distance) {
    return from.numbers[std::find(keys, keys + n, cut + distance) - keys];
  };
  const uint32_t left_rows = move_rows(from, to, [=](size_t begin) {
    return bits_where(begin, n, [=](size_t i) { return keys[i] < cut; });
  });
  return {left_rows, row_at(farthest), row_at(nearest)};
}

}  // namespace

Partition Splitter::part(const Sample& sample, const Rows& from, const Rows& to,
                         const Split& split) {
  if (split.sorted) {
    const uint8_t* order = lanes_.order();
    const auto [numbers, pairs, n, columns] = to;
    for (size_t i = 0; i < n; ++i)
      numbers[i] = from.numbers[order[i]], pairs[i] = from.pairs[order[i]];
    return {lanes_.left_rows(), numbers[lanes_.left_rows() - 1], numbers[lanes_.left_rows()]};
  }
  if (sample.settings.random_cuts && !sample.table.matrix.sparse())
    return {part_by_values(sample, from, to, split), 0, 0};
  // Taking 1 from every rank wraps the missing values round to the top.
  const uint32_t wrap = split.missing == Missing::right, cut = split.cut - wrap;
  const Column& column = from.columns[split.column];
  if (from.size == 2 && !sample.table.matrix.sparse()) {  // a third of a full tree's splits
    const size_t first = column.rank(from.numbers[0]) - wrap >= cut;
    for (size_t i : {0, 1})
      to.numbers[i] = from.numbers[i ^ first], to.pairs[i] = from.pairs[i ^ first];
    return {1, to.numbers[0], to.numbers[1]};
  }
  const std::span<const uint32_t> rows(from.numbers, from.size);
  if (reads_codes(sample, column, from.size))
    return part_by_codes(from, to, column, gather_codes(sample, column, rows, codes_), wrap, cut);
  reader_.read(sample.table, from.columns, split.column,
               [=, keys = keys_.resize(from.size)](auto rank) {
                 std::ranges::transform(rows, keys, [=](uint32_t row) { return rank(row) - wrap; });
               });
  return part_by_keys(from, to, keys_.data(), cut);
}

}  // namespace bagwood
