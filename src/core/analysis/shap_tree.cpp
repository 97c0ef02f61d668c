#include "analysis/shap_tree.hpp"

#include <algorithm>

namespace bagwood {

void ShapTree::find_constants(size_t tree, size_t output) {
  constexpr double kVaries = std::numeric_limits<double>::quiet_NaN();
  const Node* nodes = trees_.root(tree);
  constant_.resize(trees_.node_start[tree + 1] - trees_.node_start[tree]);
  for (size_t i = constant_.size(); i-- > 0;) {
    const Node& node = nodes[i];
    if (!node.is_leaf()) {
      const double* below = &constant_[i + node.left];
      constant_[i] = below[0] == below[1] ? below[0] : kVaries;
    } else if (trees_.scalar) {
      constant_[i] = node.threshold;
    } else if (const auto code = static_cast<int64_t>(node.threshold); code >= 0) {
      constant_[i] = static_cast<size_t>(code) == output;
    } else {
      constant_[i] = trees_.values[(trees_.value_start[tree] - 1 - code) * trees_.width + output];
    }
  }
}

void ShapTree::trace(size_t tree, size_t output) {
  struct Visit {
    size_t fork, columns;
    uint32_t next_side = 0;
  };
  std::vector<Visit> path;
  const Node* root = trees_.root(tree);
  const double* weights = node_weights_ + trees_.node_start[tree];

  const auto enter = [&](const Node* node, Edge parent) {
    if (node->is_leaf() || !std::isnan(constant_[node - root])) return;
    const Edge earlier = last_test_[node->column()];
    double cover = 1;
    if (earlier) {
      const ShapSplit& above = forks[path[earlier.depth].fork];
      cover = above.cover * (earlier.side ? 1 - above.left_share : above.left_share);
    }
    const size_t left = node - root + node->left;
    const double weight = weights[left] + weights[left + 1];
    const double left_share = weight > 0 ? weights[left] / weight : 0.5;
    path.push_back({forks.size(), (parent ? path.back().columns : 0) + !earlier});
    forks.push_back(
        {node, parent, earlier, cover, left_share, {constant_[left], constant_[left + 1]}});
    levels = std::max(levels, path.size());
    columns = std::max(columns, path.back().columns);
  };

  find_constants(tree, output);
  forks.clear();
  levels = columns = 0;
  enter(root, {});
  while (!path.empty()) {
    const ShapSplit& fork = forks[path.back().fork];
    const Edge edge{static_cast<int32_t>(fork.depth()), path.back().next_side++};
    if (edge.side < 2) {
      last_test_[fork.node->column()] = edge;
      enter(fork.node + fork.node->left + edge.side, edge);
    } else {
      last_test_[fork.node->column()] = fork.earlier;
      path.pop_back();
    }
  }
}

}  // namespace bagwood
