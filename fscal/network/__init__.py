"""The paper's network and its baselines."""
