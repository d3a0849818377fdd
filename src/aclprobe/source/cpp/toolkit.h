// What the toolkit's checking macros do, in the terms that the audit follows. This is never compiled.
// A project's own definition of one of these names replaces it. aclprobe_refusal() marks a failing branch.

#define likely(x) (x)
#define unlikely(x) (x)
#define ACLNN_API
#define PRId32 "d"
#define PRIu32 "u"
#define PRId64 "ld"
#define PRIu64 "lu"
#define PRIx64 "lx"
#define __attribute__(x)
#define L2_DFX_PHASE_1(...)
#define L2_DFX_PHASE_2(...)
#define L0_DFX(...)
#define OP_TYPE_REGISTER(...)
#define OP_CHECK_COMM_INPUT(...)
#define BEGIN_TILING_DATA_DEF(name) struct name {
#define TILING_DATA_FIELD_DEF(type, name) type name
#define TILING_DATA_FIELD_DEF_ARR(type, size, name) type name[size]
#define TILING_DATA_FIELD_DEF_STRUCT(type, name) type name
#define END_TILING_DATA_DEF };
#define REGISTER_TILING_DATA_CLASS(...)
#define IMPL_OP_OPTILING(op) auto aclprobe_tiling = aclprobe_register()
#define IMPL_OP_INFERSHAPE(op) auto aclprobe_shapes = aclprobe_register()
#define REGISTER_TILING_TEMPLATE(...)
#define REGISTER_OPS_TILING_TEMPLATE(...)
#define REGISTER_TILING_TEMPLATE_WITH_ARCH(...)
#define REGISTER_TILING_TEMPLATE_WITH_SOCVERSION(...)
#define REGISTER_TILING_TEMPLATE_FIA(...)
#define OP_ADD(...)

#define CHECK_RET(holds, status) if (!(holds)) { aclprobe_refusal(); return status; }
#define CHECK_COND(holds, status, ...) if (!(holds)) { OP_LOGE(status, __VA_ARGS__); return status; }
#define CHECK_RET_CODE(call, ...) { auto aclprobe_status = call; CHECK_RET(aclprobe_status == 0, aclprobe_status) }
#define OP_CHECK(holds, log, action) if (!(holds)) { log; action; }
#define OP_CHECK_NO_RETURN(holds, log) if (!(holds)) { log; }
#define OP_CHECK_IF(fails, log, action) if (fails) { log; action; }
#define OP_TILING_CHECK(fails, log, action) if (fails) { log; action; }
#define OPS_ERR_IF(fails, log, action) if (fails) { log; action; }
#define OPS_CHECK(fails, log, action) if (fails) { log; action; }
#define OP_LOGE_IF(fails, status, ...) if (fails) { OP_LOGE(__VA_ARGS__); return status; }
#define OP_CHECK_NULL_WITH_CONTEXT(context, p) CHECK_RET((p) != nullptr, GRAPH_FAILED)
#define OPS_CHECK_NULL_WITH_CONTEXT(context, p) CHECK_RET((p) != nullptr, GRAPH_FAILED)
#define OP_CHECK_ADD_TO_LAUNCHER_LIST_AICORE(fails, action, ...) if (fails) { aclprobe_refusal(); action; }
#define OP_CHECK_INFERSHAPE(fails, action, ...) if (fails) { aclprobe_refusal(); action; }

#define REFUSE_WHEN(fails, action) if (fails) { OP_LOGE(0, ""); action; }
#define OP_CHECK_NULL(p, action) REFUSE_WHEN((p) == nullptr, action)
#define OP_CHECK_DTYPE_NOT_SUPPORT(t, list, action) REFUSE_WHEN(!CheckType(t->GetDataType(), list), action)
#define OP_CHECK_DTYPE_NOT_MATCH(t, dtype, action) REFUSE_WHEN(t->GetDataType() != dtype, action)
#define OP_CHECK_DTYPE_NOT_SAME(a, b, action) REFUSE_WHEN(a->GetDataType() != b->GetDataType(), action)
#define OP_CHECK_RESULT_DTYPE_CAST_FAILED(from, to, action) REFUSE_WHEN(!CanCast(from, to), action)
#define OP_CHECK_BROADCAST(a, b, action) OP_CHECK_BROADCAST_WITH_SHAPE(a, b->GetViewShape(), action)
#define OP_CHECK_BROADCAST_WITH_SHAPE(t, shape, action) REFUSE_WHEN(!CheckBroadcastShape(t->GetViewShape(), shape), action)
#define OP_CHECK_BROADCAST_AND_INFER_SHAPE(a, b, result, action) \
    REFUSE_WHEN(!BroadcastInferShape(a->GetViewShape(), b->GetViewShape(), result), action)
