// The module mlx_scatter64._ext. _ext.pyi describes it as Python sees it.

#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cctype>

#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/common/hash_seed.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/cpu/threads.h"
#include "mlx_scatter64/backend/metal/shader_source.h"
#include "mlx_scatter64/float64.h"
#include "mlx_scatter64/graph_memory.h"
#include "mlx_scatter64/guard.h"
#include "mlx_scatter64/keys.h"
#include "mlx_scatter64/nonzero.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/reductions.h"
#include "mlx_scatter64/transforms/custom_derivatives.h"
#include "mlx_scatter64/transforms/tracing.h"
#include "mlx_scatter64/validation.h"
#include "mlx_scatter64/where.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace mlx_scatter64;

void bind_distributed(nb::module_& m);
void bind_inspection(nb::module_& m);
void bind_lists(nb::module_& m);

namespace {

// In Python an entry holds its own array.
struct IndexedNewAxis {
  mx::array indices;
};

// Appends any index array to `inputs`.
Entry entry_of(nb::handle item, std::vector<mx::array>& inputs) {
  if (nb::isinstance<nb::slice>(item)) {
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(item.ptr(), &start, &stop, &step) < 0) {
      throw nb::python_error();
    }
    return entry::Slice{start, stop, step};
  } else if (nb::isinstance<nb::int_>(item)) {
    return entry::Int{nb::cast<int64_t>(item)};
  } else if (nb::isinstance<mx::array>(item)) {
    inputs.push_back(nb::cast<mx::array>(item));
    return entry::Array{};
  } else if (nb::isinstance<IndexedNewAxis>(item)) {
    inputs.push_back(nb::cast<IndexedNewAxis&>(item).indices);
    return entry::IndexedNewAxis{};
  } else if (nb::isinstance<entry::Paired>(item)) {
    return nb::cast<entry::Paired>(item);
  }
  return nb::cast<entry::NewAxis>(item);
}

// Python checks the indices for mode="raise", so here that mode drops.
Options options_of(nb::handle options) {
  // By reference, so that nanobind sees a literal and reuses its Python string.
  auto flag = [&](const auto& name) {
    return nb::cast<bool>(options.attr(name));
  };
  nb::object mode = options.attr("mode");
  return {
      .mode =
          nb::cast<std::string_view>(mode) == "clip" ? Mode::Clip : Mode::Drop,
      .unique_indices = flag("unique_indices"),
      .indices_are_sorted = flag("indices_are_sorted"),
      .deterministic = flag("deterministic"),
      .include_self = flag("include_self"),
      .has_fixed_shapes = flag("has_fixed_shapes")};
}

std::vector<mx::array> call(
    CallKind kind,
    Reduction reduction,
    const mx::array& operand,
    nb::handle index,
    const mx::array& updates,
    const mx::array* extra,
    nb::handle options) {
  CallSpec spec{
      .kind = kind,
      .reduction = reduction,
      .index = {.index_dim = nb::cast<int>(index.attr("index_dim"))},
      .options = options_of(options)};
  std::vector inputs{operand, updates};
  for (nb::handle item : nb::cast<nb::list>(index.attr("entries"))) {
    spec.index.entries.push_back(entry_of(item, inputs));
  }
  for (nb::handle mask : nb::cast<nb::list>(index.attr("conditions"))) {
    inputs.push_back(nb::cast<mx::array>(mask));
  }
  if (extra) {
    inputs.push_back(*extra);
  }
  nb::object op = options.attr("op");
  return build_call(
      nb::cast<std::string_view>(op),
      std::move(spec),
      std::move(inputs),
      nb::cast<mx::StreamOrDevice>(options.attr("stream")));
}

void bind_reductions(nb::module_& m) {
  nb::enum_<Reduction> reductions(m, "Reduction");
  for (auto& row : kReductions) {
    std::string name = row.method;
    std::ranges::transform(
        name, name.begin(), [](char c) { return std::toupper(c); });
    reductions.value(name.c_str(), row.reduction);
  }
  reductions
      .def_prop_ro("method", [](Reduction r) { return names_of(r).method; })
      .def_prop_ro(
          "short_name", [](Reduction r) { return names_of(r).short_name; })
      .def_prop_ro("merge", [](Reduction r) { return traits_of(r).merge; })
      .def("identity", &identity_of);
}

