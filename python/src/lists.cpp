// Reads lists of plain Python numbers, which is many times slower in Python and
// in MLX. _core/convert.py deals with any other list, and gives every error.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <cmath>

#include "mlx/dtype_utils.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/core/selection.h"

namespace nb = nanobind;
using namespace mlx_scatter64;

namespace {

// Each of these returns false if the item has another type, or is out of range.
// None runs any Python code, which could change a list while it is read.

bool read_number(PyObject* item, bool& out) {
  out = item == Py_True;
  return PyBool_Check(item);
}

template <std::integral T>
bool read_number(PyObject* item, T& out) {
  return PyLong_CheckExact(item) && nb::try_cast(nb::handle(item), out);
}

template <typename T>
bool read_number(PyObject* item, T& out) {
  bool is_float = PyFloat_CheckExact(item);
  if (!is_float && !PyLong_CheckExact(item)) {
    return false;
  }
  double value = is_float ? PyFloat_AS_DOUBLE(item) : PyLong_AsDouble(item);
  // As in mx.array, half precision is rounded from float32.
  using Wide = std::conditional_t<std::is_same_v<T, double>, double, float>;
  out = T(static_cast<Wide>(value));
  // Python decides whether an int may be rounded.
  return (is_float || std::abs(value) < 0x1p53) &&
      (value != -1 || !PyErr_Occurred());
}

template <typename T>
bool read_numbers(PyObject** items, int64_t count, T* out) {
  constexpr int64_t kAhead = 48;
  for (int64_t i = 0; i < count; ++i) {
    __builtin_prefetch(items[std::min(i + kAhead, count - 1)]);
    if (!read_number(items[i], out[i])) {
      return false;
    }
  }
  return true;
}

// Each item of `list` takes `stride` elements of `out`.
template <typename T>
bool read_list(
    PyObject* list,
    std::span<const int> shape,
    int64_t stride,
    T* out) {
  if (!PyList_CheckExact(list) && !PyTuple_CheckExact(list)) {
    return false;
  }
  nb::ft_object_guard lock(list);
  auto has_length = [&] { return PySequence_Fast_GET_SIZE(list) == shape[0]; };
  if (shape.size() == 1) {
    return has_length() &&
        read_numbers(PySequence_Fast_ITEMS(list), shape[0], out);
  }
  // Without the GIL, the lock can lapse while an inner list is read.
  for (int i = 0; i < shape[0]; ++i, out += stride) {
    if (!has_length()) {
      return false;
    }
    auto inner = nb::borrow(PySequence_Fast_GET_ITEM(list, i));
    if (!read_list(inner.ptr(), shape.subspan(1), stride / shape[1], out)) {
      return false;
    }
  }
  return true;
}

std::optional<mx::array>
array_of_list(nb::handle list, const std::vector<int>& shape, mx::Dtype dtype) {
  if (shape.empty() || std::ranges::min(shape) <= 0) {
    return std::nullopt;
  }
  mx::Shape own(shape.begin(), shape.end());
  mx::array array(allocate(element_count(own) * dtype.size()), own, dtype);
  bool is_read = false;
  mx::dispatch_all_types(dtype, [&](auto tag) {
    auto* out = array.data<MLX_GET_TYPE(tag)>();
    is_read = read_list(list.ptr(), shape, array.size() / shape[0], out);
  });
  PyErr_Clear();
  return is_read ? std::optional(array) : std::nullopt;
}

} // namespace

void bind_lists(nb::module_& m) {
  m.def("array_of_list", &array_of_list);
}
