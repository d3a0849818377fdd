"""Finds the model for a name, in the tables of the other modules here."""

from aclprobe.source.symbolic.models import chip_settings, executor, kernels, sequences, standard, tensors, toolkit
from aclprobe.source.symbolic.models.call import LibraryModel


def _merged(*tables: dict[str, LibraryModel]) -> dict[str, LibraryModel]:
    merged: dict[str, LibraryModel] = {}
    for table in tables:
        if repeated := merged.keys() & table.keys():
            raise ValueError(f"two models for {sorted(repeated)}")
        merged |= table
    return merged


_METHODS = _merged(
    sequences.METHODS, tensors.METHODS, executor.METHODS, toolkit.METHODS, chip_settings.METHODS, standard.METHODS
)
_FUNCTIONS = _merged(executor.FUNCTIONS, toolkit.FUNCTIONS, standard.FUNCTIONS)
_FALLBACKS = _merged(sequences.FALLBACKS, tensors.FALLBACKS, toolkit.FALLBACKS, standard.FALLBACKS)


def method_model(name: str) -> LibraryModel | None:
    """METHODS: for any object that is not of one of the project's classes. Only the method's name is known."""
    return _METHODS.get(name)


def function_model(scope: str, name: str) -> LibraryModel | None:
    """FUNCTIONS: used even if the project defines a function of this name."""
    if scope == "numeric_limits":
        return standard.numeric_limit
    return (kernels.FUNCTIONS if scope == "l0op" else _FUNCTIONS).get(name)


def fallback_model(name: str) -> LibraryModel | None:
    """FALLBACKS: used only if the project defines no function of this name."""
    return _FALLBACKS.get(name)
