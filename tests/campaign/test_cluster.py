import os
import subprocess
import sys

import pytest

from aclprobe.campaign import Campaign, Options, check
from tests.toy.toolkit import CLONE, COPY

# Ray opens many ports, so the cluster lives in a network namespace that has loopback and nothing else.
ISOLATED = ["unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


INSIDE = {
    "IN_TEST_NAMESPACE": "1",
    "PYTEST_ADDOPTS": "",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
}


def test_a_cluster_that_loses_a_node_finds_what_a_local_run_finds(request):
    pytest.importorskip("ray")
    if "IN_TEST_NAMESPACE" in os.environ:
        lose_a_node(*map(request.getfixturevalue, ("cluster", "toy", "tmp_path")))
        return
    if subprocess.run(" ".join(ISOLATED[:3]) + " ip link", shell=True, capture_output=True).returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs unshare, ip and network namespaces")
    command = [*ISOLATED, sys.executable, "-m", "pytest", "-q", __file__]
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | INSIDE)
    assert "1 passed" in ran.stdout, ran.stdout + ran.stderr


@pytest.fixture
def cluster(switch, monkeypatch):
    """Two nodes on loopback with one NPU each."""
    import ray
    from ray.cluster_utils import Cluster

    # Ray's dashboard process asks cloud metadata services who it is, even with usage statistics off.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
    switch("tail status no-limit")
    node = {"num_cpus": 1, "resources": {"NPU": 1}, "node_ip_address": "127.0.0.1", "object_store_memory": 80 << 20}
    cluster = Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        yield cluster, cluster.add_node(**node)
    finally:
        ray.shutdown()
        cluster.shutdown()


def lose_a_node(cluster, toy, tmp_path):
    cluster, *victims = cluster
    options = {"target": toy.root, "cases": 5000}
    local = check(COPY, CLONE, **options, **toy.sources, out=tmp_path / "local").result

    def kill_a_node(progress):
        if progress.calls > 1000 and victims:
            cluster.remove_node(victims.pop(), allow_graceful=False)

    options = Options(**options, sources=toy.catalog.sources, ray=cluster.address, out=tmp_path / "remote")
    remote = Campaign([COPY, CLONE], options).run(kill_a_node).result
    assert any("its node is gone" in notice for notice in remote.notices)
    assert (remote.findings, remote.apis) == (local.findings, local.apis)
    assert len(remote.findings) >= 6
