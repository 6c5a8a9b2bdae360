"""Turn a request into tasks, and estimate their time and memory."""
