"""Faults in `KeyTable`, and in updates in place."""

from . import Mutation

COUNTS = "kernels/shared/table_counts.h"
CPU = "mlx_scatter64/backend/cpu/keys/lasting_table.cpp"
CPU_PROBE = "mlx_scatter64/backend/cpu/keys/key_table.h"
GRAPH = "mlx_scatter64/ops/lasting_table.cpp"
KERNELS = "kernels/algorithms/lasting_table.metal"
PLANNER = "mlx_scatter64/backend/metal/planner/algorithms/lasting_table.cpp"
PYTHON = "python/mlx_scatter64/_ops/key_table.py"
STAND_INS = "mlx_scatter64/backend/common/stand_ins.cpp"

GPU_TABLE_MUTATIONS = [
    Mutation(
        "a known key linked to a real entry",
        KERNELS,
        ": 1u << scratch_params.bits;",
        ": insert<Keys>(scratch, batch, scratch_params, scratch_seed, row);",
    ),
    Mutation(
        "a known key given a new id", KERNELS, "if (ids[row] == kNoRow)", "if (true)"
    ),
    Mutation(
        "a new key's entry without the table's size",
        KERNELS,
        "probe.tag ^ (size + i)",
        "probe.tag ^ i",
    ),
    Mutation(
        "a new key that takes no second step",
        KERNELS,
        "seen != kEmptyEntry && probe.entry != start",
        "seen != kEmptyEntry && probe.entry == start",
    ),
    Mutation(
        "dropped keys forgotten by the next batch",
        KERNELS,
        "before = {size, dropped}",
        "before = {size, 0u * dropped}",
    ),
    Mutation(
        "a wide key stored without its last word",
        "kernels/algorithms/key_table.metal",
        "words[i] = key[i];",
        "words[i] = i < 2u ? key[i] : 0u;",
    ),
    Mutation(
        "no sample of a batch's keys", PLANNER, "  insert_sample(plan, scratch);\n", ""
    ),
    Mutation(
        "a table that the CPU tags in its own way",
        "mlx_scatter64/backend/cpu/keys/key_list.h",
        "~(hash << bits)",
        "hash << bits",
    ),
    Mutation(
        "a write that does not wait for a read in flight",
        "mlx_scatter64/backend/metal/primitives.cpp",
        "plan.reused_inputs = reused;",
        "",
    ),
    Mutation(
        "a read that MLX holds",
        "mlx_scatter64/backend/metal/primitives.cpp",
        "stand_in_for_inputs(outputs, reused);",
        "",
    ),
    Mutation(
        "a result that MLX holds as a sibling",
        "mlx_scatter64/backend/metal/primitives.cpp",
        "stand_in_for_outputs(outputs, op.in_place_outputs());",
        "",
    ),
    Mutation(
        "a buffer taken from a read on another stream",
        STAND_INS,
        "hold.stream == stream &&",
        "(hold.stream == stream || true) &&",
    ),
    Mutation(
        "an operand that a stand-in's node still holds",
        STAND_INS,
        "replace_input(outputs, n, stand_in);",
        "",
    ),
]

CPU_TABLE_MUTATIONS = [
    Mutation(
        "an id past the capacity",
        COUNTS,
        "size + number < limit",
        "size + number <= limit",
    ),
    Mutation(
        "a size past the capacity",
        COUNTS,
        "wanted < limit ? wanted : limit",
        "wanted < limit ? wanted : limit + 1u",
    ),
    Mutation(
        "a full table's last batch not appended",
        COUNTS,
        "new_size <= capacity",
        "new_size < capacity",
    ),
    Mutation(
        "new keys taken from the wrong rows",
        CPU,
        "first[i] = rows[first[i]];",
        "(void)rows[first[i]];",
    ),
    Mutation(
        "id 0 taken for a miss", CPU, "return ids[row] < 0;", "return ids[row] <= 0;"
    ),
    Mutation(
        "a thread that appends from the first id",
        CPU,
        "add_distinct(size + begin,",
        "add_distinct(size,",
    ),
    Mutation(
        "a table hashed with the process's seed",
        CPU,
        "WordHash{seed.get(), bits}",
        "WordHash{uint32_t(hash_seed()), bits}",
    ),
    Mutation(
        "an entry of another key overwritten",
        CPU_PROBE,
        "entries[at].load(kRelaxed) == kEmpty &&",
        "",
    ),
    Mutation(
        "a block's searches that skip an entry",
        CPU_PROBE,
        "next(block.at[i])",
        "next(block.at[i], 2)",
    ),
    Mutation(
        "every item of a batch given the first's keys",
        GRAPH,
        "mx::take(own[n], item, axes[n], s)",
        "mx::take(own[n], 0, axes[n], s)",
    ),
    Mutation(
        "a table's arrays not checked",
        GRAPH,
        "if (!is_table(inputs))",
        "if (false && !is_table(inputs))",
    ),
    Mutation(
        "a bound on the size that never grows",
        PYTHON,
        "else most + count",
        "else most",
    ),
    Mutation(
        "a table that fills up without an error",
        PYTHON,
        "missing == 0 or min(",
        "missing >= 0 or min(",
    ),
    Mutation(
        "any reservation clears the error",
        PYTHON,
        "min(wanted, 2 * capacity) <= reserved",
        "reserved",
    ),
    Mutation(
        "a key wrapped to the table's dtype",
        PYTHON,
        "check_fits(array, dtype, options)",
        "pass",
    ),
    Mutation(
        "a query wrapped to the table's dtype",
        PYTHON,
        "with_fill(ids, never_found,",
        "with_fill(ids, [],",
    ),
    Mutation(
        "growth that loses the last key",
        PYTHON,
        "mx.arange(arrays.capacity,",
        "mx.arange(max(arrays.capacity - 1, 1),",
    ),
    Mutation(
        "growth by only what is needed",
        PYTHON,
        "_rehashed(arrays, _power_of_two_from(count), options)",
        "_rehashed(arrays, count, options)",
    ),
    Mutation(
        "an operand that is taken over while in use",
        STAND_INS,
        "return is_free;",
        "return is_free || !on_stream.empty() || !in_siblings.empty();",
    ),
    Mutation(
        "an operand that a sibling seems to hold",
        STAND_INS,
        "{&on_stream, &in_siblings}",
        "{&on_stream}",
    ),
    Mutation(
        "a tracer's input replaced",
        STAND_INS,
        "if (out.is_tracer()) {",
        "if (false) {",
    ),
    Mutation(
        "a hold that never ends",
        STAND_INS,
        "[hold](auto) { end_hold(hold); }",
        "[](auto) { (void)end_hold; }",
    ),
    Mutation(
        "an atomic's update before its read",
        "mlx_scatter64/ops/atomic.cpp",
        "AfterRead::of(inputs[kUpdates], old_values, s)",
        "inputs[kUpdates]",
    ),
]
