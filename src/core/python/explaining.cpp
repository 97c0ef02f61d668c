#include "analysis/shap.hpp"
#include "python/binding.hpp"

namespace bagwood {
namespace {

void explain(const Held<Trees>& trees, In<double> node_weights, In<double> tree_weights,
             const Held<Matrix>& matrix, In<uint32_t> outputs, Array<double> values,
             Array<double> base_values, size_t threads) {
  require_fit(trees, matrix);
  require(node_weights.size() == trees.nodes.size() && tree_weights.size() == trees.size(),
          "the weights do not fit the trees");
  require(values.size() == matrix.rows * matrix.columns * trees.width &&
              base_values.size() == trees.width,
          "the values have the wrong size");
  for (const uint32_t output : span_of(outputs)) require(output < trees.width, "no such output");
  require(threads > 0, "there must be a thread");
  released([&](Progress& progress) {
    add_base_values(trees, node_weights.data(), tree_weights.data(), base_values.data());
    shap_values(trees, node_weights.data(), tree_weights.data(), matrix, span_of(outputs),
                values.data(), threads, progress);
  });
}

}  // namespace

void bind_explaining(nb::module_& module) {
  module.def("explain", explain, "trees"_a, "node_weights"_a, "tree_weights"_a, "matrix"_a,
             "outputs"_a, "values"_a.noconvert(), "base_values"_a.noconvert(), "threads"_a);
}

}  // namespace bagwood
