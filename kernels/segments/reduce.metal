// Reduces the entries of each segment, with no atomics. A thread owns N adjacent
// columns of one head of one segment, or of one piece of it.

#pragma once

#include "kernels/segments/pieces.metal"
#include "kernels/segments/totals.metal"

template <typename Reduce, uint N>
struct Reader {
  typedef Batch<typename Reduce::Total, N> Totals;
  typedef typename Reduce::Values Values;
  typedef Batch<typename Values::Value, N> Row;

  const constant SegmentLayout* layout;
  const device uint* order;
  const device uint* ids;
  // These begin at the thread's own column or head.
  const device uchar* rows;
  const device uchar* weights;
  const device uchar* source_gate;
  const device uchar* gate_weights;
  Row target_gate;
};

template <uint N>
inline Offsets<ulong, N, true> columns_of(uint row, uint pitch) {
  Offsets<ulong, N, true> offsets = {ulong(row) * pitch, 1u};
  return offsets;
}

/** All 1 if the call has no such array. */
template <typename Values, uint K>
inline Batch<typename Values::Value, K> weights_of(
    Batch<uint, K> entries,
    const device uchar* weights,
    SegmentInput input,
    Shape layout) {
  Batch<typename Values::Value, K> found;
  SCATTER64_UNROLL
  for (uint i = 0; i < K; i++) {
    found.items[i] = 1;
  }
  if (layout.element_bytes[input] != 0u) {
    SCATTER64_UNROLL
    for (uint i = 0; i < K; i++) {
      auto at = columns_of<1>(entries.items[i], layout.heads);
      found.items[i] = Values::load(weights, at, layout).items[0];
    }
  }
  return found;
}

template <uint K>
inline Batch<uint, K>
ids_of(Batch<uint, K> entries, const device uint* ids, uint bytes) {
  if (bytes == 8u) {
    SCATTER64_UNROLL
    for (uint i = 0; i < K; i++) {
      entries.items[i] = id_of(entries.items[i], ids, 8u);
    }
  } else if (bytes == 4u) {
    SCATTER64_UNROLL
    for (uint i = 0; i < K; i++) {
      entries.items[i] = ids[entries.items[i]];
    }
  }
  return entries;
}

/** Takes in the entries at K places, whose loads are all in flight together. */
template <uint K, typename Reduce, uint N>
inline void take_entries(
    Reader<Reduce, N> reader,
    uint place,
    thread Batch<typename Reduce::Total, N>& totals) {
  typedef typename Reduce::Values Values;
  Shape layout = *reader.layout;
  Batch<uint, K> entries;
  SCATTER64_UNROLL
  for (uint i = 0; i < K; i++) {
    entries.items[i] = place + i;
  }
  if (layout.element_bytes[kTargetOrder] != 0u) {
    Offsets<uint, K, true> at = {place, 1u};
    entries = load_batch<uint, uint>(
        reinterpret_cast<const device uchar*>(reader.order), at);
    SCATTER64_UNROLL
    for (uint i = 0; i < K; i++) {
      entries.items[i] = metal::min(entries.items[i], layout.entries - 1u);
    }
  }
  auto sources = ids_of(entries, reader.ids, layout.element_bytes[kSourceIds]);
  auto weights = weights_of<Values>(entries, reader.weights, kWeights, layout);
  Batch<typename Reader<Reduce, N>::Row, K> rows;
  SCATTER64_UNROLL
  for (uint i = 0; i < K; i++) {
    uint source = metal::min(sources.items[i], layout.sources - 1u);
    rows.items[i] = Values::load(
        reader.rows, columns_of<N>(source, layout.source_pitch), layout);
  }
  SCATTER64_UNROLL
  for (uint i = 0; i < K; i++) {
    if (sources.items[i] >= layout.sources) {
      continue;
    }
    Batch<bool, N> is_shut = {};
    if constexpr (Reduce::kIsGated) {
      Batch<uint, 1> entry = {{entries.items[i]}};
      float weight =
          weights_of<Values>(entry, reader.gate_weights, kGateWeights, layout)
              .items[0];
      auto gate = Values::load(
          reader.source_gate,
          columns_of<N>(sources.items[i], layout.width),
          layout);
      SCATTER64_UNROLL
      for (uint c = 0; c < N; c++) {
        float a = gate.items[c], b = reader.target_gate.items[c];
        bool swaps = layout.is_transposed != 0u;
        is_shut.items[c] =
            !passes_gate(swaps ? b : a, weight, swaps ? a : b, layout);
      }
    }
    SCATTER64_UNROLL
    for (uint c = 0; c < N; c++) {
      if (!is_shut.items[c]) {
        totals.items[c] = Reduce::with_entry(
            totals.items[c], rows.items[i].items[c], weights.items[i], layout);
      }
    }
  }
}

