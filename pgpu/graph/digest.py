"""A digest that identifies a network. Stores hold it, so its definition must not change."""

import hashlib

import numpy as np

from pgpu.graph.network import Network

# The name of the array that a sweep stores for each network of a user's model.
NETWORK_DIGEST = "network_digest"


def compute_network_digest(net: Network) -> np.ndarray:
    """Return 16 bytes that cover the nodes, the edges in order, and the geometry of `net`."""
    digest = hashlib.blake2b(f"{net.nodes} {len(net.edges)} {net.crs}".encode(), digest_size=16)
    for array in net.edges, net.xy, net.z, *(net.bends or ()):
        digest.update(b"" if array is None else array.tobytes())
    return np.frombuffer(digest.digest(), np.uint8)
