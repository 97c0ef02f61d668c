// The search in a sparse table. Cuts are drawn once for a batch of rounds, and each is the list of
// the entries beyond it, on the far side from zero. A node sums only its rows' entries, and the
// larger child takes what the smaller leaves of its parent's sums.
#pragma once

#include "boost/codes.hpp"
#include "boost/cuts.hpp"
#include "data/trees.hpp"

namespace bagwood::boosting {

class SparseCuts {
 public:
  // Under several scores each node has gradients of its own, and none can be subtracted.
  SparseCuts(const Table& table, const Plan& plan, bool subtracts)
      : table_(table), plan_(plan), subtracts_(subtracts), marks_(table.matrix.rows) {}

  void start_batch(Random random) {
    draw_cuts(random);
    signs_.assign(padded(cuts_.size()), 0);
    for (size_t c = 0; c < cuts_.size(); ++c) signs_[c] = cuts_[c].is_right ? sign(c) : -sign(c);
    row_start_.assign(table_.matrix.rows + 1, 0);
    for (const Beyond& cut : cuts_)
      for (Item entry : cut.beyond) ++row_start_[entry.row];
    std::partial_sum(row_start_.begin(), row_start_.end(), row_start_.begin());
    cuts_of_rows_.resize(row_start_.back());
    for (uint32_t c = 0; c < cuts_.size(); ++c)
      for (Item entry : cuts_[c].beyond) cuts_of_rows_[--row_start_[entry.row]] = c;
  }

  void start(const Branch&, Random&) { sums_.resize(2 * plan_.max_leaves); }

  Cut find(std::span<const Branch> branches, uint32_t b, Random& random) {
    const Branch& node = branches[b];
    Sides& sums = sums_[b];
    const uint32_t sibling = b % 2 ? b + 1 : b - 1;
    if (subtracts_ && b && branches[sibling].rows.size() < node.rows.size()) {
      std::swap(sums, sums_[node.parent]);
      add_rows(sums, branches[sibling].rows, -1);
    } else {
      sums.clear(cuts_.size());
      add_rows(sums, node.rows, 1);
    }
    // The cuts are in a random order, so a run of them is a random choice of candidates.
    const size_t run = padded(plan_.max_features), runs = (cuts_.size() + run - 1) / run;
    const Gains gains(plan_, node);
    float gain = 0;
    int c = -1;
    for (size_t k = 0, start = random.below(runs); k < runs && c < 0; ++k) {
      const size_t first = (start + k) % runs * run;
      c = sums.best(gains, first, std::min(first + run, cuts_.size()), Float4{}, signs_.data(),
                    gain);
    }
    if (c < 0) return {};
    const bool has_missing = table_.columns[cuts_[c].column].has_missing;
    return {gain, cuts_[c].column, uint32_t(c), has_missing, cuts_[c].only_missing, sign(c)};
  }

  auto sides(Cut cut) {
    const Beyond& found = cuts_[cut.place];
    const uint32_t mark = ++mark_;
    for (Item entry : found.beyond) marks_[entry.row] = mark;
    return [=, marks = marks_.data(), right = found.is_right](uint32_t row) {
      return (marks[row] == mark) == right;
    };
  }

  void finish(std::span<const Branch> branches, Node* nodes, Buffer<int32_t>&, uint16_t* leaf_of,
              Random&) const {
    for (uint16_t b = 0; b < branches.size(); ++b) {
      if (!branches[b].left) continue;
      const Beyond& cut = cuts_[branches[b].cut.place];
      nodes[b].test |= cut.column << Node::kFlagBits;
      nodes[b].threshold = threshold(cut);
      const uint16_t near = branches[b].left + !cut.is_right, far = branches[b].left + cut.is_right;
      for (uint16_t& leaf : std::span(leaf_of, table_.matrix.rows)) leaf = leaf == b ? near : leaf;
      for (Item entry : cut.beyond)
        if (leaf_of[entry.row] == near) leaf_of[entry.row] = far;
    }
  }

 private:
  static constexpr size_t kCutsPerFeature = 24, kEntriesPerCut = 4, kMostInColumn = 3,
                          kLeastCuts = 4096;

