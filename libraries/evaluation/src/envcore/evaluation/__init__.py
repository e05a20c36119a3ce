"""Scores policies, and compares their scores.

Each folder has one job, and imports only those before it: `running`, `storing`, `comparing`,
`reporting`, `commands`.
"""
