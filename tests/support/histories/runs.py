"""Histories whose runs have parameters or artifacts."""

from tests.support.histories.registry import attack, valid


def _with_params(**params):
    return {"anchor": "a" * 40, "base": "b" * 40, "tree": "b" * 40, "params": params}


@attack("params_changed")
def one_tree_measured_with_two_sets_of_parameters(f):
    f.upgrade()
    f.experiment()
    f.measure(code=_with_params(lr="0.3"))
    return f.measure(code=_with_params(lr="0.1"))


@attack("not_same_change")
def confirming_with_other_parameters(f):
    f.upgrade()
    f.experiment()
    f.measure(code=_with_params(lr="0.3"))
    f.attest(tree="b" * 40)
    f.event("followup.requested", experiment="X1", kind="confirm", reason="once more")
    f.lease("experimenter", "H1.1", experiment="X2", objective_revision=1)
    f.event("measurement.recorded", experiment="X2", samples=[{"metrics": {"loss": 0.5}}], code=_with_params(lr="1"))
    return f.event("attestation.made", experiment="X2", verdict="accepted", tree="b" * 40, reason="lower")


@attack("unknown_field")
def parameters_in_format_1(f):
    f.experiment()
    return f.measure(code=_with_params(lr="0.3"))


@attack("bad_field")
def artifact_outside_its_folder(f):
    f.refound(2)
    f.experiment()
    return f.measure(artifacts=[{"path": "out/../../model.pt", "size": 1, "sha256": "0" * 64}])


@attack("unknown_field")
def artifact_in_format_1(f):
    f.experiment()
    return f.measure(artifacts=[{"path": "out/model.pt", "size": 1, "sha256": "0" * 64}])


def _keep(f, *paths):
    f.refound(2)
    f.experiment()
    return f.measure(artifacts=[{"path": path, "size": 1, "sha256": "0" * 64} for path in paths])


@valid
def arm_of_a_sweep_with_artifacts(f):
    f.refound(2)
    f.objective(command="train", score="score", hidden=["labels.csv"], env=["HF_HOME"], keep=["out/*"], max_processes=8)
    code = _with_params(lr="0.3") | {"base_params": {"lr": "0.1"}}
    f.propose(code=code, sweep={"title": "Tune it", "space": {"lr": "0.1,0.3"}, "part": "arm"})
    f.lease("experimenter", "H1.1", experiment="X1", objective_revision=1)
    kept = [{"path": "out/serve", "size": 1, "sha256": "0" * 64, "executable": True}]
    f.measure(code=code, sandbox="bubblewrap", artifacts=kept)
    f.attest(tree=code["tree"])


@attack("bad_field")
def artifact_in_a_git_folder(f):
    return _keep(f, "out/.Git/config")


@attack("bad_field")
def artifact_listed_twice(f):
    return _keep(f, "model.pt", "model.pt")


@attack("bad_field")
def artifact_inside_another(f):
    return _keep(f, "out", "out/model.pt")


@attack("bad_field")
def parameter_that_names_no_variable(f):
    f.refound(2)
    f.experiment()
    return f.measure(code=_with_params(**{"lr=1 PATH": "."}))


@attack("bad_field")
def parameter_with_a_nul(f):
    f.refound(2)
    f.experiment()
    return f.measure(code=_with_params(lr="0.3\0"))
