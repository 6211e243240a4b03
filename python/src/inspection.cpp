// The part of mlx_scatter64._ext that only benchmarks and tests use.

#include "mlx_scatter64/inspection.h"

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "mlx_scatter64/backend/metal/metal.h"
#include "mlx_scatter64/backend/metal/shader_source.h"
#include "mlx_scatter64/core/errors.h"

namespace nb = nanobind;
using namespace mlx_scatter64;
using namespace mlx_scatter64::metal;

void bind_inspection(nb::module_& m) {
  nb::enum_<Strategy> strategies(m, "Strategy");
  for (auto& [strategy, name] : kStrategyNames) {
    strategies.value(name, strategy);
  }
  m.def("possible_strategies", &possible_strategies);
  m.def("strategy_of", &strategy_of);
  m.def("with_strategy", &with_strategy);

  nb::enum_<Addressing>(m, "Addressing")
      .value("WALK", Addressing::Walk)
      .value("ITEMS", Addressing::Items)
      .value("FLAT32", Addressing::Flat32)
      .value("FLAT64", Addressing::Flat64)
      .value("ROWS", Addressing::Rows);
  nb::class_<Kernel>(m, "MetalKernel")
      .def_prop_ro("name", &Kernel::name)
      .def_ro("addressing", &Kernel::addressing)
      .def_ro("is_wide", &Kernel::is_wide)
      .def(
          "source",
          [](const Kernel& kernel) { return shader_source(kernel.file()); })
      .def("build", &build);
  m.def("metal_kernels", &all_kernels);

  nb::class_<Pass>(m, "MetalPass")
      .def_ro("kernel", &Pass::kernel)
      .def_ro("items", &Pass::items)
      .def_prop_ro("threadgroups", [](const Pass& pass) {
        return pass.launch().group_count();
      });
  nb::class_<Plan>(m, "MetalPlan")
      .def_ro("passes", &Plan::passes)
      .def_ro("scratch_bytes", &Plan::scratch_bytes)
      .def("__str__", &text_of<Plan>);
  m.def("metal_plan", &metal_plan);
}
