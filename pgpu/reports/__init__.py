"""Offline HTML reports and their figure files."""
