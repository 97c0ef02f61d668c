#include "split/histogram.hpp"

#include <numeric>

#include "base/bits.hpp"

namespace bagwood {
namespace {

// Looks at some rows only: a wrong guess costs time, and nothing else.
FrequentBin find_frequent_bin(const Binning& binning, size_t n) {
  constexpr uint8_t kEnough = 40;  // of 64
  if (n < kWord) return {};
  const uint8_t* some = binning.of_row + (n - kWord) / 2;
  const uint8_t guess = some[0] == some[1] ? some[0] : some[2];
  uint8_t count = 0;
  for (size_t i = 0; i < kWord; ++i) count += some[i] == guess;
  return count >= kEnough && binning.has_one_rank(guess) ? FrequentBin(guess) : FrequentBin();
}

}  // namespace

uint32_t Histogram::affordable(const BestSplit& best, const Candidate& candidate) {
  const NodeStats& node = best.node;
  const Settings& settings = node.sample.settings;
  if (node.form > Form::entropy || node.ill_conditioned || node.outputs > 1 ||
      settings.random_cuts || best.constraint(candidate.column) || settings.method == Method::scan)
    return 0;
  // Scoring a bucket costs about as much as summing this many rows.
  const uint32_t rows = node.form == Form::moments ? 4
                        : node.form == Form::gini  ? 4 + node.n_classes / 4
                                                   : 4 + 2 * node.n_classes;
  return std::clamp<uint32_t>(node.n / rows, 2, kMost - 1);
}

void Histogram::score(BestSplit& best, Candidate candidate, const Binning& binning) {
  const NodeStats& node = best.node;
  const uint32_t first = binning.first, end = binning.last + 1;
  line_ = end - first + 4;
  const FrequentBin frequent = find_frequent_bin(binning, node.n);
  node.form == Form::moments ? sum_moments(node, binning, frequent)
                             : sum_classes(best, binning, frequent);
  if (!binning.has_missing) return score_edges(best, candidate, binning, first, end);

  candidate.missing = Missing::left;
  score_edges(best, candidate, binning, 0, end);
  // The missing values move from the first bucket to one after the last.
  if (node.form == Form::moments) {
    cells_[end] = cells_[0];
  } else {
    for (size_t c = 0; c <= node.n_classes; ++c) cells()[c * line_ + end] = cells()[c * line_];
  }
  uint8_t before_next = UINT8_MAX;
  for (uint8_t bucket : std::span(binning.of_row, node.n))
    before_next = std::min<uint8_t>(before_next, bucket - 1);
  candidate.missing = Missing::right;
  score_edges(best, candidate, binning, before_next + 1, end + 1);
}

// Calls add(cells, bucket, position) for every row outside the crowded bucket, if there is one.
template <class Add>
void Histogram::sum(size_t n, size_t length, const uint8_t* buckets, FrequentBin frequent,
                    Add add) {
  // Adding to one cell twice in a row must wait for the first sum. Where rows far outnumber cells,
  // they take turns among four copies of the cells.
  const size_t vectors = (length + 3) / 4,
               step = !frequent && length <= 512 && length * 2 <= n ? vectors : 0;
  if (cells_.size() < vectors + 3 * step) cells_.resize(vectors + 3 * step);
  Double4* const cells = cells_.data();
  std::fill_n(cells, vectors + 3 * step, Double4{});
  if (frequent) {
    const auto outside = [=, crowded = *frequent](size_t i) { return buckets[i] != crowded; };
    for (size_t begin = 0; begin < n; begin += kWord)
      each_bit(bits_where(begin, n, outside), begin, [=](size_t i) { add(cells, buckets[i], i); });
    return;
  }
  size_t i = 0;
  for (; i + 4 <= n; i += 4) {
    const size_t own[] = {buckets[i], buckets[i + 1], buckets[i + 2], buckets[i + 3]};
    for (size_t k = 0; k < 4; ++k) add(cells + k * step, own[k], i + k);
  }
  for (; i < n; ++i) add(cells, buckets[i], i);
  for (size_t c = 0; c < step; ++c)
    cells[c] = (cells[c] + cells[step + c]) + (cells[2 * step + c] + cells[3 * step + c]);
}

void Histogram::sum_moments(const NodeStats& node, const Binning& binning, FrequentBin frequent) {
  const Pair* pairs = node.pairs;
  const size_t first = binning.first;
  sum(node.n, 4 * line_, binning.of_row, frequent, [=](Double4* cells, size_t bucket, size_t i) {
    cells[bucket - first] +=
        max(keep(Mask4{-1, -1, 0, -1}, load_twice(pairs + i)), Double4{0, -kInfinity, 1, 0});
  });
  if (!frequent) return;
  const Double4 others = std::accumulate(&cells_[0], &cells_[line_ - 1], Double4{});
  cells_[*frequent - first] = Double4{std::max(node.weight - others[0], node.weight * kLeastShare),
                                      -others[1], node.n - others[2], 0};
}

void Histogram::sum_classes(const BestSplit& best, const Binning& binning, FrequentBin frequent) {
  const NodeStats& node = best.node;
  const Pair* pairs = node.pairs;
  const uint32_t* classes = node.classes.data();
  const size_t first = binning.first, line = line_;
  sum(node.n, (node.n_classes + 1) * line, binning.of_row, frequent,
      [=](Double4* cells, size_t bucket, size_t i) {
        reinterpret_cast<double*>(cells)[classes[i] * line + bucket - first] += pairs[i].weight;
      });
  for (size_t c = 0; frequent && c < node.n_classes; ++c) {
    double* own = cells() + c * line;
    Double4 others{};
    for (size_t b = 0; b + 4 < line; b += 4) others += load<Double4>(own + b);
    own[*frequent - first] = std::max(node.totals[c] - bagwood::sum(others), 0.0);
  }
  if (best.min_rows == 1) return;  // rows are counted only for a limit on leaves
  uint32_t counts[2][kMost] = {};
  for (size_t i = 0; i < node.n; ++i) ++counts[i % 2][binning.of_row[i]];
  for (size_t b = first; b <= binning.last; ++b)
    cells()[node.n_classes * line + b - first] = counts[0][b] + counts[1][b];
}

void Histogram::score_edges(BestSplit& best, const Candidate& candidate, const Binning& binning,
                            uint32_t first, uint32_t end) {
  if (unrefined_ == edges_.size()) edges_.emplace_back();
  Edges& edges = edges_[unrefined_];
  unrefined_ += !binning.is_exact();
  edges.candidate = candidate, edges.binning = binning;
  edges.first = first, edges.count = end - first;
  const size_t skipped = first - binning.first, size = edges.size();
  edges.weights.resize(size)[0] = edges.rows.resize(size)[0] = edges.gains.resize(size)[0] = 0;

  const Form form = best.node.form;
  const double top = form == Form::moments ? score_moments(best, edges, cells() + 4 * skipped)
                     : form == Form::gini
                         ? score_classes<Form::gini>(best, edges, cells() + skipped)
                         : score_classes<Form::entropy>(best, edges, cells() + skipped);
  if (top < best.floor()) return;
  const Double4 wanted = splat(std::max(top - 2 / best.scale, best.floor()));
  const EdgeLimits limits(best);
  for (size_t edge = 1; edge < size; edge += 4) {
    const auto here = [edge](const Buffer<double>& x) { return load<Double4>(&x[edge]); };
    if (const uint32_t hits = bits_of(at_least(here(edges.gains), wanted)))
      each_bit(
          hits & bits_of(limits.allow(here(edges.rows), here(edges.weights))), edge,
          [&](size_t hit) { best.offer(candidate, binning.start(first + hit), edges.gains[hit]); });
  }
}

void Histogram::refine(BestSplit& best) {
  const Form form = best.node.form;
  for (const Edges& edges : std::span(edges_.data(), std::exchange(unrefined_, 0))) {
    open_.clear();
    form == Form::moments ? bound_moments(best, edges)
    : form == Form::gini  ? bound_classes<Form::gini>(best, edges)
                          : bound_classes<Form::entropy>(best, edges);
    const auto solid = [&](uint32_t bucket) { return edges.binning.has_one_rank(bucket); };
    open_.resize(std::remove_if(open_.begin(), open_.end(), solid) - open_.begin());
    if (open_.size()) scan_open(best, edges);
  }
}

void Histogram::scan_open(BestSplit& best, const Edges& edges) {
  const NodeStats& node = best.node;
  const Binning& binning = edges.binning;
  bool is_open[kMost] = {};
  for (uint32_t bucket : open_) is_open[bucket] = true;
  const uint8_t *buckets = binning.of_row, low = open_[0], span = open_.end()[-1] - low;
  Item* const items = items_.resize(node.n + 1);
  size_t count = 0;
  for (size_t begin = 0, n = node.n; begin < n; begin += kWord)
    each_bit(bits_where(begin, n, [=](size_t i) { return uint8_t(buckets[i] - low) <= span; }),
             begin, [&](size_t i) {
               items[count].row = i;
               count += is_open[buckets[i]];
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
  for (uint32_t bucket : open_) {
    const Item* first = next;
    for (const uint32_t end = binning.start(bucket + 1); next != items_.end() && next->key < end;)
      ++next;
    const std::span own(first, next);
    if (own.empty() || own.front().key == own.back().key) continue;
    const uint32_t b = bucket - edges.first;
    node.form == Form::moments ? scan_moments(best, edges, b, own)
    : node.form == Form::gini  ? scan_classes<Form::gini>(best, edges, b, own)
                               : scan_classes<Form::entropy>(best, edges, b, own);
  }
}

}  // namespace bagwood
