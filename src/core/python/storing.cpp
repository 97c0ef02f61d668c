// Bindings for model files and pickles. Flags are bytes, since a pickle's can hold any.

#include "data/packing.hpp"
#include "data/words.hpp"
#include "python/passes.hpp"

namespace bagwood {
namespace {

constexpr size_t kTaskWords = 1 << 15;

nb::object thin_words(In<uint64_t> words, size_t threads) {
  auto kept = released([&](Progress& at) { return thin_repeats(span_of(words), threads, at); });
  return to_numpy(kept);
}

void find_places(In<uint64_t> words, In<uint64_t> table, Out<uint32_t> places, size_t threads) {
  require(table.size() < UINT32_MAX, "the table is too long");
  uint32_t* out = sized(places, words.size());
  released([&](Progress& progress) {
    const WordPlaces finder(span_of(table));
    parallel_ranges(words.size(), kTaskWords, threads, progress,
                    [&](size_t begin, size_t end, size_t) {
                      finder.find(span_of(words).subspan(begin, end - begin), out + begin);
                    });
  });
}

// The words come as bytes, `size` for each.
void join_planes(In<uint8_t> bytes, bool steps, In<uint64_t> table, bool is_signed,
                 Out<uint8_t> words, size_t size, size_t threads) {
  require(std::has_single_bit(size) && size <= 8 && bytes.ndim() == 2 && bytes.shape(0) <= size &&
              reinterpret_cast<uintptr_t>(words.data()) % size == 0,
          "the words have the wrong size, or are misaligned");
  const size_t count = bytes.shape(1), task = steps ? count + 1 : kTaskWords;
  const BytePlanes planes{bytes.data(), bytes.shape(0), count, steps, span_of(table), is_signed};
  void* out = sized(words, count * size);
  released([&](Progress& progress) {
    parallel_ranges(count, task, threads, progress, [&](size_t begin, size_t end, size_t) {
      if (size == 1) planes.join(begin, end, static_cast<uint8_t*>(out));
      if (size == 2) planes.join(begin, end, static_cast<uint16_t*>(out));
      if (size == 4) planes.join(begin, end, static_cast<uint32_t*>(out));
      if (size == 8) planes.join(begin, end, static_cast<uint64_t*>(out));
    });
  });
}

void pack_nodes(In<int64_t> node_start, In<uint8_t> node_bytes, Out<uint8_t> is_split,
                Out<uint32_t> child, Out<uint32_t> column, Out<double> threshold,
                Out<uint8_t> missing_right, Out<uint8_t> unseen_right, Out<double> leaf_code,
                size_t threads) {
  const TreePass pass = pass_over(node_start, threads);
  const size_t n = pass.n_splits();
  const Node* all = nodes_in(node_bytes, pass.n_nodes());
  uint8_t* marks = sized(is_split, pass.n_nodes());
  uint8_t *missing = sized(missing_right, n), *unseen = sized(unseen_right, n);
  uint32_t *children = sized(child, n), *columns = sized(column, n);
  double *thresholds = sized(threshold, n), *codes = sized(leaf_code, pass.n_leaves());
  run_released(pass, all, [=](const ListedTree& at) {
    const Node* nodes = all + at.first_node;
    uint8_t* own_marks = marks + at.first_node;
    for (size_t i = 0, size = at.size(); i < size; ++i) own_marks[i] = !nodes[i].is_leaf();
    for (size_t k = at.first_split; const uint32_t split : at.splits) {
      const Node node = nodes[split];
      children[k] = node.left;
      columns[k] = node.column();
      thresholds[k] = node.threshold;
      missing[k] = (node.test & Node::kMissingRight) > 0;
      unseen[k++] = (node.test & Node::kUnseenRight) > 0;
    }
    for (size_t k = at.first_leaf; const uint32_t leaf : at.leaves)
      codes[k++] = nodes[leaf].threshold;
  });
}

// How far each left child is from the usual one.
void find_strays(In<int64_t> node_start, In<uint8_t> is_split, In<uint32_t> child, ChildOrder order,
                 Out<int32_t> strays, size_t threads) {
  const TreePass pass = pass_over(node_start, threads);
  const uint8_t* marks = sized(is_split, pass.n_nodes());
  const uint32_t* ahead = sized(child, pass.n_splits());
  int32_t* out = sized(strays, pass.n_splits());
  std::vector<UsualChildren> finders(threads);
  run_released(pass, marks, [&](const ListedTree& at) {
    const uint32_t* usual = finders[at.part].find(at, marks + at.first_node, order);
    for (size_t k = 0; k < at.splits.size(); ++k)
      out[at.first_split + k] = at.splits[k] + ahead[at.first_split + k] - usual[k];
  });
}

void group_thresholds(In<int64_t> node_start, In<uint32_t> column, size_t n_columns,
                      In<double> threshold, Out<double> grouped, size_t threads) {
  const TreePass pass = pass_over(node_start, threads);
  const uint32_t* columns = sized(column, pass.n_splits());
  const double* from = sized(threshold, pass.n_splits());
  double* to = sized(grouped, pass.n_splits());
  released([&](Progress& progress) {
    auto starts = column_starts(pass, columns, n_columns, progress);
    pass.each_part_of_splits(progress, [&](size_t part, size_t begin, size_t end) {
      for (size_t k = begin; k < end; ++k) to[starts[part][columns[k]]++] = from[k];
    });
  });
}

void link_nodes(In<int64_t> node_start, In<uint8_t> is_split, In<uint32_t> child, ChildOrder order,
                Out<uint8_t> node_bytes, Out<uint32_t> depth, size_t threads) {
  const TreePass pass = pass_over(node_start, threads);
  const uint8_t* marks = sized(is_split, pass.n_nodes());
  const uint32_t* children = sized(child, pass.n_splits());
  Node* nodes = nodes_in(node_bytes, pass.n_nodes());
  uint32_t* depths = sized(depth, pass.n_trees());
  std::vector<UsualChildren> finders(threads);
  std::vector<Buffer<uint32_t>> rooms(threads);
  run_released(pass, marks, [&](const ListedTree& at) {
    const uint32_t* usual = finders[at.part].find(at, marks + at.first_node, order);
    depths[at.tree] =
        link_tree(at, usual, children + at.first_split, nodes + at.first_node, rooms[at.part]);
  });
}

// With `n_columns`, the thresholds are grouped by column. With 0 they are in the splits' order.
void set_splits(In<int64_t> node_start, In<uint32_t> column, size_t n_columns, In<double> threshold,
                In<uint8_t> missing_right, In<uint8_t> unseen_right, Out<uint8_t> node_bytes,
                size_t threads) {
  const TreePass pass = pass_over(node_start, threads);
  const size_t n = pass.n_splits();
  const uint32_t* columns = sized(column, n);
  const double* thresholds = sized(threshold, n);
  const uint8_t *missing = sized(missing_right, n), *unseen = sized(unseen_right, n);
  Node* nodes = nodes_in(node_bytes, pass.n_nodes());
  released([&](Progress& progress) {
    std::vector<std::vector<size_t>> starts(threads);
    if (n_columns) starts = column_starts(pass, columns, n_columns, progress);
    pass.run(nodes, progress, [&](const ListedTree& at) {
      size_t* const next = starts[at.part].data();
      for (size_t k = at.first_split; const uint32_t split : at.splits) {
        Node& node = nodes[at.first_node + split];
        node.threshold = thresholds[next ? next[columns[k]]++ : k];
        node.test = columns[k] << Node::kFlagBits | Node::kSplit |
                    (missing[k] > 0) * Node::kMissingRight | (unseen[k] > 0) * Node::kUnseenRight;
        ++k;
      }
    });
  });
}

// Leaves get their values; or else their classes, where -1 takes the tree's next row of values.
void set_leaves(In<int64_t> node_start, Optional<double> leaf_value, Optional<int32_t> leaf_class,
                Out<uint8_t> node_bytes, Out<uint32_t> value_count, size_t threads) {
  const TreePass pass = pass_over(node_start, threads);
  const double* values = data_of(leaf_value, pass.n_leaves());
  const int32_t* classes = data_of(leaf_class, pass.n_leaves());
  require(values || classes, "the leaves have neither values nor classes");
  Node* nodes = nodes_in(node_bytes, pass.n_nodes());
  uint32_t* counts = sized(value_count, pass.n_trees());
  run_released(pass, nodes, [=](const ListedTree& at) {
    int32_t rows = 0;
    for (size_t k = at.first_leaf; const uint32_t leaf : at.leaves) {
      const int32_t mixed = !values && classes[k] < 0;
      nodes[at.first_node + leaf].threshold = values ? values[k] : classes[k] - mixed * rows;
      rows += mixed;
      ++k;
    }
    counts[at.tree] = rows;
  });
}

}  // namespace

void bind_storing(nb::module_& module) {
  nb::enum_<ChildOrder>(module, "ChildOrder")
      .value("none", ChildOrder::none)
      .value("depth", ChildOrder::depth)
      .value("breadth", ChildOrder::breadth);
  module.def("thin_words", thin_words, "words"_a, "threads"_a);
  module.def("find_places", find_places, "words"_a, "table"_a, "places"_a.noconvert(), "threads"_a);
  module.def("join_planes", join_planes, "planes"_a, "steps"_a, "table"_a, "is_signed"_a,
             "words"_a.noconvert(), "size"_a, "threads"_a);
  module.def("pack_nodes", pack_nodes, "node_start"_a, "nodes"_a, "is_split"_a.noconvert(),
             "child"_a.noconvert(), "column"_a.noconvert(), "threshold"_a.noconvert(),
             "missing_right"_a.noconvert(), "unseen_right"_a.noconvert(), "leaf_code"_a.noconvert(),
             "threads"_a);
  module.def("find_strays", find_strays, "node_start"_a, "is_split"_a, "child"_a, "order"_a,
             "strays"_a.noconvert(), "threads"_a);
  module.def("group_thresholds", group_thresholds, "node_start"_a, "column"_a, "n_columns"_a,
             "threshold"_a, "grouped"_a.noconvert(), "threads"_a);
  module.def("link_nodes", link_nodes, "node_start"_a, "is_split"_a, "child"_a, "order"_a,
             "nodes"_a.noconvert(), "depth"_a.noconvert(), "threads"_a);
  module.def("set_splits", set_splits, "node_start"_a, "column"_a, "n_columns"_a, "threshold"_a,
             "missing_right"_a, "unseen_right"_a, "nodes"_a.noconvert(), "threads"_a);
  module.def("set_leaves", set_leaves, "node_start"_a, "leaf_value"_a.none(), "leaf_class"_a.none(),
             "nodes"_a.noconvert(), "value_count"_a.noconvert(), "threads"_a);
}

}  // namespace bagwood
