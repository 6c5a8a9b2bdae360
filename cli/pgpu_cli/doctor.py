"""`pgpu doctor`."""

import typer


def doctor() -> None:
    """Report the hardware and libraries that a sweep would use, and test the GPU's results."""
    from pgpu.doctor import run_diagnostics

    all_passed = True
    for diagnostic in run_diagnostics():
        print(f"{diagnostic.topic + ':':<15} {diagnostic.text}", flush=True)
        all_passed &= diagnostic.passed
    if not all_passed:
        raise typer.Exit(1)
