// The singular values of a batch of square tiles, in which each pixel is the quaternion
// R i + G j + B k.
#pragma once

#include "qsvd/batch/factorizations.hpp"
#include "qsvd/tiles/gram_values.hpp"

namespace qsvd {

// Writes the singular values to `s`. Returns the number of tiles for which the Gram matrix method
// was used.
template <class Real>
Index compute_tile_values(const StridedBatch& tiles, const StridedBatch& s,
                          ExecutionContext context) {
  const StridedBatch no_vectors;
  const Index side = tiles.rows.size;
  if (tiles.element_type != ElementType::uint8 || side < tuning.gram_min_tile_size ||
      side > tuning.gram_max_tile_size) {
    compute_svd_batch<Real>(tiles, false, no_vectors, s, no_vectors, context);
    return 0;
  }
  std::atomic<Index> gram_tile_count{0};
  for_each_group_of<double>(tiles.count(), estimate_factorization_seconds(tiles), context,
                            [&](auto, Index tile, ExecutionContext inner_context) {
                              GroupProblem<double> problem(tiles, no_vectors, tile, inner_context);
                              const Buffer<double> values(side);
                              if (compute_values_from_gram({tiles, tiles.get_address(tile)},
                                                           problem, values.data(), inner_context)) {
                                ++gram_tile_count;
                              } else {
                                compute_householder_svd<double>(problem, values.data(), {},
                                                                inner_context);
                              }
                              const MatrixGroup<double> values_output(s, tile, inner_context);
                              for (Index k = 0; k < side; ++k)
                                values_output.store_real(k, 0, values[k]);
                            });
  return gram_tile_count;
}

}  // namespace qsvd
