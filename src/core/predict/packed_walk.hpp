// Sends many rows down trees that are packed for them into one 64-bit word a node:
//
//     [ which of the row's keys | the left child | minus the threshold's key (32 bits) ]
//
// Adding the row's key carries into the child exactly when the row goes right. A leaf is its own
// child and ends in zeros, so it never carries.
#pragma once

#include <numeric>

#include "base/bits.hpp"
#include "predict/key_block.hpp"
#include "predict/visit.hpp"

namespace bagwood {

class PackedWalk {
 public:
  // The most rows in a block, or 0 if packing every tree for every block would not pay.
  static size_t block_rows(const Trees& trees, const Matrix& matrix, size_t threads) {
    if (matrix.sparse() || matrix.rows < tuning::kPackedRows * threads) return 0;
    size_t largest = 0, depths = 0;
    for (size_t tree = 0; tree < trees.size(); ++tree) {
      largest = std::max<size_t>(largest, trees.node_start[tree + 1] - trees.node_start[tree]);
      depths += trees.depth[tree];
    }
    const size_t width = KeyBlock::most_width(trees);
    if (depths <= tuning::kShallowDepth * trees.size() ||
        depths < tuning::kStepsPerKey * matrix.columns ||
        std::bit_width(largest) + std::bit_width(width) > 32)
      return 0;
    const size_t packed = trees.nodes.size() / trees.size() + trees.total_levels;
    const size_t rows = std::clamp(packed, (1 << 18) / width, (1 << 22) / width);
    return packed <= tuning::kPackedPerRow * std::min(rows, matrix.rows / threads) ? rows : 0;
  }

  explicit PackedWalk(const Walk& walk) : walk_(walk), block_(walk.trees, walk.matrix) {}

  // Returns false, with nothing visited, if the first rows show that keys are too coarse for these
  // numbers, as they are for the times within one hour.
  bool run(size_t first, size_t count, Progress& progress) {
    block_.load(first, count);
    node_bits_ = 32 - std::bit_width(block_.width());
    for (size_t tree = 0; tree < walk_.trees.size(); ++tree) {
      pack(tree);
      block_.choose_tree(tree);
      for (size_t begin = 0; begin < count; begin += kListed) {
        const size_t size = std::min(kListed, count - begin);
        block_.order_levels(begin, begin + size);
        first_ = first + begin;
        keys_ = block_.row(begin);
        if (!walk_rows(tree, size, tree == 0 && begin == 0 ? size / 2 : SIZE_MAX)) return false;
        progress.check();
      }
    }
    return true;
  }

 private:
  static constexpr size_t kListed = tuning::kListedWalkers, kTogether = tuning::kPackedTogether;

  void pack(size_t tree) {
    root_ = walk_.trees.root(tree);
    tie_ = walk_.trees.node_start[tree + 1] - walk_.trees.node_start[tree];
    const Node* nodes = root_;  // local copies, which writing the words cannot change
    const uint32_t size = tie_, bits = node_bits_, *cell_of = block_.cell_of();
    uint64_t* words = words_.resize(size + 1);
    const auto pack_all = [=](auto key, auto cell) {
      for (size_t i = 0; i < size; ++i) {
        // A node is read as two words, so that the loop is vectorised.
        const auto threshold = std::bit_cast<double>(load<uint64_t>(nodes + i));
        const uint64_t link = load<uint64_t>(&nodes[i].left);
        const uint32_t left = i + link, test = link >> 32, split = -(test & Node::kSplit);
        words[i] = uint64_t{cell(test) << bits | left} << 32 | (-key.of(threshold) & split);
      }
    };
    block_.with_keys([&](auto key) {
      if (block_.plain())
        pack_all(key, [](uint32_t test) { return test >> Node::kFlagBits; });
      else
        pack_all(key, [=](uint32_t test) { return cell_of[test >> 1]; });
    });
    words[size] = uint64_t{size} << 32;
  }

