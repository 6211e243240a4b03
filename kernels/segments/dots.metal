// The dot product of each entry's two rows, for each head. A few adjacent lanes
// share a long one. Their number is a power of two.

#pragma once

#include "kernels/segments/totals.metal"

/** One head of an entry's row, and of its gate. */
struct Operand {
  const device uchar* rows;
  uint start;
  const device uchar* gates;
  uint gate_start;
};

template <typename Stored, bool IsGated, uint N>
inline float dot_of_columns(
    Operand target,
    Operand source,
    float gate_weight,
    uint first,
    Layout layout) {
  auto a =
      load_values<float, Stored, N>(target.rows, target.start + first, layout);
  auto b =
      load_values<float, Stored, N>(source.rows, source.start + first, layout);
  if constexpr (IsGated) {
    auto x = load_values<float, uint, N>(
        source.gates, source.gate_start + first, layout);
    auto y = load_values<float, uint, N>(
        target.gates, target.gate_start + first, layout);
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      bool is_open = passes_gate(x.items[i], gate_weight, y.items[i], layout);
      a.items[i] = is_open ? a.items[i] : 0.0f;
      b.items[i] = is_open ? b.items[i] : 0.0f;
    }
  }
  float sum = 0.0f;
  SCATTER64_UNROLL
  for (uint i = 0; i < N; i++) {
    sum = metal::fma(a.items[i], b.items[i], sum);
  }
  return sum;
}

/** One lane's share. It is compensated, as a row may be of any length. */
template <typename Stored, bool IsGated>
inline float share_of_dot(
    Operand a,
    Operand b,
    float gate_weight,
    uint first,
    uint stride,
    Layout layout) {
  ScaledSum<float> sum = {0.0f, 0.0f, 1.0f};
  for (; first + kBatchSize <= layout.channels; first += stride) {
    sum = ScaledSum<float>::with_scaled(
        dot_of_columns<Stored, IsGated, kBatchSize>(
            a, b, gate_weight, first, layout),
        sum);
  }
  for (; first < layout.channels; first++) {
    sum.high +=
        dot_of_columns<Stored, IsGated, 1>(a, b, gate_weight, first, layout);
  }
  return metal::isinf(sum.high) ? sum.high : sum.high + sum.low;
}

/** With no such ids, it is the entry. */
inline uint id_of(
    Worker worker,
    const device uchar* ids,
    SegmentInput input,
    Layout layout) {
  uint at = start_of(worker, layout, input) + worker.unit;
  if (layout.element_bytes[input] == 8u) {
    return wide_id(ids, at);
  }
  return has(layout, input)
      ? uint(reinterpret_cast<const device uint*>(ids)[at])
      : worker.unit;
}

[[kernel]] void dot_entries(
    device uchar* result [[buffer(0)]],
    const constant uint& lane_bits [[buffer(1)]],
    const device uchar* target_ids [[buffer(2)]],
    const device uchar* source_ids [[buffer(3)]],
    const device uchar* target_rows [[buffer(4)]],
    const device uchar* source_rows [[buffer(5)]],
    const device uchar* target_gate [[buffer(6)]],
    const device uchar* source_gate [[buffer(7)]],
    const device float* gate_weights [[buffer(8)]],
    const constant SegmentLayout& layout [[buffer(9)]],
    const constant UnitParams& units [[buffer(10)]],
    GRID_ARGUMENTS) {
  Worker worker = worker_of(units, GRID);
  uint head = worker.rank >> lane_bits, own = low_bits(worker.rank, lane_bits);
  uint target = ~0u, source = ~0u;
  if (worker.exists) {
    target = id_of(worker, target_ids, kTargetIds, layout);
    source = id_of(worker, source_ids, kSourceIds, layout);
  }
  uint place = worker.unit * layout.heads + head;
  float dot = 0.0f;
  if (target < layout.targets && source < layout.sources) {
    uint column = head * layout.channels;
    Operand a = {
        target_rows,
        start_of(worker, layout, kTargetRows) + target * layout.width + column,
        target_gate,
        start_of(worker, layout, kTargetGate) + target * layout.width + column};
    Operand b = {
        source_rows,
        start_of(worker, layout, kSourceRows) + source * layout.source_pitch +
            column,
        source_gate,
        start_of(worker, layout, kSourceGate) + source * layout.width + column};
    float weight = 1.0f;
    if (has(layout, kGateWeights)) {
      weight = gate_weights[start_of(worker, layout, kGateWeights) + place];
    }
    uint first = own * kBatchSize, stride = kBatchSize << lane_bits;
    if (has(layout, kTargetGate)) {
      dot = share_of_dot<uint, true>(a, b, weight, first, stride, layout);
    } else if (element_bytes(layout) == 2u) {
      dot = share_of_dot<ushort, false>(a, b, weight, first, stride, layout);
    } else {
      dot = share_of_dot<uint, false>(a, b, weight, first, stride, layout);
    }
  }
  for (uint bit = 0u; bit < lane_bits; bit++) {
    dot += as_type<float>(
        metal::simd_shuffle_xor(as_type<uint>(dot), ushort(1u << bit)));
  }
  if (worker.exists && own == 0u) {
    store_element(
        result,
        worker.item * layout.entries * layout.heads + place,
        element_bytes(layout),
        encode_float(dot, layout.encoding));
  }
}