#define OP_CHECK_SHAPE_NOT_EQUAL(a, b, action) REFUSE_WHEN(a->GetViewShape() != b->GetViewShape(), action)
#define OP_CHECK_SHAPE_AND_SCALAR_EQUAL(a, b, action) \
    REFUSE_WHEN(a->GetViewShape() != b->GetViewShape() && (a->Size() != 1 || b->Size() != 1), action)
#define OP_CHECK_SHAPE_NOT_EQUAL_WITH_EXPECTED_SIZE(t, shape, action) REFUSE_WHEN(t->GetViewShape() != shape, action)
#define OP_CHECK_WRONG_DIMENSION(t, rank, action) REFUSE_WHEN(t->GetViewShape().GetDimNum() != rank, action)
#define OP_CHECK_MAX_DIM(t, rank, action) REFUSE_WHEN(t->GetViewShape().GetDimNum() > (rank), action)
#define OP_CHECK_MIN_DIM(t, rank, action) REFUSE_WHEN(t->GetViewShape().GetDimNum() < (rank), action)
#define OP_CHECK_TENSORLIST_SIZE_EQUAL(a, b, action) REFUSE_WHEN((a)->Size() != (b)->Size(), action)

static bool CheckReduceOutShape(const aclTensor* inferred, const aclTensor* out)
{
    OP_CHECK_SHAPE_AND_SCALAR_EQUAL(inferred, out, return false);
    return true;
}

static bool CheckDims(const aclTensor* tensor)
{
    for (int64_t size : tensor->GetViewShape()) {
        REFUSE_WHEN(size > INT32_MAX, return false)
    }
    return true;
}

static bool CheckNCDimValid(const aclTensor* in, const aclTensor* out)
{
    REFUSE_WHEN(in->GetStorageFormat() != FORMAT_NCHW && in->GetStorageFormat() != FORMAT_NHWC, return false)
    int channel = in->GetStorageFormat() == FORMAT_NCHW ? 1 : 3;
    REFUSE_WHEN(in->GetViewShape()[0] != out->GetViewShape()[0], return false)
    REFUSE_WHEN(in->GetViewShape()[channel] != out->GetViewShape()[channel], return false)
    return true;
}

// The shared functions of shape inference.
graphStatus InferShape4Elewise(InferShapeContext* context)
{
    *context->GetOutputShape(0) = *context->GetInputShape(0);
    return 0;
}

graphStatus InferShape4Broadcast(InferShapeContext* context, size_t count = 2)
{
    Shape shape = *context->GetInputShape(0);
    for (size_t i = 1; i < count; i++) {
        CHECK_RET(BroadcastInferShape(shape, *context->GetInputShape(i), shape), GRAPH_FAILED)
    }
    *context->GetOutputShape(0) = shape;
    return 0;
}

graphStatus InferShape4Reduce(InferShapeContext* context)
{
    auto axes = context->GetInputTensor(1);
    if (*context->GetAttrs()->GetBool(0)) {
        return ReduceDimsWithKeepDims(context->GetInputShape(0), axes->GetData(), axes->Size(), context->GetOutputShape(0));
    }
    return ReduceDimsWithoutKeepDims(context->GetInputShape(0), axes->GetData(), axes->Size(), context->GetOutputShape(0));
}

// The steps of a registered tiling class. GRAPH_PARAM_INVALID leaves the call to the next class.
#define TILING_STEP(step) { auto aclprobe_status = tiler.step(); if (aclprobe_status != 0) { return aclprobe_status; } }

graphStatus aclprobe_tile(Tiler& tiler)
{
    TILING_STEP(GetShapeAttrsInfo)
    TILING_STEP(GetPlatformInfo)
    CHECK_RET(tiler.IsCapable(), GRAPH_PARAM_INVALID)
    TILING_STEP(DoOpTiling)
    TILING_STEP(PostTiling)
    return 0;
}
