#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <sstream>

#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/planner.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/primitives.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace mlx_scatter64;

namespace {

std::string metal_plan(const mx::array& result) {
  auto* scatter = dynamic_cast<Scatter*>(result.primitive_ptr().get());
  if (!scatter) {
    throw std::invalid_argument(
        "[metal_plan] Pass the result of a scatter before it is evaluated.");
  }
  std::ostringstream text;
  text << metal::plan_scatter(result.inputs(), scatter->spec(), false);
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

  nb::enum_<Reduction>(m, "Reduction")
      .value("SET", Reduction::Set)
      .value("ADD", Reduction::Add)
      .value("SUBTRACT", Reduction::Subtract)
      .value("MULTIPLY", Reduction::Multiply)
      .value("MAXIMUM", Reduction::Maximum)
      .value("MINIMUM", Reduction::Minimum)
      .value("AND", Reduction::And)
      .value("OR", Reduction::Or)
      .value("XOR", Reduction::Xor);

  m.def(
      "scatter",
      [](std::string_view op,
         const mx::array& operand,
         const std::vector<mx::array>& indices,
         const mx::array& updates,
         Reduction reduction,
         bool clip,
         std::vector<int> axes,
         int index_dim,
         mx::StreamOrDevice stream) {
        auto mode = clip ? Mode::Clip : Mode::Drop;
        ScatterSpec spec{reduction, mode, std::move(axes), index_dim};
        return scatter(op, operand, indices, updates, std::move(spec), stream);
      },
      "op"_a,
      "operand"_a,
      "indices"_a,
      "updates"_a,
      "reduction"_a,
      "clip"_a,
      "axes"_a,
      "index_dim"_a,
      "stream"_a.none());
  m.def("metal_plan", &metal_plan);

  nb::class_<metal::Kernel>(m, "MetalKernel")
      .def_prop_ro("name", &metal::Kernel::name)
      .def("build", &metal::build);
  m.def("metal_kernels", &metal::all_kernels);
}
