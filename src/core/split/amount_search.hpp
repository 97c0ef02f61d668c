// The search of a node that has amounts (objective/amounts.hpp). Every method sums the left sides
// of four cuts, and FourCuts scores them together. The cuts are those of four sorted lanes, four
// random cuts, or four neighbours in one sorted column.
#pragma once

#include "split/best_split.hpp"

namespace bagwood {

struct ScoredCuts {
  Double4 gains;    // minus infinity where a cut is not allowed
  Double4 middles;  // as in Split
};

// The monotonic constraints of four columns.
template <class ColumnOf>
Double4 constraints_of(const NodeStats& node, ColumnOf column) {
  const Settings& settings = node.sample.settings;
  if (settings.monotonic.empty()) return Double4{};
  const auto sign = [&](size_t k) -> double { return settings.monotonic[column(k)]; };
  return Double4{sign(0), sign(1), sign(2), sign(3)};
}

// Whether children with these values obey those constraints.
inline Mask4 keeps_order(const NodeStats& node, Double4 signs, Double4 left, Double4 right) {
  const Double4 inside =
      min(min(left, right) - node.bounds.low, node.bounds.high - max(left, right));
  return at_least(min((right - left) * signs, inside), Double4{}) | equal(signs, Double4{});
}

// `single` says that a row has one amount, so that all sums can stay in registers.
template <bool single>
class FourCuts {
 public:
  FourCuts(const BestSplit& best, Double4* room)
      : best_(best), amounts_(best.node.amounts), room_(room) {}

  size_t count() const { return single ? 1 : amounts_.count; }
  size_t vectors() const { return single ? 1 : amounts_.vectors; }
  bool constrained() const { return constrained_; }
  // The left sides' k-th sums.
  Double4& left(size_t k) { return single ? few_[k] : room_[k]; }
  Double4 left_weight() { return left(count()); }
  Double4 left_rows() { return left(count() + 1); }

  void clear() {
    for (size_t k = 0; k < 4 * vectors(); ++k) left(k) = Double4{};
  }
  // Adds a row to each left side, or makes it that side's sums.
  template <bool adds>
  void take(const Double4* a, const Double4* b, const Double4* c, const Double4* d) {
    for (size_t k = 0, end = count() + 2; k < end; k += 2) {
      const auto two = [k](const Double4* row) {
        return load<Double2>(reinterpret_cast<const double*>(row) + k);
      };
      const Double4 ac = join(two(a), two(c)), bd = join(two(b), two(d));
      left(k) = adds ? left(k) + evens(ac, bd) : evens(ac, bd);
      left(k + 1) = adds ? left(k + 1) + odds(ac, bd) : odds(ac, bd);
    }
  }

  // Minus infinity where a cut is not allowed. `signs` are the columns' monotonic constraints.
  [[gnu::always_inline]] Double4 gains(Double4 signs) {
    const Double4 weight = left_weight(), other = right_weight();
    Double4 gain{};
    if (form_ == Form::squares) {  // the right side's sums are the left's, negated
      for (size_t k = 0; k < count(); ++k) gain += left(k) * left(k);
      gain = gain * total_ / (weight * other);
    } else if (looks_up_) {
      gain = whole_entropy_gains();
    } else {
      const double* totals = reinterpret_cast<const double*>(amounts_.totals.data());
      gain = amounts_.worth(count(), weight, [&](size_t k) { return left(k); }) +
             amounts_.worth(count(), other, [&](size_t k) { return totals[k] - left(k); });
      if (form_ == Form::absolute) gain += best_.node.cost;
    }
    if (!limited_) return gain;

    const Double4 by_rows = min(left_rows(), best_.node.n - left_rows()) - best_.min_rows;
    Mask4 allowed = at_least(min(by_rows, min(weight, other) - best_.min_weight), Double4{});
    if (constrained_) {
      const auto [a, b] = values();
      allowed &= keeps_order(best_.node, signs, a, b);
    }
    return where(allowed, gain, splat(-kInfinity));
  }

  // False if all four gains are below `floor`, by a bound that spares Poisson its logarithms. A
  // side whose sum is D above its expected E adds at most D² (3E + D) / (E (6E + 4D)).
  bool may_reach(double floor) {
    if (!single || form_ != Form::poisson) return true;
    const Double4 a = left_weight() * per_weight_, b = right_weight() * per_weight_;
    const Double4 d = left(0) * per_sum_ - a, under_a = a * (6 * a + 4 * d),
                  under_b = b * (6 * b - 4 * d);
    return bits_of(at_least(d * d * ((3 * a + d) * under_b + (3 * b - d) * under_a),
                            floor * per_sum_ * under_a * under_b));
  }

