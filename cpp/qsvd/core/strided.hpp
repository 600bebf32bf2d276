// Copies matrices between the caller's strided arrays and the kernels' block layout.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "qsvd/core/interleave.hpp"
#include "qsvd/core/matrix.hpp"

namespace qsvd {

enum class ElementType { float64, float32, uint16, uint8 };

// A batch of matrices in the caller's memory. Strides are in bytes.
struct StridedBatch {
  struct Axis {
    Index size, stride;
  };

  std::byte* data = nullptr;
  ElementType element_type = ElementType::float64;
  std::vector<Axis> batch;
  Axis rows{}, cols{};
  // The component axis: size 4, or size 3 for an RGB pixel (the x, y and z components).
  Axis components{};
  bool conjugated = false;

  Index count() const {
    Index total = 1;
    for (const Axis& axis : batch) total *= axis.size;
    return total;
  }

  std::byte* get_address(Index index) const {
    std::byte* address = data;
    for (std::size_t axis = batch.size(); axis-- > 1; index /= batch[axis].size) {
      address += index % batch[axis].size * batch[axis].stride;
    }
    return batch.empty() ? address : address + index * batch[0].stride;
  }

  // Returns whether each entry is four contiguous values of type Real.
  template <class Real>
  bool is_packed() const {
    return element_type == (sizeof(Real) == 4 ? ElementType::float32 : ElementType::float64) &&
           components.size == 4 && components.stride == sizeof(Real);
  }

  // Turns this view into its conjugate transpose, without moving any data.
  void conjugate_transpose() {
    std::swap(rows, cols);
    conjugated = !conjugated;
  }
};

// Calls body(Source{}), where Source is the C++ type of `element_type`.
template <class Body>
QSVD_INLINE void call_with_element_type(ElementType element_type, const Body& body) {
  switch (element_type) {
    case ElementType::float64:
      return body(double{});
    case ElementType::float32:
      return body(float{});
    case ElementType::uint16:
      return body(std::uint16_t{});
    case ElementType::uint8:
      return body(std::uint8_t{});
  }
}

// Reads entries of a batch whose components have type Source, and converts them to Real.
template <class Source, class Real>
class EntryReader {
 public:
  explicit EntryReader(const StridedBatch& batch)
      : step_(batch.components.stride),
        is_pure_(batch.components.size == 3),
        sign_(batch.conjugated ? -1 : 1) {}

  // Writes the components of `entry` to `destination`, at intervals of `stride` reals.
  QSVD_INLINE void read(const std::byte* entry, Real* destination, Index stride) const {
    const auto get_component = [=](Index offset) {
      return Real(*reinterpret_cast<const Source*>(entry + offset));
    };
    const Index x = is_pure_ ? 0 : step_;
    destination[0] = is_pure_ ? 0 : get_component(0);
    destination[stride] = sign_ * get_component(x);
    destination[2 * stride] = sign_ * get_component(x + step_);
    destination[3 * stride] = sign_ * get_component(x + 2 * step_);
  }

 private:
  Index step_;
  bool is_pure_;
  Real sign_;
};

// Loads and stores the matrices that one kernel call processes: the matrix at batch index `first`,
// or one matrix per SIMD lane from `first` on. Lanes beyond the end of the batch repeat the last
// matrix.
template <class Scalar>
class MatrixGroup {
 public:
  MatrixGroup(const StridedBatch& batch, Index first, ExecutionContext context)
      : batch_(batch), context_(context) {
    const Index last = batch.count() - 1;
    for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
      addresses_[lane] = batch.get_address(std::min(first + lane, last));
    }
  }

  // Fills `destination` from the submatrix that starts at (first_row, first_col).
  void load(MatrixView<Scalar> destination, Index first_row = 0, Index first_col = 0) const {
    parallel_for_line_ranges(
        destination.cols, destination.rows, context_, [&](Index first, Index count) {
          load_columns(destination.columns(first, count), first_row, first_col + first);
        });
  }

  // Writes `source` to the submatrix that starts at (first_row, first_col). The batch must satisfy
  // is_packed<Real>().
  void store(MatrixView<Scalar> source, Index first_row = 0, Index first_col = 0) const {
    parallel_for_line_ranges(source.cols, source.rows, context_, [&](Index first, Index count) {
      store_columns(source.columns(first, count), first_row, first_col + first);
    });
  }

