// What the kinds of SHAP values share: blocks of rows and outputs, explained on threads.
#pragma once

#include "base/threads.hpp"
#include "predict/row_block.hpp"

namespace bagwood {

inline constexpr size_t kExplainedRows = 256;  // the most in one block

inline std::vector<const double*> load_rows(RowBlock& block, size_t first, size_t count) {
  block.load(first, count);
  std::vector<const double*> rows(count);
  for (size_t i = 0; i < count; ++i) rows[i] = block.row(i);
  return rows;
}

// Each thread makes an explainer, which keeps about `per_row` numbers for a row.
template <class Make>
void explain_blocks(const Matrix& matrix, size_t per_row, std::span<const uint32_t> outputs,
                    double* values, size_t threads, Progress& progress, Make make) {
  if (matrix.rows == 0 || matrix.columns == 0 || outputs.empty()) return;
  // Large blocks share the work of making pruned trees, but every thread should get one.
  const size_t fair = (matrix.rows * outputs.size() + threads - 1) / threads;
  const size_t most = std::clamp<size_t>((1 << 20) / per_row, 4, kExplainedRows);
  const size_t size = (std::min(fair, most) + 3) / 4 * 4;
  const size_t blocks = (matrix.rows + size - 1) / size, tasks = blocks * outputs.size();

  std::vector<decltype(make())> explainers;
  for (size_t i = 0; i < std::min(threads, tasks); ++i) explainers.push_back(make());
  parallel_for(tasks, threads, progress, [&](size_t task, size_t worker) {
    const size_t first = task % blocks * size;
    explainers[worker].explain(first, std::min(size, matrix.rows - first), outputs[task / blocks],
                               values, progress);
  });
}

}  // namespace bagwood
