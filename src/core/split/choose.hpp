// Which method searches a node, and each of its columns. docs/kernel.md has the table.
#pragma once

#include <optional>

#include "base/tuning.hpp"
#include "objective/node_stats.hpp"

namespace bagwood {

inline constexpr uint32_t kMaxBins = 256;
// Lanes pack a row's rank and its position into 31 bits.
inline constexpr uint32_t kMaxLaneRank = (1 << 23) - 1;

// Whether these rows' ranks would overflow the cache, so that one-byte codes are the quicker read.
inline bool reads_codes(const Sample& sample, const Column& column, size_t rows) {
  return column.codes && rows >= tuning::kCodeRows &&
         rows * std::max<size_t>(sample.table.row_bytes, 128) >= tuning::kCodeBytes;
}

// Whether every column that separates two rows is as good as any other.
inline bool ties_two_rows(const Sample& sample) {
  const Settings& settings = sample.settings;
  return settings.traits.two_rows_tie && !sample.table.matrix.sparse() && !settings.random_cuts &&
         settings.monotonic.empty() && settings.min_leaf_share == 0;
}

struct Plan {
  Method method;            // never `fastest`
  bool fast_sums = false;   // lanes, random cuts and sparse: otherwise Scanner scores their cuts
  bool by_amounts = false;  // whatever has no fast sums is scored from the node's amounts
  uint32_t bins = 0;        // how many would pay in a histogram; 0 if there can be none
  uint32_t least_bins = tuning::kLeastBins;

  // The rest decide for one column, in a node that is searched a column at a time. A column that
  // gets neither the sparse method nor a histogram is scanned.
  bool skips_zeros(const NodeStats& node, uint32_t column, size_t entries) const {
    return (by_amounts || (fast_sums && !node.sample.settings.constraint(column))) &&
           entries < node.n && !node.columns[column].has_missing;
  }
  // Whether the column's codes serve as bins.
  bool bins_by_code(const NodeStats& node, uint32_t column) const {
    const Column& ranked = node.columns[column];
    const bool narrow = ranked.n_codes && !ranked.code_start;
    return bins && !node.sample.settings.constraint(column) &&
           (narrow || reads_codes(node.sample, ranked, node.n)) &&
           ranked.n_codes <= tuning::kCheapBins * bins;
  }
  // Otherwise each bin takes 2^shift of the ranks, which span this range in the node.
  std::optional<uint32_t> bin_shift(const NodeStats& node, uint32_t column, uint32_t span) const {
    if (!bins || node.sample.settings.constraint(column)) return {};
    if (span < std::min(tuning::kCheapBins * bins, kMaxBins)) return 0;
    if (bins >= least_bins) return std::bit_width(span / bins);
    return {};
  }
};

// A forced method is refused if it can search no node of this tree. The nodes and columns that it
// cannot search exactly are scanned instead, which Settings::searches shows.
inline Plan choose(const NodeStats& node) {
  const Settings& settings = node.sample.settings;
  const Table& table = node.sample.table;
  const Method asked = settings.method;
  const bool sparse = table.matrix.sparse(), dense_ranks = !sparse && !settings.random_cuts;
  const bool has_lanes = dense_ranks && table.top_rank < kMaxLaneRank;
  const bool has_sums = node.sums != Sums::general, one_output = node.outputs == 1;
  if (asked == Method::lanes && !has_lanes)
    throw std::invalid_argument("lanes need dense X, ranks below 2^23, and no random cuts");
  if (asked == Method::histogram && !(dense_ranks && has_sums && one_output))
    throw std::invalid_argument(
        "histograms need dense X, no random cuts, and one output under Gini, entropy or squared "
        "error");

  // The fast methods get one side's sums by subtracting the other's from the node's.
  const bool subtracts = has_sums && !node.ill_conditioned() && asked != Method::scan;
  const bool free = settings.monotonic.empty(), in_vectors = subtracts && one_output && free;
  const bool by_amounts = node.subtracts_amounts() && asked != Method::scan;
  if (node.n == 2 && ties_two_rows(node.sample)) return {Method::two_rows};
  if (settings.random_cuts && !sparse)
    return {Method::random_cuts, in_vectors || (subtracts && node.sums == Sums::residuals),
            by_amounts};
  if (has_lanes && node.n <= tuning::kLaneRows &&
      (asked == Method::fastest || asked == Method::lanes)) {
    const bool few_classes = node.sums == Sums::gini && node.n_classes <= tuning::kLaneClasses;
    return {Method::lanes, in_vectors && (node.sums == Sums::residuals || few_classes), by_amounts};
  }

  Plan plan{sparse ? Method::sparse : Method::scan, subtracts, by_amounts};
  if (!subtracts || !one_output || settings.random_cuts || asked == Method::lanes) return plan;
  const uint32_t for_classes = node.sums == Sums::gini
                                   ? node.n_classes / (node.exact_gini() ? 2 : 4)
                               : node.sums == Sums::entropy ? 2 * node.n_classes
                                                            : 0;
  plan.bins = std::clamp<uint32_t>(node.n / (tuning::kRowsPerBin + for_classes), 2, kMaxBins - 1);
  if (!sparse) plan.method = Method::histogram;
  if (asked == Method::histogram) plan.least_bins = 0;
  return plan;
}

}  // namespace bagwood
