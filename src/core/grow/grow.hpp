// Grows a range of trees on any number of threads. Tree t depends on the seed and t alone.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <numeric>

#include "data/bags.hpp"
#include "data/tree_arrays.hpp"
#include "grow/subtree.hpp"

namespace bagwood {

struct TreeRange {
  uint64_t seed;
  size_t first, count;                // which trees
  const Bags* bags;                   // null: every row, once
  std::span<const uint32_t> columns;  // equally many for each tree, or empty for all

  // Gives the sample the rows of one of the trees, and returns that tree's random stream.
  Random fill(Sample& sample, size_t index, std::vector<uint32_t>& counts) const {
    Random random(~seed, first + index);  // apart from the bags' streams
    bags ? bags->draw(first + index, counts) : counts.clear();
    sample.fill(counts, random);
    return random;
  }
};

// Changing this changes the trees, since each job has its own random stream.
inline constexpr uint32_t kLeastRowsToHandOff = 4096;

// Grows one tree after another. At the top of a large tree, threads share each node's columns.
// The subtrees below are jobs, which threads take whole. Where the top ends depends on the data
// alone, so the number of threads changes nothing.
class TreeGrower {
 public:
  TreeGrower(const Table& table, const Targets& targets, const Settings& settings, size_t threads,
             Progress& progress)
      : sample_(table, targets, settings),
        top_grower_(sample_, threads, progress),
        threads_(threads),
        progress_(progress) {}

  // `idle` counts threads that have run out of trees. Any tree may take them for its jobs.
  void grow(const TreeRange& range, size_t index, TreeArrays& tree,
            std::atomic<size_t>* idle = nullptr) {
    Random random = range.fill(sample_, index, counts_);
    if (const size_t size = range.columns.size() / range.count) {
      columns_.assign(&range.columns[index * size], &range.columns[index * size] + size);
    } else {
      columns_.resize(sample_.table.matrix.columns);
      std::iota(columns_.begin(), columns_.end(), 0);
    }
    grow_top(random);
    grow_jobs(idle);
    assemble(tree);
  }

 private:
  struct SubtreeJob {
    OpenNode open;
    uint64_t seed;
    std::vector<uint32_t> columns;
    Subtree subtree;
  };

  void grow_top(Random& random) {
    const uint32_t n = sample_.size(), job_rows = n / 8;
    jobs_.clear();
    SubtreeGrower::HandOff hand_off;
    if (n >= kLeastRowsToHandOff && !sample_.table.matrix.sparse())
      hand_off = [&](const OpenNode& open) {
        const uint32_t size = open.end - open.begin;
        if (size > job_rows || size < job_rows / 32) return false;
        jobs_.push_back(
            {open, random.next(), {columns_.begin() + open.n_constant, columns_.end()}, {}});
        return true;
      };
    top_store_.clear();
    top_ = top_grower_.grow(top_store_, {0, 0, n, 0, 0, {}}, columns_, random, hand_off);
  }

  // One after another, until there are threads to share the rest.
  void grow_jobs(std::atomic<size_t>* idle) {
    std::vector<SubtreeJob*> queue;  // the largest first, so that threads finish together
    for (SubtreeJob& job : jobs_) queue.push_back(&job);
    std::ranges::sort(queue, std::greater(),
                      [](SubtreeJob* job) { return job->open.end - job->open.begin; });
    const auto grow_job = [&](SubtreeJob& job, SubtreeGrower& grower, size_t worker) {
      Random random(job.seed, 0);
      job.subtree = grower.grow(job_stores_[worker], job.open, job.columns, random);
    };
    for (NodeStore& store : job_stores_) store.clear();
    size_t done = 0, taken = 0;
    while (threads_ == 1 && done < queue.size() && !(idle && (taken = idle->exchange(0))))
      grow_job(*queue[done++], top_grower_, 0);
    const size_t threads = std::min(threads_ + taken, queue.size() - done);
    while (job_growers_.size() < threads) job_growers_.emplace_back(sample_, 1, progress_);
    job_stores_.resize(std::max(job_stores_.size(), threads));
    parallel_for(queue.size() - done, threads, progress_, [&](size_t k, size_t worker) {
      grow_job(*queue[done + k], job_growers_[worker], worker);
    });
    if (taken) *idle += taken;
  }

  // The top comes first, with each job's root in its place; then the rest of each job.
  void assemble(TreeArrays& tree) {
    TreeArrays::each([&](const char*, auto array) { (tree.*array).clear(); });
    uint32_t size = top_.end, depth = top_.depth;
    const size_t width = sample_.targets.width;
    for (const SubtreeJob& job : jobs_) {
      GrowingNode& root = top_store_.nodes[job.open.node] = job.subtree.nodes()[0];
      if (root.left) root.left = size - job.open.node;
      if (root.value_row >= 0) {
        const double* value = &job.subtree.store->values[root.value_row * width];
        root.value_row = top_store_.values.size() / width;
        std::copy_n(value, width, top_store_.values.extend(width));
      }
      size += job.subtree.nodes().size() - 1;
      depth = std::max(depth, job.subtree.depth);
    }
    double* weight = weights_.resize(size);
    for (const GrowingNode& node : top_.nodes()) *weight++ = node.weight;
    for (const SubtreeJob& job : jobs_)
      for (const GrowingNode& node : job.subtree.nodes().subspan(1)) *weight++ = node.weight;

    write(top_, 0, tree);
    for (const SubtreeJob& job : jobs_) write(job.subtree, 1, tree);
    tree.node_count.push_back(size);
    tree.value_count.push_back(tree.values.size() / width);
    tree.depth.push_back(depth);
    tree.level_order.append(sample_.level_order);
  }

