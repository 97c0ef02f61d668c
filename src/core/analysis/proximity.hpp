// Two rows' proximity is the number of trees in which they share a cell: a leaf, or the part of a
// leaf that belongs to one class. Nothing here holds a number for every pair of rows.
#pragma once

#include <cstdint>
#include <numeric>
#include <span>

#include "base/threads.hpp"

namespace bagwood {

class Cells {
 public:
  // `cell_of` gives, by row and tree, a number below `n_rows`. It is borrowed.
  Cells(const uint32_t* cell_of, size_t n_rows, size_t n_trees, size_t threads, Progress& progress)
      : cell_of_(cell_of), n_rows_(n_rows), n_trees_(n_trees), rows_(n_trees), starts_(n_trees) {
    parallel_for(n_trees, threads, progress, [&](size_t tree, size_t) {
      std::vector<uint32_t> cells(n_rows);
      for (size_t row = 0; row < n_rows; ++row) cells[row] = cells_of(row)[tree];
      auto& start = starts_[tree];
      start.resize(std::ranges::max(cells) + 2);
      for (const uint32_t cell : cells) ++start[cell];
      std::partial_sum(start.begin(), start.end(), start.begin());
      rows_[tree].resize(n_rows);
      for (size_t row = n_rows; row-- > 0;) rows_[tree][--start[cells[row]]] = row;
    });
  }

  // By row, the k others with the highest proximity, and that proximity; -1 and 0 for any lacking.
  void find_nearest(size_t k, int64_t* rows, uint32_t* shared, size_t threads,
                    Progress& progress) const {
    SharedCounts::for_each(*this, threads, progress, [&](SharedCounts& counts, size_t row) {
      const auto found = counts.nearest(k);
      for (size_t i = 0; i < k; ++i) {
        rows[row * k + i] = i < found.size() ? int64_t{found[i].row} : -1;
        shared[row * k + i] = i < found.size() ? found[i].shared : 0;
      }
    });
  }

  // By row, the sum of its squared proximities to all rows, itself included.
  void sum_squares(double* sums, size_t threads, Progress& progress) const {
    double visits = 0;
    for (const auto& start : starts_)
      for (size_t cell = 0; cell + 1 < start.size(); ++cell)
        visits += double(start[cell + 1] - start[cell]) * (start[cell + 1] - start[cell]);
    if (visits > double(n_rows_) * n_trees_ * n_trees_)
      return sum_squares_by_tree_pairs(sums, threads, progress);
    SharedCounts::for_each(*this, threads, progress, [&](SharedCounts& counts, size_t row) {
      uint64_t sum = 0;
      counts.count_all([&](uint32_t, uint64_t shared) { sum += shared * shared; });
      sums[row] = sum;
    });
  }

 private:
  using Rows = std::span<const uint32_t>;

  struct Neighbor {
    uint32_t row, shared;

    // Nearer ones sort first.
    bool operator<(const Neighbor& other) const {
      return shared != other.shared ? shared > other.shared : row < other.row;
    }
  };

  // How many cells one row shares with each of the others. Each thread has its own.
  class SharedCounts {
   public:
    explicit SharedCounts(const Cells& cells)
        : cells_(cells),
          shared_(cells.n_rows_),
          found_(cells.n_rows_ + 1),
          lists_(cells.n_trees_) {}

    // Calls use(counts, row) for each row.
    template <class Use>
    static void for_each(const Cells& cells, size_t threads, Progress& progress, Use use) {
      std::vector<SharedCounts> by_thread(std::min(threads, cells.n_rows_ / 64 + 1),
                                          SharedCounts(cells));
      parallel_ranges(cells.n_rows_, 64, by_thread.size(), progress,
                      [&](size_t begin, size_t end, size_t worker) {
                        // In the first tree's order, so that one row leaves in the cache what the
                        // next one needs.
                        for (const uint32_t row : Rows(&cells.rows_[0][begin], end - begin)) {
                          by_thread[worker].begin(row);
                          use(by_thread[worker], row);
                        }
                      });
    }

    // Calls use(row, proximity) for every row that shares a cell, itself included.
    template <class Use>
    void count_all(Use use) {
      for (const Rows list : lists_)
        for (const uint32_t other : list) count(other);
      for (size_t i = 0; i < n_found_; ++i) use(found_[i], shared_[found_[i]]);
    }

    std::span<const Neighbor> nearest(size_t k) {
      best_.clear();
      size_t visits = 0;
      for (const Rows list : lists_) visits += list.size();
      if (visits <= tuning::kSmallCell * lists_.size())
        count_all([&](uint32_t other, uint32_t shared) { offer({other, shared}, k); });
      else
        search(k);
      std::sort_heap(best_.begin(), best_.end());
      return best_;
    }

