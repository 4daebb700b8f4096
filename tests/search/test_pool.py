import pytest

import fscal
from fscal.search.cluster.pool import Pool, plan_pool


def node(cpus, gpus=0, gigabytes=1000):
    return {"CPU": cpus, "GPU": gpus, "memory": gigabytes * 1e9}


@pytest.mark.parametrize(
    ("nodes", "count", "on_gpu", "size", "cpus_each"),
    [
        ([node(16), node(8), {"memory": 1e9}], 1000, False, 24, 1),
        ([node(16)], 3, False, 3, 5),
        ([node(16), node(4)], 1, False, 1, 4),
        ([node(16, gigabytes=8)], 1000, False, 4, 4),
        ([node(2, gigabytes=0.5)], 1000, False, 1, 2),
        ([node(64), node(32, gpus=4), node(12, gpus=2)], 1000, True, 6, 6),
    ],
)
def test_the_pool_fits_the_machines(nodes, count, on_gpu, size, cpus_each):
    assert plan_pool(nodes, count, on_gpu) == Pool(size, cpus_each)


def test_a_cluster_without_gpus_is_refused_rather_than_waited_for():
    with pytest.raises(fscal.InputError, match="no GPU"):
        plan_pool([node(8)], 10, on_gpu=True)
