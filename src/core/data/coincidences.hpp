// For each distinct row that repeats, about how many others would equal it by chance.
//
// Columns depend on each other, so the product of their values' shares would be far too small.
// Instead the rows are sorted, and each is compared with its neighbours. The rows that agree with
// it for longest could have been its twins, had they also agreed from there on.
#pragma once

#include "base/threads.hpp"
#include "data/ranker.hpp"
#include "data/row_hashes.hpp"

namespace bagwood {

class Coincidences {
 public:
  // `rows` are the matrix's distinct rows, and `repeated` are positions in that list.
  Coincidences(const Matrix& matrix, std::span<const int64_t> rows,
               std::span<const int64_t> repeated, Progress& progress)
      : n_(rows.size()), repeated_(repeated) {
    for (size_t j = 0; j < std::min(matrix.columns, kMostColumns); ++j) {
      progress.check();
      read_column(matrix, rows, j);
      columns_.push_back(encode(j + kMostColumns < matrix.columns));
    }
    // The most varied columns come first, since the others may follow from them.
    std::ranges::stable_sort(columns_, std::greater(), &CodedColumn::n_codes);
    compare_neighbours();
  }

  void estimate(double* chances) const {
    std::vector<uint32_t> run_starts(n_ + 1);
    for (uint32_t j = 0; j <= columns_.size(); ++j) {
      // A run of sorted rows agrees in the first j columns.
      uint32_t n_runs = 1, n_equal = 0;
      const uint64_t earlier = (uint64_t{1} << j) - 1;
      for (uint32_t i = 1; i < n_; ++i) {
        const bool starts_run = differs_[i] & earlier;
        run_starts[n_runs] = i;
        n_runs += starts_run;
        n_equal += starts_run & ~(differs_[i] >> j);
      }
      run_starts[n_runs] = n_;
      // Past their first difference, neighbours agree by luck, or as this column follows others.
      const double follows = double(n_equal) / std::max(n_runs - 1, 1u);
      for (size_t k = 0; k < repeated_.size(); ++k) {
        const uint32_t place = place_[repeated_[k]];
        const bool next_is_nearer = n_agreed(place + 1) > n_agreed(place);
        const uint32_t nearest = place + next_is_nearer;
        if (n_agreed(nearest) == j) {
          const uint32_t* end = std::upper_bound(&run_starts[0], &run_starts[n_runs], place);
          chances[k] = end[0] - end[-1] - 1;
        }
        if (n_agreed(nearest) > j || j == columns_.size()) continue;
        const double share = columns_[j].shares[k];
        chances[k] *= differs_[nearest] >> j & 1 ? share : std::max(share, follows);
      }
    }
  }

 private:
  static constexpr size_t kMostColumns = 32;

  struct CodedColumn {
    uint32_t n_codes;
    std::vector<uint32_t> codes;  // by distinct row
    std::vector<double> shares;   // by repeated row: the chance that another row has its value
  };

  // Fills `keys_`. In a wide matrix, each key is a hash of several columns.
  void read_column(const Matrix& matrix, std::span<const int64_t> rows, size_t j) {
    if (j + kMostColumns < matrix.columns) {
      std::ranges::transform(rows, keys_.begin(), RowHasher(matrix, j, kMostColumns, 0));
      return;
    }
    std::ranges::transform(rows, keys_.begin(),
                           [=](int64_t row) { return key_of(matrix.at(row, j)); });
  }

  static uint32_t scramble(uint64_t key) {
    uint64_t bits = std::bit_cast<uint64_t>(value_of(key));
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
    return __builtin_bswap64(bits ^ bits >> 29);
  }

