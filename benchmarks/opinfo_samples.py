"""Draws OpInfo samples, and runs each on the CPU and on "npu". opinfo.py drives it."""

import random
import re
import warnings

import numpy as np
import torch
from torch.testing._internal import common_methods_invocations as opinfo
from torch.utils._pytree import tree_leaves, tree_map

from aclprobe.trace.fallbacks import Fallbacks

OPERATORS = {operator.full_name: operator for operator in opinfo.op_db}
# Each is both rtol and atol. FLOAT's is that of torch's test_compare_cpu, and BF16's that of Ascend's standard.
TOLERANCES = {torch.float32: 1e-3, torch.bfloat16: 2**-6}

# This wrapper restores the generator's state, by which a random operator is known here.
opinfo.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)


def run(jobs, count, seed, begun, send):
    """Sends each sample's name before it runs, and again with its outcome. It leaves out those in `begun`."""
    import torch_npu  # noqa: F401 (it adds the device "npu")

    torch.set_num_threads(1)
    torch.npu.init()
    warnings.simplefilter("ignore")
    fallbacks = Fallbacks()
    for name, suite in jobs:
        operator = OPERATORS[name]
        for index, sample in drawn_samples(operator, suite, count, seed):
            if (name, suite, index) not in begun:
                record = {"operator": name, "suite": suite, "sample": index, "inputs": described(sample)}
                send(record)
                outcome, detail = outcome_of(operator, sample, suite, fallbacks)
                send(record | {"outcome": outcome, "detail": detail})


def dtype_of(suite):
    return torch.bfloat16 if suite == "bfloat16" else torch.float32


def drawn_samples(operator, suite, count, seed):
    dtype, gradients = dtype_of(suite), suite == "gradients"
    if dtype not in (operator.supported_backward_dtypes if gradients else operator.supported_dtypes)("cpu"):
        return []
    for set_seed in (torch.default_generator.manual_seed, random.seed, np.random.seed):
        set_seed(seed)
    samples = list(enumerate(operator.sample_inputs_func(operator, "cpu", dtype, gradients)))
    return random.Random(f"{seed} {operator.full_name}").sample(samples, min(count, len(samples)))


def described(sample):
    def brief(value):
        return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}" if torch.is_tensor(value) else value

    return repr(tree_map(brief, (sample.input, *sample.args, sample.kwargs)))[:300]


def outcome_of(operator, sample, suite, fallbacks):
    state = torch.get_rng_state()
    try:
        expected = results_on("cpu", operator, sample, suite)
    except Exception as error:
        return "fails on the CPU", message_of(error)
    is_random = operator.has_nondeterministic_output or not torch.equal(state, torch.get_rng_state())
    try:
        with warnings.catch_warnings(record=True) as warned, torch.autograd.profiler_legacy.profile() as profile:
            warnings.simplefilter("always")
            try:
                got = results_on("npu", operator, sample, suite)
            finally:
                torch.npu.synchronize()
        got = [value.cpu() if torch.is_tensor(value) else value for value in got]
        if is_random:
            torch.testing.assert_close(*(tree_map(_without_values, values) for values in (got, expected)))
            return "random", ""
    except Exception as error:
        return "failed", message_of(error)
    if difference := difference_of(got, expected, suite):
        is_rounding = suite == "bfloat16" and not difference_of(got, widely_computed(operator, sample, expected), suite)
        return "failed", f"{'It agrees with the CPU in float32. ' * is_rounding}{difference}"
    # torch_npu warns only once of each operator. torch's general fallback always calls _to_cpu.
    fallbacks.read("\n".join(str(warning.message) for warning in warned).encode())
    on_cpu = {"_to_cpu", *map(_plain_name, fallbacks.operators)}
    return "fell back" if any(_plain_name(event.name) in on_cpu for event in profile.function_events) else "passed", ""


def difference_of(got, expected, suite):
    try:
        for ours, theirs in zip(got, expected, strict=True):
            is_exact = torch.is_tensor(theirs) and not (theirs.is_floating_point() or theirs.is_complex())
            allowed = 0 if is_exact else TOLERANCES[dtype_of(suite)]
            torch.testing.assert_close(ours, theirs, rtol=allowed, atol=allowed, equal_nan=True)
    except (AssertionError, TypeError, ValueError) as error:
        return message_of(error)
    return None


def widely_computed(operator, sample, expected):
    """The CPU's results of a BF16 sample, rounded only at the end. They name a failure's cause, and excuse none."""

    def widened(value):
        if torch.is_tensor(value):
            return value.float() if value.dtype == torch.bfloat16 else value
        return torch.float32 if value is torch.bfloat16 else value

    results = results_on("cpu", operator, sample.transform(widened), "float32")
    return [wide.to(like) if torch.is_tensor(wide) else wide for wide, like in zip(results, expected, strict=True)]


def results_on(device, operator, sample, suite):
    def moved(value):
        if not torch.is_tensor(value):
            return value
        return value.detach().to(device, copy=True).requires_grad_(value.requires_grad)

    first, args, kwargs = tree_map(moved, (sample.input, sample.args, sample.kwargs))
    if "device" in kwargs:
        kwargs["device"] = device
    if operator.name == "tensor_split":  # torch wants its indices on the CPU
        args = sample.args
    # The sample's function removes what is not unique, such as the signs of eigenvectors.
    results = tree_leaves(sample.output_process_fn_grad(operator(first, *args, **kwargs)))
    if suite != "gradients":
        return results
    inputs, outputs = (
        [value for value in values if torch.is_tensor(value) and value.requires_grad]
        for values in (tree_leaves((first, args, kwargs)), results)
    )
    generator = torch.Generator().manual_seed(0)
    # They are drawn in one dtype, because torch_npu gives FLOAT where the CPU gives DOUBLE.
    weights = [torch.randn(out.shape, dtype=torch.complex64, generator=generator) for out in outputs]
    weights = [(each if out.is_complex() else each.real).to(out) for each, out in zip(weights, outputs, strict=True)]
    return torch.autograd.grad(outputs, inputs, weights, materialize_grads=True)


def message_of(error):
    """One line, which starts with the SDK's own message if there is one."""
    text = str(error)
    ours = re.search(r"aclnn\w+: .*|\w+ takes the aclop path", text)
    return ours[0][:500] if ours else f"{type(error).__name__}: {' '.join(text.split())[:500]}"


def _without_values(value):
    return torch.zeros(value.shape, dtype=value.dtype) if torch.is_tensor(value) else value


def _plain_name(operator):
    return operator.removeprefix("aten::").partition(".")[0]
