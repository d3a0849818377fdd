#pragma once
#include "aclnn/aclnn_base.h"

#ifdef __cplusplus
extern "C" {
#endif

aclnnStatus aclnnClippedScaleGetWorkspaceSize(const aclTensor* x, const aclTensor* scale, double limit, aclTensor* out,
                                              uint64_t* workspaceSize, aclOpExecutor** executor);
aclnnStatus aclnnClippedScale(void* workspace, uint64_t workspaceSize, aclOpExecutor* executor, aclrtStream stream);

#ifdef __cplusplus
}
#endif
