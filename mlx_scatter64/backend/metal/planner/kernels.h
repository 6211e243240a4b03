// The specialisations of the shaders, which kernels.def lists. The planner can
// name no other, so building all_kernels() builds all that it can ask for.

#pragma once

#include <string>
#include <vector>

#include "kernels/scatter/params.h"

namespace mlx_scatter64::metal {

enum class KernelId {
#define ROW(name, ...) name,
#include "mlx_scatter64/backend/metal/planner/kernels.def"
#undef ROW
};

/** How a kernel's threads find their work. */
enum class Addressing {
  /** Numbered items, as in block/grid.metal. The rest visit a layout. */
  Items,
  /** Any layout. */
  Walk,
  /** One contiguous index array of 32 or 64 bits, for slots or short rows. */
  Flat32,
  Flat64,
  /** One index array, each of whose indices names a long row. */
  Rows,
};

struct Kernel {
  KernelId id;
  Addressing addressing = Addressing::Items;
  /** Whether offsets take 64 bits. */
  bool is_wide = false;
  /** Ignored unless its row has $R. */
  Reduction reduction = Reduction::Set;

  /** The function and any template arguments, as the shader spells them. */
  std::string name() const;

  /** From the root of the repository. */
  std::string file() const;
};

/** Words in each cell of a private table, or 0 if the kernel has no table. */
int private_words(KernelId id);

bool has_kernel(KernelId id, Addressing addressing);

std::vector<Kernel> all_kernels();

} // namespace mlx_scatter64::metal
