// Four threads race to start the library, each on a stream of its own. With an argument, it then interrupts itself.
#include <csignal>
#include <cstdio>
#include <thread>

#include "acl/acl.h"
#include "aclnnop/aclnn_blend.h"

static float blend_often(int device, float weight) {
    aclrtStream stream;
    void *memory, *workspace;
    float value = 1;
    int64_t one = 1;
    if (aclrtSetDevice(device) || aclrtCreateStream(&stream)) return -1;
    aclrtMalloc(&memory, sizeof value, ACL_MEM_MALLOC_HUGE_FIRST);
    aclrtMemcpy(memory, sizeof value, &value, sizeof value, ACL_MEMCPY_HOST_TO_DEVICE);
    aclTensor* x = aclCreateTensor(&one, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &one, 1, memory);
    aclScalar* scalar = aclCreateScalar(&weight, ACL_FLOAT);
    for (int round = 0; round < 8; ++round) {
        uint64_t size;
        aclOpExecutor* executor;
        if (aclnnBlendGetWorkspaceSize(x, scalar, x, &size, &executor)) return -2;
        aclrtMalloc(&workspace, size, ACL_MEM_MALLOC_HUGE_FIRST);
        if (aclnnBlend(workspace, size, executor, stream) || aclrtFree(workspace)) return -3;
    }
    if (aclrtSynchronizeStream(stream)) return -4;
    aclrtMemcpy(&value, sizeof value, memory, sizeof value, ACL_MEMCPY_DEVICE_TO_HOST);
    return value;
}

int main(int argc, char**) {
    std::signal(SIGINT, SIG_DFL);
    float results[4];
    std::thread threads[4];
    for (int i = 0; i < 4; ++i) threads[i] = std::thread([&results, i] { results[i] = blend_often(i % 2, i + 1); });
    for (auto& thread : threads) thread.join();
    std::printf("%g %g %g %g %s\n", results[0], results[1], results[2], results[3], aclrtGetSocName());
    if (argc > 1) std::raise(SIGINT);
}
