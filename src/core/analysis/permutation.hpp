// Where rows end up in a tree when one column is shuffled, for every column at once.
//
// Each row borrows from the row after it, its donor. It keeps its path until a split sends the
// donor's value the other way, so only the part of the tree below that split is walked again.
#pragma once

#include "base/threads.hpp"
#include "predict/row_block.hpp"

namespace bagwood {

struct PermutedLeaf {
  uint32_t row, leaf;  // the leaf counts nodes from the root
};

// By column, the rows that reach another leaf. The matrix's last row is only a donor; the others'
// own leaves go to `leaves`.
std::vector<std::vector<PermutedLeaf>> find_detours(const Trees& trees, size_t tree,
                                                    const Matrix& matrix, uint32_t* leaves,
                                                    Progress& progress);

}  // namespace bagwood
