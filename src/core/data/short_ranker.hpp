// Ranks the columns of a table that has few rows and many columns, eight at once in a sorting
// network. The network sorts keys of 32 bits: a rounded value, and then its row. The few values
// that rounding has made equal are put in order afterwards.
#pragma once

#include "base/network.hpp"
#include "data/ranker.hpp"

namespace bagwood {

class ShortRanker {
 public:
  static constexpr size_t kLanes = 8;

  static bool suits(const Matrix& matrix) {
    return matrix.rows <= 1024 && matrix.columns >= matrix.rows;
  }

  explicit ShortRanker(uint32_t rows)
      : n_(rows),
        row_mask_(std::bit_ceil(rows) - 1),
        network_(block_network((rows + kBlock - 1) / kBlock)),
        values_(rows),
        keys_(rows + kBlock) {}

  // Takes the eight columns from `first` on. Past the table's end, the last is repeated.
  void sort_roughly(const Matrix& matrix, size_t first) {
    matrix.typed([&, n = ptrdiff_t{n_}, to = values_.data(), down = matrix.row_step](auto* x) {
      ptrdiff_t across[kLanes];
      for (size_t k = 0; k < kLanes; ++k)
        across[k] = std::min(first + k, matrix.columns - 1) * matrix.column_step;
      for (ptrdiff_t row = 0; row < n; ++row, x += down) {
        __builtin_prefetch(x + across[kLanes - 1] + 3 * kLanes);  // for a later call
        for (size_t k = 0; k < kLanes; ++k) to[row][k] = x[across[k]];
      }
    });
    for (size_t k = 0; k < kLanes; k += 4) {
      // Distances from one of the column's values keep more digits than the values would.
      const Double4 start = load<Double4>(&values_[0][k]);
      const Double4 origin = keep(equal(start - start, Double4{}), start);
      for (int32_t row = 0, n = n_, mask = row_mask_; row < n; ++row) {
        const Float4 x =
            __builtin_convertvector(load<Double4>(&values_[row][k]) - origin + 0, Float4);
        const Int4 ordered = Int4(x) ^ (Int4(x) >> 31 & INT32_MAX);
        store(&keys_[row][k], ((x == x ? ordered : INT32_MIN) & ~mask) | row);
      }
    }
    sort_lanes(reinterpret_cast<int32_t (*)[kLanes]>(keys_.data()), n_, network_);
  }

  // Writes one of those columns' ranks, by row, and says whether it has missing values.
  template <class Rank>
  bool rank(size_t lane, uint8_t* ranks) {
    const size_t n = n_;
    const int32_t mask = row_mask_;
    const auto value = [=, values = values_.data()](int32_t key) {
      return values[key & mask][lane];
    };
    const auto key = [=, keys = keys_.data()](size_t i) { return keys[i][lane]; };
    const auto set = [=](size_t i, Rank rank) {
      store(ranks + (key(i) & mask) * sizeof rank, rank);
    };

    size_t missing = 0;
    for (; missing < n && std::isnan(value(key(missing))); ++missing) set(missing, 0);
    if (missing == n) return true;
    uint32_t rank = missing > 0;
    double last = value(key(missing));
    for (size_t i = missing; i < n; ++i) {
      if (value(key(i)) < last) [[unlikely]] {  // go back to the first of the equal rounded values
        const size_t wrong = i;
        while (i > missing && (key(i - 1) | mask) == (key(wrong) | mask)) --i;
        rank = load<Rank>(ranks + (key(i) & mask) * sizeof(Rank));
        sort_run(lane, i);
        last = value(key(i));
      }
      const double x = value(key(i));
      rank += x > last;
      last = x;
      set(i, rank);
    }
    if (std::isinf(value(key(missing))) || std::isinf(last)) throw InfiniteValue();
    return missing > 0;
  }

 private:
  // Puts the keys that share the rounded value of the `first` in the order of their true values.
  [[gnu::noinline]] void sort_run(size_t lane, size_t first) {
    run_.clear();
    const int32_t rounded = keys_[first][lane] & ~row_mask_;
    for (size_t i = first; i < n_ && (keys_[i][lane] & ~row_mask_) == rounded; ++i)
      run_.push_back(keys_[i][lane]);
    std::ranges::sort(run_, {}, [&](int32_t key) { return values_[key & row_mask_][lane]; });
    for (int32_t key : run_) keys_[first++][lane] = key;
  }

  template <class T>
  struct alignas(32) Lanes : std::array<T, kLanes> {};

  uint32_t n_;
  int32_t row_mask_;
  std::vector<Comparator> network_;
  std::vector<Lanes<double>> values_;  // by row
  std::vector<Lanes<int32_t>> keys_;
  std::vector<int32_t> run_;
};

}  // namespace bagwood
