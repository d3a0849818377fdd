// Stands for a Python extension that is linked to the toolkit.
#include <pthread.h>

#include <cstdint>
#include <thread>

extern "C" {
void* aclCreateTensor(const int64_t*, uint64_t, int, const int64_t*, int64_t, int, const int64_t*, uint64_t, void*);
int aclnnToyCopyGetWorkspaceSize(void*, void*, uint64_t*, void**);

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
