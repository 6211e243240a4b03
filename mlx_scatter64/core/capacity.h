// Asks whether a node is too large to run. The sizes of its scratch come from
// the code that will allocate it.

#pragma once

#include <functional>

#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

/** No node has more scratch than this times its work(). */
constexpr int kMaxScratchBytesPerElement = 64;

/** Gives the words that an error begins with. */
using Purpose = std::function<std::string()>;

/** Whether a result might take over its buffer. Only evaluation can tell. */
bool may_be_donated(const mx::array& operand);

/**
 * The sizes of a node's scratch, or none if they are sure to be small. Throws
 * if the node is past a limit of its backend.
 */
std::vector<double> scratch_of(Planned& primitive, const Arrays& inputs);

/** Throws if a buffer of this size is too large for the stream's device. */
void check_buffer(
    std::string_view op,
    const Purpose& purpose,
    double bytes,
    mx::Stream stream);

/** Throws unless there is room for outputs like these, and for the scratch. */
void check_capacity(
    Planned& primitive,
    const Arrays& inputs,
    const std::vector<mx::Shape>& shapes,
    const std::vector<mx::Dtype>& dtypes,
    const Purpose& purpose);

/** Checks that, and then makes the outputs. */
Arrays checked_node(
    std::shared_ptr<Planned> primitive,
    const Arrays& inputs,
    std::vector<mx::Shape> shapes,
    const std::vector<mx::Dtype>& dtypes,
    const Purpose& purpose);

} // namespace mlx_scatter64
