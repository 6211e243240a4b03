// Binds the ops on grouped entries, of mlx_scatter64/ops/segments.h.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "mlx_scatter64/ops/segments.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace mlx_scatter64;

namespace {

using Optional = std::optional<mx::array>;
/** The number of its rows, and its offsets, order and ids. */
using Side = std::tuple<int, Optional, Optional, Optional>;

void construct(
    SegmentCall* memory,
    std::string op,
    mx::Stream s,
    int entries,
    const Side& targets,
    const Side& sources) {
  auto& [spec, _, a] =
      *new (memory) SegmentCall{{.op = std::move(op), .entries = entries}, s};
  std::tie(spec.targets, a[kTargetOffsets], a[kTargetOrder], a[kTargetIds]) =
      targets;
  std::tie(spec.sources, a[kSourceOffsets], a[kSourceOrder], a[kSourceIds]) =
      sources;
}

} // namespace

void bind_segments(nb::module_& m) {
  nb::enum_<SegmentReduction>(m, "SegmentReduction")
      .value("SUM", SegmentReduction::Sum)
      .value("MEAN", SegmentReduction::Mean)
      .value("MAXIMUM", SegmentReduction::Maximum)
      .value("MINIMUM", SegmentReduction::Minimum);
  nb::enum_<Winner>(m, "Winner")
      .value("VALUE", Winner::Value)
      .value("ENTRY", Winner::Entry)
      .value("ENTRY_IGNORING_NANS", Winner::EntryIgnoringNans);
  m.def("entries_fit", &SegmentCall::fits);
  m.def("entries_take", &SegmentCall::takes);
  nb::class_<SegmentCall>(m, "SegmentCall")
      .def("__init__", &construct)
      .def(
          "grouped",
          [](const SegmentCall& call) {
            auto own = call.grouped();
            return Arrays{
                own[kTargetOffsets], own[kTargetOrder], own[kTargetIds]};
          })
      .def(
          "target_ids",
          [](const SegmentCall& call) { return call.with_ids()[kTargetIds]; })
      .def("cleaned_offsets", &SegmentCall::cleaned_offsets)
      .def(
          "reduced",
          [](SegmentCall call,
             SegmentReduction reduction,
             Winner winner,
             const mx::array& rows,
             Optional weights) {
            call.spec.reduction = reduction;
            call.spec.winner = winner;
            return call.with(kSourceRows, rows)
                .with(kWeights, weights)
                .reduced();
          },
          "reduction"_a,
          "winner"_a,
          "rows"_a,
          "weights"_a.none())
      .def("softmax", [](SegmentCall& call, const mx::array& rows) {
        return call.with(kSourceRows, rows).softmax();
      });
}
