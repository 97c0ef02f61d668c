#include "branch.hpp"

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

BranchGrower::BranchGrower(const Sample& sample, size_t threads, Watch& watch)
    : sample_(sample), settings_(sample.settings), summary_(sample), splitter_(threads, watch) {}

void BranchGrower::grow(Branch& branch, Bud root, std::span<uint32_t> columns, Random& random,
                        const HandOff& hand_off) {
  branch_ = &branch, columns_ = columns, random_ = &random;
  branch.nodes.resize(1);
  branch.values.clear();
  branch.depth = root.depth;
  root.node = root.n_constant = 0;
  unplaced_.clear();
  settings_.max_leaves ? grow_best_first(root) : grow_depth_first(root, hand_off);
  place_thresholds();
}

void BranchGrower::grow_depth_first(Bud root, const HandOff& hand_off) {
  stack_.assign(1, root);
  while (!stack_.empty()) {
    Bud bud = stack_.back();
    stack_.pop_back();
    if (hand_off && hand_off(bud)) continue;
    if (const Split split = examine(bud); split.found()) {
      const auto [left, right] = divide(bud, split);
      stack_.push_back(right);
      stack_.push_back(left);
    }
  }
}

void BranchGrower::grow_best_first(Bud root) {
  struct Offer {
    double gain;
    Bud bud;
    Split split;
    bool operator<(const Offer& other) const {
      return gain != other.gain ? gain < other.gain : bud.node > other.bud.node;
    }
  };
  std::priority_queue<Offer> offers;
  const auto consider = [&](Bud bud) {
    bud.n_constant = 0;  // other nodes have reordered the columns since its parent's search
    const Split split = examine(bud);
    const Sprout& sprout = branch_->nodes[bud.node];
    if (split.found()) offers.push({split.score * sprout.impurity * sprout.weight, bud, split});
  };
  consider(root);
  for (uint32_t leaves = 1; leaves < settings_.max_leaves && !offers.empty(); ++leaves) {
    const auto [left, right] = divide(offers.top().bud, offers.top().split);
    offers.pop();
    consider(left);
    consider(right);
  }
}

// Writes the bud's node as a leaf, and looks for a split that is worth making.
Split BranchGrower::examine(Bud& bud) {
  const Rows rows = sample_.rows(bud.depth, bud.begin, bud.end);
  const uint32_t n = rows.size;
  const Pair first = rows.pairs[0];
  Sprout& sprout = branch_->nodes[bud.node];
  sprout = {first.target, first.weight, 0, n, 0, 0, 0, 0, -1, Missing::absent};
  if (n == 1 && summary_.outputs == 1 && !settings_.keeps_inner_nodes()) return {};

  summary_.bounds = bud.bounds;
  summary_.describe(rows);
  sprout.weight = summary_.weight;
  if (!summary_.pure) sprout.impurity = summary_.impurity();

  Split split;
  if (!summary_.pure && bud.depth < settings_.max_depth && n >= settings_.min_split_rows &&
      n >= 2 * settings_.min_leaf_rows && sprout.weight >= 2 * sample_.min_leaf_weight) {
    Pool pool{columns_, bud.n_constant};
    split = splitter_.find(summary_, pool, *random_);
    bud.n_constant = pool.n_constant;
    const double decrease = (split.score + 1) / Split::kFullScore * sprout.impurity * sprout.weight;
    if (decrease < settings_.min_impurity_decrease * sample_.weight) split = {};
  }
  // In best-first growth even a node with a split may stay a leaf.
  if (!split.found() || settings_.max_leaves || settings_.keeps_inner_nodes()) record_value(sprout);
  return split;
}

void BranchGrower::record_value(Sprout& sprout) {
  const size_t width = sample_.targets.width;
  if (summary_.outputs == 1 && !settings_.keeps_inner_nodes()) {  // it may fit in the node
    if (summary_.pure) return;
    if (width == 1) return summary_.write_value(&sprout.threshold);
  }
  sprout.value_row = branch_->values.size() / width;
  summary_.write_value(branch_->values.extend(width));
}

std::pair<Bud, Bud> BranchGrower::divide(const Bud& bud, const Split& split) {
  const Parting parting = splitter_.part(sample_, sample_.rows(bud.depth, bud.begin, bud.end),
                                         sample_.rows(bud.depth + 1, bud.begin, bud.end), split);
  const uint32_t child = branch_->nodes.size(), middle = bud.begin + parting.left_rows;
  branch_->nodes.extend(2);
  branch_->depth = std::max(branch_->depth, bud.depth + 1);
  Sprout& sprout = branch_->nodes[bud.node];
  sprout.left = child;
  sprout.column = split.column;
  sprout.missing = split.missing;
  sprout.threshold = split.threshold;
  sprout.below = parting.below;
  sprout.above = parting.above;
  if (!settings_.random_cuts)
    sample_.table.values[split.column].size() ? place_threshold(sprout)
                                              : unplaced_.push_back(bud.node);

  Bud left{child, bud.begin, middle, bud.depth + 1, bud.n_constant, bud.bounds};
  Bud right{child + 1, middle, bud.end, bud.depth + 1, bud.n_constant, bud.bounds};
  if (const int sign = settings_.monotonic.empty() ? 0 : settings_.monotonic[split.column])
    (sign > 0 ? left : right).bounds.high = (sign > 0 ? right : left).bounds.low = split.middle;
  return {left, right};
}

void BranchGrower::place_threshold(Sprout& sprout) const {
  sprout.threshold = midpoint(sample_.value(sprout.below, sprout.column),
                              sample_.value(sprout.above, sprout.column));
}

// These reads of the caller's array miss the cache. Made together, they can be asked for early.
void BranchGrower::place_thresholds() {
  constexpr size_t kAhead = 8;
  const Matrix& matrix = sample_.table.matrix;
  for (size_t k = 0; k < unplaced_.size(); ++k) {
    const Sprout& later = branch_->nodes[unplaced_[std::min(k + kAhead, unplaced_.size() - 1)]];
    matrix.prefetch(later.below, later.column);
    matrix.prefetch(later.above, later.column);
    place_threshold(branch_->nodes[unplaced_[k]]);
  }
}

}  // namespace bagwood
