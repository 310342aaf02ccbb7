"""Third-party and planted runs whose truth is known. They are not part of the project."""

import shutil

import pytest

from gflowstate import read_log
from tests.support import reference

CASES = "../cases/diagnosis/"
HEALTHY = [f"sequences/{name}-s{seed}" for name in ("healthy", "learnedpb") for seed in range(3)]
TRUTH = {
    **dict.fromkeys(HEALTHY, "converged"),
    "sequences/epsilon": "converged off_policy",
    "sequences/undertrained": "unconverged unconverged",
    "sequences/spike": "unconverged regression collapse",
    "sequences/bias": "unconverged biased_action",
    "sequences/exponent": "unconverged reward_scale",
    "sequences/wrong-pb": "unconverged backward_sum",
    "sequences/mask": "converged blocked_action",
    "grid-discovery": "converged",
    "grid-healthy": "converged",
    "grid-collapse": "unconverged collapse",
    "molecules": "unconverged unconverged",
    CASES + "healthy": "converged",
    CASES + "exploring": "converged off_policy",
    CASES + "exploring-scored-wrongly": "unconverged unconverged",
    CASES + "floored": "unconverged forward_sum",
    CASES + "unmasked-backward": "unconverged backward_sum",
    CASES + "equivalent-actions": "unconverged backward_sum",
    CASES + "shifted-rewards": "unconverged reward_mismatch",
    CASES + "reversed": "unconverged suspect_log",
    CASES + "tempered": "unknown varying_reward",
    CASES + "noisy": "converged varying_reward",
    CASES + "densities": "converged",
}


def read(name, **options):
    folder, _, stem = name.rpartition("/")
    validation = None
    if folder == "sequences":
        validation = "sequences/validation.jsonl"
    elif stem.startswith("grid"):
        validation = f"{stem.replace('collapse', 'healthy')}-validation.csv"
    elif folder and stem not in ("densities", "equivalent-actions"):
        own = [start + "-" for start in ("exploring", "shifted-rewards") if stem.startswith(start)]
        validation = f"{CASES}{''.join(own)}cells.csv"
    return read_log(reference(f"{name}.jsonl.gz"), validation and reference(validation), **options)


def told(run):
    return " ".join(
        [run.summary()["verdict"][0], *run.diagnose().query("kind != 'discovery'")["kind"]]
    )


@pytest.mark.parametrize("name", TRUTH)
def test_the_verdict_and_the_findings(name):
    run = read(name)
    assert told(run) == TRUTH[name]
    first = next(run.diagnose().itertuples(), None)
    if name in HEALTHY:
        parts = run.parts()[:3]
        assert (
            set(parts["part"]) == {"ACDE", "GFAD", "ECGC"}
            and parts["reward_effect"].between(3.7, 4.1).all()
        )
        assert run.summary()["log_z"][0] == pytest.approx(2.511, abs=0.1)
    elif name.endswith("bias"):
        assert (first.actions, first.first, first.value) == (
            ["append D"],
            900,
            pytest.approx(1.5, abs=0.03),
        )
        assert run.actions(iterations=(1_200, None))["bias"].max() == pytest.approx(1.5, abs=0.03)
    elif name.endswith("spike"):
        # Iteration 900 was sampled before the first bad step, and 906 is the next that is logged.
        assert first.first == 906 and set(run.diagnose()["parts"][1]) == {"ACDE", "GFAD", "ECGC"}
    elif name.endswith("exponent"):
        assert first.value == pytest.approx(1.87, abs=0.03)
    elif name == "molecules":
        assert "High rewards are under-sampled (slope 0.18" in first.message and first.actions == []
    elif name == "grid-collapse":
        assert first.first == 805
    elif name == "grid-discovery":
        assert run.diagnose()["first"].tolist() == [0, 2_550, 2_850, 2_895]
    elif name.endswith("noisy"):
        assert run.summary()["modes"][0] == 4
    elif name == CASES + "healthy":
        late = run.health((750, None))
        assert late["total_variation"].mean() == pytest.approx(
            late["total_variation_perfect"].mean(), abs=0.02
        )


def test_the_original_tools_run_is_converged_and_off_policy():
    assert told(read_log(reference("mila-grid.db"))) == "converged off_policy"


def test_a_declared_temperature():
    assert told(read(CASES + "tempered", condition="beta")) == "converged"


def test_rollouts_show_what_a_mask_puts_out_of_reach(tmp_path):
    for name in ("mask", "mask-rollouts"):
        shutil.copy(reference(f"sequences/{name}.jsonl.gz"), tmp_path)
    run = read_log(tmp_path)
    assert (
        told(run) == "unconverged unreachable blocked_action" and run.diagnose()["value"][0] == 0.78
    )
