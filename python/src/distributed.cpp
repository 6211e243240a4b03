// Binds the exchanges between ranks.

#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include "mlx_scatter64/distributed/backend.h"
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

  while_waiting = []() -> std::shared_ptr<void> {
    return PyGILState_Check() ? std::make_shared<nb::gil_scoped_release>()
                              : nullptr;
  };
  m.def("backend_of", &backend_of);
  m.def(
      "check_sizes",
      [](std::string_view op, const Arrays& arrays, const Ranks& ranks) {
        check_sizes(op, arrays, ranks);
      });
  m.def("agree", &agree);
  m.def("share_failure", &share_failure);
  m.def(
      "exchange",
      [](const std::string& op,
         const Terms& terms,
         Route route,
         const Arrays& arrays,
         const Arrays& context,
         bool is_eager,
         const Ranks& ranks,
         mx::Stream s) {
        return exchange(
            arrays, context, {op, terms, route, ranks, s}, is_eager);
      });
  m.def("is_concrete", &is_concrete);
  m.def("has_placeholder", [](const mx::array& a) {
    return ancestry_of({a}).has_placeholder;
  });
  m.def("settle", [](bool has_arguments, const Ranks& ranks) {
    Sequence::of(ranks).settle(has_arguments);
  });
  m.def("as_argument", [](const mx::array& a, const Ranks& ranks) {
    return Sequence::of(ranks).as_argument(a);
  });
  m.def("as_result", [](const mx::array& a, const Ranks& ranks, mx::Stream s) {
    return Sequence::of(ranks).as_result(a, s);
  });
}
