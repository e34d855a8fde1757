import arviz
import h5py
import numpy as np

import gibbscert
from gibbscert.base import hdf5
from tests.support import pipeline


def test_arviz_checks_hmc_chains(finished):
    chains = gibbscert.open_chains(finished / "chains/beta_1.0.h5")
    assert (arviz.bfmi(chains) > 0).all()
    assert chains.sample_stats["diverging"].shape == chains.sample_stats["energy"].shape == (4, 24)


def test_kept_weights_carry_their_own_draws_number(tmp_path):
    opened = []
    for every in (1, 5):
        run = pipeline(tmp_path / str(every), {"hmc": {"keep_every": every}})
        opened.append(gibbscert.open_chains(run.make("chains/beta_1.0.h5")))
    whole, thinned = (each.thinned["weights"] for each in opened)
    assert thinned.sizes["draw"] < 6
    np.testing.assert_array_equal(thinned, whole.sel(draw=thinned.draw))


def test_a_file_that_h5py_has_open_is_healthy(scratch):
    with h5py.File(scratch / "prior.h5", "r") as file:
        np.testing.assert_array_equal(
            hdf5.read(scratch / "prior.h5", "prior")["mean"], file["mean"]
        )
