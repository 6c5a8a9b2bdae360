"""Every kernel compiles for every supported architecture, with its launcher's argument types."""

from pgpu.gpu.device import THREADS_PER_BLOCK
from tests.gpu.simulation import requires_numba_cuda, start_executor
from tests.kernels import offline

pytestmark = requires_numba_cuda


def test_every_kernel_compiles_and_none_spills_on_sm_90():
    with start_executor(simulated=True) as simulator, start_executor(simulated=False) as compiler:
        kernel_names = compiler.submit(offline.list_kernels)
        signatures = simulator.submit(offline.collect_launch_signatures)
        names = kernel_names.result()
        # This proves that every kernel is also checked against the CPU before its first use.
        assert names == sorted(signatures.result())
        assert "pgpu_kernels.planar.windows.kernels:search_windows" in names
        compiled = compiler.map(offline.compile_kernel, names, map(signatures.result().get, names))
        for name, results in zip(names, compiled, strict=True):
            print(
                name,
                {architecture: result.register_count for architecture, result in results.items()},
            )
            assert list(results) == ["sm_75", "sm_80", "sm_90", "sm_100"]
            for result in results.values():
                assert result.cubin.startswith(b"\x7fELF"), name
                assert result.register_count * THREADS_PER_BLOCK <= 2**16, name
            assert results["sm_90"].spilled_bytes == 0, name


def test_only_pgpu_kernels_suppress_the_small_grid_warning():
    with start_executor(simulated=False) as executor:
        assert executor.submit(offline.record_small_grid_warnings).result() == (False, 0, 1)
