// The growth loop: one thread turning a set of rows into a subtree, which may be a whole tree.
// examine() searches a node, and apply_split() partitions its rows between two new ones.
#pragma once

#include <functional>
#include <queue>

#include "grow/twigs.hpp"

namespace bagwood {

class SubtreeGrower {
 public:
  // Takes an open node away, to be grown later as a subtree of its own, and says whether it did.
  using HandOff = std::function<bool(const OpenNode&)>;

  SubtreeGrower(const Sample& sample, size_t threads, Progress& progress)
      : sample_(sample),
        settings_(sample.settings),
        objective_(make_objective(sample)),
        stats_(std::visit([](NodeStats& base) -> NodeStats& { return base; }, objective_)),
        target_is_value_(stats_.outputs == 1 && settings_.traits.pure_leaf_is_target &&
                         !settings_.keeps_inner_nodes()),
        splits_any_pair_(target_is_value_ && ties_two_rows(sample) &&
                         settings_.min_split_rows <= 2 && settings_.min_leaf_rows == 1 &&
                         settings_.min_split_weight == 0 && settings_.min_impurity_decrease == 0),
        splitter_(threads, progress),
        rank_cache_(sample) {}

  [[gnu::noinline]] Subtree grow(NodeStore& store, OpenNode root, std::span<uint32_t> columns,
                                 Random& random, const HandOff& hand_off = {}) {
    columns_ = columns;
    random_ = &random;
    root.node = writer_.begin(store, root.depth);
    root.n_constant = 0;
    settings_.max_leaves ? grow_best_first(root) : grow_depth_first(root, hand_off);
    return writer_.end();
  }

 private:
  void grow_depth_first(OpenNode root, const HandOff& hand_off) {
    stack_.assign(1, root);
    Split split;
    while (!stack_.empty()) {
      OpenNode& open = stack_.back();
      const bool handed_off = !open.cached && hand_off && hand_off(open);
      if (!handed_off) consider_caching(open);
      if (handed_off || try_pair(open) || !examine(open, split)) {
        stack_.pop_back();
        continue;
      }
      OpenNode& left = stack_.emplace_back();
      apply_split(stack_.end()[-2], left, split);
    }
  }

  void grow_best_first(OpenNode root) {
    struct Splittable {
      double gain;
      OpenNode open;
      Split split;
      bool operator<(const Splittable& other) const {
        return gain != other.gain ? gain < other.gain : open.node > other.open.node;
      }
    };
    std::priority_queue<Splittable> queue;
    const auto consider = [&](OpenNode open) {
      open.n_constant = 0;  // other nodes have reordered the columns since its parent's search
      Split split;
      if (!examine(open, split)) return;
      const GrowingNode& node = writer_.node(open.node);
      const double penalty = stats_.split_penalty * Split::kFullScore;
      queue.push({split.score * node.impurity * node.weight - penalty, open, split});
    };
    consider(root);
    for (uint32_t leaves = 1; leaves < settings_.max_leaves && !queue.empty(); ++leaves) {
      OpenNode right = queue.top().open, left;
      apply_split(right, left, queue.top().split);
      queue.pop();
      consider(left);
      consider(right);
    }
  }

  // Says whether the node had two rows, and has been split.
  bool try_pair(OpenNode& open) {
    const Rows rows = rows_of(open);
    if (rows.size != 2 || !splits_any_pair_ || open.depth >= settings_.max_depth ||
        rows.pairs[0].target == rows.pairs[1].target)
      return false;
    ColumnPool pool{columns_, open.n_constant};
    const bool found = split_pair(settings_, rows, open.node, open.depth, pool, *random_, writer_);
    open.n_constant = pool.n_constant;
    return found;
  }

  // One rank cache is enough, as a node's descendants are all grown before any other node.
  void consider_caching(OpenNode& open) {
    if (open.cached || !rank_cache_.suits(open.end - open.begin) ||
        open.depth + 2 >= settings_.max_depth)
      return;
    rank_cache_.take(rows_of(open));
    open.cached = true;
  }

  Rows rows_of(const OpenNode& open) const {
    Rows rows = sample_.rows(open.depth, open.begin, open.end);
    if (open.cached) rows.columns = rank_cache_.columns();
    return rows;
  }

