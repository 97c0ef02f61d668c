// Path-dependent SHAP values, estimated from the branches that matter most to each row.
//
// The integral is that of shap.hpp, but each row walks alone, and plays Russian roulette at every
// branch off its own path. A branch's stake is about how much it is likely to move a value. If that
// is under the row's cutoff, the branch is entered only with chance stake / cutoff, and then counts
// for so much more; otherwise its mean stands in for it. Either way the tree is replaced by one
// with the same mean and the same prediction for the row, so the values add up exactly. On
// average it is the tree itself, so they are unbiased.
#pragma once

#include "analysis/quadrature.hpp"
#include "analysis/shap_tree.hpp"
#include "base/threads.hpp"
#include "data/row_hashes.hpp"
#include "predict/row_block.hpp"

namespace bagwood {

// One output of one tree, with a summary of the leaves below each node.
class SummedTree {
 public:
  struct Summary {
    double mean, left_share;
    double spread;  // about their standard deviation, and 0 only if they are all alike
  };

  void summarize(const TreeSum& model, size_t tree, size_t output) {
    nodes = model.trees.root(tree);
    lists_.list(model, tree);
    summaries = storage_.resize(lists_.leaves.size() + lists_.splits.size());
    for (const size_t i : lists_.leaves)
      summaries[i] = {leaf_output(model.trees, tree, nodes[i], output), 0, 0};
    for (const size_t i : lists_.splits) {
      const size_t child = i + nodes[i].left;
      const Summary &left = summaries[child], &right = summaries[child + 1];
      const double gap = left.mean - right.mean, share = lists_.left_share(i, child);
      // A leaf of no weight still counts for the rows that reach it.
      const double part = std::clamp(share, 1e-6, 1 - 1e-6);
      const double within = part * left.spread + (1 - part) * right.spread;
      const double between = std::abs(gap) * std::sqrt(part * (1 - part));
      // This is nearly their hypotenuse, with no square that could overflow or vanish.
      const double most = std::max(within, between), least = std::min(within, between);
      const double spread = most + 0.42 * least * (least / std::max(most, 1e-300));
      summaries[i] = {right.mean + share * gap, share, spread};
    }
  }

  const Node* nodes = nullptr;
  Summary* summaries = nullptr;

 private:
  NodeLists lists_;
  Buffer<Summary> storage_;
};

// What a row's walks have cost, and how far off they are.
struct Tally {
  double splits;
  double variance;  // of the changes that the roulette made, in squared cutoffs
};

// Walks one tree for a block of rows. Each split has a list of the rows that entered it, and the
// lists of the splits on the way from the root form a stack. A vector holds four points.
class RouletteWalk {
 public:
  RouletteWalk(const TreeSum& model, const Matrix& matrix, size_t first, size_t count,
               const double* cutoffs)
      : model_(model),
        block_(model.trees, matrix),
        count_(count),
        cutoffs_(cutoffs + first),
        tests_(model.columns),
        states_(count),
        sums_(model.columns * count) {
    block_.load(first, count);
    // Rows have draws of their own, so that their errors cancel in a mean. So has each cutoff.
    const RowHasher hash_of(matrix, 0, 1, 0);
    for (size_t i = 0; i < count; ++i)
      seeds_.push_back(hash_of(first + i) + std::bit_cast<uint64_t>(cutoffs_[i]));
  }

  void add_tree(size_t tree, size_t output, Progress& progress) {
    summed_.summarize(model_, tree, output);
    block_.order_levels(tree, 0, count_);
    set_depth(model_.trees.depth[tree]);
    weight_ = model_.weights[tree];
    // The root's visits have parents too, which send every row left.
    make_room(count_);
    for (uint32_t i = 0; i < count_; ++i) {
      states_[i].random = Random(seeds_[i], tree * model_.trees.width + output);
      states_[i].scale = weight_ / cutoffs_[i];
      visits_[i] = {i, i, 0, 1, 0, Double2{}, Double2{1, 0}};
      std::fill_n(&terms_[(3 * i + 1) * points_.size()], points_.size(), splat(1));
    }
    // Paths of 9 to 16 columns are the most usual, and their short loops are worth unrolling.
    points_.size() == 2 ? walk<2>(progress) : walk<0>(progress);
  }

