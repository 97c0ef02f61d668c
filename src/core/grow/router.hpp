// Sends a table's own rows down a shallow tree, a node at a time. Unlike a walk, it reads only the
// cells that the tree tests, which is what each round of boosting needs.
#pragma once

#include "data/table.hpp"
#include "data/trees.hpp"

namespace bagwood {

class Router {
 public:
  explicit Router(const Table& table) : table_(table) {}

  // Calls use(leaf, rows) for the leaves that rows `begin` to `end` reach.
  template <class Use>
  void run(const Node* root, const int32_t* level_order, size_t begin, size_t end, Use use) {
    const size_t n = end - begin;
    uint32_t* all = rows_.resize(2 * n);
    std::iota(all, all + n, begin);
    for (stack_.assign(1, {root, all, all + n, n}); !stack_.empty();) {
      const Visit visit = stack_.back();
      const auto [node, rows, spare, size] = visit;
      stack_.pop_back();
      if (node->is_leaf()) {
        use(*node, std::span<const uint32_t>(rows, size));
        continue;
      }
      const size_t left = divide(visit, level_order);
      stack_.push_back({node + node->left, spare, rows, left});
      stack_.push_back({node + node->left + 1, spare + left, rows + left, size - left});
    }
  }

 private:
  struct Visit {
    const Node* node;
    uint32_t *rows, *spare;
    size_t size;
  };

  // Copies the rows that go left to the front of `spare`, and the others to its back.
  size_t divide(const Visit visit, const int32_t* level_order) {
    const auto by = [visit](auto goes_right) {
      size_t left = 0, right = visit.size;
      for (uint32_t row : std::span(visit.rows, visit.size)) {
        const bool side = goes_right(row);
        visit.spare[left] = visit.spare[right - 1] = row;
        left += !side;
        right -= side;
      }
      return left;
    };
    const auto side_of = [node = *visit.node](double x) { return goes_right<true>(node, x); };
    const uint32_t j = visit.node->column();
    const Matrix matrix = table_.matrix;
    const Column column = table_.columns[j];
    if (const uint32_t* n_levels = table_.n_levels.data(); n_levels[j]) {
      const int32_t* order = level_order + std::accumulate(n_levels, n_levels + j, size_t{0});
      sides_.clear();  // by rank
      if (column.has_missing) sides_.push_back(side_of(NAN));
      for (int32_t place : std::span(order, n_levels[j]))
        sides_.push_back(side_of(place < 0 ? kUnseen : place));
      return by([=, sides = sides_.data()](uint32_t row) { return sides[column.rank(row)]; });
    }
    if (column.n_codes && visit.size >= tuning::kCodeRows) {
      // Codes ascend with the values. So each value that is read settles the codes beyond it, and
      // soon only the code that holds the threshold is in doubt.
      constexpr uint8_t kInDoubt = 2;
      uint8_t* sides = sides_.resize(column.n_codes);
      std::ranges::fill(sides_, kInDoubt);
      if (column.has_missing) sides[0] = side_of(NAN);
      return by([=](uint32_t row) -> bool {
        const uint8_t code = column.codes[row];
        if (sides[code] != kInDoubt) [[likely]]
          return sides[code];
        const bool right = side_of(matrix.at(row, j));
        right ? std::fill(sides + code + 1, sides + column.n_codes, 1)
              : std::fill(sides + column.has_missing, sides + code, 0);
        if (column.has_one_rank(code)) sides[code] = right;
        return right;
      });
    }
    if (matrix.sparse()) return by([=](uint32_t row) { return side_of(matrix.at(row, j)); });
    return matrix.typed([&](auto* x) {
      x += j * matrix.column_step;
      return by([=](uint32_t row) { return side_of(x[row * matrix.row_step]); });
    });
  }

  const Table& table_;
  std::vector<Visit> stack_;
  Buffer<uint32_t> rows_;
  Buffer<uint8_t> sides_;
};

// Each row's value in the first of these trees, or its first most likely class.
inline void route_rows(const Table& table, const Trees& trees, double* out, size_t threads,
                       Progress& progress) {
  const auto prediction = [&](const Node& leaf) -> double {
    if (trees.scalar || leaf.threshold >= 0) return leaf.threshold;
    const double* shares = trees.values + size_t(-1 - leaf.threshold) * trees.width;
    return std::max_element(shares, shares + trees.width) - shares;
  };
  const size_t n = table.matrix.rows;
  threads = std::clamp<size_t>(n * (trees.depth[0] + 1) / tuning::kThreadedRows, 1, threads);
  parallel_ranges(n, tuning::kRoutedRows, threads, progress, [&](size_t begin, size_t end, size_t) {
    Router(table).run(trees.root(0), trees.level_order, begin, end,
                      [&](const Node& leaf, std::span<const uint32_t> rows) {
                        const double value = prediction(leaf);
                        for (uint32_t row : rows) out[row] = value;
                      });
  });
}

}  // namespace bagwood
