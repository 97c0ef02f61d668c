// The module, and its Matrix.
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "data/coincidences.hpp"
#include "data/digest.hpp"
#include "python/binding.hpp"

namespace bagwood {
namespace {

void dense_matrix(Held<Matrix>* self, nb::ndarray<nb::ro, nb::ndim<2>, nb::device::cpu> x) {
  const bool single = x.dtype() == nb::dtype<float>();
  require(single || x.dtype() == nb::dtype<double>(), "X must be float32 or float64");
  hold(self, {x.shape(0), x.shape(1), x.data(), single, x.stride(0), x.stride(1)}, x);
}

template <class Real>
void sparse_matrix(Held<Matrix>* self, In<Real> values, In<int32_t> column_of,
                   In<int64_t> row_start, int32_t columns) {
  const auto starts = span_of(row_start);
  require(!starts.empty() && starts[0] == 0 && std::ranges::is_sorted(starts) &&
              size_t(starts.back()) <= std::min(values.size(), column_of.size()) && columns >= 0 &&
              all_below(column_of, columns),
          "sparse X has indices out of range");
  hold(self,
       {starts.size() - 1, size_t(columns), values.data(), sizeof(Real) == 4, 0, 0, starts.data(),
        column_of.data()},
       values, column_of, row_start);
}

void digest(const Held<Matrix>& matrix, Out<uint64_t> digests, size_t threads) {
  require(digests.size() == matrix.columns, "the digests have the wrong size");
  released([&](Progress& progress) { add_digests(matrix, digests.data(), threads, progress); });
}

void hash_rows(const Held<Matrix>& matrix, uint32_t seed, Out<uint64_t> hashes) {
  require(hashes.size() == matrix.rows, "the hashes have the wrong size");
  const WithoutGil unlocked;
  const RowHasher hash(matrix, 0, 1, seed);
  for (size_t row = 0; row < matrix.rows; ++row) hashes.data()[row] = hash(row);
}

void equal_rows(const Held<Matrix>& matrix, Out<uint64_t> hashes, Out<int64_t> firsts) {
  require(hashes.size() == matrix.rows && firsts.size() == matrix.rows, "the rows do not fit");
  const WithoutGil unlocked;
  find_equal_rows(matrix, span_of(hashes), firsts.data());
}

// The table helps only if it ranks this very matrix, and not one with more rows or columns.
void coincidences(const Held<Matrix>& matrix, const Table* table, In<int64_t> rows,
                  In<int64_t> repeated, Out<double> chances, Out<int64_t> features) {
  require(rows.size() > 0 && chances.size() == repeated.size() && features.size() == rows.size() &&
              all_below(rows, matrix.rows) && all_below(repeated, rows.size()),
          "the repeated rows are out of range");
  const bool helps = table && !table->for_random_cuts && !table->matrix.sparse() &&
                     table->matrix.rows == matrix.rows && table->matrix.columns == matrix.columns;
  released([&](Progress& progress) {
    const Coincidences found(matrix, helps ? table : nullptr, span_of(rows), span_of(repeated),
                             progress);
    found.estimate(chances.data());
    found.number_features(features.data());
  });
}

bool has_avx2() {
#ifdef __x86_64__
  constexpr unsigned kWanted = bit_AVX2 | bit_BMI | bit_BMI2;
  unsigned a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || !(c & bit_OSXSAVE)) return false;
  __asm__ volatile("xgetbv" : "=a"(a), "=d"(d) : "c"(0));  // the system must save 256-bit registers
  return (a & 6) == 6 && __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & kWanted) == kWanted;
#else
  return false;
#endif
}

}  // namespace

}  // namespace bagwood

// One more macro, so that the module's name is expanded before nanobind pastes it.
#define BAGWOOD_DEFINE(name) NB_MODULE(name, module)

BAGWOOD_DEFINE(BAGWOOD_MODULE) {
  using namespace bagwood;
  nb::set_leak_warnings(false);  // models may outlive the module at exit
  module.def("has_avx2", has_avx2);
  nb::exception<InfiniteValue>(module, "InfiniteValue", PyExc_ValueError);
  nb::class_<Held<Matrix>>(module, "Matrix")
      .def("__init__", dense_matrix, "x"_a.noconvert())
      .def("__init__", sparse_matrix<float>, "values"_a.noconvert(), "column_of"_a, "row_start"_a,
           "columns"_a)
      .def("__init__", sparse_matrix<double>, "values"_a, "column_of"_a, "row_start"_a, "columns"_a)
      .def("add_digests", digest, "digests"_a.noconvert(), "threads"_a)
      .def("hash_rows", hash_rows, "seed"_a, "hashes"_a.noconvert())
      .def("find_equal_rows", equal_rows, "hashes"_a.noconvert(), "firsts"_a.noconvert())
      .def("estimate_coincidences", coincidences, "table"_a.none(), "rows"_a, "repeated"_a,
           "chances"_a.noconvert(), "features"_a.noconvert());
  bind_growing(module);
  bind_boosting(module);
  bind_additive(module);
  bind_levels(module);
  bind_predicting(module);
  bind_analysis(module);
  bind_explaining(module);
  bind_storing(module);
  bind_structure(module);
}
