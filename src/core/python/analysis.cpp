// Bindings of analysis/, but for explanations, and of the out-of-bag loss.
#include "analysis/oob_nodes.hpp"
#include "analysis/permutation.hpp"
#include "analysis/proximity.hpp"
#include "analysis/quantiles.hpp"
#include "analysis/split_evidence.hpp"
#include "analysis/survival.hpp"
#include "predict/oob_loss.hpp"
#include "python/binding.hpp"

namespace bagwood {
namespace {

void oob_losses(const Held<Trees>& trees, const Held<Matrix>& matrix, In<uint8_t> masks,
                In<double> targets, In<double> weights, double scale, bool brier, Out<double> sums,
                Out<int64_t> counts, Out<int64_t> first, Out<double> losses, size_t threads) {
  require_fit(trees, matrix);
  const size_t n = matrix.rows;
  require(masks.size() == trees.size() * ((n + 7) / 8) && targets.size() == n &&
              weights.size() == n && sums.size() == n * trees.width && counts.size() == n &&
              first.size() == n && losses.size() == trees.size() && threads > 0,
          "the losses' arrays do not agree");
  require(std::ranges::all_of(span_of(weights), [](double w) { return 0 <= w && w <= 1; }),
          "the weights must lie between 0 and 1");
  const OobLoss arrays{targets.data(), weights.data(), scale,        brier,
                       sums.data(),    counts.data(),  first.data(), losses.data()};
  released([&](Progress& progress) {
    add_oob_losses(trees, matrix, masks.data(), arrays, threads, progress);
  });
}

nb::dict permuted_leaves(const Held<Trees>& trees, size_t tree, const Held<Matrix>& matrix,
                         size_t stride, In<uint32_t> sets, Out<uint32_t> leaves) {
  require_fit(trees, matrix);
  require(tree < trees.size() && matrix.columns > 0 && (stride == 1 || stride == 2) &&
              leaves.size() * stride + 2 == matrix.rows + stride && sets.size() == matrix.columns &&
              all_below(sets, matrix.columns),
          "the tree, X and the leaves do not agree");
  auto found = released([&](Progress& progress) {
    return find_permuted_leaves(trees, tree, matrix, stride, sets.data(), leaves.data(), progress);
  });
  nb::dict by_set;
  for (size_t j = 0; j < found.size(); ++j)
    if (!found[j].empty())  // an array that has no owner is copied
      by_set[nb::int_(j)] =
          nb::ndarray<nb::numpy, uint32_t>(found[j].data(), {found[j].size(), 2}).cast();
  return by_set;
}

void sides_of(const Held<Trees>& trees, size_t tree, const Held<Matrix>& matrix,
              In<uint32_t> splits, Out<bool> sides) {
  require_fit(trees, matrix);
  require(tree < trees.size() && matrix.columns > 0 &&
              sides.size() == splits.size() * matrix.rows &&
              all_below(splits, trees.node_start[tree + 1] - trees.node_start[tree]),
          "the splits, X and the sides do not agree");
  released([&](Progress& progress) {
    find_sides(trees, tree, matrix, span_of(splits), sides.data(), progress);
  });
}

void split_evidence(const Held<Trees>& trees, In<double> values, In<double> leaf_weight,
                    In<uint32_t> leaf_rows, In<int32_t> leaves, In<uint8_t> masks,
                    In<double> targets, bool classes, In<double> weights, In<double> unseen_weights,
                    In<double> noise, In<uint32_t> folds, In<uint32_t> sets, Out<double> observed,
                    Out<double> by_chance, Out<double> totals, Out<double> shares, size_t threads) {
  const size_t n = weights.size(), n_leaves = (trees.nodes.size() + trees.size()) / 2,
               bytes = (n + 7) / 8, n_sets = totals.size() / 2, width = trees.width;
  require(targets.ndim() == 2 && targets.shape(0) == n && values.size() == n_leaves * width &&
              leaf_weight.size() == n_leaves && leaf_rows.size() == n_leaves &&
              leaves.size() == trees.size() * n && masks.size() == trees.size() * bytes &&
              unseen_weights.size() == n && noise.size() == n && folds.size() == n &&
              sets.size() == trees.n_levels.size() && observed.size() == n_sets * shares.size() &&
              by_chance.size() == observed.size() && threads > 0 && trees.size() > 0 &&
              (classes ? all_below(targets, width) : targets.shape(1) == width) &&
              all_below(folds, shares.size()) && all_below(sets, n_sets),
          "the evidence's arrays do not agree");
  std::vector<GrownTree> grown;
  for (size_t t = 0; t < trees.size(); ++t) {
    const size_t leaf = (trees.node_start[t] + t) / 2;
    grown.push_back({{trees.root(t), size_t(trees.node_start[t + 1] - trees.node_start[t])},
                     values.data() + leaf * width,
                     leaf_weight.data() + leaf,
                     leaf_rows.data() + leaf,
                     width,
                     leaves.data() + t * n,
                     masks.data() + t * bytes});
  }
  const TrainingRows rows{n,
                          targets.shape(1),
                          shares.size(),
                          classes,
                          targets.data(),
                          weights.data(),
                          unseen_weights.data(),
                          noise.data(),
                          folds.data()};
  const EvidenceSums sums{observed.data(), by_chance.data(), totals.data(), shares.data()};
  released([&](Progress& progress) {
    add_split_evidence(grown, rows, sets.data(), sums, threads, progress);
  });
}

Cells index_cells(In<uint32_t> cell_of, size_t threads, Progress& progress) {
  require(cell_of.ndim() == 2 && cell_of.size() > 0 && threads > 0 &&
              all_below(cell_of, cell_of.shape(0)),
          "the cells are out of range");
  return {cell_of.data(), cell_of.shape(0), cell_of.shape(1), threads, progress};
}

void find_nearest(In<uint32_t> cell_of, Out<int64_t> rows, Out<uint32_t> shared, size_t threads) {
  require(cell_of.ndim() == 2 && rows.ndim() == 2 && rows.shape(0) == cell_of.shape(0) &&
              rows.size() > 0 && shared.size() == rows.size(),
          "the neighbours have the wrong shape");
  released([&](Progress& progress) {
    index_cells(cell_of, threads, progress)
        .find_nearest(rows.shape(1), rows.data(), shared.data(), threads, progress);
  });
}

void sum_squared_proximities(In<uint32_t> cell_of, Out<double> sums, size_t threads) {
  require(cell_of.ndim() == 2 && sums.size() == cell_of.shape(0), "the sums have the wrong size");
  released([&](Progress& progress) {
    index_cells(cell_of, threads, progress).sum_squares(sums.data(), threads, progress);
  });
}

RowLeaves row_leaves_of(In<int32_t> leaves, In<int64_t> node_start, In<int64_t> node_first) {
  require(leaves.ndim() == 2 && node_start.size() == leaves.shape(0) + 1 && node_first.size() > 0,
          "the leaves have the wrong shape");
  const auto starts = span_of(node_start);
  require(std::ranges::is_sorted(starts) && starts.front() >= 0 &&
              size_t(starts.back()) < node_first.size(),
          "the trees' nodes are out of range");
  return {leaves.shape(0), leaves.shape(1), leaves.data(), starts.data(), span_of(node_first)};
}

void leaf_targets(In<int32_t> leaves, In<int64_t> node_start, In<int64_t> node_first,
                  const Held<Bags>& bags, size_t first_member, In<uint32_t> order,
                  In<uint32_t> rank_of_row, Optional<double> row_weights, Out<uint32_t> ranks,
                  Out<double> shares, size_t threads) {
  const RowLeaves row_leaves = row_leaves_of(leaves, node_start, node_first);
  const size_t n = row_leaves.rows;
  require(bags.n_rows == n && rank_of_row.size() == n && all_below(order, n) &&
              ranks.size() == size_t(row_leaves.node_first.back()) && shares.size() == ranks.size(),
          "the targets do not fit");
  const double* weights = data_of(row_weights, n);
  released([&](Progress& progress) {
    sort_targets_by_leaf(row_leaves, bags, first_member, span_of(order), rank_of_row.data(),
                         weights, ranks.data(), shares.data(), threads, progress);
  });
}

void quantiles_of(In<int32_t> leaves, In<int64_t> node_start, In<int64_t> node_first,
                  In<uint32_t> ranks, In<double> shares, In<double> levels, Out<int64_t> quantiles,
                  size_t threads) {
  const RowLeaves row_leaves = row_leaves_of(leaves, node_start, node_first);
  require(ranks.size() == size_t(row_leaves.node_first.back()) && shares.size() == ranks.size() &&
              quantiles.size() == row_leaves.rows * levels.size(),
          "the quantiles do not fit");
  released([&](Progress& progress) {
    find_quantiles(row_leaves, ranks.data(), shares.data(), span_of(levels), quantiles.data(),
                   threads, progress);
  });
}

nb::tuple steps_of(In<int32_t> leaves, In<int64_t> node_start, const Held<Bags>& bags,
                   size_t first_member, In<uint32_t> latest_first, In<uint32_t> keys,
                   Optional<double> weights, Out<uint32_t> step_count, size_t threads) {
  const size_t n = bags.n_rows, trees = node_start.size() - 1;
  const auto starts = span_of(node_start);
  require(!starts.empty() && leaves.size() == trees * n && latest_first.size() == n &&
              keys.size() == n && size_t(starts.back()) == step_count.size(),
          "the steps do not fit");
  const Outcomes rows{span_of(latest_first), keys.data(), data_of(weights, n)};
  Buffer<uint32_t> time_of;
  Buffer<double> hazards;
  released([&](Progress& progress) {
    std::vector<std::vector<Step>> by_tree(trees);
    parallel_for(trees, threads, progress, [&](size_t t, size_t) {
      std::vector<uint32_t> counts;
      bags.draw(first_member + t, counts);
      const std::span by_node = span_of(step_count).subspan(starts[t], starts[t + 1] - starts[t]);
      by_tree[t] = find_steps(rows, counts, leaves.data() + t * n, by_node);
    });
    for (const std::vector<Step>& steps : by_tree)
      for (const Step& step : steps) {
        time_of.push_back(step.time);
        hazards.push_back(step.hazard);
      }
  });
  return nb::make_tuple(to_numpy(time_of), to_numpy(hazards));
}

void curves_of(In<int32_t> leaves, In<int64_t> node_start, In<int64_t> step_start,
               In<uint32_t> time_of, In<double> hazards, In<uint32_t> place_of_time, bool survival,
               Out<double> curves, size_t threads) {
  const RowLeaves row_leaves = row_leaves_of(leaves, node_start, step_start);
  require(time_of.size() == size_t(row_leaves.node_first.back()) &&
              hazards.size() == time_of.size() && curves.ndim() == 2 &&
              curves.shape(0) == row_leaves.rows,
          "the curves do not fit");
  const LeafSteps steps{time_of.data(), hazards.data(), place_of_time.data()};
  released([&](Progress& progress) {
    mean_curves(row_leaves, steps, survival, curves.shape(1), curves.data(), threads, progress);
  });
}

void pairs_of(In<uint32_t> keys, In<uint32_t> risk_ranks, In<double> weights,
              Out<double> comparable, Out<double> concordant) {
  const size_t n = keys.size();
  require(risk_ranks.size() == n && weights.size() == n && comparable.size() == n &&
              concordant.size() == n,
          "the pairs do not fit");
  const WithoutGil unlocked;
  count_pairs(span_of(keys), risk_ranks.data(), weights.data(), comparable.data(),
              concordant.data());
}

void oob_means(In<int64_t> parent, In<double> by_node, In<int32_t> leaf, In<int64_t> unit,
               In<double> by_row, Out<int64_t> nodes, Out<double> means) {
  require(means.ndim() == 2, "the means have the wrong shape");
  const size_t n = leaf.size(), width = means.shape(1);
  require(by_node.size() == parent.size() * (width + 1) && by_row.size() == n * (width + 1) &&
              unit.size() == n && nodes.size() == n && means.shape(0) == n,
          "the sums do not fit");
  for (size_t i = 0; i < parent.size(); ++i)
    require(parent.data()[i] < int64_t(i), "a parent follows its child");
  require(all_below(leaf, parent.size()), "a leaf is out of range");
  const OobNodeSums sums{width,         span_of(parent), by_node.data(),
                         span_of(leaf), unit.data(),     by_row.data()};
  released(
      [&](Progress& progress) { leave_one_out_means(sums, nodes.data(), means.data(), progress); });
}

}  // namespace

void bind_analysis(nb::module_& module) {
  module.def("add_oob_losses", oob_losses, "trees"_a, "matrix"_a, "masks"_a, "targets"_a,
             "weights"_a, "scale"_a, "brier"_a, "sums"_a.noconvert(), "counts"_a.noconvert(),
             "first"_a.noconvert(), "losses"_a.noconvert(), "threads"_a);
  module.def("find_permuted_leaves", permuted_leaves, "trees"_a, "tree"_a, "matrix"_a, "stride"_a,
             "sets"_a, "leaves"_a.noconvert());
  module.def("find_sides", sides_of, "trees"_a, "tree"_a, "matrix"_a, "splits"_a,
             "sides"_a.noconvert());
  module.def("add_split_evidence", split_evidence, "trees"_a, "values"_a, "leaf_weight"_a,
             "leaf_rows"_a, "leaves"_a, "masks"_a, "targets"_a, "classes"_a, "weights"_a,
             "unseen_weights"_a, "noise"_a, "folds"_a, "sets"_a, "observed"_a.noconvert(),
             "by_chance"_a.noconvert(), "totals"_a.noconvert(), "shares"_a.noconvert(),
             "threads"_a);
  module.def("find_nearest", find_nearest, "cell_of"_a, "rows"_a.noconvert(),
             "shared"_a.noconvert(), "threads"_a);
  module.def("sum_squared_proximities", sum_squared_proximities, "cell_of"_a, "sums"_a.noconvert(),
             "threads"_a);
  module.def("sort_targets_by_leaf", leaf_targets, "leaves"_a, "node_start"_a, "node_first"_a,
             "bags"_a, "first_member"_a, "order"_a, "rank_of_row"_a, "weights"_a.none(),
             "ranks"_a.noconvert(), "shares"_a.noconvert(), "threads"_a);
  module.def("find_quantiles", quantiles_of, "leaves"_a, "node_start"_a, "node_first"_a, "ranks"_a,
             "shares"_a, "levels"_a, "quantiles"_a.noconvert(), "threads"_a);
  module.def("find_steps", steps_of, "leaves"_a, "node_start"_a, "bags"_a, "first_member"_a,
             "latest_first"_a, "keys"_a, "weights"_a.none(), "step_count"_a.noconvert(),
             "threads"_a);
  module.def("mean_curves", curves_of, "leaves"_a, "node_start"_a, "step_start"_a, "time_of"_a,
             "hazards"_a, "place_of_time"_a, "survival"_a, "curves"_a.noconvert(), "threads"_a);
  module.def("count_pairs", pairs_of, "keys"_a, "risk_ranks"_a, "weights"_a,
             "comparable"_a.noconvert(), "concordant"_a.noconvert());
  module.def("leave_one_out_means", oob_means, "parent"_a, "by_node"_a, "leaf"_a, "unit"_a,
             "by_row"_a, "nodes"_a.noconvert(), "means"_a.noconvert());
}

}  // namespace bagwood
