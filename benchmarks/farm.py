"""How runs scale: with cores, with scenarios, with networks and with tasks."""

import time

import psutil
from distributed import Client, LocalCluster, Security

import sensfarm
from benchmarks.harness import CORES, Problem, main, peak_megabytes, public_or_synthetic, rate, run_study, synthetic
from sensfarm.farm import crew


def _cluster(workers):
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "security": Security.temporary()}
    return LocalCluster(n_workers=workers, threads_per_worker=1, **options)


def cores(folder, rng):
    problem, count = Problem(public_or_synthetic("arth150", 107, folder, rng), rng), len(CORES)
    goal, gains = (0.85 if count <= 2 else 0.75) * count, {}
    for study, size in ((problem.joint_noise, 12_000_000), (problem.sweep, 100_000_000)):
        one, every = rate(study, size), rate(study, size * count, count)
        gains[study.__name__] = every / one
        print(f"  {study.__name__}: {one:,.0f} a second on one core, {every:,.0f} on {count}: {every / one:.2f}x")
    print(f"  goal {goal:.1f}x" + (" for joint_noise" if count <= 2 else ""))
    return (gains["joint_noise"] if count <= 2 else min(gains.values())) >= goal


def billion(folder, rng):
    problem, peaks = Problem(public_or_synthetic("ecoli70", 46, folder, rng), rng), []
    for size in (10**8, 10**9):
        local = run_study(problem.sweep(size), 2)
        with _cluster(2) as cluster, Client(cluster) as client:
            files = {"ca": "tls_ca_file", "cert": "tls_client_cert", "key": "tls_client_key"}
            options = ["--scheduler", cluster.scheduler_address]
            for option, field in files.items():
                (folder / option).write_text(getattr(cluster.security, field))
                options += [f"--tls-{option}", folder / option]
            driver = run_study(problem.sweep(size), 2, options)
            worker = max(client.run(lambda: peak_megabytes(psutil.Process())).values())
        print(f"  {size:,} on two local cores: {local.seconds:.1f} s, {local.megabytes:.0f} MB")
        print(f"  on two workers: {driver.seconds:.1f} s, driver {driver.megabytes:.0f} MB, worker {worker:.0f} MB")
        peaks.append((local.megabytes, driver.megabytes, worker))
    return all(large < min(1000, 1.1 * small) for small, large in zip(*peaks, strict=True))


def fleet(folder, rng):
    for number in range(1000):
        synthetic(folder / f"net{number}.json", 10, rng)
    spec = {"networks": str(folder / "net*.json"), "targets": ["V9"], "evidence": {"V3": 1}}
    spec["analyses"] = {"sweep": {"kind": "one_way", "deltas": {"start": -0.4, "stop": 0.4, "num": 21}}}
    seconds = {count: run_study(spec, count).seconds for count in (1, 2)}
    for count, took in seconds.items():
        print(f"  1,000 networks of 10 variables, {count} core(s): {took:.1f} ms each, start-up included (goal 20)")
    return max(seconds.values()) < 20


def task_cost(folder, rng):
    """Real tasks, made short. The scheduler shares this process with the driver, so its time covers both."""
    problem, crew._LONGEST = Problem(synthetic(folder / "net.json", 20, rng), rng), 0.0
    with _cluster(2) as cluster, Client(cluster) as client:
        sensfarm.run(problem.joint_noise(10**6), folder, client)
        start = time.process_time()
        run = sensfarm.run(problem.joint_noise(2 * 10**7), folder, client, block_size=10_000)
        print(f"  {(time.process_time() - start) / run.block_count * 1e3:.1f} ms of processor time a task")
    return True


if __name__ == "__main__":
    main([cores, billion, fleet, task_cost], __doc__)
