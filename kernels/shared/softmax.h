// The arithmetic of a softmax over grouped entries, and of its derivative.
//
// Each takes two rounds over a stretch of entries to make its Summary. The
// first finds a center, and the second adds up *terms*, which are measured from
// it. The summaries of a long segment's stretches are merged. A last round
// turns each term into a result.
//
// F is float, or on the CPU a vector of them.

#pragma once

#include "kernels/shared/exp.h"

template <typename F>
struct Summary {
  F center;
  F weight;
  F excess;
};

// The center is the greatest value, a term is exp(value - center), and the
// weight is their sum.
template <typename F>
struct Softmax {
  typedef Summary<F> All;
  enum : bool { kHasChanges = false };

  // The least finite float, so that minus infinities get a share of 0.
  static All start() {
    All all = {F() + float_of_bits(0xff7fffffu), F(), F()};
    return all;
  }

  static All after_first_round(All all, F value, F) {
    all.center = value > all.center ? value : all.center;
    return all;
  }

  static All between_rounds(All all) {
    return all;
  }

  static F term(All all, F value, F) {
    return exp_of(value - all.center);
  }

  static All after_second_round(All all, F term, F) {
    all.weight += term;
    return all;
  }

  static All merged(All a, All b) {
    F center = a.center > b.center ? a.center : b.center;
    a.weight = a.weight * exp_of(a.center - center) +
        b.weight * exp_of(b.center - center);
    a.center = center;
    return a;
  }

  /** Replaces the weight by its reciprocal. */
  static All completed(All all) {
    all.weight = all.weight == 0 ? F() : 1 / all.weight;
    return all;
  }

  static F result(All all, F term, F) {
    return term * all.weight;
  }
};

// The derivative. Its values are the softmax's results, or *shares*, and each
// has a *change*, which is a tangent or a cotangent. It gives
// share * (change - the sum of share * change).
//
// If one share is nearly 1, that cancels. So the center is only the rounded
// average of the changes, a term is change - center, and the excess, which is
// the sum of share * term, recovers the rest. The weight is the sum of the
// shares.
//
// An entry with no share takes no part, whatever its change is.
template <typename F>
struct SoftmaxChange {
  typedef Summary<F> All;
  enum : bool { kHasChanges = true };

  static F weighted(F share, F change) {
    return share == 0 ? F() : share * change;
  }

  static All start() {
    All all = {F(), F(), F()};
    return all;
  }

  static All after_first_round(All all, F share, F change) {
    all.center += weighted(share, change);
    all.weight += share;
    return all;
  }

  static All between_rounds(All all) {
    all.center = all.weight == 0 ? F() : all.center / all.weight;
    return all;
  }

  static F term(All all, F, F change) {
    return change - all.center;
  }

  static All after_second_round(All all, F term, F share) {
    all.excess += weighted(share, term);
    return all;
  }

  static All merged(All a, All b) {
    All all = {
        a.weight * a.center + b.weight * b.center, a.weight + b.weight, F()};
    all = between_rounds(all);
    all.excess = (a.excess + a.weight * (a.center - all.center)) +
        (b.excess + b.weight * (b.center - all.center));
    return all;
  }

  static All completed(All all) {
    return all;
  }

  static F result(All all, F term, F share) {
    return weighted(share, term - all.excess);
  }
};
