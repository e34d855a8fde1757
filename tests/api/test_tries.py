"""A folder remembers the tries on the same rows, and a failed run leaves its result whole."""

import numpy as np
import pytest
import torch
from torch import nn

import gibbscert
from gibbscert.base.errors import GibbscertError
from gibbscert.methods.annealed import certify as last_stage
from gibbscert.methods.verification.verify import verify

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
X = np.random.default_rng(0).standard_normal((100, 3))
QUICK = {"anneal": {"steps": 4, "pilot_steps": 4, "checkpoints": 2}, "prior": {"variance": 1}}


def certify(folder, x=X, y=X[:, 0] > 0, **options):
    return gibbscert.certify(nn.Linear(x.shape[1], 2), x, y, out=folder, **QUICK, **options)


def status(result):
    [only] = {entry["status"] for entry in result.certificate["certificates"]}
    return only, len(result.certificate.get("tries", []))


def test_a_second_try_is_listed_and_counting_it_afterwards_mends_nothing(tmp_path):
    assert status(certify(tmp_path)) == status(certify(tmp_path)) == ("rigorous", 0)
    second = certify(tmp_path, seed=1, candidates=100)
    assert status(second) == ("unpaid_tries", 2)
    _, verdict, _, guarantee, *_ = str(second).splitlines()
    assert verdict.startswith("Not rigorous") and "not rigorous" in guarantee
    assert "Separately, had this been the only run, then with probability" in str(second)
    assert verify(tmp_path, nn.Linear(3, 2)) == []
    assert status(certify(tmp_path)) == ("unpaid_tries", 2)


def test_tries_that_the_first_paid_for_are_rigorous(tmp_path):
    certify(tmp_path, candidates=2)
    assert status(certify(tmp_path, seed=1, candidates=2)) == ("rigorous", 2)
    assert status(certify(tmp_path, seed=1)) == ("unpaid_tries", 2)
    assert status(certify(tmp_path, seed=2, candidates=2)) == ("unpaid_tries", 3)


@pytest.mark.parametrize(
    ("x", "y", "same"),
    [
        (X / 255, X[:, 0] > 0, True),
        (X[::-1], X[::-1, 0] > 0, True),
        (X[:, :2], X[:, 0] > 0, True),
        (X[5:], X[5:, 0] > 0, True),
        (np.r_[X, -X[:8]], np.r_[X, -X[:8]][:, 0] > 0, True),
        (np.random.default_rng(1).standard_normal((100, 3)), X[:, 0] > 0, False),
    ],
    ids=["scaled", "reordered", "a column less", "rows removed", "rows added", "other rows"],
)
def test_rows_are_known_again_in_another_form(tmp_path, x, y, same):
    certify(tmp_path)
    assert status(certify(tmp_path, x, y)) == (("unpaid_tries", 2) if same else ("rigorous", 0))


def test_a_run_that_fails_leaves_the_result_whole_and_is_no_try(tmp_path, monkeypatch):
    first = certify(tmp_path).certificate
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            last_stage, "logits_as_loaded", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt)
        )
        certify(tmp_path, seed=1)
    assert verify(tmp_path, nn.Linear(3, 2)) == []
    assert certify(tmp_path).certificate == first


@pytest.mark.parametrize("name", ["data.h5", "annealed/network.h5", "tries.json"])
def test_a_users_file_in_the_folder_is_not_overwritten(tmp_path, name):
    (tmp_path / "annealed").mkdir()
    (tmp_path / name).write_text("mine")
    with pytest.raises(GibbscertError):
        certify(tmp_path)
    assert (tmp_path / name).read_text() == "mine"


def test_a_module_with_another_forward_is_another_try_and_spares_a_users_file(tmp_path):
    class Bent(nn.Linear):
        def forward(self, x):
            return super().forward(self.bend(x))

    (tmp_path / "holdout").mkdir()
    (tmp_path / "holdout/network.h5").write_text("mine")
    for bend, expected in ((torch.relu, "rigorous"), (torch.tanh, "unpaid_tries")):
        Bent.bend = staticmethod(bend)
        result = gibbscert.certify(Bent(3, 2), X, X[:, 0] > 0, out=tmp_path, **QUICK)
        assert status(result)[0] == expected
    assert (tmp_path / "holdout/network.h5").read_text() == "mine"


def test_a_warning_comes_once_and_names_the_users_line(tmp_path):
    certify(tmp_path)
    with pytest.warns(UserWarning) as given:
        certify(tmp_path, seed=1, deliver="holdout", holdout={"steps": 5})
    for part in ("before `deliver` changed", "on these rows"):
        assert [each.filename for each in given if part in str(each.message)] == [__file__]


def test_a_target_is_not_certified_after_an_undeclared_second_run(tmp_path):
    def run(seed):
        options = {"positive": True, "sensitivity": 0.5, "measure": "sensitivity"}
        options |= {"holdout": {"steps": 5}, "seed": seed}
        return gibbscert.certify(nn.Linear(3, 2), X, X[:, 0] > 0, out=tmp_path, **options)

    assert run(0).passed
    second = run(1)
    assert second.certificate["certificates"] == []  # so only the claim can hold the status
    assert {claim["status"] for claim in second.certificate["claims"]} == {"unpaid_tries"}
    assert second.bounds["sensitivity"] == 0.5 and not second.passed
    assert "not rigorous" in str(second)
    assert verify(tmp_path, nn.Linear(3, 2)) == []
