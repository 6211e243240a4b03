"""Faults in `repeat`, and in the scan and the expansion of offsets that it uses."""

from . import Mutation

CPU = "mlx_scatter64/backend/cpu/segments/offsets.cpp"
EXPAND = "kernels/segments/group.metal"
GRAPH = "mlx_scatter64/ops/repeat.cpp"
PLAN = "mlx_scatter64/backend/metal/planner/segments/segments.cpp"
PYTHON = "python/mlx_scatter64/_ops/repeat.py"
SCAN = "kernels/segments/offsets.metal"

GPU_REPEAT_MUTATIONS = [
    Mutation(
        "a sum of counts that wraps",
        SCAN,
        "metal::min(a + b, uint(kMostOffset))",
        "a + b",
    ),
    Mutation(
        "a sum of lanes that wraps",
        SCAN,
        "metal::min(high, 0x8000u) << 16",
        "high << 16",
    ),
    Mutation(
        "a lane that adds its own counts again",
        SCAN,
        "lane >= distance ? lower : 0u",
        "lower",
    ),
    Mutation(
        "earlier tiles counted by several lanes",
        SCAN,
        "lane < kGroups ? earlier",
        "lane < kSimdWidth ? earlier",
    ),
    Mutation(
        "an item whose offsets begin too early",
        SCAN,
        "(item + 1u) * params.leading_zeros",
        "params.leading_zeros",
    ),
    Mutation(
        "offsets with no leading zero",
        SCAN,
        "result[start + item] = 0u;",
        "result[start + item] = 1u;",
    ),
    Mutation("scanned totals added up again", PLAN, "params.joined_totals = 1;", ""),
    Mutation(
        "a search that stops where its step begins",
        EXPAND,
        "broadcast_lane(bound, step + 1u)",
        "broadcast_lane(bound, step)",
    ),
    Mutation(
        "a last step with no upper bound",
        EXPAND,
        "metal::min(lane, uint(steps))",
        "metal::min(lane, steps - 1u)",
    ),
]

CPU_REPEAT_MUTATIONS = [
    Mutation(
        "a piece of counts that ignores earlier ones",
        CPU,
        "std::partial_sum(before.begin(), before.end(), before.begin(), join);",
        "",
    ),
    Mutation(
        "a negative count that is subtracted",
        CPU,
        "std::clamp<T>(given[i], 0, INT32_MAX)",
        "std::min<T>(given[i], INT32_MAX)",
    ),
    Mutation(
        "a short run written past its thread's places",
        CPU,
        " && run.begin <= places.end - kLeast",
        "",
    ),
    Mutation(
        "a run cut to the length of a short one",
        CPU,
        "run.size() <= kLeast &&",
        "run.size() <= kLeast + 1 &&",
    ),
    Mutation(
        "rows padded in their first column alone",
        CPU,
        "run.size() * width, padding",
        "run.size(), padding",
    ),
    Mutation(
        "a batch repeated along the wrong axis",
        GRAPH,
        "spec_.axis + has_batch",
        "spec_.axis",
    ),
    Mutation(
        "a fill with no tangent", GRAPH, "tangent_of(kPadding)", "primals[kPadding]"
    ),
    Mutation(
        "a negative count taken as 0 with no size",
        PYTHON,
        "as_unsigned(counts, stream)",
        "counts",
    ),
    Mutation("a negative int as the count", PYTHON, "count < 0 or total", "total"),
]
