"""The step from one decoded token to the next, one sequence at a time."""

from itertools import takewhile

import numpy as np

from tests.operators.oracles.oracle import DRAWN, NumpyOracle


def advance(tokens, sampled, positions, lengths, slots, table, _, count, size):
    tokens, positions, lengths, slots = (each.copy() for each in (tokens, positions, lengths, slots))
    tokens[count:], positions[count:], slots[count:] = 0, 0, -1
    for at in range(count):
        column, offset = divmod(lengths[at], size)
        tokens[at], positions[at] = sampled[at, 0], lengths[at]
        slots[at] = (table[0, column] + at * table.shape[1]) * size + offset
        lengths[at] += 1
    return tokens, positions, lengths, slots


def advance_with_drafts(_, sampled, positions, __, ___, table, drafts, accepted, *sizes):
    tokens, moved, slots = [], [], []
    for at, row in enumerate(positions.reshape(sampled.shape)):
        tokens += [list(takewhile(lambda token: token != -1, sampled[at]))[-1], *drafts[at]]
        for position in row + accepted[at] + 1:
            column, offset = divmod(position, sizes[-1])
            moved.append(position)
            slots.append(table[at, column] * sizes[-1] + offset)
    return np.array(tokens), np.array(moved), np.array(moved) + 1, np.array(slots)


ORACLES = [NumpyOracle("AdvanceStep", DRAWN, advance), NumpyOracle("AdvanceStepV2", DRAWN, advance_with_drafts)]
