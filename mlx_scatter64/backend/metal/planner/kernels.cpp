#include "mlx_scatter64/backend/metal/planner/kernels.h"

#include <algorithm>
#include <span>

#include "mlx_scatter64/core/reductions.h"

namespace mlx_scatter64::metal {

namespace {

using enum Addressing;

struct Path {
  Addressing addressing;
  bool is_wide;
  const char* name;
};

constexpr Path kItems[] = {{Items, false, "int"}, {Items, true, "long"}};
constexpr auto kNarrowItems = std::span(kItems).first(1);
// Arrays that need 64-bit offsets are rare, so only the walk has a wide form.
constexpr Path kAllPaths[] = {
    {Walk, false, "WalkPath<int>"},
    {Walk, true, "WalkPath<long>"},
    {Flat32, false, "FlatPath<uint>"},
    {Flat64, false, "FlatPath<ulong>"},
    {Rows, false, "RowPath"}};
constexpr auto kWalks = std::span(kAllPaths).first(2);
constexpr auto kAllButRows = std::span(kAllPaths).first(4);

struct Row {
  std::string_view file;
  std::string_view function;
  std::span<const Path> paths = kNarrowItems;
  int private_words = 0;
};

constexpr Row kTable[] = {
#define ROW(name, ...) {__VA_ARGS__},
#include "mlx_scatter64/backend/metal/planner/kernels.def"
#undef ROW
};

const Row& row_of(KernelId id) {
  return kTable[static_cast<int>(id)];
}

void replace(std::string& text, std::string_view mark, const std::string& by) {
  if (auto at = text.find(mark); at != text.npos) {
    text.replace(at, mark.size(), by);
  }
}

} // namespace

std::string Kernel::name() const {
  for (auto& path : row_of(id).paths) {
    if (path.addressing == addressing && path.is_wide == is_wide) {
      std::string text(row_of(id).function);
      replace(text, "$P", path.name);
      replace(
          text,
          "$R",
          std::string("Reduction::") + names_of(reduction).enumerator);
      return text;
    }
  }
  throw std::logic_error("[Scatter64] This kernel has no such path.");
}

std::string Kernel::file() const {
  return "kernels/" + std::string(row_of(id).file) + ".metal";
}

int private_words(KernelId id) {
  return row_of(id).private_words;
}

bool has_kernel(KernelId id, Addressing addressing) {
  return std::ranges::count(row_of(id).paths, addressing, &Path::addressing) >
      0;
}

std::vector<Kernel> all_kernels() {
  std::vector<Kernel> kernels;
  for (int number = 0; auto& row : kTable) {
    auto id = static_cast<KernelId>(number++);
    bool has_reductions = row.function.find("$R") != row.function.npos;
    for (auto& path : row.paths) {
      for (auto& each : kReductions) {
        if (has_reductions ? traits_of(each.reduction).engine == Engine::FetchOp
                           : each.reduction == Reduction::Set) {
          kernels.push_back(
              {id, path.addressing, path.is_wide, each.reduction});
        }
      }
    }
  }
  return kernels;
}

} // namespace mlx_scatter64::metal
