// The usual blocking: a task owns a block of the result, copies panels of B that fit in cache, and keeps a
// small tile of sums in registers while it walks down a panel.
#include "lib/interpreter/matrix_product.hpp"

#include "lib/host_loops.hpp"

#include <array>
#include <thread>

namespace roller {
namespace {

constexpr int64_t tileRows = 4;
constexpr int64_t tileColumns = 8;
constexpr int64_t panelDepth = 256;
constexpr int64_t blockRows = 256;
constexpr int64_t blockColumns = 64;
/// Less than this is not worth starting a thread for.
constexpr double productsPerThread = 1e7;

using TileRow = std::array<double, tileColumns>;

struct Sizes {
    int64_t m, n, k;
};

/// Rows and columns past the edge repeat the last row or multiply zeros, and are not stored.
void accumulateTile(const double* a, std::span<const TileRow> panel, double* sum, int64_t rows,
                    int64_t columns, Sizes sizes) {
    std::array<TileRow, tileRows> tile{};
    std::array<const double*, tileRows> aRows{};
    for (int64_t i = 0; i < tileRows; ++i)
        aRows[i] = a + std::min(i, rows - 1) * sizes.k;
    for (int64_t i = 0; i < rows; ++i)
        std::copy_n(sum + i * sizes.n, columns, tile[i].begin());

    std::array<TileRow, tileRows> running = tile;
    for (size_t k = 0; k < panel.size(); ++k)
#pragma GCC unroll 4
        for (int64_t i = 0; i < tileRows; ++i)
#pragma GCC unroll 8
            for (int64_t j = 0; j < tileColumns; ++j)
                running[i][j] += aRows[i][k] * panel[k][j];
    tile = running;

    for (int64_t i = 0; i < rows; ++i)
        std::copy_n(tile[i].begin(), columns, sum + i * sizes.n);
}

void multiplyBlock(const MatrixProduct& product, int64_t firstRow, int64_t firstColumn, Sizes sizes) {
    const int64_t endRow = std::min(sizes.m, firstRow + blockRows);
    const int64_t endColumn = std::min(sizes.n, firstColumn + blockColumns);
    std::vector<TileRow> panel;
    for (int64_t firstK = 0; firstK < sizes.k; firstK += panelDepth)
        for (int64_t column = firstColumn; column < endColumn; column += tileColumns) {
            const int64_t columns = std::min(tileColumns, endColumn - column);
            panel.assign(std::min(panelDepth, sizes.k - firstK), {});
            for (int64_t k = 0; k < std::ssize(panel); ++k)
                std::copy_n(product.b + (firstK + k) * sizes.n + column, columns, panel[k].begin());
            for (int64_t row = firstRow; row < endRow; row += tileRows)
                accumulateTile(product.a + row * sizes.k + firstK, panel,
                               product.sum + row * sizes.n + column, std::min(tileRows, endRow - row),
                               columns, sizes);
        }
}

} // namespace

void multiplyMatrices(std::span<const MatrixProduct> batch, int64_t m, int64_t n, int64_t k) {
    const int64_t down = (m + blockRows - 1) / blockRows;
    const int64_t across = (n + blockColumns - 1) / blockColumns;
    const double products = static_cast<double>(std::ssize(batch) * m * n) * static_cast<double>(k);
    const double threads =
        std::min<double>(products / productsPerThread, std::thread::hardware_concurrency());
    parallelFor(std::ssize(batch) * down * across, static_cast<int64_t>(threads), [&](int64_t task) {
        withWideVectors([&] {
            multiplyBlock(batch[task / (down * across)], task / across % down * blockRows,
                          task % across * blockColumns, {m, n, k});
        });
    });
}

} // namespace roller
