// The log-rank test of survival forests. A cut gains U² / V, the test's chi-squared.
//
// At each of the node's event times, Y rows are at risk, d of them have the event, and L of those
// at risk are left of the cut. Rows count by their weights, and the lightest counts as one.
//
//   U = Σ over left rows of (event - Σ d / Y)      the inner sum runs up to the row's own time
//   V = Σ over times of c L (Y - L)                c = d (Y - d) / (Y² (Y - 1))
//
// So U is a running sum. A row of weight w that moves left adds w Σ c (Y - w - 2 L) to V, again up
// to its own time. Of that, only Σ c L depends on the other left rows, and a tree over the times
// gives it in O(log times).
//
// A row's first target orders the levels of categories. Its second is a key that ascends with
// its time: even for an event, and odd if it is censored.
#pragma once

#include "base/sort.hpp"
#include "objective/node_stats.hpp"

namespace bagwood {

// Σ c L up to any time, as rows are added. With C the running sum of c, that is the sum of w C over
// the earlier rows, plus this time's C times the weight of the later ones. In a tree with four
// children to a node, each child holds both sums for the rows under its siblings.
class SharedRisk {
 public:
  static uint32_t levels_for(uint32_t times) { return (std::bit_width(times) + 1) / 2; }

  SharedRisk(uint32_t times, Buffer<double>& room) : levels_(levels_for(times)) {
    size_t size = 0;
    for (uint32_t level = 0; level < levels_; ++level) {
      starts_[level] = size;
      size += kNode * ((times >> (2 * level + 2)) + 1);
    }
    sums_ = room.resize(size + kNode);
    // Each node fills one cache line.
    sums_ += -reinterpret_cast<uintptr_t>(sums_) / sizeof(double) % kNode;
    std::fill_n(sums_, size, 0);
  }

  // Adds a row, and returns Σ c L up to its time over the rows that were added before it.
  double add(size_t time, double weight, double c_sum) {
    const Double4 added{weight * c_sum, weight, weight * c_sum, weight};
    Double2 found{};
    const auto add_at = [&](uint32_t level, const auto& takes_by_child) {
      double* node = sums_ + starts_[level] + time / 4 * kNode;
      const double* takes = takes_by_child[time % 4].data();
      found += load<Double2>(node + time % 4 * 2);
      for (int k : {0, 4})
        store(node + k, load<Double4>(node + k) + added * load<Double4>(takes + k));
      time /= 4;
    };
    add_at(0, kTakes[true]);
    for (uint32_t level = 1; level < levels_; ++level) add_at(level, kTakes[false]);
    return found[0] + c_sum * found[1];
  }

 private:
  static constexpr size_t kNode = 8;  // numbers: two for each child

  // Which of a node's sums take a row, by its child. At the lowest level that child is one time,
  // and the row counts as earlier for it.
  alignas(64) static constexpr auto kTakes = [] {
    std::array<std::array<std::array<double, kNode>, 4>, 2> takes{};
    for (int lowest : {0, 1})
      for (int entered = 0; entered < 4; ++entered)
        for (int child = 0; child < 4; ++child) {
          takes[lowest][entered][2 * child] = entered < child + lowest;
          takes[lowest][entered][2 * child + 1] = entered > child;
        }
    return takes;
  }();

  const uint32_t levels_;
  size_t starts_[16];  // by level
  double* sums_;
};

struct LogRank : NodeStats {
  static constexpr Traits kTraits{.name = "logrank", .draws_once = true};

  explicit LogRank(const Sample& sample) : NodeStats(sample) {
    if (outputs != 2) throw std::invalid_argument("the log-rank test needs two targets");
    if (!sample.targets.weights) return;
    unit_ = kInfinity;
    for (double w : std::span(sample.targets.weights, sample.table.matrix.rows))
      if (w > 0) unit_ = std::min(unit_, w);
  }

  void prepare() {
    const Settings& settings = sample.settings;
    weight = 0;
    for (uint32_t i = 0; i < n; ++i) weight += raw_pairs[i].weight;
    pure = n < settings.min_split_rows || n / 2 < settings.min_leaf_rows || !find_times();
    if (pure) return;
    cost = weight * (1 + ln(weight / unit_));  // no gain exceeds it: see docs/exactness.md

    Time sums{};
    for (size_t k = n_times_; k-- > 0;) {
      Time& time = times_[k];
      const double y = time.at_risk, hazard = time.events / y;
      time.c = hazard * std::max(y - time.events, 0.0) / (y * std::max(y - unit_, unit_));
      time.hazard_sum = sums.hazard_sum += hazard;
      time.c_sum = sums.c_sum += time.c;
      time.cy_sum = sums.cy_sum += time.c * y;
    }
    times_[n_times_] = {};
    for (Row& row : rows_) {
      const Time& time = times_[row.time];
      const double w = row.weight;
      row.excess -= w * time.hazard_sum;
      row.variance = w * (time.cy_sum - w * time.c_sum);
      row.c_sum = time.c_sum;
      row.time = n_times_ - row.time;
    }
  }

