"""MhcPost: the streams are mixed, and each gets its share of the layer's output."""

from typing import Any

from aclprobe.operators import SUM, Sample, data, op
from aclprobe.operators.families.hyper_connections._streams import GATES, ROW, SQUARE, by_token, row_of, streams_of


def _post(x: Any, mixing: Any, layer: Any, gates: Any) -> Any:
    return (x if mixing is None else mixing.swapaxes(-1, -2) @ x) + gates[..., None] * layer[..., None, :]


def _post_gradients(grad: Any, x: Any, mixing: Any, layer: Any, gates: Any) -> tuple[Any, ...]:
    of_x = grad if mixing is None else mixing @ grad
    return of_x, x @ grad.swapaxes(-1, -2), gates[..., None, :] @ grad, grad @ layer[..., None]


def _call(sample: Sample) -> dict[str, Any]:
    is_a5 = sample.soc == "A5"
    streams = sample.choice(4, 6, 8) if is_a5 else 4
    x, square = streams_of(sample, streams, 16 if is_a5 else 128), (streams, streams)
    call = by_token(sample, x, mixing=square, mixingGrad=square, gates=(streams,), gatesGrad=(streams,))
    call |= dict.fromkeys(("x", "grad", "out"), x) | dict.fromkeys(("layer", "layerGrad"), row_of(sample, x))
    return call | ({"mixing": None} if is_a5 and sample.chance(0.3) else {})


_RULES = ["x.rank in (3, 4)", f"mixing.shape == {SQUARE}", f"layer.shape == {ROW}", f"gates.shape == {GATES}"]

op(
    "MhcPost",
    "x mixing? layer gates >out",
    _post,
    shapes="x.shape",
    rules=_RULES,
    styles=data.SMALL,
    tolerance=SUM,
    samples=_call,
)
op(
    "MhcPostBackward",
    "grad x mixing? layer gates >out >mixingGrad >layerGrad >gatesGrad",
    _post_gradients,
    shapes={"out": "x.shape", "mixingGrad": SQUARE, "layerGrad": ROW, "gatesGrad": GATES},
    rules=[*_RULES, "grad.shape == x.shape"],
    styles=data.SMALL,
    tolerance=SUM,
    samples=_call,
)
