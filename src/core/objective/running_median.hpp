// The weighted median of rows that are added one by one, and their distance from it.
// Their possible values are known and sorted, so a row only marks its value's rank. The median then
// steps from one marked rank to the next, which takes about one step a row.
#pragma once

#include <bit>
#include <span>

#include "base/bits.hpp"
#include "base/buffer.hpp"

namespace bagwood {

// A set of ranks as bits. Further bits mark the words in use, so that wide gaps are crossed
// quickly.
class RankSet {
 public:
  RankSet(size_t size, Buffer<uint64_t>& room)
      : words_(room.resize(size / kWord + size / (kWord * kWord) + 2)),
        used_(words_ + size / kWord + 1) {
    std::ranges::fill(room, 0);
  }
  void insert(size_t rank) {
    words_[rank / kWord] |= bit(rank);
    used_[rank / (kWord * kWord)] |= bit(rank / kWord);
  }
  // The nearest member above or below a rank. There must be one.
  size_t above(size_t rank) const {
    size_t word = rank / kWord;
    uint64_t bits = words_[word] & higher_bits(rank);
    if (!bits) [[unlikely]] {
      size_t group = word / kWord;
      for (bits = used_[group] & higher_bits(word); !bits;) bits = used_[++group];
      word = group * kWord + std::countr_zero(bits);
      bits = words_[word];
    }
    return word * kWord + std::countr_zero(bits);
  }
  size_t below(size_t rank) const {
    size_t word = rank / kWord;
    uint64_t bits = words_[word] & (bit(rank) - 1);
    if (!bits) [[unlikely]] {
      size_t group = word / kWord;
      for (bits = used_[group] & (bit(word) - 1); !bits;) bits = used_[--group];
      word = group * kWord + std::bit_width(bits) - 1;
      bits = words_[word];
    }
    return word * kWord + std::bit_width(bits) - 1;
  }

 private:
  static uint64_t bit(size_t place) { return uint64_t{1} << place % kWord; }
  static uint64_t higher_bits(size_t place) { return ~uint64_t{1} << place % kWord; }

  uint64_t *words_, *used_;
};

class RunningMedian {
 public:
  struct Room {
    Buffer<double> weights;
    Buffer<uint64_t> marks;
  };

  // `values` ascend. The search for the first median starts at the rank `guess`.
  RunningMedian(std::span<const double> values, size_t guess, Room& room)
      : values_(values.data()),
        weights_(room.weights.resize(values.size())),
        marked_(values.size(), room.marks),
        middle_(guess) {
    std::ranges::fill(room.weights, 0);
  }

  void add(size_t rank, double weight) {
    const Double2 row{weight, weight * values_[rank]};
    weights_[rank] += weight;
    marked_.insert(rank);
    all_ += row;
    lower_ += row * double(rank < middle_);
  }

  // The weighted sum of the rows' distances from their median.
  double cost() {
    while (2 * lower_[0] > all_[0]) {
      middle_ = marked_.below(middle_);
      lower_ -= at_middle();
    }
    while (2 * (lower_[0] + weights_[middle_]) < all_[0]) {
      lower_ += at_middle();
      middle_ = marked_.above(middle_);
    }
    const Double2 excess = all_ - 2 * lower_;
    return excess[1] - values_[middle_] * excess[0];
  }

  // After cost(). It is midway between two values where they halve the weight exactly.
  double median() const {
    const double excess = all_[0] - 2 * lower_[0], slack = all_[0] * 1e-14;
    const size_t low = excess <= slack ? marked_.below(middle_) : middle_;
    const size_t high = 2 * weights_[middle_] - excess <= slack ? marked_.above(middle_) : middle_;
    return low == high ? values_[low] : (values_[low] + values_[high]) / 2;
  }

  size_t middle() const { return middle_; }  // a rank next to the median

 private:
  Double2 at_middle() const { return Double2{1, values_[middle_]} * weights_[middle_]; }

  const double* values_;
  double* weights_;  // by rank
  RankSet marked_;
  size_t middle_;
  Double2 all_{}, lower_{};  // (weight, weighted sum) of all rows, and of those below the middle
};

}  // namespace bagwood