  // A leaf's risk follows from its curve, which engine/curves.py adds.
  void write_leaf(double* value) const { *value = 0; }

  // Calls offer(left rows, their weight, gain) for each cut of the items that has a variance.
  template <class Offer>
  void each_cut(std::span<const Item> items, Buffer<double>& room, Offer offer) const {
    uint32_t cuts = 0, last_cut = 0;
    for (uint32_t i = 1; i <= n - sample.settings.min_leaf_rows; ++i) {
      const bool differs = items[i].key != items[i - 1].key;
      cuts += differs;
      last_cut = std::max(last_cut, differs * i);
    }
    const auto scan = [&, rows = rows_.data()](auto add, auto variance) {
      double left = 0, excess = 0, most = 0;
      for (uint32_t i = 1; i <= last_cut; ++i) {
        __builtin_prefetch(rows + items[std::min(i + 16, last_cut)].row);
        const Row& row = rows[items[i - 1].row];
        add(row);
        left += row.weight;
        excess += row.excess;
        most += row.variance;
        if (items[i].key == items[i - 1].key) continue;
        if (const double v = variance(); v > most * kNoVariance)
          offer(i, left, excess * excess / v);
      }
    };

    if (size_t{cuts} * n_times_ > size_t{last_cut} * SharedRisk::levels_for(n_times_)) {
      SharedRisk shared(n_times_, room);
      double v = 0;
      return scan(
          [&](const Row& row) {
            v += row.variance - 2 * row.weight * shared.add(row.time, row.weight, row.c_sum);
          },
          [&] { return v; });
    }
    // With few cuts, as in extra trees, it is quicker to sum V afresh for each.
    double* leaving = room.resize(n_times_ + 1);
    std::ranges::fill(room, 0);
    scan([&](const Row& row) { leaving[row.time] += row.weight; },
         [&] {
           double v = 0, left = 0;
           for (uint32_t k = 0; k < n_times_; ++k) {
             left += leaving[n_times_ - k];
             v += times_[k].c * left * (times_[k].at_risk - left);
           }
           return v;
         });
  }

 private:
  static constexpr double kNoVariance = 1e-11;  // of the terms that cancel in V: less is rounding

  struct Time {
    double at_risk, events, c;
    double hazard_sum, c_sum, cy_sum;  // of d / Y, c and c Y, up to this time
  };
  struct Row {
    double weight, excess;  // the latter is its part of U
    double variance;        // V, were it alone on the left
    double c_sum;
    uint32_t time;  // how many of the event times it is at risk for
  };

  // Lists the event times that some row outlives, latest first, and says whether there are any.
  // The others add nothing. For now, a row's `time` is how many of them are later than it.
  bool find_times() {
    Item* items = by_time_.resize(n);
    uint32_t low = UINT32_MAX, high = 0, censored = 1;
    for (uint32_t i = 0; i < n; ++i) {
      const uint32_t key = target(i, 1);
      items[i] = {key, i};
      low = std::min(low, key);
      high = std::max(high, key);
      censored &= key;
    }
    if (censored) return false;
    sort_items(by_time_, low, high, spare_);

    // Events and censored rows alternate unpredictably, so each row is written as a time.
    Time* times = times_.resize(n + 1);
    Row* rows = rows_.resize(n);
    uint32_t count = 0;
    double at_risk = 0, events = 0;
    for (uint32_t i = n; i-- > 0;) {
      const auto [key, position] = by_time_[i];
      const bool event = (key % 2 == 0) & (key != high),
                 last = i == 0 || by_time_[i - 1].key != key;
      const double w = raw_pairs[position].weight;
      rows[position].weight = w;
      rows[position].excess = w * event;
      rows[position].time = count;
      times[count].at_risk = at_risk += w;
      times[count].events = events += w;
      count += event & last;
      events *= !last;
    }
    n_times_ = count;
    return count > 0;
  }

  double unit_ = 1;
  uint32_t n_times_ = 0;
  Buffer<Item> by_time_, spare_;
  Buffer<Time> times_;
  Buffer<Row> rows_;  // by position
};

}  // namespace bagwood
