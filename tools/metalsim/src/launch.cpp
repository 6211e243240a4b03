// Checks the buffers that the host bound against the kernel's parameters.

#include "launch.h"

#include <numeric>

#include "state.h"

namespace metalsim {

namespace {

// What a kernel declares is collected here and checked afterwards, because an
// exception cannot pass through a shader's stack frames.
struct {
  std::vector<Argument> arguments;
  Address constants_begin;
  Address constants_end;
} declared;

const char* binding_error(
    const Argument& argument,
    const std::optional<Binding>& binding) {
  if (!binding) {
    return "is not bound";
  }
  if (binding->owner.expired()) {
    return "was freed before the dispatch ran";
  }
  size_t length = binding->end - binding->origin;
  if (binding->origin % argument.alignment) {
    return "is misaligned for its type";
  }
  if (length < argument.size) {
    return "is too short for its type";
  }
  if (binding->inline_copy) {
    if (argument.is_reference ? length > argument.size
                              : length % argument.size) {
      return "has inline bytes that do not match the size of its type";
    }
    if (argument.writable) {
      return "is writable, so it cannot be inline bytes";
    }
  }
  return nullptr;
}

} // namespace

std::string argument_name(AddressSpace space, unsigned index) {
  return (space == kThreadgroup ? "threadgroup memory " : "buffer ") +
      std::to_string(index);
}

Launch::Launch(const Dispatch& d) : dispatch(&d) {
  auto& lengths = d.threadgroup_bytes;
  auto total = std::accumulate(lengths.begin(), lengths.end(), size_t{0});
  if (total > kMaxThreadgroupBytes) {
    throw Fault(
        message(d, total, " bytes of threadgroup memory are over the limit"));
  }

  declared = {};
  d.kernel->declare_arguments();
  constants_begin = declared.constants_begin;
  constants_end = declared.constants_end;
  for (auto& argument : declared.arguments) {
    auto index = argument.index;
    auto reject = [&](const char* fault) {
      throw Fault(message(d, argument_name(argument.space, index), " ", fault));
    };
    Region region{argument.space, index, 0, 0, argument.writable, nullptr};
    if (argument.space != kThreadgroup) {
      auto& binding = d.buffers[index];
      if (auto* fault = binding_error(argument, binding)) {
        reject(fault);
      }
      buffers[index] = binding->origin;
      region.begin = binding->begin;
      region.end = binding->end;
      region.writable &= binding->is_output;
      region.memory = binding->memory.get();
    } else if (lengths[index] < argument.size) {
      reject("is too short for its type");
    }
    regions.push_back(region);
  }
}

} // namespace metalsim

using namespace metalsim;

void metalsim_declare_argument(const Argument& argument) {
  declared.arguments.push_back(argument);
}

void metalsim_declare_constants(Address begin, Address end) {
  declared.constants_begin = begin;
  declared.constants_end = end;
}
