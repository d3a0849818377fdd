// Two faults that show only beside a second call.
#include <cmath>

#include "runtime.h"

namespace {
int unary(const aclTensor* self, const aclTensor* out, void (*kernel)(aclTensor, aclTensor), uint64_t* ws, aclOpExecutor** ex) {
    REQUIRE(self && out, PARAM_NULLPTR);
    REQUIRE(self->dtype == F32 && out->dtype == F32 && self->rank() <= 3 && out->shape == self->shape, PARAM_INVALID);
    return plan(ws, ex, [=, self = *self, out = *out] { kernel(self, out); });
}
}  // namespace

// Every other run of a matrix is off in the last place, which is well within tolerance.
OPERATOR(aclnnUnsteady, const aclTensor* self, aclTensor* out) {
    return unary(self, out, [](aclTensor self, aclTensor out) {
        static int runs = 0;
        const bool drifts = FAULTY && self.rank() == 2 && ++runs % 2;
        View x(self), y(out);
        for (int64_t i = 0; i < out.numel(); ++i) {
            const float half = x.get(i).real() / 2;
            y.set(i, drifts ? std::nextafter(half, 1e9f) : half);
        }
    }, ws, ex);
}

// It takes no notice of the view's offset.
OPERATOR(aclnnUnshifted, const aclTensor* self, aclTensor* out) {
    return unary(self, out, [](aclTensor self, aclTensor out) {
        if (FAULTY) self.offset = 0;
        View x(self), y(out);
        for (int64_t i = 0; i < out.numel(); ++i) y.copy(i, x, i);
    }, ws, ex);
}
