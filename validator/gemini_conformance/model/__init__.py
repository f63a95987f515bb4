"""A session, independent of any output format. The reference builds one, and the judge compares two."""
