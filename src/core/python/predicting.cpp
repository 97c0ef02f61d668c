// Bindings of predict/, and two passes over a tree's nodes.

#include "predict/median.hpp"
#include "predict/power_of_two.hpp"
#include "predict/walk.hpp"
#include "python/passes.hpp"

namespace bagwood {
namespace {

void make_trees(Held<Trees>* self, In<uint8_t> nodes, In<int64_t> node_start, In<uint32_t> depth,
                In<double> values, In<int64_t> value_start, bool scalar, In<uint32_t> n_levels,
                In<int32_t> level_order) {
  const auto levels = span_of(n_levels);
  const size_t total_levels = std::accumulate(levels.begin(), levels.end(), size_t{0});
  const size_t n_nodes = nodes.size() / sizeof(Node);
  const std::span all_nodes(nodes_in(nodes, n_nodes), n_nodes);
  require(values.ndim() == 2 && node_start.size() == depth.size() + 1 &&
              value_start.size() == depth.size() + 1 &&
              level_order.size() == depth.size() * total_levels,
          "the trees' arrays do not agree");
  hold(self,
       {all_nodes, span_of(node_start), span_of(depth), values.data(), span_of(value_start),
        values.shape(1), scalar, levels, level_order.data(), total_levels},
       nodes, node_start, depth, values, value_start, n_levels, level_order);
}

void walk_released(const Trees& trees, const Matrix& matrix, Optional<uint8_t> masks,
                   size_t threads, const std::function<void(const LeafBatch&)>& visit) {
  require_fit(trees, matrix);
  const uint8_t* bits = data_of(masks, trees.size() * ((matrix.rows + 7) / 8));
  released([&](Progress& progress) { run_walk({trees, matrix, bits, visit}, threads, progress); });
}

void add_leaves(const Trees& trees, const Matrix& matrix, double* sums, size_t threads,
                Optional<uint8_t> masks, const double* weights) {
  walk_released(trees, matrix, masks, threads, [&](const LeafBatch& at) {
    const Trees local = trees;  // a local copy, which writing the sums cannot change
    const double weight = weights ? weights[at.tree] : 1;
    const auto [tree, rows, leaves] = at;
    double* const first = sums;
    for (size_t i = 0; i < rows.size(); ++i)
      local.add_value(tree, *leaves[i], weight, first + rows[i] * local.width);
  });
}

void add_values(const Held<Trees>& trees, const Held<Matrix>& matrix, Out<double> sums,
                size_t threads, Optional<uint8_t> masks, Optional<double> tree_weights) {
  require(sums.size() == matrix.rows * trees.width, "the sums have the wrong size");
  add_leaves(trees, matrix, sums.data(), threads, masks, data_of(tree_weights, trees.size()));
}

// A few rows in one call, on one thread. Returns false unless they are floats, stored row by row,
// with no infinity. The usual way then takes over, and says what is wrong if anything is.
bool find_means(const Held<Trees>& trees, nb::handle rows, Out<double> means,
                Optional<double> tree_weights) {
  nb::ndarray<nb::ro, nb::ndim<2>, nb::c_contig, nb::device::cpu> x;
  if (!nb::try_cast(rows, x, false) || x.shape(1) != trees.n_levels.size()) return false;
  const bool single = x.dtype() == nb::dtype<float>();
  if (!single && x.dtype() != nb::dtype<double>()) return false;
  if (reinterpret_cast<uintptr_t>(x.data()) % x.itemsize()) return false;

  const Matrix matrix{x.shape(0), x.shape(1), x.data(), single, ptrdiff_t(x.shape(1)), 1};
  require(means.size() == matrix.rows * trees.width, "the means have the wrong size");
  const double* weights = data_of(tree_weights, trees.size());
  try {
    if (matrix.rows == 1 && !trees.total_levels)
      released([&](Progress&) {
        matrix.typed([&](auto* row) { add_row(trees, row, weights, means.data()); });
      });
    else
      add_leaves(trees, matrix, means.data(), 1, {}, weights);
  } catch (const InfiniteValue&) {
    return false;
  }
  const double total =
      weights ? std::accumulate(weights, weights + trees.size(), 0.0) : trees.size();
  for (double& sum : span_of(means)) sum /= total;
  return true;
}

void find_leaves(const Held<Trees>& trees, const Held<Matrix>& matrix, Out<int32_t> leaves,
                 size_t threads, Optional<uint8_t> masks) {
  require(leaves.size() == matrix.rows * trees.size(), "the leaves have the wrong size");
  walk_released(trees, matrix, masks, threads, [&](const LeafBatch& at) {
    int32_t* out = leaves.data() + at.tree * matrix.rows;
    const Node* root = trees.root(at.tree);
    for (size_t i = 0; i < at.rows.size(); ++i) out[at.rows[i]] = at.leaves[i] - root;
  });
}

void find_values(const Held<Trees>& trees, const Held<Matrix>& matrix, Out<double> values,
                 size_t threads) {
  require(trees.scalar && values.size() == matrix.rows * trees.size(), "the values do not fit");
  walk_released(trees, matrix, {}, threads,
                [&](const LeafBatch& at) { write_values(at, values.data(), matrix.rows); });
}

void find_tree_medians(const Held<Trees>& trees, const Held<Matrix>& matrix, In<double> weights,
                       Out<double> medians, size_t threads) {
  require_fit(trees, matrix);
  require(trees.scalar && weights.size() > 0 && weights.size() == trees.size() &&
              medians.size() == matrix.rows,
          "the medians do not fit");
  released([&](Progress& progress) {
    tree_medians(trees, matrix, span_of(weights), medians.data(), threads, progress);
  });
}

void find_medians(In<double> values, In<double> weights, Out<double> medians, size_t threads) {
  require(weights.size() > 0 && values.size() == weights.size() * medians.size(),
          "the medians do not fit");
  released([&](Progress& progress) {
    weighted_medians(values.data(), span_of(weights), span_of(medians), threads, progress);
  });
}

void raise_two(Out<double> powers) {
  for (double& x : span_of(powers)) x = power_of_two(x);
}

// Children follow their parents, so one pass backwards sums every subtree.
void sum_upwards(In<uint8_t> node_bytes, Out<double> sums) {
  require(sums.ndim() == 2, "the sums have the wrong shape");
  const std::span nodes(nodes_in(node_bytes, sums.shape(0)), sums.shape(0));
  const size_t width = sums.shape(1);
  const WithoutGil unlocked;
  for (size_t i = nodes.size(); i-- > 0;) {
    if (nodes[i].is_leaf()) continue;
    require(i + nodes[i].left + 1 < nodes.size(), "a child is out of range");
    const double* left = sums.data() + (i + nodes[i].left) * width;
    for (size_t k = 0; k < width; ++k) sums.data()[i * width + k] += left[k] + left[width + k];
  }
}

void find_depths(In<uint8_t> node_bytes, Out<uint32_t> depths) {
  const std::span nodes(nodes_in(node_bytes, depths.size()), depths.size());
  uint32_t* depth = depths.data();
  std::fill_n(depth, nodes.size(), 0);
  for (size_t i = 0; i < nodes.size(); ++i) {
    if (nodes[i].is_leaf()) continue;
    require(i + nodes[i].left + 1 < nodes.size(), "a child is out of range");
    depth[i + nodes[i].left] = depth[i + nodes[i].left + 1] = depth[i] + 1;
  }
}

}  // namespace

void bind_predicting(nb::module_& module) {
  nb::class_<Held<Trees>>(module, "Trees")
      .def("__init__", make_trees, "nodes"_a, "node_start"_a, "depth"_a, "values"_a,
           "value_start"_a, "scalar"_a, "n_levels"_a, "level_order"_a)
      .def("add_values", add_values, "matrix"_a, "sums"_a.noconvert(), "threads"_a,
           "masks"_a.none(), "tree_weights"_a.none())
      .def("find_means", find_means, "rows"_a, "means"_a.noconvert(), "tree_weights"_a.none())
      .def("find_values", find_values, "matrix"_a, "values"_a.noconvert(), "threads"_a)
      .def("find_medians", find_tree_medians, "matrix"_a, "weights"_a, "medians"_a.noconvert(),
           "threads"_a)
      .def("find_leaves", find_leaves, "matrix"_a, "leaves"_a.noconvert(), "threads"_a,
           "masks"_a.none());
  module.def("find_medians", find_medians, "values"_a, "weights"_a, "medians"_a.noconvert(),
             "threads"_a);
  module.def("raise_two", raise_two, "powers"_a.noconvert());
  module.def("sum_upwards", sum_upwards, "nodes"_a, "sums"_a.noconvert());
  module.def("find_depths", find_depths, "nodes"_a, "depths"_a.noconvert());
}

}  // namespace bagwood