void bind_calls(nb::module_& m) {
  nb::enum_<CallKind>(m, "CallKind")
      .value("GATHER", CallKind::Gather)
      .value("TIES", CallKind::Ties)
      .value("SCATTER", CallKind::Scatter)
      .value("ATOMIC", CallKind::Atomic)
      .value("COMPARE_AND_SWAP", CallKind::CompareAndSwap)
      .value("SOFTMAX", CallKind::Softmax)
      .value("ARG_MAXIMUM", CallKind::ArgMaximum)
      .value("ARG_MINIMUM", CallKind::ArgMinimum)
      .value("INTEGER_MEAN", CallKind::IntegerMean)
      .value("FLOAT_MEAN", CallKind::FloatMean);
  nb::class_<entry::NewAxis>(m, "NewAxis").def(nb::init<>());
  nb::class_<entry::Paired>(m, "PairedAxis").def(nb::init<int>());
  nb::class_<IndexedNewAxis>(m, "IndexedNewAxis")
      .def(nb::init<mx::array>())
      .def_ro("indices", &IndexedNewAxis::indices);
  m.def(
      "build_call",
      &call,
      "kind"_a,
      "reduction"_a,
      "operand"_a,
      "index"_a,
      "updates"_a,
      "extra"_a.none(),
      "options"_a);
}

void bind_searches(nb::module_& m) {
  m.def(
      "group_rows",
      [](const mx::array& keys, int size, bool sorts, mx::Stream s) {
        return group_rows(keys, {size, sorts}, s);
      });
  m.def("look_up_rows", &look_up_rows);
  m.def("mark_nonzero", &mark_nonzero);
  m.def(
      "list_marked",
      [](std::string_view op,
         const mx::array& marks,
         const std::vector<int>& shape,
         int size,
         std::vector<int32_t> fills,
         mx::Stream s) {
        return list_marked(
            op,
            marks,
            {{shape.begin(), shape.end()}, size, std::move(fills)},
            s);
      });
}

void bind_transforms(nb::module_& m) {
  m.def("is_tracing", &is_tracing);
  m.def("is_shapeless_trace", &is_shapeless_trace);
  m.def(
      "with_derivatives",
      [](const mx::array& value,
         const std::vector<mx::array>& inputs,
         const std::vector<mx::array>& constants,
         DerivativeRules::Rule jvp,
         DerivativeRules::Rule vjp,
         mx::Stream s) {
        return with_derivatives(value, inputs, constants, {jvp, vjp}, s);
      });
}

// setattr, even on an immutable class. From Python 3.15, MLX's classes are.
void force_attribute(nb::handle owner, nb::str name, nb::handle value) {
  unsigned long unused = 0;
  auto& flags = owner.is_type()
      ? reinterpret_cast<PyTypeObject*>(owner.ptr())->tp_flags
      : unused;
  auto immutable = flags & Py_TPFLAGS_IMMUTABLETYPE;
  flags &= ~immutable;
  int status = PyObject_SetAttr(owner.ptr(), name.ptr(), value.ptr());
  flags |= immutable;
  if (status < 0) {
    throw nb::python_error();
  }
}

} // namespace

NB_MODULE(_ext, m) {
  // Otherwise every call would fail with a TypeError that explains nothing.
  if (!nb::type<mx::array>().is_valid()) {
    throw nb::import_error(
        "it was built with another nanobind or C++ library than MLX was, so "
        "they cannot share arrays");
  }

  nb::register_exception_translator([](const std::exception_ptr& error, void*) {
    try {
      std::rethrow_exception(error);
    } catch (const DtypeError& e) {
      PyErr_SetString(PyExc_TypeError, e.what());
    }
  });

  // Python's hash of a string is new in each process, unless PYTHONHASHSEED
  // fixes it.
  hash_seed() = nb::hash(nb::str("mlx_scatter64"));

  bind_reductions(m);
  bind_calls(m);
  bind_searches(m);
  bind_transforms(m);
  bind_distributed(m);
  bind_inspection(m);
  bind_lists(m);
  m.attr("MAX_PLAIN_UPDATES") = kMaxPlainUpdates;
  m.def("metal_header", [] {
    return metal::shader_file("kernels/core/pair_atomics.metal");
  });
  m.def("checked_stream", &checked_stream, "op"_a, "stream"_a.none());
  m.def("check_memory", &check_memory_with_threads);
  m.def("within_memory", &within_memory);
  m.def("guarded", &guarded, "a"_a, "stream"_a.none());
  m.def(
      "float64_bits",
      [](std::string_view op, const mx::array& a, mx::Stream s) {
        return guarded(float64_bits(op, a, s), s);
      });
  m.def("float64_of_bits", &float64_of_bits);
  m.def("where", &safe_where);
  m.def("overwrite", &mx::array::overwrite_descriptor);
  m.def("force_attribute", &force_attribute);
  m.def("set_hash_seed", [](int64_t seed) {
    return int64_t(hash_seed().exchange(seed));
  });
  m.def("thread_limit", &cpu::thread_limit);
  m.def("set_thread_limit", &cpu::set_thread_limit);
}
