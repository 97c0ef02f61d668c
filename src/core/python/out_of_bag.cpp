#include "analysis/permutation.hpp"
#include "analysis/proximity.hpp"
#include "predict/oob_loss.hpp"
#include "python/binding.hpp"

namespace bagwood {
namespace {

void tally(const Held<Trees>& trees, const Held<Matrix>& matrix, In<uint8_t> masks,
           In<double> targets, In<double> weights, double scale, Array<double> sums,
           Array<int64_t> counts, Array<int64_t> first, Array<double> losses, size_t threads) {
  require_fit(trees, matrix);
  const size_t n = matrix.rows;
  require(masks.size() == trees.size() * ((n + 7) / 8) && targets.size() == n &&
              weights.size() == n && sums.size() == n * trees.width && counts.size() == n &&
              first.size() == n && losses.size() == trees.size() && threads > 0,
          "the tally's arrays do not agree");
  require(std::ranges::all_of(span_of(weights), [](double w) { return 0 <= w && w <= 1; }),
          "the weights must lie between 0 and 1");
  const OobLoss tally{targets.data(), weights.data(), scale,        sums.data(),
                      counts.data(),  first.data(),   losses.data()};
  released([&](Progress& progress) {
    keep_tally(trees, matrix, masks.data(), tally, threads, progress);
  });
}

nb::dict detours(const Held<Trees>& trees, size_t tree, const Held<Matrix>& matrix,
                 Array<uint32_t> leaves) {
  require_fit(trees, matrix);
  require(tree < trees.size() && matrix.columns > 0 && leaves.size() + 1 == matrix.rows,
          "the detours' arrays do not agree");
  auto found = released([&](Progress& progress) {
    return find_detours(trees, tree, matrix, leaves.data(), progress);
  });
  nb::dict by_column;
  for (size_t j = 0; j < found.size(); ++j)
    if (!found[j].empty())  // an array that has no owner is copied
      by_column[nb::int_(j)] =
          nb::ndarray<nb::numpy, uint32_t>(found[j].data(), {found[j].size(), 2}).cast();
  return by_column;
}

Cells index_cells(const In<uint32_t>& cell_of, size_t threads, Progress& progress) {
  require(cell_of.ndim() == 2 && cell_of.size() > 0 && threads > 0 &&
              std::ranges::max(span_of(cell_of)) < cell_of.shape(0),
          "the cells are out of range");
  return {cell_of.data(), cell_of.shape(0), cell_of.shape(1), threads, progress};
}

void find_nearest(In<uint32_t> cell_of, Array<int64_t> rows, Array<uint32_t> shared,
                  size_t threads) {
  require(cell_of.ndim() == 2 && rows.ndim() == 2 && rows.shape(0) == cell_of.shape(0) &&
              rows.size() > 0 && shared.size() == rows.size(),
          "the neighbours have the wrong shape");
  released([&](Progress& progress) {
    index_cells(cell_of, threads, progress)
        .find_nearest(rows.shape(1), rows.data(), shared.data(), threads, progress);
  });
}

void sum_squared_proximities(In<uint32_t> cell_of, Array<double> sums, size_t threads) {
  require(cell_of.ndim() == 2 && sums.size() == cell_of.shape(0), "the sums have the wrong size");
  released([&](Progress& progress) {
    index_cells(cell_of, threads, progress).sum_squares(sums.data(), threads, progress);
  });
}

}  // namespace

void bind_out_of_bag(nb::module_& module) {
  module.def("keep_tally", tally, "trees"_a, "matrix"_a, "masks"_a, "targets"_a, "weights"_a,
             "scale"_a, "sums"_a.noconvert(), "counts"_a.noconvert(), "first"_a.noconvert(),
             "losses"_a.noconvert(), "threads"_a);
  module.def("find_detours", detours, "trees"_a, "tree"_a, "matrix"_a, "leaves"_a.noconvert());
  module.def("find_nearest", find_nearest, "cell_of"_a, "rows"_a.noconvert(),
             "shared"_a.noconvert(), "threads"_a);
  module.def("sum_squared_proximities", sum_squared_proximities, "cell_of"_a, "sums"_a.noconvert(),
             "threads"_a);
}

}  // namespace bagwood
