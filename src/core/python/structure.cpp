// Bindings that describe fitted trees node by node: `tree_`, importances and decision paths.

#include "data/node_measures.hpp"
#include "python/passes.hpp"

namespace bagwood {
namespace {

// One tree's rows and weights by node and, given room for them, its impurities and values.
void measure_nodes(In<uint8_t> node_bytes, In<double> values, In<uint32_t> leaf_rows,
                   In<double> leaf_weight, In<double> leaf_impurity, Impurity kind,
                   size_t n_outputs, bool classifies, Out<int64_t> rows, Out<double> weight,
                   Out<double> value, Out<double> impurity) {
  const size_t size = rows.size(), n_leaves = size / 2 + 1;
  const Node* nodes = nodes_in(node_bytes, size);
  ListedTree at;
  at.list(std::span(nodes, size));
  sum_over_leaves(at, nodes, sized(leaf_rows, n_leaves), rows.data());
  sum_over_leaves(at, nodes, sized(leaf_weight, n_leaves), sized(weight, size));
  if (!impurity.size()) return;
  require(values.ndim() == 2, "the values have the wrong shape");
  const size_t width = values.shape(1);
  const double* impurities = classifies ? nullptr : sized(leaf_impurity, n_leaves);
  const NodeMeasures measures{kind,
                              width,
                              n_outputs,
                              classifies,
                              nodes,
                              values.data(),
                              impurities,
                              weight.data(),
                              value.size() ? sized(value, size * width) : nullptr,
                              sized(impurity, size)};
  const WithoutGil unlocked;
  measures.find(at);
}

// (trees, columns). The nodes' impurities follow from the leaves, unless they are given.
void find_removed_impurity(In<int64_t> node_start, In<uint8_t> node_bytes, In<int64_t> value_start,
                           In<double> values, In<double> leaf_weight, In<double> leaf_impurity,
                           In<double> node_impurity, Impurity kind, size_t n_outputs,
                           bool classifies, bool many_classes, Out<double> removed,
                           size_t threads) {
  const TreePass pass = pass_over(node_start, threads);
  require(values.ndim() == 2 && removed.ndim() == 2 && removed.shape(0) == pass.n_trees(),
          "the values or the sums have the wrong shape");
  const size_t width = values.shape(1);
  const Node* all = nodes_in(node_bytes, pass.n_nodes());
  const int64_t* first_value = sized(value_start, pass.n_trees() + 1);
  const double* weights = sized(leaf_weight, pass.n_leaves());
  const double* given = node_impurity.size() ? sized(node_impurity, pass.n_nodes()) : nullptr;
  const double* of_leaves = given || classifies ? nullptr : sized(leaf_impurity, pass.n_leaves());
  std::vector<Buffer<double>> rooms(threads);
  run_released(pass, all, [&](const ListedTree& at) {
    const Node* nodes = all + at.first_node;
    double* weight = rooms[at.part].resize(at.size() * (given || many_classes ? 2 : 2 + width));
    double* impurity = weight + at.size();
    sum_over_leaves(at, nodes, weights + at.first_leaf, weight);
    if (!given)
      NodeMeasures{kind,
                   width,
                   n_outputs,
                   classifies,
                   nodes,
                   values.data() + first_value[at.tree] * width,
                   of_leaves ? of_leaves + at.first_leaf : nullptr,
                   weight,
                   many_classes ? nullptr : impurity + at.size(),
                   impurity}
          .find(at);
    add_removed_impurity(at, nodes, weight, given ? given + at.first_node : impurity,
                         removed.data() + at.tree * removed.shape(1));
  });
}

// One tree's splits as scikit-learn has them. The rows of `links` are the left child, the right
// child and the column. A row goes left where x <= threshold.
void lay_out_splits(In<uint8_t> node_bytes, Out<int64_t> links, Out<double> threshold,
                    Out<uint8_t> missing_left) {
  constexpr int kNoChild = -1, kUndefined = -2;
  const size_t size = threshold.size();
  const Node* nodes = nodes_in(node_bytes, size);
  int64_t *left = sized(links, 3 * size), *right = left + size, *column = right + size;
  uint8_t* missing = sized(missing_left, size);
  double* greatest = threshold.data();
  ListedTree at;
  at.list(std::span(nodes, size));
  std::fill_n(left, 2 * size, kNoChild);
  std::fill_n(column, size, kUndefined);
  std::fill_n(greatest, size, kUndefined);
  std::fill_n(missing, size, 0);
  for (const size_t split : at.splits) {
    const Node node = nodes[split];
    left[split] = split + node.left;
    right[split] = left[split] + 1;
    column[split] = node.column();
    missing[split] = !(node.test & Node::kMissingRight);
    // The next number down is one step in the bits. Below either zero it is the least negative one.
    const double least = node.threshold == 0 ? -0. : node.threshold;
    const int64_t bits = std::bit_cast<int64_t>(least),
                  step = std::isinf(least) ? 0 : bits >> 63 | 1;
    greatest[split] = std::bit_cast<double>(bits - step);
  }
}

// From the (trees, rows) leaves: the nodes that each row passes, counted through all the trees.
// Fills in where each row's begin.
nb::object find_paths(In<int64_t> node_start, In<uint8_t> node_bytes, In<int64_t> leaves,
                      Out<int64_t> row_start, size_t threads) {
  const TreePass pass = pass_over(node_start, threads);
  require(row_start.size() > 0, "the rows have no start");
  const size_t rows = row_start.size() - 1, n_trees = pass.n_trees();
  const Node* all = nodes_in(node_bytes, pass.n_nodes());
  const int64_t* ends = sized(leaves, n_trees * rows);
  int64_t* starts = row_start.data();
  Buffer<int64_t> passed;
  released([&](Progress& progress) {
    // Each tree lists its rows' paths in turn, from the leaf up, and says where each begins.
    std::vector<Buffer<uint32_t>> climbs(n_trees), parents(threads);
    Buffer<size_t> climb_start;
    climb_start.resize(n_trees * (rows + 1));
    pass.run(all, progress, [&](const ListedTree& at) {
      uint32_t* parent = parents[at.part].resize(at.size());
      for (const uint32_t split : at.splits)
        std::fill_n(parent + split + all[at.first_node + split].left, 2, split);
      Buffer<uint32_t> climb;
      size_t* start = &climb_start[at.tree * (rows + 1)];
      for (size_t row = 0; row < rows; ++row) {
        start[row] = climb.size();
        for (uint32_t node = ends[at.tree * rows + row]; node; node = parent[node])
          climb.push_back(node);
        climb.push_back(0);
      }
      start[rows] = climb.size();
      climbs[at.tree] = std::move(climb);
    });
    std::fill_n(starts, rows + 1, 0);
    for (size_t t = 0; t < n_trees; ++t)
      for (size_t row = 0; row <= rows; ++row) starts[row] += climb_start[t * (rows + 1) + row];
    passed.resize(starts[rows]);
    parallel_ranges(rows, 256, threads, progress, [&](size_t begin, size_t end, size_t) {
      int64_t* out = &passed[starts[begin]];
      for (size_t row = begin; row < end; ++row)
        for (size_t t = 0; t < n_trees; ++t) {
          const size_t* start = &climb_start[t * (rows + 1) + row];
          const int64_t root = pass.node_start[t];
          for (size_t k = start[1], first = start[0]; k-- > first;) *out++ = root + climbs[t][k];
        }
    });
  });
  return to_numpy(passed);
}

}  // namespace

void bind_structure(nb::module_& module) {
  nb::enum_<Impurity>(module, "Impurity")
      .value("unknown", Impurity::unknown)
      .value("gini", Impurity::gini)
      .value("entropy", Impurity::entropy)
      .value("squared_error", Impurity::squared_error)
      .value("poisson", Impurity::poisson);
  module.def("measure_nodes", measure_nodes, "nodes"_a, "values"_a, "leaf_rows"_a, "leaf_weight"_a,
             "leaf_impurity"_a, "kind"_a, "n_outputs"_a, "classifies"_a, "rows"_a.noconvert(),
             "weight"_a.noconvert(), "value"_a.noconvert(), "impurity"_a.noconvert());
  module.def("find_removed_impurity", find_removed_impurity, "node_start"_a, "nodes"_a,
             "value_start"_a, "values"_a, "leaf_weight"_a, "leaf_impurity"_a, "node_impurity"_a,
             "kind"_a, "n_outputs"_a, "classifies"_a, "many_classes"_a, "removed"_a.noconvert(),
             "threads"_a);
  module.def("lay_out_splits", lay_out_splits, "nodes"_a, "links"_a.noconvert(),
             "threshold"_a.noconvert(), "missing_left"_a.noconvert());
  module.def("find_paths", find_paths, "node_start"_a, "nodes"_a, "leaves"_a,
             "row_start"_a.noconvert(), "threads"_a);
}

}  // namespace bagwood
