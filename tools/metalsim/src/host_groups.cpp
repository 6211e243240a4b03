// Stand-ins for the distributed backends that need other hardware or libraries.
// Each passes its collectives on to a real group.

#include <nanobind/nanobind.h>

#include <cstring>

#include "mlx/distributed/distributed_impl.h"
#include "mlx_ops.h"

namespace mx = mlx::core;
using mx::distributed::Group;
using mx::distributed::detail::GroupImpl;

namespace metalsim {

// Like MLX's, the classes are told apart by the namespaces in their names.
namespace jaccl {
struct Backend;
}
namespace mpi {
struct Backend;
}
namespace nccl {
struct Backend;
}

template <typename Backend>
class StandIn : public GroupImpl {
 public:
  // A gather of `lossy_bytes` or more delivers only the first half of each row.
  StandIn(Group real, size_t lossy_bytes)
      : real_(real.raw_group()), lossy_bytes_(lossy_bytes) {}

  int rank() override {
    return real_->rank();
  }

  int size() override {
    return real_->size();
  }

  mx::Stream communication_stream(mx::StreamOrDevice s) override {
    return real_->communication_stream(s);
  }

  void all_sum(const mx::array& in, mx::array& out, mx::Stream s) override {
    real_->all_sum(in, out, s);
  }

  void all_gather(const mx::array& in, mx::array& out, mx::Stream s) override {
    mx::array all(
        mx::allocator::malloc(out.nbytes()), out.shape(), out.dtype());
    real_->all_gather(in, all, s);
    drain(s);
    for (int from = 0; from < size(); ++from) {
      bool is_whole = from == rank() || in.nbytes() < lossy_bytes_;
      auto start = from * in.nbytes();
      std::memcpy(
          out.data<char>() + start,
          all.data<char>() + start,
          in.nbytes() / (is_whole ? 1 : 2));
    }
  }

  std::shared_ptr<GroupImpl> split(int, int) override {
    unused();
  }
  void send(const mx::array&, int, mx::Stream) override {
    unused();
  }
  void recv(mx::array&, int, mx::Stream) override {
    unused();
  }
  void all_max(const mx::array&, mx::array&, mx::Stream) override {
    unused();
  }
  void all_min(const mx::array&, mx::array&, mx::Stream) override {
    unused();
  }
  void sum_scatter(const mx::array&, mx::array&, mx::Stream) override {
    unused();
  }

 private:
  [[noreturn]] static void unused() {
    throw std::logic_error("[metalsim] This collective is not simulated.");
  }

  std::shared_ptr<GroupImpl> real_;
  size_t lossy_bytes_;
};

template <typename Backend>
void bind_stand_in(nanobind::module_& m, const char* name) {
  m.def(
      name,
      [](Group real, size_t lossy_bytes) {
        return Group(std::make_shared<StandIn<Backend>>(real, lossy_bytes));
      },
      nanobind::arg("real"),
      nanobind::arg("lossy_bytes") = SIZE_MAX);
}

} // namespace metalsim

void bind_groups(nanobind::module_& m) {
  using namespace metalsim;
  bind_stand_in<jaccl::Backend>(m, "jaccl_group");
  bind_stand_in<mpi::Backend>(m, "mpi_group");
  bind_stand_in<nccl::Backend>(m, "nccl_group");
}
