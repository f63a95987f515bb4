"""Load cases, and run and judge a converter on them or on a user's recordings."""
