"""Spreading the videos over a Ray cluster, if one is asked for."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

from fscal.errors import InputError
from fscal.search.workers import Reader, Workers


@contextmanager
def open_workers[ReaderT: Reader](
    load: Callable[[], ReaderT], address: str | None, device: str | None
) -> Iterator[Workers[ReaderT]]:
    """`address` and `device` are the options --cluster and --device. Each worker calls `load`."""
    if address is None:
        yield Workers(load())
        return
    if not all(map(find_spec, ["ray", "pandas", "pyarrow"])):
        raise InputError("--cluster needs Ray Data: pip install 'fscal[ray]'")
    from fscal.search.cluster.driver import open_cluster

    with open_cluster(load, address, device) as cluster:
        yield cluster
