"""Learners of halfspaces with a margin."""
