// Bindings of AdaBoost's weights, and of the models that are fitted in folds: boosters, linear
// models and networks.

#include "boost/booster.hpp"
#include "boost/linear.hpp"
#include "boost/network.hpp"
#include "grow/reweigh.hpp"
#include "python/tree_dict.hpp"

namespace bagwood {
namespace {

using boosting::Booster;
using boosting::Codes;
using boosting::FoldedRows;

void make_folded_rows(FoldedRows* self, In<double> y, In<double> weights, In<uint8_t> fold,
                      size_t width, bool classifies, float power) {
  require(y.size() == weights.size() && y.size() == fold.size(), "the rows' arrays do not agree");
  require(width == 1 || (classifies && width > 1), "a number has one score");
  const auto known = [=](double label) { return 0 <= label && label < std::max<size_t>(width, 2); };
  require(!classifies || std::ranges::all_of(span_of(y), known), "a class is out of range");
  require(power == 0 || (!classifies && 1 <= power && power <= 2), "the power is out of range");
  new (self) FoldedRows({width, classifies, power}, span_of(y), weights.data(), fold.data());
}

void make_codes(Codes* self, const Table& table, size_t threads) {
  require(!table.for_random_cuts, "the table is not ranked");
  released([&](Progress& progress) { new (self) Codes(table, threads, progress); });
}

void make_booster(Booster* self, const Codes& codes, const FoldedRows& data,
                  const nb::ndarray<const double, nb::ndim<3>, nb::device::cpu>& start,
                  uint64_t seed, uint32_t max_leaves, uint32_t max_features, uint32_t min_leaf_rows,
                  float l2, bool random_cuts, float rate, float row_share, float longest_step,
                  In<int8_t> signs) {
  require(
      data.size == codes.rows && start.shape(1) == codes.rows && start.shape(2) == data.loss.width,
      "X, y and the scores differ in their rows");
  require(max_leaves && max_features && min_leaf_rows && l2 > 0 && row_share > 0,
          "a setting is zero");
  require(max_leaves <= Booster::kMostLeaves, "a booster's trees cannot have so many leaves");
  require(longest_step > 0 &&
              (!signs.size() || (signs.size() == codes.values.size() && data.loss.width == 1)),
          "the limits do not suit the table");
  const boosting::Plan plan{max_leaves, max_features, min_leaf_rows,
                            l2,         random_cuts,  rate,
                            row_share,  longest_step, {signs.data(), signs.data() + signs.size()}};
  const WithoutGil unlocked;
  new (self) Booster(codes, data, plan, seed, start.shape(0), start.view());
}

nb::dict boost_bags(Booster& booster, size_t count, Out<double> losses, size_t threads) {
  require(losses.size() == booster.n_bags(), "each bag has one loss");
  return to_dict(released(
      [&](Progress& progress) { return booster.grow(count, losses.data(), threads, progress); }));
}

nb::object out_of_bag_scores(const Booster& booster) {
  Buffer<double> scores = booster.out_of_bag();
  return to_numpy(scores);
}

void fit_linear(In<float> values, In<uint32_t> terms, const FoldedRows& data, double l2,
                In<int8_t> signs, Out<double> coefficients, Out<double> losses, size_t threads) {
  require(values.ndim() == 2 && terms.ndim() == 2 && coefficients.ndim() == 3 &&
              values.shape(0) == data.size && terms.shape(0) == data.size &&
              terms.shape(1) < values.shape(1) && coefficients.shape(0) == losses.size() &&
              coefficients.shape(2) == data.loss.width && l2 > 0,
          "the linear model's arrays do not agree");
  const size_t dense = values.shape(1) - terms.shape(1), n_terms = coefficients.shape(1);
  require(dense <= n_terms && signs.size() <= n_terms && all_below(terms, n_terms),
          "a term is out of range");
  released([&](Progress& progress) {
    const boosting::Design design(values.data(), terms.data(), data.size, values.shape(1), dense,
                                  n_terms);
    parallel_for(losses.size(), threads, progress, [&](size_t bag, size_t) {
      double* of_bag = coefficients.data() + bag * data.loss.width * n_terms;
      losses.data()[bag] =
          boosting::LinearFit(design, data, bag, l2, span_of(signs)).run(of_bag, progress);
    });
  });
}

void fit_networks(In<float> values, In<uint32_t> terms, size_t n_terms, const FoldedRows& data,
                  size_t units, size_t first, size_t end, float penalty, uint64_t seed,
                  Out<float> states, Out<double> losses, size_t threads) {
  const size_t size = 4 * boosting::NetworkFit::size(n_terms, units, data.loss);
  require(values.ndim() == 2 && terms.ndim() == 2 && values.shape(0) == data.size &&
              terms.shape(0) == data.size && values.shape(1) <= n_terms &&
              (n_terms | units) % boosting::kLanes == 0 && all_below(terms, n_terms) &&
              states.size() == losses.size() * size,
          "the networks' arrays do not agree");
  const boosting::NetworkInputs inputs{values.data(), terms.data(), values.shape(1), terms.shape(1),
                                       n_terms};
  released([&](Progress& progress) {
    parallel_for(losses.size(), threads, progress, [&](size_t bag, size_t) {
      boosting::NetworkFit fit(inputs, data, units, states.data() + bag * size);
      const Random random(Random(seed, bag).next(), first);
      losses.data()[bag] = fit.run(bag, first, end, penalty, random, progress);
    });
  });
}

void take_logs(Out<double> values) {
  for (double& value : span_of(values)) value = ln(value);
}

double mark_wrong_rows(Out<double> predicted, In<double> classes, In<double> weights) {
  require(classes.size() == predicted.size() && weights.size() == predicted.size(),
          "the rows' arrays do not agree");
  const WithoutGil unlocked;
  return mark_wrong(span_of(predicted), classes.data(), weights.data());
}

void reweigh_rows(Out<double> weights, In<double> factors, double least_factor) {
  require(factors.size() == weights.size(), "the rows' arrays do not agree");
  const WithoutGil unlocked;
  reweigh(span_of(weights), factors.data(), least_factor);
}

}  // namespace

void bind_boosting(nb::module_& module) {
  nb::class_<FoldedRows>(module, "FoldedRows")
      .def("__init__", make_folded_rows, "y"_a, "weights"_a, "fold"_a, "width"_a, "classifies"_a,
           "power"_a);
  module.def("take_logs", take_logs, "values"_a.noconvert());
  module.def("mark_wrong", mark_wrong_rows, "predicted"_a.noconvert(), "classes"_a, "weights"_a);
  module.def("reweigh", reweigh_rows, "weights"_a.noconvert(), "factors"_a, "least_factor"_a);
  nb::class_<Codes>(module, "Codes")
      .def("__init__", make_codes, "table"_a, "threads"_a, nb::keep_alive<1, 2>());
  nb::class_<Booster>(module, "Booster")
      .def("__init__", make_booster, "codes"_a, "data"_a, "start"_a.noconvert(), "seed"_a,
           "max_leaves"_a, "max_features"_a, "min_leaf_rows"_a, "l2"_a, "random_cuts"_a, "rate"_a,
           "row_share"_a, "longest_step"_a, "signs"_a, nb::keep_alive<1, 2>(),
           nb::keep_alive<1, 3>())
      .def("grow", boost_bags, "count"_a, "losses"_a.noconvert(), "threads"_a)
      .def("out_of_bag", out_of_bag_scores);
  module.def("fit_networks", fit_networks, "values"_a, "terms"_a, "n_terms"_a, "data"_a, "units"_a,
             "first"_a, "end"_a, "penalty"_a, "seed"_a, "states"_a.noconvert(),
             "losses"_a.noconvert(), "threads"_a);
  module.def("fit_linear", fit_linear, "values"_a, "terms"_a, "data"_a, "l2"_a, "signs"_a,
             "coefficients"_a.noconvert(), "losses"_a.noconvert(), "threads"_a);
}

}  // namespace bagwood
