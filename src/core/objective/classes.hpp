// What Gini and entropy share: the weight of each class in a node, and leaves of class shares.
#pragma once

#include "objective/outputs.hpp"

namespace bagwood {

class ClassStats : public NodeStats {
 public:
  explicit ClassStats(const Sample& sample) : NodeStats(sample) {
    totals.resize(width_);
    labels.resize(width_ + 1);
    class_of_label.resize(width_);
    if (outputs > 1 && width_ <= kClassesAsAmounts * outputs) list_flags();
  }

  void write_leaf(double* value) const {
    std::fill_n(value, width_, 0);
    if (n_flags_) {
      for (size_t k = 0; k < n_flags_; ++k) {
        const double share = std::min(std::max(amounts.mean(k), 0.0), 1.0);
        value[flag_labels_[k].unset] = 1 - share;
        value[flag_labels_[k].set] = share;
      }
    } else if (sums == Sums::residuals) {  // two classes, which were not counted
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

  // Several outputs of few classes are searched as amounts, which are flags of 0 or 1.
  void prepare_flags(Form form) {
    static constexpr auto kFourFlags = [] {
      std::array<std::array<double, 4>, 16> table{};
      for (size_t bits = 0; bits < 16; ++bits)
        for (size_t k = 0; k < 4; ++k) table[bits][k] = bits >> k & 1;
      return table;
    }();
    prepare_amounts(*this, form, n_flags_, [this](size_t v) {
      return [flags = &flags_[v], step = (n_flags_ + 3) / 4, rows = rows](size_t i) {
        return load<Double4>(&kFourFlags[flags[rows[i] * step]]);
      };
    });
  }

  const size_t width_ = sample.targets.width;
  size_t n_flags_ = 0;  // in a row

 private:
  // With more classes an output, it is quicker to count them.
  static constexpr size_t kClassesAsAmounts = 12;

  void list_flags() {
    const size_t all = sample.table.matrix.rows;
    const double* values = sample.targets.values;
    std::vector<double> low(values, values + outputs), high = low;
    for (size_t row = 0; row < all; ++row)
      for (size_t k = 0; k < outputs; ++k) {
        low[k] = std::min(low[k], values[row * outputs + k]);
        high[k] = std::max(high[k], values[row * outputs + k]);
      }
    bool two_classes = true;  // then one flag is enough for an output
    for (size_t k = 0; k < outputs; ++k) two_classes &= high[k] - low[k] <= 1;
    amounts.two_classes = two_classes;
    n_flags_ = two_classes ? outputs : width_;
    for (size_t k = 0; k < n_flags_; ++k)
      flag_labels_.push_back(two_classes ? FlagLabels{size_t(high[k]), size_t(low[k])}
                                         : FlagLabels{k, k});
    const size_t step = (n_flags_ + 3) / 4;
    flags_.resize(all * step);
    for (size_t row = 0; row < all; ++row)
      for (size_t k = 0; k < outputs; ++k) {
        const size_t label = int64_t(values[row * outputs + k]);
        const size_t place = two_classes ? k : label;
        flags_[row * step + place / 4] |= (label == flag_labels_[place].set) << place % 4;
      }
  }

  // Lists the labels present, and leaves their weights in by_label_. Returns the node's weight.
  double sum_by_label() {
    const size_t width = width_, size = n;
    const Pair* source = raw_pairs;
    double *sum = by_label_.data(), total = 0;
    uint32_t *present = labels.data(), count = 0;
    if (outputs == 1 && size >= 4 * width) {
      // Rows take turns among several copies, so that a run of one class need not wait for its sum.
      size_t i = 0;
      for (; i + kCopies <= size; i += kCopies)
        for (size_t k = 0; k < kCopies; ++k)
          sum[int64_t(source[i + k].target) * kCopies + k] += source[i + k].weight;
      for (; i < size; ++i) sum[int64_t(source[i].target) * kCopies] += source[i].weight;
      for (size_t label = 0; label < width; ++label) {
        double* copies = sum + label * kCopies;
        const double of_label = bagwood::sum(load<Double4>(copies) + load<Double4>(copies + 4));
        std::fill_n(copies, kCopies, 0);
        sum[label] = of_label;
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

  static constexpr size_t kCopies = 8;
  std::vector<double> by_label_ = std::vector<double>(kCopies * width_);  // zero between nodes
  // The class that a flag stands for when it is set, and when it is not, if that is one class too.
  struct FlagLabels {
    size_t set, unset;
  };
  std::vector<FlagLabels> flag_labels_;
  std::vector<uint8_t> flags_;  // by row, four in a byte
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
