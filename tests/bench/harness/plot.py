"""Draws the manual's two pictures: of scaling and a noisy tenant, and of load over time."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from matplotlib import rcParams
from matplotlib.figure import Figure

from .figures import load_figures, load_values
from .process import BenchError
from .scenarios.autoscale import TARGET_S
from .scenarios.tenants import SETUPS
from .scenarios.throughput import SHARD_COUNTS, WORKER_COUNTS

BLUE, RED, GREY = "#2563eb", "#dc2626", "#9ca3af"


def draw_speed_up(axes: Any, values: Mapping[str, float], counts: Sequence[int], of: str) -> None:
    speed_ups = [values[f"speed-up, {count} {of}"] for count in counts]
    axes.plot(counts, counts, color=GREY, linestyle=":", label="linear")
    axes.plot(counts, speed_ups, color=BLUE, marker="o", label="measured")
    for point in zip(counts, speed_ups, strict=True):
        axes.annotate(f"{point[1]:.2g}", point, xytext=(1, -13), textcoords="offset points")
    axes.set_xticks(counts, map(str, counts))
    axes.set(xlabel=of, ylabel="speed-up")
    axes.margins(0.12)
    axes.legend(frameon=False)


def draw_tenants(axes: Any, values: Mapping[str, float]) -> None:
    waits_s = [values[f"p99, {mode}"] / 1e3 for mode in SETUPS]
    colours = [{"idle": GREY, "one tenant": RED}.get(mode, BLUE) for mode in SETUPS]
    axes.bar_label(axes.barh(list(SETUPS), waits_s, color=colours), fmt="%.2f s", padding=3)
    axes.set(xscale="log", xlim=(0.1, 5 * max(waits_s)), xlabel="change to Ready, p99 (s)")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.invert_yaxis()


def draw_load(axes: Any, results: Path, balance: str) -> None:
    figure = load_figures(results, "balance")[f"busiest over the mean, {balance}"]
    times_s = [time_s for time_s, *_ in figure.series]
    shares = [[load * len(loads) / sum(loads) for load in loads] for _, *loads in figure.series]
    axes.plot(times_s, shares, color=GREY, linewidth=0.8)
    axes.plot(times_s, list(map(max, shares)), color=BLUE if balance == "Load" else RED)
    label = f"busiest: {figure.value:.2f}"
    end = (times_s[-1], max(shares[-1]))
    axes.annotate(label, end, xytext=(0, 8), textcoords="offset points", ha="right")
    axes.set(
        title=f"Zipf costs on 8 shards, {balance}", xlabel="seconds", ylabel="load over the mean"
    )
    axes.margins(y=0.15)


def draw_pool(axes: Any, results: Path) -> None:
    figures = load_figures(results, "autoscale")
    waits = figures["Load: wait back under its target after"].series
    axes.plot(*zip(*waits, strict=True), ".", color=GREY, markersize=2, label="wait (s)")
    axes.axhline(TARGET_S, color=RED, linestyle=":", label="target wait")
    sizes = figures["Load: shards, most"].series
    axes.step(*zip(*sizes, strict=True), where="post", color=BLUE, label="shards")
    axes.set(title="A pool whose load rises tenfold", xlabel="seconds")
    axes.legend(frameon=False, markerscale=4)


def draw_performance(figure: Figure, results: Path) -> None:
    values = {name: load_values(results, name) for name in ("workers", "shards", "tenants")}
    workers, shards, tenants = (figure.add_subplot(1, 3, column) for column in (1, 2, 3))
    workers.set(title="One shard, 300 objects", xscale="log", yscale="log")
    workers.yaxis.set_major_formatter("{x:g}")
    workers.minorticks_off()
    draw_speed_up(workers, values["workers"], WORKER_COUNTS, "workers")
    shards.set(title="2 workers a shard, 1,000 objects")
    draw_speed_up(shards, values["shards"], SHARD_COUNTS, "shards")
    tenants.set(title="A quiet tenant beside a flood")
    draw_tenants(tenants, values["tenants"])


def draw_load_over_time(figure: Figure, results: Path) -> None:
    by_hash = figure.add_subplot(1, 3, 1)
    draw_load(by_hash, results, "Hash")
    draw_load(figure.add_subplot(1, 3, 2, sharey=by_hash), results, "Load")
    draw_pool(figure.add_subplot(1, 3, 3), results)


PICTURES = {"performance": draw_performance, "load": draw_load_over_time}


def draw(results: Path, picture: Path) -> None:
    if picture.stem not in PICTURES:
        raise BenchError(f"name the file after the picture to draw: {' or '.join(PICTURES)}")
    rcParams["svg.fonttype"] = "none"
    rcParams["svg.hashsalt"] = "shardfleet"  # the same results give the same file
    rcParams["axes.spines.top"] = rcParams["axes.spines.right"] = False
    figure = Figure(figsize=(11, 3.4), layout="constrained")
    PICTURES[picture.stem](figure, results)
    figure.savefig(picture, metadata={"Date": None} if picture.suffix == ".svg" else None)
