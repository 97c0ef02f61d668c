#include "grow/subtree.hpp"

#include <queue>

namespace bagwood {
namespace {

// Always above `low` and at most `high`, even for neighbouring or huge numbers. A missing value
// on one side means that the split is on being missing.
double midpoint(double low, double high) {
  if (std::isnan(high)) return kInfinity;
  if (std::isnan(low)) return -kInfinity;
  const double middle = low / 2 + high / 2;
  return low < middle && middle <= high ? middle : high;
}

}  // namespace

SubtreeGrower::SubtreeGrower(const Sample& sample, size_t threads, Progress& progress)
    : sample_(sample),
      settings_(sample.settings),
      stats_(sample),
      splitter_(threads, progress),
      rank_cache_(sample) {}

void SubtreeGrower::grow(Subtree& branch, OpenNode root, std::span<uint32_t> columns,
                         Random& random, const HandOff& hand_off) {
  subtree_ = &branch, columns_ = columns, random_ = &random;
  branch.nodes.resize(1);
  branch.values.clear();
  branch.depth = root.depth;
  root.node = root.n_constant = 0;
  settings_.max_leaves ? grow_best_first(root) : grow_depth_first(root, hand_off);
  place_the_rest();
}

void SubtreeGrower::grow_depth_first(OpenNode root, const HandOff& hand_off) {
  stack_.assign(1, root);
  Split split;
  while (!stack_.empty()) {
    OpenNode& open = stack_.back();
    const bool handed_off = !open.cached && hand_off && hand_off(open);
    if (!handed_off) consider_caching(open);
    if (handed_off || !examine(open, split)) {
      stack_.pop_back();
      continue;
    }
    OpenNode& left = stack_.emplace_back();
    divide(stack_.end()[-2], left, split);
  }
}

void SubtreeGrower::grow_best_first(OpenNode root) {
  struct Offer {
    double gain;
    OpenNode open;
    Split split;
    bool operator<(const Offer& other) const {
      return gain != other.gain ? gain < other.gain : open.node > other.open.node;
    }
  };
  std::priority_queue<Offer> offers;
  const auto consider = [&](OpenNode open) {
    open.n_constant = 0;  // other nodes have reordered the columns since its parent's search
    Split split;
    if (!examine(open, split)) return;
    const GrowingNode& node = subtree_->nodes[open.node];
    offers.push({split.score * node.impurity * node.weight, open, split});
  };
  consider(root);
  for (uint32_t leaves = 1; leaves < settings_.max_leaves && !offers.empty(); ++leaves) {
    OpenNode right = offers.top().open, left;
    divide(right, left, offers.top().split);
    offers.pop();
    consider(left);
    consider(right);
  }
}

// One excerpt is enough, as a node's descendants are all grown before any other node.
void SubtreeGrower::consider_caching(OpenNode& open) {
  if (open.cached || !rank_cache_.suits(open.end - open.begin) ||
      open.depth + 2 >= settings_.max_depth)
    return;
  rank_cache_.take(rows_of(open));
  open.cached = true;
}

Rows SubtreeGrower::rows_of(const OpenNode& open) const {
  Rows rows = sample_.rows(open.depth, open.begin, open.end);
  if (open.cached) rows.columns = rank_cache_.columns();
  return rows;
}

// Writes the open's node as a leaf, and looks for a split that is worth making.
bool SubtreeGrower::examine(OpenNode& open, Split& split) {
  const Rows rows = rows_of(open);
  const uint32_t n = rows.size;
  const Pair first = rows.pairs[0];
  GrowingNode& node = subtree_->nodes[open.node];
  node = GrowingNode{first.target, first.weight, 0, n, 0, -1, 0, Missing::absent};
  if (n == 1 && stats_.outputs == 1 && !settings_.keeps_inner_nodes()) return false;

  stats_.bounds = open.bounds;
  stats_.describe(rows, sample_.rows(open.depth + 1, open.begin, open.end).pairs);
  node.weight = stats_.weight;
  if (!stats_.pure) node.impurity = stats_.impurity();

  ColumnPool pool{columns_, open.n_constant};
  const bool eligible = !stats_.pure && open.depth < settings_.max_depth &&
                        n >= settings_.min_split_rows && n >= 2 * settings_.min_leaf_rows &&
                        node.weight >= 2 * sample_.min_leaf_weight;
  if (eligible) splitter_.find(stats_, pool, *random_, split);
  open.n_constant = pool.n_constant;
  const double cost = node.impurity * node.weight,
               least = settings_.min_impurity_decrease * sample_.weight;
  const bool worthwhile =
      eligible && split.found() && (split.score + 1) / Split::kFullScore * cost >= least;
  // In best-first growth even a node with a split may stay a leaf.
  if (!worthwhile || settings_.max_leaves || settings_.keeps_inner_nodes()) record_value(node);
  return worthwhile;
}

void SubtreeGrower::record_value(GrowingNode& node) {
  const size_t width = sample_.targets.width;
  if (stats_.outputs == 1 && !settings_.keeps_inner_nodes()) {  // it may fit in the node
    if (stats_.pure) return;
    if (width == 1) return stats_.write_value(&node.threshold);
  }
  node.value_row = subtree_->values.size() / width;
  stats_.write_value(subtree_->values.extend(width));
}

// The open becomes its own right child.
void SubtreeGrower::divide(OpenNode& open, OpenNode& left, const Split& split) {
  const Partition partition = splitter_.part(
      sample_, rows_of(open), sample_.rows(open.depth + 1, open.begin, open.end), split);
  const uint32_t child = subtree_->nodes.size(), middle = open.begin + partition.left_rows;
  subtree_->nodes.extend(2);
  subtree_->depth = std::max(subtree_->depth, open.depth + 1);
  GrowingNode& node = subtree_->nodes[open.node];
  node.left = child;
  node.column = split.column, node.missing = split.missing;
  node.threshold = split.threshold;
  if (!settings_.random_cuts) place_threshold(open, partition);

  left = {child, open.begin, middle, open.depth + 1, open.n_constant, open.bounds, open.cached};
  open.node = child + 1, open.begin = middle, ++open.depth;
  if (const int sign = settings_.monotonic.empty() ? 0 : settings_.monotonic[split.column])
    (sign > 0 ? left : open).bounds.high = (sign > 0 ? open : left).bounds.low = split.middle;
}

// Midway between the values on either side of the cut. Only narrow columns keep theirs at hand.
void SubtreeGrower::place_threshold(const OpenNode& open, const Partition& partition) {
  GrowingNode& node = subtree_->nodes[open.node];
  if (const Buffer<double>& values = sample_.table.values[node.column]; values.size()) {
    const Column& column = rows_of(open).columns[node.column];
    node.threshold =
        midpoint(values[column.rank(partition.below)], values[column.rank(partition.above)]);
    return;
  }
  const auto in_table = [&](uint32_t row) {
    return open.cached ? rank_cache_.table_row(row) : row;
  };
  unplaced_.push_back(
      {open.node, node.column, in_table(partition.below), in_table(partition.above)});
  if (unplaced_.size() == 256) place_the_rest();
}

// These reads of the caller's array miss the cache. Made together, they can be asked for early.
void SubtreeGrower::place_the_rest() {
  constexpr size_t kAhead = 8;
  const Matrix& matrix = sample_.table.matrix;
  for (size_t k = 0; k < unplaced_.size(); ++k) {
    const Unplaced& later = unplaced_[std::min(k + kAhead, unplaced_.size() - 1)];
    matrix.prefetch(later.below, later.column);
    matrix.prefetch(later.above, later.column);
    const auto [node, column, below, above] = unplaced_[k];
    subtree_->nodes[node].threshold = midpoint(matrix.at(below, column), matrix.at(above, column));
  }
  unplaced_.clear();
}

}  // namespace bagwood