template <typename Reduce, uint N>
inline Batch<typename Reduce::Total, N> merged(
    Reader<Reduce, N>,
    Batch<typename Reduce::Total, N> totals,
    const device uint* slot) {
  SCATTER64_UNROLL
  for (uint c = 0; c < N; c++) {
    typename Reduce::Total other;
    SCATTER64_UNROLL
    for (uint word = 0; word < Reduce::kWords; word++) {
      other.items[word] = slot[c * Reduce::kWords + word];
    }
    totals.items[c] = Reduce::merged(totals.items[c], other);
  }
  return totals;
}

template <typename Reduce, uint N>
[[kernel]] void reduce_segments(
    device uchar* result [[buffer(0)]],
    device uint* scratch [[buffer(1)]],
    const constant LevelParams& params [[buffer(2)]],
    const device uint* offsets [[buffer(3)]],
    const device uint* order [[buffer(4)]],
    const device uint* ids [[buffer(5)]],
    const device uchar* rows [[buffer(6)]],
    const device uchar* weights [[buffer(7)]],
    const device uchar* target_gate [[buffer(8)]],
    const device uchar* source_gate [[buffer(9)]],
    const device uchar* gate_weights [[buffer(10)]],
    const constant SegmentLayout& layout [[buffer(11)]],
    const constant UnitParams& units [[buffer(12)]],
    GRID_ARGUMENTS) {
  Worker worker = worker_of(layout, units, GRID);
  if (!worker.exists) {
    return;
  }
  if (layout.batch > 1u) {
    offsets = own_item(worker, kTargetOffsets, offsets);
    order = own_item(worker, kTargetOrder, order);
    ids = own_item(worker, kSourceIds, ids);
    rows = own_item(worker, kSourceRows, rows);
    weights = own_item(worker, kWeights, weights);
    target_gate = own_item(worker, kTargetGate, target_gate);
    source_gate = own_item(worker, kSourceGate, source_gate);
    gate_weights = own_item(worker, kGateWeights, gate_weights);
  }
  Piece piece = {true, worker.unit, {0u, 0u}};
  if (params.is_last != 0u) {
    piece.span = span_of(worker, worker.unit, offsets);
  } else {
    piece = piece_of(worker, worker.unit, params.levels + 1u, offsets);
  }
  if (!piece.exists) {
    return;
  }

  // A head's last thread moves back to have N columns, and stores only its own.
  uint head = 0u, channel = worker.rank * N;
  if (layout.heads > 1u) {
    uint padded = (layout.channels + N - 1u) / N * N;
    head = channel / padded;
    channel -= head * padded;
  }
  uint skipped = metal::max(channel + N, layout.channels) - layout.channels;
  uint column = head * layout.channels + channel - skipped;
  uint bytes = element_bytes(layout);
  Reader<Reduce, N> reader = {
      &layout,
      order,
      ids,
      rows + ulong(column) * bytes,
      weights + ulong(head) * bytes,
      source_gate + ulong(column) * bytes,
      gate_weights + ulong(head) * bytes,
      {}};
  if constexpr (Reduce::kIsGated) {
    reader.target_gate = Reduce::Values::load(
        target_gate + ulong(column) * bytes,
        columns_of<N>(piece.segment, layout.width),
        layout);
  }

  Batch<typename Reduce::Total, N> totals;
  SCATTER64_UNROLL
  for (uint c = 0; c < N; c++) {
    totals.items[c] = Reduce::start(layout);
  }
  Span tail = tail_of(piece.span, params.levels);
  for (; tail.begin + kBatchSize <= tail.end; tail.begin += kBatchSize) {
    take_entries<kBatchSize>(reader, tail.begin, totals);
  }
  for (; tail.begin < tail.end; tail.begin++) {
    take_entries<1>(reader, tail.begin, totals);
  }
  Slots slots = slots_for(worker, scratch, N * Reduce::kWords, units, params);
  totals = with_pieces(reader, totals, piece.span, slots, params.levels);

  if (params.is_last == 0u) {
    device uint* slot = slot_at(slots, params.levels + 1u, worker.unit);
    SCATTER64_UNROLL
    for (uint i = 0; i < N * Reduce::kWords; i++) {
      slot[i] = totals.items[i / Reduce::kWords].items[i % Reduce::kWords];
    }
    return;
  }
  uint row = worker.item * layout.targets + piece.segment;
  result += (ulong(row) * layout.width + column) * bytes;
  SCATTER64_UNROLL
  for (uint c = 0; c < N; c++) {
    if (c >= skipped) {
      Reduce::Values::store(
          result, c, Reduce::result(totals.items[c], layout), layout);
    }
  }
}