  // Between the two sides' values, as Split::middle.
  Double4 middles() {
    if (!constrained_) return Double4{};
    const auto [a, b] = values();
    return (a + b) / 2;
  }

 private:
  Double4 right_weight() { return max(total_ - left_weight(), splat(total_ * kLeastShare)); }
  // As in entropy.hpp, with x ln x from the table.
  Double4 whole_entropy_gains() {
    const auto both_sides = [](Double4 left, double total) {
      const Int4 x = __builtin_convertvector(left, Int4);
      const double *table = kWholeXLogX.data(), *end = table + int32_t(total);
      return Double4{table[x[0]], table[x[1]], table[x[2]], table[x[3]]} +
             Double4{end[-x[0]], end[-x[1]], end[-x[2]], end[-x[3]]};
    };
    Double4 gain = splat(best_.node.cost);
    double all_classes = 0;  // the node's weight, once for each output that varies
    for (const Amounts::Varying& of_class : amounts_.varying) {
      const double total = amounts_.total(of_class.k);
      const Double4 sum = left(single ? 0 : of_class.k);
      gain += both_sides(sum, total);
      if (amounts_.two_classes) gain += both_sides(left_weight() - sum, total_ - total);
      all_classes += amounts_.two_classes ? total_ : total;
    }
    return gain - all_classes / total_ * both_sides(left_weight(), total_);
  }
  std::pair<Double4, Double4> values() {
    return {best_.node.unscale(left(0) / left_weight()),
            best_.node.unscale((amounts_.total(0) - left(0)) / right_weight())};
  }

  const BestSplit& best_;
  const Amounts& amounts_;
  const Form form_ = amounts_.form;
  const double total_ = best_.node.weight;
  const double per_weight_ = 1 / total_, per_sum_ = 1 / amounts_.total(0);
  const bool constrained_ = !best_.node.sample.settings.monotonic.empty();
  const bool limited_ = constrained_ || best_.min_rows > 1 || best_.min_weight > 0;
  const bool looks_up_ =
      form_ == Form::entropy && best_.node.sample.whole_weights && total_ < kWholeXLogX.size();
  Double4 few_[4], *room_;
};

class AmountSearch {
 public:
  struct Winner {
    uint32_t lane, left_rows;
  };

  // Offers the best cut of some sorted lanes (lanes.hpp), and returns it if it is the best so far.
  [[gnu::noinline, gnu::flatten]] std::optional<Winner> search_lanes(
      BestSplit& best, const int32_t (*keys)[8], std::span<const Candidate> candidates) {
    std::optional<Winner> winner;
    with_cuts(best, [&](auto cuts) {
      const Double4* rows = best.node.amounts.row(0);
      for (size_t first = 0; first < candidates.size(); first += 4) {
        const size_t used = std::min<size_t>(4, candidates.size() - first);
        const auto lane = [=](size_t k) { return first + std::min(k, used - 1); };
        const size_t a = lane(0), b = lane(1), c = lane(2), d = lane(3);
        const Double4 signs =
            constraints_of(best.node, [&](size_t k) { return candidates[lane(k)].column; });
        // A score and its cut are digits of one number. Cuts count down, so that the first wins.
        const double scale = best.scale, unit = 1 / scale;
        const bool bounded = best.node.amounts.form == Form::poisson && best.node.n >= kBoundedRows;
        double floor = best.floor;
        const Mask4 in_use = less(Double4{0, 1, 2, 3}, splat(used));
        Double4 tops{}, middles{}, countdown = splat(255);
        cuts.clear();
        for (size_t i = 1, n = best.node.n; i < n; ++i, countdown -= 1) {
          const auto row = [&](size_t k) {
            return rows + load<uint8_t>(&keys[i - 1][k]) / 2 * cuts.vectors();
          };
          cuts.template take<true>(row(a), row(b), row(c), row(d));
          const Mask4 differs =
              in_use & widen((load<Int4>(keys[i - 1] + first) ^ load<Int4>(keys[i] + first)) > 255);
          if (!bits_of(differs)) continue;
          if (bounded && !cuts.may_reach(floor)) continue;
          const Double4 gain = cuts.gains(signs);
          const Double4 score =
              round_whole(min(max(gain * scale, Double4{}), splat(Split::kFullScore)));
          const Double4 digits =
              keep(differs & less(splat(-kInfinity), gain), score * 256 + countdown);
          if (cuts.constrained()) middles = where(less(tops, digits), cuts.middles(), middles);
          tops = max(tops, digits);
          if (bounded) floor = std::max(floor, (largest(tops) / 256 - 3) * unit);
        }
        for (uint32_t k = 0; k < used; ++k) {
          const int64_t top = tops[k];
          const uint32_t left_rows = 256 - top % 256;
          if (top && best.offer_score(candidates[first + k], keys[left_rows][first + k] >> 8,
                                      top / 256, middles[k]))
            winner = {uint32_t(first + k), left_rows};
        }
      }
    });
    return winner;
  }

