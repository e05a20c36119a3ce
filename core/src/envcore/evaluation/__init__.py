"""Scores a policy on an env: rollouts, run folders, reports and Ray."""
