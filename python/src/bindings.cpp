#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/cpu/threads.h"
#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/float64.h"
#include "mlx_scatter64/inspection.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/validation.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace mlx_scatter64;

namespace {

// See Index in _ext.pyi.
Index make_index(
    nb::list items,
    int index_dim,
    const std::vector<mx::array>& masks,
    bool clip,
    bool is_unique,
    bool is_sorted,
    bool is_shape_bound,
    bool is_deterministic,
    bool omits_operand) {
  Index index{
      {.index_dim = index_dim,
       .mode = clip ? Mode::Clip : Mode::Drop,
       .is_unique = is_unique,
       .is_sorted = is_sorted,
       .is_shape_bound = is_shape_bound,
       .is_deterministic = is_deterministic,
       .omits_operand = omits_operand}};
  for (nb::handle item : items) {
    auto& entry = index.spec.entries.emplace_back();
    if (nb::isinstance<nb::tuple>(item)) {
      entry.is_new_axis = true;
      item = PyTuple_GetItem(item.ptr(), 0);
    }
    if (item.is_none()) {
      entry.kind = Entry::Paired;
      entry.start = std::ssize(index.spec.entries) - 1 - int64_t(items.size());
    } else if (nb::isinstance<nb::int_>(item)) {
      entry.kind = Entry::Int;
      entry.start = nb::cast<int64_t>(item);
    } else if (nb::isinstance<nb::slice>(item)) {
      Py_ssize_t start, stop, step;
      if (PySlice_Unpack(item.ptr(), &start, &stop, &step) < 0) {
        throw nb::python_error();
      }
      entry = {Entry::Slice, entry.is_new_axis, start, stop, step};
    } else {
      entry.kind = Entry::Array;
      index.arrays.push_back(nb::cast<mx::array>(item));
    }
  }
  index.arrays.insert(index.arrays.end(), masks.begin(), masks.end());
  return index;
}

} // namespace

NB_MODULE(_ext, m) {
  // Otherwise every call would fail with a TypeError that explains nothing.
  if (!nb::type<mx::array>().is_valid()) {
    throw nb::import_error(
        "mlx_scatter64 was built with another nanobind or C++ library than MLX "
        "was, so they cannot share arrays. Install the nanobind that MLX's "
        "CMakeLists.txt names, and build again.");
  }

  nb::register_exception_translator([](const std::exception_ptr& error, void*) {
    try {
      std::rethrow_exception(error);
    } catch (const DtypeError& e) {
      PyErr_SetString(PyExc_TypeError, e.what());
    }
  });

  nb::enum_<Reduction>(m, "Reduction")
      .value("SET", Reduction::Set)
      .value("ADD", Reduction::Add)
      .value("SUBTRACT", Reduction::Subtract)
      .value("MULTIPLY", Reduction::Multiply)
      .value("DIVIDE", Reduction::Divide)
      .value("MAXIMUM", Reduction::Maximum)
      .value("MINIMUM", Reduction::Minimum)
      .value("AND", Reduction::And)
      .value("OR", Reduction::Or)
      .value("XOR", Reduction::Xor);

  nb::class_<Index>(m, "Index").def(nb::new_(&make_index));
  m.def(
      "scatter",
      &scatter,
      "op"_a,
      "operand"_a,
      "index"_a,
      "updates"_a,
      "reduction"_a,
      "stream"_a.none());
  m.def(
      "gather",
      &gather,
      "op"_a,
      "operand"_a,
      "index"_a,
      "fill"_a,
      "stream"_a.none());
  m.def(
      "atomic",
      &atomic,
      "op"_a,
      "operand"_a,
      "index"_a,
      "updates"_a,
      "reduction"_a,
      "stream"_a.none());
  m.def(
      "compare_and_swap",
      &compare_and_swap,
      "op"_a,
      "operand"_a,
      "index"_a,
      "expected"_a,
      "updates"_a,
      "stream"_a.none());
  m.def("metal_header", &metal::public_header);
  m.def("checked_stream", &checked_stream, "op"_a, "stream"_a.none());
  m.def("check_memory", &check_memory);
  m.def("float64_bits", &float64_bits);
  m.def("float64_of_bits", &float64_of_bits);
  m.def("thread_limit", &cpu::thread_limit);
  m.def("set_thread_limit", &cpu::set_thread_limit);

  nb::enum_<Strategy> strategies(m, "Strategy");
  for (auto& [strategy, name] : kStrategyNames) {
    strategies.value(name, strategy);
  }
  m.def("possible_strategies", &possible_strategies);
  m.def("strategy_of", &strategy_of);
  m.def("with_strategy", &with_strategy);
  m.def("metal_plan", &metal_plan);

  nb::class_<metal::Kernel>(m, "MetalKernel")
      .def_prop_ro("name", &metal::Kernel::name)
      .def("build", &metal::build);
  m.def("metal_kernels", &metal::all_kernels);
}
