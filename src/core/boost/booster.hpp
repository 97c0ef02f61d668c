// Gradient boosting in several bags, side by side on threads. It keeps the rows' scores, so Python
// can run a few rounds in every bag, and then decide whether to go on.
#pragma once

#include <variant>

#include "boost/gradients.hpp"
#include "boost/histograms.hpp"
#include "boost/random_codes.hpp"
#include "boost/sparse_cuts.hpp"
#include "data/tree_arrays.hpp"

namespace bagwood::boosting {

// Grows one small tree after another, each time splitting the leaf that gains most.
class RoundGrower {
 public:
  RoundGrower(const Codes& codes, const FoldedRows& data, const Plan& plan)
      : data_(data), plan_(plan), gradients_(data, plan), search_(choose(codes, data, plan)) {
    drawn_.resize(2 * data.size);
    leaf_of_.resize(data.size);
  }

  void start_batch(Random random) {
    if (auto* search = std::get_if<SparseCuts>(&search_)) search->start_batch(random);
  }

  // Appends a tree for the rows with these scores and weights, and adds its steps to all scores.
  void run(float* scores, const float* weights, Random random, TreeArrays& trees) {
    const size_t count = gradients_.draw(scores, weights, random, drawn_.data());
    branches_.assign(1, {{drawn_.data(), count}, 0, 0, -plan_.longest_step, plan_.longest_step});
    std::visit([&](auto& search) { grow(search, random); }, search_);
    Node* nodes = write(trees);
    std::ranges::fill(leaf_of_, 0);
    std::visit(
        [&](auto& search) {
          search.finish(branches_, nodes, trees.level_order, leaf_of_.data(), random);
        },
        search_);
    const size_t span = data_.loss.span;
    const float *steps = steps_.data(), rate = plan_.rate;
    const uint16_t* leaf_of = leaf_of_.data();
    for (size_t i = 0, n = data_.size; span == 1 && i < n; ++i)
      scores[i] += rate * steps[leaf_of[i]];
    for (size_t i = 0, n = data_.size; span > 1 && i < n; ++i)
      add_times(scores + i * span, rate, steps + leaf_of[i] * span, span);
  }

  // The weighted loss of the rows with these scores.
  double loss(const float* scores, const float* weights) const {
    std::vector<float> unused(kLanes * data_.loss.span);
    double sum = 0;
    for (size_t i = 0; i < data_.y.size(); i += kLanes)
      sum += data_.evaluate(i, scores + i * data_.loss.span, weights + i, false, unused.data());
    return sum;
  }

 private:
  using Search = std::variant<Histograms, RandomCodes, SparseCuts>;

  static Search choose(const Codes& codes, const FoldedRows& data, const Plan& plan) {
    if (codes.table.matrix.sparse()) return SparseCuts(codes.table, plan, data.loss.width == 1);
    if (plan.random_cuts) return RandomCodes(codes, plan);
    return Histograms(codes, plan);
  }

  template <class Method>
  void grow(Method& search, Random& random) {
    gradients_.prepare(branches_[0], random);
    search.start(branches_[0], random);
    open_.clear();
    const auto less_gain = [&](uint32_t a, uint32_t b) {
      return std::pair(branches_[a].cut.gain, b) < std::pair(branches_[b].cut.gain, a);
    };
    for (uint32_t b = 0; branches_.size() + 1 < 2 * plan_.max_leaves;) {
      for (; b < branches_.size(); ++b) {
        if (branches_[b].rows.size() < 2 * plan_.min_leaf_rows) continue;
        if (b) gradients_.prepare(branches_[b], random);
        branches_[b].cut = search.find(branches_, b, random);
        if (branches_[b].cut.gain == 0) continue;
        open_.push_back(b);
        std::ranges::push_heap(open_, less_gain);
      }
      if (open_.empty()) break;
      std::ranges::pop_heap(open_, less_gain);
      split(open_.back(), search.sides(branches_[open_.back()].cut));
      open_.pop_back();
    }
  }

  // The rows move to the same range of the other half of `drawn_`, and fill it from both ends.
  template <class GoesRight>
  void split(uint32_t b, GoesRight goes_right) {
    const std::span<Drawn> rows = branches_[b].rows;
    const uint32_t depth = branches_[b].depth;
    Drawn* to = depth % 2 ? rows.data() - data_.size : rows.data() + data_.size;
    Drawn *left = to, *right = to + rows.size();
    for (const Drawn& drawn : rows) {
      const size_t side = goes_right(drawn.row);
      const Int4 moved = load<Int4>(&drawn);
      store(left, moved);
      store(right - 1, moved);
      left += 1 - side;
      right -= side;
    }
    branches_[b].left = branches_.size();
    const Branch& parent = branches_[b];
    Branch one{{to, left}, b, depth + 1, parent.low, parent.high};
    Branch other{{left, to + rows.size()}, b, depth + 1, parent.low, parent.high};
    if (const float sign = parent.cut.sign) {
      // No step on the lower side may pass any on the higher, however they are split later.
      const float middle =
          (one.step(sums_of(one.rows), plan_.l2) + other.step(sums_of(other.rows), plan_.l2)) / 2;
      (sign > 0 ? one : other).high = (sign > 0 ? other : one).low = middle;
    }
    branches_.insert(branches_.end(), {one, other});
  }

