#include "split/sparse.hpp"

namespace bagwood {

void SparseNode::enter(const NodeStats& node) {
  const Table& table = node.sample.table;
  const Matrix& matrix = table.matrix;
  node_ = &node;
  small_ = 1.0 * node.n * matrix.row_start[matrix.rows] < 0.3 * matrix.rows * matrix.columns;
  if (!small_) {
    position_.resize(matrix.rows, kNone);
    for (uint32_t i = 0, n = node.n; i < n; ++i) position_[node.rows[i]] = i;
    return;
  }
  first_link_.resize(matrix.columns, kNone);
  links_.clear(), filed_.clear();
  for (uint32_t i = 0; i < node.n; ++i)
    for (int64_t e = matrix.row_start[node.rows[i]]; e < matrix.row_start[node.rows[i] + 1]; ++e) {
      const uint32_t column = matrix.column_of[e],
                     next = std::exchange(first_link_[column], links_.size());
      links_.push_back({{table.entry_rank[e], i}, next});
      if (next == kNone) filed_.push_back(column);
    }
}

void SparseNode::leave() {
  if (small_) {
    for (uint32_t column : filed_) first_link_[column] = kNone;
  } else {
    for (uint32_t row : std::span(node_->rows, node_->n)) position_[row] = kNone;
  }
}

std::span<uint32_t> SparseNode::occupied(std::span<const uint32_t> columns) {
  if (!node_->sample.settings.column_subsets) return filed_;
  allowed_.clear();
  for (uint32_t column : columns)
    if (first_link_[column] != kNone) allowed_.push_back(column);
  return allowed_;
}

void SparseNode::find_entries(uint32_t column, Buffer<Item>& items) const {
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
    const uint32_t own = position[entry.row];
    found[count] = {entry.key, own};
    count += (own != kNone) & (entry.key != zero);
  }
  items.resize(count);
}

}  // namespace bagwood
