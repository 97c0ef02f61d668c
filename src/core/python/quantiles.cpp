// What leaves know beyond their own value: their bag's targets, and their out-of-bag rows'.
#include "analysis/quantiles.hpp"

#include "analysis/oob_nodes.hpp"
#include "python/binding.hpp"

namespace bagwood {
namespace {

RowLeaves row_leaves_of(const In<int32_t>& leaves, const In<int64_t>& node_start,
                        const In<int64_t>& node_first) {
  require(leaves.ndim() == 2 && node_start.size() == leaves.shape(0) + 1 && node_first.size() > 0,
          "the leaves have the wrong shape");
  const auto starts = span_of(node_start);
  require(std::ranges::is_sorted(starts) && starts.front() >= 0 &&
              size_t(starts.back()) < node_first.size(),
          "the trees' nodes are out of range");
  return {leaves.shape(0), leaves.shape(1), leaves.data(), starts.data(), span_of(node_first)};
}

void file(In<int32_t> leaves, In<int64_t> node_start, In<int64_t> node_first,
          const Held<Bags>& bags, size_t first_member, In<uint32_t> order, In<uint32_t> rank_of_row,
          const std::optional<In<double>>& row_weights, Array<uint32_t> ranks, Array<double> shares,
          size_t threads) {
  const RowLeaves row_leaves = row_leaves_of(leaves, node_start, node_first);
  const size_t n = row_leaves.rows;
  require(bags.n_rows == n && rank_of_row.size() == n &&
              std::ranges::all_of(span_of(order), [=](uint32_t row) { return row < n; }) &&
              ranks.size() == size_t(row_leaves.node_first.back()) && shares.size() == ranks.size(),
          "the targets do not fit");
  const double* weights = data_of(row_weights, n);
  released([&](Progress& progress) {
    file_targets(row_leaves, bags, first_member, span_of(order), rank_of_row.data(), weights,
                 ranks.data(), shares.data(), threads, progress);
  });
}

void find(In<int32_t> leaves, In<int64_t> node_start, In<int64_t> node_first, In<uint32_t> ranks,
          In<double> shares, In<double> levels, Array<int64_t> quantiles, size_t threads) {
  const RowLeaves row_leaves = row_leaves_of(leaves, node_start, node_first);
  require(ranks.size() == size_t(row_leaves.node_first.back()) && shares.size() == ranks.size() &&
              quantiles.size() == row_leaves.rows * levels.size(),
          "the quantiles do not fit");
  released([&](Progress& progress) {
    find_quantiles(row_leaves, ranks.data(), shares.data(), span_of(levels), quantiles.data(),
                   threads, progress);
  });
}

void leave(In<int64_t> parent, In<double> by_node, In<int32_t> leaf, In<int64_t> unit,
           In<double> by_row, Array<int64_t> nodes, Array<double> means) {
  require(means.ndim() == 2, "the means have the wrong shape");
  const size_t n = leaf.size(), width = means.shape(1);
  require(by_node.size() == parent.size() * (width + 1) && by_row.size() == n * (width + 1) &&
              unit.size() == n && nodes.size() == n && means.shape(0) == n,
          "the tallies do not fit");
  for (size_t i = 0; i < parent.size(); ++i)
    require(parent.data()[i] < int64_t(i), "a parent follows its child");
  for (int32_t node : span_of(leaf))
    require(size_t(node) < parent.size(), "a leaf is out of range");
  const OobNodeSums sums{width,         span_of(parent), by_node.data(),
                         span_of(leaf), unit.data(),     by_row.data()};
  released([&](Progress& progress) { leave_out(sums, nodes.data(), means.data(), progress); });
}

}  // namespace

void bind_quantiles(nb::module_& module) {
  module.def("file_targets", file, "leaves"_a, "node_start"_a, "node_first"_a, "bags"_a,
             "first_member"_a, "order"_a, "rank_of_row"_a, "weights"_a.none(),
             "ranks"_a.noconvert(), "shares"_a.noconvert(), "threads"_a);
  module.def("find_quantiles", find, "leaves"_a, "node_start"_a, "node_first"_a, "ranks"_a,
             "shares"_a, "levels"_a, "quantiles"_a.noconvert(), "threads"_a);
  module.def("leave_out", leave, "parent"_a, "by_node"_a, "leaf"_a, "unit"_a, "by_row"_a,
             "nodes"_a.noconvert(), "means"_a.noconvert());
}

}  // namespace bagwood
