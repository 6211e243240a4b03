#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/planner.h"
#include "mlx_scatter64/checks.h"
#include "mlx_scatter64/float64.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/primitives.h"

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
    bool is_deterministic) {
  Index index{
      {.index_dim = index_dim,
       .mode = clip ? Mode::Clip : Mode::Drop,
       .is_unique = is_unique,
       .is_sorted = is_sorted,
       .is_shape_bound = is_shape_bound,
       .is_deterministic = is_deterministic}};
  for (nb::handle item : items) {
    auto& entry = index.spec.entries.emplace_back();
    if (nb::isinstance<nb::tuple>(item)) {
      entry.is_new_axis = true;
      item = PyTuple_GetItem(item.ptr(), 0);
    }
    if (nb::isinstance<nb::int_>(item)) {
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

std::string metal_plan(const mx::array& result) {
  auto* primitive = result.primitive_ptr().get();
  if (dynamic_cast<Float64Bits*>(primitive)) {
    return metal_plan(result.inputs()[0]);
  }
  auto* call = dynamic_cast<Indexing*>(primitive);
  if (!call) {
    throw std::invalid_argument(
        "[metal_plan] Pass the result of a scatter before it is evaluated.");
  }
  auto& inputs = result.inputs();
  auto& spec = call->spec();
  auto reduction = call->reduction();
  Selection selection(inputs, spec);
  std::ostringstream text;
  auto& updates = inputs[kUpdates];
  auto* cast = dynamic_cast<Float64Bits*>(updates.primitive_ptr().get());
  if (cast && cast->device() == mx::Device::gpu && updates.size() > 0) {
    text << metal::Plan{.passes = {metal::plan_widening(updates.inputs()[0])}};
  }
  if (result.size() > 0 && !selection.is_empty()) {
    text
        << (reduction ? metal::plan_scatter(
                            inputs, spec, selection, *reduction, false)
                      : metal::plan_gather(inputs, spec));
  }
  return text.str();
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
  m.def("checked_stream", &checked_stream, "op"_a, "stream"_a.none());
  m.def("float64_bits", &float64_bits);
  m.def("float64_of_bits", &float64_of_bits);
  m.def("metal_plan", &metal_plan);

  nb::class_<metal::Kernel>(m, "MetalKernel")
      .def_prop_ro("name", &metal::Kernel::name)
      .def("build", &metal::build);
  m.def("metal_kernels", &metal::all_kernels);
}
