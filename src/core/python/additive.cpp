// Bindings of what an additive model adds up in a batch: runs of small trees, and its linear term.

#include "base/tuning.hpp"
#include "predict/effects.hpp"
#include "predict/layers.hpp"
#include "predict/small_trees.hpp"
#include "python/binding.hpp"

namespace bagwood {
namespace {

void find_small_trees(const Held<Trees>& trees, Out<bool> small) {
  require(small.size() == trees.size(), "the flags have the wrong size");
  for (size_t tree = 0; tree < trees.size(); ++tree)
    small.data()[tree] = SmallTrees::suits(trees, tree);
}

void make_small_trees(SmallTrees* self, const Held<Trees>& trees) {
  for (size_t tree = 0; tree < trees.size(); ++tree)
    require(SmallTrees::suits(trees, tree), "a tree is too large");
  const WithoutGil unlocked;
  new (self) SmallTrees(trees);
}

void add_small_trees(const SmallTrees& small, const Held<Matrix>& matrix, Out<double> sums,
                     size_t threads, Optional<double> tree_weights) {
  const Trees& trees = small.trees();
  require_fit(trees, matrix);
  require(sums.size() == matrix.rows * trees.width, "the sums have the wrong size");
  const double* weights = data_of(tree_weights, trees.size());
  threads = std::clamp<size_t>(matrix.rows * trees.size() / tuning::kThreadedSteps, 1, threads);
  std::vector<SmallTrees::Scratch> scratch;
  for (size_t i = 0; i < threads; ++i) scratch.push_back({{trees, matrix}});
  released([&](Progress& progress) {
    parallel_ranges(matrix.rows, SmallTrees::kRows, threads, progress,
                    [&](size_t begin, size_t end, size_t worker) {
                      double* out = sums.data() + begin * trees.width;
                      small.add_values(begin, end - begin, weights, out, scratch[worker]);
                    });
  });
}

void make_linear_term(Held<LinearTerm>* self, In<uint32_t> feature, In<double> low, In<double> high,
                      In<double> fill, In<double> mean, In<double> slopes, In<uint32_t> category,
                      In<uint32_t> n_levels, In<double> level_effects) {
  const auto levels = span_of(n_levels);
  const size_t places = std::accumulate(levels.begin(), levels.end(), levels.size());
  const size_t n = feature.size();
  require(low.size() == n && high.size() == n && fill.size() == n && mean.size() == n &&
              slopes.ndim() == 2 && slopes.shape(0) == n && levels.size() == category.size() &&
              level_effects.size() == places * slopes.shape(1),
          "the linear term's arrays do not agree");
  hold(self,
       {span_of(feature), low.data(), high.data(), fill.data(), mean.data(), slopes.data(),
        span_of(category), n_levels.data(), level_effects.data(), slopes.shape(1)},
       feature, low, high, fill, mean, slopes, category, n_levels, level_effects);
}

void add_effects(const Held<LinearTerm>& term, const Held<Matrix>& matrix, In<int64_t> slots,
                 Out<double> sums, size_t threads) {
  require(sums.ndim() == 3 && sums.shape(0) == matrix.rows && sums.shape(2) == term.width &&
              slots.size() == term.feature.size() + term.category.size(),
          "the effects have the wrong shape");
  const size_t n_slots = sums.shape(1);
  const auto is_column = [&](uint32_t j) { return j < matrix.columns; };
  require(std::ranges::all_of(span_of(slots), [=](int64_t x) { return x < int64_t(n_slots); }) &&
              std::ranges::all_of(term.feature, is_column) &&
              std::ranges::all_of(term.category, is_column),
          "an effect is out of range");
  threads = std::clamp<size_t>(matrix.rows * slots.size() / tuning::kThreadedSteps, 1, threads);
  released([&](Progress& progress) {
    parallel_ranges(matrix.rows, LinearTerm::kRows, threads, progress,
                    [&](size_t begin, size_t end, size_t) {
                      double* out = sums.data() + begin * n_slots * term.width;
                      term.add(matrix.slice_rows(begin, end - begin), slots.data(), n_slots, out);
                    });
  });
}

void run_layers(In<double> inputs, In<double> biases, In<double> middle, In<double> last,
                Out<double> scores, size_t threads) {
  require(last.ndim() == 3 && scores.ndim() == 3, "the layers have the wrong shape");
  const size_t rows = scores.shape(0), bags = last.shape(0), width = last.shape(1);
  const size_t units = last.shape(2), all = bags * units;
  require(units % Layers::kTogether == 0 && units <= Layers::kMostUnits &&
              inputs.size() == rows * all && biases.size() == 2 * all &&
              middle.size() == all * units && scores.size() == rows * bags * width,
          "the layers have the wrong shape");
  const Layers layers{biases.data(), middle.data(), last.data(), bags, units, width};
  threads = std::clamp<size_t>(rows * all / tuning::kThreadedSteps, 1, threads);
  released([&](Progress& progress) {
    parallel_ranges(rows, LinearTerm::kRows, threads, progress, [&](size_t i, size_t end, size_t) {
      for (; i < end; ++i) layers.run(inputs.data() + i * all, scores.data() + i * bags * width);
    });
  });
}

}  // namespace

void bind_additive(nb::module_& module) {
  module.def("find_small_trees", find_small_trees, "trees"_a, "small"_a.noconvert());
  module.def("run_layers", run_layers, "inputs"_a, "biases"_a, "middle"_a, "last"_a,
             "scores"_a.noconvert(), "threads"_a);
  nb::class_<SmallTrees>(module, "SmallTrees")
      .def("__init__", make_small_trees, "trees"_a, nb::keep_alive<1, 2>())
      .def("add_values", add_small_trees, "matrix"_a, "sums"_a.noconvert(), "threads"_a,
           "tree_weights"_a.none());
  nb::class_<Held<LinearTerm>>(module, "LinearTerm")
      .def("__init__", make_linear_term, "feature"_a, "low"_a, "high"_a, "fill"_a, "mean"_a,
           "slopes"_a, "category"_a, "n_levels"_a, "level_effects"_a)
      .def("add", add_effects, "matrix"_a, "slots"_a, "sums"_a.noconvert(), "threads"_a);
}

}  // namespace bagwood
