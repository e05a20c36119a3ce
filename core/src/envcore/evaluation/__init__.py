"""Scores policies and compares them: rollouts, run folders, statistics, reports and Ray."""
