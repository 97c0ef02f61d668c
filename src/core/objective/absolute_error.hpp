// Absolute error. Leaves hold weighted medians.
//
// A side's median is one of the node's targets. Where those are few, a row's amounts are its
// distances from each, and a side costs the least of their sums. Otherwise each side keeps a
// running median.
#pragma once

#include "objective/outputs.hpp"
#include "objective/running_median.hpp"

namespace bagwood {

class AbsoluteError : public NodeStats {
 public:
  static constexpr Traits kTraits{.name = "absolute_error",
                                  .keeps_inner_nodes = true,
                                  .pure_leaf_is_target = true,
                                  .two_rows_tie = true};
  using NodeStats::NodeStats;

  void prepare() {
    weight = range = cost = 0;
    for (uint32_t i = 0; i < n; ++i) weight += raw_pairs[i].weight;
    size_t most_values = 0;
    for (size_t k = 0; k < outputs; ++k) {
      Output& output = outputs_[k];
      rank_targets(k, output);
      find_median(output);
      range = std::max(range, output.values.end()[-1] - output.values[0]);
      most_values = std::max(most_values, output.values.size());
    }
    origin = outputs_[0].median;
    cost_unit = range / outputs;
    pure = range == 0;
    if (pure) return;

    for (Output& output : outputs_) {
      for (double& value : output.values) value = (value - output.median) / range;
      for (uint32_t i = 0; i < n; ++i)
        cost += raw_pairs[i].weight * std::abs(output.values[output.ranks[i]]);
    }
    amounts.form = Form::none;
    if (most_values <= kFewValues && n <= kFewRows && sample.settings.monotonic.empty())
      write_distances(most_values);
  }

  void write_leaf(double* value) const {
    for (size_t k = 0; k < outputs; ++k) value[k] = outputs_[k].median;
    value[0] = std::clamp(value[0], bounds.low, bounds.high);
  }

  // Calls offer(left rows, left weight, gain, left value, right value) for each cut of a sorted
  // column. The values are found only under monotonic constraints.
  template <class Offer>
  void each_cut(std::span<const Item> items, Buffer<double>& room, RunningMedian::Room& median_room,
                Offer offer) const {
    double *costs = room.resize(3 * n), *left_values = costs + n, *right_values = left_values + n;
    const bool constrained = !sample.settings.monotonic.empty();
    std::fill_n(costs, constrained ? 3 * n : n, 0);
    for (const Output& output : outputs_)
      for (const ptrdiff_t step : {1, -1}) {
        RunningMedian side(output.values, output.middle, median_room);
        const uint32_t* ranks = output.ranks.data();
        const Pair* weights = raw_pairs;
        const Item* item = step > 0 ? &items.front() : &items.back();
        double* values = step > 0 ? left_values : right_values;
        for (size_t cut = step > 0 ? 1 : n - 1, left = n - 1; left--; item += step, cut += step) {
          side.add(ranks[item->row], weights[item->row].weight);
          if (item->key == item[step].key) continue;
          costs[cut] += side.cost();
          if (constrained) values[cut] = unscale(side.median());
        }
      }
    double left_weight = 0;
    for (uint32_t i = 1; i < n; ++i) {
      left_weight += raw_pairs[items[i - 1].row].weight;
      const double gain = items[i].key != items[i - 1].key ? cost - costs[i] : -kInfinity;
      offer(i, left_weight, gain, constrained ? left_values[i] : 0,
            constrained ? right_values[i] : 0);
    }
  }

 private:
  // Up to these sizes, comparing all pairs beats a sort, and amounts beat a running median.
  static constexpr uint32_t kFewRows = 128, kFewValues = 48;

  struct Output {
    Buffer<uint32_t> ranks;  // by position
    Buffer<double> values;   // by rank: the targets, and then their scaled residuals
    size_t middle;           // the median's rank
    double median;
  };

  void rank_targets(size_t k, Output& output) {
    if (n > kFewRows) {
      uint64_t* keys = keys_.resize(n);
      for (uint32_t i = 0; i < n; ++i) keys[i] = key_of(target(i, k));
      ranker_.rank(keys_);
      double* values = output.values.resize(ranker_.n_ranks());
      for (size_t rank = 0; rank < ranker_.n_ranks(); ++rank) values[rank] = ranker_.value(rank);
      return std::swap(output.ranks, ranker_.ranks);
    }
    // A target's place is the number of smaller ones. The places in use become the ranks.
    double targets[kFewRows + 4], by_place[kFewRows];
    uint32_t rank_of_place[kFewRows], *ranks = output.ranks.resize(n), count = 0;
    for (uint32_t i = 0; i < n; ++i) targets[i] = target(i, k), by_place[i] = kInfinity;
    store(targets + n, splat(kInfinity));
    for (uint32_t i = 0; i < n; ++i) {
      Mask4 smaller{};
      for (uint32_t j = 0; j < n; j += 4)
        smaller -= less(load<Double4>(targets + j), splat(targets[i]));
      ranks[i] = smaller[0] + smaller[1] + smaller[2] + smaller[3];
      by_place[ranks[i]] = targets[i];
    }
    double* values = output.values.resize(n);
    for (uint32_t place = 0; place < n; ++place) {
      rank_of_place[place] = count;
      values[count] = by_place[place];
      count += by_place[place] < kInfinity;
    }
    output.values.resize(count);
    for (uint32_t i = 0; i < n; ++i) ranks[i] = rank_of_place[ranks[i]];
  }

  void find_median(Output& output) {
    RunningMedian all(output.values, output.values.size() / 2, median_room_);
    for (uint32_t i = 0; i < n; ++i) all.add(output.ranks[i], raw_pairs[i].weight);
    all.cost();
    output.median = all.median();
    output.middle = all.middle();
  }

  void write_distances(size_t most_values) {
    // Several outputs each take whole vectors.
    const size_t group = outputs == 1 ? most_values : (most_values + 3) / 4 * 4;
    amounts.shape(Form::absolute, group * outputs, n);
    amounts.group = group;
    double* totals = reinterpret_cast<double*>(amounts.totals.data());
    for (size_t k = 0; k < outputs; ++k) {
      const Output& output = outputs_[k];
      double values[kFewValues + 4];  // an output with fewer values repeats its last
      std::fill(std::ranges::copy(output.values, values).out, values + group + 4,
                output.values.end()[-1]);
      for (size_t j = 0; j < group; j += 4) {
        Double4 total{};
        for (uint32_t i = 0; i < n; ++i) {
          const Double4 steps = load<Double4>(values + j) - values[output.ranks[i]];
          const Double4 distances = max(steps, -steps) * raw_pairs[i].weight;
          store(reinterpret_cast<double*>(amounts.row(i)) + k * group + j, distances);
          total += distances;
        }
        store(totals + k * group + j, total);
      }
    }
    append_weights(*this);
  }

  std::vector<Output> outputs_ = std::vector<Output>(outputs);
  Ranker ranker_;
  Buffer<uint64_t> keys_;
  RunningMedian::Room median_room_;
};

}  // namespace bagwood
