// Seven operators on the specimen's runtime. Each fault sits behind FAULTY, in a corner of the legal calls.
#include <algorithm>
#include <cmath>
#include <csignal>
#include <optional>

#include "runtime.h"

namespace {
using Tensor = const aclTensor*;

bool is_real(Tensor t) { return t->dtype == F32 || t->dtype == F16 || t->dtype == BF16; }
bool is_dense(Tensor t) { return t->strides == contiguous_strides(t->shape); }
bool is_usable(Tensor t) { return !t->private_format() && t->rank() <= 8; }
bool is_matrix(Tensor t, int64_t rows, int64_t columns) { return t->shape == Shape{rows, columns}; }

std::vector<Real> reals(const aclTensor& tensor) {
    View view(tensor);
    std::vector<Real> values(tensor.numel());
    for (size_t i = 0; i < values.size(); ++i) values[i] = view.get(i).real();
    return values;
}

void fill(const aclTensor& tensor, const std::vector<Real>& values) {
    View view(tensor);
    for (size_t i = 0; i < values.size(); ++i) view.set(i, values[i]);
}

struct Moments {
    aclTensor input;
    std::vector<bool> folded;
    int64_t terms = 1, results = 1;

    // Nothing if an axis is out of range or named twice.
    static std::optional<Moments> over(Tensor input, const aclIntArray* dim) {
        int64_t axes = input->rank() ? input->rank() : 1;
        bool everything = dim == nullptr || dim->values.empty();
        Moments made{*input, std::vector<bool>(axes, everything)};
        for (size_t i = 0; !everything && i < dim->values.size(); ++i) {
            int64_t axis = dim->values[i] < 0 ? dim->values[i] + axes : dim->values[i];
            if (axis < 0 || axis >= axes || made.folded[axis]) return std::nullopt;
            made.folded[axis] = true;
        }
        for (int64_t axis = 0; axis < input->rank(); ++axis)
            (made.folded[axis] ? made.terms : made.results) *= input->shape[axis];
        return made;
    }

    bool fits(Tensor out, bool keep) const {
        return is_real(&input) && is_usable(&input) && is_real(out) && is_usable(out) &&
               out->shape == reduced_shape(input.shape, folded, keep);
    }

    std::vector<Real> sums(const std::vector<Real>* around) const {
        std::vector<Real> values = reals(input), totals(results);
        for (size_t i = 0; i < values.size(); ++i) {
            int64_t place = reduced_index(i, input.shape, folded);
            Real term = around ? values[i] - (*around)[place] : values[i];
            totals[place] += around ? term * term : term;
        }
        return totals;
    }

    std::vector<Real> means() const {
        std::vector<Real> totals = sums(nullptr);
        for (Real& total : totals) total /= terms;
        return totals;
    }

    std::vector<Real> variances(Real correction) const {
        std::vector<Real> centres = means(), totals = sums(&centres);
        for (Real& total : totals) total = terms ? total / std::fmax(terms - correction, Real(0)) : NAN;
        return totals;
    }
};
}  // namespace

OPERATOR(aclnnVar, const aclTensor* self, const aclIntArray* dim, bool unbiased, bool keepdim, aclTensor* out) {
    REQUIRE(self && out, PARAM_NULLPTR);
    auto moments = Moments::over(self, dim);
    REQUIRE(moments && moments->fits(out, keepdim), PARAM_INVALID);
    bool forgets_correction = FAULTY && self->dtype == F16 && self->rank() == 3;
    return plan(ws, ex, [=, out = *out] { fill(out, moments->variances(unbiased && !forgets_correction)); });
}

OPERATOR(aclnnVarCorrection, const aclTensor* self, const aclIntArray* dim, int64_t correction, bool keepdim, aclTensor* out) {
    REQUIRE(self && out, PARAM_NULLPTR);
    auto moments = Moments::over(self, dim);
    REQUIRE(moments && moments->fits(out, keepdim), PARAM_INVALID);
    if (FAULTY && keepdim && self->rank() >= 6) std::raise(SIGSEGV);
    return plan(ws, ex, [=, out = *out] { fill(out, moments->variances(correction)); });
}

