"""Run `gibbscert audit`, which certifies any model from a file of labels and its outputs."""

from argparse import Namespace

from gibbscert.api.audit_folder import budget_of, concluded, require_free
from gibbscert.auditing.audit_tables import Request, read_sample
from gibbscert.auditing.audited import check_percentage
from gibbscert.cli.configuration import class_list
from gibbscert.config.messages import validated
from gibbscert.config.requirements import requirements
from gibbscert.data.readers.files import content_sha256
from gibbscert.report.wording import printable


def main(given: Namespace) -> int:
    """Audit the table and print the result. Return 1 if a requirement or target fails, else 0."""
    options = {key: value for key, value in vars(given).items() if key in Request.model_fields}
    request = validated(Request, options | {"classes": class_list(given.classes)})
    budget, table = budget_of(given.delta, given.candidates), given.table
    requirements(request, grouped=request.group is not None, abstains=request.abstention.given)
    if given.out:
        require_free(given.out)
    sample, audited = read_sample(table, request)
    check_percentage(audited, given.threshold)
    about = {"name": table.name, "label": request.label}
    about |= {"group": request.group} if request.group else {}
    if given.out:
        about |= {"path": str(table.resolve()), "sha256": content_sha256(table)}
    result = concluded(sample, audited, request, budget, about, given.out)
    print(result)
    if given.out:
        print(f"\nIn {printable(str(given.out))}: certificate.json, report.html")
    return 0 if result.passed else 1
