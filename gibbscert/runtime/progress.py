"""Progress in whole lines, which stay readable in a log and beside other jobs' lines."""

import sys
import time

FIRST_SECONDS = 3.0
LATER_SECONDS = 20.0


def duration(seconds: float) -> str:
    for unit, size, most in (("s", 1, 120), ("min", 60, 120), ("h", 3600, 48)):
        if seconds < size * most:
            return f"{seconds / size:.{int(unit == 'h')}f} {unit}"
    return f"{seconds / 86400:.0f} days"


class Progress:
    def __init__(self, label: str, total: int, done: int = 0) -> None:
        self.label, self.total, self.first = label, total, done
        self.started = time.monotonic()
        self.due = self.started + FIRST_SECONDS

    def update(self, done: int) -> None:
        now = time.monotonic()
        if now >= self.due and self.first < done < self.total:
            left = duration((now - self.started) * (self.total - done) / (done - self.first))
            line = f"{self.label}: {done}/{self.total} ({done / self.total:.0%}), {left} left\n"
            sys.stderr.write(line)
            self.due = now + LATER_SECONDS
