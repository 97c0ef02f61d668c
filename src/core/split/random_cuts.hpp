// Extra trees' search: one random cut in each candidate column, four columns side by side.
// It reads the values themselves, so a dense table's numeric columns are not ranked for it.
#pragma once

#include "split/gather.hpp"
#include "split/scan.hpp"

namespace bagwood {

// Uniform above `low`, up to `high`. With one value, only the missing ones can be cut off.
inline Double4 random_thresholds(Double4 low, Double4 high, Double4 chance) {
  const Double4 threshold = min(low * (1 - chance) + high * chance, high);  // cannot overflow
  return where(less(low, high), where(less(low, threshold), threshold, high), splat(kInfinity));
}
inline double random_threshold(double low, double high, double chance) {
  return random_thresholds(splat(low), splat(high), splat(chance))[0];
}

class RandomCuts {
 public:
  // Offers the best of a cut in each column, and notes whether each varies in the node. `varies`
  // needs one place to spare. Calls spend() after every four columns.
  template <class Spend>
  [[gnu::flatten, gnu::noinline]] void search(BestSplit& best, std::span<const uint32_t> columns,
                                              uint32_t first_draw, Random& random, uint8_t* varies,
                                              Spend spend) {
    const uint32_t count = columns.size(), all = best.node.sample.table.matrix.columns;
    // Where most columns are drawn, it is quicker to read all, as they lie side by side.
    bool reads_all = (all + 3) / 4 * 2 <= (count + 3) / 4 * 3 && all >= kLanes;
    if (reads_all) {
      std::fill_n(place_of_.resize(all), all, count);
      // Bagging can list a column twice, and then it needs two lanes.
      for (uint32_t k = 0; k < count; ++k)
        reads_all &= std::exchange(place_of_[columns[k]], k) == count;
    }
    Leaders leaders{splat(-1), splat(-1), splat(-1), splat(-1)};
    for (uint32_t first = 0, end = reads_all ? all : count; first < end; first += kLanes) {
      // A lane's place among the drawn columns, or else `count`.
      const Int4 lanes{0, 1, 2, 3}, none = Int4{} + int32_t(count);
      const uint32_t start = std::min(first, all - kLanes);  // the last four may overlap
      const Int4 places =
          reads_all ? (lanes < int32_t(first - start) ? none : load<Int4>(&place_of_[start]))
                    : kLesser(lanes + int32_t(first), none);
      const auto column = [&](uint32_t k) {
        return reads_all ? start + k : columns[std::min(first + k, count - 1)];
      };
      const Group group{__builtin_convertvector(places, Double4) + first_draw,
                        widen(places < none),
                        {column(0), column(1), column(2), column(3)},
                        reads_all};
      if (!bits_of(group.drawn)) continue;
      const uint32_t varying = search_group(best, group, random, leaders);
      for (size_t k = 0; k < kLanes; ++k) varies[places[k]] = varying >> k & 1;
      spend();
    }

    const double top = largest(leaders.scores);
    if (top < 0) return;
    const Double4 ties =
        where(equal(leaders.scores, splat(top)), -leaders.orders, splat(-kInfinity));
    const uint32_t lane = std::countr_zero(bits_of(equal(ties, splat(largest(ties)))));
    const int64_t order = leaders.orders[lane];
    const uint32_t draw = order / 4;
    const Candidate winner{columns[draw - first_draw], draw, kMissingByOrder[order % 4],
                           leaders.thresholds[lane]};
    if (!best.offer_score(winner, 0, top, leaders.middles[lane])) return;
    if (!best.plan.fast_sums || best.node.sample.settings.max_leaves) return;
    std::swap(leaders_sides_, winners_sides_);  // the node may draw more columns
    best.split.sides = winners_sides_.data();
    best.split.left_bit = 1 << lane;
  }

 private:
  using Bits2 = uint64_t __attribute__((vector_size(16)));
  static constexpr uint32_t kLanes = 4;
  static constexpr Missing kMissingByOrder[] = {Missing::absent, Missing::right, Missing::left};

  // Four columns, which need not all have been drawn.
  struct Group {
    Double4 draws;
    Mask4 drawn;
    uint32_t columns[kLanes];
    bool adjacent;
  };
  // Each lane's best cut so far. An order is 4 x draw + a place in kMissingByOrder; the least wins
  // a tie.
  struct Leaders {
    Double4 scores, orders, thresholds, middles;
  };
  struct Extent {
    Double4 low, high;
    Mask4 missing;
  };

