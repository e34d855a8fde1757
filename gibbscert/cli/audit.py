"""`gibbscert audit`: the test-set bound, from a file of labels and predictions."""

from argparse import Namespace

from gibbscert.api.auditing import audit_of
from gibbscert.cli.configuration import class_list
from gibbscert.data.predictions import Independence, read_outcomes
from gibbscert.readers.reading import Reading


def main(given: Namespace) -> int:
    reading = Reading(given.decimal, given.encoding, given.sheet, given.header)
    classes = class_list(given.classes)
    columns, said = (
        (given.label, given.prediction),
        Independence(None, given.unique, given.independent),
    )
    outcomes = read_outcomes(given.table, *columns, classes, reading, given.group, said)
    print(audit_of(outcomes, given.delta, given.candidates))
    return 0
