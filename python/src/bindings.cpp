// The module mlx_scatter64._ext. _ext.pyi describes it as Python sees it.

#include <nanobind/nanobind.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <cctype>

#include "kernels/shared/table_counts.h"
#include "mlx_scatter64/backend/common/accuracy.h"
#include "mlx_scatter64/backend/common/hash_seed.h"
#include "mlx_scatter64/backend/common/memory.h"
#include "mlx_scatter64/backend/cpu/runtime/threads.h"
#include "mlx_scatter64/backend/metal/shader_source.h"
#include "mlx_scatter64/core/compat.h"
#include "mlx_scatter64/core/graph_memory.h"
#include "mlx_scatter64/core/reductions.h"
#include "mlx_scatter64/core/validation.h"
#include "mlx_scatter64/ops.h"
#include "mlx_scatter64/ops/float64.h"
#include "mlx_scatter64/ops/guard.h"
#include "mlx_scatter64/ops/keys.h"
#include "mlx_scatter64/ops/lasting_table.h"
#include "mlx_scatter64/ops/nonzero.h"
#include "mlx_scatter64/ops/primitives.h"
#include "mlx_scatter64/ops/repeat.h"
#include "mlx_scatter64/ops/segments.h"
#include "mlx_scatter64/ops/sort.h"
#include "mlx_scatter64/transforms/custom_derivatives.h"
#include "mlx_scatter64/transforms/tracing.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace mlx_scatter64;

template <>
struct nb::detail::type_caster<mx::Shape> : list_caster<mx::Shape, int> {};

void bind_distributed(nb::module_& m);
void bind_inspection(nb::module_& m);
void bind_lists(nb::module_& m);
void bind_segments(nb::module_& m);

