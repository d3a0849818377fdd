// A custom operator package for the toy toolkit, with an executor cache like the one that torch_npu uses.
#include <cerrno>
#include <cstdio>
#include <map>
#include <stdexcept>

#include "../toy/toy.h"

namespace {
uint64_t missed_key;
std::map<uint64_t, bool> cache;
int nothing(uint64_t* size, Executor** executor) { return accept(0, [] { return 0; }, size, executor); }
}  // namespace

extern "C" {
int aclnnToyCopyGetWorkspaceSize(const Tensor*, Tensor*, uint64_t*, Executor**);
int aclnnToyCopy(void*, uint64_t, Executor*, void*);

// More integers and more floats than there are registers for them.
int aclnnWideGetWorkspaceSize(List<Tensor*>* tensors, Scalar* scalar, List<Scalar*>*, List<int64_t>* ints, List<float>*,
                              List<bool>*, const char* text, int dtype, bool flag, int64_t i64, int32_t i32, int8_t i8,
                              uint64_t u64, uint32_t u32, float f0, double f1, double f2, double f3, double f4, double f5,
                              double f6, double f7, float f8, double f9, uint64_t* size, Executor** executor) {
    printf("%zu %g %d %s %d %d %ld %d %d %lu %u ", tensors->members.size(), scalar->value, !ints, text, dtype, flag, i64, i32,
           i8, u64, u32);
    printf("%g %g %g %g %g %g %g %g %g %g errno %d\n", f0, f1, f2, f3, f4, f5, f6, f7, f8, f9, errno);
    errno = EDOM;
    return nothing(size, executor);
}
int aclnnWide(void*, uint64_t, Executor*, void*) { return 0; }

// Each has these parameters. The tests give them other ones, or no contract.
#define ODD(name)                                                                                                    \
    int name##GetWorkspaceSize(int64_t a, double b, int64_t c, int64_t d, int64_t e, int64_t f, int64_t g, int64_t h, \
                               int64_t i, int64_t j, uint64_t* size, Executor** executor) {                          \
        printf("%ld %g %ld %ld %ld %ld %ld %ld %ld %ld\n", a, b, c, d, e, f, g, h, i, j);                            \
        return nothing(size, executor);                                                                              \
    }                                                                                                                \
    int name(void*, uint64_t, Executor*, void*) { return 7; }
ODD(aclnnNoContract)
ODD(aclnnOtherHeader)
ODD(aclnnNoHeader)

// It calls another API. The length 5 fails in phase 2, and 6 throws.
int aclnnOuterGetWorkspaceSize(const Tensor* self, Tensor* out, uint64_t* size, Executor** executor) {
    if (self->shape[0] == 6) throw std::runtime_error("thrown");
    if (missed_key) cache[missed_key] = true, missed_key = 0;
    int status = aclnnToyCopyGetWorkspaceSize(self, out, size, executor);
    if (!status) (*executor)->kernel = [n = self->shape[0]] { return n == 5 ? refuse(561003, "no kernel") : 0; };
    return status;
}
int aclnnOuter(void*, uint64_t, Executor* executor, void*) { return executor->kernel(); }

// It takes the place of the toolkit's own.
int aclnnToyCloneGetWorkspaceSize(const Tensor*, Tensor*, uint64_t*, Executor**) { return refuse(161002, "the vendor's"); }
int aclnnToyClone(void*, uint64_t, Executor*, void*) { return 0; }

Executor* PTAGetExecCache(uint64_t key, uint64_t*) {
    static int hits;
    if (!cache.count(key)) return missed_key = key, nullptr;
    return new Executor{[] { return ++hits == 4 ? refuse(361001, "the fourth hit") : 0; }};
}
Executor* PTAFindExecCache(const char* key, size_t size, uint64_t*) {
    return PTAGetExecCache(std::hash<std::string>()({key, size}), nullptr);
}
int aclSetAclOpExecutorRepeatable(Executor*) { return 0; }
int aclopCompileAndExecute(const char*, ...) { return 0; }
}
