"""The atlas: Densmore's families, their searches and his studies, as text files and a site."""
