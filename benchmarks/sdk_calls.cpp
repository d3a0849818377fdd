// Usage: sdk_calls ELEMENTS ROUNDS. Prints the least seconds of an aclnnAdd with its tensors and the synchronize,
// and of a copy to the device, from it, and within the host.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#include "acl/acl.h"
#include "aclnnop/aclnn_add.h"

static void* zeros(size_t bytes) {
    void* memory = nullptr;
    aclrtMalloc(&memory, bytes, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemset(memory, bytes, 0, bytes);
    return memory;
}

static int add(int64_t elements, void* const* memory, void* workspace) {
    aclTensor* tensors[3];
    for (int i = 0; i < 3; ++i)
        tensors[i] = aclCreateTensor(&elements, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &elements, 1, memory[i]);
    float one = 1;
    aclScalar* alpha = aclCreateScalar(&one, ACL_FLOAT);
    uint64_t size;
    aclOpExecutor* executor;
    int failed = aclnnAddGetWorkspaceSize(tensors[0], tensors[1], alpha, tensors[2], &size, &executor) ||
                 aclnnAdd(workspace, size, executor, nullptr) || aclrtSynchronizeStream(nullptr);
    for (aclTensor* tensor : tensors) aclDestroyTensor(tensor);
    return aclDestroyScalar(alpha) || failed;
}

template <class Work> static void print_least_time(int64_t rounds, Work work) {
    double least = 1e9;
    while (rounds--) {
        auto start = std::chrono::steady_clock::now();
        if (work()) {
            std::fprintf(stderr, "%s\n", aclGetRecentErrMsg());
            std::exit(1);
        }
        least = std::min(least, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    }
    std::printf("%g\n", least);
}

int main(int, char** argv) {
    int64_t elements = std::atoll(argv[1]), rounds = std::atoll(argv[2]);
    size_t bytes = elements * sizeof(float);
    aclInit(nullptr);
    aclrtSetDevice(0);
    void *memory[] = {zeros(bytes), zeros(bytes), zeros(bytes)}, *workspace = zeros(1 << 20);
    std::vector<char> host(bytes), other(bytes);
    print_least_time(rounds, [&] { return add(elements, memory, workspace); });
    print_least_time(rounds, [&] { return aclrtMemcpy(*memory, bytes, host.data(), bytes, ACL_MEMCPY_HOST_TO_DEVICE); });
    print_least_time(rounds, [&] { return aclrtMemcpy(host.data(), bytes, *memory, bytes, ACL_MEMCPY_DEVICE_TO_HOST); });
    print_least_time(rounds, [&] { return !std::memcpy(other.data(), host.data(), bytes); });
}
