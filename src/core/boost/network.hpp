// Trains a small neural network in one bag, by Adam (Kingma and Ba, 2015).
// model/parts/network.py describes the model.
#pragma once

#include "base/random.hpp"
#include "base/threads.hpp"
#include "boost/loss.hpp"

namespace bagwood::boosting {

// Each row has `dense` values for terms 0, 1, 2 and so on, and then names some terms whose value
// is 1. Term 0 is the intercept.
struct NetworkInputs {
  const float* values;
  const uint32_t* terms;
  size_t dense, named, n_terms;
};

class NetworkFit {
 public:
  static constexpr size_t kBatch = 32, kLayers = 3;

  // Layer by layer, there is a row of parameters for each input. The first layer's inputs are the
  // terms. The others' are the units before them, and then a 1.
  static size_t size(size_t n_terms, size_t units, const Loss& loss) {
    return (n_terms + units + 1) * units + (units + 1) * padded(loss.width);
  }

  // `state` has the parameters' running mean, which is the model, and then the parameters
  // themselves and Adam's two moments. `units` and the terms are whole numbers of vectors.
  NetworkFit(const NetworkInputs& inputs, const FoldedRows& data, size_t units, float* state)
      : inputs_(inputs),
        data_(data),
        state_(state),
        sizes_{padded(inputs.dense), units, units, padded(data.loss.width)},
        starts_{0, inputs.n_terms * units, (inputs.n_terms + units + 1) * units,
                size(inputs.n_terms, units, data.loss)},
        gradients_(starts_[kLayers]),
        turned_(units * std::max(units, sizes_[kLayers])) {
    for (size_t l = 0; l <= kLayers; ++l)
      values_[l] = slopes_[l] = errors_[l] = std::vector<float>(kBatch * sizes_[l]);
  }

  // Takes the steps from `first` to `end`. Returns the weighted loss of the rows out of the bag.
  double run(size_t bag, size_t first, size_t end, float penalty, Random random,
             Progress& progress) {
    std::vector<uint32_t> inside, outside;
    for (size_t i = 0; i < data_.size; ++i) (data_.fold[i] == bag ? outside : inside).push_back(i);
    for (size_t step = first, next = 0; step < end && !inside.empty(); ++step) {
      progress.check();
      for (uint32_t& row : rows_) {
        std::swap(inside[next], inside[next + random.below(inside.size() - next)]);
        row = inside[next];
        next = next + 1 < inside.size() ? next + 1 : 0;
      }
      forward(state_ + starts_[kLayers], kBatch, false);
      backward(state_ + starts_[kLayers]);
      update(step + 1, penalty);
    }
    double loss = 0;
    for (size_t i = 0; i < outside.size(); i += kBatch) {
      const size_t count = std::min(kBatch, outside.size() - i);
      std::copy_n(&outside[i], count, rows_);
      loss += forward(state_, count, true);
    }
    return loss;
  }

 private:
  static constexpr float kRate = 0.01f, kWarmSteps = 20;
  static constexpr float kDecay = 0.1f, kLasso = 0.05f;  // times the rate and the penalty
  static constexpr float kRecent = 8;  // the running mean is mostly of the last eighth of the steps

  // out = a b, where a's cell (i, k) is at i * down + k * across.
  static void multiply(const float* a, size_t down, size_t across, const float* b, float* out,
                       size_t rows, size_t inner, size_t columns) {
    for (size_t i = 0; i < rows; i += kLanes) {
      for (size_t j = 0; j < columns; j += kLanes) {
        Float8 sums[kLanes] = {};
        for (size_t k = 0; k < inner; ++k) {
          const Float8 x = load<Float8>(b + k * columns + j);
#pragma GCC unroll 8
          for (size_t r = 0; r < kLanes; ++r) sums[r] += a[(i + r) * down + k * across] * x;
        }
        for (size_t r = 0; r < kLanes; ++r) store(out + (i + r) * columns + j, sums[r]);
      }
    }
  }

  // Calls use(place of a row's outputs, place of parameters) for each of a layer's inputs of 1.
  template <class Use>
  void each_one(size_t l, Use use) const {
    const size_t units = sizes_[l + 1], named = inputs_.named;
    for (size_t i = 0; i < kBatch; ++i) {
      if (l) use(i * units, starts_[l] + sizes_[l] * units);
      for (size_t c = 0; !l && c < named; ++c)
        use(i * units, inputs_.terms[rows_[i] * named + c] * units);
    }
  }

  // Sets each layer's values, and the errors of the scores. If `judges`, it returns the weighted
  // loss of the first `count` rows.
  double forward(const float* parameters, size_t count, bool judges) {
    for (size_t i = 0, dense = inputs_.dense; i < kBatch; ++i)
      std::copy_n(inputs_.values + rows_[i] * dense, dense, &values_[0][i * sizes_[0]]);
    for (size_t l = 0; l < kLayers; ++l) {
      const size_t units = sizes_[l + 1];
      float *out = values_[l + 1].data(), *slopes = slopes_[l + 1].data();
      multiply(values_[l].data(), sizes_[l], 1, parameters + starts_[l], out, kBatch,
               l ? sizes_[l] : inputs_.dense, units);
      each_one(l, [=](size_t i, size_t p) { add_times(out + i, 1, parameters + p, units); });
      for (size_t k = 0; l + 1 < kLayers && k < kBatch * units; k += kLanes) {
        const Float8 x = load<Float8>(out + k);
        const Float8 gate = lesser(greater(x * 0.25f + 0.5f, Float8{}), all(1));
        store(out + k, x * gate);
        store(slopes + k, gate + only(below(absolute(x), all(2)), x * 0.25f));
      }
    }
    return data_.loss.width == 1 ? score_one(count, judges) : score_many(count);
  }

