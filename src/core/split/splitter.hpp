// Draws a node's candidate columns, and finds their best split.
#pragma once

#include "split/column.hpp"
#include "split/lanes.hpp"

namespace bagwood {

// The columns that a node may use. Those known to be constant in it are kept at the front. Its
// descendants reorder only the rest, so in depth-first growth one list serves a whole tree.
struct ColumnPool {
  std::span<uint32_t> columns;
  uint32_t n_constant = 0;
};

// Any column that separates two rows does so perfectly, so the first one drawn wins.
inline bool split_two_rows(const Settings& settings, const Column* ranked, const uint32_t* rows,
                           ColumnPool& pool, Random& random, Split& split) {
  settings.count_search(Method::two_rows);
  for (const std::span columns = pool.columns; pool.n_constant < columns.size();
       ++pool.n_constant) {
    uint32_t& drawn = columns[pool.n_constant];
    std::swap(drawn, columns[pool.n_constant + random.below(columns.size() - pool.n_constant)]);
    const Column& column = ranked[drawn];
    const uint32_t a = column.rank(rows[0]), b = column.rank(rows[1]);
    if (a == b) continue;
    const bool missing = column.has_missing && std::min(a, b) == 0;
    split.column = drawn;
    split.missing = missing ? Missing::right : Missing::absent;
    split.score = Split::kFullScore;
    split.cut = std::max(a, b) + missing;
    return true;
  }
  return false;
}

class Splitter {
 public:
  Splitter(size_t threads, Progress& progress)
      : threads_(threads), searches_(1), progress_(progress) {}

  // The split is filled in place: copying one just after it is written stalls the processor.
  void find(const Objective& objective, const NodeStats& node, ColumnPool& pool, Random& random,
            Split& split) {
    const Plan plan = choose(node);
    std::construct_at(&split);
    if (plan.method == Method::two_rows)
      return void(
          split_two_rows(node.sample.settings, node.columns, node.rows, pool, random, split));
    BestSplit best{objective, node, plan, split};
    if (plan.method != Method::sparse) return draw_and_search(best, pool, random);
    sparse_.enter(node);
    ColumnPool occupied{sparse_.is_small() ? sparse_.occupied(pool.columns)
                                           : std::span<uint32_t>()};
    draw_and_search(best, sparse_.is_small() ? occupied : pool, random);
    sparse_.leave();
  }

  const Lanes& lanes() const { return lanes_; }

  // Looks for Ctrl-C once enough work has been done.
  void spend(size_t work) {
    if ((work_ += work + 16) < 1 << 16) return;
    work_ = 0;
    progress_.check();
  }

 private:
  // Draws max_features columns. Constant ones do not count, and drawing goes on for as long as no
  // cut is allowed.
  void draw_and_search(BestSplit& best, ColumnPool& pool, Random& random) {
    const Settings& settings = best.node.sample.settings;
    if (settings.traits.draws_once) return draw_once(best, pool, random);
    const uint32_t size = pool.columns.size();
    uint32_t next = pool.n_constant;
    // All cuts between two rows tie, so the first that is allowed wins. Random cuts draw as many as
    // ever, so that a row of weight 2 grows the same tree as two copies of it.
    const bool ties = best.node.n == 2 && !settings.random_cuts;
    const uint32_t most = std::min(settings.max_features, ties ? 4 : size);
    do {
      for (uint32_t wanted = most; wanted > 0 && next < size;)
        wanted -= search_next(best, pool, next, std::min(wanted, size - next), random);
      lanes_.flush(best);
    } while (!best.split.found() && next < size);
    best.split.sorted = best.plan.method == Method::lanes && !settings.max_leaves;
  }

  // scikit-learn's rule: constant columns count too, and more are drawn only until one varies.
  // Where events are few, the trees that this gives are smaller and predict better.
  [[gnu::noinline]] void draw_once(BestSplit& best, ColumnPool& pool, Random& random) {
    const Sample& sample = best.node.sample;
    const uint32_t size = pool.columns.size(), all = sample.table.matrix.columns;
    uint32_t next = pool.n_constant, count = 0;  // of the draws that miss the known constants
    for (uint32_t k = 0; k < std::min(sample.settings.max_features, all); ++k)
      count += random.below(all - k) < size - next - count;
    for (; next == pool.n_constant && next < size; count = 1)
      if (count) search_next(best, pool, next, count, random);
    lanes_.flush(best);
    best.split.sorted = best.plan.method == Method::lanes && !sample.settings.max_leaves;
  }

