"""Log files as the logger's writers leave them, at times of a test's choosing."""

from tests.support import walk, write_log

DAY = 1_700_000_000


def writer(path, start, end, iterations=(0, 1, 2), reward=1.0, **header):
    """Without `end`, it was killed. Its objects are named after the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    records = [
        {"kind": "header", "format": 2, "job": str(path), **header},
        {"kind": "clock", "time": DAY + start},
        *(walk(["s", path.stem], iteration, reward=reward) for iteration in iterations),
    ]
    return write_log(path, records + ([{"kind": "clock", "time": DAY + end}] if end else []))
