// Parting a node's rows by its split.
#include "search/splitter.hpp"

namespace bagwood {
namespace {

// Each side keeps to one direction through the table, which the prefetcher can follow.
template <class GoesLeft>
uint32_t move_rows(const Rows from, const Rows to, GoesLeft goes_left) {
  size_t left = 0;
  for (size_t i = 0, spare = from.size - 1; i < from.size; ++i, --spare) {
    const uint32_t row = from.numbers[i];
    const size_t step = goes_left(row), place = left + (spare & (step - 1));
    to.numbers[place] = row;
    to.pairs[place] = from.pairs[i];
    left += step;
  }
  return left;
}

uint32_t part_by_values(const Sample& sample, const Rows& from, const Rows& to,
                        const Split& split) {
  const Matrix& matrix = sample.table.matrix;
  const auto by = [&, threshold = split.threshold](auto value) {
    if (split.missing == Missing::left)
      return move_rows(from, to, [=](uint32_t row) { return !(value(row) >= threshold); });
    return move_rows(from, to, [=](uint32_t row) { return value(row) < threshold; });
  };
  if (sample.table.n_levels[split.column])
    return by([&](uint32_t row) { return sample.value(row, split.column); });
  return matrix.typed([&](auto* x) {
    return by([column = x + split.column * matrix.column_step,
               down = matrix.row_step](uint32_t row) { return column[row * down]; });
  });
}

// A row's code settles its side, unless it could be nearer to the cut than any row so far. The
// window of such codes soon closes, so few ranks are read.
Parting part_by_codes(const Rows& from, const Rows& to, const Column& column, uint32_t wrap,
                      uint32_t cut) {
  struct Window {
    uint32_t first = 0, end = Column::kMaxCodes;
  };
  Parting parting{};
  int64_t below = -1, above = INT64_MAX;
  const auto look = [&](uint32_t row, Window window) __attribute__((noinline)) {
    const uint32_t key = column.rank(row) - wrap, code = column.codes[row];
    const uint32_t place = static_cast<uint8_t>(code - wrap);
    const bool solid =
        !column.code_start || column.code_start[code] + 1 == column.code_start[code + 1];
    if (key < cut && key > below) below = key, parting.below = row, window.first = place + solid;
    if (key >= cut && key < above) above = key, parting.above = row, window.end = place + !solid;
    return std::pair(key < cut, window);
  };
  parting.left_rows = move_rows(
      from, to, [&look, wrap, codes = column.codes, window = Window()](uint32_t row) mutable {
        const uint32_t place = static_cast<uint8_t>(codes[row] - wrap);
        if (place - window.first >= window.end - window.first) [[likely]]
          return place < window.first;
        const auto [left, narrower] = look(row, window);
        window = narrower;
        return left;
      });
  return parting;
}

}  // namespace

Parting Splitter::part(const Sample& sample, const Rows& from, const Rows& to, const Split& split) {
  if (split.sorted) {
    const uint8_t* order = lanes_.order();
    const auto [numbers, pairs, n] = to;
    for (size_t i = 0; i < n; ++i)
      numbers[i] = from.numbers[order[i]], pairs[i] = from.pairs[order[i]];
    return {lanes_.left_rows(), numbers[lanes_.left_rows() - 1], numbers[lanes_.left_rows()]};
  }
  if (sample.settings.random_cuts && !sample.table.matrix.sparse())
    return {part_by_values(sample, from, to, split), 0, 0};
  // Taking 1 from every rank wraps the missing values round to the top.
  const uint32_t wrap = split.missing == Missing::right, cut = split.cut - wrap;
  const Column column = sample.columns[split.column];
  if (reads_codes(sample, column, from.size)) return part_by_codes(from, to, column, wrap, cut);
  Parting parting;
  reader_.read(sample, split.column, [&](auto rank) {
    // Measured from the cut, the nearest row on the left is the farthest away, round the circle.
    uint64_t nearest = UINT64_MAX, farthest = 0;
    parting.left_rows = move_rows(from, to, [&, cut = uint64_t{cut} << 32](uint32_t row) {
      const uint64_t key = uint64_t{rank(row) - wrap} << 32 | row;
      nearest = std::min(nearest, key - cut);
      farthest = std::max(farthest, key - cut);
      return key < cut;
    });
    parting.below = farthest, parting.above = nearest;
  });
  return parting;
}

}  // namespace bagwood
