"""The dtypes that l0op::Cast has a kernel for. Its source is in ops-math, but every repository calls it."""

from aclprobe.source.symbolic.containers import contains
from aclprobe.source.symbolic.platform import DTYPE
from aclprobe.source.symbolic.state.state import PassState
from aclprobe.source.symbolic.terms import Value, all_of, any_of, is_known, is_op, negate


def _dtypes(*names: str) -> tuple[Value, ...]:
    return tuple([DTYPE[name] for name in names])


_FLOATS = _dtypes("FLOAT", "FLOAT16", "BF16")
_FLOATS_8 = _dtypes("HIFLOAT8", "FLOAT8_E5M2", "FLOAT8_E4M3FN")
_FLOATS_4 = _dtypes("FLOAT4_E2M1", "FLOAT4_E1M2")
# The AI CPU casts any of these to any other, on every SoC.
_COMMON = (
    *_FLOATS,
    *_dtypes("DOUBLE", "COMPLEX64", "COMPLEX128", "BOOL"),
    *_dtypes(*[f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]),
)
# What the AI Core adds: (from any of these, to any of these).
_EVERYWHERE = ((_dtypes("UINT1"), _dtypes("FLOAT16")),)
_ON_A5 = (
    *_EVERYWHERE,
    (_FLOATS + _FLOATS_4, _FLOATS_8),
    (_FLOATS + _FLOATS_8, _FLOATS_4),
    (_FLOATS_8 + _FLOATS_4, _FLOATS),
    (_dtypes("FLOAT16", "COMPLEX64"), _dtypes("COMPLEX32")),
    (_dtypes("COMPLEX32"), _dtypes("FLOAT16", "COMPLEX64")),
    (_dtypes("INT32"), _dtypes("INT4")),
)


def has_no_kernel(state: PassState, before: Value, after: Value) -> Value:
    """For different dtypes. What an earlier check rules out is left out, or every API would have this rule."""
    doubtful = [dtype for dtype in (before, after) if not _is_common(state, dtype)]
    if not doubtful:
        return False
    pairs = _ON_A5 if state.chips.ask(lambda soc: soc == "A5") else _EVERYWHERE
    on_cpu = all_of([contains(_COMMON, dtype) for dtype in doubtful])
    on_core = [all_of((contains(sources, before), contains(targets, after))) for sources, targets in pairs]
    return negate(any_of((on_cpu, *on_core)))


def _is_common(state: PassState, dtype: Value, depth: int = 8) -> bool:
    """Where it errs, a refusal is missed."""
    if is_known(dtype):
        return dtype in _COMMON
    if is_op(dtype, "if") or is_op(dtype, "promote"):
        return not depth or all(_is_common(state, part, depth - 1) for part in dtype.args[-2:])
    tests = (check.own for check in state.recorder.checks if is_op(check.own, "not in"))
    lists = (test.args[1] for test in tests if test.args[0] is dtype and isinstance(test.args[1], tuple))
    return is_op(dtype, "opaque") or any(set(listed) <= set(_COMMON) for listed in lists)