  // Numbers the distinct `keys_`.
  CodedColumn encode(bool hashed) {
    find_first_equal(keys_, firsts_.data());
    std::vector<uint32_t> counts(n_), code_of_first(n_);
    std::vector<uint64_t> distinct;
    for (uint32_t i = 0; i < n_; ++i) ++counts[firsts_[i]];
    items_.clear();
    for (uint32_t i = 0; i < n_; ++i) {
      if (!counts[i]) continue;
      distinct.push_back(keys_[i]);
      items_.push_back({scramble(keys_[i]), i});
    }
    // Codes are in an arbitrary order, so that close values are no likelier to be neighbours.
    sort_items(items_, 0, UINT32_MAX, spare_);
    const uint32_t n_codes = items_.size();
    for (uint32_t code = 0; code < n_codes; ++code) code_of_first[items_[code].row] = code;

    CodedColumn column{n_codes, std::vector<uint32_t>(n_), {}};
    for (size_t i = 0; i < n_; ++i) column.codes[i] = code_of_first[firsts_[i]];
    // Steps between hashes mean nothing, so they count as those of random numbers do on average.
    const double n_possible =
        hashed ? (n_codes - 1.0) * (n_codes - 1.0) + 1 : count_steps(distinct);
    for (int64_t i : repeated_)
      column.shares.push_back(std::max((counts[firsts_[i]] - 1.0) / n_, 1 / n_possible));
    return column;
  }

  // How many values fit in the range of these, at the finest step that is seen among them.
  double count_steps(std::vector<uint64_t>& distinct) {
    const uint64_t lowest = key_of(-1e300), highest = key_of(1e300);  // so that nothing overflows
    double least = 0;
    for (uint64_t& key : distinct) {
      if (key) key = std::clamp(key, lowest, highest);
      least = std::min(least, value_of(key));
    }
    std::ranges::replace(distinct, uint64_t{0}, key_of(2 * least - 1));  // the missing value
    ranker_.rank(distinct);
    const uint32_t last = ranker_.n_ranks() - 1;
    double finest = std::numeric_limits<double>::infinity();
    for (uint32_t rank = 0; rank < last; ++rank)
      finest = std::min(finest, ranker_.value(rank + 1) - ranker_.value(rank));
    return (ranker_.value(last) - ranker_.value(0)) / finest + 1;
  }

  // Sorts by column j, and then each run of equal codes by the later columns.
  void sort_rows(Item* rows, uint32_t n, size_t j) {
    if (n < 2 || j == columns_.size()) return;
    for (Item& item : std::span(rows, n)) item.key = columns_[j].codes[item.row];
    const Item* sorted =
        sort_by_bits(rows, spare_.data(), n, 0, std::bit_width(columns_[j].n_codes - 1));
    if (sorted != rows) std::copy_n(sorted, n, rows);
    for (uint32_t begin = 0, end = 0; begin < n; begin = end) {
      while (end < n && rows[end].key == rows[begin].key) ++end;
      sort_rows(rows + begin, end - begin, j + 1);
    }
  }

  void compare_neighbours() {
    items_.resize(n_);
    spare_.resize(n_);
    for (uint32_t i = 0; i < n_; ++i) items_[i] = {0, i};
    sort_rows(items_.data(), n_, 0);
    for (uint32_t i = 0; i < n_; ++i) place_[items_[i].row] = i;
    differs_[0] = differs_[n_] = UINT64_MAX;  // the two ends have no neighbour
    std::vector<uint32_t> codes(n_);
    for (size_t j = 0; j < columns_.size(); ++j) {
      for (size_t i = 0; i < n_; ++i) codes[i] = columns_[j].codes[items_[i].row];
      for (size_t i = 1; i < n_; ++i) differs_[i] |= uint64_t{codes[i] != codes[i - 1]} << j;
    }
  }

  // The number of leading columns in which sorted row i agrees with the one before it.
  uint32_t n_agreed(uint32_t i) const {
    return std::countr_zero(differs_[i] | uint64_t{1} << columns_.size());
  }

  const size_t n_;
  const std::span<const int64_t> repeated_;
  std::vector<CodedColumn> columns_;
  std::vector<uint32_t> place_ = std::vector<uint32_t>(n_);  // of each row, once they are sorted
  // Bit j of entry i says whether sorted row i differs in column j from the one before it.
  std::vector<uint64_t> differs_ = std::vector<uint64_t>(n_ + 1);
  Ranker ranker_;
  std::vector<uint64_t> keys_ = std::vector<uint64_t>(n_);  // of the current column
  std::vector<int64_t> firsts_ = std::vector<int64_t>(n_);  // the first row with the same key
  Buffer<Item> items_, spare_;
};

}  // namespace bagwood
