// Adds up many small trees, as boosting leaves them, for a batch of rows.
//
// A walk waits for one load after another. Here every split is instead put to every row, a vector
// of rows at a time, with no branch. Each row is one byte: the number of the first leaf, counted
// from the left, that it may still end in. Splits come parents first, and a row is at a split if
// its byte is that split's first leaf. If it goes right, it takes the right child's first leaf.
//
// The rows' values are bytes too. A *plane* has a byte for each row: its rank among up to 255 of a
// column's thresholds. A category's split has a set of levels, which is looked up in 16 bytes for
// every 128 levels, and the answers become a plane.
#pragma once

#include <vector>

#ifdef __aarch64__
#include <arm_neon.h>
#endif

#include "base/simd.hpp"
#include "predict/row_block.hpp"

namespace bagwood {

#ifdef __AVX2__
using RowBytes = int8_t __attribute__((vector_size(32)));

// Each row's entry in a table of 16 bytes, or 0 if its place is negative.
inline RowBytes look_up(const int8_t* table, RowBytes places) {
  return (RowBytes)_mm256_shuffle_epi8((__m256i)load_twice(table), (__m256i)places);
}

// `a` for the rows that are in one mask but not the other, and `b` for the rest.
inline RowBytes where_only(RowBytes one, RowBytes other, RowBytes a, RowBytes b) {
  const __m256i mask = _mm256_andnot_si256((__m256i)other, (__m256i)one);
  return (RowBytes)_mm256_blendv_epi8((__m256i)b, (__m256i)a, mask);
}
#else
using RowBytes = int8_t __attribute__((vector_size(16)));

inline RowBytes look_up(const int8_t* table, RowBytes places) {
#ifdef __aarch64__
  return (RowBytes)vqtbl1q_s8(vld1q_s8(table), (uint8x16_t)places);
#else
  RowBytes found;
  for (size_t i = 0; i < sizeof found; ++i) found[i] = table[places[i] & 15];
  return found & (places >= 0);
#endif
}

inline RowBytes where_only(RowBytes one, RowBytes other, RowBytes a, RowBytes b) {
  return b ^ ((a ^ b) & one & ~other);
}
#endif

class SmallTrees {
 public:
  static constexpr size_t kVectors = 8, kRows = kVectors * sizeof(RowBytes);

  // Whether a tree's leaves fit in a byte, and it has few enough levels to look up.
  static bool suits(const Trees& trees, size_t tree) {
    const std::span nodes(trees.root(tree), trees.node_start[tree + 1] - trees.node_start[tree]);
    if (nodes.size() >= 2 * kMostLeaves) return false;
    size_t pages = 0;
    for (const Node& node : nodes)
      if (!node.is_leaf()) pages += level_pages(trees.n_levels[node.column()]);
    return pages <= kMostLeaves;
  }

  // Every tree must suit.
  explicit SmallTrees(const Trees& trees) : trees_(trees) {
    lay_out_planes();
    for (size_t tree = 0; tree < trees.size(); ++tree) {
      starts_.push_back({splits_.size(), sets_.size(), leaves_.size()});
      add_subtree(tree, trees.root(tree));
    }
    starts_.push_back({splits_.size(), sets_.size(), leaves_.size()});
  }

  const Trees& trees() const { return trees_; }

  // What one thread needs for a block.
  struct Scratch {
    RowBlock rows;
    Buffer<int8_t> planes = {};
  };

  // Adds to the sums of at most kRows rows, in order of trees, exactly as a walk would.
  void add_values(size_t first, size_t count, const double* weights, double* sums,
                  Scratch& scratch) const {
    int8_t* planes = scratch.planes.resize((n_planes_ + kMostLeaves + 1) * kRows);
    planes += -reinterpret_cast<uintptr_t>(planes) % kRows;  // so that no vector spans cache lines
    scratch.rows.load(first, count);
    for (const Column& column : columns_) {
      double values[kRows] = {};
      const double* cells = scratch.rows.row(0) + column.index;
      for (size_t i = 0; i < count; ++i) values[i] = cells[i * scratch.rows.row_step()];
      (column.n_levels ? write_levels : write_ranks)(column, values, planes + column.plane * kRows);
    }
    const auto weight = [=](size_t tree) { return weights ? weights[tree] : 1; };
    uint8_t ends[kTogether][kRows];
    size_t tree = 0;
    for (; trees_.scalar && tree + kTogether <= trees_.size(); tree += kTogether) {
      double values[kTogether][kMostLeaves];
      for (size_t k = 0; k < kTogether; ++k) {
        find_leaves(tree + k, planes, ends[k]);
        const size_t begin = starts_[tree + k].leaf, end = starts_[tree + k + 1].leaf;
        const double factor = weight(tree + k);
        for (size_t leaf = begin; leaf < end; ++leaf)
          values[k][leaf - begin] = factor * leaves_[leaf];
      }
      for (size_t i = 0; i < count; ++i) {
        double sum = sums[i];
        for (size_t k = 0; k < kTogether; ++k) sum += values[k][ends[k][i]];
        sums[i] = sum;
      }
    }
    for (const Trees local = trees_; tree < local.size(); ++tree) {
      find_leaves(tree, planes, ends[0]);
      const double *leaves = &leaves_[starts_[tree].leaf], factor = weight(tree);
      for (size_t i = 0; i < count; ++i)
        local.add_value(tree, {leaves[ends[0][i]], 0, 0}, factor, sums + i * local.width);
    }
  }