  // Writes a node's weight and impurity.
  GrowingNode& describe(const OpenNode& open) {
    const Rows rows = rows_of(open);
    GrowingNode& node = writer_.start(open.node, rows.pairs[0], rows.size);
    stats_.enter(rows, sample_.rows(open.depth + 1, open.begin, open.end).pairs, open.depth,
                 open.bounds);
    std::visit([](auto& objective) { objective.prepare(); }, objective_);
    node.weight = stats_.row_weight();
    if (!stats_.pure) node.impurity = stats_.impurity();
    return node;
  }

  // Writes the node as a leaf, and looks for a split that is worth making. A twig is finished here.
  bool examine(OpenNode& open, Split& split) {
    const uint32_t n = open.end - open.begin;
    if (n == 1 && target_is_value_) {
      writer_.start(open.node, rows_of(open).pairs[0], 1);
      return false;
    }
    GrowingNode& node = describe(open);
    if (!stats_.pure && twigs_.suits(stats_)) {
      twigs_.grow(open, stats_.columns, columns_, *random_);
      return false;
    }
    ColumnPool pool{columns_, open.n_constant};
    const bool eligible =
        !stats_.pure && open.depth < settings_.max_depth && n >= settings_.min_split_rows &&
        n >= 2 * settings_.min_leaf_rows &&
        node.weight >= std::max(settings_.min_split_weight, 2 * sample_.min_leaf_weight);
    if (eligible) splitter_.find(objective_, stats_, pool, *random_, split);
    open.n_constant = pool.n_constant;
    const double cost = node.impurity * node.weight,
                 least = settings_.min_impurity_decrease * sample_.weight + stats_.split_penalty;
    const bool worthwhile =
        eligible && split.found() && (split.score + 1) / Split::kFullScore * cost >= least;
    // In best-first growth even a node with a split may stay a leaf.
    if (!worthwhile || settings_.max_leaves || settings_.keeps_inner_nodes()) record_value(node);
    return worthwhile;
  }

  void record_value(GrowingNode& node) {
    const size_t width = sample_.targets.width;
    if (stats_.pure && target_is_value_) return;
    double* value = &node.threshold;  // a leaf's one number fits in the node
    if (width > 1 || settings_.keeps_inner_nodes()) value = writer_.room_for_value(node);
    std::visit([=](const auto& objective) { objective.write_leaf(value); }, objective_);
  }

  // Makes the split. `open` becomes its own right child.
  void apply_split(OpenNode& open, OpenNode& left, const Split& split) {
    const Rows rows = rows_of(open);
    const Partition partition =
        partitioner_.run(sample_, rows, sample_.rows(open.depth + 1, open.begin, open.end), split,
                         splitter_.lanes());
    const uint32_t child = writer_.split(open.node, open.depth, rows.columns, split, partition);
    const uint32_t middle = open.begin + partition.left_rows;
    // Field by field: a copy of the whole would wait for the writes just made.
    left.node = child;
    left.begin = open.begin;
    left.end = middle;
    left.depth = open.depth + 1;
    left.n_constant = open.n_constant;
    left.bounds = open.bounds;
    left.cached = open.cached;
    open.node = child + 1;
    open.begin = middle;
    ++open.depth;
    OpenNode& right = open;
    const int sign = settings_.constraint(split.column);
    if (sign > 0) left.bounds.high = right.bounds.low = split.middle;
    if (sign < 0) left.bounds.low = right.bounds.high = split.middle;
  }

  const Sample& sample_;
  const Settings& settings_;
  Objective objective_;
  NodeStats& stats_;            // the same object, as its base class
  const bool target_is_value_;  // in a pure leaf, which then needs no work
  const bool splits_any_pair_;  // of rows whose targets differ
  Splitter splitter_;
  Partitioner partitioner_;
  RankCache rank_cache_;
  NodeWriter writer_{sample_, rank_cache_};
  TwigGrower twigs_{sample_, objective_, splitter_, writer_,
                    [this](const OpenNode& leaf) { record_value(describe(leaf)); }};
  std::vector<OpenNode> stack_;

  // Of the current call.
  std::span<uint32_t> columns_;
  Random* random_ = nullptr;
};

}  // namespace bagwood
