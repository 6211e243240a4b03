#pragma once

#include <sys/mman.h>
#include <ucontext.h>

#include <new>

namespace metalsim {

/**
 * A coroutine with its own stack, on which `body` can be started any number of
 * times. Fibers are never freed.
 *
 * They switch with the compiler's built-in longjmp, because swapcontext makes a
 * system call, and sanitizers intercept the C library's longjmp.
 */
class Fiber {
 public:
  Fiber(void (*body)(), size_t number) : body_(body) {
    auto* memory = static_cast<char*>(mmap(
        nullptr,
        kGuardBytes + kStackBytes,
        PROT_READ | PROT_WRITE,
        MAP_PRIVATE | MAP_ANONYMOUS,
        -1,
        0));
    if (memory == MAP_FAILED) {
      throw std::bad_alloc();
    }
    mprotect(memory, kGuardBytes, PROT_NONE);

    ucontext_t context;
    getcontext(&context);
    context.uc_stack.ss_sp = memory + kGuardBytes;
    // The sizes differ, or the tops of all stacks would share cache sets.
    context.uc_stack.ss_size = kStackBytes - number % 64 * 64;
    context.uc_link = nullptr;
    makecontext(&context, base_frame, 0);
    running_ = this;
    if (!__builtin_setjmp(caller_)) {
      setcontext(&context);
    }
  }

  /** Makes the next resume() start `body` from its beginning. */
  void rewind() {
    next_ = &start_;
  }

  void resume() {
    running_ = this;
    if (!__builtin_setjmp(caller_)) {
      jump(*next_);
    }
  }

  /** Starts to load the part of the stack that resume() will return to. */
  void prefetch() const {
    // The built-in setjmp saves the stack pointer as its third word.
    for (int line = -1; line < 6; ++line) {
      __builtin_prefetch(static_cast<char*>((*next_)[2]) + 64 * line);
    }
  }

  /** Pauses the fiber, and returns control to the caller of resume(). */
  void suspend() {
    next_ = &suspended_;
    if (!__builtin_setjmp(suspended_)) {
      jump(caller_);
    }
  }

 private:
  using JumpBuffer = void* [5];

  // __builtin_longjmp must not be in the same function as __builtin_setjmp.
  [[noreturn, gnu::noinline]] static void jump(JumpBuffer& point) {
    __builtin_longjmp(point, 1);
  }

  static constexpr size_t kGuardBytes = 64 << 10;
  static constexpr size_t kStackBytes = 64 << 10;

  static void base_frame() {
    if (__builtin_setjmp(running_->start_)) {
      running_->body_();
    }
    jump(caller_);
  }

  static inline Fiber* running_;
  static inline JumpBuffer caller_;

  void (*body_)();
  JumpBuffer* next_ = &start_;
  JumpBuffer start_;
  JumpBuffer suspended_;
};

} // namespace metalsim
