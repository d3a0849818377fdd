// A client of the toy toolkit. Each argument names a step, and a number after "=" is the length of its tensors.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

using Phase1 = int(void*, void*, uint64_t*, void**);
using Phase2 = int(void*, uint64_t, void*, void*);
using Odd = int(int64_t, double, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, int64_t, uint64_t*, void**);

extern "C" {
Phase1 aclnnToyCopyGetWorkspaceSize, aclnnOuterGetWorkspaceSize;
Phase2 aclnnToyCopy, aclnnOuter, aclnnNoContract;
Odd aclnnNoContractGetWorkspaceSize, aclnnOtherHeaderGetWorkspaceSize, aclnnNoHeaderGetWorkspaceSize;
int aclnnWideGetWorkspaceSize(void*, void*, void*, void*, void*, void*, const char*, int, bool, int64_t, int32_t, int8_t,
                              uint64_t, uint32_t, float, double, double, double, double, double, double, double, float,
                              double, uint64_t*, void**);
__attribute__((weak)) Phase1 aclnnToyAbsentGetWorkspaceSize;
void* aclCreateTensor(const int64_t*, uint64_t, int, const int64_t*, int64_t, int, const int64_t*, uint64_t, void*);
void* aclCreateScalar(void*, int);
void *aclCreateIntArray(const int64_t*, uint64_t), *aclCreateFloatArray(const float*, uint64_t);
void* aclCreateBoolArray(const bool*, uint64_t);
void *aclCreateTensorList(void* const*, uint64_t), *aclCreateScalarList(void* const*, uint64_t);
int aclDestroyTensor(void*), aclrtMalloc(void**, size_t, int), aclrtSynchronizeStream(void*);
int aclSetAclOpExecutorRepeatable(void*), aclopCompileAndExecute(const char*, ...);
void *PTAGetExecCache(uint64_t, uint64_t*), *PTAFindExecCache(const char*, size_t, uint64_t*);
const char* aclGetRecentErrMsg();
}

static thread_local uint64_t size;
static thread_local void* executor;
static void* memory;  // the host cannot read it

static void* tensor(int64_t length) {
    int64_t stride = 1;
    return aclCreateTensor(&length, 1, 0, &stride, 0, 2, &length, 1, memory);
}

static int plan(Phase1* phase1, int64_t length) {
    void *self = tensor(length), *out = tensor(length);
    int status = phase1(self, out, &size, &executor);  // the line of the call
    aclDestroyTensor(self), aclDestroyTensor(out);
    return status;
}

static void run(Phase1* phase1, Phase2* phase2, int64_t length) {
    int status = plan(phase1, length);
    printf("%d\n", status ? status : phase2(nullptr, 0, executor, nullptr));
}

static void copy(int64_t length) { run(aclnnToyCopyGetWorkspaceSize, aclnnToyCopy, length); }

static void wide(int64_t) {
    int64_t shape[] = {2, 3}, strides[] = {1, 2}, storage = 9, ints[] = {-1, 1LL << 40};
    float half = 0.5f, floats[] = {1.5f};
    int8_t minus = -3;
    bool flags[] = {true, false};
    void* tensors[] = {aclCreateTensor(shape, 2, 27, strides, 3, 0, &storage, 1, memory), nullptr};
    void* scalars[] = {aclCreateScalar(&minus, 2)};
    for (void* array : {aclCreateIntArray(ints, 2), static_cast<void*>(nullptr)}) {
        void *list = aclCreateTensorList(tensors, 2), *scalar = aclCreateScalar(&half, 0);
        errno = ERANGE;
        int status = aclnnWideGetWorkspaceSize(list, scalar, aclCreateScalarList(scalars, 1), array,
                                               aclCreateFloatArray(floats, 1), aclCreateBoolArray(flags, 2), "均值", 9, true,
                                               -5, -6, -7, 1ULL << 63, 1U << 31, 0.25f, 1, 2, 3, 4, 5, 6, 7, 8.5f, 9, &size, &executor);
        printf("%d errno %d\n", status, errno);
    }
}

