// Partial dependence (Friedman 2001): the trees' sum when one or two columns of every row are set
// to each point of a grid.
//
// One walk of a tree serves all rows and points. A split on a column of the grid divides the
// points and sends all rows both ways; any other split divides the rows.
#pragma once

#include <array>
#include <numeric>

#include "base/threads.hpp"
#include "predict/row_block.hpp"

namespace bagwood {

// The points of one column, which may be several features of the matrix.
//
// Sums have a slot for each point, and a last one for what all points share. On an ascending axis
// a slot holds the change from the point before, so any range of points takes just two additions.
struct GridAxis {
  std::span<const uint32_t> features;
  const double* values;  // by feature and point, as in a matrix
  uint32_t points;
  bool ascending;  // one feature, a number, with no missing value
};
using Grid = std::array<GridAxis, 2>;

inline size_t slots_of(const Grid& grid) {
  return (grid[0].points + size_t{1}) * (grid[1].points + 1);
}

struct Range {
  uint32_t begin, end;
};

// An axis's points, kept so that those which reach a node are a range.
class AxisPoints {
 public:
  struct Slot {
    size_t place;
    double sign;
  };

  AxisPoints(const Trees& trees, const GridAxis& axis)
      : trees_(trees),
        axis_(axis),
        values_(axis.values, axis.values + axis.features.size() * axis.points),
        order_(axis.points) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  void order_levels(size_t tree) {
    for (size_t k = 0; k < axis_.features.size(); ++k) {
      const auto through = trees_.n_levels.first(axis_.features[k] + 1);
      if (!through.back()) continue;
      const int32_t* order = trees_.level_order + tree * trees_.total_levels +
                             std::accumulate(through.begin(), through.end() - 1, size_t{0});
      for (size_t i = k * axis_.points; i < (k + 1) * axis_.points; ++i) {
        const double x = axis_.values[i];
        const int32_t place = x >= 0 && x < through.back() ? order[size_t(x)] : -1;
        if (!std::isnan(x)) values_[i] = place < 0 ? kUnseen : place;
      }
    }
  }

  // Puts the points that go left first, and says where the others begin.
  uint32_t divide(const Node* node, Range range) {
    const size_t k = std::ranges::find(axis_.features, node->column()) - axis_.features.begin();
    const double* values = &values_[k * axis_.points];
    const auto left = [=](uint32_t i) { return !goes_right<true>(*node, values[i]); };
    uint32_t *begin = order_.data() + range.begin, *end = order_.data() + range.end;
    return (axis_.ascending ? std::partition_point(begin, end, left)
                            : std::partition(begin, end, left)) -
           order_.data();
  }

  // Where to add a value that these points share.
  std::span<const Slot> slots(Range range) {
    slots_.clear();
    if (range.end - range.begin == axis_.points) {
      slots_.push_back({axis_.points, 1});
    } else if (axis_.ascending) {
      slots_.push_back({range.begin, 1});
      if (range.end < axis_.points) slots_.push_back({range.end, -1});
    } else {
      for (uint32_t i = range.begin; i < range.end; ++i) slots_.push_back({order_[i], 1});
    }
    return slots_;
  }

 private:
  const Trees& trees_;
  GridAxis axis_;
  std::vector<double> values_;  // as the current tree reads them
  std::vector<uint32_t> order_;
  std::vector<Slot> slots_;
};

// Walks trees for a block of rows, on one thread.
class GridWalk {
 public:
  GridWalk(const Trees& trees, const Matrix& matrix, const Grid& grid)
      : trees_(trees),
        grid_(grid),
        block_(trees, matrix),
        axes_{AxisPoints(trees, grid[0]), AxisPoints(trees, grid[1])},
        axis_of_(matrix.columns, -1),
        total_(trees.width) {
    for (const int8_t axis : {0, 1})
      for (const uint32_t feature : grid[axis].features) axis_of_[feature] = axis;
  }

  void load(size_t first, size_t count) {
    if (first == first_) return;
    block_.load(first_ = first, count);
    rows_.resize(count);
    rights_.resize(count);
  }

  // Adds weight x the tree's values to `sums`, by slot and output: for each row, or in all.
  template <bool by_row>
  void add_tree(size_t tree, double weight, double* sums) {
    const uint32_t count = rows_.size();
    for (uint32_t i = 0; i < count; ++i) rows_[i] = i * block_.row_step();
    const bool gaps = block_.order_levels(tree, 0, count);
    for (AxisPoints& axis : axes_) axis.order_levels(tree);
    // Last in, first out, so that a range is never reordered while a part of it is waiting.
    branches_.push_back(
        {trees_.root(tree), {0, count}, {{{0, grid_[0].points}, {0, grid_[1].points}}}});
    while (!branches_.empty()) {
      const Branch branch = branches_.back();
      branches_.pop_back();
      if (on_grid(branch.node)) {
        divide_points(branch);
      } else if (gaps) {
        add_branch<by_row, true>(tree, weight, branch, sums);
      } else {
        add_branch<by_row, false>(tree, weight, branch, sums);
      }
    }
  }

 private:
  struct Branch {
    const Node* node;
    Range rows;
    std::array<Range, 2> points;
  };

  bool on_grid(const Node* node) const { return !node->is_leaf() && axis_of_[node->column()] >= 0; }

