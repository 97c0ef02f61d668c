// Completely random trees, for isolation forests and embeddings. A node cuts one random column at a
// random point. There is nothing to search, so the table is read in place, and only a bag's rows.
#pragma once

#include "data/subsamples.hpp"
#include "grow/grow.hpp"

namespace bagwood {

// c(n) of Liu, Ting and Zhou: the mean depth that a tree would need to isolate one of n rows.
inline double average_path_length(uint32_t n) {
  constexpr double kEulerGamma = 0.5772156649015329;
  return n <= 2 ? n - 1.0 : 2 * (ln(n - 1.0) + kEulerGamma) - 2 * (n - 1.0) / n;
}

struct RandomTrees {
  const Matrix& matrix;
  const Matrix* transposed;            // of a sparse matrix whose bags take all rows; or null
  std::span<const uint32_t> n_levels;  // by column
  const Subsamples& bags;
  const Settings& settings;  // of which only the limits on nodes apply
  bool weighs_nodes;         // by the bags' weights; otherwise each distinct row weighs 1
  size_t first, count;       // which trees
  const uint8_t* allowed;    // by tree and column, or null for all
};

class RandomTreeGrower {
 public:
  RandomTreeGrower(const RandomTrees& job, Progress& progress)
      : job_(job), settings_(job.settings), progress_(progress), taken_(job.matrix.rows) {}

  // Each leaf holds its path length: its depth, plus c(its rows).
  void grow(size_t index, TreeArrays& tree) {
    TreeArrays::each([&](const char*, auto array) { (tree.*array).clear(); });
    random_ = Random(~job_.bags.seed, job_.first + index);  // apart from the bags' streams
    job_.bags.draw(job_.first + index, false, rows_, taken_);
    values_.resize(rows_.size() + 3);
    spare_.resize(rows_.size());
    list_columns(index);
    order_levels(tree.level_order);

    spans_.clear();
    open_.clear();
    add_node(tree, measure(0, rows_.size(), 0));
    for (uint32_t leaves = 1; !open_.empty() && leaves != settings_.max_leaves;) {
      if (settings_.max_leaves) std::ranges::pop_heap(open_);
      const uint32_t node = open_.back().second;
      open_.pop_back();
      leaves += split(tree, node);
    }
    write_leaves(tree);
  }

 private:
  // A node's range of `rows_`.
  struct Span {
    uint32_t begin, end, depth;
    double weight;
    uint32_t size() const { return end - begin; }
  };
  struct Extent {
    double low, high;
    bool missing;
    bool varies() const { return low < high || (missing && low == high); }
  };

  // A small bag of a sparse matrix has entries in few columns, and the others cannot vary.
  void list_columns(size_t index) {
    const Matrix& matrix = job_.matrix;
    const bool screen = matrix.sparse() && !job_.transposed;
    std::vector<bool> stored(matrix.columns, !screen);
    if (screen)
      for (uint32_t row : rows_)
        for (int64_t e = matrix.row_start[row]; e < matrix.row_start[row + 1]; ++e)
          stored[matrix.column_of[e]] = true;
    columns_.clear();
    for (uint32_t j = 0; j < matrix.columns; ++j)
      if (stored[j] && (!job_.allowed || job_.allowed[index * matrix.columns + j]))
        columns_.push_back(j);
  }

  // The levels that the bag has take a random order, which is then cut like a number.
  void order_levels(Buffer<int32_t>& order) {
    level_start_.clear();
    for (uint32_t j = 0; j < job_.n_levels.size(); ++j) {
      level_start_.push_back(order.size());
      const uint32_t n_levels = job_.n_levels[j];
      if (n_levels == 0) continue;
      int32_t* place = order.extend(n_levels);
      std::fill_n(place, n_levels, -1);
      std::vector<uint32_t> present;
      for (uint32_t row : rows_)
        if (const double x = job_.matrix.at(row, j); x >= 0 && x < n_levels)
          if (std::exchange(place[uint32_t(x)], 0) < 0) present.push_back(x);
      for (uint32_t k = present.size(); k > 0; --k) {
        std::swap(present[k - 1], present[random_.below(k)]);
        place[present[k - 1]] = k - 1;
      }
    }
  }

