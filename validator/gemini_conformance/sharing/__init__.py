"""Turn private recordings into cases: select the files, shrink them, scrub them and save them."""
