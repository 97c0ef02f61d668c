// Interventional SHAP values (Lundberg et al. 2020): a column that is not known takes its value
// from a background row, and the values are averaged over those rows.
//
// A row fails a column at a node if some split on that column sends it off the path to the node.
// Mixtures of a row and a background row reach a leaf only if no column fails both. If the
// background row fails a columns and the row b others, each of the a gains (a-1)! b! / (a+b)! of
// the leaf's value, and each of the b loses a! (b-1)! / (a+b)! of it. So the two sets of rows can
// go down the tree separately, and each row carries, as 128 bits, the background rows
// that it can still be mixed with. It stops where none is left.
#pragma once

#include "analysis/shap_blocks.hpp"
#include "analysis/shap_tree.hpp"
#include "base/bits.hpp"

namespace bagwood {

// Some of the background rows of one pass.
using Partners = uint64_t __attribute__((vector_size(16)));
inline constexpr size_t kPartners = 2 * kWord;

inline bool any_of(Partners set) { return set[0] | set[1]; }

template <class Use>
void each_partner(Partners set, Use use) {
  each_bit(set[0], 0, use);
  each_bit(set[1], kWord, use);
}

// One pass of a tree, for a block of rows and some background rows.
class BackgroundPass {
 public:
  using Rows = std::span<const double* const>;

  // Adds weight x the values against each background row to `sums`, by column and row. `gaps`
  // says whether any of the rows has a missing value or an unseen level.
  void run(const ShapTree& pruned, Rows rows, Rows background, bool gaps, double weight,
           double* sums, Progress& progress) {
    make_room(pruned);
    rows_ = rows;
    background_ = background;
    gaps_ = gaps;
    weight_ = weight;
    offset_ = pruned.offset;
    sums_ = sums;
    root_.count = rows.size();
    root_.any = Partners{};
    for (size_t z = 0; z < background.size(); ++z) root_.any[z / kWord] |= uint64_t{1} << z % kWord;
    for (uint16_t i = 0; i < rows.size(); ++i) {
      root_.partners[i] = root_.any;
      root_.rows[i] = {i, 0};
    }
    size_t open = 0, entered = 0;
    for (const ShapSplit& split : pruned.splits) {
      while (open > split.depth()) leave(path_[--open]);
      if (open < split.depth() || !arriving(split).count) continue;
      enter(path_[open++], split);
      if (++entered % 256 == 0) progress.check();
    }
    while (open) leave(path_[--open]);
  }

 private:
  struct Row {
    uint16_t index, fails;  // its place in the block, and how many columns it fails
  };

  // What reaches one child of a split.
  struct Side {
    size_t count;
    Partners any;        // the partners of any of the rows
    Partners follow;     // the background rows that do not fail the split's column
    Partners fail_here;  // those that first fail it at this edge
    Row rows[kExplainedRows];
    Partners partners[kExplainedRows];  // those that fail none of the columns that the row fails
  };

  // The side that a row's own value leads to, plus 2 if it has failed the column further up.
  enum Way : uint8_t {};

  struct Level {
    const ShapSplit* split;
    size_t slot, slots;  // its column's place among the distinct ones of the path, and their number
    Side sides[2];
    Way ways[kExplainedRows];        // by index
    Double2 losses[kExplainedRows];  // by index and side: of each column that the row fails, below
  };

  void make_room(const ShapTree& pruned) {
    if (path_.size() < pruned.levels) path_.resize(pruned.levels);
    if (pruned.columns < most_) return;
    most_ = pruned.columns + 1;
    vectors_ = (most_ + 7) / 8 * 2;
    failed_.assign(kPartners * vectors_, Double4{});
    gains_.assign(kExplainedRows * vectors_, Double4{});
    shares_.assign(most_ * most_, Double2{});
    for (size_t a = 1; a < most_; ++a) {
      double share = 1. / a;
      for (size_t b = 0; a + b < most_; ++b, share *= double(b) / (a + b))
        shares_[b * most_ + a][0] = shares_[a * most_ + b][1] = share;
    }
  }

  Side& arriving(const ShapSplit& split) {
    return split.parent ? path_[split.parent.depth].sides[split.parent.side] : root_;
  }

