// The search for small nodes: eight columns are sorted at once (lane_keys.hpp), and one pass scores
// all their cuts (lane_scores.hpp), with no branch that depends on the data.
#pragma once

#include "split/lane_scores.hpp"
#include "split/scan.hpp"

namespace bagwood {

class Lanes {
 public:
  // Queues columns that were drawn one after another, and says whether each varies in the node.
  void add(BestSplit& best, std::span<const uint32_t> columns, uint32_t draw, uint8_t* varies) {
    const NodeStats& node = best.node;
    for (size_t k = 0; k < columns.size(); ++k) {
      varies[k] = lanes_.add(node.columns, {node.rows, node.n}, columns[k], draw + k);
      if (lanes_.full()) search(best);
    }
  }

  // Searches the columns that are still queued.
  void flush(BestSplit& best) {
    if (!lanes_.empty()) search(best);
  }

  // If the best split was found here.
  const LaneKeys::Order& order() const { return lanes_.order(); }

 private:
  void search(BestSplit& best) {
    const std::span candidates = lanes_.candidates();
    lanes_.sort(best.node.columns, {best.node.rows, best.node.n});
    const auto keys = lanes_.keys();
    if (!best.plan.fast_sums && best.plan.by_amounts) {
      if (const auto cut = scanner_.amounts.search_lanes(best, keys, candidates))
        lanes_.keep_order(cut->lane, cut->left_rows);
    } else if (!best.plan.fast_sums) {
      for (uint32_t lane = 0; lane < candidates.size(); ++lane) scan(best, lane);
    } else if (const auto [score, lane, left_rows] = score_lanes(best, lanes_);
               score >= 0 &&
               best.offer_score(candidates[lane], keys[left_rows][lane] >> 8, score)) {
      lanes_.keep_order(lane, left_rows);
    }
    lanes_.clear();
  }

  void scan(BestSplit& best, uint32_t lane) {
    const size_t n = best.node.n;
    const Candidate& candidate = lanes_.candidates()[lane];
    const auto keys = lanes_.keys();
    Item items[LaneKeys::kMaxRows];
    for (size_t i = 0; i < n; ++i)
      items[i] = {uint32_t(keys[i][lane] >> 8), uint32_t(keys[i][lane] & 255) / 2};
    scanner_.scan_all(best, candidate, {items, n});
    if (best.split.precedence() != candidate.precedence()) return;
    const auto goes_left = [cut = best.split.cut](Item item) { return item.key < cut; };
    lanes_.keep_order(lane, std::count_if(items, items + n, goes_left));
  }

  LaneKeys lanes_;
  Scanner scanner_;
};

}  // namespace bagwood
