"""The server process: it answers the calls of one program, and ends when that does."""

import gc
import os
import select
import struct
import threading
from collections.abc import Callable
from typing import Any, NoReturn

import msgspec

from aclprobe.errors import TargetError
from aclprobe.messages import Message
from aclprobe.sdk.abi import threads
from aclprobe.sdk.abi.channel import LIFELINE_FD, PROTOCOL, RECORD, SOCKET_FD, WORD, Request, client, end_with_client
from aclprobe.sdk.abi.functions import Functions
from aclprobe.sdk.settings import Settings

_WORD_BITS = (1 << 64) - 1
_REAL_TYPES = ("float", "double")


def start(settings: bytes, protocol: int) -> NoReturn:
    """Toolkits of every version call this. Those of 0.2.0 give an address in place of `protocol`."""
    if protocol != PROTOCOL:
        raise TargetError(Message("sdk_library.other_version"))
    _drop_inherited_files()
    client.open()
    threading.Thread(target=_watch_client, daemon=True).start()
    functions = Functions(msgspec.json.decode(settings, type=Settings))
    gc.freeze()
    _serve(functions)


def _drop_inherited_files() -> None:
    """A pipe that the program closes must not stay open here."""
    with open(os.devnull) as nothing:
        os.dup2(nothing.fileno(), 0)
    os.closerange(LIFELINE_FD + 1, os.sysconf("SC_OPEN_MAX"))


def _watch_client() -> None:
    """The main thread may be in a long kernel when the client ends, and a sandbox may not let the lifeline kill."""
    hang_up = select.poll()
    hang_up.register(SOCKET_FD, select.POLLRDHUP)
    hang_up.poll()
    end_with_client()


def _serve(functions: Functions) -> NoReturn:
    known: dict[bytes, tuple[Callable[..., Any], struct.Struct]] = {}
    # These are looked up once, since the loop runs for every record.
    created, destroyed = functions.meta.created, functions.meta.destroyed
    next_record, header_size = RECORD.unpack_from, RECORD.size
    call, create, destroy, launch = map(int, (Request.CALL, Request.CREATE, Request.DESTROY, Request.LAUNCH))
    while True:
        message, end = client.receive(), WORD.size
        while True:
            kind, size, first, second = next_record(message, end)
            start = end + header_size
            end = start + size
            if kind == create:
                created(first, second, message[start:end])
            elif kind == destroy:
                destroyed(first)
            elif kind == call:
                break
            elif kind == launch:
                functions.executors.launch_approved()
            else:
                threads.forget(first)
        threads.switch_to(first)
        text = message[start : start + second]
        if text not in known:
            known[text] = _bind(functions, *text.decode().split(" ", 1))
        function, arguments = known[text]
        result = function(*arguments.unpack_from(message, start + second))
        client.finish(result & _WORD_BITS)


def _bind(functions: Functions, name: str, signature: str) -> tuple[Callable[..., Any], struct.Struct]:
    """The function, which returns an integer, and the layout of its arguments."""
    result, _, params = signature.removesuffix(")").partition("(*)(")
    layout = struct.Struct("=" + "".join(_word_code(c_type) for c_type in params.split(", ") if c_type != "void"))
    function = functions.function(name, signature)
    if result in _REAL_TYPES:
        return lambda *arguments: WORD.unpack(struct.pack("=d", function(*arguments)))[0], layout
    return function, layout


def _word_code(c_type: str) -> str:
    if c_type in _REAL_TYPES:
        return "d"
    if c_type == "_Bool":
        return "?7x"
    return "Q" if c_type.startswith(("u", "size_t")) else "q"