  // Leaves and splits alternate unpredictably, so each node is written as both, without a branch.
  void write(const Subtree& subtree, uint32_t from, TreeArrays& tree) {
    const Settings& settings = sample_.settings;
    const std::span nodes = subtree.nodes().subspan(from);
    const size_t width = sample_.targets.width, count = nodes.size();
    const bool scalar = width == 1 && !settings.traits.classifies;
    const double* weights = weights_.data() + tree.nodes.size();
    size_t leaves = tree.leaf_rows.size();
    Node* out = tree.nodes.extend(count);
    uint32_t* leaf_rows = tree.leaf_rows.resize(leaves + count);
    double* leaf_weight = tree.leaf_weight.resize(leaves + count);
    double* leaf_impurity = tree.leaf_impurity.resize(leaves + count);
    for (uint32_t i = 0; i < count; ++i, ++out) {
      const GrowingNode& node = nodes[i];
      const uint32_t split = -uint32_t{node.left != 0}, child = i + node.left;
      // A missing value or level that the node never saw follows the larger child.
      const bool right = weights[child] <= weights[child + (split & 1)] * (1 + 1e-9);
      const bool missing_right =
          (node.missing == Missing::right) | ((node.missing == Missing::absent) & right);
      const uint32_t test = node.column << Node::kFlagBits | Node::kSplit |
                            missing_right * Node::kMissingRight | right * Node::kUnseenRight;
      *out = {node.threshold, node.left, test & split};
      leaf_rows[leaves] = node.rows;
      leaf_weight[leaves] = node.weight;
      leaf_impurity[leaves] = node.impurity;
      leaves += !split;
      if (node.value_row < 0) continue;

      const double* value = &subtree.store->values[node.value_row * width];
      if (settings.keeps_inner_nodes()) {
        std::copy_n(value, width, tree.node_value.extend(width));
        tree.node_impurity.push_back(node.impurity);
      }
      if (split) continue;
      out->threshold = scalar ? *value : -1.0 - tree.values.size() / width;
      if (!scalar) std::copy_n(value, width, tree.values.extend(width));
    }
    tree.leaf_rows.resize(leaves);
    tree.leaf_weight.resize(leaves);
    tree.leaf_impurity.resize(settings.traits.classifies || settings.keeps_inner_nodes() ? 0
                                                                                         : leaves);
  }

  Sample sample_;
  SubtreeGrower top_grower_;
  size_t threads_;
  Progress& progress_;
  std::deque<SubtreeGrower> job_growers_;  // by thread, once there are several
  std::vector<uint32_t> counts_, columns_;
  NodeStore top_store_;
  std::deque<NodeStore> job_stores_{1};  // by thread
  Subtree top_{};
  std::vector<SubtreeJob> jobs_;
  Buffer<double> weights_;  // by node of the assembled tree
};

// Joins trees in order as they arrive, so that the ensemble never exists twice.
class Collector {
 public:
  explicit Collector(size_t count) : count_(count) {}

  void add(size_t index, TreeArrays& tree) {
    const std::lock_guard lock(mutex_);
    if (index != all.depth.size()) {
      early_[index] = std::exchange(tree, take_spare());
      return;
    }
    append(tree);
    for (; !early_.empty() && early_.begin()->first == all.depth.size();
         early_.erase(early_.begin())) {
      append(early_.begin()->second);
      spare_.push_back(std::move(early_.begin()->second));
    }
  }

  TreeArrays all;

 private:
  // Used arrays are better than new ones, whose every page the system would have to supply.
  TreeArrays take_spare() {
    if (spare_.empty()) return {};
    TreeArrays spare = std::move(spare_.back());
    spare_.pop_back();
    return spare;
  }

  void append(const TreeArrays& tree) {
    const bool first = all.depth.size() == 0;
    TreeArrays::each([&](const char*, auto array) {
      if (first) (all.*array).reserve(std::min<size_t>((tree.*array).size() * count_, 1 << 26));
      (all.*array).append(tree.*array);
    });
  }

  size_t count_;
  std::mutex mutex_;
  std::map<size_t, TreeArrays> early_;
  std::vector<TreeArrays> spare_;
};

inline TreeArrays grow(const Table& table, const Targets& targets, const Settings& settings,
                       const TreeRange& range, size_t threads, Progress& progress) {
  const size_t growers = std::clamp<size_t>(range.count, 1, threads);
  std::vector<std::unique_ptr<TreeGrower>> workers(growers);
  std::vector<TreeArrays> trees(growers);
  Collector collector(range.count);
  std::atomic<size_t> started = 0, idle = 0;
  parallel_for(range.count, growers, progress, [&](size_t index, size_t worker) {
    ++started;
    if (!workers[worker])
      workers[worker] =
          std::make_unique<TreeGrower>(table, targets, settings, threads / growers, progress);
    workers[worker]->grow(range, index, trees[worker], &idle);
    collector.add(index, trees[worker]);
    if (started == range.count) ++idle;
    progress.advance();
  });
  return std::move(collector.all);
}

}  // namespace bagwood
