// Binds the exchanges between ranks.

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "mlx_scatter64/distributed/exchange.h"

namespace nb = nanobind;
using namespace mlx_scatter64;
using namespace mlx_scatter64::distributed;

void bind_distributed(nb::module_& m) {
  nb::enum_<Failure>(m, "Failure")
      .value("VALUE", Failure::Value)
      .value("TYPE", Failure::Type)
      .value("INDEX", Failure::Index)
      .value("OTHER", Failure::Other);
  nb::enum_<Route>(m, "Route")
      .value("REPLICATE", Route::Replicate)
      .value("GATHER", Route::Gather)
      .value("DELIVER", Route::Deliver);

  // These wait for other ranks, and other threads may run meanwhile.
  nb::call_guard<nb::gil_scoped_release> unlocked;
  m.def("agree", &agree, unlocked);
  m.def("share_failure", &share_failure, unlocked);
  m.def(
      "exchange",
      [](const std::string& op,
         const Terms& terms,
         Route route,
         const std::vector<mx::array>& arrays,
         bool is_eager,
         const Ranks& ranks,
         mx::Stream s) {
        return exchange(arrays, {op, terms, route, ranks, s}, is_eager);
      },
      unlocked);
  m.def("is_concrete", &is_concrete);
}
