// Partial dependence (Friedman 2001): the trees' sum when one or two columns of every row are set
// to each point of a grid.
//
// One walk of a tree serves all rows and points. A split on a column of the grid divides the
// points and sends all rows both ways; any other split divides the rows.
//
// Each tree orders a category's levels in its own way. In that order the points of a node are a
// range, as those of a number are, so the tree's sums are kept as changes from point to point, and
// are put in their places once the tree is done.
#pragma once

#include <array>
#include <numeric>

#include "base/threads.hpp"
#include "base/vectors.hpp"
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

  AxisPoints(const Trees& trees, const GridAxis& axis, bool may_rank)
      : is_ranked(may_rank && !axis.ascending && axis.features.size() == 1),
        trees_(trees),
        axis_(axis),
        values_(axis.values, axis.values + axis.features.size() * axis.points),
        order_(axis.points) {
    std::iota(order_.begin(), order_.end(), 0);
  }

  // Prepares for a tree's first split on this axis.
  void start(size_t tree) {
    is_divided = true;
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
    if (!is_ranked) return;
    const auto key = [&](uint32_t i) {
      return std::isnan(values_[i]) ? std::pair(1, 0.) : std::pair(0, values_[i]);
    };
    std::ranges::sort(order_, {}, [&](uint32_t i) { return std::pair(key(i), i); });
    first_unseen_ = std::ranges::count_if(values_, [](double x) { return x < kUnseen; });
    first_missing_ = first_unseen_ + std::ranges::count(values_, kUnseen);
  }

  // Calls use(range, side) for ranges that each go one way, and that make up `all`.
  template <class Use>
  void divide(const Node* node, Range all, Use use) {
    const size_t k = std::ranges::find(axis_.features, node->column()) - axis_.features.begin();
    const double* values = &values_[k * axis_.points];
    const auto left = [=](uint32_t i) { return !goes_right<true>(*node, values[i]); };
    const uint32_t unseen = std::clamp(first_unseen_, all.begin, all.end);
    const uint32_t missing = std::clamp(first_missing_, all.begin, all.end);
    uint32_t *begin = order_.data() + all.begin, *end = order_.data() + unseen;
    const uint32_t middle = (axis_.ascending || is_ranked ? std::partition_point(begin, end, left)
                                                          : std::partition(begin, end, left)) -
                            order_.data();
    if (all.begin < middle) use(Range{all.begin, middle}, 0);
    if (middle < unseen) use(Range{middle, unseen}, 1);
    if (unseen < missing) use(Range{unseen, missing}, !left(order_[unseen]));
    if (missing < all.end) use(Range{missing, all.end}, !left(order_[missing]));
  }

  // Where to add a value that these points share.
  std::span<const Slot> slots(Range range) {
    slots_.clear();
    if (range.end - range.begin == axis_.points) {
      slots_.push_back({axis_.points, 1});
    } else if (axis_.ascending || is_ranked) {
      slots_.push_back({range.begin, 1});
      if (range.end < axis_.points) slots_.push_back({range.end, -1});
    } else {
      for (uint32_t i = range.begin; i < range.end; ++i) slots_.push_back({order_[i], 1});
    }
    return slots_;
  }

  // Of the slots that the current tree may have used.
  size_t first_slot() const { return is_divided ? 0 : axis_.points; }
  // Whether the next slot holds a change from this one, in the tree's own order.
  bool carries_on(size_t slot) const { return is_ranked && slot + 1 < axis_.points; }
  size_t final_slot(size_t slot) const {
    return is_ranked && slot < axis_.points ? order_[slot] : slot;
  }

  const bool is_ranked;     // whether its slots follow each tree's order of the points
  bool is_divided = false;  // by the current tree

 private:
  const Trees& trees_;
  GridAxis axis_;
  std::vector<double> values_;  // as the current tree reads them
  std::vector<uint32_t> order_;
  std::vector<Slot> slots_;
  uint32_t first_unseen_ = axis_.points, first_missing_ = axis_.points;  // where it is ranked
};

// Walks trees for a block of rows, on one thread.
class GridWalk {
 public:
  GridWalk(const Trees& trees, const Matrix& matrix, const Grid& grid, bool by_row)
      : trees_(trees),
        grid_(grid),
        block_(trees, matrix),
        // Few of a row's slots for a number change in one tree, so to go over them all would not
        // pay.
        axes_{AxisPoints(trees, grid[0], !(by_row && grid[1].ascending)),
              AxisPoints(trees, grid[1], !(by_row && grid[0].ascending))},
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

  // Adds weight x the tree's values to `sums`, whose slots lie `step` apart. A slot holds the
  // outputs, of each row or of all together.
  template <bool by_row>
  void add_tree(size_t tree, double weight, double* sums, size_t step) {
    if (!axes_[0].is_ranked && !axes_[1].is_ranked) return walk<by_row>(tree, weight, sums, step);
    const size_t size = (by_row ? rows_.size() : 1) * trees_.width;
    changes_.resize(slots_of(grid_) * size);
    walk<by_row>(tree, weight, changes_.data(), size);
    move_changes(size, sums, step);
  }

