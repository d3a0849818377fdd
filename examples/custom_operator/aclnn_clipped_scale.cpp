// A custom operator with two mistakes, which -DFIXED repairs. Its kernel runs on the host, so it needs no NPU.
#include "aclnn_clipped_scale.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "acl/acl.h"
#include "aclnn/opdev/op_errno.h"

namespace {

constexpr int64_t BLOCK_BYTES = 32;

struct Tensor {
    aclDataType dtype;
    aclFormat format;
    std::vector<int64_t> shape, strides;
    char* data;

    explicit Tensor(const aclTensor* handle)
        : shape(Read(aclGetViewShape, handle)), strides(Read(aclGetViewStrides, handle)) {
        int64_t offset;
        void* storage;
        aclGetDataType(handle, &dtype);
        aclGetFormat(handle, &format);
        aclGetViewOffset(handle, &offset);
        aclGetRawTensorAddr(handle, &storage);
        data = static_cast<char*>(storage) + offset * aclDataTypeSize(dtype);
    }

    int64_t Count() const {
        int64_t count = 1;
        for (int64_t size : shape) count *= size;
        return count;
    }

    bool IsContiguous() const {
        int64_t dense = 1;
        for (size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
            if (shape[axis] > 1 && strides[axis] != dense) return Count() == 0;
        }
        return true;
    }

    template <typename Getter>
    static std::vector<int64_t> Read(Getter get, const aclTensor* handle) {
        int64_t* numbers = nullptr;
        uint64_t count = 0;
        get(handle, &numbers, &count);
        std::unique_ptr<int64_t[]> owner(numbers);
        return {numbers, numbers + count};
    }
};

struct Plan {
    Tensor x, scale, out;
    double limit;
};

bool IsValid(const Plan& plan) {
    const auto& [x, scale, out, limit] = plan;
    if (x.dtype != ACL_FLOAT && x.dtype != ACL_FLOAT16) return false;
    if (scale.dtype != x.dtype || out.dtype != x.dtype) return false;
    if (x.shape.size() != 2 || scale.shape != std::vector<int64_t>{x.shape[1]} || out.shape != x.shape) return false;
    for (const Tensor* tensor : {&x, &scale, &out}) {
        if (tensor->format != ACL_FORMAT_ND || !tensor->IsContiguous()) return false;
    }
#ifdef FIXED
    return limit > 0;
#else
    return limit >= 0;  // the first mistake: the page forbids 0
#endif
}

double Widen(float value) { return value; }
double Widen(aclFloat16 value) { return aclFloat16ToFloat(value); }
void Store(double value, float& place) { place = static_cast<float>(value); }
void Store(double value, aclFloat16& place) { place = aclFloatToFloat16(static_cast<float>(value)); }

template <typename T>
aclError Kernel(const Plan& plan) {
    std::vector<T> values(plan.x.Count()), scale(plan.scale.Count());
    size_t bytes = values.size() * sizeof(T), scaleBytes = scale.size() * sizeof(T);
    if (bytes == 0) return ACL_SUCCESS;
    aclError error = aclrtMemcpy(values.data(), bytes, plan.x.data, bytes, ACL_MEMCPY_DEVICE_TO_HOST);
    if (!error) error = aclrtMemcpy(scale.data(), scaleBytes, plan.scale.data, scaleBytes, ACL_MEMCPY_DEVICE_TO_HOST);
    if (error) return error;
    for (size_t i = 0; i < values.size(); ++i) {
        Store(std::clamp(Widen(values[i]) * Widen(scale[i % scale.size()]), -plan.limit, plan.limit), values[i]);
    }
#ifndef FIXED
    if (bytes > BLOCK_BYTES) bytes -= bytes % BLOCK_BYTES;  // the second mistake: a last, partial block is dropped
#endif
    return aclrtMemcpy(plan.out.data, bytes, values.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE);
}

}  // namespace

aclnnStatus aclnnClippedScaleGetWorkspaceSize(const aclTensor* x, const aclTensor* scale, double limit, aclTensor* out,
                                              uint64_t* workspaceSize, aclOpExecutor** executor) {
    if (!x || !scale || !out || !workspaceSize || !executor) return ACLNN_ERR_PARAM_NULLPTR;
    Plan plan{Tensor(x), Tensor(scale), Tensor(out), limit};
    if (!IsValid(plan)) return ACLNN_ERR_PARAM_INVALID;
    *workspaceSize = 0;
    // CANN has no public way to make an executor. The SDK tolerates this stand-in; a real toolkit would not.
    *executor = reinterpret_cast<aclOpExecutor*>(new Plan(plan));
    return ACLNN_SUCCESS;
}

aclnnStatus aclnnClippedScale(void*, uint64_t, aclOpExecutor* executor, aclrtStream stream) {
    if (!executor) return ACLNN_ERR_PARAM_NULLPTR;
    std::unique_ptr<Plan> plan(reinterpret_cast<Plan*>(executor));
    aclError error = aclrtSynchronizeStream(stream);
    if (!error) error = plan->x.dtype == ACL_FLOAT ? Kernel<float>(*plan) : Kernel<aclFloat16>(*plan);
    return error ? ACLNN_ERR_RUNTIME_ERROR : ACLNN_SUCCESS;
}
