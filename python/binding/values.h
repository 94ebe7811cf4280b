#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <concepts>
#include <optional>
#include <string>
#include <vector>

#include "tidegate/tidegate.h"

// The library's values as plain Python values. A struct becomes a tuple, as _native.pyi describes.

// Bytes that are not UTF-8, as in the name of a file, pass in both directions as `os` passes them.
template <>
struct nanobind::detail::type_caster<std::string> {  // NOLINT(readability-identifier-naming)
  NB_TYPE_CASTER(std::string, const_name("str"))     // NOLINT

  bool from_python(handle text, std::uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    const object utf8 = steal(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogateescape"));
    if (!utf8.is_valid()) {
      PyErr_Clear();
      return false;
    }
    value.assign(PyBytes_AsString(utf8.ptr()), PyBytes_Size(utf8.ptr()));
    return true;
  }

  static handle from_cpp(const std::string& text, rv_policy /*policy*/,
                         cleanup_list* /*cleanup*/) noexcept {
    return PyUnicode_DecodeUTF8(text.data(), std::ssize(text), "surrogateescape");
  }
};

namespace tidegate::python {

namespace nb = nanobind;

using Seconds = std::optional<double>;

Timeout ToTimeout(Seconds seconds);
// Borrows a `bytes` object. It copies any other buffer, which its owner might change.
Bytes ToBytes(nb::handle buffer);

nb::object ToPython(const Bytes& bytes);
nb::object ToPython(const Error& error);
nb::object ToPython(const ObjectInfo& info);
nb::object ToPython(const GetResult& got);
nb::object ToPython(const PutResult& put);
nb::object ToPython(const CopyResult& copy);
nb::object ToPython(const DeleteResult& deleted);
nb::object ToPython(const ListPage& page);
nb::object ToPython(const AppendResult& appended);
nb::object ToPython(const HotSpot& spot);
nb::object ToPython(const LimitMetrics& limit);
nb::object ToPython(const CommitMetrics& table);
nb::object ToPython(const Event& event);
nb::object ToPython(const std::string& text);
nb::object ToPython(const Tags& tags);
nb::object ToPython(Reader reader);
nb::object ToPython(Writer writer);
nb::object ToPython(const UploadedPart& part);
nb::object ToPython(const UploadInfo& upload);
nb::object ToPython(MultipartUpload upload);
nb::object ToPython(Store store);
nb::object ToPython(CommitLog log);
nb::object ToPython(Gate gate);

template <std::integral T>
nb::object ToPython(T number) {
  return nb::cast(number);
}

template <class T>
nb::object ToPython(const std::vector<T>& values) {
  nb::list list;
  for (const T& value : values) list.append(ToPython(value));
  return list;
}

// Gives (value, None) or (None, error).
template <class T>
nb::object ToPython(Result<T> result) {
  if (!result) return nb::make_tuple(nb::none(), ToPython(result.error()));
  if constexpr (std::is_void_v<T>) {
    return nb::make_tuple(nb::none(), nb::none());
  } else {
    return nb::make_tuple(ToPython(*std::move(result)), nb::none());
  }
}

}  // namespace tidegate::python
