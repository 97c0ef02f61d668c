// Numbers that were chosen by timing. They decide how a result is computed, and not which split
// wins. Some change the order in which rows are summed, and so the last bit of a leaf's mean.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>

namespace bagwood::tuning {

// Choosing the search method (split/choose.hpp).
inline constexpr uint32_t kLaneRows = 128;    // up to this many rows, lanes beat a histogram
inline constexpr uint32_t kLaneClasses = 12;  // with more classes, a scan scores lanes sooner
inline constexpr uint32_t kRowsPerBin = 4;    // scoring a bin costs as much as summing these rows
inline constexpr uint32_t kLeastBins = 16;    // fewer bins would rule out too few cuts
inline constexpr uint32_t kCheapBins = 4;  // ready-made or one-rank bins pay this many times over
inline constexpr size_t kCodeRows = 400;   // a node reads one-byte codes from this many rows,
inline constexpr size_t kCodeBytes = 1 << 18;  // if their ranks take this much cache

// Searching.
inline constexpr size_t kBatchColumns = 16;     // columns that are scored before any is refined
inline constexpr size_t kBatchRows = 1 << 16;   // a larger node sorts one column at a time
inline constexpr uint8_t kFrequentRows = 40;    // of 64 in one bin, for it to be got by subtraction
inline constexpr size_t kRoutedRows = 1 << 13;  // that stay in cache on their way down a tree

// The least work that pays for a thread.
inline constexpr size_t kThreadedCells = 1 << 13;  // of a table to rank
inline constexpr size_t kThreadedRows = 1 << 16;   // of rows to route past a node
inline constexpr size_t kThreadedDraws = 1 << 13;  // of rows by their weights
inline constexpr size_t kThreadedBytes = 1 << 16;  // of ranks to search in one node
inline constexpr size_t kThreadedSteps = 1 << 18;  // of rows down trees

inline constexpr std::chrono::milliseconds kAwake{3};  // that a thread waits before it sleeps

// Ranking.
inline constexpr size_t kCachedItems = 1 << 17;  // that are sorted within the cache
inline constexpr size_t kTileRows = 256;         // rows that are transposed together
inline constexpr size_t kProbeRows = 300;        // enough to tell that most wide columns are wide

// Predicting and analysing.
inline constexpr size_t kWalkers = 256;         // rows that step together when columns are permuted
inline constexpr uint32_t kStepsPerRound = 3;   // between checks for rows that are at a leaf
inline constexpr size_t kListedWalkers = 1024;  // that wait for their turn to step down trees
inline constexpr uint32_t kShallowDepth = 10;   // up to this, every row takes all the steps
inline constexpr size_t kCachedNodes = 40 << 10;    // a tree up to this size is prefetched whole,
inline constexpr size_t kNodesPerWalker = 16;       // if it has at most so many nodes for each row
inline constexpr size_t kSmallTreeNodes = 1 << 12;  // too few to be worth prefetching one by one
inline constexpr size_t kSparseWalkColumns = 1024;  // a narrower sparse matrix is made dense,
inline constexpr size_t kSparseWalkRows = 64;       // and so is a shorter one
inline constexpr size_t kEntriesPerSearch = 24;  // finding a column in a sparse row costs as many
inline constexpr size_t kMedianRows = 1000;      // whose values wait in cache for their medians
inline constexpr size_t kSmallCell = 128;  // up to this mean size, visit every row of every cell

// Packing trees for a large batch (predict/packed_walk.hpp).
inline constexpr size_t kPackedRows = 512;     // the least for each thread
inline constexpr size_t kPackedPerRow = 10;    // the most nodes and levels of a tree for each row
inline constexpr size_t kStepsPerKey = 4;      // the least depth of all trees for each column
inline constexpr size_t kPackedTogether = 10;  // rows that step together, each in a register
inline constexpr size_t kPackedSteps = 6;      // between checks for rows that are at a leaf

}  // namespace bagwood::tuning
