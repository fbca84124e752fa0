"""Each packaged option of the samplers runs from the command line, and gives ArviZ a finite LOO and sensitivity."""

from importlib.resources import files

import arviz as az
import numpy as np
import pytest
import xarray as xr

from shigusa.experiments.demo.conversation import write_meeting

OPTIONS = [
    (analysis, f"{group}={path.stem}")
    for analysis, groups in {"expressions": ["features"], "conversation": []}.items()
    for group in [*groups, "model", "prior", "sampler"]
    for path in sorted((files("shigusa.conf") / analysis / group).iterdir())
    if path.stem not in ("default", "shadow") or group == "prior"
]


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize(("analysis", "option"), OPTIONS)
def test_loo_and_psense_are_finite(analysis, option, command, study, tmp_path):
    source, name = (study, "weights") if analysis == "expressions" else (write_meeting("meeting"), "regime_share")
    status, printed = command(analysis, source, "-o", "run", option, "mcmc.chains=2", "mcmc.warmup=30", "mcmc.draws=60")
    assert status == 0, printed
    posteriors = [*tmp_path.glob("run/posterior.nc"), *tmp_path.glob("run/posterior/*.nc")]
    assert posteriors
    for path in posteriors:
        tree = xr.load_datatree(path, engine="h5netcdf")
        assert np.isfinite(az.loo(tree).elpd)
        varies = tree["posterior"][name].std(["chain", "draw"]) > 0
        for group in ("prior", "likelihood"):
            assert (np.isfinite(az.psense(tree, group=group, var_names=[name])[name]) | ~varies).all()
        assert varies.any()
