// What the bindings of passes over fitted trees share.
#pragma once

#include "data/tree_pass.hpp"
#include "python/binding.hpp"

namespace bagwood {

// NumPy hands nodes over as bytes.
template <class Byte>
auto nodes_in(const Array<Byte>& bytes, size_t count) {
  require(bytes.size() == count * sizeof(Node) &&
              reinterpret_cast<uintptr_t>(bytes.data()) % alignof(Node) == 0,
          "the nodes have the wrong size, or are misaligned");
  using Pointer = std::conditional_t<std::is_const_v<Byte>, const Node*, Node*>;
  return reinterpret_cast<Pointer>(bytes.data());
}

template <class T>
T* sized(const Array<T>& array, size_t size) {
  require(array.size() == size, "an array has the wrong size");
  return array.data();
}

inline TreePass pass_over(In<int64_t> node_start, size_t threads) {
  const auto starts = span_of(node_start);
  require(!starts.empty() && starts[0] == 0 && threads > 0, "the trees have no start");
  for (size_t t = 1; t < starts.size(); ++t)
    require((starts[t] - starts[t - 1]) % 2 == 1, "a tree has the wrong number of leaves");
  return {starts, threads};
}

template <class Mark>
void run_released(const TreePass& pass, const Mark* marks,
                  const std::function<void(const ListedTree&)>& body) {
  released([&](Progress& progress) { pass.run(marks, progress, body); });
}

}  // namespace bagwood
