// A pass over fitted trees, on threads. Leaves and splits alternate unpredictably, so each tree's
// are listed first, without a branch, and then each kind has its own loop.
#pragma once

#include <stdexcept>

#include "base/buffer.hpp"
#include "base/threads.hpp"
#include "data/trees.hpp"

namespace bagwood {

struct ListedTree {
  size_t tree = 0, part = 0;
  size_t first_node = 0, first_split = 0, first_leaf = 0;  // among those of all trees
  std::span<const uint32_t> splits, leaves;                // ascending, counted from the root

  size_t size() const { return splits.size() + leaves.size(); }

  // Takes nodes, or a flag for each. Throws unless there is one more leaf than there are splits.
  template <class Mark>
  void list(std::span<const Mark> marks) {
    uint32_t *split = split_room_.resize(marks.size()), *leaf = leaf_room_.resize(marks.size());
    size_t n = 0;
    for (size_t i = 0; i < marks.size(); ++i) {
      split[n] = leaf[i - n] = i;
      n += is_split(marks[i]);
    }
    if (2 * n + 1 != marks.size())
      throw std::invalid_argument("a tree has the wrong number of leaves");
    splits = {split, n};
    leaves = {leaf, n + 1};
  }

 private:
  static bool is_split(const Node& node) { return !node.is_leaf(); }
  static bool is_split(uint8_t flag) { return flag; }

  Buffer<uint32_t> split_room_, leaf_room_;
};

// Each thread takes one part: consecutive trees, with an equal share of the nodes.
struct TreePass {
  std::span<const int64_t> node_start;  // by tree, and the end; each tree has an odd number
  size_t parts;

  size_t n_trees() const { return node_start.size() - 1; }
  size_t n_nodes() const { return node_start.back(); }
  size_t n_splits() const { return first_split(n_trees()); }
  size_t n_leaves() const { return n_splits() + n_trees(); }
  size_t first_split(size_t tree) const { return (node_start[tree] - tree) / 2; }
  size_t first_tree(size_t part) const {
    const int64_t node = n_nodes() * part / parts;
    return std::ranges::lower_bound(node_start, node) - node_start.begin();
  }

  // Calls body(part, begin, end) with the range of each part's splits.
  void each_part_of_splits(Progress& progress,
                           const std::function<void(size_t, size_t, size_t)>& body) const {
    parallel_for(parts, parts, progress, [&](size_t part, size_t) {
      body(part, first_split(first_tree(part)), first_split(first_tree(part + 1)));
    });
  }

  template <class Mark>
  void run(const Mark* marks, Progress& progress,
           const std::function<void(const ListedTree&)>& body) const {
    parallel_for(parts, parts, progress, [&](size_t part, size_t) {
      ListedTree at;
      at.part = part;
      const size_t end = first_tree(part + 1);
      for (at.tree = first_tree(part); at.tree < end; ++at.tree) {
        progress.check();
        at.first_node = node_start[at.tree];
        at.first_split = first_split(at.tree);
        at.first_leaf = at.first_split + at.tree;
        at.list(std::span(marks + at.first_node, marks + node_start[at.tree + 1]));
        body(at);
      }
    });
  }
};

}  // namespace bagwood
