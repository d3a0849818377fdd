"""Copying keys and values into a paged cache, and out of it."""

from functools import partial
from math import prod
from typing import Any

import numpy as np

from aclprobe.acl.call import Tensor
from aclprobe.acl.formats import PRIVATE_FORMATS
from aclprobe.operators import CLOSE, MOVED, Leading, NamedCall, data, op
from aclprobe.operators.families.common.pages import SlotLayout, by_piece, by_token, distinct_slots, nz_lane
from aclprobe.operators.samples import Sample

_COMPRESSIONS = ("Alibi", "Rope", "Omni")


def _pages(call: NamedCall, shape: tuple[int, ...]) -> SlotLayout:
    is_cut = getattr(call, "layout", None) == "PA_NZ" or getattr(call, "mode", None) == "NHSD"
    return by_piece(shape) if is_cut or hasattr(call, "scale") else by_token(shape)


def _compression(call: NamedCall) -> str | None:
    """Alibi keeps a head's last tokens. Rope replaces a run of tokens by their mean, and Omni drops the run."""
    mode: str | None = getattr(call, "mode", None)
    if mode in _COMPRESSIONS:
        return mode
    if len(call.key.shape) == 3:
        return None
    return "Alibi" if call.starts is None else "Rope"


def _compressed(x: Any, slots: Any, runs: Any, starts: Any, lengths: Any, compression: str) -> tuple[Any, Any]:
    """The slots and the rows of what is kept. Each head of each sequence has its own first slot."""
    sequences = x if x.ndim == 4 else np.split(x, np.cumsum(lengths))
    places, rows = [], []
    for number, (slot, run) in enumerate(zip(slots.flat, runs.flat, strict=True)):
        sequence, head = divmod(number, x.shape[-2])
        kept = sequences[sequence][: lengths[sequence], head]
        if compression == "Alibi":
            kept = kept[len(kept) - run :]
        elif (start := starts.flat[number]) >= 0:
            mean = [kept[start : start + run].mean(0, keepdims=True)] if compression == "Rope" and run else []
            kept = np.concatenate([kept[:start], *mean, kept[start + run :]])
        places.append(slot + np.arange(len(kept)))
        rows.append(kept)
    return np.concatenate(places), np.concatenate(rows)


def _stored(x: Any, cache: Any, call: NamedCall, slots: Any, runs: Any = None, **more: Any) -> Any:
    if cache is None or not cache.ndim:
        return None
    if not x.size:
        return cache
    if compression := _compression(call):
        slots, x = _compressed(x, slots, runs, more["starts"], more["lengths"], compression)
    return _pages(call, cache.shape).written(cache, slots, x)


def _is_strided(call: NamedCall) -> bool:
    return getattr(call, "mode", None) == "Nct" and call.layout != "PA_NZ"


def _strided_rows(x: Any, call: NamedCall, at: int) -> Any:
    """The library makes a dense copy of the key (0) or the value (1), and applies the stride and the offset to that."""
    if not x.ndim or not x.size:
        return x
    starts = np.arange(len(x)) * call.strides[at] + call.offsets[at]
    return x.reshape(-1)[starts[:, None] + np.arange(x[0].size)].reshape(x.shape)


def _stays_inside(call: NamedCall, x: Tensor, at: int) -> bool:
    if min(len(call.strides or ()), len(call.offsets or ())) <= at or min(call.strides[at], call.offsets[at]) < 0:
        return False
    return bool((x.shape[0] - 1) * (call.strides[at] - prod(x.shape[1:])) + call.offsets[at] <= 0)


def _scatter(key: Any, keyCache: Any, **more: Any) -> Any:
    if _is_strided(more["call"]):
        key, more["value"] = (_strided_rows(x, more["call"], at) for at, x in enumerate((key, more["value"])))
    pairs = [(more[name], more[f"{name}Cache"]) for name in ("value", "scale") if name in more]
    caches = [_stored(x, cache, **more) for x, cache in ((key, keyCache), *pairs)]
    return caches if pairs else caches[0]