  Span measure(uint32_t begin, uint32_t end, uint32_t depth) const {
    if (!job_.weighs_nodes) return {begin, end, depth, double(end - begin)};
    double weight = 0;
    for (uint32_t i = begin; i < end; ++i) weight += job_.bags.weights[rows_[i]];
    return {begin, end, depth, weight};
  }

  // As a leaf, which is open to a split if the limits allow one.
  void add_node(TreeArrays& tree, const Span& span) {
    tree.nodes.push_back({});
    spans_.push_back(span);
    if (span.depth >= settings_.max_depth || span.size() < std::max(settings_.min_split_rows, 2u))
      return;
    const double gain = settings_.max_leaves || settings_.min_impurity_decrease ? noise_gain() : 0;
    if (gain < settings_.min_impurity_decrease) return;
    open_.emplace_back(gain, spans_.size() - 1);
    if (settings_.max_leaves) std::ranges::push_heap(open_);
  }

  // scikit-learn fits these trees to uniform noise, whose variance is 1/12. Any split of any node
  // then removes that times a squared normal, over the tree's rows. So the gain can be drawn.
  double noise_gain() {
    double normal = -6;
    for (int k = 0; k < 12; ++k) normal += random_.uniform();
    return normal * normal / 12 / rows_.size();
  }

  // Returns false, and leaves the node a leaf, if no column varies or its one cut is not allowed.
  bool split(TreeArrays& tree, uint32_t node) {
    const Span span = spans_[node];
    for (uint32_t k = 0; k < columns_.size(); ++k) {
      std::swap(columns_[k], columns_[k + random_.below(columns_.size() - k)]);
      const Extent extent = gather(span, columns_[k], tree.level_order);
      if (!extent.varies()) continue;
      const double threshold = random_threshold(extent.low, extent.high, random_.uniform());
      const bool coin = extent.missing && (extent.low == extent.high || random_.below(2));
      const uint32_t middle = coin ? partition(span, [=](double x) { return !(x < threshold); })
                                   : partition(span, [=](double x) { return x >= threshold; });
      const Span left = measure(span.begin, middle, span.depth + 1);
      const Span right = measure(middle, span.end, span.depth + 1);
      const double least = settings_.min_leaf_share * spans_[0].weight * (1 - 1e-12);
      if (std::min(left.size(), right.size()) < settings_.min_leaf_rows ||
          std::min(left.weight, right.weight) < least)
        return false;

      // A missing value that the node never saw follows the larger child, as in any tree. A level
      // that the bag lacks is rare, so it follows the smaller one.
      const bool larger_right = left.weight <= right.weight;
      const uint32_t test = columns_[k] << Node::kFlagBits | Node::kSplit |
                            (extent.missing ? coin : larger_right) * Node::kMissingRight |
                            !larger_right * Node::kUnseenRight;
      tree.nodes[node] = {threshold, uint32_t(spans_.size() - node), test};
      const size_t before = open_.size();
      add_node(tree, left);
      add_node(tree, right);
      // The left child grows first, which is the order that model files store best.
      if (!settings_.max_leaves) std::reverse(open_.begin() + before, open_.end());
      return true;
    }
    return false;
  }

  // Copies the node's values in one column to `values_`.
  Extent gather(const Span& span, uint32_t column, const Buffer<int32_t>& order) {
    const Matrix& matrix = job_.matrix;
    const uint32_t n = span.size(), *rows = &rows_[span.begin];
    double* values = values_.data();
    if (matrix.sparse()) {
      gather_sparse({rows, n}, column);
    } else {
      matrix.typed([=, down = matrix.row_step, across = matrix.column_step](auto* x) {
        for (uint32_t i = 0; i < n; ++i) values[i] = x[rows[i] * down + column * across];
      });
    }
    if (const uint32_t n_levels = job_.n_levels[column]) {
      const int32_t* place = &order[level_start_[column]];
      for (double& x : std::span(values, n)) x = x >= 0 && x < n_levels ? place[uint32_t(x)] : NAN;
    }
    if ((work_ += n + 16) > 1 << 18) {
      work_ = 0;
      progress_.check();
    }

    std::fill_n(values + n, 3, values[0]);
    Double4 lows = splat(kInfinity), highs = -lows;
    Mask4 known = ~Mask4{};
    for (uint32_t i = 0; i < n; i += 4) {
      const Double4 x = load<Double4>(values + i);
      lows = min(x, lows);
      highs = max(x, highs);
      known &= equal(x, x);
    }
    const double low = std::min({lows[0], lows[1], lows[2], lows[3]});
    const double high = std::max({highs[0], highs[1], highs[2], highs[3]});
    if (low == -kInfinity || high == kInfinity) throw InfiniteValue();
    return {low, high, bits_of(~known) != 0};
  }

