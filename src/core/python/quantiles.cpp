#include "python/binding.hpp"

namespace bagwood {

void bind_quantiles(nb::module_&) {}

}  // namespace bagwood
