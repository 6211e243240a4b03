// A substitute for metal-cpp. It has only what MLX's backend/metal/device.h
// names, and what an extension calls through that header.

#pragma once

#include <cstdint>
#include <memory>

namespace NS {

using UInteger = std::uintptr_t;
template <typename T>
using SharedPtr = std::shared_ptr<T>;
class AutoreleasePool;

} // namespace NS

namespace MTL {

enum DataType : NS::UInteger {};

class Allocation;
class Buffer;
class CommandBuffer;
class CommandQueue;
class Device;
class Fence;
class Function;
class Library;
class LinkedFunctions;
class ResidencySet;
class Resource;

struct Size {
  Size(NS::UInteger width, NS::UInteger height, NS::UInteger depth)
      : width(width), height(height), depth(depth) {}

  NS::UInteger width;
  NS::UInteger height;
  NS::UInteger depth;
};

class ComputePipelineState {
 public:
  NS::UInteger maxTotalThreadsPerThreadgroup() const;
};

class ComputeCommandEncoder {
 public:
  void setComputePipelineState(const ComputePipelineState* state);
  void setBytes(const void* bytes, NS::UInteger length, NS::UInteger index);
  void setThreadgroupMemoryLength(NS::UInteger length, NS::UInteger index);
};

} // namespace MTL
