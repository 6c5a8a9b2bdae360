"""Compute tasks on threads, worker processes, a GPU or a Dask cluster.

There is one module for each: `thread_pool`, `user_code`, `gpu_worker` and `dask_cluster`. On one
machine, `local` runs the thread pool, whose workers take jobs from `job_queue`, pass results to
`result_tracker`, and share only the flags in `run_state`.
"""
