// Twelve catalogue operators for the specimen's runtime, written from their pages alone. Each has one fault behind FAULTY.
// Like a device, they compute in float unless the data is wider.
#include <algorithm>
#include <cmath>
#include <csignal>

#include "runtime.h"

namespace {
using Dtypes = std::initializer_list<Dtype>;
const Dtypes REALS = {F32, F16, BF16, F64, I8, I16, I32, I64, U8, BOOL};

bool is_float(Dtype d) { return one_of(d, {F32, F16, BF16, F64}); }
int kind(Dtype d) { return d == BOOL ? 0 : is_integer(d) ? 1 : is_float(d) ? 2 : 3; }
bool is_number(Dtype d) { return one_of(d, REALS) || d == C64 || d == C128; }
bool is_storable(Dtype d) { return is_number(d) || one_of(d, {U16, U32, U64}); }
bool is_axis(int64_t d, const aclTensor* t) { return -std::max<int64_t>(t->rank(), 1) <= d && d < std::max<int64_t>(t->rank(), 1); }
int64_t wrapped(int64_t d, const aclTensor* t) { return d < 0 ? d + std::max<int64_t>(t->rank(), 1) : d; }
Value rounded(Value v, Dtype d) { return convert(v, one_of(d, {F16, BF16}) ? F32 : d); }

bool ordinary(std::initializer_list<const aclTensor*> tensors) {
    return std::all_of(tensors.begin(), tensors.end(), [](auto t) { return t->rank() <= 8 && !t->private_format(); });
}

// False if an axis is out of range or named twice.
bool mark_axes(const aclIntArray* dims, const aclTensor* t, std::vector<bool>& marked) {
    marked.assign(std::max<int64_t>(t->rank(), 1), false);
    for (int64_t d : dims->values) {
        if (!is_axis(d, t) || marked[wrapped(d, t)]) return false;
        marked[wrapped(d, t)] = true;
    }
    return true;
}

Dtype promoted(Dtype a, Dtype b) {
    if (kind(a) < kind(b) || (kind(a) == kind(b) && size_of(a) < size_of(b))) std::swap(a, b);
    if (a == C64 && b == F64) return C128;
    return a == b || kind(a) != kind(b) || size_of(a) != size_of(b) ? a : is_float(a) ? F32 : I16;
}

// Calls `visit(first, length, step)` for each line of elements along an axis.
template <class Visit> void for_each_line(const aclTensor& t, int64_t axis, Visit visit) {
    if (t.numel() == 0) return;
    int64_t length = t.rank() ? t.shape[axis] : 1, step = t.rank() ? contiguous_strides(t.shape)[axis] : 1;
    for (int64_t line = 0; line < t.numel() / length; ++line) visit(line / step * step * length + line % step, length, step);
}

template <class Function> Kernel mapping(aclTensor self, aclTensor out, int64_t count, Function function) {
    return [=] {
        View x(self), y(out);
        for (int64_t i = 0; i < count; ++i) y.set(i, function(x.get(i)));
    };
}

// Fills `out` from the element of `self` whose index `source` makes of each index of `out`.
template <class Source> void move_elements(const aclTensor& self, const aclTensor& out, Source source) {
    View x(self), y(out);
    for (int64_t i = 0, n = out.numel(); i < n; ++i) y.copy(i, x, ravel(source(unravel(i, out.shape)), self.shape));
}
}  // namespace

OPERATOR(aclnnAbs, const aclTensor* self, aclTensor* out) {
    REQUIRE(self && out, PARAM_NULLPTR);
    REQUIRE(one_of(self->dtype, REALS) || one_of(self->dtype, {C32, C64}), PARAM_INVALID);
    REQUIRE(out->dtype == (self->dtype == C64 ? F32 : self->dtype == C32 ? F16 : self->dtype), PARAM_INVALID);
    REQUIRE(ordinary({self, out}) && out->shape == self->shape, PARAM_INVALID);
    int64_t n = self->numel(), dropped_tail = FAULTY && n > 32 && n % 32 == 1;
    return plan(ws, ex, mapping(*self, *out, n - dropped_tail, [](Value v) { return v.imag() == 0 ? std::fabs(v.real()) : std::abs(v); }));
}

