// Usage: sdk_calls ELEMENTS ROUNDS. Prints the CPU seconds of one aclnnAdd: both phases and the synchronize.
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "acl/acl.h"
#include "aclnnop/aclnn_add.h"

static aclTensor* zeros(int64_t elements) {
    void* memory = nullptr;
    size_t bytes = elements * sizeof(float);
    aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(memory, bytes, 0, bytes);
    return aclCreateTensor(&elements, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &elements, 1, memory);
}

int main(int, char** argv) {
    int64_t elements = std::atoll(argv[1]), rounds = std::atoll(argv[2]);
    aclInit(nullptr);
    aclrtSetDevice(0);
    aclTensor *x = zeros(elements), *y = zeros(elements), *out = zeros(elements);
    float one = 1;
    aclScalar* alpha = aclCreateScalar(&one, ACL_FLOAT);
    void* workspace = nullptr;
    aclrtMalloc(&workspace, 1 << 20, ACL_MEM_MALLOC_HUGE_FIRST);
    std::clock_t start = 0;
    for (int64_t round = -1; round < rounds; ++round) {  // the first call loads the operator
        if (round == 0) start = std::clock();
        uint64_t size;
        aclOpExecutor* executor;
        if (aclnnAddGetWorkspaceSize(x, y, alpha, out, &size, &executor) ||
            aclnnAdd(workspace, size, executor, nullptr) || aclrtSynchronizeStream(nullptr)) {
            std::fprintf(stderr, "%s\n", aclGetRecentErrMsg());
            return 1;
        }
    }
    std::printf("%g\n", double(std::clock() - start) / CLOCKS_PER_SEC / rounds);
}
