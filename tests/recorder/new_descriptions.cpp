// Uses two tensors again after an operator has changed their descriptions. Prints each call's status.
#include <cstdio>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_matmul.h"
#include "aclnnop/aclnn_nonzero.h"
#include "aclnnop/aclnn_trans_matmul_weight.h"
#include "aclnnop/aclnn_zero.h"

static void* ones(size_t count) {
    void* memory;
    aclrtMalloc(&memory, 1 << 16, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(memory, 1 << 16, 0, 1 << 16);
    if (count) aclrtMemset(memory, count, 1, count);
    return memory;
}

static aclTensor* tensor(std::vector<int64_t> shape, aclDataType dtype, size_t set_bytes = 0) {
    return aclCreateTensor(shape.data(), shape.size(), dtype, nullptr, 0, ACL_FORMAT_ND, shape.data(), shape.size(), ones(set_bytes));
}

#define RUN(api, ...)                                                     \
    status = api##GetWorkspaceSize(__VA_ARGS__, &size, &executor);        \
    printf("%d ", status ? status : api(ones(0), size, executor, nullptr))

int main() {
    aclInit(nullptr);
    aclrtSetDevice(0);
    int status;
    uint64_t size, rank;
    int64_t* shape;
    aclOpExecutor* executor;
    aclTensor *weight = tensor({32, 32}, ACL_FLOAT16), *indices = tensor({4, 1}, ACL_INT64);
    RUN(aclnnTransMatmulWeight, weight);
    RUN(aclnnMatmulWeightNz, tensor({2, 32}, ACL_FLOAT16), weight, tensor({2, 32}, ACL_FLOAT16), 0);
    RUN(aclnnNonzero, tensor({4}, ACL_INT8, 3), indices);
    aclGetViewShape(indices, &shape, &rank);
    RUN(aclnnInplaceZero, indices);
}
