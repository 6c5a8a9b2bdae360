"""The sweep pipeline: plan the remaining tasks, execute them, and store the results."""
