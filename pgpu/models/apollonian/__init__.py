"""Apollonian growth, with one face-sampling algorithm for each sign of β."""
