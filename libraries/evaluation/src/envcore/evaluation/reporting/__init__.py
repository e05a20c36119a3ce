"""Presents runs and comparisons: tables, pages, plots and videos."""
