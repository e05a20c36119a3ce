"""Scores policies, and compares their scores.

`evaluate` and `sweep` are the entry points. Each folder has one job, and imports only those before
it: `running`, `storing`, `comparing`, `reporting`. All may use `digests` and `user_files`.
"""
