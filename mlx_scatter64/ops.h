// Errors begin with `op`, the name that the user called.

#pragma once

#include <string_view>

#include "mlx/utils.h"
#include "mlx_scatter64/call.h"

namespace mlx_scatter64 {

/** `operand` with `updates` reduced into the slots that `index` selects. */
mx::array scatter(
    std::string_view op,
    const mx::array& operand,
    const Index& index,
    const mx::array& updates,
    Reduction reduction,
    mx::StreamOrDevice s = {});

/** The slots that `index` selects, and `fill` for any that it drops. */
mx::array gather(
    std::string_view op,
    const mx::array& operand,
    const Index& index,
    const mx::array& fill,
    mx::StreamOrDevice s = {});

/**
 * The result of scatter(), and what each update found in its slot when they run
 * one by one in row-major order. One that is dropped finds 0.
 */
std::vector<mx::array> atomic(
    std::string_view op,
    const mx::array& operand,
    Index index,
    const mx::array& updates,
    Reduction reduction,
    mx::StreamOrDevice s = {});

/** An atomic Set in which an update applies only if it finds `expected`. */
std::vector<mx::array> compare_and_swap(
    std::string_view op,
    const mx::array& operand,
    Index index,
    const mx::array& expected,
    const mx::array& updates,
    mx::StreamOrDevice s = {});

} // namespace mlx_scatter64
