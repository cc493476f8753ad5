"""Open a warehouse for reading, here or in a stock shell. What it lacks is computed first."""
