#include "predict/sparse_walk.hpp"

#include <numeric>

namespace bagwood {

SparseWalk::SparseWalk(const Walk& walk, size_t first, size_t count)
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

void SparseWalk::run(Progress& progress) {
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

SparseWalk::NodeRows SparseWalk::split(NodeRows& group) {
  constexpr size_t kEntriesPerSearch = 24;  // finding a column in a row costs as much as these
  const Node *node = group.node, *usual = child<false>(node, 0);
  const uint32_t column = node->column(), begin = group.begin, end = group.end;
  const auto sort_out = [&](uint32_t place, double value) {
    if (child<true>(node, value) == usual) return;
    std::swap(rows_[place], rows_[--group.end]);
    std::swap(place_[rows_[place] - first_], place_[rows_[group.end] - first_]);
  };
  const std::span entries(entries_.data() + column_start_[column],
                          entries_.data() + column_start_[column + 1]);
  if (entries.size() <= kEntriesPerSearch * (end - begin)) {
    for (const Entry& entry : entries)
      if (place_[entry.row] - begin < end - begin) sort_out(place_[entry.row], entry.value);
  } else {
    for (uint32_t place = end; place-- > begin;)
      sort_out(place, walk_.matrix.at(rows_[place], column));
  }
  group.node = usual;
  const Node* left = node + node->left;
  return {usual == left ? left + 1 : left, group.end, end};
}

}  // namespace bagwood