  // Appends all of the tree but the columns and thresholds of its splits, and returns its nodes.
  Node* write(TreeArrays& trees) {
    const size_t width = data_.loss.width, span = data_.loss.span, size = branches_.size();
    Node* nodes = trees.nodes.extend(size);
    steps_.resize(size * span);
    uint32_t depth = 0, n_values = 0;
    for (size_t b = 0; b < size; ++b) {
      Branch& leaf = branches_[b];
      if (leaf.left) continue;
      float* steps = &steps_[b * span];
      gradients_.step(leaf, steps);
      nodes[b] = {width == 1 ? *steps : -1.0 - n_values++, 0, 0};
      if (width > 1) std::copy_n(steps, width, trees.values.extend(width));
      trees.leaf_rows.push_back(leaf.rows.size());
      trees.leaf_weight.push_back(leaf.weight);
      trees.leaf_impurity.push_back(0);
      depth = std::max(depth, leaf.depth);
    }
    for (size_t b = size; b-- > 0;) {
      Branch& node = branches_[b];
      if (!node.left) continue;
      // A missing value or level that the node never saw follows the larger child.
      const double left = branches_[node.left].weight, right = branches_[node.left + 1].weight;
      node.weight = left + right;
      if (!node.cut.saw_missing) node.cut.missing_right = left <= right;
      nodes[b] = {0, uint32_t(node.left - b),
                  Node::kSplit | node.cut.missing_right * Node::kMissingRight |
                      (left <= right) * Node::kUnseenRight};
    }
    trees.node_count.push_back(size);
    trees.value_count.push_back(n_values);
    trees.depth.push_back(depth);
    return nodes;
  }

  const FoldedRows& data_;
  const Plan plan_;
  Gradients gradients_;
  Search search_;
  Buffer<Drawn> drawn_;
  std::vector<Branch> branches_;
  std::vector<uint32_t> open_;  // a heap of the leaves that can be split
  std::vector<float> steps_;    // by node and score
  Buffer<uint16_t> leaf_of_;    // by row
};

class Booster {
 public:
  static constexpr uint32_t kMostLeaves = 1 << 14;  // so that a node's number has two bytes

  // start(bag, row, k) gives the scores before the first round.
  template <class Start>
  Booster(const Codes& codes, const FoldedRows& data, const Plan& plan, uint64_t seed, size_t bags,
          Start start)
      : codes_(codes), data_(data), plan_(plan), seed_(seed), bags_(bags), growers_(bags) {
    const size_t width = data.loss.width, span = data.loss.span;
    for (size_t b = 0; b < bags; ++b) {
      bags_[b].scores.assign(data.y.size() * span, width > 1 ? Loss::kNoClass : 0);
      for (size_t i = 0; i < data.size; ++i)
        for (size_t k = 0; k < width; ++k) bags_[b].scores[i * span + k] = start(b, i, k);
      bags_[b].weights = data.weights_of(b, true);
    }
  }

  Booster(const Booster&) = delete;

  // Some more rounds. Returns their trees, bag by bag, and sets each bag's out-of-bag loss.
  TreeArrays grow(size_t count, double* losses, size_t threads, Progress& progress) {
    std::vector<TreeArrays> trees(bags_.size());
    parallel_for(bags_.size(), threads, progress, [&](size_t b, size_t worker) {
      if (!growers_[worker]) growers_[worker] = std::make_unique<RoundGrower>(codes_, data_, plan_);
      Bag& bag = bags_[b];
      const uint64_t seed = Random(seed_, b).next();
      growers_[worker]->start_batch({~seed, rounds_});
      for (size_t round = rounds_; round < rounds_ + count; ++round) {
        progress.check();
        growers_[worker]->run(bag.scores.data(), bag.weights.data(), {seed, round}, trees[b]);
      }
      losses[b] = growers_[worker]->loss(bag.scores.data(), data_.weights_of(b, false).data());
    });
    rounds_ += count;
    TreeArrays all;
    for (const TreeArrays& part : trees)
      TreeArrays::each([&](const char*, auto array) { (all.*array).append(part.*array); });
    return all;
  }

  // The scores of each row that a bag leaves out, in that bag.
  Buffer<double> out_of_bag() const {
    Buffer<double> scores;
    const size_t width = data_.loss.width, span = data_.loss.span;
    for (size_t i = 0; i < data_.size; ++i)
      if (data_.fold[i] < bags_.size())
        std::copy_n(&bags_[data_.fold[i]].scores[i * span], width, scores.extend(width));
    return scores;
  }

  size_t n_bags() const { return bags_.size(); }

 private:
  struct Bag {
    std::vector<float> scores;   // by row and score
    std::vector<float> weights;  // by row; 0 out of the bag
  };

  const Codes& codes_;
  const FoldedRows& data_;
  const Plan plan_;
  const uint64_t seed_;
  size_t rounds_ = 0;
  std::vector<Bag> bags_;
  std::vector<std::unique_ptr<RoundGrower>> growers_;  // by thread
};

}  // namespace bagwood::boosting
