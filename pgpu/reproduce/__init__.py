"""Every figure, table and quoted value of *Planar growth generates scale-free networks*."""
