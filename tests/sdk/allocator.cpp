// Like torch_npu: one thread allocates under a lock, and another asks for that lock while it holds the GIL.
#include <atomic>
#include <mutex>
#include <thread>

#include "acl/acl.h"

extern "C" int allocate_on_a_thread() {
    std::mutex lock;
    std::atomic<bool> is_locked{false};
    int status = -1;
    std::thread allocator([&] {
        std::lock_guard<std::mutex> guard(lock);
        is_locked = true;
        void* memory;
        status = aclrtSetDevice(0) || aclrtMalloc(&memory, 64, ACL_MEM_MALLOC_HUGE_FIRST);
    });
    allocator.detach();
    while (!is_locked) std::this_thread::yield();
    std::lock_guard<std::mutex> guard(lock);
    return status;
}
