"""Memory and the size of store/ while approvals come and go, at 50 whole cycles a second.

Growth is given in bytes an approval, as the slope over the second half of the samples, by when caches have filled.
"""

import time
from statistics import linear_regression

from .figures import number, row, table
from .process import disk_bytes
from .run import Run
from .sidecar import Sidecar
from .traffic import cycling


def measure(run: Run) -> None:
    count, seconds = run.pick((20, run.minutes * 60), (4, 2.0))
    sidecar, samples = Sidecar(run), []
    table("Approvals coming and going", ["Minutes", "Approvals spent", "RSS (MiB)", "store/ (MiB)"], [])
    with cycling(sidecar, 50) as cycles:
        for sample in range(1, count + 1):
            time.sleep(seconds / count)
            spent, rss, store = cycles(), sidecar.process.rss_mib(), disk_bytes(sidecar.state / "store") / 2**20
            samples.append((spent, rss, store))
            row([number(seconds * sample / count / 60), f"{spent:,}", number(rss), number(store)])

    spents, *series = zip(*samples[count // 2 :], strict=True)
    rows = [
        [name, number(linear_regression(spents, sizes).slope * 2**20), number(sizes[-1] * 2**20 / spents[-1])]
        for name, sizes in zip(["RSS", "store/"], series, strict=True)
    ]
    table("", ["Bytes an approval", "Growth in the second half", "All of it, at the end"], rows)
