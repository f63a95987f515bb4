"""General-purpose code that imports nothing from the rest of the package."""
