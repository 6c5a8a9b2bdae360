"""The standard spatial models, which share their node positions."""