  double score_one(size_t count, bool judges) {
    double loss = 0;
    for (size_t i = 0; i < count; i += kLanes) {
      Float8 scores, y, weights;
      for (size_t r = 0; r < kLanes; ++r) {
        scores[r] = values_[kLayers][(i + r) * kLanes];
        y[r] = data_.y[rows_[i + r]];
        weights[r] = i + r < count ? data_.weights[rows_[i + r]] : 0;
      }
      const Float8 errors = weights * data_.loss.derivatives(scores, y).gradient;
      for (size_t r = 0; r < kLanes; ++r) errors_[kLayers][(i + r) * kLanes] = errors[r];
      if (judges) loss += data_.loss.value(scores, y, weights);
    }
    return loss;
  }

  double score_many(size_t count) {
    double loss = 0;
    for (size_t i = 0, span = sizes_[kLayers]; i < count; ++i) {
      float *scores = &values_[kLayers][i * span], *errors = &errors_[kLayers][i * span];
      std::fill(scores + data_.loss.width, scores + span, Loss::kNoClass);
      const float weight = data_.weights[rows_[i]];
      loss += weight * data_.loss.softmax(scores, data_.y[rows_[i]], errors);
      for (size_t k = 0; k < span; k += kLanes)
        store(errors + k, weight * load<Float8>(errors + k));
    }
    return loss;
  }

  void backward(const float* parameters) {
    float* gradients = gradients_.data();
    for (size_t l = kLayers; l-- > 0;) {
      const size_t before = sizes_[l], units = sizes_[l + 1];
      const float* errors = errors_[l + 1].data();
      multiply(values_[l].data(), 1, before, errors, gradients + starts_[l], before, kBatch, units);
      std::fill(gradients + starts_[l] + before * units, gradients + starts_[l + 1], 0);
      each_one(l, [=](size_t i, size_t p) { add_times(gradients + p, 1, errors + i, units); });
      if (l == 0) break;
      for (size_t k = 0; k < before; ++k)
        for (size_t u = 0; u < units; ++u)
          turned_[u * before + k] = parameters[starts_[l] + k * units + u];
      multiply(errors, units, 1, turned_.data(), errors_[l].data(), kBatch, units, before);
      for (size_t k = 0; k < kBatch * before; ++k) errors_[l][k] *= slopes_[l][k];
    }
  }

  // All parameters but the scores' intercepts decay. Those of a term also shrink together by a
  // fixed amount, as in the group lasso, which silences a term that tells nothing.
  void update(float step, float penalty) {
    const float rate = kRate * std::min(1.f, step / kWarmSteps);
    const float of_squares = std::max(0.01f, 1 / step), of_mean = kRecent / (step + kRecent);
    const size_t size = starts_[kLayers];
    float *mean = state_, *current = mean + size, *first = current + size, *second = first + size;
    for (size_t l = 0; l < kLayers; ++l) {
      const size_t units = sizes_[l + 1];
      const float length = l ? rate * std::sqrt(32.f / sizes_[l]) : rate;
      for (size_t row = starts_[l]; row < starts_[l + 1]; row += units) {
        float kept = row + units == size ? 1 : 1 - rate * penalty * kDecay;
        if (l == 0 && row > 0) {
          const float spread = std::sqrt(product(current + row, current + row, units) / units);
          kept *= std::max(0.f, 1 - rate * penalty * kLasso / (spread + 1e-9f));
        }
        for (size_t k = row; k < row + units; k += kLanes) {
          const Float8 g = load<Float8>(&gradients_[k]) + 1e-12f;  // so that nothing gets denormal
          const Float8 m = approach(first + k, g, 0.1f),
                       v = approach(second + k, g * g, of_squares);
          const Float8 x = kept * load<Float8>(current + k) + length * m / (root(v) + 1e-3f);
          store(current + k, x);
          approach(mean + k, x, of_mean);
        }
      }
    }
  }

  static Float8 approach(float* mean, Float8 x, float share) {
    const Float8 moved = load<Float8>(mean) + share * (x - load<Float8>(mean));
    store(mean, moved);
    return moved;
  }

  const NetworkInputs inputs_;
  const FoldedRows& data_;
  float* state_;
  const size_t sizes_[kLayers + 1], starts_[kLayers + 1];  // of a row's values; of the parameters
  uint32_t rows_[kBatch] = {};
  // By layer, row and unit. A slope is the activation's, and an error is a negative gradient.
  std::vector<float> values_[kLayers + 1], slopes_[kLayers + 1], errors_[kLayers + 1];
  std::vector<float> gradients_, turned_;
};

}  // namespace bagwood::boosting
