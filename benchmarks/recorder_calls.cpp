// Usage: recorder_calls ROUNDS DISTINCT. Prints the CPU seconds of one aclnnAdd as torch_npu makes it: three tensors and
// a scalar are created, both phases run, and the four are destroyed. With -DLIBRARY it is a library that does nothing.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#ifdef LIBRARY
#define MAKES { return std::malloc(64); }
#define FREES(handle, status) { return std::free(handle), status; }
#define PLANS { return *executor = std::malloc(64), 0; }
#else
#define MAKES ;
#define FREES(handle, status) ;
#define PLANS ;
#endif

extern "C" {
void* aclCreateTensor(const int64_t*, uint64_t, int, const int64_t*, int64_t, int, const int64_t*, uint64_t, void*) MAKES
void* aclCreateScalar(void*, int) MAKES
int aclDestroyTensor(void* tensor) FREES(tensor, 0)
int aclDestroyScalar(void* scalar) FREES(scalar, 0)
int aclnnAddGetWorkspaceSize(void*, void*, void*, void*, uint64_t*, void** executor) PLANS
int aclnnAdd(void*, uint64_t, void* executor, void*) FREES(executor, 0)
}

#ifndef LIBRARY
int main(int, char** argv) {
    int64_t rounds = std::atoll(argv[1]), distinct = std::atoll(argv[2]);
    std::clock_t start = std::clock();
    for (int64_t round = 0; round < rounds; ++round) {
        int64_t shape[] = {1 + round % distinct, 3, 8, 8}, strides[] = {192, 64, 8, 1}, storage = shape[0] * 192;
        float one = 1;
        void *tensors[3], *alpha = aclCreateScalar(&one, 0), *executor;
        for (void*& tensor : tensors) tensor = aclCreateTensor(shape, 4, 0, strides, 0, 2, &storage, 1, nullptr);
        uint64_t size;
        aclnnAddGetWorkspaceSize(tensors[0], tensors[1], alpha, tensors[2], &size, &executor);
        aclnnAdd(nullptr, 0, executor, nullptr);
        for (void* tensor : tensors) aclDestroyTensor(tensor);
        aclDestroyScalar(alpha);
    }
    std::printf("%g\n", double(std::clock() - start) / CLOCKS_PER_SEC / rounds);
}
#endif
