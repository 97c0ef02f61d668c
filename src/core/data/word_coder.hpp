// An array's words as a block of a model file, and back. docs/file-format.md defines the block.
#pragma once

#include <bit>

#include "base/buffer.hpp"
#include "base/threads.hpp"
#include "data/byte_coder.hpp"

namespace bagwood {

// Words are coded in runs, which threads take whole.
inline constexpr size_t kRunWords = ByteCoder::kMost;

// 0, -1, 1, -2 become 0, 1, 2, 3.
template <class Word>
Word fold_sign(Word word) {
  return word << 1 ^ -(word >> (8 * sizeof word - 1));
}
inline uint64_t unfold_sign(uint64_t word) { return word >> 1 ^ -(word & 1); }

struct WordForm {
  size_t count, size;               // of the words, and of one in bytes
  bool is_signed;                   // if so, their signs are folded
  std::span<const uint64_t> table;  // if there is one, words are stored as their places in it

  size_t runs() const { return (count + kRunWords - 1) / kRunWords; }
  size_t run_length(size_t run) const { return std::min(kRunWords, count - run * kRunWords); }

  // Calls use(0), where the 0 has the words' type.
  template <class Use>
  void with_type(Use use) const {
    if (size == 1) use(uint8_t{});
    if (size == 2) use(uint16_t{});
    if (size == 4) use(uint32_t{});
    if (size == 8) use(uint64_t{});
  }
};

inline size_t word_slot(uint64_t word, int bits) {
  return (word ^ word >> 32) * 0x9E3779B97F4A7C15 >> (64 - bits);
}

// Keeps each distinct word at least once, but drops most repeats, which leaves little to sort.
inline Buffer<uint64_t> thin_repeats(std::span<const uint64_t> words, size_t threads,
                                     Progress& progress) {
  const size_t size = words.size() / threads + 1;
  const int bits = std::min(int(std::bit_width(size)), 17);
  std::vector<Buffer<uint64_t>> kept(threads);
  parallel_ranges(words.size(), size, threads, progress, [&](size_t begin, size_t end, size_t) {
    std::vector<uint64_t> latest(size_t{1} << bits, words[begin]);
    uint64_t *const first = kept[begin / size].resize(end - begin + 1), *at = first;
    *at++ = words[begin];
    for (const uint64_t word : words.subspan(begin, end - begin)) {
      *at = word;
      at += std::exchange(latest[word_slot(word, bits)], word) != word;
    }
    kept[begin / size].resize(at - first);
  });
  for (size_t part = 1; part < threads; ++part) kept[0].append(kept[part]);
  return std::move(kept[0]);
}

// Finds the places of words in a table.
class WordPlaces {
 public:
  explicit WordPlaces(std::span<const uint64_t> table)
      : table_(table), bits_(std::bit_width(3 * table.size() + 1)) {
    std::fill_n(places_.resize(size_t{1} << bits_), size_t{1} << bits_, kNone);
    for (size_t place = 0; place < table.size(); ++place) {
      size_t slot = word_slot(table[place], bits_);
      while (places_[slot] != kNone) slot = after(slot);
      places_[slot] = place;
    }
  }

  void replace(std::span<uint64_t> words) const {
    constexpr size_t kAhead = 16;
    for (size_t i = 0; i < words.size(); ++i) {
      if (i + kAhead < words.size())
        __builtin_prefetch(&places_[word_slot(words[i + kAhead], bits_)]);
      size_t slot = word_slot(words[i], bits_);
      while (places_[slot] != kNone && table_[places_[slot]] != words[i]) slot = after(slot);
      require_sound(places_[slot] != kNone, "the table lacks a word");
      words[i] = places_[slot];
    }
  }

 private:
  static constexpr uint32_t kNone = -1;

  size_t after(size_t slot) const { return (slot + 1) & (places_.size() - 1); }

  std::span<const uint64_t> table_;
  int bits_;
  Buffer<uint32_t> places_;
};

// One thread's coder. A run is coded a byte of its words at a time, since like bytes are alike.
class RunCoder {
 public:
  explicit RunCoder(const WordForm& form) : form_(form), coder_(form.run_length(0)) {}

