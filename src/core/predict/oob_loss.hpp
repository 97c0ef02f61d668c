// The out-of-bag walk, keeping score as it goes: the ensemble's loss after each of its trees.
#pragma once

#include "predict/walk.hpp"

namespace bagwood {

// For one output. A row's loss is 1 for a wrong class, or its squared error in units of `scale`.
struct OobLoss {
  const double* targets;  // by row
  const double* weights;  // by row, at most 1
  double scale;           // more than any error of a row that has weight

  double* sums;     // by row, `width` each; starts at zero
  int64_t* counts;  // by row: the trees that judged it; starts at zero
  int64_t* first;   // by row: the first of them
  double* losses;   // by tree: the weighted loss of the rows that it or an earlier one judged
};

void keep_tally(const Trees& trees, const Matrix& matrix, const uint8_t* masks,
                const OobLoss& tally, size_t threads, Progress& progress);

}  // namespace bagwood
