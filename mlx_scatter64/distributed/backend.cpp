#include "mlx_scatter64/distributed/backend.h"

#include <climits>
#include <typeinfo>

#include "mlx/distributed/distributed_impl.h"
#include "mlx_scatter64/core/errors.h"

namespace mlx_scatter64::distributed {

// MLX has no function for this, but each backend's class is in a namespace of
// that name. A mangled name has each part after its length.
std::string_view backend_of(const Ranks& ranks) {
  auto& group = *ranks.raw_group();
  std::string_view type = typeid(group).name();
  for (std::string_view part : {"5jaccl", "3mpi", "4nccl", "4ring"}) {
    if (type.find(part) != type.npos) {
      return part.substr(1);
    }
  }
  return "";
}

void check_sizes(
    std::string_view op,
    std::span<const mx::array> arrays,
    const Ranks& ranks) {
  for (auto& a : arrays) {
    if (a.size() > INT_MAX && backend_of(ranks) == "mpi") {
      fail(
          op,
          "Each rank would send ",
          a.size(),
          " elements, and the mpi backend can count only ",
          INT_MAX,
          ". Split the call, or use the ring backend.");
    }
  }
}

} // namespace mlx_scatter64::distributed
