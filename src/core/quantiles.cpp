#include "quantiles.hpp"

#include <array>

namespace bagwood {
namespace {

// A stretch of one leaf's ascending ranks.
struct Run {
  uint32_t low, high;
  int64_t begin, end;
  double weight;
};

// Selection by halving the range of ranks. A run is cut by a binary search and never read through,
// so large leaves cost little more than small ones.
class Selector {
 public:
  Selector(const uint32_t* ranks, const double* shares) : ranks_(ranks), shares_(shares) {}

  void select(std::span<const Run> runs, std::span<const double> levels, int64_t* out) {
    total_ = runs.size();
    narrow(runs, 0, levels, out, 0);
  }

 private:
  // `below` is the weight of the ranks that come before these runs.
  void narrow(std::span<const Run> runs, double below, std::span<const double> levels, int64_t* out,
              size_t depth) {
    if (levels.empty()) return;
    uint32_t low = UINT32_MAX, high = 0;
    for (const Run& run : runs) low = std::min(low, run.low), high = std::max(high, run.high);
    if (low >= high || depth == rooms_.size()) return void(std::fill_n(out, levels.size(), low));

    std::vector<Run>& room = rooms_[depth];
    room.resize(std::max(room.size(), 2 * runs.size()));
    Run *const lefts = room.data(), *const rights = lefts + runs.size();
    Run *left = lefts, *right = rights;
    const uint32_t pivot = low + (high - low) / 2;
    for (const Run& run : runs) {
      *left = *right = run;
      const bool starts_left = run.low <= pivot, ends_right = run.high > pivot;
      if (starts_left & ends_right) cut(pivot, *left, *right);
      left += starts_left, right += ends_right;
    }
    double reached = below;
    for (const Run* run = lefts; run < left; ++run) reached += run->weight;

    // The margin keeps rounding from deciding where a level falls exactly on a step.
    const double share = reached / total_ + 1e-12;
    const size_t n_left = std::ranges::upper_bound(levels, share) - levels.begin();
    narrow({lefts, left}, below, levels.first(n_left), out, depth + 1);
    narrow({rights, right}, reached, levels.subspan(n_left), out + n_left, depth + 1);
  }

  // Two copies of a run become its parts up to the pivot, and beyond it.
  void cut(uint32_t pivot, Run& left, Run& right) const {
    const auto at =
        std::upper_bound(ranks_ + left.begin + 1, ranks_ + left.end - 1, pivot) - ranks_;
    left.end = right.begin = at;
    left.high = ranks_[at - 1], right.low = ranks_[at];
    right.weight = shares_[right.end - 1] - shares_[at - 1];
    left.weight -= right.weight;
  }

  const uint32_t* ranks_;
  const double* shares_;
  double total_ = 0;
  std::array<std::vector<Run>, 32> rooms_;  // by depth: a rank has 32 bits
};

}  // namespace

void file_targets(const Endings& endings, const Bags& bags, size_t first_member,
                  std::span<const uint32_t> order, const uint32_t* rank_of_row,
                  const double* weights, uint32_t* ranks, double* shares, size_t threads,
                  Watch& watch) {
  parallel_for(endings.trees, threads, watch, [&](size_t tree, size_t) {
    std::vector<uint32_t> counts;
    bags.draw(first_member + tree, counts);
    const int64_t root = endings.node_start[tree], n_nodes = endings.node_start[tree + 1] - root;
    const int64_t* first = &endings.node_first[root];
    std::vector<int64_t> next(first, first + n_nodes);
    for (uint32_t row : order) {
      const double weight = counts[row] * (weights ? weights[row] : 1);
      if (weight == 0) continue;
      const int32_t leaf = endings.leaves[tree * endings.rows + row];
      if (leaf < 0 || leaf >= n_nodes || next[leaf] == first[leaf + 1])
        throw std::invalid_argument("the trees were not grown on these rows");
      ranks[next[leaf]] = rank_of_row[row];
      shares[next[leaf]++] = weight;
    }
    for (int64_t node = 0; node < n_nodes; ++node) {
      double total = 0;
      for (int64_t i = first[node]; i < first[node + 1]; ++i) shares[i] = total += shares[i];
      for (int64_t i = first[node]; i < first[node + 1]; ++i) shares[i] /= total;
    }
  });
}

void find_quantiles(const Endings& endings, const uint32_t* ranks, const double* shares,
                    std::span<const double> levels, int64_t* quantiles, size_t threads,
                    Watch& watch) {
  constexpr size_t kRows = 128;
  const size_t tasks = (endings.rows + kRows - 1) / kRows;
  parallel_for(tasks, threads, watch, [&](size_t task, size_t) {
    Selector selector(ranks, shares);
    std::vector<Run> runs;
    for (size_t row = task * kRows; row < std::min(endings.rows, (task + 1) * kRows); ++row) {
      // Two short loops, so that many of their cache misses overlap.
      runs.resize(endings.trees);
      size_t n = 0;
      for (size_t tree = 0; tree < endings.trees; ++tree)
        if (const int64_t node = endings.node(tree, row); node >= 0)
          runs[n++] = {0, 0, endings.node_first[node], endings.node_first[node + 1], 1};
      runs.resize(n);
      for (Run& run : runs) {
        if (run.begin == run.end) throw std::invalid_argument("a leaf holds no target");
        run.low = ranks[run.begin], run.high = ranks[run.end - 1];
      }
      if (n) selector.select(runs, levels, quantiles + row * levels.size());
      if (n * levels.size() > 1 << 16) watch.check();
    }
  });
}

}  // namespace bagwood