  void encode(const uint8_t* array, size_t run, const WordPlaces& places, Buffer<uint8_t>& code) {
    const size_t n = form_.run_length(run);
    uint64_t* const words = words_.resize(n);
    form_.with_type([&, is_signed = form_.is_signed]<class Word>(Word) {
      const Word* from = reinterpret_cast<const Word*>(array) + run * kRunWords;
      for (size_t i = 0; i < n; ++i) words[i] = is_signed ? fold_sign(from[i]) : from[i];
    });
    if (!form_.table.empty()) places.replace({words, n});
    size_t rises = 0;
    for (size_t i = 1; i < n; ++i) rises += words[i] > words[i - 1];
    const bool steps = 4 * rises > 3 * n || (rises && std::is_sorted(words, words + n));
    if (steps)
      for (size_t i = n; i-- > 0;) words[i] = fold_sign(words[i] - (i ? words[i - 1] : 0));
    uint64_t any = 0;
    for (size_t i = 0; i < n; ++i) any |= words[i];
    const size_t planes = (std::bit_width(any) + 7) / 8;
    code.push_back(planes + kSteps * steps);
    uint8_t* const plane = planes_.resize(n);
    for (size_t byte = 0; byte < planes; ++byte) {
      for (size_t i = 0; i < n; ++i) plane[i] = words[i] >> 8 * byte;
      const auto coded = coder_.encode({plane, n});
      store(code.extend(2), uint16_t(coded.size()));
      std::ranges::copy(coded, code.extend(coded.size()));
    }
  }

  void decode(std::span<const uint8_t> code, size_t run, uint8_t* array) {
    const auto take = [&](size_t size) {
      require_sound(size <= code.size());
      return std::exchange(code, code.subspan(size)).first(size);
    };
    const size_t n = form_.run_length(run), head = take(1)[0], planes = head % kSteps;
    require_sound(planes <= 8);
    uint8_t* const bytes = planes_.resize(planes * n);
    for (size_t byte = 0; byte < planes; ++byte)
      coder_.decode(take(load<uint16_t>(take(2).data())), {bytes + byte * n, n});
    require_sound(code.empty());

    constexpr size_t kTile = 512;  // words that are put together in the nearest cache
    uint64_t words[kTile], sum = 0;
    for (size_t first = 0; first < n; first += kTile) {
      const size_t size = std::min(kTile, n - first);
      std::fill_n(words, size, 0);
      for (size_t byte = 0; byte < planes; ++byte)
        for (size_t i = 0; i < size; ++i)
          words[i] |= uint64_t{bytes[byte * n + first + i]} << 8 * byte;
      if (head >= kSteps)
        for (size_t i = 0; i < size; ++i) words[i] = sum += unfold_sign(words[i]);
      if (const auto table = form_.table; !table.empty())
        for (size_t i = 0; i < size; ++i) {
          require_sound(words[i] < table.size(), "a place is outside its table");
          words[i] = table[words[i]];
        }
      if (form_.is_signed)
        for (size_t i = 0; i < size; ++i) words[i] = unfold_sign(words[i]);
      form_.with_type([&]<class Word>(Word) {
        std::copy_n(words, size, reinterpret_cast<Word*>(array) + run * kRunWords + first);
      });
    }
  }

 private:
  static constexpr size_t kSteps = 128;  // in a run's first byte: its words are differences

  WordForm form_;
  Buffer<uint64_t> words_;
  Buffer<uint8_t> planes_;
  ByteCoder coder_;
};

inline void each_run(const WordForm& form, size_t threads, Progress& progress,
                     const std::function<void(RunCoder&, size_t)>& body) {
  std::vector<std::unique_ptr<RunCoder>> coders(threads);
  parallel_for(form.runs(), threads, progress, [&](size_t run, size_t worker) {
    if (!coders[worker]) coders[worker] = std::make_unique<RunCoder>(form);
    body(*coders[worker], run);
  });
}

// The lengths of the runs' codes, and then the codes.
inline Buffer<uint8_t> encode_words(const uint8_t* array, const WordForm& form, size_t threads,
                                    Progress& progress) {
  const WordPlaces places(form.table);
  std::vector<Buffer<uint8_t>> codes(form.runs());
  each_run(form, threads, progress,
           [&](RunCoder& coder, size_t run) { coder.encode(array, run, places, codes[run]); });
  Buffer<uint8_t> block;
  for (const auto& code : codes) store(block.extend(4), uint32_t(code.size()));
  for (const auto& code : codes) block.append(code);
  return block;
}

inline void decode_words(std::span<const uint8_t> block, const WordForm& form, uint8_t* array,
                         size_t threads, Progress& progress) {
  std::vector<size_t> starts = {4 * form.runs()};
  require_sound(starts[0] <= block.size(), "a block is too short");
  for (size_t run = 0; run < form.runs(); ++run)
    starts.push_back(starts.back() + load<uint32_t>(&block[4 * run]));
  require_sound(starts.back() == block.size(), "a block has the wrong length");
  each_run(form, threads, progress, [&](RunCoder& coder, size_t run) {
    coder.decode(block.subspan(starts[run], starts[run + 1] - starts[run]), run, array);
  });
}

}  // namespace bagwood