  // Draws and searches `count` columns, and moves `next` past them. Returns how many vary.
  [[gnu::always_inline]] uint32_t search_next(BestSplit& best, ColumnPool& pool, uint32_t& next,
                                              uint32_t count, Random& random) {
    const std::span columns = pool.columns;
    const uint32_t size = columns.size(), known = pool.n_constant;
    for (uint32_t k = next; k < next + count; ++k)
      std::swap(columns[k], columns[k + random.below(size - k)]);
    search(best, columns.subspan(next, count), next, random);
    for (uint32_t k = 0; k < count; ++k, ++next)
      if (!varies_[k]) std::swap(columns[next], columns[pool.n_constant++]);
    return count - (pool.n_constant - known);
  }

  void search(BestSplit& best, std::span<const uint32_t> columns, uint32_t first_draw,
              Random& random) {
    const NodeStats& node = best.node;
    const uint32_t count = columns.size();
    uint8_t* varies = varies_.resize(count + 1);
    if (best.plan.method == Method::lanes) {
      node.sample.settings.count_search(Method::lanes, count);
      lanes_.add(best, columns, first_draw, varies);
      return spend(size_t{node.n} * count);
    }

    if (best.plan.method == Method::random_cuts)
      return random_cuts_.search(best, columns, first_draw, random, varies, [&] { spend(node.n); });

    // The other methods take batches of columns, which the threads of a large node share.
    SparseNode* sparse = best.plan.method == Method::sparse ? &sparse_ : nullptr;
    const uint64_t seed = node.sample.settings.random_cuts ? random.next() : 0;
    const Table& table = node.sample.table;
    const size_t bytes = node.n * (table.row_bytes * count / table.columns.size());  // 0 if sparse
    const size_t threads = std::clamp<size_t>(bytes / tuning::kThreadedBytes, 1, threads_);
    const bool sorts_much = best.plan.method != Method::histogram && node.n > tuning::kBatchRows;
    const size_t most = sorts_much ? 1 : threads > 1 ? kColumnsInPass : tuning::kBatchColumns;
    const size_t batches = share_out(count, most, threads);
    const auto batch = [&](size_t k) -> ColumnSearch::Batch {
      const size_t begin = count * k / batches, end = count * (k + 1) / batches;
      return {columns.subspan(begin, end - begin), uint32_t(first_draw + begin), seed, sparse,
              varies + begin};
    };
    if (threads > 1) return search_on_threads(best, threads, batches, batch);
    for (size_t k = 0; k < batches; ++k) {
      searches_[0].search(best, batch(k));
      spend(node.n * most);
    }
  }

  // Each thread scores a batch's edges. Then they share the bins that the best of all leaves open.
  void search_on_threads(BestSplit& best, size_t threads, size_t batches,
                         const std::function<ColumnSearch::Batch(size_t)>& batch) {
    // Several short batches each let a quick thread make up for a slow one. Sorting whole columns
    // takes too much memory for that.
    const bool sorts =
        best.plan.method != Method::histogram || !best.node.sample.settings.monotonic.empty();
    const size_t at_once = threads * (sorts ? 1 : tuning::kBatchColumns / kColumnsInPass);
    searches_.resize(std::max(searches_.size(), at_once));
    const auto share = [&](size_t tasks, auto search) {
      std::vector<Split> winners(threads, best.split);
      parallel_for(tasks, threads, progress_, [&](size_t k, size_t worker) {
        BestSplit local{best.objective, best.node, best.plan, winners[worker]};
        local.floor = best.floor;
        search(local, k, worker);
      });
      for (const Split& winner : winners)
        if (winner.found()) best.offer_score(winner, winner.cut, winner.score, winner.middle);
    };
    best.split.codes = nullptr;
    best.split.ranks = nullptr;
    for (size_t first = 0; first < batches; first += at_once) {
      std::vector<std::span<const Edges>> by_batch(std::min(at_once, batches - first));
      share(by_batch.size(), [&](BestSplit& local, size_t k, size_t) {
        by_batch[k] = searches_[k].begin_search(local, batch(first + k));
      });
      std::vector<const Edges*> unrefined;
      for (const std::span<const Edges> of_batch : by_batch)
        for (const Edges& edges : of_batch) unrefined.push_back(&edges);
      share(unrefined.size(), [&](BestSplit& local, size_t k, size_t worker) {
        searches_[worker].refine(local, *unrefined[k]);
      });
    }
  }

  Lanes lanes_;
  RandomCuts random_cuts_;
  size_t threads_;
  std::vector<ColumnSearch> searches_;  // by batch, of those that are searched at once
  Progress& progress_;
  size_t work_ = 0;  // since the last check for Ctrl-C
  Buffer<uint8_t> varies_;
  SparseNode sparse_;
};

}  // namespace bagwood