OPERATOR(aclnnNeg, const aclTensor* self, aclTensor* out) {
    REQUIRE(self && out, PARAM_NULLPTR);
    for (Dtype d : {self->dtype, out->dtype}) REQUIRE(is_number(d) && !one_of(d, {I16, U8, BOOL}), PARAM_INVALID);
    REQUIRE(kind(self->dtype) <= kind(out->dtype) && ordinary({self, out}) && out->shape == self->shape, PARAM_INVALID);
    aclTensor x = *self;
    if (FAULTY) x.offset = 0;
    return plan(ws, ex, mapping(x, *out, x.numel(), [dtype = x.dtype](Value v) { return convert(-v, dtype); }));
}

OPERATOR(aclnnSqrt, const aclTensor* self, aclTensor* out) {
    REQUIRE(self && out, FAULTY && self ? INNER_NULLPTR : PARAM_NULLPTR);
    REQUIRE(is_number(self->dtype) && is_number(out->dtype) && kind(out->dtype) >= std::max(2, kind(self->dtype)), PARAM_INVALID);
    REQUIRE(ordinary({self, out}) && out->shape == self->shape, PARAM_INVALID);
    Dtype working = kind(self->dtype) < 2 ? F32 : self->dtype;
    return plan(ws, ex, mapping(*self, *out, self->numel(), [=](Value v) {
        return convert(is_complex(working) ? std::sqrt(v) : std::sqrt(v.real()), working);
    }));
}

OPERATOR(aclnnFlip, const aclTensor* self, const aclIntArray* dims, aclTensor* out) {
    REQUIRE(self && dims && out, PARAM_NULLPTR);
    std::vector<bool> axes;
    REQUIRE(is_number(self->dtype) && out->dtype == self->dtype && ordinary({self, out}), PARAM_INVALID);
    REQUIRE(self->rank() >= 1 && out->shape == self->shape && mark_axes(dims, self, axes), PARAM_INVALID);
    if (FAULTY && self->rank() >= 5 && dims->values.size() >= 2) std::raise(SIGSEGV);
    return plan(ws, ex, [=, self = *self, out = *out] {
        move_elements(self, out, [&](Shape index) {
            for (size_t d = 0; d < index.size(); ++d) index[d] = axes[d] ? self.shape[d] - 1 - index[d] : index[d];
            return index;
        });
    });
}

OPERATOR(aclnnCumsum, const aclTensor* self, int64_t dim, Dtype dtype, aclTensor* out) {
    REQUIRE(self && out, PARAM_NULLPTR);
    for (Dtype d : {self->dtype, dtype}) REQUIRE(is_number(d) && d != BOOL, PARAM_INVALID);
    REQUIRE(out->dtype == dtype && kind(self->dtype) <= kind(dtype) && is_axis(dim, self), PARAM_INVALID);
    REQUIRE(ordinary({self, out}) && out->shape == self->shape, PARAM_INVALID);
    return plan(ws, ex, [=, axis = wrapped(dim, self), self = *self, out = *out] {
        View x(self), y(out);
        for_each_line(self, axis, [&](int64_t first, int64_t length, int64_t step) {
            Value sum = 0;
            for (int64_t i = first; i < first + length * step; i += step) {
                sum += convert(x.get(i), dtype);
                y.set(i, sum = rounded(sum, FAULTY && dtype == I64 ? I32 : dtype));
            }
        });
    });
}

OPERATOR(aclnnAmax, const aclTensor* self, const aclIntArray* dim, bool keep, aclTensor* out) {
    REQUIRE(self && dim && out, PARAM_NULLPTR);
    std::vector<bool> axes;
    REQUIRE(one_of(self->dtype, REALS) && out->dtype == self->dtype && ordinary({self, out}) && mark_axes(dim, self, axes), PARAM_INVALID);
    if (dim->values.empty()) axes.flip();
    for (int64_t d = 0; d < self->rank(); ++d) REQUIRE(!axes[d] || self->shape[d] > 0, PARAM_INVALID);
    REQUIRE(out->shape == reduced_shape(self->shape, axes, keep), PARAM_INVALID);
    return plan(ws, ex, [=, self = *self, out = *out] {
        View x(self), y(out);
        std::vector<Real> greatest(out.numel(), FAULTY ? 0 : -INFINITY);
        for (int64_t i = 0, n = self.numel(); i < n; ++i) {
            Real value = x.get(i).real(), &best = greatest[reduced_index(i, self.shape, axes)];
            if (value > best || std::isnan(value)) best = value;
        }
        for (size_t i = 0; i < greatest.size(); ++i) y.set(i, greatest[i]);
    });
}

