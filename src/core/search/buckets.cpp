#include "search/buckets.hpp"

namespace bagwood {
namespace {

// Scoring a bucket costs about as much as summing this many rows.
uint32_t rows_per_bucket(const Summary& node) {
  const uint32_t vectors = (node.n_classes + 3) / 4;
  return node.form == Form::moments ? 4 : node.form == Form::gini ? 5 + vectors : 4 + 6 * vectors;
}

}  // namespace

bool Buckets::suits(const Contest& contest, const Candidate& candidate, uint32_t size, bool exact) {
  const Summary& node = contest.node;
  const Settings& settings = node.sample.settings;
  if (node.form > Form::entropy || node.delicate || node.outputs > 1 || settings.random_cuts ||
      contest.constraint(candidate.column) || settings.method == Method::scan)
    return false;
  // Exact buckets need no bounds and no refining, which is worth many more of them.
  const size_t affordable = std::min<size_t>(node.n / rows_per_bucket(node), 512);
  return size <= std::max<size_t>(affordable * (exact ? 4 : 3), 4);
}

bool Buckets::search(Contest& contest, const Candidate& candidate, Codes codes) {
  const Column column = contest.node.sample.columns[candidate.column];
  const uint32_t* rows = contest.node.rows;
  starts_ = column.code_start, origin_ = shift_ = 0, exact_ = !starts_;
  const auto search_by = [&](auto stride) {
    // This is over in a row or two, unless it spares the sums.
    const std::span all(rows, contest.node.n);
    const auto is_constant = [all](auto value) {
      return std::ranges::all_of(
          all, [value, first = value(all[0])](uint32_t row) { return value(row) == first; });
    };
    if (is_constant([=](uint32_t row) { return codes.bytes[row * stride]; }) &&
        (exact_ || is_constant([=](uint32_t row) { return column.rank(row); })))
      return false;

    search(
        contest, candidate, column.n_codes, column.has_missing,
        [=](size_t i) -> size_t { return codes.bytes[rows[i] * stride]; },
        [=](size_t i) { return column.rank(rows[i]); });
    return true;
  };
  return codes.stride == 1 ? search_by(std::integral_constant<size_t, 1>())
                           : search_by(codes.stride);
}

bool Buckets::search(Contest& contest, const Candidate& candidate, Ranks ranks,
                     bool low_is_missing) {
  const Summary& node = contest.node;
  const uint32_t span = ranks.high - ranks.low;
  exact_ = suits(contest, candidate, span + 1, true);
  const uint32_t most = std::clamp<uint32_t>(node.n / rows_per_bucket(node), 2, 512);
  const bool forced = node.sample.settings.method == Method::buckets;
  if (!exact_ && !(suits(contest, candidate, most, false) && (most >= 16 || forced))) return false;

  // The lowest rank, which is often a crowd of zeros or missing values, has a bucket to itself.
  const uint32_t shift = exact_ ? 0 : std::bit_width(span / most),
                 origin = ranks.low + 1 - (1u << shift);
  starts_ = nullptr, origin_ = origin, shift_ = shift;
  search(
      contest, candidate, ((ranks.high - origin) >> shift) + 1, low_is_missing,
      [=](size_t i) -> size_t { return (ranks.ranks[i] - origin) >> shift; },
      [=](size_t i) { return ranks.ranks[i]; });
  return true;
}

bool Buckets::is_empty(uint32_t bucket) {
  return std::all_of(cell(bucket), cell(bucket + 1), [](double x) { return x == 0; });
}

// With has_missing, bucket 0 is for missing values alone.
template <class BucketOf, class RankOf>
void Buckets::search(Contest& contest, Candidate candidate, uint32_t size, bool has_missing,
                     BucketOf bucket_of, RankOf rank_of) {
  sum(contest, size, bucket_of);
  uint32_t first = 0, end = size;
  while (is_empty(first)) ++first;
  while (is_empty(end - 1)) --end;

  const auto attempt = [&](Missing missing, uint32_t from, uint32_t to) {
    candidate.missing = missing;
    first_ = from, count_ = to - from;
    open_.clear();
    const Form form = contest.node.form;
    form == Form::moments ? score_moments(contest, candidate)
    : form == Form::gini  ? score_classes<Form::gini>(contest, candidate)
                          : score_classes<Form::entropy>(contest, candidate);
    // A bucket of one rank has no inside.
    const auto solid = [&](uint32_t b) {
      return b >= end || (starts_ ? starts_[b] + 1 == starts_[b + 1] : b == 0);
    };
    open_.resize(std::remove_if(open_.begin(), open_.end(), solid) - open_.begin());
    if (open_.size()) refine(contest, candidate, bucket_of, rank_of);
  };
  if (!has_missing || first > 0) return attempt(Missing::absent, first, end);
  attempt(Missing::left, 0, end);
  std::copy_n(cell(0), pitch_, cell(end));
  if (bucket_rows_.size()) bucket_rows_[end] = bucket_rows_[0];
  while (is_empty(++first)) {
  }
  attempt(Missing::right, first, end + 1);
}

// Leaves empty cells after the last, for vectors to overrun and for missing values to move to.
template <class BucketOf>
void Buckets::sum(const Contest& contest, uint32_t size, BucketOf bucket_of) {
  const Summary& node = contest.node;
  const size_t n = node.n,
               pitch = pitch_ = node.form == Form::moments ? 4 : round_up(node.n_classes);
  // Adding to one cell twice in a row must wait for the first sum. Where rows far outnumber cells,
  // they take turns among four copies of the cells.
  const size_t length = (size + 4) * pitch, step = length <= 512 && length * 2 <= n ? length : 0;
  if (cells_.size() * 4 < length + 3 * step) cells_.resize((length + 3 * step) / 4);
  double* const cells = cell(0);
  std::fill_n(cells, length + 3 * step, 0);
  const auto take_turns = [=](auto add) {
    size_t i = 0;
    for (; i + 4 <= n; i += 4)
      for (size_t k = 0; k < 4; ++k) add(cells + k * step, i + k);
    for (; i < n; ++i) add(cells, i);
  };

  const Pair* pairs = node.pairs.data();
  bucket_rows_.clear();
  if (node.form == Form::moments) {
    take_turns([=](double* to, size_t i) {
      const Double4 row =
          max(keep(Mask4{-1, -1, 0, -1}, load_twice(pairs + i)), Double4{0, -kInfinity, 1, 0});
      to += bucket_of(i) * 4;
      store(to, load<Double4>(to) + row);
    });
  } else {
    take_turns([=, classes = node.classes.data()](double* to, size_t i) {
      to[bucket_of(i) * pitch + classes[i]] += pairs[i].weight;
    });
    if (contest.min_rows > 1) {
      std::fill_n(bucket_rows_.resize(size + 1), size + 1, 0);
      for (size_t i = 0; i < n; ++i) ++bucket_rows_[bucket_of(i)];
    }
  }
  for (size_t c = 0; c < step; ++c)
    cells[c] = (cells[c] + cells[step + c]) + (cells[2 * step + c] + cells[3 * step + c]);
}

template <class BucketOf, class RankOf>
void Buckets::refine(Contest& contest, const Candidate& candidate, BucketOf bucket_of,
                     RankOf rank_of) {
  const size_t n = contest.node.n;
  uint8_t* is_open = is_open_.resize(first_ + count_);
  std::ranges::fill(is_open_, false);
  for (uint32_t bucket : open_) is_open[bucket] = true;
  Item* items = items_.resize(n + 1);
  size_t count = 0;
#pragma GCC unroll 4
  for (size_t i = 0; i < n; ++i) {
    items[count].row = i;
    count += is_open[bucket_of(i)];
  }
  items_.resize(count);
  for (Item& item : items_) item.key = rank_of(item.row);
  sort_items(items_, start(open_[0]), start(open_[open_.size() - 1] + 1) - 1, spare_);

  const Form form = contest.node.form;
  const Item* next = items_.begin();
  for (uint32_t bucket : open_) {
    const Item* first = next;
    while (next != items_.end() && next->key < start(bucket + 1)) ++next;
    const std::span own(first, next);
    if (own.empty() || own.front().key == own.back().key) continue;
    form == Form::moments ? scan_moments(contest, candidate, bucket - first_, own)
    : form == Form::gini  ? scan_classes<Form::gini>(contest, candidate, bucket - first_, own)
                          : scan_classes<Form::entropy>(contest, candidate, bucket - first_, own);
  }
}

}  // namespace bagwood
