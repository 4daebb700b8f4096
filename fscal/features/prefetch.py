"""Running a generator ahead of its consumer."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor


def prefetched[T](items: Generator[T, None, None], depth: int) -> Generator[T, None, None]:
    """The same items and errors, made in another thread, at most `depth` ahead. No item may be None."""
    pool = ThreadPoolExecutor(1, "fscal-prefetch")
    try:
        ahead = deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
        items.close()