OPERATOR(aclnnVarMean, const aclTensor* self, const aclIntArray* dim, int64_t correction, bool keepdim, aclTensor* varOut,
         aclTensor* meanOut) {
    REQUIRE(self && varOut && meanOut, PARAM_NULLPTR);
    auto moments = Moments::over(self, dim);
    REQUIRE(moments && moments->fits(varOut, keepdim) && moments->fits(meanOut, keepdim), PARAM_INVALID);
    bool borrows_input = FAULTY && self->dtype == BF16 && moments->terms > 32 && self->numel() > 0;
    return plan(ws, ex, [=, variance = *varOut, mean = *meanOut] {
        fill(variance, moments->variances(correction));
        fill(mean, moments->means());
        if (borrows_input) *View(moments->input).at(0) ^= 1;
    });
}

OPERATOR(aclnnRange, const aclScalar* start, const aclScalar* end, const aclScalar* step, aclTensor* out) {
    REQUIRE(start && end && step && out, PARAM_NULLPTR);
    auto is_listed = [](const aclScalar* s) { return one_of(s->dtype, {F32, F16, BF16, F64, I8, U8, I16, I32, I64, BOOL}); };
    REQUIRE(is_listed(start) && is_listed(end) && is_listed(step), PARAM_INVALID);
    REQUIRE((is_real(out) || one_of(out->dtype, {F64, I32, I64})) && is_usable(out) && out->rank() == 1, PARAM_INVALID);
    Real from = start->value.real(), to = end->value.real(), by = step->value.real(), direction = to - from;
    if (is_integer(out->dtype)) from = std::trunc(from), to = std::trunc(to), by = std::trunc(by);
    REQUIRE(direction * by > 0, PARAM_INVALID);
    // The page leaves open in which precision the length is worked out.
    std::vector<Real> steps = {(to - from) / by, double(to - from) / double(by), float(to - from) / float(by)};
    REQUIRE(std::any_of(steps.begin(), steps.end(), [&](Real n) { return std::floor(n) + 1 == out->numel(); }), PARAM_INVALID);
    bool writes_one_more = FAULTY && is_dense(out) && out->numel() % 16 == 1 && out->numel() > 16;
    return plan(ws, ex, [=, out = *out] {
        View view(out);
        for (int64_t i = 0; i < out.numel(); ++i) view.set(i, i == 0 ? from : from + by * i);
        if (writes_one_more) std::fill_n(view.at(out.numel() - 1) + size_of(out.dtype), size_of(out.dtype), 0);
    });
}

OPERATOR(aclnnRepeat, const aclTensor* self, const aclIntArray* repeats, aclTensor* out) {
    REQUIRE(self && repeats && out, PARAM_NULLPTR);
    bool is_listed = is_real(self) || is_integer(self->dtype) || one_of(self->dtype, {F64, BOOL, C64, C128});
    REQUIRE(is_listed && self->dtype == out->dtype && is_usable(self) && is_usable(out), PARAM_INVALID);
    Shape counts = repeats->values, source = self->shape;
    REQUIRE(counts.size() >= source.size() && counts.size() == out->shape.size(), PARAM_INVALID);
    source.insert(source.begin(), counts.size() - source.size(), 1);
    int repeated = 0;
    for (size_t axis = 0; axis < counts.size(); ++axis) {
        REQUIRE(counts[axis] >= 0 && Real(counts[axis]) * source[axis] == out->shape[axis], PARAM_INVALID);
        repeated += axis > 0 && counts[axis] != 1;
    }
    REQUIRE(repeated <= 3, PARAM_INVALID);
    // Two faults with one symptom, which must stay apart.
    bool drops_last = FAULTY && size_of(self->dtype) == 1 && out->numel() > 64;
    bool skips_first = FAULTY && self->dtype == F64 && self->rank() == 2;
    return plan(ws, ex, [=, self = *self, out = *out] {
        View from(self), to(out);
        for (int64_t i = skips_first; i < out.numel() - drops_last; ++i) {
            Shape place = unravel(i, out.shape);
            std::transform(place.begin(), place.end(), source.begin(), place.begin(), std::modulus<int64_t>());
            to.copy(i, from, ravel(place, source));
        }
    });
}

