// Lets an array be updated in place while earlier work on it is in flight.
//
// MLX *holds* the buffers of a node's inputs, and of its other outputs, until
// that node's work has finished. A held buffer cannot be *donated*, which is to
// be taken over by a result. So a scatter would copy an array that a gather has
// just read. The hold is needless if both are on one stream, since the stream
// can order them.
//
// So such a node gives MLX a *stand-in* to hold, which is an array that nothing
// reads, and we hold the real buffer. A later update on that stream leaves our
// holds out when it asks MLX whether the buffer can be donated.
//
// Invariant: a buffer lives as long as any stand-in for it.

#pragma once

#include "mlx_scatter64/core/spec.h"

namespace mlx_scatter64 {

/**
 * Replaces those inputs of a node by stand-ins. Call it last in the node's
 * evaluation. Later work on the stream must wait for the node's reads of them.
 */
void stand_in_for_inputs(Arrays& outputs, const std::vector<int>& inputs);

/**
 * The same for the first `count` outputs, which may have taken over the first
 * inputs. It does nothing for a node with one output, which MLX does not hold.
 * Otherwise each one's only reader must call share_real_buffer().
 */
void stand_in_for_outputs(Arrays& outputs, int count);

/** Gives `out` the buffer that `in` stands in for, or else that of `in`. */
void share_real_buffer(const mx::array& in, mx::array& out);

/** Like mx::is_donatable, for input `n` and output `n` of a node. */
bool is_donatable(const Arrays& inputs, Arrays& outputs, int n);

} // namespace mlx_scatter64
