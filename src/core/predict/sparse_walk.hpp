// Sends a block of wide, sparse rows down trees, a node at a time. Such trees can be thousands of
// levels deep, and at each level nearly every row has a zero. Those rows go on together, untouched.
#pragma once

#include <numeric>

#include "predict/visit.hpp"

namespace bagwood {

class SparseWalk {
 public:
  static constexpr size_t kMostRows = 1 << 15;

  static bool suits(const Matrix& matrix) {
    return matrix.sparse() && matrix.columns >= tuning::kSparseWalkColumns &&
           matrix.rows >= tuning::kSparseWalkRows;
  }

  SparseWalk(const Walk& walk, size_t first, size_t count)
      : walk_(walk),
        first_(first),
        count_(count),
        column_start_(walk.matrix.columns + 1),
        place_(count) {
    const Matrix& matrix = walk.matrix;
    matrix.has_missing(first, count);  // refuses infinity
    const int64_t* start = matrix.row_start + first;
    for (int64_t e = start[0]; e < start[count]; ++e) ++column_start_[matrix.column_of[e]];
    std::partial_sum(column_start_.begin(), column_start_.end(), column_start_.begin());
    entries_.resize(column_start_.back());
    for (uint32_t row = 0; row < count; ++row)
      for (int64_t e = start[row]; e < start[row + 1]; ++e)
        entries_[--column_start_[matrix.column_of[e]]] = {matrix.entry(e), row};
  }

  void run(Progress& progress) {
    std::vector<const Node*> leaves(count_);
    std::vector<NodeRows> waiting;
    for (size_t tree = 0, steps = 0; tree < walk_.trees.size(); ++tree) {
      const uint8_t* mask = walk_.mask(tree);
      rows_.clear();
      for (size_t row = first_; row < first_ + count_; ++row) {
        const bool goes = !mask || mask[row / 8] >> row % 8 & 1;
        place_[row - first_] = goes ? rows_.size() : kNowhere;
        if (goes) rows_.push_back(row);
      }
      waiting.push_back({walk_.trees.root(tree), 0, static_cast<uint32_t>(rows_.size())});
      while (!waiting.empty()) {
        NodeRows group = waiting.back();
        waiting.pop_back();
        while (group.begin < group.end && !group.node->is_leaf()) {
          if (const NodeRows others = split(group); others.begin < others.end)
            waiting.push_back(others);
          if (++steps % 1024 == 0) progress.check();
        }
        std::fill(leaves.begin() + group.begin, leaves.begin() + group.end, group.node);
      }
      walk_.visit({tree, rows_, leaves.data()});
      progress.check();
    }
  }

 private:
  static constexpr uint32_t kNowhere = UINT32_MAX;

  struct Entry {
    double value;
    uint32_t row;  // in the block
  };
  // The rows that have reached a node: a range of rows_.
  struct NodeRows {
    const Node* node;
    uint32_t begin, end;
  };

  // Takes from the group those rows that do not go where a zero would, and returns them.
  NodeRows split(NodeRows& group) {
    const Node *node = group.node, *usual = child<false>(node, 0);
    const uint32_t column = node->column(), begin = group.begin, end = group.end;
    const auto move_if_apart = [&](uint32_t place, double value) {
      if (child<true>(node, value) == usual) return;
      std::swap(rows_[place], rows_[--group.end]);
      std::swap(place_[rows_[place] - first_], place_[rows_[group.end] - first_]);
    };
    const std::span entries(entries_.data() + column_start_[column],
                            entries_.data() + column_start_[column + 1]);
    if (entries.size() <= tuning::kEntriesPerSearch * (end - begin)) {
      for (const Entry& entry : entries)
        if (place_[entry.row] - begin < end - begin) move_if_apart(place_[entry.row], entry.value);
    } else {
      for (uint32_t place = end; place-- > begin;)
        move_if_apart(place, walk_.matrix.at(rows_[place], column));
    }
    group.node = usual;
    const Node* left = node + node->left;
    return {usual == left ? left + 1 : left, group.end, end};
  }

  const Walk& walk_;
  size_t first_, count_;
  std::vector<Entry> entries_;        // column by column
  std::vector<size_t> column_start_;  // and the end
  std::vector<uint32_t> rows_;        // in the matrix
  std::vector<uint32_t> place_;       // in rows_, by row of the block
};

}  // namespace bagwood
