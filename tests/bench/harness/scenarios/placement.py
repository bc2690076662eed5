"""The balance and stability of placement, which needs no cluster."""

from collections import Counter
from collections.abc import Iterator

from .. import widgets
from ..bench import Bench
from ..figures import Figure
from ..fleet import place

FEWEST_SHARDS, MOST_SHARDS = 3, 20


def placement(bench: Bench) -> Iterator[Figure]:
    """balance of 100,000 keys over 3 to 20 shards, and what moves when one joins"""
    count = bench.size(100_000, quick=5000)
    keys = "".join(f"team-{number % 100} {widgets.name(number)}\n" for number in range(count))

    def placed_on(shards: int) -> list[str]:
        return place(bench.programs.placement, [f"x-{number}" for number in range(shards)], keys)

    imbalance, share_error, moved_between_others = 0.0, 0.0, 0
    before = placed_on(FEWEST_SHARDS - 1)
    for shards in range(FEWEST_SHARDS, MOST_SHARDS + 1):
        after, share = placed_on(shards), count / shards
        moved_to = [new for old, new in zip(before, after, strict=True) if old != new]
        imbalance = max(imbalance, max(Counter(after).values()) / share)
        share_error = max(share_error, abs(len(moved_to) / share - 1))
        moved_between_others += sum(shard != f"x-{shards - 1}" for shard in moved_to)
        before = after

    yield Figure("busiest shard over the mean, worst", imbalance, "x", ("<=", 1.05))
    yield Figure("keys moved, off the newcomer's share, worst", share_error * 100, "%", ("<=", 5))
    yield Figure("keys moved between the other shards", moved_between_others, "", ("=", 0))
