#pragma once

#include <cstddef>

namespace mlsdk::workloadlib {

/// Items that lie side by side, and that something else owns.
template <typename T> class ArrayView {
  public:
    using pointer = T *;
    using reference = T &;
    using iterator = T *;

    constexpr ArrayView() noexcept = default;
    constexpr ArrayView(T *first, std::size_t count) noexcept : first_(first), count_(count) {}

    constexpr T *data() const noexcept { return first_; }
    constexpr std::size_t size() const noexcept { return count_; }
    constexpr bool empty() const noexcept { return count_ == 0; }
    constexpr T *begin() const noexcept { return first_; }
    constexpr T *end() const noexcept { return first_ ? first_ + count_ : first_; }
    /// The index is not checked.
    constexpr T &operator[](std::size_t index) const noexcept { return first_[index]; }

  private:
    T *first_ = nullptr;
    std::size_t count_ = 0;
};

} // namespace mlsdk::workloadlib
