// Extra trees' search: one random cut in each candidate column, four columns side by side.
// It reads the values themselves, so a dense table is never ranked for it.
#pragma once

#include "split/scan.hpp"

namespace bagwood {

// Uniform above `low`, up to `high`. With one value, only the missing ones can be cut off.
inline double random_threshold(double low, double high, double chance) {
  const double threshold = low * (1 - chance) + high * chance;  // cannot overflow
  return low < threshold && threshold <= high ? threshold : low < high ? high : kInfinity;
}

class RandomCuts {
 public:
  static constexpr size_t kLanes = 4;

  // Offers a cut for each of up to four columns, and notes whether each varies in the node.
  void search(BestSplit& best, std::span<const uint32_t> columns, uint32_t first_draw,
              Random& random, uint8_t* varies);

 private:
  struct Extent {
    Double4 low, high;
    uint32_t missing;  // a bit for each lane
  };
  struct Outcome {
    Double4 gain, left_weight, left_rows;
  };

  Extent gather(const NodeStats& node, const uint32_t* columns);
  template <class GoesLeft>
  Outcome weigh(const NodeStats& node, GoesLeft goes_left);

  std::vector<Double4> values_, counts_;  // by position; by class
  Scanner scanner_;
};

}  // namespace bagwood