  // Walks the first `size` rows of keys_, in rounds of a few steps, unless too many tie.
  bool walk_rows(size_t tree, size_t size, size_t most_ties) {
    uint32_t rows[kListed];
    const Node* leaves[kListed];
    size_t count = size;
    std::iota(rows, rows + size, 0);
    if (const uint8_t* mask = walk_.mask(tree)) {
      count = 0;
      for (size_t i = first_; i < first_ + size; ++i) {
        rows[count] = i - first_;
        count += mask[i / 8] >> i % 8 & 1;
      }
    }
    std::fill_n(node_of_, size, 0);
    std::copy_n(rows, count, going_);
    // The first round goes a little deeper than a balanced tree of this size, as most rows do.
    size_t steps = std::min<size_t>(walk_.trees.depth[tree], std::bit_width(tie_) + 3);
    for (size_t going = count, ties = 0; going; steps = tuning::kPackedSteps) {
      going = block_.exact() ? round<true>(going, steps) : round<false>(going, steps);
      if (going || block_.exact()) continue;
      going = settle_ties(size);
      if ((ties += going) > most_ties) return false;
    }
    const Node* root = root_;
    for (size_t i = 0; i < count; ++i) leaves[i] = root + node_of_[count == size ? i : rows[i]];
    for (size_t i = 0, first = first_; i < count; ++i) rows[i] += first;
    walk_.visit({tree, {rows, count}, leaves});
    return true;
  }

  // Moves the rows of going_ so many steps, and keeps there those that are not at a leaf yet.
  // Several step together, each in a register, so that their loads overlap.
  template <bool exact>
  [[gnu::noinline]] size_t round(size_t count, size_t steps) {
    const uint64_t* words = words_.data();
    const uint32_t bits = node_bits_;
    uint32_t inner[kListed + kTogether];
    std::fill_n(going_ + count, kTogether, going_[count - 1]);
    for (size_t i = 0; i < count; i += kTogether) {
      const uint32_t* rows = going_ + i;
      size_t nodes[kTogether];
      const uint32_t* volatile keys[kTogether];  // volatile leaves the registers to the nodes
#pragma GCC unroll 16
      for (size_t k = 0; k < kTogether; ++k) {
        nodes[k] = node_of_[rows[k]];
        keys[k] = keys_ + rows[k] * block_.width();
      }
      for (size_t step = steps; step > 0; --step) {
#pragma GCC unroll 16
        for (size_t k = 0; k < kTogether; ++k) {
          const uint64_t word = words[nodes[k]], sum = word + keys[k][word >> (32 + bits)];
          if (!exact && uint32_t(sum) == 0) [[unlikely]] {
            tied_at_[rows[k]] = nodes[k];
            nodes[k] = tie_;
          } else {
            nodes[k] = bit_field(sum, 32, bits);
          }
        }
      }
#pragma GCC unroll 16
      for (size_t k = 0; k < kTogether; ++k) {
        node_of_[rows[k]] = nodes[k];
        inner[i + k] = words[nodes[k]];
      }
    }
    // A loop of its own: loads would wait for stores whose addresses are known so late.
    size_t kept = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) {
      going_[kept] = going_[i];
      kept += inner[i] != 0;
    }
    return kept;
  }

  // Takes one step by the number itself, for each row whose key equalled a threshold's.
  size_t settle_ties(size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size; i += kWord) {
      const auto tied = [&](size_t row) { return node_of_[row] == tie_; };
      each_bit(bits_where(i, std::min(i + kWord, size), tied), i,
               [&](size_t row) { going_[count++] = row; });
    }
    for (uint32_t row : std::span(going_, count)) {
      const Node& node = root_[tied_at_[row]];
      const bool is_level = walk_.trees.n_levels[node.column()];  // whose key is exact
      const bool right =
          is_level | (walk_.matrix.at(first_ + row, node.column()) >= node.threshold);
      node_of_[row] = tied_at_[row] + node.left + right;
    }
    return count;
  }

  const Walk& walk_;
  KeyBlock block_;
  uint32_t node_bits_ = 0;  // of a word, for the left child

  // The tree.
  const Node* root_ = nullptr;
  Buffer<uint64_t> words_;
  uint32_t tie_ = 0;  // an extra leaf, where rows wait for settle_ties()

  // The rows that are on their way, counted from first_.
  size_t first_ = 0;
  const uint32_t* keys_ = nullptr;
  uint32_t node_of_[kListed], tied_at_[kListed], going_[kListed + kTogether];
};

}  // namespace bagwood
