"""Reports. `model` defines their data, and the other modules render it."""