  void enter(Level& level, const ShapSplit& split) {
    const Level* above = split.parent ? &path_[split.parent.depth] : nullptr;
    const Side& here = arriving(split);
    if (above) mark(here, above->slot, 1);
    level.split = &split;
    level.slots = (above ? above->slots : 0) + !split.earlier;
    level.slot = split.earlier ? path_[split.earlier.depth].slot : level.slots - 1;
    gaps_ ? divide<true>(level, here) : divide<false>(level, here);
    for (const size_t side : {0, 1})
      if (!split.varies(side) && split.value[side] != offset_ && level.sides[side].count)
        add_leaf(level, side, weight_ * (split.value[side] - offset_));
  }

  template <bool gaps>
  void divide(Level& level, const Side& here) {
    const Node node = *level.split->node;
    const Edge edge = level.split->earlier;
    const Partners all = ~Partners{};
    const Partners followed = here.any & (edge ? path_[edge.depth].sides[edge.side].follow : all);
    uint64_t words[2] = {};
    for (const size_t w : {0, 1})
      each_bit(followed[w], 0, [&](size_t z) {
        words[w] |= uint64_t{goes_right<gaps>(node, background_[w * kWord + z][node.column()])}
                    << z;
      });
    const Partners right = {words[0], words[1]}, left = followed & ~right;

    // By way and side. Where a row fails the column, it keeps only partners that do not.
    const Partners kept[4][2] = {{all, right}, {left, all}, {left, right}, {left, right}};
    constexpr uint32_t kFails = std::bit_cast<uint32_t>(Row{0, 1});
    static constexpr uint32_t kAdded[4][2] = {{0, kFails}, {kFails, 0}};
    static constexpr Way kAllLeft[kExplainedRows] = {};
    const Way* before = edge ? path_[edge.depth].ways : kAllLeft;
    const double* const* rows = rows_.data();
    Partners any[2] = {};
    size_t counts[2] = {};
    for (size_t i = 0, count = here.count; i < count; ++i) {
      const size_t index = here.rows[i].index;
      const auto row = load<uint32_t>(&here.rows[i]);
      const Partners partners = here.partners[i];
      const size_t row_side = goes_right<gaps>(node, rows[index][node.column()]);
      const size_t way = row_side + 2 * (before[index] != edge.side);
      level.ways[index] = Way(way);
      level.losses[index] = Double2{};
      for (const size_t k : {0, 1}) {
        const Partners still = partners & kept[way][k];
        level.sides[k].partners[counts[k]] = still;
        store(&level.sides[k].rows[counts[k]], row + kAdded[way][k]);
        counts[k] += any_of(still);
        any[k] |= still;
      }
    }
    for (const size_t k : {0, 1}) {
      Side& side = level.sides[k];
      side.count = counts[k];
      side.any = any[k];
      side.follow = k ? right : left;
      side.fail_here = (k ? left : right) & any[k];
    }
  }

  // Notes, or takes back, that some background rows fail a column.
  void mark(const Side& side, size_t slot, int change) {
    each_partner(side.fail_here, [&](size_t z) {
      failed_[z * vectors_ + slot / 4][slot % 4] = change > 0;
      fails_[z] += change;
    });
  }

  void add_leaf(Level& level, size_t k, double value) {
    const Side& side = level.sides[k];
    mark(side, level.slot, 1);
    for (size_t v = 0, end = (level.slots + 3) / 4; v < end; v += 4) {
      if (end - v <= 2) add_shares<2>(level, k, value, v);
      if (end - v == 3) add_shares<3>(level, k, value, v);
      if (end - v >= 4) add_shares<4>(level, k, value, v);
    }
    mark(side, level.slot, -1);
  }

  // The gains of n vectors of slots, from the first; and the losses.
  template <size_t n>
  void add_shares(Level& level, size_t k, double value, size_t first) {
    const Side& side = level.sides[k];
    const Double4* failed = &failed_[first];
    const size_t stride = vectors_;
    for (size_t i = 0; i < side.count; ++i) {
      const Row row = side.rows[i];
      const Double2* shares = &shares_[row.fails * most_];
      Double4 gains[n] = {};
      double loss = 0;
      each_partner(side.partners[i], [&](size_t z) {
        const Double2& share = shares[fails_[z]];
        for (size_t v = 0; v < n; ++v) gains[v] += share[0] * failed[z * stride + v];
        loss += share[1];
      });
      for (size_t v = 0; v < n; ++v) gains_[row.index * stride + first + v] += value * gains[v];
      level.losses[row.index][k] = value * loss;
    }
  }

