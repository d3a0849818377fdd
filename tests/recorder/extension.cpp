// Stands for torch_npu: a Python extension, here one that is linked to the toolkit.
#include <pthread.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <thread>

extern "C" {
void* aclCreateTensor(const int64_t*, uint64_t, int, const int64_t*, int64_t, int, const int64_t*, uint64_t, void*);
int aclnnToyCopyGetWorkspaceSize(void*, void*, uint64_t*, void**);

void print_preloads() {
    const char* preloads = std::getenv("LD_PRELOAD");
    std::puts(preloads ? preloads : "none");
}

// With a name, it makes the call on a thread of that name and waits for it.
void copy(int length, const char* thread_name) {
    if (thread_name)
        return std::thread([=] { pthread_setname_np(pthread_self(), thread_name), copy(length, nullptr); }).join();
    int64_t shape = length, stride = 1;
    uint64_t size;
    void *executor, *tensor = aclCreateTensor(&shape, 1, 0, &stride, 0, 2, &shape, 1, nullptr);
    aclnnToyCopyGetWorkspaceSize(tensor, tensor, &size, &executor);
}
}