 private:
  struct Branch {
    const Node* node;
    Range rows;
    std::array<Range, 2> points;
  };

  template <bool by_row>
  void walk(size_t tree, double weight, double* sums, size_t step) {
    const uint32_t count = rows_.size();
    for (uint32_t i = 0; i < count; ++i) rows_[i] = i * block_.row_step();
    const bool gaps = block_.order_levels(tree, 0, count);
    for (AxisPoints& axis : axes_) axis.is_divided = false;
    // Last in, first out, so that a range is never reordered while a part of it is waiting.
    branches_.push_back(
        {trees_.root(tree), {0, count}, {{{0, grid_[0].points}, {0, grid_[1].points}}}});
    while (!branches_.empty()) {
      const Branch branch = branches_.back();
      branches_.pop_back();
      if (on_grid(branch.node)) {
        divide_points(tree, branch);
      } else if (gaps) {
        add_branch<by_row, true>(tree, weight, branch, sums, step);
      } else {
        add_branch<by_row, false>(tree, weight, branch, sums, step);
      }
    }
  }

  // Adds up the changes, of `size` numbers each, into the points' own slots, and leaves zeros.
  void move_changes(size_t size, double* sums, size_t step) {
    const size_t stride = grid_[1].points + 1, first = axes_[1].first_slot();
    const size_t length = (stride - first) * size;
    for (size_t down = axes_[0].first_slot(); down <= grid_[0].points; ++down) {
      double* line = &changes_[(down * stride + first) * size];
      if (axes_[0].carries_on(down)) add_scaled(line + stride * size, 1, line, length);
      double *to = sums + axes_[0].final_slot(down) * stride * step, *from = line;
      for (size_t across = first; across < stride; ++across, from += size) {
        if (axes_[1].carries_on(across)) add_scaled(from + size, 1, from, size);
        add_scaled(to + axes_[1].final_slot(across) * step, 1, from, size);
      }
      std::fill_n(line, length, 0);
    }
  }

  bool on_grid(const Node* node) const { return !node->is_leaf() && axis_of_[node->column()] >= 0; }

  void divide_points(size_t tree, const Branch& branch) {
    const size_t axis = axis_of_[branch.node->column()];
    if (!axes_[axis].is_divided) axes_[axis].start(tree);
    axes_[axis].divide(branch.node, branch.points[axis], [&](Range range, size_t side) {
      Branch below{branch.node + branch.node->left + side, branch.rows, branch.points};
      below.points[axis] = range;
      branches_.push_back(below);
    });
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
  void add_branch(size_t tree, double weight, const Branch& branch, double* sums, size_t step) {
    const auto downs = axes_[0].slots(branch.points[0]),
               acrosses = axes_[1].slots(branch.points[1]);
    const size_t width = trees_.width, stride = grid_[1].points + 1;
    const auto each_slot = [&](auto add) {
      for (const auto& down : downs)
        for (const auto& across : acrosses)
          add(down.sign * across.sign * weight, sums + (down.place * stride + across.place) * step);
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
          const size_t offset = rows_[i] / uint32_t(block_.row_step()) * width;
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
  std::vector<double> changes_;  // the current tree's sums, where an axis is ranked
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
  for (size_t i = 0; i < std::min(threads, groups); ++i)
    walks.emplace_back(trees, matrix, grid, false);
  for (size_t first = 0; first < matrix.rows; first += block)
    parallel_for(groups, threads, progress, [&](size_t group, size_t worker) {
      walks[worker].load(first, std::min(block, matrix.rows - first));
      for (size_t tree = group; tree < trees.size(); tree += groups, progress.check())
        walks[worker].add_tree<false>(tree, tree_weights[tree], &by_group[group * size],
                                      trees.width);
    });
  for (size_t i = 0; i < by_group.size(); ++i) sums[i % size] += by_group[i];
}

// The same for each row: `sums` is by slot, row and output.
inline void add_over_grid(const Trees& trees, const double* tree_weights, const Matrix& matrix,
                          const Grid& grid, double* sums, size_t threads, Progress& progress) {
  const size_t step = matrix.rows * trees.width;
  const size_t block = std::min({rows_per_walk(matrix), matrix.rows / threads + 1, size_t{512}});
  std::vector<GridWalk> walks;
  for (size_t i = 0; i < std::min(threads, matrix.rows); ++i)
    walks.emplace_back(trees, matrix, grid, true);
  parallel_ranges(matrix.rows, block, threads, progress, [&](size_t first, size_t end, size_t at) {
    walks[at].load(first, end - first);
    for (size_t tree = 0; tree < trees.size(); ++tree, progress.check())
      walks[at].add_tree<true>(tree, tree_weights[tree], sums + first * trees.width, step);
  });
}

}  // namespace bagwood