  // One cut in each of four columns. goes_left(position) says on which side a row is in each.
  template <class GoesLeft>
  ScoredCuts score_cuts(const BestSplit& best, const uint32_t* columns, GoesLeft goes_left) {
    const NodeStats& node = best.node;
    const auto sum_by_masks = [&](auto& cuts) {
      const size_t n = node.n, vectors = cuts.vectors();
      for (size_t v = 0; v < vectors; ++v) {
        Double4 sums[4] = {};
        const double* row = reinterpret_cast<const double*>(node.amounts.row(0) + v);
        for (size_t i = 0; i < n; ++i, row += 4 * vectors)
          for (size_t k = 0; k < 4; ++k) sums[k] += keep(goes_left(i), splat(row[k]));
        for (size_t k = 0; k < 4; ++k) cuts.left(4 * v + k) = sums[k];
      }
    };
    ScoredCuts scored;
    with_cuts(best, [&](auto cuts) {
      if (const size_t step = cuts.vectors(); step > 1 && node.n >= kRowsForPatterns) {
        const Double4* sides = sum_by_pattern(node, goes_left);
        cuts.template take<false>(sides + step, sides + 2 * step, sides + 4 * step,
                                  sides + 8 * step);
      } else {
        sum_by_masks(cuts);
      }
      scored = {cuts.gains(constraints_of(node, [=](size_t k) { return columns[k]; })),
                cuts.middles()};
    });
    return scored;
  }

  // Offers the cuts of a sorted column: items are (rank, position).
  void search_sorted(BestSplit& best, const Candidate& candidate, std::span<const Item> items) {
    sweep(best, candidate, items, best.node.amounts.row(0));
  }

  // A column of few ranks needs no sort, as its rows can be summed by rank.
  static bool has_few_ranks(const NodeStats& node, uint32_t span) {
    return span < node.n && span * node.amounts.vectors < kCachedCells;
  }
  void search_few_ranks(BestSplit& best, const Candidate& candidate, const uint32_t* ranks,
                        uint32_t low, uint32_t high) {
    const Amounts& amounts = best.node.amounts;
    const size_t size = high - low + 1;
    Double4* cells = sum_into_cells(best.node, size, [=](size_t i) { return ranks[i] - low; });
    const double* rows_in = reinterpret_cast<const double*>(cells) + amounts.count + 1;
    Item* items = items_.resize(size);
    size_t used = 0;
    for (uint32_t cell = 0; cell < size; ++cell) {
      items[used] = {low + cell, cell};
      used += rows_in[cell * 4 * amounts.vectors] > 0;
    }
    sweep(best, candidate, {items, used}, cells);
  }

  // Offers the cuts of a sparse column, from its sorted entries. The zeros are one more cell, whose
  // sums come by subtraction. key(rank) is what must differ across a cut.
  template <class Key>
  void search_entries(BestSplit& best, const Candidate& candidate, std::span<const Item> entries,
                      uint32_t zero, Key key) {
    const Amounts& amounts = best.node.amounts;
    const size_t vectors = amounts.vectors, size = entries.size();
    Double4 *cells = grown(cells_, (size + 1) * vectors), *zeros = cells + size * vectors;
    std::copy_n(amounts.totals.data(), vectors, zeros);
    Item* items = items_.resize(size + 1);
    size_t negatives = 0;
    for (uint32_t e = 0; e < size; ++e) {
      const Double4* row = amounts.row(entries[e].row);
      for (size_t v = 0; v < vectors; ++v) zeros[v] -= cells[e * vectors + v] = row[v];
      negatives += entries[e].key < zero;
      items[e + (entries[e].key > zero)] = {key(entries[e].key), e};
    }
    double& weight = reinterpret_cast<double*>(zeros)[amounts.count];
    weight = std::max(weight, best.node.weight * kLeastShare);
    items[negatives] = {key(zero), uint32_t(size)};
    sweep(best, candidate, items_, cells);
  }

