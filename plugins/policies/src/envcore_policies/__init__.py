"""Checkpoints and policy servers, as policies for `envcore run`."""
