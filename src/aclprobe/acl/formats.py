"""The members of aclFormat."""

PLAIN_FORMATS = {"ND": 2, "NCHW": 0, "NHWC": 1, "HWCN": 16, "NDHWC": 27, "NCDHW": 30, "NC": 35, "NCL": 47}
PRIVATE_FORMATS = {
    "FRACTAL_NZ": 29,
    "NC1HWC0": 3,
    "FRACTAL_Z": 4,
    "NC1HWC0_C04": 12,
    "NDC1HWC0": 32,
    "FRACTAL_Z_3D": 33,
    "FRACTAL_NZ_C0_16": 50,
    "FRACTAL_NZ_C0_32": 51,
    "FRACTAL_NZ_C0_2": 52,
    "FRACTAL_NZ_C0_4": 53,
    "FRACTAL_NZ_C0_8": 54,
}
FORMATS = PLAIN_FORMATS | PRIVATE_FORMATS | {"UNDEFINED": -1}
FORMAT_BY_CODE = {code: name for name, code in FORMATS.items()}
FORMAT_SPELLINGS = {name: name for name in FORMATS} | {"NZ": "FRACTAL_NZ"}
IMPLIED_RANK = {"NC": 2, "NCL": 3, "NCHW": 4, "NHWC": 4, "HWCN": 4, "NDHWC": 5, "NCDHW": 5}
CHANNELS_FIRST = {"NHWC": (0, 3, 1, 2), "HWCN": (3, 2, 0, 1), "NDHWC": (0, 4, 1, 2, 3)}  # the axes as NCHW or NCDHW
_ORIGINS = {
    "FRACTAL_NZ": ("ND", "NCL", "NCHW", "NCDHW"),
    "NC1HWC0": ("NCHW", "NHWC"),
    "FRACTAL_Z": ("NCHW", "HWCN"),
    "NDC1HWC0": ("NCDHW", "NDHWC"),
    "FRACTAL_Z_3D": ("NCDHW",),
}


def format_pairs(soc: str) -> list[tuple[str, str]]:
    """The plain and the blocked formats between which a chip converts."""
    if soc == "A5":
        return [(plain, name) for plain in ("ND", "NCL") for name in PRIVATE_FORMATS if name.startswith("FRACTAL_NZ")]
    return [(plain, blocked) for blocked, origins in _ORIGINS.items() for plain in origins]


def format_named(spelling: str) -> str | None:
    return FORMAT_SPELLINGS.get(spelling.strip().upper().removeprefix("ACL_").removeprefix("FORMAT_"))


def format_enumerator(name: str) -> str:
    """The C name. One member of the enum lacks the usual prefix."""
    return f"ACL_{name}" if name == "FRACTAL_Z_3D" else f"ACL_FORMAT_{name}"
