"""Gaussian studies on one core, beside their rivals."""

import importlib.util
import sys
from pathlib import Path

from benchmarks import rivals
from benchmarks.harness import Problem, main, measure, public_or_synthetic, rate, rival_rate, run_study, synthetic


def _race(problem, study, size, rival, goal):
    ours, theirs = rate(study, size), rival_rate(*rival(problem))
    print(f"  {problem.path.stem}: {ours:,.0f} scenarios a second")
    print(f"  {rival.__name__}: {theirs:,.0f}, so {ours / theirs:.1f}x (goal {goal}x)")
    return ours / theirs >= goal


def one_way(folder, rng):
    problem = Problem(public_or_synthetic("ecoli70", 46, folder, rng), rng)
    met = _race(problem, problem.sweep, 100_000_000, rivals.numpy_sweep, 10)
    if importlib.util.find_spec("pgmpy"):
        print(f"  pgmpy_sweep: {rival_rate(*rivals.pgmpy_sweep(problem)):,.0f}")
    else:
        print("  pgmpy_sweep: install the extra `bench` to time it")
    return met


def joint_monte_carlo(folder, rng):
    problem = Problem(public_or_synthetic("arth150", 107, folder, rng), rng)
    return _race(problem, problem.joint_noise, 10_000_000, rivals.numpy_joint_noise, 2)


def conditional_monte_carlo(folder, rng):
    problem = Problem(public_or_synthetic("arth150", 107, folder, rng), rng)
    print(f"  the query has {len(problem.ancestors)} ancestors")
    return _race(problem, problem.conditional_noise, 4_000_000, rivals.linalg_conditional_noise, 4)


def start_up(folder, rng):
    spec = {"networks": str(Path(__file__).parent.parent / "configs/models/machine.yaml"), "targets": ["X5"]}
    spec |= {
        "evidence": {"X2": 4},
        "analyses": {"sweep": {"kind": "one_way", "deltas": {"start": -1, "stop": 1, "num": 81}}},
    }
    imports = [sys.executable, "-c", "import distributed, pydantic, scipy.linalg, typer, xarray, zarr"]
    ours, bare = min(run_study(spec).seconds for _ in range(5)), min(measure(imports).seconds for _ in range(5))
    print(f"  {ours:.2f} s, against {bare:.2f} s for the bare imports: {ours / bare:.2f} times as long (goal 1.7)")
    return ours / bare <= 1.7


def ten_thousand_variables(folder, rng):
    """Nearby parents make almost every variable an ancestor of the query."""
    path, met = synthetic(folder / "large.json", 10_000, rng, reach=50), True
    names = [f"V{i}" for i in rng.permutation(10_000)]
    sweep = {"kind": "one_way", "scale": "standard", "deltas": {"start": -0.5, "stop": 0.5, "num": 101}}
    for targets, seen in ((3, 5), (200, 300), (None, 20)):
        query = {"targets": targets and names[-targets:], "evidence": dict.fromkeys(names[:seen], 0.5)}
        usage = run_study({"networks": str(path), **query, "analyses": {"sweep": sweep}})
        took = f"{usage.seconds:.1f} s, {usage.megabytes:.0f} MB (goal 10, 750)"
        print(f"  {targets or 'all'} targets, {seen} observed: {took}")
        met &= usage.seconds < 10 and usage.megabytes < 750
    return met


if __name__ == "__main__":
    main([one_way, joint_monte_carlo, conditional_monte_carlo, start_up, ten_thousand_variables], __doc__)
