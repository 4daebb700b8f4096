// The matching score and its derivatives, from dot products and norms, shared by every device.
#pragma once

#include "exponential.h"

namespace fscal {

template <class T>
struct Matching {
  const T *proposals, *supports;
  int64_t proposal_count, support_count, channels;
  T distance_scale;
};

// A vector too short to have a direction matches nothing and gets no gradient.
template <class T>
FSCAL_HD T inverse_norm(T squared_norm) {
  return squared_norm < T(1e-24) ? 0 : 1 / square_root(squared_norm);
}

// Whether |p|² + |s|² - 2p·s has lost too many digits, so that differences must be summed instead.
template <class T, class V>
FSCAL_HD auto has_cancelled(V squared_distance, V squared_norms) {
  return squared_distance < squared_norms * T(1.0 / 256);
}

// sigmoid(-scale · distance), for a scale of at least 0.
template <class T, class V>
FSCAL_HD V closeness(V distance, T scale) {
  const V falling = exp2_nonpositive<T>(distance * (scale * T(-1 / kLn2)));
  return falling / (falling + T(1));
}

template <class V>
struct Measures {
  V dot, proposal_inverse, support_inverse, distance;  // inverses of the norms
};

template <class T, class V>
FSCAL_HD V score_of(Measures<V> pair, T scale) {
  return pair.dot * pair.proposal_inverse * pair.support_inverse * closeness(pair.distance, scale);
}

// For a proposal p and a support s, p's gradient is
// along_other · s + along_difference · (p - s) + along_proposal · p, and s's is its mirror image.
// Multiplying out p - s turns the gradient into two matrix products, so along_difference is 0 except
// for a pair so close that this would cancel.
template <class V>
struct Slopes {
  V along_other, along_difference, along_proposal, along_support;
};

template <class T, class V, class Mask>
FSCAL_HD Slopes<V> slopes_of(V grad, Measures<V> pair, Mask is_close, T scale) {
  const V gate = closeness(pair.distance, scale);
  const V along_other = grad * gate * pair.proposal_inverse * pair.support_inverse,
          falling = -along_other * pair.dot;
  const V along_difference = pair.distance > T(0) ? falling * (T(1) - gate) * scale / pair.distance : V{},
          far = is_close ? V{} : along_difference;
  return {along_other - far, along_difference - far,
          falling * pair.proposal_inverse * pair.proposal_inverse + far,
          falling * pair.support_inverse * pair.support_inverse + far};
}

}  // namespace fscal
