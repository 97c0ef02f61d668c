#include "python/binding.hpp"

namespace bagwood {

void bind_explaining(nb::module_&) {}

}  // namespace bagwood
