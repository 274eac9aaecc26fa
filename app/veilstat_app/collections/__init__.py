"""Collections of reports that devices randomize themselves."""
