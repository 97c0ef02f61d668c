// What one node holds of a sparse table.
#pragma once

#include "objective/node_stats.hpp"

namespace bagwood {

// A large node looks up each drawn column's entries among its rows. A small one has fewer entries
// than that would read, so it lists its own by column, and learns which columns can vary at all.
class SparseNode {
 public:
  void enter(const NodeStats& node) {
    const Table& table = node.sample.table;
    const Matrix& matrix = table.matrix;
    node_ = &node;
    cut_off_.assign(node.n, false);
    small_ = 1.0 * node.n * matrix.row_start[matrix.rows] < 0.3 * matrix.rows * matrix.columns;
    if (!small_) {
      position_.resize(matrix.rows, kNone);
      for (uint32_t i = 0, n = node.n; i < n; ++i) position_[node.rows[i]] = i;
      return;
    }
    first_link_.resize(matrix.columns, kNone);
    links_.clear();
    occupied_.clear();
    for (uint32_t i = 0; i < node.n; ++i)
      for (int64_t e = matrix.row_start[node.rows[i]]; e < matrix.row_start[node.rows[i] + 1];
           ++e) {
        const uint32_t column = matrix.column_of[e],
                       next = std::exchange(first_link_[column], links_.size());
        links_.push_back({{table.entry_rank[e], i}, next});
        if (next == kNone) occupied_.push_back(column);
      }
  }

  void leave() {
    if (small_) {
      for (uint32_t column : occupied_) first_link_[column] = kNone;
    } else {
      for (uint32_t row : std::span(node_->rows, node_->n)) position_[row] = kNone;
    }
  }

  bool is_small() const { return small_; }

  // Of a small node: those among the given columns in which it has entries.
  std::span<uint32_t> occupied(std::span<const uint32_t> columns) {
    if (!node_->sample.settings.column_subsets) return occupied_;
    allowed_.clear();
    for (uint32_t column : columns)
      if (first_link_[column] != kNone) allowed_.push_back(column);
    return allowed_;
  }

  // The column's nonzero entries in the node, as (rank, position) in ascending order.
  void find_entries(uint32_t column, Buffer<Item>& items) const {
    const Table& table = node_->sample.table;
    const uint32_t zero = table.zero_rank[column];
    if (small_) {
      items.clear();
      for (uint32_t link = first_link_[column]; link != kNone; link = links_[link].next)
        if (links_[link].item.key != zero) items.push_back(links_[link].item);
      if (items.size() > 1)
        std::ranges::sort(items, {}, [](Item item) { return std::pair(item.key, item.row); });
      return;
    }
    Item* found = items.resize(table.entries(column).size() + 1);
    const uint32_t* position = position_.data();
    size_t count = 0;
    for (Item entry : table.entries(column)) {
      const uint32_t place = position[entry.row];
      found[count] = {entry.key, place};
      count += (place != kNone) & (entry.key != zero);
    }
    items.resize(count);
  }

  // A column with one entry can only cut off that row, as most rare words do. If an earlier column
  // offered the same cut, that one wins the tie.
  bool repeats_a_cut(uint32_t column, std::span<const Item> entries) {
    if (entries.size() > 1 || node_->sample.settings.constraint(column)) return false;
    return std::exchange(cut_off_[entries[0].row], true);
  }

 private:
  static constexpr uint32_t kNone = UINT32_MAX;

  struct Link {
    Item item;
    uint32_t next;
  };

  const NodeStats* node_ = nullptr;
  bool small_ = false;
  std::vector<uint32_t> position_;    // by row; kNone between nodes
  std::vector<uint32_t> first_link_;  // by column; kNone between nodes
  std::vector<uint8_t> cut_off_;      // by position
  Buffer<Link> links_;
  Buffer<uint32_t> occupied_, allowed_;  // columns
};

}  // namespace bagwood
