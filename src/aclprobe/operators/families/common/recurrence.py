"""Stacks of recurrent layers, forwards and backwards, for any kind of cell.

A sequence is [steps, batch, features]. A pass is one layer in one direction. Passes are numbered layer by layer, with
the forward direction first, and each has the weights of the input and of the state, and then their biases.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from aclprobe.operators.families.common.curves import sigmoid

States = Sequence[Any]  # h, and for an LSTM c


class RecurrentCell(NamedTuple):
    gates: int
    # From the products of the input and of h, and the states: the new states, and what is saved for the gradient.
    step: Callable[[Any, Any, States], tuple[States, Sequence[Any]]]
    # From the new states' gradients, what was saved, and the old states: the gradients of both products and of the
    # old states, leaving out the way through the product of h.
    gradient: Callable[[States, Sequence[Any], States], tuple[Any, Any, States]]
    states: tuple[int, ...]  # their places among what is saved


def _parts(x: Any, count: int) -> Any:
    return x.reshape(len(x), count, x.shape[1] // count).swapaxes(0, 1)


def _lstm_step(of_input: Any, of_state: Any, states: States) -> tuple[States, Sequence[Any]]:
    gates = of_input + of_state
    (i, f, _, o), g = _parts(sigmoid(gates), 4), np.tanh(_parts(gates, 4)[2])
    c = f * states[1] + i * g
    squashed = np.tanh(c)
    h = o * squashed
    return (h, c), (i, g, f, o, h, c, squashed)


def _lstm_gradient(grads: States, saved: Sequence[Any], states: States) -> tuple[Any, Any, States]:
    i, g, f, o, _, _, squashed = saved
    of_h, of_c = grads[0], grads[1] + grads[0] * o * (1 - squashed * squashed)
    parts = (
        of_c * g * i * (1 - i),
        of_c * states[1] * f * (1 - f),
        of_c * i * (1 - g * g),
        of_h * squashed * o * (1 - o),
    )
    of_gates = np.concatenate(parts, 1)
    return of_gates, of_gates, (0, of_c * f)


def _gru_step(of_input: Any, of_state: Any, states: States) -> tuple[States, Sequence[Any]]:
    of_input, of_state = _parts(of_input, 3), _parts(of_state, 3)
    r, z = sigmoid(of_input[:2] + of_state[:2])
    n = np.tanh(of_input[2] + r * of_state[2])
    h = (1 - z) * n + z * states[0]
    return (h,), (r, z, n, of_state[2], h)


def _gru_gradient(grads: States, saved: Sequence[Any], states: States) -> tuple[Any, Any, States]:
    (r, z, n, product, _), of_h = saved, grads[0]
    of_n = of_h * (1 - z) * (1 - n * n)
    of_gates = of_n * product * r * (1 - r), of_h * (states[0] - n) * z * (1 - z)
    return np.concatenate([*of_gates, of_n], 1), np.concatenate([*of_gates, of_n * r], 1), (of_h * z,)


LSTM = RecurrentCell(4, _lstm_step, _lstm_gradient, (4, 5))
GRU = RecurrentCell(3, _gru_step, _gru_gradient, (4,))


class Stack(NamedTuple):
    cell: RecurrentCell
    params: Sequence[Any]
    initial: Sequence[Any]  # each state, as [passes, batch, hidden]
    directions: int
    active: Any = None  # [steps, batch, 1]: where it is false, a sequence has ended and its states stay

    @property
    def passes(self) -> int:
        return len(self.initial[0])

    def params_of(self, number: int) -> Sequence[Any]:
        count = len(self.params) // self.passes
        return self.params[number * count : (number + 1) * count]

    def times(self, number: int, steps: int) -> range:
        return range(steps)[:: -1 if number % self.directions else 1]

    def if_active(self, time: int, new: States, old: States) -> States:
        return (
            new if self.active is None else [np.where(self.active[time], *pair) for pair in zip(new, old, strict=True)]
        )

    def input_of(self, number: int, x: Any, saved: Sequence[Sequence[Any]]) -> Any:
        """For the number after the last pass, this is the output of the stack."""
        first = number - number % self.directions
        return np.concatenate(saved[self.cell.states[0]][first - self.directions : first], 2) if first else x

    def forward(self, x: Any) -> tuple[Any, list[Any], list[list[Any]]]:
        """The output, the last states, and for each saved value a list with the sequence of each pass."""
        saved: list[list[Any]] = []
        last = []
        for number in range(self.passes):
            of_input, of_state, *biases = self.params_of(number)
            input_bias, state_bias = biases or (0, 0)
            products = self.input_of(number, x, saved) @ of_input.T + input_bias
            states: States = [state[number] for state in self.initial]
            by_time = {}
            for time in self.times(number, len(x)):
                new, values = self.cell.step(products[time], states[0] @ of_state.T + state_bias, states)
                states, by_time[time] = self.if_active(time, new, states), list(values)
                for place, state in zip(self.cell.states, states, strict=True):
                    by_time[time][place] = state
            sequences = np.array([by_time[time] for time in range(len(x))]).swapaxes(0, 1)
            saved = [[*earlier, new] for earlier, new in zip(saved or [[]] * len(sequences), sequences, strict=True)]
            last.append(states)
        return self.input_of(self.passes, x, saved), list(np.array(last).swapaxes(0, 1)), saved

    def backward(self, x: Any, grad: Any, of_last: States, saved: Sequence[Sequence[Any]]) -> tuple[Any, Any, Any]:
        """The gradients of the input, of the initial states and of the parameters."""
        of_initial: list[States] = []
        of_params: list[Any] = []
        for first in reversed(range(0, self.passes, self.directions)):
            inputs, of_outputs, grad = self.input_of(first, x, saved), np.split(grad, self.directions, 2), 0
            for number in reversed(range(first, first + self.directions)):
                of_last_here, saved_here = [each[number] for each in of_last], [each[number] for each in saved]
                products, of_states = self._through_time(number, of_outputs[number - first], of_last_here, saved_here)
                of_input, of_state, earlier = (each.reshape(-1, each.shape[2]) for each in products)
                params = self.params_of(number)
                grad = grad + products[0] @ params[0]
                weights = of_input.T @ inputs.reshape(len(of_input), -1), of_state.T @ earlier
                of_params = [*weights, of_input.sum(0), of_state.sum(0)][: len(params)] + of_params
                of_initial.insert(0, of_states)
        return grad, list(np.array(of_initial).swapaxes(0, 1)), of_params

    def _through_time(self, number: int, grad: Any, grads: States, saved: Sequence[Any]) -> tuple[list[Any], States]:
        """The sequences of both products' gradients and of the earlier h, and the initial states' gradients."""
        times, by_time = self.times(number, len(grad)), {}
        for time in reversed(times):
            if time == times[0]:
                states = [state[number] for state in self.initial]
            else:
                states = [saved[place][time - times.step] for place in self.cell.states]
            arriving = [grads[0] + grad[time], *grads[1:]]
            *products, direct = self.cell.gradient(arriving, [each[time] for each in saved], states)
            of_input, of_state = self.if_active(time, products, (0, 0))
            grads = self.if_active(time, [direct[0] + of_state @ self.params_of(number)[1], *direct[1:]], grads)
            by_time[time] = of_input, of_state, states[0]
        return [np.array(each) for each in zip(*(by_time[time] for time in range(len(grad))), strict=True)], grads
