// The arithmetic of a softmax over grouped entries, and of its derivative.
//
// Each takes two rounds over a stretch of entries to make its Summary. The
// summaries of a long segment's stretches are merged. A last round gives each
// entry its result.

#pragma once

#include "kernels/shared/exp.h"

struct Summary {
  float center;
  float weight;
  float excess;
};

// The center is the greatest value, and the weight is the sum of
// exp(value - center).
struct Softmax {
  enum : bool { kHasChanges = false };

  // The least finite float, so that minus infinities get a share of 0.
  static Summary start() {
    Summary summary = {float_of_bits(0xff7fffffu), 0.0f, 0.0f};
    return summary;
  }

  static Summary after_first_round(Summary all, float value, float) {
    all.center = value > all.center ? value : all.center;
    return all;
  }

  static Summary between_rounds(Summary all) {
    return all;
  }

  static Summary after_second_round(Summary all, float value, float) {
    all.weight += exp_of(value - all.center);
    return all;
  }

  static Summary merged(Summary a, Summary b) {
    float center = a.center > b.center ? a.center : b.center;
    a.weight = a.weight * exp_of(a.center - center) +
        b.weight * exp_of(b.center - center);
    a.center = center;
    return a;
  }

  /** Replaces the weight by its reciprocal. */
  static Summary completed(Summary all) {
    all.weight = all.weight == 0 ? 0.0f : 1 / all.weight;
    return all;
  }

  static float result(Summary all, float value, float) {
    return exp_of(value - all.center) * all.weight;
  }
};

// Gives share * (change - the sum of share * change). If one share is nearly 1,
// that cancels. So the center is only the rounded average of the changes, and
// the excess, which is the sum of share * (change - center), recovers the rest.
// The weight is the sum of the shares.
//
// An entry with no share takes no part, whatever its change is.
struct SoftmaxChange {
  enum : bool { kHasChanges = true };

  static float weighted(float share, float change) {
    uint32_t keep = uint32_t(share == 0) - 1u;
    return float_of_bits(bits_of_float(share * change) & keep);
  }

  static Summary start() {
    Summary summary = {0.0f, 0.0f, 0.0f};
    return summary;
  }

  static Summary after_first_round(Summary all, float share, float change) {
    all.center += weighted(share, change);
    all.weight += share;
    return all;
  }

  static Summary between_rounds(Summary all) {
    all.center /= all.weight == 0 ? 1.0f : all.weight;
    return all;
  }

  static Summary after_second_round(Summary all, float share, float change) {
    all.excess += weighted(share, change - all.center);
    return all;
  }

  static Summary merged(Summary a, Summary b) {
    Summary all = {
        a.weight * a.center + b.weight * b.center, a.weight + b.weight, 0.0f};
    all = between_rounds(all);
    all.excess = (a.excess + a.weight * (a.center - all.center)) +
        (b.excess + b.weight * (b.center - all.center));
    return all;
  }

  static Summary completed(Summary all) {
    return all;
  }

  static float result(Summary all, float share, float change) {
    return weighted(share, (change - all.center) - all.excess);
  }
};
