// What the bindings share. They are the only code that knows of Python, and they check the shape
// of every array. The indices inside the arrays are vouched for by engine/.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <numeric>

#include "base/buffer.hpp"
#include "base/threads.hpp"
#include "data/matrix.hpp"
#include "data/trees.hpp"
#include "python/gil.hpp"

namespace bagwood {

using namespace nb::literals;

template <class T>
using Array = nb::ndarray<T, nb::c_contig, nb::device::cpu>;
template <class T>
using In = const Array<const T>&;
template <class T>
using Out = const Array<T>&;
template <class T>
using Optional = const std::optional<Array<const T>>&;

[[gnu::noinline]] inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

template <class T>
std::span<T> span_of(const Array<T>& array) {
  return {array.data(), array.size()};
}

// Whether all indices lie in [0, end).
template <class T>
bool all_below(const Array<T>& indices, size_t end) {
  return std::ranges::all_of(span_of(indices), [=](T index) { return size_t(index) < end; });
}

// The data of an optional array, which must have this many elements.
template <class T>
T* data_of(const std::optional<Array<T>>& array, size_t size) {
  require(!array || array->size() == size, "an array has the wrong size");
  return array ? array->data() : nullptr;
}

// Hands the memory to NumPy, as bytes where it has no such type.
template <class T>
nb::object to_numpy(Buffer<T>& buffer) {
  using Element = std::conditional_t<std::is_arithmetic_v<T>, T, uint8_t>;
  const size_t size = buffer.size() * (sizeof(T) / sizeof(Element));
  void* data = buffer.release();
  const nb::capsule owner(data, [](void* p) noexcept { std::free(p); });
  return nb::cast(nb::ndarray<nb::numpy, Element>(data, {size}, owner));
}

// A view that keeps alive the arrays it points into.
template <class View>
struct Held : View {
  std::vector<nb::ndarray<nb::ro>> arrays;
};

template <class View, class... Arrays>
void hold(Held<View>* self, const View& view, const Arrays&... arrays) {
  new (self) Held<View>{view, {nb::ndarray<nb::ro>(arrays)...}};
}

// What released() needs. It is made and ended out of line, or every binding would hold a copy.
struct Release {
  [[gnu::noinline]] Release(nb::handle report, Team* kept)
      : progress(kept ? *kept : temporary,
                 [this, report](size_t done) { unlocked.call_back(report, done); }) {}
  [[gnu::noinline]] ~Release() {}

  // This allocates the thread's exception state: see prepare_to_throw.
  const volatile int in_flight = std::uncaught_exceptions();
  const WithoutGil unlocked;
  Team temporary;
  Progress progress;
};

// Runs work(progress) without the GIL, taking it now and then for Ctrl-C and to report progress.
// Its threads end with it, unless they are those of a team that the caller keeps.
template <class Work>
auto released(Work work, nb::handle report = nb::none(), Team* kept = nullptr) {
  Release release(report, kept);
  return work(release.progress);
}

inline void require_fit(const Trees& trees, const Matrix& matrix) {
  require(matrix.columns == trees.n_levels.size(), "X and the trees differ in their columns");
  require(!matrix.sparse() || trees.total_levels == 0, "sparse X cannot hold categories");
}

// Each file's part of the module. They run once, so the compiler need not work hard on them.
[[gnu::cold]] void bind_growing(nb::module_& module);
[[gnu::cold]] void bind_boosting(nb::module_& module);
[[gnu::cold]] void bind_levels(nb::module_& module);
[[gnu::cold]] void bind_predicting(nb::module_& module);
[[gnu::cold]] void bind_analysis(nb::module_& module);
[[gnu::cold]] void bind_explaining(nb::module_& module);
[[gnu::cold]] void bind_storing(nb::module_& module);
[[gnu::cold]] void bind_structure(nb::module_& module);
[[gnu::cold]] void bind_additive(nb::module_& module);

}  // namespace bagwood
