// The search for large nodes: a histogram, as in gradient boosting libraries, but exact.
//
//   bin   a run of neighbouring ranks, whose rows are summed together
//   edge  the cut between two bins
//   open  a bin whose inside may hold the best cut, as far as a bound on its gains can tell
//
// Say ranks 0-39 fall into four bins, the three edges gain 2, 9 and 4, and the bins' bounds are
// 3, 11, 9.5 and 5. Only the middle two can beat 9, so only their rows are sorted and scanned.
// docs/exactness.md derives the bounds.
#pragma once

#include "split/histogram_classes.hpp"
#include "split/histogram_residuals.hpp"

namespace bagwood {

class Histogram {
  // Calls use(kind), with the kind of bins for the node's sums. Each kind can sum() rows into bins,
  // complete() the sums, score() the edges and return the best gain, bound() to list the open bins,
  // and scan() one.
  template <class Use>
  static auto with_bins(const BestSplit& best, Use use) {
    return with_fast_side(best.node.sums, [&]<class Side>() {
      return use(
          std::conditional_t<std::is_same_v<Side, ResidualSide>, ResidualBins, ClassBins<Side>>());
    });
  }

 public:
  // Queues a column. The binning's arrays must last until it is refined.
  void add(BestSplit& best, const Candidate& candidate, Binning binning) {
    best.node.sample.settings.count_search(Method::histogram);
    binning.frequent = binning.most_frequent(best.node.n);
    if (binning.frequent) return sum_and_score(best, &candidate, {&binning, 1});
    candidates_[queued_] = candidate;
    binnings_[queued_] = binning;
    if (++queued_ == kColumnsInPass) flush(best);
  }

  // Offers the edges of the queued columns. Returns the candidates whose bins are yet to be
  // refined, which last until the next add().
  std::span<const Edges> score_queued(BestSplit& best) {
    flush(best);
    return {edges_.data(), std::exchange(unrefined_, 0)};
  }

  // Offers the cuts inside a candidate's bins. It may come from another thread's histogram.
  void refine(BestSplit& best, const Edges& edges) {
    open_.clear();
    with_bins(best, [&](auto kind) { kind.bound(best, edges, open_); });
    const auto no_cut = [&](uint32_t bin) { return edges.binning.has_one_rank(bin); };
    open_.resize(std::remove_if(open_.begin(), open_.end(), no_cut) - open_.begin());
    if (open_.size()) scan_open(best, edges);
  }

 private:
  void flush(BestSplit& best) {
    if (queued_) sum_and_score(best, candidates_, {binnings_, queued_});
    queued_ = 0;
  }

  // Sums these columns' bins in one pass over the rows, and offers their edges.
  void sum_and_score(BestSplit& best, const Candidate* candidates,
                     std::span<const Binning> binnings) {
    size_t line = 0;
    for (const Binning& binning : binnings)
      line = std::max<size_t>(line, binning.last - binning.first + 5);
    BinSums sums[kColumnsInPass];
    with_bins(best, [&](auto kind) {
      const size_t vectors = (line * kind.numbers_in_bin(best.node) + 3) / 4;
      if (cells_.size() < vectors * binnings.size()) cells_.resize(vectors * binnings.size());
      std::fill_n(cells_.data(), vectors * binnings.size(), Double4{});
      for (size_t k = 0; k < binnings.size(); ++k)
        sums[k] = {reinterpret_cast<double*>(&cells_[k * vectors]), line};
      kind.sum(best.node, binnings, sums);
      for (size_t k = 0; k < binnings.size(); ++k) kind.complete(best, binnings[k], sums[k]);
    });
    for (size_t k = 0; k < binnings.size(); ++k) score(best, candidates[k], binnings[k], sums[k]);
  }

