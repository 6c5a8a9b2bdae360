"""Grow networks in *windows* of consecutive attempts, which many thread groups evaluate at once.

An attempt's position does not depend on earlier attempts, and new edges only add crossings, so a
committed node that is ineligible stays so. Each window passes through these stages, with a barrier
after each:

1. `lifecycle.open_window` chooses its size, and `indexing` adds the previous window to the grid.
2. `search` evaluates each attempt against the committed network.
3. `numbering` *settles* the window: it numbers the accepted attempts, and publishes their edges.
4. `revision` evaluates each attempt again, against the provisional nodes and edges before it.
   If they block too many of its listed neighbours, a second search makes a longer list.
5. Stages 3 and 4 repeat. Every attempt up to the first one that changed is *final*.
6. `lifecycle.commit_window` keeps the final attempts. The next window repeats the others.

The result equals that of evaluating one attempt at a time, for any window size.
"""
