// Bindings of SHAP values and partial dependence.
#include "analysis/dependence.hpp"
#include "analysis/shap.hpp"
#include "analysis/shap_background.hpp"
#include "analysis/shap_sampled.hpp"
#include "python/binding.hpp"

namespace bagwood {
namespace {

// `values` has an axis for the rows, one or two for the columns, and one for the outputs.
TreeSum checked_sum(const Trees& trees, In<double> tree_weights, In<uint32_t> column_of,
                    const Matrix& matrix, In<uint32_t> outputs, Out<double> values,
                    size_t threads) {
  require_fit(trees, matrix);
  require(tree_weights.size() == trees.size() && column_of.size() == matrix.columns && threads > 0,
          "the weights or columns do not fit the trees");
  const size_t last = values.ndim() - 1;
  require((last == 2 || last == 3) && values.shape(0) == matrix.rows &&
              values.shape(1) == values.shape(last - 1) && values.shape(last) == trees.width,
          "the values have the wrong shape");
  require(all_below(column_of, values.shape(1)), "no such column");
  require(all_below(outputs, trees.width), "no such output");
  return {trees, tree_weights.data(), nullptr, column_of.data(), values.shape(1)};
}

const double* checked_weights(const Trees& trees, In<double> leaf_weights) {
  require(2 * leaf_weights.size() == trees.nodes.size() + trees.size(),
          "the leaf weights do not fit the trees");
  return leaf_weights.data();
}

void add_base(const Held<Trees>& trees, In<double> tree_weights, In<double> leaf_weights,
              Out<double> base_values, size_t threads) {
  require(tree_weights.size() == trees.size() && base_values.size() == trees.width && threads > 0,
          "the weights or base values do not fit the trees");
  const TreeSum model{trees, tree_weights.data(), checked_weights(trees, leaf_weights), nullptr, 0};
  released(
      [&](Progress& progress) { add_base_values(model, base_values.data(), threads, progress); });
}

void explain(const Held<Trees>& trees, In<double> tree_weights, In<uint32_t> column_of,
             const Held<Matrix>& matrix, In<uint32_t> outputs, Out<double> values, size_t threads,
             In<double> leaf_weights) {
  TreeSum model = checked_sum(trees, tree_weights, column_of, matrix, outputs, values, threads);
  model.leaf_weights = checked_weights(trees, leaf_weights);
  released([&](Progress& progress) {
    shap_values(model, matrix, values.ndim() == 4, span_of(outputs), values.data(), threads,
                progress);
  });
}

// `tallies` is by row and output, and holds the two numbers of a Tally.
void explain_sampled(const Held<Trees>& trees, In<double> tree_weights, In<uint32_t> column_of,
                     const Held<Matrix>& matrix, In<uint32_t> outputs, Out<double> values,
                     size_t threads, In<double> leaf_weights, In<double> cutoffs,
                     Out<double> tallies) {
  TreeSum model = checked_sum(trees, tree_weights, column_of, matrix, outputs, values, threads);
  model.leaf_weights = checked_weights(trees, leaf_weights);
  require(values.ndim() == 3 && cutoffs.size() == matrix.rows &&
              tallies.size() == 2 * matrix.rows * trees.width,
          "the cutoffs or tallies do not fit the rows");
  released([&](Progress& progress) {
    sample_shap_values(model, matrix, span_of(outputs), cutoffs.data(), values.data(),
                       reinterpret_cast<Tally*>(tallies.data()), threads, progress);
  });
}

void explain_against(const Held<Trees>& trees, In<double> tree_weights, In<uint32_t> column_of,
                     const Held<Matrix>& matrix, In<uint32_t> outputs, Out<double> values,
                     size_t threads, const Held<Matrix>& background) {
  const TreeSum model =
      checked_sum(trees, tree_weights, column_of, matrix, outputs, values, threads);
  require_fit(trees, background);
  require(values.ndim() == 3, "the values have the wrong shape");
  released([&](Progress& progress) {
    background_shap_values(model, matrix, background, span_of(outputs), values.data(), threads,
                           progress);
  });
}

GridAxis grid_axis(const Matrix& matrix, In<uint32_t> features, In<double> values, bool ascending) {
  require(values.ndim() == 2 && values.shape(0) == features.size() && values.shape(1) > 0 &&
              values.shape(1) < 1 << 30,
          "the grid has the wrong shape");
  require(all_below(features, matrix.columns), "no such feature");
  return {span_of(features), values.data(), uint32_t(values.shape(1)), ascending};
}

// `sums` is by slot of the two axes and by output, with rows as a third axis if they are wanted.
void add_dependence(const Held<Trees>& trees, In<double> tree_weights, const Held<Matrix>& matrix,
                    Out<double> sums, size_t threads, In<uint32_t> features, In<double> values,
                    bool ascending, In<uint32_t> features2, In<double> values2, bool ascending2) {
  require_fit(trees, matrix);
  const Grid grid{grid_axis(matrix, features, values, ascending),
                  grid_axis(matrix, features2, values2, ascending2)};
  const bool by_row = sums.ndim() == 4;
  require(tree_weights.size() == trees.size() && threads > 0 && matrix.columns > 0 &&
              sums.size() == (by_row ? matrix.rows : 1) * slots_of(grid) * trees.width,
          "the weights or sums do not fit the trees");
  released([&](Progress& progress) {
    (by_row ? add_over_grid : sum_over_grid)(trees, tree_weights.data(), matrix, grid, sums.data(),
                                             threads, progress);
  });
}

}  // namespace

void bind_explaining(nb::module_& module) {
  module.def("explain", explain, "trees"_a, "tree_weights"_a, "column_of"_a, "matrix"_a,
             "outputs"_a, "values"_a.noconvert(), "threads"_a, "leaf_weights"_a);
  module.def("explain_sampled", explain_sampled, "trees"_a, "tree_weights"_a, "column_of"_a,
             "matrix"_a, "outputs"_a, "values"_a.noconvert(), "threads"_a, "leaf_weights"_a,
             "cutoffs"_a, "tallies"_a.noconvert());
  module.def("add_base_values", add_base, "trees"_a, "tree_weights"_a, "leaf_weights"_a,
             "base_values"_a.noconvert(), "threads"_a);
  module.def("explain_against", explain_against, "trees"_a, "tree_weights"_a, "column_of"_a,
             "matrix"_a, "outputs"_a, "values"_a.noconvert(), "threads"_a, "background"_a);
  module.def("add_dependence", add_dependence, "trees"_a, "tree_weights"_a, "matrix"_a,
             "sums"_a.noconvert(), "threads"_a, "features"_a, "values"_a, "ascending"_a,
             "features2"_a, "values2"_a, "ascending2"_a);
}

}  // namespace bagwood
