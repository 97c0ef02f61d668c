#include "data/digest.hpp"
#include "python/binding.hpp"

namespace bagwood {
namespace {

void dense_matrix(Held<Matrix>* self, nb::ndarray<nb::ro, nb::ndim<2>, nb::device::cpu> x) {
  const bool single = x.dtype() == nb::dtype<float>();
  require(single || x.dtype() == nb::dtype<double>(), "X must be float32 or float64");
  new (self) Held<Matrix>{{x.shape(0), x.shape(1), x.data(), single, x.stride(0), x.stride(1)}, {}};
  self->arrays.emplace_back(x);
}

template <class Real>
void sparse_matrix(Held<Matrix>* self, In<Real> values, In<int32_t> column_of,
                   In<int64_t> row_start, int32_t columns) {
  const auto starts = span_of(row_start);
  require(
      !starts.empty() && starts[0] == 0 && std::ranges::is_sorted(starts) &&
          size_t(starts.back()) <= std::min(values.size(), column_of.size()) &&
          std::ranges::all_of(span_of(column_of), [=](int32_t j) { return 0 <= j && j < columns; }),
      "sparse X has indices out of range");
  new (self) Held<Matrix>{{starts.size() - 1, size_t(columns)}, {}};
  self->values = self->hold(values).data();
  self->single = sizeof(Real) == 4;
  self->column_of = self->hold(column_of).data();
  self->row_start = self->hold(row_start).data();
}

void digest(const Held<Matrix>& matrix, Array<uint64_t> digests, size_t threads) {
  require(digests.size() == matrix.columns, "the digests have the wrong size");
  released([&](Progress& progress) { add_digests(matrix, digests.data(), threads, progress); });
}

bool has_avx2() {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
         __builtin_cpu_supports("bmi2");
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
      .def("add_digests", digest, "digests"_a.noconvert(), "threads"_a)
      .def("__init__", sparse_matrix<float>, "values"_a.noconvert(), "column_of"_a, "row_start"_a,
           "columns"_a)
      .def("__init__", sparse_matrix<double>, "values"_a, "column_of"_a, "row_start"_a,
           "columns"_a);
  bind_growing(module);
  bind_predicting(module);
  bind_out_of_bag(module);
  bind_quantiles(module);
  bind_explaining(module);
}
