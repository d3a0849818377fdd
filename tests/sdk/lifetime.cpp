// The program of test_server.py. Its argument names what it does, and each kernel prints the server's process id.
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <string>

#include "acl/acl.h"
#include "aclnnop/aclnn_blend.h"

static volatile sig_atomic_t signals;
static void* memory;
static aclTensor* x;

static void set_up() {
    int64_t one = 1;
    aclrtSetDevice(0);
    aclrtMalloc(&memory, 1024, ACL_MEM_MALLOC_HUGE_FIRST);
    x = aclCreateTensor(&one, 1, ACL_FLOAT, nullptr, 0, ACL_FORMAT_ND, &one, 1, memory);
}

static int sleep_in_kernel(float seconds) {
    uint64_t size;
    aclOpExecutor* executor;
    int status = aclnnBlendGetWorkspaceSize(x, aclCreateScalar(&seconds, ACL_FLOAT), x, &size, &executor);
    if (!status) status = aclnnBlend(memory, size, executor, nullptr);
    return status ? status : aclrtSynchronizeDevice();
}

static void report(int status) {
    std::printf("status %d\n", status);
    if (status) std::puts(aclGetRecentErrMsg());
}

int main(int, char** argv) {
    std::string mode = argv[1];
    int ends[2];
    rlimit no_core = {0, 0};
    if (pipe(ends) || setrlimit(RLIMIT_CORE, &no_core)) return 1;
    std::signal(SIGINT, SIG_DFL);
    if (mode == "handle" || mode == "children") std::signal(mode == "handle" ? SIGINT : SIGCHLD, [](int) { signals = 1; });
    if (mode == "finalize") std::signal(SIGINT, [](int) { _exit(aclFinalize() ? 3 : 4); });
    set_up();
    int status = sleep_in_kernel(mode == "sleep" || mode == "finalize" ? 1000 : 0);
    if (mode == "sleep") report(status);
    if (mode == "handle") {
        std::getchar();
        std::printf("interrupted %d, ", signals);
        report(aclrtSynchronizeDevice());
    }
    if (mode == "children") {
        char byte;
        close(ends[1]);
        std::printf("wait %d, signals %d, read %zd\n", wait(nullptr), signals, read(ends[0], &byte, 1));
    }
    if (mode == "crash") aclrtMemcpy(memory, 8, reinterpret_cast<void*>(8), 8, ACL_MEMCPY_HOST_TO_DEVICE);
    if (mode == "fork") {
        if (fork() == 0) {
            void* old_memory = memory;
            aclTensor* old_tensor = x;
            set_up();
            std::printf("the parent's memory %d, its tensor %d, a call %d\n", aclrtMemset(old_memory, 4, 0, 4),
                        aclDestroyTensor(old_tensor), sleep_in_kernel(0));
            return 0;
        }
        wait(nullptr);
        report(sleep_in_kernel(0));
    }
}
