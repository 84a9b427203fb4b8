"""Run a study on Slurm. Needs dask-jobqueue and cryptography, and a store that every node sees at the same path.

The scheduler lives in this process. If that ends early, running the same command again resumes the study.
"""

import argparse
import sys
from pathlib import Path

from dask_jobqueue import SLURMCluster
from distributed import Client, Security

import sensfarm


def make_cluster(
    private: str, interface: str | None, cores: int, walltime: str, queue: str | None = None
) -> SLURMCluster:
    """Mutual TLS with keys made for this run alone. They reach the workers through the `private` folder."""
    return SLURMCluster(
        cores=cores,
        processes=cores,
        memory=f"{cores}GB",
        walltime=walltime,
        queue=queue,
        interface=interface,
        security=Security.temporary(),
        shared_temp_directory=private,
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
        worker_extra_args=["--no-dashboard", "--dashboard-address", "127.0.0.1:0"],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spec")
    parser.add_argument("--store", required=True)
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--cores", type=int, default=16, help="of each job")
    parser.add_argument("--walltime", default="12:00:00")
    parser.add_argument("--queue")
    parser.add_argument("--interface", help="the network that joins this machine and the nodes, such as ib0")
    options = parser.parse_args()
    private = Path.home() / ".sensfarm-keys"
    private.mkdir(mode=0o700, exist_ok=True)
    try:
        sensfarm.validate(options.spec)
        with (
            make_cluster(str(private), options.interface, options.cores, options.walltime, options.queue) as cluster,
            Client(cluster) as client,
        ):
            cluster.scale(jobs=options.jobs)
            client.wait_for_workers(1)
            print(sensfarm.run(options.spec, options.store, client).path)
    except sensfarm.SensfarmError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(error.exit_status)


if __name__ == "__main__":
    main()
