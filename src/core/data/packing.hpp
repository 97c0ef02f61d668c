// Nodes as the plain arrays of model files and pickles, and back. See docs/file-format.md.
#pragma once

#include "data/tree_pass.hpp"

namespace bagwood {

inline void require_sound(bool condition, const char* fault) {
  if (!condition) [[unlikely]]
    throw std::invalid_argument(fault);
}

// A file stores only how far each left child is from the usual one, by one of these orders.
enum class ChildOrder { none, depth, breadth };

// By split: the usual left child. With no order, that is the split itself.
class UsualChildren {
 public:
  const uint32_t* find(const ListedTree& at, const uint8_t* is_split, ChildOrder order) {
    uint32_t* usual = usual_.resize(at.splits.size());
    if (order == ChildOrder::none) return at.splits.data();
    if (order == ChildOrder::breadth) {
      for (size_t k = 0; k < at.splits.size(); ++k) usual[k] = 1 + 2 * k;
      return usual;
    }
    // Each pair belongs to the newest split that has none yet, and to the left one of siblings.
    uint32_t* waiting = waiting_.resize(at.splits.size() + 1);
    uint32_t height = is_split[0] != 0, seen = height;
    waiting[0] = 0;
    for (size_t pair = 1; pair < at.size(); pair += 2) {
      require_sound(height > 0, "the order of the nodes is out of range");
      usual[waiting[--height]] = pair;
      const uint32_t left = is_split[pair] != 0, right = is_split[pair + 1] != 0;
      waiting[height] = seen + left;
      waiting[height + right] = seen;
      height += left + right;
      seen += left + right;
    }
    return usual;
  }

 private:
  Buffer<uint32_t> usual_, waiting_;
};

// For each part of a pass and each column: where its splits begin in a stable sort by column.
inline std::vector<std::vector<size_t>> column_starts(const TreePass& pass, const uint32_t* column,
                                                      size_t n_columns, Progress& progress) {
  std::vector<std::vector<size_t>> starts(pass.parts);
  pass.each_part_of_splits(progress, [&](size_t part, size_t begin, size_t end) {
    starts[part].resize(n_columns + 16);  // the extra keeps threads off each other's cache lines
    for (size_t k = begin; k < end; ++k) ++starts[part][column[k]];
  });
  size_t so_far = 0;
  for (size_t j = 0; j < n_columns; ++j)
    for (auto& own : starts) so_far += std::exchange(own[j], so_far);
  return starts;
}

// Makes one tree's nodes with their links alone, and returns its depth. Throws unless each node but
// the root is the child of exactly one earlier node.
inline uint32_t link_tree(const ListedTree& at, const uint32_t* usual, const uint32_t* child,
                          Node* nodes, Buffer<uint32_t>& room) {
  const size_t size = at.size();
  uint32_t* depths = room.resize(size);
  std::fill_n(depths, size, 0);
  std::fill_n(nodes, size, Node{});
  for (size_t k = 0; k < at.splits.size(); ++k) {
    const uint32_t split = at.splits[k], left = usual[k] + child[k];
    require_sound(left > split, "child is out of range");
    require_sound(left < size - 1, "a child is outside its tree");
    nodes[split].left = left - split;
    depths[left] = depths[left + 1] = depths[split] + 1;
  }
  // There are as many children as places for them, so none is left over only if none repeats.
  uint32_t least = 1, most = 0;
  for (size_t i = 1; i < size; ++i) {
    least = std::min(least, depths[i]);
    most = std::max(most, depths[i]);
  }
  require_sound(least > 0, "a node has no parent");
  return most;
}

}  // namespace bagwood