  // Returns a bit for each column that varies.
  [[gnu::always_inline]] uint32_t search_group(BestSplit& best, const Group& group, Random& random,
                                               Leaders& leaders) {
    const NodeStats& node = best.node;
    const Int4 chances = Int4(Bits32x4(Bits2{random.next(), random.next()}) >> 1);
    const auto [low, high, missing] = gather(node, group);
    const Mask4 has_range = less(low, high);
    const Mask4 varying = (has_range | (missing & at_least(high, low))) & group.drawn;
    const Double4 thresholds =
        random_thresholds(low, high, (__builtin_convertvector(chances, Double4) + 0.5) * 0x1p-31);

    const bool in_vectors = best.plan.fast_sums || best.plan.by_amounts;
    node.sample.settings.count_search(in_vectors ? Method::random_cuts : Method::scan,
                                      std::popcount(bits_of(varying)));
    Mask4 lanes = varying;
    for (int way = 1; way <= 2 && bits_of(lanes); ++way) {
      const auto goes_left = [=, values = values_.data()](size_t i) {
        return less(values[i], thresholds);
      };
      const Double4 orders = 4 * group.draws + keep(missing, splat(way));
      if (way == 2)  // missing values have gone right, and are now made to go left
        for (Double4& x : std::span(values_.data(), node.n))
          x = where(equal(x, x), x, splat(-kInfinity));
      if (in_vectors) {
        const auto [gains, middles] =
            best.plan.fast_sums ? score_sums(best, group.columns, goes_left)
                                : scanner_.amounts.score_cuts(best, group.columns, goes_left);
        const Double4 scores =
            round_whole(min(max(gains * best.scale, Double4{}), splat(Split::kFullScore)));
        const Mask4 leads = lanes & less(splat(-kInfinity), gains) &
                            (less(leaders.scores, scores) |
                             (equal(leaders.scores, scores) & less(orders, leaders.orders)));
        leaders = {where(leads, scores, leaders.scores), where(leads, orders, leaders.orders),
                   where(leads, thresholds, leaders.thresholds),
                   where(leads, middles, leaders.middles)};
        if (best.plan.fast_sums) keep_sides(node.n, bits_of(leads));
      } else {
        scan_cuts(best, group, bits_of(lanes), orders, thresholds);
      }
      lanes &= has_range & missing;
    }
    return bits_of(varying);
  }

  // Copies these lanes' bits to the leaders' sides, which spare the partition a reading of X.
  void keep_sides(size_t n, uint8_t lanes) {
    const uint8_t* latest = sides_.data();
    uint8_t* kept = leaders_sides_.resize(n + sizeof(Bytes16));
    for (size_t i = 0; i < n; i += sizeof(Bytes16))
      store(kept + i,
            (load<Bytes16>(latest + i) & lanes) | (load<Bytes16>(kept + i) & uint8_t(~lanes)));
  }

  [[gnu::noinline]] void scan_cuts(BestSplit& best, Group group, uint32_t lanes, Double4 orders,
                                   Double4 thresholds) {
    each_bit(lanes, 0, [&](size_t k) {
      const int64_t order = orders[k];
      scanner_.scan_cut(
          best, {group.columns[k], uint32_t(order / 4), kMissingByOrder[order % 4], thresholds[k]},
          1, [&](size_t i) { return values_[i][k] < thresholds[k]; });
    });
  }

  [[gnu::always_inline]] Extent gather(const NodeStats& node, const Group& group) {
    const Sample& sample = node.sample;
    const Matrix& matrix = sample.table.matrix;
    const uint32_t* columns = group.columns;
    const size_t n = node.n;
    Double4* values = grown(values_, n);
    Double4 low = splat(kInfinity), high = -low;
    Mask4 known = ~Mask4{};
    const auto take = [&](Double4 x) {
      low = min(x, low);
      high = max(x, high);
      known &= equal(x, x);
    };
    // A large node's rows are not in cache, and lie too far apart for the processor to read ahead.
    constexpr size_t kAhead = 24, kCachedRows = 256;
    const size_t prefetched = n > kCachedRows ? n - kAhead : 0;
    matrix.typed([&, rows = node.rows, down = matrix.row_step]<class Real>(const Real* x) {
      typedef Real Real4 __attribute__((vector_size(4 * sizeof(Real))));
      const Real *a = x + columns[0], *b = x + columns[1], *c = x + columns[2], *d = x + columns[3];
      const auto read_all = [&](auto read, auto... starts) {
        size_t i = 0;
        for (; i < prefetched; ++i) {
          (__builtin_prefetch(starts + rows[i + kAhead] * down), ...);
          take(values[i] = as_doubles(read(rows[i] * down)));
        }
        for (; i < n; ++i) take(values[i] = as_doubles(read(rows[i] * down)));
      };
      if (group.adjacent) return read_all([=](ptrdiff_t at) { return load<Real4>(a + at); }, d);
      read_all([=](ptrdiff_t at) { return Real4{a[at], b[at], c[at], d[at]}; }, a, b, c, d);
    });
    if (sample.level_order.size() == 0) return {low, high, ~known};

    bool reordered = false;
    for (size_t lane = 0; lane < kLanes; ++lane) {
      if (!sample.table.n_levels[columns[lane]]) continue;
      for (size_t i = 0; i < n; ++i) values[i][lane] = sample.level(node.rows[i], columns[lane]);
      reordered = true;
    }
    if (reordered) {
      low = splat(kInfinity);
      high = -low;
      std::for_each_n(values, n, take);
    }
    return {low, high, ~known};
  }

