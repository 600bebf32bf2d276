// Faint, thin and curved lines, found by dynamic programming.
//
// A path runs down the plane in steps of four rows. Each step moves sideways by `slope` columns, or
// by one more or fewer at a penalty, and collects the second difference across the path. A point's
// score is the best sum over the paths through it, in which distant steps count exponentially less.
#pragma once

#include "qsvd/features/ridges.hpp"

namespace qsvd::features {

class CurveTracer {
 public:
  // `smoothed` has a border of RidgeDetector::margin around the grid of cells. `cell_side` is a
  // multiple of 4.
  CurveTracer(const PlaneView& smoothed, Index grid_rows, Index grid_cols, Index cell_side)
      : cell_side_(cell_side),
        grid_rows_(grid_rows),
        grid_cols_(grid_cols),
        width_(grid_cols * cell_side),
        step_count_(grid_rows * cell_side / step_rows),
        storage_(step_count_ * (step_rows * (width_ + 2 * border) + 2 * width_)),
        differences_(storage_.data(), step_count_ * step_rows, width_ + 2 * border),
        segments_(differences_.data() + differences_.size(), step_count_, width_),
        downward_(segments_.data() + segments_.size(), step_count_, width_) {
    const auto load = [&](Index shift) {
      return smoothed.block(RidgeDetector::margin, RidgeDetector::margin - border + shift,
                            differences_.rows(), differences_.cols());
    };
    differences_ = (0.5f / step_rows) * (load(-2) + load(2) - 2 * load(0));
  }

  // Returns each cell's best score for a dark curve and for a bright one, as a mean over the path.
  std::array<Plane, 2> trace(Index slope, float decay, float relative_penalty) {
    for (Index step = 0; step < step_count_; ++step) {
      const auto load = [&](Index row) {
        const Index shift = std::lround(double(slope * (2 * row - 3)) / (2 * step_rows));
        return differences_.row(step * step_rows + row).segment(border + shift, width_);
      };
      segments_.row(step) = (load(0) + load(1)) + (load(2) + load(3));
    }
    const float penalty = relative_penalty * segments_.abs().mean();
    return {trace_sign(1, slope, decay, penalty), trace_sign(-1, slope, decay, penalty)};
  }

 private:
  using Row = Eigen::Array<float, 1, Eigen::Dynamic>;
  static constexpr Index step_rows = 4, border = 2, max_shift = step_rows + 1;

  Plane trace_sign(float sign, Index slope, float decay, float penalty) {
    Plane peaks(grid_rows_, grid_cols_);
    Row padded = Row::Zero(width_ + 2 * max_shift), inherited(width_), best = Row::Zero(width_);
    auto sums = padded.segment(max_shift, width_);
    const auto advance = [&](Index step, Index shift) {
      const auto load = [&](Index turn) {
        return padded.segment(max_shift - shift + turn, width_);
      };
      inherited = decay * load(0).max(load(-1).max(load(1)) - penalty);
      sums = inherited + sign * segments_.row(step);
    };
    for (Index step = 0; step < step_count_; ++step) {
      advance(step, slope);
      downward_.row(step) = sums;
    }
    sums.setZero();
    for (Index step = step_count_ - 1; step >= 0; --step) {
      advance(step, -slope);
      best = best.max(downward_.row(step) + inherited);
      if (step * step_rows % cell_side_ != 0) continue;
      const float* maxima =
          pool_pairs(best.data(), inherited.data(), width_, grid_cols_, Maximum());
      peaks.row(step * step_rows / cell_side_) =
          (1 - decay) / (1 + decay) * Eigen::Map<const Row>(maxima, grid_cols_);
      best.setZero();
    }
    return peaks;
  }

  Index cell_side_, grid_rows_, grid_cols_, width_, step_count_;
  Buffer<float> storage_;
  PlaneView differences_, segments_, downward_;
};

// Returns the dark and the bright curves' scores, for each direction of ridges.hpp. Directions that
// are closer to horizontal are traced in the transposed plane.
inline std::array<std::array<Plane, 2>, direction_count> trace_curves(
    const PlaneView& smoothed, Index grid_rows, Index grid_cols, Index cell_side, float decay,
    float relative_penalty, ExecutionContext context) {
  std::array<std::array<Plane, 2>, direction_count> scores;
  {
    CurveTracer tracer(smoothed, grid_rows, grid_cols, cell_side);
    for (int direction = 2; direction <= 6; ++direction) {
      context.poll_cancellation();
      scores[direction] = tracer.trace(8 - 2 * direction, decay, relative_penalty);
    }
  }
  Buffer<float> storage(smoothed.size());
  PlaneView transposed(storage.data(), smoothed.cols(), smoothed.rows());
  for (Index top = 0; top < smoothed.rows(); top += 4) {  // Both sides are multiples of 4.
    for (Index left = 0; left < smoothed.cols(); left += 4) {
      transposed.block<4, 4>(left, top) = smoothed.block<4, 4>(top, left).transpose();
    }
  }
  CurveTracer tracer(transposed, grid_cols, grid_rows, cell_side);
  for (const int direction : {-1, 0, 1}) {
    context.poll_cancellation();
    auto& own = scores[(direction + direction_count) % direction_count];
    own = tracer.trace(2 * direction, decay, relative_penalty);
    for (Plane& plane : own) plane.transposeInPlace();
  }
  return scores;
}

}  // namespace qsvd::features
