def demo() -> None:
    raise NotImplementedError


def check() -> None:
    raise NotImplementedError
