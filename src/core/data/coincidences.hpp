// For each distinct row that repeats, about how many others would equal it by chance.
//
// Columns depend on each other, so the product of their values' shares would be far too small.
// Instead the rows are sorted, and each is compared with its neighbours. The rows that agree with
// it for longest could have been its twins, had they also agreed from there on.
#pragma once

#include "data/row_hashes.hpp"
#include "data/table.hpp"

namespace bagwood {

class Coincidences {
 public:
  // `rows` are the matrix's distinct rows, and `repeated` are positions in that list. `table` is
  // the matrix with all columns ranked, which saves most of the work, or null.
  Coincidences(const Matrix& matrix, const Table* table, std::span<const int64_t> rows,
               std::span<const int64_t> repeated, Progress& progress)
      : matrix_(matrix), rows_(rows), repeated_(repeated) {
    for (size_t j = 0; j < std::min(matrix.columns, kMostColumns); ++j) {
      progress.check();
      columns_.push_back(read_column(j, table));
    }
    // The most varied columns come first, since the others may follow from them.
    std::ranges::stable_sort(columns_, std::greater(), &CodedColumn::n_values);
    compare_neighbours();
  }

  void estimate(double* chances) const {
    std::vector<double> follows;
    for (size_t j = 0; j < columns_.size(); ++j) follows.push_back(share_following(j));
    std::vector<Item> by_place;
    for (uint32_t k = 0; k < repeated_.size(); ++k) by_place.push_back({place_[repeated_[k]], k});
    std::ranges::sort(by_place, {}, &Item::key);

    // By j, the latest run of sorted rows that agree in their first j columns.
    uint32_t begins[kMostColumns + 1] = {}, ends[kMostColumns + 1] = {};
    for (const auto [place, k] : by_place) {
      const uint32_t nearest = place + (n_agreed(place + 1) > n_agreed(place));
      const uint32_t agreed = n_agreed(nearest);
      uint32_t &begin = begins[agreed], &end = ends[agreed];
      if (place >= end) {
        for (begin = place; begin > 0 && n_agreed(begin) >= agreed;) --begin;
        for (end = place + 1; end < n_ && n_agreed(end) >= agreed;) ++end;
      }
      chances[k] = end - begin - 1;
      for (size_t j = agreed; j < columns_.size(); ++j) {
        const double share = columns_[j].shares[k];
        chances[k] *= differs_[nearest] >> j & 1 ? share : std::max(share, follows[j]);
      }
    }
  }

  // Gives each distinct row a number, which it shares with those of the same features.
  void number_features(int64_t* features) const {
    for (size_t i = 0, number = 0; i < n_; ++i)
      features[items_[i].row] = number += differs_[i] != 0;
  }

 private:
  static constexpr size_t kMostColumns = 32, kFewRows = 32;

  struct CodedColumn {
    Column numbers;  // by row of the matrix: equal for equal values, and only for those
    Buffer<uint32_t> own_numbers;  // where there is no table to hold them
    uint32_t n_values = 0, code_bits = 32;
    std::vector<uint32_t> codes;  // by number
    std::vector<double> shares;   // by repeated row: the chance that another row has its value
  };

  // In a wide matrix, each value is a hash of several columns.
  CodedColumn read_column(size_t j, const Table* table) {
    const bool hashed = j + kMostColumns < matrix_.columns;
    const RowHasher hash(matrix_, j, kMostColumns, 0);
    const auto key = [&](size_t row) { return hashed ? hash(row) : key_of(matrix_.at(row, j)); };
    CodedColumn column;
    std::span<uint64_t> keys;
    const auto read_keys = [&] {
      keys = {keys_.resize(n_), n_};
      std::ranges::transform(rows_, keys.begin(), key);
    };
    if (table && !hashed) {
      column.numbers = table->columns[j];
    } else {
      read_keys();
      number_keys(keys, column);
    }

    const Column numbers = column.numbers;
    values_.assign(keys.empty() ? std::min<size_t>(numbers.mask, table->top_rank) + 1 : n_, {});
    for (uint32_t i = 0; i < n_; ++i) {
      Value& value = values_[numbers.rank(rows_[i])];
      value = {value.count + 1, i};
    }
    Item* items = items_.resize(values_.size());
    uint32_t n_values = 0;
    for (uint32_t number = 0, end = values_.size(); number < end; ++number) {
      items[n_values] = {values_[number].example, number};
      n_values += values_[number].count > 0;
    }
    uint64_t* distinct = distinct_.resize(n_values);
    items_.resize(n_values);
    // Where the table has ranked many values, one pass down the column beats a search for each.
    if (keys.empty() && n_values > n_ / 4) read_keys();
    for (uint32_t k = 0; k < n_values; ++k)
      distinct[k] = keys.empty() ? key(rows_[items[k].key]) : keys[items[k].key];
    for (uint32_t k = 0; k < n_values; ++k) items[k].key = scramble(distinct[k]);
    write_codes(column);

    // Steps between hashes mean nothing, so they count as those of random numbers do on average.
    const double others = column.n_values - 1.0;
    const double n_possible = hashed ? others * others + 1 : count_steps(distinct_);
    for (int64_t i : repeated_)
      column.shares.push_back(
          std::max((values_[numbers.rank(rows_[i])].count - 1.0) / n_, 1 / n_possible));
    return column;
  }

  void number_keys(std::span<const uint64_t> keys, CodedColumn& column) const {
    std::vector<int64_t> firsts(n_);
    find_first_equal(keys, firsts.data());
    uint32_t* numbers = column.own_numbers.resize(matrix_.rows);
    for (size_t i = 0; i < n_; ++i) numbers[rows_[i]] = firsts[i];
    column.numbers = {reinterpret_cast<uint8_t*>(numbers), sizeof *numbers, UINT32_MAX};
  }

