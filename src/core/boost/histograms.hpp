// The best cut of a few columns, among the edges of their bins. A bin is a code without its low
// bits. Each node drops as few as it can afford, so bins get finer as the tree closes in.
#pragma once

#include "boost/dense.hpp"

namespace bagwood::boosting {

class Histograms : public DenseColumns {
 public:
  Histograms(const Codes& codes, const Plan& plan)
      : DenseColumns(codes, plan), slots_(codes.order.size()), bins_(kTogether * kPitch) {
    sides_.clear(kMostBins + 2 * kLanes);
  }

  void start(const Branch& root, Random& random) {
    std::iota(slots_.begin(), slots_.end(), 0);
    for (size_t c = 0; c < categories_.size(); ++c)
      categories_[c].order(root, random,
                           [own = &own_[c * codes_.rows]](uint32_t row, Code x) { own[row] = x; });
  }

  // Draws columns until enough of them have varied in the node.
  Cut find(std::span<const Branch> branches, uint32_t b, Random& random) {
    const Branch& node = branches[b];
    Cut best;
    for (size_t drawn = 0, varied = 0; varied < plan_.max_features && drawn < slots_.size();) {
      Range ranges[kTogether];
      size_t count = 0;
      while (count < std::min(kTogether, plan_.max_features - varied) && drawn < slots_.size()) {
        std::swap(slots_[drawn], slots_[drawn + random.below(slots_.size() - drawn)]);
        const Range range = ranges[count] = range_of(branches, b, slots_[drawn++]);
        count += range.low + !range.has_missing <= range.high;
      }
      if (count == 1) fill<1>(node.rows, ranges);
      if (count == 2) fill<2>(node.rows, ranges);
      if (count == 3) fill<3>(node.rows, ranges);
      if (count == 4) fill<4>(node.rows, ranges);
      for (size_t k = 0; k < count; ++k) varied += scan(node, ranges[k], &bins_[k * kPitch], best);
    }
    return best;
  }

  auto sides(Cut cut) const {
    return [codes = column(cut.column), mask = mask_for(cut.missing_right), cut](uint32_t row) {
      return is_above(codes[row], mask, cut.place);
    };
  }

 private:
  static constexpr size_t kTogether = 4;           // columns in one pass over the rows
  static constexpr size_t kPitch = kMissing + 68;  // keeps them out of each other's cache sets
  static constexpr size_t kLeastBins = 128, kMostBins = 512, kRowsPerBin = 2;

  struct Range {
    uint32_t slot;
    int low, high, shift;  // the codes that the node's ancestors let through, and the bits to drop
    bool has_missing;
  };

  Range range_of(std::span<const Branch> branches, uint32_t b, uint32_t slot) const {
    const size_t bins = std::clamp(branches[b].rows.size() / kRowsPerBin, kLeastBins, kMostBins);
    int low = 0, high = int(n_codes(slot)) - 1;
    for (; b; b = branches[b].parent) {
      const Branch& parent = branches[branches[b].parent];
      if (parent.cut.column != slot) continue;
      if (b == parent.left) high = std::min<int>(high, parent.cut.place);
      if (b != parent.left) low = std::max<int>(low, parent.cut.place + 1);
    }
    const int shift = std::bit_width(std::max(high - low, 0) / uint32_t(bins));
    return {slot, low, high, shift, codes_.table.columns[codes_.order[slot]].has_missing};
  }

  template <size_t count>
  void fill(std::span<const Drawn> rows, const Range* ranges) {
    const uint16_t* codes[count];
    size_t shifts[count];
    for (size_t k = 0; k < count; ++k) {
      codes[k] = reinterpret_cast<const uint16_t*>(column(ranges[k].slot));
      shifts[k] = ranges[k].shift;
    }
    Float4* bins = bins_.data();
    for (const Drawn& drawn : rows) {
      const Float4 sums = drawn.sums();
      const size_t row = drawn.row;
      for (size_t k = 0; k < count; ++k)
        bins[k * kPitch + (size_t{codes[k][row]} >> shifts[k])] += sums;
    }
  }

  // Offers the bins' edges, and empties the bins. Returns whether the rows were in several.
  bool scan(const Branch& node, const Range& range, Float4* bins, Cut& best) {
    const int first = range.low >> range.shift, size = (range.high >> range.shift) - first + 1;
    const Float4 missing = std::exchange(bins[kMissing >> range.shift], Float4{});
    float *gradient = sides_.gradient.data(), *hessian = sides_.hessian.data();
    float* count = sides_.count.data();
    Float4 sums{};
    int filled = missing[2] > 0;
    for (int k = 0; k < size; ++k) {
      const Float4 bin = std::exchange(bins[first + k], Float4{});
      filled += bin[2] > 0;
      sums += bin;
      gradient[k] = sums[0];
      hessian[k] = sums[1];
      count[k] = sums[2];
    }
    if (filled < 2) return false;
    store(count + size, all(INFINITY));  // no cut lies past the last bin

    const float rises = sign(range.slot);
    for (int k = 0; rises && k < size; ++k) signs_[k] = count[k] < sums[2] ? -rises : 0;

    const Gains gains(plan_, node);
    for (const bool missing_right : {true, false}) {
      const int k = sides_.best(gains, 0, size, missing_right ? Float4{} : missing,
                                rises ? signs_ : nullptr, best.gain);
      if (k >= 0) {
        int next = k + 1;  // the cut goes halfway to the next bin that has rows
        while (count[next] == count[k]) ++next;
        const uint32_t above = (2 * first + k + 1 + next) << range.shift >> 1;
        best = {best.gain, range.slot, next == size ? kOnlyMissing : above - 1, missing[2] > 0,
                missing_right};
        best.sign = sign(range.slot, best.place);
      }
      if (missing[2] == 0) break;
    }
    return true;
  }

  std::vector<uint32_t> slots_;  // those that a node has drawn come first
  std::vector<Float4> bins_;     // all 0 between searches
  Sides sides_;
  float signs_[kMostBins + 2 * kLanes] = {};  // by cut, for its left side
};

}  // namespace bagwood::boosting
