"""Features: the properties of a case's recordings that a reader can get wrong. Their names are permanent."""
