"""Models of what a tiling asks about its chip by name. The values are those of the runtime's platform files."""

from aclprobe.source.symbolic.models.call import LibraryCall, LibraryModel
from aclprobe.source.symbolic.terms import Value

_MOVED_TO_BIAS_TABLE = "u8,s8,f16,u16,s16,f32,s32,u32"
_MULTIPLIED = "u8,s8,f162f16,f162f32,f16u2,u8s8,u32u8u8,s32s8s8,s32u8s8,f16f16f16,f32f16f16,f16f16u2"
_MULTIPLIED_ON_310B = "s8,f162f32,s4,bf162f32,f322f32,h322f32,s32s8s8,f16f16f16,f32f16f16,s32u8u2,f16f16u2,s32s4s4"
# The dtypes of an instruction, on the SoCs that have it. Code only searches these texts, so their order is free.
_INSTRUCTIONS = {
    "Intrinsic_fix_pipe_l0c2out": dict.fromkeys(("A2", "A3", "A5", "310B"), "f32,s32,f16"),
    "Intrinsic_data_move_l12bt": {
        **dict.fromkeys(("A2", "A3", "310B"), _MOVED_TO_BIAS_TABLE),
        "A5": f"{_MOVED_TO_BIAS_TABLE},bf16",
    },
    "Intrinsic_mmad": {
        **dict.fromkeys(("A2", "A3"), f"{_MULTIPLIED},h322f32,f32f32f32,f322f32"),
        "910": _MULTIPLIED,
        "310P": f"{_MULTIPLIED},s32u8u8,s32u8u2,s32s4s4,b8u2,s4",
        "310B": _MULTIPLIED_ON_310B,
        "A5": f"{_MULTIPLIED_ON_310B},e4m3e4m3,e4m3e5m2,e5m2e4m3,e5m2e5m2",
    },
}


def _setting(call: LibraryCall) -> Value:
    """(section, key, result). The result stays as it is on a chip that lacks the key."""
    if len(call.values) != 4 or call.values[1] != "AICoreintrinsicDtypeMap" or call.values[2] not in _INSTRUCTIONS:
        return NotImplemented
    text = call.state.chips.ask(_INSTRUCTIONS[call.values[2]].get)
    if text is not None:
        call.write(3, text)
    return text is not None


METHODS: dict[str, LibraryModel] = dict.fromkeys(("GetPlatformRes", "GetPlatformResWithLock"), _setting)
