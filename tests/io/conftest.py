import pytest

import pgpu


@pytest.fixture
def read(tmp_path):
    def read(text, nodes=None, name="e.txt", **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        if nodes:
            (tmp_path / "n.txt").write_text(nodes)
        return pgpu.read(tmp_path / name, tmp_path / "n.txt" if nodes else None, **options)

    return read
