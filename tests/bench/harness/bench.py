"""What a scenario is given."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from .cluster import Cluster, running_cluster
from .programs import Programs


@dataclass(frozen=True)
class Bench:
    programs: Programs
    directory: Path
    quick: bool
    profile: bool

    def size(self, full: int, *, quick: int) -> int:
        return quick if self.quick else full

    def cluster(
        self, *options: str, env: Mapping[str, str] | None = None
    ) -> AbstractContextManager[Cluster]:
        """A new control plane, so that no scenario inherits another's objects or load."""
        return running_cluster(self.directory, self.programs, *options, env=env)