  // The pointers are to the entries of the first row and column, and of the output at hand.
  void add_to(double* values, Tally* tallies) const {
    const size_t columns = model_.columns, width = model_.trees.width;
    for (size_t i = 0; i < count_; ++i) {
      for (size_t j = 0; j < columns; ++j)
        values[(i * columns + j) * width] += sums_[j * count_ + i];
      tallies[i * width].splits += states_[i].tally.splits;
      tallies[i * width].variance += states_[i].tally.variance;
    }
  }

 private:
  struct Points {
    Double4 at, weight;
    Double4 leverage;  // how much a branch's expected output moves a column that leads elsewhere
  };

  // For one split and four points, as in shap.hpp.
  struct Factors {
    Double4 known, rate;
  };

  // The nearest test of a column on the way from the root.
  struct Test {
    size_t ways = 0, side = 0;  // its depth plus 1, or 0 for none; and the side that was taken
    double cover = 1;           // the product of the weight shares of all tests of the column
  };

  struct RowState {
    Random random{0, 0};
    double scale = 0;  // from the tree's values to cutoffs
    Tally tally = {};
  };

  // One row at one split. It also has three terms for each point: the chance of getting there,
  // times the boosts on the way; and for each side the same, which that side replaces with the
  // amount by which its expected output exceeds its mean.
  struct Visit {
    uint32_t row, parent;  // its places in the block, and among the visits of the split above
    uint32_t own_side;     // plus 2 if the split is off the row's own path
    double survival;       // the chance that the roulette let it come here
    double shift;          // what knowing the column adds to the chance of going left
    Double2 integrals;     // over the points, which one step leaves for the next
    Double2 boosts;        // by side: 1 / the chance of going on, or 0 if it does not go on
  };

  struct Level {
    size_t node, column;
    size_t first, end;  // of its visits
    size_t side;        // of the split above
    uint32_t waiting;   // a bit for each side that some row is still to enter
    Test earlier;
  };

  void set_depth(size_t depth) {
    const size_t vectors = (points_for(std::min(depth, model_.columns)) + 3) / 4;
    if (vectors != points_.size()) {
      points_.resize(vectors);
      size_t p = 0;
      for (const auto [t, weight] : gauss_legendre(4 * vectors)) {
        Points& four = points_[p / 4];
        four.at[p % 4] = t;
        four.weight[p % 4] = weight;
        four.leverage[p++ % 4] = weight / (1 - t);
      }
    }
    path_.resize(depth);
    factors_.resize(depth * vectors);
    ways_.resize((depth + 1) * count_);
  }

  void make_room(size_t visits) {
    if (visits_.size() < visits) visits_.resize(visits);
    if (terms_.size() < 3 * points_.size() * visits) terms_.resize(3 * points_.size() * visits);
  }

  // `vectors` is the number of vectors of points, or 0 for any.
  template <size_t vectors>
  void walk(Progress& progress) {
    enter<vectors>(0, 0, 0, 0, count_);
    for (size_t open = 1, entered = 0; open;) {
      Level& level = path_[open - 1];
      if (!level.waiting) {
        leave<vectors>(--open);
        continue;
      }
      const size_t side = std::countr_zero(level.waiting);
      level.waiting &= level.waiting - 1;
      const double share = summed_.summaries[level.node].left_share, shares[2] = {share, 1 - share};
      tests_[level.column] = {open, side, level.earlier.cover * shares[side]};
      const size_t child = level.node + summed_.nodes[level.node].left + side;
      enter<vectors>(open++, child, side, level.first, level.end);
      if (++entered % 256 == 0) progress.check();
    }
  }

  // Each step is a short loop of its own, so that the processor works on many visits at once.
  template <size_t vectors>
  void enter(size_t depth, size_t node, size_t side, size_t above, size_t first) {
    const size_t column = model_.column_of[summed_.nodes[node].column()];
    Level& level = path_[depth];
    level = {node, column, first, admit(above, first, side), side, 0, tests_[column]};
    find_ways(level, depth);
    spread_reach<vectors>(level, depth);
    level.waiting = play_roulette(level);
  }

  // Starts a visit for each of those from `above` to `first` that goes on. Returns their end.
  size_t admit(size_t above, size_t first, size_t side) {
    make_room(first + (first - above));
    Visit* visits = visits_.data();
    size_t end = first;
    for (size_t i = above; i < first; ++i) {
      visits[end].row = visits[i].row;
      visits[end].parent = i;
      end += visits[i].boosts[side] > 0;
    }
    return end;
  }