  void score(BestSplit& best, Candidate candidate, const Binning& binning, BinSums sums) {
    const NodeStats& node = best.node;
    const uint32_t first = binning.first, end = binning.last + 1;
    if (!binning.has_missing) return score_edges(best, candidate, binning, sums, first, end);

    candidate.missing = Missing::left;
    score_edges(best, candidate, binning, sums, 0, end);
    // The missing values move from the first bin to one after the last.
    with_bins(best, [&](auto kind) { kind.copy_first(node, sums, end); });
    uint8_t before_next = UINT8_MAX;
    for (uint8_t bin : std::span(binning.of_row, node.n))
      before_next = std::min<uint8_t>(before_next, bin - 1);
    candidate.missing = Missing::right;
    score_edges(best, candidate, binning, sums, before_next + 1, end + 1);
  }

  void score_edges(BestSplit& best, const Candidate& candidate, const Binning& binning,
                   BinSums sums, uint32_t first, uint32_t end) {
    if (unrefined_ == edges_.size()) edges_.emplace_back();
    Edges& edges = edges_[unrefined_];
    unrefined_ += binning.needs_refining();
    edges.candidate = candidate;
    edges.binning = binning;
    edges.first = first;
    edges.count = end - first;
    const size_t size = edges.size();
    edges.weights.resize(size)[0] = edges.rows.resize(size)[0] = edges.gains.resize(size)[0] = 0;

    const double top = with_bins(best, [&](auto kind) { return kind.score(best, edges, sums); });
    if (top < best.floor) return;
    const Double4 wanted = splat(std::max(top - 2 / best.scale, best.floor));
    const EdgeLimits limits{best};
    for (size_t edge = 1; edge < size; edge += 4) {
      const auto here = [edge](const Buffer<double>& x) { return load<Double4>(&x[edge]); };
      if (const uint32_t hits = bits_of(at_least(here(edges.gains), wanted)))
        each_bit(hits & bits_of(limits.allow(here(edges.rows), here(edges.weights))), edge,
                 [&](size_t hit) {
                   best.offer(candidate, binning.start(first + hit), edges.gains[hit]);
                 });
    }
  }

  // Finds the rows of the open bins, sorts them, and scans each bin.
  void scan_open(BestSplit& best, const Edges& edges) {
    const NodeStats& node = best.node;
    const Binning& binning = edges.binning;
    bool is_open[kMaxBins] = {};
    for (uint32_t bin : open_) is_open[bin] = true;
    const uint8_t *bins = binning.of_row, low = open_[0], span = open_.end()[-1] - low;
    Item* const items = items_.resize(node.n + 1);
    size_t count = 0;
    for (size_t begin = 0, n = node.n; begin < n; begin += kWord)
      each_bit(bits_where(begin, n, [=](size_t i) { return uint8_t(bins[i] - low) <= span; }),
               begin, [&](size_t i) {
                 items[count].row = i;
                 count += is_open[bins[i]];
               });
    items_.resize(count);
    const Column column = node.columns[edges.candidate.column];
    const Pair* pairs = node.pairs;
    for (Item& item : items_) {
      item.key = binning.ranks ? binning.ranks[item.row] : column.rank(node.rows[item.row]);
      __builtin_prefetch(pairs + item.row);  // the scan will want them, and in no useful order
    }
    sort_items(items_, binning.start(low), binning.start(low + span + 1) - 1, spare_);

    const Item* next = items_.begin();
    for (uint32_t bin : open_) {
      const Item* first = next;
      for (const uint32_t end = binning.start(bin + 1); next != items_.end() && next->key < end;)
        ++next;
      const std::span in_bin(first, next);
      if (in_bin.empty() || in_bin.front().key == in_bin.back().key) continue;
      with_bins(best,
                [&](auto kind) { kind.scan(best, edges, bin - edges.first, in_bin, scanner_); });
    }
  }

  Candidate candidates_[kColumnsInPass];
  Binning binnings_[kColumnsInPass];
  size_t queued_ = 0;
  std::vector<Double4> cells_;
  std::vector<Edges> edges_;
  size_t unrefined_ = 0;  // among edges_
  Buffer<uint32_t> open_;
  Buffer<Item> items_, spare_;
  Scanner scanner_;
};

}  // namespace bagwood
