"""State that each thread of the client has for itself. The server has only one thread."""

from typing import Any
from weakref import WeakKeyDictionary


class ThreadLocal:
    """Like `threading.local`: each thread sees attributes of its own, which `__init__` sets up."""

    def __new__(cls) -> Any:
        instance = super().__new__(cls)
        _attributes[instance] = {_current: vars(instance)}
        return instance


_attributes: WeakKeyDictionary[ThreadLocal, dict[int, dict[str, Any]]] = WeakKeyDictionary()  # by thread
_current = 0


def switch_to(thread: int) -> None:
    global _current
    if thread == _current:
        return
    _current = thread
    for instance, by_thread in _attributes.items():
        is_new = thread not in by_thread
        instance.__dict__ = by_thread.setdefault(thread, {})
        if is_new:
            type(instance).__init__(instance)


def forget(thread: int) -> None:
    for by_thread in _attributes.values():
        by_thread.pop(thread, None)
