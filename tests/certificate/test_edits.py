"""`verify` finds an edit of the claims or of either view, even under a new checksum."""

import json
import shutil

import pytest

from gibbscert.api.verification import verify_folder
from gibbscert.auditing.audit_certificate import checksum
from gibbscert.base.files import read_json
from gibbscert.certificate.schema import is_audit, sentence_digests
from tests.certificate.test_claims import AUDITS, audited
from tests.support import patients, table_pipeline

pytestmark = pytest.mark.slow
LISTS = ("claims", "certificates", "statements")


@pytest.fixture(scope="module", params=["audit", "result"])
def original(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    if request.param == "audit":
        audited(folder, AUDITS["threshold"])
        return folder / "out"
    keys = {"methods": ["holdout"], "positive": "ill", "specificity": 0.6}
    table_pipeline(folder, patients(), keys).certificate()
    return folder


@pytest.fixture
def differences_after(original, tmp_path):
    """Return a function that makes one change in every certificate, and verifies the folder."""

    def differences(change):
        folder = shutil.copytree(original, tmp_path / "copy")
        for file in folder.rglob("certificate.json"):
            change(content := read_json(file))
            if is_audit(content):
                content["provenance"]["checksum"] = checksum(content)
            else:
                content["provenance"]["sentences"] = sentence_digests(content)
            file.write_text(json.dumps(content))
        return "\n".join(verify_folder(folder).differences)

    return differences


def lower_error(content, key):
    errors = (each for each in content[key] if each.get("measure", "error") == "error")
    next(errors)["value"] *= 0.99


def test_new_checksums_alone_change_nothing(differences_after):
    assert differences_after(lambda content: None) == ""


@pytest.mark.parametrize("key", LISTS)
def test_a_lower_value_in_one_list_is_found(differences_after, key):
    found = differences_after(lambda content: lower_error(content, key))
    assert f"{key}[" in found and ".value" in found


def test_a_lower_value_in_all_three_is_found(differences_after):
    found = differences_after(lambda content: [lower_error(content, key) for key in LISTS])
    assert "error binomial bound].value" in found


@pytest.mark.parametrize("key", LISTS)
def test_an_item_that_one_list_lacks_is_found(differences_after, key):
    assert differences_after(lambda content: content[key].pop())


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_a_lowered_format_is_found(differences_after, number):
    assert differences_after(lambda content: content.update(format=number))


@pytest.mark.parametrize("key", LISTS[1:])
@pytest.mark.parametrize("number", [3, 4, 5])
def test_removing_the_claims_hides_no_lower_value(differences_after, key, number):
    def change(content):
        del content["claims"]
        content["format"] = number
        lower_error(content, key)

    assert differences_after(change)
