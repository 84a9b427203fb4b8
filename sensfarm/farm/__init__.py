"""Getting a run's blocks computed by Dask. Nothing here knows what a network is."""
