"""The provenance of a run: its command, versions and hardware. No stored row depends on it."""

import contextlib
import datetime
import importlib.metadata
import platform
import sys
import uuid

from pgpu import __version__
from pgpu.pipeline.planning.request import ExecutionConfig
from pgpu.store.database import Provenance

_LIBRARIES = ("numpy", "numba", "scipy", "numba-cuda", "distributed")


def describe_run(command: str, execution: ExecutionConfig, hardware: Provenance) -> Provenance:
    """Return the provenance entries that are known when a run starts."""
    versions = {"pgpu": __version__, "python": platform.python_version()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return {
        "id": uuid.uuid4().hex,
        "command": command,
        "started": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "versions": versions,
        "platform": f"{sys.platform} {platform.machine()}",
        "asked": {key: getattr(execution, key) for key in ("device", "engine", "metrics")},
        **hardware,
    }
