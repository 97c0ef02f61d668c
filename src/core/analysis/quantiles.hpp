// Quantile regression forests (Meinshausen, 2006). Each leaf keeps its bag's targets in order,
// and a row's distribution is the even mixture of its leaves'.
#pragma once

#include <cstdint>
#include <span>

#include "base/threads.hpp"
#include "data/bags.hpp"

namespace bagwood {

// Where rows end in some trees, and where each node's targets lie in `ranks` and `shares`.
struct RowLeaves {
  size_t trees, rows;
  const int32_t* leaves;                // by tree and row; negative where the tree has no say
  const int64_t* node_start;            // by tree
  std::span<const int64_t> node_first;  // by node, and the end; ascending

  // The leaf's number among all nodes, or -1.
  int64_t node(size_t tree, size_t row) const {
    const int32_t leaf = leaves[tree * rows + row];
    if (leaf < 0) return -1;
    const uint64_t node = uint64_t(node_start[tree]) + leaf;
    if (node >= node_first.size() - 1) throw std::invalid_argument("a leaf is out of range");
    return node;
  }
};

// Files each tree's in-bag rows under their leaves. The rows are taken in `order` of their targets,
// so each leaf's `ranks` ascend, and `shares` holds the share of its weight so far.
void file_targets(const RowLeaves& row_leaves, const Bags& bags, size_t first_member,
                  std::span<const uint32_t> order, const uint32_t* rank_of_row,
                  const double* weights, uint32_t* ranks, double* shares, size_t threads,
                  Progress& progress);

// For each row and each of the ascending `levels`, the least rank with that share of the row's
// distribution at or below it. A row on which no tree has a say is left as it is.
void find_quantiles(const RowLeaves& row_leaves, const uint32_t* ranks, const double* shares,
                    std::span<const double> levels, int64_t* quantiles, size_t threads,
                    Progress& progress);

}  // namespace bagwood
