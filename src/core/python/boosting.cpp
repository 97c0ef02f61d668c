// Bindings of AdaBoost's weights, and of the models that are fitted in folds: boosters, and linear
// models.

#include "grow/boost.hpp"
#include "grow/linear.hpp"
#include "grow/reweigh.hpp"
#include "python/grower.hpp"

namespace bagwood {
namespace {

void make_folded_rows(Held<FoldedRows>* self, In<double> y, In<double> weights, In<uint8_t> fold,
                      size_t width, bool classifies) {
  require(y.size() == weights.size() && y.size() == fold.size(), "the rows' arrays do not agree");
  require(width == 1 || (classifies && width > 1), "a number has one score");
  const auto known = [=](double label) { return 0 <= label && label < std::max<size_t>(width, 2); };
  require(!classifies || std::ranges::all_of(span_of(y), known), "a class is out of range");
  hold(self, {{width, classifies}, span_of(y), weights.data(), fold.data()}, y, weights, fold);
}

nb::dict boost_bags(const Table& table, const Held<FoldedRows>& data, Settings settings,
                    double rate, double row_share, uint64_t seed, size_t first, size_t count,
                    Out<double> scores, Out<double> losses, size_t threads) {
  const size_t n = table.matrix.rows;
  require(data.y.size() == n && scores.size() == losses.size() * n * data.loss.width,
          "X, y and the scores differ in their rows");
  complete(settings, table);
  require(settings.traits.name == Newton::kTraits.name && settings.monotonic.empty(),
          "boosters take Newton steps, with no constraint");
  require(row_share > 0 && threads > 0, "a setting is zero");
  const Rounds rounds{rate, row_share, seed, first, count};
  return to_dict(released([&](Progress& progress) {
    return boost(table, data, settings, rounds, scores.data(), span_of(losses), threads, progress);
  }));
}

void fit_linear(In<double> values, In<uint32_t> terms, const Held<FoldedRows>& data, double l2,
                Out<double> coefficients, Out<double> losses, size_t threads) {
  require(values.ndim() == 2 && terms.ndim() == 2 && coefficients.ndim() == 3 &&
              values.shape(0) == data.y.size() && terms.shape(0) == data.y.size() &&
              terms.shape(1) < values.shape(1) && coefficients.shape(0) == losses.size() &&
              coefficients.shape(1) == data.loss.width && l2 > 0,
          "the linear model's arrays do not agree");
  const Design design{values.data(), terms.data(), values.shape(1),
                      values.shape(1) - terms.shape(1), coefficients.shape(2)};
  require(design.dense <= design.n_terms && all_below(terms, design.n_terms),
          "a term is out of range");
  released([&](Progress& progress) {
    parallel_for(losses.size(), threads, progress, [&](size_t bag, size_t) {
      double* of_bag = coefficients.data() + bag * data.loss.width * design.n_terms;
      losses.data()[bag] = LinearFit(design, data, bag, l2).run(of_bag, progress);
    });
  });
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
  nb::class_<Held<FoldedRows>>(module, "FoldedRows")
      .def("__init__", make_folded_rows, "y"_a, "weights"_a, "fold"_a, "width"_a, "classifies"_a);
  module.def("mark_wrong", mark_wrong_rows, "predicted"_a.noconvert(), "classes"_a, "weights"_a);
  module.def("reweigh", reweigh_rows, "weights"_a.noconvert(), "factors"_a, "least_factor"_a);
  module.def("boost", boost_bags, "table"_a, "data"_a, "settings"_a, "rate"_a, "row_share"_a,
             "seed"_a, "first"_a, "count"_a, "scores"_a.noconvert(), "losses"_a.noconvert(),
             "threads"_a);
  module.def("fit_linear", fit_linear, "values"_a, "terms"_a, "data"_a, "l2"_a,
             "coefficients"_a.noconvert(), "losses"_a.noconvert(), "threads"_a);
}

}  // namespace bagwood
