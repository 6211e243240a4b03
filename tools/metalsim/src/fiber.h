#pragma once

#include <sys/mman.h>
#include <ucontext.h>

#include <new>

namespace metalsim {

/**
 * A stack on which `body` can be started any number of times. Switching is by
 * the compiler's own longjmp: swapcontext makes a system call, and sanitizers
 * intercept the C library's longjmp. Fibers are never freed.
 */
class Fiber {
 public:
  Fiber(void (*body)(), size_t serial) : body_(body) {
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
    // Staggered, or every stack's top would fall in the same cache sets.
    context.uc_stack.ss_size = kStackBytes - serial % 64 * 64;
    context.uc_link = nullptr;
    makecontext(&context, base_frame, 0);
    running_ = this;
    if (!__builtin_setjmp(caller_)) {
      setcontext(&context);
    }
  }

  /** The next resume() starts `body` afresh, wherever it had got to. */
  void rewind() {
    next_ = &start_;
  }

  void resume() {
    running_ = this;
    if (!__builtin_setjmp(caller_)) {
      jump(*next_);
    }
  }

  /** Returns from resume(). */
  void suspend() {
    next_ = &suspended_;
    if (!__builtin_setjmp(suspended_)) {
      jump(caller_);
    }
  }

 private:
  using Point = void* [5];

  // It may not be in the function that calls __builtin_setjmp.
  [[noreturn, gnu::noinline]] static void jump(Point& point) {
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
  static inline Point caller_;

  void (*body_)();
  Point* next_ = &start_;
  Point start_;
  Point suspended_;
};

} // namespace metalsim
