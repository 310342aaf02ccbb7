"""Logs with configs: a small sweep over seeds, and runs whose texts look like markup."""

from tests.support import walk, write_log
from tests.support.strings import exact_strings

HOSTILE = r"</script><img src=x onerror=alert(1)> \input{x} $a_b$ 5% & # **b**"


def header(**config):
    return {"kind": "header", "format": 2, "config": config}


def sweep(folder):
    """`exact/seed0` and so on. The bent policy over-favours the letter C."""
    for policy, bias in (("exact", None), ("bent", lambda text, letter: 1.5 * (letter == "C"))):
        for seed in range(3):
            (own := folder / policy / f"seed{seed}").mkdir(parents=True)
            records = exact_strings(range(50), 8, seed=seed, bias=bias)
            write_log(own / "log.jsonl", [header(policy=policy, seed=seed), *records])
    return folder


def hostile_log(folder, number):
    records = [
        walk(["", HOSTILE + "!" * (n % 3)], n, actions=[HOSTILE], log_pf=[-1.1], log_pb=[0.0])
        for n in range(40)
    ]
    config = header(**{HOSTILE: f"{HOSTILE}\n{number}"})
    return write_log(folder / f"<img src=x onerror=alert({number})>.jsonl", [config, *records])