 private:
  static constexpr size_t kMostLeaves = 256;
  static constexpr size_t kTogether = 8;  // trees whose leaves are added in one pass over the rows
  static constexpr size_t kPageThresholds = 255, kPageLevels = 128, kPageBytes = kPageLevels / 8;
  static constexpr uint32_t kMissingCode = 0, kUnseenCode = 1, kFirstLevelCode = 2;

  // A number has two planes for each page of thresholds: with missing values left, and right.
  // A category has a plane of its codes' bits within a byte, then one of bytes for each page.
  struct Column {
    uint32_t index, n_levels, plane;
    std::vector<double> thresholds;
  };
  // A byte four times over, which takes a mere load to fill a vector.
  struct Repeated {
    int32_t word;

    Repeated(uint8_t byte = 0) : word(byte * 0x01010101u) {}
    RowBytes fill() const {
      using Words = int32_t __attribute__((vector_size(sizeof(RowBytes))));
      return RowBytes(Words{} + word);
    }
  };
  struct Split {
    uint32_t plane;
    Repeated limit;  // a lesser byte goes left
    Repeated first_leaf, right_leaf;
  };
  struct LevelSet {
    uint32_t plane, pages;
    size_t start;  // in bits_, where a level's bit is set if it goes right
  };
  struct Starts {
    size_t split, set, leaf;
  };

  static size_t level_pages(size_t n_levels) {
    return n_levels ? (kFirstLevelCode + n_levels + kPageLevels - 1) / kPageLevels : 0;
  }

  // Nothing is at or above NaN, which could not be sorted.
  static double threshold_of(const Node& node) {
    return std::isnan(node.threshold) ? kUnseen : node.threshold;
  }

  void lay_out_planes() {
    std::vector<std::vector<double>> thresholds(trees_.n_levels.size());
    for (const Node& node : trees_.nodes)
      if (!node.is_leaf()) thresholds[node.column()].push_back(threshold_of(node));
    uint32_t level = 0;
    for (uint32_t j = 0; j < thresholds.size(); level += trees_.n_levels[j++]) {
      first_level_.push_back(level);
      place_of_.push_back(columns_.size());
      auto& sorted = thresholds[j];
      if (sorted.empty()) continue;
      std::sort(sorted.begin(), sorted.end());
      const auto end = std::unique(sorted.begin(), sorted.end());
      columns_.push_back({j, trees_.n_levels[j], n_planes_, {sorted.begin(), end}});
      const size_t pages = (end - sorted.begin() + kPageThresholds - 1) / kPageThresholds;
      n_planes_ += trees_.n_levels[j] ? 1 + level_pages(trees_.n_levels[j]) : 2 * pages;
    }
  }

  void add_subtree(size_t tree, const Node* node) {
    if (node->is_leaf()) return leaves_.push_back(node->threshold);
    const auto next_leaf = [&] { return uint8_t(leaves_.size() - starts_[tree].leaf); };
    const Column& column = columns_[place_of_[node->column()]];
    const size_t place = splits_.size();
    splits_.push_back(column.n_levels ? level_split(tree, *node, column) : cut(*node, column));
    splits_[place].first_leaf = next_leaf();
    add_subtree(tree, node + node->left);
    splits_[place].right_leaf = next_leaf();
    add_subtree(tree, node + node->left + 1);
  }

  static Split cut(const Node& node, const Column& column) {
    const auto& sorted = column.thresholds;
    const size_t rank = std::ranges::lower_bound(sorted, threshold_of(node)) - sorted.begin();
    const bool missing_right = node.test & Node::kMissingRight;
    const uint32_t plane = column.plane + rank / kPageThresholds * 2 + missing_right;
    return {plane, uint8_t(rank % kPageThresholds + 1 + INT8_MIN), 0, 0};
  }