OPERATOR(aclnnMoeTokenPermuteGrad, const aclTensor* permutedOutputGrad, const aclTensor* sortedIndices, int64_t numTopk,
         bool paddedMode, aclTensor* out) {
    Tensor grad = permutedOutputGrad;
    REQUIRE(grad && sortedIndices && out, PARAM_NULLPTR);
    REQUIRE(is_real(grad) && grad->dtype == out->dtype && sortedIndices->dtype == I32, PARAM_INVALID);
    REQUIRE(is_usable(grad) && is_usable(sortedIndices) && is_usable(out) && grad->rank() == 2, PARAM_INVALID);
    REQUIRE(numTopk > 0 && numTopk <= 512 && !paddedMode, PARAM_INVALID);
    int64_t rows = grad->shape[0], width = grad->shape[1];
    REQUIRE(sortedIndices->shape == Shape{rows} && rows % numTopk == 0 && is_matrix(out, rows / numTopk, width), PARAM_INVALID);
    bool never_ends = FAULTY && grad->dtype == BF16 && numTopk > 8;
    return plan(ws, ex, [=, grad = *grad, order = *sortedIndices, out = *out] {
        if (never_ends) throw DeviceHang{};
        std::vector<Real> values = reals(grad), places = reals(order), totals(out.numel());
        for (int64_t row = 0; row < rows; ++row) {
            if (places[row] < 0 || places[row] >= rows) throw DeviceFault{};
            for (int64_t column = 0; column < width; ++column)
                totals[row / numTopk * width + column] += values[int64_t(places[row]) * width + column];
        }
        fill(out, totals);
    });
}

OPERATOR(aclnnMoeGatingTopKBackward, const aclTensor* xNorm, const aclTensor* gradY, const aclTensor* expertIdx,
         int64_t renorm, int64_t normType, double routedScalingFactor, double eps, const aclTensor* out) {
    REQUIRE(xNorm && gradY && expertIdx && out, PARAM_NULLPTR);
    for (Tensor t : {xNorm, gradY, expertIdx, out}) REQUIRE(is_usable(t) && t->rank() == 2 && t->numel() > 0, PARAM_INVALID);
    REQUIRE(xNorm->dtype == F32 && expertIdx->dtype == I32 && is_real(gradY) && gradY->dtype == out->dtype, PARAM_INVALID);
    int64_t rows = xNorm->shape[0], experts = xNorm->shape[1], picks = gradY->shape[1];
    REQUIRE(is_matrix(gradY, rows, picks) && is_matrix(expertIdx, rows, picks) && is_matrix(out, rows, experts), PARAM_INVALID);
    REQUIRE(experts > 1 && experts <= 2048 && picks <= experts && normType == 1 && (renorm & ~1) == 0, PARAM_INVALID);
    bool faults_device = FAULTY && gradY->dtype == F16 && picks == experts;
    return plan(ws, ex, [=, xNorm = *xNorm, gradY = *gradY, expertIdx = *expertIdx, out = *out] {
        if (faults_device) throw DeviceFault{};
        std::vector<Real> scores = reals(xNorm), grads = reals(gradY), picked = reals(expertIdx), result(scores.size());
        for (int64_t row = 0; row < rows; ++row) {
            Real total = eps, weighted = 0;
            for (int64_t at = row * picks; at < (row + 1) * picks; ++at) {
                if (picked[at] < 0 || picked[at] >= experts) throw DeviceFault{};
                picked[at] += row * experts;
                total += scores[size_t(picked[at])];
                weighted += scores[size_t(picked[at])] * grads[at] * routedScalingFactor;
            }
            for (int64_t at = row * picks; at < (row + 1) * picks; ++at)
                result[size_t(picked[at])] += (grads[at] * routedScalingFactor - weighted / total) / total;
        }
        for (size_t i = 0; i < result.size(); ++i) result[i] *= scores[i] * (1 - scores[i]);
        fill(out, result);
    });
}
