// Keeps the exchanges of a process group in the order of the program's calls,
// and numbers them. docs/dev/distributed.md explains the terms.
//
// Invariant: an exchange's number counts the exchanges that this rank's program
// made before it, whether or not those have run. Ranks compare numbers in the
// handshake, so data moves only between exchanges that belong together.

#pragma once

#include <atomic>
#include <optional>

#include "mlx_scatter64/distributed/collective.h"

namespace mlx_scatter64::distributed {

/** The lazy exchanges of one trace. An eager one is a chain by itself. */
struct Chain {
  int64_t length = 0;
  /** The number of its first exchange when that last ran, or -1. */
  std::atomic<int64_t> first_number = -1;
};

struct Place {
  std::shared_ptr<Chain> chain;
  int64_t position = 0;
};

/** What is known of the graph that computes some arrays. */
struct Ancestry {
  /** A placeholder is an input of mx.compile or mx.vmap, and has no value. */
  bool has_placeholder = false;
  /** Whether an input of mx.grad, mx.vjp or mx.jvp reaches one of floats. */
  bool is_differentiated = false;
};

Ancestry ancestry_of(const Arrays& arrays);

/** The number that the group's next chain starts from. Threads share it. */
std::atomic<int64_t>& next_number(const Ranks& ranks);

/** One thread's unfinished chain. */
class Sequence {
 public:
  static Sequence& of(const Ranks& ranks);

  /**
   * Ends the chain if its trace is over. `has_arguments` says whether Python
   * still holds a traced argument of one of its calls.
   */
  void settle(bool has_arguments);
  /** The same, from inside an evaluation, where nothing else can be run. */
  void settle_in_evaluation();
  /** Forgets everything, after an error or at the end of a trace. */
  void clear();

  /** Whether the chain has to wait for values, and so any new exchange too. */
  bool has_placeholder() const;

  /** Moves back to `place` for its batched form, or else takes a new place. */
  Place next_place(std::optional<Place> place);

  /**
   * The inputs that put an exchange of `arrays` in its place. It also waits for
   * `context`. The first holds the number of the chain's first exchange.
   */
  Arrays tokens_for(
      const Place& place,
      const Arrays& arrays,
      const Arrays& context,
      mx::Stream s);

  /** `token` is the last output of the exchange at `place`. */
  void append(const Place& place, const mx::array& token, Ancestry ancestry);

  /** `value`, but using it also runs the later exchanges of the trace. */
  mx::array as_result(const mx::array& value, mx::Stream s);
  /** Undoes that for the argument of a later call, which cannot wait for
   * itself. */
  mx::array as_argument(const mx::array& a) const;

  /** The size of the batch that mx.vmap is applying. */
  int batch_size = 0;

 private:
  struct Link {
    Place place;
    mx::array token;
    Ancestry ancestry;
  };

  /** The node that a result waits on. Its inputs follow the latest token. */
  struct Gate {
    mx::array node;
    std::weak_ptr<mx::Primitive> result;
    Arrays first_inputs;
    bool is_differentiated;
  };

  explicit Sequence(const Ranks& ranks)
      : group_(ranks.raw_group()), next_number_(next_number(ranks)) {}

  Ranks ranks() const {
    return Ranks(group_.lock());
  }

  bool is_pending() const;
  bool was_compiled() const;
  void end_chain();
  void close_gates_before(const Arrays& arrays);
  Arrays latest_tokens(bool is_ordered, bool is_differentiated) const;

  // Weak, so that MLX can shut the group down at exit.
  std::weak_ptr<mx::distributed::detail::GroupImpl> group_;
  std::atomic<int64_t>& next_number_;
  std::shared_ptr<Chain> chain_;
  std::vector<Link> links_;
  std::vector<Gate> gates_;
};

} // namespace mlx_scatter64::distributed