   private:
    void begin(size_t row) {
      while (n_found_) shared_[found_[--n_found_]] = 0;
      row_ = row;
      for (size_t tree = 0; tree < lists_.size(); ++tree)
        lists_[tree] = cells_.rows_in(tree, cells_.cells_of(row)[tree]);
    }

    // Visits the smallest cells first, and compares a row in full once it has been found a few
    // times. Any other row can make up only so much in the cells that remain, so the largest are
    // spared.
    void search(size_t k) {
      const size_t n_trees = lists_.size();
      const uint32_t few = 1 + n_trees / 8;
      std::ranges::stable_sort(lists_, {}, [](Rows list) { return list.size(); });
      const auto settled = [&](size_t most) {
        return best_.size() == k && best_[0].shared >= most;
      };
      for (const uint32_t other : lists_[0]) {
        shared_[found_[n_found_++] = other] = few;
        offer(compare(other), k);
        if (settled(n_trees)) return;
      }
      for (size_t m = 1; m < n_trees && !settled(std::min<size_t>(m, few) - 1 + n_trees - m); ++m)
        for (const uint32_t other : lists_[m])
          if (count(other) == few) offer(compare(other), k);
      if (settled(few - 1)) return;  // otherwise every cell was visited, and the counts are whole
      for (size_t i = 0; i < n_found_; ++i)
        if (shared_[found_[i]] < few) offer({found_[i], shared_[found_[i]]}, k);
    }

    uint32_t count(uint32_t other) {
      found_[n_found_] = other;
      n_found_ += shared_[other] == 0;
      return ++shared_[other];
    }

    Neighbor compare(uint32_t other) const {
      const uint32_t *ours = cells_.cells_of(row_), *theirs = cells_.cells_of(other);
      uint32_t shared = 0;
      for (size_t tree = 0; tree < lists_.size(); ++tree) shared += ours[tree] == theirs[tree];
      return {other, shared};
    }

    void offer(Neighbor candidate, size_t k) {
      if (candidate.row == row_ || (best_.size() == k && !(candidate < best_.front()))) return;
      if (best_.size() == k) {
        std::pop_heap(best_.begin(), best_.end());
        best_.pop_back();
      }
      best_.push_back(candidate);
      std::push_heap(best_.begin(), best_.end());
    }

    const Cells& cells_;
    size_t row_ = 0, n_found_ = 0;
    std::vector<uint32_t> shared_, found_;
    std::vector<Rows> lists_;     // the row's cell in each tree
    std::vector<Neighbor> best_;  // a heap, with the farthest on top
  };

  Rows rows_in(size_t tree, size_t cell) const {
    const uint32_t* start = &starts_[tree][cell];
    return {rows_[tree].data() + start[0], start[1] - start[0]};
  }
  const uint32_t* cells_of(size_t row) const { return cell_of_ + row * n_trees_; }

  // A squared proximity counts the pairs of trees in both of which two rows share a cell. So the
  // sum counts, for each pair of trees, the rows that are in both cells: large cells cost no more.
  void sum_squares_by_tree_pairs(double* sums, size_t threads, Progress& progress) const {
    std::vector<std::atomic<uint64_t>> totals(n_rows_);
    parallel_for(n_trees_, threads, progress, [&](size_t tree, size_t) {
      // Each later tree has a counter for each of its cells.
      std::vector<size_t> offset(n_trees_ + 1);
      for (size_t u = tree + 1; u < n_trees_; ++u) offset[u + 1] = offset[u] + starts_[u].size();
      std::vector<uint32_t> counters(offset.back());
      const auto for_later_cells = [&](uint32_t row, auto use) {
        const uint32_t* cells = cells_of(row);
        for (size_t u = tree + 1; u < n_trees_; ++u) use(counters[offset[u] + cells[u]]);
      };
      for (size_t cell = 0; cell + 1 < starts_[tree].size(); ++cell) {
        const Rows rows = rows_in(tree, cell);
        for (const uint32_t row : rows) for_later_cells(row, [](uint32_t& count) { ++count; });
        for (const uint32_t row : rows) {
          uint64_t in_both = 0;
          for_later_cells(row, [&](uint32_t count) { in_both += count; });
          totals[row] += rows.size() + 2 * in_both;
        }
        for (const uint32_t row : rows) for_later_cells(row, [](uint32_t& count) { count = 0; });
        progress.check();
      }
    });
    std::copy(totals.begin(), totals.end(), sums);
  }

  const uint32_t* cell_of_;
  size_t n_rows_, n_trees_;
  std::vector<std::vector<uint32_t>> rows_, starts_;  // by tree: its rows, cell by cell
};

}  // namespace bagwood
