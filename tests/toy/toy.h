// A toy toolkit for tests. The words in $TOY switch its misbehaviours on; aclFinalize appends its counts to $TOY_LEDGER.
#pragma once
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

struct Tensor {
    std::vector<int64_t> shape, strides;
    int64_t offset;
    int dtype, format;
    uintptr_t data;
};
struct Scalar { double value; int dtype; };
template <class T> struct List { std::vector<T> members; };
struct Executor { std::function<int()> kernel; };

bool switched(const std::string& word);
int refuse(int status, const std::string& why);
int accept(uint64_t workspace, std::function<int()> kernel, uint64_t* size, Executor** executor);
int enqueue(Executor* executor);
float& element(const Tensor& tensor, int64_t index);
void break_device();