  // Credits the split's column with its gains so far, and with the loss where a row first fails it.
  void leave(Level& level) {
    const ShapSplit& split = *level.split;
    const Side& here = arriving(split);
    // The root's losses are of no use above it, and may as well replace its own.
    Level& above = split.parent ? path_[split.parent.depth] : level;
    static constexpr Double2 kFailed[4] = {{0, 1}, {1, 0}};  // by way and side
    double* sums = sums_ + split.column * rows_.size();
    Double4* gains = &gains_[level.slot / 4];
    const size_t stride = vectors_, lane = level.slot % 4, side = split.parent.side;
    for (const Row row : std::span(here.rows, here.count)) {
      const Double2 losses = level.losses[row.index],
                    first_losses = losses * kFailed[level.ways[row.index]];
      sums[row.index] += gains[row.index * stride][lane] - (first_losses[0] + first_losses[1]);
      gains[row.index * stride][lane] = 0;
      above.losses[row.index][side] = losses[0] + losses[1];
    }
    if (split.parent) mark(here, above.slot, -1);
  }

  Rows rows_, background_;
  bool gaps_ = false;
  double weight_ = 0, offset_ = 0, *sums_ = nullptr;
  Side root_{};
  std::vector<Level> path_;
  size_t most_ = 0, vectors_ = 0;   // there is room for fewer than most_ slots, in so many vectors
  std::vector<Double2> shares_;     // by b and a: the share that each of the a gains and b loses
  std::vector<Double4> failed_;     // by background row and slot: 1 if it fails that column
  uint32_t fails_[kPartners] = {};  // by background row: how many it fails
  std::vector<Double4> gains_;      // by row and slot
};

// Explains one output for a block of rows, on one thread.
class BackgroundExplainer {
 public:
  BackgroundExplainer(const TreeSum& model, const Matrix& matrix, const Matrix& background)
      : model_(model),
        background_(background),
        block_(model.trees, matrix),
        others_(model.trees, background),
        pruned_(model) {}

  void explain(size_t first, size_t count, size_t output, double* values, Progress& progress) {
    const size_t columns = model_.columns, width = model_.trees.width;
    const auto rows = load_rows(block_, first, count);
    std::vector<double> sums(columns * count);
    const size_t size = std::clamp<size_t>((1 << 20) / background_.columns, 4, 8 * kPartners);
    for (size_t begin = 0; begin < background_.rows; begin += size) {
      const auto others = load_rows(others_, begin, std::min(size, background_.rows - begin));
      for (size_t tree = 0; tree < model_.trees.size(); ++tree) {
        pruned_.prune(tree, output);
        bool gaps = block_.order_levels(tree, 0, count);
        gaps |= others_.order_levels(tree, 0, others.size());
        for (size_t z = 0; z < others.size(); z += kPartners, progress.check())
          pass_.run(pruned_, rows, {&others[z], std::min(kPartners, others.size() - z)}, gaps,
                    model_.weights[tree] / background_.rows, sums.data(), progress);
      }
    }
    for (size_t i = 0; i < count; ++i)
      for (size_t j = 0; j < columns; ++j)
        values[((first + i) * columns + j) * width + output] = sums[j * count + i];
  }

 private:
  const TreeSum& model_;
  const Matrix& background_;
  RowBlock block_, others_;
  ShapTree pruned_;
  BackgroundPass pass_;
};

// Sets the chosen outputs' entries in `values`, which has the shape (rows, columns, width).
inline void background_shap_values(const TreeSum& model, const Matrix& matrix,
                                   const Matrix& background, std::span<const uint32_t> outputs,
                                   double* values, size_t threads, Progress& progress) {
  explain_blocks(matrix, matrix.columns, outputs, values, threads, progress,
                 [&] { return BackgroundExplainer(model, matrix, background); });
}

}  // namespace bagwood