  void find_ways(const Level& level, size_t depth) {
    const Node node = summed_.nodes[level.node];
    const SummedTree::Summary* here = summed_.summaries + level.node;
    const double shifts[4] = {1 - here->left_share, -here->left_share, 0, 0};  // by way
    const uint8_t* ways_before = &ways_[level.earlier.ways * count_];
    uint8_t* ways = &ways_[(depth + 1) * count_];
    const double* cells = block_.row(0) + node.column();
    const size_t row_step = block_.row_step(), side = level.side, taken = level.earlier.side;
    Visit* visits = visits_.data();
    for (Visit& visit : visits_of(level)) {
      const Visit& parent = visits[visit.parent];
      const size_t row = visit.row, goes = goes_right<true>(node, cells[row * row_step]);
      const size_t way = goes + 2 * (ways_before[row] != taken);
      visit.own_side = goes + 2 * (parent.own_side != side);
      visit.survival = parent.survival / parent.boosts[side];
      visit.shift = shifts[way];
      ways[row] = way;
    }
    for (const size_t child : {node.left, node.left + 1}) {
      const size_t next = child + summed_.nodes[level.node + child].left;
      __builtin_prefetch(summed_.nodes + level.node + next);
      __builtin_prefetch(here + next);
    }
  }

  // Finds the chance of reaching each side, and its integral.
  template <size_t vectors>
  void spread_reach(const Level& level, size_t depth) {
    const size_t n = vectors ? vectors : points_.size(), side = level.side;
    const double cover = level.earlier.cover, share = summed_.summaries[level.node].left_share;
    const Points* points = points_.data();
    Factors* factors = &factors_[depth * n];
    for (size_t v = 0; v < n; ++v) {
      const Double4 t = points[v].at, inverse = 1 / (t + (1 - t) * cover);
      factors[v] = {t * inverse, cover * points[v].weight * inverse * inverse};
    }
    const Visit* visits = visits_.data();
    Double4 *terms = terms_.data(), *own = terms + 3 * n * level.first;
    for (Visit& visit : visits_of(level)) {
      const double shift = visit.shift, boost = visits[visit.parent].boosts[side];
      const Double4* arriving = terms + (3 * visit.parent + 1 + side) * n;
      Double4 lefts = {}, rights = {};
      for (size_t v = 0; v < n; ++v) {
        const Double4 reach = own[v] = boost * arriving[v], leverage = points[v].leverage;
        const Double4 left = own[n + v] = reach * (share + shift * factors[v].known);
        const Double4 right = own[2 * n + v] = reach - left;
        lefts += leverage * left;
        rights += leverage * right;
      }
      visit.integrals = sums_of(lefts, rights);
      own += 3 * n;
    }
  }

  // Returns a bit for each side that some row goes on to.
  uint32_t play_roulette(const Level& level) {
    const SummedTree::Summary* below =
        summed_.summaries + level.node + summed_.nodes[level.node].left;
    const Double2 spreads = {below[0].spread, below[1].spread}, one = {1, 1};
    // A row always keeps to its own path, unless there is nothing left to find on it.
    const Double2 least[4] = {{double(spreads[0] > 0), 0}, {0, double(spreads[1] > 0)}, {}, {}};
    RowState* states = states_.data();
    Double2 any = {};
    for (Visit& visit : visits_of(level)) {
      RowState& state = states[visit.row];
      const Double2 stakes = state.scale * spreads * visit.integrals;
      const Double2 chances = kGreater(kLesser(stakes, one), least[visit.own_side]);
      const uint64_t bits = state.random.next();
      const Double2 draws = {double(uint32_t(bits)), double(uint32_t(bits >> 32))};
      any += visit.boosts = draws + 0.5 < 0x1p32 * chances ? 1 / chances : Double2{};
    }
    return (any[0] > 0) + 2 * (any[1] > 0);
  }

  std::span<Visit> visits_of(const Level& level) {
    return {visits_.data() + level.first, level.end - level.first};
  }

  static Double2 sums_of(Double4 a, Double4 b) {
    const Double4 halves = evens(a, b) + odds(a, b);
    return Double2{halves[0], halves[1]} + Double2{halves[2], halves[3]};
  }