 private:
  // By timing: the least rows for which patterns and Poisson's bound pay, and what stays in cache.
  static constexpr size_t kRowsForPatterns = 16, kBoundedRows = 12, kCachedCells = 1 << 14,
                          kCutsInBatch = 32;

  template <class Use>
  void with_cuts(const BestSplit& best, Use use) {
    const Amounts& amounts = best.node.amounts;
    amounts.count == 1 ? use(FourCuts<true>(best, nullptr))
                       : use(FourCuts<false>(best, grown(left_, 4 * amounts.vectors)));
  }

  template <class CellOf>
  Double4* sum_into_cells(const NodeStats& node, size_t size, CellOf cell_of) {
    const size_t vectors = node.amounts.vectors, n = node.n;
    Double4* cells = grown(cells_, size * vectors);
    std::fill_n(cells, size * vectors, Double4{});
    const Double4* row = node.amounts.row(0);
    for (size_t i = 0; i < n; ++i, row += vectors) {
      Double4* cell = cells + cell_of(i) * vectors;
      for (size_t v = 0; v < vectors; ++v) cell[v] += row[v];
    }
    return cells;
  }

  // A row is added once, to the cell for its pattern of four sides, and not once for each cut.
  // Folding the 16 cells then leaves the k-th cut's left side in cell 2^k.
  template <class GoesLeft>
  [[gnu::noinline]] const Double4* sum_by_pattern(const NodeStats& node, GoesLeft goes_left) {
    const size_t vectors = node.amounts.vectors;
    Double4* cells = sum_into_cells(node, 16, [=](size_t i) { return bits_of(goes_left(i)); });
    for (size_t v = 0; v < vectors; ++v) {
      Double4 x[16];
      for (size_t pattern = 0; pattern < 16; ++pattern) x[pattern] = cells[pattern * vectors + v];
#pragma GCC unroll 4
      for (size_t half = 8; half > 0; half /= 2) {
        for (size_t rest = 1; rest < half; ++rest) {
          x[rest] += x[half + rest];
          x[half] += x[half + rest];
        }
        cells[half * vectors + v] = x[half];
      }
    }
    return cells;
  }

  // Adds up the items' rows in order, and scores the sums wherever the key changes.
  [[gnu::noinline, gnu::flatten]] void sweep(BestSplit& best, const Candidate& candidate,
                                             std::span<const Item> items, const Double4* rows) {
    with_cuts(best, [&](auto cuts) {
      const size_t vectors = cuts.vectors(), n = items.size();
      const Double4 signs = splat(best.node.sample.settings.constraint(candidate.column));
      Double4 *running = grown(sums_, (kCutsInBatch + 1) * vectors), *sums = running + vectors;
      std::fill_n(running, vectors, Double4{});
      Double4 first{};  // the first of the running sums, in a register
      for (size_t i = 1; i < n;) {
        uint32_t keys[kCutsInBatch];
        size_t found = 0;
        for (; i < n && found < kCutsInBatch; ++i) {
          const Double4* later = rows + items[std::min(i + 8, n - 1)].row * vectors;
          for (size_t v = 0; v < vectors; v += 2) __builtin_prefetch(later + v);
          const Double4* row = rows + items[i - 1].row * vectors;
          sums[found * vectors] = first += row[0];
          for (size_t v = 1; v < vectors; ++v) sums[found * vectors + v] = running[v] += row[v];
          keys[found] = items[i].key;
          found += items[i].key != items[i - 1].key;
        }
        for (size_t cut = 0; cut < found; cut += 4) {
          const auto at = [&](size_t k) { return sums + std::min(cut + k, found - 1) * vectors; };
          cuts.template take<false>(at(0), at(1), at(2), at(3));
          if (!cuts.may_reach(best.floor)) continue;
          const Double4 gains = cuts.gains(signs);
          const uint32_t hits = bits_of(at_least(gains, splat(best.floor)));
          if (!hits) continue;
          const Double4 middles = cuts.middles();
          for (size_t k = std::min<size_t>(4, found - cut); k-- > 0;)
            best.offer(candidate, keys[cut + k], gains[k], middles[k]);
        }
      }
    });
  }

  std::vector<Double4> left_, cells_, sums_;
  Buffer<Item> items_;
};

}  // namespace bagwood
