#include "split/scan.hpp"

namespace bagwood {

void Scanner::scan_all(BestSplit& best, const Candidate& candidate, std::span<const Item> items) {
  const NodeStats& node = best.node;
  const auto from_empty = [&](auto left, auto right) {
    left.clear(node);
    right.clear(node);
    scan(best, candidate, items, std::move(left), std::move(right), 0);
  };
  switch (node.form) {
    case Form::moments:
      return with_sides<MomentSide>(node, from_empty);
    case Form::gini:
      return with_sides<ClassSide<Form::gini>>(node, from_empty);
    case Form::entropy:
      return with_sides<ClassSide<Form::entropy>>(node, from_empty);
    case Form::vectors:
      return with_sides<VectorSide<Form::vectors>>(node, from_empty);
    case Form::poisson:
      return with_sides<VectorSide<Form::poisson>>(node, from_empty);
    case Form::medians:
      return with_sides<MedianSide>(node, from_empty);
  }
}

}  // namespace bagwood
