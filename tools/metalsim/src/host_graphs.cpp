// Lets a test look into a graph that has not been evaluated.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <unordered_set>

#include "mlx/primitives.h"

namespace mx = mlx::core;

namespace {

using Arrays = std::vector<mx::array>;
// A primitive's name, its inputs, and those of them that have no primitive.
using Node = std::tuple<std::string, Arrays, Arrays>;

// Only those of MLX's own primitives.
std::vector<Node> mlx_nodes(Arrays pending) {
  std::vector<Node> nodes;
  std::unordered_set<uintptr_t> seen;
  while (!pending.empty()) {
    auto a = std::move(pending.back());
    pending.pop_back();
    if (!a.has_primitive() || !seen.insert(a.id()).second) {
      continue;
    }
    auto& inputs = a.inputs();
    pending.insert(pending.end(), inputs.begin(), inputs.end());
    std::string_view type = typeid(a.primitive()).name();
    if (type.starts_with("N3mlx4core")) {
      auto leaves = inputs;
      std::erase_if(leaves, [](auto& in) { return in.has_primitive(); });
      nodes.emplace_back(a.primitive().name(), inputs, leaves);
    }
  }
  return nodes;
}

} // namespace

void bind_graphs(nanobind::module_& m) {
  m.def("mlx_nodes", &mlx_nodes);
}
