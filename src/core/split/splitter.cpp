#include "split/splitter.hpp"

namespace bagwood {
namespace {

constexpr uint32_t kLaneRows = 128;         // up to here, lanes beat buckets
constexpr size_t kThreadedBytes = 1 << 20;  // of ranks to search, that pay for starting a thread
constexpr size_t kBatchCells = 1 << 19;     // the most ranks to gather at once

bool suits_lanes(const NodeStats& node) {
  const Settings& settings = node.sample.settings;
  const Table& table = node.sample.table;
  const uint32_t most = settings.method == Method::fastest ? kLaneRows
                        : settings.method == Method::lanes ? Lanes::kMaxRows
                                                           : 0;
  return node.n <= most && !settings.random_cuts && !table.matrix.sparse() &&
         table.top_rank < Lanes::kMaxRank;
}

// Any column that parts two rows parts them perfectly, so the first one drawn wins.
void split_two_rows(const NodeStats& node, ColumnPool& pool, Random& random, Split& split) {
  for (const std::span columns = pool.columns; pool.n_constant < columns.size();
       ++pool.n_constant) {
    uint32_t& drawn = columns[pool.n_constant];
    std::swap(drawn, columns[pool.n_constant + random.below(columns.size() - pool.n_constant)]);
    const Column& column = node.columns[drawn];
    const uint32_t a = column.rank(node.rows[0]), b = column.rank(node.rows[1]);
    if (a == b) continue;
    const bool missing = column.has_missing && std::min(a, b) == 0;
    split.column = drawn, split.missing = missing ? Missing::right : Missing::absent;
    split.score = Split::kFullScore, split.cut = std::max(a, b) + missing;
    return;
  }
}

}  // namespace

void Splitter::spend(size_t work) {
  if ((work_ += work + 16) < 1 << 16) return;
  work_ = 0;
  progress_.check();
}

void Splitter::find(const NodeStats& node, ColumnPool& pool, Random& random, Split& split) {
  const Sample& sample = node.sample;
  split = {};
  if (sample.table.matrix.sparse()) {
    sparse_.enter(node);
    ColumnPool own{sparse_.is_small() ? sparse_.occupied(pool.columns) : std::span<uint32_t>()};
    draw_and_search(node, sparse_.is_small() ? own : pool, random, split);
    sparse_.leave();
  } else if (node.n == 2 && node.form != Form::poisson && !sample.settings.random_cuts &&
             sample.min_leaf_weight == 0 && sample.settings.monotonic.empty()) {
    split_two_rows(node, pool, random, split);
  } else {
    draw_and_search(node, pool, random, split);
  }
}

// Constant columns use up no draw, and drawing goes on for as long as no cut is allowed.
void Splitter::draw_and_search(const NodeStats& node, ColumnPool& pool, Random& random,
                               Split& split) {
  BestSplit best(node, split);
  const std::span columns = pool.columns;
  const uint32_t size = columns.size(), max_features = node.sample.settings.max_features;
  uint32_t next = pool.n_constant;
  do {
    for (uint32_t wanted = max_features; wanted > 0 && next < size;) {
      const uint32_t count = std::min(wanted, size - next);
      for (uint32_t k = next; k < next + count; ++k)
        std::swap(columns[k], columns[k + random.below(size - k)]);
      search(best, columns.subspan(next, count), next, random);
      for (uint32_t k = 0; k < count; ++k, ++next) {
        if (varies_[k]) {
          --wanted;
        } else {
          std::swap(columns[next], columns[pool.n_constant++]);
        }
      }
    }
    lanes_.flush(best);
  } while (!split.found() && next < size);
  split.sorted = suits_lanes(node) && !node.sample.settings.max_leaves;
}

void Splitter::search(BestSplit& best, std::span<const uint32_t> columns, uint32_t first_draw,
                      Random& random) {
  const NodeStats& node = best.node;
  const uint32_t count = columns.size();
  uint8_t* varies = varies_.resize(count);
  if (suits_lanes(node)) {
    for (uint32_t k = 0; k < count; ++k) varies[k] = lanes_.add(best, columns[k], first_draw + k);
    return spend(size_t{node.n} * count);
  }

  const SparseNode* sparse = node.sample.table.matrix.sparse() ? &sparse_ : nullptr;
  if (node.sample.settings.random_cuts && !sparse) {
    for (size_t k = 0; k < count; k += RandomCuts::kLanes) {
      random_cuts_.search(best, columns.subspan(k, std::min(RandomCuts::kLanes, count - k)),
                          first_draw + k, random, varies + k);
      spend(node.n);
    }
    return;
  }

  const uint64_t seed = node.sample.settings.random_cuts ? random.next() : 0;
  const Table& table = node.sample.table;
  const size_t bytes = node.n * (table.row_bytes * count / table.columns.size());  // 0 if sparse
  const size_t threads = bytes < kThreadedBytes ? 1 : searches_.size();
  const size_t most = std::clamp<size_t>(kBatchCells / node.n, 1, ColumnSearch::kMaxBatch);
  const size_t batches = share_out(count, most, threads);
  const auto search_batch = [&](size_t k, size_t worker, BestSplit& into) {
    const size_t begin = count * k / batches, end = count * (k + 1) / batches;
    searches_[worker].search(into, {columns.subspan(begin, end - begin),
                                    uint32_t(first_draw + begin), seed, sparse, varies + begin});
  };
  if (threads == 1) {
    for (size_t k = 0; k < batches; ++k) {
      search_batch(k, 0, best);
      spend(node.n * most);
    }
    return;
  }
  std::vector<Split> winners(threads, best.split);
  std::vector<BestSplit> heats;
  for (Split& winner : winners) heats.emplace_back(node, winner);
  parallel_for(batches, threads, progress_,
               [&](size_t k, size_t worker) { search_batch(k, worker, heats[worker]); });
  for (const Split& winner : winners)
    if (winner.found()) best.enter(winner, winner.score, winner.cut, winner.middle);
}

}  // namespace bagwood
