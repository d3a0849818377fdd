#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <sstream>

#include "toy.h"

extern "C" void DlogFlush();

namespace {
// Prints 16 MB, and then whether the file that takes it has shrunk.
void flood() {
    const std::string line(4095, 'x');
    for (int i = 0; i < 4096; ++i) puts(line.c_str());
    struct stat file;
    for (int i = 0; i < 500 && !fstat(1, &file) && file.st_size > 1 << 20; ++i) usleep(10000);
    puts(file.st_size > 1 << 20 ? "all was kept" : "little was kept");
}

// Most faults show only where the length leaves 3 when divided by 4.
int copy(const Tensor* self, Tensor* out, uint64_t* size, Executor** executor) {
    if (!self || !out) return refuse(161001, "null");
    if (self->dtype != 0 || out->dtype != 0) return refuse(switched("status") ? 561002 : 161002, "dtype");
    if (self->shape.size() != 1 || out->shape != self->shape) return refuse(161002, "shape");
    int64_t n = self->shape[0];
    if (n > 100 && !switched("no-limit")) return refuse(161002, "too long");
    auto in_corner = [n](const char* word) { return n % 4 == 3 && switched(word); };
    if (switched("chatty")) printf("copying %ld\n", n);
    if (switched("work-path")) puts(std::getenv("ASCEND_WORK_PATH"));
    if (in_corner("flood")) flood();
    if (in_corner("last-words")) refuse(0, "about to crash"), DlogFlush();
    if (in_corner("early-crash")) raise(SIGSEGV);
    if (in_corner("refuse") && switched("private")) return refuse(561103, "-I/home/account2/include, 2001:db8::7");
    if (switched("refuse-legal") && n) return refuse(161002, "no");
    if ((switched("no-package") && n) || in_corner("lacks-some"))
        return refuse(561103, "Parse dynamic kernel config fail.");
    if (in_corner("refuse") || switched("refuse-all")) return refuse(561103, "cannot tile " + std::to_string(n));
    if (switched("no-kernel")) return refuse(561003, "no kernel");
    uint64_t workspace = in_corner("greedy") ? uint64_t{1} << 40 : in_corner("no-memory") ? 100 << 20 : 64;
    return accept(workspace, [=, self = *self, out = *out] {
        static int runs = 0;
        if (in_corner("crash")) std::abort();
        while (in_corner("hang")) pause();
        if (in_corner("device-fault")) return refuse(507035, "vector core");
        if ((n == 77 && switched("poison")) || in_corner("poisons")) return break_device(), 507035;
        if (switched("wear-out") && ++runs == 50 && !std::ifstream(std::getenv("TOY_LEDGER") + std::string(".broken0")))
            return break_device(), 507053;
        for (int64_t i = 0; i < n - in_corner("tail"); ++i) element(out, i) = element(self, i);
        int64_t padded = n ? (n + 7) / 8 * 8 + 8 : 0;
        if (switched("padding") && out.strides[0] == 1 && !out.offset)
            for (int64_t i = n; i < padded; ++i) element(out, i) = 0;
        if (in_corner("overrun")) element(out, padded) = 0;
        if (in_corner("clobber")) element(self, 0) = 12345;
        if (in_corner("unsteady") && ++runs % 2 == 0) element(out, 0) *= 1.0001f;
        return 0;
    }, size, executor);
}

template <class T> std::ostream& operator<<(std::ostream& to, const std::vector<T>& members) {
    to << "[";
    for (const auto& member : members) to << member << ",";
    return to << "]";
}
}  // namespace

#define COPY(name)                                                                                  \
    extern "C" int name##GetWorkspaceSize(const Tensor* self, Tensor* out, uint64_t* size, Executor** executor) { \
        return copy(self, out, size, executor);                                                     \
    }                                                                                               \
    extern "C" int name(void*, uint64_t, Executor* executor, void*) { return enqueue(executor); }
COPY(aclnnToyCopy)
COPY(aclnnToyClone)
COPY(aclnnToyTorchCopy)

// Refuses every call, with a message that repeats its arguments.
extern "C" int aclnnToyEchoGetWorkspaceSize(List<Tensor*>* tensors, Scalar* scalar, List<Scalar*>* scalars,
                                            List<int64_t>* ints, List<float>* floats, List<bool>* bools, const char* text,
                                            int dtype, bool flag, int64_t i64, int32_t i32, int8_t i8, uint64_t u64,
                                            uint32_t u32, float f32, double f64, uint64_t*, Executor**) {
    std::ostringstream echo;
    for (Tensor* t : tensors->members)
        t ? echo << t->shape << t->strides << t->offset << ":" << t->dtype << ":" << t->format << " " : echo << "null ";
    echo << scalar->value << " " << scalars->members.at(0)->value << " " << ints->members << floats->members << bools->members
         << " " << (text ? text : "null") << " " << dtype << " " << flag << " " << i64 << " " << i32 << " " << int{i8} << " "
         << u64 << " " << u32 << " " << f32 << " " << f64;
    return refuse(161002, echo.str());
}
extern "C" int aclnnToyEcho() { return 0; }