  // Credits the split's column, and hands the expected outputs to the split above.
  template <size_t vectors>
  void leave(size_t depth) {
    const Level level = path_[depth];
    tests_[level.column] = level.earlier;
    const SummedTree::Summary* here = summed_.summaries + level.node;
    const SummedTree::Summary* below = here + summed_.nodes[level.node].left;
    const double share = here->left_share, gap = below[0].mean - below[1].mean, weight = weight_;
    const size_t n = vectors ? vectors : points_.size();
    const Points* points = points_.data();
    const Factors* factors = &factors_[depth * n];
    double* sums = &sums_[level.column * count_];
    Double4 *terms = terms_.data(), *own = terms + 3 * n * level.first;
    for (Visit& visit : visits_of(level)) {
      const double shift = visit.shift;
      const Double2 boosts = visit.boosts;
      Double4 *handed = terms + (3 * visit.parent + 1 + level.side) * n, gain = {}, change = {};
      for (size_t v = 0; v < n; ++v) {
        const Double4 right = boosts[1] * own[2 * n + v], more = boosts[0] * own[n + v] - right;
        const Double4 reach = own[v], difference = gap + more;
        const Double4 excess = right + share * more + shift * factors[v].known * difference;
        gain += factors[v].rate * reach * difference;
        change += points[v].leverage * reach * excess;
        handed[v] = excess;
      }
      visit.integrals = sums_of(gain, change);
      own += 3 * n;
    }
    const Visit* visits = visits_.data();
    RowState* states = states_.data();
    for (const Visit& visit : visits_of(level)) {
      RowState& state = states[visit.row];
      sums[visit.row] += weight * visit.shift * visit.integrals[0];
      // This is Horvitz and Thompson's estimate of the variance, for a sample drawn in stages.
      const double change = state.scale * visit.integrals[1];
      state.tally.variance += change * change * (visits[visit.parent].survival - visit.survival);
      state.tally.splits += 1;
    }
  }

  const TreeSum& model_;
  RowBlock block_;
  size_t count_;
  const double* cutoffs_;
  std::vector<uint64_t> seeds_;
  SummedTree summed_;
  double weight_ = 0;
  std::vector<Test> tests_;  // by column
  std::vector<RowState> states_;
  std::vector<double> sums_;  // by column and row
  std::vector<Points> points_;
  std::vector<Level> path_;
  std::vector<Factors> factors_;  // by depth and vector
  // By depth plus 1, and row: the side that its own value leads to, plus 2 if that left the path
  // above.
  std::vector<uint8_t> ways_;
  std::vector<Visit> visits_;
  std::vector<Double4> terms_;
};

// Sets the chosen outputs' entries in `values`, which holds zeros in the shape (rows, columns,
// width), and in `tallies`, by row and output.
inline void sample_shap_values(const TreeSum& model, const Matrix& matrix,
                               std::span<const uint32_t> outputs, const double* cutoffs,
                               double* values, Tally* tallies, size_t threads, Progress& progress) {
  const Trees& trees = model.trees;
  std::vector<size_t> used;
  for (size_t tree = 0; tree < trees.size(); ++tree)
    if (model.weights[tree] != 0 && !trees.root(tree)->is_leaf()) used.push_back(tree);
  if (matrix.rows == 0 || matrix.columns == 0 || outputs.empty() || used.empty()) return;
  // A summary costs as much as hundreds of walks, so the blocks are large, and the trees are shared
  // out first. They form two groups at most, since two sums give the same bits in either order.
  const size_t groups = std::min<size_t>(used.size(), 2), parts = groups * outputs.size();
  const size_t per_row = matrix.columns + 32 * std::ranges::max(trees.depth);
  const size_t most = std::clamp<size_t>((1 << 22) / per_row, 1, 1024);
  const size_t blocks = share_out(matrix.rows, most, (threads - 1) / parts + 1);
  std::mutex mutex;
  parallel_for(blocks * parts, threads, progress, [&](size_t task, size_t) {
    const size_t block = task / parts, output = outputs[task % parts / groups];
    const size_t first = block * matrix.rows / blocks, end = (block + 1) * matrix.rows / blocks;
    RouletteWalk walk(model, matrix, first, end - first, cutoffs);
    for (size_t k = task % groups; k < used.size(); k += groups, progress.check())
      walk.add_tree(used[k], output, progress);
    const std::lock_guard lock(mutex);
    walk.add_to(values + first * model.columns * trees.width + output,
                tallies + first * trees.width + output);
  });
}

}  // namespace bagwood
