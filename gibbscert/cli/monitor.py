"""`gibbscert monitor`: with labels, an alarm once a bound is exceeded; without, any drift."""

from argparse import Namespace

from gibbscert.api.monitoring import monitored
from gibbscert.auditing.monitoring.prints import Naming
from gibbscert.data.readers.cells import Reading
from gibbscert.report.wording import printable


def main(given: Namespace) -> int:
    """Check a batch of new rows and print the findings. Return 1 if there is an alarm, else 0."""
    reading = Reading(given.decimal, given.encoding, given.sheet, given.header)
    found = monitored(given.folder, given.rows, reading, given.alpha, Naming(given.id, given.group))
    print(found)
    if found.page:
        print(f"\nThe rates over time: {printable(str(found.page))}")
    return int(found.alarmed)
