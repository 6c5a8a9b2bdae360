"""The claims of the paper's abstract. A check lists those it tests in `evidence_for`."""

SCALE_FREE = "Planar growth gives a power law of degrees"
BOTH_NEEDED = "Without growth, or without planarity, the degrees are exponential"
SMALL_WORLD = "Its networks are small worlds with high clustering"
APOLLONIAN = "Apollonian growth at β = 1 lies between the random and the deterministic network"
CROSSOVER = "As crossings are allowed, the degrees go smoothly over to an exponential"

MAIN_RESULTS = (SCALE_FREE, BOTH_NEEDED, SMALL_WORLD, APOLLONIAN, CROSSOVER)
