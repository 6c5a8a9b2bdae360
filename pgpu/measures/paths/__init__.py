"""Path length, diameter and detour, from multi-source shortest-path searches."""