  // Looks up the column's entries among the rows or, if they are fewer, the rows in the column.
  void gather_sparse(std::span<const uint32_t> rows, uint32_t column) {
    const Matrix* other = job_.transposed;
    if (!other || other->row_start[column + 1] - other->row_start[column] > std::ssize(rows)) {
      for (size_t i = 0; i < rows.size(); ++i) values_[i] = job_.matrix.at(rows[i], column);
      return;
    }
    std::fill_n(values_.data(), rows.size(), 0);
    for (int64_t e = other->row_start[column]; e < other->row_start[column + 1]; ++e) {
      const uint32_t row = other->column_of[e];
      const auto found = std::ranges::lower_bound(rows, row);
      if (found != rows.end() && *found == row) values_[found - rows.begin()] = other->entry(e);
    }
  }

  // By `values_`. Rows keep their order, so that they ascend in each node if they do in the bag.
  template <class GoesRight>
  uint32_t partition(const Span& span, GoesRight goes_right) {
    uint32_t *rows = &rows_[span.begin], *spare = spare_.data();
    const double* values = values_.data();
    size_t n_right = 0;
    for (size_t i = 0, n = span.size(); i < n; ++i) {
      rows[i - n_right] = spare[n_right] = rows[i];
      n_right += goes_right(values[i]);
    }
    std::copy_n(spare, n_right, rows + span.size() - n_right);
    return span.end - n_right;
  }

  void write_leaves(TreeArrays& tree) const {
    uint32_t depth = 0;
    for (size_t node = 0; node < spans_.size(); ++node) {
      if (!tree.nodes[node].is_leaf()) continue;
      const Span& span = spans_[node];
      tree.nodes[node].threshold = span.depth + average_path_length(span.size());
      tree.leaf_rows.push_back(span.size());
      tree.leaf_weight.push_back(span.weight);
      tree.leaf_impurity.push_back(0);
      depth = std::max(depth, span.depth);
    }
    tree.node_count.push_back(spans_.size());
    tree.value_count.push_back(0);
    tree.depth.push_back(depth);
  }

  const RandomTrees& job_;
  const Settings& settings_;
  Progress& progress_;
  size_t work_ = 0;  // since the last check for Ctrl-C
  std::vector<bool> taken_;
  Buffer<double> values_;
  Buffer<uint32_t> spare_;

  // Of the current tree.
  Random random_{0, 0};
  std::vector<uint32_t> rows_, columns_, level_start_;
  std::vector<Span> spans_;                        // by node
  std::vector<std::pair<double, uint32_t>> open_;  // gain and node: a stack, or a heap by gain
};

inline TreeArrays grow_random_trees(const RandomTrees& job, size_t threads, Progress& progress) {
  threads = std::clamp<size_t>(job.count * job.bags.size / tuning::kThreadedCells, 1, threads);
  std::vector<std::unique_ptr<RandomTreeGrower>> growers(threads);
  std::vector<TreeArrays> trees(threads);
  Collector collector(job.count);
  parallel_for(job.count, threads, progress, [&](size_t index, size_t worker) {
    if (!growers[worker]) growers[worker] = std::make_unique<RandomTreeGrower>(job, progress);
    growers[worker]->grow(index, trees[worker]);
    collector.add(index, trees[worker]);
    progress.advance();
  });
  return std::move(collector.all);
}

}  // namespace bagwood