  template <class GoesLeft>
  [[gnu::always_inline]] ScoredCuts score_sums(const BestSplit& best, const uint32_t* columns,
                                               GoesLeft goes_left) {
    const NodeStats& node = best.node;
    const Pair* pairs = node.pairs;
    Double4 left = splat(node.prior.weight);
    Mask4 rows{};
    uint8_t* sides = sides_.resize(node.n + sizeof(Bytes16));
    const auto each_row = [&, n = node.n](auto add) {
      for (size_t i = 0; i < n; ++i) {
        const Mask4 mask = goes_left(i);
        sides[i] = bits_of(mask);
        const Double4 weight = keep(mask, splat(pairs[i].weight));
        left += weight;
        rows -= mask;
        add(i, mask, weight);
      }
    };
    const double total = best.total_weight;
    const auto right = [&] { return max(total - left, splat(total * kLeastShare)); };

    Double4 squares{}, entropy{}, middles{};
    Mask4 allowed = ~Mask4{};
    if (node.sums == Sums::residuals) {
      Double4 sum = splat(node.prior.target);
      each_row([&](size_t i, Mask4 mask, Double4) { sum += keep(mask, splat(pairs[i].target)); });
      squares = sum * sum;
      if (!node.sample.settings.monotonic.empty()) {
        const Double4 a = node.unscale(sum / left), b = node.unscale(-sum / right());
        allowed =
            keeps_order(node, constraints_of(node, [=](size_t k) { return columns[k]; }), a, b);
        middles = (a + b) / 2;
      }
    } else {
      std::fill_n(grown(counts_, node.n_classes), node.n_classes, Double4{});
      if (node.n_classes == 2) {  // a count in memory would keep the next row waiting
        Double4 second{};
        each_row([&, label = splat(node.labels[1])](size_t i, Mask4, Double4 weight) {
          second += keep(equal(splat(pairs[i].target), label), weight);
        });
        counts_[0] = left - second;
        counts_[1] = second;
      } else {
        each_row([=, counts = counts_.data(), class_of = node.class_of_label.data()](
                     size_t i, Mask4, Double4 weight) {
          counts[class_of[int64_t(pairs[i].target)]] += weight;
        });
      }
      for (size_t c = 0; c < node.n_classes; ++c) {
        const Double4 on_left = counts_[c], rest = max(node.totals[c] - on_left, Double4{});
        const Double4 sum = on_left - left * (node.totals[c] / total);
        squares += sum * sum;
        if (node.sums == Sums::entropy)
          entropy -= on_left * ln(on_left / left) + rest * ln(rest / right());
      }
    }
    const Double4 gain =
        node.sums == Sums::entropy ? node.cost - entropy : squares * total / (left * right());
    const Double4 left_rows = (Double4)(rows | (Mask4)splat(0x1p52)) - 0x1p52;
    const Double4 by_rows = min(left_rows, node.n - left_rows) - best.min_rows;
    const Double4 by_weight = min(left, max(total - left, Double4{})) - best.min_weight;
    allowed &= at_least(min(by_rows, by_weight), Double4{});
    return {where(allowed, gain, splat(-kInfinity)), middles};
  }

  std::vector<Double4> values_, counts_;  // by position; by class
  Buffer<uint32_t> place_of_;             // by column: its place among those drawn
  // By position, a bit for each lane in which the row goes left.
  Buffer<uint8_t> sides_, leaders_sides_, winners_sides_;
  Scanner scanner_;
};

}  // namespace bagwood