  // Returns the float64 value at `row` of the column vector that belongs to `lane`.
  double read_real(Index lane, Index row) const {
    return *reinterpret_cast<const double*>(addresses_[lane] + row * batch_.rows.stride);
  }

  // Writes each lane of `value` to entry (row, col) of that lane's real matrix.
  void store_real(Index row, Index col, const Scalar& value) const {
    const Index offset = row * batch_.rows.stride + col * batch_.cols.stride;
    for (Index lane = 0; lane < matrices_per_group<Scalar>; ++lane) {
      *reinterpret_cast<Real*>(addresses_[lane] + offset) = get_lane(value, lane);
    }
  }

 private:
  using Real = RealOf<Scalar>;
  static constexpr Index width = Lanes<Real>::width;

  using Simd = Lanes<Real>;

  void load_columns(MatrixView<Scalar> destination, Index first_row, Index first_col) const {
    if (batch_.is_packed<Real>()) {
      return for_each_block<true>(destination, first_row, first_col,
                                  [](auto& block, const auto& address, Simd sign) {
                                    const Block<Scalar> q = load_quaternions<Real>(address);
                                    block = {q.w, q.x * sign, q.y * sign, q.z * sign};
                                  });
    }
    call_with_element_type(batch_.element_type, [&]<class Source>(Source) {
      load_as<Source>(destination, first_row, first_col);
    });
  }

  void store_columns(MatrixView<Scalar> source, Index first_row, Index first_col) const {
    for_each_block<false>(
        source, first_row, first_col, [](const Block<Scalar>& q, const auto& address, Simd sign) {
          store_quaternions<Real>({q.w, q.x * sign, q.y * sign, q.z * sign}, address);
        });
  }

  template <class Source>
  void load_as(MatrixView<Scalar> destination, Index first_row, Index first_col) const {
    const EntryReader<Source, Real> reader(batch_);
    for_each_block<true>(destination, first_row, first_col,
                         [=](auto& block, const auto& address, Simd) {
                           for (Index lane = 0; lane < width; ++lane) {
                             reader.read(reinterpret_cast<const std::byte*>(address(lane)),
                                         reinterpret_cast<Real*>(&block) + lane, width);
                           }
                         });
  }

  // Calls body(block, address, sign) for every block of `view`. address(lane) locates a lane's
  // entry in the batch, and `sign` is -1 if the batch is conjugated. Traversing a few columns at a
  // time keeps memory access sequential for both row-major and column-major arrays. In a partial
  // block, the unused lanes repeat the last row.
  template <bool is_load, class Body>
  QSVD_FLATTEN void for_each_block(MatrixView<Scalar> view, Index first_row, Index first_col,
                                   const Body body) const {
    const Index row_stride = batch_.rows.stride, col_stride = batch_.cols.stride;
    const Index patch_cols = abs(col_stride) < abs(row_stride) ? 32 : 4;
    const Simd sign = Real(batch_.conjugated ? -1 : 1);
    std::array<std::byte*, width> lane_addresses;
    if constexpr (!is_single_matrix<Scalar>) lane_addresses = addresses_;
    std::size_t patch_count = 0;
    for (Index first = 0; first < view.cols; first += patch_cols) {
      const Index end = std::min(view.cols, first + patch_cols);
      for (Index block = 0; block < view.block_count(); ++block) {
        const Index row = block * view.block_rows, count = view.rows - row;
        if constexpr (is_single_matrix<Scalar>) {
          if (++patch_count % 256 == 0) context_.poll_cancellation();
          for (Index lane = 0; lane < width; ++lane)
            lane_addresses[lane] = addresses_[0] + std::min(lane, count - 1) * row_stride;
        }
        for (Index col = first; col < end; ++col) {
          const Index offset = (first_row + row) * row_stride + (first_col + col) * col_stride;
          const auto address = [&](Index lane) {
            return reinterpret_cast<Real*>(lane_addresses[lane] + offset);
          };
          body(view[col][block], address, sign);
        }
        if constexpr (is_load && is_single_matrix<Scalar>) {
          for (Index col = first; count < width && col < end; ++col)
            view.column(col).zero_rows_after(view.rows - 1);
        }
      }
    }
  }

  const StridedBatch& batch_;
  ExecutionContext context_;
  std::array<std::byte*, matrices_per_group<Scalar>> addresses_;
};

}  // namespace qsvd
