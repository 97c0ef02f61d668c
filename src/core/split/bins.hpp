// What the histogram search keeps for one column. histogram.hpp explains the terms.
#pragma once

#include "base/bits.hpp"
#include "split/gather.hpp"
#include "split/scan.hpp"

namespace bagwood {

// How one column shares out a node's rows among at most kMaxBins bins.
struct Binning {
  const uint8_t* of_row;  // by position
  uint32_t first, last;   // the outermost bins that hold rows
  bool has_missing;       // then they are bin 0, alone
  // Bins start at the given ranks, or else at origin + (bin << shift).
  const uint32_t* starts = nullptr;
  uint32_t origin = 0, shift = 0;
  const uint32_t* ranks = nullptr;       // by position, if they have been gathered
  std::optional<uint8_t> frequent = {};  // a bin whose rows are skipped: subtraction gives its sums

  // The least rank of a bin, or the end of the last one.
  uint32_t start(uint32_t bin) const { return starts ? starts[bin] : origin + (bin << shift); }
  bool needs_refining() const { return starts || shift; }
  // Then the bin has no cut inside.
  bool has_one_rank(uint32_t bin) const {
    return bin > last || (starts ? starts[bin] + 1 == starts[bin + 1] : bin == 0 || shift == 0);
  }
  // A bin of one rank that holds most rows, as zeros often do. This looks at 64 rows only: a wrong
  // guess costs time, and nothing else.
  std::optional<uint8_t> most_frequent(size_t n) const {
    if (n < kWord) return {};
    const uint8_t* probe = of_row + (n - kWord) / 2;
    const uint8_t guess = probe[0] == probe[1] ? probe[0] : probe[2];
    uint8_t count = 0;
    for (size_t i = 0; i < kWord; ++i) count += probe[i] == guess;
    if (count >= tuning::kFrequentRows && has_one_rank(guess)) return guess;
    return {};
  }
};

// One column's sums: lines of cells, each with a cell for every bin from the binning's first on.
struct BinSums {
  double* numbers;
  size_t line;  // the bins in use, and empty ones for vectors to overrun
};

// What one row adds to its bin's cell, and in which line.
template <class Cell>
struct Entry {
  size_t line;
  Cell amount;
};

// Adding to one cell twice in a row must wait for the first sum; the other columns fill the wait.
// Out of line, or the compiler would work out `cells` again for each row.
template <size_t count, class Cell, class MakeEntry>
[[gnu::noinline]] void add_to_bins(size_t n, const Binning* binnings, Cell* const* cells,
                                   size_t line, MakeEntry entry) {
  Cell* to[count];
  const uint8_t* bins[count];
  for (size_t k = 0; k < count; ++k) {
    to[k] = cells[k];
    bins[k] = binnings[k].of_row;
  }
  for (size_t i = 0; i < n; ++i) {
    const Entry<Cell> added = entry(i);
    size_t places[count];
    for (size_t k = 0; k < count; ++k) places[k] = added.line * line + bins[k][i];
    for (size_t k = 0; k < count; ++k) to[k][places[k]] += added.amount;
  }
}

// Adds entry(position) to the bins of each of these columns, whose lines are equally long.
template <class Cell, class MakeEntry>
void fill_bins(size_t n, std::span<const Binning> binnings, const BinSums* sums, MakeEntry entry) {
  const size_t line = sums->line;
  Cell* cells[kColumnsInPass];  // where bin 0 would be
  for (size_t k = 0; k < binnings.size(); ++k)
    cells[k] = reinterpret_cast<Cell*>(sums[k].numbers) - binnings[k].first;
  if (const Binning& lone = binnings[0]; lone.frequent) {
    const auto outside = [bins = lone.of_row, skipped = *lone.frequent](size_t i) {
      return bins[i] != skipped;
    };
    for (size_t begin = 0; begin < n; begin += kWord)
      each_bit(bits_where(begin, n, outside), begin,
               [=, to = cells[0], bins = lone.of_row](size_t i) {
                 to[entry(i).line * line + bins[i]] += entry(i).amount;
               });
    return;
  }
  with_count(binnings.size(),
             [&]<size_t count>() { add_to_bins<count>(n, binnings.data(), cells, line, entry); });
}

// One candidate's sums to the left of each edge. Edge b lies just before the b-th of its bins.
struct Edges {
  Candidate candidate;
  Binning binning;
  uint32_t first, count;                   // of the bins; neither end is empty
  Buffer<double> weights, rows, gains;     // by edge
  Buffer<double> sums, positives;          // residuals: by edge
  Buffer<double> counts;                   // classes: by class and edge
  Buffer<double> left_costs, right_costs;  // classes: by edge

  // With room for whole vectors after edge 0.
  size_t size() const { return (count + 3) / 4 * 4 + 1; }
};

// Which of four edges the limits on leaves allow, given what lies on their left.
struct EdgeLimits {
  const BestSplit& best;
  Double4 total = splat(best.total_weight), least = total * kLeastShare;
  Double4 first_cut = splat(best.min_rows), last_cut = splat(best.node.n - best.min_rows);
  Double4 min_weight = splat(best.min_weight);

  Double4 right_of(Double4 left) const { return max(total - left, least); }
  Mask4 allow(Double4 rows, Double4 left) const {
    const Double4 by_rows = min(rows - first_cut, last_cut - rows);
    return at_least(min(by_rows, min(left, right_of(left)) - min_weight), Double4{});
  }
};

}  // namespace bagwood
