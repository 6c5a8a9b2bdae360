"""A test that takes `gpu` runs on the device if there is one, and otherwise in the simulator."""

import functools

import pytest

from pgpu.errors import DeviceError
from pgpu.gpu.device import find_gpu
from tests.gpu.simulation import record_launches, run_test, start_executor


@pytest.fixture(scope="session")
def gpu():
    device = find_gpu()
    with pytest.MonkeyPatch.context() as patch:
        if device.simulated:
            record_launches(patch)
        yield device


@functools.cache
def _get_simulator_executor(config):
    executor = start_executor(simulated=True)
    config.add_cleanup(executor.shutdown)
    return executor


class SimulatedTest(pytest.Item):
    """A proxy for a test that runs in the simulator's process."""

    def runtest(self):
        name = f"{self.path}::{self.nodeid.partition('::')[2]}"
        exit_code, output, skip_reason = (
            _get_simulator_executor(self.config).submit(run_test, name).result()
        )
        if exit_code:
            pytest.fail(output, pytrace=False)
        if skip_reason:
            pytest.skip(skip_reason.removeprefix("Skipped: "))

    def reportinfo(self):
        return self.path, 0, f"{self.name} (simulated)"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items):
    try:
        find_gpu()
    except DeviceError:
        for k, item in enumerate(items):
            if "gpu" in getattr(item, "fixturenames", ()):
                items[k] = SimulatedTest.from_parent(item.parent, name=item.name)
