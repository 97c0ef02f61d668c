#include "python/binding.hpp"

namespace bagwood {

void bind_judging(nb::module_&) {}

}  // namespace bagwood
