"""Workers on a Ray cluster, through Ray Data. No other file imports Ray.

It patches one private method, so the extra names the one release whose source it was checked against.
"""

import logging
import os
import pickle
import re
import secrets
import socket
import warnings
from collections.abc import Callable, Generator, Iterator, Mapping
from contextlib import chdir, contextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import Any
from unittest.mock import patch

# Ray reads both as it is imported. With several machines allowed, it swaps a loopback address for the one
# that routes to 8.8.8.8; a driver that joins takes its address from its machine's node, and needs no other.
os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"  # under `uv run`, it would upload the current folder

import ray
import ray.data
from ray._private.node import Node
from ray.exceptions import RayError

from fscal.devices import choose_device
from fscal.errors import FatalError, InputError
from fscal.progress import OnProgress
from fscal.search.cluster.pool import Pool, plan_pool
from fscal.search.cluster.remote import Messages, RemoteWorker, Setup, Unfit, user_settings
from fscal.search.workers import Failure, Reader, Work, Workers, ignore, size_of

log = logging.getLogger(__name__)
LOCAL = "local"
RETRIES = 3  # Ray's default has no limit, and a file that crashes the decoder would never be given up
_OBJECT_STORE_BYTES = 500 * 2**20  # only paths and detections pass through it
_ANSWER_WITHIN_S = 10


@contextmanager
def connected(address: str) -> Iterator[str]:
    """Start a cluster on loopback or join the one at HOST:PORT; yield its address."""
    environment = {"RAY_USAGE_STATS_ENABLED": "0"}
    # Otherwise Ray's core prints an error, on every run, about arguments that Ray Data does keep alive.
    environment["RAY_BACKEND_LOG_LEVEL"] = os.environ.get("RAY_BACKEND_LOG_LEVEL", "fatal")
    options: dict[str, Any] = {"address": address, "log_to_driver": False, "logging_level": logging.CRITICAL}
    if address == LOCAL:
        if not ip_address(ray.util.get_node_ip_address()).is_loopback:
            raise InputError("--cluster local: Ray was imported before fscal could keep it to this machine")
        # Other users of this machine can reach loopback too.
        token = os.environ.get("RAY_AUTH_TOKEN") or secrets.token_hex(32)
        environment |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": token}
        # Stating the TPUs keeps Ray from asking a metadata service about them.
        options |= {"include_dashboard": False, "resources": {"TPU": 0}}
        options |= {"object_store_memory": _OBJECT_STORE_BYTES}
    else:
        _require_listening(address)
    with patch.dict(os.environ, environment):
        os.environ.pop("RAY_ADDRESS", None)
        try:
            yield _start(options)
        finally:
            ray.shutdown(wait_for_processes=True)


def _start(options: dict[str, Any]) -> str:
    # Even with no dashboard and no usage reports, the API server asks three clouds' metadata addresses
    # where it runs, and no option leaves it out. Workers import from the folder that Ray starts in,
    # which must not be the user's.
    with patch.object(Node, "start_api_server"), chdir(Path(__file__).parents[3]):
        try:
            return ray.init(**options).address_info["gcs_address"]
        except (RayError, RuntimeError, OSError, ValueError) as error:
            raise InputError(f"--cluster {options['address']}: {_one_line(error)}") from None


def _require_listening(address: str) -> None:
    """Ray itself would try for minutes, and takes "auto" to mean any cluster that it can find."""
    parts = re.fullmatch(r"(?:([\w.-]+)|\[([\w:.]+)\]):(\d{1,5})", address)
    if not parts or int(parts[3]) >= 2**16:
        raise InputError(f"--cluster {address}: expected {LOCAL}, or the HOST:PORT of a Ray cluster's head")
    try:
        socket.create_connection((parts[1] or parts[2], int(parts[3])), _ANSWER_WITHIN_S).close()
    except (OSError, UnicodeError) as error:
        raise InputError(f"--cluster {address}: no cluster answers there ({error})") from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[-400:]