namespace {

// In Python an entry holds its own array.
struct IndexedNewAxis {
  mx::array indices;
};

// Appends any index array to `arrays`.
Entry entry_of(nb::handle item, Arrays& arrays) {
  if (nb::isinstance<nb::slice>(item)) {
    Py_ssize_t start, stop, step;
    if (PySlice_Unpack(item.ptr(), &start, &stop, &step) < 0) {
      throw nb::python_error();
    }
    return entry::Slice{start, stop, step};
  } else if (nb::isinstance<nb::int_>(item)) {
    return entry::Int{nb::cast<int64_t>(item)};
  } else if (nb::isinstance<mx::array>(item)) {
    arrays.push_back(nb::cast<mx::array>(item));
    return entry::Array{};
  } else if (nb::isinstance<IndexedNewAxis>(item)) {
    arrays.push_back(nb::cast<IndexedNewAxis&>(item).indices);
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
      .has_fixed_shapes = flag("has_fixed_shapes"),
      .name = nb::cast<std::string>(options.attr("op"))};
}

Index index_of(nb::handle parsed) {
  Index index;
  index.index_dim = nb::cast<int>(parsed.attr("index_dim"));
  for (nb::handle item : nb::cast<nb::list>(parsed.attr("entries"))) {
    index.entries.push_back(entry_of(item, index.arrays));
  }
  for (nb::handle mask : nb::cast<nb::list>(parsed.attr("conditions"))) {
    index.masks.push_back(nb::cast<mx::array>(mask));
  }
  return index;
}

// Binds op(x, index, more..., options, stream) as name(x, index, options,
// more...).
template <auto op, typename... More>
void bind_op(nb::module_& m, const char* name) {
  m.def(
      name,
      [](const mx::array& x,
         nb::handle index,
         nb::handle options,
         const More&... more) {
        auto stream = nb::cast<mx::StreamOrDevice>(options.attr("stream"));
        return op(x, index_of(index), more..., options_of(options), stream);
      });
}

// These are not in the public header.

mx::array find_ties(
    const mx::array& x,
    Index index,
    const mx::array& updates,
    Options options,
    mx::StreamOrDevice s) {
  return Ties::of(Call::of("", x, index, updates, Reduction::Set, options, s));
}

// For a caller that takes several means, and so counts once.
mx::array counted_mean(
    const mx::array& x,
    Index index,
    const mx::array& updates,
    const mx::array& counts,
    Options options,
    mx::StreamOrDevice s) {
  auto call = Call::of("", x, index, updates, Reduction::Add, options, s);
  call.inputs.push_back(counts);
  return FloatMean::of(call);
}

std::optional<mx::array> reduce_if_grouping_pays(
    const mx::array& data,
    Index index,
    const mx::Shape& shape,
    SegmentReduction reduction,
    Winner winner,
    Options options,
    mx::StreamOrDevice s) {
  return reduced_by_grouping(
      Call::of("", data, index, data, Reduction::Add, options, s),
      shape,
      reduction,
      winner);
}

Arrays exponentials(
    const mx::array& shifts,
    Index index,
    const mx::array& x,
    Options options,
    mx::StreamOrDevice s) {
  return Exponentials::of(
      Call::of("", shifts, index, x, Reduction::Add, options, s), false);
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

void bind_ops(nb::module_& m) {
  nb::class_<entry::NewAxis>(m, "NewAxis").def(nb::init<>());
  nb::class_<entry::Paired>(m, "PairedAxis").def(nb::init<int>());
  nb::class_<IndexedNewAxis>(m, "IndexedNewAxis")
      .def(nb::init<mx::array>())
      .def_ro("indices", &IndexedNewAxis::indices);
  bind_op<scatter, mx::array, Reduction>(m, "scatter");
  bind_op<gather, mx::array>(m, "gather");
  bind_op<find_ties, mx::array>(m, "find_ties");
  bind_op<atomic, mx::array, Reduction>(m, "atomic");
  bind_op<compare_and_swap, mx::array, mx::array>(m, "compare_and_swap");
  bind_op<scatter_mean, mx::array>(m, "scatter_mean");
  bind_op<counted_mean, mx::array, mx::array>(m, "counted_mean");
  bind_op<segment_argmax, mx::Shape>(m, "segment_argmax");
  bind_op<segment_argmin, mx::Shape>(m, "segment_argmin");
  bind_op<segment_softmax, mx::Shape>(m, "segment_softmax");
  bind_op<exponentials, mx::array>(m, "exponentials");
  bind_op<reduce_if_grouping_pays, mx::Shape, SegmentReduction, Winner>(
      m, "reduce_if_grouping_pays");
  m.def("greatest", &greatest, "op"_a, "a"_a, "stream"_a.none());
  m.def("group", [](const mx::array& keys, int size, bool sort, mx::Stream s) {
    auto [ids, first, count] = group(keys, size, sort, s);
    return Arrays{ids, first, count};
  });
  m.def("argsort", &argsort);
  m.def("sort_keys", &sort_keys);
  m.def("lookup", &lookup);
  m.attr("MAX_ROWS") = kMaxKeyRows;
  m.def("offsets_of_counts", &offsets_of_counts);
  m.def(
      "repeat",
      [](const mx::array& x,
         const mx::array& offsets,
         const mx::array& fill,
         int axis,
         int size,
         mx::Stream s) { return repeat(x, offsets, fill, {axis, size}, s); });
  m.def("find_ids", &find_ids);
  m.def("assign_ids", &assign_ids);
  m.def("append_keys", &append_keys);
  m.attr("MAX_TABLE_KEYS") = uint32_t{kMaxTableKeys};
  m.def("hash_seed", [] { return uint32_t(hash_seed()); });
  m.def("mark_nonzero", &mark_nonzero);
  m.def(
      "list_marked",
      [](std::string_view op,
         const mx::array& bitmap,
         mx::Shape shape,
         int size,
         std::vector<int32_t> fills,
         mx::Stream s) {
        return list_marked(
            op, bitmap, {std::move(shape), size, std::move(fills)}, s);
      });
}

void bind_transforms(nb::module_& m) {
  m.def("is_tracing", &is_tracing);
  m.def("is_shapeless_trace", &is_shapeless_trace);
  m.def(
      "with_derivatives",
      [](const mx::array& value,
         const Arrays& inputs,
         const Arrays& constants,
         DerivativeRules::Rule jvp,
         DerivativeRules::Rule vjp,
         mx::Stream s) {
        return with_derivatives(value, inputs, constants, {jvp, vjp}, s);
      });
}

// setattr, even on an immutable class. From Python 3.15, MLX's classes are.
void force_attribute(nb::handle owner, nb::str name, nb::handle value) {
  if (!owner.is_type()) {
    return nb::setattr(owner, name, value);
  }
  auto& flags = reinterpret_cast<PyTypeObject*>(owner.ptr())->tp_flags;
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
  bind_ops(m);
  bind_transforms(m);
  bind_distributed(m);
  bind_inspection(m);
  bind_lists(m);
  bind_segments(m);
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
  m.def("where", &compat::where);
  m.def("floor_divide", &compat::floor_divide);
  m.def("may_vary", &may_vary);
  m.def("overwrite", &mx::array::overwrite_descriptor);
  m.def("force_attribute", &force_attribute);
  m.def("set_hash_seed", [](int64_t seed) {
    return int64_t(hash_seed().exchange(seed));
  });
  m.def("thread_limit", &cpu::thread_limit);
  m.def("set_thread_limit", &cpu::set_thread_limit);
}
