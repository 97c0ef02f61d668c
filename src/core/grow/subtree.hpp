// The growth loop: one thread turning a set of rows into a branch, which may be a whole tree.
#pragma once

#include <functional>

#include "data/rank_cache.hpp"
#include "split/splitter.hpp"

namespace bagwood {

// A node while its tree is growing.
struct GrowingNode {
  double threshold;  // or a leaf's own value, as in Node
  double weight, impurity;
  uint32_t rows;
  uint32_t left;      // index in the branch; 0 in a leaf
  int32_t value_row;  // in the branch's values, or -1
  uint32_t column : 30;
  Missing missing : 2;
};

struct Subtree {
  Buffer<GrowingNode> nodes;
  Buffer<double> values;
  uint32_t depth = 0;  // from the root of the tree
};

// A node that is yet to be looked at.
struct OpenNode {
  uint32_t node, begin, end, depth, n_constant;
  Bounds bounds;
  bool cached = false;  // its rows are numbered as in the excerpt
};

class SubtreeGrower {
 public:
  // Takes a open away, to be grown later as a branch of its own, and says whether it did.
  using HandOff = std::function<bool(const OpenNode&)>;

  SubtreeGrower(const Sample& sample, size_t threads, Progress& progress);

  void grow(Subtree& branch, OpenNode root, std::span<uint32_t> columns, Random& random,
            const HandOff& hand_off = {});

 private:
  // A split that lacks its threshold, and rows of the table on either side of its cut.
  struct Unplaced {
    uint32_t node, column, below, above;
  };

  void grow_depth_first(OpenNode root, const HandOff& hand_off);
  void grow_best_first(OpenNode root);
  void consider_caching(OpenNode& open);
  Rows rows_of(const OpenNode& open) const;
  bool examine(OpenNode& open, Split& split);
  void record_value(GrowingNode& node);
  void divide(OpenNode& open, OpenNode& left, const Split& split);
  void place_threshold(const OpenNode& open, const Partition& partition);
  void place_the_rest();

  const Sample& sample_;
  const Settings& settings_;
  NodeStats stats_;
  Splitter splitter_;
  RankCache rank_cache_;
  std::vector<OpenNode> stack_;

  // Of the current call.
  Subtree* subtree_ = nullptr;
  std::span<uint32_t> columns_;
  Random* random_ = nullptr;
  Buffer<Unplaced> unplaced_;
};

}  // namespace bagwood
