// The named constants in the feature definitions. surface.hpp declares each family's constants,
// with the defaults for new models. Python passes the values in, because a saved model stores its
// own.
#pragma once

#include <map>
#include <string>

namespace qsvd::features {

// The map always contains two keys. "noise_floor" is the response, in grey levels, below which
// features are damped. "frame_statistics" is 1 to compute tile statistics over the whole image, and
// 0 to compute them within neighbourhoods.
using FeatureConstants = std::map<std::string, float>;

}  // namespace qsvd::features
