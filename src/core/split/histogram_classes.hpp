// Histograms of class weights: a line of bins for each class, and one that counts rows.
// A vector holds four neighbouring bins, or edges, of one class. `Side` is Gini's or entropy's.
#pragma once

#include "split/bins.hpp"

namespace bagwood {

struct ClassBinSums {
  static size_t numbers_in_bin(const NodeStats& node) { return node.n_classes + 1; }
  static void sum(const NodeStats& node, std::span<const Binning> binnings, const BinSums* sums) {
    fill_bins<double>(node.n, binnings, sums,
                      [pairs = node.pairs, class_of = node.class_of_label.data()](size_t i) {
                        return Entry<double>{class_of[int64_t(pairs[i].target)], pairs[i].weight};
                      });
  }
  static void complete(const BestSplit& best, const Binning& binning, BinSums bins) {
    const NodeStats& node = best.node;
    const size_t first = binning.first, line = bins.line;
    for (size_t c = 0; binning.frequent && c < node.n_classes; ++c) {
      double* of_class = bins.numbers + c * line;
      Double4 others{};
      for (size_t b = 0; b + 4 < line; b += 4) others += load<Double4>(of_class + b);
      of_class[*binning.frequent - first] = std::max(node.totals[c] - bagwood::sum(others), 0.0);
    }
    if (best.min_rows == 1) return;  // rows are counted only for a limit on leaves
    uint32_t counts[2][kMaxBins] = {};
    for (size_t i = 0; i < node.n; ++i) ++counts[i % 2][binning.of_row[i]];
    for (size_t b = first; b <= binning.last; ++b)
      bins.numbers[node.n_classes * line + b - first] = counts[0][b] + counts[1][b];
  }
  static void copy_first(const NodeStats& node, BinSums bins, size_t to) {
    for (size_t c = 0; c <= node.n_classes; ++c)
      bins.numbers[c * bins.line + to] = bins.numbers[c * bins.line];
  }
  // Continues a running sum, of which to[-1] is the last, over four more cells.
  static Double4 accumulate(const double* cells, double* to) {
    const Double4 sums = running_sums(load<Double4>(cells)) + to[-1];
    store(to, sums);
    return sums;
  }
};

template <class Side>
struct ClassBins : ClassBinSums {
  static double score(const BestSplit& best, Edges& edges, BinSums bins) {
    const NodeStats& node = best.node;
    const EdgeLimits limits{best};
    const size_t size = edges.size(), n_classes = node.n_classes, line = bins.line;
    const double* cells = bins.numbers + (edges.first - edges.binning.first);
    const double* totals = node.totals.data();
    double *weights = edges.weights.data(), *rows = edges.rows.data(), *gains = edges.gains.data();
    double *left_costs = edges.left_costs.resize(size),
           *right_costs = edges.right_costs.resize(size);
    double* counts = edges.counts.resize(n_classes * size);
    for (size_t c = 0; c < n_classes; ++c) counts[c * size] = 0;
    for (size_t edge = 1; edge < size; edge += 4, cells += 4) {
      Double4 weight{};
      for (size_t c = 0; c < n_classes; ++c)
        weight += accumulate(cells + c * line, counts + c * size + edge);
      store(weights + edge, weight);
      if (best.min_rows > 1) accumulate(cells + n_classes * line, rows + edge);
    }
    if (best.min_rows == 1) {  // uncounted, an inner edge just has some rows on either side
      std::fill(rows + 1, rows + edges.count, 1);
      std::fill(rows + edges.count, rows + size, node.n);
    }

    Double4 top{};
    for (size_t edge = 1; edge < size; edge += 4) {
      const Double4 left_weight = load<Double4>(weights + edge),
                    per_left = 1 / max(left_weight, limits.least);
      const Double4 right_weight = limits.right_of(left_weight), per_right = 1 / right_weight;
      Double4 left_cost{}, right_cost{};
      for (size_t c = 0; c < n_classes; ++c) {
        const Double4 left = load<Double4>(counts + c * size + edge);
        const Double4 right = max(totals[c] - left, Double4{});
        left_cost += Side::terms(left, left_weight, per_left);
        right_cost += Side::terms(right, right_weight, per_right);
      }
      left_cost = Side::finish(left_cost, per_left);
      right_cost = Side::finish(right_cost, per_right);
      const Double4 gain = node.cost - left_cost - right_cost;
      store(left_costs + edge, left_cost);
      store(right_costs + edge, right_cost);
      store(gains + edge, gain);
      top = max(top, keep(limits.allow(load<Double4>(rows + edge), left_weight), gain));
    }
    left_costs[0] = right_costs[edges.count] = 0;
    return largest(top);
  }

  static void bound(const BestSplit& best, const Edges& edges, Buffer<uint32_t>& open) {
    const NodeStats& node = best.node;
    const EdgeLimits limits{best};
    const double most = node.cost - best.floor;
    for (size_t b = 0; b < edges.count; b += 4) {
      // Rows never lower a side's cost, so leaving the bin out gives a first bound.
      const Double4 excess =
          most - load<Double4>(&edges.left_costs[b]) - load<Double4>(&edges.right_costs[b + 1]);
      const uint32_t hits = bits_of(at_least(excess, Double4{}));
      if (!hits) continue;
      const auto each = [&](auto term) {
        Double4 total{};
        const double* counts = &edges.counts[b];
        for (size_t c = 0; c < node.n_classes; ++c, counts += edges.size()) {
          const Double4 left = load<Double4>(counts), upto = load<Double4>(counts + 1);
          total += term(left, upto - left, max(node.totals[c] - upto, Double4{}));
        }
        return total;
      };

      const Double4 before = load<Double4>(&edges.weights[b]),
                    after = load<Double4>(&edges.weights[b + 1]);
      const Double4 added = Side::least_added_cost(each, max(before, limits.least), after - before,
                                                   limits.right_of(after));
      each_bit(hits & bits_of(at_least(excess, added)), edges.first + b,
               [&](size_t bin) { open.push_back(bin); });
    }
  }

  static void scan(BestSplit& best, const Edges& edges, uint32_t b, std::span<const Item> items,
                   Scanner& scanner) {
    const NodeStats& node = best.node;
    const auto count = [&](size_t c, size_t edge) { return edges.counts[c * edges.size() + edge]; };
    const uint32_t rows_before = best.min_rows > 1 ? edges.rows[b] : 0;
    if (node.exact_gini())
      return scanner.scan_exact(
          best, edges.candidate, items, [&](size_t c) { return count(c, b); }, rows_before);
    Side left(node, scanner.rooms[0]), right(node, scanner.rooms[1]);
    left.assign(edges.weights[b], [&](uint32_t c) { return count(c, b); });
    right.assign(std::max(node.weight - edges.weights[b + 1], 0.0),
                 [&](uint32_t c) { return std::max(node.totals[c] - count(c, b + 1), 0.0); });
    scanner.scan(best, edges.candidate, items, left, right, rows_before);
  }
};

}  // namespace bagwood
