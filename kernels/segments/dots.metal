// The dot product of each entry's two rows, for each head. A few adjacent lanes
// share a long one. Their number is a power of two.

#pragma once

#include "kernels/segments/totals.metal"
#include "kernels/segments/units.metal"

// One head of an entry's rows.
struct Operands {
  const device uchar* target;
  const device uchar* source;
  const device uchar* target_gate;
  const device uchar* source_gate;
  float gate_weight;
};

template <uint N>
inline float dot_of_columns(Operands rows, uint first, Shape layout) {
  Offsets<uint, N, true> at = {first, 1u};
  auto a = FloatValues::load(rows.target, at, layout);
  auto b = FloatValues::load(rows.source, at, layout);
  if (layout.element_bytes[kTargetGate] != 0u) {
    auto own = Float32Values::load(rows.target_gate, at, layout);
    auto other = Float32Values::load(rows.source_gate, at, layout);
    bool swaps = layout.is_transposed != 0u;
    SCATTER64_UNROLL
    for (uint i = 0; i < N; i++) {
      float x = other.items[i], y = own.items[i];
      if (!passes_gate(swaps ? y : x, rows.gate_weight, swaps ? x : y, layout)) {
        a.items[i] = b.items[i] = 0.0f;
      }
    }
  }
  float sum = 0.0f;
  SCATTER64_UNROLL
  for (uint i = 0; i < N; i++) {
    sum = metal::fma(a.items[i], b.items[i], sum);
  }
  return sum;
}

[[kernel]] void dot_entries(
    device uchar* result [[buffer(0)]],
    const constant uint& lane_bits [[buffer(1)]],
    const device uint* target_ids [[buffer(2)]],
    const device uint* source_ids [[buffer(3)]],
    const device uchar* target_rows [[buffer(4)]],
    const device uchar* source_rows [[buffer(5)]],
    const device uchar* target_gate [[buffer(6)]],
    const device uchar* source_gate [[buffer(7)]],
    const device float* gate_weights [[buffer(8)]],
    const constant SegmentLayout& layout [[buffer(9)]],
    const constant UnitParams& units [[buffer(10)]],
    GRID_ARGUMENTS) {
  Worker worker = worker_of(layout, units, GRID);
  if (layout.batch > 1u && worker.exists) {
    target_ids = own_item(worker, kTargetIds, target_ids);
    source_ids = own_item(worker, kSourceIds, source_ids);
    target_rows = own_item(worker, kTargetRows, target_rows);
    source_rows = own_item(worker, kSourceRows, source_rows);
    target_gate = own_item(worker, kTargetGate, target_gate);
    source_gate = own_item(worker, kSourceGate, source_gate);
    gate_weights = own_item(worker, kGateWeights, gate_weights);
  }
  uint head = worker.rank >> lane_bits, own = low_bits(worker.rank, lane_bits);
  uint target = ~0u, source = ~0u, bytes = element_bytes(layout);
  if (worker.exists) {
    target = id_of(worker.unit, target_ids, layout.element_bytes[kTargetIds]);
    source = id_of(worker.unit, source_ids, layout.element_bytes[kSourceIds]);
  }
  ulong place = ulong(worker.unit) * layout.heads + head;
  // It is compensated, as a row may be of any length.
  ScaledSum<float> sum = {0.0f, 0.0f, 1.0f};
  if (target < layout.targets && source < layout.sources) {
    uint column = head * layout.channels;
    ulong to_target = (ulong(target) * layout.width + column) * bytes;
    Operands rows = {
        target_rows + to_target,
        source_rows + (ulong(source) * layout.source_pitch + column) * bytes,
        target_gate + to_target,
        source_gate + (ulong(source) * layout.width + column) * bytes,
        has(worker, kGateWeights) ? gate_weights[place] : 1.0f};
    uint first = own * kBatchSize;
    for (; first + kBatchSize <= layout.channels;
         first += kBatchSize << lane_bits) {
      sum = sum.with_scaled(dot_of_columns<kBatchSize>(rows, first, layout), sum);
    }
    for (; first < layout.channels; first++) {
      sum.high += dot_of_columns<1>(rows, first, layout);
    }
  }
  float dot = metal::isinf(sum.high) ? sum.high : sum.high + sum.low;
  for (uint bit = 0u; bit < lane_bits; bit++) {
    dot += as_type<float>(
        metal::simd_shuffle_xor(as_type<uint>(dot), ushort(1u << bit)));
  }
  if (worker.exists && own == 0u) {
    place += ulong(worker.item * layout.entries) * layout.heads;
    store_element(result, place, bytes, encode_float(dot, layout.encoding));
  }
}
