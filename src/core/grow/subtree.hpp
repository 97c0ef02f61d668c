// The growth loop: one thread turning a set of rows into a subtree, which may be a whole tree.
// examine() searches a node, and apply_split() partitions its rows between two new ones.
#pragma once

#include <functional>
#include <queue>

#include "data/rank_cache.hpp"
#include "split/partition.hpp"
#include "split/splitter.hpp"

namespace bagwood {

// A node while its tree is growing.
struct GrowingNode {
  double threshold;  // or a leaf's own value, as in Node
  double weight, impurity;
  uint32_t rows;
  uint32_t left;      // index in the subtree; 0 in a leaf
  int32_t value_row;  // in the subtree's values, or -1
  uint32_t column : 30;
  Missing missing : 2;
};

struct Subtree {
  Buffer<GrowingNode> nodes;
  Buffer<double> values;
  uint32_t depth = 0;  // from the root of the tree
};

// A node that is yet to be searched. Its rows are a range of the sample's.
struct OpenNode {
  uint32_t node, begin, end, depth;
  uint32_t n_constant;  // columns known to be constant in it
  Bounds bounds;
  bool cached = false;  // its rows are numbered as in the rank cache
};

// Always above `low` and at most `high`, even for neighbouring or huge numbers. A missing value
// on one side means that the split is on being missing.
inline double midpoint(double low, double high) {
  if (std::isnan(high)) return kInfinity;
  if (std::isnan(low)) return -kInfinity;
  const double middle = low / 2 + high / 2;
  return low < middle && middle <= high ? middle : high;
}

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

  void grow(Subtree& subtree, OpenNode root, std::span<uint32_t> columns, Random& random,
            const HandOff& hand_off = {}) {
    subtree_ = &subtree;
    columns_ = columns;
    random_ = &random;
    subtree.nodes.resize(1);
    subtree.values.clear();
    subtree.depth = root.depth;
    root.node = root.n_constant = 0;
    settings_.max_leaves ? grow_best_first(root) : grow_depth_first(root, hand_off);
    read_thresholds();
  }

 private:
  // A split that lacks its threshold, and rows of the table on either side of its cut.
  struct PendingThreshold {
    uint32_t node, column, below, above;
  };

  void grow_depth_first(OpenNode root, const HandOff& hand_off) {
    stack_.assign(1, root);
    Split split;
    while (!stack_.empty()) {
      OpenNode& open = stack_.back();
      if (open.end - open.begin == 2 && split_pair(open, split)) {
        stack_.pop_back();
        continue;
      }
      const bool handed_off = !open.cached && hand_off && hand_off(open);
      if (!handed_off) consider_caching(open);
      if (handed_off || !examine(open, split)) {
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
      const GrowingNode& node = subtree_->nodes[open.node];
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

  // A third of a full tree's splits are of two rows. They need no sums, and make two leaves.
  bool split_pair(OpenNode& open, Split& split) {
    const Rows rows = rows_of(open);
    if (!splits_any_pair_ || open.depth >= settings_.max_depth ||
        rows.pairs[0].target == rows.pairs[1].target)
      return false;
    ColumnPool pool{columns_, open.n_constant};
    const bool found = split_two_rows(settings_, rows.columns, rows.numbers, pool, *random_, split);
    open.n_constant = pool.n_constant;
    if (!found) return false;
    const uint32_t wrap = split.missing == Missing::right;
    const size_t first =
        rows.columns[split.column].rank(rows.numbers[0]) - wrap >= split.cut - wrap;
    start_node(open.node, {rows.pairs[0].weight + rows.pairs[1].weight, 0}, 2);
    const uint32_t child =
        add_children(open, split, {1, rows.numbers[first], rows.numbers[!first]});
    start_node(child, rows.pairs[first], 1);
    start_node(child + 1, rows.pairs[!first], 1);
    return true;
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

  GrowingNode& start_node(uint32_t index, Pair first, uint32_t rows) {
    return subtree_->nodes[index] =
               GrowingNode{first.target, first.weight, 0, rows, 0, -1, 0, Missing::absent};
  }

  // Writes the node as a leaf, and looks for a split that is worth making.
  bool examine(OpenNode& open, Split& split) {
    const Rows rows = rows_of(open);
    const uint32_t n = rows.size;
    GrowingNode& node = start_node(open.node, rows.pairs[0], n);
    if (n == 1 && target_is_value_) return false;

    stats_.enter(rows, sample_.rows(open.depth + 1, open.begin, open.end).pairs, open.depth,
                 open.bounds);
    std::visit([](auto& objective) { objective.prepare(); }, objective_);
    node.weight = stats_.row_weight();
    if (!stats_.pure) node.impurity = stats_.impurity();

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
    if (width > 1 || settings_.keeps_inner_nodes()) {
      node.value_row = subtree_->values.size() / width;
      value = subtree_->values.extend(width);
    }
    std::visit([=](const auto& objective) { objective.write_leaf(value); }, objective_);
  }

  // Makes the split. `open` becomes its own right child.
  void apply_split(OpenNode& open, OpenNode& left, const Split& split) {
    const Partition partition =
        partitioner_.run(sample_, rows_of(open), sample_.rows(open.depth + 1, open.begin, open.end),
                         split, splitter_.lanes());
    const uint32_t child = add_children(open, split, partition);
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

  // Writes the split into its node, and returns the left child, which is yet to be written.
  uint32_t add_children(const OpenNode& open, const Split& split, const Partition& partition) {
    const uint32_t child = subtree_->nodes.size();
    subtree_->nodes.extend(2);
    subtree_->depth = std::max(subtree_->depth, open.depth + 1);
    GrowingNode& node = subtree_->nodes[open.node];
    node.left = child;
    node.column = split.column;
    node.missing = split.missing;
    node.threshold = split.threshold;
    if (!settings_.random_cuts) place_threshold(open, partition);
    return child;
  }

  // Midway between the values on either side of the cut. The table keeps those of narrow columns.
  void place_threshold(const OpenNode& open, const Partition& partition) {
    GrowingNode& node = subtree_->nodes[open.node];
    if (const Buffer<double>& values = sample_.table.values[node.column]; values.size()) {
      const Column& column = rows_of(open).columns[node.column];
      node.threshold =
          midpoint(values[column.rank(partition.below)], values[column.rank(partition.above)]);
      return;
    }
    const auto in_table = [&](uint32_t row) -> uint32_t {
      return open.cached ? rank_cache_.table_row(row) : row;
    };
    pending_.push_back(
        {open.node, node.column, in_table(partition.below), in_table(partition.above)});
    if (pending_.size() == 256) read_thresholds();
  }

  // These reads of the caller's array miss the cache. Made together, they can be prefetched.
  void read_thresholds() {
    constexpr size_t kAhead = 8;
    const Matrix& matrix = sample_.table.matrix;
    for (size_t k = 0; k < pending_.size(); ++k) {
      const PendingThreshold& later = pending_[std::min(k + kAhead, pending_.size() - 1)];
      matrix.prefetch(later.below, later.column);
      matrix.prefetch(later.above, later.column);
      const auto [node, column, below, above] = pending_[k];
      subtree_->nodes[node].threshold =
          midpoint(matrix.at(below, column), matrix.at(above, column));
    }
    pending_.clear();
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
  std::vector<OpenNode> stack_;

  // Of the current call.
  Subtree* subtree_ = nullptr;
  std::span<uint32_t> columns_;
  Random* random_ = nullptr;
  Buffer<PendingThreshold> pending_;
};

}  // namespace bagwood
