"""Commit results as they finish, and report progress and provenance."""
