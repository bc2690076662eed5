"""What a scenario measured, beside its target, and the file and table that hold it."""

import json
import math
import operator
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from .process import BenchError

COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Figure:
    name: str
    value: float
    unit: str = ""
    target: tuple[str, float] | None = None  # as in ("<=", 0.25)
    series: Sequence[Sequence[float]] = ()  # for a picture: rows of a time in seconds, and values

    @property
    def missed(self) -> bool:
        if self.target is None:
            return False
        comparison, bound = self.target
        return not COMPARISONS[comparison](self.value, bound)

    def cells(self) -> tuple[str, str, str, str]:
        measured = self._with_unit(self.value)
        if self.target is None:
            return self.name, measured, "", ""
        comparison, bound = self.target
        verdict = "MISSED" if self.missed else "met"
        return self.name, measured, f"{comparison} {self._with_unit(bound)}", verdict

    def _with_unit(self, number: float) -> str:
        digits = f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.4g}"
        return f"{digits} {self.unit}".rstrip()


def percentile(samples: Iterable[float], percent: float) -> float:
    """By nearest rank, so the result is always one of the samples."""
    ordered = sorted(samples)
    return ordered[math.ceil(len(ordered) * percent / 100) - 1]


def table(figures: Iterable[Figure]) -> str:
    rows = [("", "measured", "target", ""), *(figure.cells() for figure in figures)]
    width = max(len(row[0]) for row in rows)
    return "\n".join(
        f"  {name:<{width}}  {measured:>12}  {target:>14}  {verdict}".rstrip()
        for name, measured, target, verdict in rows
    )


def save(path: Path, scenario: str, figures: Iterable[Figure]) -> None:
    """Replaces one scenario's figures, and keeps those of the others."""
    results = json.loads(path.read_text()) if path.exists() else {}
    results[scenario] = [asdict(figure) | {"missed": figure.missed} for figure in figures]
    path.write_text(json.dumps(results, indent=1) + "\n")


def load_figures(path: Path, scenario: str) -> dict[str, Figure]:
    figures = json.loads(path.read_text()).get(scenario) if path.exists() else None
    if not figures:
        raise BenchError(f"{path} has no results of {scenario}; run scripts/bench {scenario}")
    return {
        saved["name"]: Figure(saved["name"], saved["value"], series=saved.get("series", ()))
        for saved in figures
    }


def load_values(path: Path, scenario: str) -> dict[str, float]:
    return {name: figure.value for name, figure in load_figures(path, scenario).items()}
