"""Every analysis and option through the Python API on one core, to find the slowest."""

import time

import numpy as np

import sensfarm
from benchmarks.harness import Problem, main, public_or_synthetic


def _cases(folder, name, problem, rng, count, columns, missing):
    names = [name for name in problem.names if name not in problem.labels[5:]][:columns]
    cells = np.where(rng.random((count, columns)) < missing, "", rng.normal(size=(count, columns)).round(4).astype(str))
    (folder / name).write_text("\n".join(",".join(row) for row in [names, *cells.tolist()]))
    return str(folder / name)


def features(folder, rng):
    problem = Problem(public_or_synthetic("ecoli70", 46, folder, rng), rng)
    alike = _cases(folder, "alike.csv", problem, rng, 100_000, 10, 0.0)
    few, ragged = (
        _cases(folder, "few.csv", problem, rng, 1000, 10, 0.0),
        _cases(folder, "ragged.csv", problem, rng, 3000, 25, 0.3),
    )
    sweep = {"kind": "one_way", "scale": "standard", "deltas": {"start": -0.3, "stop": 0.3, "num": 50_000}}
    noise = problem.conditional_noise(1_000_000)["analyses"]["timed"]
    labels = [f"resid({name})" for name in problem.labels]
    axes = {f"axis{i}": {"parameter": labels[i], "deltas": {"start": 0, "stop": 1, "num": 200}} for i in range(3)}
    analyses = {
        "one_way": sweep,
        **{
            f"one_way, {name}": sweep | {"measures": [name]}
            for name in ("jeffreys", "hellinger", "wasserstein", "frobenius")
        },
        "one_way, per_target": sweep | {"per_target": True},
        "one_way, keep posterior": sweep | {"keep": ["posterior"]},
        "one_way, joint parameters": sweep | {"parameters": "joint", "deltas": sweep["deltas"] | {"num": 10_000}},
        "one_way, 100,000 cases": sweep | {"cases": alike, "deltas": [-0.1, 0.1]},
        "one_way, 3,000 patterns": sweep | {"cases": ragged, "deltas": [-0.1, 0.1]},
        "monte_carlo": noise,
        "monte_carlo, all measures": noise | {"measures": ["kl", "jeffreys", "hellinger", "wasserstein", "frobenius"]},
        "monte_carlo, per_target": noise | {"per_target": True},
        "monte_carlo, 1,000 cases": noise | {"cases": few, "draws": 20_000},
        "monte_carlo, 38 targets": noise
        | {"targets": [n for n in problem.names if n not in problem.evidence][:38], "draws": 50_000},
        "grid": {"kind": "grid", "axes": axes},
        "tolerance, 1,000 cases": {"kind": "tolerance", "threshold": 0.1, "cases": few},
        "derivatives, 100,000 cases": {"kind": "derivatives", "cases": alike},
        "propagate, 100,000 cases": {"kind": "propagate", "cases": alike},
        "propagate, 3,000 patterns": {"kind": "propagate", "cases": ragged},
    }
    for name, analysis in analyses.items():
        seconds = []
        for _ in range(2):
            start = time.perf_counter()
            run = sensfarm.run(problem.study(**analysis), folder, workers=1, force=True)
            seconds.append(time.perf_counter() - start)
        (entry,) = run.stored.manifest.jobs
        pace = f"{entry.scenarios / min(seconds):>13,.0f} a second"
        print(
            f"  {name:28}{entry.scenarios:>12,} in {min(seconds):5.2f} s (planned {entry.seconds:5.2f}) {pace}",
            flush=True,
        )
    return True


if __name__ == "__main__":
    main([features], __doc__)
