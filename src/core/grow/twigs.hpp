// A twig is a subtree of at most 128 rows, under squared error or Gini on two classes, and the
// usual settings. Twigs hold nearly all of a full tree's nodes, and most of those have so few rows
// that the general loop's questions take longer than the search. This loop asks them once. It draws
// the same columns, and makes the same splits.
#pragma once

#include "grow/node_writer.hpp"
#include "split/splitter.hpp"

namespace bagwood {

// A third of a full tree's splits are of two rows. They need no sums, and make two leaves.
// Returns false, and writes nothing, if no column separates the rows.
[[gnu::always_inline]] inline bool split_pair(const Settings& settings, const Rows& rows,
                                              uint32_t index, uint32_t depth, ColumnPool& pool,
                                              Random& random, NodeWriter& writer) {
  Split split;
  if (!split_two_rows(settings, rows.columns, rows.numbers, pool, random, split)) return false;
  const uint32_t wrap = split.missing == Missing::right;
  const size_t first = rows.columns[split.column].rank(rows.numbers[0]) - wrap >= split.cut - wrap;
  writer.start(index, {rows.pairs[0].weight + rows.pairs[1].weight, 0}, 2);
  const uint32_t child = writer.split(index, depth, rows.columns, split,
                                      {1, rows.numbers[first], rows.numbers[!first]});
  writer.start(child, rows.pairs[first], 1);
  writer.start(child + 1, rows.pairs[!first], 1);
  return true;
}

class TwigGrower {
 public:
  // Writes a leaf whose targets differ.
  using WriteLeaf = std::function<void(const OpenNode&)>;

  TwigGrower(const Sample& sample, const Objective& objective, Splitter& splitter,
             NodeWriter& writer, WriteLeaf write_leaf)
      : sample_(sample),
        settings_(sample.settings),
        splitter_(splitter),
        writer_(writer),
        write_leaf_(std::move(write_leaf)),
        usual_((std::holds_alternative<Gini>(objective) ||
                std::holds_alternative<SquaredError>(objective)) &&
               sample.targets.outputs == 1 && ties_two_rows(sample) &&
               sample.table.top_rank < kMaxLaneRank && settings_.method == Method::fastest &&
               !settings_.max_leaves && settings_.min_split_weight == 0 &&
               settings_.min_impurity_decrease == 0) {}

  // With light, whole weights and targets of moderate size, no sum overflows or cancels. So a
  // twig's nodes need not centre and scale their targets first.
  bool suits(const NodeStats& node) const {
    if (!usual_ || node.n > LaneKeys::kMaxRows || node.sums != Sums::residuals ||
        !sample_.whole_weights || node.weight > 0x1p14)
      return false;
    return settings_.traits.classifies ||
           std::all_of(node.raw_pairs, node.raw_pairs + node.n, [](Pair row) {
             const double size = std::abs(row.target);
             return size < 1e60 && (size > 1e-60 || size == 0);
           });
  }

  [[gnu::noinline, gnu::flatten]] void grow(const OpenNode& root, const Column* columns,
                                            std::span<uint32_t> order, Random& stream) {
    Random random = stream;  // a copy can stay in a register
    const uint32_t least_rows = std::max(settings_.min_split_rows, 2 * settings_.min_leaf_rows);
    Open stack[LaneKeys::kMaxRows + 1], *top = stack;
    *top++ = {root.node, root.begin, root.end, root.depth, root.n_constant};
    while (top != stack) {
      --top;
      const uint32_t index = top->node, begin = top->begin, end = top->end, depth = top->depth;
      ColumnPool pool{order, top->n_constant};
      Rows rows = sample_.rows(depth, begin, end);
      rows.columns = columns;
      const bool may_split = rows.size >= least_rows && depth < settings_.max_depth;
      if (rows.size == 2 && may_split && rows.pairs[0].target != rows.pairs[1].target &&
          split_pair(settings_, rows, index, depth, pool, random, writer_))
        continue;

      const Moments sums(rows);
      writer_.start(index, {sums.weight, rows.pairs[0].target}, rows.size);
      if (sums.squares == 0) continue;
      Candidate winner;
      if (!may_split || !search(sums, rows, pool, random, winner)) {
        write_leaf_({index, begin, end, depth, 0, {}, root.cached});
        continue;
      }

      const Rows moved = sample_.rows(depth + 1, begin, end);
      const Partition partition = partition_in_order(rows, moved, lanes_.order());
      const uint32_t child = writer_.split(index, depth, columns, winner, partition);
      // Each child is written as a leaf of one row, and kept open if it has more.
      const auto add_child = [&](uint32_t node, uint32_t from, uint32_t to) {
        writer_.start(node, moved.pairs[from - begin], 1);
        *top = {node, from, to, depth + 1, pool.n_constant};
        top += to - from > 1;
      };
      add_child(child + 1, begin + partition.left_rows, end);
      add_child(child, begin, begin + partition.left_rows);
    }
    stream = random;
  }

 private:
  struct Open {
    uint32_t node, begin, end, depth, n_constant;
  };

  // Weighted sums of the targets' excess over the first.
  struct Moments {
    explicit Moments(const Rows& rows) : origin(rows.pairs->target), weight(rows.pairs->weight) {
      for (const Pair& row : std::span(rows.pairs + 1, rows.size - 1)) {
        const double excess = row.target - origin;
        weight += row.weight;
        sum += row.weight * excess;
        squares += row.weight * excess * excess;
      }
    }

    double origin, weight, sum = 0, squares = 0;
  };

  // Draws columns as Splitter does, and says whether any has a cut.
  bool search(const Moments& sums, const Rows& rows, ColumnPool& pool, Random& random,
              Candidate& winner) {
    const std::span<const uint32_t> numbers(rows.numbers, rows.size);
    const double offset = sums.sum / sums.weight, cost = sums.squares - sums.sum * offset;
    const LaneNode node{rows.pairs, rows.size, settings_.min_leaf_rows, sums.weight,
                        Split::kFullScore / cost};
    const auto start = [&] {
      return [&, sum = Double4{}](Double4 weight, Double4 target, Double4) mutable {
        sum += weight * (target - sums.origin - offset);
        return sum * sum;
      };
    };
    const std::span order = pool.columns;
    const uint32_t size = order.size(), first = pool.n_constant;
    uint32_t next = first, wanted = settings_.max_features;
    int64_t best = -1;
    for (;;) {
      for (; wanted > 0 && next < size && !lanes_.full(); ++next) {
        std::swap(order[next], order[next + random.below(size - next)]);
        if (lanes_.add(rows.columns, numbers, order[next], next))
          --wanted;
        else
          std::swap(order[next], order[pool.n_constant++]);
      }
      if (lanes_.empty()) break;
      lanes_.sort(rows.columns, numbers);
      if (const LaneCut cut = best_of_lanes(node, lanes_, start); cut.score > best) {
        best = cut.score;
        winner.column = lanes_.candidates()[cut.lane].column;
        winner.missing = lanes_.candidates()[cut.lane].missing;
        lanes_.keep_order(cut.lane, cut.left_rows);
      }
      lanes_.clear();
      if (wanted > 0 || !lanes_.empty()) continue;
      if (best >= 0) break;
      wanted = settings_.max_features;
    }
    settings_.count_search(Method::lanes, next - first);
    splitter_.spend(size_t{rows.size} * (next - first));
    return best >= 0;
  }

  const Sample& sample_;
  const Settings& settings_;
  Splitter& splitter_;
  NodeWriter& writer_;
  const WriteLeaf write_leaf_;
  const bool usual_;  // the settings
  LaneKeys lanes_;
};

}  // namespace bagwood
