// What one node holds of a sparse table.
#pragma once

#include "objective/node_stats.hpp"

namespace bagwood {

// A large node looks up each drawn column's entries among its rows. A small one has fewer entries
// than that would read, so it files its own by column, and learns which columns can vary at all.
class SparseNode {
 public:
  void enter(const NodeStats& node);
  void leave();

  bool is_small() const { return small_; }
  // Of a small node: those among the given columns in which it has entries.
  std::span<uint32_t> occupied(std::span<const uint32_t> columns);
  // The column's nonzero entries in the node, as (rank, position) in ascending order.
  void find_entries(uint32_t column, Buffer<Item>& items) const;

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
  Buffer<Link> links_;
  Buffer<uint32_t> filed_, allowed_;  // columns
};

}  // namespace bagwood
