// A growing array that, unlike std::vector, leaves new memory untouched and grows in place.
#pragma once

#include <algorithm>
#include <cstdlib>
#include <new>
#include <utility>

#ifdef __linux__
#include <malloc.h>
#include <sys/mman.h>
#endif

namespace bagwood {

// Scattered reads of a large array wait mostly for address translation, which huge pages spare.
inline void prefer_huge_pages([[maybe_unused]] void* data, [[maybe_unused]] size_t bytes) {
#ifdef __linux__
  if (bytes < 1 << 22) return;
  // The whole allocation is named, for a mapping in two parts could no longer grow in place.
  const size_t lead = reinterpret_cast<size_t>(data) % 4096;
  madvise(static_cast<char*>(data) - lead, lead + malloc_usable_size(data), MADV_HUGEPAGE);
#endif
}

template <class T>
class Buffer {
  static_assert(alignof(T) <= 16, "realloc promises no more");

 public:
  Buffer() = default;
  Buffer(Buffer&& other) noexcept { *this = std::move(other); }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    return *this;
  }
  ~Buffer() { std::free(data_); }

  T* resize(size_t size) {
    reserve(size);
    size_ = size;
    return data_;
  }
  // Returns the first of the new elements.
  T* extend(size_t count) {
    const size_t old_size = size_;
    return resize(old_size + count) + old_size;
  }
  void append(const Buffer& other) { std::copy(other.begin(), other.end(), extend(other.size_)); }
  void push_back(T value) { *extend(1) = value; }
  void clear() { size_ = 0; }
  // A little extra spares a copy when the next bag, or the next node, is slightly larger.
  void reserve(size_t size) {
    if (size > capacity_) [[unlikely]]
      reallocate(std::max(size + size / 32, capacity_ + capacity_ / 2));
  }

  // The caller must free() the result.
  T* release() {
    reallocate(std::max<size_t>(size_, 1));
    size_ = capacity_ = 0;
    return std::exchange(data_, nullptr);
  }

  size_t size() const { return size_; }
  T* data() const { return data_; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t i) const { return data_[i]; }

 private:
  [[gnu::noinline]] void reallocate(size_t capacity) {
    void* moved = std::realloc(data_, capacity * sizeof(T));
    if (!moved) throw std::bad_alloc();
    data_ = static_cast<T*>(moved);
    capacity_ = capacity;
    prefer_huge_pages(data_, capacity * sizeof(T));
  }

  T* data_ = nullptr;
  size_t size_ = 0, capacity_ = 0;
};

}  // namespace bagwood
