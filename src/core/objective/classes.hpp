// What Gini and entropy share: the weight of each class in a node, and leaves of class shares.
#pragma once

#include "objective/node_stats.hpp"

namespace bagwood {

class ClassStats : public NodeStats {
 public:
  explicit ClassStats(const Sample& sample) : NodeStats(sample) {
    totals.resize(width_);
    labels.resize(width_ + 1);
    class_of_label.resize(width_);
  }

  void write_leaf(double* value) const {
    std::fill_n(value, width_, 0);
    if (sums == Sums::residuals) {  // two classes, which were not counted
      Double2 both{};
      const Double2 two_labels{double(labels[0]), double(labels[1])};
      for (const Pair& pair : std::span(raw_pairs, n))
        both += two_labels == pair.target ? Double2{pair.weight, pair.weight} : Double2{};
      for (int c : {0, 1}) value[labels[c]] = both[c] / (both[0] + both[1]);
    } else {
      for (uint32_t c = 0; c < n_classes; ++c) value[labels[c]] = totals[c] / weight;
    }
    if (width_ == 2 && (value[1] < bounds.low || value[1] > bounds.high)) {
      value[1] = std::clamp(value[1], bounds.low, bounds.high);
      value[0] = 1 - value[1];
    }
  }

 protected:
  // Sets the weight, the classes present and their totals, and whether the node is pure.
  void count_classes() {
    weight = sum_by_label();
    if (n_classes == 2 && labels[0] > labels[1]) std::swap(labels[0], labels[1]);
    for (uint32_t c = 0, count = n_classes; c < count; ++c) {
      class_of_label[labels[c]] = c;
      totals[c] = std::exchange(by_label_[labels[c]], 0);
    }
    cost = 0;
    pairs = raw_pairs;
    pure = n_classes == outputs;
  }

  const size_t width_ = sample.targets.width;

 private:
  // Lists the labels present, and leaves their weights in by_label_. Returns the node's weight.
  double sum_by_label() {
    const size_t width = width_, size = n;
    const Pair* source = raw_pairs;
    double *sum = by_label_.data(), total = 0;
    uint32_t *present = labels.data(), count = 0;
    if (outputs == 1 && size >= 4 * width) {
      // Rows take turns among four copies, so that a run of one class need not wait for its sum.
      size_t i = 0;
      for (; i + 4 <= size; i += 4)
        for (size_t k = 0; k < 4; ++k)
          sum[k * width + int64_t(source[i + k].target)] += source[i + k].weight;
      for (; i < size; ++i) sum[int64_t(source[i].target)] += source[i].weight;
      for (size_t label = 0; label < width; ++label) {
        for (size_t k = 1; k < 4; ++k) sum[label] += std::exchange(sum[k * width + label], 0);
        present[count] = label;
        count += sum[label] > 0;
        total += sum[label];
      }
    } else {
      const auto take = [&](double row_weight, int64_t label) {
        present[count] = label;
        count += std::bit_cast<uint64_t>(sum[label]) == 0;
        sum[label] += row_weight;
      };
      for (size_t i = 0; i < size; ++i) {
        total += source[i].weight;
        take(source[i].weight, source[i].target);
      }
      for (size_t k = 1; k < outputs; ++k)
        for (size_t i = 0; i < size; ++i) take(source[i].weight, target(i, k));
    }
    n_classes = count;
    return total;
  }

  std::vector<double> by_label_ = std::vector<double>(4 * width_);  // zero between nodes
};

// One side's weight in each class. `Side` keeps its cost up to date in `mixture`, through
// term(c, count), a class's part in it, and change(c, before, added): a constant time for a row.
template <class Side>
struct ClassSide {
  const NodeStats& node;
  double* counts;  // by class, and then as many numbers again for the Side
  double weight = 0, mixture = 0;

  ClassSide(const NodeStats& node, Buffer<double>& room)
      : node(node), counts(room.resize(2 * node.n_classes)) {
    std::ranges::fill(room, 0);
  }
  template <class Count>
  void assign(double total, Count count) {
    weight = total;
    for (uint32_t c = 0; c < node.n_classes; ++c) mixture += self().term(c, counts[c] = count(c));
  }
  void add_all() {
    assign(node.weight, [&](uint32_t c) { return node.totals[c]; });
  }
  void add(uint32_t i, double sign = 1) {
    const double w = sign * node.pairs[i].weight;
    const auto add_class = [&](uint32_t c) {
      mixture += self().change(c, std::exchange(counts[c], counts[c] + w), w);
    };
    add_class(node.class_at(i));
    for (size_t k = 1; k < node.outputs; ++k) add_class(node.class_at(i, k));
    weight += w;
  }
  double gain(double other_cost) { return node.cost - self().cost() - other_cost; }
  double value() const { return counts[1] / weight; }
  Side& self() { return static_cast<Side&>(*this); }
};

}  // namespace bagwood
