"""From examples and videos to results: `Localizer`, batches, saved progress and clusters."""