static void odd(int64_t) {
    for (Odd* api : {aclnnNoContractGetWorkspaceSize, aclnnOtherHeaderGetWorkspaceSize, aclnnNoHeaderGetWorkspaceSize})
        printf("%d\n", api(1 << 20, 2.5, 3, 4, 5, 6, 7, 8, 9, 10, &size, &executor));
    printf("%d %d\n", aclnnNoContract(nullptr, 0, executor, nullptr), aclopCompileAndExecute("Conv2D"));
}

static void cached(int64_t length, bool by_bytes) {
    executor = by_bytes ? PTAFindExecCache(reinterpret_cast<char*>(&length), 8, &size) : PTAGetExecCache(length, &size);
    if (!executor) plan(aclnnOuterGetWorkspaceSize, length);
    printf("%d\n", aclnnOuter(nullptr, 0, executor, nullptr));
}

static void look_up(int64_t length) {
    for (const char* file : {"libcust_opapi.so", "libopapi_math.so"}) {
        void* library = dlopen(file, RTLD_LAZY);
        run(reinterpret_cast<Phase1*>(dlsym(library, "aclnnToyCloneGetWorkspaceSize")),
            reinterpret_cast<Phase2*>(dlsym(library, "aclnnToyClone")), length);
    }
}

static void absent(int64_t) {
    for (void* library : {static_cast<void*>(RTLD_DEFAULT), dlopen(nullptr, RTLD_LAZY), dlopen("libopapi_math.so", RTLD_LAZY)})
        for (const char* name : {"aclnnToyAbsentGetWorkspaceSize", "aclnnToyAbsent", "aclInitTensor", "aclnnToyCopy"}) {
            bool is_found = dlsym(library, name);
            printf("%d%d ", is_found, dlerror() != nullptr);
        }
    printf("%d\n", aclnnToyAbsentGetWorkspaceSize != nullptr);
}

// Its stack ends at a page that cannot be read.
static void coroutine(int64_t) {
    const size_t bytes = 1 << 18;
    char* stack = static_cast<char*>(mmap(nullptr, 2 * bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    mprotect(stack + bytes, bytes, PROT_NONE);
    ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack = {stack, 0, bytes}, inside.uc_link = &outside;
    makecontext(&inside, [] { copy(2); }, 0);
    swapcontext(&outside, &inside);
}

static void threads(int64_t rounds) {
    std::vector<std::thread> all;
    for (int number = 0; number < 4; ++number)
        all.emplace_back([=] {
            for (int round = 0; round < rounds; ++round) plan(aclnnToyCopyGetWorkspaceSize, round % 50);
        });
    for (auto& thread : all) thread.join();
}

int main(int count, char** words) {
    setvbuf(stdout, nullptr, _IONBF, 0);
    aclrtMalloc(&memory, 4096, 0);
    const std::map<std::string, std::function<void(int64_t)>> steps = {
        {"copy", copy}, {"wide", wide}, {"odd", odd}, {"dlsym", look_up}, {"absent", absent},
        {"coroutine", coroutine}, {"threads", threads},
        {"by-hash", [](int64_t length) { cached(length, false); }},
        {"by-bytes", [](int64_t length) { cached(length, true); }},
        {"sync", [](int64_t) { printf("%d\n", aclrtSynchronizeStream(nullptr)); }},
        {"message", [](int64_t) { const char* text = aclGetRecentErrMsg(); puts(text ? text : "none"); }},
        {"outer", [](int64_t length) {
            try { run(aclnnOuterGetWorkspaceSize, aclnnOuter, length); } catch (std::exception& error) { puts(error.what()); }
        }},
        {"repeat", [](int64_t times) {
            plan(aclnnOuterGetWorkspaceSize, 2), aclSetAclOpExecutorRepeatable(executor);
            while (times--) aclnnOuter(nullptr, 0, executor, nullptr);
        }},
        {"many", [](int64_t calls) { while (calls--) plan(aclnnToyCopyGetWorkspaceSize, 1000 + calls); }},
        {"fork", [](int64_t) { if (fork()) wait(nullptr); }},
        {"kill", [](int64_t) { raise(SIGKILL); }},
        {"no-files", [](int64_t) { rlimit none = {0, 0}; setrlimit(RLIMIT_NOFILE, &none); }},
    };
    for (int i = 1; i < count; ++i) {
        std::string word = words[i];
        size_t sign = word.find('=');
        steps.at(word.substr(0, sign))(sign == std::string::npos ? 0 : std::stoll(word.substr(sign + 1)));
    }
}