  // A tree's sets write their answers after all the columns' planes: -1 for left, and 0 for right.
  Split level_split(size_t tree, const Node& node, const Column& column) {
    const uint32_t plane = n_planes_ + sets_.size() - starts_[tree].set;
    const uint32_t pages = level_pages(column.n_levels);
    const size_t start = bits_.size();
    sets_.push_back({column.plane, pages, start});
    bits_.resize(start + pages * kPageBytes);
    const auto send = [&](size_t code, double x) {
      bits_[start + code / 8] |= goes_right<true>(node, x) << code % 8;
    };
    send(kMissingCode, NAN);
    send(kUnseenCode, kUnseen);
    const int32_t* order =
        trees_.level_order + tree * trees_.total_levels + first_level_[column.index];
    for (size_t level = 0; level < column.n_levels; ++level)
      send(kFirstLevelCode + level, order[level] < 0 ? kUnseen : order[level]);
    return {plane, 0, 0, 0};
  }

  static void write_ranks(const Column& column, const double* values, int8_t* planes) {
    // All rows take each step of the binary search together, so that their loads overlap.
    const double* sorted = column.thresholds.data();
    int32_t ranks[kRows] = {};
    for (size_t left = column.thresholds.size(); left > 0; left /= 2) {
      const int32_t step = left - left / 2;
      for (size_t i = 0; i < kRows; ++i)
        ranks[i] += -int32_t(sorted[ranks[i] + step - 1] <= values[i]) & step;
    }
    int8_t missing[kRows];
    for (size_t i = 0; i < kRows; ++i) missing[i] = -(values[i] != values[i]);
    for (int32_t first = 0; size_t(first) < column.thresholds.size(); first += kPageThresholds) {
      for (size_t i = 0; i < kRows; ++i) {
        const int8_t rank = std::clamp<int32_t>(ranks[i] - first, 0, kPageThresholds) + INT8_MIN;
        planes[i] = rank;
        planes[kRows + i] = rank ^ missing[i];  // the least rank becomes the greatest
      }
      planes += 2 * kRows;
    }
  }

  static void write_levels(const Column& column, const double* values, int8_t* planes) {
    std::fill_n(planes + kRows, level_pages(column.n_levels) * kRows, -1);
    for (size_t i = 0; i < kRows; ++i) {
      const double x = values[i];
      const uint32_t code = x < kUnseen ? kFirstLevelCode + uint32_t(x)
                            : x == x    ? kUnseenCode
                                        : kMissingCode;
      planes[i] = 1 << code % 8;
      planes[(1 + code / kPageLevels) * kRows + i] = code % kPageLevels / 8;
    }
  }

  void answer(const LevelSet& set, const int8_t* planes, int8_t* answers) const {
    const int8_t* bits = planes + set.plane * kRows;
    RowBytes bytes[kVectors] = {};
    for (size_t page = 0; page < set.pages; ++page)
      for (size_t v = 0; v < kVectors; ++v)
        bytes[v] |= look_up(&bits_[set.start + page * kPageBytes],
                            load<RowBytes>(bits + (1 + page) * kRows + v * sizeof(RowBytes)));
    for (size_t v = 0, i = 0; v < kVectors; ++v, i += sizeof(RowBytes))
      store(answers + i, (bytes[v] & load<RowBytes>(bits + i)) == 0);
  }

  void find_leaves(size_t tree, int8_t* planes, uint8_t* ends) const {
    const Starts begin = starts_[tree], end = starts_[tree + 1];
    for (size_t k = begin.set; k < end.set; ++k)
      answer(sets_[k], planes, planes + (n_planes_ + k - begin.set) * kRows);
    RowBytes leaves[kVectors] = {};
    for (const Split& split : std::span(splits_).subspan(begin.split, end.split - begin.split)) {
      const int8_t* bytes = planes + split.plane * kRows;
      const RowBytes limit = split.limit.fill(), first = split.first_leaf.fill();
      const RowBytes right = split.right_leaf.fill();
#pragma GCC unroll 8
      for (size_t v = 0; v < kVectors; ++v) {
        const RowBytes left = limit > load<RowBytes>(bytes + v * sizeof(RowBytes));
        leaves[v] = where_only(leaves[v] == first, left, right, leaves[v]);
      }
    }
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) store(ends + v * sizeof(RowBytes), leaves[v]);
  }

  const Trees trees_;
  std::vector<Column> columns_;                   // those that some split tests
  std::vector<uint32_t> place_of_, first_level_;  // by column: in columns_, and in a level order
  uint32_t n_planes_ = 0;
  std::vector<Starts> starts_;  // by tree, and the end
  std::vector<Split> splits_;
  std::vector<LevelSet> sets_;
  std::vector<int8_t> bits_;
  std::vector<double> leaves_;  // what Node::threshold holds for each, from left to right
};

}  // namespace bagwood
