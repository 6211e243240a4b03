// Runs the SIMD groups of a dispatch, in the order that the schedule picks.

#include "executor.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <fstream>
#include <list>
#include <numeric>
#include <set>
#include <utility>

#include "../metal_device.h"
#include "metalsim/m1/table.h"
#include "simd_group.h"

namespace metalsim::m1 {

namespace {

std::map<const Kernel*, Program> programs;
// The kernels that have run since the last take_profile().
std::set<const Kernel*> profiled;

const Program& program_of(const Kernel& kernel) {
  if (!programs.contains(&kernel)) {
    auto command = state().m1_compile_command + " " + kernel.name;
    std::ostringstream listing;
    listing << std::ifstream(run_compiler(command, kernel.name, *kernel.source))
                   .rdbuf();
    programs.try_emplace(&kernel, kernel.name, listing.str());
  }
  profiled.insert(&kernel);
  return programs.at(&kernel);
}

template <typename T>
Region constant_region(const T& object) {
  auto begin = reinterpret_cast<Address>(&object);
  return {kConstant, 0, begin, begin + sizeof(object), false, nullptr};
}

struct RunningGroup : Threadgroup {
  std::deque<SimdGroup> simd_groups;
};

class Scheduler {
 public:
  Scheduler(const Launch& launch, Schedule schedule, std::mt19937_64& random)
      : dispatch_(*launch.dispatch),
        program_(program_of(*dispatch_.kernel)),
        grid_{launch},
        schedule_(schedule),
        random_(random) {
    fill_table();
    run_preamble();
  }

  Counts run() {
    auto [x, y, z] = dispatch_.groups();
    pending_.resize(x * y * z);
    std::iota(pending_.rbegin(), pending_.rend(), 0);
    if (schedule_ == Schedule::Random) {
      std::ranges::shuffle(pending_, random_);
    } else if (schedule_ == Schedule::Reverse) {
      std::ranges::reverse(pending_);
    }
    for (start_groups(); !ready_.empty(); start_groups()) {
      take_turn();
    }
    return grid_.counts;
  }

 private:
  void fill_table() {
    std::ranges::copy(grid_.launch.buffers, table_.buffers);
    // Metal aligns each argument in threadgroup memory to 16 bytes.
    memory_bytes_ = (program_.variable_bytes + 15) / 16 * 16;
    for (unsigned index = 0; index < kMaxBindings; ++index) {
      table_.threadgroup_offsets[index] = memory_bytes_;
      memory_bytes_ += dispatch_.threadgroup_bytes[index];
    }
    dispatch_.fill_builtins(table_.builtins);
    arguments_[0] = reinterpret_cast<Address>(&table_);
    grid_.regions = {constant_region(table_), constant_region(arguments_)};
    std::ranges::copy_if(
        grid_.launch.regions,
        std::back_inserter(grid_.regions),
        [](auto& region) { return region.space != kThreadgroup; });
  }

  // The first uniform registers point to the kernel's arguments.
  void run_preamble() {
    auto* arguments = arguments_.data();
    std::memset(grid_.uniforms.data(), kGarbage, sizeof(grid_.uniforms));
    std::memcpy(grid_.uniforms.data(), &arguments, sizeof(arguments));
    if (!program_.preamble.empty()) {
      Threadgroup one_thread{{0, 0, 0}, {1, 1, 1}};
      SimdGroup(grid_, one_thread, 0).run(program_.preamble);
    }
    grid_.counts = {};
  }

  void start_groups() {
    while (running_.size() < kConcurrentThreadgroups && !pending_.empty()) {
      auto& group = running_.emplace_back();
      group.position = unravel(pending_.back(), dispatch_.groups());
      pending_.pop_back();
      group.shape = dispatch_.shape_of(group.position);
      group.memory.assign(memory_bytes_, kGarbage);
      auto [x, y, z] = group.shape;
      for (unsigned index = 0; index * kLanes < x * y * z; ++index) {
        group.simd_groups.emplace_back(grid_, group, index);
      }
      ++grid_.counts.threadgroups;
      make_ready(group);
    }
  }

  void make_ready(RunningGroup& group) {
    auto first = ready_.size();
    for (auto& simd : group.simd_groups) {
      if (simd.status != SimdGroup::Stopped) {
        simd.status = SimdGroup::Ready;
        ready_.push_back(&simd);
      }
    }
    if (schedule_ == Schedule::Reverse) {
      std::reverse(ready_.begin() + first, ready_.end());
    }
  }

  void take_turn() {
    if (schedule_ == Schedule::Random) {
      std::swap(ready_.front(), ready_[random_() % ready_.size()]);
    }
    auto& simd = *ready_.front();
    ready_.pop_front();
    simd.run(program_.main);
    if (simd.status == SimdGroup::Yielded) {
      bool preempts =
          schedule_ == Schedule::Random || schedule_ == Schedule::Lockstep;
      return preempts ? ready_.push_back(&simd) : ready_.push_front(&simd);
    }
    auto& group = static_cast<RunningGroup&>(simd.group);
    auto count = [&](SimdGroup::Status status) -> size_t {
      return std::ranges::count(group.simd_groups, status, &SimdGroup::status);
    };
    auto stopped = count(SimdGroup::Stopped);
    if (stopped == group.simd_groups.size()) {
      running_.remove_if([&](auto& other) { return &other == &group; });
    } else if (
        stopped + count(SimdGroup::AtBarrier) == group.simd_groups.size()) {
      make_ready(group);
    }
  }

  const Dispatch& dispatch_;
  const Program& program_;
  Grid grid_;
  Schedule schedule_;
  std::mt19937_64& random_;
  Table table_{};
  // The table's address, then zeros for the offsets that Mesa adds to a grid.
  std::array<Address, 16> arguments_{};
  size_t memory_bytes_;
  // The threadgroups that have not started. They start from the back.
  std::vector<size_t> pending_;
  std::list<RunningGroup> running_;
  std::deque<SimdGroup*> ready_;
};

} // namespace

Counts
execute(const Launch& launch, Schedule schedule, std::mt19937_64& random) {
  return Scheduler(launch, schedule, random).run();
}

std::string take_profile() {
  std::ostringstream text;
  for (auto* kernel : std::exchange(profiled, {})) {
    auto& program = programs.at(kernel);
    text << kernel->name << "\n" << program.statistics << "\n";
    for (auto& inst : program.main) {
      text << std::exchange(inst.times_issued, 0) << "\t" << inst.text << "\n";
    }
    text << "\n";
  }
  return text.str();
}

} // namespace metalsim::m1
