"""The templates of a toolkit's text files."""

import os
import shlex
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def _c_string(text: str) -> str:
    """Every byte is an octal escape, so no text can end the literal."""
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(text)) + '"'


_TEMPLATES = Environment(
    loader=PackageLoader("aclprobe.sdk"), undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
)
_TEMPLATES.filters |= {"c_string": _c_string, "ascii": ascii, "shell_word": shlex.quote}


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.j2").render(values)
