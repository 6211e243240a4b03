#pragma once

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <new>

namespace metalsim {

/**
 * A stack on which `body` can be started any number of times. Switching is by
 * _longjmp, since swapcontext makes a system call. Fibers are never freed.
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
    if (!_setjmp(caller_)) {
      setcontext(&context);
    }
  }

  /** The next resume() starts `body` afresh, wherever it had got to. */
  void rewind() {
    next_ = &start_;
  }

  void resume() {
    running_ = this;
    if (!_setjmp(caller_)) {
      _longjmp(*next_, 1);
    }
  }

  /** Returns from resume(). */
  void suspend() {
    next_ = &suspended_;
    if (!_setjmp(suspended_)) {
      _longjmp(caller_, 1);
    }
  }

 private:
  static constexpr size_t kGuardBytes = 64 << 10;
  static constexpr size_t kStackBytes = 64 << 10;

  static void base_frame() {
    if (_setjmp(running_->start_)) {
      running_->body_();
    }
    _longjmp(caller_, 1);
  }

  static inline Fiber* running_;
  static inline jmp_buf caller_;

  void (*body_)();
  jmp_buf* next_ = &start_;
  jmp_buf start_;
  jmp_buf suspended_;
};

} // namespace metalsim
