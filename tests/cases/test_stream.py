import json
import os
import subprocess
import sys
from itertools import pairwise
from pathlib import Path
from random import Random

import pytest

from aclprobe.cases import CaseSource, coverage
from aclprobe.errors import InputError
from aclprobe.rules.language import compile_expression
from aclprobe.solver.draw.tensors import contiguous_copy
from tests.cases.invented import CONTRACTS, FOLD, IMPOSSIBLE, PROJECT


def run(*arguments, hash_seed=0):
    command = [Path(sys.executable).with_name("aclprobe"), "cases", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, env=os.environ | {"PYTHONHASHSEED": str(hash_seed)})


def test_a_case_depends_on_its_seed_and_index_alone(invented):
    def cases(seed, indexes):
        source = CaseSource(invented, PROJECT.api, "A2", seed)
        return {index: source.case(index) for index in indexes}

    in_order = cases(1, range(200))
    assert in_order == cases(1, Random(0).sample(range(200), 200))
    assert in_order != cases(2, range(200))


def test_the_command_prints_the_same_in_every_process(invented, invented_folder):
    arguments = (*(one.api for one in CONTRACTS), "--contracts", invented_folder, "--cases", 80)
    first, second = (run(*arguments, hash_seed=hash_seed).stdout for hash_seed in (1, 2))
    assert first == second
    lines = [json.loads(line) for line in first.splitlines()]
    assert len(lines) == 80 * len(CONTRACTS)
    assert {line["line"] for line in lines} == {"legal", "violation", "open-end"}
    for line in lines:
        judgement = invented.judge(invented.read_call(line))
        assert (line["verdict"], line["status"]) == (judgement.verdict, judgement.status)
        assert line["broken"] == [rule.holds for rule in judgement.broken]
        assert ("control" in line) == (line["line"] != "legal")


def test_an_api_without_a_legal_call_is_skipped_aloud(invented_folder):
    ran = run(IMPOSSIBLE.api, FOLD.api, "--contracts", invented_folder, "--cases", 5, "--legal-only")
    assert [json.loads(line)["verdict"] for line in ran.stdout.splitlines()] == ["legal"] * 5
    assert b"skipped aclnnImpossible" in ran.stderr
    assert run(IMPOSSIBLE.api, "--contracts", invented_folder).returncode == 2


def test_relations_pair_a_call_with_a_sibling_its_dense_copy_or_itself(catalog):
    source = CaseSource(catalog, "aclnnVar", "A2", 1)
    kinds = set()
    for case in map(source.case, range(300)):
        if case.strategy == "relation":
            assert catalog.judge(case.twin).verdict == "legal"
            assert case.twin.seed == case.call.seed
            same_api = case.twin.api == case.call.api
            assert not same_api or case.twin in (case.call, contiguous_copy(case.call))
            kinds.add("sibling" if not same_api else "itself" if case.twin == case.call else "copy")
    assert kinds == {"sibling", "itself", "copy"}


@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize(
    ("api", "corner"),
    [
        ("aclnnVar", "unbiased and self.numel > 0 and reduced_size(self.shape, dim) == 1"),
        ("aclnnRange", "out.rank == 2"),
        ("aclnnRepeat", "out.numel > 0 and count(n != 1 for n in repeats) == 5"),
        ("aclnnMoeTokenPermuteGrad", "numTopk < -1"),
        ("aclnnMoeGatingTopKBackward", "expertIdx.shape != gradY.shape"),
    ],
)
def test_the_corners_of_reported_faults_come_early(catalog, api, corner, seed):
    source = CaseSource(catalog, api, "A2", seed)
    is_corner = compile_expression(corner, catalog.contract(api).params)
    assert any(is_corner(*case.call.args) for case in [*map(source.case, range(200)), *source.open_ends()])


def test_most_of_the_catalogue_is_runnable(catalog):
    contracts = [contract for contract in map(catalog.contract, catalog.apis[::20]) if contract.socs]
    runnable = [coverage(catalog, contract.api, contract.socs[0]).runnable for contract in contracts]
    assert sum(runnable) >= 0.9 * len(contracts)


def test_a_soc_may_be_given_by_any_of_its_names(catalog):
    short, long = (CaseSource(catalog=catalog, api="aclnnVar", soc=soc, seed=1) for soc in ("A2", "910B"))
    assert [long.case(index) for index in range(20)] == [short.case(index) for index in range(20)]
    with pytest.raises(InputError, match="Z9"):
        coverage(catalog=catalog, api="aclnnVar", soc="Z9")


@pytest.mark.parametrize("invented_contract", CONTRACTS, ids=lambda contract: contract.api)
def test_judging_only_what_an_edit_changed_agrees_with_judging_all(invented, stream, invented_contract):
    judge = invented.judge_of(invented_contract.api, "A2")
    for first, second in pairwise(case.call.args for case in stream(invented_contract, "violation")[:60]):
        for position, argument in enumerate(second):
            edited = (*first[:position], argument, *first[position + 1 :])
            assert judge.failed_after_edit(edited, first, judge.failed(first)) == judge.failed(edited)