  void divide_points(const Branch& branch) {
    const size_t axis = axis_of_[branch.node->column()];
    const Range all = branch.points[axis];
    const uint32_t middle = axes_[axis].divide(branch.node, all);
    Branch below{branch.node + branch.node->left, branch.rows, branch.points};
    for (const Range range : {Range{all.begin, middle}, Range{middle, all.end}}) {
      below.points[axis] = range;
      if (range.begin < range.end) branches_.push_back(below);
      ++below.node;
    }
  }

  template <bool gaps>
  uint32_t divide_rows(const Node node, Range range) {
    const double* column = block_.row(0) + node.column();
    uint32_t *rows = rows_.data(), *rights = rights_.data();
    size_t n_right = 0;
    for (size_t i = range.begin; i < range.end; ++i) {
      const uint32_t row = rows[i];
      rows[i - n_right] = rights[n_right] = row;
      n_right += goes_right<gaps>(node, column[row]);
    }
    std::copy_n(rights, n_right, rows + range.end - n_right);
    return range.end - n_right;
  }

  // Sends the rows down as far as a leaf or the next split on the grid.
  template <bool by_row, bool gaps>
  void add_branch(size_t tree, double weight, const Branch& branch, double* sums) {
    const auto downs = axes_[0].slots(branch.points[0]),
               acrosses = axes_[1].slots(branch.points[1]);
    const size_t width = trees_.width, stride = grid_[1].points + 1;
    const auto each_slot = [&](auto add) {
      for (const auto& down : downs)
        for (const auto& across : acrosses)
          add(down.sign * across.sign * weight,
              sums + (down.place * stride + across.place) * width);
    };
    std::ranges::fill(total_, 0);
    pending_.push_back({branch.node, branch.rows});
    while (!pending_.empty()) {
      auto node = std::get<0>(pending_.back());  // Clang 14 cannot capture a structured binding
      auto range = std::get<1>(pending_.back());
      pending_.pop_back();
      while (!node->is_leaf() && !on_grid(node)) {
        const uint32_t middle = divide_rows<gaps>(*node, range);
        node += node->left + (middle == range.begin);
        if (middle == range.begin || middle == range.end) continue;
        pending_.push_back({node + 1, {middle, range.end}});
        range.end = middle;
      }
      if (!node->is_leaf()) {
        branches_.push_back({node, range, branch.points});
      } else if constexpr (by_row) {
        for (uint32_t i = range.begin; i < range.end; ++i) {
          const size_t offset = rows_[i] / uint32_t(block_.row_step()) * slots_of(grid_) * width;
          each_slot(
              [&](double x, double* slot) { trees_.add_value(tree, *node, x, slot + offset); });
        }
      } else {
        trees_.add_value(tree, *node, range.end - range.begin, total_.data());
      }
    }
    if constexpr (!by_row)
      each_slot([&](double x, double* slot) {
        for (size_t k = 0; k < width; ++k) slot[k] += x * total_[k];
      });
  }

  const Trees& trees_;
  Grid grid_;
  RowBlock block_;
  size_t first_ = -1;
  std::array<AxisPoints, 2> axes_;
  std::vector<int8_t> axis_of_;  // by feature; -1 for none
  std::vector<uint32_t> rows_;   // where each begins in the block
  std::vector<uint32_t> rights_;
  std::vector<Branch> branches_;
  std::vector<std::pair<const Node*, Range>> pending_;
  std::vector<double> total_;
};

inline size_t rows_per_walk(const Matrix& matrix) {
  return std::clamp<size_t>((1 << 19) / matrix.columns, 1, 1 << 14);
}

// Adds the trees' weighted values, summed over the rows, to `sums`, by slot and output.
inline void sum_over_grid(const Trees& trees, const double* tree_weights, const Matrix& matrix,
                          const Grid& grid, double* sums, size_t threads, Progress& progress) {
  // Each group of trees has sums of its own, so that no bit depends on the threads.
  const size_t size = slots_of(grid) * trees.width, block = rows_per_walk(matrix);
  const size_t groups = std::min(std::clamp<size_t>((1 << 22) / size, 1, 64), trees.size());
  std::vector<double> by_group(groups * size);
  std::vector<GridWalk> walks;
  for (size_t i = 0; i < std::min(threads, groups); ++i) walks.emplace_back(trees, matrix, grid);
  for (size_t first = 0; first < matrix.rows; first += block)
    parallel_for(groups, threads, progress, [&](size_t group, size_t worker) {
      walks[worker].load(first, std::min(block, matrix.rows - first));
      for (size_t tree = group; tree < trees.size(); tree += groups, progress.check())
        walks[worker].add_tree<false>(tree, tree_weights[tree], &by_group[group * size]);
    });
  for (size_t i = 0; i < by_group.size(); ++i) sums[i % size] += by_group[i];
}

// The same for each row: `sums` is by row, slot and output.
inline void add_over_grid(const Trees& trees, const double* tree_weights, const Matrix& matrix,
                          const Grid& grid, double* sums, size_t threads, Progress& progress) {
  const size_t size = slots_of(grid) * trees.width;
  const size_t block = std::min({rows_per_walk(matrix), matrix.rows / threads + 1, size_t{512}});
  std::vector<GridWalk> walks;
  for (size_t i = 0; i < std::min(threads, matrix.rows); ++i)
    walks.emplace_back(trees, matrix, grid);
  parallel_ranges(matrix.rows, block, threads, progress, [&](size_t first, size_t end, size_t at) {
    walks[at].load(first, end - first);
    for (size_t tree = 0; tree < trees.size(); ++tree, progress.check())
      walks[at].add_tree<true>(tree, tree_weights[tree], sums + first * size);
  });
}

}  // namespace bagwood