OPERATOR(aclnnTril, const aclTensor* self, int64_t diagonal, aclTensor* out) {
    REQUIRE(self && out, PARAM_NULLPTR);
    REQUIRE(is_storable(self->dtype) && !is_complex(self->dtype) && out->dtype == self->dtype, PARAM_INVALID);
    REQUIRE(self->rank() >= 2 && ordinary({self}) && out->shape == self->shape && out->format == self->format, PARAM_INVALID);
    return plan(ws, ex, [=, self = *self, out = *out] {
        View x(self), y(out);
        int64_t rows = self.shape[self.rank() - 2], columns = self.shape.back();
        for (int64_t i = 0, n = self.numel(); i < n; ++i) {
            bool kept = i % columns - i / columns % rows <= diagonal;
            kept ? y.copy(i, x, i) : y.set(i, 0);
            if (FAULTY && !kept && diagonal < 0) x.set(i, 0);
        }
    });
}

OPERATOR(aclnnPermute, const aclTensor* self, const aclIntArray* dims, aclTensor* out) {
    REQUIRE(self && dims && out, PARAM_NULLPTR);
    std::vector<bool> axes;
    REQUIRE(is_storable(self->dtype) && out->dtype == self->dtype && ordinary({self, out}), PARAM_INVALID);
    REQUIRE(dims->values.size() == self->shape.size() && mark_axes(dims, self, axes), PARAM_INVALID);
    aclTensor view = *self;
    for (int64_t d = 0; d < self->rank(); ++d) {
        int64_t from = wrapped(dims->values[d], self);
        view.shape[d] = self->shape[from], view.strides[d] = self->strides[from];
    }
    REQUIRE(out->shape == view.shape, PARAM_INVALID);
    return plan(ws, ex, [=, out = *out] {
        View x(view), y(out);
        int64_t n = out.numel();
        for (int64_t i = 0; i < n; ++i) y.copy(i, x, i);
        if (FAULTY && size_of(out.dtype) == 1 && n % 2 && out.strides == contiguous_strides(out.shape)) y.at(n - 1)[1] = 0;
    });
}

OPERATOR(aclnnSoftmax, const aclTensor* self, int64_t dim, aclTensor* out) {
    REQUIRE(self && out, PARAM_NULLPTR);
    REQUIRE(is_float(self->dtype) && is_float(out->dtype) && is_axis(dim, self), PARAM_INVALID);
    REQUIRE(ordinary({self, out}) && out->shape == self->shape, PARAM_INVALID);
    int64_t axis = FAULTY && dim == -2 ? self->rank() - 1 : wrapped(dim, self);
    return plan(ws, ex, [=, self = *self, out = *out] {
        View x(self), y(out);
        auto narrow = [&](double v) -> double { return self.dtype == F64 ? v : static_cast<float>(v); };
        for_each_line(self, axis, [&](int64_t first, int64_t length, int64_t step) {
            std::vector<double> line(length);
            for (int64_t i = 0; i < length; ++i) line[i] = x.get(first + i * step).real();
            double top = *std::max_element(line.begin(), line.end()), sum = 0;
            for (double& v : line) sum = narrow(sum + (v = narrow(std::exp(narrow(v - top)))));
            for (int64_t i = 0; i < length; ++i) y.set(first + i * step, convert(line[i] / sum, self.dtype));
        });
    });
}

OPERATOR(aclnnIndexSelect, const aclTensor* self, int64_t dim, const aclTensor* index, aclTensor* out) {
    REQUIRE(self && index && out, PARAM_NULLPTR);
    REQUIRE(is_storable(self->dtype) && out->dtype == self->dtype && one_of(index->dtype, {I32, I64}), PARAM_INVALID);
    REQUIRE(ordinary({self, index, out}) && is_axis(dim, self) && index->rank() <= (FAULTY ? 2 : 1), PARAM_INVALID);
    int64_t axis = wrapped(dim, self);
    Shape selected = self->shape;
    if (self->rank()) selected[axis] = index->numel();
    REQUIRE((self->rank() || index->shape == Shape{1}) && (out->shape == selected || index->rank() == 2), PARAM_INVALID);
    if (index->rank() == 2) return plan(ws, ex, [] {});
    return plan(ws, ex, [=, self = *self, index = *index, out = *out] {
        View chosen(index);
        move_elements(self, out, [&](Shape at) {
            if (at.empty()) return at;
            at[axis] = static_cast<int64_t>(chosen.get(at[axis]).real());
            if (at[axis] < 0 || at[axis] >= self.shape[axis]) throw DeviceFault{};
            return at;
        });
    });
}

