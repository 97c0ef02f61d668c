// Numbers the levels of a column of text or of Python objects, in order of first appearance.

#include <memory>

#include "data/text_codes.hpp"
#include "python/binding.hpp"

namespace bagwood {
namespace {

// The layouts of Arrow's C data interface, through which pyarrow and Polars lend their buffers.
struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  void *children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  void *children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};
struct ArrowStream {
  int (*get_schema)(ArrowStream*, ArrowSchema*);
  int (*get_next)(ArrowStream*, ArrowArray*);
};

template <class Struct>
struct Lent : Struct {
  ~Lent() {
    if (this->release) this->release(this);
  }
};

// code_at(i) is asked only for rows that are not null.
template <class CodeAt>
void write_codes(const ArrowArray& chunk, int64_t* codes, CodeAt code_at) {
  const auto* valid = static_cast<const uint8_t*>(chunk.null_count ? chunk.buffers[0] : nullptr);
  for (size_t i = chunk.offset, end = i + chunk.length; i < end; ++i)
    *codes++ = !valid || valid[i / 8] >> i % 8 & 1 ? int64_t{code_at(i)} : -1;
}

// Texts that lie end to end.
template <class Offset>
void read_offsets(const ArrowArray& chunk, TextCodes& known, int64_t* codes) {
  const auto* start = static_cast<const Offset*>(chunk.buffers[1]);
  const auto* bytes = static_cast<const char*>(chunk.buffers[2]);
  const char* limit = bytes + start[chunk.offset + chunk.length];
  write_codes(chunk, codes, [&](size_t i) {
    return known.code_of({bytes + start[i], bytes + start[i + 1]}, limit);
  });
}

// A view holds a text of up to 12 bytes in place of its last three fields.
void read_views(const ArrowArray& chunk, TextCodes& known, int64_t* codes) {
  struct View {
    uint32_t size, prefix, buffer, offset;
  };
  const auto* views = static_cast<const View*>(chunk.buffers[1]);
  const auto* limit = reinterpret_cast<const char*>(views + chunk.offset + chunk.length);
  const auto* sizes = static_cast<const int64_t*>(chunk.buffers[chunk.n_buffers - 1]);
  write_codes(chunk, codes, [&](size_t i) {
    const View& view = views[i];
    const char *text = reinterpret_cast<const char*>(&view) + sizeof view.size, *end = limit;
    if (view.size > 12) {
      const auto* bytes = static_cast<const char*>(chunk.buffers[2 + view.buffer]);
      text = bytes + view.offset;
      end = bytes + sizes[view.buffer];
    }
    return known.code_of({text, view.size}, end);
  });
}

// A null gets -1. Returns the distinct texts.
nb::list number_texts(nb::capsule capsule, Out<int64_t> codes) {
  auto* stream = static_cast<ArrowStream*>(capsule.data("arrow_array_stream"));
  Lent<ArrowSchema> schema{};
  require(stream->get_schema(stream, &schema) == 0, "the column cannot be read");
  const std::string_view format = schema.format;
  require(format == "u" || format == "U" || format == "vu", "the column holds no text");
  const auto read = format == "u"   ? read_offsets<int32_t>
                    : format == "U" ? read_offsets<int64_t>
                                    : read_views;
  TextCodes known;
  for (size_t done = 0; done < codes.size();) {
    Lent<ArrowArray> chunk{};
    require(stream->get_next(stream, &chunk) == 0 && chunk.release &&
                done + chunk.length <= codes.size(),
            "the column cannot be read");
    if (chunk.length) released([&](Progress&) { read(chunk, known, codes.data() + done); });
    done += chunk.length;
  }
  nb::list texts;
  for (const std::string& text : known.texts) {
    const auto item = nb::steal(PyUnicode_FromStringAndSize(text.data(), text.size()));
    if (!item.is_valid()) throw nb::python_error();
    texts.append(item);
  }
  return texts;
}

// Objects are the same level if a dict takes them for one key. Returns the distinct ones.
nb::list number_objects(nb::list items, Out<int64_t> codes) {
  // Readers mostly make one object for each level, so an address often settles the matter.
  struct Recent {
    PyObject* item;
    int64_t code;
  } recent[1024] = {};
  nb::dict code_of;
  for (size_t i = 0; i < codes.size(); ++i) {
    PyObject* item = PyList_GetItem(items.ptr(), i);
    if (!item) throw nb::python_error();
    Recent& seen = recent[reinterpret_cast<uintptr_t>(item) * 0x9e3779b97f4a7c15 >> 54];
    if (seen.item != item) {
      // An object's own __hash__ may be Python code, which lets go of the GIL now and then.
      PyObject* code = or_sleep([&] { return PyDict_GetItemWithError(code_of.ptr(), item); });
      if (!code && PyErr_Occurred()) throw nb::python_error();
      seen = {item, code ? PyLong_AsSsize_t(code) : ptrdiff_t(code_of.size())};
      if (!code) {
        const nb::int_ added(seen.code);
        if (or_sleep([&] { return PyDict_SetItem(code_of.ptr(), item, added.ptr()); }))
          throw nb::python_error();
      }
    }
    codes.data()[i] = seen.code;
  }
  return code_of.keys();
}

}  // namespace

void bind_levels(nb::module_& module) {
  module.def("number_texts", number_texts, "stream"_a, "codes"_a.noconvert());
  module.def("number_objects", number_objects, "items"_a, "codes"_a.noconvert());
}

}  // namespace bagwood
