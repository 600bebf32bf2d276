// A singular vector or eigenvector is defined only up to a unit quaternion factor, its phase. These
// functions choose the phase that makes the first entry of modulus above 0.1 / sqrt(n) real and
// positive, where n is the vector's length. All arrays are row-major.
#pragma once

#include "qsvd/core/interleave.hpp"
#include "qsvd/core/matrix.hpp"

namespace qsvd {

// A vector's first entry with a modulus above 0.1 / sqrt(length), with its modulus and phase.
template <class Real>
struct LeadingEntry {
  Quaternion<Real>* entry;
  Real modulus;
  Quaternion<Real> phase;

  static LeadingEntry from_vector(Quaternion<Real>* vector, Index length, Index stride) {
    const Real min_square = Real(0.01) / Real(length);
    while (--length > 0 && squared_modulus(*vector) <= min_square) vector += stride;
    const Real entry_modulus = sqrt(squared_modulus(*vector));
    return {vector, entry_modulus, *vector * (1 / entry_modulus)};
  }

  // Zeroes the imaginary components that rounding leaves in the entry after the phase is removed.
  void make_real() const { *entry = Quaternion<Real>::real(modulus); }
};

// Sets row[k] = left * row[k] if `right` is nullptr, and otherwise row[k] = row[k] * right[k].
template <class Real, class Left, class Right>
QSVD_INLINE void multiply_row(Left left, Quaternion<Real>* row, Right right, Index length) {
  constexpr bool from_left = std::is_null_pointer_v<Right>;
  Index k = 0;
  for (; k + Lanes<Real>::width <= length; k += Lanes<Real>::width) {
    if constexpr (from_left)
      store_interleaved(broadcast(left) * load_interleaved(&row[k].w, 4), &row[k].w);
    else
      store_interleaved(load_interleaved(&row[k].w, 4) * load_interleaved(&right[k].w, 4),
                        &row[k].w);
  }
  for (; k < length; ++k) {
    if constexpr (from_left)
      row[k] = left * row[k];
    else
      row[k] = row[k] * right[k];
  }
}

// Multiplies column j of `a` from the right by factors[j], for each j below `count`.
template <class Real>
void multiply_columns(Quaternion<Real>* a, Index rows, Index cols, const Quaternion<Real>* factors,
                      Index count, ExecutionContext context) {
  parallel_for_line_ranges(rows, count, context, [&](Index first, Index row_count) {
    for (Index row = first; row < first + row_count; ++row)
      multiply_row(nullptr, a + row * cols, factors, count);
  });
}

// Normalises the phase of each row of `vh`, and applies the matching phase to the corresponding
// column of `u`. `phases` is scratch memory for `vh_rows` quaternions.
template <class Real>
void normalize_svd_phases(Quaternion<Real>* u, Index u_rows, Index u_cols, Quaternion<Real>* vh,
                          Index vh_rows, Index vh_cols, Quaternion<Real>* phases,
                          ExecutionContext context) {
  const Index pair_count = std::min(u_cols, vh_rows);
  parallel_for_line_ranges(vh_rows, vh_cols, context, [&](Index first, Index count) {
    for (Index k = first; k < first + count; ++k) {
      Quaternion<Real>* const row = vh + k * vh_cols;
      const auto leading_entry = LeadingEntry<Real>::from_vector(row, vh_cols, 1);
      phases[k] = leading_entry.phase;
      multiply_row(conj(leading_entry.phase), row, nullptr, vh_cols);
      leading_entry.make_real();
    }
  });
  multiply_columns(u, u_rows, u_cols, phases, pair_count, context);
}

// Normalises the phase of each column of the row-major `v`.
template <class Real>
void normalize_column_phases(Quaternion<Real>* v, Index rows, Index cols,
                             ExecutionContext context) {
  const Buffer<LeadingEntry<Real>> leading_entries(cols);
  const Buffer<Quaternion<Real>> inverses(cols);
  for (Index k = 0; k < cols; ++k) {
    leading_entries[k] = LeadingEntry<Real>::from_vector(v + k, rows, cols);
    inverses[k] = conj(leading_entries[k].phase);
  }
  multiply_columns(v, rows, cols, inverses.data(), cols, context);
  for (Index k = 0; k < cols; ++k) leading_entries[k].make_real();
}

}  // namespace qsvd
