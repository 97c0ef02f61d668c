#include "objective/node_stats.hpp"

#include <cmath>

namespace bagwood {
namespace {

// Midway between the two middle values where they halve the weight exactly.
double weighted_median(std::span<Pair> pairs, double weight) {
  std::ranges::stable_sort(pairs, {}, &Pair::target);
  const double slack = weight * 1e-14;
  double below = 0;
  for (size_t i = 0; i + 1 < pairs.size(); ++i) {
    below += pairs[i].weight;
    if (2 * below > weight + slack) return pairs[i].target;
    if (2 * below >= weight - slack) return (pairs[i].target + pairs[i + 1].target) / 2;
  }
  return pairs.back().target;
}

}  // namespace

NodeStats::NodeStats(const Sample& sample)
    : sample(sample),
      outputs(sample.targets.outputs),
      labels(sample.targets.width + 1),
      totals(sample.targets.width),
      origin(outputs),
      offset(outputs),
      tally_(4 * sample.targets.width),
      class_of_label_(sample.targets.width),
      small_(kSmallRows + 1, Pair{1, 0}) {}  // idle lanes of the search read any of these

void NodeStats::describe(const Rows& node, Pair* spare) {
  rows = node.numbers, raw_pairs = node.pairs, n = node.size, columns = node.columns;
  pairs = room_ = n <= kSmallRows ? small_.data() : spare;
  const Criterion criterion = sample.settings.criterion;
  const bool binary = criterion == Criterion::gini && sample.targets.width == 2;
  if (outputs == 1 && (binary || criterion == Criterion::squared_error)) {
    labels[0] = 0, labels[1] = 1;
    describe_moments(raw_pairs);
  } else if (sample.settings.classifies()) {
    describe_classes();
  } else {
    describe_vectors();
  }
  ill_conditioned = !sample.whole_weights && cost < 1e-5 * weight;
}

// Two rows a step, as (weight, target, weight, target).
void NodeStats::describe_moments(const Pair* source) {
  const uint32_t even = n & ~1u;
  const double first = source[0].target;
  const Double4 start{0, first, 0, first};
  const auto weights = [](Double4 x) { return evens(splat(1), x); };
  const auto two = [=](size_t i) { return load<Double4>(source + i) - start; };
  // An odd row goes with a weightless twin. So does a spare one, which saves a branch.
  const Double4 last =
      keep(Mask4{-int64_t{n % 2}, -1, 0, -1}, load_twice(source + (n - 1)) - start);

  Double4 sums{}, low{}, high{};
  const auto take = [&](Double4 x) {
    sums += x * weights(x);
    low = min(low, x);
    high = max(high, x);
  };
  for (size_t i = 0; i < even; i += 2) take(two(i));
  take(last);
  const double least = std::min(low[1], low[3]), most = std::max(high[1], high[3]);
  form = Form::moments;
  weight = sums[0] + sums[2];
  origin[0] = first;
  offset[0] = cost = 0;
  range = most - least;
  pure = range == 0;
  if (pure) return;

  range = std::max(range, std::numeric_limits<double>::min());
  const double mean = offset[0] = (sums[1] + sums[3]) / weight, inverse = 1 / range;
  highest = (most - mean) * inverse;
  lowest = (least - mean) * inverse;
  const Double4 centre{0, mean, 0, mean}, scale{1, inverse, 1, inverse};
  Double4 squares{};
  const auto weigh = [&](Double4 x) {
    const Double4 residuals = (x - centre) * scale, weighted = residuals * weights(x);
    squares += weighted * residuals;
    return weighted;
  };
  Pair* own = room_;
  for (size_t i = 0; i < even; i += 2) store(own + i, weigh(two(i)));
  const Double4 odd = weigh(last);
  store(n % 2 ? own + even : &small_.back(), Double2{odd[0], odd[1]});
  cost = squares[1] + squares[3];
  cost_unit = sample.settings.classifies() ? 2 : range * range;
}

// Lists the labels present, and leaves their weights in the tally. Returns the node's weight.
double NodeStats::tally_classes() {
  const size_t width = sample.targets.width, size = n;
  const Pair* source = raw_pairs;
  double* tally = tally_.data();
  uint32_t* present = labels.data();
  uint32_t count = 0;
  double total = 0;
  if (outputs == 1 && size >= 4 * width) {
    // Rows take turns among four tallies, so that a run of one class need not wait for its sums.
    size_t i = 0;
    for (; i + 4 <= size; i += 4)
      for (size_t k = 0; k < 4; ++k)
        tally[k * width + int64_t(source[i + k].target)] += source[i + k].weight;
    for (; i < size; ++i) tally[int64_t(source[i].target)] += source[i].weight;
    for (size_t label = 0; label < width; ++label) {
      for (size_t k = 1; k < 4; ++k) tally[label] += std::exchange(tally[k * width + label], 0);
      present[count] = label;
      count += tally[label] > 0;
      total += tally[label];
    }
  } else {
    const auto take = [&](double row_weight, int64_t label) {
      present[count] = label;
      count += std::bit_cast<uint64_t>(tally[label]) == 0;
      tally[label] += row_weight;
    };
    for (size_t i = 0; i < size; ++i)
      total += source[i].weight, take(source[i].weight, source[i].target);
    for (size_t k = 1; k < outputs; ++k)
      for (size_t i = 0; i < size; ++i)
        take(source[i].weight, sample.targets.values[rows[i] * outputs + k]);
  }
  n_classes = count;
  return total;
}

void NodeStats::describe_classes() {
  const double total = weight = tally_classes();
  const uint32_t count = n_classes;
  if (count == 2 && labels[0] > labels[1]) std::swap(labels[0], labels[1]);
  for (uint32_t c = 0; c < count; ++c) {
    class_of_label_[labels[c]] = c;
    totals[c] = std::exchange(tally_[labels[c]], 0);
  }

  const bool gini = sample.settings.criterion == Criterion::gini;
  form = gini ? Form::gini : Form::entropy;
  cost = 0;
  pure = count == outputs;
  if (pure) return;

  const uint32_t* class_of = class_of_label_.data();
  const Pair* source = raw_pairs;
  const size_t size = n;
  const auto class_at = [=](size_t i) -> int32_t { return class_of[int64_t(source[i].target)]; };
  if (const bool binary = gini && count == 2; binary || size <= kSmallRows) {
    Pair* own = room_;
    for (size_t i = 0; i < size; ++i)
      store(own + i, Double2{source[i].weight, double(class_at(i))});
    if (binary) return describe_moments(own);
  } else {
    pairs = raw_pairs;
  }
  uint32_t* own_classes = classes.resize(size * outputs);
  for (size_t i = 0; i < size; ++i) own_classes[i] = class_at(i);
  for (size_t k = 1; k < outputs; ++k)
    for (size_t i = 0; i < size; ++i)
      own_classes[k * size + i] = class_of[int64_t(sample.targets.values[rows[i] * outputs + k])];
  const double inverse = 1 / total;
  for (uint32_t c = 0; c < count; ++c)
    cost += totals[c] * (gini ? (total - totals[c]) * inverse : -ln(totals[c] * inverse));
  cost_unit = (gini ? 1 : 1.4426950408889634) / outputs;  // entropy is reported in bits
}

void NodeStats::describe_vectors() {
  const Criterion criterion = sample.settings.criterion;
  form = criterion == Criterion::poisson          ? Form::poisson
         : criterion == Criterion::absolute_error ? Form::medians
                                                  : Form::vectors;
  const auto target = [&](uint32_t i, size_t k) {
    return k == 0 ? raw_pairs[i].target : sample.targets.values[rows[i] * outputs + k];
  };
  weight = range = cost = 0;
  for (uint32_t i = 0; i < n; ++i) weight += (room_[i] = raw_pairs[i]).weight;
  double top = 0;
  for (size_t k = 0; k < outputs; ++k) {
    origin[k] = target(0, k);
    offset[k] = 0;
    sorted_.clear();
    for (uint32_t i = 0; i < n; ++i) {
      offset[k] += pairs[i].weight * (target(i, k) - origin[k]);
      range = std::max(range, std::abs(target(i, k) - origin[k]));
      top = std::max(top, target(i, k));
      if (form == Form::medians) sorted_.push_back({pairs[i].weight, target(i, k)});
    }
    offset[k] /= weight;
    if (form == Form::medians) origin[k] = weighted_median(sorted_, weight), offset[k] = 0;
  }
  pure = range == 0;
  if (pure) return;

  if (form == Form::poisson) range = top;  // a shift would change the deviance
  targets.resize(n * outputs);
  for (uint32_t i = 0; i < n; ++i) {
    for (size_t k = 0; k < outputs; ++k) {
      double& y = targets[i * outputs + k];
      if (form == Form::poisson) {
        y = target(i, k) / range;
        if (y > 0) cost += pairs[i].weight * y * ln(target(i, k) / (origin[k] + offset[k]));
      } else {
        y = (target(i, k) - origin[k] - offset[k]) / range;
        cost += pairs[i].weight * (form == Form::medians ? std::abs(y) : y * y);
      }
    }
  }
  cost = std::max(cost, 0.0);
  cost_unit = (form == Form::vectors ? range * range : range) / outputs;
}

void NodeStats::write_value(double* value) const {
  const size_t width = sample.targets.width;
  if (!sample.settings.classifies()) {
    for (size_t k = 0; k < width; ++k) value[k] = origin[k] + offset[k];
    value[0] = std::clamp(value[0], bounds.low, bounds.high);
    return;
  }
  std::fill_n(value, width, 0);
  if (form == Form::moments) {
    Double2 both{};
    const Double2 own{double(labels[0]), double(labels[1])};
    for (const Pair& pair : std::span(raw_pairs, n))
      both += own == pair.target ? Double2{pair.weight, pair.weight} : Double2{};
    value[labels[0]] = both[0] / (both[0] + both[1]);
    value[labels[1]] = both[1] / (both[0] + both[1]);
  } else {
    for (uint32_t c = 0; c < n_classes; ++c) value[labels[c]] = totals[c] / weight;
  }
  if (width == 2 && (value[1] < bounds.low || value[1] > bounds.high)) {
    value[1] = std::clamp(value[1], bounds.low, bounds.high);
    value[0] = 1 - value[1];
  }
}

}  // namespace bagwood
