"""A clock that a test can set, for the processes that are started with its variables. It needs libfaketime."""

import tempfile
from pathlib import Path


class FakeClock:
    def __enter__(self):
        libraries = sorted(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))
        assert libraries, "libfaketime is missing: `scripts/test python` installs what these tests need"
        self.folder = tempfile.TemporaryDirectory()
        # PostgreSQL runs as another user.
        Path(self.folder.name).chmod(0o755)
        self.file = Path(self.folder.name) / "offset"
        self.variables = {
            "LD_PRELOAD": libraries[0],
            "FAKETIME_TIMESTAMP_FILE": self.file,
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
        }
        self.set(0)
        return self

    def __exit__(self, *_):
        self.folder.cleanup()

    def set(self, seconds_ahead):
        draft = self.file.with_suffix(".new")
        draft.write_text(f"{seconds_ahead:+}\n")
        draft.chmod(0o644)
        draft.replace(self.file)