def _even_split(total: int, count: int) -> Any:
    return np.diff(np.arange(count + 1) * total // max(count, 1))


def _lengths(call: NamedCall) -> Any:
    """They follow from the shapes, because the slots, which are made first, must leave room for them."""
    shape, count = call.key.shape, call.lengths.numel
    return _even_split(shape[0], count) if len(shape) == 3 else shape[1] - np.arange(count) % max(shape[1], 1)


def _slots(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    shape = call.keyCache.shape
    room = max(_lengths(call).max(initial=1), 1) if _compression(call) else 1
    return room * distinct_slots(draw, tensor, shape[0] * _pages(call, shape).block_size // room)


def _per_head(draw: data.Draw, tensor: Tensor, call: NamedCall, is_start: bool) -> Any:
    if not _compression(call):
        return np.zeros(tensor.shape)
    lengths = np.repeat(_lengths(call), call.key.shape[-2]).reshape(tensor.shape)
    if is_start:
        return np.floor(draw.fractions(tensor.shape) * (lengths - draw.inputs["runs"].reshape(tensor.shape) + 1))
    return np.ceil(draw.fractions(tensor.shape) * lengths)


def _is_computed(call: NamedCall) -> bool:
    """A mean of integers has no stated rounding."""
    caches = (call.keyCache, getattr(call, "valueCache", None))
    if getattr(call, "layout", None) != "PA_NZ" and any(x and x.format in PRIVATE_FORMATS for x in caches):
        return False
    if _is_strided(call):
        return all(_stays_inside(call, x, at) for at, x in enumerate((call.key, call.value)) if x.shape)
    return _compression(call) != "Rope" or call.key.dtype in ("FLOAT", "FLOAT16", "BF16")


def _cache(sample: Sample, layout: str | None, blocks: tuple[int, int], head: tuple[int, int], dtype: str) -> Tensor:
    (count, size), (heads, width), lane = blocks, head, nz_lane(dtype)
    shapes = {"PA_NZ": (heads * width // lane, size, lane), "NHSD": (heads, size, width)}
    return sample.tensor((count, *shapes.get(layout or "", (size, heads, width))), dtype)


def _scatter_call(sample: Sample, modes: tuple[str, ...], dtypes: tuple[str, ...] = ()) -> dict[str, Any]:
    mode = sample.choice(*(mode for mode in modes if mode != "NHSD" or sample.soc != "A5" or dtypes))
    is_compressed = mode in _COMPRESSIONS
    more_dtypes = ("FLOAT", "FLOAT8_E4M3FN", "INT32") if sample.soc == "A5" and not is_compressed else ()
    dtype = sample.choice(
        *(dtypes or ("FLOAT16", "BF16", *(() if mode in ("Rope", "Omni") else ("INT8",)), *more_dtypes))
    )
    index = sample.choice("INT32", "INT64") if sample.soc == "A5" else "INT32"
    heads, width, size = (8, 128, 128) if sample.is_large else (sample.integer(1, 3), 32, sample.choice(16, 4))
    value_width = width if is_compressed or dtypes else sample.choice(width, 64)
    batch, length = sample.integer(1, 3), sample.size(most=16)
    tokens: tuple[int, ...] = (batch * length,)
    blocks = (-(-tokens[0] * (heads if is_compressed else 1) // size) + sample.integer(1, 2), size)
    call: dict[str, Any] = {"slots": sample.tensor(tokens, index)}
    if is_compressed:
        flat = sample.tensor((batch * heads,), index)
        call = {"slots": flat, "runs": flat, "starts": None if mode == "Alibi" else flat}
        call["lengths"] = sample.tensor((batch,), index)
        if sample.soc == "A5":  # its tiling takes only padded sequences, whatever the page says
            tokens, call["slots"] = (batch, length), sample.tensor((batch, heads), index)
            call["runs"] = flat if mode == "Alibi" else call["slots"]
    for name, each in (("key", width), ("value", value_width)):
        call[name] = sample.tensor((*tokens, heads, each), dtype)
        call[f"{name}Cache"] = _cache(sample, mode, blocks, (1 if is_compressed else heads, each), dtype)
    call["scale"] = sample.tensor((*tokens, heads), "FLOAT")
    call["scaleCache"] = _cache(sample, mode, blocks, (heads, 1), "FLOAT")
    call["layout"], call["mode"] = ("PA_NZ", "None") if mode == "PA_NZ" else ("BNBD" if dtypes else "Norm", mode)
    return {**call, "strides": (heads * width, heads * value_width), "offsets": (0, 0)}


def _slot_rules(compressed: str, block_size: str) -> tuple[list[str], list[str]]:
    """The rules, and what is usual: room for every token."""
    count = "lengths.numel * key.shape[-2]"
    rules = [
        "key.rank in (3, 4)",
        f"{compressed} or slots.shape == key.shape[:1]",
        *(f"not ({compressed}) or {name} is not None" for name in ("runs", "lengths")),
        *(f"not ({compressed}) or {name}.numel == {count}" for name in ("slots", "runs", "starts")),
        "key.rank != 4 or slots.shape == (key.shape[0], key.shape[2])",
        "key.rank != 4 or lengths.shape == key.shape[:1]",
    ]
    longest = "(key.shape[1] if key.rank == 4 else ceil_div(key.shape[0], lengths.numel))"
    return rules, [
        f"keyCache.shape[0] * {block_size} >= slots.numel * ({longest} if {compressed} else 1)",
        f"not ({compressed}) or 1 <= lengths.numel <= key.shape[0]",
        *(f"{compressed} or {name} is None" for name in ("runs", "starts", "lengths")),
    ]


_COMPRESSED = f"key.rank == 4 or mode in {_COMPRESSIONS}"
_BLOCK_SIZE = "keyCache.shape[-2 if layout == 'PA_NZ' or mode == 'NHSD' else 1]"


def _cache_rules(x: str) -> list[str]:
    cache, lane = f"{x}Cache.shape", f"(256 // bits({x}.dtype))"
    heads, width = f"{x}.shape[-2]", f"{x}.shape[-1]"
    nz = f"(({heads} * {width} // {lane}, {_BLOCK_SIZE}, {lane}), ({heads}, {width} // {lane}, {_BLOCK_SIZE}, {lane}))"
    plain = f"({_BLOCK_SIZE}, 1 if {_COMPRESSED} else {heads}, {width})"
    rules = [
        f"{x}Cache is not None",
        f"{cache}[:1] == keyCache.shape[:1]",
        f"layout != 'PA_NZ' or {heads} * {width} % {lane} == 0",
        f"layout != 'PA_NZ' or {cache}[1:] in {nz}",
        f"layout != 'PA_NZ' or prod({cache}[1:]) == {heads} * {width} * {_BLOCK_SIZE}",
        f"layout == 'PA_NZ' or mode != 'NHSD' or {cache}[1:] == ({heads}, {_BLOCK_SIZE}, {width})",
        f"layout == 'PA_NZ' or mode == 'NHSD' or {cache}[1:] == {plain}",
    ]
    return rules if x == "key" else [f"value.rank == 0 or {rule}" for rule in rules]


_DATA: dict[str, data.Maker] = {
    "slots": _slots,
    "runs": partial(_per_head, is_start=False),
    "starts": partial(_per_head, is_start=True),
    "lengths": lambda _, __, call: _lengths(call),
}
_scattering = partial(
    op,
    by_name=True,
    data=_DATA,
    computes=_is_computed,
    styles=data.SMALL,
    tolerance=lambda call: CLOSE if _compression(call) == "Rope" else MOVED,
)
_RULES, _USUAL = _slot_rules(_COMPRESSED, _BLOCK_SIZE)
_scattering(
    "ScatterPaKvCache",
    "key !keyCache? slots value !valueCache? runs? starts? lengths? layout?:str mode?:str strides?:ints offsets?:ints",
    _scatter,
    rules=[
        *_RULES,
        *_cache_rules("key"),
        *_cache_rules("value"),
        "value.rank == 0 or value.shape[:-1] == key.shape[:-1]",
        "value.rank != 0 or valueCache.rank == 0",
        "mode is None or mode not in ('Rope', 'Omni') or starts is not None",
        f"layout != 'PA_NZ' or not ({_COMPRESSED})",
    ],
    usual=[*_USUAL, "value.rank != 0 or layout != 'PA_NZ' and (mode is None or mode in ('None', 'Nct'))"],
    samples=partial(_scatter_call, modes=("None", "PA_NZ", "NHSD", "Nct", *_COMPRESSIONS)),
    blocked=True,  # frameworks describe a cache in NZ pieces as FRACTAL_NZ
)
_RULES, _USUAL = _slot_rules("key.rank == 4", "keyCache.shape[1]")
_scattering(
    "ScatterPaCache",
    "key !keyCache slots runs? starts? lengths? reserved?:str",
    _scatter,
    rules=[*_RULES, "keyCache.shape[2:] == (1 if key.rank == 4 else key.shape[1], key.shape[-1])"],
    usual=_USUAL,
    samples=partial(_scatter_call, modes=("None", "Alibi", "Rope")),
)
op(
    "ScatterPaKvCacheWithKScale",
    "key value !keyCache !valueCache slots scale !scaleCache layout?:str",
    _scatter,
    by_name=True,
    rules=[
        "key.rank == 3",
        "keyCache.rank == 4",
        "value.shape[:-1] == key.shape[:2]",
        "scale.shape == key.shape[:2]",
        "slots.shape == key.shape[:1]",
        "keyCache.shape[1] == key.shape[1]",
        "keyCache.shape[3] == key.shape[2]",
        "valueCache.shape == keyCache.shape[:3] + value.shape[2:]",
        "scaleCache.shape == keyCache.shape[:3] + (1,)",
    ],
    usual=["keyCache.shape[0] * keyCache.shape[2] >= key.shape[0]", "value.shape == key.shape"],
    data={"slots": _slots},
    samples=partial(_scatter_call, modes=("NHSD",), dtypes=("FLOAT8_E4M3FN", "FLOAT8_E5M2")),
    tolerance=MOVED,
)


def _gather(keyCache: Any, valueCache: Any, table: Any, lengths: Any, *more: Any, call: NamedCall) -> list[Leading]:
    lengths, size = np.diff(lengths) if call.areSums else lengths, _pages(call, keyCache.shape).block_size
    sequences, skipped = np.repeat(np.arange(len(lengths)), lengths), more[2]
    tokens = np.arange(len(sequences)) - (np.cumsum(lengths) - lengths)[sequences]
    columns = tokens // size + (0 if skipped is None else skipped[sequences] // size)
    slots = table[sequences, columns].astype(np.int64) * size + tokens % size
    return [Leading(_pages(call, cache.shape).read(cache, slots)) for cache in (keyCache, valueCache)]


def _gathered_lengths(_: data.Draw, __: Tensor, call: NamedCall) -> Any:
    lengths = _even_split(call.key.shape[0], call.table.shape[0])
    return np.append(0, np.cumsum(lengths)) if call.areSums else lengths


def _skipped(draw: data.Draw, tensor: Tensor, call: NamedCall) -> Any:
    size, (batch, columns) = _pages(call, call.keyCache.shape).block_size, call.table.shape
    spare = columns - np.maximum(-(-_even_split(call.key.shape[0], batch) // size), 1)
    return np.floor(draw.fractions(tensor.shape) * (spare + 1)) * size


def _gather_call(sample: Sample) -> dict[str, Any]:
    layout, dtype = sample.choice("Norm", "PA_NZ"), sample.choice("FLOAT16", "BF16", "INT8")
    heads, width, size = (1, 512, 128) if sample.is_large else (sample.integer(1, 2), 32, sample.choice(4, 16))
    batch, columns, are_sums = sample.integer(1, 4), sample.integer(1, 4), sample.chance()
    tokens, blocks = sample.integer(batch, batch * columns * size), (sample.integer(2, 6), size)
    index = sample.choice("INT32", "INT64") if sample.soc == "A5" else "INT32"
    call: dict[str, Any] = {"layout": layout, "areSums": are_sums, "table": sample.tensor((batch, columns), index)}
    for name, each in (("key", width), ("value", sample.choice(width, 64))):
        shape = _cache(sample, layout, blocks, (heads, each), dtype).shape
        call[f"{name}Cache"] = Tensor(shape, dtype, "ND" if layout == "Norm" else "FRACTAL_NZ")
        call[name] = sample.tensor((tokens, heads, each) if layout == "Norm" else (tokens, heads * each), dtype)
    call["skipped"] = sample.tensor((batch,), index) if sample.chance() else None
    return {**call, "lengths": sample.tensor((batch + are_sums,), index)}


_SLOT_AXIS = "[1 if layout == 'Norm' else 2]"
op(
    "GatherPaKvCache",
    "keyCache valueCache table lengths !key !value skipped? layout:str areSums:bool",
    _gather,
    rules=[
        "keyCache.rank == 4",
        "valueCache.rank == 4",
        "table.rank == 2",
        "lengths.shape == (table.shape[0] + (1 if areSums else 0),)",
        "skipped.shape == table.shape[:1]",
        "valueCache.shape[0] == keyCache.shape[0]",
        f"valueCache.shape{_SLOT_AXIS} == keyCache.shape{_SLOT_AXIS}",
        "value.shape[0] == key.shape[0]",
        *(
            rule
            for x in ("key", "value")
            for rule in (
                f"layout != 'Norm' or {x}.shape[1:] == {x}Cache.shape[2:]",
                f"layout != 'PA_NZ' or {x}.shape[1:] == ({x}Cache.shape[1] * {x}Cache.shape[3],)",
                f"layout != 'PA_NZ' or {x}Cache.shape[3] * bits({x}Cache.dtype) == 256",
            )
        ),
    ],
    usual=[f"key.shape[0] <= table.numel * keyCache.shape{_SLOT_AXIS}", "keyCache.numel > 0", "valueCache.numel > 0"],
    data={"table": data.indices("keyCache.shape[0]"), "lengths": _gathered_lengths, "skipped": _skipped},
    samples=_gather_call,
    tolerance=MOVED,
)