  // Codes are in an arbitrary order, so that close values are no likelier to be neighbours.
  static uint32_t scramble(uint64_t key) {
    uint64_t bits = std::bit_cast<uint64_t>(value_of(key));
    bits = (bits ^ bits >> 32) * 0x9e3779b97f4a7c15;
    return __builtin_bswap64(bits ^ bits >> 29);
  }

  // From `items_`, which are (code, number). Few codes are made small, so that rows sort sooner.
  void write_codes(CodedColumn& column) {
    column.n_values = items_.size();
    column.codes.resize(items_.end()[-1].row + 1);
    if (column.n_values <= n_ / 16) {
      sort_items(items_, 0, UINT32_MAX, spare_);
      for (uint32_t code = 0; code < column.n_values; ++code) items_[code].key = code;
      column.code_bits = std::bit_width(column.n_values - 1);
    }
    for (const auto [code, number] : items_) column.codes[number] = code;
  }

  // How many values fit in the range of these, at the finest step that is seen among them.
  double count_steps(std::span<uint64_t> distinct) {
    const uint64_t lowest = key_of(-1e300), highest = key_of(1e300);  // so that nothing overflows
    double least = 0;
    for (uint64_t& key : distinct) {
      if (key) key = std::clamp(key, lowest, highest);
      least = std::min(least, value_of(key));
    }
    std::ranges::replace(distinct, uint64_t{0}, key_of(2 * least - 1));  // the missing value
    if (!std::ranges::is_sorted(distinct)) {
      ranker_.rank(distinct);
      std::vector<uint64_t> sorted(distinct.size());
      for (size_t i = 0; i < sorted.size(); ++i) sorted[ranker_.ranks[i]] = distinct[i];
      distinct = distinct.first(ranker_.n_ranks());
      std::copy_n(sorted.begin(), distinct.size(), distinct.begin());
    }
    double finest = std::numeric_limits<double>::infinity();
    for (size_t i = 1; i < distinct.size(); ++i)
      if (distinct[i] != distinct[i - 1])
        finest = std::min(finest, value_of(distinct[i]) - value_of(distinct[i - 1]));
    return (value_of(distinct.back()) - value_of(distinct[0])) / finest + 1;
  }

  // Sorts by column j, and then each run of equal codes by the later columns.
  void sort_rows(Item* items, uint32_t n, size_t j) {
    if (j == columns_.size()) return;
    const CodedColumn& column = columns_[j];
    for (Item& item : std::span(items, n))
      item.key = column.codes[column.numbers.rank(rows_[item.row])];
    if (n <= kFewRows && column.code_bits == 32) {
      std::ranges::sort(items, items + n, {}, &Item::key);
    } else if (const Item* sorted = sort_by_bits(items, spare_.data(), n, 0, column.code_bits);
               sorted != items) {
      std::copy_n(sorted, n, items);
    }
    for (uint32_t begin = 0, end = 0; begin < n; begin = end) {
      while (end < n && items[end].key == items[begin].key) ++end;
      if (end - begin > 1) sort_rows(items + begin, end - begin, j + 1);
    }
  }

  void compare_neighbours() {
    items_.resize(n_);
    spare_.resize(n_);
    for (uint32_t i = 0; i < n_; ++i) items_[i] = {0, i};
    sort_rows(items_.data(), n_, 0);
    std::vector<uint32_t> sorted_rows(n_), numbers(n_);
    for (uint32_t i = 0; i < n_; ++i) {
      place_[items_[i].row] = i;
      sorted_rows[i] = rows_[items_[i].row];
    }
    differs_[0] = differs_[n_] = UINT32_MAX;  // the two ends have no neighbour
    for (uint32_t j = 0; j < columns_.size(); ++j) {
      const Column column = columns_[j].numbers;
      std::ranges::transform(sorted_rows, numbers.begin(),
                             [=](size_t row) { return column.rank(row); });
      for (size_t i = 1; i < numbers.size(); ++i)
        differs_[i] |= uint32_t{numbers[i] != numbers[i - 1]} << j;
    }
  }

  // Past their first difference, neighbours agree by luck, or as this column follows others.
  double share_following(size_t j) const {
    const uint32_t bit = 1u << j;
    uint32_t n_apart = 0, n_equal = 0;
    for (uint32_t differs : std::span(differs_).subspan(1, n_ - 1)) {
      const bool apart = differs & (bit - 1);
      n_apart += apart;
      n_equal += apart & !(differs & bit);
    }
    return double(n_equal) / std::max(n_apart, 1u);
  }

  // The number of leading columns in which sorted row i agrees with the one before it.
  uint32_t n_agreed(uint32_t i) const {
    return std::countr_zero(differs_[i] | uint64_t{1} << columns_.size());
  }

  const Matrix& matrix_;
  const std::span<const int64_t> rows_, repeated_;
  const size_t n_ = rows_.size();
  std::vector<CodedColumn> columns_;
  std::vector<uint32_t> place_ = std::vector<uint32_t>(n_);  // of each row, once they are sorted
  // Bit j of entry i says whether sorted row i differs in column j from the one before it.
  std::vector<uint32_t> differs_ = std::vector<uint32_t>(n_ + 1);
  Buffer<Item> items_, spare_;

  // Of the current column.
  struct Value {
    uint32_t count, example;  // of the distinct rows that have it
  };
  std::vector<Value> values_;  // by number
  Buffer<uint64_t> keys_, distinct_;
  Ranker ranker_;
};

}  // namespace bagwood