OPERATOR(aclnnMm, const aclTensor* self, const aclTensor* mat2, aclTensor* out, int8_t math) {
    REQUIRE(self && mat2 && out, PARAM_NULLPTR);
    for (const aclTensor* t : {self, mat2, static_cast<const aclTensor*>(out)})
        REQUIRE(one_of(t->dtype, {F32, F16, BF16}) && t->rank() == 2 && ordinary({t}), PARAM_INVALID);
    Dtype dtype = promoted(self->dtype, mat2->dtype);
    REQUIRE(out->dtype == dtype && 0 <= math && math <= 4, PARAM_INVALID);
    REQUIRE((math != 2 || dtype != BF16) && (math != 3 || dtype == F32), PARAM_INVALID);
    int64_t m = self->shape[0], k = self->shape[1], n = mat2->shape[1];
    REQUIRE(mat2->shape[0] == k && out->shape == (Shape{m, n}), PARAM_INVALID);
    return plan(ws, ex, [=, self = *self, mat2 = *mat2, out = *out] {
        if (FAULTY && k == 0 && m * n > 0) throw DeviceHang{};
        auto loaded = [&](const aclTensor& t) {
            std::vector<float> values(t.numel());
            View view(t);
            for (size_t i = 0; i < values.size(); ++i) {
                int exponent;
                float value = convert(view.get(i), math == 2 ? F16 : F32).real(), fraction = std::frexp(value, &exponent);
                values[i] = math == 1 || math == 3 ? std::ldexp(std::nearbyint(fraction * 2048), exponent - 11) : value;
            }
            return values;
        };
        std::vector<float> a = loaded(self), b = loaded(mat2);
        View y(out);
        for (int64_t i = 0; i < m * n; ++i) {
            float sum = 0;
            for (int64_t j = 0; j < k; ++j) sum += a[i / n * k + j] * b[j * n + i % n];
            y.set(i, sum);
        }
    });
}

OPERATOR(aclnnMul, const aclTensor* self, const aclTensor* other, aclTensor* out) {
    REQUIRE(self && other && out, PARAM_NULLPTR);
    REQUIRE(is_number(self->dtype) && is_number(other->dtype) && is_number(out->dtype) && ordinary({self, other, out}), PARAM_INVALID);
    Dtype dtype = promoted(self->dtype, other->dtype);
    REQUIRE(kind(dtype) <= kind(out->dtype) && out->rank() == std::max(self->rank(), other->rank()), PARAM_INVALID);
    aclTensor operands[] = {*self, *other};
    for (aclTensor& t : operands) {
        t.strides.insert(t.strides.begin(), out->rank() - t.rank(), 0);
        t.shape.insert(t.shape.begin(), out->rank() - t.rank(), 1);
    }
    for (int64_t d = 0; d < out->rank(); ++d) {
        int64_t size = operands[0].shape[d] == 1 ? operands[1].shape[d] : operands[0].shape[d];
        for (aclTensor& t : operands) {
            REQUIRE(out->shape[d] == size && (t.shape[d] == size || t.shape[d] == 1), PARAM_INVALID);
            if (t.shape[d] != size) t.shape[d] = size, t.strides[d] = 0;
        }
    }
    if (FAULTY && other->dtype == I16) return refuse(PARAM_INVALID, "other: unsupported dtype");
    return plan(ws, ex, [=, left = operands[0], right = operands[1], out = *out] {
        View a(left), b(right), y(out);
        for (int64_t i = 0, n = out.numel(); i < n; ++i) {
            Value p = convert(a.get(i), dtype), q = convert(b.get(i), dtype);
            auto bits = [](Value v) { return static_cast<uint64_t>(static_cast<int64_t>(v.real())); };
            Value product = is_complex(dtype) ? p * q : kind(dtype) == 2 ? p.real() * q.real() : Real(int64_t(bits(p) * bits(q)));
            y.set(i, convert(product, dtype));
        }
    });
}
