// Bindings of grow/, and of what it is given: the table, the bags and the settings.

#include "grow/random_trees.hpp"
#include "grow/router.hpp"
#include "python/grower.hpp"

namespace bagwood {
namespace {

void make_table(Table* self, const Held<Matrix>& matrix, std::vector<uint32_t> n_levels,
                bool for_random_cuts, size_t threads) {
  require(matrix.rows > 0 && matrix.columns > 0 && n_levels.size() == matrix.columns,
          "X is empty, or differs from its levels");
  require(!for_random_cuts || matrix.sparse() || matrix.row_major(), "X is not stored by rows");
  released([&](Progress& progress) {
    new (self) Table(matrix, std::move(n_levels), for_random_cuts, threads, progress);
  });
}

void make_bags(Held<Bags>* self, uint64_t seed, size_t n_rows, bool replace, In<uint32_t> units,
               In<uint32_t> stratum_sizes, In<uint32_t> stratum_draws, In<uint32_t> unit_of_row,
               In<double> unit_weights, bool holds_out) {
  const auto sizes = span_of(stratum_sizes), draws = span_of(stratum_draws);
  require(std::accumulate(sizes.begin(), sizes.end(), size_t{0}) == units.size() &&
              std::ranges::count(sizes, 0) == 0 && sizes.size() == draws.size() &&
              (unit_of_row.size() == 0 || unit_of_row.size() == n_rows) &&
              (unit_weights.size() == 0 || (replace && unit_weights.size() == units.size())) &&
              all_below(units, n_rows) && all_below(unit_of_row, n_rows),
          "the bags' arrays do not agree");
  hold(self,
       {seed, n_rows, replace, span_of(units), sizes, draws, span_of(unit_of_row),
        span_of(unit_weights), holds_out},
       units, stratum_sizes, stratum_draws, unit_of_row, unit_weights);
}

void draw_counts(const Held<Bags>& bags, size_t member, Out<uint32_t> out) {
  require(out.size() == bags.n_rows, "the counts have the wrong size");
  std::vector<uint32_t> counts;
  bags.draw(member, counts);
  std::ranges::copy(counts, out.data());
}

void draw_masks(const Held<Bags>& bags, size_t first, Out<uint8_t> out, size_t threads) {
  require(out.ndim() == 2 && out.shape(1) == bags.mask_size(), "the masks have the wrong shape");
  std::vector<std::vector<uint32_t>> counts(threads);
  released([&](Progress& progress) {
    parallel_for(out.shape(0), threads, progress, [&](size_t k, size_t worker) {
      bags.left_out(first + k, counts[worker], out.data() + k * bags.mask_size());
    });
  });
}

void count_draws(In<double> weights, In<double> chances, Out<int64_t> counts, size_t threads,
                 Team* team) {
  require(weights.size() > 0 && weights.size() == counts.size(), "the counts have the wrong size");
  const auto work = [&](Progress& progress) {
    std::vector<double> ends(weights.size());
    std::partial_sum(weights.data(), weights.data() + weights.size(), ends.begin());
    const WeightedDraws by_weight(std::move(ends));
    Buffer<uint32_t> drawn;
    parallel_ranges(chances.size(), tuning::kThreadedDraws, threads, progress,
                    [&, rows = drawn.resize(chances.size()), chance = chances.data()](
                        size_t begin, size_t end, size_t) {
                      for (size_t k = begin; k < end; ++k) rows[k] = by_weight.find(chance[k]);
                    });
    for (uint32_t row : drawn) ++counts.data()[row];
  };
  released(work, nb::none(), team);
}

nb::dict grow_trees(const Table& table, In<double> y, size_t width, Optional<double> weights,
                    Settings settings, uint64_t seed, size_t first, size_t count,
                    const Held<Bags>* bags, Optional<uint32_t> columns, size_t threads,
                    nb::handle report, std::optional<nb::dict> searches, Team* team) {
  const Matrix& matrix = table.matrix;
  require(y.ndim() == 2 && y.shape(0) == matrix.rows && (!bags || bags->n_rows == matrix.rows),
          "X, y and the bags differ in their rows");
  complete(settings, table);
  require(settings.method != Method::sparse && settings.method != Method::random_cuts &&
              settings.method != Method::two_rows,
          "only scan, lanes and histogram can be forced");
  settings.column_subsets = columns.has_value();
  SearchCounts counts;
  if (searches) settings.searches = &counts;
  const Targets targets{y.data(), y.shape(1), width, data_of(weights, matrix.rows)};
  const TreeRange range{seed, first, count, bags,
                        columns ? span_of(*columns) : std::span<const uint32_t>()};
  TreeArrays grown = released(
      [&](Progress& progress) { return grow(table, targets, settings, range, threads, progress); },
      report, team);
  for (const auto& [method, columns_searched] : counts.by_method)
    (*searches)[nb::cast(method)] = columns_searched;
  return to_dict(std::move(grown));
}

// By column that one tree ranks out of fold: each row's place in the tree's order of levels, or -1
// where the row is outside the bag or its value is missing.
nb::dict out_of_fold_places(const Table& table, In<double> y, size_t width,
                            Optional<double> weights, Settings settings, uint64_t seed,
                            size_t member, const Held<Bags>* bags) {
  const size_t n = table.matrix.rows;
  require(y.ndim() == 2 && y.shape(0) == n && (!bags || bags->n_rows == n),
          "X, y and the bags differ in their rows");
  complete(settings, table);
  const Targets targets{y.data(), y.shape(1), width, data_of(weights, n)};
  Sample sample(table, targets, settings);
  std::vector<uint32_t> counts;
  TreeRange{seed, member, 1, bags, {}}.fill(sample, 0, counts);
  const Rows rows = sample.rows(0, 0, sample.size());
  nb::dict by_column;
  for (uint32_t j : sample.out_of_fold) {
    const Column& column = sample.columns[j];
    Buffer<int32_t> places;
    std::fill_n(places.resize(n), n, -1);
    for (uint32_t row : std::span(rows.numbers, rows.size))
      places[row] = column.rank(row) - column.has_missing;
    by_column[nb::int_(j)] = to_numpy(places);
  }
  return by_column;
}

void route(const Table& table, const Held<Trees>& trees, Out<double> out, size_t threads,
           Team* team) {
  require(trees.size() == 1 && out.size() == table.matrix.rows &&
              std::ranges::equal(trees.n_levels, table.n_levels),
          "the tree is not of this table");
  released([&](Progress& progress) { route_rows(table, trees, out.data(), threads, progress); },
           nb::none(), team);
}

void make_subsamples(Subsamples* self, uint64_t seed, uint32_t n_rows, uint32_t size, bool replace,
                     In<double> weights) {
  const auto by_row = span_of(weights);
  require(by_row.empty() || by_row.size() == n_rows, "the weights have the wrong size");
  const size_t n_present = n_rows - std::ranges::count(by_row, 0.0);
  require(size > 0 && n_present >= (replace ? 1 : size), "there are too few rows to draw");
  new (self) Subsamples(seed, n_rows, size, replace, by_row);
}

void draw_rows(const Subsamples& bags, size_t member, Out<uint32_t> out) {
  require(out.size() == bags.size, "the rows have the wrong size");
  std::vector<uint32_t> rows;
  std::vector<bool> taken(bags.n_rows);
  bags.draw(member, true, rows, taken);
  std::ranges::copy(rows, out.data());
}

nb::dict grow_at_random(const Held<Matrix>& matrix, const Held<Matrix>* transposed,
                        In<uint32_t> n_levels, const Subsamples& bags, const Settings& settings,
                        bool weighs_nodes, size_t first, size_t count, Optional<uint8_t> allowed,
                        size_t threads, nb::handle report) {
  require(matrix.rows == bags.n_rows && matrix.columns == n_levels.size() && threads > 0,
          "X differs from its bags or its levels");
  require(!transposed ||
              (transposed->sparse() && transposed->rows == matrix.columns && bags.takes_all()),
          "the transpose does not suit X and its bags");
  const RandomTrees job{matrix, transposed, span_of(n_levels),
                        bags,   settings,   weighs_nodes && !bags.weights.empty(),
                        first,  count,      data_of(allowed, count * matrix.columns)};
  return to_dict(released(
      [&](Progress& progress) { return grow_random_trees(job, threads, progress); }, report));
}

}  // namespace

void bind_growing(nb::module_& module) {
  nb::enum_<Criterion> criteria(module, "Criterion");
  for (uint32_t k = 0; k < kObjectiveTraits.size(); ++k)
    criteria.value(kObjectiveTraits[k].name, Criterion{k});
  nb::enum_<Method>(module, "Method")
      .value("fastest", Method::fastest)
      .value("scan", Method::scan)
      .value("lanes", Method::lanes)
      .value("histogram", Method::histogram)
      .value("sparse", Method::sparse)
      .value("random_cuts", Method::random_cuts)
      .value("two_rows", Method::two_rows);
  nb::class_<Settings>(module, "Settings")
      .def(nb::init<Criterion, uint32_t, uint32_t, uint32_t, uint32_t, uint32_t, double, double,
                    double, bool, bool, bool, std::vector<int8_t>, Method, std::vector<double>>(),
           nb::kw_only(), "criterion"_a, "max_features"_a, "max_depth"_a, "max_leaves"_a,
           "min_split_rows"_a, "min_leaf_rows"_a, "min_split_weight"_a, "min_leaf_share"_a,
           "min_impurity_decrease"_a, "random_cuts"_a, "shuffle_levels"_a, "balance_classes"_a,
           "monotonic"_a, "method"_a, "parameters"_a = nb::tuple());
  nb::class_<Team>(module, "Team").def(nb::init<>()).def("end", &Team::end);
  nb::class_<Table>(module, "Table")
      .def("__init__", make_table, "matrix"_a, "n_levels"_a, "for_random_cuts"_a, "threads"_a,
           nb::keep_alive<1, 2>())
      .def("route", route, "trees"_a, "out"_a.noconvert(), "threads"_a, "team"_a.none());
  module.attr("FEW_LEVELS") = LevelOrderer::kFewLevels;
  nb::class_<Held<Bags>>(module, "Bags")
      .def("__init__", make_bags, "seed"_a, "n_rows"_a, "replace"_a, "units"_a, "stratum_sizes"_a,
           "stratum_draws"_a, "unit_of_row"_a, "unit_weights"_a, "holds_out"_a)
      .def("counts", draw_counts, "member"_a, "out"_a.noconvert())
      .def("masks", draw_masks, "first"_a, "out"_a.noconvert(), "threads"_a);
  module.def("count_draws", count_draws, "weights"_a, "chances"_a, "counts"_a.noconvert(),
             "threads"_a, "team"_a.none());
  module.def("out_of_fold_places", out_of_fold_places, "table"_a, "y"_a, "width"_a,
             "weights"_a.none(), "settings"_a, "seed"_a, "member"_a, "bags"_a.none());
  module.def("grow", grow_trees, "table"_a, "y"_a, "width"_a, "weights"_a.none(), "settings"_a,
             "seed"_a, "first"_a, "count"_a, "bags"_a.none(), "columns"_a.none(), "threads"_a,
             "progress"_a.none(), "searches"_a = nb::none(), "team"_a = nb::none());
  nb::class_<Subsamples>(module, "Subsamples")
      .def("__init__", make_subsamples, "seed"_a, "n_rows"_a, "size"_a, "replace"_a, "weights"_a)
      .def("rows", draw_rows, "member"_a, "out"_a.noconvert());
  module.def("grow_at_random", grow_at_random, "matrix"_a, "transposed"_a.none(), "n_levels"_a,
             "bags"_a, "settings"_a, "weighs_nodes"_a, "first"_a, "count"_a, "allowed"_a.none(),
             "threads"_a, "progress"_a.none());
}

}  // namespace bagwood