class Cluster[ReaderT: Reader](Workers[ReaderT]):
    def __init__(self, reader: ReaderT, load: Callable[[], ReaderT], on_gpu: bool, shown: Messages):
        super().__init__(reader)
        self._load, self._on_gpu, self._shown = load, on_gpu, shown
        self._plan(1)

    def _plan(self, videos: int) -> Pool:
        return plan_pool([node["Resources"] for node in ray.nodes() if node["Alive"]], videos, self._on_gpu)

    def map[Item, Done](
        self,
        work: Work[ReaderT, Item, Done],
        items: Mapping[str, Item],
        on_progress: OnProgress = ignore,
        check: Callable[[], None] = ignore,
    ) -> Generator[tuple[str, Done | Failure], None, None]:
        unanswered = dict.fromkeys(items)
        try:
            # Prefetching would hold each result back, unsaved, until the next video is finished.
            blocks = self._dataset(work, items, check).iter_batches(batch_size=None, prefetch_batches=0)
            for path, done, messages in (pickle.loads(reply) for block in blocks for reply in block["reply"]):
                for message, level in messages.items():
                    if message not in self._shown.levels:
                        log.log(level, "%s", message)
                if isinstance(done, Unfit):
                    raise FatalError(done.reason)
                del unanswered[path]
                yield path, done
        except RayError as error:
            raise InputError(
                f"the cluster failed, and finished videos are kept: {_one_line(error)}"
            ) from None
        for path in unanswered:
            yield path, Failure(f"{path}: its worker died {RETRIES + 1} times, in a crash or short of memory")

    def _dataset[Item, Done](
        self, work: Work[ReaderT, Item, Done], items: Mapping[str, Item], check: Callable[[], None]
    ) -> ray.data.Dataset:
        pool = self._plan(len(items))
        # Ray shows every GPU to a worker that asked for none, and fscal would choose one.
        environment = user_settings() | ({} if self._on_gpu else {"CUDA_VISIBLE_DEVICES": ""})
        setup = Setup(self._load, self.reader.key, check, pool.cpus_each, Path.cwd(), environment)
        # The largest first, so that no long video starts when the other workers are about to finish.
        paths = sorted(items, key=size_of, reverse=True)
        rows = [{"task": pickle.dumps((path, items[path]))} for path in paths]
        # One video a block and one block a worker: a death is held against no video that only waited.
        return ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            RemoteWorker,
            fn_constructor_args=(setup, work),
            compute=ray.data.ActorPoolStrategy(size=pool.size, max_tasks_in_flight_per_actor=1),
            num_cpus=pool.cpus_each,
            num_gpus=int(self._on_gpu),
            max_task_retries=RETRIES,
        )


def _configure_ray_data() -> None:
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    context.max_errored_blocks = -1  # a video that is out of retries does not stop the others
    context.max_consecutive_actor_init_deaths = RETRIES
    context.execution_no_progress_timeout_s = -1  # one video may take longer than the default half hour
    # The only way to limit retries. Ray 2.64 is to drop it.
    warnings.filterwarnings("ignore", "`ray_remote_args` is deprecated")
    for handler in logging.getLogger("ray.data").handlers:
        if handler.name == "console":
            handler.setLevel(logging.CRITICAL)  # its log files still get everything


@contextmanager
def open_cluster[ReaderT: Reader](
    load: Callable[[], ReaderT], address: str, device: str | None
) -> Iterator[Cluster[ReaderT]]:
    if device and ":" in device:
        raise InputError(
            f"--device {device}: with --cluster, Ray chooses each worker's GPU; use --device cuda"
        )
    on_gpu, shown = choose_device(device).type == "cuda", Messages()
    logging.getLogger("fscal").addHandler(shown)
    try:
        with connected(address):
            _configure_ray_data()
            yield Cluster(load(), load, on_gpu, shown)
    finally:
        logging.getLogger("fscal").removeHandler(shown)
