"""The server's end of the channel to its client, the calling program. templates/core.c.j2 is the other end.

The two sides take turns on a socket. A message is its size and then records. The client's message ends with a call,
and the server's with the result. Before that the server may send messages of other records, each of which the client
carries out and answers with one number. Bulk data passes through shared memory.
"""

import mmap
import os
import struct
from enum import IntEnum
from typing import NoReturn

PROTOCOL = 2  # raise it with any change that the libraries of an earlier toolkit would not understand
SOCKET_FD, SHARED_FD, LIFELINE_FD = 3, 4, 5
MESSAGE_BYTES = 1 << 16
SHARED_BYTES = 1 << 20  # small enough to stay in the processor's cache between its two copies
RECORD = struct.Struct("=IIQQ")  # its kind, the size of the data that follows it, and two numbers
WORD = struct.Struct("=Q")


class Request(IntEnum):
    """The client's records."""

    CALL = 1  # thread, length of the text; the function's name and signature, and a word for each argument
    CREATE = 2  # handle, a tensor's address or a scalar's dtype; its description
    DESTROY = 3  # handle
    END_THREAD = 4  # thread
    LAUNCH = 5  # none; the phase 2 that was approved


class Action(IntEnum):
    """The server's records."""

    RETURN = 1  # result
    WRITE = 2  # address; the bytes
    FILL = 3  # address, count; the byte
    FREE = 4  # address
    FORGET = 5  # a handle that is no longer live
    TO_SHARED = 6  # address, count
    FROM_SHARED = 7  # address, count
    MEASURE = 8  # address; the answer is the string's length
    ALLOCATE = 9  # alignment, size; the answer is the address, or 0
    COPY = 10  # target, count; the source's address
    APPROVE = 11  # executor, stream; the bounds of a workspace and its least size, and the API's name with its null


class Channel:
    shared: memoryview

    def __init__(self) -> None:
        self.pid = 0
        self.forks = 0  # how many lie between the client and the process that loaded the libraries
        self._actions = b""

    def open(self) -> None:
        self.shared = memoryview(mmap.mmap(SHARED_FD, SHARED_BYTES))
        os.set_inheritable(SOCKET_FD, False)
        os.close(SHARED_FD)
        self.pid, self.forks = struct.unpack_from("=QQ", self.shared)

    def receive(self) -> bytes:
        """The client's next message, with its size."""
        message = _receive(WORD.size)
        if (missing := WORD.size + WORD.unpack_from(message)[0] - len(message)) > 0:
            message += _receive(missing)
        return message

    def tell(self, action: Action, first: int, second: int = 0, data: bytes = b"") -> None:
        """The client does it before the next question or result."""
        record = RECORD.pack(action, len(data), first, second) + data
        if len(self._actions) > MESSAGE_BYTES // 2:
            self._exchange()
        self._actions += record

    def ask(self, action: Action, first: int, second: int = 0) -> int:
        self._actions += RECORD.pack(action, 0, first, second)
        return self._exchange()

    def finish(self, result: int) -> None:
        self._actions += RECORD.pack(Action.RETURN, 0, result, 0)
        self._send()

    def _exchange(self) -> int:
        self._send()
        answer: int = WORD.unpack(_receive(WORD.size))[0]
        return answer

    def _send(self) -> None:
        message, self._actions = WORD.pack(len(self._actions)) + self._actions, b""
        try:
            while message:
                message = message[os.write(SOCKET_FD, message) :]
        except ConnectionError:
            end_with_client()


def _receive(least: int) -> bytes:
    data = b""
    try:
        while len(data) < least:
            data += os.read(SOCKET_FD, MESSAGE_BYTES) or end_with_client()
    except ConnectionError:
        end_with_client()
    return data


def end_with_client() -> NoReturn:
    """At once, since whoever reads the program's output waits for the server's end too."""
    os._exit(0)


client = Channel()
