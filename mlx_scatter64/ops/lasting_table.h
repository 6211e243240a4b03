// The ops of a KeyTable, which is a hash table that lasts from call to call.
//
// Each takes the table's arrays and a *batch* of keys, in this order:
//
//   entries  uint32 (2^bits)            At least two for each row of `keys`
//   keys     (capacity, columns)        32-bit or 64-bit. A key's row is its id
//   seed     uint32 (1)                 Of the hash
//   size     int32 (1)                  The rows of `keys` that are in use
//   batch    (..., columns)             Of the same dtype, and not empty
//
// Arrays of zeros are an empty table. Both backends hash alike, so a table can
// move between them. No array is a scalar, since in older releases of MLX a
// compiled function fails if it returns a scalar constant that equals another.

#pragma once

#include "mlx_scatter64/core/primitive.h"

namespace mlx_scatter64 {

enum TableInput : int {
  kTableEntries,
  kTableKeys,
  kTableSeed,
  kTableSize,
  kBatch,
  // The last input of AssignIds.
  kDropped,
  // The last two inputs of AppendKeys.
  kNewRows = kDropped,
  kNewSize,
};

/** The int32 id of each key of the batch, or -1. */
mx::array find_ids(std::string op, const Arrays& inputs, mx::Stream s);

enum AssignOutput : int {
  kAssignedIds,
  /** The first row of the batch with each new key. The rest is undefined. */
  kAssignedRows,
  kAssignedSize,
  kAssignedDropped,
};

/**
 * Like find_ids, but gives the new keys the next ids below `limit`, in order of
 * first appearance. Its last input counts the keys that were dropped for lack
 * of room. It only reads the table, so a caller can grow that before appending.
 */
Arrays
assign_ids(std::string op, const Arrays& inputs, int limit, mx::Stream s);

/**
 * Adds the keys at the new rows of the batch, until the table has its new size.
 * They must be new and distinct. Returns the entries and the keys.
 */
Arrays append_keys(std::string op, const Arrays& inputs, mx::Stream s);

class TableOp : public Planned {
 public:
  using Planned::Planned;

  SCATTER64_DEFINE_VMAP()
  double work(const Arrays& inputs) const override;

 protected:
  /** The same op on other arguments. */
  virtual Arrays rebuilt(const Arrays& inputs) = 0;
};

class TableRead : public TableOp {
 public:
  using TableOp::TableOp;

  std::vector<int> sparse_inputs(const Arrays&) const override {
    return {kTableEntries, kTableKeys};
  }
};

#define SCATTER64_DEFINE_TABLE_OP(text)                          \
  SCATTER64_DEFINE_NAME(text)                                    \
  Arrays rebuilt(const Arrays& inputs) override;                 \
  void eval_cpu(const Arrays& inputs, Arrays& outputs) override; \
  metal::Plan plan(const Arrays& inputs) const override;

class FindIds : public TableRead {
 public:
  using TableRead::TableRead;

  SCATTER64_DEFINE_TABLE_OP("FindIds")
  SCATTER64_DEFINE_VMAP()
};

class AssignIds : public TableRead {
 public:
  AssignIds(mx::Stream stream, std::string op, uint32_t limit)
      : TableRead(stream, std::move(op)), limit_(limit) {}

  SCATTER64_DEFINE_TABLE_OP("AssignIds")
  std::vector<double> cpu_scratch(const Arrays& inputs) const override;

 private:
  uint32_t limit_;
};

/** An InPlaceResult follows each of its outputs. */
class AppendKeys : public TableOp {
 public:
  using TableOp::TableOp;

  SCATTER64_DEFINE_TABLE_OP("AppendKeys")

  int in_place_outputs() const override {
    return 2;
  }
};

} // namespace mlx_scatter64
