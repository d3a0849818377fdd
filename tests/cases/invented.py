"""Contracts of invented operators, one for each family of rule forms."""

from aclprobe.acl.kinds import POINTER_KINDS
from aclprobe.contract.model import ALWAYS, Contract, Param, Rule


def contract(api, signature, *rules):
    """A parameter is `name:kind`, with `?` if optional, `~` if it may be a view, and `>` if it is an output."""
    params = []
    for word in signature.split():
        name, kind = word.strip("?~>").split(":")
        direction = "out" if ">" in word else "in"
        params.append(Param(name, kind, direction, optional="?" in word, strided="~" in word, empty="~" in word))
    nulls = [Rule(f"{p.name} is not None", 161001) for p in params if p.kind in POINTER_KINDS and not p.optional]
    stated = [rule if isinstance(rule, Rule) else Rule(rule, 161002) for rule in rules]
    return Contract(api, tuple(params), rules=(*nulls, *stated))


FOLD = contract(
    "aclnnFold",
    "x:tensor~ axes:int_array keep:bool out:tensor~>",
    "x.dtype in (FLOAT, FLOAT16, BF16, INT32)",
    "out.dtype == x.dtype",
    "x.rank <= 8",
    "all(is_axis(a, x.rank) for a in axes)",
    "distinct(wrap(a, x.rank) for a in axes)",
    "out.shape == reduced(x.shape, axes, keep)",
    Rule("x.format == ND", 161002, unspecified_if="not private(x)"),
)
BLEND = contract(
    "aclnnBlend",
    "a:tensor~ b:tensor~ weight:scalar out:tensor>",
    "a.dtype in (FLOAT, FLOAT16, INT32, UINT8, UINT16)",
    "b.dtype in (FLOAT, FLOAT16, INT32, UINT8, UINT16)",
    "weight.dtype in (FLOAT, FLOAT16, BF16, INT8, BOOL)",
    "out.dtype in (FLOAT, INT32)",
    "promotable(a, b)",
    "can_cast(promote(a, b), out)",
    "broadcastable(a.shape, b.shape)",
    "out.shape == broadcast(a.shape, b.shape)",
    "0 <= weight.value <= 1",
)
PROJECT = contract(
    "aclnnProject",
    "a:tensor b:tensor bias:tensor? mode:string gain:float out:tensor>",
    "(a.dtype, b.dtype, out.dtype) in ((UINT1, UINT1, FLOAT16), (INT8, INT8, INT32), (BF16, INT8, BF16))",
    "a.rank == 2",
    "b.rank == 2",
    "b.shape[0] == a.shape[1]",
    "b.shape[0] % 32 == 0",
    "2 <= b.shape[1] <= 2048",
    "out.shape == (a.shape[0], b.shape[1])",
    "bias.shape == (b.shape[1],)",
    "mode in ('fast', 'exact')",
    "not mode == 'exact' or bias is not None",
    "gain > 0.1",
)
GATHER_BACK = contract(
    "aclnnGatherBack",
    "g:tensor k:int64 out:tensor>",
    "g.rank == 2",
    "out.rank == 2",
    "k <= 512",
    "g.shape[0] == out.shape[0] * k",
    "g.shape[1] == out.shape[1]",
    Rule("k >= 1", unspecified_if=ALWAYS, origin="definition"),
)
STAMP = contract(
    "aclnnStamp",
    "x:tensor times:int_array out:tensor>",
    "x.rank <= len(times) <= 8",
    "all(n >= 0 for n in times)",
    "out.shape == tiled(x.shape, times)",
    Rule("count(n != 1 for n in times) <= (4 if times[0] != 1 else 3)", 161002, unspecified_if="out.numel == 0"),
)
EACH = contract(
    "aclnnEach",
    "xs:tensor_list~ gains:scalar_list out:tensor_list>",
    "all(t.dtype in (FLOAT, BF16) for t in xs)",
    "same(t.dtype for t in xs)",
    "all(s.dtype == DOUBLE for s in gains)",
    "len(gains) == len(xs)",
    "len(out) == len(xs)",
    "all(a.shape == b.shape for a, b in zip(out, xs))",
)
SLIDE = contract(
    "aclnnSlide",
    "x:tensor window:int_array step:int_array margin:int_array out:tensor>",
    "x.format in (NCHW, ND)",
    "3 <= x.rank <= 4",
    "len(window) in (1, 2)",
    "len(step) == 2",
    "len(margin) == 2",
    "all(v > 0 for v in window)",
    "all(v > 0 for v in step)",
    "all(v >= 0 for v in margin)",
    "out.shape == resized(x, slid(spatial(x, 2), window, step, margin, (1,)))",
)
RAMP = contract(
    "aclnnRamp",
    "first:scalar last:scalar gap:scalar out:tensor>",
    "all(s.dtype in (FLOAT16, INT8, DOUBLE) for s in (first, last, gap))",
    "(last.value - first.value) * gap.value > 0",
    "out.rank == 1",
    "out.numel == floor((last.value - first.value) / gap.value) + 1",
)
CONTRACTS = (FOLD, BLEND, PROJECT, GATHER_BACK, STAMP, EACH, SLIDE, RAMP)
TANGLED = contract(
    "aclnnTangled", "x:tensor y:tensor", "x.rank == 2", "y.rank == 2", "y.shape == x.shape", "x.numel >= 0"
)
IMPOSSIBLE = contract("aclnnImpossible", "x:tensor", "x.rank == 2", "x.rank == 3")