  struct Beyond {
    std::span<const Item> beyond;
    uint32_t column;
    bool is_right, only_missing;  // missing values go left, unless they are cut off alone
  };

  float sign(size_t c) const { return cuts_[c].only_missing ? 0 : plan_.sign(cuts_[c].column); }

  // Fuller columns are likelier to get a cut, and may get several. The first is next to zero.
  void draw_cuts(Random& random) {
    cuts_.clear();
    const auto claim = [&](uint32_t j) {
      const size_t size = table_.entries(j).size();
      return size < plan_.min_leaf_rows ? 0 : std::sqrt(size);
    };
    double claims = 1;
    for (uint32_t j = 0; j < table_.matrix.columns; ++j) claims += claim(j);
    const double per_claim = kCutsPerFeature * plan_.max_features / claims;
    // More cuts in a few full columns would crowd out the rest, unless there is little else.
    const size_t most_in_column = std::max(kMostInColumn, kLeastCuts / table_.matrix.columns);
    for (uint32_t j = 0; j < table_.matrix.columns; ++j) {
      const std::span<const Item> entries = table_.entries(j);
      const size_t count = per_claim * claim(j) + random.uniform(), first = cuts_.size();
      const size_t most = std::min(1 + entries.size() / kEntriesPerCut, most_in_column);
      for (size_t k = 0; k < std::min(count, most); ++k) {
        const Beyond cut = cut_at(j, entries[random.below(entries.size())].key, k == 0);
        const auto same = [&](const Beyond& other) {
          return other.beyond.size() == cut.beyond.size() &&
                 other.beyond.data() == cut.beyond.data();
        };
        if (cut.beyond.size() && std::none_of(cuts_.begin() + first, cuts_.end(), same))
          cuts_.push_back(cut);
      }
    }
    for (size_t k = cuts_.size(); k > 1; --k) std::swap(cuts_[k - 1], cuts_[random.below(k)]);
  }

  // The cut just short of this rank, or else next to zero on its side.
  Beyond cut_at(uint32_t j, uint32_t rank, bool at_zero) const {
    const std::span<const Item> entries = table_.entries(j);
    const uint32_t zero = table_.zero_rank[j];
    const auto from = [&](uint32_t key) {
      return std::ranges::lower_bound(entries, key, {}, &Item::key);
    };
    if (rank >= zero)
      return {{from(at_zero || rank == zero ? zero + 1 : rank), entries.end()}, j, true, false};
    const uint32_t end = at_zero ? zero : rank + 1;
    const bool only_missing = table_.columns[j].has_missing && end == 1;
    return {{entries.begin(), from(end)}, j, only_missing, only_missing};
  }

  double threshold(const Beyond& cut) const {
    if (cut.only_missing) return kUnseen;
    const std::span<const Item> entries = table_.entries(cut.column);
    const auto value = [&](size_t e) {
      return e < entries.size() ? table_.matrix.at(entries[e].row, cut.column) : 0;
    };
    // The neighbour on the side of zero may be zero itself, which is not stored.
    const size_t edge = cut.is_right ? entries.size() - cut.beyond.size() : cut.beyond.size();
    if (cut.is_right) return between(std::fmax(value(edge - 1), 0), value(edge), 0.5);
    return between(value(edge - 1), std::fmin(value(edge), 0), 0.5);
  }

  void add_rows(Sides& sums, std::span<const Drawn> rows, float sign) const {
    for (const Drawn drawn : rows)
      for (size_t e = row_start_[drawn.row]; e < row_start_[drawn.row + 1]; ++e) {
        const uint32_t c = cuts_of_rows_[e];
        sums.gradient[c] += sign * drawn.gradient;
        sums.hessian[c] += sign * drawn.hessian;
        sums.count[c] += sign;
      }
  }

  const Table& table_;
  const Plan plan_;
  const bool subtracts_;
  std::vector<Beyond> cuts_;
  std::vector<float> signs_;  // by cut, for the side beyond it
  std::vector<size_t> row_start_;
  Buffer<uint32_t> cuts_of_rows_;  // for each row, the cuts that it lies beyond
  std::vector<Sides> sums_;        // by node: of the rows beyond each cut
  std::vector<uint32_t> marks_;    // by row
  uint32_t mark_ = 0;
};

}  // namespace bagwood::boosting
