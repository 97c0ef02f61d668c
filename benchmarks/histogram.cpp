// The least that any split search does for a row and a candidate column: add the row's sums into
// the bin of its one-byte code. Prints the best time of that update, in nanoseconds.

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <random>
#include <vector>

using Sums = float __attribute__((vector_size(16)));

int main() {
    constexpr std::size_t n_rows = 100'000, n_columns = 20;
    std::mt19937 random(0);
    std::vector<std::uint8_t> codes(n_rows * n_columns);
    for (auto& code : codes) code = static_cast<std::uint8_t>(random());

    std::vector<std::uint32_t> bag;
    std::vector<Sums> sums;
    for (std::uint32_t row = 0; row < n_rows; ++row) {
        if (random() % 1000 >= 632) continue;
        const auto target = static_cast<float>(random() % 100);
        bag.push_back(row);
        sums.push_back(Sums{1, target, target, 0});
    }

    double best = 1e9;
    [[maybe_unused]] volatile float sink;  // keeps the compiler from dropping the loop
    for (int repeat = 0; repeat < 200; ++repeat) {
        const auto start = std::chrono::steady_clock::now();
        for (std::size_t column = 0; column < n_columns; ++column) {
            const std::uint8_t* code = &codes[column * n_rows];
            std::array<Sums, 256> bins{};
            for (std::size_t i = 0; i < bag.size(); ++i) bins[code[bag[i]]] += sums[i];
            sink = bins[random() % 256][random() % 4];
        }
        const std::chrono::duration<double, std::nano> time =
            std::chrono::steady_clock::now() - start;
        best = std::min(best, time.count() / static_cast<double>(bag.size() * n_columns));
    }
    std::printf("%f\n", best);
}
