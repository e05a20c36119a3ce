"""Plays episodes: the settings, the policy, the batch, and a score for each episode."""
