#include "search/buckets.hpp"

namespace bagwood {
namespace {

uint32_t round_up(uint32_t n) { return (n + 3) & ~3u; }

// Adding to one cell twice in a row must wait for the first sum. Where rows far outnumber cells,
// they take turns among four copies of the cells.
uint32_t copies_for(uint32_t rows, size_t doubles) {
  return doubles <= 1024 && doubles * 3 <= rows ? 4 : 1;
}

template <class Add>
void take_turns(uint32_t n, double* cells, size_t size, uint32_t copies, Add add) {
  const size_t step = copies > 1 ? size : 0;
  uint32_t i = 0;
  for (; i + 4 <= n; i += 4)
    for (uint32_t k = 0; k < 4; ++k) add(cells + k * step, i + k);
  for (; i < n; ++i) add(cells, i);
  for (size_t c = 0; c < step; ++c)
    cells[c] = (cells[c] + cells[step + c]) + (cells[2 * step + c] + cells[3 * step + c]);
}

template <Form form>
Double4 class_costs(Double4 counts, double weight, double inverse) {
  return counts * (form == Form::gini ? (weight - counts) * inverse : -ln(counts * inverse));
}

// However a bucket's rows are shared out between two sides, they add at least this much to the
// sides' costs: each row costs what it would on its cheaper side, less what the rows can gain by
// pulling that side's class shares towards their own.
template <Form form>
double least_added_cost(const double* before, const double* after, const double* totals,
                        uint32_t pitch, double left_weight, double weight, double right_weight) {
  const auto each = [&](auto term) {
    Double4 total{};
    for (uint32_t c = 0; c < pitch; c += 4) {
      const Double4 left = load<Double4>(before + c), upto = load<Double4>(after + c);
      total += term(left, upto - left, max(load<Double4>(totals + c) - upto, Double4{}));
    }
    return sum(total);
  };
  if constexpr (form == Form::entropy) {
    return each([&](Double4 left, Double4 own, Double4 right) {
      return -own *
             ln(max((left + own) / (left_weight + own), (right + own) / (right_weight + own)));
    });
  } else {
    const double per_left = 1 / left_weight, per_right = 1 / right_weight;
    const double left_purity = each([](auto x, auto, auto) { return x * x; }) * per_left * per_left;
    const double right_purity =
        each([](auto, auto, auto x) { return x * x; }) * per_right * per_right;
    const double squares = each([](auto, auto x, auto) { return x * x; });
    const double pull = std::max((squares + weight * weight * left_purity) * per_left,
                                 (squares + weight * weight * right_purity) * per_right);
    return -pull + each([&](Double4 left, Double4 own, Double4 right) {
      return own *
             min(1 + left_purity - 2 * per_left * left, 1 + right_purity - 2 * per_right * right);
    });
  }
}

}  // namespace

Buckets::Grid::Grid(const Ranks& ranks, uint32_t max_size) : low(ranks.low), high(ranks.high) {
  // One rank a bucket needs no bounds and no refining, which is worth many more buckets.
  shift = high - low < 3 * max_size ? 0 : std::bit_width((high - low) / max_size);
  origin = low + 1 - (1u << shift);
  size = bucket(high) + 1;
}

double* Buckets::zeroed_cells(size_t size) {
  if (cells_.size() < size / 4) cells_.resize(size / 4);
  return static_cast<double*>(std::memset(cells_.data(), 0, size * sizeof(double)));
}

bool Buckets::search(Contest& contest, const Candidate& candidate, const Ranks& ranks) {
  const Summary& node = contest.node;
  if (node.delicate || node.outputs > 1 || contest.constraint(candidate.column)) return false;
  const bool forced = node.sample.settings.method == Method::buckets;
  if (node.form == Form::moments) {
    grid_ = Grid(ranks, std::clamp<uint32_t>(node.n / 4, 2, 512));
    search_moments(contest, candidate, ranks.ranks);
    return true;
  }
  if (node.form != Form::gini && node.form != Form::entropy) return false;

  const uint32_t vectors = round_up(node.n_classes) / 4;
  const uint32_t rows_per_bucket = node.form == Form::gini ? 5 + vectors : 4 + 6 * vectors;
  grid_ = Grid(ranks, std::clamp<uint32_t>(node.n / rows_per_bucket, 2, 512));
  if (grid_.shift > 0 && grid_.size < 12 && !forced) return false;
  if (node.form == Form::gini) {
    search_classes<Form::gini>(contest, candidate, ranks.ranks);
  } else {
    search_classes<Form::entropy>(contest, candidate, ranks.ranks);
  }
  return true;
}

// Calls scan(bucket, its rows in order) for each open bucket.
template <class Scan>
void Buckets::refine(const Summary& node, const uint32_t* ranks, Scan scan) {
  const Grid grid = grid_;
  const uint8_t* open = open_.data();
  Item* items = items_.resize(node.n + 1);
  size_t count = 0;
  for (uint32_t i = 0, n = node.n; i < n; ++i) {
    items[count] = {ranks[i], i};
    count += open[grid.bucket(ranks[i])];
  }
  items_.resize(count);
  uint32_t first = 0, last = grid.size - 1;
  while (!open[first]) ++first;
  while (!open[last]) --last;
  sort_items(items_, grid.cut_after(first - 1), grid.cut_after(last) - 1, spare_);
  for (size_t begin = 0, end; begin < count; begin = end) {
    const uint32_t bucket = grid.bucket(items_[begin].key), cut = grid.cut_after(bucket);
    for (end = begin + 1; end < count && items_[end].key < cut;) ++end;
    if (items_[begin].key != items_[end - 1].key)
      scan(bucket, std::span<const Item>(&items_[begin], end - begin));
  }
}

void Buckets::sum_moments(const Summary& node, const uint32_t* ranks) {
  const Grid grid = grid_;
  const uint32_t size = round_up(grid.size), copies = copies_for(node.n, size * 4);
  double* cells = zeroed_cells(size * 4 * copies);
  // One vector addition a row: (weight, residual, 1, the residual's positive part).
  take_turns(node.n, cells, size * 4, copies,
             [=, pairs = node.pairs.data()](double* to, uint32_t i) {
               const Double2 pair = load<Double2>(pairs + i);
               const Double4 floor{-kInfinity, -kInfinity, 1, 0};
               const Double4 row =
                   max(__builtin_shufflevector(join(pair, pair), floor, 0, 1, 6, 3), floor);
               to += size_t{grid.bucket(ranks[i])} * 4;
               store(to, load<Double4>(to) + row);
             });

  double* const columns[] = {weights_.resize(size + 1), sums_.resize(size + 1),
                             rows_.resize(size + 1), positives_.resize(size + 1)};
  for (double* column : columns) column[0] = 0;
  Double4 running{};
  for (uint32_t b = 0; b < size; b += 4) {
    Double4 x[4];
    for (uint32_t k = 0; k < 4; ++k) x[k] = running += load<Double4>(cells + (b + k) * 4);
    store(columns[0] + b + 1, lows(evens(x[0], x[1]), evens(x[2], x[3])));
    store(columns[1] + b + 1, lows(odds(x[0], x[1]), odds(x[2], x[3])));
    store(columns[2] + b + 1, highs(evens(x[0], x[1]), evens(x[2], x[3])));
    store(columns[3] + b + 1, highs(odds(x[0], x[1]), odds(x[2], x[3])));
  }
}

// As a bucket's rows move left, (weight, sum) stays inside a polygon: the sum can rise by the
// positive residuals or fall by the negative ones, and no faster than the node's extreme residuals
// allow. The gain is convex, so it is greatest at a corner.
bool Buckets::bound_moments(const Contest& contest) {
  const Summary& node = contest.node;
  const Double4 total = splat(node.weight), least = total * 1e-14;
  const Double4 floor = splat(contest.floor() / node.weight);
  const double per_rise = 1 / std::max(node.highest, 1e-3);
  const double per_fall = 1 / std::max(-node.lowest, 1e-3);
  const Double4 first_cut = splat(contest.min_rows), last_cut = splat(node.n - contest.min_rows);
  const auto room = [&](Double4 left) { return max(left, least) * max(total - left, least); };
  uint8_t* open = open_.resize(round_up(grid_.size));
  int64_t any = 0;
  for (uint32_t b = 0; b < grid_.size; b += 4) {
    const auto before = [b](const Buffer<double>& x) { return load<Double4>(&x[b]); };
    const auto after = [b](const Buffer<double>& x) { return load<Double4>(&x[b + 1]); };
    const Double4 rise = after(positives_) - before(positives_);
    const Double4 top = before(sums_) + rise, bottom = after(sums_) - rise;
    const Double4 rising = rise * per_rise, falling = (top - after(sums_)) * per_fall;
    const Double4 top_room = min(room(before(weights_) + rising), room(after(weights_) - falling));
    const Double4 bottom_room =
        min(room(before(weights_) + falling), room(after(weights_) - rising));
    const Double4 excess =
        max(max(top * top - floor * top_room, bottom * bottom - floor * bottom_room),
            max(before(gains_), after(gains_)) - floor);
    const Double4 cuts = min(after(rows_) - 1, last_cut) - max(before(rows_) + 1, first_cut);
    const Mask4 reaches = at_least(min(excess, cuts), Double4{});
    for (uint32_t k = 0; k < 4; ++k) any += open[b + k] = reaches[k] & 1;
  }
  return any > std::exchange(open[0], 0);
}

void Buckets::search_moments(Contest& contest, const Candidate& candidate, const uint32_t* ranks) {
  const Summary& node = contest.node;
  sum_moments(node, ranks);

  const Double4 total = splat(node.weight), least = total * 1e-14;
  double* gains = gains_.resize(round_up(grid_.size) + 1);  // over the node's weight
  gains[0] = 0;
  Double4 top{};
  for (uint32_t edge = 1; edge <= grid_.size; edge += 4) {
    const Double4 left = load<Double4>(&weights_[edge]), sum = load<Double4>(&sums_[edge]);
    const Double4 gain = sum * sum / (left * max(total - left, least));
    store(gains + edge, gain);
    top = max(top, gain);
  }
  // The top edge is tried first, so that few others reach the floor.
  const double top_gain = largest(top);
  for (const double wanted : {top_gain * (1 - 1e-6), 0.0}) {
    const double floor = std::max(wanted, contest.floor() / node.weight);
    if (top_gain < floor || (wanted == 0 && floor >= top_gain * (1 - 1e-6) && floor > 0)) break;
    for (uint32_t edge = 1; edge < grid_.size; ++edge)
      if (gains[edge] >= floor &&
          contest.allows(rows_[edge], weights_[edge], std::max(node.weight - weights_[edge], 0.0)))
        contest.offer(candidate, grid_.cut_after(edge - 1), gains[edge] * node.weight);
  }

  if (grid_.shift == 0 || !bound_moments(contest)) return;
  refine(node, ranks, [&](uint32_t b, std::span<const Item> items) {
    const bool last = b + 1 == grid_.size;
    const MomentSide left{weights_[b], sums_[b]};
    const MomentSide right{last ? 0 : std::max(node.weight - weights_[b + 1], least[0]),
                           last ? 0 : -sums_[b + 1]};
    scanner_.scan(contest, candidate, items, left, right, rows_[b]);
  });
}

// Leaves one row of cells for each bucket, after a row of zeros.
void Buckets::sum_classes(const Contest& contest, const uint32_t* ranks, uint32_t pitch) {
  const Summary& node = contest.node;
  const Grid grid = grid_;
  const size_t size = size_t{grid.size} * pitch;
  const uint32_t copies = copies_for(node.n, size);
  double* cells = zeroed_cells(pitch + size * copies) + pitch;
  take_turns(node.n, cells, size, copies,
             [=, pairs = node.pairs.data(), classes = node.classes.data()](double* to, uint32_t i) {
               to[size_t{grid.bucket(ranks[i])} * pitch + classes[i]] += pairs[i].weight;
             });

  // Rows are counted only for a limit on leaves. Otherwise each edge just has some on either side.
  double* rows = rows_.resize(grid.size + 1);
  std::fill_n(rows, grid.size + 1, contest.min_rows == 1);
  if (contest.min_rows == 1) return;
  for (uint32_t i = 0; i < node.n; ++i) ++rows[grid.bucket(ranks[i]) + 1];
  for (uint32_t b = 0; b < grid.size; ++b) rows[b + 1] += rows[b];
}

template <Form form>
void Buckets::search_classes(Contest& contest, const Candidate& candidate, const uint32_t* ranks) {
  const Summary& node = contest.node;
  const uint32_t pitch = round_up(node.n_classes), size = grid_.size;
  sum_classes(contest, ranks, pitch);
  const auto counts = [&](size_t edge) {
    return reinterpret_cast<double*>(cells_.data()) + edge * pitch;
  };
  const double* totals = node.totals.data();
  const double least = node.weight * 1e-14;

  double* weights = weights_.resize(size + 1);
  double* left_costs = left_costs_.resize(size + 1);
  double* right_costs = right_costs_.resize(size + 1);
  weights[0] = 0;
  for (uint32_t edge = 1; edge <= size; ++edge) {
    Double4 weight{};
    for (uint32_t c = 0; c < pitch; c += 4) {
      const Double4 left = load<Double4>(counts(edge - 1) + c) + load<Double4>(counts(edge) + c);
      store(counts(edge) + c, left);
      weight += left;
    }
    weights[edge] = sum(weight);
  }
  const auto right_weight = [&](uint32_t edge) {
    return std::max(node.weight - weights[edge], least);
  };
  double top_gain = -kInfinity;
  const auto gain = [&](uint32_t edge) { return node.cost - left_costs[edge] - right_costs[edge]; };
  const auto allowed = [&](uint32_t edge) {
    return contest.allows(rows_[edge], weights[edge], right_weight(edge));
  };
  for (uint32_t edge = 1; edge < size; ++edge) {
    const double left_weight = weights[edge], weight = right_weight(edge);
    const Double2 inverse = 1 / Double2{left_weight, weight};
    Double4 left_cost{}, right_cost{};
    for (uint32_t c = 0; c < pitch; c += 4) {
      const Double4 left = load<Double4>(counts(edge) + c);
      const Double4 right = max(load<Double4>(totals + c) - left, Double4{});
      left_cost += class_costs<form>(left, left_weight, inverse[0]);
      right_cost += class_costs<form>(right, weight, inverse[1]);
    }
    left_costs[edge] = sum(left_cost);
    right_costs[edge] = sum(right_cost);
    if (allowed(edge)) top_gain = std::max(top_gain, gain(edge));
  }
  if (top_gain >= contest.floor())
    for (uint32_t edge = 1; edge < size; ++edge)
      if (gain(edge) >= top_gain - 2 / contest.scale && allowed(edge))
        contest.offer(candidate, grid_.cut_after(edge - 1), gain(edge));
  if (grid_.shift == 0) return;

  right_costs[size] = 0;
  uint8_t* open = open_.resize(size);
  bool any = false;
  open[0] = false;
  for (uint32_t b = 1; b < size; ++b) {
    // Rows never lower a side's cost, so leaving the bucket out gives a first bound.
    const double bound = node.cost - left_costs[b] - right_costs[b + 1];
    any |= open[b] =
        bound >= contest.floor() &&
        bound - least_added_cost<form>(counts(b), counts(b + 1), totals, pitch, weights[b],
                                       weights[b + 1] - weights[b], right_weight(b + 1)) >=
            contest.floor();
  }
  if (!any) return;
  scanner_.with_sides<ClassSide<form>>(node, [&](auto left, auto right) {
    refine(node, ranks, [&](uint32_t b, std::span<const Item> items) {
      left.assign(node, weights[b], [&](uint32_t c) { return counts(b)[c]; });
      right.assign(node, std::max(node.weight - weights[b + 1], 0.0),
                   [&](uint32_t c) { return std::max(totals[c] - counts(b + 1)[c], 0.0); });
      scanner_.scan(contest, candidate, items, left, right, contest.min_rows > 1 ? rows_[b] : 0);
    });
  });
}

}  // namespace bagwood
